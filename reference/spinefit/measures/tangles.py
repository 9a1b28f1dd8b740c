"""Whether outlines cross themselves or double back, and which two points may have been swapped."""

from itertools import combinations

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats
from spinefit.geometry.polygons import cross, crosses_itself
from spinefit.measures.unknowns import quantile_of_known

SHARPEST_TURN = np.radians(135)  # two such turns close together mean that an outline doubles back
LEAST_STEP = 0.35  # of the usual step, or of the next ones; points that are closer than this have no order
FEW_POINTS = 8  # an outline of no more is a scheme of landmarks, not a tracing
MAX_OVERSHOOT = 0.3  # of the radius: how far the points next to a corner may lie on its wrong side


def without_overshoot(outlines: Complexes, is_corner: Bools, radii: Floats) -> Complexes:
    """A wall or an endplate may be traced a little past its corner. Such points are moved onto it."""
    for shift in (1, -1, 2, -2):
        corners = np.roll(outlines, shift, axis=1)
        near = np.abs(outlines - corners) < MAX_OVERSHOOT * radii[:, None]
        outlines = np.where(near & np.roll(is_corner, shift, axis=1) & ~is_corner, corners, outlines)
    return outlines


def is_tangled(outlines: Complexes) -> Bools:
    """Of (m, k) outlines. One that is not tangled turns once round in all, and never doubles back."""
    steps, k = np.roll(outlines, -1, axis=1) - outlines, outlines.shape[1]
    # A very short step takes the direction of the last longer one. Between few points, each step counts.
    lengths = np.abs(steps)
    nearby = np.maximum(np.roll(lengths, 1, axis=1), np.roll(lengths, -1, axis=1))
    usual = quantile_of_known(lengths, 0.5, 1)[:, None]
    counts = lengths > LEAST_STEP * np.maximum(nearby, usual) * (k > FEW_POINTS)
    latest = np.maximum.accumulate(np.where(counts, np.arange(k), -1), axis=1)
    steps = np.take_along_axis(steps, np.where(latest < 0, latest[:, -1:], latest), axis=1)
    turns = np.angle(steps * np.roll(steps, 1, axis=1).conj())
    sharp = np.abs(turns) > SHARPEST_TURN
    doubles_back = sharp & (np.roll(sharp, 1, axis=1) | np.roll(sharp, 2, axis=1) * (k > FEW_POINTS))
    tangled = doubles_back.any(axis=1) | (np.abs(np.abs(turns.sum(axis=1)) - 2 * np.pi) > 1)
    # Endplates that dip through each other cross twice, which leaves the total turn as it was.
    centred = outlines - outlines.mean(axis=1, keepdims=True)
    sweeps = cross(centred, steps)
    pinched = np.flatnonzero(~tangled & (sweeps.min(axis=1) * sweeps.max(axis=1) < 0))
    tangled[pinched] = [crosses_itself(outlines[row, counts[row]]) for row in pinched]
    return np.asarray(tangled)


def swapped_pair(outline: Complexes) -> list[int] | None:
    """The places of the two points whose exchange mends a tangled outline, if there are such."""
    if not 4 < len(outline) <= 128:  # four corners can be untangled by either of two exchanges
        return None
    pairs = np.array(list(combinations(range(len(outline)), 2)))
    trials = np.tile(outline, (len(pairs), 1))
    np.put_along_axis(trials, pairs, outline[np.fliplr(pairs)], axis=1)
    shortest = np.abs(trials - np.roll(trials, 1, axis=1)).sum(axis=1).argmin()
    return None if is_tangled(trials[[shortest]])[0] else list(pairs[shortest])
