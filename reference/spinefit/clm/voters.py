"""The forests of one stage, a forest a point: how they learn, and which leaves an image reaches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spinefit import random
from spinefit.arrays import Floats, Ints
from spinefit.clm.frame import Frame, nearest_pixels
from spinefit.clm.haar import feature_offsets, haar_kinds, patch_features, response_maps
from spinefit.clm.stage import STEPS_A_PIXEL, Stage
from spinefit.forest.growing import bootstrap, grow_forest
from spinefit.forest.trees import MAX_PACKED_NODES, Forest, Forests, WalkTable, pack, walk

_WALKERS_A_GROUP = 28_000  # enough to hide numpy's call overhead, and few enough to stay in cache


def train_forest(
    patches: Ints, displacements: Ints, pool: Ints, stage: Stage, sample_keys: random.Keys, keys: random.Keys
) -> Forest:
    """One point's forest, with leaves in pixels. The keys, one a tree, draw bootstraps and features."""
    features = patch_features(patches, haar_kinds(stage.cells, stage.w_patch), pool)
    forest = grow_forest(features, displacements, bootstrap(sample_keys, len(patches)), keys, stage.trees)
    covariance = forest.covariance[: 0 if stage.voting == "unit" else None] / STEPS_A_PIXEL**2
    mean = nearest_pixels(forest.mean) / STEPS_A_PIXEL  # whole quarters, which float16 holds exactly
    return replace(forest, mean=mean.astype(np.float16), covariance=covariance.astype(np.float32))


def search_grid(d_search: int, step: int) -> Ints:
    """(positions, 2) offsets: the multiples of `step` within ±d_search, row after row."""
    along = np.arange(-(d_search // step), d_search // step + 1) * step
    return np.stack(np.meshgrid(along, along), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Group:
    """Some points' forests, ready to be walked together."""

    points: slice
    table: WalkTable
    mean: Floats  # (leaves, 2)
    covariance: Floats
    landing: Ints  # (leaves,) a unit vote's cell in a flat accumulator, counted from its patch's


@dataclass(frozen=True)
class Voters:
    stage: Stage
    frame: Frame
    pool: Ints
    forests: Forests  # one a point

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        stage, offsets = self.stage, feature_offsets(self.pool, self.frame.shape)
        size = max(_WALKERS_A_GROUP // (stage.n_trees * len(search_grid(stage.d_search, stage.step))), 1)
        size = min(size, MAX_PACKED_NODES // (2 * int(self.forests.n_splits.max()) + stage.n_trees))
        groups = []
        for first in range(0, len(self.forests), size):
            last = min(first + size, len(self.forests))
            table = pack([self.forests.span(point, point + 1) for point in range(first, last)], offsets)
            leaves = self.forests.span(first, last)
            # A quarter of all means are halves: rounding them up, not to even, would shift every point.
            x, y = np.rint(-leaves.mean.astype(np.float32)).T
            landing = (y * (2 * stage.vote_radius + 1) + x).astype(np.int16)
            groups.append(Group(slice(first, last), table, leaves.mean, leaves.covariance, landing))
        return tuple(groups)


def reach_leaves(voters: Voters, reference: Ints, centres: Ints) -> Iterator[tuple[Group, Ints]]:
    """Each group, with the leaves that its patches reach: (points, trees, positions).

    centres: (n, positions, 2) pixels of the reference image.
    """
    stage = voters.stage
    values = response_maps(reference, haar_kinds(stage.cells, stage.w_patch))
    corners = centres - stage.w_patch // 2
    places = corners[..., 1] * (reference.shape[1] + 1) + corners[..., 0]
    for group in voters.groups:
        nodes = np.repeat(group.table.roots, places.shape[1])
        positions = np.repeat(places[group.points], stage.n_trees, axis=0).ravel()
        yield group, walk(group.table, values, nodes, positions).reshape(*group.table.roots.shape, -1)
