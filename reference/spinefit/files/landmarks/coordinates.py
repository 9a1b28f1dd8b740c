"""From a file's own numbers to square pixels."""

import re
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry, Pair
from spinefit.files.landmarks.marks import Annotation, Marking
from spinefit.files.limits import MAX_COORDINATE, MAX_POINTS, check_limit
from spinefit.files.options import CoordinateUnit
from spinefit.files.text import folded, is_number, quoted

LARGEST_FRACTION = 1.5  # a point may overhang the image a little
# Each unit as people write it, with the one that it is converted to and the factor.
UNITS = {
    "px|pix|pixels?": (CoordinateUnit.PIXELS, 1),
    "mm|millimet(?:re|er)s?": (CoordinateUnit.MILLIMETRES, 1),
    "cm|centimet(?:re|er)s?": (CoordinateUnit.MILLIMETRES, 10),
    "[uμ]m|microns?|micromet(?:re|er)s?": (CoordinateUnit.MILLIMETRES, 0.001),
    "in|inch|inches": (CoordinateUnit.MILLIMETRES, 25.4),
    "%|percent|percentages?|pct|perc": (CoordinateUnit.PERCENT, 1),
    "norm|normali[sz]ed|frac|fractions?": (CoordinateUnit.FRACTIONS, 1),
}


def unit_named(word: str) -> tuple[CoordinateUnit, float] | None:
    return next((unit for names, unit in UNITS.items() if re.fullmatch(names, folded(word))), None)


def in_pixels(
    markings: list[Marking], annotation: Annotation, geometry: Geometry, unit: CoordinateUnit | None = None
) -> list[Marking]:
    """One reading of an annotation in square pixels. unit: of the coordinates, whatever the file says."""
    size = [float(str(side)) if is_number(str(side)) else 0 for side in annotation.size]  # it may be text
    if geometry.width and size[0] > 0 < size[1] and size != [geometry.width, geometry.height]:
        raise InputError(
            f"drawn on an image of {size[0]:g} x {size[1]:g} pixels, "
            f"but this one is {geometry.width} x {geometry.height}"
        )
    counts = [len(marking.points) for marking in markings]
    check_limit("the annotation", sum(counts), 10 * MAX_POINTS, "points")
    points = np.concatenate([marking.points for marking in markings] or [np.empty((0, 2))])
    if (np.abs(points) > MAX_COORDINATE).any():
        raise InputError(f"a coordinate is past the limit of {MAX_COORDINATE:,} pixels")
    if annotation.named_unit and not unit:
        if not (named := unit_named(annotation.named_unit)):
            name = quoted(annotation.named_unit)
            raise InputError(f"its coordinates may be in {name}; give `spinefit import` their --unit")
        annotation, points = replace(annotation, unit=named[0]), points * named[1]
    if annotation.patient_axes:
        points = _in_image_plane(points, annotation.patient_axes, geometry)
    known = points[np.isfinite(points)]
    is_tiny = 0 < np.abs(known).max(initial=0) <= LARGEST_FRACTION  # as lengths, they would be one speck
    is_length = not unit and annotation.unit in (CoordinateUnit.PIXELS, CoordinateUnit.MILLIMETRES)
    if is_tiny and is_length and geometry.width and (known % 1).any():
        raise InputError(
            "its coordinates look like shares of the image's size; give `spinefit import` --unit fraction"
        )
    unit = unit or annotation.unit
    if not unit and annotation.by_imagej and (scale := _imagej_scale(points, geometry)):
        points /= scale
    elif not unit and is_tiny:
        points, annotation = points * _size_of(geometry), replace(annotation, origin=0)
    elif unit in (CoordinateUnit.FRACTIONS, CoordinateUnit.PERCENT):
        points *= _size_of(geometry) / (100 if unit == CoordinateUnit.PERCENT else 1)
    elif unit == CoordinateUnit.MILLIMETRES:
        points /= _pixel_mm(points, annotation, geometry)
    if annotation.y_up:
        points[:, 1] = geometry.height - points[:, 1]
    points, ends = geometry.to_square(points - annotation.origin), pairwise(accumulate([0, *counts]))
    return [marking._replace(points=points[slice(*own)]) for marking, own in zip(markings, ends, strict=True)]


def _size_of(geometry: Geometry) -> Floats:
    if not geometry.width:
        raise InputError("its points are shares of the image's width and height, so the image is needed too")
    return np.array([geometry.width, geometry.height], float)


def _fits(points: Floats, geometry: Geometry) -> bool:
    """Whether they lie in the image, but for a stray few."""
    return bool((points > (geometry.width, geometry.height)).any(axis=1).sum() <= len(points) / 10)


def _pixel_mm(points: Floats, annotation: Annotation, geometry: Geometry) -> Pair:
    """The size of a pixel as the annotation's tool knew it."""
    if geometry.header_mm:
        return geometry.header_mm
    across, down = np.multiply(geometry.stretch, geometry.spacing_mm or 0).tolist()
    # Slicer goes by a picture's resolution, or else takes 1 mm, unless its user has set the spacing.
    if annotation.patient_axes and not (across and _fits(points / (across, down), geometry)):
        return geometry.header.printed_mm or (1, 1)
    if not across:
        raise InputError("its points are in mm, but the image has no spacing; see --spacing-mm")
    return across, down


def _in_image_plane(points: Floats, axes: tuple[int, ...], geometry: Geometry) -> Floats:
    """From two of the patient's axes to mm across and down the image (DICOM PS3.3, C.7.6.2.1.1)."""
    plane = np.reshape(geometry.header.plane or np.eye(3, k=-1), (3, 3))[:, axes]
    if abs(np.linalg.det(plane[1:])) < 0.1:
        raise InputError("its points do not lie in the image's plane")
    return np.asarray((points - plane[0]) @ np.linalg.inv(plane[1:]))


def _imagej_scale(points: Floats, geometry: Geometry) -> Pair | None:
    """The size of a pixel in the unit of ImageJ's table, or None if that is the pixel."""
    scale = geometry.header_mm or geometry.header.imagej_scale
    if not scale or np.allclose(scale, 1, atol=0.005) or not _fits(points / scale, geometry):
        return None
    # A TIFF keeps the scale that its user set, but many remove that of a DICOM image, which is not saved.
    if _fits(points, geometry) and (geometry.header_mm or not np.nansum(points % 1)):
        raise InputError(
            "ImageJ measures a DICOM image in mm, and a TIFF in its own unit, unless the scale is removed; "
            "these points fit either way, so give `spinefit import` --unit mm or --unit px"
        )
    return scale
