"""Our estimator: weigh where each point's votes gather, and how tightly, against a Gaussian shape prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.clm.stage import Stage
from spinefit.clm.voting import Votes
from spinefit.geometry.similarity import Similarity
from spinefit.shape.model import ShapeModel

POSE_DEVIATION = 0.3  # of scale and angle: loose, but it keeps a fit with no votes in hand
CLICK_DEGREES = 4  # of Student's t, under which a stray click loses its pull
FEW_VOTES = 0.01  # the share of votes under a window that counts half
CELL_VARIANCE = 0.25  # no vote is known better than its cell


@dataclass(frozen=True)
class Evidence:
    """Accumulators from any reference frames. A cell x + iy lies at factor (x + iy) + shift in the image."""

    maps: Floats  # (n, side, side), each summing to 1, or to 0 for a point that was not looked for
    factors: Complexes  # (n,)
    shifts: Complexes  # (n,)

    def cells(self, points: Complexes) -> Complexes:
        return (points - self.shifts) / self.factors


@dataclass(frozen=True)
class Clicks:
    blends: Floats  # (k, n): each click marks this blend of the points
    positions: Floats  # (k, 2) in the image
    error: float  # their standard deviation in x and in y, in the model's frame


def as_evidence(votes: Votes) -> Evidence:
    maps = votes.maps.astype(np.float32)
    maps /= maps.sum(axis=(1, 2), keepdims=True)
    return Evidence(maps, np.full(len(maps), votes.pose.factor), to_complex(votes.pose(votes.corners)))


def join_evidence(parts: Sequence[Evidence]) -> Evidence:
    columns = zip(*((part.maps, part.factors, part.shifts) for part in parts), strict=True)
    return Evidence(*(np.concatenate(column) for column in columns))


def local_moments(
    maps: Floats, centres: Complexes, width: float
) -> tuple[Floats, Complexes, Floats, Complexes]:
    """Moments of the votes under Gaussian windows, of height 1 and deviation `width`, at (n,) centres.

    With d a vote's place, they are the votes' mass, the mean of d, and about that mean E|d|²/2 and E[d²]/2:
    a covariance as a round part and a part that a rotation by θ multiplies by exp(2iθ).
    """
    away = np.arange(maps.shape[1]) - to_points(centres).T[..., None]
    window = np.exp(np.maximum(-0.5 * (away / width) ** 2, -30))
    # The window is separable, so one product with each axis gives every moment.
    across, down = np.stack([window, window * away, window * away * away], axis=2).astype(maps.dtype)
    sums = (down @ maps @ across.transpose(0, 2, 1)).astype(np.float64)
    mass = sums[:, 0, 0]
    sums = sums / (mass[:, None, None] + 1e-9)
    mean = sums[:, 0, 1] + 1j * sums[:, 1, 0]
    round_part = (sums[:, 0, 2] + sums[:, 2, 0] - np.abs(mean) ** 2) / 2
    long_part = (sums[:, 0, 2] - sums[:, 2, 0] + 2j * sums[:, 1, 1] - mean**2) / 2
    return mass, centres + mean, round_part, long_part


def support(evidence: Evidence, points: Floats, width: float) -> Floats:
    """The share of each point's votes that fell about it: (n,)."""
    return local_moments(evidence.maps, evidence.cells(to_complex(points)), width)[0]


@dataclass(frozen=True)
class _Prior:
    """points = mean + uᵀ basis in the image, with u standard normal, and what the clicks say of them."""

    mean: Complexes  # (n,)
    basis: Complexes  # (parameters, n)
    clicks: Clicks
    click_variance: float

    def most_probable(self, precision: Floats, pull: Floats, points: Complexes) -> Complexes:
        """Add the clicks and the prior to the votes' normal equations, and solve them."""
        clicked = to_complex(self.clicks.positions)
        misses = np.abs(self.clicks.blends @ points - clicked) ** 2
        variance = (
            max(self.click_variance, float(np.median(misses)) / 2) if len(misses) else 1
        )  # careless clicks
        weights = (CLICK_DEGREES + 2) / (CLICK_DEGREES * variance + misses)
        seen = self.basis @ self.clicks.blends.T
        weighted = seen.conj() * weights
        precision = precision + (weighted @ seen.T).real + np.eye(len(seen))
        pull = pull + (weighted @ (clicked - self.clicks.blends @ self.mean)).real
        return np.asarray(self.mean + np.linalg.solve(precision, pull) @ self.basis)


def _prior(model: ShapeModel, pose: Similarity, clicks: Clicks) -> _Prior:
    mean = to_complex(model.mean)
    modes = to_complex((model.modes * np.sqrt(model.variances)).T.reshape(-1, *model.mean.shape))
    free = np.outer([1, 1j], np.ones(len(mean))), POSE_DEVIATION * np.outer([1, 1j], mean)
    basis = pose.factor * np.concatenate([*free, modes])
    return _Prior(to_complex(pose(model.mean)), basis, clicks, (clicks.error * pose.scale) ** 2)


def shape_given_clicks(model: ShapeModel, pose: Similarity, clicks: Clicks) -> Floats:
    """The most probable (n, 2) points before any vote."""
    prior = _prior(model, pose, clicks)
    return to_points(prior.most_probable(np.zeros(1), np.zeros(1), prior.mean))


@dataclass(frozen=True)
class _Symmetric:
    """A symmetric 2 x 2 matrix for each point, as the map v -> round v + long conj(v)."""

    round: Floats
    long: Complexes

    def __call__(self, vectors: Complexes) -> Complexes:
        return self.round * vectors + self.long * vectors.conj()

    def inverse(self) -> "_Symmetric":
        determinant = self.round**2 - np.abs(self.long) ** 2
        return _Symmetric(self.round / determinant, -self.long / determinant)


def shape_given_votes(
    model: ShapeModel, pose: Similarity, clicks: Clicks, evidence: Evidence, start: Floats, stage: Stage
) -> Floats:
    """The most probable (n, 2) points, by Newton steps under ever narrower windows.

    Under its window, a point's votes are a Gaussian measurement: their mean, with `vote_doubt` times their
    covariance, or more where they are few. Each point may also leave the shape model by a Gaussian residual.
    """
    prior, points, factors = _prior(model, pose, clicks), to_complex(start), evidence.factors
    areas = np.abs(factors) ** 2
    slack = stage.residual**2 * areas
    for width in stage.windows:
        mass, mean, round_part, long_part = local_moments(evidence.maps, evidence.cells(points), width)
        measured, doubt = (
            factors * mean + evidence.shifts,
            stage.vote_doubt * (mass + FEW_VOTES) / (mass + 1e-9),
        )
        precision = _Symmetric(
            doubt * areas * (round_part + CELL_VARIANCE) + slack, doubt * factors**2 * long_part
        ).inverse()
        weighted = precision(prior.basis).view(np.float64)
        pull = weighted @ (measured - prior.mean).view(np.float64)
        modelled = prior.most_probable(weighted @ prior.basis.view(np.float64).T, pull, points)
        points = modelled + slack * precision(measured - modelled) if stage.shape_constraint else measured
    return to_points(points)
