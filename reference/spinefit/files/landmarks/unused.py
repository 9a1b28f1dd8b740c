"""What a points file holds besides the points that we read, so that it can be named."""

from contextlib import suppress
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.landmarks.coco import unlisted_annotations
from spinefit.files.landmarks.columns import unused_columns
from spinefit.files.landmarks.labelme import OTHER_SHAPES
from spinefit.files.landmarks.points import read_json


def unused_parts(path: Path) -> list[str]:
    """Phrases such as "the column Area". Empty for a file that cannot be read; its reader says why."""
    with suppress(InputError, OSError, LookupError, TypeError, AttributeError):
        if path.suffix.lower() == ".json":
            if "shapes" not in (document := read_json(path)):
                return unlisted_annotations(path, document)
            kinds = {shape.get("shape_type") for shape in document["shapes"]}
            return [f"shapes of the kind {kind}" for kind in OTHER_SHAPES if kind in kinds]
        if path.suffix.lower() != ".pts":
            return [f"the column {title}" for title in unused_columns(path)]
    return []
