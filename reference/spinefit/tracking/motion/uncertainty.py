"""How far registered poses may be from the truth, and whether a vertebra has turned out of the plane.

Smoothing removes most of the noise. What is left lasts, and so shows in the mean residuals.
"""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Floats
from spinefit.geometry.blurring import blur
from spinefit.tracking.motion.patches import PatchGrid, correlation, ratio
from spinefit.tracking.motion.weighting import influences, tile_variances
from spinefit.tracking.outlines import pose_distances

SMOOTHING = 0.7  # σ of the blur before templates are compared, in steps
LEAST_STRETCHES = 6  # with fewer, successive stretches may differ by more than noise
# A variance is a sum of four terms, with these factors for a place, in radii, and for an angle. They were
# fitted to projections of real vertebrae with known motion.
DISAGREEMENT = np.array([0.8, 1.4])  # of the variance that the disagreement of a patch's tiles suggests
NOISE = np.array([0.02, 0.08])  # of one frame's variance before smoothing
VIEW = np.array([0.05, np.radians(1.0)]) ** 2  # of the square of the change of view
LEAST = np.array([0.0008, np.radians(0.035)]) ** 2  # what parallax and interpolation leave in any frame
# Under a still layer, the standard errors of a vertebra that hardly moves, and the travel that halves them.
OVERLAID, SEPARATING_TRAVEL = np.array([0.03, np.radians(0.85)]), 0.9


def measure_view_change(
    means: Floats, robust_weight: Floats, grid: PatchGrid, stretches: Sequence[range], reference: int
) -> Floats:
    """The share of a body's correlation with its look at the reference that is gone, (frames, vertebrae).

    A body that moves in the plane keeps its look. Out of it, endplates open into ellipses and the bone's
    texture changes.
    means, robust_weight: (stretches, vertebrae, rows, columns) mean patches and their weights.
    """
    smooth, own = blur(means, SMOOTHING), _stretch_of(reference, stretches)
    with_reference = correlation(smooth, smooth[own], grid.body * robust_weight * robust_weight[own])
    # Noise lowers every correlation. Successive stretches differ by little else, and so show how much.
    if len(stretches) >= LEAST_STRETCHES:
        successive = correlation(smooth[1:], smooth[:-1], grid.body * robust_weight[1:] * robust_weight[:-1])
        ceiling = successive.max(axis=0, initial=0.1)
    else:
        reliabilities = _split_half_reliability(means, grid.body * robust_weight)
        ceiling = np.sqrt(reliabilities * reliabilities[own])
    lost_share = np.where(with_reference != 0, 1 - ratio(with_reference, ceiling), 0)
    return _by_frame(lost_share.clip(0, 1), stretches)


def _split_half_reliability(means: Floats, weights: Floats) -> Floats:
    """The correlation to expect of two exposures, from that of one's alternate places (Spearman-Brown)."""
    black = np.indices(means.shape[-2:]).sum(axis=0) % 2 == 0
    halves = correlation(blur(means * black, SMOOTHING), blur(means * ~black, SMOOTHING), weights).clip(0.05)
    return np.asarray(2 * halves / (1 + halves))


def lasting_variances(
    mean_residual: Floats, slopes: Floats, weights: Floats, stretches: Sequence[range], reference: int
) -> Floats:
    """The variances of x, y and angle since the reference, by how tiles disagree: (frames, vertebrae, 3)."""
    change = mean_residual - mean_residual[_stretch_of(reference, stretches)]
    variances = [tile_variances(each, change) for each in influences(slopes, weights).swapaxes(0, 1)]
    return _by_frame(np.stack(variances, axis=-1), stretches)


def standard_errors(lasting: Floats, noise: Floats, view_change: Floats, radius: float) -> Floats:
    """Of place and angle, (frames, vertebrae, 2). lasting, noise: (frames, vertebrae, 3) variances."""
    lasting, noise = (np.add.reduceat(each, [0, 2], axis=-1) for each in (lasting, noise))  # x and y together
    of_view = (LEAST + VIEW * view_change[..., None] ** 2) * [radius**2, 1]
    return np.asarray(np.sqrt(DISAGREEMENT * lasting + NOISE * noise + of_view))


def overlay_errors(poses: Floats, reference: int, radius: float) -> Floats:
    """The (frames, vertebrae, 2) standard errors that a still layer adds to the place and the angle.

    The less a vertebra moves, the more of it is confused with that layer. Its motion then comes out too small
    or too large, with no trace in the residuals.
    """
    distances = pose_distances(poses, poses[reference], radius)
    travels = distances.max(axis=0)
    shares = (2 + ratio(distances, travels)) / 3 / (1 + travels / SEPARATING_TRAVEL)
    return np.asarray(shares[..., None] * OVERLAID * [radius, 1])


def _stretch_of(frame: int, stretches: Sequence[range]) -> int:
    return next(k for k, span in enumerate(stretches) if frame in span)


def _by_frame(values: Floats, stretches: Sequence[range]) -> Floats:
    """Interpolate from the middles of the stretches to all frames."""
    frames, middles = np.arange(stretches[-1].stop), [(span[0] + span[-1]) / 2 for span in stretches]
    return np.apply_along_axis(lambda series: np.interp(frames, middles, series), 0, values)
