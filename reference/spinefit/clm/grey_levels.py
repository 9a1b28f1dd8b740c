"""Whole grey levels, 0 to 4095, that do not depend on an image's brightness scale."""

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.geometry.resampling import box_sums, integral_image

TOP_LEVEL = 4095
FLAT = 1e-7  # a range below this share of the largest magnitude is rounding noise
HALF = 0.5 + 1e-6  # so that an exact half rounds up at every brightness scale
LEVELS_A_DEVIATION = 512
LEAST_DEVIATION = 16  # levels: keeps the noise of an empty region from being magnified


def to_levels(values: Floats) -> Ints:
    """Stretch the values to 0..4095 and round, halves up. A flat image is all 0."""
    low, high = float(values.min()), float(values.max())
    if high - low <= FLAT * max(abs(low), abs(high)):
        return np.zeros(values.shape, np.int16)
    return ((values - low) * (TOP_LEVEL / (high - low)) + HALF).astype(np.int16)


def even_contrast(levels: Ints, radius: int) -> Ints:
    """2048 + 512 (v - mean) / √(variance + 16²) over the square of that radius, rounded and clipped.

    Beyond an edge, the edge's value goes on. Radius 0 changes nothing.
    """
    if radius == 0:
        return levels
    side = 2 * radius + 1
    padded = np.pad(levels, radius, mode="edge").astype(np.int64)
    total, squares = (box_sums(integral_image(power), side, side) for power in (padded, padded * padded))
    count = side * side
    spread = np.sqrt(count * squares - total * total + (count * LEAST_DEVIATION) ** 2)
    evened = LEVELS_A_DEVIATION * (count * levels.astype(np.int64) - total) / spread + (TOP_LEVEL / 2 + 1)
    return np.asarray(evened.clip(0, TOP_LEVEL).astype(np.int16))
