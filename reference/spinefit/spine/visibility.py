"""Which points of an outline the image does not show."""

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.clm.frame import nearest_pixels

SURROUNDINGS = 0.1  # of a point, in RMS radii: if the image is blank that far, the point is a guess


def unseen_points(image: Image, points: Floats, radii: Floats) -> tuple[Bools, Bools]:
    """Which of (n, 2) points lie off the image, and which where it is blank. radii: of their vertebrae."""
    points, size = np.nan_to_num(points), np.array(image.shape[::-1])
    pixels, steps = nearest_pixels(points), SURROUNDINGS * radii * np.linspace(-1, 1, 7)[:, None]
    x, y = nearest_pixels(points.T[:, None] + steps).clip(0, size[:, None, None] - 1)
    around = image[y[:, None], x]
    outside = np.asarray(((pixels < 0) | (pixels >= size)).any(axis=1))
    return outside, (around == around[0, 0]).all(axis=(0, 1))
