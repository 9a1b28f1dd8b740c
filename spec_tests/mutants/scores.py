from spec_tests.mutants.mutant import edited, replaced, with_inputs
from spinefit.scores import outlines, summary

MUTANTS = [
    replaced(
        "point-to-point",
        "point_to_curve",
        "SCORE-CURVE",
        "The error is the distance to the corresponding point, not to the curve.",
        lambda points, truth: {"errors": outlines.point_to_point(points, truth)},
    ),
    edited(
        "polygon",
        "point_to_curve",
        "SCORE-POLYLINE",
        "The true points are joined by straight lines, not by the spline.",
        outlines.point_to_curve,
        "STEPS_PER_SEGMENT",
        "1",
    ),
    edited(
        "open-curve",
        "point_to_curve",
        "SCORE-POLYLINE",
        "The spline is open, not closed.",
        outlines.point_to_curve,
        "STEPS_PER_SEGMENT, closed",
        "STEPS_PER_SEGMENT, False",
    ),
    with_inputs(
        "curve-through-the-fit",
        "case_errors",
        "SCORE-CURVE",
        "The curve goes through the fitted points, not the true ones.",
        lambda given: {"points": given["truth"], "truth": given["points"]},
    ),
    edited(
        "at-the-limit-fails",
        "summarise_errors",
        "SCORE-SUMMARY",
        "An error equal to the limit counts as over it.",
        summary.summarise,
        "errors > limit",
        "errors >= limit",
    ),
    edited(
        "area-to-the-limit",
        "summarise_errors",
        "SCORE-AREA-END",
        "The area ends at the limit, not at twice the limit.",
        summary.summarise,
        "2 * limit",
        "limit",
    ),
    edited(
        "divided-by-n",
        "summarise_repeats",
        "SCORE-REPEAT-SEEDS",
        "The variance divides by N, not N − 1.",
        summary.mean_and_deviation,
        "ddof=1",
        "ddof=0",
    ),
]
