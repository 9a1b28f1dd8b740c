"""Where a level's search starts."""

import numpy as np

from spinefit.arrays import Floats, known, to_complex
from spinefit.geometry.similarity import Similarity, fit_similarity
from spinefit.spine.model import LevelModel, Place


def usual_pose(place: Place, shape: tuple[int, ...], spacing_mm: float | None) -> Similarity:
    """The mean place in an image of this shape, at its true size if that is known (SPINE-START-NONE)."""
    diagonal = float(np.hypot(shape[0], shape[1]))
    factor = place.factor * diagonal
    if spacing_mm and np.isfinite(place.unit_mm / spacing_mm):
        factor *= place.unit_mm / spacing_mm / abs(factor)
    return Similarity(factor, place.shift * diagonal + complex(shape[1] - 1, shape[0] - 1) / 2)


def start_pose(anchors: Floats, clicks: Floats, usual: Similarity) -> Similarity:
    """The similarity that best takes (k, 2) anchors to their clicks (SPINE-START).

    NaN marks a vertebra with no click. One click only shifts the usual pose (SPINE-START-ONE), and with
    none that pose stands.
    """
    given = known(clicks)
    anchors, clicks = anchors[given], clicks[given]
    if not given.any():
        return usual
    if np.ptp(clicks, axis=0).any():
        return fit_similarity(anchors, clicks)
    return Similarity(usual.factor, complex(np.mean(to_complex(clicks) - usual.factor * to_complex(anchors))))


def start_points(own: LevelModel, clicks: Floats, shape: tuple[int, ...], spacing_mm: float | None) -> Floats:
    """A level's mean shape, placed on the (vertebrae, 2) clicks of an image of this shape."""
    pose = start_pose(own.anchors, clicks[list(own.covered)], usual_pose(own.place, shape, spacing_mm))
    return pose(own.shape.mean)
