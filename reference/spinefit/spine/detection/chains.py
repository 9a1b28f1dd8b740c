"""The best chain of centres through a stack of score images, by dynamic programming."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_points
from spinefit.spine.detection.score_maps import Region, framing_scores
from spinefit.spine.model import Chain

REACH = 4  # the longest deviation of a step, in standard deviations
IMPOSSIBLE = -1e9  # the total at a pixel that no step reaches
CENTRE_WEIGHT = 2.0  # of the centre forest's scores. The level forest's have 1
HIDDEN_SCORE = -4.0  # of a level out of view: about that of the best place where there is no vertebra
SHORTEST_STEP = 0.55  # as a share of the usual one, so that no two levels share one plain vertebra
# The rest are in RMS radii of a vertebra.
CELLS_PER_RADIUS = 4.5  # of the grid over the whole image
CLICK_SPREAD = 0.5  # the deviation of a click that only names its level
EDGE = 0.5  # a centre nearer than this to the top or the bottom is out of view


@dataclass(frozen=True)
class Detection:
    centres: Floats  # (vertebrae, 2); NaN for one that is out of view, or that the model does not know
    margins: Floats  # (vertebrae,) by how much the chain beats any that has this level on another vertebra


@dataclass(frozen=True)
class Chains:
    """For each level and each place of a grid, the total score of the best chain through it."""

    region: Region
    places: Complexes  # (rows, columns)
    totals: Floats  # (levels, rows, columns)

    @property
    def total(self) -> float:
        return float(self.totals.max())

    @property
    def best(self) -> Complexes:
        return np.asarray(self.places.ravel()[self.totals.reshape(len(self.totals), -1).argmax(axis=1)])

    @property
    def lead_over_other_spines(self) -> float:
        """By how much the best chain beats any that shares no vertebra with it."""
        apart = (np.abs(self.places - self.best[:, None, None]) > self.region.radius).all(axis=0)
        return self.total - float(self.totals[:, apart].max(axis=1, initial=-np.inf).min())

    def detection(self, chain: Chain, clicks: Complexes, n_vertebrae: int) -> Detection:
        """The best chain's levels that are in view or were clicked, in the layout's numbering."""
        best, radius, levels = self.best, self.region.radius, list(chain.levels)
        shown = in_view(self.region, best)
        shown |= ~np.isnan(clicks) | (not shown.any() or radius < 1)
        centres, margins = np.full((n_vertebrae, 2), np.nan), np.zeros(n_vertebrae)
        centres[levels] = np.where(shown[:, None], to_points(best), np.nan)
        elsewhere = np.abs(self.places - best[:, None, None]) > radius
        margins[levels] = self.total - np.where(elsewhere, self.totals, -np.inf).max(axis=(1, 2))
        return Detection(centres, margins)


def in_view(region: Region, places: Complexes) -> Bools:
    rows = len(region.image)
    return np.asarray(np.abs(places.imag - (rows - 1) / 2) < rows / 2 - EDGE * region.radius)


def grid_over(region: Region) -> Complexes:
    cell = region.radius / CELLS_PER_RADIUS
    rows, columns = (np.arange(int(side / cell) + 1) for side in region.image.shape)
    return np.asarray(cell * np.add.outer(1j * rows, columns))


def search_grid(
    region: Region,
    scores: Floats,
    hidden_score: float,
    prior: Callable[[Complexes], Floats],
    steps: Floats,
    spreads: Floats,
    shortest: float = SHORTEST_STEP,
) -> Chains:
    """The chains through (levels, rows, columns) scores on `grid_over` the image.

    Levels may also lie above or below the image, where they have `hidden_score`. `prior` gives more scores
    for any places. Steps and spreads are in radii.
    """
    hidden, cell = int(np.abs(steps[:, 1]).sum() * CELLS_PER_RADIUS), region.radius / CELLS_PER_RADIUS
    rows, columns = np.arange(-hidden, scores.shape[1] + hidden), np.arange(scores.shape[2])
    places: Complexes = cell * (columns + 1j * rows[:, None])
    scores = np.pad(scores, [(0, 0), (hidden, hidden), (0, 0)], constant_values=hidden_score) + prior(places)
    return Chains(
        region,
        places,
        chain_scores(scores, steps * CELLS_PER_RADIUS, spreads * CELLS_PER_RADIUS, shortest),
    )


def prior_scores(chain: Chain, region: Region, clicks: Complexes, places: Complexes) -> Floats:
    """(levels, rows, columns) scores by the framing and the clicks."""
    framing = framing_scores(chain, region, places[:, :1].imag)[1:-1].astype(np.float32)
    return click_scores(clicks, region.radius, places) + framing


def click_scores(clicks: Complexes, radius: float, places: Complexes) -> Floats:
    """(levels, ...) scores that pull each level to its click, unless that is NaN."""
    scores = np.zeros((len(clicks), *places.shape), np.float32)
    for level in np.flatnonzero(~np.isnan(clicks)):
        # The penalty rises steeply, so that the image cannot move a click to the next vertebra.
        miss = np.abs((places - clicks[level]) / (CLICK_SPREAD * radius)) ** 2
        scores[level] -= miss / 2 + (miss / 2.5) ** 3
    return scores


def chain_scores(scores: Floats, steps: Floats, spreads: Floats, shortest: float = 0) -> Floats:
    """For each level and pixel, the best total of any chain through it.

    scores: (levels, rows, columns). A chain's total is the sum of its centres' scores, less half the squared
    deviation of each step from `steps`, in units of `spreads`; both are (levels - 1, 2). With
    `shortest`, a step goes at least that share of its usual way down.
    """
    above, below = np.zeros_like(scores), np.zeros_like(scores)
    for down, up in enumerate(reversed(range(len(steps)))):
        above[down + 1] = _best_arrival(above[down] + scores[down], steps[down], spreads[down], shortest)
        below[up] = _best_arrival(below[up + 1] + scores[up + 1], -steps[up], spreads[up], shortest)
    return np.asarray(above + scores + below)


def _best_arrival(totals: Floats, step: Floats, spread: Floats, shortest: float) -> Floats:
    """The best total from which one step reaches each pixel. The step's x and y are taken in turn."""
    for mean, deviation, least in zip(step.tolist(), spread.tolist(), (0, shortest), strict=True):
        totals = np.ascontiguousarray(totals.T)
        arrived, length = np.full_like(totals, IMPOSSIBLE), len(totals)
        low, high = round(mean - REACH * deviation), round(mean + REACH * deviation)
        for shift in range(max(low, 1 - length), min(high + 1, length)):
            if least and shift * mean < least * mean * mean:
                continue
            source = totals[max(-shift, 0) : length - max(shift, 0)]
            target = arrived[max(shift, 0) : length + min(shift, 0)]
            np.maximum(target, source - 0.5 * ((shift - mean) / deviation) ** 2, out=target)
        totals = arrived
    return totals
