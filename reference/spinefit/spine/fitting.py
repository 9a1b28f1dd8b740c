"""Fit one image, and say how far to trust each vertebra."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats, Image, known
from spinefit.clm.frame import nearest_pixels
from spinefit.errors import InputError
from spinefit.spine.attempts import Attempt, View, best_attempt
from spinefit.spine.calibration import FLAGGED_RISK, STRANGE_LIKENESS, judge, likeness
from spinefit.spine.examples import checked_image, mirrored
from spinefit.spine.model import SpineModel
from spinefit.spine.search import Trace

LEAST_SIDE = 5  # pixels across an outline
LEAST_MARGIN = 0.4  # of the chain of centres over a miscounted one
FARTHEST_CLICK = 1.25  # from the fitted centre, in RMS radii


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


def fit_image(
    model: SpineModel,
    image: Image,
    centres: Floats | None = None,
    spacing_mm: float | None = None,
    trace: Trace | None = None,
) -> SpineFit:
    """centres: (vertebrae, 2) clicks, NaN for a vertebra that is not to be fitted. None to find the spine."""
    view = View(checked_image(image), _checked_clicks(model, centres))
    best, seconds = best_attempt(model, view, spacing_mm, trace)
    points = mirrored(best.found.points, image) if best.view.mirror else best.found.points
    levels, radii = [], model.layout.radii(points)
    for level, signs in best.signs.items():
        error = judge(model.calibration, signs)[1] * float(radii[level]) if model.calibration else np.nan
        cause = _plain_fault(model, best, level) or _learnt_doubt(model, best, level)
        levels.append(LevelFit(model.layout.names[level], 1000 * seconds[level], error, cause))
    return SpineFit(points, tuple(levels))


def _checked_clicks(model: SpineModel, centres: Floats | None) -> Floats:
    shape = len(model.layout.vertebrae), 2
    clicks = np.full(shape, np.nan) if centres is None else np.asarray(centres, np.float64)
    if clicks.shape != shape or np.isinf(clicks).any():
        raise InputError(
            f"centres must be {shape[0]} finite or NaN points, not an array of shape {clicks.shape}"
        )
    clicked = known(clicks)
    if clicked.any() and not clicked[list(model.level_models)].any():
        raise InputError(f"no centre is on a level that the model fits: {', '.join(model.levels)}")
    return clicks


def _plain_fault(model: SpineModel, attempt: Attempt, level: int) -> str:
    layout, image, estimate = model.layout, attempt.view.image, attempt.found.estimates[level]
    outline = attempt.found.points[layout.indices([level])]
    low, high = nearest_pixels(outline.min(axis=0)), nearest_pixels(outline.max(axis=0)) + 1
    if (low < 0).any() or (high > image.shape[::-1]).any():
        return "a point left the image"
    within = image[low[1] : high[1], low[0] : high[0]]
    if max(within.shape) < LEAST_SIDE or within.min() == within.max():
        return "there is nothing to see within the outline"
    if not estimate.support[estimate.part(level, layout)].all():
        return "a point had no votes"
    miss = np.linalg.norm(layout.vertebrae[level].centre(attempt.found.points) - attempt.view.clicks[level])
    return (
        "the fit is far from its click"
        if miss > FARTHEST_CLICK * layout.radii(attempt.found.points)[level]
        else ""
    )


def _learnt_doubt(model: SpineModel, attempt: Attempt, level: int) -> str:
    calibration, own, every = model.calibration, attempt.signs[level], np.array(list(attempt.signs.values()))
    if calibration and min(likeness(calibration, own), likeness(calibration, every)) < STRANGE_LIKENESS:
        return "unlike the training images"
    if attempt.margins[level] < LEAST_MARGIN:
        return "the count of levels is doubtful"
    return "a large error is likely" if calibration and judge(calibration, own)[0] > FLAGGED_RISK else ""
