"""How much lower each height is than it should be, given the level and the size of the patient."""

import numpy as np

from spinefit.arrays import Bools, Floats

SUSPECT_LOSS = 0.15  # a vertebra that has lost this much is no yardstick for the others
OWN_WEIGHT = 0.5  # of a vertebra's posterior height, where an adjacent vertebra has 1
FALL_OFF = 0.5  # of a vertebra's weight, for each further level


def quantile_of_known(values: Floats, share: float, axis: int) -> Floats:
    """np.nanquantile, but quick on small arrays, and silent where every value is NaN."""
    ranked = np.sort(values, axis)  # NaN goes last
    place = share * np.maximum(np.count_nonzero(~np.isnan(values), axis, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ranked, f(place).astype(np.intp), axis) for f in (np.floor, np.ceil))
    return np.asarray(below + place % 1 * (above - below)).squeeze(axis)


def mean_of_known(values: Floats, weights: Floats | float = 1.0) -> Floats:
    """The weighted mean over the last axis, without NaN; NaN where nothing is left."""
    total = (weights * ~np.isnan(values)).sum(axis=-1)
    return np.asarray(np.nansum(weights * values, axis=-1) / np.where(total > 0, total, np.nan))


def expected_sizes(relative: Floats, sound: Bools) -> Floats:
    """What each vertebra's relative heights would be if it were whole: (..., vertebrae).

    relative: (..., vertebrae, 3) heights over their normal values. sound: (..., vertebrae) yardsticks.
    A weighted mean of the other sound vertebrae and of the vertebra's own posterior height.
    """
    levels = np.arange(relative.shape[-2])
    apart = np.abs(levels[:, None] - levels)
    sizes = np.where(sound, mean_of_known(relative), np.nan)[..., None, :]
    weights = np.where(apart > 0, FALL_OFF ** (apart - 1.0), 0)
    others, posterior = mean_of_known(sizes, weights), relative[..., 2]
    own = np.where(posterior < (1 - SUSPECT_LOSS) * others, np.nan, posterior)  # crushed
    yardsticks = np.where(apart > 0, sizes, own[..., None])
    return mean_of_known(yardsticks, np.where(apart > 0, weights, OWN_WEIGHT))


def height_losses(heights: Floats, normal_heights: Floats) -> Floats:
    """The share of each of (..., vertebrae, 3) heights that is missing. Negative for a tall vertebra.

    Fractures only lower heights, so the first guess at the patient's size is the upper quartile.
    """
    relative = heights / normal_heights
    lowest, mean = np.fmin.reduce(relative, axis=-1), mean_of_known(relative)
    sound = lowest > (1 - SUSPECT_LOSS) * quantile_of_known(mean, 0.75, axis=-1)[..., None]
    for _ in range(2):
        expected = expected_sizes(relative, sound)
        sound = lowest > (1 - SUSPECT_LOSS) * expected
    return np.asarray(1 - relative / np.where(expected > 0, expected, np.nan)[..., None])
