import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.oracles import tracking as oracle
from spinefit.arrays import to_complex
from spinefit.tracking.kalman import fixed_lag_smooth, likeliest_process_noise
from spinefit.tracking.motion.joints import find_pivots, from_joints, pose_jacobian, to_joints
from spinefit.tracking.motion.smoothing import smooth_poses, smooth_robustly, smooth_series

generators = st.integers(0, 2**32).map(np.random.default_rng)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@given(generators, st.integers(3, 9), st.sampled_from([1, 3, 10, 17]))
def test_the_smoother_solves_its_normal_equations(rng, count, width):
    roots = rng.normal(size=(count, width, width + 1))
    problem = rng.normal(size=(count, width)), roots @ roots.mT, 10 ** rng.uniform(-2, 3, (count - 2, width))
    problem += (rng.uniform(0.2, 1, count).cumsum(),)
    for found, expected in zip(smooth_series(*problem), oracle.smooth_series(*problem), strict=True):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_the_smoother_stays_exact_over_a_long_stiff_series():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(150, 3, 5))
    problem = rng.normal(size=(150, 3)), roots @ roots.mT, np.full((148, 3), 1e5)
    assert smooth_series(*problem)[0] == pytest.approx(oracle.smooth_series(*problem)[0], abs=1e-7)


@pytest.mark.parametrize(("count", "vertebrae"), [(3, 2), (3, 3), (3, 5), (4, 2)])
def test_rounding_does_not_decide_the_poses_of_a_short_clip(count, vertebrae):
    """A pivot fits so few frames almost exactly, which makes the series very stiff."""
    for rng in map(np.random.default_rng, range(8)):
        poses = rng.normal(0, (1, 1, 0.1), (count, vertebrae, 3)) + np.outer(range(vertebrae), (3, 30, 0.2))
        roots = rng.normal(size=(count, vertebrae, 3, 5))
        nudged = poses + 1e-10 * rng.normal(size=poses.shape)
        assert smooth_poses(nudged, roots @ roots.mT) == pytest.approx(
            smooth_poses(poses, roots @ roots.mT), abs=1e-5
        )


@given(generators, st.integers(1, 12))
def test_steady_motion_is_left_alone(rng, count):
    line = rng.normal(size=2) + np.arange(count)[:, None] * rng.normal(size=2)
    assert smooth_robustly(line, np.tile(np.eye(2), (count, 1, 1))) == pytest.approx(line)


def test_steady_motion_across_dropped_frames_is_not_smoothed_into_a_curve():
    times = np.delete(np.arange(40) / 15, [*range(10, 16), 25, 26])
    information = np.full((32, 1, 1), 4.0)
    assert smooth_robustly(5 * times[:, None], information, times)[:, 0] == pytest.approx(5 * times)
    assert rms(smooth_robustly(5 * times[:, None], information)[:, 0] - 5 * times) > 0.1


def test_noise_goes_but_a_slip_stays_and_a_distrusted_frame_does_not_count():
    frame = np.arange(75)
    truth = (3 * np.sin(frame / 12) + 3 * np.clip((frame - 30) / 2, 0, 1))[:, None]
    measured = truth + 0.2 * np.random.default_rng(1).normal(size=(75, 12))
    information = np.tile(25 * np.eye(12), (75, 1, 1))
    measured[55], information[55] = 20, 1e-3 * np.eye(12)
    smoothed = smooth_robustly(measured, information)
    assert rms(smoothed - truth) < 0.11
    assert np.mean((smoothed[32] - smoothed[30]) / (truth[32] - truth[30])) == pytest.approx(1, abs=0.12)


def test_a_tremor_well_above_the_noise_is_kept():
    truth = np.random.default_rng(2).normal(size=(60, 1))
    assert rms(smooth_robustly(truth, np.full((60, 1, 1), 100.0)) - truth) < 0.05


@given(generators, st.integers(2, 10), st.integers(0, 4), st.floats(1e-3, 10))
def test_the_kalman_smoother_sees_exactly_its_lag_ahead(rng, count, lag, process_noise):
    measured, seen = rng.normal(size=count), rng.random(count) < 0.8
    seen[:2] = True
    expected = oracle.fixed_lag(measured, seen, process_noise, lag)
    assert fixed_lag_smooth(measured[:, None], seen, process_noise, lag)[:, 0] == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("process_noise", [1e-3, 1])
def test_the_kalman_baseline_tunes_itself(process_noise):
    rng = np.random.default_rng(3)
    truth = np.sqrt(process_noise) * rng.normal(size=(80, 30)).cumsum(axis=0).cumsum(axis=0)
    found = likeliest_process_noise(7 * (truth + rng.normal(size=truth.shape)), np.ones(80, bool))
    assert process_noise / 4 < found < 4 * process_noise


@given(generators, st.integers(1, 4))
def test_joints_are_the_poses_in_other_coordinates(rng, count):
    poses, pivots = rng.normal(size=(count, 3)), to_complex(rng.normal(size=(count, 2)))
    joints = to_joints(poses, pivots)
    assert joints == pytest.approx(np.array(oracle.joints(poses, pivots)))
    assert from_joints(joints, pivots) == pytest.approx(poses)
    nudge = 1e-6 * rng.normal(size=joints.shape)
    moved = from_joints(joints + nudge, pivots) - poses
    assert pose_jacobian(poses, pivots) @ nudge.ravel() == pytest.approx(moved, abs=1e-9)


def test_a_hinge_is_found():
    pivots, joints = np.array([3 + 20j, -5 + 30j]), np.full((20, 2, 3), 9.0)
    joints[..., 2] = np.random.default_rng(4).uniform(-0.2, 0.2, (20, 2))
    assert find_pivots(from_joints(joints, pivots), np.ones((20, 2))) == pytest.approx(pivots, abs=0.05)
