"""Fit one image, and say how far to trust each vertebra."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.spine.model import SpineModel
from spinefit.spine.search import Trace, search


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
    """centres: (vertebrae, 2) clicks, NaN for a vertebra that is not to be fitted."""
    layout = model.layout
    clicks = np.full((len(layout.vertebrae), 2), np.nan) if centres is None else centres
    found = search(model, image, clicks, spacing_mm, trace=trace)
    levels = []
    for level, estimate in found.estimates.items():
        points = found.points[layout.indices([level])]
        outside = ((points < -0.5) | (points > np.array(image.shape[::-1]) - 0.5)).any()
        cause = (
            "a point left the image" if outside else "" if estimate.support.all() else "a point had no votes"
        )
        levels.append(LevelFit(layout.names[level], 1000 * found.seconds[level], np.nan, cause))
    return SpineFit(found.points, tuple(levels))
