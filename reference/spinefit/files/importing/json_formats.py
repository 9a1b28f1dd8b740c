"""labelme, COCO and Keypoint R-CNN."""

from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.files.importing.annotation import Annotation, Marking
from spinefit.files.landmarks.coco import Entry, coco_images, is_from_cvat, keypoints_of, unlisted_annotations
from spinefit.files.landmarks.labelme import kind_of_shape
from spinefit.files.landmarks.marks import as_numbers, visible_points

POINT_SHAPES = ("point", "points", "line", "linestrip")


def read_labelme(path: Path, document: Any) -> list[Annotation]:
    markings = []
    for shape in document["shapes"]:
        kind, group = kind_of_shape(path, shape), shape.get("group_id")
        points = as_numbers(path, shape["points"] if kind in (*POINT_SHAPES, "polygon") else [], 2)
        label, group = str(shape.get("label") or ""), "" if group is None else str(group)
        markings.append(Marking(points, label, group=group, is_polygon=kind == "polygon"))
    size = document.get("imageWidth"), document.get("imageHeight")
    return [Annotation((markings,), str(document.get("imagePath") or ""), size, from_corner=True)]


def read_coco(path: Path, document: Any) -> list[Annotation]:
    """Keypoints or, for an annotation that has none, the polygons of its segmentation."""
    annotations, unlisted = [], unlisted_annotations(path, document)
    for image in coco_images(path, document):
        by_object = [_coco_markings(path, *own, str(number)) for number, own in enumerate(image.objects)]
        markings = [marking for own in by_object for marking in own]
        others = [] if all(by_object) else ["annotations that have only a box or a mask"]
        annotations.append(
            Annotation(
                (markings,),
                image.name,
                image.size,
                from_corner=is_from_cvat(image),
                ignored=(*unlisted, *others),
            )
        )
    return annotations


def _coco_markings(path: Path, entry: Entry, category: Entry, group: str) -> list[Marking]:
    label, outlines = str(category.get("name", "")), entry.get("segmentation")
    if entry.get("keypoints"):
        points, names = keypoints_of(path, entry), tuple(map(str, category.get("keypoints") or ()))
        return [Marking(points, label, names if len(names) == len(points) else (), group)]
    if not isinstance(outlines, list):
        return []
    pairs = ([flat[i : i + 2] for i in range(0, len(flat), 2)] for flat in outlines if flat)
    return [Marking(as_numbers(path, each, 2), label, is_polygon=True) for each in pairs]


def read_keypoint_rcnn(path: Path, document: Any) -> list[Annotation]:
    """torchvision's target for one image: each object has a list of [x, y, visibility]."""
    objects = document["keypoints"]
    labels = document.get("labels") or [""] * len(objects)
    pairs = enumerate(zip(objects, labels, strict=True))
    return [
        Annotation(([Marking(_points(path, own), str(label), group=str(n)) for n, (own, label) in pairs],))
    ]


def _points(path: Path, rows: Any) -> Floats:
    if not rows:
        return np.empty((0, 2))
    return as_numbers(path, rows, 2) if len(rows[0]) == 2 else visible_points(as_numbers(path, rows, 3))
