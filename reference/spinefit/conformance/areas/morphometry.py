"""Heights, ratios and grades."""

import numpy as np

from spinefit.arrays import Bools, Floats
from spinefit.conformance.operation import EXACT, SINGLE, Area, Plain
from spinefit.layout import Layout
from spinefit.measures import morphometry
from spinefit.measures.grades import grade_of
from spinefit.measures.heights import height_losses as losses_of
from spinefit.measures.heights import height_ratios as ratios_of
from spinefit.measures.heights import pattern_strengths as strengths_of
from spinefit.measures.heights import vertebra_heights as heights_of
from spinefit.measures.normals import Normals, learn_normals

AREA = Area("morphometry", "rfrv-clm")


@AREA.operation("ours", float32=SINGLE)
def vertebra_heights(layout: Layout, points: Floats) -> Plain:
    return {"heights": heights_of(points, layout)}


@AREA.operation("ours", float32=SINGLE)
def height_ratios(heights: Floats) -> Plain:
    return {"ratios": ratios_of(heights)}


@AREA.operation("ours", float32=SINGLE)
def height_losses(heights: Floats, normal_heights: Floats) -> Plain:
    return {"losses": losses_of(heights, normal_heights)}


@AREA.operation("ours", float32=SINGLE)
def pattern_strengths(losses: Floats) -> Plain:
    return {"strengths": strengths_of(losses)}


@AREA.operation("Section 4", EXACT)
def grade_loss(loss: float, abnormal: bool) -> Plain:
    return {"grade": int(grade_of(np.asarray(loss), np.asarray(abnormal)))}


@AREA.operation("ours", float32=SINGLE)
def grade_vertebrae(layout: Layout, points: Floats, normal: Floats | None) -> Plain:
    return _grades(morphometry.measure_vertebrae(points, layout, normal))


@AREA.operation("ours", float32=SINGLE)
def grade_by_rule(
    layout: Layout, points: Floats, normal: Floats, deviations: Floats, flagged: list[str], rule: str
) -> Plain:
    normals = Normals(layout.names, normal[:, :3], normal[:, 3:], deviations)
    measured = morphometry.measure_vertebrae(
        points, layout, normals, flagged=flagged, rule=morphometry.checked_rule(rule)
    )
    scores, limits = [each.score for each in measured], [each.limit for each in measured]
    return _grades(measured) | {"scores": scores, "limits": limits}


def _grades(measured: list[morphometry.Morphometry]) -> Plain:
    return {
        "height_losses": [vertebra.height_loss for vertebra in measured],
        "grades": [vertebra.grade for vertebra in measured],
        "deformities": [vertebra.deformity or None for vertebra in measured],
    }


@AREA.operation("ours", float32=SINGLE)
def normal_ratios(layout: Layout, points: Floats, unfractured: Bools) -> Plain:
    return {"normal": morphometry.normal_ratios(points, layout, unfractured)}


@AREA.operation("ours", float32=SINGLE)
def ratio_deviations(layout: Layout, points: Floats, unfractured: Bools) -> Plain:
    return {"deviations": learn_normals(points, layout, unfractured).deviations}
