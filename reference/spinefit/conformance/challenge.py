"""A test of a whole program: a phantom study to fit, and what the errors of those fits reveal.

The bands hold for these very images, so any change to the study needs a new VERSION.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.conformance.cases import GOLDEN
from spinefit.conformance.operation import decode
from spinefit.phantom.body import body_layout
from spinefit.phantom.dxa import DxaPhantom, dxa_layout, make_dxa

VERSION = 1
LEVELS = ("L1", "L2", "L3")
JUDGED = "L2"  # the only level with both neighbours, so that one model is enough
LAYOUT = body_layout(LEVELS, [6] * len(LEVELS))
JUDGED_POINTS = LAYOUT.indices([LEVELS.index(JUDGED)])
TRAINING_PATIENTS, TEST_PATIENTS = range(60), range(100, 200)
SPACING_MM = 0.6
SEED, FRACTURE_RATE = 2016, 0.35
GROSS_ERROR_MM = 2.0  # the paper's limit for a failed fit
FILE_NAME = "challenge.json"
ERRORS = ("normal_error_mm", "fractured_error_mm")
NEAR_PX = 0.2  # how near a shift must be to a half or a whole pixel to be called so
LIKE_THE_START = 0.3  # as a share of the start's error
NEXT_LEVEL_MM = (25, 55)  # the range of distances between neighbouring vertebrae
NEXT_LEVEL_ERROR_MM = 8  # a neighbour's points lie nearer than this, once the common shift is taken off


def make_patient(number: int) -> DxaPhantom:
    """A phantom with only the corners and the endplates' middles of its outlines."""
    phantom = make_dxa(SEED, number, LEVELS, SPACING_MM, FRACTURE_RATE)
    kept = [index for each in dxa_layout(LEVELS).vertebrae for index in (*each.upper, *each.lower[::-1])]
    return replace(phantom, points=phantom.points[kept])


@dataclass(frozen=True)
class Truth:
    """Of the judged vertebra in each test image."""

    points: Floats  # (images, 6, 2)
    fractured: Bools
    sizes: Ints  # (images, 2) columns and rows


@dataclass(frozen=True)
class Figures:
    """In each, less is better. An error is a vertebra's mean distance from point to true point.

    The common shift is taken off before the others are measured, so that it does not spoil them too.
    """

    shift_px: float
    normal_error_mm: float  # the median
    fractured_error_mm: float
    height_loss_missed_percent: float  # of the fractures' true loss of height
    gross_errors_percent: float


def common_shift(points: Floats, truth: Truth) -> Floats:
    """The median offset (x, y) of the (images, 6, 2) fitted vertebrae, in pixels."""
    return np.asarray(np.median((points - truth.points).mean(axis=1), axis=0))


def measure_figures(points: Floats, truth: Truth) -> Figures:
    shift = common_shift(points, truth)
    errors = SPACING_MM * np.linalg.norm(points - shift - truth.points, axis=2).mean(axis=1)
    fitted, true = (_height_losses(each, truth.fractured) for each in (points, truth.points))
    return Figures(
        shift_px=float(np.linalg.norm(shift)),
        normal_error_mm=float(np.median(errors[~truth.fractured])),
        fractured_error_mm=float(np.median(errors[truth.fractured])),
        height_loss_missed_percent=100 * (1 - float(np.sum(fitted * true) / np.sum(true * true))),
        gross_errors_percent=100 * float(np.mean(errors > GROSS_ERROR_MM)),
    )


def _height_losses(points: Floats, fractured: Bools) -> Floats:
    """How far each of the fractured vertebrae's three heights lies below the normal ones' median."""
    heights = np.linalg.norm(points[:, :3] - points[:, :2:-1], axis=2)
    return np.asarray(np.median(heights[~fractured], axis=0) - heights[fractured])


@dataclass(frozen=True)
class Bands:
    trainings: int  # of `paper`, that the figures come from
    typical: Figures
    limits: Figures  # the most that passes
    first_stage_least: Figures  # the band of a search that stops after its first stage
    first_stage_most: Figures
    start: Figures  # of the mean shape on the clicks, with no search
    truth: Truth


@cache
def stored_bands() -> Bands:
    bands: Bands = decode(json.loads((GOLDEN / FILE_NAME).read_bytes()), Bands)
    return bands


@dataclass(frozen=True)
class Reading:
    """One reason why the fits fail."""

    name: str
    text: str


def read_errors(points: Floats, bands: Bands) -> list[Reading]:
    """Why (images, 6, 2) fits of the judged vertebra fail. With no reading, they pass."""
    figures = measure_figures(points, bands.truth)
    error, (_, down) = figures.normal_error_mm, SPACING_MM * common_shift(points, bands.truth)
    is_far_off = error > bands.first_stage_most.normal_error_mm
    for reading, mended in _conversions(points, bands.truth) if is_far_off else ():
        # A conversion is named only if undoing it gives fits that lie on the vertebra.
        distance_mm = SPACING_MM * np.median(np.linalg.norm(mended - bands.truth.points, axis=2))
        if distance_mm < min(GROSS_ERROR_MM, error):
            return [reading, *read_errors(mended, bands)]
    if NEXT_LEVEL_MM[0] < abs(down) < NEXT_LEVEL_MM[1] and error < NEXT_LEVEL_ERROR_MM:
        side = "below" if down > 0 else "above"
        return [Reading("wrong-level", f"The points lie on the vertebra {side} {JUDGED}.")]
    if is_far_off:
        return [_far_off(error, bands.start.normal_error_mm)]
    most = bands.first_stage_most if _is_like_a_first_stage(figures, bands) else bands.limits
    shift = _shift(points, bands.truth) if figures.shift_px > most.shift_px else None
    return [reading for reading in (shift, _imprecision(figures, bands)) if reading]


def _conversions(points: Floats, truth: Truth) -> Iterator[tuple[Reading, Floats]]:
    """Other ways to write points down, each with the points as they would be in ours."""
    last = truth.sizes[:, None] - 1
    text = "x and y are swapped. A line of a .pts file has the column first."
    yield Reading("swapped-axes", text), points[..., ::-1]
    text = "y counts up from the bottom row. It must count down from the top."
    yield Reading("y-up", text), points * (1, -1) + last * (0, 1)
    text = "x counts from the right edge. It must count from the left."
    yield Reading("mirrored", text), points * (-1, 1) + last * (1, 0)
    text = "The points are in millimetres. They must be in pixels."
    yield Reading("millimetres", text), points / SPACING_MM
    order = np.linalg.norm(points[:, None] - truth.points[:, :, None], axis=3).mean(axis=0).argmin(axis=1)
    if len(set(order)) == len(order) and (np.diff(order) < 0).any():
        text = f"The points are in another order than the layout's: take them as {str(order.tolist())[1:-1]}."
        yield Reading("point-order", text), points[:, order]


def _far_off(error: float, start: float) -> Reading:
    """For an error that is greater than a first stage's. start: the error with no search."""
    if error > (1 + LIKE_THE_START) * start:
        return Reading(
            "worse-than-the-start",
            f"The error is {error:.1f} mm, where the mean shape on the clicks has {start:.1f} mm. If the"
            " search leads away, check the sign and the axes of the votes (VOTE-TARGET), and the pose that"
            " takes points back to the image (MATCH-IMAGE).",
        )
    if error > (1 - LIKE_THE_START) * start:
        return Reading(
            "no-better-than-the-start",
            f"The error of {error:.1f} mm is about that of the mean shape on the clicks. Either the search's"
            " result is not used, or its votes carry no information.",
        )
    return Reading("imprecise", f"The error of {error:.2f} mm is greater than that of the first stage alone.")


def _shift(points: Floats, truth: Truth) -> Reading:
    shift = common_shift(points, truth)
    text = f"All points are shifted, by {shift[0]:+.2f} pixels in x and {shift[1]:+.2f} in y."
    for size, name, cause in (
        (0.5, "half-pixel-shift", "(0, 0) must be the centre of the top-left pixel, not its corner."),
        (1.0, "whole-pixel-shift", "Pixels must count from 0, not from 1."),
    ):
        if (np.abs(np.abs(shift) - size) < NEAR_PX).all():
            return Reading(name, f"{text} {cause}")
    advice = "Check the origin, a patch's centre (HAAR-CENTRE) and how votes are rounded (VOTE-HALVES)."
    return Reading("shift", f"{text} {advice}")


def _is_like_a_first_stage(figures: Figures, bands: Bands) -> bool:
    least, most = asdict(bands.first_stage_least), asdict(bands.first_stage_most)
    telling = (*ERRORS, "height_loss_missed_percent")
    return all(least[name] <= getattr(figures, name) <= most[name] for name in telling)


def _imprecision(figures: Figures, bands: Bands) -> Reading | None:
    """Each of these faults also shows in the figures of the later ones, so only the first is named."""
    limits, missed = bands.limits, figures.height_loss_missed_percent
    if _is_like_a_first_stage(figures, bands):
        return Reading(
            "last-stage-missing",
            "The errors are those that the first stage gives alone. Check that the last stage runs in its"
            " own, finer frame, and that its result is the one written (SPINE-STAGES).",
        )
    if missed > limits.height_loss_missed_percent:
        return Reading(
            "pulled-to-the-mean",
            f"Fractures are pulled towards the normal shape: {missed:.0f}% of their loss of height is"
            " missed. Check that the fractured images are trained on, that enough modes are kept"
            " (SHAPE-KEPT), and the size of the ellipsoid (LIMIT-QUANTILE).",
        )
    if any(getattr(figures, name) > getattr(limits, name) for name in ERRORS):
        text = "The errors are larger than the paper's method gives, in no known pattern."
        return Reading("imprecise", text)
    if (gross := figures.gross_errors_percent) > limits.gross_errors_percent:
        text = f"{gross:.0f}% of the vertebrae are more than {GROSS_ERROR_MM:g} mm off."
        return Reading("gross-errors", text)
    return None
