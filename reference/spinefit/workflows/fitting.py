"""Outline new images with a model, and add them to a study."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from spinefit.arguments import checks_arguments
from spinefit.batches import Runner, Skipped, usable
from spinefit.errors import InputError, prefix_errors
from spinefit.files.landmarks.labelme import picture_name, write_picture
from spinefit.files.landmarks.outlines import write_outlines
from spinefit.files.landmarks.records import Maker, Origin, State
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import model_digest, save_model
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import HIDDEN, is_illustration
from spinefit.files.tables.results import overlay_name
from spinefit.files.tables.rows import Row
from spinefit.layout import Facing, Layout
from spinefit.parallel import Progress, no_progress
from spinefit.results.tables import with_columns
from spinefit.results.updating import StudyResults, reserve_summaries, update_results
from spinefit.spine.fitting import check_can_fill
from spinefit.spine.model import SpineModel
from spinefit.studies.identity import is_worked_on
from spinefit.studies.notes import burned_in_notes, manifest_notes, some_of
from spinefit.studies.opening import with_rows
from spinefit.studies.owning import own_study, stage_study, with_layout, with_model
from spinefit.studies.settings import MODEL_NAME
from spinefit.studies.sources import Batch, with_clicks_beside
from spinefit.studies.study import OutlinedImage, Study
from spinefit.workflows.predicting import Predictor, cached_model
from spinefit.workflows.traces import staged_trace

FINISHED = "finished"  # in the hidden folder: fits that wait for the rest, and outlast a run that is killed

Outcomes = Mapping[str, OutlinedImage | Skipped]  # by stem


@checks_arguments
def fit(
    model: Path | str | SpineModel | None,
    data: Path | str,
    out: Path | str,
    *,
    centres: Path | str | None = None,
    fill: bool | None = None,
    facing: Facing | None = None,
    labelme: bool = False,
    pictures: bool = True,
    keep: Sequence[str] | None = None,
    by: str | None = None,
    trace: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> StudyResults:
    """Add images to the study `out`, outline them, and bring its tables up to date.

    No fit is repeated that would come out the same. A setting that is None stays as the study has it.

    model: a file, a loaded one, or None for the study's own or else the built-in one.
    data: a manifest, a folder or an image. centres: a CSV of image, level, x, y, or one image's centres.
    fill: fit every level in view, and take the clicks, even one, only as naming the levels.
    facing: "left" or "right", the side that the patients face. Else the model tells, if it can.
    labelme: also write <stem>.json, and list that in fits.csv, so that outlines can be corrected in labelme.
    keep, by: the manifest's columns to carry into patients.csv, and the one to split the shares by.
    trace: a folder for each step of each fit, as cases that `verify` can run.
    """
    out, batch = Path(out), Batch(Path(data), options, Path(centres) if centres else None, fill, facing)
    with ExitStack() as stack:
        stack.callback(cached_model.cache_clear)
        study, folder = stack.enter_context(own_study(out, batch))
        if isinstance(model, SpineModel):  # saved where workers on other machines can read it too
            scratch = stack.enter_context(TemporaryDirectory(dir=out / HIDDEN))
            save_model(saved := Path(scratch, MODEL_NAME), model)
            model = saved
        study, predictor = _choose_model(study, folder, model, bool(fill))
        study = with_columns(study, keep, by)
        rows, notes = _with_clicks([row for row in study.rows if row.stem in study.batch], study)
        traces = stack.enter_context(staged_trace(trace, notes, folder))
        predictor = replace(predictor, settings=study.settings, pictures=pictures, trace=traces)
        if labelme:
            folder.reserve((f"{row.stem}.json" for row in rows), keep_edited=True)
            folder.reserve(picture_name(out, row.stem, row.image) for row in rows)
        reserve_summaries(folder, study.rows, study.layout, pictures)

        runner, outcomes = Runner(jobs, executor, progress), study.read_each()
        kept = {row.stem: row.points for row in rows if row.points and _holds_work(row, outcomes[row.stem])}
        fitted = _fit_rows(folder, predictor, [row for row in rows if row.stem not in kept], outcomes, runner)
        images, skipped = usable([fitted.get(row.stem) or outcomes[row.stem] for row in rows])
        listed = _stage_for_labelme(folder, images, kept, study.layout, labelme, runner)
        study = with_rows(
            study, [replace(row, points=listed.get(row.stem, row.points)) for row in study.rows]
        )
        for image in images:
            outcomes[image.row.stem] = replace(image, row=replace(image.row, points=listed[image.row.stem]))
            study.ids.of(image.row.image, image.image_id)
        # A row that could not be fitted again keeps the outlines that it has.
        read = [outcomes[row.stem] for row in study.rows if row.stem in outcomes]
        stage_study(folder, study)
        results = update_results(folder, study, [*read, *map(Skipped, skipped)], pictures, runner)
        if labelme and not pictures:
            notes += burned_in_notes(
                image.row.name for image in images if image.geometry.header.burned_in_text
            )
        unclicked = [row.name for row in rows if not row.centres and row.stem not in kept]
        if unclicked and study.layout.is_spine and not cached_model(predictor.model, predictor.digest).chain:
            notes.append(
                f"This model cannot find the spine by itself, and there are no clicks for "
                f"{some_of(unclicked)}. Give --centres, or train with find_spine = true, as the presets do."
            )
    _forget_finished(out / HIDDEN / FINISHED, rows)
    notes += [*results.notes, *folder.notes]
    notes += (f"Kept {path}, which someone has changed." for path in folder.kept)
    cases = tuple(case for case in results.cases if case.row.stem in listed)
    return replace(results, cases=cases, kept=tuple(kept.values()), notes=tuple(notes))


def _choose_model(
    study: Study, folder: OutputFolder, given: Path | str | None, fill: bool
) -> tuple[Study, Predictor]:
    own = study.settings.model and folder.path / study.settings.model
    if not (given or own or study.settings.builtin_model) and any(
        not isinstance(image, Skipped) and image.outlines.origin == Origin("", Maker.FIT)
        for image in study.read_each().values()
    ):
        raise InputError(f"{folder.path}: an earlier release did not keep its model, so give that again")
    path = Path(given or own or BUILTIN_MODEL)
    with prefix_errors(path):
        model = cached_model(path.absolute(), digest := model_digest(path))
        check_can_fill(model, fill)
    if is_builtin := not (given or own):
        study = with_layout(study, model.layout, "the built-in model")
    else:
        study = with_model(study, folder, path, model)
    study = replace(study, settings=replace(study.settings, builtin_model=is_builtin))
    maker = Maker.DRAFT if is_builtin or study.settings.learnt_from else Maker.FIT
    return study, Predictor(path.absolute(), digest, maker, study.layout, study.settings)


def _with_clicks(rows: Sequence[Row], study: Study) -> tuple[list[Row], list[str]]:
    """Add the clicks that lie beside the images. Also returns notes on the input."""
    clicked, unused = with_clicks_beside(rows, study.layout, study.source_paths)
    notes = []
    if found := sum(new.centres != old.centres for new, old in zip(clicked, rows, strict=True)):
        notes.append(f"Images whose clicks come from the file beside them: {found}.")
    if unused:
        notes.append(
            f"Files beside the images that were not taken as clicks: {len(unused)}, such as {unused[0]}."
        )
    manifest = replace(study.manifest, rows=tuple(clicked))
    return clicked, [*notes, *manifest_notes(manifest, study.layout, reads_points=False)]


def _holds_work(row: Row, outcome: OutlinedImage | Skipped) -> bool:
    """A drawing that `import` or `review` copied into the folder is someone's work too."""
    records = () if isinstance(outcome, Skipped) else outcome.outlines.records.values()
    is_drawn = any(each.state is not State.PREDICTED for each in records)
    return is_drawn or bool(row.points and is_worked_on(row.points))


def _fit_rows(
    folder: OutputFolder, predictor: Predictor, rows: Sequence[Row], earlier: Outcomes, runner: Runner
) -> dict[str, OutlinedImage | Skipped]:
    """Each row's fit, by stem. Those that are new are staged."""
    fits: dict[str, OutlinedImage | Skipped] = {}
    for row in rows:
        image = earlier.get(row.stem)
        if isinstance(image, OutlinedImage) and predictor.has_fitted(image := replace(image, row=row)):
            fits[row.stem] = image
    finished = folder.path / HIDDEN / FINISHED
    tasks = [
        (replace(row, has_image=True, points=folder.path / f"{row.stem}.pts"),)
        for row in rows
        if row.stem not in fits
    ]
    outcomes = runner.each(partial(predictor.predict, finished), tasks, "Fitting")
    for (row,), outcome in zip(tasks, outcomes, strict=True):
        fits[row.stem] = outcome
        for name in (f"{row.stem}.pts", *[overlay_name(row.stem)] * predictor.pictures):
            if not isinstance(outcome, Skipped) and (finished / name).exists():
                folder.stage_copy(finished / name, name)
    return fits


def _forget_finished(finished: Path, rows: Sequence[Row]) -> None:
    """Those of another batch, whose run was killed too, still wait."""
    stems = {row.stem for row in rows}
    if all(path.stem in stems for path in finished.glob("*.pts")):
        shutil.rmtree(finished, ignore_errors=True)


def _stage_for_labelme(
    folder: OutputFolder,
    images: Sequence[OutlinedImage],
    kept: Mapping[str, Path],
    layout: Layout,
    wanted: bool,
    runner: Runner,
) -> dict[str, Path]:
    """Stage the files for labelme, or else remove an earlier run's. Returns what fits.csv lists, by stem."""
    listed, tasks = {}, []
    for image in images:
        stem = image.row.stem
        drawing, picture = folder.path / f"{stem}.json", picture_name(folder.path, stem, image.row.image)
        listed[stem] = kept.get(stem) or (drawing if wanted else folder.path / f"{stem}.pts")
        if kept.get(stem) == drawing:  # a script that reads the .pts file must see the work too
            write_outlines(folder.staging / f"{stem}.pts", image.outlines, layout, image.geometry)
        elif wanted and image.row.has_image:
            write_outlines(folder.staging / drawing.name, image.outlines, layout, image.geometry, picture)
            tasks.append((folder.staging / picture, image.row.image, image.geometry))
        elif drawing.exists():
            folder.remove([drawing.name, *[picture] * is_illustration(folder.path / picture)])
    runner.each(write_picture, tasks, "Writing pictures")
    return listed
