import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from spec_tests.strategies import generators
from spinefit.geometry.splines import distance_to_polyline, sample_spline


@given(generators, st.integers(2, 12), st.integers(1, 5), st.booleans())
def test_the_spline_equals_scipy(rng, count, per_segment, closed):
    knots = rng.normal(size=(count, 2))
    through = np.vstack([knots, knots[:1]]) if closed else knots
    curve = CubicSpline(np.arange(len(through)), through, bc_type="periodic" if closed else "natural")
    parameters = np.linspace(0, len(through) - 1, (len(through) - 1) * per_segment + 1)
    assert_allclose(sample_spline(knots, per_segment, closed), curve(parameters), atol=1e-12)


def test_distance_is_to_a_segment_or_its_end():
    polyline = np.array([[0, 0], [4, 0], [4, 0], [4, 4.0]])
    points = np.array([[2, -1], [-3, -4], [3, 2], [7, -4], [4, 0.0]])
    assert_allclose(distance_to_polyline(points, polyline), [1, 5, 1, 5, 0])


@pytest.mark.parametrize("seed", range(20))
def test_no_segment_that_is_passed_over_is_the_nearest(seed):
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(3, 30, 2)) * rng.choice([0, 0.01, 1, 20], size=(3, 30, 1))
    polylines = 1e5 + steps.cumsum(axis=1)
    points = 1e5 + rng.normal(size=(40, 2)) * rng.choice([1, 30, 3000], size=(40, 1))
    each = [distance_to_polyline(points, polylines[:, k : k + 2]) for k in range(29)]
    assert_allclose(distance_to_polyline(points, polylines), np.min(each, axis=0), atol=1e-9)


def test_only_absent_points_and_curves_have_no_distance():
    polylines = np.array([[[0, 0], [4, 0], [8, 0]], [[0, 0], [np.nan, np.nan], [8, 0]]])
    found = distance_to_polyline(np.array([[1, 2], [np.nan, np.nan]]), polylines)
    assert_allclose(found, [[2, np.nan], [np.nan, np.nan]])
    assert distance_to_polyline(np.empty((0, 2)), polylines).shape == (2, 0)
