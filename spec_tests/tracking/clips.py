"""Small phantom clips that the tracking tests share."""

from functools import cache

import numpy as np

from spinefit.phantom.fluoroscopy import Beam, make_fluoroscopy
from spinefit.scores.outlines import vertebra_errors

LEVELS, SPACING_MM = ("L2", "L3", "L4"), 0.8


@cache
def projected(n_frames=24, levels=LEVELS, bend=1.0, fused=None, **beam):
    beam = Beam(source_mm=750, scatter=0.3, **beam)
    return make_fluoroscopy(1, n_frames, levels, spacing_mm=SPACING_MM, beam=beam, bend=bend, fused=fused)


@cache
def clip(seed=0, n_frames=30, facing="left"):
    return make_fluoroscopy(seed, n_frames, LEVELS, facing, SPACING_MM)


def errors_mm(track, phantom):
    """(frames, vertebrae)."""
    return phantom.spacing_mm * vertebra_errors(
        track.points, phantom.points[: len(track.points)], phantom.layout
    )


def turned(outline, degrees):
    z = outline @ [1, 1j]
    z = z.mean() + (z - z.mean()) * np.exp(1j * np.radians(degrees))
    return np.column_stack([z.real, z.imag])


def under_bars(phantom):
    """The frames behind two bars that stand still, along the top vertebra's fainter endplates."""
    rows, columns = np.indices(phantom.frames.shape[1:])
    left, top = phantom.points[0, :43].min(axis=0)
    heights = rows - top + 0.2 * (columns - left)
    return phantom.frames * (1 - 0.15 / (1 + np.exp(2 * (np.abs(np.abs(heights - 10) - 12) - 4))))
