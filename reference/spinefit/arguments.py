"""Checks of what callers hand to the API. Each returns the value in the form that the method uses."""

import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinefit.arrays import Bools, Floats, Image
from spinefit.errors import InputError

Arguments = ParamSpec("Arguments")
Instance = TypeVar("Instance")
Shape = tuple[Any, ...]  # each axis is a length, or a word that names any length; a first `...` is any axes

FARTHEST = 1e9  # the largest coordinate in pixels, whose squares and products stay far from overflow
LEAST = {"jobs": 1, "repeats": 1, "folds": 2, "n_frames": 2, "stage": 0}  # of whole numbers, by name
# For each annotation, the classes that may stand for it, and its name in a message.
KINDS: dict[Any, tuple[Any, str]] = {
    NoneType: (NoneType, "None"),
    PathLike: (PathLike, "a path"),
    str: (str, "a string"),
    bool: ((Integral, np.bool_), "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    Sequence: (Collection, "a list"),
    Mapping: (Mapping, "a dict"),
    Callable: (Callable, "a function"),
    Executor: (Executor, "a concurrent.futures.Executor"),
}


def checks_arguments(job: Callable[Arguments, Instance]) -> Callable[Arguments, Instance]:
    """Make a function raise InputError for an argument of the wrong type, or a count that is too low."""
    parameters = signature(job)

    @wraps(job)
    def checked(*positional: Arguments.args, **named: Arguments.kwargs) -> Instance:
        for name, value in parameters.bind(*positional, **named).arguments.items():
            checked_type(value, parameters.parameters[name].annotation, name)
            if name in LEAST and value is not None and value < LEAST[name]:
                raise InputError(f"{name} must be {LEAST[name]} or more, not {value}")
        return job(*positional, **named)

    return checked


def checked_type(value: Any, annotation: type[Instance], name: str) -> Instance:
    """The value, if it suits this class or annotation."""
    if not _fits(value, annotation):
        raise InputError(f"{name} must be {_describe(annotation)}, not {reprlib.repr(value)}")
    checked: Instance = value
    return checked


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


def _fits(value: Any, annotation: Any) -> bool:
    kind, parts = _kind(annotation), get_args(annotation)
    if kind is Any:
        return True
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Literal:
        return isinstance(value, str) and value in parts
    if not isinstance(value, KINDS[kind][0] if kind in KINDS else kind):
        return False
    if kind is Sequence:
        return not isinstance(value, str) and all(_fits(each, parts[0]) for each in value)
    if kind is Mapping:
        return all(_fits(key, parts[0]) and _fits(each, parts[1]) for key, each in value.items())
    return kind not in (str, PathLike) or "\0" not in str(value)


def _describe(annotation: Any) -> str:
    kind, parts = _kind(annotation), get_args(annotation)
    if kind in (Union, UnionType):
        return " or ".join(
            _describe(part) for part in parts if not (part is str and PathLike in map(_kind, parts))
        )
    if kind is Literal:
        return " or ".join(map(repr, parts))
    name = KINDS[kind][1] if kind in KINDS else f"of type {kind.__name__}"
    has_entries = kind in (Sequence, Mapping) and parts[-1] is not Any
    return f"{name} (each entry {_describe(parts[-1])})" if has_entries else name


def _kind(annotation: Any) -> Any:
    """The annotation without its parameters. Any path may stand for a Path."""
    return PathLike if hasattr(annotation, "__fspath__") else get_origin(annotation) or annotation
