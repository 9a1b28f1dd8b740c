"""A straightened band along a chain of centres, scored by the forests that outline vertebrae.

Those forests see each vertebra upright and at its own size, so they mark centres far more sharply than the
finder's do. They are too slow to search a whole image.
"""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex, to_points
from spinefit.geometry.resampling import bilinear
from spinefit.spine.coverage import own_points, owner_of, voting_sites
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.fractures import FLOOR, scaled_maps
from spinefit.spine.posterior.search import start_poses
from spinefit.spine.posterior.steps import vote_round_sites
from spinefit.spine.posterior.vote_density import as_density

CELLS_PER_RADIUS = 9  # of the band's grid
HALF_WIDTH = 5  # cells to each side of the chain
ROWS_PER_FRAME = 5  # this many rows of the band are scored by the votes of one reference frame
LEAST_REACH = 0.3  # how far the first stage must search to cover a band, in widths of a vertebra
BEYOND = 2  # levels past each end, so that the count can shift


@dataclass(frozen=True)
class Band:
    """Rows run down the spine, and columns across it."""

    places: Complexes  # (rows, columns) in the image
    scores: Floats  # (rows, columns) the mean log density of votes round an outline that is centred there


def can_score(model: SpineModel) -> bool:
    """Whether the first stage votes for single vertebrae, and reaches across a band. Never in format 1."""
    stage, chain = model.settings.stages[0], model.chain
    has_line = chain is not None and chain.framing is not None and len(chain.levels) > 1
    return has_line and model.settings.share_forests and stage.d_search >= LEAST_REACH * stage.w_frame


def score_band(model: SpineModel, image: Image, centres: Floats, radius: float) -> Band:
    """The band through (vertebrae, 2) centres, of which at least two are not NaN. radius: in pixels."""
    line = np.pad(to_complex(centres[~np.isnan(centres[:, 0])]), BEYOND, "reflect", reflect_type="odd")
    lengths, cell = np.append(0, np.cumsum(np.abs(np.diff(line)))), radius / CELLS_PER_RADIUS
    along = cell * np.arange(ROWS_PER_FRAME * (1 + int(lengths[-1] / cell / ROWS_PER_FRAME)))
    down = np.exp(1j * np.angle(np.interp(along, lengths, np.gradient(line))))
    across = cell * np.arange(-HALF_WIDTH, HALF_WIDTH + 1)
    places = np.interp(along, lengths, line)[:, None] - 1j * down[:, None] * across

    middles = places[ROWS_PER_FRAME // 2 :: ROWS_PER_FRAME, HALF_WIDTH]
    moves = places.reshape(len(middles), -1) - middles[:, None]
    owner, outlines, own_centres = _mean_outlines(model, image, centres)
    nearest = np.abs(middles[:, None] - own_centres).argmin(axis=1)
    outlines = outlines[nearest] + (middles - own_centres[nearest])[:, None]
    return Band(places, _score_moves(model, owner, image, outlines, moves).reshape(places.shape))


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
