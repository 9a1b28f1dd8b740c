"""Telling a file's format, and reading it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from spinefit.files.delimited import TITLE_LINES, is_numeric, read_sheets
from spinefit.files.landmarks import coco, label_studio, labelme, matlab, slicer, tables, text_formats
from spinefit.files.landmarks.marks import Annotation
from spinefit.files.landmarks.pts import pts_annotation
from spinefit.files.limits import MAX_TEXT_BYTES, check_limit
from spinefit.files.options import AnnotationFormat as Format
from spinefit.files.text import read_json, read_text, refusing, require_file

TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
# Each format's reader, which takes the path and what `_parse` gives, and its extensions.
FORMATS: dict[Format, tuple[Callable[..., Iterable[Annotation]], tuple[str, ...]]] = {
    Format.LABELME: (labelme.read_labelme, (".json",)),
    Format.COCO: (coco.read_coco, (".json",)),
    Format.KEYPOINT_RCNN: (coco.read_keypoint_rcnn, (".json",)),
    Format.DLIB: (text_formats.read_dlib, (".xml",)),
    Format.CVAT: (text_formats.read_cvat, (".xml",)),
    Format.YOLO: (text_formats.read_yolo, (".txt",)),
    Format.TPS: (text_formats.read_tps, (".tps",)),
    Format.PTS: (lambda path, _: [pts_annotation(path)], (".pts", ".txt")),
    Format.MAT: (matlab.read_mat, (".mat",)),
    Format.TABLE: (tables.read_coordinates, TABLES),
    Format.SLICER: (slicer.read_slicer, (".json", ".fcsv", *TABLES)),
    Format.LABEL_STUDIO: (label_studio.read_label_studio, (".json", *TABLES)),
    Format.DEEPLABCUT: (tables.read_deeplabcut, TABLES),
}
SUFFIXES = {format: suffixes for format, (_, suffixes) in FORMATS.items()}
JSON_KEYS = {
    "shapes": Format.LABELME,
    "annotations": Format.COCO,
    "keypoints": Format.KEYPOINT_RCNN,
    "markups": Format.SLICER,
}
XML_ROOTS = {"dataset": Format.DLIB, "annotations": Format.CVAT}


def read_annotations(path: Path, named: Format | None = None, of_one_image: bool = True) -> list[Annotation]:
    """An annotation for each image that a file covers. Nothing from a file of other things.

    named: the only format to read. of_one_image: whether a table that names no image is all of one.
    """
    check_limit(path, require_file(path), MAX_TEXT_BYTES, "bytes")
    found, content = _parse(path, named)
    if found is None or named not in (None, found):
        return []
    with refusing(f"{path}: not laid out as a {found} file should be"):
        annotations = FORMATS[found][0](path, content, *[of_one_image] * (found is Format.TABLE))
        return [replace(annotation, path=path, format=found) for annotation in annotations]


def _parse(path: Path, named: Format | None) -> tuple[Format | None, Any]:
    """The format that the extension and the content show, and the content as its reader takes it."""
    suffix = path.suffix.lower()
    if named and suffix not in SUFFIXES[named]:
        suffix = SUFFIXES[named][0]
    if suffix == ".json":
        document = read_json(path)
        if label_studio.is_tasks(document):
            return Format.LABEL_STUDIO, document
        keys = [key for key in JSON_KEYS if isinstance(document, dict) and key in document]
        return JSON_KEYS[max(keys, key=lambda key: bool(document[key]))] if keys else None, document
    if suffix == ".xml":
        with refusing(f"{path}: not valid XML"):
            root = ElementTree.parse(path).getroot()
        return XML_ROOTS.get(root.tag), root
    text = read_text(path) if suffix in (".txt", ".tps", ".csv", ".tsv") else ""
    if suffix == ".txt" and named in (Format.PTS, Format.YOLO):
        return named, text
    if suffix == ".txt" and not named and ("n_points" in text or text_formats.is_yolo(text)):
        return Format.PTS if "n_points" in text else Format.YOLO, text
    if label_studio.IN_CSV.search(text):
        return Format.LABEL_STUDIO, None
    if suffix not in (*TABLES, ".fcsv"):
        return next((format for format, own in SUFFIXES.items() if suffix in own), None), text
    sheets = read_sheets(path)
    for sheet in sheets.values():
        for _, cells in sheet.rows[:TITLE_LINES]:
            if cells and not is_numeric(cells[-1]) and (cells[0] == "coords" or slicer.table_axes(cells)):
                return Format.DEEPLABCUT if cells[0] == "coords" else Format.SLICER, sheet
    return Format.TABLE, sheets
