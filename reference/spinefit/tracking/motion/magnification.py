"""Magnification, which changes as the patient sways towards the source or leans out of the plane."""

import numpy as np

from spinefit.arrays import Floats, to_complex
from spinefit.tracking.motion.lucas_kanade import Equations, scale_equations
from spinefit.tracking.motion.smoothing import smooth_robustly

SIZE_BIAS = 0.15  # the error in a body's log size for each unit of change in the view
GAP_SPREAD = 0.012  # how far a joint's own motion changes the log distance between two vertebrae
LEAST_CHANGE = np.array([0.004, 0.005])  # of the log scale, and of its difference between the spine's ends
# A change is measured from this many standard errors below the greatest value to as many above the least.
CLEAR = 1.5


def find_magnification(
    equations: Equations, poses: Floats, logs: Floats, view_change: Floats, reference: int, times: Floats
) -> Floats:
    """The (frames, vertebrae) log scales, as a common part and a slope along the spine.

    The bodies' sizes measure it best. When the view changes they are biased, and the distances between the
    vertebrae count for more. equations: at these poses and `logs`, the frames' present log scales.
    """
    on_size, size_vector = scale_equations(equations)
    sizes = logs + size_vector / (on_size + 1)
    size_weights = on_size / (1 + on_size * (SIZE_BIAS * view_change) ** 2)
    origin = np.average(sizes[reference], weights=size_weights[reference] + 1e-9)
    distances = np.abs(np.diff(to_complex(poses[..., :2]), axis=1)) + 1e-9
    gaps = origin + np.log(distances / distances[reference])
    gap_weights = np.minimum(np.minimum(on_size[:, 1:], on_size[:, :-1]), GAP_SPREAD**-2)

    along = np.linspace(-0.5, 0.5, poses.shape[1]) * (poses.shape[1] > 1)
    at = np.append(along, (along[1:] + along[:-1]) / 2)
    design = np.column_stack([np.ones(len(at)), at])
    weighted = design.T * np.hstack([size_weights, gap_weights])[:, None, :]
    on_parts = weighted @ design + np.eye(2)  # the identity keeps it invertible for a blank frame
    measured = np.linalg.solve(on_parts, weighted @ np.hstack([sizes, gaps])[..., None])[..., 0]
    parts = clear_changes(smooth_robustly(measured, on_parts, times), on_parts.diagonal(axis1=1, axis2=2))
    return np.asarray(parts[:, :1] + parts[:, 1:] * along)


def clear_changes(parts: Floats, information: Floats) -> Floats:
    """TRACK-SCALE-CLEAR: of (frames, 2) series, one whose change is not clear is replaced by its mean."""
    margins = CLEAR / np.sqrt(information)
    is_clear = (parts - margins).max(axis=0) - (parts + margins).min(axis=0) > LEAST_CHANGE
    return np.where(is_clear, parts, np.average(parts, axis=0, weights=information))


def apparent_scale_steps(equations: Equations, expected: Floats, view_change: Floats) -> Floats:
    """The steps of log scale at which to register: the `expected` ones, unless the view has changed.

    A body may then look larger than it is, and a template of its true size would sit askew on it.
    """
    on_size, size_vector = scale_equations(equations)
    variance = (SIZE_BIAS * view_change) ** 2
    return np.asarray((variance * size_vector + expected) / (variance * on_size + 1))
