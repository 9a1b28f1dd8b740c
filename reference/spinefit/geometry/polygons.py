"""Plane polygons as complex numbers, with the second axis up."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from spinefit.arrays import Complexes, Floats, Ints
from spinefit.errors import InputError


def cross(a: Complexes, b: Complexes) -> Floats:
    """The cross product of plane vectors: positive if b lies anticlockwise of a."""
    return np.asarray(a.real * b.imag - a.imag * b.real)


def signed_area(polygon: Complexes) -> Floats:
    """Of (..., n) polygons: positive if they run anticlockwise."""
    return np.asarray(cross(polygon, np.roll(polygon, -1, axis=-1)).sum(axis=-1) / 2)


def rms_radius(points: Floats) -> Floats:
    """The root mean square distance of (..., n, 2) points from their mean: the size of an outline."""
    return np.asarray(np.sqrt(points.var(axis=-2).sum(axis=-1)))


def crosses_itself(polygon: Complexes) -> bool:
    """Whether two edges of a closed polygon cross: each has its ends on opposite sides of the other."""
    polygon = polygon[:: 1 + len(polygon) // 1000]  # memory grows with the square of its length
    steps = np.roll(polygon, -1) - polygon
    side = cross(steps[:, None], polygon - polygon[:, None])
    side[np.abs(side) <= 1e-9 * np.abs(steps).max() ** 2] = 0  # along a straight stretch the sign is noise
    straddles = side * np.roll(side, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())


def split_sides(ring: Sequence[int], corners: Sequence[int]) -> list[Ints]:
    """The four runs of `ring` from each corner to the next, ends included, whichever way it runs."""
    for order in (list(ring), list(ring)[::-1]):
        start = order.index(corners[0])
        order = order[start:] + order[: start + 1]
        cuts = [*map(order.index, corners), len(ring)]
        if cuts == sorted(cuts):
            return [np.array(order[cuts[side] : cuts[side + 1] + 1]) for side in range(4)]
    raise InputError("the outline crosses itself: it does not pass its four corners in order")


def find_corners(polygon: Complexes) -> Ints:
    """The corners of an anticlockwise polygon's largest quadrilateral, from the one at the upper right."""
    # For a diagonal from i to j, the best other corners are the farthest from it on either side.
    spokes = cross(polygon[:, None], polygon)
    parts = np.array_split(
        spokes.T, min(1 + len(polygon) ** 3 // 50_000, len(polygon))
    )  # to stay in the cache
    farthest = reduce(np.maximum, ((part[:, None] - part[..., None]).max(axis=0) for part in parts))
    areas = farthest + farthest.T
    tie = 1e-9 * areas.max()  # a symmetric body has equal quadrilaterals, and rounding must not choose
    i, j = np.argwhere(areas >= areas.max() - tie)[0]
    heights = spokes[j] - spokes[i]
    corners = np.sort([i, j, *(np.argmax(side >= side.max() - tie) for side in (heights, -heights))])
    tilt = np.angle(np.vecdot((1 + 1j) * 1j ** np.arange(4), polygon[corners]))
    return np.roll(corners, round(tilt / (np.pi / 2)))
