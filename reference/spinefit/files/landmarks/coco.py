"""COCO keypoints, as CVAT exports them: one file for many images."""

from pathlib import Path
from typing import Any

import numpy as np

from spinefit.errors import InputError
from spinefit.files.landmarks.marks import Mark, as_numbers, name_of_image
from spinefit.files.text import quoted


def coco_marks(path: Path, document: dict[str, Any], image: Path | None) -> tuple[list[Mark], Any]:
    """A mark for each of the image's annotations, labelled by its category; and the image's stated size."""
    images, annotations, categories = (
        _objects(path, document, key) for key in ("images", "annotations", "categories")
    )
    name = name_of_image(path, tuple(str(entry.get("file_name")) for entry in images), image)
    entry, *others = (entry for entry in images if str(entry.get("file_name")) == name)
    if others:
        raise InputError(f"{path}: {len(others) + 1} images are called {quoted(name)}")
    labels = {str(category.get("id")): str(category.get("name")) for category in categories}
    marks = []
    for annotation in annotations:
        if annotation.get("image_id") == entry.get("id") and (flat := annotation.get("keypoints")):
            triples = [flat[i : i + 3] for i in range(0, len(flat), 3)] if isinstance(flat, list) else None
            keypoints = as_numbers(path, triples, 3)
            if (labelled := keypoints[:, 2:] > 0).any():
                label = labels.get(str(annotation.get("category_id")), "")
                marks.append(Mark(label, np.where(labelled, keypoints[:, :2], np.nan)))
    if not marks:
        raise InputError(f"{path}: no keypoints for {quoted(name)}")
    return marks, (entry.get("width"), entry.get("height"))


def _objects(path: Path, document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = document.get(key, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path}: COCO's {key} must be a list of objects")
    return entries
