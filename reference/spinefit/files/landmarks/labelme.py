"""labelme's JSON, in which people draw and correct outlines."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import PIL.Image

from spinefit.arrays import Floats, known
from spinefit.errors import InputError
from spinefit.files.images.grey_values import to_screen
from spinefit.files.images.grids import Geometry
from spinefit.files.images.reading import decode
from spinefit.files.landmarks.marks import CORNER_TO_CENTRE, Mark, as_numbers
from spinefit.files.landmarks.records import State
from spinefit.files.options import PtsConvention
from spinefit.files.outputs import first_release
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import atomic_file, write_text
from spinefit.files.text import folded, quoted
from spinefit.layout import Layout

OUTLINES = ("polygon", "linestrip")
LANDMARK_SHAPES = (*OUTLINES, "point", "points")
OTHER_SHAPES = ("rectangle", "oriented_rectangle", "circle", "line", "mask")
RECORD_KEY = "spinefit"  # labelme keeps the keys that it does not know
ACCEPTED = "accepted"  # a box to tick, for the whole image and for each shape
FIRST_RELEASE_START = b'{\n "version": "5.0.0",\n "flags": {},'  # labelme itself indents by two spaces


def labelme_marks(path: Path, document: dict[str, Any], kinds: tuple[str, ...]) -> tuple[list[Mark], Any]:
    """A mark a shape, without points unless it is of these kinds; and the image's stated size."""
    shapes = document["shapes"]
    if not isinstance(shapes, list) or not all(isinstance(shape, dict) for shape in shapes):
        raise InputError(f"{path}: labelme's shapes must be a list of objects")
    marks, shift = [], 0 if counts_from_centre(path, document) else CORNER_TO_CENTRE
    for shape in shapes:
        kind = kind_of_shape(path, shape)
        points = as_numbers(path, shape.get("points") if kind in kinds else [], 2)
        marks.append(Mark(str(shape.get("label") or "").strip(), points - shift, kind in OUTLINES))
    # Points are ordered by their labels alone, which would interleave groups that each number their own.
    grouped = {
        (str(s["group_id"]), m.label)
        for s, m in zip(shapes, marks, strict=True)
        if s.get("group_id") is not None and len(m.points)
    }
    if len(grouped) > max(len({group for group, _ in grouped}), len({label for _, label in grouped})):
        raise InputError(f"{path}: its groups repeat the same labels; convert it with `spinefit import`")
    if not any(len(mark.points) for mark in marks):
        raise InputError(f"{path}: it has no shape of the kind {' or '.join(kinds)}")
    return marks, (document.get("imageWidth"), document.get("imageHeight"))


def kind_of_shape(path: Path, shape: Mapping[str, Any]) -> str:
    """Early labelme drew only polygons, and did not say so."""
    kind = shape.get("shape_type") or "polygon"
    if kind not in (*LANDMARK_SHAPES, *OTHER_SHAPES):
        raise InputError(f"{path}: {quoted(kind)} is not a kind of shape that we know")
    return str(kind)


def counts_from_centre(path: Path, document: Mapping[str, Any]) -> bool:
    """Whether release 0.1.0 wrote this file, with our own origin in place of labelme's."""
    if isinstance(record := document.get(RECORD_KEY), dict):
        return record.get("convention") == PtsConvention.VXL
    if first_release.wrote(path):
        return True
    with path.open("rb") as file:  # a copy that has left its folder
        return file.read(len(FIRST_RELEASE_START)) == FIRST_RELEASE_START


def write_labelme(
    path: Path, points: Floats, layout: Layout, geometry: Geometry, picture: str, record: Mapping[str, Any]
) -> None:
    """A polygon a vertebra or, without a spine, numbered points.

    picture: the name of the file beside it. record: from `records.to_plain`.
    """
    on_grid = (geometry.to_file(points) + CORNER_TO_CENTRE).round(4)
    if layout.is_spine:
        present = (v for v, there in zip(layout.vertebrae, layout.present(points), strict=True) if there)
        shapes = [_shape(vertebra.name, "polygon", on_grid[list(vertebra.outline)]) for vertebra in present]
        if layout.sacrum and layout.endplate_only(points).any():
            endplate = on_grid[list(layout.sacrum.upper)]
            shapes.append(_shape(layout.sacrum.name, "linestrip", endplate[known(endplate)]))
    else:
        shapes = [_shape(str(index), "point", point[None]) for index, point in enumerate(on_grid)]
    unchecked = {entry["level"]: entry for entry in record["vertebrae"] if entry["state"] == State.PREDICTED}
    for shape in shapes:
        if entry := unchecked.get(shape["label"]):
            shape |= {"flags": {ACCEPTED: False}, "description": entry.get("flag", "")}
    document = {
        "version": "5.0.0",
        "flags": {ACCEPTED: False} if unchecked else {},
        "shapes": shapes,
        "imagePath": picture,
        "imageData": None,
        "imageHeight": geometry.height,
        "imageWidth": geometry.width,
    }
    write_text(path, with_record(document, record))


def with_record(document: Mapping[str, Any], record: Mapping[str, Any]) -> str:
    return json.dumps({**document, RECORD_KEY: record}, indent=1)


def ticked_as_accepted(document: Mapping[str, Any]) -> tuple[bool, set[str]]:
    """Whether the image's box is ticked, and the folded labels of the shapes whose box is."""

    def ticked(holder: Mapping[str, Any]) -> bool:
        return isinstance(flags := holder.get("flags"), dict) and flags.get(ACCEPTED) is True

    labels = {folded(str(shape.get("label"))) for shape in document["shapes"] if ticked(shape)}
    return ticked(document), labels


def picture_name(out: Path, stem: str, image: Path) -> str:
    """The picture for <stem>.json in `out`: <stem>.png, unless that is the image itself."""
    own = out / f"{stem}.png"
    return f"{stem}.tif" if own.exists() and image.exists() and own.samefile(image) else own.name


def write_picture(path: Path, image: Path, geometry: Geometry) -> None:
    """Stage an image as an 8-bit picture, with nothing of its header.

    labelme saves beside the picture, whichever file was opened, and reads neither DICOM nor deep PNG.
    """
    with atomic_file(path) as file:
        picture = PIL.Image.fromarray(to_screen(next(decode(image, geometry))))
        picture.save(file, "PNG" if path.suffix == ".png" else "TIFF", compress_level=1)
    add_to_entry(path, illustration=True)


def _shape(label: str, kind: str, points: Floats) -> dict[str, Any]:
    return {"label": label, "points": points.tolist(), "group_id": None, "shape_type": kind, "flags": {}}
