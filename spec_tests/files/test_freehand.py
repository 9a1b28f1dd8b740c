import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spinefit.arrays import to_complex
from spinefit.errors import InputError
from spinefit.files.importing.corners import fit_polygon
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.phantom.body import body_layout, body_outline

DRAWN, WANTED = (to_complex(body_outline(60, (44, 42, 50), count)) for count in (20, 43))
VERTEBRA = body_layout(["L1"], [43]).vertebrae[0]


@given(st.integers(0, 19), st.sampled_from([1, -1]), st.floats(-1, 1), st.sampled_from(["left", "right"]))
def test_a_polygon_may_start_anywhere_run_either_way_and_lean(start, direction, lean, facing):
    drawn, wanted = (np.exp(1j * lean) * (z if facing == "left" else -z.conj()) for z in (DRAWN, WANTED))
    outline = fit_polygon(np.roll(drawn, start)[::direction], -1j * np.exp(1j * lean), facing, VERTEBRA)
    assert np.abs(outline - wanted).max() < 0.5


def test_a_polygon_fills_any_layout():
    outline = fit_polygon(DRAWN, -1j, "left", scheme_layout("six-point:L1").vertebrae[0])
    assert outline == pytest.approx(WANTED[[*VERTEBRA.upper, *VERTEBRA.lower[::-1]]], abs=0.2)


@pytest.mark.parametrize(
    ("polygon", "up", "cause"),
    [
        ([0, 9, 9j, 9 + 9j], -1j, "crosses itself"),
        ([0, 9, 9j], -1j, "four corners"),
        ([0, 3, 6, 9], -1j, "four corners"),
        (DRAWN, 1, "neither left nor right"),
    ],
)
def test_what_has_no_corners_or_no_front_is_refused(polygon, up, cause):
    with pytest.raises(InputError, match=cause):
        fit_polygon(np.array(polygon, complex), up, "left", VERTEBRA)
