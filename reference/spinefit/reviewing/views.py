"""What the page is told of an image: all of it measured here, so that the page only draws."""

from collections.abc import Mapping
from math import isnan
from typing import Any

import numpy as np

from spinefit.files.images.grids import Geometry, magnification_note
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.tables.results import Result
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.results.grades import Grader, MeasuredImage, OutlinedImage, check_and_measure
from spinefit.reviewing.advice import advice
from spinefit.reviewing.drawings import Drawing, version_of

Plain = dict[str, Any]  # as JSON holds it; page/types.js describes each kind


def measured(
    row: Row,
    geometry: Geometry,
    outlines: Outlines,
    image_id: str,
    layout: Layout,
    grader: Grader,
    search_ms: Mapping[str, float] | None = None,
) -> MeasuredImage:
    """One image's rows of results.csv, as `fit` gives them."""
    outlined = OutlinedImage(row, geometry, outlines, image_id, search_ms=search_ms or {})
    return check_and_measure([outlined], layout, grader)[0]


def image_view(index: int, drawing: Drawing, case: MeasuredImage) -> Plain:
    layout, geometry = drawing.layout, case.geometry
    results = {result.level: result for result in case.results}
    present, rough = drawing.present.tolist(), drawing.rough.tolist()
    measurable = (~drawing.rough | drawing.touched).tolist()  # a mean shape's heights say nothing
    return {
        "index": index,
        "version": version_of(drawing.outlines),
        "spacingMm": geometry.spacing_mm,
        "spacingNote": magnification_note(geometry),
        "facing": layout.facing(drawing.points) or drawing.facing,
        "points": [None if isnan(x) else [x, y] for x, y in drawing.points.round(3).tolist()],
        "pinned": drawing.pinned.tolist(),
        "vertebrae": [
            _vertebra_view(results.get(name), measurable[level])
            | {"present": present[level], "rough": rough[level]}
            for level, name in enumerate(layout.names)
        ],
    }


def _vertebra_view(result: Result | None, measurable: bool) -> Plain:
    if not result:
        return {"state": "absent", "flag": ""}
    about: Plain = {"state": result.state, "flag": result.flag_cause, "advice": advice(result.flag_cause)}
    if not measurable:
        return about
    return about | {
        "heights": _numbers(result.anterior_height, result.middle_height, result.posterior_height),
        "ratios": _numbers(result.wedge_ratio, result.biconcavity_ratio, result.crush_ratio),
        "heightLoss": _numbers(result.height_loss)[0],
        "expectedError": _numbers(result.expected_error)[0],
        "grade": result.grade,
        "deformity": result.deformity,
        "readerGrade": result.reader_grade,
        "reader": result.reader,
        "note": "; ".join(part for part in result.note.split("; ") if part != result.state),
    }


def _numbers(*values: float) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]
