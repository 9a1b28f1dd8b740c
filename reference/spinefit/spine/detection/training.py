"""Train the finder's forests, which mark any vertebra's centre, tell the levels apart, and tell the facing.

All see the image in its own axes, at the scale of its spine.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit import random
from spinefit.arrays import Complexes, Floats, Ints, to_complex, to_points
from spinefit.clm.frame import Frame, nearest_pixels
from spinefit.clm.stage import STEPS_PER_PIXEL, Stage
from spinefit.clm.training import draw_stage_pool, train_forest, tree_keys
from spinefit.clm.views import StageTrainingSet, perturbed_poses
from spinefit.clm.voters import Voters
from spinefit.forest.trees import Forests
from spinefit.geometry.similarity import Similarity
from spinefit.spine.coverage import finder_labels
from spinefit.spine.detection.facing import both_ways
from spinefit.spine.detection.score_maps import BEYOND, GAP, SIDEWAYS, horizontal_edges, level_scale
from spinefit.spine.examples import Examples
from spinefit.spine.model import Chain
from spinefit.spine.paper.level_models import mean_place
from spinefit.spine.settings import Settings

ON_SPINE = 0.9  # how far to one side a patch can tell where the centre is, in gaps
SPREAD_WIDENING = 1.7  # a few training spines understate how steps vary
LEAST_SPREAD = 0.15  # of a step, in radii


def plan_finder(examples: Examples, settings: Settings, seed: int) -> Iterator[StageTrainingSet]:
    """The forests' views. Their points are the known levels' centres, NaN where one is absent."""
    radii = _mean_radii(examples)
    rows = np.flatnonzero(np.isfinite(radii))
    centres = to_complex(examples.layout.centres(examples.points))[rows][:, _known_levels(examples)]
    middles = np.nanmean(centres, axis=1)
    reach = np.nanmax(np.abs(to_points((centres - middles[:, None]) / radii[rows, None])), axis=(0, 1))
    for label, stage in finder_labels(settings).items():
        radius = stage.w_frame / 2
        half = (
            nearest_pixels((reach + GAP * np.array([SIDEWAYS, BEYOND])) * radius)
            + stage.w_patch // 2
            + stage.contrast_radius
        )
        half = np.maximum(half, stage.margin)
        upright = [Similarity(complex(r / radius), c) for r, c in zip(radii[rows], middles, strict=True)]
        example, poses = perturbed_poses(label, stage, upright, np.zeros(2), seed)
        poses = [pose @ Similarity(shift=-complex(*half)) for pose in poses]
        points = np.array(
            [pose.inverse()(to_points(centres[e])) for e, pose in zip(example, poses, strict=True)]
        )
        frame = Frame(np.zeros((1, 2)), (int(2 * half[1] + 1), int(2 * half[0] + 1)), tiled=False)
        yield StageTrainingSet(label, stage, frame, rows[example], tuple(poses), points)


def train_centre_forest(views: StageTrainingSet, references: Ints, seed: int, ends_at_sacrum: bool) -> Voters:
    """A patch on the spine learns the way to the nearest centre.

    A patch beside the spine or on the sacrum learns a random way, so its leaves' votes have little weight.
    """
    stage, (view, draws) = views.stage, _draws(views, seed)
    gap, centres = GAP * stage.w_frame / 2, to_complex(views.points)[view]
    below = np.where(ends_at_sacrum & ~np.isnan(centres[:, -1]), BEYOND, 0.5)
    on_axis, level = _along(centres, draws[0], 0.5, below, gap)
    edges = np.array([horizontal_edges(reference) for reference in references])
    patches, places = _cut_patches(edges, view, on_axis + gap * _aside(draws[1]), stage)
    away = places[:, None] - centres
    targets = np.take_along_axis(away, np.nanargmin(np.abs(away), axis=1)[:, None], axis=1)[:, 0]
    on_spine = (np.abs(targets.real) < ON_SPINE * gap) & (level <= centres.shape[1] - 0.5)
    anywhere = stage.d_max * to_complex(2 * draws[3:].T - 1)
    return _grow(views, patches, np.where(on_spine, targets, anywhere), seed)


def train_level_forest(views: StageTrainingSet, references: Ints, seed: int) -> Voters:
    """A patch learns how far down the spine it lies, in levels, and how far to one side.

    Patches lie beyond both ends too, since what is there, such as the sacrum, anchors the count.
    """
    stage, (view, draws) = views.stage, _draws(views, seed)
    gap, centres = GAP * stage.w_frame / 2, to_complex(views.points)[view]
    on_axis, level = _along(centres, draws[0], BEYOND, BEYOND, gap)
    aside = _aside(draws[1])
    patches = _cut_patches(references, view, on_axis + gap * aside, stage)[0]
    count = centres.shape[1]
    targets = level_scale(count, stage) * (aside / 2 + 1j * (level - (count - 1) / 2))
    return _grow(views, patches, targets, seed)


def train_facing_forest(views: StageTrainingSet, references: Ints, seed: int) -> Voters:
    """A patch on the spine learns whether it has been mirrored."""
    stage, (view, draws) = views.stage, _draws(views, seed)
    view, draws = view[::4], draws[:, ::4]
    gap = GAP * stage.w_frame / 2
    on_axis = _along(to_complex(views.points)[view], draws[0], 0.5, 0.5, gap)[0]
    patches = _cut_patches(references, view, on_axis + gap * (draws[1] - 0.5) / 2, stage)[0]
    return _grow(views, both_ways(patches), stage.d_max * np.repeat([1, -1 + 0j], len(view)), seed)


def build_chain(examples: Examples, sizes: Floats) -> Chain:
    """How the centres follow each other, and where they lie. sizes: (N, 2) columns and rows of each image."""
    levels, radii = _known_levels(examples), _mean_radii(examples)
    rows = np.isfinite(radii)
    centres = examples.layout.centres(examples.points)[rows][:, levels]
    radii = radii[rows]
    sizes = sizes[rows]
    steps = np.ma.masked_invalid(np.diff(centres, axis=1) / radii[:, None, None])
    spreads = np.maximum(SPREAD_WIDENING * steps.std(axis=0).filled(2), LEAST_SPREAD)
    place = mean_place(radii + 0j, to_complex(np.nanmean(centres, axis=1)), sizes, examples.spacings()[rows])
    depths = centres[..., 1] / sizes[:, 1:]
    framing = np.column_stack([np.nanmean(depths, axis=0), np.nanstd(depths, axis=0)])
    return Chain(levels, steps.mean(axis=0).filled(0), spreads, place, framing, ends_at_sacrum(examples))


def ends_at_sacrum(examples: Examples) -> bool:
    """Whether no vertebra follows the lowest annotated level."""
    return examples.layout.names[_known_levels(examples)[-1]].upper() in ("L5", "S1")


def _known_levels(examples: Examples) -> tuple[int, ...]:
    return tuple(np.flatnonzero(examples.layout.present(examples.points).any(axis=0)).tolist())


def _mean_radii(examples: Examples) -> Floats:
    """(N,) the mean RMS radius in pixels that each image's vertebrae would have if all were in view."""
    radii = np.ma.masked_invalid(examples.layout.radii(examples.points))
    means = radii.mean(axis=1)
    for _ in range(20):  # each level's share of the mean, and each image's mean, are estimated by turns
        shares = (radii / means[:, None]).mean(axis=0)
        means = (radii / shares).mean(axis=1) * shares.mean()
    return np.asarray(means.filled(np.nan))


def _draws(views: StageTrainingSet, seed: int) -> tuple[Ints, Floats]:
    """Each sample's view, and (5, samples) uniform numbers."""
    key, count = random.derive(seed, random.Purpose.DISPLACEMENTS, *views.label), views.stage.n_samples
    draws = random.uniform(key, np.arange(5 * count).reshape(5, count))
    return (draws[2] * len(views.rows)).astype(np.intp), draws


def _aside(shares: Floats) -> Floats:
    """Distances to either side of the spine, in gaps, from uniform numbers. Most are small."""
    even = 2 * shares - 1
    return even * (1 + (SIDEWAYS - 1) * even**2)


def _along(
    centres: Complexes, shares: Floats, up: float, down: Floats | float, gap: float
) -> tuple[Complexes, Floats]:
    """Places on the line through each of (samples, levels) centres, and their levels as real numbers.

    Shares 0 and 1 lie `up` and `down` levels past the ends, where the line goes straight on.
    """
    present, samples = ~np.isnan(centres), np.arange(len(centres))
    numbers = np.arange(centres.shape[1])
    first, last = present.argmax(axis=1), numbers[-1] - present[:, ::-1].argmax(axis=1)
    level = first - up + shares * (last - first + up + down)
    start = np.maximum.accumulate(np.where(present, numbers, 0), axis=1)
    above = start[samples, np.floor(level).astype(np.intp).clip(first, np.maximum(last - 1, first))]
    end = np.minimum.accumulate(np.where(present, numbers, numbers[-1])[:, ::-1], axis=1)[:, ::-1]
    below = end[samples, np.minimum(above + 1, last)]
    step = (centres[samples, below] - centres[samples, above]) / np.maximum(below - above, 1)
    return centres[samples, above] + (level - above) * np.where(below > above, step, 1j * gap), level


def _cut_patches(references: Ints, view: Ints, places: Complexes, stage: Stage) -> tuple[Ints, Complexes]:
    """The patches nearest to these places, and their centres."""
    half = stage.w_patch // 2
    x, y = nearest_pixels(to_points(places)).clip(half, np.array(references.shape[:0:-1]) - half - 1).T
    patches = sliding_window_view(references, (stage.w_patch, stage.w_patch), axis=(1, 2))
    return patches[view, y - half, x - half], x + 1j * y


def _grow(views: StageTrainingSet, patches: Ints, targets: Complexes, seed: int) -> Voters:
    stage = views.stage
    quarters = nearest_pixels(STEPS_PER_PIXEL * to_points(targets).clip(-stage.d_max, stage.d_max))
    pool = draw_stage_pool(views, seed)
    forest = train_forest(patches, quarters, pool, stage, *tree_keys(views, 0, seed))
    return Voters(stage, views.frame, pool, Forests.join([forest]))
