"""A spine's pose as a chain: each vertebra relative to the one below, and the lowest to the image.

A joint mostly turns about a pivot, so in these coordinates two of its three numbers hardly change.
A vertebra's place, which an image shows well, then tells the angles of the joints below it.
"""

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.tracking.motion.lucas_kanade import Equations
from spinefit.tracking.outlines import make_poses, place, rotations, unplace


def to_joints(poses: Floats, pivots: Complexes) -> Floats:
    """TRACK-JOINTS: where each vertebra's pivot lies in the frame of the next, and the angle between them.

    poses: (..., vertebrae, 3). pivots: (vertebrae,), each in its vertebra's own frame.
    """
    below = _below(poses)
    return make_poses(unplace(below, place(poses, pivots[:, None]))[..., 0], poses[..., 2] - below[..., 2])


def from_joints(joints: Floats, pivots: Complexes) -> Floats:
    """The inverse of `to_joints`."""
    angles = joints[..., ::-1, 2].cumsum(axis=-1)[..., ::-1]  # summed from the lowest vertebra upwards
    to_pivot = np.exp(1j * (angles - joints[..., 2])) * to_complex(joints[..., :2])
    links = to_pivot - np.exp(1j * angles) * pivots
    return make_poses(links[..., ::-1].cumsum(axis=-1)[..., ::-1], angles)


def pose_jacobian(poses: Floats, pivots: Complexes) -> Floats:
    """∂ poses / ∂ joints: (..., vertebrae, 3, 3 vertebrae). A joint moves its vertebra and all above."""
    count = len(pivots)
    levers = to_complex(poses[..., :, None, :2]) - place(poses, pivots[:, None])[..., None, :, 0]
    blocks = np.repeat(rotations(_below(poses)[..., 2])[..., None, :, :, :], count, axis=-4)
    blocks[..., :2, 2] = to_points(1j * levers)
    blocks *= np.tri(count).T[:, :, None, None]
    return blocks.swapaxes(-3, -2).reshape(*poses.shape, 3 * count)


def evidence_on_joints(poses: Floats, pivots: Complexes, on_poses: Equations) -> Equations:
    """Normal equations for a step of each pose, (..., vertebrae, 3, 3) and (..., vertebrae, 3), as
    normal equations for a step of all joints, (..., 3 vertebrae, 3 vertebrae) and (..., 3 vertebrae).
    """
    (information, vector), jacobian = on_poses, pose_jacobian(poses, pivots)
    stacked = (*poses.shape[:-2], 3 * len(pivots), -1)
    transposed = jacobian.reshape(stacked).mT
    matrix = transposed @ (information @ jacobian).reshape(stacked)
    return matrix, (transposed @ vector.reshape(stacked))[..., 0]


def joint_spread(count: int, radius: float) -> Floats:
    """How far joints may plausibly be from a guess: (vertebrae, 3). The spine as a whole may be anywhere."""
    spread = np.tile([0.1 * radius, 0.1 * radius, np.radians(3)], (count, 1))
    spread[-1] *= 10
    return spread


def step_poses(poses: Floats, equations: Equations, expected: Floats, radius: float) -> Floats:
    """One Gauss-Newton step, with a Gaussian prior that keeps the joints near those of the `expected` poses.

    A vertebra with no information follows its neighbours.
    """
    pivots = np.zeros(poses.shape[-2], complex)
    joints, precision = to_joints(poses, pivots), joint_spread(len(pivots), radius).ravel() ** -2.0
    matrix, vector = evidence_on_joints(poses, pivots, equations)
    vector += precision * (to_joints(expected, pivots) - joints).reshape(vector.shape)
    step = np.linalg.solve(matrix + np.diag(precision), vector[..., None])
    return from_joints(joints + step.reshape(joints.shape), pivots)


def find_pivots(poses: Floats, weights: Floats) -> Complexes:
    """TRACK-PIVOT: for each joint, the point of its vertebra that moves least against the next one.

    poses: (frames, vertebrae, 3). weights: (frames, vertebrae). A joint that never turns gets 0.
    """
    joints = to_joints(poses, np.zeros(poses.shape[1], complex))
    turns, places = np.exp(1j * joints[..., 2]), to_complex(joints[..., :2])
    turns -= np.average(turns, axis=0, weights=weights)
    spread = np.average(np.abs(turns) ** 2, axis=0, weights=weights) + np.radians(0.1) ** 2
    return np.asarray(-np.average(turns.conj() * places, axis=0, weights=weights) / spread)


def _below(poses: Floats) -> Floats:
    return np.concatenate([poses[..., 1:, :], np.zeros_like(poses[..., :1, :])], axis=-2)
