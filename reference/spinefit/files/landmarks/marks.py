"""What the landmark formats have in common: labelled runs of points, and the names of images."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.limits import MAX_POINTS, check_limit
from spinefit.files.text import folded, quoted
from spinefit.files.writing import image_stem


class Mark(NamedTuple):
    """(k, 2) points with a label, which may be empty. is_outline: they run round an outline."""

    label: str
    points: Floats
    is_outline: bool = False


def as_numbers(where: object, values: Any, width: int) -> Floats:
    """A JSON list of lists of `width` numbers."""
    if not isinstance(values, list) or not all(isinstance(row, list) and len(row) == width for row in values):
        raise InputError(f"{where}: every point needs {width} numbers")
    check_limit(where, len(values), MAX_POINTS, "points")
    for value in (value for row in values for value in row):
        if type(value) not in (int, float) or abs(value) > 1e300:
            raise InputError(f"{where}: {quoted(value)} is not a coordinate")
    return np.array(values, float).reshape(-1, width)


def names_of_image(names: Iterable[str], image: Path) -> list[str]:
    """Those of `names` that best name the image: by the most folders, and by extension where one agrees."""
    parts = [folded(part) for part in (*image.absolute().parent.parts, image_stem(image))]
    ranked: dict[tuple[int, bool], list[str]] = {}
    for name in names:
        path = PurePosixPath(name.replace("\\", "/"))
        if parts[-1] not in (folded(path.name), folded(image_stem(path))):
            continue
        folders = [folded(part) for part in path.parent.parts if part != ".."]
        pairs = zip(reversed(folders), reversed(parts[:-1]), strict=False)
        shared = next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(folders))
        ranked.setdefault((shared, folded(path.name) == folded(image.name)), []).append(name)
    return ranked[max(ranked)] if ranked else []


def name_of_image(where: object, names: Iterable[str], image: Path | None) -> str:
    """The entry for an image in a file that may cover many."""
    names = list(dict.fromkeys(names))
    found = names_of_image(names, image) if image else names
    if len(found) != 1:
        subject = f"could be {image.name}" if image else "are in the file, not one"
        raise InputError(f"{where}: {len(found) or 'none'} of its {len(names)} images {subject}")
    return found[0]
