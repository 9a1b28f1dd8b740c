"""The finder of models of formats 1 and 2, kept so that the points which they fit do not move.

Their centre forest marks centres only faintly. So a chain is searched again along a narrow band, with the
forests that outline vertebrae.
"""

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex, to_points
from spinefit.clm.voters import vote_weights
from spinefit.geometry.resampling import bilinear
from spinefit.spine.coverage import own_points, owner_of, voting_sites
from spinefit.spine.detection.chains import (
    Chains,
    Detection,
    chain_scores,
    click_scores,
    grid_over,
    search_grid,
)
from spinefit.spine.detection.score_maps import (
    CENTRE_BLUR,
    GAP,
    LEVEL_BLUR,
    Region,
    ScoreMaps,
    Survey,
    blurred_votes,
    framing_scores,
    leaves_over,
    radius_from_clicks,
)
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose
from spinefit.spine.posterior.fractures import FLOOR, scaled_maps
from spinefit.spine.posterior.search import start_poses
from spinefit.spine.posterior.steps import vote_round_sites
from spinefit.spine.posterior.vote_density import as_density

ZOOMS = (1.0, 0.77, 1.3, 0.6, 1.7)  # the factors on an uncertain radius that are tried
LEVEL_WEIGHT = 0.7  # of the level forest's scores
HIDDEN_COST = 2.5  # a level out of view scores this much under the best place in view
BAND_CELLS, HALF_WIDTH, BAND_BEYOND = (
    9,
    5,
    2,
)  # cells in a radius, cells to each side, and levels past each end
ROWS_PER_FRAME = 5  # this many rows of the band are scored by the votes of one reference frame
LEAST_REACH = 0.3  # how far the first stage must search to cover a band, in widths of a vertebra
BAND_WEIGHT, MAX_BAND_SCORE = 5.0, 0.7
SIZES = (0.88, 0.94, 1.0, 1.06, 1.12)  # the factors on all of a chain's gaps that are tried in a band
SIZE_SPREAD, GAP_SPREAD, SIDEWAYS_SPREAD = 0.1, 0.08, 0.25  # of that factor, of one gap, and across, in radii


def detect_spine(
    model: SpineModel, image: Image, spacing_mm: float | None, clicks: Floats, radius: float | None = None
) -> Detection:
    """The best chain of centres, near any of the (vertebrae, 2) clicks that are not NaN."""
    chain = model.chain
    assert chain is not None
    marks = to_complex(clicks[list(chain.levels)])
    radii = [radius] if radius else _likely_radii(chain, image, spacing_mm, marks)
    searches = (_Search(model, chain, Region.whole(image, each), marks) for each in radii)
    best = max(searches, key=lambda search: search.chains.total)
    found, stage = best.chains, model.settings.stages[0]
    reaches = model.settings.share_forests and stage.d_search >= LEAST_REACH * stage.w_frame
    if chain.format == 2 and reaches and len(marks) > 1 and found.region.radius >= 1:
        found = best.along_band(best.along_band(found))
    return found.detection(chain, marks, len(clicks))


class _Search:
    """The chains at one radius."""

    def __init__(self, model: SpineModel, chain: Chain, region: Region, marks: Complexes) -> None:
        self.model, self.chain, self.region, self.marks = model, chain, region, marks
        last = len(model.settings.stages)
        self.centre_maps = self._votes((0, last), CENTRE_BLUR)
        if chain.format == 1:  # each level has a forest of its own, which votes for its exact centre
            each = [self._votes((level, last + 1), LEVEL_BLUR) for level in chain.levels]
            self.weight, self.level_maps = (
                1.0,
                ScoreMaps(np.array([own.maps[0] for own in each]), each[0].pose),
            )
        else:
            maps = Survey(model, chain, region).level_maps
            self.weight, self.level_maps = LEVEL_WEIGHT, ScoreMaps(maps.maps[1:-1], maps.pose)
        scores = self._by_image(grid_over(region))
        self.hidden_score = float(scores.max()) - HIDDEN_COST
        self.chains = search_grid(
            region, scores, self.hidden_score, self._prior, chain.steps, chain.spreads, shortest=0
        )

    def along_band(self, rough: Chains) -> Chains:
        """Look again along the best chain. There its gaps must keep their usual proportions, at any size."""
        chain, region = self.chain, self.region
        centres = np.full((len(self.model.layout.vertebrae), 2), np.nan)
        centres[list(chain.levels)] = to_points(rough.best)
        places, band = _score_band(self.model, region.image, centres, region.radius)
        inside = (places.imag >= 0) & (places.imag <= len(region.image) - 1)
        scores = self._by_image(places) + BAND_WEIGHT * np.minimum(band, MAX_BAND_SCORE)
        scores = np.where(inside, scores, self.hidden_score + BAND_WEIGHT * MAX_BAND_SCORE / 2)
        scores += self._prior(places)
        gaps, sideways = np.linalg.norm(chain.steps, axis=1), np.ones(len(chain.steps))
        totals = np.full_like(scores, -np.inf)
        for size in SIZES:
            steps = BAND_CELLS * np.column_stack([0 * sideways, size * gaps])
            spreads = np.column_stack([SIDEWAYS_SPREAD * sideways, GAP_SPREAD * size * gaps + 0.01])
            at_size = chain_scores(scores, steps, BAND_CELLS * spreads)
            totals = np.maximum(totals, at_size - ((size - 1) / SIZE_SPREAD) ** 2 / 2)
        return Chains(region, places, totals)

    def _votes(self, label: tuple[int, int], sigma: float) -> ScoreMaps:
        stage, leaves = self.model.voters[label].stage, leaves_over(self.model, self.region, label)
        weights = np.ones(leaves.mean.shape) if stage.voting == "unit" else vote_weights(leaves.covariance)
        targets = leaves.patches - to_complex(np.rint(to_points(leaves.mean)))
        return blurred_votes(leaves, targets, weights / weights.mean(), stage, sigma)

    def _by_image(self, places: Complexes) -> Floats:
        return self.centre_maps.at(places) + self.weight * self.level_maps.at(places)

    def _prior(self, places: Complexes) -> Floats:
        framing = framing_scores(self.chain, self.region, places[:, :1].imag)[1:-1]
        return framing + click_scores(self.marks, self.region.radius, places)


def _likely_radii(chain: Chain, image: Image, spacing_mm: float | None, marks: Complexes) -> list[float]:
    """One radius if clicks far apart or the spacing fix it, and else several."""
    if radius := radius_from_clicks(chain, marks):
        is_sure = np.abs(np.diff(marks[~np.isnan(marks)])).sum() >= 3 * GAP * radius
        return [radius * zoom for zoom in ZOOMS[: 1 if is_sure else 3]]
    usual = usual_pose(chain.place, image.shape, spacing_mm).scale
    has_true_size = spacing_mm and np.isfinite(chain.place.unit_mm)
    return [usual * zoom for zoom in (ZOOMS[:1] if has_true_size else ZOOMS)]


def _score_band(model: SpineModel, image: Image, centres: Floats, radius: float) -> tuple[Complexes, Floats]:
    """The places of a straightened band through (vertebrae, 2) centres, and their scores: (rows, columns).

    A score is the mean log density of the first stage's votes round an outline that is centred there.
    """
    line = np.pad(to_complex(centres[~np.isnan(centres[:, 0])]), BAND_BEYOND, "reflect", reflect_type="odd")
    lengths, cell = np.append(0, np.cumsum(np.abs(np.diff(line)))), radius / BAND_CELLS
    along = cell * np.arange(ROWS_PER_FRAME * (1 + int(lengths[-1] / cell / ROWS_PER_FRAME)))
    down = np.exp(1j * np.angle(np.interp(along, lengths, np.gradient(line))))
    across = cell * np.arange(-HALF_WIDTH, HALF_WIDTH + 1)
    places = np.interp(along, lengths, line)[:, None] - 1j * down[:, None] * across

    middles = places[ROWS_PER_FRAME // 2 :: ROWS_PER_FRAME, HALF_WIDTH]
    moves = places.reshape(len(middles), -1) - middles[:, None]
    owner, outlines, own_centres = _mean_outlines(model, image, centres)
    nearest = np.abs(middles[:, None] - own_centres).argmin(axis=1)
    outlines = outlines[nearest] + (middles - own_centres[nearest])[:, None]
    return (places, _score_moves(model, owner, image, outlines, moves).reshape(places.shape))


def _mean_outlines(model: SpineModel, image: Image, centres: Floats) -> tuple[int, Complexes, Complexes]:
    """The first level's forests, and the mean outlines and the centres of the levels that share them."""
    layout = model.layout
    owners = {level: owner_of(level, layout, model.settings) for level in model.level_models}
    owner = next(iter(owners.values()))
    levels = [level for level in owners if owners[level] == owner]
    poses, points = start_poses(model, np.array(levels), image.shape, centres, None), []
    for level, factor in zip(levels, poses.factor, strict=True):
        own = model.level_models[level]
        outline = own.shape.mean[own_points(level, own.covered, layout)]
        points.append(factor * to_complex(outline - layout.part((level,)).centres(outline)))
    own_centres = to_complex(centres[levels])
    return owner, np.array(points) + own_centres[:, None], own_centres


def _score_moves(
    model: SpineModel, owner: int, image: Image, outlines: Complexes, moves: Complexes
) -> Floats:
    """Vote round each of (k, n) outlines, and score it under each of its (k, m) small moves."""
    voters = model.voters[owner, 0]
    sites = outlines @ voting_sites(outlines.shape[1], voters.stage).T
    density = as_density(vote_round_sites(voters, image, sites))
    maps = scaled_maps(density, voters.stage)
    side, moved = maps.shape[1], sites[..., None] + moves[:, None]
    x, y = to_points(density.cells(moved.reshape(len(maps), -1).T)).clip(0, side - 1).T
    # The maps are read as one tall image.
    values = bilinear(maps.reshape(-1, side), x, y + side * np.arange(len(maps))[:, None])
    return np.asarray(np.log(values + FLOOR).reshape(moved.shape).mean(axis=1))
