"""Lucas and Kanade's registration: normal equations for the small change of pose that aligns a patch.

A patch is modelled as a gain times its template. Its parameters are x, y and angle, then the log of its
scale, and last the log of a further elongation from endplate to endplate.
"""

import numpy as np

from spinefit.arrays import Floats
from spinefit.tracking.motion.patches import PatchGrid, ratio, weighted_sum
from spinefit.tracking.outlines import rotations

ANGLE, SCALE, ELONGATION = 2, 3, 4  # their positions among the parameters
LEAST_VARIANCE = 1e-8  # a lone frame is its own template, whose peak is about 1, and leaves no residual

Equations = tuple[Floats, Floats]  # normal equations: an information matrix, and an information vector


def pose_slopes(templates: Floats, grid: PatchGrid) -> Floats:
    """How each place of a template changes with the parameters: (vertebrae, 5, rows × columns)."""
    along_rows = np.zeros(templates.shape, np.complex64)  # the gradient, as x + iy in the grid's axes
    along_rows.real[:, :, 1:-1] = (templates[:, :, 2:] - templates[:, :, :-2]) / (2 * grid.step)
    along_rows.imag[:, 1:-1] = (templates[:, 2:] - templates[:, :-2]) / (2 * grid.step)
    turns = np.exp(1j * grid.tilts).astype(np.complex64)[:, None, None]
    gradient = turns * along_rows
    moment, elongation = gradient * grid.places.conj(), along_rows.imag * (grid.places * turns.conj()).imag
    slopes = np.stack([gradient.real, gradient.imag, moment.imag, moment.real, elongation], axis=1)
    return slopes.reshape(len(templates), 5, -1)


def fit_gains(patches: Floats, templates: Floats, weights: Floats) -> Floats:
    """The g that minimises Σ w (patch - g template)². It is small in a blurred, dim or hidden patch."""
    weighted = weights * templates
    return np.maximum(ratio(weighted_sum(patches, weighted), weighted_sum(templates, weighted)), 0)


def normal_equations(
    residuals: Floats, gains: Floats, slopes: Floats, weights: Floats, angles: Floats
) -> Equations:
    """Each patch's information g² JᵀWJ / σ² and information vector -g JᵀWr / σ², in the image's axes.

    σ² is the weighted mean of r², so a patch that fits badly counts for less.
    residuals, weights: (..., vertebrae, rows, columns). gains, angles: (..., vertebrae).
    Returns (..., vertebrae, 4, 4) and (..., vertebrae, 4). The elongation is left free: endplates that tilt
    out of the plane make a body look taller, and that must not pass for magnification.
    """
    weighted = weights * residuals
    variances = ratio(weighted_sum(weighted, residuals), weights.sum(axis=(-2, -1))).astype(float)
    precisions = (gains / (variances + LEAST_VARIANCE))[..., None]
    by_frame = weights.reshape(-1, len(slopes), 1, slopes.shape[-1])  # one at a time stays in the cache
    products = np.reshape([(slopes * each) @ slopes.mT for each in by_frame], (*gains.shape, 5, 5))
    information = (precisions * gains[..., None])[..., None] * products
    vector = -precisions * np.vecdot(slopes, weighted.reshape(*gains.shape, 1, -1))
    information, vector = leave_free((information, vector), slice(ELONGATION), slice(ELONGATION, None))
    turn = rotations(angles, ELONGATION)
    return turn @ information @ turn.mT, (turn @ vector[..., None])[..., 0]


def leave_free(equations: Equations, kept: slice, free: slice) -> Equations:
    """The normal equations of some parameters, whatever the `free` ones are: a Schur complement."""
    information, vector = equations
    own = information[..., free, free]
    ridge = 1e-9 * np.einsum("...ii->...i", own)[..., None] + 1e-9  # a blank patch fixes no parameter
    explained = np.linalg.solve(own + ridge * np.eye(own.shape[-1]), information[..., free, kept])
    return (
        information[..., kept, kept] - information[..., kept, free] @ explained,
        vector[..., kept] - (vector[..., None, free] @ explained)[..., 0, :],
    )


def scale_equations(equations: Equations) -> Equations:
    """Each patch's information on its log scale, and the information vector's element, whatever its pose."""
    on_scale, scale_vector = leave_free(equations, slice(SCALE, None), slice(SCALE))
    return on_scale[..., 0, 0].clip(0), scale_vector[..., 0]


def common_scale_step(equations: Equations, spread: float) -> Floats:
    """The change of log scale that suits all vertebrae of a frame, given a prior with this spread."""
    on_scale, scale_vector = (each.sum(axis=-1, keepdims=True) for each in scale_equations(equations))
    return np.asarray(scale_vector / (on_scale + spread**-2))


def given_scale(equations: Equations, steps: Floats) -> Equations:
    """The normal equations of the poses alone, once the log scales change by (..., vertebrae) steps."""
    information, vector = equations
    pose_vector = vector[..., :SCALE] - information[..., :SCALE, SCALE] * steps[..., None]
    return information[..., :SCALE, :SCALE], pose_vector
