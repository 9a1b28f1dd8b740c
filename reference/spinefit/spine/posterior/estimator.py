"""Our estimator: weigh where each point's votes gather, and how tightly, against a Gaussian shape prior.

All is in each level's own frame, in which the prior is fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats
from spinefit.clm.stage import Stage
from spinefit.spine.posterior.batches import Prior, combine_rows, inner
from spinefit.spine.posterior.vote_density import Moments

CLICK_DEGREES = 4  # of freedom of Student's t, which gives a stray click little weight
FEW_VOTES = 0.01  # a window that holds this share of the votes gets half weight
CELL_VARIANCE = 0.25  # a vote's place is known only to within its cell


@dataclass(frozen=True)
class Symmetric:
    """A symmetric 2 x 2 matrix for each place, as the map v -> isotropic v + anisotropic conj(v)."""

    isotropic: Floats
    anisotropic: Complexes | None = None

    def __call__(self, vectors: Complexes) -> Complexes:
        """Apply (levels, m) matrices to (levels, k, m) vectors."""
        product = self.isotropic[:, None] * vectors
        return product if self.anisotropic is None else product + self.anisotropic[:, None] * vectors.conj()


@dataclass(frozen=True)
class Measurement:
    """Gaussian measurements of a prior's m places. One that is missing has no precision."""

    prior: Prior
    values: Complexes  # (levels, m)
    precision: Symmetric


@dataclass(frozen=True)
class Clicks:
    """Each level's clicks on the vertebrae that it covers."""

    prior: Prior
    positions: Complexes  # (levels, covered); 0 where there is none
    given: Bools
    variance: Floats  # (levels,) of careful clicks, in x and in y

    def spread(self, centres: Complexes) -> Floats:
        """(levels, 1) the variance of these clicks, which is more if most miss (POSTERIOR-CLICK-VARIANCE)."""
        misses = np.sort(np.where(self.given, np.abs(centres - self.positions) ** 2, np.inf), axis=1)
        middles = (self.given.sum(axis=1, keepdims=True) - (1, 0)) // 2
        median = misses[np.arange(len(misses))[:, None], middles].sum(axis=1, keepdims=True) / 2
        return np.asarray(np.maximum(self.variance[:, None], np.where(median < np.inf, median / 2, 0)))


def measure_clicks(clicks: Clicks, centres: Complexes) -> Measurement:
    """The clicks, weighted by Student's t about these (levels, covered) centres (POSTERIOR-CLICK-WEIGHT)."""
    misses = np.abs(centres - clicks.positions) ** 2
    weights = (CLICK_DEGREES + 2) / (CLICK_DEGREES * clicks.spread(centres) + misses)
    return Measurement(clicks.prior, clicks.positions, Symmetric(weights * clicks.given))


def measure_votes(
    prior: Prior, moments: Moments, cells: Complexes, voted: Bools, stage: Stage
) -> Measurement:
    """The votes under each site's window: their mean, with `vote_doubt` times their covariance.

    cells: the factor from each accumulator to its level's frame. The variance rises where votes are few, and
    the variance of a point's residual from the shape model is added (POSTERIOR-PRECISION).
    """
    factor = stage.vote_doubt * (moments.mass + FEW_VOTES) / (moments.mass + 1e-9)
    isotropic = np.abs(cells) ** 2 * (factor * (moments.isotropic + CELL_VARIANCE) + stage.residual**2)
    anisotropic = factor * cells**2 * moments.anisotropic
    inverse = voted / (isotropic**2 - np.abs(anisotropic) ** 2)
    return Measurement(prior, moments.mean, Symmetric(isotropic * inverse, -anisotropic * inverse))


def most_probable(measurements: Sequence[Measurement]) -> Floats:
    """The (levels, parameters) u that minimise |u|² plus the weighted squared misses (POSTERIOR-SOLVE)."""
    information, information_vector = np.eye(measurements[0].prior.basis.shape[1]), np.zeros(1)
    for each in measurements:
        weighted = each.precision(each.prior.basis)
        information = information + inner(weighted, each.prior.basis)
        information_vector = information_vector + inner(weighted, (each.values - each.prior.mean)[:, None])
    return np.asarray(np.linalg.solve(information, information_vector)[..., 0])


def instance(prior: Prior, parameters: Floats) -> Complexes:
    """mean + u basis, for (levels, parameters) u."""
    return prior.mean + combine_rows(parameters[:, None], prior.basis)[:, 0]
