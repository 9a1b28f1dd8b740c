"""Numbering outlines anew, in place: front for back, for another level or layout, or from a bare contour."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Ints, to_complex, to_points
from spinefit.errors import InputError
from spinefit.geometry.polygons import split_sides
from spinefit.layout import Layout, Vertebra

Values = TypeVar("Values", Floats, Bools)


def flip_facing(points: Floats, layout: Layout) -> Floats:
    """(n, 2) points of a spine with each vertebra's front and back exchanged."""
    flipped = points.copy()
    for level in np.flatnonzero(layout.present(points)):
        own = layout.vertebrae[level]
        backwards = Vertebra(own.name, own.outline, own.upper[::-1], own.lower[::-1])
        flipped[list(own.outline)] = _renumbered(points, backwards, own)
    if layout.sacrum and layout.endplate_only(points).any():
        flipped[list(layout.sacrum.upper)] = points[list(layout.sacrum.upper[::-1])]
    return flipped


def shift_levels(points: Floats, layout: Layout, step: int) -> Floats:
    """(n, 2) points with each outline named for the level `step` further down. Those past an end are lost."""
    if layout.endplate_only(points).any():
        raise InputError("S1 has only its upper endplate, so it cannot take another name. Remove it first.")
    shifted = np.full_like(points, np.nan)
    for level in np.flatnonzero(layout.present(points)):
        if 0 <= level + step < len(layout.vertebrae):
            target = layout.vertebrae[level + step]
            shifted[list(target.outline)] = _renumbered(points, layout.vertebrae[level], target)
    return shifted


def shared_levels(source: Layout, target: Layout) -> tuple[list[int], list[int]]:
    """The vertebrae that two layouts name and outline alike: their positions in the one, and in the other."""
    kinds = [
        [(v.name, len(v.outline), *map(v.outline.index, v.upper + v.lower)) for v in layout.vertebrae]
        for layout in (source, target)
    ]
    shared = [kind for kind in kinds[0] if kind in kinds[1]]
    return list(map(kinds[0].index, shared)), list(map(kinds[1].index, shared))


def points_in(target: Layout, values: Values, source: Layout) -> Values:
    """A value for each of the source's points as one for each of the target's, or else NaN or False."""
    theirs, ours = shared_levels(source, target)
    return _spread(values[source.indices(theirs)], target.indices(ours), target.n_points)


def levels_in(target: Layout, values: Values, source: Layout) -> Values:
    """As `points_in`, for a value a vertebra, such as its centre."""
    theirs, ours = shared_levels(source, target)
    return _spread(values[theirs], ours, len(target.vertebrae))


def _spread(values: Values, places: Ints | list[int], count: int) -> Values:
    spread = np.full((count, *values.shape[1:]), False if values.dtype == bool else np.nan)
    spread[places] = values
    return spread


def corner_positions(vertebra: Vertebra) -> list[int]:
    """Where the corners come in a vertebra's outline."""
    return [vertebra.outline.index(corner) for corner in vertebra.corners]


def resample_outline(polygon: Complexes, corners: Sequence[int], vertebra: Vertebra) -> Complexes:
    """The points of a vertebra's outline: on the polygon's corners, and evenly spaced between them."""
    outline = np.empty(len(vertebra.outline), complex)
    drawn = split_sides(range(len(polygon)), corners)
    for side, slots in zip(drawn, split_sides(range(len(outline)), corner_positions(vertebra)), strict=True):
        along = np.concatenate([[0], np.abs(np.diff(polygon[side])).cumsum()])
        outline[slots] = np.interp(np.linspace(0, along[-1], len(slots)), along, polygon[side])
    return outline


def _renumbered(points: Floats, source: Vertebra, target: Vertebra) -> Floats:
    """The source's outline in the target's order. A side is resampled only if it must be."""
    contour, corners = points[list(source.outline)], corner_positions(source)
    outline = to_points(resample_outline(to_complex(contour), corners, target))
    slots = split_sides(range(len(outline)), corner_positions(target))
    for side, places in zip(split_sides(range(len(contour)), corners), slots, strict=True):
        if len(side) == len(places):
            outline[places] = contour[side]
    return outline
