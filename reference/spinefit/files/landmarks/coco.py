"""COCO's JSON, which holds the annotations of many images, and torchvision's, which holds those of one."""

from pathlib import Path
from typing import Any

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.landmarks.marks import (
    CORNER_TO_CENTRE,
    Annotation,
    Marking,
    Shape,
    as_numbers,
    visible_points,
)
from spinefit.files.text import quoted


def read_coco(path: Path, document: Any) -> list[Annotation]:
    """Keypoints or, for an annotation that has none, the polygons of its segmentation."""
    images = document["images"]
    categories = {str(category.get("id")): category for category in document.get("categories", [])}
    entries: dict[str, list[Any]] = {str(image.get("id")): [] for image in images}
    if len(entries) < len(images):
        raise InputError(
            f"{path}: several of its images have one id, so their annotations cannot be told apart"
        )
    for entry in document["annotations"]:
        entries.setdefault(str(entry.get("image_id")), []).append(entry)
    unlisted = [
        f"annotations of images that the file does not list, such as the image_id {quoted(image_id)}"
        for image_id in list(entries)[len(images) :][:1]
    ]
    annotations = []
    for image, own in zip(images, entries.values(), strict=False):
        by_object = [
            _markings(path, entry, categories.get(str(entry.get("category_id")), {}), str(number))
            for number, entry in enumerate(own)
        ]
        others = [] if all(by_object) else ["annotations that have only a box or a mask"]
        # CVAT counts from the corner of the first pixel, and marks each annotation as occluded or not.
        by_cvat = any("occluded" in (entry.get("attributes") or ()) for entry in own)
        annotations.append(
            Annotation(
                ([marking for markings in by_object for marking in markings],),
                str(image.get("file_name")),
                (image.get("width"), image.get("height")),
                origin=CORNER_TO_CENTRE * by_cvat,
                ignored=(*unlisted, *others),
                is_plain=True,
            )
        )
    return annotations


def _markings(path: Path, entry: Any, category: Any, group: str) -> list[Marking]:
    label, outlines = str(category.get("name", "")), entry.get("segmentation")
    if keypoints := entry.get("keypoints"):
        points, names = _points(path, _runs(keypoints, 3)), tuple(map(str, category.get("keypoints") or ()))
        return [Marking(points, label, names if len(names) == len(points) else (), group)]
    polygons = filter(None, outlines) if isinstance(outlines, list) else ()
    return [Marking(as_numbers(path, _runs(flat, 2), 2), label, shape=Shape.POLYGON) for flat in polygons]


def _runs(flat: list[Any], length: int) -> list[list[Any]]:
    return [flat[start : start + length] for start in range(0, len(flat), length)]


def read_keypoint_rcnn(path: Path, document: Any) -> list[Annotation]:
    """torchvision's target for one image: each object has a list of [x, y, visibility]."""
    objects = document["keypoints"]
    pairs = enumerate(zip(objects, document.get("labels") or [""] * len(objects), strict=True))
    return [
        Annotation(([Marking(_points(path, own), str(label), group=str(n)) for n, (own, label) in pairs],))
    ]


def _points(path: Path, rows: Any) -> Floats:
    has_visibility = rows and len(rows[0]) != 2
    return visible_points(as_numbers(path, rows, 3)) if has_visibility else as_numbers(path, rows or [], 2)
