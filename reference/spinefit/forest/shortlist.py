"""Cheap ways to rule out most of a node's features. They save time and never change the best split."""

from functools import cache

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.forest.cost import TIE, group_cost, log_determinant
from spinefit.forest.trees import TreeSettings

SMALL_NODE = 12  # the most samples for which every subset may be costed
FINENESS = (3, 12)  # of each round of bounds: finer blocks cost more and rule out more


def shortlist(values: Ints, moments: Floats, settings: TreeSettings) -> tuple[Ints, Ints]:
    """Sorted (node, feature) pairs, at least one for each node, among which the best split lies.

    The arguments are those of `best_splits`.
    """
    nodes, samples, features = values.shape
    if samples <= SMALL_NODE and 2**samples <= max(samples * features // 3 * 2, 64):
        return np.arange(nodes), _best_by_subsets(values, moments, settings)
    # A key has the value in its high bits and the sample's row in its low ones, so one sort orders both.
    keys = values.transpose(0, 2, 1).astype(np.int32, order="C")
    keys <<= 16
    keys |= np.arange(nodes * samples, dtype=np.int32).reshape(nodes, 1, samples)
    keys = keys.reshape(-1, samples)
    keys.sort(axis=1)
    # float32 is twice as fast, and exact while sums stay below 2**24. Rows of eight are gathered faster.
    narrow = moments.sum(axis=2).max() < 2**24 and (moments[3] + moments[5]).max() < 2**20 * settings.epsilon
    rows: Floats = np.zeros((nodes * samples, 8), np.float32 if narrow else np.float64)
    rows[:, :6] = moments.reshape(6, -1).T
    pairs = np.arange(nodes * features)
    for fineness in FINENESS:
        if len(pairs) > 4 * nodes:
            lengths = _block_lengths(samples, fineness)
            surviving = _survive_bounds(keys.T, pairs // features, rows, lengths, settings)
            pairs, keys = pairs[surviving], keys[surviving]
    node, feature = np.divmod(pairs, features)
    return node, feature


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
    at_or_below = np.zeros(by_sample.shape, np.min_scalar_type(2**samples - 1))
    for sample in by_sample[::-1]:
        at_or_below += at_or_below
        at_or_below += (sample <= by_sample).view(np.uint8)
    least = costs.take(at_or_below + (np.arange(nodes)[:, None] << samples), mode="wrap").min(axis=0)
    return np.asarray((least <= least.min(axis=1, keepdims=True) + TIE * groups[0, :, -1:]).argmax(axis=1))


def _survive_bounds(keys: Ints, node: Ints, rows: Floats, lengths: Ints, settings: TreeSettings) -> Bools:
    """Whether each feature might beat its node's best split between blocks. keys: (samples, pairs)."""
    sums = _running_moments(keys, rows, lengths)
    left, total = sums[:, :-1], sums[:, -1:]
    right = total - left
    log_left, log_right = (log_determinant(side, settings.epsilon) for side in (left, right))

    ends = np.cumsum(lengths)[:-1]
    allowed = keys[ends - 1] | 0xFFFF < keys[ends]
    allowed &= np.minimum(left[0], right[0]) >= settings.n_min
    bound = np.where(allowed, left[0] * log_left + right[0] * log_right, np.inf).min(axis=0)
    reached = np.minimum.reduceat(bound, np.flatnonzero(np.diff(node, prepend=-1)))[node]
    if len(long := np.flatnonzero(lengths > 1)):  # blocks of one sample hide no threshold
        inner = slice(long[0] - 1, long[-1] + 1)
        within = _least_within_blocks(left[0, inner], log_left[inner], right[0, inner], log_right[inner])
        bound = np.minimum(bound, within)
    count, squares = total[0, 0], total[3, 0] + total[5, 0]
    rounding = 16 * np.finfo(sums.dtype).eps * (squares / settings.epsilon + 32 * count)
    return np.asarray(bound <= reached + rounding + TIE * count)


def _least_within_blocks(n_left: Floats, log_left: Floats, n_right: Floats, log_right: Floats) -> Floats:
    """A lower bound on Eq. 3 between successive block ends, given each end's counts and log|Σ + εI|.

    Adding samples never shrinks a scatter matrix, so a group that grows from n to m samples keeps
    log|Σ + εI| above its old value less 2 log(m / n). Within a block, that bound is concave in the left
    count, so it is least at one of the block's ends.
    """
    left_loss, right_loss = (2 * np.diff(np.log(np.maximum(n, 1)), axis=0) for n in (n_left, n_right))
    at_start = n_left[:-1] * log_left[:-1] + n_right[:-1] * (log_right[1:] + right_loss)
    at_end = n_left[1:] * (log_left[:-1] - left_loss) + n_right[1:] * log_right[1:]
    return np.asarray(np.minimum(at_start, at_end).min(axis=0))


@cache
def _block_lengths(samples: int, fineness: int) -> Ints:
    """Symmetric lengths that sum to `samples`: single samples at the ends, where the bound is loose."""
    longest, rising, covered = max(int(samples**0.5 / fineness), 1), [], 0
    while 2 * (covered + (length := min(max(covered // fineness, 1), longest))) <= samples:
        rising.append(length)
        covered += length
    rest = samples - 2 * covered
    middle = [rest] if rest <= length else [length, rest - length]
    ordered = sorted(2 * rising + [length for length in middle if length])
    return np.array(ordered[::2] + ordered[1::2][::-1])


def _running_moments(keys: Ints, rows: Floats, lengths: Ints) -> Floats:
    """Moments up to the end of each block: (6, blocks, pairs)."""
    starts = np.cumsum(lengths) - lengths
    sums = rows.take(keys[starts] & 0xFFFF, axis=0, mode="wrap")
    for within in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > within)
        sums[longer[0] : longer[-1] + 1] += rows.take(keys[starts[longer] + within] & 0xFFFF, 0, mode="wrap")
    for end in range(1, len(sums)):  # far faster than cumsum along a first axis
        sums[end] += sums[end - 1]
    return np.ascontiguousarray(np.moveaxis(sums[..., :6], 2, 0))
