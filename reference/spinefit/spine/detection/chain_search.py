"""The finder's two searches for a chain of centres: over the whole image, and then along a band."""

from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.spine.detection import bands
from spinefit.spine.detection.chains import chain_scores
from spinefit.spine.detection.framing import framing_scores
from spinefit.spine.detection.score_maps import Region, ScoreMaps, centre_scores, level_scores
from spinefit.spine.model import Chain, SpineModel

CELLS_PER_RADIUS = 4.5  # of the grid over the whole image
LEVEL_WEIGHT = 0.7  # of the level forest's scores. The centre forest's are more exact, and have 1
HIDDEN_COST = 2.5  # a level out of view scores this much under the best place in view
CLICK_SPREAD = 0.5  # the deviation of a click that only names its level, in RMS radii

BAND_WEIGHT = 5.0  # of the outline forests' scores
MAX_BAND_SCORE = 0.7  # without this limit, the clearest vertebrae would pull the count their way
SIZES = (0.88, 0.94, 1.0, 1.06, 1.12)  # the factors on all of a chain's gaps that are tried in a band
SIZE_SPREAD = 0.1  # the deviation of the prior on that factor
GAP_SPREAD = 0.08  # the deviation of one gap, as a share of it
SIDEWAYS_SPREAD = 0.25  # the deviation of a step across the band, in RMS radii


@dataclass(frozen=True)
class LevelScorer:
    """What the finder's forests and the clicks say about where each level of the chain lies."""

    chain: Chain
    region: Region
    centre_maps: ScoreMaps
    level_maps: ScoreMaps
    clicks: Complexes  # (levels,) NaN where there is none

    def by_image(self, places: Complexes) -> Floats:
        """(levels, ...) scores by the image."""
        # In format 1 each level's own forest votes for its exact centre, and so counts fully.
        weight = LEVEL_WEIGHT if self.chain.framing is not None else 1
        return self.centre_maps.at(places) + weight * self.level_maps.at(places)[1:-1]

    def by_prior(self, places: Complexes) -> Floats:
        """(levels, rows, columns) scores by the framing and the clicks."""
        scores = framing_scores(self.chain, self.region, places[:, :1].imag)[1:-1] + np.zeros(places.shape)
        for level in np.flatnonzero(~np.isnan(self.clicks)):
            # The penalty rises steeply, so that the image cannot move a click to the next vertebra.
            miss = np.abs((places - self.clicks[level]) / (CLICK_SPREAD * self.region.radius)) ** 2
            scores[level] -= miss / 2 + (miss / 2.5) ** 3
        return scores


@dataclass(frozen=True)
class ChainTotals:
    """For each level and each place of a grid, the mean score of the best chain through it."""

    scorer: LevelScorer
    places: Complexes  # (rows, columns)
    totals: Floats  # (levels, rows, columns)
    hidden_score: float  # of a level that is out of view

    @property
    def best(self) -> Complexes:
        return np.asarray(self.places.ravel()[self.totals.reshape(len(self.totals), -1).argmax(axis=1)])

    def margins(self, radii: float) -> Floats:
        """(levels,) by how much the best chain beats any that has this level so many radii away."""
        elsewhere = np.abs(self.places - self.best[:, None, None]) > radii * self.scorer.region.radius
        return np.asarray(self.totals.max() - np.where(elsewhere, self.totals, -np.inf).max(axis=(1, 2)))


def search_image(model: SpineModel, chain: Chain, region: Region, clicks: Floats) -> ChainTotals:
    """Chains on a grid over the whole image, by the finder's forests alone."""
    maps = centre_scores(model, region), level_scores(model, chain, region)
    scorer = LevelScorer(chain, region, *maps, to_complex(clicks[list(chain.levels)]))
    (rows, columns), cell = region.image.shape, region.radius / CELLS_PER_RADIUS
    places: Complexes = np.add.outer(1j * np.arange(int(rows / cell) + 1), np.arange(int(columns / cell) + 1))
    scores = scorer.by_image(cell * places)

    # Levels may lie above or below the image, where they score as a poor place in view does.
    hidden, hidden_score = int(np.abs(chain.steps[:, 1]).sum() * CELLS_PER_RADIUS), scores.max() - HIDDEN_COST
    scores = np.pad(scores, [(0, 0), (hidden, hidden), (0, 0)], constant_values=hidden_score)
    places = cell * (places[0] + 1j * np.arange(-hidden, len(places) + hidden)[:, None])
    steps, spreads = chain.steps * CELLS_PER_RADIUS, chain.spreads * CELLS_PER_RADIUS
    totals = chain_scores(scores + scorer.by_prior(places), steps, spreads) / len(scores)
    return ChainTotals(scorer, places, totals, float(hidden_score))


def search_band(model: SpineModel, rough: ChainTotals) -> ChainTotals:
    """Look again along the best chain. There its gaps must keep their usual proportions, at any size."""
    scorer, chain, region = rough.scorer, rough.scorer.chain, rough.scorer.region
    centres = np.full((len(model.layout.vertebrae), 2), np.nan)
    centres[list(chain.levels)] = to_points(rough.best)
    band = bands.score_band(model, region.image, centres, region.radius)
    in_view = (band.places.imag >= 0) & (band.places.imag <= len(region.image) - 1)
    scores = scorer.by_image(band.places) + BAND_WEIGHT * np.minimum(band.scores, MAX_BAND_SCORE)
    hidden_score = rough.hidden_score + BAND_WEIGHT * MAX_BAND_SCORE / 2
    scores = np.where(in_view, scores, hidden_score) + scorer.by_prior(band.places)

    gaps, sideways = np.linalg.norm(chain.steps, axis=1), np.ones(len(chain.steps))
    totals = np.full_like(scores, -np.inf)
    for size in SIZES:
        steps = bands.CELLS_PER_RADIUS * np.column_stack([0 * sideways, size * gaps])
        spreads = np.column_stack([SIDEWAYS_SPREAD * sideways, GAP_SPREAD * size * gaps + 0.01])
        at_size = chain_scores(scores, steps, bands.CELLS_PER_RADIUS * spreads)
        totals = np.maximum(totals, at_size - ((size - 1) / SIZE_SPREAD) ** 2 / 2)
    return replace(rough, places=band.places, totals=totals / len(scores))
