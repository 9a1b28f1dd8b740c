"""How much each place of a patch counts, so that what does not move with the vertebra cannot drag it.

Gas and metal show in one frame's residuals. A rib, a neighbour or a change of view is fainter than the noise,
but it lasts, and so shows in the mean residual over each short stretch of frames.
"""

import numpy as np

from spinefit.arrays import Floats
from spinefit.geometry.blurring import blur
from spinefit.tracking.motion.lucas_kanade import ANGLE, SCALE
from spinefit.tracking.motion.patches import PatchGrid, ratio, weighted_mean

MISFIT = 2.0  # σ over which residuals are judged, in steps
FLOW = 4.0  # σ over which a motion against the template is judged, in steps
USUAL_FLOW = 2.0  # up to this many times the body's median of that motion, a place counts fully
MOVING = 0.1  # a vertebra moves if its place spreads by this many radii, and surely at twice as many
BEND_MODES = 2  # how many principal components of the vertebrae's angles make up the bend
TILE = 10  # residuals further apart than this many steps are taken to be independent


def misfit_weights(squares: Floats, region: Floats, allowance: float) -> Floats:
    """Less than 1 where squared residuals are locally over `allowance` times those typical of a region."""
    misfit = np.sqrt(blur(squares, MISFIT))
    share = ratio(allowance**0.5 * weighted_mean(misfit, region)[..., None, None], misfit)
    share = np.minimum(share, np.ones(share.shape[-2:], np.float32))  # an array is faster here than a number
    return np.asarray(share * share * share)


def lasting_weights(
    mean_residual: Floats, slopes: Floats, noise: Floats, angles: Floats, grid: PatchGrid
) -> Floats:
    """The weights that all frames share, (vertebrae, rows, columns).

    mean_residual: (stretches, vertebrae, rows, columns). angles: (stretches, vertebrae).
    noise: (vertebrae,), the variance of a stretch's angle.
    """
    flow_weights = _flow_weights(mean_residual, slopes, grid)
    weights = misfit_weights((mean_residual * mean_residual).mean(axis=0), grid.whole, 1) * flow_weights
    # Hausman's test: an outer part counts as far as it agrees with the body, which surely is the vertebra.
    # The surround may hold anything, so it must agree to within the noise. The arch is likely to be bone,
    # and need only agree to within all that disturbs the body.
    # Tissue that moves less than the vertebra leaves a residual that grows with the bend. Testing only the
    # part of the residual that follows the bend keeps noise out of the test.
    bends = np.linalg.svd(angles - angles.mean(axis=0), full_matrices=False)[0][:, :BEND_MODES]
    mean_residual = np.tensordot(bends.T.astype(np.float32), mean_residual, 1)
    body_influence = influences(slopes, weights * grid.body)
    body_steps = _steps(body_influence, mean_residual)
    unexplained = mean_residual - (body_steps[..., None, :] @ slopes[:, :SCALE]).reshape(mean_residual.shape)
    disturbance = tile_variances(body_influence[:, ANGLE], unexplained).mean(axis=0)
    region = grid.body.copy()
    for part, allowed in ((grid.surround, 2 * noise), (grid.arch, disturbance / 2)):
        steps = _steps(influences(slopes, weights * (grid.body + part)), mean_residual)
        squares = ((steps - body_steps)[..., ANGLE] ** 2).mean(axis=0)
        # One vertebra's figures are uncertain, so the median of all is added to each.
        agreement = np.minimum(ratio(allowed + np.median(allowed), squares + np.median(squares)), 1)
        region += agreement[:, None, None] ** 2 * part
    return np.asarray(weights * region)


def still_weights(stillness: Floats, travels: Floats, grid: PatchGrid) -> Floats:
    """Less than 1 where a patch shows what stands still, if the vertebra does not.

    stillness: (vertebrae, rows, columns). travels: (vertebrae,), the spread of their places in radii.
    The rim is spared, because an endplate that slides along itself looks still too.
    """
    moves = np.clip(travels / MOVING - 1, 0, 1).astype(np.float32)
    return np.asarray(1 - moves[:, None, None] * (1 - grid.rim) * stillness)


def _flow_weights(mean_residual: Floats, slopes: Floats, grid: PatchGrid) -> Floats:
    """Less than 1 where something on the arch moves against the template, as a neighbour's facet does."""
    whole = grid.whole
    across, down = (slopes[:, axis].reshape(whole.shape) for axis in range(2))
    pushes = np.add(*(blur(mean_residual * (whole * slope), FLOW) ** 2 for slope in (across, down)))
    flow = ratio(pushes.mean(axis=0), blur(whole * (across**2 + down**2), FLOW))
    inner = grid.body + grid.surround
    medians = np.array([np.median(each[on > 0]) for each, on in zip(flow, grid.body, strict=True)])
    usual = USUAL_FLOW * medians[:, None, None]
    return np.asarray(inner + (1 - inner) * ratio(usual, np.maximum(flow, usual)) ** 2, np.float32)


def influences(slopes: Floats, weights: Floats) -> Floats:
    """(JᵀWJ)⁻¹ JᵀW: how far a residual at each place moves a pose, (vertebrae, 3, rows × columns)."""
    weighted = slopes[:, :SCALE] * weights.reshape(len(weights), 1, -1)
    information = (weighted @ slopes[:, :SCALE].mT).astype(float)
    return np.asarray(np.linalg.pinv(information, hermitian=True) @ weighted, np.float32)


def _steps(influence: Floats, residuals: Floats) -> Floats:
    return np.asarray(np.vecdot(influence, residuals.reshape(*residuals.shape[:-2], 1, -1)))


def tile_variances(influence: Floats, residuals: Floats) -> Floats:
    """The variance of Σ influence × residual over each patch, judged by how its tiles disagree.

    influence: (vertebrae, rows × columns). residuals: (..., vertebrae, rows, columns).
    """
    rows, columns = (np.arange(size) // TILE for size in residuals.shape[-2:])
    down, across = (np.eye(tiles[-1] + 1, dtype=np.float32)[tiles] for tiles in (rows, columns))
    sums = down.T @ (residuals * influence.reshape(residuals.shape[-3:])) @ across
    return np.asarray((sums.astype(float) ** 2).sum(axis=(-2, -1)))
