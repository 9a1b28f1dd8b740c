"""Fine poses: register every frame to the mean of all aligned frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex
from spinefit.tracking.motion.following import Followed
from spinefit.tracking.motion.joints import joint_spread, step_poses
from spinefit.tracking.motion.lucas_kanade import (
    ANGLE,
    SCALE,
    common_scale_step,
    fit_gains,
    given_scale,
    normal_equations,
    pose_slopes,
)
from spinefit.tracking.motion.magnification import apparent_scale_steps, find_magnification
from spinefit.tracking.motion.patches import (
    Bone,
    PatchGrid,
    high_pass,
    patch_grid,
    place_grid,
    ratio,
    seen_places,
    weighted_sum,
)
from spinefit.tracking.motion.smoothing import smooth_magnified
from spinefit.tracking.motion.still_layer import LayerUpdate, strength
from spinefit.tracking.motion.uncertainty import (
    lasting_variances,
    measure_view_change,
    overlay_errors,
    standard_errors,
)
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
class Appearance:
    """What a pass compares the frames with.

    unit: by which grey values are divided, so that their fourth powers fit single precision.
    templates, weights: (vertebrae, rows, columns). slopes: the templates' `pose_slopes`.
    still: the layer that is taken away from each frame.
    """

    grid: PatchGrid
    unit: float
    templates: Floats
    slopes: Floats
    weights: Floats
    still: Window | None


@dataclass(frozen=True)
class PassResult:
    """What a pass finds.

    gains, information, vector: of each frame and vertebra; the last two as `normal_equations` gives them.
    redundancy: (stretches, vertebrae), the variance of a patch's sum over that of independent residuals.
    mean_residual, robust_weight: (stretches, vertebrae, rows, columns) means of the weighted residuals,
        and of their weights.
    still: the still layer that these residuals suggest.
    """

    gains: Floats
    information: Floats
    vector: Floats
    redundancy: Floats
    mean_residual: Floats
    robust_weight: Floats
    still: Window | None


@dataclass(frozen=True)
class Alignment:
    """What each pass improves. poses: (frames, vertebrae, 3). log_scales: (frames, 1), common to a frame."""

    poses: Floats
    log_scales: Floats
    appearance: Appearance


def register(followed: Followed, bones: Sequence[Bone], radius: float, times: Floats) -> Registered:
    """Align all frames, pass after pass, until they settle."""
    grid = patch_grid(bones, followed.poses[followed.reference], radius, radius / STEPS_PER_RADIUS, MARGIN)
    stretches = frame_stretches(len(followed.poses))
    appearance = _first_appearance(followed, grid, stretches)
    alignment = Alignment(followed.poses, np.log(followed.scales)[:, None], appearance)
    # The poses and a still layer move each other only a little in a pass, but for many passes.
    for passes in range(1, MOST_PASSES):
        earlier, alignment = alignment, _improved(alignment, followed, stretches, radius)
        if (
            passes > 1
            and not followed.still
            and _has_settled(alignment.poses - earlier.poses, followed.lost, stretches)
        ):
            break
    return _finished(alignment, followed, stretches, radius, times)


def _improved(
    alignment: Alignment, followed: Followed, stretches: Sequence[range], radius: float
) -> Alignment:
    """One pass: a step for every frame, and then new templates and weights."""
    compared = _compare_frames(followed, stretches, alignment)
    equations = _calibrated(compared, alignment.poses, followed, radius)
    scale_steps = common_scale_step(*equations, SCALE_SPREAD)
    poses, information = _step(alignment.poses, equations, scale_steps, followed, radius)
    mean_residual = _residuals_after(compared, stretches, alignment, poses, scale_steps)
    angles = np.array([poses[span, :, ANGLE].mean(axis=0) for span in stretches])
    noise = np.median(_variances(information)[..., ANGLE], axis=0) / (len(stretches[0]) * OVERCONFIDENCE)
    appearance = _updated(
        replace(alignment.appearance, still=compared.still),
        mean_residual,
        compared.robust_weight,
        noise,
        angles,
    )
    return Alignment(poses, alignment.log_scales + scale_steps, appearance)


def _has_settled(steps: Floats, lost: Bools, stretches: Sequence[range]) -> bool:
    turns = np.where(lost, 0, steps[..., ANGLE])
    return bool(np.std([turns[span].mean(axis=0) for span in stretches], axis=0).max() < SETTLED)


def _finished(
    alignment: Alignment, followed: Followed, stretches: Sequence[range], radius: float, times: Floats
) -> Registered:
    """The last pass settles the magnification, and judges the errors."""
    appearance, log_scales, reference = alignment.appearance, alignment.log_scales, followed.reference
    compared = _compare_frames(followed, stretches, alignment)
    equations = _calibrated(compared, alignment.poses, followed, radius)
    means = appearance.templates + ratio(compared.mean_residual, compared.robust_weight)
    view_change = measure_view_change(means, compared.robust_weight, appearance.grid, stretches, reference)
    settled = find_magnification(*equations, alignment.poses, log_scales, view_change, reference, times)
    scale_steps = apparent_scale_steps(*equations, settled - log_scales, view_change)
    poses, information = _step(alignment.poses, equations, scale_steps, followed, radius)

    mean_residual = _residuals_after(compared, stretches, alignment, poses, scale_steps)
    weights = appearance.weights * compared.robust_weight.mean(axis=0)
    lasting = lasting_variances(mean_residual, appearance.slopes, weights, stretches, reference)
    errors = standard_errors(lasting, _variances(information), view_change, radius)
    errors[~followed.matches_template] += COARSE_ERROR[1:] * [radius, 1]
    scales = np.exp(settled - settled[reference])
    smoothed = (
        smooth_magnified(poses, information, scales, times) if len(poses) > RADIOGRAPHS else poses.copy()
    )
    if followed.still:
        errors = np.hypot(errors, overlay_errors(smoothed, reference, radius))
    flags = followed.lost, followed.hidden, np.zeros_like(followed.lost)
    return Registered(smoothed, poses, scales, errors, view_change, *flags)


def _step(
    poses: Floats, equations: tuple[Floats, Floats], scale_steps: Floats, followed: Followed, radius: float
) -> tuple[Floats, Floats]:
    """The new poses and their information."""
    (information, vector), spread = given_scale(*equations, scale_steps), joint_spread(poses.shape[1], radius)
    moved = step_poses(poses, information, vector, followed.poses, spread)
    # A vertebra that was not found still lies roughly where its neighbours put it.
    return moved, information + np.diag(spread[-1] ** -2.0)


def _variances(information: Floats) -> Floats:
    return np.linalg.inv(information).diagonal(axis1=-2, axis2=-1)


def frame_stretches(count: int) -> list[range]:
    """Short runs of frames, over which the vertebrae look much the same."""
    parts = min(max(count // STRETCH, LEAST_STRETCHES), count)
    return [range(*ends) for ends in pairwise(part * count // parts for part in range(parts + 1))]


def _patches(
    followed: Followed,
    grid: PatchGrid,
    still: Window | None,
    indices: Sequence[int],
    poses: Floats,
    log_scales: Floats,
) -> tuple[Floats, Bools, Complexes]:
    """(frames, vertebrae, rows, columns) detail, where it is seen, and its places in the frames."""
    greys = np.empty((len(indices), *grid.places.shape), np.float32)
    seen, places = np.empty(greys.shape, bool), np.empty(greys.shape, np.complex64)
    for k, index in enumerate(indices):
        window, scale = followed.windows[index].minus(still), np.exp(log_scales[index].item())
        z = places[k] = place_grid(poses[index], scale, grid.places)
        greys[k], seen[k] = window.sample(z), seen_places(window, followed.static.covered, z, grid.step)
    seen[~followed.matches_template[indices]] = False
    return high_pass(greys, FAINT_DETAIL if still else DETAIL, seen), seen, places


def _first_appearance(followed: Followed, grid: PatchGrid, stretches: Sequence[range]) -> Appearance:
    """From one frame of each stretch. The arch does not count until it is seen to move with the body."""
    indices = sorted({followed.reference, *(span[len(span) // 2] for span in stretches)})
    patches, seen, _ = _patches(
        followed, grid, followed.still, indices, followed.poses, np.log(followed.scales)
    )
    templates = ratio((patches * seen).sum(axis=0), seen.sum(axis=0, dtype=np.float32))
    unit = float(np.abs(templates).max()) or 1.0
    templates, weights = templates / unit, grid.body + grid.surround
    return Appearance(grid, unit, templates, pose_slopes(templates, grid), weights, followed.still)


def _compare_frames(followed: Followed, stretches: Sequence[range], alignment: Alignment) -> PassResult:
    """One stretch at a time, so that the work stays in the cache and a long clip's patches are not kept."""
    poses, log_scales, appearance = alignment.poses, alignment.log_scales, alignment.appearance
    templates, slopes, by_frame, by_stretch = appearance.templates, appearance.slopes, [], []
    grid, still = appearance.grid, appearance.still
    travels = to_complex(followed.poses[..., :2]).std(axis=0) / (STEPS_PER_RADIUS * grid.step)
    update = LayerUpdate(still, grid.step) if still else None
    for span in stretches:
        patches, seen, places = _patches(followed, grid, still, span, poses, log_scales)
        patches /= appearance.unit
        weights = appearance.weights * seen
        gains = fit_gains(patches, templates, weights)
        residuals = patches - gains[..., None, None] * templates
        robust_weight = seen * misfit_weights(residuals**2, weights, FAINT_MISFIT if still else USUAL_MISFIT)
        if stillness := followed.static.stillness:
            robust_weight *= still_weights(stillness.sample(places[len(span) // 2]), travels, grid)
        if update:
            update.add(places, appearance.unit * residuals, seen * grid.whole)
        weights *= robust_weight
        information, vector = normal_equations(residuals, gains, slopes, weights, poses[span, :, ANGLE])
        by_frame.append((gains, information, vector))
        weighted = weights[0] * residuals[0]
        independent = weighted_sum(weighted * weighted, slopes[:, ANGLE].reshape(templates.shape) ** 2)
        redundancy = ratio(tile_variances(slopes[:, ANGLE], weighted), independent)
        by_stretch.append((redundancy, (robust_weight * residuals).mean(axis=0), robust_weight.mean(axis=0)))
    if update:
        still = update.updated()
        still.cells[:] *= np.minimum(strength(still, appearance.unit * templates, grid), 1)
    gains, information, vector = map(np.concatenate, zip(*by_frame, strict=True))
    redundancy, mean_residual, robust_weight = map(np.array, zip(*by_stretch, strict=True))
    return PassResult(gains, information, vector, redundancy, mean_residual, robust_weight, still)


def _calibrated(
    compared: PassResult, poses: Floats, followed: Followed, radius: float
) -> tuple[Floats, Floats]:
    """The frames' normal equations over their redundancy, with each coarse pose as one more measurement.

    The coarse pose holds in place a vertebra that was drawn or found, but does not match the templates.
    """
    counted = compared.redundancy > 0
    redundancy = OVERCONFIDENCE * np.maximum(ratio(compared.redundancy.sum(axis=0), counted.sum(axis=0)), 1)
    information = compared.information / redundancy[:, None, None]
    vector = compared.vector / redundancy[:, None]
    errors = COARSE_ERROR * [radius, radius, 1] * (3 if followed.still else 1)  # a still layer biases them
    precision = ~followed.lost[..., None] * errors**-2.0
    information[..., :SCALE, :SCALE] += precision[..., None] * np.eye(SCALE)
    vector[..., :SCALE] += precision * (followed.poses - poses)
    return information, vector


def _residuals_after(
    compared: PassResult, stretches: Sequence[range], alignment: Alignment, moved: Floats, scale_steps: Floats
) -> Floats:
    """The mean residual once the frames have moved on from their alignment, to first order."""
    poses, slopes = alignment.poses, alignment.appearance.slopes
    steps = np.dstack([moved - poses, np.broadcast_to(scale_steps, poses.shape[:2])])
    own_steps = compared.gains[..., None] * (steps[..., None, :] @ rotations(poses[..., ANGLE], 4))[..., 0, :]
    means = np.array(
        [
            ratio(own_steps[span].sum(axis=0), (compared.gains[span, :, None] > 0).sum(axis=0))
            for span in stretches
        ],
        np.float32,
    )
    change = (means[..., None, :] @ slopes[:, :4]).reshape(compared.mean_residual.shape)
    return np.asarray(compared.mean_residual + compared.robust_weight * change)


def _updated(
    appearance: Appearance, mean_residual: Floats, robust_weight: Floats, noise: Floats, angles: Floats
) -> Appearance:
    """The templates take up the mean of the mean residual, and what is left of it sets the weights."""
    correction = ratio(mean_residual.sum(axis=0), robust_weight.sum(axis=0))
    templates = appearance.templates + correction
    slopes = pose_slopes(templates, appearance.grid)
    left, grid = mean_residual - robust_weight * correction, appearance.grid
    weights: Floats
    if appearance.still:  # the body of a faint bone is too easily disturbed to judge the other parts by
        weights = misfit_weights((left * left).mean(axis=0), grid.whole, 1) * (grid.body + grid.arch)
    else:
        weights = lasting_weights(left, slopes, noise, angles, grid)
    return replace(appearance, templates=templates, slopes=slopes, weights=weights)
