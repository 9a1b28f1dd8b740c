"""The XML of dlib's imglab, and of "CVAT for images"."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from spinefit.arrays import Floats
from spinefit.files.landmarks.labels import with_attributes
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
        ignored = ("boxes that are marked to be ignored",) * bool(image.findall("box[@ignore='1']"))
        annotations.append(Annotation((markings,), image.attrib["file"], _size(image), ignored=ignored))
    return annotations


def read_cvat(path: Path, root: Element) -> list[Annotation]:
    annotations = []
    for image in root.iterfind("image"):
        markings, ignored = [], []
        for number, shape in enumerate(image):
            parts = shape.findall("points") if shape.tag == "skeleton" else []  # each of which has a name
            points = np.concatenate([_cvat_points(part) for part in parts or [shape]])
            names = tuple(part.get("label", "") for part in parts if len(parts) == len(points))
            group = shape.get("group_id", "").lstrip("0") or f"shape {number}"  # 0 is no group
            kind = Shape.POLYGON if shape.tag == "polygon" else Shape.POINTS
            attributes = {own.get("name", ""): own.text or "" for own in shape.iterfind("attribute")}
            marking, others = with_attributes(
                Marking(points, shape.get("label", ""), names, group, kind), attributes
            )
            markings.append(marking)
            ignored += others
        annotations.append(
            Annotation(
                (markings,),
                image.attrib["name"],
                _size(image),
                origin=CORNER_TO_CENTRE,
                ignored=tuple(ignored),
            )
        )
    return annotations


def _cvat_points(shape: Element) -> Floats:
    pairs = [pair.split(",") for pair in shape.get("points", "").split(";") if pair]
    points = np.array(pairs, float).reshape(len(pairs), 2)
    return np.full_like(points, np.nan) if shape.get("outside") == "1" else points


def _size(image: Element) -> tuple[object, object]:
    return image.get("width"), image.get("height")
