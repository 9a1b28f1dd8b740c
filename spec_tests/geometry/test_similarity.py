import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skimage.transform import estimate_transform

from spec_tests.oracles import geometry as oracle
from spec_tests.strategies import generators, poses
from spinefit.geometry.similarity import Similarity, fit_similarity


def test_a_positive_angle_turns_clockwise_on_screen():
    assert Similarity(2j, 1 + 0j)(np.array([[1.0, 0.0]])).tolist() == [[1, 2]]


@given(poses, poses, generators)
def test_composition_and_inverse(first, second, rng):
    points = rng.normal(size=(4, 2))
    assert_allclose((second @ first)(points), second(first(points)), atol=1e-10)
    assert_allclose(first.inverse()(first(points)), points, atol=1e-10)


@given(generators, st.booleans())
def test_the_fit_equals_the_oracle_and_scikit_image(rng, rigid):
    source, target = rng.normal(size=(2, 6, 2))
    pose = fit_similarity(source, target, rigid)
    expected = oracle.fit(oracle.as_complex(source), oracle.as_complex(target), rigid)
    assert_allclose([pose.factor, pose.shift], expected, atol=1e-12)
    outside = estimate_transform("euclidean" if rigid else "similarity", source, target)
    assert_allclose(pose(source), outside(source), atol=1e-10)


@given(poses, generators, st.integers(2, 8))
def test_the_fit_recovers_a_pose(pose, rng, count):
    source = rng.normal(size=(count, 2))
    found = fit_similarity(source, pose(source))
    assert_allclose([found.factor, found.shift], [pose.factor, pose.shift], atol=1e-9)


def test_points_that_fix_no_factor_only_shift():
    assert fit_similarity(np.array([[1.0, 2]]), np.array([[4.0, 6]])) == Similarity(1, 3 + 4j)
    assert fit_similarity(np.array([[-1.0, 0], [1, 0]]), np.full((2, 2), 5.0)) == Similarity(1, 5 + 5j)
