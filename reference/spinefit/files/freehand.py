"""From a polygon drawn freehand to a vertebra's points: find its corners, and resample between them."""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Complexes, Floats, Ints
from spinefit.errors import InputError
from spinefit.layout import Vertebra
from spinefit.surface.polygons import cross, crosses_itself, find_corners

MOST_VERTICES = 256  # a polygon with more is thinned
LEAST_UPRIGHT = 0.25  # the cosine of the lean past which left and right tell nothing


def upward_directions(centres: Complexes) -> Complexes:
    """The unit vector towards the head at each vertebra, listed from the top. One alone is upright."""
    if len(centres) == 1:
        return np.array([-1j])
    return np.asarray(np.exp(1j * np.angle(-np.gradient(centres))))


def fit_polygon(polygon: Complexes, up: complex, facing: str, vertebra: Vertebra) -> Complexes:
    """A vertebra's points from a polygon that may start anywhere and run either way."""
    polygon = polygon[:: -(-len(polygon) // MOST_VERTICES)]
    if crosses_itself(polygon):
        raise InputError("it crosses itself")
    if abs(up.imag) < LEAST_UPRIGHT:
        raise InputError(
            "the spine lies across the image, so it faces neither left nor right; turn the frames"
        )
    ring = find_corners(polygon)
    sides = np.roll(polygon[ring], -1) - polygon[ring]
    turns = np.abs(cross(sides, np.roll(sides, 1)))
    if turns.min() <= 0.05 * turns.max():
        raise InputError("it needs four corners")
    return resample_outline(polygon, _name_corners(polygon, ring, up, facing).tolist(), vertebra)


def _name_corners(polygon: Complexes, ring: Ints, up: complex, facing: str) -> Ints:
    """Four corners in a ring, as upper front, upper back, lower back and lower front."""
    middles = polygon[ring] + np.roll(polygon[ring], -1)
    ring = np.roll(ring, -np.argmax(np.cos(np.angle((middles - np.roll(middles, 2)) / up))))
    starts_right = polygon[ring[[0, 3]]].real.sum() > polygon[ring[[1, 2]]].real.sum()
    return ring if starts_right == (facing == "right") else ring[[1, 0, 3, 2]]


def corner_positions(vertebra: Vertebra) -> list[int]:
    """Where a vertebra's outline has its upper front, upper back, lower back and lower front corner."""
    corners = (vertebra.upper[0], vertebra.upper[-1], vertebra.lower[-1], vertebra.lower[0])
    return [vertebra.outline.index(corner) for corner in corners]


def resample_outline(polygon: Complexes, corners: Sequence[int], vertebra: Vertebra) -> Complexes:
    """The points of a vertebra's outline: on the polygon's corners, and evenly spaced between them."""
    order, at_corners = _tour(len(polygon), corners)
    path = polygon[order]
    lengths = np.concatenate([[0], np.abs(np.diff(path)).cumsum()])
    slots, at_slots = _tour(len(vertebra.outline), corner_positions(vertebra))
    wanted: Floats = np.interp(np.arange(len(slots)), at_slots, lengths[at_corners])
    outline = np.empty(len(vertebra.outline), complex)
    outline[slots[:-1]] = np.interp(wanted[:-1], lengths, path)
    return outline


def _tour(count: int, corners: Sequence[int]) -> tuple[Ints, Ints]:
    """Indices once round a ring, from the first corner by the second, and where the corners come in that."""
    ahead = (np.array(corners) - corners[0]) % count
    direction = 1 if ahead[1] < ahead[3] else -1
    return (corners[0] + direction * np.arange(count + 1)) % count, np.append(
        direction * ahead % count, count
    )
