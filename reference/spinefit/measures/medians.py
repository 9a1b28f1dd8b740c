"""Quick medians of a few values or points."""

import numpy as np

from spinefit.arrays import Complexes, Floats


def median_point(z: Complexes, axis: int) -> Complexes:
    """The median of each coordinate, which a stray point does not move."""
    return quick_median(z.real, axis) + 1j * quick_median(z.imag, axis)


def quick_median(values: Floats, axis: int) -> Floats:
    """np.median, which takes several times as long on the few values of one image."""
    ranked, count = np.sort(values, axis), values.shape[axis]
    return np.asarray((ranked.take((count - 1) // 2, axis) + ranked.take(count // 2, axis)) / 2)
