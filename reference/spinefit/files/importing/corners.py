"""Which of a vertebra's points or vertices are its corners, by their places, the facing and any names."""

from cmath import phase
from collections.abc import Sequence
from itertools import combinations
from math import degrees, inf

import numpy as np

from spinefit.arrays import Complexes, Ints
from spinefit.editing.renaming import resample_outline
from spinefit.errors import InputError
from spinefit.files.landmarks.labels import Meaning
from spinefit.geometry.polygons import cross, crosses_itself, find_corners
from spinefit.layout import Vertebra

CLEAR_BY_DEG = 15  # how much nearer to the spine's direction one reading must be than the next
MOST_TILT_DEG = 70  # between a body's own upward direction and the spine's, even where names agree
# Once round a body, as `Vertebra.corners` has them.
CORNERS = (("upper", "front"), ("upper", "back"), ("lower", "back"), ("lower", "front"))

MOST_VERTICES = 256  # a polygon with more is thinned
LEAST_UPRIGHT = 0.25  # the cosine of the lean past which left and right tell nothing


def find_endplates(points: Complexes, up: complex, facing: str, meanings: Sequence[Meaning] = ()) -> Ints:
    """The indices of four or six points as (2, 2 or 3): the upper endplate and the lower, from front to back.

    up: the spine's direction towards the head. Raises InputError unless just one reading fits.
    """
    # Python's own complex numbers are several times quicker than arrays of so few.
    places, meanings = points.tolist(), meanings or [Meaning()] * len(points)
    # With y down, the corners of a patient who faces left come in the order of their angles.
    ring = _corner_ring(places, meanings)[:: 1 if facing == "left" else -1]
    tilts = [
        (degrees(abs(phase((places[own[0]] + places[own[1]] - places[own[2]] - places[own[3]]) / up))), own)
        for own in (ring[turn:] + ring[:turn] for turn in range(4))
        if all(map(_may_be, (meanings[index] for index in own), CORNERS))
    ]
    (least, corners), (runner_up, _), *_ = sorted([*tilts, (inf, ring), (inf, ring)])
    if least > MOST_TILT_DEG:
        raise InputError(f"the names of its corners do not fit their places in a patient who faces {facing}")
    if runner_up - least < CLEAR_BY_DEG:
        raise InputError("it lies so aslant that its endplates cannot be told from its walls")
    upper, lower = corners[:2], corners[:1:-1]
    if len(places) > 4:
        for endplate, middle in zip((upper, lower), _middles(places, corners, meanings), strict=True):
            endplate.insert(1, middle)
    return np.array([upper, lower])


def _corner_ring(places: list[complex], meanings: Sequence[Meaning]) -> list[int]:
    """The four points that span the most area, in the order of their angles. None is named as a middle."""
    centre = sum(places) / len(places)
    eligible = [index for index, meaning in enumerate(meanings) if meaning.side != "middle"]
    if len(eligible) < 4:
        raise InputError("fewer than four of its points are named as corners")
    eligible.sort(key=lambda index: phase(places[index] - centre))
    area, ring = max(
        (_cross(places[c] - places[a], places[d] - places[b]) / 2, [a, b, c, d])
        for a, b, c, d in combinations(eligible, 4)
    )
    if area <= 0.05 * sum(abs(place - centre) ** 2 for place in places) / len(places):
        raise InputError("its points lie on one line")
    return ring


def _may_be(meaning: Meaning, corner: tuple[str, str]) -> bool:
    return meaning.endplate in ("", corner[0]) and meaning.side in ("", corner[1])


def _cross(a: complex, b: complex) -> float:
    return (a.conjugate() * b).imag


def _middles(places: list[complex], corners: list[int], meanings: Sequence[Meaning]) -> tuple[int, int]:
    """The two points that are no corners: that of the upper endplate, and that of the lower."""
    upper_front, upper_back, lower_back, lower_front = (places[index] for index in corners)
    front, upper = (upper_front + lower_front) / 2, (upper_front + upper_back) / 2
    depth, height = (upper_back + lower_back) / 2 - front, (lower_front + lower_back) / 2 - upper
    # Shares of the body's height from its top, and of its depth from its front.
    area = _cross(depth, height)
    shares = sorted(
        (_cross(depth, place - upper) / area, _cross(place - front, height) / area, index)
        for index, place in enumerate(places)
        if index not in corners
    )
    if any(abs(backwards - 0.5) > 0.3 or not -0.4 <= downwards <= 1.4 for downwards, backwards, _ in shares):
        raise InputError("two of its six points should lie in the middle of its endplates, but do not")
    top, bottom = (index for _, _, index in shares)
    if meanings[top].endplate == "lower" or meanings[bottom].endplate == "upper":
        raise InputError("the names of its middle points do not fit their places")
    return top, bottom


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
