"""Bringing a study's tables, report and overlays up to date. Every command does so in this one way."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spinefit import __version__
from spinefit.arrays import Image, short_repr
from spinefit.batches import Runner, Skipped, split_outcomes
from spinefit.errors import InputError
from spinefit.files.delimited import column_key
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, digest_of, ownership, read_entry
from spinefit.files.outputs.writing import write_bytes
from spinefit.files.tables.results import FITS, OVERLAYS, REPORT, RESULTS, TABLES, Result, overlay_name
from spinefit.files.tables.rows import Row, row_centres, row_image
from spinefit.layout import Layout
from spinefit.report.overlay import OVERLAY_SIZE, SHOWN_SIZE, draw_overlay, encode_jpeg, viewport_around
from spinefit.results.grades import MeasuredImage, check_and_measure
from spinefit.results.normals import grading_notes
from spinefit.results.report import write_report
from spinefit.results.tables import StudyTables, study_tables, write_tables
from spinefit.studies.checks import repeated_pictures
from spinefit.studies.notes import burned_in_notes, patient_notes, some_of
from spinefit.studies.pseudonyms import is_from_headers
from spinefit.studies.settings import settings_text
from spinefit.studies.sources import stage_own_copy
from spinefit.studies.study import OutlinedImage, Study


def reserve_summaries(folder: OutputFolder, rows: Sequence[Row], layout: Layout, pictures: bool) -> None:
    """Reserve the tables, the report and the overlays."""
    for name in TABLES if layout.is_spine else [RESULTS]:
        folder.reserve_table(name, TABLES[name])
    if pictures:
        folder.reserve([REPORT])
        folder.reserve((overlay_name(row.stem) for row in rows if row.has_image), keep_edited=True)


@dataclass(frozen=True)
class StudyResults:
    """What `fit` or `measure` has done. cases: the images of its data. skipped: a line for each bad row.

    tables: the rows of every table of the whole study. notes: what else it helps to know, a sentence each.
    kept: the files that hold someone's work, which `fit` measured and did not replace.
    n_without_points: the rows that `measure` left out for having no points.
    """

    folder: Path
    cases: tuple[MeasuredImage, ...]
    skipped: tuple[str, ...]
    report: Path | None
    tables: StudyTables
    notes: tuple[str, ...]
    kept: tuple[Path, ...] = ()
    n_without_points: int = 0

    __repr__ = short_repr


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
    write_tables(folder.staging, cases, tables)
    if pictures and any(map(is_from_headers, study.rows)):  # the paths in these lines may name patients
        names = [f"{line.partition(': ')[0]}: see the command's messages" for line in skipped]
        write_report(folder, cases, tables, names, notes[len(study.notes) :], shown)
    elif pictures:
        write_report(folder, cases, tables, skipped, notes, shown)
    overlays = (path.stem for path in (folder.path / OVERLAYS).glob("*.jpg"))
    folder.remove([*TABLES, REPORT, *(overlay_name(stem) for stem in overlays if stem not in shown)])
    report = folder.path / REPORT if pictures else None
    return StudyResults(folder.path, tuple(cases), tuple(skipped), report, tables, tuple(notes))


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


def draw_case(staging: Path, layout: Layout, case: MeasuredImage, image: Image | None = None) -> None:
    """Stage an overlay. That of an unchecked fit shows its clicks. image: if the pixels are at hand."""
    image, centres = row_image(case.row, case.geometry) if image is None else image, None
    if all(result.unchecked for result in case.results):
        with suppress(InputError):
            centres = row_centres(case.row, case.geometry, layout)
    flagged = {result.level for result in case.results if result.flagged}
    fractured = {result.level for result in case.results if result.final_grade}
    labels = {result.level: _label(result) for result in case.results}
    picture = draw_overlay(
        image,
        case.points,
        layout,
        flagged=[name in flagged for name in layout.names],
        fractured=[name in fractured for name in layout.names],
        labels=[labels.get(name, name) for name in layout.names],
        centres=centres,
        view=viewport_around(image.shape, case.points, OVERLAY_SIZE, enlarged=SHOWN_SIZE),
    )
    write_bytes(path := staging / overlay_name(case.row.stem), encode_jpeg(picture))
    add_to_entry(path, made_from=overlay_inputs(case))


def overlay_inputs(case: MeasuredImage) -> str:
    """A digest of what an overlay shows, so that it is drawn again only when that changes."""
    labels = [(each.flagged, each.final_grade, each.grade, each.deformity) for each in case.results]
    return digest_of(case.image_id, case.geometry.stretch, case.outlines.version, labels)


def _label(result: Result) -> str:
    if result.flagged:
        return f"{result.level} flagged"
    if result.reader_grade is not None:
        return f"{result.level} grade {result.reader_grade} (reader)"
    return f"{result.level} {result.deformity} {result.grade}" if result.grade else result.level


def study_notes(study: Study, cases: Sequence[MeasuredImage], shown: Collection[str]) -> list[str]:
    """What a reader of the results should know. shown: the stems of the images that have an overlay."""
    notes, rows, settings = [*study.notes], [case.row for case in cases], study.settings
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
        listed, asked = {key for row in study.rows for key in row.cells}, (*settings.keep, settings.by)
        notes += (
            f"No manifest has the column {n} any more." for n in asked if n and column_key(n) not in listed
        )
        notes += patient_notes(study.rows)
        notes += grading_notes(cases, study.layout, settings.grader, study.manifest.path)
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
