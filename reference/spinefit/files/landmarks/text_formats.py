"""YOLO's label files, tpsDig's TPS, and the XML of dlib's imglab and of "CVAT for images"."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.landmarks.labels import with_attributes
from spinefit.files.landmarks.marks import CORNER_TO_CENTRE, Annotation, Marking, Shape, visible_points
from spinefit.files.landmarks.pts import parse_point
from spinefit.files.options import CoordinateUnit
from spinefit.files.text import is_number, natural_order, quoted, read_cached, read_text, refusing

YOLO_SETTINGS = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt")
YOLO_DEPTH = 3  # folders above a label file in which its settings may lie: labels/train/a.txt
TPS_IGNORED = {
    "SCALE": "SCALE, since TPS gives it no unit; for mm, give --spacing-mm or a manifest with spacing_mm",
    "CURVES": "curves",
    "OUTLINES": "outlines",
}
_CLASS = re.compile(r"[0-9]{1,9}(\.0+(e\+00)?)?")  # numpy writes it as a real number


def is_yolo(text: str) -> bool:
    """Whether every line is a class and then four numbers or more, of which the first four are fractions."""
    lines = [line.split() for line in text.splitlines() if line.strip()]
    return bool(lines) and all(
        len(words) >= 5
        and _CLASS.fullmatch(words[0])
        and all(is_number(w) and abs(float(w)) < 1.5 for w in words[1:5])
        for words in lines
    )


def read_yolo(path: Path, text: str) -> Iterator[Annotation]:
    """A line an object: its class, and then either a box and its keypoints, or a polygon."""
    settings, markings = _yolo_settings(path), []
    names = settings.get("names") or {}
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    labels, point_names = {int(key): name for key, name in pairs}, settings.get("kpt_names") or {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.split()):
            continue
        if not _CLASS.fullmatch(words[0]) or not all(map(is_number, words)):
            raise InputError(f"{path}, line {number}: expected a class and numbers, not {quoted(line)}")
        kind = int(float(words[0]))
        label, values = str(labels.get(kind, "")), np.array(words[1:], float)
        if (keypoints := _yolo_keypoints(values, settings.get("kpt_shape"))) is not None:
            own = point_names.get(kind, ()) if isinstance(point_names, dict) else point_names
            markings.append(
                Marking(keypoints, label, tuple(map(str, own)) * (len(own) == len(keypoints)), str(number))
            )
        elif len(values) % 2 or settings.get("kpt_shape"):
            raise InputError(
                f"{path}, line {number}: {len(values)} numbers make neither keypoints nor a polygon"
            )
        else:
            markings.append(Marking(values.reshape(-1, 2), label, shape=Shape.POLYGON))
    yield Annotation((markings,), unit=CoordinateUnit.FRACTIONS, origin=CORNER_TO_CENTRE, may_be_boxes=True)


def _yolo_keypoints(values: Floats, shape: Any) -> Floats | None:
    """None if the line is no box with keypoints. shape: the settings' `kpt_shape`, if any."""
    centre, rest = values[:2], values[4:]
    if shape and len(rest) not in (0, shape[0] * shape[1]):
        return None
    if len(rest) % 3 == 0 and (shape[1] == 3 if shape else np.isin(rest[2::3], (0, 1, 2)).all()):
        return visible_points(rest.reshape(-1, 3))
    if len(rest) % 2:
        return None
    # A box's centre lies amid its keypoints, but the first vertex of a polygon lies at its edge.
    points = rest.reshape(-1, 2)
    given = points[points.any(axis=1)]
    if shape or not len(given):
        return points
    low, high = given.min(axis=0), given.max(axis=0)
    return points if (np.abs((low + high) / 2 - centre) <= 0.2 * (high - low)).all() else None


def _yolo_settings(labels: Path) -> Mapping[str, Any]:
    for folder in labels.absolute().parents[:YOLO_DEPTH]:
        for path in (folder / name for name in YOLO_SETTINGS):
            if path.is_file():
                return read_cached(path, _read_yolo_settings)
    return {}


def _read_yolo_settings(path: Path) -> Mapping[str, Any]:
    if path.suffix == ".txt":
        return {"names": read_text(path).splitlines()}
    try:
        import yaml
    except ImportError:
        raise MissingExtraError(f"{path}: reading YOLO's settings", "import") from None
    with refusing(f"{path}: not YOLO's settings"):
        return dict(yaml.safe_load(read_text(path)))


def read_tps(path: Path, text: str) -> Iterator[Annotation]:
    """A record starts with LM=count and its points."""
    records: list[tuple[int, list[list[float]], dict[str, str]]] = []
    for number, line in enumerate(text.splitlines(), 1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.upper() == "LM" and re.fullmatch("[0-9]{1,9}", value):
            records.append((int(value), [], {}))
        elif line.strip() and (not records or key.upper() in ("LM", "LM3")):
            raise InputError(
                f"{path}, line {number}: expected LM= and a count of 2-D points, not {quoted(line)}"
            )
        elif equals:
            records[-1][2][key.upper()] = value
        elif key and not records[-1][2].keys() & {"CURVES", "OUTLINES", "POINTS"}:
            records[-1][1].append(parse_point(f"{path}, line {number}", re.sub(r"\bNA\b", "nan", line)))
    for number, (count, points, fields) in enumerate(records, 1):
        if count != len(points):
            raise InputError(f"{path}: record {number} has LM={count}, but {len(points)} points follow")
        marking = Marking(np.reshape(points, (-1, 2)))
        ignored = tuple(phrase for key, phrase in TPS_IGNORED.items() if fields.get(key, "0") != "0")
        yield Annotation(([marking],), fields.get("IMAGE", ""), y_up=True, ignored=ignored)


def read_dlib(path: Path, root: Element) -> Iterator[Annotation]:
    for image in root.iterfind("images/image"):
        markings, size = [], (image.get("width"), image.get("height"))
        for number, box in enumerate(box for box in image.iterfind("box") if box.get("ignore") != "1"):
            parts = sorted(box.iterfind("part"), key=lambda part: natural_order(part.get("name", "")))
            points = np.array([(part.attrib["x"], part.attrib["y"]) for part in parts], float).reshape(-1, 2)
            names = tuple(part.get("name", "") for part in parts)
            markings.append(Marking(points, box.findtext("label", ""), names, str(number)))
        ignored = ("boxes that are marked to be ignored",) * bool(image.findall("box[@ignore='1']"))
        yield Annotation((markings,), image.attrib["file"], size, ignored=ignored)


def read_cvat(path: Path, root: Element) -> Iterator[Annotation]:
    for image in root.iterfind("image"):
        markings, size = [], (image.get("width"), image.get("height"))
        for number, shape in enumerate(image):
            parts = shape.findall("points") if shape.tag == "skeleton" else []  # each of which has a name
            points = np.concatenate([_cvat_points(part) for part in parts or [shape]])
            names = tuple(part.get("label", "") for part in parts if len(parts) == len(points))
            group = shape.get("group_id", "").lstrip("0") or f"shape {number}"  # 0 is no group
            kind = Shape.POLYGON if shape.tag == "polygon" else Shape.POINTS
            attributes = {own.get("name", ""): own.text or "" for own in shape.iterfind("attribute")}
            marking = Marking(points, shape.get("label", ""), names, group, kind)
            markings.append(with_attributes(marking, attributes))
        yield Annotation((markings,), image.attrib["name"], size, origin=CORNER_TO_CENTRE)


def _cvat_points(shape: Element) -> Floats:
    pairs = [pair.split(",") for pair in shape.get("points", "").split(";") if pair]
    points = np.array(pairs, float).reshape(len(pairs), 2)
    return np.full_like(points, np.nan) if shape.get("outside") == "1" else points
