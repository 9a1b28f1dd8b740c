from collections.abc import Iterator

from spinefit.conformance.cases import Case
from tools.golden.recipe import case, reals


def recipes() -> Iterator[Case]:
    variances = [9.0, 4.0, 1.5, 0.6, 0.2, 0.05]
    yield case(
        "mahalanobis/six-modes",
        "paper",
        "LIMIT-BOUND",
        "Standard deviations in place of variances, or a root taken of the sum.",
        {"b": reals(1, 6, low=-4, high=4), "variances": variances},
    )
    yield case(
        "limit_to_ellipsoid/six-modes",
        "paper",
        "LIMIT-NEAREST",
        "Scaling towards the origin, or clipping each mode.",
        {"b": reals(2, 6, low=-8, high=8), "variances": variances, "limit": 15.0},
    )
