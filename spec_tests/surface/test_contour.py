import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.oracles import surface as oracle
from spinefit.arrays import to_points
from spinefit.errors import InputError
from spinefit.layout import Vertebra
from spinefit.surface.silhouette import outline_contour
from tools.golden.sample_surfaces import outline, spine_layout


@given(st.integers(1, 11), st.floats(0, 0.6), st.floats(-0.2, 0.3), st.integers(0, 43), st.booleans())
def test_contours_equal_the_oracles_wherever_the_outline_starts_and_whichever_way_it_runs(
    a_side, wedge, hollow, start, backwards
):
    points, plain = outline(a_side, wedge, hollow), spine_layout(["L1"], a_side).vertebrae[0]
    ring = np.roll(plain.outline, start)[:: -1 if backwards else 1].tolist()
    contour = outline_contour(points, Vertebra("L1", tuple(ring), plain.upper, plain.lower))
    expected = oracle.match_contour(to_points(points), ring, [side * a_side for side in range(4)])
    assert to_points(contour) == pytest.approx(expected, abs=1e-9)


def test_four_corners_are_joined_by_straight_lines():
    contour = outline_contour(outline(1, wedge=0), spine_layout(["L1"], 1).vertebrae[0])
    assert contour[:25] == pytest.approx(np.linspace(19 + 13j, -19 + 13j, 25))


@pytest.mark.parametrize(("a_side", "swapped"), [(1, [0, 1]), (8, [4, 20]), (8, [7, 9])])
def test_an_outline_that_crosses_itself_is_refused(a_side, swapped):
    points = outline(a_side)
    points[swapped] = points[swapped[::-1]]
    with pytest.raises(InputError, match="crosses itself"):
        outline_contour(points, spine_layout(["L1"], a_side).vertebrae[0])


def test_corners_out_of_order_are_refused():
    with pytest.raises(InputError, match="corners in order"):
        outline_contour(outline(1), Vertebra("L1", (0, 1, 2, 3), (0, 1), (2, 3)))


@pytest.mark.parametrize("points", [np.zeros(4, complex), np.array([3, 0, 1, 2], complex)])
def test_an_outline_without_area_is_refused(points):
    with pytest.raises(InputError, match="no area"):
        outline_contour(points, spine_layout(["L1"], 1).vertebrae[0])
