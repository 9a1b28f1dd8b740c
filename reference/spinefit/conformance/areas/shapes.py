"""The generator; poses, resampling and splines; the shape model, and the bound on its parameters."""

import numpy as np

from spinefit import random
from spinefit.arrays import Floats, Image, Ints
from spinefit.clm.algorithm1 import constrain
from spinefit.conformance.operation import DOUBLE, EXACT, Area, Plain
from spinefit.geometry import resampling, splines
from spinefit.geometry.similarity import Similarity, fit_similarity
from spinefit.random import Keys
from spinefit.shape import alignment, box, chi_squared, ellipsoid
from spinefit.shape import model as shape_model
from spinefit.shape.model import ShapeModel, build_shape_model, fit_shape

RANDOM = Area("random", "rfrv-clm")
DRAWS = {"key": Keys, "counters": Ints, "bound": int}


@RANDOM.operation("ours", EXACT)
def random_draws(key: Keys, counters: Keys) -> Plain:
    return {"draws": random.draw(key, counters)}


@RANDOM.operation("ours", EXACT)
def derive_key(key: Keys, parts: Keys) -> Plain:
    return {"key": random.derive(key, *parts)}


@RANDOM.operation("ours", 1e-12)
def random_uniform(key: Keys, counters: Ints) -> Plain:
    return {"uniform": random.uniform(key, counters), "symmetric": random.symmetric(key, counters)}


RANDOM.add("random_integers(key, counters, bound) -> integers", random.integers, "ours", EXACT, types=DRAWS)
RANDOM.add("random_normal(key, counters) -> normal", random.normal, "ours", types=DRAWS)
RANDOM.add("random_permutation(key, length) -> permutation", random.permutation, "ours", EXACT, types=DRAWS)


GEOMETRY = Area("geometry", "rfrv-clm")
GEOMETRY.add("apply_pose(pose, points) -> points", Similarity.__call__, "Eq. 1", types={"pose": Similarity})
GEOMETRY.add("invert_pose(pose) -> pose", Similarity.inverse, "Eq. 1", types={"pose": Similarity})


@GEOMETRY.operation("Algorithm 1 (3)")
def compose_poses(first: Similarity, second: Similarity) -> Plain:
    return {"pose": second @ first}


GEOMETRY.add("fit_pose(source, target, rigid) -> pose", fit_similarity, "Section 2")


@GEOMETRY.operation("ours")
def bilinear(image: Image, points: Floats) -> Plain:
    return {"values": resampling.bilinear(image, points[:, 0], points[:, 1])}


@GEOMETRY.operation("ours")
def square_means(image: Image, points: Floats, side: float) -> Plain:
    return {"values": resampling.square_means(image, points[:, 0], points[:, 1], side)}


@GEOMETRY.operation("Section 2")
def resample(image: Image, pose: Similarity, rows: int, columns: int) -> Plain:
    return {"image": resampling.resample(image, pose, (rows, columns))}


@GEOMETRY.operation("Section 2", EXACT)
def integral_image(image: Ints, width: int, height: int) -> Plain:
    integral = resampling.integral_image(image)
    return {"integral": integral, "boxes": resampling.box_sums(integral, width, height)}


GEOMETRY.add("sample_spline(knots, steps, closed) -> polyline", splines.sample_spline, "Section 3")
GEOMETRY.add("polyline_distances(points, polyline) -> distances", splines.distance_to_polyline, "Section 3")


SHAPE = Area("shape", "rfrv-clm")


def without_signs(output: Plain) -> Plain:
    """P diag(λ) Pᵀ in place of P, whose signs, and whose basis among equal variances, are free."""
    modes, variances = np.array(output["modes"], float), np.array(output["variances"], float)
    rest = {name: value for name, value in output.items() if name != "modes"}
    return rest | {"(P diag(λ) Pᵀ)": (modes * variances @ modes.T).tolist()}


@SHAPE.operation("Eq. 1")
def shape_instance(model: ShapeModel, b: Floats, pose: Similarity) -> Plain:
    return {"points": pose(model.instance(b))}


SHAPE.add("project_shape(model, points) -> b", ShapeModel.project, "Eq. 1", types={"model": ShapeModel})
SHAPE.add("fit_shape(model, points) -> pose, b", fit_shape, "Algorithm 1 (b)")


@SHAPE.operation("ours", invariants=without_signs)
def move_shape_model(model: ShapeModel, pose: Similarity) -> Plain:
    return vars(model.moved(pose))


SHAPE.add("align_shape(mean, points) -> points", alignment.align_to, "Section 2")


@SHAPE.operation("Section 2")
def procrustes_mean(shapes: Floats) -> Plain:
    return {"mean": alignment.align_shapes(shapes)[0]}


@SHAPE.operation("Eq. 1", invariants=without_signs)
def principal_modes(mean: Floats, deviations: Floats, divisor: float, variance_kept: float) -> Plain:
    model = shape_model.principal_modes(mean, deviations, variance_kept, divisor)
    return {"variances": model.variances, "modes": model.modes}


SHAPE.add(
    "build_shape_model(shapes, variance_kept)", build_shape_model, "Eq. 1", DOUBLE, invariants=without_signs
)


ELLIPSOID = Area("ellipsoid", "rfrv-clm")
ELLIPSOID.add("mahalanobis(b, variances) -> squared", ellipsoid.mahalanobis_squared, "Eq. 2")
ELLIPSOID.add(
    "chi_squared_quantile(probability, degrees) -> quantile", chi_squared.chi_squared_quantile, "Eq. 2"
)
ELLIPSOID.add("limit_to_ellipsoid(b, variances, limit) -> b", ellipsoid.limit_to_ellipsoid, "Algorithm 1 (c)")


@ELLIPSOID.operation("Algorithm 1 (c)")
def constrain_shape(b: Floats, variances: Floats) -> Plain:
    return {"b": constrain(ShapeModel(np.empty((0, 2)), np.empty((0, len(b))), variances), b)}


ELLIPSOID.add("limit_to_box(b, variances) -> b", box.limit_to_box, "OTRF Section 3.1")
