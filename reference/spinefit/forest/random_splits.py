"""Our quicker split, as in extremely randomised trees: each feature tries one threshold, with no sort."""

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.forest.cost import TIE, split_cost
from spinefit.forest.settings import TreeSettings


def random_splits(values: Ints, moments: Floats, settings: TreeSettings) -> tuple[Bools, Ints, Ints]:
    """For each node: whether it can be split, and the best split's feature and threshold.

    The arguments are those of `best_splits`. A feature's threshold lies midway between its values at two
    samples. The samples are in random order, so evenly spaced ones serve as random draws (LEARN-SPLIT).
    """
    nodes, _, n_feat = values.shape
    node, feature = np.arange(nodes)[:, None], np.arange(n_feat)
    sizes = np.count_nonzero(moments[0], axis=1)[:, None]
    first = feature * sizes // n_feat
    thresholds = (values[node, first, feature] + values[node, (first + sizes // 2) % sizes, feature] + 1) >> 1
    goes_left = (values < thresholds[:, None]).astype(np.float64)
    left = np.ascontiguousarray((moments.transpose(1, 0, 2) @ goes_left).transpose(1, 0, 2))
    total = moments.sum(axis=2, keepdims=True)
    allowed = np.minimum(left[0], total[0] - left[0]) >= settings.n_min
    costs = np.where(allowed, split_cost(left, total, settings.epsilon), np.inf)
    least = costs.min(axis=1, keepdims=True)
    best = (costs <= least + TIE * total[0]).argmax(axis=1)
    return np.isfinite(least[:, 0]), best, thresholds[node[:, 0], best]
