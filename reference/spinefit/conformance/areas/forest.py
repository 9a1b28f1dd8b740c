"""The cost of Eq. 3, and growing and walking trees."""

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.clm import training
from spinefit.clm.stage import Stage
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.trees import Tree, nodes_in_order, to_forest, to_trees
from spinefit.conformance.wire import Plain
from spinefit.forest import cost, growing
from spinefit.forest.splitting import best_splits
from spinefit.forest.trees import TreeSettings, find_leaves
from spinefit.random import Keys

AREA = Area("forest", "rfrv-clm")


def _moments(targets: Ints) -> Floats:
    return cost.moments_of(targets, np.ones(len(targets), int))


@AREA.operation("Eq. 3", float32=SINGLE)
def group_cost(targets: Ints, epsilon: float) -> Plain:
    moments = _moments(targets).sum(axis=1)
    return {"covariance": cost.covariance(moments, epsilon), "cost": cost.group_cost(moments, epsilon)}


@AREA.operation("Eq. 3", float32=SINGLE)
def split_cost(left: Ints, right: Ints, epsilon: float) -> Plain:
    on_left, on_right = _moments(left).sum(axis=1), _moments(right).sum(axis=1)
    return {"cost": cost.split_cost(on_left, on_left + on_right, epsilon)}


@AREA.operation("Eq. 3", EXACT, rounds_reals=True)
def best_split(features: Ints, targets: Ints, n_min: int, epsilon: float) -> Plain:
    settings = TreeSettings(features.shape[1], n_min, epsilon=epsilon)
    (found,), (feature,), (threshold,) = best_splits(
        features[None].astype(np.int16), _moments(targets)[:, None], settings
    )
    if not found:
        return dict.fromkeys(("feature", "threshold", "left"))
    return {
        "feature": feature,
        "threshold": threshold,
        "left": np.flatnonzero(features[:, feature] < threshold),
    }


@AREA.operation("Section 2", EXACT)
def bootstrap(key: Keys, count: int) -> Plain:
    return {"rows": growing.bootstrap(key, count)}


@AREA.operation("Section 2", EXACT)
def first_features(key: Keys, paths: Keys, n_pool: int) -> Plain:
    return {"firsts": growing.first_feature(key, paths, n_pool)}


@AREA.operation("Eq. 3", float32=SINGLE)
def grow_tree(
    features: Ints, targets: Ints, rows: Ints, firsts: dict[str, int], settings: TreeSettings
) -> Plain:
    def frozen(_keys: Keys, paths: Keys, _pool: int) -> Ints:
        return np.array([firsts.get(str(path), 0) for path in paths.tolist()])

    forest = growing.grow_forest(features, targets, [rows], np.zeros(1, np.uint64), settings, frozen)
    return vars(to_trees(forest)[0])


@AREA.operation("Section 2", EXACT)
def walk_tree(splits: dict[str, list[int]], features: Ints) -> Plain:
    trees = [Tree(splits)]
    paths = [path for _, path in nodes_in_order(trees) if path not in splits]
    return {"leaves": [paths[leaf] for leaf in find_leaves(to_forest(trees), features)[0]]}


@AREA.operation("Section 2", 1e-6)  # covariances are stored in single precision
def train_forest(
    patches: Ints, targets: Ints, pool: Ints, stage: Stage, bootstrap_keys: Keys, split_keys: Keys
) -> Plain:
    return {
        "trees": to_trees(training.train_forest(patches, targets, pool, stage, bootstrap_keys, split_keys))
    }
