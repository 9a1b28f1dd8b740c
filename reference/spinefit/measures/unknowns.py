"""Statistics of arrays in which NaN stands for an unknown value."""

import numpy as np

from spinefit.arrays import Complexes, Floats

DEVIATIONS_PER_MAD = 1.4826  # the standard deviation of a normal distribution over its median absolute one


def quantile_of_known(values: Floats, share: float, axis: int) -> Floats:
    """np.nanquantile, but quick on small arrays, and silent where every value is NaN."""
    ranked = np.sort(values, axis)  # NaN goes last
    place = share * np.maximum(np.count_nonzero(~np.isnan(values), axis, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ranked, f(place).astype(np.intp), axis) for f in (np.floor, np.ceil))
    return np.asarray(below + place % 1 * (above - below)).squeeze(axis)


def mean_of_known(values: Floats, weights: Floats | float = 1.0) -> Floats:
    """The weighted mean over the last axis, without NaN; NaN where nothing is left."""
    is_known = ~np.isnan(values)
    total = (weights * is_known).sum(axis=-1)
    return divided((weights * np.where(is_known, values, 0)).sum(axis=-1), total)


def robust_deviation(departures: Floats) -> Floats:
    """The standard deviation about 0 over the first axis, estimated from the median absolute value."""
    return DEVIATIONS_PER_MAD * quantile_of_known(np.abs(departures), 0.5, axis=0)


def divided(values: Floats, divisors: Floats) -> Floats:
    """values / divisors, and NaN where a divisor is not positive."""
    return np.asarray(values / np.where(divisors > 0, divisors, np.nan))


def median_point(z: Complexes, axis: int) -> Complexes:
    """The median of each coordinate, which a stray point does not move."""
    return quantile_of_known(z.real, 0.5, axis) + 1j * quantile_of_known(z.imag, 0.5, axis)
