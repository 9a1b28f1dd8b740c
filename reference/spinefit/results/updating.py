"""Bringing a study's tables, report and overlays up to date. Every command does so in this one way."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from spinefit import __version__
from spinefit.batches import Runner, Skipped, split_outcomes
from spinefit.errors import InputError
from spinefit.files.delimited import column_key
from spinefit.files.landmarks.records import State
from spinefit.files.outputs.added_columns import row_label
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, digest_of, ownership, read_entry
from spinefit.files.outputs.writing import write_csv, write_rows
from spinefit.files.tables.results import (
    CHANGES,
    FITS,
    INCIDENCE,
    JOINTS,
    OVERLAYS,
    PATIENTS,
    PREVALENCE,
    REPORT,
    RESULTS,
    Result,
    overlay_name,
)
from spinefit.files.tables.rows import Row, row_centres, row_image
from spinefit.layout import Layout
from spinefit.measures.prevalence import Prevalence
from spinefit.results.grades import MeasuredImage, check_and_measure, overlay_inputs, write_overlay
from spinefit.results.normals import grading_notes
from spinefit.results.patients import ChangeRow, PatientRow
from spinefit.results.report import write_report
from spinefit.results.tables import JointRow, StudyTables, study_tables
from spinefit.studies.checks import repeated_pictures
from spinefit.studies.notes import burned_in_notes, patient_notes, some_of
from spinefit.studies.pseudonyms import is_from_headers
from spinefit.studies.settings import settings_text
from spinefit.studies.sources import stage_own_copy
from spinefit.studies.study import OutlinedImage, Study

# The tables that only a spine has, with the columns that name a row.
SPINE_TABLES = {
    PATIENTS: ("group", "visit"),
    JOINTS: ("image", "joint"),
    PREVALENCE: ("level",),
    CHANGES: ("group", "visit", "level"),
    INCIDENCE: ("level",),
}
TABLES = (RESULTS, *SPINE_TABLES)


def reserve_summaries(folder: OutputFolder, rows: Sequence[Row], layout: Layout, pictures: bool) -> None:
    """Reserve the tables, the report and the overlays."""
    folder.reserve_table(RESULTS, key=("image", "level"))
    for name, key in SPINE_TABLES.items() if layout.is_spine else ():
        folder.reserve_table(name, key)
    if pictures:
        folder.reserve([REPORT])
        folder.reserve((overlay_name(row.stem) for row in rows if row.has_image), keep_edited=True)


def write_tables(folder: OutputFolder, cases: Sequence[MeasuredImage], tables: StudyTables) -> None:
    staging, uses = folder.staging, Counter(case.row.name for case in cases)
    subjects = {
        row.name if uses[row.name] == 1 else row_label(row.name, row.group, row.visit): image_id
        for row, image_id in map(attrgetter("row", "image_id"), cases)
    }
    write_rows(staging / RESULTS, Result, tables.results)
    add_to_entry(staging / RESULTS, subjects=subjects, told_by=("group", "visit"))
    folder.remove(SPINE_TABLES)
    if tables.patients:
        kept = {name: [row.kept[name] for row in tables.patients] for name in tables.patients[0].kept}
        _write_with(staging / PATIENTS, PatientRow, tables.patients, kept)
        for name, rows in ((PREVALENCE, tables.prevalence), (INCIDENCE, tables.incidence)):
            strata = {tables.by: [row.stratum for row in rows]} if tables.by else {}
            _write_with(staging / name, Prevalence, rows, strata)
        write_rows(staging / CHANGES, ChangeRow, tables.changes)
        write_rows(staging / JOINTS, JointRow, tables.joints)
        add_to_entry(staging / JOINTS, subjects=subjects, told_by=("group", "visit"))
        # A patient with no group goes by an image's name, which another patient's image may have next time.
        ungrouped = {case.row.name: case.image_id for case in cases if not case.row.group}
        add_to_entry(staging / PATIENTS, subjects=ungrouped)


def _write_with(
    path: Path, kind: type[Any], rows: Sequence[object], added: Mapping[str, Sequence[str]]
) -> None:
    """As `write_rows`, with the manifest's columns in place of the last field."""
    ours = [field.name for field in fields(kind)][:-1]
    taken, cells_of = set(map(column_key, ours)), attrgetter(*ours)
    theirs = [f"manifest_{name}" if column_key(name) in taken else name for name in added]
    lines = ((*cells_of(row), *cells) for row, *cells in zip(rows, *added.values(), strict=True))
    write_csv(path, [*ours, *theirs], lines)
    add_to_entry(path, told_by=theirs)


@dataclass(frozen=True)
class StudyResults:
    """cases: every image that has outlines. skipped: a line for each bad row. notes: a sentence each."""

    cases: tuple[MeasuredImage, ...]
    tables: StudyTables
    skipped: tuple[str, ...]
    notes: tuple[str, ...]


def update_results(
    folder: OutputFolder,
    study: Study,
    outcomes: Collection[OutlinedImage | Skipped],
    pictures: bool,
    runner: Runner,
) -> StudyResults:
    """Measure the study's outlines, and stage all its results. Only overlays that have changed are drawn."""
    images, skipped = split_outcomes(outcomes)
    cases = check_and_measure(images, study.layout, study.settings.grader)
    if pictures:
        tasks, home = [], study.folder or folder.path
        for case in (case for case in cases if not has_overlay(folder, case)):
            if _shows(own := home / overlay_name(case.row.stem), case):  # when results go to another folder
                folder.stage_copy(own, overlay_name(case.row.stem))
            elif case.row.has_image:
                tasks.append((case,))
        draw = partial(draw_case, folder.staging, study.layout)
        skipped += split_outcomes(runner.each(draw, tasks, "Drawing"))[1]
    return stage_results(folder, study, cases, [*dict.fromkeys(skipped)], pictures)


def stage_results(
    folder: OutputFolder, study: Study, cases: Sequence[MeasuredImage], skipped: Sequence[str], pictures: bool
) -> StudyResults:
    """Stage the tables and the report, and remove the pictures that would pass for this run's."""
    layout, settings = study.layout, study.settings
    tables = study_tables(cases, study)
    shown = {case.row.stem for case in cases if pictures and has_overlay(folder, case)}
    notes = study_notes(study, cases, shown)
    if study.folder and study.folder.samefile(folder.path):
        stage_own_copy(folder, study.rows, layout, settings)
        add_to_entry(folder.staging / RESULTS, made_from=_inputs_digest(study, cases, skipped, shown))
    write_tables(folder, cases, tables)
    if pictures and any(map(is_from_headers, study.rows)):  # the paths in these lines may name patients
        names = [f"{line.partition(': ')[0]}: see the command's messages" for line in skipped]
        write_report(folder, cases, tables, names, notes[len(study.notes) :], shown)
    elif pictures:
        write_report(folder, cases, tables, skipped, notes, shown)
    overlays = (path.stem for path in (folder.path / OVERLAYS).glob("*.jpg"))
    folder.remove([REPORT, *(overlay_name(stem) for stem in overlays if stem not in shown)])
    return StudyResults(tuple(cases), tables, tuple(skipped), tuple(notes))


def are_current(
    folder: OutputFolder, study: Study, cases: Sequence[MeasuredImage], skipped: Sequence[str]
) -> bool:
    """Whether `stage_results`, with pictures, would only write what the study's folder holds."""
    shown = {case.row.stem for case in cases if has_overlay(folder, case)}
    names = (FITS, REPORT, *(TABLES if study.layout.is_spine else [RESULTS]))
    made_from = read_entry(folder.path / RESULTS).get("made_from")
    return made_from == _inputs_digest(study, cases, skipped, shown) and all(
        ownership(folder.path / name) is Ownership.OURS for name in names
    )


def has_overlay(folder: OutputFolder, case: MeasuredImage) -> bool:
    """Whether an overlay that shows these very outlines and grades is staged or in place."""
    return any(_shows(home / overlay_name(case.row.stem), case) for home in (folder.staging, folder.path))


def _shows(overlay: Path, case: MeasuredImage) -> bool:
    return overlay.exists() and read_entry(overlay).get("made_from") == overlay_inputs(case)


def draw_case(staging: Path, layout: Layout, case: MeasuredImage) -> None:
    """Stage an overlay. That of an unchecked fit shows the clicks that it started from."""
    clicks = None
    if all(result.state == State.PREDICTED for result in case.results):
        with suppress(InputError):
            clicks = row_centres(case.row, case.geometry, layout)
    write_overlay(staging, case, row_image(case.row, case.geometry), layout, clicks)


def study_notes(study: Study, cases: Sequence[MeasuredImage], shown: Collection[str]) -> list[str]:
    """What a reader of the results should know. shown: the stems of the images that have an overlay."""
    notes, rows = [*study.notes], [case.row for case in cases]
    first: dict[str, int] = {}
    pairs = ((k, first.setdefault(case.image_id, k)) for k, case in enumerate(cases) if case.image_id)
    # The heights on a repeated picture are right, so it is named but not flagged.
    if repeats := repeated_pictures(rows, pairs):
        names = [f"{rows[later].name} as {rows[earlier].name}" for later, earlier in repeats]
        notes.append(f"One picture is listed under several patients: {some_of(names)}.")
    notes += burned_in_notes(
        c.row.name for c in cases if c.geometry.header.burned_in_text and c.row.stem in shown
    )
    if cases and study.layout.is_spine:
        notes += patient_notes(study.rows)
        notes += grading_notes(cases, study.layout, study.settings.grader, study.manifest.path)
    return notes


def _inputs_digest(
    study: Study, cases: Sequence[MeasuredImage], skipped: Sequence[str], shown: set[str]
) -> str:
    rows = [
        (row.name, row.source, sorted(row.cells.items()), row.group, row.visit, row.spacing_mm)
        for row in study.rows
    ]
    outlined = [(case.row.stem, case.row.name, case.outlines.version, case.geometry) for case in cases]
    return digest_of(
        __version__, settings_text(study.settings), rows, outlined, len(skipped), study.notes, sorted(shown)
    )
