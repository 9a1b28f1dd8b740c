"""How an outline follows a dragged point when there is no model to refit it, and a spine a moved centre."""

import numpy as np

from spinefit.arrays import Bools, Floats, to_complex, to_points
from spinefit.geometry.polygons import rms_radius
from spinefit.measures.tangles import FEW_POINTS

REACH = 0.35  # how far a drag is felt along a traced outline, in RMS radii
SHIFT, TURN, STRETCH = 1e4, 1e2, 1e1  # the variances of a whole outline's moves, over that of a local one
NEIGHBOURS = 1.2  # how far along the spine the move of a centre is felt, in levels


def drag_point(outline: Floats, point: int, to: Floats, pinned: Bools, whole: bool) -> Floats:
    """One vertebra's (k, 2) outline after a point is dragged. The pinned points stay, and the others follow.

    whole: the outline is only a rough start. Then the first pin shifts it, the second turns and scales it,
    the third stretches it and later ones bend it. Otherwise only the points near the drag follow.

    The moves are the mean of a Gaussian process, given the moves of the pins.
    """
    z = to_complex(outline)
    unit = (z - z.mean()) / max(float(rms_radius(outline)), 1e-9)
    covariance = np.exp(-(np.abs(unit[:, None] - unit) ** 2) / (2 * REACH**2)) + 0j
    if len(z) <= FEW_POINTS:  # each is a landmark of its own
        covariance = np.eye(len(z)) + 0j
    if whole:
        turning = unit[:, None] * unit.conj()
        covariance += SHIFT + TURN * turning + STRETCH * turning.conj()
    held = pinned | (np.arange(len(z)) == point)
    moves = np.zeros_like(z)
    moves[point] = to_complex(to) - z[point]
    # The small addition keeps two pins that lie close together from flinging the others far away.
    weights = np.linalg.solve(covariance[held][:, held] + 0.05 * np.diag(pinned[held]), moves[held])
    return to_points(z + np.where(held, moves, covariance[:, held] @ weights))


def drag_centre(centres: Floats, level: int, to: Floats) -> Floats:
    """(vertebrae, 2) centres once one is moved. Its neighbours tend to err alike, so they follow in part."""
    shares = np.exp(-(((np.arange(len(centres)) - level) / NEIGHBOURS) ** 2) / 2)
    return np.asarray(centres + shares[:, None] * (to - centres[level]))
