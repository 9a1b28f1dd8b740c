"""From a file's own numbers to square pixels, and the choice among the ways in which they can be read."""

import numpy as np

from spinefit.arrays import Bools, Floats, to_complex
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.importing.annotation import Annotation, Marking
from spinefit.files.importing.grouping import NO_COLUMN, column_height
from spinefit.files.importing.placing import Placed, place_markings
from spinefit.files.landmarks.marks import CORNER_TO_CENTRE, IMAGEJ_UNITS, check_size, may_be_millimetres
from spinefit.files.limits import MAX_COORDINATE, MAX_POINTS, check_limit
from spinefit.files.options import CoordinateUnit
from spinefit.layout import Layout

LARGEST_FRACTION = 1.5  # a point may overhang the image a little
SAME_WITHIN = 1.5  # pixels; two copies of an annotation differ by rounding, and by where they count from


def place_annotation(
    annotation: Annotation,
    geometry: Geometry,
    layout: Layout | None,
    facing: str | None,
    unit: CoordinateUnit | None,
) -> Placed:
    """The one reading of an annotation that makes sense. unit: of the coordinates, whatever the file says."""
    check_size(annotation.size, geometry)
    placed, causes = [], []
    for markings in annotation.readings:
        try:
            found = place_markings(_in_pixels(markings, annotation, geometry, unit), layout, facing)
            if len(annotation.readings) > 1 and layout and layout.is_spine:
                corners = found.points[[vertebra.corners for vertebra in layout.vertebrae]]
                if not column_height(to_complex(corners)):
                    raise InputError(NO_COLUMN)
            placed.append(found)
        except InputError as error:
            causes.append(str(error))
    if not placed:
        # The likeliest reading is one that got past being divided into vertebrae.
        raise InputError(min(causes, key=lambda cause: cause == NO_COLUMN))
    if not all(same_points(placed[0], other) for other in placed):
        raise InputError("its numbers make points in several ways; add a header row such as x1,y1,x2,y2")
    return placed[0]


def same_points(a: Placed, b: Placed) -> bool:
    return a.points.shape == b.points.shape and np.allclose(
        a.points, b.points, 0, SAME_WITHIN, equal_nan=True
    )


def _in_pixels(
    markings: list[Marking], annotation: Annotation, geometry: Geometry, unit: CoordinateUnit | None
) -> list[Marking]:
    counts = [len(marking.points) for marking in markings]
    check_limit("the annotation", sum(counts), 10 * MAX_POINTS, "points")
    points = np.concatenate([marking.points for marking in markings] or [np.empty((0, 2))])
    is_vertex = np.repeat([marking.is_polygon for marking in markings], counts).astype(bool)
    points[_is_placeholder(points) & ~is_vertex] = np.nan
    if np.isnan(points).all():
        raise InputError("it has no points, only boxes or other shapes")
    if (np.abs(points) > MAX_COORDINATE).any():
        raise InputError(f"a coordinate is past the limit of {MAX_COORDINATE:,} pixels")
    unit = unit or annotation.unit or _unit_of(points, annotation, geometry)
    if unit == CoordinateUnit.FRACTIONS:
        points *= geometry.width, geometry.height
    elif unit == CoordinateUnit.MILLIMETRES:
        sides = geometry.header_mm or np.multiply(geometry.stretch, geometry.spacing_mm or 0).tolist()
        if not sides[0]:
            raise InputError("its points are in mm, but the image has no spacing; see --spacing-mm")
        points /= sides
    if annotation.y_up:
        points[:, 1] = geometry.height - points[:, 1]
    parts = np.split(
        geometry.to_square(points - CORNER_TO_CENTRE * annotation.from_corner), np.cumsum(counts)[:-1]
    )
    return [marking._replace(points=own) for marking, own in zip(markings, parts, strict=True)]


def _is_placeholder(points: Floats) -> Bools:
    """What programs write for a missing point: 0, 0 or -1, -1 or 9999, 9999 and the like, or one NaN."""
    x, y = points.T
    return np.asarray(((x == y) & ((x <= 0) | np.isin(x, (9999, 99999, 999999)))) | np.isnan(x) | np.isnan(y))


def _unit_of(points: Floats, annotation: Annotation, geometry: Geometry) -> CoordinateUnit:
    if np.nanmax(np.abs(points)) <= LARGEST_FRACTION:
        return CoordinateUnit.FRACTIONS
    if annotation.by_imagej and may_be_millimetres(points, geometry):
        raise InputError(f"{IMAGEJ_UNITS}; add --unit mm or --unit px")
    return CoordinateUnit.PIXELS
