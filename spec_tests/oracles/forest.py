"""docs/spec/forest.md, a node at a time. A tree is a dict from path to Split or Leaf."""

import math
from collections import namedtuple
from itertools import pairwise

from spec_tests.oracles.generator import integer

Split = namedtuple("Split", "feature threshold")
Leaf = namedtuple("Leaf", "mean covariance")


def covariance(targets, epsilon):
    n, sum_x, sum_y = len(targets), sum(x for x, _ in targets), sum(y for _, y in targets)
    return (
        (n * sum(x * x for x, _ in targets) - sum_x * sum_x) / n**2 + epsilon,
        (n * sum(x * y for x, y in targets) - sum_x * sum_y) / n**2,
        (n * sum(y * y for _, y in targets) - sum_y * sum_y) / n**2 + epsilon,
    )


def cost(targets, epsilon):
    xx, xy, yy = covariance(targets, epsilon)
    return len(targets) * math.log(xx * yy - xy * xy)


def values_to_part(features, rows, tried, j, settings):
    """The pairs of values that feature number j has a threshold between: TREE-THRESHOLD or LEARN-SPLIT."""
    values = [features[row][tried[j]] for row in sorted(set(rows))]
    if settings.splitter == "best":
        return pairwise(sorted(set(values)))
    a = j * len(values) // len(tried)
    return [(values[a], values[(a + len(values) // 2) % len(values)])]


def best_split(features, targets, rows, tried, settings):
    splits = []
    for j, feature in enumerate(tried):
        for low, high in values_to_part(features, rows, tried, j, settings):
            threshold = math.ceil((low + high) / 2)
            left = [targets[row] for row in rows if features[row][feature] < threshold]
            right = [targets[row] for row in rows if features[row][feature] >= threshold]
            if min(len(left), len(right)) >= settings.n_min:
                total = cost(left, settings.epsilon) + cost(right, settings.epsilon)
                splits.append((total, Split(feature, threshold)))
    least = min((total for total, _ in splits), default=0)
    return next((split for total, split in splits if total <= least + 1e-9 * len(rows)), None)


def bootstrap(key, count):
    return [integer(key, j, count) for j in range(count)]


def grow(features, targets, rows, key, settings, path=1):
    own, pool, split = [tuple(targets[row]) for row in rows], len(features[0]), None
    if path.bit_length() - 1 < settings.max_depth and len(set(own)) > 1:
        tried = [(integer(key, path, pool) + j) % pool for j in range(min(settings.n_feat, pool))]
        split = best_split(features, targets, rows, tried, settings)
    if split is None:
        mean = tuple(sum(axis) / len(own) for axis in zip(*own, strict=True))
        return {path: Leaf(mean, covariance(own, settings.epsilon))}
    left = [row for row in rows if features[row][split.feature] < split.threshold]
    right = [row for row in rows if features[row][split.feature] >= split.threshold]
    return (
        {path: split}
        | grow(features, targets, left, key, settings, 2 * path)
        | grow(features, targets, right, key, settings, 2 * path + 1)
    )


def walk(tree, values):
    path = 1
    while isinstance(node := tree[path], Split):
        path = 2 * path + (values[node.feature] >= node.threshold)
    return node


def as_arrays(trees):
    """MODEL-NODES: the lists is_split, feature, threshold, mean and covariance."""
    order = sorted((path.bit_length(), number, path) for number, tree in enumerate(trees) for path in tree)
    nodes = [trees[number][path] for _, number, path in order]
    splits, leaves = ([node for node in nodes if isinstance(node, kind)] for kind in (Split, Leaf))
    return {
        "is_split": [isinstance(node, Split) for node in nodes],
        "feature": [split.feature for split in splits],
        "threshold": [split.threshold for split in splits],
        "mean": [leaf.mean for leaf in leaves],
        "covariance": [leaf.covariance for leaf in leaves],
    }
