"""The forests of one stage, a forest a point: which leaves an image's patches reach."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.clm.frame import Frame
from spinefit.clm.haar import feature_offsets, haar_kinds, response_maps
from spinefit.clm.stage import Stage
from spinefit.forest.trees import MAX_OFFSET, MAX_PACKED_NODES, Forests, WalkTable, pack, walk

MAX_FRAME_PIXELS = 2_000_000  # in one reference image, so that its response maps fit in memory
_WALKERS_PER_GROUP = 28_000  # enough to hide numpy's call overhead, and few enough to stay in cache


def can_search(frame: Frame, stage: Stage) -> bool:
    """Whether the frame's response maps fit memory, and their offsets fit the walk's packed nodes."""
    rows, columns = frame.shape
    values = (rows + 1) * (columns + 1) * len(haar_kinds(stage.cells, stage.w_patch))
    return rows * columns <= MAX_FRAME_PIXELS and values <= MAX_OFFSET


def vote_weights(covariance: Floats) -> Floats:
    """|S_d|^(-1/2) of (..., 3) covariances xx, xy, yy (VOTE-WEIGHTED)."""
    xx, xy, yy = np.moveaxis(covariance.astype(np.float64), -1, 0)
    return np.asarray(1 / np.sqrt(xx * yy - xy * xy))


@cache
def search_grid(d_search: int, step: int) -> Ints:
    """(positions, 2) multiples of `step` within ±d_search, row after row (VOTE-GRID, VOTE-STEP)."""
    along = np.arange(-(d_search // step), d_search // step + 1) * step
    return np.stack(np.meshgrid(along, along), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class ForestGroup:
    """Some points' forests, ready to be walked together."""

    points: slice
    table: WalkTable
    mean: Floats  # (leaves, 2)
    covariance: Floats
    landing: Ints  # (leaves,) a unit vote's cell in a flat accumulator, counted from its patch's
    weight: Floats | None  # (leaves,) of a weighted vote


@dataclass(frozen=True)
class Voters:
    """A trained stage: a forest for each point, and the frame and features that they see."""

    stage: Stage
    frame: Frame
    pool: Ints
    forests: Forests  # one a point

    @cached_property
    def groups(self) -> tuple[ForestGroup, ...]:
        stage, offsets = self.stage, feature_offsets(self.pool, self.frame.shape)
        size = max(_WALKERS_PER_GROUP // (stage.n_trees * len(search_grid(stage.d_search, stage.step))), 1)
        size = min(size, MAX_PACKED_NODES // (2 * int(self.forests.n_splits.max()) + stage.n_trees))
        groups = []
        for first in range(0, len(self.forests), size):
            last = min(first + size, len(self.forests))
            table = pack([self.forests.span(point, point + 1) for point in range(first, last)], offsets)
            leaves = self.forests.span(first, last)
            # VOTE-HALVES: a quarter of all means are halves, so rounding them up would shift every point.
            x, y = np.rint(-leaves.mean.astype(np.float32)).T
            landing = (y * (2 * stage.vote_radius + 1) + x).astype(np.int16)
            weight = vote_weights(leaves.covariance) if stage.voting == "weighted" else None
            groups.append(
                ForestGroup(slice(first, last), table, leaves.mean, leaves.covariance, landing, weight)
            )
        return tuple(groups)


def reach_leaves(voters: Voters, references: Ints, centres: Ints) -> Iterator[tuple[ForestGroup, Ints]]:
    """Each group, with the leaves that its patches reach: (points, trees, images, positions).

    references: (images, rows, columns). centres: (images, n, positions, 2) pixels of those.
    All the images' patches go down a tree together, while its nodes are in cache.
    """
    stage = voters.stage
    values = response_maps(references, haar_kinds(stage.cells, stage.w_patch))
    corners = centres - stage.w_patch // 2
    places = corners[..., 1] * (references.shape[2] + 1) + corners[..., 0]
    places = (places + values.shape[1] * np.arange(len(values))[:, None, None]).transpose(1, 0, 2)
    for group in voters.groups:
        shape = (*group.table.roots.shape, *places.shape[1:])
        nodes = np.repeat(group.table.roots, places[0].size)
        positions = np.broadcast_to(places[group.points, None], shape).ravel()
        yield group, walk(group.table, values.ravel(), nodes, positions).reshape(shape)
