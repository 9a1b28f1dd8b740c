"""From the command's arguments to a running session: which images, which layout and which model."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.clips.frames import open_frames
from spinefit.files.images.reading import read_header
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, read_layout, write_layout
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.tracks import TRACK_FILE
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest, read_manifest
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import row_geometry, row_outlines
from spinefit.layout import Layout
from spinefit.parallel import Progress
from spinefit.results.grades import Grader
from spinefit.results.writing import reserve_summaries
from spinefit.reviewing import method
from spinefit.reviewing.clip import ANNOTATIONS, Clip, ClipContext
from spinefit.reviewing.models import MODEL_NAME, LoadedModel, Models, TrainingOptions, open_model
from spinefit.reviewing.resuming import keep_options, with_earlier_options
from spinefit.reviewing.saving import SharedFolder, points_file
from spinefit.reviewing.session import Session
from spinefit.reviewing.study import ImageStudy
from spinefit.reviewing.tasks import StudyContext
from spinefit.study.clicks import with_clicks_beside
from spinefit.study.notes import manifest_notes


@dataclass(frozen=True)
class Plan:
    """What is to be reviewed. layout: None until the reader has chosen one on the page.

    manifest: lists a clip as one image, or its frames. scratch: a temporary folder.
    """

    manifest: Manifest
    out: Path
    layout: Layout | None
    model: LoadedModel | None
    is_clip: bool
    frames: str | None
    training: TrainingOptions
    scratch: Path
    progress: Progress


def make_plan(
    data: Path,
    out: Path,
    model: Path | None,
    layout: Path | None,
    clip: bool,
    frames: str | None,
    training: TrainingOptions,
    scratch: Path,
    progress: Progress,
) -> Plan:
    """Raises for all that can be found wrong before the reader has chosen a layout."""
    is_table = data.suffix.lower() in TABLE_SUFFIXES
    if data.is_dir() and (data / TRACK_FILE).exists():
        raise InputError(f"{data}: these are a clip's results; give the clip, and this folder as --out")
    manifest = read_manifest(data / FITS if (data / FITS).is_file() else data)
    resumes_clip = ownership(out / ANNOTATIONS / LAYOUT_NAME) is Ownership.OURS or (out / TRACK_FILE).exists()
    clip = (
        clip
        or bool(frames)
        or resumes_clip
        or (data.is_file() and not is_table and read_header(data).n_frames > 1)
    )
    if clip and (is_table or manifest.path != data or (out / FITS).exists()):
        raise InputError(f"{out}: a clip and still images cannot share a folder, and a table is no clip")
    home = out / ANNOTATIONS if clip else out
    training = replace(training, options=with_earlier_options(training.options, home))
    if not model and (home / MODEL_NAME).exists():
        model = home / MODEL_NAME
    loaded = open_model(model, scratch) if model else None
    candidates = {
        "--layout" if layout else str(data): find_layout(manifest.path, layout),
        str(model): loaded and loaded.model.layout,
        **{str(path): read_layout(path) for path in {out / LAYOUT_NAME, home / LAYOUT_NAME} if path.exists()},
    }
    known = {where: each for where, each in candidates.items() if each}
    if len(set(known.values())) > 1:
        raise InputError(f"these have different layouts, but must have the same: {', '.join(known)}")
    chosen = next(iter(known.values()), None) or (None if clip else _layout_of_points(manifest, training))
    return Plan(manifest, out, chosen, loaded, clip, frames, training, scratch, progress)


def _layout_of_points(manifest: Manifest, training: TrainingOptions) -> Layout | None:
    """Points that are listed with no layout are one object, as for every command."""
    if manifest.path.is_dir() or not (row := next((row for row in manifest.rows if row.points), None)):
        return None
    return Layout.single_object(
        len(row_outlines(row, row_geometry(row, training.options), None, training.options).points)
    )


def open_session(plan: Plan, layout: Layout) -> AbstractContextManager[Session]:
    """Own the folder and keep it up to date. When the block ends well, what is behind is finished first."""
    return (_clip_session if plan.is_clip else _study_session)(plan, layout)


@contextmanager
def _study_session(plan: Plan, layout: Layout) -> Iterator[Session]:
    manifest, out = _with_clicks(plan.manifest, layout), plan.out
    for row in manifest.rows:
        if ownership(drawn := points_file(out, row).with_suffix(".json")) is Ownership.EDITED:
            raise InputError(f"{drawn} was corrected in labelme; to go on from it, choose another --out")
    with _shared_folder(out, _endangered_inputs(manifest, out)) as shared:
        folder = shared.folder
        folder.reserve((points_file(out, row).name for row in manifest.rows), keep_edited=True)
        folder.reserve([FITS], keep_edited=manifest.path.resolve() == (out / FITS).resolve())
        reserve_summaries(folder, manifest.rows, layout, pictures=True)
        models = _start(shared, layout, plan)
        # A model of a few images has poor normals, and grades must not change each time that one is trained.
        given = models.current if models.current and models.current.n_checked is None else None
        grader = Grader.of_model(given.model) if given else Grader()
        context = StudyContext(manifest.path, out, layout, grader, plan.training.options)
        notes = list(manifest_notes(manifest, layout, reads_points=False))
        study = ImageStudy(manifest.rows, context, shared, models, notes)
        learn = partial(models.keep_learning, study.checked, study.wake, layout, plan.training, plan.scratch)
        updater, learner = _in_background(study.keep_up), _in_background(learn)
        try:
            yield Session(study, layout, shared, models, grader)
        finally:
            models.stop()
            study.finish()
            learner.join()
        n_behind = study.n_behind
        while updater.is_alive():
            updater.join(0.5)
            if updater.is_alive() and n_behind:
                plan.progress("Finishing", max(n_behind - study.n_behind, 0), n_behind)


@contextmanager
def _clip_session(plan: Plan, layout: Layout) -> Iterator[Session]:
    source, options = plan.manifest.path, plan.training.options
    frames = open_frames(source, plan.frames, options)
    if source.is_dir() and plan.out.resolve() == source.resolve():
        raise InputError(f"{plan.out}: results in this folder would pass for frames; choose another --out")
    with _shared_folder(plan.out / ANNOTATIONS, frames.files) as shared:
        models = _start(shared, layout, plan)
        clip = Clip(frames, ClipContext(source, plan.frames, plan.out, layout, options), shared)
        updater = _in_background(clip.keep_up)
        try:
            yield Session(clip, layout, shared, models, Grader())
        finally:
            clip.finish()
        while updater.is_alive():
            updater.join(0.5)


@contextmanager
def _shared_folder(path: Path, inputs: Sequence[Path]) -> Iterator[SharedFolder]:
    with open_folder(path, inputs) as folder, closing(SharedFolder(folder)) as shared:
        yield shared


def _start(shared: SharedFolder, layout: Layout, plan: Plan) -> Models:
    """Put the layout, the model and the options in the folder."""
    models = Models(model := plan.model, shared)
    models.keep_given()
    keep_options(plan.training.options, shared)
    if layout.is_spine and not (shared.path / LAYOUT_NAME).exists():
        with shared.saving() as folder:
            write_layout(folder.staging / LAYOUT_NAME, layout)
    if model:
        _in_background(partial(method.unpack, model.model))
    return models


def _with_clicks(manifest: Manifest, layout: Layout) -> Manifest:
    """A file beside an image may hold clicks rather than outlines, as for `fit`."""
    rows, is_listed = list(manifest.rows), manifest.path.suffix.lower() in TABLE_SUFFIXES
    # A folder's rows already name any such file as their points, whereas a manifest means what it lists.
    unsure = [index for index, row in enumerate(rows) if bool(row.points) != is_listed]
    clicked, _ = with_clicks_beside([rows[index] for index in unsure], layout, manifest.path)
    for index, row in zip(unsure, clicked, strict=True):
        rows[index] = replace(row, points=None) if row.points == row.centres else row
    return replace(manifest, rows=tuple(rows))


def _endangered_inputs(manifest: Manifest, out: Path) -> list[Path]:
    """Those that may lie in the folder, but for its own manifest and points, which are reviewed in place."""
    own, real = {FITS, *(points_file(out, row).name for row in manifest.rows)}, cache(Path.resolve)
    return [
        path
        for path in manifest.inputs
        if (real(path.parent).is_relative_to(real(out)) or path.is_symlink())
        and not (
            path.name in own and real(path.parent) == real(out) and ownership(path) is not Ownership.FOREIGN
        )
    ]


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
