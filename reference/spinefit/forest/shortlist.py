"""Cheap ways to rule out most of a node's features. They save time and never change the best split."""

from functools import cache

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.forest.cost import TIE, group_cost, log_determinant
from spinefit.forest.settings import TreeSettings

SMALL_NODE = 8


def shortlist(values: Ints, moments: Floats, settings: TreeSettings) -> tuple[Ints, Ints]:
    """Sorted (node, feature) pairs, at least one a node, among which the best split lies.

    The arguments are those of `best_splits`.
    """
    if values.shape[1] <= SMALL_NODE:
        return np.arange(len(values)), _best_by_subsets(values, moments, settings)
    node, feature = np.nonzero(_survive_bounds(values, moments, settings))
    return node, feature


def block_length(samples: int) -> int:
    """How many sorted samples one bound covers. A node's padded size is a multiple of it."""
    return 1 if samples <= SMALL_NODE else 2 ** min(((samples - 1).bit_length() - 2) // 2, 5)


@cache
def _subsets(samples: int) -> Floats:
    """(samples, 2**samples): column m has a 1 for each bit of m."""
    return np.asarray((np.arange(2**samples) >> np.arange(samples)[:, None]) & 1, np.float64)


def _best_by_subsets(values: Ints, moments: Floats, settings: TreeSettings) -> Ints:
    """A small node has fewer subsets than thresholds, so cost each subset once and look the thresholds up."""
    nodes, samples, _ = values.shape
    groups = (moments.reshape(-1, samples) @ _subsets(samples)).reshape(6, nodes, -1)
    costs = np.where(groups[0] >= settings.n_min, group_cost(groups, settings.epsilon), np.inf)
    costs = costs + costs[:, ::-1]  # the complement of subset m is 2**samples - 1 - m
    by_sample = np.ascontiguousarray(values.transpose(1, 0, 2))
    at_or_below = np.zeros(by_sample.shape, np.uint8)
    for sample in by_sample[::-1]:
        at_or_below += at_or_below
        at_or_below += (sample <= by_sample).view(np.uint8)
    least = costs.take(at_or_below + (np.arange(nodes)[:, None] << samples), mode="wrap").min(axis=0)
    return np.asarray((least <= least.min(axis=1, keepdims=True) + TIE * groups[0, :, -1:]).argmax(axis=1))


def _survive_bounds(values: Ints, moments: Floats, settings: TreeSettings) -> Ints:
    """(nodes, features): whether a feature might beat the best split found at the ends of blocks.

    Adding samples never shrinks a scatter matrix, so a group that grows from n to m samples keeps
    log|Σ + εI| above its old value less 2 log(m / n). That bounds Eq. 3 within a block by a concave function
    of the left count, whose least value is at one of the block's ends.
    """
    nodes, samples, _ = values.shape
    block, epsilon = block_length(samples), settings.epsilon
    # A key holds a value above its sample's row, so one fast sort orders both.
    keys = values.transpose(0, 2, 1).astype(np.int32, order="C")
    keys <<= 16
    keys |= np.arange(nodes * samples, dtype=np.int32).reshape(nodes, 1, samples)
    keys.sort(axis=2)
    left = _moments_at_block_ends(keys, moments, block)
    right = left[:, -1:] - left
    n_left, n_right = left[0], right[0]
    log_left, log_right = log_determinant(left, epsilon), log_determinant(right, epsilon)
    cost_left, cost_right = n_left * log_left, n_right * log_right

    by_block = keys.transpose(2, 0, 1)
    distinct = by_block[block - 1 : -1 : block] >> 16 != by_block[block::block] >> 16
    allowed = distinct & (np.minimum(n_left[1:-1], n_right[1:-1]) >= settings.n_min)
    reached = np.where(allowed, cost_left[1:-1] + cost_right[1:-1], np.inf).min(axis=(0, 2))

    floor = 2 * float(np.log(epsilon))
    growth_left, growth_right = (2 * np.log(np.maximum(n, 1)) for n in (n_left, n_right))
    at_start = cost_left[:-1] + n_right[:-1] * (log_right[1:] + growth_right[1:] - growth_right[:-1])
    at_end = cost_right[1:] + n_left[1:] * (log_left[:-1] + growth_left[:-1] - growth_left[1:])
    # Next to an empty group, εI is the better bound.
    at_end[0] = cost_right[1] + n_left[1] * floor
    at_start[-1] = cost_left[-2] + n_right[-2] * floor
    bound = np.minimum(at_start, at_end).min(axis=0)

    count, squares = left[0, -1, :, 0], left[3, -1, :, 0] + left[5, -1, :, 0]
    rounding = 32 * np.finfo(left.dtype).eps * (squares / epsilon + 32 * count) + TIE * count
    return np.asarray(bound <= (reached + rounding)[:, None])


def _moments_at_block_ends(keys: Ints, moments: Floats, block: int) -> Floats:
    """Running moments before the first block and after each: (6, blocks + 1, nodes, features)."""
    nodes, features, samples = keys.shape
    # float32 is twice as fast, and exact while sums stay below 2**24. A row of eight moves as one unit.
    exact = np.float32 if moments[[0, 3, 5]].sum(axis=2).max() < 2**24 else np.float64
    rows = np.zeros((nodes * samples, 8), exact)
    rows[:, :6] = moments.reshape(6, -1).T
    order = (keys & 0xFFFF).reshape(nodes, features, -1, block).transpose(3, 2, 0, 1)
    sums = np.zeros((samples // block + 1, nodes, features, 8), exact)
    for within_block in order:
        sums[1:] += rows.take(within_block, axis=0, mode="wrap")
    for end in range(2, len(sums)):  # far faster than cumsum along a first axis
        sums[end] += sums[end - 1]
    return np.ascontiguousarray(np.moveaxis(sums[..., :6], 3, 0))
