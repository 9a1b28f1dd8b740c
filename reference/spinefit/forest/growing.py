"""Grow all the trees of a forest together, a depth at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit import random
from spinefit.arrays import Bools, Floats, Ints
from spinefit.forest.cost import covariance, moments_of
from spinefit.forest.splitting import best_splits, random_splits
from spinefit.forest.trees import MAX_FEATURE, MAX_TREE_SAMPLES, Forest, TreeSettings

_VALUES_PER_BATCH = 150_000  # enough to hide numpy's call overhead, and few enough to stay in cache


@dataclass(frozen=True)
class _Nodes:
    """All trees' nodes at one depth. Their samples lie end to end, so that a node's sums are one slice."""

    sizes: Ints  # (nodes,) how many distinct samples each has
    keys: random.Keys  # (nodes,) of each node's tree
    paths: random.Keys  # (nodes,) 1 for a root, and 2k and 2k + 1 for the children of k
    rows: Ints  # (samples,) of the table of features
    moments: Floats  # (6, samples) of the targets, weighted by how often the bootstrap drew them

    @property
    def starts(self) -> Ints:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)


@dataclass(frozen=True)
class _Splits:
    """The decision at each of some nodes. A leaf's feature and threshold mean nothing."""

    is_split: Bools
    feature: Ints
    threshold: Ints


def bootstrap(key: random.Keys, count: int) -> Ints:
    """`count` draws, with replacement, from 0 to count - 1 (TREE-BOOTSTRAP): (..., count)."""
    return random.integers(key[..., None], np.arange(count), count)


def first_feature(key: random.Keys, path: random.Keys, pool: int) -> Ints:
    """A node tries n_feat features of the pool from this one on, wrapping round (TREE-RUN).

    The pool is in random order, so such a run is a random subset. It is also one slice of memory.
    """
    return random.integers(key, path, pool)


def grow_forest(
    features: Ints,
    targets: Ints,
    samples: Sequence[Ints] | Ints,
    keys: random.Keys,
    settings: TreeSettings,
    draw_first: Callable[[random.Keys, random.Keys, int], Ints] = first_feature,
) -> Forest:
    """Greedy regression trees that minimise Eq. 3 at every node, down to `max_depth` (TREE-DEPTH).

    features: (samples, pool) whole numbers within ±MAX_FEATURE. targets: (samples, 2) whole numbers.
    samples: for each tree, the rows that it learns from; repeats count. keys: (trees,).
    draw_first: lets a conformance case supply frozen draws.
    """
    runs, pool = _feature_runs(features, settings.n_feat), features.shape[1]
    nodes = _roots(samples, targets, keys)
    depths: list[_Splits] = []
    leaf_moments = []
    while len(nodes.sizes):
        totals = np.add.reduceat(nodes.moments, nodes.starts, axis=1)
        may_split = _may_split(totals, settings) & (len(depths) < settings.max_depth)
        splits = _choose_splits(nodes, may_split, draw_first(nodes.keys, nodes.paths, pool), runs, settings)
        depths.append(splits)
        leaf_moments.append(totals[:, ~splits.is_split])
        nodes = _children(nodes, splits, runs)
    return _as_forest(depths, np.concatenate(leaf_moments, axis=1), pool, settings.epsilon)


def _feature_runs(features: Ints, n_feat: int) -> Ints:
    """A view, (samples + 1, pool, n_feat), of every run of the pool. The last sample is the padding."""
    if features.dtype.kind not in "iu" or features.max() > MAX_FEATURE or features.min() < -MAX_FEATURE:
        raise ValueError(f"features must be whole numbers within ±{MAX_FEATURE}")
    samples, pool = features.shape
    n_feat = min(n_feat, pool)
    wrapped = np.full((samples + 1, pool + n_feat - 1), MAX_FEATURE + 1, np.int16)
    wrapped[:-1, :pool], wrapped[:-1, pool:] = features, features[:, : n_feat - 1]
    return sliding_window_view(wrapped, n_feat, axis=1)


def _roots(samples: Sequence[Ints] | Ints, targets: Ints, keys: random.Keys) -> _Nodes:
    """A node a tree. A row that was drawn several times is kept once, with that count as its weight."""
    tree, count = np.repeat(np.arange(len(samples)), [len(drawn) for drawn in samples]), len(targets)
    pairs, weights = np.unique(tree * count + np.concatenate(list(samples)), return_counts=True)
    sizes, rows = np.bincount(pairs // count, minlength=len(samples)), pairs % count
    if not 0 < sizes.min() <= sizes.max() <= MAX_TREE_SAMPLES:
        raise ValueError(f"a tree needs 1 to {MAX_TREE_SAMPLES} distinct samples")
    return _Nodes(sizes, keys, np.ones(len(sizes), np.uint64), rows, moments_of(targets[rows], weights))


def _may_split(totals: Floats, settings: TreeSettings) -> Bools:
    """Nodes with samples enough for two leaves, whose targets are not all the same (TREE-PURE)."""
    count, x, y, xx, _, yy = totals
    return np.asarray((count >= 2 * settings.n_min) & (count * (xx + yy) > x * x + y * y))


def _choose_splits(
    nodes: _Nodes, may_split: Bools, first: Ints, runs: Ints, settings: TreeSettings
) -> _Splits:
    """Each node's best split among the run of features from `first` (TREE-NO-SPLIT, TREE-NO-GAIN)."""
    splits, starts = _Splits(may_split.copy(), first.copy(), np.zeros(len(first), np.int16)), nodes.starts
    split = best_splits if settings.splitter == "best" else random_splits
    whole_runs = runs.view(f"V{runs[0, 0].nbytes}")[..., 0]  # as one item, a run is copied far sooner
    for batch, width in _batches(np.flatnonzero(may_split), nodes.sizes, runs.shape[2]):
        real = np.arange(width) < nodes.sizes[batch, None]  # the rest is padding
        members = np.where(real, starts[batch, None] + np.arange(width), 0)
        rows = np.where(real, nodes.rows[members], -1)
        values = whole_runs[rows, first[batch, None]][..., None].view(np.int16)
        found, best, threshold = split(values, nodes.moments.take(members, axis=1) * real, settings)
        splits.is_split[batch], splits.threshold[batch] = found, threshold
        splits.feature[batch] = (first[batch] + best) % runs.shape[1]
    return splits


def _batches(nodes: Ints, sizes: Ints, n_feat: int) -> Iterator[tuple[Ints, int]]:
    """Nodes of like size, and the size that they are all padded to."""
    nodes = nodes[np.argsort(sizes[nodes], kind="stable")]
    ascending, end = sizes[nodes], len(nodes)
    while end:
        width = int(ascending[end - 1])
        most = max(min(_VALUES_PER_BATCH // n_feat, MAX_TREE_SAMPLES) // width, 1)
        start = max(end - most, int(np.searchsorted(ascending, 0.7 * width)))
        yield nodes[start:end], width
        end = start


def _children(nodes: _Nodes, splits: _Splits, runs: Ints) -> _Nodes:
    """The next depth: each split node's samples, parted by its test (TREE-SPLIT-COST)."""
    parent = np.repeat(np.arange(len(nodes.sizes)), nodes.sizes)
    going = np.flatnonzero(splits.is_split[parent])
    parent = parent[going]
    goes_right = runs[nodes.rows[going], splits.feature[parent], 0] >= splits.threshold[parent]
    child = 2 * (np.cumsum(splits.is_split) - 1)[parent] + goes_right
    going = going[np.argsort(child, kind="stable")]
    keys = np.repeat(nodes.keys[splits.is_split], 2)
    paths = (np.uint64(2) * nodes.paths[splits.is_split, None] + np.arange(2, dtype=np.uint64)).ravel()
    return _Nodes(np.bincount(child), keys, paths, nodes.rows[going], nodes.moments.take(going, axis=1))


def _as_forest(depths: Sequence[_Splits], leaf_moments: Floats, pool: int, epsilon: float) -> Forest:
    """The nodes depth after depth, and each leaf's mean and covariance (TREE-LEAF)."""
    is_split = np.concatenate([depth.is_split for depth in depths])
    feature = np.concatenate([depth.feature for depth in depths])[is_split]
    threshold = np.concatenate([depth.threshold for depth in depths])[is_split]
    mean = np.ascontiguousarray((leaf_moments[1:3] / leaf_moments[0]).T)
    spread = np.stack(covariance(leaf_moments, epsilon), axis=1)
    return Forest(is_split, feature.astype(np.min_scalar_type(pool)), threshold, mean, spread)
