"""Search a chain again along a narrow, straightened band, with the forests that outline vertebrae.

On familiar images they mark centres more sharply than the finder does, but they are too slow for more.
"""

from collections.abc import Callable

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex, to_points
from spinefit.geometry.resampling import bilinear
from spinefit.spine.coverage import own_points, owner_of, voting_sites
from spinefit.spine.detection.chains import (
    Chains,
    chain_scores,
    prior_scores,
)
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.fractures import FLOOR, scaled_maps
from spinefit.spine.posterior.search import start_poses
from spinefit.spine.posterior.steps import vote_round_sites
from spinefit.spine.posterior.vote_density import as_density

BAND_CELLS = 9  # in a radius
HALF_WIDTH, BAND_BEYOND = 5, 2  # cells to each side of the chain, and levels past each end
ROWS_PER_FRAME = 5  # this many rows of the band are scored by the votes of one reference frame
LEAST_REACH = 0.3  # how far the first stage must search to cover a band, in widths of a vertebra
LEVEL_WEIGHT, BAND_WEIGHT = 0.7, 5.0  # of the level forest's scores and the outline forests'
MAX_BAND_SCORE = 0.7  # without this limit, the clearest vertebrae would pull the count their way
MARGIN_UNIT = 0.3  # for each level: a band's totals differ by more than those of the finder's own chains
SIZES = (0.88, 0.94, 1.0, 1.06, 1.12)  # the factors on all of a chain's gaps that are tried in a band
SIZE_SPREAD, GAP_SPREAD, SIDEWAYS_SPREAD = 0.1, 0.08, 0.25  # of that factor, of one gap, and across, in radii


def along_band(
    model: SpineModel,
    rough: Chains,
    by_image: Callable[[Complexes], Floats],
    hidden_score: float,
    marks: Complexes,
) -> Chains:
    """Look twice more along the best chain, where its gaps must keep their usual proportions, at any size.

    by_image: the finder's scores of each level at any places. Not every first stage can score a band.
    """
    chain, region, stage = model.chain, rough.region, model.settings.stages[0]
    reaches = model.settings.share_forests and stage.d_search >= LEAST_REACH * stage.w_frame
    if not (chain and reaches and len(marks) > 1 and region.radius >= 1):
        return rough
    gaps, sideways = np.linalg.norm(chain.steps, axis=1), np.ones(len(chain.steps))
    centres = np.full((len(model.layout.vertebrae), 2), np.nan)
    for _ in range(2):
        centres[list(chain.levels)] = to_points(rough.best)
        places, band = _score_band(model, region.image, centres, region.radius)
        inside = (places.imag >= 0) & (places.imag <= len(region.image) - 1)
        scores = by_image(places) + BAND_WEIGHT * np.minimum(band, MAX_BAND_SCORE)
        scores = np.where(inside, scores, hidden_score + BAND_WEIGHT * MAX_BAND_SCORE / 2)
        scores += prior_scores(chain, region, marks, places)
        totals = np.full_like(scores, -np.inf)
        for size in SIZES:
            steps = BAND_CELLS * np.column_stack([0 * sideways, size * gaps])
            spreads = np.column_stack([SIDEWAYS_SPREAD * sideways, GAP_SPREAD * size * gaps + 0.01])
            at_size = chain_scores(scores, steps, BAND_CELLS * spreads)
            totals = np.maximum(totals, at_size - ((size - 1) / SIZE_SPREAD) ** 2 / 2)
        rough = Chains(region, places, totals / (MARGIN_UNIT * len(marks)))
    return rough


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
