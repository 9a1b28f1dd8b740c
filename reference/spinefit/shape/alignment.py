"""Procrustes alignment, in the tangent space of the mean."""

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.errors import InputError
from spinefit.geometry.similarity import fit_similarities

MAX_ROUNDS = 100
SETTLED = 1e-13  # alignment ends once the mean, whose norm is 1, moves by less


def align_to(mean: Floats, shapes: Floats) -> Floats:
    """T⁻¹(x) for each shape x, where T minimises |T(mean) - x|². mean: (n, 2). shapes: (..., n, 2).

    What is left of x - mean is orthogonal to every change of the mean's pose (SHAPE-ALIGN).
    """
    z = to_complex(shapes)
    factor, shift = fit_similarities(to_complex(mean), z)
    return to_points((z - shift[..., None]) / factor[..., None])


def align_shapes(shapes: Floats) -> tuple[Floats, Floats]:
    """The mean of (N, n, 2) shapes, and the shapes aligned to it.

    The mean is centred, has unit norm and is turned as the first shape is (SHAPE-MEAN).
    """
    if not np.ptp(shapes, axis=1).any(axis=1).all():
        raise InputError("an annotation has all its points in one place, so it has no shape to learn")
    first = mean = _standardise(to_complex(shapes[0]))
    for _ in range(MAX_ROUNDS):
        average = _standardise(to_complex(align_to(to_points(mean), shapes)).mean(axis=0))
        previous, mean = mean, average * fit_similarities(average, first, rigid=True)[0]
        if np.linalg.norm(mean - previous) < SETTLED:
            break
    return to_points(mean), align_to(to_points(mean), shapes)


def _standardise(shape: Complexes) -> Complexes:
    centred = shape - shape.mean()
    return np.asarray(centred / np.linalg.norm(centred))
