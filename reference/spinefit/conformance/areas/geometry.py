"""Poses, resampling and splines."""

from spinefit.arrays import Floats, Image, Ints
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.geometry import resampling, splines
from spinefit.geometry.similarity import Similarity, fit_similarity

AREA = Area("geometry", "rfrv-clm")


@AREA.operation("Eq. 1", float32=SINGLE)
def apply_pose(pose: Similarity, points: Floats) -> Plain:
    return {"points": pose(points)}


@AREA.operation("Eq. 1", float32=SINGLE)
def invert_pose(pose: Similarity) -> Plain:
    return {"pose": pose.inverse()}


@AREA.operation("Algorithm 1 (3)", float32=SINGLE)
def compose_poses(first: Similarity, second: Similarity) -> Plain:
    return {"pose": second @ first}


@AREA.operation("Section 2", float32=SINGLE)
def fit_pose(source: Floats, target: Floats, rigid: bool) -> Plain:
    return {"pose": fit_similarity(source, target, rigid)}


@AREA.operation("ours", float32=SINGLE)
def bilinear(image: Image, points: Floats) -> Plain:
    return {"values": resampling.bilinear(image, points[:, 0], points[:, 1])}


@AREA.operation("ours", float32=SINGLE)
def square_means(image: Image, points: Floats, side: float) -> Plain:
    return {"values": resampling.square_means(image, points[:, 0], points[:, 1], side)}


@AREA.operation("Section 2", float32=SINGLE)
def resample(image: Image, pose: Similarity, rows: int, columns: int) -> Plain:
    return {"image": resampling.resample(image, pose, (rows, columns))}


@AREA.operation("Section 2", EXACT)
def integral_image(image: Ints, width: int, height: int) -> Plain:
    integral = resampling.integral_image(image)
    return {"integral": integral, "boxes": resampling.box_sums(integral, width, height)}


@AREA.operation("Section 3", float32=SINGLE)
def sample_spline(knots: Floats, steps: int, closed: bool) -> Plain:
    return {"polyline": splines.sample_spline(knots, steps, closed)}


@AREA.operation("Section 3", float32=SINGLE)
def polyline_distances(points: Floats, polyline: Floats) -> Plain:
    return {"distances": splines.distance_to_polyline(points, polyline)}
