"""The XML of dlib's imglab, and of "CVAT for images"."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from spinefit.arrays import Floats
from spinefit.files.landmarks.marks import CORNER_TO_CENTRE, Annotation, Marking, Shape
from spinefit.files.text import natural_order


def read_dlib(path: Path, root: Element) -> list[Annotation]:
    annotations = []
    for image in root.iterfind("images/image"):
        markings = []
        for number, box in enumerate(box for box in image.iterfind("box") if box.get("ignore") != "1"):
            parts = sorted(box.iterfind("part"), key=lambda part: natural_order(part.get("name", "")))
            points = np.array([(part.attrib["x"], part.attrib["y"]) for part in parts], float).reshape(-1, 2)
            names = tuple(part.get("name", "") for part in parts)
            markings.append(Marking(points, box.findtext("label", ""), names, str(number)))
        annotations.append(Annotation((markings,), image.attrib["file"], _size(image)))
    return annotations


def read_cvat(path: Path, root: Element) -> list[Annotation]:
    annotations = []
    for image in root.iterfind("image"):
        markings = []
        for number, shape in enumerate(image):
            # A skeleton holds its points, each with a name. Other shapes may give a level as an attribute.
            parts = shape.findall("points") if shape.tag == "skeleton" else []
            points = np.concatenate([_cvat_points(part) for part in parts or [shape]])
            label = " ".join(
                [shape.get("label", ""), *(own.text or "" for own in shape.iterfind("attribute"))]
            )
            names = tuple(part.get("label", "") for part in parts if len(parts) == len(points))
            group = shape.get("group_id") or f"shape {number}"
            markings.append(
                Marking(
                    points, label, names, group, Shape.POLYGON if shape.tag == "polygon" else Shape.POINTS
                )
            )
        annotations.append(
            Annotation((markings,), image.attrib["name"], _size(image), origin=CORNER_TO_CENTRE)
        )
    return annotations


def _cvat_points(shape: Element) -> Floats:
    pairs = [pair.split(",") for pair in shape.get("points", "").split(";") if pair]
    points = np.array(pairs, float).reshape(len(pairs), 2)
    return np.full_like(points, np.nan) if shape.get("outside") == "1" else points


def _size(image: Element) -> tuple[int, int]:
    return int(image.get("width", 0)), int(image.get("height", 0))
