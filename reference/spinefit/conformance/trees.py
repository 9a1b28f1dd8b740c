"""Trees on the wire: nodes are named by path, so that no order of storage is assumed."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spinefit.forest.trees import Forest, Forests


@dataclass(frozen=True)
class Tree:
    splits: dict[str, list[int]]  # feature and threshold
    means: dict[str, list[float]] = field(default_factory=dict)
    covariances: dict[str, list[float]] = field(default_factory=dict)  # empty where no vote needs them


def to_trees(forest: Forest) -> list[Tree]:
    trees = [Tree({}) for _ in range(forest.n_trees)]
    tests = zip(forest.feature.tolist(), forest.threshold.tolist(), strict=True)
    means, covariances = iter(forest.mean.tolist()), iter(forest.covariance.tolist())
    waiting = deque((tree, 1) for tree in trees)
    for is_split in forest.is_split:
        tree, path = waiting.popleft()
        if is_split:
            tree.splits[str(path)] = list(next(tests))
            waiting += [(tree, 2 * path), (tree, 2 * path + 1)]
        else:
            tree.means[str(path)] = next(means)
            if len(forest.covariance):
                tree.covariances[str(path)] = next(covariances)
    return trees


def nodes_in_order(trees: Sequence[Tree]) -> Iterator[tuple[Tree, str]]:
    """Each node's tree and path, in the order of a `Forest`."""
    waiting = deque((tree, 1) for tree in trees)
    while waiting:
        tree, path = waiting.popleft()
        yield tree, str(path)
        if str(path) in tree.splits:
            waiting += [(tree, 2 * path), (tree, 2 * path + 1)]


def to_forest(trees: Sequence[Tree]) -> Forest:
    nodes = list(nodes_in_order(trees))
    tests = np.array([tree.splits[path] for tree, path in nodes if path in tree.splits], np.intp)
    leaves = [(tree, path) for tree, path in nodes if path not in tree.splits]
    feature, threshold = tests.reshape(-1, 2).T
    return Forest(
        np.array([path in tree.splits for tree, path in nodes]),
        feature,
        threshold,
        np.array([tree.means.get(path, (0, 0)) for tree, path in leaves], float),
        np.array([tree.covariances[path] for tree, path in leaves if tree.covariances], float).reshape(-1, 3),
    )


def to_forests(forests: Sequence[Sequence[Tree]]) -> Forests:
    return Forests.join([to_forest(trees) for trees in forests])
