import numpy as np

from spec_tests.mutants.mutant import edited, replaced, with_inputs
from spinefit.clm import algorithm1


def transposed(given):
    return {"maps": np.transpose(given["maps"], (0, 2, 1))}


MUTANTS = [
    with_inputs(
        "maps-transposed",
        "quality_of_fit",
        "MATCH-QUALITY",
        "An accumulator is indexed [x][y], not [y][x].",
        transposed,
    ),
    edited(
        "start-not-limited",
        "plausible_start",
        "MATCH-START",
        "The start's b is not limited to the ellipsoid.",
        algorithm1.plausible_start,
        "constrain(model, b)",
        "b",
    ),
    edited(
        "strictly-above",
        "disc_radii",
        "MATCH-RADII",
        "The rounds go on while r > r_t, not r ≥ r_t.",
        algorithm1.disc_radii,
        "radius >= r_t",
        "radius > r_t",
    ),
    edited(
        "shrinks-first",
        "disc_radii",
        "MATCH-RADII",
        "The radius shrinks before the first round.",
        algorithm1.disc_radii,
        "[], r_max",
        "[], r_max * k_r",
    ),
    edited(
        "rim-included",
        "find_peaks",
        "MATCH-DISC",
        "The disc includes its rim: the test is ≤, not <.",
        algorithm1.best_in_discs,
        "squared < radius",
        "squared <= radius",
    ),
    edited(
        "square-window",
        "find_peaks",
        "MATCH-DISC",
        "The peak is sought in a square, not a disc.",
        algorithm1.best_in_discs,
        "(squared < radius * radius)",
        "(np.maximum(away[:, 1, :, None], away[:, 0, None, :]).reshape(squared.shape) < radius**2)",
    ),
    edited(
        "first-of-ties",
        "find_peaks",
        "MATCH-TIE-NEAREST",
        "Of tied pixels the first in reading order wins, not the nearest.",
        algorithm1.best_in_discs,
        "(1 - TIE), squared,",
        "(1 - TIE), 0,",
    ),
    with_inputs(
        "maps-transposed",
        "find_peaks",
        "MATCH-PEAK",
        "An accumulator is indexed [x][y], not [y][x].",
        transposed,
    ),
    replaced(
        "no-residual",
        "update_points",
        "MATCH-RESIDUAL",
        "The residuals stay 0, as Algorithm 1 is printed.",
        lambda model, pose, b, peaks, r_t: {"points": pose(model.instance(b))},
    ),
    replaced(
        "residual-unlimited",
        "update_points",
        "MATCH-RESIDUAL",
        "The residuals are not shortened to r_t.",
        lambda model, pose, b, peaks, r_t: {"points": peaks},
    ),
    edited(
        "residual-in-a-box",
        "update_points",
        "MATCH-RESIDUAL",
        "A residual is clipped in x and in y, not shortened.",
        algorithm1.update_points,
        "np.linalg.norm(residuals, axis=1, keepdims=True)",
        "np.abs(residuals)",
    ),
    edited(
        "no-ellipsoid",
        "match_shape",
        "MATCH-FIT",
        "Step (c) is left out: b is not limited.",
        algorithm1.match_shape,
        "constrain(model, b)",
        "b",
    ),
    with_inputs(
        "one-round",
        "match_shape",
        "MATCH-LOOP",
        "There is only one round.",
        lambda given: {"stage": given["stage"] | {"k_r": 0.01}},
    ),
    edited(
        "discs-stay",
        "match_shape",
        "MATCH-LOOP",
        "Every round's discs lie about the start, not the last round's points.",
        algorithm1.match_shape,
        "corners, points, radius",
        "corners, start, radius",
    ),
]
