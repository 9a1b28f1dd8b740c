"""Small phantom clips that the tracking tests share."""

from functools import cache

from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.scores.outlines import vertebra_errors


@cache
def clip(seed=0, n_frames=30, facing="left"):
    return make_fluoroscopy(seed, n_frames, ("L2", "L3", "L4"), facing, spacing_mm=0.8)


def errors_mm(track, phantom):
    """(frames, vertebrae)."""
    return phantom.spacing_mm * vertebra_errors(
        track.points, phantom.points[: len(track.points)], phantom.layout
    )
