"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Complexes = NDArray[np.complexfloating[Any, Any]]
Image = NDArray[Any]  # (rows, columns) of any real type, with square pixels


def to_complex(points: Floats) -> Complexes:
    """(..., 2) points as x + iy, in which a similarity is one product and one sum."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def to_points(z: Complexes | complex) -> Floats:
    """x + iy as (..., 2) points."""
    return np.array(z, np.complex128, order="C")[..., None].view(np.float64)


def known(points: Floats) -> Bools:
    """Which of (..., 2) points are there, and not NaN."""
    return np.asarray(np.isfinite(points).all(axis=-1))
