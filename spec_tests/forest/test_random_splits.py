import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.strategies import generators
from spinefit import random
from spinefit.forest.cost import moments_of
from spinefit.forest.growing import bootstrap, grow_forest
from spinefit.forest.splitting import random_splits
from spinefit.forest.trees import TreeSettings, find_leaves


def cost(targets):
    return len(targets) * np.log(np.linalg.det(np.cov(targets.T, bias=True) + np.eye(2)))


@given(generators, st.integers(2, 30), st.integers(1, 3), st.sampled_from([0, 5000]))
def test_the_split_is_the_cheapest_of_one_threshold_for_each_feature(rng, count, n_min, offset):
    values, targets = rng.integers(-9, 9, (count, 5), np.int16), rng.integers(-20, 20, (count, 2))
    tried = []
    for feature, own in enumerate(values.T):
        first = feature * count // 5
        threshold = -(-(own[first] + own[(first + count // 2) % count]) // 2)
        if n_min <= np.count_nonzero(left := own < threshold) <= count - n_min:
            tried.append((round(cost(targets[left]) + cost(targets[~left]), 7), feature, threshold))
    moments = moments_of(targets + offset, np.ones(count, int))[:, None]  # an offset makes the sums large
    (found,), *best = random_splits(values[None], moments, TreeSettings(5, n_min))
    assert found == bool(tried)
    assert not found or tuple(np.ravel(best)) == min(tried)[1:]


def test_random_splits_learn_about_as_well_as_the_best():
    rng, keys = np.random.default_rng(0), random.derive(0, np.arange(8))
    features = rng.integers(-100, 100, (3000, 12))
    targets = (features[:, :2] + features[:, 2:4] // 2) // 4
    errors = []
    for splitter in ("best", "random"):
        settings = TreeSettings(8, 3, splitter=splitter)
        forest = grow_forest(features[:2000], targets[:2000], bootstrap(keys, 2000), keys, settings)
        errors.append(
            np.abs(forest.mean[find_leaves(forest, features[2000:])].mean(axis=0) - targets[2000:]).mean()
        )
    assert errors[1] < 1.25 * errors[0] < 0.4 * np.abs(targets).mean()
