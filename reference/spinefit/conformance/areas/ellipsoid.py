"""The bound on the shape parameters."""

from spinefit.arrays import Floats
from spinefit.conformance.operation import SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.shape import chi_squared, ellipsoid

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
