"""The bound on the shape parameters."""

import numpy as np

from spinefit.arrays import Floats
from spinefit.clm.algorithm1 import constrain
from spinefit.conformance.operation import SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.shape import box, chi_squared, ellipsoid
from spinefit.shape.model import ShapeModel

AREA = Area("ellipsoid", "rfrv-clm")


@AREA.operation("Eq. 2", float32=SINGLE)
def mahalanobis(b: Floats, variances: Floats) -> Plain:
    return {"squared": ellipsoid.mahalanobis_squared(b, variances)}


@AREA.operation("Eq. 2", float32=SINGLE)
def chi_squared_quantile(probability: float, degrees: int) -> Plain:
    return {"quantile": chi_squared.chi_squared_quantile(probability, degrees)}


@AREA.operation("Algorithm 1 (c)", float32=SINGLE)
def limit_to_ellipsoid(b: Floats, variances: Floats, limit: float) -> Plain:
    return {"b": ellipsoid.limit_to_ellipsoid(b, variances, limit)}


@AREA.operation("Algorithm 1 (c)", float32=SINGLE)
def constrain_shape(b: Floats, variances: Floats) -> Plain:
    return {"b": constrain(ShapeModel(np.empty((0, 2)), np.empty((0, len(b))), variances), b)}


@AREA.operation("OTRF Section 3.1", float32=SINGLE)
def limit_to_box(b: Floats, variances: Floats) -> Plain:
    return {"b": box.limit_to_box(b, variances)}
