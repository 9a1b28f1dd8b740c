"""Whole grey values, 0 to 4095, that do not depend on an image's brightness scale."""

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.geometry.resampling import box_sums, integral_image

WHITE = 4095
FLAT = 1e-7  # a range below this share of the largest magnitude is rounding noise
HALF = 0.5 + 1e-6  # so that an exact half rounds up at every brightness scale
GREYS_PER_DEVIATION = 512  # the local standard deviation once contrast is evened out
LEAST_DEVIATION = 16  # grey values; it keeps the noise of an empty region from being magnified
DETAIL_KNEE = 2  # detail of this many times the mean size gets half of the greatest value


def quantise(values: Floats) -> Ints:
    """Stretch the values to 0..4095 and round, halves up (GREY-LEVELS). A flat image is all 0 (GREY-FLAT)."""
    low, high = float(values.min()), float(values.max())
    if high - low <= FLAT * max(abs(low), abs(high)):
        return np.zeros(values.shape, np.int16)
    return ((values - low) * (WHITE / (high - low)) + HALF).astype(np.int16)


def fine_detail(greys: Ints, radius: int) -> Ints:
    """The values less their blur, with large differences compressed (POSTERIOR-DETAIL). Radius 0 is off.

    On a radiograph an endplate is a thin, faint line, under broad shadows and beside wires or metal.
    """
    if radius == 0:
        return greys
    side = 2 * radius + 1
    blurred = np.pad(greys, 2 * radius, mode="edge")
    for _ in range(2):
        blurred = box_sums(integral_image(blurred), side, side)
    detail = greys - blurred // side**4
    size = np.abs(detail)
    knee = DETAIL_KNEE * int(size.sum()) // size.size + 1
    return np.asarray((WHITE // 2 * detail // (size + knee) + (WHITE // 2 + 1)).astype(np.int16))


def even_contrast(greys: Ints, radius: int) -> Ints:
    """2048 + 512 (v - mean) / √(variance + 16²) over the square of that radius (GREY-CONTRAST).

    Beyond an edge, the edge's value goes on (GREY-CONTRAST-EDGE). Radius 0 is off (GREY-CONTRAST-OFF).
    """
    if radius == 0:
        return greys
    side = 2 * radius + 1
    padded = np.pad(greys, radius, mode="edge").astype(np.int64)
    total, squares = (box_sums(integral_image(power), side, side) for power in (padded, padded * padded))
    count = side * side
    spread = np.sqrt(count * squares - total * total + (count * LEAST_DEVIATION) ** 2)
    evened = GREYS_PER_DEVIATION * (count * greys.astype(np.int64) - total) / spread + (WHITE / 2 + 1)
    return np.asarray(evened.clip(0, WHITE).astype(np.int16))
