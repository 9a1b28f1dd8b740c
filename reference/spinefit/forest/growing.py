"""Grow all the trees of a forest together, a depth at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit import random
from spinefit.arrays import Bools, Floats, Ints
from spinefit.forest.cost import covariance, moments_of
from spinefit.forest.settings import MAX_FEATURE, MAX_TREE_SAMPLES, TreeSettings
from spinefit.forest.splitting import best_splits
from spinefit.forest.trees import Forest

_VALUES_A_BATCH = 150_000  # enough to hide numpy's call overhead, and few enough to stay in cache


def bootstrap(key: random.Keys, count: int) -> Ints:
    """`count` draws, with replacement, from 0 to count - 1. key: (...,). Returns (..., count)."""
    return random.integers(key[..., None], np.arange(count), count)


def first_feature(key: random.Keys, path: random.Keys, pool: int) -> Ints:
    """A node tries n_feat features of the pool from this one on, wrapping round.

    The pool is in random order, so a run of it is a random subset, and one that is read at a stroke.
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
    """Greedy regression trees that minimise Eq. 3 at every node.

    features: (samples, pool) whole numbers within ±MAX_FEATURE. targets: (samples, 2) whole numbers.
    samples: for each tree, the rows that it learns from; repeats count. keys: (trees,).
    draw_first: lets a conformance case supply frozen draws.
    """
    if features.dtype.kind not in "iu" or features.max() > MAX_FEATURE or features.min() < -MAX_FEATURE:
        raise ValueError(f"features must be whole numbers within ±{MAX_FEATURE}")
    pool = features.shape[1]
    runs = _feature_runs(features, min(settings.n_feat, pool))
    rows, weights, sizes = _distinct_rows(samples, len(features))
    moments = moments_of(targets[rows], weights)
    paths: random.Keys = np.ones(len(sizes), np.uint64)
    depths: list[tuple[Bools, Ints, Ints, Floats]] = []
    while len(sizes):
        starts = np.cumsum(sizes) - sizes
        totals = np.add.reduceat(moments, starts, axis=1)
        is_split = _may_split(totals, settings) & (len(depths) < settings.max_depth)
        feature, threshold = draw_first(keys, paths, pool), np.zeros(len(sizes), np.int16)
        for nodes, width in _batches(np.flatnonzero(is_split), sizes, runs.shape[2]):
            real = np.arange(width) < sizes[nodes, None]
            members = np.where(real, starts[nodes, None] + np.arange(width), 0)
            values = runs[np.where(real, rows[members], -1), feature[nodes, None]]
            is_split[nodes], best, threshold[nodes] = best_splits(
                values, moments[:, members] * real, settings
            )
            feature[nodes] = (feature[nodes] + best) % pool
        depths.append((is_split, feature[is_split], threshold[is_split], totals[:, ~is_split]))

        node = np.repeat(np.arange(len(sizes)), sizes)
        going = np.flatnonzero(is_split[node])
        node = node[going]
        child = 2 * (np.cumsum(is_split) - 1)[node] + (runs[rows[going], feature[node], 0] >= threshold[node])
        going = going[np.argsort(child, kind="stable")]
        rows, moments, sizes = rows[going], moments.take(going, axis=1), np.bincount(child)
        keys = np.repeat(keys[is_split], 2)
        paths = (np.uint64(2) * paths[is_split, None] + np.arange(2, dtype=np.uint64)).ravel()

    is_split, feature, threshold, leaves = (
        np.concatenate(part, axis=-1) for part in zip(*depths, strict=True)
    )
    spread = np.stack(covariance(leaves, settings.epsilon), axis=1)
    mean = np.ascontiguousarray((leaves[1:3] / leaves[0]).T)
    return Forest(is_split, feature.astype(np.min_scalar_type(pool)), threshold, mean, spread)


def _feature_runs(features: Ints, n_feat: int) -> Ints:
    """A view, (samples + 1, pool, n_feat), of every run of the pool. The last sample is the padding."""
    samples, pool = features.shape
    wrapped = np.full((samples + 1, pool + n_feat - 1), MAX_FEATURE + 1, np.int16)
    wrapped[:-1, :pool], wrapped[:-1, pool:] = features, features[:, : n_feat - 1]
    return sliding_window_view(wrapped, n_feat, axis=1)


def _distinct_rows(samples: Sequence[Ints] | Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """The trees' distinct rows, tree after tree; how often each was drawn; and how many each tree has."""
    tree = np.repeat(np.arange(len(samples)), [len(drawn) for drawn in samples])
    pairs, weights = np.unique(tree * count + np.concatenate(list(samples)), return_counts=True)
    sizes = np.bincount(pairs // count, minlength=len(samples))
    if not 0 < sizes.min() <= sizes.max() <= MAX_TREE_SAMPLES:
        raise ValueError(f"a tree needs 1 to {MAX_TREE_SAMPLES} distinct samples")
    return pairs % count, weights, sizes


def _may_split(totals: Floats, settings: TreeSettings) -> Bools:
    """Nodes with samples enough for two leaves, whose targets are not all the same."""
    count, x, y, xx, _, yy = totals
    return np.asarray((count >= 2 * settings.n_min) & (count * (xx + yy) > x * x + y * y))


def _batches(nodes: Ints, sizes: Ints, n_feat: int) -> Iterator[tuple[Ints, int]]:
    """Nodes of like size, and the size that they are all padded to."""
    nodes = nodes[np.argsort(sizes[nodes], kind="stable")]
    ascending, end = sizes[nodes], len(nodes)
    while end:
        width = int(ascending[end - 1])
        most = max(min(_VALUES_A_BATCH // n_feat, MAX_TREE_SAMPLES) // width, 1)
        start = max(end - most, int(np.searchsorted(ascending, 0.7 * width)))
        yield nodes[start:end], width
        end = start
