from collections.abc import Iterator

from spinefit.conformance.cases import Case
from tools.golden.recipe import case, reals


def recipes() -> Iterator[Case]:
    variances = [9.0, 4.0, 1.5, 0.6, 0.2, 0.05]
    yield case(
        "mahalanobis/six-modes",
        "paper",
        "LIMIT-DISTANCE",
        "Standard deviations in place of variances, or a root taken of the sum.",
        {"b": reals(1, 6, low=-4, high=4), "variances": variances},
    )
    for degrees in (1, 3, 17, 228):
        yield case(
            f"chi_squared_quantile/t-{degrees}",
            "paper",
            "LIMIT-QUANTILE",
            "A short table, or a series that overflows.",
            {"probability": 0.98, "degrees": degrees},
        )
    outside = {"b": reals(2, 6, low=-8, high=8), "variances": variances}
    nearest = "LIMIT-EUCLIDEAN LIMIT-NEAREST"
    yield case(
        "limit_to_ellipsoid/six-modes",
        "spec",
        nearest,
        "Scaling towards the origin, or clipping each mode.",
        outside | {"limit": 15.0},
    )
    yield case(
        "limit_to_ellipsoid/very-thin",
        "spec",
        nearest,
        "A root finder that stops early, or overshoots.",
        {"b": [300.0, -200.0, 40.0, 0.0], "variances": [1e4, 1.0, 1e-4, 1e-6], "limit": 11.67},
    )
    yield case(
        "limit_to_ellipsoid/barely-outside",
        "spec",
        nearest,
        "A loose test of being inside.",
        {"b": [3.0, 2.001], "variances": [9.0, 4.0], "limit": 2.0},
    )
    yield case(
        "constrain_shape/six-modes",
        "spec",
        "LIMIT-QUANTILE LIMIT-EUCLIDEAN",
        "The wrong degrees of freedom.",
        outside,
    )
    yield case("limit_to_box/six-modes", "paper", "LIMIT-BOX", "The whole of b scaled.", outside)
