"""What the recipes and mutants of tracking share."""

import numpy as np

from spinefit.arrays import to_complex, to_points
from spinefit.phantom.body import body_outline
from tools.golden.mutant import result_of
from tools.golden.recipe import answered, total, value_of, wholes
from tools.golden.sample_real_size import one_outline, painted_scan

BODY = body_outline(18, (13, 12, 15), 8).round(2)
OVAL = to_points(
    9 * np.cos(np.arange(12) * np.pi / 6 + 0.1) + 7j * np.sin(np.arange(12) * np.pi / 6 + 0.1)
).round(3)
KEY = np.uint64(0x9E3779B97F4A7C15)


def posed(poses, shape):
    """(..., n, 2) points of a vertebra's own frame, at (..., 3) poses in the image (TRACK-POSE)."""
    poses = np.asarray(poses, float)
    return to_points(np.exp(1j * poses[..., 2:]) * to_complex(shape) + to_complex(poses[..., None, :2]))


def placed(shape, poses):
    """The same in short numbers, for an input."""
    return posed(poses, shape).round(3)


def oval_image(seed, pose):
    """A bright OVAL at a pose, with a little noise."""
    y, x = np.mgrid[:28, :30]
    z = (x + 1j * y - complex(*pose[:2])) * np.exp(-1j * pose[2])
    inside = np.clip(0.5 + 4 * (1 - np.hypot(z.real / 9, z.imag / 7)), 0, 1)
    return (10 + 80 * inside).astype(int) + wholes(seed, 28, 30, high=3)


def definite(seed, count, size):
    """Random (count, size, size) positive definite matrices."""
    roots = wholes(seed, count, size, size + 1, low=-3, high=3)
    return roots @ roots.mT + np.eye(size)


def normalised(profiles, norm=1):
    """TRACK-NORMALISE."""
    lengths = np.linalg.norm(profiles, norm, axis=-1, keepdims=True)
    return profiles / np.where(lengths > 0, lengths, 1)


def finest_step(points):
    return to_complex(points).std() / 32


def example_profiles(example, stride=1):
    """TRACK-EXAMPLES, for an outline so small that its image is not shrunk."""
    given = {"image": example.image, "points": example.points, "step": stride * finest_step(example.points)}
    return [
        result_of("derivative_profiles", **given, reach=0, shift=shift) for shift in (-3, -1.5, 0, 1.5, 3)
    ]


def large_body(width):
    """A convex outline of 40 points about the origin, which runs clockwise."""
    points = value_of(one_outline(1, [40], width=width, roughness=0))
    return (points - points.mean(axis=0)).round(3)


def large_body_recipe(width):
    """Stands for such an outline."""
    body = one_outline(1, [40], width=width, roughness=0)
    return total(body, -value_of(body).mean(axis=0).round(3))


def large_frame(seed, shape, pose, rows, columns):
    """The recipe of a frame that shows a convex shape of 40 points at a pose."""
    similarity = {"factor": np.exp(1j * pose[2]).round(9), "shift": pose[:2]}
    return painted_scan(
        seed, rows, columns, answered("apply_pose", "points", pose=similarity, points=shape), [40]
    )
