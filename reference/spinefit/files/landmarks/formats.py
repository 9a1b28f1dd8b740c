"""Telling a file's format, and reading it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from spinefit.errors import InputError
from spinefit.files.caching import read_json
from spinefit.files.landmarks import coco, labelme, matlab, tables, text_formats, xml_formats
from spinefit.files.landmarks.marks import Annotation, Marking
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.limits import MAX_TEXT_BYTES, check_limit
from spinefit.files.options import AnnotationFormat as Format
from spinefit.files.text import first_line, read_text, require_file

SUFFIXES = {
    Format.LABELME: (".json",),
    Format.COCO: (".json",),
    Format.KEYPOINT_RCNN: (".json",),
    Format.DLIB: (".xml",),
    Format.CVAT: (".xml",),
    Format.YOLO: (".txt",),
    Format.TPS: (".tps",),
    Format.PTS: (".pts", ".txt"),
    Format.MAT: (".mat",),
    Format.TABLE: (".csv", ".tsv", ".txt", ".xlsx"),
}
JSON_KEYS = {"shapes": Format.LABELME, "annotations": Format.COCO, "keypoints": Format.KEYPOINT_RCNN}
XML_ROOTS = {"dataset": Format.DLIB, "annotations": Format.CVAT}
READERS: dict[Format, Callable[[Path, Any], list[Annotation]]] = {
    Format.LABELME: labelme.read_labelme,
    Format.COCO: coco.read_coco,
    Format.KEYPOINT_RCNN: coco.read_keypoint_rcnn,
    Format.DLIB: xml_formats.read_dlib,
    Format.CVAT: xml_formats.read_cvat,
    Format.YOLO: text_formats.read_yolo,
    Format.TPS: text_formats.read_tps,
    Format.PTS: lambda path, _: [Annotation(([Marking(read_pts(path))],))],
    Format.MAT: lambda path, _: matlab.read_mat(path),
    Format.TABLE: tables.read_coordinates,
}


def read_annotations(path: Path, named: Format | None = None, of_one_image: bool = True) -> list[Annotation]:
    """An annotation for each image that a file covers. Nothing from a file of other things.

    named: the only format to read. of_one_image: whether a table that names no image is all of one.
    """
    require_file(path)
    check_limit(path, path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    found, content = _parse(path, named)
    if found is None or named not in (None, found):
        return []
    try:
        annotations = READERS[found](path, of_one_image if found is Format.TABLE else content)
        return [replace(annotation, path=path, format=found) for annotation in annotations]
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks {first_line(error)}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{path}: not laid out as a {found} file should be ({cause})") from None


def _parse(path: Path, named: Format | None) -> tuple[Format | None, Any]:
    """The format that the extension and the content show, and the content as its reader takes it."""
    suffix = path.suffix.lower()
    if named and suffix not in SUFFIXES[named]:
        suffix = SUFFIXES[named][0]
    if suffix == ".json":
        document = read_json(path)
        keys = document.keys() if isinstance(document, dict) else ()
        return next((format for key, format in JSON_KEYS.items() if key in keys), None), document
    if suffix == ".xml":
        try:
            root = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{path}: not valid XML ({first_line(error)})") from None
        return XML_ROOTS.get(root.tag), root
    text = read_text(path) if suffix in (".txt", ".tps") else ""
    if suffix == ".txt" and not named:
        if "n_points" in text:
            return Format.PTS, text
        return Format.YOLO if text_formats.is_yolo(text) else Format.TABLE, text
    return named or next((format for format, own in SUFFIXES.items() if suffix in own), None), text
