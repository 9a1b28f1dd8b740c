"""Fine poses: register every frame to the mean of all aligned frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex
from spinefit.tracking.motion import lucas_kanade, uncertainty
from spinefit.tracking.motion.following import Followed
from spinefit.tracking.motion.joints import joint_spread, step_poses
from spinefit.tracking.motion.lucas_kanade import ANGLE, SCALE, Equations, pose_slopes
from spinefit.tracking.motion.magnification import apparent_scale_steps, find_magnification
from spinefit.tracking.motion.patches import (
    PatchGrid,
    high_pass,
    patch_grid,
    ratio,
    weighted_sum,
)
from spinefit.tracking.motion.smoothing import smooth_magnified
from spinefit.tracking.motion.still_layer import LayerUpdate, strength
from spinefit.tracking.motion.weighting import lasting_weights, misfit_weights, still_weights, tile_variances
from spinefit.tracking.outlines import rotations
from spinefit.tracking.track import RADIOGRAPHS
from spinefit.tracking.windows import Window

STEPS_PER_RADIUS = 22
MARGIN = 0.15  # how far beyond its bone a patch counts, in radii
DETAIL = 2.0  # σ of the high-pass filter, in steps
MOST_PASSES = 8
SETTLED = np.radians(0.1)  # the next pass is the last, once the stretches' mean turns spread by less
STRETCH = 6  # the frames in a stretch
LEAST_STRETCHES = 8  # a short clip has shorter stretches, so as to have this many
USUAL_MISFIT = 2.5  # up to this many times the typical squared residual, a place counts fully
FAINT_DETAIL, FAINT_MISFIT = 1.4, 1.0  # DETAIL and USUAL_MISFIT under a still layer, where gas outweighs bone
FAINT_ARCH = 0.3  # the weight of the arch there, whose thin edges are easily confused with that layer
SCALE_SPREAD = 0.02  # of a step in the log scale
COARSE_ERROR = np.array([0.05, 0.05, np.radians(1.5)])  # of a coarse pose's x and y in radii, and its angle
OVERCONFIDENCE = 1.6  # the variance of a pose over that which its residuals suggest, as found on phantoms


@dataclass(frozen=True)
class Registered:
    """Arrays are (frames, vertebrae, ...).

    poses, unsmoothed: (..., 3), after and before smoothing over time. scales: each vertebra's magnification.
    errors: (..., 2) standard errors of place and angle since the reference frame.
    view_change: how unlike its look in the reference frame a vertebra has become, from 0 to 1.
    lost, hidden: as in `Followed`. unreconciled: where it lies between two drawings that no track joins.
    """

    poses: Floats
    unsmoothed: Floats
    scales: Floats
    errors: Floats
    view_change: Floats
    lost: Bools
    hidden: Bools
    unreconciled: Bools

    def of(self, vertebra: int) -> "Registered":
        """Views of one vertebra's arrays."""
        return Registered(*(values[:, vertebra] for values in vars(self).values()))


@dataclass(frozen=True)
class Alignment:
    """What each pass improves, and what it needs for that.

    unit: by which grey values are divided, so that their fourth powers fit single precision.
    poses: (frames, vertebrae, 3). log_scales: (frames, 1), common to a frame.
    templates, weights: (vertebrae, rows, columns). still: the layer that is taken away from each frame.
    """

    followed: Followed
    grid: PatchGrid
    stretches: Sequence[range]
    unit: float
    poses: Floats
    log_scales: Floats
    templates: Floats
    weights: Floats
    still: Window | None

    @cached_property
    def slopes(self) -> Floats:
        return pose_slopes(self.templates, self.grid)


@dataclass(frozen=True)
class PassResult:
    """What a pass finds.

    gains, equations: of each frame and vertebra; the latter as `normal_equations` gives them.
    mean_residual, robust_weight: (stretches, vertebrae, rows, columns) means of the weighted residuals,
        and of their weights.
    still: the still layer that these residuals suggest.
    """

    gains: Floats
    equations: Equations
    mean_residual: Floats
    robust_weight: Floats
    still: Window | None


def register(followed: Followed) -> Registered:
    """Align all frames, pass after pass. The last pass settles the magnification, and judges the errors."""
    alignment, reference = _first_alignment(followed), followed.reference
    times, radius = followed.clip.times, followed.clip.radius
    for passes in range(1, MOST_PASSES):
        earlier, alignment = alignment, _improved(alignment)
        # The poses and a still layer move each other only a little in a pass, but for many passes.
        if passes > 1 and not followed.target.still and _has_settled(earlier, alignment):
            break

    compared, stretches, log_scales = _compare_frames(alignment), alignment.stretches, alignment.log_scales
    means = alignment.templates + ratio(compared.mean_residual, compared.robust_weight)
    equations, robust_weight, poses = compared.equations, compared.robust_weight, alignment.poses
    view_change = uncertainty.measure_view_change(means, robust_weight, alignment.grid, stretches, reference)
    settled = find_magnification(equations, poses, log_scales, view_change, reference, times)
    scale_steps = apparent_scale_steps(equations, settled - log_scales, view_change)
    poses, information, mean_residual = _step(alignment, compared, scale_steps)

    weights = alignment.weights * robust_weight.mean(axis=0)
    lasting = uncertainty.lasting_variances(mean_residual, alignment.slopes, weights, stretches, reference)
    errors = uncertainty.standard_errors(lasting, _variances(information), view_change, radius)
    errors[~followed.matches_template] += COARSE_ERROR[1:] * [radius, 1]
    scales = np.exp(settled - settled[reference])
    is_clip = len(poses) > RADIOGRAPHS
    smoothed = smooth_magnified(poses, information, scales, times) if is_clip else poses.copy()
    if followed.target.still:
        errors = np.hypot(errors, uncertainty.overlay_errors(smoothed, reference, radius))
    flags = followed.lost, followed.hidden, np.zeros_like(followed.lost)
    return Registered(smoothed, poses, scales, errors, view_change, *flags)


def _first_alignment(followed: Followed) -> Alignment:
    """Templates from one frame of each stretch. The arch must first be seen to move with the body."""
    poses, log_scales, still = followed.poses, np.log(followed.scales)[:, None], followed.target.still
    bones, radius = followed.clip.bones, followed.clip.radius
    grid = patch_grid(bones, poses[followed.reference], radius, radius / STEPS_PER_RADIUS, MARGIN)
    stretches, weights = frame_stretches(len(poses)), grid.body + grid.surround
    blank = Alignment(followed, grid, stretches, 1, poses, log_scales, 0 * weights, weights, still)
    middles = {span[len(span) // 2] for span in stretches}
    patches, seen, _ = _patches(blank, sorted({followed.reference, *middles}))
    templates = ratio(patches.sum(axis=0), seen.sum(axis=0, dtype=np.float32))
    unit = float(np.abs(templates).max()) or 1.0
    return replace(blank, unit=unit, templates=templates / unit)


def _improved(alignment: Alignment) -> Alignment:
    """One pass: the frames take a step, the templates take up the mean residual, and the rest weighs."""
    compared, grid = _compare_frames(alignment), alignment.grid
    scale_steps = lucas_kanade.common_scale_step(compared.equations, SCALE_SPREAD)
    poses, information, mean_residual = _step(alignment, compared, scale_steps)
    correction = ratio(mean_residual.sum(axis=0), compared.robust_weight.sum(axis=0))
    templates, left = alignment.templates + correction, mean_residual - compared.robust_weight * correction
    if compared.still:  # the body of a faint bone is too easily disturbed to judge the other parts by
        weights = misfit_weights((left * left).mean(axis=0), grid.whole, 1)
        weights = weights * (grid.body + FAINT_ARCH * grid.arch)
    else:
        noise = np.median(_variances(information)[..., ANGLE], axis=0) / len(alignment.stretches[0])
        angles = np.array([poses[span, :, ANGLE].mean(axis=0) for span in alignment.stretches])
        weights = lasting_weights(left, pose_slopes(templates, grid), noise / OVERCONFIDENCE, angles, grid)
    alignment = replace(alignment, poses=poses, log_scales=alignment.log_scales + scale_steps)
    return replace(alignment, templates=templates, weights=weights, still=compared.still)


def _has_settled(earlier: Alignment, later: Alignment) -> bool:
    turns = np.where(later.followed.lost, 0, (later.poses - earlier.poses)[..., ANGLE])
    return bool(np.std([turns[span].mean(axis=0) for span in later.stretches], axis=0).max() < SETTLED)


def _step(alignment: Alignment, compared: PassResult, scale_steps: Floats) -> tuple[Floats, Floats, Floats]:
    """The new poses, their information, and to first order the mean residual at them."""
    poses, gains, radius = alignment.poses, compared.gains[..., None], alignment.followed.clip.radius
    information, vector = lucas_kanade.given_scale(compared.equations, scale_steps)
    moved = step_poses(poses, (information, vector), alignment.followed.poses, radius)
    # A vertebra that was not found still lies roughly where its neighbours put it.
    information = information + np.diag(joint_spread(1, radius)[0] ** -2.0)

    steps = np.dstack([moved - poses, np.broadcast_to(scale_steps, poses.shape[:2])])
    own_steps = gains * (steps[..., None, :] @ rotations(poses[..., ANGLE], 4))[..., 0, :]
    starts = [span.start for span in alignment.stretches]
    means = ratio(np.add.reduceat(own_steps, starts), np.add.reduceat(gains > 0, starts)).astype(np.float32)
    change = (means[..., None, :] @ alignment.slopes[:, :4]).reshape(compared.mean_residual.shape)
    return moved, information, compared.mean_residual + compared.robust_weight * change


def _variances(information: Floats) -> Floats:
    return np.linalg.inv(information).diagonal(axis1=-2, axis2=-1)


def frame_stretches(count: int) -> list[range]:
    """Short runs of frames, over which the vertebrae look much the same."""
    parts = min(max(count // STRETCH, LEAST_STRETCHES), count)
    return [range(*ends) for ends in pairwise(part * count // parts for part in range(parts + 1))]


def _patches(alignment: Alignment, indices: Sequence[int]) -> tuple[Floats, Bools, Complexes]:
    """(frames, vertebrae, rows, columns) detail, where it is seen, and its places in the frames."""
    followed, still, scales = alignment.followed, alignment.still, np.exp(alignment.log_scales[indices, 0])
    windows, poses = (followed.windows[index].minus(still) for index in indices), alignment.poses[indices]
    places, greys, seen = alignment.grid.sample(windows, followed.target.covered, poses, scales)
    seen[~followed.matches_template[indices]] = False
    greys /= alignment.unit
    return high_pass(greys, FAINT_DETAIL if still else DETAIL, seen), seen, places


def _compare_frames(alignment: Alignment) -> PassResult:
    """One stretch at a time, so that the work stays in the cache and a long clip's patches are not kept."""
    grid, templates, slopes, still = alignment.grid, alignment.templates, alignment.slopes, alignment.still
    update, by_frame, by_stretch = LayerUpdate(still, grid.step) if still else None, [], []
    target = alignment.followed.target
    travels = to_complex(alignment.followed.poses[..., :2]).std(axis=0) / target.radius
    for span in alignment.stretches:
        patches, seen, places = _patches(alignment, span)
        weights = alignment.weights * seen
        gains = lucas_kanade.fit_gains(patches, templates, weights)
        residuals = patches - gains[..., None, None] * templates
        robust_weight = seen * misfit_weights(residuals**2, weights, FAINT_MISFIT if still else USUAL_MISFIT)
        if target.stillness and not still:
            robust_weight *= still_weights(target.stillness.sample(places[len(span) // 2]), travels, grid)
        if update:
            update.add(places, alignment.unit * residuals, seen * grid.whole)
        weights *= robust_weight
        angles = alignment.poses[span, :, ANGLE]
        by_frame.append((gains, *lucas_kanade.normal_equations(residuals, gains, slopes, weights, angles)))
        # The variance of a patch's sum, over that of independent residuals.
        weighted = weights[0] * residuals[0]
        independent = weighted_sum(weighted * weighted, slopes[:, ANGLE].reshape(templates.shape) ** 2)
        redundancy = ratio(tile_variances(slopes[:, ANGLE], weighted), independent)
        by_stretch.append((redundancy, (robust_weight * residuals).mean(axis=0), robust_weight.mean(axis=0)))
    if update:
        still = update.updated()
        still.cells[:] *= np.minimum(strength(still, alignment.unit * templates, grid), 1)
    gains, information, vector = map(np.concatenate, zip(*by_frame, strict=True))
    redundancy, mean_residual, robust_weight = map(np.array, zip(*by_stretch, strict=True))
    equations = _calibrated(information, vector, redundancy, alignment)
    return PassResult(gains, equations, mean_residual, robust_weight, still)


def _calibrated(information: Floats, vector: Floats, redundancy: Floats, alignment: Alignment) -> Equations:
    """The frames' normal equations over their redundancy, with each coarse pose as one more measurement.

    The coarse pose holds in place a vertebra that was drawn or found, but does not match the templates.
    """
    followed, radius = alignment.followed, alignment.followed.clip.radius
    factors = OVERCONFIDENCE * np.maximum(ratio(redundancy.sum(axis=0), (redundancy > 0).sum(axis=0)), 1)
    information, vector = information / factors[:, None, None], vector / factors[:, None]
    errors = COARSE_ERROR * [radius, radius, 1] * (3 if alignment.still else 1)  # a still layer biases them
    precision = ~followed.lost[..., None] * errors**-2.0
    information[..., :SCALE, :SCALE] += precision[..., None] * np.eye(SCALE)
    vector[..., :SCALE] += precision * (followed.poses - alignment.poses)
    return information, vector
