"""Names for the kinds of array that the package passes around."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Complexes = NDArray[np.complexfloating[Any, Any]]
Image = NDArray[Any]  # (rows, columns) of any real type, with square pixels


@dataclass(frozen=True, repr=False)
class OnDemand(Sequence[Image]):
    """The image that `load` gives for each key, loaded each time that it is asked for."""

    load: Callable[[Any], Image]
    keys: Sequence[Any]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Any:
        key = self.keys[index]
        return OnDemand(self.load, key) if isinstance(index, slice) else self.load(key)


def to_complex(points: Floats) -> Complexes:
    """(..., 2) points as x + iy, in which a similarity is one product and one sum."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def to_points(z: Complexes | complex) -> Floats:
    """x + iy as (..., 2) points."""
    return np.array(z, np.complex128, order="C")[..., None].view(np.float64)


def known(points: Floats) -> Bools:
    """Which of (..., 2) points are there, and not NaN."""
    return np.asarray(np.isfinite(points).all(axis=-1))


def short_repr(self: Any) -> str:
    """The `__repr__` of a dataclass that holds much. A field that is long is shown by its type and size."""

    def brief(value: object) -> str:
        size = len(value) if isinstance(value, Sized) and getattr(value, "ndim", True) else 0
        if size <= 60 and len(text := repr(value)) <= 80:
            return text
        extent = value.shape if isinstance(value, np.ndarray) else size
        return f"<{type(value).__name__} of {extent}>" if size else f"<{type(value).__name__}>"

    shown = (f"{field.name}={brief(getattr(self, field.name))}" for field in fields(self) if field.repr)
    return f"{type(self).__name__}({', '.join(shown)})"
