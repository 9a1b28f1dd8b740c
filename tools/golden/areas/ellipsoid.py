"""The bound on the shape parameters."""

from collections.abc import Iterator

import numpy as np

from spinefit.conformance.cases import Case
from spinefit.shape.box import limit_to_box
from spinefit.shape.chi_squared import chi_squared_quantile
from spinefit.shape.ellipsoid import limit_to_ellipsoid
from tools.golden.mutant import mutant
from tools.golden.recipe import case, many_reals, real_size, reals


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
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


def _at_real_size() -> Iterator[Case]:
    variances = (900 / np.arange(1, 151) ** 2.5).round(6)
    outside, limited = (
        {"b": many_reals(3, 150, low=-9, high=9), "variances": variances},
        "A limit on the number of modes",
    )
    yield real_size("mahalanobis", "paper", "LIMIT-DISTANCE", f"{limited}.", outside)
    yield real_size(
        "limit_to_ellipsoid",
        "spec",
        "LIMIT-EUCLIDEAN LIMIT-NEAREST",
        f"{limited}, or on the root finder's steps.",
        outside | {"limit": 187.7},
    )
    yield real_size(
        "constrain_shape",
        "spec",
        "LIMIT-QUANTILE LIMIT-EUCLIDEAN",
        "A table of quantiles that ends too soon.",
        outside,
    )


@mutant("mahalanobis", "LIMIT-DISTANCE", "b² is divided by √λ, not by λ.")
def deviations_for_variances(ours, variances):
    return ours(variances=variances**0.5)


@mutant("chi_squared_quantile", "LIMIT-QUANTILE", "The quantile is of the upper tail.")
def wrong_tail(ours, probability):
    return ours(probability=1 - probability)


@mutant(
    "limit_to_ellipsoid",
    "LIMIT-EUCLIDEAN",
    "b is scaled towards the origin, which is not the nearest point of the ellipsoid.",
)
def radial_projection(b, variances, limit):
    return {"b": b * min(1, (limit / (b**2 / variances).sum()) ** 0.5)}


@mutant("limit_to_ellipsoid", "LIMIT-NEAREST", "Each mode is clipped on its own, which is a box.")
def each_mode_clipped(b, variances, limit):
    return {"b": limit_to_box(b, variances, limit**0.5)}


@mutant("limit_to_ellipsoid", "LIMIT-NEAREST", "M_t is compared with the distance, not with its square.")
def limit_squared(ours, limit):
    return ours(limit=limit**2)


@mutant("constrain_shape", "LIMIT-QUANTILE", "χ² has t − 1 degrees of freedom, not t.")
def one_degree_too_few(b, variances):
    return {"b": limit_to_ellipsoid(b, variances, chi_squared_quantile(0.98, max(len(b) - 1, 0)))}


@mutant("constrain_shape", "LIMIT-QUANTILE", "χ² has 2t degrees of freedom, not t.")
def two_degrees_a_mode(b, variances):
    return {"b": limit_to_ellipsoid(b, variances, chi_squared_quantile(0.98, 2 * len(b)))}


@mutant("constrain_shape", "LIMIT-QUANTILE", "The quantile is 0.95, not 0.98.")
def ninety_five_percent(b, variances):
    return {"b": limit_to_ellipsoid(b, variances, chi_squared_quantile(0.95, len(b)))}


@mutant("limit_to_box", "LIMIT-BOX", "The limits are ±3λ, as the paper prints them, not ±3√λ.")
def three_lambda(ours, variances):
    return ours(variances=variances**2)


@mutant(
    "constrain_shape",
    "LIMIT-QUANTILE",
    "The table of quantiles ends at 100 degrees of freedom.",
    real_size=True,
)
def table_ends_at_100(b, variances):
    return {"b": limit_to_ellipsoid(b, variances, chi_squared_quantile(0.98, min(len(b), 100)))}


@mutant("limit_to_ellipsoid", "LIMIT-NEAREST", "Only the first 64 modes are limited.", real_size=True)
def first_64_modes(b, variances, limit):
    return {"b": np.append(limit_to_ellipsoid(b[:64], variances[:64], limit), b[64:])}
