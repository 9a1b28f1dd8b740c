"""A level's shape prior, which may allow changes of shape that no training image shows."""

from dataclasses import replace

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.layout import Layout, Vertebra
from spinefit.shape.alignment import align_to
from spinefit.shape.model import ShapeModel, principal_modes
from spinefit.spine.coverage import covered_by, like_runs
from spinefit.spine.examples import Examples
from spinefit.spine.paper.level_models import shape_deviations
from spinefit.spine.settings import Settings

SMOOTH_DEVIATION = 0.02  # of a point under the smooth deformations, in RMS radii of a vertebra
SMOOTH_LENGTH = 0.5  # over what distance those move points together, in the same unit
FRACTURE_DEVIATION = 0.05  # as a share of height; only for a search that does not weigh fractures
N_FRACTURE_MODES = 8
LEAST_WHOLE_SHAPES = 10


def build_shape_prior(examples: Examples, level: int, settings: Settings) -> ShapeModel:
    """PCA of a blend of covariances: the level's own, that of all runs like it, and likely deformations.

    With `borrowed_variance` and `added_variance` both 0, this (LEARN-PRIOR) is the paper's shape model.
    """
    covered = covered_by(level, examples.layout, settings)
    layout = examples.layout.part(covered)
    examples = prior_examples(examples, level, settings)
    mean, own = shape_deviations(examples.shapes_of(covered), layout)
    parts = [own * (1 - settings.borrowed_variance) ** 0.5]
    if settings.borrowed_variance:
        runs = [examples.shapes_of(run) for run in like_runs(covered, examples.layout)]
        others = [shape_deviations(shapes, layout)[1] for shapes in runs if len(shapes) > 1]
        parts += [other * (settings.borrowed_variance / len(others)) ** 0.5 for other in others]
    if settings.added_variance:
        parts.append(
            likely_deformations(mean, layout, not settings.fracture_prior) * settings.added_variance**0.5
        )
    deviations = np.concatenate(parts)
    if len(parts) > 1:  # what was not aligned to this mean may hold a change of its pose
        deviations = (align_to(mean, mean + 1e-3 * deviations) - mean) * 1e3
    return principal_modes(mean, deviations, settings.variance_kept, divisor=1)


def prior_examples(examples: Examples, level: int, settings: Settings) -> Examples:
    """The examples less their known fractures, if the search weighs those itself and enough shapes remain."""
    if examples.unfractured is None or not settings.fracture_prior:
        return examples
    kept = examples.unfractured[:, examples.layout.vertebra_of_point, None]
    whole = replace(examples, points=np.where(kept, examples.points, np.nan))
    enough = len(whole.rows_with(covered_by(level, examples.layout, settings))) >= LEAST_WHOLE_SHAPES
    return whole if enough else examples


def likely_deformations(mean: Floats, layout: Layout, with_fractures: bool) -> Floats:
    """(m, n, 2) deviations d from the mean, such that Σ d dᵀ is their covariance (LEARN-DEFORMATIONS)."""
    z, parts = to_complex(mean), []
    for vertebra in layout.vertebrae:
        outline = list(vertebra.outline)
        changes = _smooth(z[outline])
        if with_fractures and layout.is_spine:
            changes = np.concatenate([changes, FRACTURE_DEVIATION * _endplate_modes(z, vertebra)])
        parts.append(np.zeros((len(changes), len(z)), complex))
        parts[-1][:, outline] = changes
    return to_points(np.concatenate(parts))


def fracture_modes(mean: Complexes, layout: Layout) -> Complexes:
    """(vertebrae × N_FRACTURE_MODES, n): how the centred mean changes when a vertebra loses all its height.

    Six modes move one endplate alone, and two let the rest of the spine follow a wedge and a crush.
    No mode changes the pose (FRACTURE-MODES).
    """
    modes = np.zeros((len(layout.vertebrae), N_FRACTURE_MODES, len(mean)), complex)
    for level, vertebra in enumerate(layout.vertebrae if layout.is_spine else ()):
        modes[level][:6, list(vertebra.outline)] = _endplate_modes(mean, vertebra)
        front, back, height = _axes(mean, vertebra)
        above = np.sign(level - layout.vertebra_of_point)
        modes[level, 6] = above * 0.5j * (height / (front - back)).imag * (mean - back)
        modes[level, 7] = above * height / 2
    centred = (modes - modes.mean(axis=2, keepdims=True)).reshape(-1, len(mean))
    return np.asarray(centred - np.outer(np.vecdot(mean, centred) / np.vecdot(mean, mean), mean))


def _smooth(z: Complexes) -> Complexes:
    """A square root of the Gaussian kernel between the points, once along x and once along y."""
    variances, modes = np.linalg.eigh(np.exp(-0.5 * np.abs((z[:, None] - z) / SMOOTH_LENGTH) ** 2))
    root = SMOOTH_DEVIATION * (modes * np.sqrt(variances.clip(0))).T[variances > 1e-3]
    return np.concatenate([root, 1j * root])


def _axes(z: Complexes, vertebra: Vertebra) -> tuple[complex, complex, complex]:
    """The middles of the anterior and the posterior wall, and the vector from upper to lower endplate."""
    upper, lower = z[list(vertebra.upper)], z[list(vertebra.lower)]
    return (upper[0] + lower[0]) / 2, (upper[-1] + lower[-1]) / 2, (lower - upper).mean()


def _endplate_modes(z: Complexes, vertebra: Vertebra) -> Complexes:
    """(6, outline): a wedge, a biconcavity and a crush, of each endplate in turn (FRACTURE-ENDPLATES)."""
    front, back, height = _axes(z, vertebra)
    axes = np.stack([to_points(back - front), to_points(height)], axis=1)
    backwards, down = np.linalg.lstsq(axes, to_points(z[list(vertebra.outline)] - front).T)[0]
    backwards = backwards.clip(0, 1)
    profiles = np.stack([1 - backwards, 4 * backwards * (1 - backwards), np.ones_like(backwards)])
    inwards = np.stack([(0.5 - down).clip(0, 1), -(0.5 + down).clip(0, 1)])
    return np.asarray(height * (profiles[:, None] * inwards).reshape(6, -1))
