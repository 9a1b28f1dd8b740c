"""Dividing a bare list of points into vertebrae, by the anatomy alone.

Bodies and discs alternate, and both have four corners, so what tells them apart is that bodies are taller.
"""

from collections.abc import Iterator

import numpy as np

from spinefit.arrays import Complexes, Floats, Ints
from spinefit.errors import InputError
from spinefit.files.importing.corners import find_endplates
from spinefit.files.landmarks.freehand import upward_directions
from spinefit.geometry.polygons import cross

SIZES = (4, 6)  # points in a vertebra
CLEARLY_TALLER = 1.25
LEAST_BODY_SHARE = 0.4  # of the distance between neighbours; discs taken for bodies fill about 0.25
NO_COLUMN = (
    "its points do not make a column of vertebrae with 4 or 6 points each; is one missing, or far off?"
)


def divide_into_bodies(points: Complexes, n_levels: int) -> Ints:
    """The indices of each vertebra's points, (vertebrae, 4 or 6). A spare endplate at either end is left out.

    The file's own order is tried first. points: NaN where one is missing. Raises InputError unless just one
    division is a spine.
    """
    for orders in (_file_orders, _wall_orders, _orders_by_place):
        divisions = (each for size, order in orders(points) for each in _divisions(order, size))
        heights = [(height, each) for each in divisions if (height := column_height(points[each]))]
        tallest = max((height for height, _ in heights), default=0)
        candidates = [each for height, each in heights if height * CLEARLY_TALLER > tallest]
        exact = [each for each in candidates if each.size == len(points) and len(each) == n_levels]
        if len(candidates) == 1 or len(exact) == 1:
            return (exact or candidates)[0]
        if candidates:
            raise InputError("its points make a spine in two ways, since the discs are as tall as the bodies")
    raise InputError(NO_COLUMN)


def _file_orders(points: Complexes) -> Iterator[tuple[int, Ints]]:
    return ((size, np.arange(len(points))) for size in SIZES)


def _wall_orders(points: Complexes) -> Iterator[tuple[int, Ints]]:
    """For a file that runs down one wall of the spine, and then down or up the other."""
    if len(points) % 2 == 0:
        first, second = np.arange(len(points)).reshape(2, -1)
        yield from ((4, np.column_stack([first, other]).ravel()) for other in (second, second[::-1]))


def _orders_by_place(points: Complexes) -> Iterator[tuple[int, Ints]]:
    """Endplate after endplate from the top. The spine's curve separates the front wall from the back."""
    for size in SIZES:
        n_endplates, spare = divmod(len(points), size // 2)
        if not spare and n_endplates > 1 and np.isfinite(points).all() and np.ptp(points.imag):
            heights = 2 * (points.imag - points.imag.min()) / np.ptp(points.imag) - 1
            curves = np.polynomial.legendre.legvander(heights, min(n_endplates // 4, 8))
            beside = points.real - curves @ np.linalg.lstsq(curves, points.real)[0]
            walls = beside.argsort(kind="stable").reshape(size // 2, n_endplates)
            walls = np.take_along_axis(walls, heights[walls].argsort(axis=1), axis=1)
            # Where a disc is so thin that two corners lie side by side, either could be either body's.
            steps = np.diff(points[walls], axis=1)
            if (steps.imag > np.abs(steps.real)).all():
                yield size, walls.T.ravel()


def _divisions(order: Ints, size: int) -> Iterator[Ints]:
    """Runs of `size` points, from the first endplate and from the second."""
    for start in (0, size // 2) if len(order) % (size // 2) == 0 else ():
        if count := (len(order) - start) // size:
            yield order[start : start + count * size].reshape(count, size)


def column_height(bodies: Complexes) -> float:
    """The median height of (vertebrae, k) points, or 0 unless they are a column of vertebrae."""
    n_listed, bodies = len(bodies), bodies[np.isfinite(bodies).all(axis=1)]
    if not len(bodies):
        return 0
    bodies = bodies[bodies.mean(axis=1).imag.argsort()]
    try:
        ups = upward_directions(bodies.mean(axis=1))
        plates = np.array([own[find_endplates(own, up, "left")] for own, up in zip(bodies, ups, strict=True)])
    except InputError:
        return 0
    along, downwards = plates[..., -1] - plates[..., 0], (plates[:, 1] - plates[:, 0]).mean(axis=1)
    heights, depths = np.abs(downwards), np.abs(along)
    steps = np.abs(np.diff(bodies.mean(axis=1)))
    filled = (heights[1:] + heights[:-1]) / 2
    is_spine = (
        (heights < 2 * depths.min(axis=1)).all()
        and _alike(depths.ravel(), 1.8)
        and (cross(along, downwards[:, None]) > 0.5 * depths * heights[:, None]).all()  # not sheared flat
        and (filled < 1.15 * steps).all()  # no two overlap
        and (not len(steps) or np.max(filled / steps) > LEAST_BODY_SHARE / (1 + n_listed - len(bodies)))
    )
    return float(np.median(heights)) if is_spine else 0


def _alike(lengths: Floats, factor: float) -> bool:
    """Whether each is within this factor of the next."""
    return bool((lengths[1:] < factor * lengths[:-1]).all() and (lengths[:-1] < factor * lengths[1:]).all())
