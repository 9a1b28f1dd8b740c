"""Fit one image, and say how far to trust each vertebra."""

from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.clm.frame import nearest_pixels
from spinefit.errors import InputError
from spinefit.spine.calibration import judge, log_support, symptoms
from spinefit.spine.examples import checked_image, mirrored
from spinefit.spine.finder import find_spine
from spinefit.spine.model import Calibration, SpineModel
from spinefit.spine.search import Search, Trace, search

LEAST_SIDE = 5  # pixels across an outline
FLAGGED_RISK = 0.15
LEAST_MARGIN = 0.25  # of the chain of centres over a miscounted one, a level
# Likeness runs from 0, the support of a fit off the spine, to 1, that of a usual fit.
STRANGE_LIKENESS = 0.35  # below this a vertebra is flagged whatever its other symptoms
SECOND_LOOK_LIKENESS = 0.8  # below this an image is also tried mirrored and inverted
CLEAR_GAIN = 0.1  # the likeness by which such a view must win
DOUBTED_CLICKS = 4.0  # times their usual error, for found centres and for a second try


@dataclass(frozen=True)
class LevelFit:
    name: str
    search_ms: float
    expected_error: float  # in pixels; NaN if the model is not calibrated
    cause: str  # why the fit is doubtful, or ""

    @property
    def flagged(self) -> bool:
        return bool(self.cause)


@dataclass(frozen=True)
class SpineFit:
    points: Floats  # (n, 2); NaN for a vertebra that was not fitted
    levels: tuple[LevelFit, ...]  # those that were


@dataclass(frozen=True)
class _Attempt:
    """One search of the image, perhaps mirrored or inverted, in that view's coordinates."""

    found: Search
    signs: dict[int, Floats]
    margins: Floats  # (vertebrae,) infinite where the user clicked
    mirror: bool


def fit_image(
    model: SpineModel,
    image: Image,
    centres: Floats | None = None,
    spacing_mm: float | None = None,
    trace: Trace | None = None,
) -> SpineFit:
    """centres: (vertebrae, 2) clicks, NaN for a vertebra that is not to be fitted. None to find the spine."""
    image, clicks = checked_image(image), _checked_clicks(model, centres)
    attempts = [_attempt(model, image, clicks, spacing_mm, trace=trace)]
    best = attempts[0]
    if (calibration := model.calibration) and _likeness(calibration, best) < SECOND_LOOK_LIKENESS:
        views = (True, False), (False, True), (True, True)
        attempts += [_attempt(model, image, clicks, spacing_mm, mirror, invert) for mirror, invert in views]
        rival = max(attempts[1:], key=lambda attempt: _likeness(calibration, attempt))
        if _likeness(calibration, rival) > max(_likeness(calibration, best) + CLEAR_GAIN, STRANGE_LIKENESS):
            best = rival
    points = mirrored(best.found.points, image) if best.mirror else best.found.points
    levels = []
    for level in best.signs:
        milliseconds = 1000 * sum(attempt.found.seconds[level] for attempt in attempts)
        error = (
            judge(calibration, best.signs[level])[1] * model.layout.radii(points)[level]
            if calibration
            else np.nan
        )
        levels.append(
            LevelFit(model.layout.names[level], milliseconds, float(error), _cause(model, image, best, level))
        )
    return SpineFit(points, tuple(levels))


def _checked_clicks(model: SpineModel, centres: Floats | None) -> Floats:
    shape = len(model.layout.vertebrae), 2
    clicks = np.full(shape, np.nan) if centres is None else np.asarray(centres, np.float64)
    if clicks.shape != shape or np.isinf(clicks).any():
        raise InputError(
            f"centres must be {shape[0]} finite or NaN points, not an array of shape {clicks.shape}"
        )
    clicked = np.isfinite(clicks).all(axis=1)
    if clicked.any() and not clicked[list(model.level_models)].any():
        raise InputError(f"no centre is on a level that the model fits: {', '.join(model.levels)}")
    return clicks


def _attempt(
    model: SpineModel,
    image: Image,
    clicks: Floats,
    spacing_mm: float | None,
    mirror: bool = False,
    invert: bool = False,
    trace: Trace | None = None,
) -> _Attempt:
    if mirror:
        image, clicks = np.ascontiguousarray(image[:, ::-1]), mirrored(clicks, image)
    if invert:
        image = -image if image.dtype.kind == "f" else ~image
    margins, doubt, began = np.full(len(clicks), np.inf), 1.0, perf_counter()
    if model.chain and np.isnan(clicks).all():
        sighting = find_spine(model, image, spacing_mm)
        clicks, margins, doubt = sighting.centres, sighting.margins / len(model.chain.levels), DOUBTED_CLICKS
    finding = (perf_counter() - began) / len(model.level_models)
    found = search(model, image, clicks, spacing_mm, doubt, trace)
    found = replace(found, seconds={level: seconds + finding for level, seconds in found.seconds.items()})
    return _Attempt(found, symptoms(found, clicks, model.layout), margins, mirror)


def _likeness(calibration: Calibration, attempt: _Attempt, level: int | None = None) -> float:
    """How much one level, or the mean of all, looks like the training images."""
    signs = np.array(list(attempt.signs.values())) if level is None else attempt.signs[level]
    span = max(calibration.usual_support - calibration.stray_support, 0.1)
    return 1 + (float(log_support(signs).mean()) - calibration.usual_support) / span


def _cause(model: SpineModel, image: Image, attempt: _Attempt, level: int) -> str:
    found, calibration = attempt.found, model.calibration
    points = found.points[model.layout.indices([level])]
    if ((points < -0.5) | (points > np.array(image.shape[::-1]) - 0.5)).any():
        return "a point left the image"
    (left, top), (right, bottom) = nearest_pixels(np.array([points.min(axis=0), points.max(axis=0)]))
    within = image[top : bottom + 1, left : right + 1]
    if min(within.shape) == 0 or max(within.shape) < LEAST_SIDE or within.min() == within.max():
        return "there is nothing to see within the outline"
    if not found.estimates[level].support[found.estimates[level].part(level, model.layout)].all():
        return "a point had no votes"
    if (
        calibration
        and min(_likeness(calibration, attempt, level), _likeness(calibration, attempt)) < STRANGE_LIKENESS
    ):
        return "unlike the training images"
    if attempt.margins[level] < LEAST_MARGIN:
        return "the count of levels is doubtful"
    if calibration and judge(calibration, attempt.signs[level])[0] > FLAGGED_RISK:
        return "a large error is likely"
    return ""
