"""The shortlist may save time, but must never change a split: hold it to a search of every threshold."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spec_tests.strategies import generators
from spinefit.forest.cost import moments_of
from spinefit.forest.shortlist import shortlist
from spinefit.forest.splitting import best_splits
from spinefit.forest.trees import MAX_FEATURE, MAX_TREE_SAMPLES, TreeSettings

PADDING = MAX_FEATURE + 1


def exhaustive_split(values, targets, weights, rules):
    """(feature, threshold), or None. The loop-by-loop oracle is too slow for large nodes."""
    x, y = targets.T
    moments = weights * np.stack([1 + 0 * x, x, y, x * x, x * y, y * y])

    def cost(n, x, y, xx, xy, yy):
        a, b, c = (n * xx - x * x) / n**2, (n * xy - x * y) / n**2, (n * yy - y * y) / n**2
        return n * np.log((a + rules.epsilon) * (c + rules.epsilon) - b * b)

    order = np.argsort(values.T, axis=1)
    ordered = np.take_along_axis(values.T, order, axis=1).astype(int)
    left = moments[:, order].cumsum(axis=2)[..., :-1]
    right = moments.sum(axis=1)[:, None, None] - left
    allowed = (np.diff(ordered) > 0) & (np.minimum(left[0], right[0]) >= rules.n_min)
    if not allowed.any():
        return None
    costs = np.where(allowed, cost(*left) + cost(*right), np.inf)
    feature, below = np.argwhere(costs <= costs.min() + 1e-9 * weights.sum())[0]
    return feature, -(-(ordered[feature, below] + ordered[feature, below + 1]) // 2)


def outlying(rng, count, reach):
    return reach * np.sign(rng.normal(size=(count, 2))) * (rng.random((count, 1)) < 3 / count)


TARGETS = {
    "flat": lambda rng, count, reach: rng.integers(-reach, reach + 1, (count, 2)),
    "on a line": lambda rng, count, reach: rng.integers(-reach, reach + 1, (count, 1)) * (1, -1),
    "on an axis": lambda rng, count, reach: rng.integers(-reach, reach + 1, (count, 1)) * (1, 0),
    "tight and far": lambda rng, count, reach: reach - rng.integers(0, 2, (count, 2)),
    "three clusters": lambda rng, count, reach: rng.integers(-reach, reach + 1, (3, 2))[rng.choice(3, count)],
    "a few outliers": outlying,
}


def near_copies(rng, signal, count):
    """One feature many times over, with neighbouring ranks swapped here and there: costs all but tie."""
    ranks = np.argsort(np.argsort(signal + rng.normal(size=len(signal))))
    return (ranks[:, None] + rng.integers(0, 3, (len(signal), count))) * min(1, 16_000 / len(signal))


FEATURES = {
    "noise": lambda rng, signal, count: rng.integers(-MAX_FEATURE, MAX_FEATURE + 1, (len(signal), count)),
    "informative": lambda rng, signal, count: 300 * (signal[:, None] + rng.normal(size=(len(signal), count))),
    "few values": lambda rng, signal, count: signal[:, None] + rng.normal(size=(len(signal), count)),
    "mostly constant": lambda rng, signal, count: rng.random((len(signal), count)) < 1 / len(signal),
    "perfect": lambda rng, signal, count: 50 * signal[:, None] * rng.choice([-1, 0, 1], count),
    "near copies": near_copies,
}
WEIGHTS = {
    "one": lambda rng, count: np.ones(count, int),
    "bootstrap": lambda rng, count: 1 + rng.poisson(0.6, count),
    "a few heavy": lambda rng, count: np.where(rng.random(count) < 2 / count, 5000, 1),
    "all heavy": lambda rng, count: rng.integers(1, 100_000 // count + 2, count),
}


def make_node(rng, count, n_feat, reach, targets, features, weights):
    targets = TARGETS[targets](rng, count, reach).astype(np.int64)
    along = targets @ rng.normal(size=2)
    values = FEATURES[features](rng, (along - along.mean()) / (along.std() + 1e-9), n_feat)
    return (
        values.astype(int).clip(-MAX_FEATURE, MAX_FEATURE).astype(np.int16),
        targets,
        WEIGHTS[weights](rng, count),
    )


def as_batch(nodes):
    width = max(len(weights) for _, _, weights in nodes)
    values = np.full((len(nodes), width, nodes[0][0].shape[1]), PADDING, np.int16)
    moments = np.zeros((6, len(nodes), width))
    for index, (own, targets, weights) in enumerate(nodes):
        values[index, : len(own)], moments[:, index, : len(own)] = own, moments_of(targets, weights)
    return values, moments


def check(nodes, rules):
    found = zip(*best_splits(*as_batch(nodes), rules), strict=True)
    splits = [(feature, threshold) if is_split else None for is_split, feature, threshold in found]
    assert splits == [exhaustive_split(*node, rules) for node in nodes]


def random_batch(rng, width, epsilon):
    n_feat, reach = rng.choice([1, 5, 24]), rng.choice([1, 8, 62, 242])
    kinds = [rng.choice(list(table)) for table in (TARGETS, FEATURES, WEIGHTS)]
    counts = [width, *rng.integers(max(int(0.7 * width), 2), width + 1, 2)]
    nodes = [make_node(rng, count, n_feat, reach, *kinds) for count in counts]
    n_min = rng.choice([1, 1, 2, 5, max(width // 3, 1), max(width // 2, 1)])
    return nodes, TreeSettings(n_feat, n_min, epsilon=epsilon)


@pytest.mark.parametrize("widths", [(2, 12), (9, 80), (80, 700)], ids=str)
@settings(max_examples=60)
@given(rng=generators, epsilon=st.sampled_from([16, 1, 0.16, 1600]))
def test_the_best_split_survives(widths, rng, epsilon):
    check(*random_batch(rng, rng.integers(*widths), epsilon))


@settings(max_examples=60)
@given(generators, st.sampled_from([0.01, 0.03]))
def test_the_best_split_survives_a_tiny_epsilon(rng, epsilon):
    check(*random_batch(rng, rng.integers(9, 200), epsilon))


@given(generators, st.sampled_from([4, 8, 50]))
def test_costs_that_differ_by_less_than_the_tolerance_stay_tied(rng, width):
    check(*random_batch(rng, width, epsilon=1e15))


@pytest.mark.parametrize(
    ("count", "reach", "kinds"),
    [
        (2100, 62, ("flat", "informative", "bootstrap")),
        (3000, 8, ("on a line", "near copies", "one")),
        (5000, 242, ("tight and far", "noise", "bootstrap")),
        (MAX_TREE_SAMPLES, 242, ("flat", "near copies", "one")),
    ],
)
def test_the_best_split_of_a_large_node_survives(count, reach, kinds):
    check([make_node(np.random.default_rng(count), count, 6, reach, *kinds)], TreeSettings(6, epsilon=16))


def test_most_features_are_ruled_out():
    node = make_node(np.random.default_rng(0), 500, 200, 62, "flat", "informative", "bootstrap")
    assert len(shortlist(*as_batch([node]), TreeSettings(200, epsilon=16))[1]) < 20
