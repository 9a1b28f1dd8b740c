"""What the page is told of an image: all of it measured here, so that the page only draws."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from math import isnan
from typing import Any

import numpy as np

from spinefit.arrays import Bools
from spinefit.editing.placing import is_upside_down
from spinefit.files.images.grids import magnification_note
from spinefit.files.landmarks.records import VertebraRecord
from spinefit.files.tables.results import Result
from spinefit.files.tables.rows import Row
from spinefit.files.tables.visits import visit_times
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.results.grades import MeasuredImage
from spinefit.reviewing.drawings import ROUGH, Drawing
from spinefit.spine.confidence.causes import ADVICE, Cause
from spinefit.tracking.track import Flag

Plain = dict[str, Any]  # as JSON holds it; page/types.js describes each kind

CORRECT = "Drag any point that is off. If all are right, accept it."
RENAME = "Count the levels. `[` and `]` move the names up and down, and `Y` says that they are right."
PLACE_AGAIN = "Drag any point that is off. If it is not on its bone, press `C` and click that."

# What to do on the page, where that differs from the advice for `fit`. Keys stand between backticks.
REMEDIES: dict[str, str] = {
    Cause.LEFT_IMAGE: "If it is cut off, `U` marks it as unreadable. Otherwise press `C` and click its bone.",
    Cause.UPSIDE_DOWN: "If that is wrong, remove all with `Shift+Delete` and click from the top down.",
    Cause.FACING: "The arrows must point to the front. `M` swaps them.",
    Cause.COUNT: RENAME,
    Cause.CLICKS_MISNAMED: RENAME,
    **dict.fromkeys((Cause.BLANK, Cause.NO_VOTES, Cause.FAR_FROM_CLICK, Cause.SKIPPED_VERTEBRA), PLACE_AGAIN),
    **dict.fromkeys((Cause.UNLIKE_TRAINING, Cause.LARGE_ERROR), PLACE_AGAIN),
}


def images_view(rows: Sequence[Row], layout: Layout) -> Plain:
    """The images, named without the folders that all share, and for each those of earlier visits."""
    folders = zip(*(row.name.split("/")[:-1] for row in rows), strict=False)
    shared = sum(len(names[0]) + 1 for names in takewhile(lambda names: len(set(names)) == 1, folders))
    times, patients = visit_times(row.visit for row in rows), defaultdict(list)
    for index, row in enumerate(rows):
        if row.group and (time := times.get(row.visit)) is not None:
            patients[folded(row.group), type(time)].append((time, index))  # a date and a number have no order
    earlier = {
        index: [other for before, other in sorted(visits, reverse=True) if before < time]  # type: ignore[operator]
        for visits in patients.values()
        for time, index in visits
    }
    return {
        "names": [row.name[shared:] for row in rows],
        "stems": [row.stem for row in rows],
        "visits": [row.visit for row in rows],
        "earlier": [earlier.get(index, []) for index in range(len(rows))],
        "levels": layout.to_plain(),
    }


def image_view(index: int, drawing: Drawing, case: MeasuredImage, fittable: Bools) -> Plain:
    """fittable: the levels that the model has learnt."""
    layout, geometry = drawing.layout, case.geometry
    results = {result.level: result for result in case.results}
    rough, missing, n_undragged = drawing.rough, drawing.missing, drawing.n_undragged
    present, touched, endplate = drawing.present, drawing.touched, layout.endplate_only(drawing.points)
    return {
        "index": index,
        "version": drawing.version,
        "spacingMm": geometry.spacing_mm,
        "spacingNote": magnification_note(geometry),
        "facing": layout.facing(drawing.points) or drawing.facing,
        "points": [None if isnan(x) else [x, y] for x, y in drawing.points.round(3).tolist()],
        "pinned": drawing.pinned.tolist(),
        "isUpsideDown": layout.is_spine and is_upside_down(layout.centres(drawing.points)),
        "vertebrae": [
            {
                "present": bool(present[level]),
                "endplate": bool(endplate[level]),
                "removed": [words for each, words in drawing.removed if each == name],
                "rough": bool(rough[level]),
                "touched": bool(touched[level]),
                "fittable": bool(fittable[level]),
                "missing": bool(missing[level]),
                "undragged": int(n_undragged[level]),
                **_vertebra_view(results.get(name), drawing.record(level), not n_undragged[level]),
            }
            for level, name in enumerate(layout.names)
        ],
    }


def _vertebra_view(result: Result | None, record: VertebraRecord, measurable: bool) -> Plain:
    """measurable: it is no mean shape, whose heights would say nothing."""
    if not result:
        return {"state": "absent", "flag": ""}
    about: Plain = {
        "state": result.state,
        "flag": result.flag_cause,
        "nameFlag": record.open_name_flag,
        "advice": _advice(result.flag_cause),
        "grades": [each for each in record.decisions if each.is_grade],
        "reader": next((each.reader for each in record.decisions[::-1] if not each.is_grade), ""),
    }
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
        "note": "; ".join(part for part in result.note.split("; ") if part != result.state),
    }


def _advice(cause: str) -> str:
    """What a flag means, and what to do about it. Empty if there is no cause."""
    if cause == ROUGH:
        return "Its heights count once you have dragged each of its points onto the bone."
    if cause in list(Flag):
        return "Its joints leave out this frame. If you can see the vertebra, move the outline onto it."
    if cause not in ADVICE:
        return cause and CORRECT
    meaning, remedy = ADVICE[cause]
    return f"{meaning} {REMEDIES.get(cause, remedy)}"


def _numbers(*values: float) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]
