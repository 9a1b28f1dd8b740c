"""Points, centres and polygons from a plain file: checked, in the layout's order, in square pixels."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError, prefix_errors
from spinefit.files import workbooks
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.arranging import arrange
from spinefit.files.landmarks.coordinates import in_pixels
from spinefit.files.landmarks.formats import read_annotations
from spinefit.files.landmarks.marks import Annotation, ImageNames, Marking, Shape
from spinefit.files.landmarks.pts import read_pts, to_pixels
from spinefit.files.options import DEFAULT_READING, AnnotationFormat, ReadingOptions
from spinefit.files.text import folded, quoted, read_json, read_once, read_text
from spinefit.layout import Layout

POINT_SUFFIXES = (".pts", ".json", ".csv", ".tsv", ".txt")
WHAT_WE_READ = ".pts, CSV with x and y columns, labelme JSON and COCO keypoints JSON"
NO_GEOMETRY = Geometry(0, 0)  # of an image that is not at hand: square pixels, any size


def read_points(
    path: Path,
    geometry: Geometry = NO_GEOMETRY,
    layout: Layout | None = None,
    options: ReadingOptions = DEFAULT_READING,
    image: Path | None = None,
    may_be_empty: bool = False,
) -> Floats:
    """(n, 2) points, NaN for an absent vertebra. image: which one, in a file that covers many."""
    if may_be_empty and layout and path.suffix == ".json" and read_json(path).get("shapes") == []:
        return np.full((layout.n_points, 2), np.nan)
    slots = {vertebra.name: vertebra.outline for vertebra in layout.vertebrae} if layout else {}
    points = arrange(path, _read_markings(path, geometry, options, image), slots, "points", layout)
    if np.isnan(points).all() and not may_be_empty:
        raise InputError(f"{path}: it has no points")
    return points


def read_centres(
    path: Path,
    geometry: Geometry,
    layout: Layout,
    options: ReadingOptions = DEFAULT_READING,
    image: Path | None = None,
) -> Floats:
    """(vertebrae, 2) centres, NaN for one that was not clicked."""
    slots = {name: (level,) for level, name in enumerate(layout.names)}
    return arrange(path, _read_markings(path, geometry, options, image), slots, "centres")


def read_polygons(path: Path, geometry: Geometry = NO_GEOMETRY) -> dict[str, Floats]:
    """labelme's polygons by label, each with as many vertices as were drawn. None from any other file."""
    polygons: dict[str, Floats] = {}
    markings = _read_markings(path, geometry, DEFAULT_READING, None) if path.suffix.lower() == ".json" else []
    for vertices, label, *_ in (marking for marking in markings if marking.shape is Shape.POLYGON):
        if not label or not label.isprintable():
            raise InputError(f"{path}: label each polygon with its level, not {quoted(label)}")
        if folded(label) in map(folded, polygons):
            raise InputError(f"{path}: two polygons are labelled {label}")
        if len(vertices) < 3 or np.isnan(vertices).any():
            raise InputError(f"{path}: the polygon {label} needs 3 or more vertices")
        polygons[label] = vertices
    return polygons


def named_images(path: Path) -> ImageNames:
    """The images that a file says it covers."""
    return read_once(path, _index)[0]


def unused_parts(path: Path) -> list[str]:
    """What a file holds besides the points that we read. Nothing if it is unreadable; its reader says why."""
    with suppress(InputError, OSError):
        files = read_once(path, _index)[1].values() if path.suffix.lower() != ".pts" else ()
        return list(dict.fromkeys(part for own in files for each in own for part in _unused(each)))
    return []


def _unused(annotation: Annotation) -> Iterator[str]:
    yield from annotation.ignored
    if any(marking.shape is Shape.LINE for marking in annotation.readings[0]):
        yield "shapes of the kind line"
    if annotation.format is AnnotationFormat.TABLE and any(any(m.names) for m in annotation.readings[0]):
        yield "the names of the points, which only `spinefit import` goes by"


def _read_markings(
    path: Path, geometry: Geometry, options: ReadingOptions, image: Path | None
) -> list[Marking]:
    suffix = path.suffix.lower()
    if suffix == ".pts" or (suffix == ".txt" and "n_points" in read_text(path)):
        return [Marking(geometry.to_square(to_pixels(path, read_pts(path), options.pts, geometry)))]
    names, by_name = read_once(path, _index)
    annotation, *others = by_name.get("") or by_name[names.only(path, image)]
    if others:
        raise InputError(f"{path}: {len(others) + 1} images are called {quoted(annotation.image)}")
    with prefix_errors(path):
        markings = in_pixels(annotation.readings[0], annotation, geometry)
    if annotation.format is AnnotationFormat.COCO:  # a segmentation's vertices are in no fixed order
        markings = [m for m in markings if m.shape is Shape.POINTS and not np.isnan(m.points).all()]
    markings = [m._replace(points=m.points[:0]) if m.shape is Shape.LINE else m for m in markings]
    if not any(len(marking.points) for marking in markings):
        raise InputError(
            f"{path}: it has no points or keypoints for {image or 'its image'}; try `spinefit import`"
        )
    return markings


def _index(path: Path) -> tuple[ImageNames, dict[str, list[Annotation]]]:
    """A file's annotations by the name of their image, which is empty if that need not match."""
    is_known = path.suffix.lower() in (*POINT_SUFFIXES, *workbooks.SUFFIXES)
    annotations = read_annotations(path) if is_known else []
    if not annotations or not annotations[0].is_plain:
        is_table = is_known and path.suffix.lower() != ".json"
        cause = (
            "found no header row with columns called x and y" if is_table else f"we read only {WHAT_WE_READ}"
        )
        raise InputError(f"{path}: {cause}; try `spinefit import`")
    by_name: dict[str, list[Annotation]] = {}
    for each in annotations:
        by_name.setdefault("" if each.name_is_hint and len(annotations) == 1 else each.image, []).append(each)
    return ImageNames(filter(None, by_name)), by_name
