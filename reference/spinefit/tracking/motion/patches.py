"""Patches: a vertebra and its surroundings, resampled on a grid that moves with it.

A radiograph adds up everything along the beam, so a patch must hold little but its own bone: the body, and
the arch behind it. The arch doubles the length over which an angle is measured.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex, to_points
from spinefit.geometry.blurring import blur
from spinefit.layout import Vertebra
from spinefit.tracking.outlines import place
from spinefit.tracking.windows import Window

ARCH_LENGTH = 0.75  # how far behind the body the arch counts, in depths of the body
SURROUND = 0.55  # how far before and behind the body a patch reaches, in radii
INNER = 0.8  # the rim of a body lies outside its outline shrunk to this size
FADE = 0.1  # over what distance a weight falls to nothing, in radii
BORDER = 1  # how many steps inside the frame a place must lie


@dataclass(frozen=True)
class Bone:
    """A vertebra in its own frame.

    outline: (n,) points of the body. arch: the two points at which the part of the arch that counts ends.
    tilt: the direction of the body's midline, in radians. An object without endplates has neither.
    """

    outline: Complexes
    arch: Complexes
    tilt: float


@dataclass(frozen=True)
class PatchGrid:
    """The places at which patches are sampled, and the share that each has in the parts of a patch.

    places: (vertebrae, rows, columns), `step` pixels apart, in each vertebra's own frame.
    tilts: (vertebrae,), the direction of the rows.
    body, surround, arch: (vertebrae, rows, columns) weights from 0 to 1, whose sum is at most 1.
    rim: the part of `body` that holds its walls and endplates.
    """

    places: Complexes
    step: float
    tilts: Floats
    body: Floats
    surround: Floats
    arch: Floats
    rim: Floats

    @property
    def whole(self) -> Floats:
        return self.body + self.surround + self.arch

    def corners(self, poses: Floats, scale: float) -> Complexes:
        """Of the patches, in the image."""
        return place_grid(poses, scale, _corners(self.places))

    def sample(
        self, windows: Iterable[Window], covered: Window | None, poses: Floats, scales: Floats
    ) -> tuple[Complexes, Floats, Bools]:
        """The (frames, vertebrae, rows, columns) places in some frames, their greys, and which are seen."""
        places = np.empty((len(poses), *self.places.shape), np.complex64)
        greys, seen = np.empty(places.shape, np.float32), np.empty(places.shape, bool)
        for k, window in enumerate(windows):
            z = places[k] = place_grid(poses[k], scales[k], self.places)
            greys[k], seen[k] = window.sample(z), seen_places(window, covered, z, self.step)
        return places, greys, seen


def bone_of(shape: Complexes, vertebra: Vertebra) -> Bone:
    """shape: (n,) points of the vertebra's outline."""
    if not vertebra.upper:
        return Bone(shape, shape[:0], 0.0)
    corners = shape[[vertebra.outline.index(corner) for corner in vertebra.corners]]
    fronts, backs = corners[[0, 3]], corners[[1, 2]]
    backwards = (backs - fronts).mean()
    return Bone(shape, backs + ARCH_LENGTH * backwards, float(np.angle(backwards)))


def patch_grid(bones: Sequence[Bone], poses: Floats, radius: float, step: float, margin: float) -> PatchGrid:
    """Weights that reach `margin` radii beyond each bone, but only half way to its neighbours."""
    tilts = np.array([bone.tilt for bone in bones])
    boxes = np.array([_box(bone, margin * radius, SURROUND * radius) for bone in bones])
    columns, rows = np.ceil(np.ptp(boxes, axis=1).max(axis=0) / step).astype(int) + 1
    lattice = np.arange(columns) - (columns - 1) / 2 + 1j * (np.arange(rows)[:, None] - (rows - 1) / 2)
    middles = to_complex(boxes.mean(axis=1))[:, None, None]
    places = np.exp(1j * tilts)[:, None, None] * (step * lattice + middles)

    outlines = [place(pose, bone.outline) for pose, bone in zip(poses, bones, strict=True)]
    parts = []
    for level, (z, bone) in enumerate(zip(places, bones, strict=True)):
        to_neighbours = np.full(z.shape, np.inf)
        for outline in _neighbours(outlines, level):
            to_neighbours = np.minimum(to_neighbours, distance_outside(place(poses[level], z), outline))
        to_body = distance_outside(z, bone.outline)
        to_bone = distance_outside(z, np.append(bone.outline, bone.arch))
        distances, margins = np.array([to_body, to_body, to_bone]), np.array([margin, SURROUND, margin])
        room = np.minimum(radius * margins[:, None, None] - distances, to_neighbours - distances)
        nested = np.maximum.accumulate((room / (FADE * radius)).clip(0, 1))
        rim = nested[0] * np.minimum(distance_outside(z, INNER * bone.outline) / (FADE * radius), 1)
        parts.append([*np.diff(nested, axis=0, prepend=0), rim])
    return PatchGrid(places.astype(np.complex64), step, tilts, *np.stack(parts, axis=1, dtype=np.float32))


def _box(bone: Bone, margin: float, surround: float) -> Floats:
    """The (2, 2) least and greatest coordinates of a patch, along its midline and across it."""
    body, arch = (to_points(points * np.exp(-1j * bone.tilt)) for points in (bone.outline, bone.arch))
    reach = np.array([max(margin, surround), margin])
    points = np.concatenate([body - reach, body + reach, arch - margin, arch + margin])
    return np.array([points.min(axis=0), points.max(axis=0)])


def _neighbours(outlines: Sequence[Complexes], level: int) -> list[Complexes]:
    """The outlines above and below. Beyond the ends, one that nobody drew is taken to continue the chain."""
    drawn = [outlines[k] for k in (level - 1, level + 1) if 0 <= k < len(outlines)]
    if len(drawn) == 1:
        return [drawn[0], outlines[level] + outlines[level].mean() - drawn[0].mean()]
    return drawn


def distance_outside(z: Complexes, outline: Complexes) -> Floats:
    """How far places lie outside the convex hull of some points, measured in 24 directions; 0 inside."""
    directions = to_points(np.exp(2j * np.pi * np.arange(24) / 24))
    reach = (directions @ to_points(outline).T).max(axis=1, keepdims=True)
    return np.asarray((directions @ to_points(z.ravel()).T - reach).max(axis=0).clip(0).reshape(z.shape))


def place_grid(poses: Floats, scale: float, places: Complexes) -> Complexes:
    """(vertebrae, rows, columns) places in the image, in single precision for speed."""
    turns, centres = scale * np.exp(1j * poses[:, 2, None, None]), to_complex(poses[:, None, None, :2])
    return np.asarray(turns.astype(np.complex64) * places + centres.astype(np.complex64))


def _corners(places: Complexes) -> Complexes:
    """The four corners of (..., rows, columns) places."""
    return places[..., :: max(places.shape[-2] - 1, 1), :: max(places.shape[-1] - 1, 1)]


def seen_places(window: Window, covered: Window | None, z: Complexes, step: float) -> Bools:
    """Which of (vertebrae, rows, columns) places lie in the window, and not where `covered` hides them."""
    seen = np.ones(z.shape, bool)
    if not window.covers(_corners(z), BORDER * step).all():
        seen = window.covers(z, BORDER * step)
    if covered:
        seen &= ~covered.nearest(z)
    return seen


def high_pass(images: Floats, sigma: float, seen: Bools | None = None) -> Floats:
    """Without what is smooth: exposure, shadows and scatter. What is not seen has no effect on the rest."""
    detail = images - images[..., :1, :1]  # so that a large offset costs no digits
    if seen is None or seen.all():
        detail -= blur(detail, sigma)
        return detail
    mask, partly = seen.astype(np.float32), ~seen.all(axis=(-2, -1))
    smooth = blur(mask * detail, sigma)
    smooth[partly] = ratio(smooth[partly], blur(mask[partly], sigma))
    detail -= smooth
    detail *= mask
    return detail


def weighted_sum(values: Floats, weights: Floats) -> Floats:
    """Over each patch: (..., rows, columns) to (...)."""
    return np.asarray(
        np.vecdot(values.reshape(*values.shape[:-2], -1), weights.reshape(*weights.shape[:-2], -1))
    )


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Over each patch: (..., rows, columns) to (...)."""
    return ratio(weighted_sum(values, weights), weights.sum(axis=(-2, -1)))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient by what is never negative, which is 0 where a blank patch makes it 0 / 0."""
    return np.asarray(numerator / (denominator + 1e-20))


def correlation(patches: Floats, templates: Floats, weights: Floats) -> Floats:
    """Σ w p t / √(Σ w p² Σ w t²) of each patch."""
    weighted = weights * templates
    norms = np.sqrt(weighted_sum(weights * patches, patches)) * np.sqrt(weighted_sum(weighted, templates))
    return ratio(weighted_sum(patches, weighted), norms)
