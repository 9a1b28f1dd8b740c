"""Shape models and forests for some levels, from all the examples given."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.clm.training import train_stage
from spinefit.clm.views import StageTrainingSet, plan_views, resample_views
from spinefit.clm.voters import Voters
from spinefit.measures.morphometry import normal_ratios
from spinefit.parallel import Progress, TaskQueue
from spinefit.spine.coverage import covered_by, like_runs, owners_for, scheme, voted_for, voting_sites
from spinefit.spine.detection.training import (
    build_chain,
    ends_at_sacrum,
    plan_finder,
    train_centre_forest,
    train_facing_forest,
    train_level_forest,
)
from spinefit.spine.examples import MIN_IMAGES, Examples, with_clicks
from spinefit.spine.model import SpineModel
from spinefit.spine.paper.level_models import build_level, frame_width, relative_height, upright_mean
from spinefit.spine.posterior.shape_prior import build_shape_prior
from spinefit.spine.posterior.warps import plan_fractured_views
from spinefit.spine.settings import Settings

STEP = 1.3  # from one vertebra to the next, in heights
ENOUGH_REAL_IMAGES = 5


def learn(
    examples: Examples,
    n_real: int,
    settings: Settings,
    levels: list[int],
    seed: int,
    executor: Executor | None,
    progress: Progress,
) -> SpineModel:
    """Learn an uncalibrated model. Each vertebra has a click, and the real examples come first."""
    layout, finds = examples.layout, settings.find_spine and examples.layout.is_spine
    owners = owners_for(levels, layout, settings)
    outlined = forest_examples(examples, n_real, settings)
    training_sets = [each for owner in owners for each in plan_stages(outlined, owner, settings, seed)]
    finder_sets = list(plan_finder(examples, settings, seed)) if finds else []
    finder_trainers: list[Callable[..., Voters]] = [
        partial(train_centre_forest, ends_at_sacrum=ends_at_sacrum(examples)),
        train_level_forest,
        train_facing_forest,
    ]
    references, sizes = resample_views(finder_sets + training_sets, examples.images, executor, progress)
    shapes = {level: shape_examples(examples, level, settings) for level in levels}
    placed = np.concatenate([own.rows_with(covered_by(v, layout, settings)) for v, own in shapes.items()])
    for row in np.unique(placed[np.isnan(sizes[placed, 0])]).tolist():  # with few samples, it has no view
        sizes[row] = examples.images[row].shape[::-1]
    done, total = count(1), sum(len(views.frame.mean) for views in finder_sets + training_sets)
    with TaskQueue(executor, lambda: progress("Growing forests", next(done), total)) as queue:
        # The finder's forests are the longest tasks, so they start first. Popping frees a set's images.
        growing: dict[tuple[int, int], Callable[[], Voters]] = {
            views.label: partial(queue.result, queue.submit(train, views, references.pop(0), seed))
            for views, train in zip(finder_sets, finder_trainers, strict=False)
        }
        growing |= {
            views.label: train_stage(views, references.pop(0), seed, queue) for views in training_sets
        }
        level_models = {
            level: build_level(own, sizes, level, settings, build_shape_prior(own, level, settings))
            for level, own in shapes.items()
        }
        ratios = normal_ratios(examples.points, layout, examples.unfractured)
        chain = build_chain(examples, sizes) if finds else None
        voters = {label: growing.pop(label)() for label in list(growing)}
    return SpineModel(layout, settings, seed, len(examples), level_models, voters, ratios, chain)


def forest_examples(examples: Examples, n_real: int, settings: Settings) -> Examples:
    """What the outlines' forests learn from: the real images alone, if they are enough for every forest.

    Simulated ones would then only blur the votes. They still teach the shapes and the finder.
    """
    real, layout = examples.subset(range(n_real)), examples.layout
    shown = np.flatnonzero(layout.present(examples.points).any(axis=0)).tolist()
    runs = (like_runs((level,), layout) for level in shown)
    counts = (len({row for run in alike for row in real.rows_with(run)}) for alike in runs)
    return real if settings.share_forests and min(counts) >= ENOUGH_REAL_IMAGES else examples


def shape_examples(examples: Examples, level: int, settings: Settings) -> Examples:
    """What a level's shape model learns from.

    It covers the level's neighbours, which may seldom or never be in view. A copy of the vertebra beside it
    then stands in for each that is missing. Forests of a level's own would need the real one.
    """
    layout = examples.layout
    covered = covered_by(level, layout, settings)
    if len(examples.rows_with(covered)) >= MIN_IMAGES or not settings.share_forests:
        return examples
    points = examples.points.copy()
    for outer in sorted(covered, key=lambda v: abs(v - level))[1:]:
        inner = outer + (1 if outer < level else -1)
        if scheme([outer], layout) == scheme([inner], layout):
            source, absent = layout.vertebrae[inner], ~layout.present(points)[:, outer]
            down = (points[:, source.lower] - points[:, source.upper]).mean(axis=1, keepdims=True)
            copies = points[:, source.outline] + STEP * (outer - inner) * down
            points[np.ix_(np.flatnonzero(absent), layout.indices([outer]))] = copies[absent]
    return with_clicks(replace(examples, points=points), 0, 0)


def outlines_for(examples: Examples, owner: int, settings: Settings) -> tuple[Floats, float, Floats, Ints]:
    """What an owner's forests learn from: its own outlines, or all that share them (LEARN-SHARED).

    Returns their mean, its scale for each pixel of `w_frame`, the outlines, and the image of each.
    """
    own = voted_for(owner, examples.layout, settings)
    runs = like_runs(own, examples.layout) if settings.share_forests else [own]
    shapes = np.concatenate([examples.shapes_of(run) for run in runs])
    rows = np.concatenate([examples.rows_with(run) for run in runs])
    mean = upright_mean(shapes, examples.layout.part(own))
    size = (1 if settings.share_forests else relative_height(examples, owner)) / frame_width(mean)
    return mean, size, shapes, rows


def plan_stages(examples: Examples, owner: int, settings: Settings, seed: int) -> Iterator[StageTrainingSet]:
    """Each stage's views of the owner's outlines."""
    mean, size, shapes, rows = outlines_for(examples, owner, settings)
    layout = examples.layout.part((owner,))
    for index, stage in enumerate(settings.stages):
        label, sites = (owner, index), voting_sites(len(mean), stage)
        if stage.fracture_rate and layout.is_spine:
            yield plan_fractured_views(
                label, stage, mean * stage.w_frame * size, shapes, rows, layout.vertebrae[0], seed
            )
        else:
            yield plan_views(label, stage, sites @ (mean * stage.w_frame * size), sites @ shapes, rows, seed)
