"""Outlines, as (..., n) arrays of x + iy, and the rigid poses that place them.

A pose (TRACK-POSE) is (..., 3) as x, y and angle: z -> exp(i angle) z + x + iy.
"""

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.geometry.polygons import rms_radius, signed_area
from spinefit.geometry.similarity import fit_similarities


def make_poses(places: Complexes, angles: Floats) -> Floats:
    return np.concatenate([to_points(places), angles[..., None]], axis=-1)


def fit_poses(shape: Complexes, outlines: Complexes) -> Floats:
    """The poses that bring a (n,) shape nearest to each of (..., n) outlines."""
    turns, places = fit_similarities(shape, outlines, rigid=True)
    return make_poses(places, np.angle(turns))


def place(poses: Floats, shape: Complexes, scales: Floats | None = None) -> Complexes:
    """Points (..., n) of a vertebra's own frame, in the image, perhaps magnified by (...) scales."""
    shape = shape if scales is None else scales[..., None] * shape
    return np.asarray(np.exp(1j * poses[..., 2:]) * shape + to_complex(poses[..., None, :2]))


def unplace(poses: Floats, outlines: Complexes) -> Complexes:
    """Points (..., n) of the image, in a vertebra's own frame."""
    return np.asarray(np.exp(-1j * poses[..., 2:]) * (outlines - to_complex(poses[..., None, :2])))


def pose_distances(poses: Floats, others: Floats, radius: float) -> Floats:
    """How far apart two (..., 3) poses put the points of an outline, as a root mean square in radii."""
    turns = np.abs(np.exp(1j * poses[..., 2]) - np.exp(1j * others[..., 2]))
    return np.asarray(np.hypot(np.abs(to_complex(poses[..., :2] - others[..., :2])) / radius, turns))


def rotations(angles: Floats, size: int = 3) -> Floats:
    """(..., size, size) matrices that turn a change of pose from a vertebra's axes to the image's."""
    matrices, sines = np.zeros((*angles.shape, size, size)) + np.eye(size), np.sin(angles)
    matrices[..., 0, 0] = matrices[..., 1, 1] = np.cos(angles)
    matrices[..., 0, 1], matrices[..., 1, 0] = -sines, sines
    return matrices


def centred(outlines: Complexes) -> Complexes:
    return np.asarray(outlines - outlines.mean(axis=-1, keepdims=True))


def radius_of(outline: Complexes) -> float:
    """TRACK-RADIUS: an outline's size. Lengths in tracking are shares of it."""
    return float(rms_radius(to_points(outline)))


def winding(outlines: Complexes) -> Floats:
    """1 for an outline that runs clockwise on the screen, otherwise -1: (..., 1)."""
    return np.where(signed_area(outlines) > 0, 1.0, -1.0)[..., None]


def outward_normals(outlines: Complexes) -> Complexes:
    """TRACK-NORMAL: unit vectors at right angles to the chord between each point's two neighbours."""
    chords = np.roll(outlines, -1, axis=-1) - np.roll(outlines, 1, axis=-1)
    return np.asarray(-1j * winding(outlines) * np.exp(1j * np.angle(chords)))
