"""Points, centres and polygons from a plain file: checked, in the layout's order, in square pixels.

Placing is strict here: markings go by their labels, never by their places.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError, prefix_errors
from spinefit.files import workbooks
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.coordinates import in_pixels
from spinefit.files.landmarks.formats import read_annotations
from spinefit.files.landmarks.labels import split_label
from spinefit.files.landmarks.layouts import SPINE
from spinefit.files.landmarks.marks import Annotation, ImageNames, Marking, Shape
from spinefit.files.landmarks.pts import pts_annotation
from spinefit.files.limits import MAX_POINTS, check_limit
from spinefit.files.options import DEFAULT_READING, AnnotationFormat, ReadingOptions
from spinefit.files.text import folded, natural_order, quoted, read_json, read_once, read_text
from spinefit.layout import Layout, Vertebra

Slots = Mapping[str, Sequence[int]]  # each level's point numbers, in the order of its outline

WHOLE = Layout.single_object(1).names[0]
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
    yield from annotation.unread
    if any(marking.shape is Shape.LINE for marking in annotation.readings[0]):
        yield "shapes of the kind line"
    if annotation.format is AnnotationFormat.TABLE and any(any(m.names) for m in annotation.readings[0]):
        yield "the names of the points, which only `spinefit import` goes by"


def _read_markings(
    path: Path, geometry: Geometry, options: ReadingOptions, image: Path | None
) -> list[Marking]:
    suffix = path.suffix.lower()
    if suffix == ".pts" or (suffix == ".txt" and "n_points" in read_text(path)):
        annotation = pts_annotation(path, options.pts)
    else:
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


def arrange(
    path: Path, marks: list[Marking], slots: Slots, things: str, layout: Layout | None = None
) -> Floats:
    """(n, 2): marks go where their levels belong or, if not labelled by level, in the order of their labels.

    slots: empty where there is no layout. things: "points" or "centres", for messages.
    layout: that of the points, whose sacrum may have its upper endplate alone.
    """
    check_limit(path, sum(len(mark.points) for mark in marks), MAX_POINTS, things)
    # Points are ordered by their labels alone, which would interleave groups that each number their own.
    grouped = {(mark.group, mark.label) for mark in marks if mark.group and len(mark.points)}
    if len(grouped) > max(len({group for group, _ in grouped}), len({label for _, label in grouped})):
        raise InputError(f"{path}: its groups repeat the same labels; convert it with `spinefit import`")
    if not set(slots) <= {WHOLE}:
        marks = _with_levels_as_labels(path, marks, slots)
    # A box or a circle is ignored, unless it stands for a vertebra, which would then seem absent.
    marks = [mark for mark in marks if len(mark.points) or folded(mark.label) in map(folded, slots)]
    labels = {folded(mark.label) for mark in marks}
    # With a layout, labels must either be its levels or number the points: p1, p2 and so on.
    without_numbers = {re.sub(r"[0-9]+", "", label) for label in labels}
    numbered = len(without_numbers) == 1 and labels.isdisjoint(map(folded, SPINE))
    if labels.isdisjoint(map(folded, slots)) and (numbered or set(slots) <= {WHOLE}):
        points = _in_order_of_labels(path, marks)
    else:
        points = _by_level(path, marks, slots, things, layout.sacrum if layout else None)
    if slots and len(points) != (needed := sum(map(len, slots.values()))):
        raise InputError(f"{path}: {len(points)} {things}, but {needed} are needed")
    unknown = np.isnan(points).sum(axis=1).tolist()  # how many of each point's two coordinates
    if layout and layout.sacrum and layout.endplate_only(points).any() and 1 not in unknown:
        slots = {**slots, layout.sacrum.name: ()}
    for name, indices in (slots or {"": range(len(points))}).items():
        if 0 < sum(unknown[index] for index in indices) < 2 * len(indices):
            index = next(index for index in indices if unknown[index])
            subject = "the shape" if name in ("", WHOLE) else name
            raise InputError(
                f"{path}: {subject} is partly NaN (point {index}); only whole vertebrae may be absent, "
                "or all of S1 but its upper endplate"
            )
    return points


def _with_levels_as_labels(path: Path, marks: list[Marking], slots: Slots) -> list[Marking]:
    """Labels such as "L2_3" become "L2", with each level's marks in the order of their numbers."""
    drawn = [(mark, *split_label(mark.label, tuple(slots))) for mark in marks if len(mark.points)]
    if not all(level for _, level, _ in drawn):
        return marks
    wordings: dict[str, str] = {}
    for mark, level, rest in drawn:
        if wordings.setdefault(level, wording := re.sub(r"[0-9]+", "", rest)) != wording:
            raise InputError(
                f"{path}: labels such as {quoted(mark.label)} do not give the order of a vertebra's points; "
                "number them, as in L2_1, or convert the file with `spinefit import`"
            )
    drawn.sort(key=lambda parts: natural_order(parts[2]))
    return [mark._replace(label=level) for mark, level, _ in drawn] + [m for m in marks if not len(m.points)]


def _in_order_of_labels(path: Path, marks: list[Marking]) -> Floats:
    for label, count in Counter(mark.label for mark in marks if len(mark.points) > 1).items():
        if count > 1:
            raise InputError(
                f"{path}: {count} shapes are labelled {quoted(label)}; label each with its level"
            )
    return np.concatenate([mark.points for mark in sorted(marks, key=lambda mark: natural_order(mark.label))])


def _by_level(path: Path, marks: list[Marking], slots: Slots, things: str, sacrum: Vertebra | None) -> Floats:
    levels = {folded(name): name for name in slots}
    runs: dict[str, list[Marking]] = {}
    for mark in marks:
        if folded(mark.label) not in levels:
            raise InputError(
                f"{path}: {quoted(mark.label)} is not a level of the layout ({', '.join(slots)})"
            )
        runs.setdefault(levels[folded(mark.label)], []).append(mark)
    arranged = np.full((sum(map(len, slots.values())), 2), np.nan)
    for name, run in runs.items():
        points, is_outline = np.concatenate([mark.points for mark in run]), run[0].shape is not Shape.POINTS
        if sacrum and name == sacrum.name and len(points) in (2, len(sacrum.upper)):
            arranged[list(sacrum.upper if len(points) > 2 else sacrum.corners[:2])] = points
            continue
        if len(points) != len(slots[name]):
            hint = "; move a polygon's vertices, but add and remove none" if is_outline else ""
            raise InputError(f"{path}: {name} has {len(points)} {things}, but needs {len(slots[name])}{hint}")
        arranged[list(slots[name]) if is_outline else sorted(slots[name])] = points
    return arranged
