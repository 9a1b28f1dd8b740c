"""From a file's own numbers to square pixels."""

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.marks import Annotation, Marking
from spinefit.files.limits import MAX_COORDINATE, MAX_POINTS, check_limit
from spinefit.files.options import CoordinateUnit
from spinefit.files.text import quoted

LARGEST_FRACTION = 1.5  # a point may overhang the image a little


def in_pixels(
    markings: list[Marking], annotation: Annotation, geometry: Geometry, unit: CoordinateUnit | None = None
) -> list[Marking]:
    """One reading of an annotation in square pixels. unit: of the coordinates, whatever the file says."""
    size = annotation.size
    if geometry.width and all(size) and size != (geometry.width, geometry.height):
        raise InputError(
            f"drawn on an image of {quoted(size[0])} x {quoted(size[1])} pixels, "
            f"but this one is {geometry.width} x {geometry.height}"
        )
    counts = [len(marking.points) for marking in markings]
    check_limit("the annotation", sum(counts), 10 * MAX_POINTS, "points")
    points = np.concatenate([marking.points for marking in markings] or [np.empty((0, 2))])
    if (np.abs(points) > MAX_COORDINATE).any():
        raise InputError(f"a coordinate is past the limit of {MAX_COORDINATE:,} pixels")
    unit = unit or annotation.unit or _unit_of(points, annotation, geometry)
    if unit == CoordinateUnit.FRACTIONS:
        if not geometry.width:
            raise InputError("its points are fractions of the image's size, so the image is needed too")
        points *= geometry.width, geometry.height
    elif unit == CoordinateUnit.MILLIMETRES:
        sides = geometry.header_mm or np.multiply(geometry.stretch, geometry.spacing_mm or 0).tolist()
        if not sides[0]:
            raise InputError("its points are in mm, but the image has no spacing; see --spacing-mm")
        points /= sides
    if annotation.y_up:
        points[:, 1] = geometry.height - points[:, 1]
    parts = np.split(geometry.to_square(points - annotation.origin), np.cumsum(counts)[:-1])
    return [marking._replace(points=own) for marking, own in zip(markings, parts, strict=False)]


def _unit_of(points: Floats, annotation: Annotation, geometry: Geometry) -> CoordinateUnit:
    """The unit of a file that states none."""
    if 0 < np.nanmax(np.abs(points), initial=0) <= LARGEST_FRACTION:
        return CoordinateUnit.FRACTIONS
    scale = geometry.header_mm if annotation.by_imagej else None
    if (
        scale
        and not np.allclose(scale, 1, atol=0.005)
        and not (points / scale > (geometry.width, geometry.height)).any()
    ):
        raise InputError(
            "ImageJ measures a DICOM image in mm unless its scale is removed, and these points fit as mm "
            "too; give `spinefit import` --unit mm or --unit px, or for pixels title the first column"
        )
    return CoordinateUnit.PIXELS
