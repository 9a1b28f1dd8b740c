"""What every format is read into: one image's markings, as the file has them."""

from dataclasses import dataclass
from typing import NamedTuple

from spinefit.arrays import Floats
from spinefit.files.options import CoordinateUnit


class Marking(NamedTuple):
    """Points that a file holds together, such as one labelme shape or one COCO annotation.

    points: (k, 2), NaN where one is missing. label: of them all. names: of each point, if they have any.
    group: markings that share one make one object. is_polygon: the points are the vertices of an outline.
    """

    points: Floats
    label: str = ""
    names: tuple[str, ...] = ()
    group: str = ""
    is_polygon: bool = False


@dataclass(frozen=True)
class Annotation:
    """One image's markings.

    readings: each way in which the file's numbers can be read. Only a table with no header has several.
    image: as the file names it, if it does. size: the width and height that the file states.
    unit: None if the format does not fix one. from_corner: (0, 0) is the top-left corner of the first pixel,
    not its centre. y_up: y counts from the bottom. by_imagej: it is laid out as ImageJ saves points.
    ignored: a phrase for each other thing that the file holds, and that its user might expect us to read.
    """

    readings: tuple[list[Marking], ...]
    image: str = ""
    size: tuple[object, object] = (None, None)
    unit: CoordinateUnit | None = CoordinateUnit.PIXELS
    from_corner: bool = False
    y_up: bool = False
    by_imagej: bool = False
    ignored: tuple[str, ...] = ()
