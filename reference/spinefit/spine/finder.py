"""Find a spine without clicks: every patch of the image votes for every centre, and the best chain wins."""

from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Floats, Image, to_complex
from spinefit.clm.frame import Frame, reference_image
from spinefit.clm.voters import reach_leaves
from spinefit.geometry.similarity import Similarity
from spinefit.spine.examples import Examples
from spinefit.spine.lessons import Lesson, perturbed_poses
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.settings import Settings
from spinefit.spine.shapes import mean_place
from spinefit.spine.starting import placed

ZOOMS = (1.0, 0.77, 1.3, 0.6, 1.7)  # tried when the pixel size is unknown; the forests tolerate the gaps
MAX_SIDE = 400  # of the image in the finder's frame: about 45 vertebrae
BLUR = 1.5  # of the votes, in the finder's pixels
BACKGROUND = 0.05  # added to the density of votes, which averages 1
LEAST_SPREAD = 0.15  # of a step between centres, in RMS radii
SPREAD_WIDENING = 1.5
OTHER_PLACE = 1.0  # in RMS radii: a centre this far from the best is another vertebra


@dataclass(frozen=True)
class Sighting:
    centres: Floats  # (vertebrae, 2); NaN for one that the model does not know
    score: float  # of the best chain, a level
    margins: Floats  # (vertebrae,) by how much it beats any chain that puts this level elsewhere


def plan_finder(examples: Examples, settings: Settings, seed: int) -> list[Lesson]:
    """A lesson a level, with one point: its centre, seen in the image's own axes at the spine's scale."""
    stage, lessons = settings.finder, []
    factors, centres = (
        2 * _units(examples) / stage.w_frame,
        to_complex(examples.layout.centres(examples.points)),
    )
    origin, side = np.zeros((1, 2)), 2 * (stage.margin + stage.contrast_radius) + 1
    for level in _known_levels(examples):
        label, rows = (level, len(settings.stages)), examples.rows_with([level])
        fitted = [Similarity(complex(factors[row]), complex(centres[row, level])) for row in rows]
        example, poses = perturbed_poses(label, stage, fitted, origin[0], seed)
        frame = Frame(origin, (side, side), tiled=True)
        lessons.append(Lesson(label, stage, frame, rows[example], tuple(poses), np.zeros((len(poses), 1, 2))))
    return lessons


def build_chain(examples: Examples, sizes: Floats) -> Chain:
    """sizes: (N, 2) columns and rows of each image."""
    levels, units = _known_levels(examples), _units(examples)
    centres, rows = examples.layout.centres(examples.points)[:, levels], np.isfinite(units)
    steps = np.ma.masked_invalid(np.diff(centres, axis=1) / units[:, None, None])
    spreads = np.maximum(SPREAD_WIDENING * steps.std(axis=0).filled(2), LEAST_SPREAD)
    place = mean_place(
        units[rows] + 0j,
        to_complex(np.nanmean(centres[rows], axis=1)),
        sizes[rows],
        examples.spacings()[rows],
    )
    return Chain(tuple(levels), steps.mean(axis=0).filled(0), spreads, place)


def _known_levels(examples: Examples) -> list[int]:
    return [int(level) for level in np.flatnonzero(examples.layout.present(examples.points).any(axis=0))]


def _units(examples: Examples) -> Floats:
    """(N,) the mean RMS radius of each image's vertebrae, in pixels."""
    return np.asarray(
        np.ma.masked_invalid(examples.layout.radii(examples.points)).mean(axis=1).filled(np.nan)
    )


def find_spine(model: SpineModel, image: Image, spacing_mm: float | None) -> Sighting:
    """The best chain of centres, at the true size if both spacings are known, or else at the best of several."""
    assert model.chain is not None
    unit = placed(model.chain.place, image.shape, spacing_mm).scale
    zooms = ZOOMS[: 1 if spacing_mm and np.isfinite(model.chain.place.unit_mm) else None]
    return max(
        (_sight(model, model.chain, image, unit * zoom) for zoom in zooms),
        key=lambda sighting: sighting.score,
    )


def _sight(model: SpineModel, chain: Chain, image: Image, unit: float) -> Sighting:
    stage = model.settings.finder
    scale = max(2 * unit / stage.w_frame, max(image.shape) / MAX_SIDE)
    # A border lets patches stand on the image's edge, and lets the chain run out of view.
    border = stage.w_patch // 2 + 1
    pose = Similarity(scale, -border * scale * (1 + 1j))
    rows, columns = (int(side / scale) + 1 + 2 * border for side in image.shape)
    frame = Frame(np.zeros((1, 2)), (rows, columns), tiled=False)
    reference = reference_image(image, pose, frame.mean, frame, stage)
    density = np.array([_vote_everywhere(model, level, reference, frame, border) for level in chain.levels])
    pixels = stage.w_frame / 2
    best = chain_scores(np.log(_blurred(density) + BACKGROUND), chain.steps * pixels, chain.spreads * pixels)

    y, x = np.unravel_index(best.reshape(len(best), -1).argmax(axis=1), (rows, columns))
    far = (
        np.hypot(np.arange(rows)[:, None] - y[:, None, None], np.arange(columns) - x[:, None, None])
        > OTHER_PLACE * pixels
    )
    centres, margins = (
        np.full((len(model.layout.vertebrae), 2), np.nan),
        np.zeros(len(model.layout.vertebrae)),
    )
    centres[list(chain.levels)] = pose(np.column_stack([x, y]))
    margins[list(chain.levels)] = best.max() - np.where(far, best, -np.inf).max(axis=(1, 2))
    return Sighting(centres, float(best.max()) / len(best), margins)


def _vote_everywhere(model: SpineModel, level: int, reference: Image, frame: Frame, border: int) -> Floats:
    """(rows, columns) unit votes for one centre, scaled so that votes cast at random give about 1."""
    voters = replace(model.voters[level, len(model.settings.stages)], frame=frame)
    (rows, columns), step = frame.shape, voters.stage.step
    patches = np.mgrid[border : columns - border : step, border : rows - border : step].reshape(2, -1).T
    ((group, leaves),) = reach_leaves(voters, reference, patches[None])
    x, y = (patches - np.rint(group.mean.astype(np.float32)).astype(np.intp)[leaves[0]]).reshape(-1, 2).T
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    votes = np.bincount((y * columns + x)[inside], minlength=rows * columns).reshape(rows, columns)
    return votes * (step * step / voters.stage.n_trees)


def _blurred(maps: Floats) -> Floats:
    def kernel(length: int) -> Floats:
        away = np.arange(length) - np.arange(length)[:, None]
        return np.asarray(np.exp(np.maximum(-0.5 * (away / BLUR) ** 2, -50)) / (BLUR * np.sqrt(2 * np.pi)))

    return kernel(maps.shape[1]) @ maps @ kernel(maps.shape[2])


def chain_scores(scores: Floats, steps: Floats, spreads: Floats) -> Floats:
    """For each level and pixel, the best total of any chain through it, by dynamic programming both ways.

    scores: (levels, rows, columns). A chain's total is the sum of its centres' scores, less half the squared
    deviation of each step from `steps` in `spreads`, both (levels - 1, 2).
    """
    above, below = np.zeros_like(scores), np.zeros_like(scores)
    for link in range(len(steps)):
        above[link + 1] = _best_arrival(above[link] + scores[link], steps[link], spreads[link])
        back = len(steps) - 1 - link
        below[back] = _best_arrival(below[back + 1] + scores[back + 1], -steps[back], spreads[back])
    return np.asarray(above + scores + below)


def _best_arrival(totals: Floats, step: Floats, spread: Floats) -> Floats:
    """The best total from which one step, of at most 4 deviations, reaches each pixel. x and y separate."""
    for mean, deviation in zip(step, spread, strict=True):
        totals, length = totals.T, totals.shape[1]
        arrived = np.full(totals.shape, -1e9)
        for shift in range(
            max(round(mean - 4 * deviation), 1 - length), min(round(mean + 4 * deviation) + 1, length)
        ):
            source, target = (
                slice(max(-shift, 0), length - max(shift, 0)),
                slice(max(shift, 0), length + min(shift, 0)),
            )
            np.maximum(
                arrived[target], totals[source] - 0.5 * ((shift - mean) / deviation) ** 2, out=arrived[target]
            )
        totals = arrived
    return totals
