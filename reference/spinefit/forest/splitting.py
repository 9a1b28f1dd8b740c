"""The feature and threshold that minimise Eq. 3, for many nodes at once."""

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.forest.cost import TIE, split_cost
from spinefit.forest.shortlist import shortlist
from spinefit.forest.trees import TreeSettings


def best_splits(values: Ints, moments: Floats, settings: TreeSettings) -> tuple[Bools, Ints, Ints]:
    """For each node: whether it can be split, and the best split's feature and threshold (TREE-BEST).

    values: (nodes, samples, features) int16, in the order drawn. moments: (6, nodes, samples).
    Smaller nodes are padded with samples of no weight whose values exceed all others.
    Among tied splits the first feature wins, then the lowest threshold (TREE-TIES).
    Each side must keep n_min samples (TREE-LEAF-SIZE).
    """
    node, feature = shortlist(values, moments, settings)
    candidates = values[node, :, feature]
    order = np.argsort(candidates, axis=1, kind="stable")
    ordered = np.take_along_axis(candidates, order, axis=1)
    sums = moments.reshape(6, -1).take(order + node[:, None] * values.shape[1], axis=1).cumsum(axis=2)
    left, total = sums[..., :-1], sums[..., -1:]
    allowed = (ordered[:, :-1] < ordered[:, 1:]) & (np.minimum(left[0], total[0] - left[0]) >= settings.n_min)
    costs = np.where(allowed, split_cost(left, total, settings.epsilon), np.inf)

    firsts = np.searchsorted(node, np.arange(len(values)))
    least = np.minimum.reduceat(costs.min(axis=1), firsts)
    tied = np.flatnonzero(costs <= least[node, None] + TIE * total[0])
    row, below = np.divmod(tied[np.searchsorted(tied, firsts * costs.shape[1])], costs.shape[1])
    # TREE-THRESHOLD: midway, rounded up. For whole numbers, f < t and f < ceil(t) are the same test.
    threshold = (ordered[row, below].astype(np.int32) + ordered[row, below + 1] + 1) // 2
    return np.isfinite(least), feature[row], threshold


def random_splits(values: Ints, moments: Floats, settings: TreeSettings) -> tuple[Bools, Ints, Ints]:
    """Our quicker split, as in extremely randomised trees: each feature tries one threshold, with no sort.

    It takes and returns those of `best_splits`. A feature's threshold lies midway between its values at two
    samples. The samples are in random order, so evenly spaced ones serve as random draws (LEARN-SPLIT).
    """
    nodes, _, n_feat = values.shape
    node, feature = np.arange(nodes)[:, None], np.arange(n_feat)
    sizes = np.count_nonzero(moments[0], axis=1)[:, None]
    first = feature * sizes // n_feat
    thresholds = (values[node, first, feature] + values[node, (first + sizes // 2) % sizes, feature] + 1) >> 1
    total = moments.sum(axis=2, keepdims=True)
    real = np.float32 if total.max() < 2**24 else np.float64  # float32 is quicker, and exact for such sums
    goes_left = (values < thresholds[:, None]).astype(real)
    left = (moments.transpose(1, 0, 2).astype(real) @ goes_left).transpose(1, 0, 2).astype(float, order="C")
    allowed = np.minimum(left[0], total[0] - left[0]) >= settings.n_min
    costs = np.where(allowed, split_cost(left, total, settings.epsilon), np.inf)
    least = costs.min(axis=1, keepdims=True)
    best = (costs <= least + TIE * total[0]).argmax(axis=1)
    return np.isfinite(least[:, 0]), best, thresholds[node[:, 0], best]
