"""3D Slicer's markups: .mrk.json, .fcsv, and its table of control points. All are in mm, in three axes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.delimited import Sheet, column_key, make_table
from spinefit.files.landmarks.marks import Annotation, Marking, Shape, as_numbers
from spinefit.files.options import CoordinateUnit

RAS_TO_LPS = (-1, -1, 1)
THICKEST_MM = 1  # points on one image lie within this of a plane
SHAPES = {"Fiducial": Shape.POINTS, "Curve": Shape.POLYLINE, "ClosedCurve": Shape.POLYGON}


def table_axes(titles: list[str]) -> str:
    """The three columns of coordinates, if this is the header of one of Slicer's tables."""
    keys = set(map(column_key, titles))
    is_fcsv = "columnsid" in keys
    return next((axes for axes in ("lps", "ras", "xyz" * is_fcsv) if keys >= {"label", *axes}), "")


def read_slicer(path: Path, content: Any) -> Iterator[Annotation]:
    if isinstance(content, Sheet):
        markings, ignored = [_control_points(path, content)], []
    else:
        markups = content["markups"]
        markings = [_markup(path, own, str(n)) for n, own in enumerate(markups) if own["type"] in SHAPES]
        ignored = [f"markups of the type {own['type']}" for own in markups if own["type"] not in SHAPES]
    points = np.concatenate([np.zeros((0, 3)), *(marking.points for marking in markings)])
    axes = _plane_axes(path, points[np.isfinite(points).all(axis=1)])
    flat = [marking._replace(points=marking.points[:, axes]) for marking in markings]
    yield Annotation((flat,), unit=CoordinateUnit.MILLIMETRES, patient_axes=axes, ignored=tuple(ignored))


def _markup(path: Path, markup: Any, group: str) -> Marking:
    controls = markup.get("controlPoints") or []
    placed = [own.get("positionStatus", "defined") == "defined" and own["position"] for own in controls]
    points = as_numbers(path, [position or [None] * 3 for position in placed], 3)
    points *= RAS_TO_LPS if markup.get("coordinateSystem") == "RAS" else 1
    points /= 1000 if "um" in (markup.get("coordinateUnits") or "") else 1
    names, shape = tuple(str(own.get("label") or "") for own in controls), SHAPES[markup["type"]]
    # A curve's points are named after it, as L2-1 and L2-2.
    label = markup.get("name") or (names[0].rpartition("-")[0] if names and shape is Shape.POLYGON else "")
    return Marking(points, str(label), names, group, shape)


def _control_points(path: Path, sheet: Sheet) -> Marking:
    start, axes = next((n, axes) for n, (_, cells) in enumerate(sheet.rows) if (axes := table_axes(cells)))
    rows = [row for row in sheet.rows[start + 1 :] if len(row[1]) > 3]  # Slicer 5 breaks a row before its end
    table = make_table(path, sheet.rows[start][1], rows, sheet.delimiter, ("label",), tuple(axes))
    points = table.numbers(axes)
    points[[record.cells.get("defined") == "0" for record in table.records]] = np.nan
    comments = {column_key("".join(cells)) for _, cells in sheet.rows[:start]}
    is_lps = axes == "lps" or comments & {"coordinatesystemlps", "coordinatesystem1"}
    return Marking(points * (1 if is_lps else RAS_TO_LPS), "", tuple(r.cells["label"] for r in table.records))


def _plane_axes(path: Path, points: Floats) -> tuple[int, ...]:
    """The two of the patient's axes along which the points spread most."""
    if len(points) < 3:
        return 0, 1
    centred = points - points.mean(axis=0)
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    if np.abs(centred @ normal).max() > THICKEST_MM:
        raise InputError(
            f"{path}: its points do not lie in one plane, so they were not placed on a radiograph"
        )
    return tuple(axis for axis in range(3) if axis != np.abs(normal).argmax())
