"""Which of a vertebra's points is which, from their places, the patient's facing and any names."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from spinefit.arrays import Complexes, Ints
from spinefit.errors import InputError
from spinefit.files.landmarks.labels import Meaning
from spinefit.geometry.polygons import cross, signed_area

CLEAR_BY_DEG = 15  # how much nearer to the spine's direction one reading must be than the next
MOST_TILT_DEG = 70  # between a body's own upward direction and the spine's, even where names agree
# Once round a body, as `Vertebra.corners` has them.
CORNERS = (("upper", "front"), ("upper", "back"), ("lower", "back"), ("lower", "front"))


def find_endplates(points: Complexes, up: complex, facing: str, meanings: Sequence[Meaning] = ()) -> Ints:
    """The indices of four or six points as (2, 2 or 3): the upper endplate and the lower, from front to back.

    up: the spine's direction towards the head. Raises InputError unless just one reading fits.
    """
    meanings = meanings or [Meaning()] * len(points)
    ring = _corner_ring(points, meanings)
    # With y down, the corners of a patient who faces left come in the order of their angles.
    readings = [_named_alike(ring[:: 1 if facing == "left" else -1], turn, meanings) for turn in range(4)]
    tilts = {
        abs(float(np.angle((points[own[:2]].sum() - points[own[2:]].sum()) / up, deg=True)))
        + 1e-9 * turn: own
        for turn, own in enumerate(readings)
        if own is not None
    }
    least, runner_up, *_ = sorted([*tilts, np.inf, np.inf])
    if least > MOST_TILT_DEG:
        raise InputError(f"the names of its corners do not fit their places in a patient who faces {facing}")
    if runner_up - least < CLEAR_BY_DEG:
        raise InputError("it lies so aslant that its endplates cannot be told from its walls")
    endplates = tilts[least][[[0, 1], [3, 2]]]
    return endplates if len(points) == 4 else _with_middles(points, endplates, meanings)


def _corner_ring(points: Complexes, meanings: Sequence[Meaning]) -> Ints:
    """The four points that span the most area, in the order of their angles. None is named as a middle."""
    eligible = [index for index, meaning in enumerate(meanings) if meaning.side != "middle"]
    if len(eligible) < 4:
        raise InputError("fewer than four of its points are named as corners")
    fours = np.array(list(combinations(eligible, 4)))
    angles = np.angle(points[fours] - points[fours].mean(axis=1, keepdims=True))
    rings = np.take_along_axis(fours, angles.argsort(axis=1), axis=1)
    areas = signed_area(points[rings])
    if areas.max() <= 0.05 * points.var():
        raise InputError("its points lie on one line")
    return np.asarray(rings[areas.argmax()])


def _named_alike(ring: Ints, turn: int, meanings: Sequence[Meaning]) -> Ints | None:
    """The ring from its corner `turn`, if no name contradicts that as the order of CORNERS."""
    turned = ring[np.arange(turn, turn + 4) % 4]
    agree = (
        meanings[index].endplate in ("", endplate) and meanings[index].side in ("", side)
        for index, (endplate, side) in zip(turned, CORNERS, strict=True)
    )
    return turned if all(agree) else None


def _with_middles(points: Complexes, endplates: Ints, meanings: Sequence[Meaning]) -> Ints:
    (upper, lower), (front, back) = points[endplates].mean(axis=1), points[endplates].mean(axis=0)
    middles = np.setdiff1d(np.arange(len(points)), endplates)
    # Shares of the body's depth from its front, and of its height from its top.
    area = cross(back - front, lower - upper)
    backwards = cross(points[middles] - front, lower - upper) / area
    downwards = cross(back - front, points[middles] - upper) / area
    middles = middles[downwards.argsort()]
    if (np.abs(backwards - 0.5) > 0.3).any() or downwards.min() < -0.4 or downwards.max() > 1.4:
        raise InputError("two of its six points should lie in the middle of its endplates, but do not")
    if meanings[middles[0]].endplate == "lower" or meanings[middles[1]].endplate == "upper":
        raise InputError("the names of its middle points do not fit their places")
    return np.insert(endplates, 1, middles, axis=1)
