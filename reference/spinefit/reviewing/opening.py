"""From the command's arguments to a running session: which images, which layout and which model."""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spinefit.editing.renaming import shared_levels
from spinefit.errors import InputError
from spinefit.files.clips.frames import open_frames
from spinefit.files.images.reading import read_header
from spinefit.files.landmarks.layouts import LAYOUT_NAME, SPINE, find_layout, read_layout, write_layout
from spinefit.files.landmarks.tracks import TRACK_FILE
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import load_model, model_digest
from spinefit.files.options import ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import Ownership, digest_of, ownership
from spinefit.files.tables.manifests import TABLE_SUFFIXES
from spinefit.layout import Layout
from spinefit.parallel import Progress
from spinefit.report.overlay import encode_jpeg, grey_picture, viewport_around
from spinefit.results.updating import reserve_summaries
from spinefit.reviewing.converting import stage_layout
from spinefit.reviewing.models import LoadedModel, Models, open_model
from spinefit.reviewing.saving import SharedFolder
from spinefit.reviewing.session import Session
from spinefit.reviewing.stills import Stills
from spinefit.reviewing.views import Plain, images_view
from spinefit.studies.identity import ImageIds, is_worked_on
from spinefit.studies.opening import open_study, stored_settings, study_folder
from spinefit.studies.owning import keep_model, own_study, stage_study, with_model
from spinefit.studies.settings import MODEL_NAME, Grader
from spinefit.studies.sources import Batch
from spinefit.studies.study import Study
from spinefit.workflows import track_settings
from spinefit.workflows.track_settings import DRAWINGS, settings_for

if TYPE_CHECKING:
    from spinefit.reviewing.clip import Clip

SAMPLE_SIZE = 900


@dataclass(frozen=True)
class ReviewPlan:
    """The arguments of `review`. layout_option: its `layout`.

    training: the options of `train`. scratch: a temporary folder.
    builtin: the built-in model outlines the images while there is no other.
    """

    data: Path
    out: Path
    model: Path | None
    layout_option: Path | str | None
    is_clip: bool
    frames: str | None
    fps: float | None
    options: ReadingOptions
    training: Mapping[str, Any]
    scratch: Path
    progress: Progress
    builtin: bool = False

    @property
    def home(self) -> Path:
        """The folder of the reader's outlines."""
        return self.out / DRAWINGS if self.is_clip else self.out

    @property
    def model_file(self) -> Path | None:
        """The one that the user gave, or else the folder's own."""
        own = self.home / (stored_settings(self.out).model or MODEL_NAME)
        return self.model or (own if own.exists() else None)

    @cached_property
    def layout(self) -> Layout | None:
        """The one that the option or the data gives."""
        return find_layout(self.data, Path(self.layout_option) if self.layout_option else None)

    @cached_property
    def listed(self) -> Study:
        """The data by itself, which lists a clip as one image, or its frames."""
        return open_study(self.data, options=self.options)


class Lifecycle:
    """One run of the review: it waits for a layout if need be, holds the session, and ends.

    run: names the session, so that a page can tell when its own has ended. The events are set in this order:
    finishing: the reader is done. finished: the folder is up to date. answered: the page has been told so.
    """

    def __init__(self, plan: ReviewPlan, reader: str) -> None:
        self.plan, self.reader, self.run = replace(plan, is_clip=_is_clip(plan)), reader, ""
        self.identifier = digest_of(str(plan.out.resolve()), plan.frames)  # the same in every run
        self.session: Session | None = None
        self.finishing, self.finished, self.answered = (threading.Event() for _ in range(3))
        self.stack, self._choosing = ExitStack(), threading.Lock()

    def begin(self) -> None:
        """Start the session, unless the reader must first choose a layout."""
        plan = self.plan
        # Until a clip has drawings, its levels are those of its last track.
        folders = (plan.home, plan.out) if any(plan.home.glob("*.pts")) else (plan.out, plan.home)
        paths = [folder / LAYOUT_NAME for folder in folders]
        own = next((read_layout(path) for path in paths if path.exists()), None)
        builtin = stored_settings(plan.out if own else study_folder(plan.data) or plan.out).builtin_model
        layout = own or plan.layout
        # `track --model` heeds no layout.toml beside the frames, so neither may a review of its folder.
        is_by_model = not plan.layout_option and track_settings.read_settings(plan.out).model
        if own and plan.layout and not _has_all(own, plan.layout) and not is_by_model:
            if plan.is_clip or not _has_all(plan.layout, own):
                raise InputError(f"{plan.out} and the data or --layout have different layouts")
            layout = plan.layout  # it adds levels
        if not (layout or plan.model_file):
            _refuse_if_offline(listed := plan.listed)
            if not plan.is_clip and not any(row.points or row.centres for row in listed.rows):
                builtin = True
            elif not plan.is_clip and not plan.data.is_dir() and any(row.points for row in listed.rows):
                layout = listed.layout  # points with no layout are one object, as for every command
        model = _model_for(plan := replace(plan, builtin=builtin))
        if layout := layout or (model.model.layout if model else None):
            self._start(plan, layout, model)

    def choose(self, layout: Layout, as_clip: bool, builtin: bool) -> None:
        """Start with the levels that the reader has chosen on the page, or start again with them."""
        with self._choosing:
            plan = replace(self.plan, is_clip=self.plan.is_clip or as_clip, builtin=builtin)
            if self.session and plan.is_clip:
                raise InputError("A clip keeps its levels. For others, choose another --out.")
            self.stack.close()
            try:
                self._start(plan, layout, _model_for(plan))
            except (InputError, OSError):
                if self.session:
                    self._start(self.plan, self.session.layout, _model_for(self.plan))
                raise

    def describe(self) -> Plain:
        """What the page starts from."""
        plan = self.plan
        about: Plain = {"id": self.identifier, "run": self.run, "reader": self.reader, "spine": SPINE}
        about |= {"out": str(plan.out), "title": plan.data.resolve().name}
        kind = {"isClip": plan.is_clip, "builtin": plan.builtin, "hasModel": bool(plan.model_file)}
        if self.session:
            with suppress(InputError):  # the page is told when it asks again
                about["overview"] = self.session.source.overview()
            return about | kind | images_view(self.session.source.rows, self.session.layout)
        count = len(plan.listed.rows)
        may_be_clip = plan.data.is_dir() and not plan.is_clip and count > 1
        return about | kind | {"choices": {"count": count, "mayBeClip": may_be_clip}}

    def sample(self) -> bytes:
        """The first image that can be opened, as a JPEG, to choose levels and facing by."""
        for row in self.plan.listed.rows:
            with suppress(InputError):
                pixels = open_frames(row.image, None, self.plan.options)[0]
                viewport = viewport_around(pixels.shape, np.empty((0, 2)), SAMPLE_SIZE)
                return encode_jpeg(grey_picture(pixels, viewport))
        raise InputError("None of the images can be opened.")

    def _start(self, plan: ReviewPlan, layout: Layout, model: LoadedModel | None) -> None:
        if model and not shared_levels(model.model.layout, layout)[0]:
            name = plan.model_file or "the built-in model"
            raise InputError(f"{name} and the study have different layouts")
        opened = (_clip_session if plan.is_clip else _study_session)(plan, layout, model)
        self.session, self.plan, self.run = self.stack.enter_context(opened), plan, uuid.uuid4().hex


def _is_clip(plan: ReviewPlan) -> bool:
    data, out = plan.data, plan.out
    is_table = data.suffix.lower() in TABLE_SUFFIXES or bool(study_folder(data))
    if data.is_dir() and (data / TRACK_FILE).exists():
        raise InputError(f"{data}: these are a clip's results; give the clip, and this folder as --out")
    resumes = ownership(out / DRAWINGS / LAYOUT_NAME) is Ownership.OURS or (out / TRACK_FILE).exists()
    clip = bool(plan.is_clip or plan.frames or plan.fps or resumes)
    clip = clip or (data.is_file() and not is_table and read_header(data).n_frames > 1)
    if clip and (is_table or study_folder(out)):
        raise InputError(f"{out}: a clip and still images cannot share a folder, and a table is no clip")
    return clip


def _model_for(plan: ReviewPlan) -> LoadedModel | None:
    """The model to start with. One that a review has trained goes on learning in its own folder."""
    if path := plan.model_file:
        model, settings = open_model(path, plan.scratch), stored_settings(plan.out)
        is_learning = model.digest == settings.model_digest and settings.learnt_from
        return replace(model, n_checked=settings.learnt_from) if is_learning else model
    if plan.builtin:
        return LoadedModel(load_model(BUILTIN_MODEL), BUILTIN_MODEL, model_digest(BUILTIN_MODEL), 0)
    return None


def _has_all(layout: Layout, part: Layout) -> bool:
    return len(shared_levels(layout, part)[0]) == len(part.vertebrae)


def _refuse_if_offline(study: Study) -> None:
    rows = [*study.batch.values()] or study.rows
    if not any(row.image.exists() for row in rows):
        raise InputError(
            f"{rows[0].image}: neither this image nor any other is found; is their drive offline?"
        )


@contextmanager
def _study_session(plan: ReviewPlan, layout: Layout, model: LoadedModel | None) -> Iterator[Session]:
    """Own the folder, and keep it up to date."""
    with (
        own_study(plan.out, Batch(plan.data, plan.options), _refuse_if_offline) as (study, folder),
        closing(SharedFolder(folder)) as shared,
    ):
        for row in study.rows:
            if row.rival_points or (row.points and row.points.suffix == ".json" and is_worked_on(row.points)):
                raise InputError(
                    f"{row.points} was corrected in labelme; to go on from it, choose another --out"
                )
        old, drops_builtin = study.named_layout, study.settings.builtin_model and not plan.builtin
        if old and (old != layout or drops_builtin):
            stage_layout(folder, old, layout)
        settings = replace(study.settings, builtin_model=plan.builtin)
        study = replace(study, named_layout=layout, settings=settings)
        reserve_summaries(folder, study.rows, layout, pictures=True)
        if model and plan.model_file:
            study = with_model(study, folder, plan.model_file, model.model)
        stage_study(folder, study)
        folder.commit()
        stills = Stills(study, plan.layout or layout, shared, models := Models(model, shared))
        with _updating(stills, plan.progress):
            learner = _in_background(models.keep_learning, stills, plan.training, plan.scratch)
            session = Session(stills, layout, shared, models, study.settings.grader)
            _in_background(_read_ahead, session)
            try:
                yield session
            finally:
                models.finishing = True
                models.wake.set()
                learner.join()
        # Keep the fingerprints that the other process took, or the next start would read every image.
        study.ids.in_use |= ImageIds.read(plan.out).saved


@contextmanager
def _clip_session(plan: ReviewPlan, layout: Layout, model: LoadedModel | None) -> Iterator[Session]:
    from spinefit.reviewing.clip import Clip  # it loads the tracker, which would slow every start

    if not track_settings.holds_clip(
        plan.out, plan.data
    ):  # `track` would replace them, but the page would show them
        raise InputError(f"{plan.out} holds outlines of another clip; choose another --out")
    settings = settings_for(plan.data, plan.out, plan.options, frames=plan.frames, fps=plan.fps)
    frames = track_settings.open_clip(settings)
    if plan.data.is_dir() and plan.out.resolve() == plan.data.resolve():
        raise InputError(f"{plan.out}: results in this folder would pass for frames; choose another --out")
    with open_folder(plan.home, frames.files) as folder, closing(SharedFolder(folder)) as shared:
        if plan.model_file:
            keep_model(folder, plan.model_file)
        if layout.is_spine:
            write_layout(folder.staging / LAYOUT_NAME, layout)
        folder.commit()
        track_settings.write_settings(plan.out, plan.out, settings)
        clip = Clip(frames, settings, layout, plan.out)
        with _updating(clip, plan.progress):
            yield Session(clip, layout, shared, Models(model, shared), Grader())


@contextmanager
def _updating(source: "Stills | Clip", progress: Progress) -> Iterator[None]:
    """Keep the folder up to date. When the block ends well, what is behind is finished first."""
    updater, most = _in_background(source.run_updates), 0
    try:
        yield
    finally:
        source.finishing = True
        source.wake.set()
    while updater.is_alive():
        updater.join(0.5)
        if updater.is_alive() and (most := max(most, source.n_behind)):
            progress("Finishing", most - source.n_behind, most)


def _read_ahead(session: Session) -> None:
    """Decode the first image while the browser loads the page, which is told of any error when it asks."""
    with suppress(InputError, OSError):
        session.picture(session.source.overview()["order"][0])


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
