"""Heights, ratios and grades."""

import numpy as np

from spinefit.arrays import Bools, Floats
from spinefit.conformance.operation import EXACT, Area, Plain
from spinefit.layout import Layout
from spinefit.measures import morphometry
from spinefit.measures.grades import grade_of
from spinefit.measures.heights import height_losses, height_ratios, pattern_strengths, vertebra_heights
from spinefit.measures.normals import Normals, learn_normals

AREA = Area("morphometry", "rfrv-clm")
AREA.add("vertebra_heights(points, layout) -> heights", vertebra_heights, "ours")
AREA.add("height_ratios(heights) -> ratios", height_ratios, "ours")
AREA.add("height_losses(heights, normal_heights) -> losses", height_losses, "ours")
AREA.add("pattern_strengths(losses) -> strengths", pattern_strengths, "ours")


@AREA.operation("Section 4", EXACT)
def grade_loss(loss: float, abnormal: bool) -> Plain:
    return {"grade": int(grade_of(np.asarray(loss), np.asarray(abnormal)))}


@AREA.operation("ours")
def grade_vertebrae(layout: Layout, points: Floats, normal: Floats | None) -> Plain:
    return _grades(morphometry.measure_vertebrae(points, layout, normal))


@AREA.operation("ours")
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


AREA.add("normal_ratios(points, layout, unfractured) -> normal", morphometry.normal_ratios, "ours")


@AREA.operation("ours")
def ratio_deviations(layout: Layout, points: Floats, unfractured: Bools) -> Plain:
    return {"deviations": learn_normals(points, layout, unfractured).deviations}
