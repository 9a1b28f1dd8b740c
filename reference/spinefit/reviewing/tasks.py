"""A study's slow work: reading, predicting, drawing and tabulating. Each is a task for another process."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from spinefit.errors import InputError, prefix_errors
from spinefit.files.images.fingerprints import Fingerprint, file_fingerprint, fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines, read_outlines, read_record, write_outlines
from spinefit.files.landmarks.records import State
from spinefit.files.models.saving import load_model
from spinefit.files.options import ReadingOptions
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, file_digest, ownership, read_entry
from spinefit.files.outputs.namesakes import edited_points
from spinefit.files.tables.manifests import write_manifest
from spinefit.files.tables.results import FITS, overlay_name
from spinefit.files.tables.rows import Row, row_centres, row_geometry, row_image, row_outlines
from spinefit.layout import Layout
from spinefit.report.page import Card, uncertainty
from spinefit.results.grades import Grader, MeasuredImage, write_overlay
from spinefit.results.normals import grading_notes
from spinefit.results.tables import study_tables
from spinefit.results.writing import write_report, write_tables
from spinefit.reviewing import method
from spinefit.reviewing.drawings import no_outlines, version_of
from spinefit.reviewing.pictures import Picture
from spinefit.reviewing.saving import note_prediction, points_file, predicted_by
from spinefit.reviewing.views import measured
from spinefit.study.notes import burned_in_notes
from spinefit.workflows.fitting import as_listed

_load_model = lru_cache(maxsize=1)(load_model)


@dataclass(frozen=True)
class StudyContext:
    """What all of a study's tasks share."""

    data: Path
    out: Path
    layout: Layout
    grader: Grader
    options: ReadingOptions


@dataclass(frozen=True)
class Standing:
    """Where one image stands. state: "empty", "unchecked", "checked" or "problem".

    case: its pickled `MeasuredImage`, since thousands of bytes objects cross to a process at once, whereas
    pickling thousands of results would hold up a drag. uncertainty: orders the unchecked images.
    levels: those that have a readable outline. predicted_by: "" if it has no points file yet, None if no
    prediction may replace its outlines, and otherwise a model's digest.
    effort: when a reader last saved it, and after how many drags.
    """

    state: str
    version: str = ""
    case: bytes = b""
    n_flagged: int = 0
    worst_grade: int = 0
    uncertainty: tuple[float, ...] = ()
    levels: tuple[bool, ...] = ()
    predicted_by: str | None = None
    effort: tuple[float, int] | None = None
    has_overlay: bool = True
    problem: str = ""


def open_picture(row: Row, options: ReadingOptions) -> Picture:
    geometry = row_geometry(row, options)
    pixels = row_image(row, geometry)
    return Picture(pixels, geometry, fingerprint(row.image, pixels))


def read_row(context: StudyContext, row: Row, geometry: Geometry, image_id: str) -> Outlines:
    """The review's own outlines, or else those that the row lists. image_id: of the image's file."""
    own, options = points_file(context.out, row), context.options
    if _needs_copying(own, row):
        return row_outlines(row, geometry, context.layout, options)
    if not own.exists():
        return no_outlines(context.layout)
    if not ((record := read_record(own)) and record.image.file == image_id):
        edited_points(context.out, row, options)  # raises if the file is another image's
        return row_outlines(replace(row, points=own, rival_points=None), geometry, context.layout, options)
    return read_outlines(own, geometry, context.layout, options)


def _needs_copying(own: Path, row: Row) -> bool:
    """Whether the row lists points of which the folder has no copy, or an untouched and older one."""
    if not row.points or row.points.resolve() == own.resolve():
        return False
    if not own.exists() or predicted_by(own) is not None:
        return True
    copied = read_entry(own).get("copied_from")
    return copied not in (None, file_digest(row.points)) and ownership(own) is Ownership.OURS


def standing_of(context: StudyContext, outlines: Outlines, case: MeasuredImage, path: Path) -> Standing:
    """path: its points file, perhaps still in a staging folder."""
    version, work = version_of(outlines), read_entry(path).get("review")
    states = {record.state for record in outlines.records.values()}
    overlay = context.out / overlay_name(case.row.stem)
    return Standing(
        "unchecked" if State.PREDICTED in states else "checked" if states else "empty",
        version,
        pickle.dumps(case) if states else b"",
        sum(result.flagged for result in case.results),
        max((result.final_grade or 0 for result in case.results), default=0),
        uncertainty(Card("", "", None, case.results)),
        tuple(context.layout.present(case.points).tolist()),
        predicted_by(path) if path.exists() or states else "",
        (work["time"], work["n_drags"]) if work else None,
        not states or (overlay.exists() and read_entry(overlay).get("shows") == _shown(context, version)),
    )


def update_rows(
    context: StudyContext, staging: Path, rows: Sequence[Row], draw: bool, model: tuple[Path, str] | None
) -> list[Standing]:
    """Read and measure the rows, and stage a copy of points that lie elsewhere.

    draw: also stage overlays. model: a file and its digest, with which to predict the outlines first.
    """
    standings = []
    for row in rows:
        try:
            standings.append(_update_row(context, staging, row, draw, model))
        except InputError as error:
            standings.append(Standing("problem", problem=str(error)))
    return standings


def _update_row(
    context: StudyContext, staging: Path, row: Row, draw: bool, model: tuple[Path, str] | None
) -> Standing:
    layout, options = context.layout, context.options
    geometry = row_geometry(row, options)
    own, staged = points_file(context.out, row), points_file(staging, row)
    # Only images with outlines are hashed, since a study's images may be many gigabytes.
    image_id = file_fingerprint(row.image) if row.points or own.exists() or model else ""
    outlines = read_row(context, row, geometry, image_id)
    picture = open_picture(row, options) if draw else None
    if own.exists() and predicted_by(own) is None:  # another program has changed it
        model = None
    if model and picture:
        centres = row_centres(row, geometry, layout, options)
        with prefix_errors(row.where):
            outlines = method.fit_outlines(_load_model(model[0]), picture, centres, False, None)
        write_outlines(staged, outlines, layout, geometry)
        note_prediction(staged, row, model[1])
    elif row.points and _needs_copying(own, row):
        made_on = outlines.image if outlines.image.file else Fingerprint(image_id)
        write_outlines(staged, replace(outlines, image=made_on), layout, geometry)
        add_to_entry(staged, copied_from=file_digest(row.points))
    if staged.exists():  # rounded as saved, so that `measure` gives exactly the same numbers
        outlines = read_outlines(staged, geometry, layout, options)
    listed, search_ms = replace(row, points=own, rival_points=None), read_entry(own).get("search_ms")
    case = measured(listed, geometry, outlines, image_id, layout, context.grader, search_ms)
    standing = standing_of(context, outlines, case, staged if staged.exists() else own)
    if picture and outlines.records:
        write_overlay(staging, case, picture.pixels, layout)
        add_to_entry(staging / overlay_name(row.stem), shows=_shown(context, standing.version))
    return replace(
        standing,
        has_overlay=standing.has_overlay or draw,
        predicted_by=model[1] if model else standing.predicted_by,
    )


def _shown(context: StudyContext, version: str) -> str:
    """What decides an overlay, whose labels hold grades."""
    return f"{version} {context.grader.source}"


def tabulate(
    context: StudyContext,
    draft: OutputFolder,
    rows: Sequence[Row],
    standings: Sequence[tuple[bytes, str, bool]],
) -> list[str]:
    """Stage fits.csv, the tables and the report. Returns the notes that a reader should see.

    standings: each row's `case`, `problem` and `has_overlay`.
    """
    layout = context.layout
    cases, listed, problems, undrawn = [], [], [], set()
    for row, (pickled, problem, has_overlay) in zip(rows, standings, strict=True):
        if pickled:
            cases.append(pickle.loads(pickled))
        elif problem:
            problems.append(problem)
        if not has_overlay:
            undrawn.add(row.stem)
        own = cases[-1].row if pickled else row if problem else replace(row, points=None)
        listed.append(as_listed(own, context.options))
    write_manifest(draft.staging / FITS, listed, layout.names, context.out)
    tables = study_tables(cases, layout, listed=rows)
    notes = grading_notes(cases, layout, context.grader, context.data) if cases and layout.is_spine else []
    notes += burned_in_notes(case.row.name for case in cases if case.geometry.burned_in_text)
    write_tables(draft, cases, tables)
    write_report(draft, cases, tables, problems, notes, undrawn)
    return [*notes, *tables.notes, *tables.conflicts]
