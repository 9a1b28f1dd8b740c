"""The cost of Eq. 3, and growing and walking trees."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spinefit.arrays import Ints
from spinefit.conformance.cases import Case
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import answered, case, many_wholes, real_size, wholes
from tools.golden.sample_data import random_tree
from tools.golden.sample_real_size import CELLS, large_table, wrapped


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    yield from _splits()
    yield from _trees()


def _at_real_size() -> Iterator[Case]:
    moments = "Second moments, or their products with N, in 32 bits or in float32."
    for count in (3200, 60_000):
        yield real_size(
            f"group_cost/{count}",
            "spec",
            "TREE-COVARIANCE TREE-COST",
            moments,
            {"targets": many_wholes(1, count, 2, low=-20, high=62), "epsilon": 16.0},
        )
    sides = {
        "left": many_wholes(2, 1900, 2, low=-62, high=20),
        "right": many_wholes(3, 1300, 2, low=-9, high=62),
    }
    yield real_size(
        "split_cost", "spec", "TREE-SPLIT-COST TREE-COVARIANCE", moments, sides | {"epsilon": 16.0}
    )
    for name, table, catches in (
        ("samples", large_table(4, 3200, 30), f"{moments} Thresholds from a histogram."),
        ("features", large_table(9, 150, 1500), "A feature's index in 8 bits."),
    ):
        yield real_size(
            f"best_split/many-{name}",
            "spec",
            "TREE-BEST TREE-THRESHOLD",
            catches,
            table | {"n_min": 1, "epsilon": 16.0},
        )
    yield real_size(
        "bootstrap",
        "pipeline",
        "TREE-BOOTSTRAP",
        "A row held in a signed number of 16 bits.",
        {"key": "404", "count": 60_000},
    )
    table = large_table(11, 3200, 40, gain=12)
    growing = table | {"rows": many_wholes(14, 3200, high=3199), "settings": _settings(8, 1, 30, 16.0)}
    growing["firsts"] = dict(enumerate(wholes(15, 255, high=39), 1))
    yield real_size(
        "grow_tree",
        "spec",
        "TREE-DEPTH TREE-TIES TREE-THRESHOLD TREE-BEST",
        "A limit on depth or on nodes, or a midpoint whose division truncates below zero.",
        growing,
        needs_double=True,
    )
    yield real_size(
        "walk_tree",
        "paper",
        "TREE-WALK",
        "A limit on depth, or a narrow index of nodes.",
        {"splits": answered("grow_tree", "splits", **growing), "features": table["features"]},
    )
    stage = {
        "w_patch": 12,
        "cells": CELLS,
        "n_feat": 10,
        "n_min": 1,
        "max_depth": 30,
        "epsilon": 1.0,
        "voting": "gaussian",
    }
    pool = answered("haar_pool", "pool", key="12", cells=CELLS, w_patch=12, n_pool=600)
    samples = {"patches": many_wholes(16, 3200, 12, 12, high=4095), "targets": table["targets"], "pool": pool}
    yield real_size(
        "train_forest",
        "pipeline",
        "TREE-POINT TREE-RUN TREE-STORED-LEAF",
        "A limit on depth, nodes or samples, or a feature's index in 8 bits.",
        samples | {"stage": stage, "bootstrap_keys": ["1"], "split_keys": ["2"]},
    )


def _table(seed: int, samples: int, pool: int, coarseness: int = 1) -> dict[str, Ints]:
    """Features that each tell a little about the targets. Coarse ones repeat their values."""
    targets = wholes(seed, samples, 2, low=-60, high=60)
    features = targets @ wholes(seed + 1, 2, pool, low=-3, high=3) + wholes(seed + 2, samples, pool, high=150)
    return {"features": features // coarseness, "targets": targets}


def _splits() -> Iterator[Case]:
    targets = wholes(1, 30, 2, low=-60, high=60)
    yield case(
        "group_cost/thirty",
        "spec",
        "TREE-COST TREE-COVARIANCE TREE-EPSILON",
        "Moments about the origin and not the mean.",
        {"targets": targets, "epsilon": 16.0},
    )
    yield case(
        "group_cost/tight-and-far",
        "spec",
        "TREE-COVARIANCE",
        "A variance lost to cancellation.",
        {"targets": 20_000 + targets // 40, "epsilon": 0.25},
    )
    yield case(
        "split_cost/one-against-many",
        "spec",
        "TREE-SPLIT-COST TREE-EPSILON",
        "A lone sample that costs nothing.",
        {"left": targets[:1], "right": targets[1:], "epsilon": 16.0},
    )
    for samples, n_min, coarseness in ((2, 1, 1), (5, 1, 1), (40, 1, 1), (40, 5, 60), (300, 1, 1)):
        yield case(
            f"best_split/{samples}-samples-leaves-of-{n_min}",
            "spec",
            "TREE-BEST TREE-TIES TREE-THRESHOLD TREE-LEAF-SIZE",
            "Only some thresholds tried, or one among equal values.",
            _table(samples, samples, 8, coarseness) | {"n_min": n_min, "epsilon": 16.0},
        )
    yield case(
        "best_split/below-zero",
        "spec",
        "TREE-THRESHOLD",
        "A midpoint whose division truncates towards zero.",
        {
            "features": [[-9], [-7], [-3], [-2]],
            "targets": [[0, 1], [1, 0], [30, 30], [31, 29]],
            "n_min": 1,
            "epsilon": 1.0,
        },
    )
    # Two values a feature and many samples a side leave no room for any choice of ours.
    table = _table(7, 80, 10)
    halves = table | {"features": (table["features"] > np.median(table["features"], axis=0)).astype(int)}
    yield case(
        "best_split/two-valued-features",
        "paper",
        "TREE-BEST TREE-SPLIT-COST",
        "The greatest cost taken, or Σ_xy left out.",
        halves | {"n_min": 1, "epsilon": 0.01},
        only="feature left",
    )


def _trees() -> Iterator[Case]:
    yield case(
        "bootstrap/fifty", "pipeline", "TREE-BOOTSTRAP", "Fewer draws than rows.", {"key": "404", "count": 50}
    )
    yield case(
        "first_features/deep-paths",
        "pipeline",
        "TREE-RUN",
        "A path held in 32 bits or in a double.",
        {"key": "9", "paths": [str(path) for path in (1, 2, 3, 2**32 + 5, 2**62 + 1)], "n_pool": 1500},
    )
    for name, coarseness, settings, rules, catches in (
        (
            "full",
            1,
            _settings(3, 1, 30, 16.0),
            "TREE-TIES TREE-RUN TREE-PURE",
            "Ties, which are the rule in small nodes, broken otherwise.",
        ),
        (
            "leaves-of-four",
            1,
            _settings(4, 4, 30, 16.0),
            "TREE-LEAF-SIZE",
            "Distinct rows counted in place of draws.",
        ),
        (
            "depth-three",
            1,
            _settings(20, 1, 3, 1.0),
            "TREE-DEPTH TREE-RUN",
            "A wrong depth, or n_feat not limited to the pool.",
        ),
        (
            "coarse-features",
            150,
            _settings(2, 1, 30, 16.0),
            "TREE-NO-SPLIT TREE-THRESHOLD",
            "Thresholds from the whole table's values and not the node's.",
        ),
    ):
        inputs = _table(11, 48, 7, coarseness) | {"rows": wholes(12, 48, high=47)}
        yield case(f"grow_tree/{name}", "spec", f"{rules} TREE-LEAF", catches, _with_draws(inputs, settings))
    yield case(
        "walk_tree/five-deep",
        "paper",
        "TREE-WALK",
        "Children numbered 2k + 1 and 2k + 2.",
        {
            "splits": random_tree(13, 5, 6, 1, False)["splits"],
            "features": wholes(14, 30, 6, low=-600, high=1100),
        },
    )
    pool = result_of("haar_pool", key="15", cells=(1, 2), w_patch=5, n_pool=20)
    samples = {
        "patches": wholes(16, 30, 5, 5, high=4095),
        "targets": wholes(17, 30, 2, low=-20, high=20),
        "pool": pool,
    }
    for voting, n_min in (("unit", 1), ("gaussian", 3)):
        stage = {
            "w_patch": 5,
            "cells": [1, 2],
            "n_feat": 6,
            "n_min": n_min,
            "max_depth": 30,
            "epsilon": 1.0,
            "voting": voting,
        }
        yield case(
            f"train_forest/for-{voting}-votes",
            "pipeline",
            "TREE-POINT TREE-STORED-LEAF TREE-BOOTSTRAP TREE-RUN",
            "One bootstrap for all trees, or a tree's two keys swapped.",
            samples | {"stage": stage, "bootstrap_keys": ["1", "2"], "split_keys": ["3", "4"]},
        )


def _settings(*values: float) -> dict[str, float]:
    return dict(zip(("n_feat", "n_min", "max_depth", "epsilon"), values, strict=True))


def _with_draws(inputs: dict[str, Ints], settings: dict[str, Any]) -> dict[str, Any]:
    """Add a first feature for each node, a depth at a time until the tree has no new ones."""
    firsts: dict[str, int] = {}
    while True:
        complete = inputs | {"firsts": firsts, "settings": settings}
        grown = case("grow_tree/trial", "spec", "", "", complete).output
        paths = sorted([*grown["splits"], *grown["means"]], key=int)
        if list(firsts) == paths:
            return complete
        firsts = {path: int(wholes(int(path), high=inputs["features"].shape[1] - 1)) for path in paths}


def _cost(targets, covariance, impurity=lambda xx, xy, yy: np.log(xx * yy - xy * xy)):
    return {"covariance": covariance, "cost": len(targets) * impurity(*covariance)}


@mutant("group_cost", "TREE-COST", "The cost is N times the summed variances, not N log|Σ|.")
def variance_for_log_determinant(ours, targets):
    return _cost(targets, ours()["covariance"], lambda xx, xy, yy: xx + yy)


@mutant("group_cost", "TREE-COST", "The determinant leaves out Σ_xy.")
def diagonal_only(ours, targets):
    return _cost(targets, ours()["covariance"], lambda xx, xy, yy: np.log(xx * yy))


@mutant("group_cost", "TREE-COST", "The logarithm has base 2.")
def logarithm_to_base_two(ours):
    return ours() | {"cost": ours()["cost"] / np.log(2)}


@mutant("group_cost", "TREE-COVARIANCE", "Σ divides by N − 1, not by N.")
def n_minus_one(ours, targets, epsilon):
    covariance = ours(epsilon=0)["covariance"] * len(targets) / max(len(targets) - 1, 1)
    return _cost(targets, covariance + np.array([epsilon, 0, epsilon]))


@mutant("group_cost", "TREE-EPSILON", "ε is not added to the variances.")
def no_epsilon(ours):
    return ours(epsilon=0)


@mutant("split_cost", "TREE-SPLIT-COST", "Each side's log|Σ| is not multiplied by its N.")
def sides_not_weighted(left, right, epsilon):
    return {
        "cost": sum(
            run("group_cost", targets=side, epsilon=epsilon)["cost"] / len(side) for side in (left, right)
        )
    }


def _split(features, feature, left, midpoint=lambda u, v: (u + v + 1) // 2):
    """The output of `best_split`, given the rows that go left."""
    values = features[:, feature]
    threshold = midpoint(values[left].max(), np.delete(values, left).min())
    return {"feature": feature, "threshold": threshold, "left": np.flatnonzero(values < threshold)}


@mutant(
    "best_split",
    "TREE-COST",
    "The split minimises the summed variances, as ordinary regression trees do, not N log|Σ|.",
)
def least_variance(features, targets, n_min):
    splits = [
        (sum(len(side) * side.var(axis=0).sum() for side in (targets[left], targets[~left])), feature, left)
        for feature, values in enumerate(features.T)
        for left in (values < value for value in np.unique(values))
        if min(left.sum(), (~left).sum()) >= n_min
    ]
    _, feature, left = min(splits, key=lambda split: round(split[0], 6))
    return _split(features, feature, left)


def _with_midpoint(best, features, midpoint):
    return best if best["feature"] is None else _split(features, best["feature"], best["left"], midpoint)


@mutant("best_split", "TREE-THRESHOLD", "The midpoint is rounded down, not up.")
def threshold_rounded_down(ours, features):
    return _with_midpoint(ours(), features, lambda u, v: (u + v) // 2)


@mutant(
    "best_split", "TREE-THRESHOLD", "In (u + v + 1) / 2 the division truncates, which is wrong below zero."
)
def threshold_truncated(ours, features):
    return _with_midpoint(ours(), features, lambda u, v: int((u + v + 1) / 2))


@mutant("best_split", "TREE-LEAF-SIZE", "n_min does not limit the sides of a split.")
def leaf_size_ignored(ours):
    return ours(n_min=1)


@mutant("best_split", "TREE-LEAF-SIZE", "A side must have more than n_min samples, not at least that many.")
def leaf_size_strict(ours, n_min):
    return ours(n_min=n_min + 1)


@mutant("grow_tree", "TREE-DEPTH", "A node at max_depth still splits.")
def one_level_too_deep(ours, settings):
    return ours(settings=replace(settings, max_depth=settings.max_depth + 1))


@mutant("grow_tree", "TREE-BOOTSTRAP", "A row that was drawn twice counts once.")
def repeats_dropped(ours, rows):
    return ours(rows=np.unique(rows))


@mutant("grow_tree", "TREE-RUN", "Every node's run starts at feature 0.")
def same_features_everywhere(ours):
    return ours(firsts={})


@mutant("grow_tree", "TREE-PURE", "A node splits though its targets are all the same.")
def pure_nodes_split(features, targets, rows, firsts, settings):
    tree, pool = {"splits": {}, "means": {}, "covariances": {}}, features.shape[1]
    nodes = [(1, rows)]
    for path, own in nodes:
        node = {"targets": targets[own], "epsilon": settings.epsilon}
        tried = (firsts.get(str(path), 0) + np.arange(min(settings.n_feat, pool))) % pool
        best = {"feature": None}
        if path.bit_length() <= settings.max_depth and len(own) > 1:
            best = run("best_split", features=features[own][:, tried], n_min=settings.n_min, **node)
        if best["feature"] is None:
            tree["means"][path] = targets[own].mean(axis=0)
            tree["covariances"][path] = run("group_cost", **node)["covariance"]
        else:
            tree["splits"][path] = tried[best["feature"]], best["threshold"]
            nodes += [(2 * path, own[best["left"]]), (2 * path + 1, np.delete(own, best["left"]))]
    return tree


@mutant("walk_tree", "TREE-WALK", "A value equal to the threshold goes left: the test is ≤, not <.")
def less_or_equal(ours, features):
    return ours(features=features - 1)


@mutant("train_forest", "TREE-POINT", "epsilon is not multiplied by 16 for targets in quarter pixels.")
def epsilon_in_pixels(ours, stage):
    return ours(stage=replace(stage, epsilon=stage.epsilon / 16))


@mutant("train_forest", "TREE-STORED-LEAF", "A leaf's mean is not rounded to a quarter of a pixel.")
def means_not_rounded(ours, patches, targets, pool, stage, bootstrap_keys):
    features = result_of("haar_features", patches=patches, cells=stage.cells, pool=pool)
    trees = ours()["trees"]
    for tree, key in zip(trees, bootstrap_keys, strict=True):
        rows = result_of("bootstrap", key=key, count=len(patches))
        leaves = result_of("walk_tree", splits=tree["splits"], features=features[rows])
        tree["means"] = {
            path: np.float16(targets[rows[leaves == path]].mean(axis=0) / 4) for path in tree["means"]
        }
    return {"trees": trees}


@mutant(
    "group_cost", "TREE-COVARIANCE", "N Σxy − Σx Σy overflows: it is worked out in 32 bits.", real_size=True
)
def moments_in_32_bits(targets, epsilon):
    (x, y), count = targets.T, len(targets)
    numerators = np.array([count * (a @ b) - a.sum() * b.sum() for a, b in ((x, x), (x, y), (y, y))])
    return _cost(targets, wrapped(numerators, 32) / count**2 + (epsilon, 0, epsilon))


@mutant("best_split", "TREE-BEST", "Only the first 256 features are tried.", real_size=True)
def first_256_features(ours, features):
    return ours(features=features[:, :256])


@mutant("bootstrap", "TREE-BOOTSTRAP", "A row is held in a signed number of 16 bits.", real_size=True)
def rows_in_16_bits(ours):
    return {"rows": wrapped(ours()["rows"], 16)}


@mutant("grow_tree", "TREE-DEPTH", "Trees stop at depth 16, whatever max_depth is.", real_size=True)
def depth_at_most_16(ours, settings):
    return ours(settings=replace(settings, max_depth=min(settings.max_depth, 16)))


@mutant("grow_tree", "TREE-DEPTH", "Trees stop at depth 24, whatever max_depth is.", real_size=True)
def depth_at_most_24(ours, settings):
    return ours(settings=replace(settings, max_depth=min(settings.max_depth, 24)))


@mutant("walk_tree", "TREE-WALK", "A walk stops after 16 steps.", real_size=True)
def at_most_16_steps(ours, splits):
    return ours(splits={path: split for path, split in splits.items() if int(path) < 2**16})


@mutant("train_forest", "TREE-RUN", "A feature's index is stored in 8 bits.", real_size=True)
def feature_in_8_bits(ours):
    trees = ours()["trees"]
    for tree in trees:
        tree["splits"] = {
            path: (feature % 256, threshold) for path, (feature, threshold) in tree["splits"].items()
        }
    return {"trees": trees}
