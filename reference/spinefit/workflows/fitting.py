"""Outline new images with a trained model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from spinefit.batches import run_batch
from spinefit.errors import InputError, prefix_errors
from spinefit.files.images.fingerprints import Fingerprint, fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.labelme import picture_name, write_picture
from spinefit.files.landmarks.layouts import LAYOUT_NAME, read_layout, write_layout
from spinefit.files.landmarks.outlines import Outlines, read_outlines, write_outlines
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.models.saving import load_model
from spinefit.files.options import DEFAULT_READING, PtsConvention, ReadingOptions
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, is_illustration, ownership
from spinefit.files.outputs.namesakes import SUFFIXES, edited_points, note_image
from spinefit.files.tables.manifests import Manifest, read_manifest, write_manifest
from spinefit.files.tables.results import FITS, REPORT
from spinefit.files.tables.rows import Row, row_centres, row_geometry, row_image
from spinefit.files.text import require_file
from spinefit.layout import Facing, Layout
from spinefit.parallel import Progress, no_progress
from spinefit.results.grades import Grader, MeasuredImage, OutlinedImage, check_and_measure, write_overlay
from spinefit.results.tables import StudyTables, study_tables
from spinefit.results.writing import reserve_summaries, write_summaries
from spinefit.spine.fitting import SpineFit, check_can_fill, fit_image
from spinefit.spine.model import SpineModel
from spinefit.study.clicks import with_centres, with_clicks_beside
from spinefit.study.notes import burned_in_notes, manifest_notes, some_of
from spinefit.workflows.job_arguments import checks_arguments
from spinefit.workflows.traces import staged_trace


@dataclass(frozen=True)
class Fitting:
    """skipped: a line for each bad row. kept: corrected files, which were measured and not replaced.

    tables: the rows of every table that was written. notes: what else it helps to know, a sentence each.
    """

    folder: Path
    cases: tuple[MeasuredImage, ...]
    skipped: tuple[str, ...]
    kept: tuple[Path, ...]
    report: Path | None
    tables: StudyTables
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Job:
    """What all rows share. A worker reads the model itself, once: it is too large to send with each row."""

    model: Path
    model_version: tuple[int, int]
    out: Path
    staging: Path
    options: ReadingOptions
    labelme: bool
    pictures: bool
    trace: Path | None
    fill: bool
    facing: Facing | None


@checks_arguments
def fit(
    model: Path | str,
    data: Path | str,
    out: Path | str,
    *,
    centres: Path | str | None = None,
    fill: bool = False,
    facing: Facing | None = None,
    labelme: bool = False,
    pictures: bool = True,
    trace: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Fitting:
    """Write <stem>.pts, fits.csv, overlays, report.html and the tables of `measure` to `out`.

    data: a manifest, a folder or an image. centres: a CSV of image, level, x, y, or one image's centres.
    fill: fit every level in view, and take the clicks, even one, only as naming the levels.
    facing: "left" or "right", the side that the patients face. Else the model tells, if it can.
    labelme: also write <stem>.json, and list that in fits.csv, so that outlines can be corrected in labelme.
    trace: a folder for each step of each fit, as cases that `verify` can run.
    """
    model, out, centres_file = Path(model), Path(out), Path(centres) if centres else None
    version = _version(model)
    with _opened(model.absolute(), version) as opened:
        layout, manifest = opened.layout, read_manifest(Path(data))
        with prefix_errors(model):
            check_can_fill(opened, fill)
        inputs = manifest.inputs
        manifest, notes = _with_clicks(manifest, centres_file, layout)
        rows = manifest.rows
        with (
            open_folder(out, [model, *inputs, *manifest.inputs, centres_file]) as folder,
            staged_trace(trace, notes, folder) as traces,
        ):
            _reserve(folder, rows, layout, labelme, pictures)
            edited = [edited_points(out, row, options) for row in rows]
            job = _Job(
                model.absolute(),
                version,
                out,
                folder.staging,
                options,
                labelme,
                pictures,
                traces,
                fill,
                facing,
            )
            tasks = list(zip(rows, edited, strict=True))
            cases, skipped = run_batch(partial(_fit_row, job), tasks, "Fitting", jobs, executor, progress)
            _write_lists(folder, cases, layout, options)
            tables = study_tables(cases, layout, listed=rows)
            write_summaries(folder, cases, tables, pictures, skipped)
    kept = tuple(path for files in edited for path in files)
    unclicked = [row.name for row, files in zip(rows, edited, strict=True) if not (row.centres or files)]
    if unclicked and layout.is_spine and not opened.chain:
        notes.append(
            f"This model cannot find the spine by itself, and there are no clicks for {some_of(unclicked)}. "
            "Give --centres, or train with find_spine = true, as default and fast do."
        )
    if pictures or labelme:
        notes += burned_in_notes(case.row.name for case in cases if case.geometry.burned_in_text)
    notes += [*folder.notes, *(f"Kept {path}, which someone has changed." for path in folder.kept)]
    return Fitting(out, tuple(cases), skipped, kept, out / REPORT if pictures else None, tables, tuple(notes))


def _with_clicks(manifest: Manifest, centres: Path | None, layout: Layout) -> tuple[Manifest, list[str]]:
    """Add the clicks of `--centres`, or else those beside the images. Also returns notes on the input."""
    notes = []
    if centres:
        manifest = with_centres(manifest, centres)
    else:
        rows, unused = with_clicks_beside(manifest.rows, layout, manifest.path)
        if found := sum(new.centres != old.centres for new, old in zip(rows, manifest.rows, strict=True)):
            notes.append(f"Images whose clicks come from the file beside them: {found}.")
        if unused:
            notes.append(
                f"Files beside the images that were not taken as clicks: {len(unused)}, such as {unused[0]}."
            )
        manifest = replace(manifest, rows=tuple(rows))
    return manifest, [*notes, *manifest_notes(manifest, layout, reads_points=False)]


def _reserve(
    folder: OutputFolder, rows: Sequence[Row], layout: Layout, labelme: bool, pictures: bool
) -> None:
    suffixes = SUFFIXES if labelme else SUFFIXES[:1]
    folder.reserve((f"{row.stem}{suffix}" for row in rows for suffix in suffixes), keep_edited=True)
    folder.reserve([FITS, *(picture_name(folder.path, row.stem, row.image) for row in rows if labelme)])
    reserve_summaries(folder, rows, layout, pictures)
    # fits.csv is read with the layout beside it.
    if (beside := folder.path / LAYOUT_NAME).exists() and read_layout(beside) != layout:
        raise InputError(f"{beside}: this is not the model's layout; choose another --out")


def _fit_row(job: _Job, row: Row, edited: Sequence[Path]) -> MeasuredImage:
    """edited: the row's points file that holds someone's work, if any. It is measured in place of a fit."""
    if len(edited) > 1:
        raise InputError(f"{row.where}: both {edited[0]} and {edited[1]} are edited; remove one")
    model = _load(job.model, job.model_version)
    layout, geometry = model.layout, row_geometry(row, job.options)
    centres, image = row_centres(row, geometry, layout, job.options), row_image(row, geometry)
    made_on, search_ms = fingerprint(row.image, image), {}
    with prefix_errors(row.where):
        if edited:
            outlines = replace(read_outlines(edited[0], geometry, layout, job.options), image=made_on)
        else:
            fitted = fit_image(
                model,
                image,
                centres,
                geometry.spacing_mm,
                _tracer(job, row, model),
                fill=job.fill,
                facing=job.facing,
            )
            search_ms = {level.name: level.search_ms for level in fitted.levels}
            outlines = as_saved(fitted, geometry, made_on)
    points_file = _write_points(job, row, outlines, layout, geometry, edited)
    listed = replace(row, points=points_file, rival_points=None)
    if not edited:  # in the ledger, since a time would make the points file differ from run to run
        add_to_entry(job.staging / points_file.name, search_ms=search_ms)
    outlined = OutlinedImage(listed, geometry, outlines, made_on.file, search_ms=search_ms)
    (case,) = check_and_measure([outlined], layout, Grader.of_model(model))
    if job.pictures:
        write_overlay(job.staging, case, image, layout, centres)
    return case


def _tracer(job: _Job, row: Row, model: SpineModel) -> Callable[..., None] | None:
    if not job.trace:
        return None
    from spinefit.conformance.tracing import write_search  # loads every operation, so only on demand

    return partial(write_search, job.trace, row.stem, model)


def as_saved(fitted: SpineFit, geometry: Geometry, image: Fingerprint) -> Outlines:
    """Rounded as in the file, so that `measure` will give exactly the same numbers."""
    records = {
        level.name: VertebraRecord(
            State.PREDICTED, level.cause, round(level.expected_error, 4), name_flag=level.name_cause
        )
        for level in fitted.levels
    }
    return Outlines(geometry.to_square(geometry.to_file(fitted.points).round(4)), records, image)


def _write_points(
    job: _Job, row: Row, outlines: Outlines, layout: Layout, geometry: Geometry, edited: Sequence[Path]
) -> Path:
    """Stage the files that are not edited. Returns the one that fits.csv is to list."""
    pictures = {".pts": ""}
    if job.labelme:
        pictures[".json"] = picture_name(job.out, row.stem, row.image)
        write_picture(job.staging / pictures[".json"], row.image, geometry)
    for suffix, picture in pictures.items():
        if job.out / (name := f"{row.stem}{suffix}") not in edited:
            write_outlines(job.staging / name, outlines, layout, geometry, picture)
            note_image(job.staging / name, row.image)
    return edited[0] if edited else job.out / name


def _write_lists(
    folder: OutputFolder, cases: Sequence[MeasuredImage], layout: Layout, options: ReadingOptions
) -> None:
    """fits.csv, and the layout that it is read with."""
    if layout.is_spine and not (folder.path / LAYOUT_NAME).exists():
        write_layout(folder.staging / LAYOUT_NAME, layout)
    rows = [as_listed(case.row, options) for case in cases]
    write_manifest(folder.staging / FITS, rows, layout.names, folder.path)
    # An earlier run's file for labelme would still show the earlier fit.
    for row in rows:
        if ownership(drawing := folder.path / f"{row.stem}.json") is Ownership.OURS:
            picture = folder.path / picture_name(folder.path, row.stem, row.image)
            folder.remove([drawing.name, picture.name] if is_illustration(picture) else [drawing.name])


def as_listed(row: Row, options: ReadingOptions) -> Row:
    """The row for fits.csv, which must mean the same when it is read with no options."""
    return replace(
        row,
        centres=row.centres if options.pts == PtsConvention.VXL else None,
        spacing_mm=options.sides_mm or row.spacing_mm,
    )


def _version(path: Path) -> tuple[int, int]:
    require_file(path)
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=1)
def _load(path: Path, version: tuple[int, int]) -> SpineModel:
    if _version(path) != version:
        raise InputError(f"{path}: the model was replaced while in use")
    return load_model(path)


@contextmanager
def _opened(path: Path, version: tuple[int, int]) -> Iterator[SpineModel]:
    try:
        yield _load(path, version)
    finally:
        _load.cache_clear()
