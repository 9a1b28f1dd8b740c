"""Combine the overlapping fits of neighbouring levels."""

import numpy as np

from spinefit.arrays import Complexes, Floats
from spinefit.spine.posterior.batches import LevelBatch


def fuse(batch: LevelBatch, points: Complexes, weights: Floats, n_points: int) -> Complexes:
    """The layout's points as weighted means of the levels' own, or NaN if none counts (POSTERIOR-FUSE).

    points, weights: (levels, points). The result has one more entry than the layout, for the padding.
    """
    indices, weights = batch.indices.ravel(), (weights * batch.real).ravel()
    x, y, total = (
        np.bincount(indices, weights * part, n_points + 1)
        for part in (points.real.ravel(), points.imag.ravel(), 1)
    )
    fused = (x + 1j * y) * (1 / np.where(total > 0, total, np.nan))
    fused[-1] = 0
    return np.asarray(fused)


def goodness_of_fit(batch: LevelBatch, supports: Floats, blends: Floats) -> Floats:
    """(levels, points) weights: the square of the mean support of each point's vertebra, in that level's fit.

    supports: (levels, sites). blends: (levels, sites, points). With no votes at all, all weights are equal.
    """
    members = (batch.vertebra[:, :, None] == batch.covered[:, None]).astype(float)
    shares = blends @ members
    means = (supports[:, None] @ shares) / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
    return np.asarray((members * means).sum(axis=2) ** 2 + 1e-12)


def central(batch: LevelBatch) -> Floats:
    """(levels, points) weights that keep only each level's own vertebra, as the paper does."""
    return np.asarray(batch.vertebra == batch.levels[:, None], float)
