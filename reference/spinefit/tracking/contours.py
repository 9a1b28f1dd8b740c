"""Sizes and directions of closed outlines, held as (..., n) arrays of x + iy."""

import numpy as np

from spinefit.arrays import Complexes, Floats


def centred(outlines: Complexes) -> Complexes:
    return np.asarray(outlines - outlines.mean(axis=-1, keepdims=True))


def radius_of(outline: Complexes) -> float:
    """The root mean square distance of the points from their mean. Lengths in tracking are shares of it."""
    return float(np.std(outline))


def handedness(outlines: Complexes) -> Floats:
    """1 for an outline that runs clockwise on the screen, otherwise -1: (..., 1)."""
    area = np.vecdot(outlines, np.roll(outlines, -1, axis=-1)).imag
    return np.where(area > 0, 1.0, -1.0)[..., None]


def outward_normals(outlines: Complexes) -> Complexes:
    """Unit vectors at right angles to the chord between each point's two neighbours."""
    chords = np.roll(outlines, -1, axis=-1) - np.roll(outlines, 1, axis=-1)
    return np.asarray(-1j * handedness(outlines) * np.exp(1j * np.angle(chords)))
