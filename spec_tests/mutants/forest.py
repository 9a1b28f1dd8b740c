import numpy as np

from spec_tests.mutants.mutant import edited, replaced, with_inputs
from spinefit.clm import voters
from spinefit.forest import cost, growing, splitting

DETERMINANT = "np.log(xx * yy - xy * xy)"


def by_variance(features, targets, n_min, epsilon):
    """The split that ordinary regression trees take."""
    splits = [
        (sum(len(side) * side.var(axis=0).sum() for side in (targets[left], targets[~left])), feature, left)
        for feature, values in enumerate(features.T)
        for left in (values < value for value in np.unique(values))
        if min(left.sum(), (~left).sum()) >= n_min
    ]
    _, feature, left = min(splits, key=lambda split: round(split[0], 6))
    threshold = (features[left, feature].max() + features[~left, feature].min() + 1) // 2
    return {"feature": feature, "threshold": threshold, "left": np.flatnonzero(left)}


MUTANTS = [
    edited(
        "variance-for-log-determinant",
        "group_cost",
        "TREE-COST",
        "The cost is N times the summed variances, not N log|Σ|.",
        cost.log_determinant,
        DETERMINANT,
        "xx + yy",
    ),
    edited(
        "diagonal-only",
        "group_cost",
        "TREE-COST",
        "The determinant leaves out Σ_xy.",
        cost.log_determinant,
        DETERMINANT,
        "np.log(xx * yy)",
    ),
    edited(
        "logarithm-to-base-two",
        "group_cost",
        "TREE-COST",
        "The logarithm has base 2.",
        cost.log_determinant,
        "np.log(",
        "np.log2(",
    ),
    edited(
        "n-minus-one",
        "group_cost",
        "TREE-COVARIANCE",
        "Σ divides by N − 1, not by N.",
        cost.covariance,
        "np.maximum(count, 1) ** 2",
        "np.maximum(count * (count - 1), 1)",
    ),
    with_inputs(
        "no-epsilon",
        "group_cost",
        "TREE-EPSILON",
        "ε is not added to the variances.",
        lambda given: {"epsilon": 0},
    ),
    edited(
        "sides-not-weighted",
        "split_cost",
        "TREE-SPLIT-COST",
        "Each side's log|Σ| is not multiplied by its N.",
        cost.group_cost,
        "moments[0] * ",
        "",
    ),
    replaced(
        "least-variance",
        "best_split",
        "TREE-COST",
        "The split minimises the summed variances, as ordinary regression trees do, not N log|Σ|.",
        by_variance,
    ),
    edited(
        "threshold-rounded-down",
        "best_split",
        "TREE-THRESHOLD",
        "The midpoint is rounded down, not up.",
        splitting.best_splits,
        " + 1) // 2",
        ") // 2",
    ),
    with_inputs(
        "leaf-size-ignored",
        "best_split",
        "TREE-LEAF-SIZE",
        "n_min does not limit the sides of a split.",
        lambda given: {"n_min": 1},
    ),
    with_inputs(
        "leaf-size-strict",
        "best_split",
        "TREE-LEAF-SIZE",
        "A side must have more than n_min samples, not at least that many.",
        lambda given: {"n_min": given["n_min"] + 1},
    ),
    edited(
        "one-level-too-deep",
        "grow_tree",
        "TREE-DEPTH",
        "A node at max_depth still splits.",
        growing.grow_forest,
        "< settings.max_depth",
        "<= settings.max_depth",
    ),
    with_inputs(
        "repeats-dropped",
        "grow_tree",
        "TREE-BOOTSTRAP",
        "A row that was drawn twice counts once.",
        lambda given: {"rows": sorted(set(given["rows"]))},
    ),
    with_inputs(
        "same-features-everywhere",
        "grow_tree",
        "TREE-RUN",
        "Every node's run starts at feature 0.",
        lambda given: {"firsts": {}},
    ),
    edited(
        "pure-nodes-split",
        "grow_tree",
        "TREE-PURE",
        "A node splits though its targets are all the same.",
        growing._may_split,
        "> x * x",
        ">= x * x",
    ),
    with_inputs(
        "less-or-equal",
        "walk_tree",
        "TREE-WALK",
        "A value equal to the threshold goes left: the test is ≤, not <.",
        lambda given: {"features": np.array(given["features"]) - 1},
    ),
    with_inputs(
        "epsilon-in-pixels",
        "train_forest",
        "TREE-POINT",
        "epsilon is not multiplied by 16 for targets in quarter pixels.",
        lambda given: {"stage": given["stage"] | {"epsilon": given["stage"]["epsilon"] / 16}},
    ),
    edited(
        "means-not-rounded",
        "train_forest",
        "TREE-STORED-LEAF",
        "A leaf's mean is not rounded to a quarter of a pixel.",
        voters.train_forest,
        "nearest_pixels(forest.mean)",
        "forest.mean",
    ),
]
