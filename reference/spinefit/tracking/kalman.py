"""The paper's baseline: a fixed-lag Kalman smoother on ASM's outlines, with constant velocity."""

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex, to_points
from spinefit.tracking.outlines import fit_poses, place, unplace

LAG = 8  # frames
PROCESS_NOISES = 10.0 ** np.arange(-4, 2.1, 0.5)  # what `likeliest_process_noise` chooses from
TRANSITION = np.array([[1.0, 1.0], [0.0, 1.0]])
UNIT_PROCESS_NOISE = np.array([[1 / 3, 1 / 2], [1 / 2, 1.0]])  # over one frame, for q = 1
INITIAL_VARIANCE = 1e6  # of the position and velocity, before any measurement


def kalman_filter(measured: Floats, seen: Bools, process_noise: float) -> list[Floats]:
    """Filter (frames, c) series that are measured with variance 1, from the start of TRACK-KALMAN-START.

    process_noise: q, the spectral density of their acceleration.
    Returns the predicted states and covariances, and then the updated ones. States, (frames, 2, c), are
    position and velocity. All c series share the covariances, (frames, 2, 2).
    """
    state = np.stack([measured[seen.argmax()], np.zeros(measured.shape[1])])
    covariance, history = INITIAL_VARIANCE * np.eye(2), []
    for value, is_seen in zip(measured, seen, strict=True):
        before = state, covariance
        if is_seen:
            gain = covariance[:, :1] / (covariance[0, 0] + 1)
            state, covariance = state + gain * (value - state[0]), covariance - gain * covariance[0]
        history.append((*before, state, covariance))
        state = TRANSITION @ state
        covariance = TRANSITION @ covariance @ TRANSITION.T + process_noise * UNIT_PROCESS_NOISE
    return [np.array(each) for each in zip(*history, strict=True)]


def fixed_lag_smooth(measured: Floats, seen: Bools, process_noise: float, lag: int = LAG) -> Floats:
    """TRACK-KALMAN: each frame's position, given the frames up to `lag` later.

    That takes `lag` backward steps of the Rauch-Tung-Striebel smoother, which all frames make at once.
    """
    predicted, predicted_covariances, updated, covariances = kalman_filter(measured, seen, process_noise)
    gains = covariances[:-1] @ TRANSITION.T @ np.linalg.inv(predicted_covariances[1:])
    states = updated.copy()
    for _ in range(lag):
        states[:-1] = updated[:-1] + gains @ (states[1:] - predicted[1:])
    return states[:, 0]


def likeliest_process_noise(measured: Floats, seen: Bools) -> float:
    """TRACK-KALMAN-TUNE: the q that makes the innovations likeliest, whatever the measurements' noise."""
    counted = np.flatnonzero(seen)[2:]  # the first two frames only fix position and velocity

    def deviance(process_noise: float) -> float:
        predicted, covariances, _, _ = kalman_filter(measured, seen, process_noise)
        variances = covariances[counted, 0, :1] + 1
        noise = np.mean((measured - predicted[:, 0])[counted] ** 2 / variances)
        return float(np.log(noise + 1e-12) + np.log(variances).mean())

    return float(min(PROCESS_NOISES, key=deviance) if len(counted) else PROCESS_NOISES[-1])


def smooth_outlines(outlines: Complexes, shape: Complexes, seen: Bools) -> Complexes:
    """TRACK-KALMAN-GROUPS: smooth (frames, n) outlines, with a q each for place, angle and shape."""

    def smooth(series: Floats) -> Floats:
        flat = series.reshape(len(series), -1)
        return fixed_lag_smooth(flat, seen, likeliest_process_noise(flat, seen)).reshape(series.shape)

    poses = fit_poses(shape, outlines)
    smoothed = np.column_stack([smooth(poses[:, :2]), smooth(np.unwrap(poses[:, 2]))])
    return place(smoothed, to_complex(smooth(to_points(unplace(poses, outlines)))))
