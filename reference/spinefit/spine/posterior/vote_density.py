"""Accumulators read as probability densities, and their moments under a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Complexes, Floats, Ints, to_complex, to_points
from spinefit.clm.voting import Votes

SUPPORT_WIDTH = 1.5  # σ of the window under which votes support a point, in reference pixels
LEAST_SHARE = 1e-3  # of the votes, which is added to every support under a logarithm


@dataclass(frozen=True)
class VoteDensity:
    """Accumulators from any reference frames. A cell x + iy lies at factor (x + iy) + shift in the image."""

    maps: Floats  # (n, side, side), each summing to 1
    factors: Complexes  # (n,)
    shifts: Complexes  # (n,)

    def cells(self, points: Complexes) -> Complexes:
        return (points - self.shifts) / self.factors

    def take(self, rows: Ints) -> "VoteDensity":
        return VoteDensity(self.maps[rows], self.factors[rows], self.shifts[rows])


class Moments(NamedTuple):
    """Of the votes under a window. With d a vote's place in cells, about the mean:

    isotropic = E|d|²/2 and anisotropic = E[d²]/2 are a covariance, as a part that a rotation leaves alone
    and a part that a rotation by θ multiplies by exp(2iθ).
    """

    mass: Floats
    mean: Complexes
    isotropic: Floats
    anisotropic: Complexes


def as_density(votes: Sequence[Votes]) -> VoteDensity:
    """The accumulators of several reference frames, one after another."""
    maps = np.concatenate([each.maps for each in votes], dtype=np.float32)
    maps /= maps.sum(axis=(1, 2), keepdims=True)
    counts = [len(each.maps) for each in votes]
    factors, shifts = np.repeat([(each.pose.factor, each.pose.shift) for each in votes], counts, axis=0).T
    corners = to_complex(np.concatenate([each.corners for each in votes], dtype=np.float64))
    return VoteDensity(maps, factors, factors * corners + shifts)


def local_moments(maps: Floats, centres: Complexes, width: float) -> Moments:
    """Moments of the votes under Gaussian windows of height 1, at (n,) centres (POSTERIOR-WINDOW)."""
    away = np.arange(maps.shape[1], dtype=maps.dtype) - to_points(centres).T[..., None].astype(maps.dtype)
    powers = np.empty((3, *away.shape), maps.dtype)
    np.exp(np.maximum(-0.5 / width**2 * away * away, -30), out=powers[0])
    np.multiply(powers[0], away, out=powers[1])
    np.multiply(powers[1], away, out=powers[2])
    # The window is separable, so one product with each axis gives every moment.
    across, down = powers.transpose(1, 2, 0, 3)
    sums = (down @ maps @ across.transpose(0, 2, 1)).astype(np.float64)
    mass = sums[:, 0, 0]
    sums = sums / (mass[:, None, None] + 1e-9)
    mean = sums[:, 0, 1] + 1j * sums[:, 1, 0]
    isotropic = (sums[:, 0, 2] + sums[:, 2, 0] - np.abs(mean) ** 2) / 2
    anisotropic = (sums[:, 0, 2] - sums[:, 2, 0] + 2j * sums[:, 1, 1] - mean**2) / 2
    return Moments(mass, centres + mean, isotropic, anisotropic)


def support(density: VoteDensity, points: Complexes) -> Floats:
    """The share of each accumulator's votes that fell about its point of the image: (n,)."""
    return local_moments(density.maps, density.cells(points), SUPPORT_WIDTH).mass


def log_vote_support(density: VoteDensity, points: Complexes) -> Floats:
    """The logarithm of `support`, with a floor so that one site without votes cannot outweigh the rest."""
    return np.asarray(np.log(support(density, points) + LEAST_SHARE))
