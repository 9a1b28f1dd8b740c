"""The cost images C_l of Eq. 2: V_l(z + δ) gains v for every patch z and tree, in three styles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spinefit.arrays import Floats, Image, Ints
from spinefit.clm.frame import locate, nearest_pixels, reference_image
from spinefit.clm.stage import STEPS_PER_PIXEL
from spinefit.clm.voters import Voters, reach_leaves, search_grid
from spinefit.geometry.similarity import Similarity

GAUSSIAN_REACH = 3  # standard deviations
_PIXELS_PER_BATCH = 50_000  # of reference images whose response maps are made together
_CELLS_PER_BATCH = 200_000  # of Gaussians that are evaluated together


@dataclass(frozen=True)
class Votes:
    points: Floats  # (n, 2) in the reference frame: the estimates that the patches lay round
    maps: Floats  # (n, side, side), indexed [point, y, x]
    corners: Ints  # (n, 2) the reference pixel of each map's cell (0, 0)
    pose: Similarity  # from the reference frame to the image


def gaussian_votes(targets: Floats, covariance: Floats, side: int) -> Floats:
    """One (side, side) accumulator of Gaussians, at (m, 2) targets with (m, 3) covariances.

    Each (VOTE-GAUSSIAN) covers a square round its nearest cell, and sums to 1 there (VOTE-GAUSSIAN-WINDOW).
    """
    xx, xy, yy = covariance.T
    quarters = np.ascontiguousarray(STEPS_PER_PIXEL * targets.T)
    x, y = places = np.floor(quarters).clip(0, STEPS_PER_PIXEL * (side - 1))
    variance = float(xx.min(initial=np.inf))
    # A leaf of one sample aims at a whole quarter of a pixel, and has the covariance εI.
    alike = (places == quarters).all(axis=0) & (xx == variance) & (yy == variance) & (xy == 0)
    votes = _spread_each(targets[~alike], covariance[~alike], side)
    if not alike.any():
        return votes
    # So the votes of such leaves are counted first, and then spread together along each axis.
    spread = _spreading_matrix(variance, side)
    counts = np.bincount((y * len(spread) + x)[alike].astype(np.intp), minlength=len(spread) ** 2)
    return np.asarray(votes + spread.T @ counts.reshape(len(spread), -1).astype(np.float64) @ spread)


@lru_cache(maxsize=8)
def _spreading_matrix(variance: float, side: int) -> Floats:
    """(places, side) how a round Gaussian at each quarter of a pixel falls on the cells of one axis."""
    places = np.arange(STEPS_PER_PIXEL * (side - 1) + 1)[:, None] / STEPS_PER_PIXEL
    cells, radius = np.arange(side), np.ceil(GAUSSIAN_REACH * np.sqrt(variance))
    density = np.exp(-0.5 * (cells - places) ** 2 / variance)
    density *= np.abs(cells - nearest_pixels(places)) <= radius
    return np.asarray(density / density.sum(axis=1, keepdims=True))


def _spread_each(targets: Floats, covariance: Floats, side: int) -> Floats:
    xx, xy, yy = covariance.astype(np.float64).T
    inverse = np.stack([yy, -xy, xx]) / (xx * yy - xy * xy)
    radii = np.ceil(GAUSSIAN_REACH * np.sqrt(np.maximum(xx, yy))).astype(np.intp).clip(max=side)
    votes = np.zeros(side * side)
    for radius in np.unique(radii):
        alike, span = np.flatnonzero(radii == radius), np.arange(-radius, radius + 1)[:, None, None]
        for batch in np.array_split(alike, 1 + len(alike) * len(span) ** 2 // _CELLS_PER_BATCH):
            # The votes lie along the last axis, which is the long one.
            cells = nearest_pixels(targets[batch]).T + span
            inside, away = (cells >= 0) & (cells < side), cells - targets[batch].T
            a, b, c = inverse[:, batch]
            along_x = np.where(inside[:, 0], -0.5 * a * away[:, 0] ** 2, -np.inf)
            along_y = np.where(inside[:, 1], -0.5 * c * away[:, 1] ** 2, -np.inf)
            density = np.exp(along_y[:, None] + along_x - (b * away[:, 1])[:, None] * away[:, 0])
            density /= density.sum(axis=(0, 1))
            x, y = cells.clip(0, side - 1).transpose(1, 0, 2)
            votes += np.bincount((y[:, None] * side + x).ravel(), density.ravel(), side * side)
    return votes.reshape(side, side)


def accumulate(voters: Voters, references: Ints, pixels: Ints) -> Floats:
    """Vote from a grid round each of (images, n, 2) pixels: (images, n, side, side) accumulators on them.

    Every tree votes for every patch (VOTE-SUM, VOTE-UNIT, VOTE-ACCUMULATOR). A leaf holds a patch's
    displacement from the point, so its vote goes the opposite way (VOTE-TARGET).
    """
    stage = voters.stage
    grid, side = search_grid(stage.d_search, stage.step), 2 * stage.vote_radius + 1
    sources, maps = grid + stage.vote_radius, []
    for group, leaves in reach_leaves(voters, references, pixels[..., None, :] + grid):
        n_points, _, n_images, _ = leaves.shape
        if stage.voting == "gaussian":
            each = leaves.transpose(2, 0, 1, 3).reshape(n_images * n_points, -1, len(grid))
            targets = ((sources - group.mean.take(reached, axis=0)).reshape(-1, 2) for reached in each)
            covariances = (group.covariance.take(reached.ravel(), axis=0) for reached in each)
            votes = np.array([gaussian_votes(*pair, side) for pair in zip(targets, covariances, strict=True)])
        else:
            accumulator = np.arange(n_images * n_points).reshape(n_images, n_points).T[:, None, :, None]
            cells = (side * side * accumulator + sources @ (1, side) + group.landing.take(leaves)).ravel()
            weights = None if group.weight is None else group.weight.take(leaves.ravel())
            votes = np.bincount(cells, weights, n_images * n_points * side * side)
        maps.append(votes.reshape(n_images, n_points, side, side))
    return maps[0] if len(maps) == 1 else np.concatenate(maps, axis=1)


def cast_votes(voters: Voters, image: Image, pose: Similarity, points: Floats) -> Votes:
    """Resample the image, and vote round (n, 2) points of the reference frame."""
    return cast_votes_together(voters, image, [pose], points[None])[0]


def cast_votes_together(
    voters: Voters, image: Image, poses: Sequence[Similarity], points: Floats
) -> list[Votes]:
    """`cast_votes` under several poses, for (poses, n, 2) points. Small searches are quicker together."""
    frame, stage = voters.frame, voters.stage
    references = np.array(
        [reference_image(image, *view, frame, stage) for view in zip(poses, points, strict=True)]
    )
    centres, pixels = locate(frame, points, stage)
    size = max(_PIXELS_PER_BATCH // references[0].size, 1)
    batches = [slice(first, first + size) for first in range(0, len(poses), size)]
    maps = (own for batch in batches for own in accumulate(voters, references[batch], pixels[batch]))
    return list(map(Votes, points, maps, centres - stage.vote_radius, poses))
