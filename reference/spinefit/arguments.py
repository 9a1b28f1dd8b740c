"""Checks of what callers hand to the array API. Each returns the value in the form that the method uses."""

from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinefit.arrays import Bools, Floats, Image
from spinefit.errors import InputError

Instance = TypeVar("Instance")
Shape = tuple[Any, ...]  # each axis is a length, or a word that names any length; a first `...` is any axes

FARTHEST = 1e9  # the largest coordinate in pixels, whose squares and products stay far from overflow


def checked_type(value: object, kind: type[Instance], name: str) -> Instance:
    """The value, if it is an instance of this class."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def checked_numbers(values: ArrayLike, shape: Shape, name: str) -> Floats:
    """Real numbers of this shape, as float64. NaN may stand for one that is absent."""
    array = _checked_array(values, "iuf", "numbers", shape, name).astype(np.float64, copy=False)
    if np.isinf(array).any():
        raise InputError(f"{name} must not be infinite; write NaN for what is absent")
    return array


def checked_points(points: ArrayLike, leading: Shape, name: str = "points") -> Floats:
    """Points (x, y) of the shape (*leading, 2), as float64. An absent point is NaN in both coordinates."""
    array = checked_numbers(points, (*leading, 2), name)
    if (np.isnan(array[..., 0]) != np.isnan(array[..., 1])).any():
        raise InputError(f"each of {name} must be either finite or wholly NaN")
    if (np.abs(array) > FARTHEST).any():
        raise InputError(f"{name} must lie within {FARTHEST:,.0f} pixels of the origin")
    return array


def checked_flags(values: ArrayLike, shape: Shape, name: str) -> Bools:
    """Booleans of this shape."""
    return _checked_array(values, "b", "booleans", shape, name)


def checked_image(image: ArrayLike, name: str = "an image") -> Image:
    """A 2-D array of finite grey values, in its own type and in row-major order."""
    array = _checked_array(image, "iuf", "grey values", ("rows", "columns"), name)
    if not array.size:
        raise InputError(f"{name} has no pixels")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{name} has pixels that are NaN or infinite")
    return np.ascontiguousarray(array)


def checked_spacing(spacing_mm: object, name: str = "spacing_mm") -> float | None:
    """The size of a pixel, or None if it is unknown, which 0 and NaN mean too."""
    if spacing_mm is None:
        return None
    if not isinstance(spacing_mm, Real) or spacing_mm < 0 or spacing_mm == np.inf:
        raise InputError(f"{name} must be positive, or else None, 0 or NaN if unknown, not {spacing_mm!r}")
    return float(spacing_mm) if float(spacing_mm) > 0 else None


def _checked_array(values: ArrayLike, kinds: str, content: str, shape: Shape, name: str) -> NDArray[Any]:
    axes = ", ".join("..." if axis is ... else str(axis) for axis in shape)
    expected = f"{name} must be an array of {content} with the shape ({axes})"
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{expected}, but its parts differ in size") from None
    if array.dtype.kind not in kinds:
        found = array.dtype if array.ndim else type(values).__name__
        raise InputError(f"{expected}, not of {found}")
    if shape[:1] == (...,):
        shape = ("any",) * (array.ndim - len(shape) + 1) + shape[1:]
    if array.ndim != len(shape) or any(
        not isinstance(wanted, str) and wanted != length
        for wanted, length in zip(shape, array.shape, strict=True)
    ):
        raise InputError(f"{expected}, not {array.shape}")
    return array
