"""labelme's JSON, in which people draw and correct outlines."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import PIL.Image

from spinefit.arrays import Floats, known
from spinefit.errors import InputError
from spinefit.files.images.grey_values import to_screen
from spinefit.files.images.grids import Geometry
from spinefit.files.images.reading import decode
from spinefit.files.landmarks import first_release
from spinefit.files.landmarks.marks import CORNER_TO_CENTRE, Annotation, Marking, Shape, as_numbers
from spinefit.files.landmarks.records import State
from spinefit.files.options import PtsConvention
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import atomic_file, write_text
from spinefit.files.text import folded, quoted
from spinefit.layout import Layout

SHAPES = {
    "point": Shape.POINTS,
    "points": Shape.POINTS,
    "line": Shape.LINE,
    "linestrip": Shape.POLYLINE,
    "polygon": Shape.POLYGON,
}
OTHER_SHAPES = ("rectangle", "oriented_rectangle", "rotation", "circle", "mask")
RECORD_KEY = "spinefit"  # labelme keeps the keys that it does not know
ACCEPTED = "accepted"  # a box to tick, for the whole image and for each shape
FIRST_RELEASE_START = b'{\n "version": "5.0.0",\n "flags": {},'  # labelme itself indents by two spaces


def read_labelme(path: Path, document: Any) -> Iterator[Annotation]:
    markings, kinds = [], []
    for shape in document["shapes"] or []:
        kinds.append(kind := shape.get("shape_type") or "polygon")  # early labelme drew only polygons
        if kind not in (*SHAPES, *OTHER_SHAPES):
            raise InputError(f"{path}: {quoted(kind)} is not a kind of shape that we know")
        points = as_numbers(path, (shape.get("points") or []) if kind in SHAPES else [], 2)
        label, group = (
            str("" if shape.get(key) is None else shape[key]).strip() for key in ("label", "group_id")
        )
        markings.append(Marking(points, label, (), group, SHAPES.get(kind, Shape.POINTS)))
    yield Annotation(
        (markings,),
        str(document.get("imagePath") or ""),
        (document.get("imageWidth"), document.get("imageHeight")),
        origin=0 if counts_from_centre(path, document) else CORNER_TO_CENTRE,
        is_plain=True,
        name_is_hint=True,
        ignored=tuple(f"shapes of the kind {kind}" for kind in OTHER_SHAPES if kind in kinds),
    )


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
