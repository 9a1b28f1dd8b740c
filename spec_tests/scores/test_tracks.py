import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.oracles import tracking as oracle
from spec_tests.tracking.clips import clip
from spinefit.scores.tracks import accuracy, interframe_rmse, steadiness


@given(st.integers(0, 2**32), st.integers(2, 6), st.sampled_from([2, 3]))
def test_interframe_rmse_is_equations_10_and_11(seed, count, axes):
    points = np.random.default_rng(seed).normal(size=(count, 5, axes))
    assert interframe_rmse(points) == pytest.approx(oracle.interframe_rmse(points))


def test_rigid_motion_is_removed_but_growth_is_not_and_flagged_frames_are_left_out():
    points, layout, flagged = clip().points.copy(), clip().layout, np.zeros((30, 3), bool)
    solid = steadiness(points, layout, flagged)
    assert solid.raw > 0.5
    assert solid.rigid_removed < 1e-9
    points[7] *= 1.1
    assert steadiness(points, layout, flagged).rigid_removed > 0.1
    flagged[7] = True
    assert steadiness(points, layout, flagged).rigid_removed < 1e-9


def test_a_frozen_outline_is_steady_but_wrong():
    truth, layout = clip().points, clip().layout
    frozen = np.broadcast_to(truth[0], truth.shape)
    assert steadiness(frozen, layout, np.zeros((30, 3), bool)).raw == 0
    wrong, right = accuracy(frozen, truth, layout), accuracy(truth, truth, layout)
    assert wrong.angle_error_deg == pytest.approx(np.sqrt(clip().flexion_deg.var(axis=0).mean()))
    assert wrong.worst_outline > wrong.outline_error > 1
    assert (wrong.slip_kept, right.slip_kept, right.outline_error) == pytest.approx((0, 1, 0), abs=1e-9)
