"""Errors, their summaries, and folds."""

from collections.abc import Iterator

import numpy as np

from spinefit.conformance.cases import Case
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import case, many_reals, real_size, reals, total, wholes
from tools.golden.sample_data import spine_layout, spines
from tools.golden.sample_real_size import SPINE, layout_of, many_outlines, one_outline


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    truth = spines(1, 3, 2)
    points = (truth + 1.5 * reals(2, *truth.shape)).round(2)
    yield case(
        "point_to_curve/one-vertebra",
        "spec",
        "SCORE-CURVE SCORE-POLYLINE",
        "Another number of steps a segment, or the curve through the fitted points.",
        {"points": points[0, :6], "truth": truth[0, :6]},
    )
    points[1, :6] = truth[2, 6:] = np.nan
    outlines = {"layout": spine_layout("L1", "L2"), "points": points, "truth": truth}
    for name, spacings in (("millimetres", [0.4, 0.25, 1.1]), ("share-of-height", [0.4, None, 1.1])):
        yield case(
            f"case_errors/{name}",
            "spec",
            "SCORE-UNIT SCORE-VERTEBRA SCORE-CASE",
            "One spacing for all images, or heights from the fit.",
            outlines | {"spacings_mm": spacings},
        )
    errors = {"errors": reals(3, 40, low=0, high=2.5) ** 2, "limit": 2.0}
    yield case(
        "summarise_errors/forty",
        "spec",
        "SCORE-SUMMARY SCORE-AREA SCORE-AREA-END",
        "An area by the trapezium rule, or the lower of the two middle errors.",
        errors,
    )
    yield case(
        "summarise_repeats/five",
        "spec",
        "SCORE-REPEATS SCORE-REPEAT-SEEDS",
        "A variance.",
        {"values": reals(4, 5, low=0.5, high=0.7)},
    )
    for name, patients in (("all-different", range(11)), ("repeated-patients", wholes(5, 30, high=11))):
        yield case(
            f"assign_folds/{name}",
            "pipeline",
            "SCORE-FOLDS",
            "Patients numbered in sorted order, or a sort that is not stable.",
            {"patients": [f"p{k}" for k in patients], "n_folds": 4, "seed": "3"},
        )


def _at_real_size() -> Iterator[Case]:
    truth = many_outlines(1, 6, SPINE, width=47, roughness=0.2)
    yield real_size(
        "point_to_curve",
        "spec",
        "SCORE-CURVE SCORE-POLYLINE",
        "A limit on the polyline's length.",
        {"points": one_outline(2, [41], width=20), "truth": one_outline(3, [41], width=20, roughness=0.2)},
    )
    fits = {"layout": layout_of(SPINE), "points": total(truth, many_reals(4, 6, 405, 2)), "truth": truth}
    yield real_size(
        "case_errors",
        "spec",
        "SCORE-VERTEBRA SCORE-UNIT",
        "A point's index in 8 bits.",
        fits | {"spacings_mm": [0.8] * 6},
    )
    errors = total(many_reals(5, 130_000, low=0, high=2.3), 0.0004)
    yield real_size(
        "summarise_errors",
        "spec",
        "SCORE-SUMMARY SCORE-AREA",
        "A count in 16 bits, or a median from a histogram.",
        {"errors": errors, "limit": 2.0},
    )
    patients = [f"p{k}" for k in wholes(6, 900, high=599)]
    yield real_size(
        "assign_folds",
        "pipeline",
        "SCORE-FOLDS",
        "A sort that is stable only for short lists.",
        {"patients": patients, "n_folds": 5, "seed": "3"},
    )


@mutant(
    "point_to_curve", "SCORE-CURVE", "The error is the distance to the corresponding point, not to the curve."
)
def point_to_point(points, truth):
    return {"errors": np.linalg.norm(points - truth, axis=-1)}


def _errors(points, truth, steps=16, closed=True):
    polyline = result_of("sample_spline", knots=truth, steps=steps, closed=closed)
    return {"errors": result_of("polyline_distances", points=points, polyline=polyline)}


@mutant(
    "point_to_curve", "SCORE-POLYLINE", "The true points are joined by straight lines, not by the spline."
)
def polygon(points, truth):
    return _errors(points, truth, steps=1)


@mutant("point_to_curve", "SCORE-POLYLINE", "The spline is open, not closed.")
def open_curve(points, truth):
    return _errors(points, truth, closed=False)


@mutant("case_errors", "SCORE-CURVE", "The curve goes through the fitted points, not the true ones.")
def curve_through_the_fit(ours, points, truth):
    return ours(points=truth, truth=points)


@mutant("summarise_errors", "SCORE-SUMMARY", "An error equal to the limit counts as over it.")
def at_the_limit_fails(ours, limit):
    return ours() | {"percent_over_limit": ours(limit=limit - 1e-12)["percent_over_limit"]}


@mutant("summarise_errors", "SCORE-AREA-END", "The area ends at the limit, not at twice the limit.")
def area_to_the_limit(ours, limit):
    return ours() | {"percent_area_under_cdf": ours(limit=limit / 2)["percent_area_under_cdf"]}


@mutant("summarise_repeats", "SCORE-REPEAT-SEEDS", "The variance divides by N, not N − 1.")
def divided_by_n(ours, values):
    return ours() | {"deviation": values.std(axis=0)} if len(values) > 1 else ours()


@mutant("summarise_errors", "SCORE-SUMMARY", "Only the first 65,536 errors are used.", real_size=True)
def first_65536_errors(ours, errors):
    return ours(errors=errors[: 2**16])


@mutant("case_errors", "SCORE-VERTEBRA", "A point's index is held in 8 bits.", real_size=True)
def index_in_8_bits(ours, points, truth):
    indices = np.arange(points.shape[1]) % 256
    return ours(points=points[:, indices], truth=truth[:, indices])
