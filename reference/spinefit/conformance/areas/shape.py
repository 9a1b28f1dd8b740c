"""Building and using the shape model."""

import numpy as np

from spinefit.arrays import Floats
from spinefit.conformance.operation import SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.geometry.similarity import Similarity
from spinefit.shape import alignment
from spinefit.shape import model as shape_model
from spinefit.shape.model import ShapeModel

AREA = Area("shape", "rfrv-clm")


def without_signs(output: Plain) -> Plain:
    """P diag(λ) Pᵀ in place of P, whose signs, and whose basis among equal variances, are free."""
    modes, variances = np.array(output["modes"], float), np.array(output["variances"], float)
    rest = {name: value for name, value in output.items() if name != "modes"}
    return rest | {"(P diag(λ) Pᵀ)": (modes * variances @ modes.T).tolist()}


@AREA.operation("Eq. 1", float32=SINGLE)
def shape_instance(model: ShapeModel, b: Floats, pose: Similarity) -> Plain:
    return {"points": pose(model.instance(b))}


@AREA.operation("Eq. 1", float32=SINGLE)
def project_shape(model: ShapeModel, points: Floats) -> Plain:
    return {"b": model.project(points)}


@AREA.operation("Algorithm 1 (b)", float32=SINGLE)
def fit_shape(model: ShapeModel, points: Floats) -> Plain:
    pose, b = shape_model.fit_shape(model, points)
    return {"pose": pose, "b": b}


@AREA.operation("ours", float32=SINGLE, invariants=without_signs)
def move_shape_model(model: ShapeModel, pose: Similarity) -> Plain:
    return vars(model.moved(pose))


@AREA.operation("Section 2", float32=SINGLE)
def align_shape(mean: Floats, points: Floats) -> Plain:
    return {"points": alignment.align_to(mean, points)}


@AREA.operation("Section 2", float32=SINGLE)
def procrustes_mean(shapes: Floats) -> Plain:
    return {"mean": alignment.align_shapes(shapes)[0]}


@AREA.operation("Eq. 1", float32=SINGLE, invariants=without_signs)
def principal_modes(mean: Floats, deviations: Floats, divisor: float, variance_kept: float) -> Plain:
    model = shape_model.principal_modes(mean, deviations, variance_kept, divisor)
    return {"variances": model.variances, "modes": model.modes}


@AREA.operation("Eq. 1", invariants=without_signs)
def build_shape_model(shapes: Floats, variance_kept: float) -> Plain:
    return vars(shape_model.build_shape_model(shapes, variance_kept))
