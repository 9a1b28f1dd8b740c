"""What Roboflow has done to the images that it exports, by their names and by its README."""

import re
from dataclasses import replace
from pathlib import Path

from spinefit.files.caching import read_cached
from spinefit.files.images.grids import Header
from spinefit.files.text import read_text

README = "README.roboflow.txt"
_EXPORTED = re.compile(r"(.+?)(?:_(?:png|jpe?g|bmp|tiff?))?\.rf\.[0-9a-z]{20,}\.\w+", re.IGNORECASE)


def source_name(image: Path) -> str:
    """The name of the image that this is a copy of, or nothing if Roboflow did not export it."""
    return match[1] if (match := _EXPORTED.fullmatch(image.name)) else ""


def with_distortions(image: Path, header: Header) -> Header:
    """Without its README, a square image is taken as stretched, which is what Roboflow does by default."""
    readmes = [folder / README for folder in image.absolute().parents[:3]] if source_name(image) else []
    if not (readme := next(filter(Path.is_file, readmes), None)):
        return replace(header, stretched=header.width == header.height) if readmes else header
    steps = read_cached(readme, read_text).lower()
    is_held_out = {"valid", "test"} & set(image.absolute().parts[-3:-1])  # only the others are augmented
    augmented = re.search(r"^\*.*(flip|shear|90-degree|mosaic)", steps, re.MULTILINE) and not is_held_out
    return replace(header, stretched="(stretch)" in steps, augmented=bool(augmented))
