from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from spec_tests.oracles import forest as trees
from spec_tests.oracles import voting as oracle
from spec_tests.strategies import generators
from spinefit import random
from spinefit.clm.frame import Frame
from spinefit.clm.haar import draw_pool, haar_kinds
from spinefit.clm.sampling import displaced_samples, draw_offsets
from spinefit.clm.stage import Stage
from spinefit.clm.training import train_forest
from spinefit.clm.voters import Voters, search_grid
from spinefit.clm.voting import accumulate as accumulate_images
from spinefit.clm.voting import gaussian_votes
from spinefit.forest.trees import Forest, Forests

STYLES = ["unit", "weighted", "gaussian"]
SMALL = Stage(w_patch=6, d_max=3, d_search=2, n_trees=2, n_pool=8, cells=(1, 2))


def accumulate(voters, greys, pixels):
    return accumulate_images(voters, greys[None], pixels[None])[0]


def pool_of(stage):
    return draw_pool(1, haar_kinds(stage.cells, stage.w_patch), stage.w_patch, stage.n_pool)


def random_tree(rng, stage, path=1):
    if path < 8 and rng.random() < 0.8:
        split = trees.Split(rng.integers(stage.n_pool), rng.integers(-500, 500))
        return {path: split} | random_tree(rng, stage, 2 * path) | random_tree(rng, stage, 2 * path + 1)
    mean = rng.integers(-4 * stage.d_max - 2, 4 * stage.d_max + 3, 2) / 4
    return {
        path: trees.Leaf(mean, (rng.choice([0.5, 1, 6]), rng.choice([-0.25, 0, 0.5]), rng.choice([1, 2])))
    }


def voters_of(forests, stage, shape):
    flat = [Forest(**{name: np.array(v) for name, v in trees.as_arrays(f).items()}) for f in forests]
    whole = [replace(f, feature=f.feature.astype(int), threshold=f.threshold.astype(int)) for f in flat]
    return Voters(
        stage, Frame(np.zeros((len(forests), 2)), shape, False), pool_of(stage), Forests.join(whole)
    )


@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=10)
@given(rng=generators, step=st.integers(1, 3), w_patch=st.sampled_from([5, 6]))
def test_votes_equal_the_oracle_and_are_conserved(style, rng, step, w_patch):
    stage = replace(SMALL, voting=style, step=step, w_patch=w_patch)
    levels, pixels = rng.integers(0, 4096, (17, 20)), np.array([[7, 9], [12, 7]])
    forests = [[random_tree(rng, stage) for _ in range(stage.n_trees)] for _ in pixels]
    maps = accumulate(voters_of(forests, stage, levels.shape), levels, pixels)
    for found, forest, pixel in zip(maps, forests, pixels @ (1, 1j), strict=True):
        expected = oracle.accumulate(forest, pool_of(stage).tolist(), levels.tolist(), pixel, pixel, stage)
        assert_allclose(found.ravel(), list(expected.values()), atol=1e-12)
    if style != "weighted":
        assert_allclose(maps.sum(axis=(1, 2)), stage.n_trees * len(search_grid(stage.d_search, step)))


def test_a_points_votes_do_not_depend_on_the_points_walked_with_it():
    rng, stage = np.random.default_rng(0), replace(SMALL, d_search=15, n_trees=5, voting="weighted")
    levels, pixels = rng.integers(0, 4096, (60, 60)), rng.integers(20, 40, (12, 2))
    forests = [[random_tree(rng, stage) for _ in range(stage.n_trees)] for _ in pixels]
    together = voters_of(forests, stage, levels.shape)
    assert 1 < len(together.groups) < len(pixels)
    alone = [
        accumulate(voters_of([f], stage, levels.shape), levels, p[None])[0]
        for f, p in zip(forests, pixels, strict=True)
    ]
    assert_allclose(accumulate(together, levels, pixels), alone)
    two = accumulate_images(together, np.array([levels[::-1], levels]), np.array([pixels[::-1], pixels]))
    assert_allclose(two[1], alone)


def test_a_gaussian_vote_is_scipys_density():
    votes = gaussian_votes(np.array([[10.25, 9.5]]), np.array([[4, -1.5, 2]]), 21)
    cells = np.stack(np.meshgrid(range(21), range(21)), axis=-1)
    within_three_deviations = (np.abs(cells - 10) <= 6).all(axis=-1)
    density = multivariate_normal([10.25, 9.5], [[4, -1.5], [-1.5, 2]]).pdf(cells) * within_three_deviations
    assert_allclose(votes, density / density.sum())


@pytest.mark.parametrize("variance", [0.3, 1, 7])
def test_gaussian_votes_that_are_spread_together_match_the_oracle(variance):
    """Targets on quarters of a pixel, up to the edges, mixed with some that are not."""
    rng, side = np.random.default_rng(0), 9
    targets = np.vstack([rng.integers(-1, 34, (60, 2)) / 4, rng.uniform(0, 8, (5, 2))])
    covariances = np.tile([variance, 0.0, variance], (len(targets), 1))
    covariances[::7] += (1, 0.5, 2)
    expected = dict.fromkeys(oracle.square_about(4 + 4j, 4), 0)
    for target, covariance in zip(targets, covariances, strict=True):
        for cell, share in oracle.gaussian(complex(*target), covariance, expected).items():
            expected[cell] += share
    assert_allclose(gaussian_votes(targets, covariances, side).ravel(), list(expected.values()))


def test_unit_votes_lean_no_way():
    quarters = np.arange(-12, 13) / 4
    stage = replace(SMALL, n_trees=len(quarters))
    forest = [{1: trees.Leaf((mean, mean), (1, 0, 1))} for mean in quarters]
    votes = accumulate(voters_of([forest], stage, (17, 17)), np.zeros((17, 17), int), np.array([[8, 8]]))[0]
    assert_allclose(votes, votes[::-1, ::-1])


@pytest.mark.parametrize("style", STYLES)
def test_a_trained_forest_votes_for_its_point(style):
    stage = replace(SMALL, voting=style, n_samples=300, n_pool=30, n_feat=10)
    levels, point = np.random.default_rng(0).integers(0, 4096, (21, 21), np.int16), np.array([[11, 9]])
    samples = displaced_samples(levels[None], point, np.zeros((1, 2)), draw_offsets(2, stage), stage.w_patch)
    forest = train_forest(*samples, pool_of(stage), stage, *random.derive(3, [[0], [1]], range(2)))
    voters = Voters(stage, Frame(point, levels.shape, False), pool_of(stage), Forests.join([forest]))
    votes = accumulate(voters, levels, np.array([[10, 10]]))[0]
    assert divmod(votes.argmax(), len(votes)) == (stage.vote_radius - 1, stage.vote_radius + 1)
