"""Lenient placing: an image's markings go into the layout's order by their names and by the anatomy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isnan

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.editing.renaming import corner_positions
from spinefit.errors import InputError, collect_errors
from spinefit.files.images.grids import Geometry
from spinefit.files.importing.bodies import NO_COLUMN, SIZES, Body, column_height, find_bodies
from spinefit.files.importing.corners import LEAST_UPRIGHT, find_endplates, fit_polygon, upward_directions
from spinefit.files.landmarks.coordinates import in_pixels
from spinefit.files.landmarks.labels import split_label
from spinefit.files.landmarks.marks import Annotation, Marking, Shape
from spinefit.files.options import CoordinateUnit
from spinefit.files.text import natural_order
from spinefit.layout import Layout, Vertebra

BOX_WITHIN = 0.01  # of its diagonal
SAME_WITHIN = 1.5  # pixels; two copies of an annotation differ by rounding, and by where they count from
LEAST_OUTLINE = 12  # fewer points in a row are not taken for an outline: 8 may be two vertebrae


@dataclass(frozen=True)
class Placed:
    """points: (n, 2) in the layout's order, NaN for an absent vertebra.

    left_out: a sentence for each vertebra that is marked but cannot be used. unused: what else is marked.
    """

    points: Floats
    left_out: tuple[str, ...] = ()
    unused: frozenset[str] = frozenset()


def place_annotation(
    annotation: Annotation,
    geometry: Geometry,
    layout: Layout | None,
    facing: str | None,
    unit: CoordinateUnit | None,
) -> Placed:
    """The one reading of an annotation that makes sense. unit: of the coordinates, whatever the file says."""
    placed, causes = [], list[str]()
    for markings in annotation.readings:
        with collect_errors(causes):
            markings = in_pixels(list(map(_without_placeholders, markings)), annotation, geometry, unit)
            if all(np.isnan(marking.points).all() for marking in markings):
                raise InputError("it has no points, only boxes or other shapes")
            if annotation.may_be_boxes and layout and layout.is_spine:
                markings = _without_boxes(markings)
            found = _place_markings(markings, layout, facing)
            if len(annotation.readings) > 1 and layout and layout.is_spine:
                corners = found.points[[vertebra.corners for vertebra in layout.vertebrae]]
                if not column_height(to_complex(corners)):
                    raise InputError(NO_COLUMN)
            placed.append(found)
    if not placed:
        # The likeliest reading is one that got past being divided into vertebrae.
        raise InputError(min(causes, key=lambda cause: cause == NO_COLUMN))
    if not all(same_points(placed[0], other) for other in placed[1:]):
        raise InputError("its numbers make points in several ways; add a header row such as x1,y1,x2,y2")
    return placed[0]


def same_points(a: Placed, b: Placed) -> bool:
    return a.points.shape == b.points.shape and np.allclose(
        a.points, b.points, 0, SAME_WITHIN, equal_nan=True
    )


def _without_boxes(markings: list[Marking]) -> list[Marking]:
    """Among outlines of four vertices a box may be one too, but among freehand ones it is none."""
    if all(map(_is_box, markings)):
        raise InputError("it has only boxes, whose corners are not a vertebra's and show no fracture")
    if all(own.shape is not Shape.POLYGON or len(own.points) <= 5 for own in markings):
        return markings
    return [own._replace(points=own.points[:0]) if _is_box(own) else own for own in markings]


def _is_box(marking: Marking) -> bool:
    """Whether it has no points or is a parallelogram, as a box is even once it is turned and stretched."""
    corners = to_complex(marking.points)
    corners = corners[:-1] if len(corners) == 5 and corners[0] == corners[-1] else corners
    if marking.shape is not Shape.POLYGON or len(corners) != 4:
        return not len(corners)
    return bool(abs(corners @ (1, -1, 1, -1)) < BOX_WITHIN * abs(corners[0] - corners[2]))


def _without_placeholders(marking: Marking) -> Marking:
    """NaN for what programs write for a missing point: 0, 0 or -1, -1 or 9999, 9999, or one NaN."""
    missing = [
        isnan(x + y) or (x == y and (x <= 0 or x in (9999, 99999, 999999)))
        for x, y in marking.points.tolist()
    ]
    if marking.shape is Shape.POLYGON or not any(missing):
        return marking
    return marking._replace(points=np.where(np.c_[missing], np.nan, marking.points))


def _place_markings(markings: Sequence[Marking], layout: Layout | None, facing: str | None) -> Placed:
    """markings: in square pixels. facing: None to take it from the names of the points.

    Raises InputError if no vertebra can be placed, or if the levels could be named in two ways.
    """
    if layout is None or not layout.is_spine:
        return _one_object(markings, layout)
    bodies, unused = find_bodies(markings, layout)
    column = _column(bodies, layout)
    unused |= {body.level for body in column if body.level not in layout.names}
    if not facing and not any(m.side in ("front", "back") for body in column for m in body.meanings):
        raise InputError("nothing in it says which side is the front; add --facing left or right")
    attempts = {
        side: _place(column, layout, side) for side in ("left", "right") if side == facing or not facing
    }
    points, left_out = min(attempts.values(), key=lambda attempt: len(attempt[1]))
    if np.isfinite(points).any():
        outlined = {body.level for body in column}
        boxed = {split_label(m.label, layout.names)[0] for m in markings if not len(m.points)} - outlined
        left_out += [f"{level}: it has only a box or the like" for level in layout.names if level in boxed]
        return Placed(points, tuple(left_out), frozenset(unused))
    other = "left" if facing == "right" else "right"
    if facing and np.isfinite(_place(column, layout, other)[0]).any():
        raise InputError(
            f"by the names of its points the patient faces {other}, not {facing}; "
            "leave out --facing to go by the names in each image"
        )
    raise InputError(left_out[0] if left_out else f"it marks none of the levels {', '.join(layout.names)}")


def _one_object(markings: Sequence[Marking], layout: Layout | None) -> Placed:
    """Points that are no spine keep the file's order, or that of their labels if each has its own."""
    marked = [marking for marking in markings if len(marking.points)]
    if sum(len(marking.points) > 2 for marking in marked) > 1:
        raise InputError(f"it marks {len(marked)} objects; for vertebrae, give --layout")
    by_label = {" ".join([marking.label, *marking.names[:1]]): marking for marking in marked}
    if len(by_label) == len(marked):
        marked = [by_label[label] for label in sorted(by_label, key=natural_order)]
    points = np.concatenate([marking.points for marking in marked])
    if layout and len(points) != layout.n_points:
        raise InputError(f"{len(points)} points, but the layout has {layout.n_points}")
    if np.isnan(points).any():
        raise InputError(f"point {np.isnan(points).any(axis=1).argmax()} is missing")
    return Placed(points)


def _column(bodies: list[Body], layout: Layout) -> list[Body]:
    """The bodies that have any point, from the top, each with its level."""
    marked = sorted((body for body in bodies if np.isfinite(body.centre)), key=lambda body: body.centre.imag)
    if len(marked) > 1:
        length = marked[-1].centre - marked[0].centre
        if length.imag <= LEAST_UPRIGHT * abs(length):
            raise InputError(
                "the spine lies across the image, so it faces neither left nor right; turn the image"
            )
    if any(body.level for body in bodies):
        ours = [body.level for body in marked if body.level in layout.names]
        for above, below in pairwise(ours):
            if layout.names.index(above) >= layout.names.index(below):
                fault = (
                    f"two vertebrae are labelled {above}" if above == below else f"{above} lies above {below}"
                )
                raise InputError(f"{fault}; check the labels, and that the head is at the top")
        return marked
    if len(bodies) != len(layout.names):
        raise InputError(
            f"it marks {len(bodies)} vertebrae and names none, but the layout has {len(layout.names)}; "
            "give a --layout with exactly the levels that are marked, or label them"
        )
    if len(marked) < len(bodies):  # a vertebra with no points has only its place in the file's order
        steps = np.diff([body.centre.imag for body in bodies if np.isfinite(body.centre)])
        if not len(steps) or steps.min() < 0 < steps.max():
            raise InputError("some vertebrae have no points, and the file's order does not show which")
        marked = bodies if steps[0] > 0 else bodies[::-1]
    named = (replace(body, level=level) for body, level in zip(marked, layout.names, strict=True))
    return [body for body in named if np.isfinite(body.centre)]


def _place(column: list[Body], layout: Layout, facing: str) -> tuple[Floats, list[str]]:
    """The points, and why each vertebra that is left out is."""
    points, left_out = np.full((layout.n_points, 2), np.nan), []
    # The centre of a part of a body would mislead as to the spine's direction.
    whole = [body for body in column if len(body.points) > 3 and np.isfinite(body.points).all()]
    ups = upward_directions(np.array([body.centre for body in whole])).tolist() if whole else []
    up_at = {body.level: up for body, up in zip(whole, ups, strict=True)}
    for body in (body for body in column if body.level in layout.names):
        vertebra = layout.vertebrae[layout.names.index(body.level)]
        marked = body.points[np.isfinite(body.points)]
        is_endplate = len(marked) in (2, 3) and len(body.points) % len(marked) == 0
        if vertebra is layout.sacrum and is_endplate and ups:
            # These are S1's upper endplate, whose ends are told apart by the facing.
            forwards = ups[-1] * (1j if facing == "right" else -1j)
            ends = marked[np.argsort((marked / forwards).real)[[-1, 0]]]
            points[list(vertebra.corners[:2])] = to_points(ends)
            continue
        try:
            if body.level not in up_at:
                raise InputError(f"only {np.isfinite(body.points).sum()} of its points are marked")
            points[list(vertebra.outline)] = to_points(_outline(body, up_at[body.level], facing, vertebra))
        except InputError as error:
            left_out.append(f"{body.level}: {error}")
    return points, left_out


def _outline(body: Body, up: complex, facing: str, vertebra: Vertebra) -> Complexes:
    """The body's points in the order of the vertebra's outline."""
    count, needed, ends = len(body.points), len(vertebra.outline), vertebra.upper + vertebra.lower
    if body.is_polygon or (count >= LEAST_OUTLINE and count != needed):
        return fit_polygon(body.points, up, facing, vertebra)
    if count in SIZES and len(ends) == needed <= count:
        endplates = find_endplates(body.points, up, facing, body.meanings)
        chosen = endplates if needed == count else endplates[:, [0, -1]]
        return np.asarray(body.points[chosen.ravel()[[ends.index(index) for index in vertebra.outline]]])
    if count != needed:
        raise InputError(f"it has {count} points, but the layout needs {needed}")
    # An outline keeps its points. It may run either way, from any corner or the middle of either endplate.
    resampled = fit_polygon(body.points, up, facing, vertebra)
    starts = {0, *corner_positions(vertebra), *map(vertebra.outline.index, ends)}
    steps = np.arange(count) - np.array(list(starts))[:, None]
    turns = body.points[np.concatenate([steps, -steps])]
    best: Complexes = turns[np.abs(turns - resampled).sum(axis=1).argmin()]
    if np.abs(best - resampled).mean() > 1.5 * np.abs(resampled - np.roll(resampled, 1)).mean():
        return resampled
    return best
