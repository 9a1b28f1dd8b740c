import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from spec_tests.oracles import shape as oracle
from spec_tests.oracles.geometry import as_complex, as_pairs
from spec_tests.strategies import generators, noisy_shapes, poses
from spinefit.geometry.similarity import Similarity
from spinefit.shape.alignment import align_shapes
from spinefit.shape.model import build_shape_model, fit_shape

training_sets = st.builds(noisy_shapes, generators, st.integers(2, 12), st.integers(3, 8))
shares = st.sampled_from([0.5, 0.9, 0.99])


def covariance(model):
    return model.modes * model.variances @ model.modes.T


@given(training_sets, shares)
def test_the_model_equals_the_oracle(shapes, share):
    model, listed = build_shape_model(shapes, share), [as_complex(shape) for shape in shapes]
    mean, modes, variances = oracle.model_about(oracle.procrustes_mean(listed), listed, share)
    assert_allclose(model.mean, as_pairs(mean), atol=1e-12)
    assert_allclose(model.variances, variances, rtol=1e-9)
    columns = np.reshape([as_pairs(mode) for mode in modes], (len(modes), -1)).T
    assert_allclose(covariance(model), columns * variances @ columns.T, atol=1e-12)


@given(training_sets, shares)
def test_the_modes_equal_scikit_learn(shapes, share):
    model, aligned = build_shape_model(shapes, share), align_shapes(shapes)[1]
    outside = PCA(share, svd_solver="full").fit(aligned.reshape(len(shapes), -1))
    assert_allclose(model.mean.ravel(), outside.mean_, atol=1e-11)
    assert_allclose(model.variances, outside.explained_variance_, rtol=1e-8)
    assert_allclose(np.abs(outside.components_ @ model.modes), np.eye(len(model.variances)), atol=1e-6)


@given(training_sets)
def test_modes_are_orthonormal_and_hold_no_change_of_pose(shapes):
    model = build_shape_model(shapes, 1.0)
    count, n_points = shapes.shape[:2]
    assert len(model.variances) == min(count - 1, 2 * n_points - 4)
    assert_allclose(model.modes.T @ model.modes, np.eye(len(model.variances)), atol=1e-12)
    assert_allclose(model.project(Similarity(2 + 1j, 3 - 1j)(model.mean)), 0, atol=1e-9)


@given(training_sets, poses)
def test_only_the_first_shapes_angle_matters(shapes, pose):
    model = build_shape_model(shapes, 0.99)
    moved = np.concatenate([Similarity(3, 1j)(shapes[:1]), pose(shapes[:0:-1])])
    assert_allclose(build_shape_model(moved, 0.99).mean, model.mean, atol=1e-11)
    assert_allclose(covariance(build_shape_model(moved, 0.99)), covariance(model), atol=1e-11)


@given(training_sets, poses, poses, generators)
def test_fitting_inverts_equation_1_in_any_frame(shapes, frame, pose, rng):
    model = build_shape_model(shapes, 0.99)
    b = rng.normal(size=len(model.variances)) * model.variances**0.5
    moved = model.moved(frame)
    assert_allclose(moved.instance(frame.scale * b), frame(model.instance(b)), atol=1e-10)
    assert_allclose(moved.variances, frame.scale**2 * model.variances)
    found, parameters = fit_shape(moved, pose(moved.instance(b)))
    assert_allclose([found.factor, found.shift], [pose.factor, pose.shift], atol=1e-8)
    assert_allclose(parameters, b, atol=1e-9)


@pytest.mark.parametrize("count", [1, 4])
def test_shapes_that_differ_only_in_pose_give_a_model_with_no_modes(count):
    shapes = noisy_shapes(np.random.default_rng(0), count, 5, noise=0)
    model = build_shape_model(shapes, 1.0).moved(Similarity(2j))
    pose, b = fit_shape(model, shapes[-1])
    assert b.shape == (0,)
    assert_allclose(pose(model.instance(b)), shapes[-1])
