import numpy as np
import pytest

from spec_tests.measures.spines import HEALTHY, LAYOUT, LUMBOSACRAL, lumbosacral, spine
from spinefit.errors import InputError
from spinefit.geometry.similarity import Similarity
from spinefit.measures.joints import LENGTHS, SPAN_MEASURES, joints_and_spans, measure_spans, meyerding_grade
from spinefit.measures.kinematics import measure_motion


def test_spans_follow_the_joints_and_none_is_listed_twice():
    spans = joints_and_spans(LAYOUT, ["t12 – l4", "L1-L2", "T12-L4"])
    assert [span.name(LAYOUT) for span in spans] == ["T12-L1", "L1-L2", "L2-L3", "L3-L4", "T12-L4"]


@pytest.mark.parametrize("name", ["L4-L1", "L1-L5", "L1-L1", "L1", "", "L1-L2-L3"])
def test_a_wrong_span_is_named_with_the_levels_that_there_are(name):
    with pytest.raises(InputError, match=f"the span '{name}' must .* T12, L1, L2, L3, L4"):
        joints_and_spans(LAYOUT, [name])


@pytest.mark.parametrize("facing", [1, -1])
def test_joints_are_those_of_a_track_and_a_span_turns_with_its_top_level(facing):
    upright = spine(HEALTHY)
    tipped = upright.copy()
    tipped[:32] = Similarity(np.exp(np.radians(10) * 1j), 0)(upright[:32])
    points = np.array([upright, tipped]) * (facing, 1)
    measures = measure_spans(points, LAYOUT, joints_and_spans(LAYOUT, ["T12-L4"]))
    motion = measure_motion(points, LAYOUT, np.zeros((2, 5), bool))
    for name in SPAN_MEASURES + LENGTHS:
        assert np.array_equal(measures[name][:, :4], getattr(motion, name))
    assert np.diff(measures["cobb_deg"][:, 4]) == pytest.approx(np.diff(motion.angle_deg[:, 0]))
    assert abs(np.diff(measures["cobb_deg"][:, 4])) == pytest.approx(10)
    assert np.isnan(measures["translation"][:, 4]).all()


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("facing", [1, -1])
def test_alignment_is_that_from_which_the_spine_was_built(facing, whole):
    points = lumbosacral(slope=40, disc=14, slip=0.3, whole=whole) * (facing, 1)
    found = measure_spans(points, LUMBOSACRAL, joints_and_spans(LUMBOSACRAL, ["L4-S1"]))
    expected = {
        "cobb_deg": [-8, -14, -22],
        "disc_angle_deg": [-8, -14, np.nan],
        "slip_percent": [0, 30, np.nan],
        "sacral_slope_deg": [np.nan, 40, np.nan],
    }
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, nan_ok=True, abs=1e-9), name
    assert np.isnan([found["angle_deg"][1], found["translation"][1]]).tolist() == [not whole] * 2
    if not whole:
        assert found["posterior_disc_height"][1] == pytest.approx(0.15 * 36)
        assert found["anterior_disc_height"][1] == pytest.approx(36 * (0.15 + np.sin(np.radians(14))))


@pytest.mark.parametrize("turn", [1j, -1])
def test_an_image_that_is_not_upright_has_no_sacral_slope(turn):
    points = Similarity(turn, 0)(lumbosacral(slope=30, slip=0))
    found = measure_spans(points, LUMBOSACRAL, joints_and_spans(LUMBOSACRAL))
    assert np.isnan(found["sacral_slope_deg"]).all()
    assert found["disc_angle_deg"] == pytest.approx([-8, -14])


def test_meyerdings_grades_are_quarters_of_the_endplate():
    slips = np.array([-30, 0, 4.9, 5, 25, 25.1, 50, 51, 75, 76, 100, 101, np.nan])
    assert meyerding_grade(slips) == pytest.approx([0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, np.nan], nan_ok=True)


@pytest.mark.parametrize(("turn", "expected"), [(1, 55), (1j, np.nan), (-1j, np.nan), (-1, np.nan)])
def test_a_slipped_l5_alone_is_no_sign_of_a_turned_image(turn, expected):
    points = Similarity(turn, 0)(lumbosacral(slope=55, slip=0.3))
    points[:4] = np.nan
    found = measure_spans(points, LUMBOSACRAL, joints_and_spans(LUMBOSACRAL))
    assert found["sacral_slope_deg"][1] == pytest.approx(expected, nan_ok=True)
