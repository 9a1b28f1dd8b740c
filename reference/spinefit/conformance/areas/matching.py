"""Algorithm 1, a step at a time and whole."""

from spinefit.arrays import Floats, Ints
from spinefit.clm import algorithm1
from spinefit.clm.stage import Stage
from spinefit.conformance.operation import SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.geometry.similarity import Similarity
from spinefit.shape.model import ShapeModel

AREA = Area("matching", "rfrv-clm")


@AREA.operation("Eq. 2", float32=SINGLE)
def quality_of_fit(maps: Floats, corners: Ints, points: Floats) -> Plain:
    return {"quality": algorithm1.quality_of_fit(maps, corners, points)}


@AREA.operation("Algorithm 1 (1)", float32=SINGLE)
def plausible_start(model: ShapeModel, points: Floats) -> Plain:
    pose, start = algorithm1.plausible_start(model, points)
    return {"pose": pose, "start": start}


@AREA.operation("Algorithm 1 (e)", float32=SINGLE)
def disc_radii(d_search: int, r_t: float, k_r: float) -> Plain:
    return {"radii": algorithm1.disc_radii(d_search, r_t, k_r)}


@AREA.operation("Algorithm 1 (a)", float32=SINGLE)
def find_peaks(maps: Floats, corners: Ints, points: Floats, radius: float) -> Plain:
    peaks, found = algorithm1.best_in_discs(maps, corners, points, radius)
    return {"peaks": peaks, "found": found}


@AREA.operation("Algorithm 1 (d)", float32=SINGLE)
def update_points(model: ShapeModel, pose: Similarity, b: Floats, peaks: Floats, r_t: float) -> Plain:
    return {"points": algorithm1.update_points(model, pose, b, peaks, r_t)}


@AREA.operation("Algorithm 1 (2)", float32=SINGLE)
def match_shape(model: ShapeModel, maps: Floats, corners: Ints, start: Floats, stage: Stage) -> Plain:
    return vars(algorithm1.match_shape(model, maps, corners, start, stage))
