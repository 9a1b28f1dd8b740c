"""Training one stage of RFRV-CLM (Bromiley et al., Section 2, "RF Regression Voting")."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit.arrays import Floats, Ints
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


@dataclass(frozen=True)
class SampleSource:
    """What one point's patches are cut from. They overlap, so this is far less to send to a worker."""

    squares: Ints  # (views, side, side) of the reference images, centred on the point's pixel
    fractions: Floats  # (views, 2) from that pixel to the point
    key: Keys  # of the patches' offsets

    def samples(self, stage: Stage) -> tuple[Ints, Ints]:
        """The patches, and their displacements."""
        pixels, offsets = np.full(self.fractions.shape, stage.margin), draw_offsets(self.key, stage)
        return displaced_samples(self.squares, pixels, self.fractions, offsets, stage.w_patch)


def train_stage(
    views: StageTrainingSet, references: Ints, seed: int, queue: TaskQueue
) -> Callable[[], Voters]:
    """Grow a forest for each point, from patches round it in the views' reference images (SPINE-TRAIN).

    The forests grow on the queue, so that the next stage can begin. Call the result to wait for them.
    """
    stage, pool = views.stage, draw_stage_pool(views, seed)
    forests = [
        queue.submit(train_point, source, pool, stage, *tree_keys(views, point, seed))
        for point, source in enumerate(sample_sources(views, references, seed))
    ]
    return lambda: Voters(stage, views.frame, pool, Forests.join([queue.result(each) for each in forests]))


def sample_sources(views: StageTrainingSet, references: Ints, seed: int) -> Iterator[SampleSource]:
    """For each point in turn."""
    stage, used = views.stage, slice(views.stage.n_samples)
    centres, places = locate(views.frame, views.points[used], stage)
    fractions, side = views.points[used] - centres, 2 * stage.margin + 1
    squares = sliding_window_view(references, (side, side), axis=(1, 2))
    for point in range(len(views.frame.mean)):
        left, top = (places[:, point] - stage.margin).T
        key = derive(seed, Purpose.DISPLACEMENTS, *views.label, point)
        yield SampleSource(squares[np.arange(len(top)), top, left], fractions[:, point], key)


def draw_stage_pool(views: StageTrainingSet, seed: int) -> Ints:
    """The Haar features that all of a stage's forests choose from."""
    stage, key = views.stage, derive(seed, Purpose.FEATURES, *views.label)
    return draw_pool(key, haar_kinds(stage.cells, stage.w_patch), stage.w_patch, stage.n_pool)


def tree_keys(views: StageTrainingSet, point: int, seed: int) -> tuple[Keys, Keys]:
    """For each tree of a point's forest, the keys of its bootstrap and of its splits (RANDOM-KEYS)."""
    parts = *views.label, point, np.arange(views.stage.n_trees)
    return derive(seed, Purpose.BOOTSTRAP, *parts), derive(seed, Purpose.SPLITS, *parts)


def train_point(source: SampleSource, pool: Ints, stage: Stage, *keys: Keys) -> Forest:
    return train_forest(*source.samples(stage), pool, stage, *keys)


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
