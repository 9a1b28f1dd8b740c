"""One vertebra's models, learnt from annotations: how its shape may vary, and what its edges look like."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.geometry.similarity import fit_similarities
from spinefit.shape.alignment import align_to
from spinefit.shape.box import limit_to_box
from spinefit.shape.model import ShapeModel, principal_modes
from spinefit.tracking.outlines import outward_normals, radius_of, winding
from spinefit.tracking.profiles import sample_derivatives
from spinefit.tracking.windows import Window

WAVES = 8  # the most waves round the outline that a synthetic mode has
WAVE_SIZE = 0.03  # standard deviation of all synthetic modes together, in radii
VARIANCE_KEPT = 0.99  # the share that the shape model's modes explain
SHIFTS = (-3, -1.5, 0, 1.5, 3)  # steps along the contour at which an image gives extra profiles


@dataclass(frozen=True)
class OutlinedWindow:
    """One vertebra, outlined on an image."""

    window: Window
    outline: Complexes

    def derivatives(self, steps_per_radius: float) -> Floats:
        """TRACK-EXAMPLES: profiles at the outline's scale, on and beside each landmark: (shifts, n, 2k)."""
        step = radius_of(self.outline) / steps_per_radius
        window, outline = self.window.shrunk(step), self.outline[None]
        return np.concatenate([sample_derivatives([window], outline, step, shift=shift) for shift in SHIFTS])


def smooth_deviations(shape: Complexes) -> Complexes:
    """TRACK-WAVES: synthetic modes, (modes, n): sines and cosines round the outline, along its normals."""
    count = len(shape)
    waves = np.arange(1, min(WAVES, count // 2) + 1)[:, None]
    sizes = np.exp(-((waves / WAVES) ** 2))
    ripples = sizes / np.linalg.norm(sizes) * np.exp(2j * np.pi * waves * np.arange(count) / count)
    along_normals = np.concatenate([ripples.real, ripples.imag]) * outward_normals(shape)
    return np.asarray(WAVE_SIZE * radius_of(shape) * along_normals)


def build_vertebra_model(shape: Complexes, outlines: Complexes) -> ShapeModel:
    """Eq. 1 (TRACK-MODES) about this patient's (n,) shape.

    Its covariance is that of (N, n) outlines, with synthetic modes added because N may be 1.
    Outlines of patients who face the other way are mirrored.
    """
    mean = to_points(shape)
    alike = np.where(winding(outlines) == winding(shape), outlines, outlines.conj())
    aligned = align_to(mean, to_points(alike))
    seen = (aligned - aligned.mean(axis=0)) / np.sqrt(max(len(aligned) - 1, 1))
    synthetic = align_to(mean, to_points(shape + smooth_deviations(shape))) - mean
    return principal_modes(mean, np.concatenate([seen, synthetic]), VARIANCE_KEPT, 1)


def limit_outlines(model: ShapeModel, suggested: Complexes) -> Complexes:
    """Eq. 6 (TRACK-LIMIT): remove the pose of (..., n) points, clip b = Pᵀ(x - x̄) to ±3√λ, and go back."""
    factor, shift = (part[..., None] for part in fit_similarities(to_complex(model.mean), suggested))
    b = model.project(to_points((suggested - shift) / factor))
    return np.asarray(factor * to_complex(model.instance(limit_to_box(b, model.variances))) + shift)
