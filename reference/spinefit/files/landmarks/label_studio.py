"""Label Studio's JSON, JSON-MIN and CSV. Coordinates are percentages of the image's width and height."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spinefit.files.delimited import read_table
from spinefit.files.landmarks.labels import with_attributes
from spinefit.files.landmarks.marks import (
    CORNER_TO_CENTRE,
    IMAGE_NAME,
    Annotation,
    Marking,
    Shape,
    as_numbers,
)
from spinefit.files.options import CoordinateUnit

IN_CSV = re.compile(r'""(x|points)"": ')  # a cell that holds regions as JSON


def is_tasks(document: Any) -> bool:
    """Whether a JSON document is a task of Label Studio's, or a list of them."""
    first = document[0] if isinstance(document, list) and document else document
    keys = first.keys() if isinstance(first, dict) else set()
    return any(
        keys >= own
        for own in ({"data", "annotations"}, {"data", "completions"}, {"task", "result"}, {"annotation_id"})
    )


def read_label_studio(path: Path, document: Any) -> Iterator[Annotation]:
    """document: None for CSV. Predictions and skipped annotations are left out."""
    if document is None:
        rows = (record.cells for record in read_table(path, required=("id",)).records)
        document = [
            {key: json.loads(cell) if cell[:2] == "[{" else cell for key, cell in own.items()} for own in rows
        ]
    for task in document if isinstance(document, list) else [document]:
        data = task.get("task", task).get("data")
        if not isinstance(data, dict):  # the short forms have a list of regions for each tool
            lists = (cell for cell in task.values() if isinstance(cell, list))
            regions = [own for cell in lists for own in cell if isinstance(own, dict)]
            yield _annotation(path, task, regions, ())
            continue
        given = [task] if "result" in task else task.get("annotations") or task.get("completions") or []
        ignored = ("predictions",) if task.get("predictions") else ()
        for results in [own["result"] or [] for own in given if not own.get("was_cancelled")] or [[]]:
            # A region's shape, its label and its attributes may be separate results with one id.
            merged: dict[object, dict[str, Any]] = {}
            for number, result in enumerate(results):
                merged.setdefault(result.get("id") or number, {}).update(result | (result.get("value") or {}))
            yield _annotation(path, data, list(merged.values()), ignored)


def _annotation(path: Path, data: Any, regions: list[Any], ignored: tuple[str, ...]) -> Annotation:
    markings = []
    for region in regions:
        labels = [label for key, own in region.items() if key.endswith("labels") for label in own or ()]
        is_point = "x" in region and "height" not in region and "radiusX" not in region  # no box or ellipse
        points = region.get("points") or ([[region["x"], region["y"]]] if is_point else [])
        shape = Shape.POINTS if is_point else Shape.POLYGON
        if points or "x" in region or (labels and region.get("type") != "relation"):
            group = str(region.get("parentID") or "")
            marking = Marking(as_numbers(path, points, 2), " ".join(labels), group=group, shape=shape)
            chosen = " ".join(map(str, region.get("choices") or ()))
            markings.append(with_attributes(marking, {str(region.get("from_name", "choices")): chosen}))
    # A local file's address ends in ?d= and its path, and a cloud's may end in a signature.
    addresses = (re.sub(r".*\?d=|\?.*", "", cell) for cell in data.values() if isinstance(cell, str))
    sized: Any = next((region for region in regions if "original_width" in region), {})
    return Annotation(
        (markings,),
        next(filter(IMAGE_NAME.match, addresses), ""),
        (sized.get("original_width"), sized.get("original_height")),
        CoordinateUnit.PERCENT,
        CORNER_TO_CENTRE,
        ignored=ignored,
    )
