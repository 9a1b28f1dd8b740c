"""Weigh "whole" against "fractured" for each vertebra, rather than average the two.

A Gaussian prior pulls a fractured outline back to a normal shape. So each hypothesis gets its own most
probable shape, which is then scored by the votes that really fell there, the clicks and the prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Ints
from spinefit.clm.stage import Stage
from spinefit.geometry.blurring import blur
from spinefit.spine.posterior.batches import LevelBatch, Prior, blend, combine_rows, inner
from spinefit.spine.posterior.estimator import CLICK_DEGREES, Clicks
from spinefit.spine.posterior.shape_prior import N_FRACTURE_MODES
from spinefit.spine.posterior.vote_density import VoteDensity

SEVERITIES = (0.22, 0.33, 0.46)  # shares of height lost
# Each kind's amounts of the fracture modes for a unit loss, and its share of all fractures.
KINDS: dict[str, tuple[tuple[float, ...], float]] = {
    "wedge": ((0.5, 0.5, 0, 0, 0, 0, 1, 0), 0.5),
    "biconcave": ((0, 0, 0.6, 0.4, 0, 0, 0, 0), 0.2),
    "crush": ((0, 0, 0, 0, 0.5, 0.5, 0, 1), 0.2),
    "wedge under a wide disc": ((0.9, 0.1, 0, 0, 0, 0, 0, 0), 0.05),
    "crush under a wide disc": ((0, 0, 0, 0, 0.9, 0.1, 0, 0), 0.05),
}
# What the setting `severe_fractures` adds.
NEAR_COLLAPSE = 0.65
SUNKEN_KINDS = {
    "sunken upper endplate": ((0.2, 0, 0.9, 0, 0, 0, 0, 0), 0.2),
    "sunken wedge": ((0.5, 0.4, 0.35, 0.05, 0.05, 0.05, 0.6, 0.1), 0.3),
    "sunken crush": ((0, 0, 0.45, 0.25, 0.2, 0.2, 0, 0.4), 0.1),
}
BLUR = 1.5  # of the votes, in cells
FLOOR = 0.1  # added to the density of votes, which is 1 where they fall at random
USUAL_PEAK, HIGHEST_PEAK = 5.0, 8.0  # of that density; it is about 3 on radiographs, and 6 on MRI
SHARPNESS_POWER = 2.5  # a vertebra's weight grows as this power of its peaks
STEPS = 4  # of gradient ascent, for each hypothesis


@dataclass(frozen=True)
class VoteLikelihood:
    """One stage's votes as each level sees them, for the sites of `prior`."""

    prior: Prior
    blends: Floats  # (levels, sites, points)
    maps: Floats  # (n, side, side) blurred densities, 1 where votes fall at random
    source: Ints  # (levels, sites) each site's map
    factor: Complexes  # (levels, sites) from a map's cells to the level's frame
    shift: Complexes
    weight: Floats  # (levels, sites) of its logarithm; 0 for a site that was not voted for

    def log_and_slope(self, places: Complexes) -> tuple[Floats, Complexes]:
        """The log density at (levels, k, sites) places, and the step uphill (FRACTURE-SLOPE)."""
        side, factor = self.maps.shape[1], self.factor[:, None]
        cells = (places - self.shift[:, None]) * (1 / factor)
        cells = np.array([cells.real, cells.imag]).clip(0, side - 1.001)
        left, top = before = np.floor(cells)
        x, y = cells - before
        corner = (top * side + left).astype(np.intp) + self.source[:, None] * side * side
        a, b, c, d = (self.maps.ravel()[offset:].take(corner) for offset in (0, 1, side, side + 1))
        upper, lower = b - a, d - c
        across, down = upper + y * (lower - upper), c - a + x * (lower - upper)
        density = a + x * upper + y * down + FLOOR
        return np.log(density), factor * (across + 1j * down) * (BLUR**2 / density)


def scaled_maps(density: VoteDensity, stage: Stage) -> Floats:
    """The blurred votes, which are 1 where they fall at random (FRACTURE-DENSITY)."""
    return blur(density.maps, BLUR) * np.float32((2 * stage.d_search + 1) ** 2)


def site_weights(peaks: Floats, frame: Ints) -> Floats:
    """(levels, sites) weights, from the peak of each site's scaled map and the vertebra that it lies on.

    Neighbouring sites err together, so a vertebra's weights add up to the same however many sites it has.
    That total is 1 for usual votes. The blur understates sharp votes, so they get more (FRACTURE-WEIGHT).
    """
    together = frame[:, None] == frame[..., None]
    count = together.sum(axis=2)
    sharpness = (together @ peaks[..., None])[..., 0] / count
    return np.asarray((sharpness.clip(max=HIGHEST_PEAK) / USUAL_PEAK) ** SHARPNESS_POWER / count)


@dataclass(frozen=True)
class Diagnosis:
    """Arrays have a row for each vertebra of the layout, and one for the padding."""

    amounts: Floats  # (vertebrae + 1, N_FRACTURE_MODES), all 0 for a whole vertebra
    log_odds: Floats  # (vertebrae + 1,) of a fracture; NaN where it was not weighed

    @staticmethod
    def whole(n_vertebrae: int) -> "Diagnosis":
        return Diagnosis(np.zeros((n_vertebrae + 1, N_FRACTURE_MODES)), np.full(n_vertebrae + 1, np.nan))

    @property
    def fractured(self) -> Bools:
        return np.asarray(self.amounts.any(axis=1))


def hypotheses(fracture_prior: float, has_middle: bool, severe: bool) -> tuple[Floats, Floats]:
    """(k, N_FRACTURE_MODES) amounts and their log priors, from the whole vertebra (FRACTURE-HYPOTHESES)."""
    kinds = [kind for name, kind in KINDS.items() if has_middle or name != "biconcave"]
    kinds += list(SUNKEN_KINDS.values()) if severe and has_middle else []
    losses = (*SEVERITIES, NEAR_COLLAPSE) if severe else SEVERITIES
    amounts = [np.multiply(modes, loss) for modes, _ in kinds for loss in losses]
    shares = np.repeat([share for _, share in kinds], len(losses))
    priors = np.append(1 - fracture_prior, fracture_prior * shares / shares.sum())
    return np.array([np.zeros(N_FRACTURE_MODES), *amounts]), np.log(priors)


def weigh_fractures(climb: "Climb", candidates: tuple[Floats, Floats]) -> tuple[Diagnosis, Complexes]:
    """Which vertebrae are fractured, and each level's most probable points given that (FRACTURE-DIAGNOSE).

    A short gap between clicks fits a fracture on either side of it. So the likelier one is settled first,
    and then the others are weighed again.
    """
    amounts, log_priors = candidates
    batch, levels = climb.batch, climb.batch.levels
    own = (batch.covered == levels[:, None])[:, None, :, None]
    result, rivalry = Diagnosis.whole(len(climb.earlier) - 1), np.full(len(levels), -np.inf)
    while True:
        tried = np.where(own, amounts[:, None], result.amounts[batch.covered][:, None])
        tried = tried.reshape(*tried.shape[:2], -1)
        parameters, scores = climb(tried)
        scores += log_priors
        fractured = np.logaddexp.reduce(scores[:, 1:], axis=1)
        result.log_odds[levels] = odds = fractured - scores[:, 0]
        open_odds = np.where(result.fractured, -np.inf, np.nan_to_num(result.log_odds, nan=-np.inf))
        best_nearby = open_odds[batch.covered].max(axis=1)
        settled = (best_nearby > 0) & (open_odds[levels] == best_nearby)
        if not settled.any():
            break
        result.amounts[levels[settled]] = np.exp(scores[settled, 1:] - fractured[settled, None]) @ amounts[1:]
        for winner in np.flatnonzero(settled):
            beside = np.abs(levels - levels[winner]) == 1
            rivalry[beside] = np.maximum(rivalry[beside], np.minimum(odds[beside] - odds[winner], 0))
    # A neighbour that was nearly diagnosed instead keeps log odds near 0, to be flagged (FRACTURE-RIVAL).
    result.log_odds[levels] = np.maximum(odds, rivalry)
    best = np.where(result.fractured[levels], 1 + scores[:, 1:].argmax(axis=1), 0)[:, None, None]
    chosen = (np.take_along_axis(each, best, axis=1) for each in (parameters, tried))
    return result, climb.points(*chosen)[:, 0]


class Climb:
    """Gradient ascent of all hypotheses at once, with one bound on their curvature (FRACTURE-CLIMB).

    points: (levels, points) in the levels' frames, as fitted under the `earlier` diagnosis's amounts.
    """

    def __init__(
        self,
        batch: LevelBatch,
        likelihoods: Sequence[VoteLikelihood],
        clicks: Clicks,
        points: Complexes,
        earlier: Floats,
    ) -> None:
        self.batch, self.likelihoods, self.clicks, self.earlier = batch, likelihoods, clicks, earlier
        centres = blend(batch.centre_blends, points)
        self.click_variance = CLICK_DEGREES * clicks.spread(centres)[..., None]
        self.priors = [clicks.prior, *(each.prior for each in likelihoods)]
        self.precisions = [
            (clicks.given[:, None] * (CLICK_DEGREES + 2)) / self.click_variance,
            *((each.weight / np.abs(BLUR * each.factor) ** 2)[:, None] for each in likelihoods),
        ]
        self.weighted = [w * prior.basis for w, prior in zip(self.precisions, self.priors, strict=True)]
        curvature = sum(inner(w, prior.basis) for w, prior in zip(self.weighted, self.priors, strict=True))
        self.inverse = np.linalg.inv(curvature + np.eye(batch.points.basis.shape[1]))
        self.starts = [centres, *(blend(each.blends, points) for each in likelihoods)]

    def __call__(self, amounts: Floats) -> tuple[Floats, Floats]:
        """For (levels, k, modes) amounts: the best parameters, and their log posterior (FRACTURE-SCORE)."""
        changes = amounts - self.earlier[self.batch.covered].reshape(len(amounts), 1, -1)
        means = [prior.mean[:, None] + combine_rows(amounts, prior.fractures) for prior in self.priors]
        places = [
            start[:, None] + combine_rows(changes, prior.fractures_in_place)
            for start, prior in zip(self.starts, self.priors, strict=True)
        ]
        for _ in range(STEPS):
            steps = self._evaluate(places)[1]
            pairs = zip(places, steps, means, self.weighted, strict=True)
            parameters = (
                sum(inner(at + step - mean, weighted) for at, step, mean, weighted in pairs) @ self.inverse
            )
            places = [m + combine_rows(parameters, p.basis) for m, p in zip(means, self.priors, strict=True)]
        return parameters, self._evaluate(places)[0] - (parameters**2).sum(axis=2) / 2

    def points(self, parameters: Floats, amounts: Floats) -> Complexes:
        """(levels, k, points) in the levels' frames."""
        prior = self.batch.points
        fractured = combine_rows(amounts, prior.fractures)
        return prior.mean[:, None] + combine_rows(parameters, prior.basis) + fractured

    def _evaluate(self, places: Sequence[Complexes]) -> tuple[Floats, list[Complexes]]:
        """The log likelihood of the clicks and the votes, and each place's step towards a higher one."""
        misses = self.clicks.positions[:, None] - places[0]
        ratios = 1 + np.abs(misses) ** 2 / self.click_variance
        total = -(CLICK_DEGREES + 2) / 2 * (np.log(ratios) * self.clicks.given[:, None]).sum(axis=2)
        steps = [misses / ratios]
        for likelihood, at in zip(self.likelihoods, places[1:], strict=True):
            logs, step = likelihood.log_and_slope(at)
            total += (logs @ likelihood.weight[..., None])[..., 0]
            steps.append(step)
        return total, steps
