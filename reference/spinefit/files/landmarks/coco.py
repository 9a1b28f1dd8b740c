"""COCO's JSON, which holds the annotations of many images, and torchvision's, which holds those of one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.landmarks.labels import with_attributes
from spinefit.files.landmarks.marks import (
    CORNER_TO_CENTRE,
    Annotation,
    Marking,
    Shape,
    as_numbers,
    visible_points,
)
from spinefit.files.text import quoted


def read_coco(path: Path, document: Any) -> Iterator[Annotation]:
    """Keypoints or, for an annotation that has none, the polygons of its segmentation."""
    images = document["images"]
    categories = {_id(category, "id"): category for category in document.get("categories") or []}
    entries: dict[str, list[Any]] = {_id(image, "id"): [] for image in images}
    if len(entries) < len(images):
        raise InputError(
            f"{path}: several of its images have one id, so their annotations cannot be told apart"
        )
    for entry in document["annotations"]:
        entries.setdefault(_id(entry, "image_id"), []).append(entry)
    unlisted = [
        f"annotations of images that the file does not list, such as the image_id {quoted(image_id)}"
        for image_id in list(entries)[len(images) :][:1]
    ]
    for image, own in zip(images, entries.values(), strict=False):
        markings, ignored = [], list(unlisted)
        for number, entry in enumerate(own):
            found = _markings(path, entry, categories.get(_id(entry, "category_id"), {}), str(number))
            ignored += [] if found else ["annotations that have only a box or a mask"]
            markings += [with_attributes(marking, _attributes(entry)) for marking in found]
        if own and not markings:
            markings.append(Marking(np.empty((0, 2))))
        yield Annotation(
            (markings,),
            str(image.get("file_name")),
            (image.get("width"), image.get("height")),
            # CVAT counts from the corner of the first pixel, and marks each annotation as occluded or not.
            origin=CORNER_TO_CENTRE * any("occluded" in _attributes(entry) for entry in own),
            ignored=tuple(ignored),
            may_be_boxes=all(entry.get("bbox") for entry in own),
            is_plain=True,
        )


def _id(holder: Any, key: str) -> str:
    """7, 7.0 and "7" are one id."""
    return str(holder.get(key)).removesuffix(".0")


def _attributes(entry: Any) -> dict[str, object]:
    return attributes if isinstance(attributes := entry.get("attributes"), dict) else {}


def _markings(path: Path, entry: Any, category: Any, group: str) -> list[Marking]:
    label, outlines = str(category.get("name") or ""), entry.get("segmentation")
    if not isinstance(outlines, list) or not any(outlines):  # or it is a mask
        outlines = []
    flat = entry.get("keypoints") or []
    flat = json.loads(flat) if isinstance(flat, str) else flat
    # Some tools leave out the visibility, which is at most 2.
    is_paired = len(flat) % 2 == 0 and any(isinstance(v, int | float) and v > 3 for v in flat[2::3])
    points = _points(path, _runs(flat, 2 if is_paired else 3))
    # Keypoints that are all unlabelled must not hide an outline.
    if len(points) and not (outlines and np.isnan(points).all()):
        names = tuple(map(str, category.get("keypoints") or ()))
        return [Marking(points, label, names if len(names) == len(points) else (), group)]
    polygons = filter(None, outlines if outlines and isinstance(outlines[0], list) else [outlines])
    return [Marking(as_numbers(path, _runs(flat, 2), 2), label, shape=Shape.POLYGON) for flat in polygons]


def _runs(flat: list[Any], length: int) -> list[Any]:
    """A list of points, which some tools write as one already."""
    if flat and isinstance(flat[0], list):
        return flat
    return [flat[start : start + length] for start in range(0, len(flat), length)]


def read_keypoint_rcnn(path: Path, document: Any) -> Iterator[Annotation]:
    """torchvision's target for one image: each object has a list of [x, y, visibility]."""
    objects = document["keypoints"]
    pairs = enumerate(zip(objects, document.get("labels") or [""] * len(objects), strict=True))
    yield Annotation(([Marking(_points(path, own), str(label), group=str(n)) for n, (own, label) in pairs],))


def _points(path: Path, rows: Any) -> Floats:
    has_visibility = rows and len(rows[0]) != 2
    return visible_points(as_numbers(path, rows, 3)) if has_visibility else as_numbers(path, rows or [], 2)
