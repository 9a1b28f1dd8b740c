"""Points, centres and polygons from any format: checked, in the layout's order, in square pixels."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError, prefix_errors
from spinefit.files import workbooks
from spinefit.files.caching import read_cached
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.arranging import arrange
from spinefit.files.landmarks.coco import CocoImage, coco_images, coco_marks
from spinefit.files.landmarks.columns import is_from_imagej, read_marks_by_image
from spinefit.files.landmarks.labelme import LANDMARK_SHAPES, labelme_marks
from spinefit.files.landmarks.marks import IMAGEJ_UNITS, ImageNames, Mark, check_size, may_be_millimetres
from spinefit.files.landmarks.pts import read_pts, to_pixels
from spinefit.files.limits import MAX_COORDINATE
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.text import folded, quoted, read_text, require_file
from spinefit.layout import Layout

Content = TypeVar("Content")

POINT_SUFFIXES = (".pts", ".json", ".csv", ".tsv", ".txt")
WHAT_WE_READ = ".pts, CSV with x and y columns, labelme JSON and COCO keypoints JSON"
LEAST_CACHED_BYTES = 20_000  # a smaller file serves one image, and would only crowd the cache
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
    marks = _read_marks(path, geometry, options, image)
    slots = {vertebra.name: vertebra.outline for vertebra in layout.vertebrae} if layout else {}
    points = arrange(path, marks, slots, "points", layout)
    if np.isnan(points).all() and not may_be_empty:
        raise InputError(f"{path}: it has no points")
    return geometry.to_square(points)


def read_centres(
    path: Path,
    geometry: Geometry,
    layout: Layout,
    options: ReadingOptions = DEFAULT_READING,
    image: Path | None = None,
) -> Floats:
    """(vertebrae, 2) centres, NaN for one that was not clicked."""
    slots = {name: (level,) for level, name in enumerate(layout.names)}
    return geometry.to_square(arrange(path, _read_marks(path, geometry, options, image), slots, "centres"))


def read_polygons(path: Path, geometry: Geometry = NO_GEOMETRY) -> dict[str, Floats]:
    """labelme's polygons by label, each with as many vertices as were drawn."""
    polygons: dict[str, Floats] = {}
    for label, vertices, _ in _json_marks(path, geometry, None, ("polygon",)):
        if not len(vertices):
            continue
        if not label or not label.isprintable():
            raise InputError(f"{path}: label each polygon with its level, not {quoted(label)}")
        if folded(label) in map(folded, polygons):
            raise InputError(f"{path}: two polygons are labelled {label}")
        if len(vertices) < 3 or not (np.abs(vertices) <= MAX_COORDINATE).all():
            raise InputError(f"{path}: the polygon {label} needs 3 or more vertices near the image")
        polygons[label] = geometry.to_square(vertices)
    return polygons


def _read_marks(path: Path, geometry: Geometry, options: ReadingOptions, image: Path | None) -> list[Mark]:
    require_file(path)
    suffix = path.suffix.lower()
    if suffix == ".pts" or (suffix == ".txt" and "n_points" in read_text(path)):
        return [Mark("", to_pixels(path, read_pts(path), options.pts, geometry))]
    if suffix == ".json":
        return _json_marks(path, geometry, image, LANDMARK_SHAPES)
    if suffix in (*POINT_SUFFIXES, *workbooks.SUFFIXES):
        names, by_image = _read_once(path, _index_table)
        marks = list(by_image.get("") or by_image[names.only(path, image)])
        points = np.concatenate([mark.points for mark in marks])
        if may_be_millimetres(points, geometry) and _read_once(path, is_from_imagej):
            raise InputError(
                f"{path}: {IMAGEJ_UNITS}; for mm, run `spinefit import --unit mm`, "
                "and for pixels, give the first column a title"
            )
        return marks
    raise _unknown_format(path)


def _json_marks(path: Path, geometry: Geometry, image: Path | None, kinds: tuple[str, ...]) -> list[Mark]:
    document = read_json(path)
    if isinstance(document, dict) and "shapes" in document:
        marks, size = labelme_marks(path, document, kinds)
    elif isinstance(document, dict) and "images" in document and "annotations" in document:
        names, by_name = _read_once(path, _index_coco)
        namesakes = by_name[names.only(path, image)]
        marks, size = coco_marks(path, namesakes), namesakes[0].size
    else:
        raise _unknown_format(path)
    with prefix_errors(path):
        check_size(size, geometry)
    return marks


def _unknown_format(path: Path) -> InputError:
    return InputError(f"{path}: not a landmark format that we read: {WHAT_WE_READ}; try `spinefit import`")


def read_json(path: Path) -> Any:
    """A JSON file's content, which other callers may share, so it must not be changed."""
    return _read_once(path, _parse_json)


def _read_once(path: Path, read: Callable[[Path], Content]) -> Content:
    """A large file may serve every row of a manifest, so it is parsed and indexed only once."""
    require_file(path)
    return read(path) if path.stat().st_size < LEAST_CACHED_BYTES else read_cached(path, read)


def _parse_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error})") from None


def _index_table(path: Path) -> tuple[ImageNames, dict[str, list[Mark]]]:
    by_image = read_marks_by_image(path)
    return ImageNames(by_image), by_image


def _index_coco(path: Path) -> tuple[ImageNames, dict[str, list[CocoImage]]]:
    by_name: dict[str, list[CocoImage]] = {}
    for image in coco_images(path, read_json(path)):
        by_name.setdefault(image.name, []).append(image)
    return ImageNames(by_name), by_name
