"""What every format is read into: an image's markings as the file has them, and the names of images."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.limits import MAX_POINTS, check_limit
from spinefit.files.options import AnnotationFormat, CoordinateUnit
from spinefit.files.outputs.writing import image_stem
from spinefit.files.text import folded, is_number, quoted

CORNER_TO_CENTRE = 0.5  # labelme and CVAT count from the first pixel's corner, and we from its centre
IMAGE_NAME = re.compile(r".*?\.(png|jpe?g|tiff?|bmp|pgm|dcm|dicom)(?=$|:)", re.IGNORECASE)


class Shape(Enum):
    POINTS = auto()
    LINE = auto()  # between two points, which may be an endplate or only a ruler
    POLYLINE = auto()
    POLYGON = auto()


class Marking(NamedTuple):
    """Points that a file holds together, such as one labelme shape or one COCO annotation.

    points: (k, 2), NaN where one is missing; none for a box or the like. label: of them all.
    names: of each point, if they have any. group: markings that share one make one object.
    """

    points: Floats
    label: str = ""
    names: tuple[str, ...] = ()
    group: str = ""
    shape: Shape = Shape.POINTS
    other_attributes: tuple[str, ...] = ()  # the names of those that say nothing of its place


@dataclass(frozen=True)
class Annotation:
    """One image's markings.

    readings: each way in which the file's numbers can be read. Only a table with no header has several.
    image: as the file names it, if it does. name_is_hint: that name is often out of date.
    size: the width and height that the file states. unit: None if the file does not fix one.
    origin: the coordinate, in pixels, of the first pixel's centre. y_up: y counts from the bottom.
    named_unit: the one that it names, in its own words. may_be_boxes: its tool writes boxes as
    polygons. patient_axes: which two of DICOM's three its coordinates lie along, if they are such.
    by_imagej: it is laid out as ImageJ saves points. is_plain: every command reads it, not only `import`.
    ignored: a phrase for each other thing that the file holds, and that its user might expect us to read.
    """

    readings: tuple[list[Marking], ...]
    image: str = ""
    size: tuple[object, ...] = (None, None)
    unit: CoordinateUnit | None = CoordinateUnit.PIXELS
    origin: float = 0
    y_up: bool = False
    named_unit: str = ""
    may_be_boxes: bool = False
    patient_axes: tuple[int, ...] = ()
    by_imagej: bool = False
    is_plain: bool = False
    name_is_hint: bool = False
    ignored: tuple[str, ...] = ()
    path: Path = Path()
    format: AnnotationFormat | None = None

    @property
    def unread(self) -> list[str]:
        """What is `ignored`, and the attributes that are."""
        attributes = (name for marking in self.readings[0] for name in marking.other_attributes)
        return [*self.ignored, *(f"the attribute {quoted(name)}" for name in attributes)]


def as_numbers(where: object, values: Any, width: int) -> Floats:
    """A JSON list of lists of `width` numbers."""
    if not isinstance(values, list) or not all(isinstance(row, list) and len(row) == width for row in values):
        raise InputError(f"{where}: every point needs {width} numbers")
    check_limit(where, len(values), MAX_POINTS, "points")
    for value in (value for row in values for value in row if type(value) is not float):
        # Some tools write a number as text, and a missing one as null.
        is_given = type(value) is int or (isinstance(value, str) and is_number(value.strip()))
        if value is not None and not (is_given and len(str(value)) < 100):
            raise InputError(f"{where}: {quoted(value)} is not a coordinate")
    return np.array(values, float).reshape(-1, width)


def visible_points(triples: Floats) -> Floats:
    """(..., 3) of x, y and visibility as (..., 2) points, NaN where the visibility is 0."""
    return np.where(triples[..., 2:] > 0, triples[..., :2], np.nan)


class ImageNames:
    """The names by which one file lists many images, indexed once so that each look-up is quick."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(dict.fromkeys(names))
        exact: dict[tuple[str, ...], list[str]] = {}
        by_stem: dict[tuple[str, ...], list[str]] = {}
        for name in self.names:
            path = PureWindowsPath(folded(name))  # takes either kind of slash
            folders = [part for part in path.parent.parts if part not in ("..", path.anchor)]
            for first in range(max(len(folders), 1) if path.anchor else 1):
                exact.setdefault((*folders[first:], path.name), []).append(name)
                by_stem.setdefault((*folders[first:], image_stem(path)), []).append(name)
        self._by_ending = by_stem | exact

    def matching(self, image: Path) -> list[str]:
        """The names that best suit the image: by the most folders, then by the extension.

        The folders of a relative name must all be the image's. Of an absolute name, which may come
        from another machine, the last must.
        """
        path = Path(folded(os.path.normpath(image.absolute())))
        for first in range(len(path.parts)):
            for last in (path.name, image_stem(path)):
                if found := self._by_ending.get((*path.parts[first:-1], last)):
                    return found
        return []

    def only(self, where: object, image: Path | None) -> str:
        """The one name of this image or, with no image, the file's only name."""
        names = self.names
        found = self.matching(image) if image else names
        if len(found) == 1:
            return found[0]
        if not image or not names:
            raise InputError(f"{where}: it covers {len(names)} images, not one")
        raise InputError(
            f"{where}: {len(found) or 'none'} of its {len(names)} images, such as "
            f"{quoted((found or names)[0])}, could be {image}"
        )
