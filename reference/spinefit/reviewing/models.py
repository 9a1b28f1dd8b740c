"""The review's model: the one that was given, or else the last that it has trained in the background."""

import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.models.saving import load_model, model_digest
from spinefit.files.options import ReadingOptions
from spinefit.files.tables.manifests import write_manifest
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.parallel import background_process
from spinefit.reviewing.saving import SharedFolder
from spinefit.spine.examples import MIN_IMAGES
from spinefit.spine.model import SpineModel
from spinefit.studies.owning import keep_model
from spinefit.studies.settings import MODEL_NAME, read_settings, stage_settings, with_given
from spinefit.studies.sources import as_listed
from spinefit.workflows.training import train

GROWTH = 1.25  # of the number of checked images, from one training to the next


@dataclass(frozen=True)
class LoadedModel:
    """path: a copy that nothing replaces. n_checked: the images behind it, or None if the user gave it.

    The built-in model has 0, so that the review goes on to train one.
    """

    model: SpineModel
    path: Path
    digest: str
    n_checked: int | None


@dataclass(frozen=True)
class CheckedImage:
    """version: of its outlines."""

    row: Row
    version: str


@dataclass(frozen=True)
class TrainingOptions:
    """How to train: the options of `train`."""

    preset: str
    config: Path | None
    options: ReadingOptions
    jobs: int


def open_model(path: Path, scratch: Path, n_checked: int | None = None) -> LoadedModel:
    load_model(path)  # so that an error names the user's file
    digest = model_digest(path)
    copy = Path(shutil.copyfile(path, scratch / f"{digest}.npz"))
    return LoadedModel(load_model(copy), copy, digest, n_checked)


def unpack(model: SpineModel) -> None:
    """Read the trees now, or else the first drag would wait for them."""
    for voters in model.voters.values():
        voters.groups  # noqa: B018


class Models:
    """current: what edits and predictions use. n_training: the images being learnt from, or 0."""

    def __init__(self, current: LoadedModel | None, folder: SharedFolder) -> None:
        self.current, self.n_training, self.problem = current, 0, ""
        self._folder, self._failed_on = folder, ""
        self._wake, self._stopped = threading.Event(), False

    @property
    def next_at(self) -> int | None:
        """How many checked images the next training needs. None if the user gave the model."""
        if not self.current:
            return MIN_IMAGES
        last = self.current.n_checked
        return None if last is None else max(MIN_IMAGES, last + 1, int(GROWTH * last))

    @property
    def digest(self) -> str:
        return self.current.digest if self.current else ""

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def keep_learning(
        self,
        checked: Callable[[], Sequence[CheckedImage]],
        on_change: Callable[[], None],
        layout: Layout,
        training_options: TrainingOptions,
        scratch: Path,
    ) -> None:
        """Train whenever enough more images are checked, until `stop`. It runs in a thread of its own."""
        while self._wake.wait() and not self._stopped:
            self._wake.clear()
            images = checked()
            versions = "".join(image.version for image in images)
            if self.next_at is None or len(images) < self.next_at or versions == self._failed_on:
                continue
            self.n_training = len(images)
            try:
                self._train(images, layout, training_options, scratch)
                self.problem = ""
            except Exception as error:  # whatever it is, the reader must be told
                self._failed_on, self.problem = versions, f"Training failed: {error}"
            self.n_training = 0
            on_change()
            self._wake.set()

    def _train(
        self, images: Sequence[CheckedImage], layout: Layout, training_options: TrainingOptions, scratch: Path
    ) -> None:
        manifest, trained = scratch / "checked.csv", scratch / MODEL_NAME
        write_manifest(manifest, [as_listed(image.row) for image in images], layout.names)
        if layout.is_spine:
            write_layout(scratch / LAYOUT_NAME, layout)
        with background_process() as process:
            training = process.submit(_train, manifest, trained, training_options)
            while wait([training], timeout=0.1).not_done:
                if self._stopped:
                    return
            training.result()
        loaded, earlier = open_model(trained, scratch, len(images)), self.current
        unpack(loaded.model)
        self._store(loaded)
        self.current = loaded
        with suppress(OSError):  # Windows keeps a file that is open
            if earlier and earlier.path != loaded.path:
                earlier.path.unlink()

    def _store(self, loaded: LoadedModel) -> None:
        with self._folder.saving() as folder:
            folder.reserve([MODEL_NAME])
            learnt = {"model": keep_model(folder, loaded.path), "model_digest": loaded.digest}
            stage_settings(
                folder, with_given(read_settings(folder.path), **learnt, learnt_from=loaded.n_checked)
            )


def _train(manifest: Path, out: Path, training_options: TrainingOptions) -> None:
    """Returns nothing, since the model is too large to send back."""
    train(manifest, out, **vars(training_options))
