"""COCO's JSON, which holds the annotations of many images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.landmarks.marks import CORNER_TO_CENTRE, Mark, as_numbers, visible_points
from spinefit.files.text import quoted

Entry = dict[str, Any]


class CocoImage(NamedTuple):
    """size: its stated width and height. objects: its annotations, each with its category."""

    name: str
    size: tuple[Any, Any]
    objects: list[tuple[Entry, Entry]]


def coco_images(path: Path, document: Entry) -> list[CocoImage]:
    """The annotations sorted by image, in one pass over the file."""
    images, annotations, categories = (
        _entries(path, document, key) for key in ("images", "annotations", "categories")
    )
    category_of = {str(category.get("id")): category for category in categories}
    objects: dict[str, list[tuple[Entry, Entry]]] = {str(image.get("id")): [] for image in images}
    if len(objects) < len(images):
        raise InputError(
            f"{path}: several of its images have one id, so their annotations cannot be told apart"
        )
    for annotation in annotations:
        category = category_of.get(str(annotation.get("category_id")), {})
        objects.get(str(annotation.get("image_id")), []).append((annotation, category))
    return [
        CocoImage(str(image.get("file_name")), (image.get("width"), image.get("height")), own)
        for image, own in zip(images, objects.values(), strict=True)
    ]


def unlisted_annotations(path: Path, document: Entry) -> list[str]:
    """A phrase for the annotations that `coco_images` leaves out, if there are any."""
    listed = {str(image.get("id")) for image in _entries(path, document, "images")}
    named = (str(annotation.get("image_id")) for annotation in _entries(path, document, "annotations"))
    if not (unlisted := [image_id for image_id in named if image_id not in listed]):
        return []
    return [f"annotations of images that the file does not list, such as the image_id {quoted(unlisted[0])}"]


def keypoints_of(path: Path, annotation: Entry) -> Floats:
    """(k, 2), NaN for a keypoint that is not labelled."""
    flat = annotation["keypoints"]
    triples = [flat[i : i + 3] for i in range(0, len(flat), 3)] if isinstance(flat, list) else None
    return visible_points(as_numbers(path, triples, 3))


def is_from_cvat(image: CocoImage) -> bool:
    """CVAT counts from the corner of the first pixel, and marks each annotation as occluded or not."""
    return any(
        isinstance(own := entry.get("attributes"), dict) and "occluded" in own for entry, _ in image.objects
    )


def coco_marks(path: Path, namesakes: Sequence[CocoImage]) -> list[Mark]:
    """A mark for each annotation of the one image that has some name, labelled by its category."""
    image, *others = namesakes
    if others:
        raise InputError(f"{path}: {len(namesakes)} images are called {quoted(image.name)}")
    shift = CORNER_TO_CENTRE * is_from_cvat(image)
    marks = [
        Mark(str(category.get("name", "")), points - shift)
        for entry, category in image.objects
        if entry.get("keypoints") and not np.isnan(points := keypoints_of(path, entry)).all()
    ]
    if not marks:
        raise InputError(f"{path}: no keypoints for {quoted(image.name)}")
    return marks


def _entries(path: Path, document: Entry, key: str) -> list[Entry]:
    entries = document.get(key, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path}: COCO's {key} must be a list of objects")
    return entries
