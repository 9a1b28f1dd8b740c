"""Which points belong to which vertebra."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from numbers import Integral
from operator import attrgetter
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from spinefit.arguments import checked_type
from spinefit.arrays import Bools, Floats, Ints, known, to_complex
from spinefit.errors import InputError
from spinefit.geometry.polygons import cross, rms_radius

Facing = Literal["left", "right"]


@dataclass(frozen=True)
class Vertebra:
    """Which of an image's points make one vertebra. All are indices, from 0, into the image's points.

    name: its level, such as "L2".
    outline: its points, in order round the body.
    upper, lower: each endplate's anterior, middle and posterior point. The middle one may be left out.
    """

    name: str
    outline: tuple[int, ...]
    upper: tuple[int, ...] = ()
    lower: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        checked_type(self.name, str, "a vertebra's name")
        for part in ("outline", "upper", "lower"):
            given = getattr(self, part)
            indices = tuple(given) if np.iterable(given) else (None,)
            if not all(isinstance(index, Integral) for index in indices):
                raise InputError(f"{self.name}: {part} must list the indices of points, as whole numbers")
            object.__setattr__(self, part, tuple(int(index) for index in indices))

    @property
    def corners(self) -> tuple[int, int, int, int]:
        """Upper anterior, upper posterior, lower posterior and lower anterior: once round the body."""
        return self.upper[0], self.upper[-1], self.lower[-1], self.lower[0]

    @property
    def centre_points(self) -> tuple[int, ...]:
        """The points whose mean is the centre: the endplates' middle ones (SPINE-CENTRE).

        Four corners, and an object with no endplates, follow SPINE-CENTRE-CORNERS.
        """
        return (self.upper[1], self.lower[1]) if len(self.upper) == 3 else self.endplates or self.outline

    @property
    def endplates(self) -> tuple[int, ...]:
        return self.upper + self.lower

    def heights(self, points: Floats) -> Floats:
        """Anterior, (middle,) and posterior height: (..., 2 or 3)."""
        spans = points[..., list(self.upper), :] - points[..., list(self.lower), :]
        return np.asarray(np.linalg.norm(spans, axis=-1))

    def handedness(self, points: Floats) -> Floats:
        """The cross product of its backward and downward vectors, positive if it faces left (SPINE-FACING).

        Turning the image leaves it alone, and mirroring changes its sign. It is 0 without endplates.
        """
        return _handedness(points[..., list(self.endplates), :])


@dataclass(frozen=True)
class Layout:
    """The vertebrae of an image, from the top. Every point lies on exactly one outline.

    Two vertebrae of four corners each, numbered round the body from the upper anterior one:

    >>> from spinefit import Layout, Vertebra
    >>> layout = Layout([
    ...     Vertebra("L1", outline=[0, 1, 2, 3], upper=[0, 1], lower=[3, 2]),
    ...     Vertebra("L2", outline=[4, 5, 6, 7], upper=[4, 5], lower=[7, 6]),
    ... ])
    >>> layout.names, layout.n_points
    (('L1', 'L2'), 8)

    For landmarks that are no spine, use `Layout.single_object(n_points)`.
    """

    vertebrae: tuple[Vertebra, ...]

    def __post_init__(self) -> None:
        given = self.vertebrae
        if not np.iterable(given):
            raise InputError(f"a layout takes a list of vertebrae, not a {type(given).__name__}")
        vertebrae = tuple(checked_type(vertebra, Vertebra, "each entry of a layout") for vertebra in given)
        object.__setattr__(self, "vertebrae", vertebrae)
        if not self.vertebrae:
            raise InputError("the layout has no vertebra")
        for name, count in Counter(self.names).items():
            if count > 1:
                raise InputError(f"the layout lists {name} {count} times")
        if len(self.vertebrae) > 1 or self.vertebrae[0].upper or self.vertebrae[0].lower:
            for vertebra in self.vertebrae:
                _check_endplates(vertebra)
        uses = Counter(index for vertebra in self.vertebrae for index in vertebra.outline)
        for index in range(max(self.n_points, 1)):
            if uses[index] != 1:
                raise InputError(f"point {index} must lie on one outline, but is listed {uses[index]} times")

    @staticmethod
    def single_object(n_points: int) -> "Layout":
        """What stands in when there is no layout file: all points are one object, without endplates."""
        return Layout((Vertebra("all", tuple(range(n_points))),))

    @staticmethod
    def from_plain(vertebrae: Iterable[Mapping[str, Any]]) -> "Layout":
        """The inverse of `to_plain`."""
        parts = ("outline", "upper", "lower")
        return Layout(tuple(Vertebra(v["name"], *(v.get(part, ()) for part in parts)) for v in vertebrae))

    def to_plain(self) -> list[dict[str, Any]]:
        """The vertebrae as JSON and TOML hold them."""
        return [asdict(vertebra) for vertebra in self.vertebrae]

    @property
    def is_spine(self) -> bool:
        """False for the stand-in of `single_object`."""
        return bool(self.vertebrae[0].upper)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(vertebra.name for vertebra in self.vertebrae)

    @cached_property
    def sacrum(self) -> Vertebra | None:
        """S1, the one level of which the upper endplate may be given alone."""
        return next((each for each in self.vertebrae if each.upper and each.name.upper() == "S1"), None)

    @cached_property
    def n_points(self) -> int:
        return sum(len(vertebra.outline) for vertebra in self.vertebrae)

    def indices(self, levels: Iterable[int]) -> Ints:
        """The outlines of these vertebrae, one after another."""
        return np.array([index for level in levels for index in self.vertebrae[level].outline], np.intp)

    def part(self, levels: tuple[int, ...]) -> "Layout":
        """The layout of these vertebrae's outlines, numbered one after another."""
        if levels not in self._parts:
            new = {old: index for index, old in enumerate(self.indices(levels).tolist())}
            chosen = (self.vertebrae[level] for level in levels)
            self._parts[levels] = Layout(
                tuple(
                    Vertebra(v.name, *(tuple(new[i] for i in old) for old in (v.outline, v.upper, v.lower)))
                    for v in chosen
                )
            )
        return self._parts[levels]

    @cached_property
    def _parts(self) -> dict[tuple[int, ...], "Layout"]:
        return {}

    @cached_property
    def vertebra_of_point(self) -> Ints:
        """(n,) the position in the layout of each point's vertebra."""
        levels = np.empty(self.n_points, np.intp)
        for level, vertebra in enumerate(self.vertebrae):
            levels[list(vertebra.outline)] = level
        return levels

    @cached_property
    def centre_blends(self) -> Floats:
        """(vertebrae, n): the matrix that takes points to centres."""
        return self.centres(np.eye(self.n_points)[..., None])[..., 0].T

    def centres(self, points: Floats) -> Floats:
        """(..., n, 2) points to (..., vertebrae, 2) centres; NaN for an absent vertebra."""
        return self._of_each("centre_points", lambda own: own.mean(axis=-2), points)

    def radii(self, points: Floats) -> Floats:
        """(..., n, 2) points to (..., vertebrae): the RMS distance of an outline's points from their mean."""
        return self._of_each("outline", rms_radius, points)

    def handedness(self, points: Floats) -> Floats:
        """(..., n, 2) points to (..., vertebrae): `Vertebra.handedness`, and 0 where that is unknown."""
        return np.asarray(np.nan_to_num(self._of_each("endplates", _handedness, points)))

    def facing(self, points: Floats) -> Facing | None:
        """The side that the front is on, once the head is turned to the top (SPINE-FACING).

        points: (..., n, 2), which all count together. None without endplates, or without any vertebra.
        """
        return _side(self.handedness(points).sum())

    def facings(self, points: Floats) -> list[Facing | None]:
        """The `facing` of each of (N, n, 2) images."""
        return [_side(total) for total in self.handedness(points).sum(axis=-1)]

    def present(self, points: Floats) -> Bools:
        """(..., n, 2) points to (..., vertebrae): whether all of a vertebra's points are there."""
        return self._of_each("outline", lambda own: np.isfinite(own).all(axis=(-2, -1)), points)

    def endplate_only(self, points: Floats) -> Bools:
        """As `present`: whether it is the sacrum, with its upper corners but not its lower endplate."""
        if not (plate := self.sacrum):
            return np.zeros((*points.shape[:-2], len(self.vertebrae)), bool)
        is_sacrum, there = np.array([vertebra is plate for vertebra in self.vertebrae]), known(points)
        upper, lower = there[..., list(plate.corners[:2])], there[..., list(plate.lower)]
        return np.asarray(upper.all(axis=-1, keepdims=True) & ~lower.any(axis=-1, keepdims=True) & is_sacrum)

    def marked(self, points: Floats) -> Bools:
        """Whether a vertebra is `present` or has its `endplate_only`."""
        return self.present(points) | self.endplate_only(points)

    def _of_each(self, part: str, measure: Callable[[Floats], Any], points: Floats) -> NDArray[Any]:
        """A measure of each vertebra's (..., k, 2) points of one part, such as its outline."""
        measures = [measure(points[..., table, :]) for table in self._tables[part]]
        return np.concatenate(measures, axis=points.ndim - 2)

    @cached_property
    def _tables(self) -> dict[str, list[Ints]]:
        """Neighbours whose parts are equally long share a table, so that one numpy call serves them all."""
        parts = ("outline", "endplates", "centre_points")
        runs = {part: groupby(map(attrgetter(part), self.vertebrae), len) for part in parts}
        return {part: [np.array(list(run), np.intp) for _, run in runs[part]] for part in parts}


def _handedness(endplates: Floats) -> Floats:
    """Of the (..., k, 2) points of the upper and then the lower endplate."""
    upper, lower = np.split(to_complex(endplates), 2, axis=-1)
    backwards = upper[..., -1:] + lower[..., -1:] - upper[..., :1] - lower[..., :1]
    return cross(backwards.sum(axis=-1), (lower - upper).sum(axis=-1))


def _side(handedness: float) -> Facing | None:
    return "left" if handedness > 0 else "right" if handedness < 0 else None


def _check_endplates(vertebra: Vertebra) -> None:
    ends = vertebra.endplates
    if len(vertebra.upper) not in (2, 3) or len(vertebra.lower) != len(vertebra.upper):
        raise InputError(f"{vertebra.name}: upper and lower must both have 2 points, or both 3")
    if len(set(ends)) != len(ends) or not set(ends) <= set(vertebra.outline):
        raise InputError(f"{vertebra.name}: upper and lower must be different points of its outline")
