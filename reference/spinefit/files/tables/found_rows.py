"""The rows that stand in for a manifest: images and point files that are found by their names."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from spinefit.files.images import rasters
from spinefit.files.images.finding import files_below, find_radiographs, source_name
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.limits import MAX_ROWS, check_limit
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import image_stem
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded


def folder_rows(folder: Path) -> tuple[list[Row], list[str]]:
    """A folder's radiographs at any depth, and a note of any images that are none.

    Below a folder that has radiographs of its own only DICOM counts, since other pictures may be results.
    """
    files = files_below(folder)
    images, notes = find_radiographs(folder, files)
    below = {image for image in images if image.parent != folder and image.suffix.lower() in rasters.SUFFIXES}
    if below and any(image.parent == folder for image in images):
        images = [image for image in images if image not in below]
        notes.append(
            f"Passed over, since the folder has images of its own: {len(below)} in the folders below it."
        )
    check_limit(folder, len(images), MAX_ROWS, "images")
    point_files = _point_files(files)
    return [_found_row(image, folder, point_files) for image in images], notes


def image_row(image: Path) -> Row:
    return _found_row(image, image.parent, _point_files(image.parent.iterdir()))


def points_rows(files: Iterable[Path]) -> list[Row]:
    """A row without an image for each .pts or JSON file. A table might be anything, so it has none."""
    found = sorted(path for path in files if path.suffix.lower() in (".pts", ".json") and path.name[0] != ".")
    return [Row(str(path), path.name, path, points=path, has_image=False) for path in found]


def _point_files(files: Iterable[Path]) -> dict[tuple[Path, str], Path]:
    return {(path.parent, folded(path.name)): path for path in files if path.suffix.lower() in POINT_SUFFIXES}


def _found_row(image: Path, folder: Path, point_files: Mapping[tuple[Path, str], Path]) -> Row:
    """With the point file of the same name. A person's file comes before one that we wrote."""
    stems = dict.fromkeys((image_stem(image), image.name))
    keys = ((image.parent, folded(stem + suffix)) for suffix in POINT_SUFFIXES for stem in stems)
    found = [point_files[key] for key in keys if key in point_files]
    if len(found) > 1:
        found = [
            path for path in found if path.suffix.lower() != ".txt" and ownership(path) is not Ownership.OURS
        ] or found[:1]
    points, rival, *_ = *found, None, None
    return Row(
        str(image),
        image.relative_to(folder).as_posix(),
        image,
        points=points,
        rival_points=rival,
        group=source_name(image),
    )
