"""The paper's baseline: a fixed-lag Kalman smoother on ASM's outlines, with constant velocity."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex, to_points
from spinefit.tracking.poses import fit_poses, place, unplace

LAG = 8  # frames
AGILITIES = 10.0 ** np.arange(-4, 2.1, 0.5)  # what `likeliest_agility` chooses from
MOTION = np.array([[1.0, 1.0], [0.0, 1.0]])
DISTURBANCE = np.array([[1 / 3, 1 / 2], [1 / 2, 1.0]])  # of white noise in the acceleration, over a frame
VAGUE = 1e6  # the variance of the first position and velocity


@dataclass(frozen=True)
class Filtered:
    """States, (frames, 2, c), are position and velocity. All c series share covariances, (frames, 2, 2)."""

    predicted: Floats
    predicted_covariances: Floats
    updated: Floats
    updated_covariances: Floats


def kalman_filter(measured: Floats, seen: Bools, agility: float) -> Filtered:
    """Filter (frames, c) series whose noise has variance 1, and whose acceleration has density `agility`."""
    state = np.stack([measured[seen.argmax()], np.zeros(measured.shape[1])])
    covariance, history = VAGUE * np.eye(2), []
    for value, is_seen in zip(measured, seen, strict=True):
        before = state, covariance
        if is_seen:
            gain = covariance[:, :1] / (covariance[0, 0] + 1)
            state, covariance = state + gain * (value - state[0]), covariance - gain * covariance[0]
        history.append((*before, state, covariance))
        state, covariance = MOTION @ state, MOTION @ covariance @ MOTION.T + agility * DISTURBANCE
    return Filtered(*map(np.array, zip(*history, strict=True)))


def fixed_lag_smooth(measured: Floats, seen: Bools, agility: float, lag: int = LAG) -> Floats:
    """Each frame's position, given the frames up to `lag` later: that many Rauch-Tung-Striebel steps back."""
    filtered = kalman_filter(measured, seen, agility)
    gains = filtered.updated_covariances[:-1] @ MOTION.T @ np.linalg.inv(filtered.predicted_covariances[1:])
    states = filtered.updated.copy()
    for _ in range(lag):
        states[:-1] = filtered.updated[:-1] + gains @ (states[1:] - filtered.predicted[1:])
    return states[:, 0]


def likeliest_agility(measured: Floats, seen: Bools) -> float:
    """The agility under which the innovations are most likely, whatever the size of the noise."""
    counted = np.flatnonzero(seen)[2:]  # the first two frames only fix position and velocity

    def deviance(agility: float) -> float:
        filtered = kalman_filter(measured, seen, agility)
        variances = filtered.predicted_covariances[counted, 0, :1] + 1
        noise = np.mean((measured - filtered.predicted[:, 0])[counted] ** 2 / variances)
        return float(np.log(noise + 1e-12) + np.log(variances).mean())

    return float(min(AGILITIES, key=deviance) if len(counted) else AGILITIES[-1])


def smooth_outlines(outlines: Complexes, shape: Complexes, seen: Bools) -> Complexes:
    """Smooth a vertebra's (frames, n) outlines. Place, angle and shape each get their own agility."""

    def smooth(series: Floats) -> Floats:
        flat = series.reshape(len(series), -1)
        return fixed_lag_smooth(flat, seen, likeliest_agility(flat, seen)).reshape(series.shape)

    poses = fit_poses(shape, outlines)
    smoothed = np.column_stack([smooth(poses[:, :2]), smooth(np.unwrap(poses[:, 2]))])
    return place(smoothed, to_complex(smooth(to_points(unplace(poses, outlines)))))
