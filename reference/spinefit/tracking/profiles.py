"""Derivative profiles along an outline's normals (Ioannidis and Nait-Charif, Eq. 3 to 5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit.arrays import Complexes, Floats, Ints
from spinefit.tracking.outlines import outward_normals
from spinefit.tracking.windows import Window

STEPS_PER_RADIUS = 32  # at the finest resolution
HALF_LENGTH = 6  # k: samples on either side of a landmark
SIDEWAYS = (-1.5, 0, 1.5)  # a profile is the mean of three parallel lines, this many steps apart
SHRINKAGE = 0.5  # the share of a profile's covariance that a multiple of the identity replaces
LEAST_VARIANCE = 1e-4  # of an element of a normalised profile
TIED = 1e-9  # costs this close count as equal


@dataclass(frozen=True)
class ProfileModel:
    mean: Floats  # (n, 2k): Eq. 4
    covariance: Floats  # (n, 2k, 2k): Eq. 3, shrunk


def sample_derivatives(
    windows: Sequence[Window], outlines: Complexes, step: float, reach: int = 0, shift: float = 0
) -> Floats:
    """TRACK-PROFILE: differences of successive samples (TRACK-SAMPLES), from inside to outside.

    outlines: (frames, n). shift: how many steps to move along the contour.
    Returns (frames, n, 2 (k + reach)).
    """
    along = np.arange(-HALF_LENGTH - reach, HALF_LENGTH + reach + 1)
    lines = (step * (along + 1j * (shift + np.array(SIDEWAYS))[:, None, None])).astype(np.complex64)
    points, normals = (z.astype(np.complex64)[..., None] for z in (outlines, outward_normals(outlines)))
    samples = [window.sample(points[f] + normals[f] * lines).mean(axis=0) for f, window in enumerate(windows)]
    return np.asarray(np.diff(samples), float)


def normalise(derivatives: Floats) -> Floats:
    """TRACK-NORMALISE: g / Σ|g| along the last axis, so that contrast does not matter. A flat g stays 0."""
    total = np.abs(derivatives).sum(axis=-1, keepdims=True)
    return np.asarray(derivatives / np.where(total > 0, total, 1))


def build_profile_model(own: Floats, n_own: int, others: Sequence[Floats] = ()) -> ProfileModel:
    """Eq. 3 and 4 (TRACK-PROFILE-COVARIANCE, TRACK-PROFILE-MEAN), pooled over images (TRACK-POOL).

    own: the clip's (samples, n, 2k) derivatives, which count as `n_own` images.
    others: the same for each other image. One whose bone is bright where the clip's is dark is inverted
    (TRACK-POLARITY).
    """
    own = normalise(own)
    own_mean = own.mean(axis=0)
    others = [each * np.copysign(1, np.sum(each * own_mean)) for each in map(normalise, others)]
    images = n_own + len(others)
    mean = (n_own * own_mean + sum(each.mean(axis=0) for each in others)) / images
    # The clip's scatter is taken about its own mean. About the pooled mean, a wrongly drawn edge would
    # widen the covariance until it looked plausible.
    covariance = (n_own * _scatter(own - own_mean) + sum(_scatter(each - mean) for each in others)) / images
    # A few frames give a singular covariance, so it is shrunk towards the identity (TRACK-SHRINK).
    variance = np.diagonal(covariance, axis1=1, axis2=2).mean(axis=1)[:, None, None] + LEAST_VARIANCE
    return ProfileModel(mean, (1 - SHRINKAGE) * covariance + SHRINKAGE * variance * np.eye(mean.shape[1]))


def _scatter(deviations: Floats) -> Floats:
    by_landmark = deviations.swapaxes(0, 1)
    return np.asarray(by_landmark.mT @ by_landmark / len(deviations))


def mahalanobis_costs(model: ProfileModel, derivatives: Floats) -> Floats:
    """Eq. 5 (TRACK-MAHALANOBIS): D = (g(d) - ḡ)ᵀ S⁻¹ (g(d) - ḡ), for each d from -reach to reach.

    derivatives: (frames, n, 2 (k + reach)). Returns (frames, n, 2 reach + 1).
    """
    displaced = sliding_window_view(derivatives, model.mean.shape[1], axis=-1)
    deviations = normalise(displaced) - model.mean[:, None]
    return np.asarray(np.vecdot(deviations @ np.linalg.inv(model.covariance), deviations))


def best_displacements(costs: Floats) -> Ints:
    """TRACK-BEST: the d of the least of (..., 2 reach + 1) costs.

    A tie goes to the nearer d, then to the inner one (TRACK-TIES).
    """
    reach = costs.shape[-1] // 2
    nearest_first = np.argsort(np.abs(np.arange(-reach, reach + 1)), kind="stable")
    tied = costs[..., nearest_first] <= costs.min(axis=-1, keepdims=True) + TIED
    return np.asarray(nearest_first[tied.argmax(axis=-1)] - reach)
