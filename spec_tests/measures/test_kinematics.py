from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.tracking.clips import clip
from spinefit.arrays import to_points
from spinefit.conformance.areas.tracking import CORNERS
from spinefit.errors import InputError
from spinefit.measures.kinematics import measure_joint, measure_motion
from spinefit.measures.motion_ranges import noise_floor, range_of_motion

BOX = np.array([[20 - 10j, -20 - 10j], [20 + 10j, -20 + 10j]])  # facing right, with y down


@given(st.floats(-0.3, 0.3), st.floats(-5, 5), st.floats(-3, 3), st.booleans())
def test_flexion_and_forward_slip_are_positive_in_any_view(bend, slide, tilt, mirrored):
    upper, lower = BOX * np.exp(0.5j * bend) - 28j + slide, BOX * np.exp(-0.5j * bend)
    corners = np.ravel([upper, lower])
    points = to_points((corners.conj() if mirrored else corners) * np.exp(1j * tilt) + 5)
    gap, closing = 28 - 20 * np.cos(bend / 2), 40 * np.sin(bend / 2)
    expected = np.degrees(bend), np.degrees(bend), slide, gap, gap - closing, gap + closing, 40
    assert astuple(measure_joint(points, *CORNERS.vertebrae)) == pytest.approx(expected, abs=1e-9)


def test_a_wedge_adds_its_whole_angle_to_cobbs_and_half_to_the_midlines():
    wedge = BOX - 28j + np.array([[4j, 0], [0, 0]])
    measures = measure_joint(to_points(np.ravel([wedge, BOX])), *CORNERS.vertebrae)
    assert (measures.cobb_deg, measures.angle_deg) == pytest.approx(np.degrees(np.arctan([0.1, 0.05])))


def test_wrong_arguments_are_refused_and_an_absent_vertebra_is_flagged():
    points, layout, flags = clip().points, clip().layout, np.zeros((30, 3), bool)
    for cause, arguments in {
        r"shape \(frames, 129, 2\), not \(129, 2\)": (points[0], layout, flags),
        r"not \(30, 2, 129\)": (points.mT, layout, flags),
        "infinite": (points + np.inf, layout, flags),
        "layout must be": (points, None, flags),
        r"flagged must be .* not \(3, 30\)": (points, layout, flags.T),
        "flagged must be an array of booleans": (points, layout, None),
    }.items():
        with pytest.raises(InputError, match=cause):
            measure_motion(*arguments)
    unsigned = (10 * points).astype(np.uint16)
    assert measure_motion(list(unsigned), layout, flags).translation == pytest.approx(
        10 * measure_motion(points, layout, flags).translation, abs=1
    )
    absent = np.where(np.arange(129)[:, None] < 43, np.nan, points)
    assert measure_motion(absent, layout, flags).flagged.all(axis=0).tolist() == [True, False]


@pytest.mark.parametrize("facing", ["left", "right"])
def test_the_phantoms_outlines_show_the_motion_that_it_was_given(facing):
    phantom = clip(facing=facing)
    motion = measure_motion(phantom.spacing_mm * phantom.points, phantom.layout, np.zeros((30, 3), bool))
    assert motion.joints == ("L2-L3", "L3-L4")
    assert motion.angle_deg - motion.angle_deg[0] == pytest.approx(phantom.flexion_deg, abs=1e-6)
    assert motion.translation - motion.translation[0] == pytest.approx(phantom.slide_mm, abs=0.1)


def test_the_noise_floor_is_the_range_of_the_noise_whatever_the_motion():
    noise = np.random.default_rng(0).normal(0, 0.2, (100, 75))
    motion = 4 * np.sin(np.arange(75) / 12) + 3 * (np.arange(75) > 40)
    floors = [noise_floor(motion + each, np.ones(75, bool)) for each in noise]
    assert np.mean(floors) == pytest.approx(np.ptp(noise, axis=1).mean(), rel=0.08)


def test_flagged_frames_are_left_out_of_the_range():
    points, flagged = clip().points.copy(), np.zeros((30, 3), bool)
    points[8, :43, 0] += 50
    flagged[8, 0] = True
    motion = measure_motion(points, clip().layout, flagged)
    upper, lower = range_of_motion(motion, motion)
    assert (upper.frames, lower.frames) == (29, 30)
    assert upper.translation < 0.2
    assert lower.translation_percent == pytest.approx(100 * 2 / 37, rel=0.2)
    assert np.isnan(range_of_motion(replace(motion, flagged=np.ones((30, 2), bool)), motion)[0].angle_deg)
    once = np.broadcast_to(np.arange(30)[:, None] > 0, (30, 2))
    assert np.isnan(range_of_motion(replace(motion, flagged=once), motion)[0].angle_deg)
