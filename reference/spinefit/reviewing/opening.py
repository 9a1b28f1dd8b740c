"""From the command's arguments to a running session: which images, which layout and which model."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from spinefit.batches import Runner, Skipped
from spinefit.editing.renaming import shared_levels
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.reading import read_header
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, read_layout, write_layout
from spinefit.files.landmarks.outlines import read_record, write_outlines
from spinefit.files.landmarks.records import Maker, Origin
from spinefit.files.landmarks.tracks import TRACK_FILE
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import load_model
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.ledger import Ownership, file_digest, ownership
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.parallel import Progress
from spinefit.results.updating import TABLES, reserve_summaries
from spinefit.reviewing.clip import Clip
from spinefit.reviewing.levels import change_layout, converted_files
from spinefit.reviewing.models import LoadedModel, Models, TrainingOptions, open_model, unpack
from spinefit.reviewing.saving import SharedFolder, points_file
from spinefit.reviewing.session import Session
from spinefit.reviewing.stills import Stills
from spinefit.studies.identity import is_worked_on
from spinefit.studies.notes import manifest_notes
from spinefit.studies.opening import Batch, open_study, stored_settings, study_folder, with_rows
from spinefit.studies.owning import keep_model, own_study, stage_study, with_layout, with_model
from spinefit.studies.settings import MODEL_NAME, Grader
from spinefit.studies.sources import with_clicks_beside
from spinefit.studies.study import Study
from spinefit.workflows.track_settings import DRAWINGS, holds_clip, open_clip, settings_for, write_settings


@dataclass(frozen=True)
class ReviewPlan:
    """What is to be reviewed. layout: None until the reader has chosen one on the page.

    model_file: the one that the user gave, or else the folder's own. scratch: a temporary folder.
    listed_layout: that of the points which the data lists, if it is known.
    builtin: the built-in model outlines the images while there is no other.
    """

    data: Path
    out: Path
    layout: Layout | None
    model_file: Path | None
    model: LoadedModel | None
    is_clip: bool
    frames: str | None
    fps: float | None
    training: TrainingOptions
    scratch: Path
    progress: Progress
    listed_layout: Layout | None
    builtin: bool

    @cached_property
    def manifest(self) -> Manifest:
        """It lists a clip as one image, or its frames."""
        return open_study(self.data).manifest


def make_plan(
    data: Path,
    out: Path,
    model: Path | None,
    layout: Path | None,
    clip: bool,
    frames: str | None,
    fps: float | None,
    training: TrainingOptions,
    scratch: Path,
    progress: Progress,
) -> ReviewPlan:
    """Raises for all that can be found wrong before the reader has chosen a layout."""
    is_table = data.suffix.lower() in TABLE_SUFFIXES or bool(study_folder(data))
    if data.is_dir() and (data / TRACK_FILE).exists():
        raise InputError(f"{data}: these are a clip's results; give the clip, and this folder as --out")
    resumes_clip = ownership(out / DRAWINGS / LAYOUT_NAME) is Ownership.OURS or (out / TRACK_FILE).exists()
    clip = (
        clip
        or bool(frames or fps)
        or resumes_clip
        or (data.is_file() and not is_table and read_header(data).n_frames > 1)
    )
    if clip and (is_table or study_folder(out)):
        raise InputError(f"{out}: a clip and still images cannot share a folder, and a table is no clip")
    home, settings = out / DRAWINGS if clip else out, stored_settings(out)
    if not model and (home / (settings.model or MODEL_NAME)).exists():
        model = home / (settings.model or MODEL_NAME)
    loaded = open_model(model, scratch) if model else None
    if loaded and loaded.digest == settings.model_digest and settings.learnt_from:
        loaded = replace(loaded, n_checked=settings.learnt_from)  # it goes on learning in its own folder
    named = find_layout(data, layout)
    own = next((read_layout(path) for path in (home / LAYOUT_NAME, out / LAYOUT_NAME) if path.exists()), None)
    chosen, builtin = own or named or (loaded.model.layout if loaded else None), settings.builtin_model
    if not own and (source := study_folder(data)):
        builtin = stored_settings(source).builtin_model
    if own and named and not _has_all(own, named):
        if clip or not _has_all(named, own):
            raise InputError(
                f"{layout or data} and {out} have different layouts, and neither adds to the other"
            )
        chosen = named
    if not chosen:
        listed = open_study(data, options=training.options)
        _refuse_if_offline(listed)
        if not clip and not any(row.points or row.centres for row in listed.rows):
            chosen, builtin = load_model(BUILTIN_MODEL).layout, True
        elif not clip and not listed.manifest.path.is_dir() and any(row.points for row in listed.rows):
            chosen = (
                listed.layout
            )  # points that are listed with no layout are one object, as for every command
    plan = ReviewPlan(
        data, out, chosen, model, loaded, clip, frames, fps, training, scratch, progress, named, builtin
    )
    if chosen:
        check_layout(plan, chosen)
    return plan


def check_layout(plan: ReviewPlan, layout: Layout) -> None:
    """Raise unless the model and all the work in the study can be kept with this layout."""
    if plan.model and not shared_levels(plan.model.model.layout, layout)[0]:
        raise InputError(f"{plan.model_file} and the study have different layouts")
    if not plan.is_clip and find_layout(plan.out) != layout:
        list(converted_files(plan.out, layout))


def _has_all(layout: Layout, part: Layout) -> bool:
    return len(shared_levels(layout, part)[0]) == len(part.vertebrae)


def _refuse_if_offline(study: Study) -> None:
    rows = [*study.batch.values()] or study.rows
    if not any(row.image.exists() for row in rows):
        raise InputError(
            f"{rows[0].image}: neither this image nor any other is found; is their drive offline?"
        )


def open_session(plan: ReviewPlan, layout: Layout) -> AbstractContextManager[Session]:
    """Own the folder and keep it up to date. When the block ends well, what is behind is finished first."""
    return (_clip_session if plan.is_clip else _study_session)(plan, layout)


@contextmanager
def _study_session(plan: ReviewPlan, layout: Layout) -> Iterator[Session]:
    batch = Batch(plan.data, plan.training.options)
    drops_builtin = study_folder(plan.out) and stored_settings(plan.out).builtin_model and not plan.builtin
    if drops_builtin or (study_folder(plan.out) and find_layout(plan.out) not in (None, layout)):
        change_layout(plan.out, layout)
    with (
        own_study(plan.out, batch, TABLES, _refuse_if_offline) as (study, folder),
        closing(SharedFolder(folder)) as shared,
    ):
        for row in study.rows:
            if row.rival_points or (row.points and row.points.suffix == ".json" and is_worked_on(row.points)):
                raise InputError(
                    f"{row.points} was corrected in labelme; to go on from it, choose another --out"
                )
        study = with_layout(study, layout, plan.data)
        reserve_summaries(folder, study.rows, layout, pictures=True)
        if plan.model and plan.model_file:
            study = with_model(study, folder, plan.model_file, plan.model.model)
        study = replace(study, settings=replace(study.settings, builtin_model=plan.builtin))
        stage_study(folder, study)
        study = _with_listed_points(study, folder, plan.listed_layout or layout, plan.progress)
        folder.commit()
        models = _start(shared, plan)
        notes = list(manifest_notes(study.manifest, layout, reads_points=False))
        stills = Stills(study, shared, models, notes)
        learn = partial(
            models.keep_learning, stills.checked, stills.wake, layout, plan.training, plan.scratch
        )
        updater, learner = _in_background(stills.run_updates), _in_background(learn)
        try:
            yield Session(stills, layout, shared, models, study.settings.grader)
        finally:
            models.stop()
            stills.finish()
            learner.join()
        n_behind = 0
        while updater.is_alive():
            updater.join(0.5)
            if updater.is_alive() and (n_behind := max(n_behind, stills.n_undrawn)):
                plan.progress("Finishing", n_behind - stills.n_undrawn, n_behind)


@contextmanager
def _clip_session(plan: ReviewPlan, layout: Layout) -> Iterator[Session]:
    source = plan.data
    if not holds_clip(
        plan.out, source
    ):  # `track` may replace another clip's results, but the page would show them
        raise InputError(f"{plan.out} holds outlines of another clip; choose another --out")
    settings = settings_for(source, plan.out, plan.training.options, frames=plan.frames, fps=plan.fps)
    frames = open_clip(settings)
    if source.is_dir() and plan.out.resolve() == source.resolve():
        raise InputError(f"{plan.out}: results in this folder would pass for frames; choose another --out")
    with open_folder(plan.out / DRAWINGS, frames.files) as folder, closing(SharedFolder(folder)) as shared:
        if plan.model_file:
            keep_model(folder, plan.model_file)
        if layout.is_spine and not (folder.path / LAYOUT_NAME).exists():
            write_layout(folder.staging / LAYOUT_NAME, layout)
        folder.commit()
        write_settings(plan.out, plan.out, settings)
        models = _start(shared, plan)
        clip = Clip(frames, settings, layout, shared)
        updater = _in_background(clip.run_updates)
        try:
            yield Session(clip, layout, shared, models, Grader())
        finally:
            clip.finish()
        while updater.is_alive():
            updater.join(0.5)


def _start(shared: SharedFolder, plan: ReviewPlan) -> Models:
    model = plan.model or (open_model(BUILTIN_MODEL, plan.scratch, 0) if plan.builtin else None)
    if model:
        _in_background(partial(unpack, model.model))
    return Models(model, shared)


def _with_listed_points(study: Study, folder: OutputFolder, layout: Layout, progress: Progress) -> Study:
    """Stage a copy of the points that the data lists, unless the study has better. A bad one is a bad row."""
    digest = cache(lambda path: file_digest(path)[:16])  # one file may hold the points of all
    tasks, as_listed = [], replace(study, named_layout=layout)
    for row in study.rows:
        if not (listed := study.batch.get(row.stem)) or not listed.points or row.problem:
            continue
        if row.points and (is_worked_on(row.points) or not _is_outdated(row.points, digest(listed.points))):
            continue
        # A file beside an image may hold clicks rather than outlines, as for `fit`.
        if (
            listed.cells
            or with_clicks_beside([listed], layout, study.source_paths)[0][0].centres != listed.points
        ):
            tasks.append((replace(row, points=listed.points, rival_points=listed.rival_points),))

    def copy(row: Row) -> None:
        image = as_listed.read(replace(row, has_image=True))
        made_on = image.outlines.image if image.outlines.image.file else Fingerprint(image.image_id)
        origin = Origin(image.outlines.origin.model, Maker.COPY, digest(row.points))
        outlines = replace(image.outlines, image=made_on, origin=origin)
        if layout != study.layout:
            outlines = replace(outlines.in_layout(study.layout, layout), editing={})
        write_outlines(points_file(folder.staging, row), outlines, study.layout, image.geometry)

    outcomes = zip(tasks, Runner(progress=progress).each(copy, tasks, "Copying points"), strict=True)
    problems = {row.stem: each.problem for (row,), each in outcomes if isinstance(each, Skipped)}
    return with_rows(
        study,
        [replace(row, problem=problems[row.stem]) if row.stem in problems else row for row in study.rows],
    )


def _is_outdated(own: Path, listed_digest: str) -> bool:
    """Whether an untouched file is a draft, or a copy of another version of the listed points."""
    origin = stored.origin if (stored := read_record(own)) else Origin()
    return origin.maker is Maker.DRAFT or (origin.maker is Maker.COPY and origin.inputs != listed_digest)


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
