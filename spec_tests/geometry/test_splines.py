import numpy as np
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
