"""Training one stage of RFRV-CLM (Bromiley et al., Section 2, "RF Regression Voting")."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spinefit.arrays import Ints
from spinefit.clm.frame import locate, nearest_pixels
from spinefit.clm.haar import draw_pool, haar_kinds, patch_features
from spinefit.clm.sampling import displaced_samples, draw_offsets
from spinefit.clm.stage import STEPS_PER_PIXEL, Stage
from spinefit.clm.views import StageTrainingSet
from spinefit.clm.voters import Voters
from spinefit.forest.growing import bootstrap, grow_forest
from spinefit.forest.trees import Forest, Forests
from spinefit.parallel import TaskQueue
from spinefit.random import Keys, Purpose, derive


def train_stage(
    views: StageTrainingSet, references: Ints, seed: int, queue: TaskQueue
) -> Callable[[], Voters]:
    """Grow a forest for each point, from patches round it in the views' reference images (SPINE-TRAIN).

    The forests grow on the queue, so that the next stage can begin. Call the result to wait for them.
    """
    stage, pool = views.stage, draw_stage_pool(views, seed)
    forests = []
    for point in range(len(views.frame.mean)):
        samples = point_samples(views, references, point, seed)
        forests.append(queue.submit(train_forest, *samples, pool, stage, *tree_keys(views, point, seed)))
    return lambda: Voters(stage, views.frame, pool, Forests.join([queue.result(each) for each in forests]))


def point_samples(views: StageTrainingSet, references: Ints, point: int, seed: int) -> tuple[Ints, Ints]:
    """The patches that one point's forest learns from, and their displacements."""
    centres, places = (each[:, point] for each in locate(views.frame, views.points, views.stage))
    offsets = draw_offsets(derive(seed, Purpose.DISPLACEMENTS, *views.label, point), views.stage)
    return displaced_samples(
        references, places, views.points[:, point] - centres, offsets, views.stage.w_patch
    )


def draw_stage_pool(views: StageTrainingSet, seed: int) -> Ints:
    """The Haar features that all of a stage's forests choose from."""
    stage, key = views.stage, derive(seed, Purpose.FEATURES, *views.label)
    return draw_pool(key, haar_kinds(stage.cells, stage.w_patch), stage.w_patch, stage.n_pool)


def tree_keys(views: StageTrainingSet, point: int, seed: int) -> tuple[Keys, Keys]:
    """For each tree of a point's forest, the keys of its bootstrap and of its splits (RANDOM-KEYS)."""
    parts = *views.label, point, np.arange(views.stage.n_trees)
    return derive(seed, Purpose.BOOTSTRAP, *parts), derive(seed, Purpose.SPLITS, *parts)


def train_forest(
    patches: Ints, displacements: Ints, pool: Ints, stage: Stage, bootstrap_keys: Keys, split_keys: Keys
) -> Forest:
    """One point's forest (TREE-POINT), with its leaves in pixels (TREE-STORED-LEAF). A tree has two keys."""
    features = patch_features(patches, haar_kinds(stage.cells, stage.w_patch), pool)
    samples = bootstrap(bootstrap_keys, len(patches))
    forest = grow_forest(features, displacements, samples, split_keys, stage.trees)
    covariance = forest.covariance[: 0 if stage.voting == "unit" else None] / STEPS_PER_PIXEL**2
    mean = nearest_pixels(forest.mean) / STEPS_PER_PIXEL  # whole quarters, which float16 holds exactly
    return replace(forest, mean=mean.astype(np.float16), covariance=covariance.astype(np.float32))
