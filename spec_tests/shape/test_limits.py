import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import chi2

from spec_tests.oracles.shape import nearest_in_ellipsoid
from spec_tests.strategies import generators
from spinefit.shape.box import limit_to_box
from spinefit.shape.chi_squared import chi_squared_cdf, chi_squared_quantile
from spinefit.shape.ellipsoid import limit_to_ellipsoid, mahalanobis_squared

LIMIT = 9.0


@st.composite
def outliers(draw):
    """b beyond the limit, by a hair or by a millionfold, with variances up to twelve decades apart."""
    rng, count, decades = draw(generators), draw(st.integers(1, 40)), draw(st.sampled_from([0, 1, 6]))
    variances, b = 10 ** rng.uniform(-decades, decades, count), rng.normal(size=count)
    beyond = draw(st.sampled_from([1 + 1e-9, 1.5, 30, 1e6]))
    return b * beyond * (LIMIT / mahalanobis_squared(b, variances)) ** 0.5, variances


@given(st.integers(1, 800), st.sampled_from([0.01, 0.5, 0.98, 0.999]))
def test_chi_squared_equals_scipy(degrees, probability):
    x = chi2.ppf(probability, degrees)
    assert chi_squared_quantile(probability, degrees) == pytest.approx(x, rel=1e-9)
    assert chi_squared_cdf(x, degrees) == pytest.approx(probability, rel=1e-10)


def test_no_modes():
    assert chi_squared_quantile(0.98, 0) == 0
    assert limit_to_ellipsoid(np.zeros(0), np.zeros(0), 0).shape == (0,)


@given(outliers())
def test_the_projection_equals_the_oracle_and_is_idempotent(outlier):
    b, variances = outlier
    nearest = limit_to_ellipsoid(b, variances, LIMIT)
    assert_allclose(nearest, nearest_in_ellipsoid(b, variances, LIMIT), rtol=1e-9)
    assert mahalanobis_squared(nearest, variances) == pytest.approx(LIMIT, rel=1e-12)
    assert_allclose(limit_to_ellipsoid(nearest, variances, LIMIT), nearest, rtol=1e-12)
    assert_array_equal(limit_to_ellipsoid(0.99 * nearest, variances, LIMIT), 0.99 * nearest)


@given(outliers(), generators)
def test_no_valid_point_is_nearer(outlier, rng):
    b, variances = outlier
    nearest = limit_to_ellipsoid(b, variances, LIMIT)
    rivals = nearest * (1 + 0.01 * rng.normal(size=(200, len(b))))
    rivals *= (LIMIT / (rivals**2 / variances).sum(axis=1, keepdims=True)) ** 0.5
    assert np.linalg.norm(rivals - b, axis=1).min() >= np.linalg.norm(nearest - b) - 1e-12 * np.linalg.norm(b)


def test_the_projection_equals_scipys_constrained_minimum():
    b, variances = np.array([9.0, -4, 2, 0]), np.array([4, 1, 0.25, 0.1])
    inside = {"type": "ineq", "fun": lambda c: LIMIT - np.sum(c**2 / variances)}
    outside = minimize(lambda c: np.sum((c - b) ** 2), 0 * b, constraints=inside, tol=1e-12).x
    assert_allclose(limit_to_ellipsoid(b, variances, LIMIT), outside, atol=1e-5)


def test_the_box_is_three_standard_deviations():
    assert limit_to_box(np.array([7, -2, 0.5]), np.array([4, 0.25, 1])).tolist() == [6, -1.5, 0.5]
