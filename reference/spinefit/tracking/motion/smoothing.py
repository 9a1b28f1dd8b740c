"""OTRF's smoother: joints move smoothly, except where the frames show that they do not."""

from itertools import combinations_with_replacement

import numpy as np

from spinefit.arrays import Floats
from spinefit.tracking.motion.joints import evidence_on_joints, find_pivots, pose_jacobian, to_joints

BLOCK_SIZE = 32  # unknowns: about where the cost of a numpy call equals that of its arithmetic
DEGREES_OF_FREEDOM = 2.0  # of the Student's t prior on accelerations, whose heavy tails keep a sudden slip
ROUNDS = 10  # of reweighting
PAIRS = tuple(combinations_with_replacement(range(3), 2))  # among the three frames of an acceleration
LEAST_SCALE = 1e-3  # of the prior's variance, as a share of the noise's


def solve_banded(blocks: Floats, bands: Floats, vector: Floats) -> tuple[Floats, Floats]:
    """Solve A x = vector for x, (frames, c), and find the bands of A's inverse.

    A is symmetric and positive definite. It is the sum of `blocks`, (frames, c, c), which join the series
    within a frame, and `bands`, (3, frames, c), of which band d joins a series in frames f and f + d.
    """
    count, width = vector.shape
    # With two frames or more in a group, only neighbouring groups are joined: A is block tridiagonal.
    group = max(BLOCK_SIZE // width, 2)
    n_groups, size = -(-count // group), group * width
    row_group, row = np.divmod(np.arange(count * width).reshape(count, width), size)
    in_bands = row_group, row, row + width * np.arange(3)[:, None, None]

    rows = np.zeros((n_groups, size, 2 * size))  # each group's block on the diagonal, then that on its right
    rows[in_bands] = bands
    own, onward = rows[..., :size], rows[..., size:]
    own += np.triu(own, 1).mT
    own[row_group[..., None], row[..., None], row[:, None]] += blocks
    padding = np.arange(count * width - (n_groups - 1) * size, size)
    own[-1, padding, padding] = 1
    x = np.append(vector, np.zeros(len(padding))).reshape(n_groups, size)

    identity = np.eye(size)
    for k in range(n_groups):  # eliminate each group from the next, leaving its inverse and its gain
        # A stiff series has a huge vector, whose product with the inverse would lose all its digits.
        solved = np.linalg.solve(own[k], np.column_stack([identity, onward[k], x[k]]))
        inverse, gain = solved[:, :size], solved[:, size:-1]
        if k + 1 < n_groups:
            taken = onward[k].T @ gain
            own[k + 1] -= (taken + taken.T) / 2  # rounding that breaks the symmetry would grow
            x[k + 1] -= x[k] @ gain
        own[k], onward[k], x[k] = inverse, gain, solved[:, -1]
    for k in reversed(range(n_groups - 1)):  # substitute back, leaving the blocks of A's inverse
        x[k] -= onward[k] @ x[k + 1]
        cross = onward[k] @ (own[k + 1] + own[k + 1].T) / -2
        own[k] -= cross @ onward[k].T
        onward[k] = cross
    # Only one triangle is read. Its rounding errors cancel in a variance only together with the other's.
    own[:] = (own + own.mT) / 2
    return x.ravel()[: count * width].reshape(count, width), rows[in_bands]


def acceleration_stencils(count: int, times: Floats | None) -> Floats:
    """What multiplies each of three frames in a row, (frames - 2, 3).

    At an even rate that is (1, -2, 1). Across a gap, a change of velocity counts for less.
    """
    gaps = np.ones(count - 1) if times is None else np.diff(times) / np.median(np.diff(times))
    before, after = gaps[:-1, None], gaps[1:, None]
    return np.hstack([1 / before, -1 / before - 1 / after, 1 / after]) / np.sqrt((before + after) / 2)


def accelerations(series: Floats, stencils: Floats) -> Floats:
    """Of (frames, c) series: (frames - 2, c)."""
    velocities = np.diff(series, axis=0)
    return np.asarray(stencils[:, 2:] * velocities[1:] - stencils[:, :1] * velocities[:-1])


def smooth_series(
    measured: Floats, information: Floats, stiffness: Floats, times: Floats | None = None
) -> tuple[Floats, Floats]:
    """TRACK-SMOOTH: the x that minimises Σ (x - m)ᵀ Λ (x - m) + Σ k a², for accelerations a.

    measured: m, (frames, c). information: Λ, (frames, c, c). stiffness: k, (frames - 2, c).
    Returns x, and the posterior variance of each a.
    """
    count, width = measured.shape
    stencils = acceleration_stencils(count, times)
    # We solve for x - m, which is small, so that stiff series lose no digits.
    forces = -stiffness * accelerations(measured, stencils)
    vector, bands = np.zeros((count, width)), np.zeros((3, count, width))
    for first in range(3):
        vector[first : count - 2 + first] += stencils[:, first, None] * forces
    for first, second in PAIRS:
        products = stencils[:, first] * stencils[:, second]
        bands[second - first, first : count - 2 + first] += products[:, None] * stiffness
    steps, covariances = solve_banded(information, bands, vector)
    variances = np.zeros_like(forces)
    for first, second in PAIRS:
        products = (1 + (first != second)) * stencils[:, first] * stencils[:, second]
        variances += products[:, None] * covariances[second - first, first : count - 2 + first]
    return measured + steps, variances


def smooth_robustly(measured: Floats, information: Floats, times: Floats | None = None) -> Floats:
    """TRACK-ROBUST: `smooth_series` with the stiffness learnt from the clip: k = weight / scale.

    A series' scale is the variance of its accelerations (MacKay's update). An acceleration's weight
    falls where it is too large for that scale, which frees the series to jump there.
    """
    if len(measured) < 3:
        return measured
    stencils = acceleration_stencils(len(measured), times)
    noise = 1 / np.median(np.diagonal(information, axis1=1, axis2=2), axis=0)
    squares = accelerations(measured, stencils) ** 2
    scale = np.median(squares, axis=0) + noise
    weights = (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + squares / scale)
    for _ in range(ROUNDS):
        smoothed, variances = smooth_series(measured, information, weights / scale, times)
        squares = accelerations(smoothed, stencils) ** 2
        determined = (1 - weights / scale * variances).clip(1e-9)  # the share that the frames fix
        scale = (weights * squares).sum(axis=0) / determined.sum(axis=0) + LEAST_SCALE * noise
        weights = (DEGREES_OF_FREEDOM + determined) / (DEGREES_OF_FREEDOM + squares / scale)
    return smoothed


def smooth_poses(poses: Floats, information: Floats, times: Floats | None = None) -> Floats:
    """TRACK-SMOOTH-POSES: smooth (frames, vertebrae, 3) poses as joints that turn about their own pivots."""
    pivots = find_pivots(poses, information[..., 2, 2])
    on_joints, _ = evidence_on_joints(poses, pivots, (information, np.zeros_like(poses)))
    joints = to_joints(poses, pivots).reshape(len(poses), -1)
    steps = smooth_robustly(joints, on_joints, times) - joints
    # Poses change by the Jacobian and not by `from_joints`, as the information assumed. With the exact
    # map, a large correction to a hidden vertebra would displace the visible ones above it.
    return np.asarray(poses + np.vecdot(pose_jacobian(poses, pivots), steps[:, None, None]))


def smooth_magnified(poses: Floats, information: Floats, scales: Floats, times: Floats) -> Floats:
    """`smooth_poses` without each frame's mean magnification, which would pass for a motion of the joints."""
    units = np.ones((len(poses), 1, 3))
    units[..., :2] = scales.mean(axis=1)[:, None, None]
    smoothed = smooth_poses(poses / units, information * units[..., None] * units[..., None, :], times)
    return np.asarray(units * smoothed)
