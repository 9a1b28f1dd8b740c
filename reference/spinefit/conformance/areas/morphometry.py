"""Heights, ratios and grades."""

from spinefit.arrays import Bools, Floats
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.layout import Layout
from spinefit.measures import height_loss, morphometry
from spinefit.measures.heights import vertebra_heights as heights_of

AREA = Area("morphometry", "rfrv-clm")


@AREA.operation("ours", float32=SINGLE)
def vertebra_heights(layout: Layout, points: Floats) -> Plain:
    return {"heights": heights_of(points, layout)}


@AREA.operation("ours", float32=SINGLE)
def height_ratios(heights: Floats) -> Plain:
    return {"ratios": morphometry.height_ratios(heights)}


@AREA.operation("ours", float32=SINGLE)
def height_losses(heights: Floats, normal_heights: Floats) -> Plain:
    return {"losses": height_loss.height_losses(heights, normal_heights)}


@AREA.operation("ours", float32=SINGLE)
def pattern_strengths(losses: Floats) -> Plain:
    return {"strengths": morphometry.pattern_strengths(losses)}


@AREA.operation("Section 4", EXACT)
def grade_loss(loss: float, abnormal: bool) -> Plain:
    return {"grade": morphometry.grade_of(loss, abnormal)}


@AREA.operation("ours", float32=SINGLE)
def grade_vertebrae(layout: Layout, points: Floats, normal: Floats | None) -> Plain:
    measured = morphometry.measure_vertebrae(points, layout, normal)
    return {
        "height_losses": [vertebra.height_loss for vertebra in measured],
        "grades": [vertebra.grade for vertebra in measured],
        "deformities": [vertebra.deformity or None for vertebra in measured],
    }


@AREA.operation("ours", float32=SINGLE)
def normal_ratios(layout: Layout, points: Floats, unfractured: Bools) -> Plain:
    return {"normal": morphometry.normal_ratios(points, layout, unfractured)}
