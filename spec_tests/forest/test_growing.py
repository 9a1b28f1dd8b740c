import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor

from spec_tests.oracles import forest as oracle
from spec_tests.strategies import generators, keys
from spinefit import random
from spinefit.forest.cost import group_cost, moments_of
from spinefit.forest.growing import bootstrap, grow_forest
from spinefit.forest.trees import MAX_DEPTH, MAX_FEATURE, Forests, TreeSettings, find_leaves

tree_settings = st.builds(
    TreeSettings,
    st.integers(1, 9),
    st.sampled_from([1, 1, 2, 5]),
    st.sampled_from([30, 30, 3, 0]),
    st.sampled_from([0.16, 1, 16]),
)


@st.composite
def tables(draw):
    """Features and targets, from nearly all tied to nearly all distinct."""
    rng, count = draw(generators), draw(st.sampled_from([40, 25, 9, 2, 1]))
    values, reach = draw(st.sampled_from([3, 1, MAX_FEATURE])), draw(st.sampled_from([60, 1]))
    return rng.integers(-values, values + 1, (count, 7)), rng.integers(-reach, reach + 1, (count, 2))


def one_tree(features, targets, **settings):
    return grow_forest(
        features, targets, [np.arange(len(targets))], np.ones(1, np.uint64), TreeSettings(**settings)
    )


@given(generators, st.integers(1, 20))
def test_the_cost_is_n_log_determinant(rng, count):
    targets, weights = rng.integers(-60, 61, (count, 2)), rng.integers(1, 4, count)
    repeated = np.repeat(targets, weights, axis=0)
    covariance = np.cov(repeated.T, bias=True) + 0.5 * np.eye(2)
    cost = group_cost(moments_of(targets, weights).sum(axis=1), 0.5)
    assert cost == pytest.approx(len(repeated) * np.linalg.slogdet(covariance)[1])
    assert cost == pytest.approx(oracle.cost(repeated.tolist(), 0.5))


@given(tables(), tree_settings, keys, generators)
def test_whole_trees_and_their_walks_equal_the_oracle(table, settings, key, rng):
    features, targets = table
    sample_keys, split_keys = random.derive(key, [[4], [5]], np.arange(3))
    forest = grow_forest(features, targets, bootstrap(sample_keys, len(targets)), split_keys, settings)
    trees = [
        oracle.grow(
            features.tolist(), targets.tolist(), oracle.bootstrap(first, len(targets)), second, settings
        )
        for first, second in zip(sample_keys.tolist(), split_keys.tolist(), strict=True)
    ]
    for name, expected in oracle.as_arrays(trees).items():
        assert_allclose(getattr(forest, name), expected, atol=1e-9, rtol=0, err_msg=name)

    at_thresholds = rng.choice(
        np.r_[forest.threshold, forest.threshold - 1, MAX_FEATURE, -MAX_FEATURE], (20, 7)
    )
    expected = [[oracle.walk(tree, row).mean for row in at_thresholds.tolist()] for tree in trees]
    assert_allclose(forest.mean[find_leaves(forest, at_thresholds)], expected, atol=1e-12)


@given(tables(), generators)
def test_a_tree_depends_on_neither_its_companions_nor_the_order_of_its_samples(table, rng):
    features, targets = table
    samples = [rng.integers(len(targets), size=size) for size in (3, 60, 20)]
    tree_keys, settings = np.arange(3, dtype=np.uint64), TreeSettings(3)
    together = grow_forest(features, targets, samples, tree_keys, settings)
    alone = grow_forest(features, targets, [samples[2][::-1]], tree_keys[2:], settings)
    rows = np.arange(len(targets))
    assert_array_equal(
        together.mean[find_leaves(together, features, np.array(2), rows)],
        alone.mean[find_leaves(alone, features)[0]],
    )


def test_a_full_tree_recalls_its_samples():
    rng = np.random.default_rng(0)
    features, targets = rng.integers(-9000, 9000, (1500, 300)), rng.integers(-60, 61, (1500, 2))
    tree = one_tree(features, targets, n_feat=12, max_depth=MAX_DEPTH, epsilon=100)
    assert_array_equal(tree.mean[find_leaves(tree, features)[0]], targets)


def test_with_a_huge_epsilon_the_cost_is_the_variance_that_scikit_learn_uses():
    rng = np.random.default_rng(1)
    features = np.column_stack([rng.permutation(200) for _ in range(5)])
    targets = features[:, :2] // 4 + rng.integers(-20, 21, (200, 2))
    ours = one_tree(features, targets, n_feat=5, n_min=8, max_depth=3, epsilon=1e6)
    outside = DecisionTreeRegressor(min_samples_leaf=8, max_depth=3, random_state=0).fit(features, targets)
    assert_allclose(ours.mean[find_leaves(ours, features)[0]], outside.predict(features))


def test_the_deepest_tree_equals_the_oracle():
    # With targets that alternate, the best split always cuts off one end.
    features, targets = (
        np.arange(70)[:, None].repeat(3, axis=1),
        50 * (np.arange(70) % 2)[:, None].repeat(2, 1),
    )
    settings = TreeSettings(1, max_depth=MAX_DEPTH)
    expected = oracle.grow(features.tolist(), targets.tolist(), range(70), 1, settings)
    assert max(expected).bit_length() - 1 == MAX_DEPTH
    tree = one_tree(features, targets, **vars(settings))
    assert tree.feature.tolist() == oracle.as_arrays([expected])["feature"]
    assert_allclose(
        tree.mean[find_leaves(tree, features)[0]], [oracle.walk(expected, f).mean for f in features]
    )


@given(st.lists(tables(), min_size=1, max_size=3))
def test_joined_forests_come_apart_again(some):
    forests = [one_tree(*table, n_feat=3) for table in some]
    joined = Forests.join(forests)
    for index, forest in enumerate(forests):
        for name, part in vars(joined.span(index, index + 1)).items():
            assert_array_equal(part, getattr(forest, name))


def test_unsigned_features_are_accepted():
    assert one_tree(np.array([[3], [8]], np.uint16), np.eye(2, dtype=int), n_feat=1).threshold.tolist() == [6]


@pytest.mark.parametrize("value", [0.5, MAX_FEATURE + 1, np.int16(-32768)])
def test_features_that_would_not_be_exact_are_refused(value):
    with pytest.raises(ValueError, match="whole numbers within"):
        one_tree(np.full((2, 1), value), np.eye(2, dtype=int), n_feat=1)
