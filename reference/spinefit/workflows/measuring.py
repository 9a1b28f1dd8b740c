"""Morphometry of outlines that already exist: annotations, fits or corrected fits."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spinefit.batches import run_batch
from spinefit.errors import InputError, prefix_errors
from spinefit.files.images.fingerprints import file_fingerprint
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import read_entry
from spinefit.files.tables.manifests import read_manifest
from spinefit.files.tables.results import FITS, REPORT
from spinefit.files.tables.rows import Row, row_geometry, row_image, row_outlines
from spinefit.layout import Layout
from spinefit.measures.joints import joints_and_spans
from spinefit.measures.morphometry import Rule
from spinefit.parallel import Progress, no_progress
from spinefit.results.grades import Grader, MeasuredImage, OutlinedImage, check_and_measure, write_overlay
from spinefit.results.normals import choose_grading, grading_notes
from spinefit.results.tables import StudyTables, study_tables
from spinefit.results.writing import reserve_summaries, write_summaries
from spinefit.study.checks import repeated_pictures
from spinefit.study.notes import burned_in_notes, manifest_notes, some_of
from spinefit.workflows.job_arguments import checks_arguments


@dataclass(frozen=True)
class Measuring:
    """skipped: a line for each bad row. n_without_points: rows that have nothing to measure.

    tables: the rows of every table that was written. notes: what else it helps to know, a sentence each.
    """

    folder: Path
    cases: tuple[MeasuredImage, ...]
    skipped: tuple[str, ...]
    n_without_points: int
    report: Path | None
    tables: StudyTables
    notes: tuple[str, ...] = ()


@checks_arguments
def measure(
    data: Path | str,
    out: Path | str,
    model: Path | str | None = None,
    *,
    normals: Path | str | None = None,
    rule: Rule = "default",
    spans: Sequence[str] = (),
    layout: Path | str | None = None,
    pictures: bool = True,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Measuring:
    """Write results.csv, patients.csv, joints.csv, prevalence.csv, overlays and report.html to `out`.

    data: a manifest or a folder, which needs no images.
    model, normals: a model, or a manifest of outlines, whose normals replace the built-in ones of NHANES.
    rule: "default", "genant", "eastell" or "mccloskey". spans: such as "L1-L5", for joints.csv.

    Outlines that `fit` wrote keep their flags until they are corrected or accepted.
    A doubtful annotation is flagged with its cause.
    """
    data, out = Path(data), Path(out)
    manifest = read_manifest(data, images_optional=True)
    setup = choose_grading(data, layout, model, normals, rule, options)
    if not ((known := setup.layout) and known.is_spine):
        raise InputError(f"{data}: heights need a layout that names each vertebra's endplates; see --layout")
    rows = [row for row in manifest.rows if row.points or row.problem]
    if not rows:
        raise InputError(f"{data}: no image has points to measure; `spinefit fit` writes them, and {FITS}")
    with prefix_errors(data):
        joints_and_spans(known, spans)  # a wrong span is refused before any work
    with open_folder(out, [*manifest.inputs, *setup.inputs]) as folder:
        reserve_summaries(folder, rows, known, pictures)
        cases, skipped = measure_rows(rows, known, setup.grader, options, progress)
        notes = [*manifest_notes(manifest, known), *_repeat_notes(cases)]
        if pictures and any(case.row.has_image for case in cases):
            draw, tasks = partial(_draw, folder.staging, known), [(case,) for case in cases]
            cases, unreadable = run_batch(draw, tasks, "Drawing", jobs, executor, progress)
            skipped += unreadable
            notes += burned_in_notes(case.row.name for case in cases if case.geometry.burned_in_text)
        tables = study_tables(cases, known, spans, manifest.rows)
        grading = grading_notes(cases, known, setup.grader, data)
        write_summaries(folder, cases, tables, pictures, skipped, grading)
    n_without_points, report = len(manifest.rows) - len(rows), out / REPORT if pictures else None
    notes += [*grading, *folder.notes]
    return Measuring(out, tuple(cases), skipped, n_without_points, report, tables, tuple(notes))


def measure_rows(
    rows: Sequence[Row], layout: Layout, grader: Grader, options: ReadingOptions, progress: Progress
) -> tuple[list[MeasuredImage], tuple[str, ...]]:
    """Read, check and measure the rows' outlines. Also returns a line for each bad row."""
    read = partial(_read_row, layout, options)
    opened, skipped = run_batch(read, [(row,) for row in rows], "Measuring", 1, None, progress)
    return check_and_measure(opened, layout, grader), skipped


def _read_row(layout: Layout, options: ReadingOptions, row: Row) -> OutlinedImage:
    geometry = row_geometry(row, options)
    outlines = row_outlines(row, geometry, layout, options)
    image_id = file_fingerprint(row.image) if row.has_image else ""
    search_ms = read_entry(row.points or row.image).get("search_ms", {})
    return OutlinedImage(row, geometry, outlines, image_id, search_ms=search_ms)


def _repeat_notes(cases: Sequence[MeasuredImage]) -> Iterator[str]:
    """The heights on a repeated picture are right, so it is named but not flagged."""
    first: dict[str, int] = {}
    pairs = [
        (index, first.setdefault(case.image_id, index)) for index, case in enumerate(cases) if case.image_id
    ]
    rows = [case.row for case in cases]
    if repeats := list(repeated_pictures(rows, (pair for pair in pairs if pair[0] != pair[1]))):
        names = [f"{rows[later].name} as {rows[earlier].name}" for later, earlier in repeats]
        yield f"One picture is listed under several patients: {some_of(names)}."


def _draw(staging: Path, layout: Layout, case: MeasuredImage) -> MeasuredImage:
    if case.row.has_image:
        write_overlay(staging, case, row_image(case.row, case.geometry), layout)
    return case
