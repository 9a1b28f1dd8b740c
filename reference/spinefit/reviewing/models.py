"""The review's model: the one that was given, or else the last that it has trained in the background."""

import shutil
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.models.saving import load_model, model_digest
from spinefit.files.options import with_given
from spinefit.files.tables.manifests import write_manifest
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.parallel import background_process
from spinefit.reviewing.saving import SharedFolder
from spinefit.reviewing.views import Plain
from spinefit.spine.examples import MIN_IMAGES
from spinefit.spine.model import SpineModel
from spinefit.studies.owning import keep_model
from spinefit.studies.settings import MODEL_NAME, read_settings, stage_settings
from spinefit.studies.sources import as_listed

if TYPE_CHECKING:
    from spinefit.reviewing.stills import Stills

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


def open_model(path: Path, scratch: Path, n_checked: int | None = None) -> LoadedModel:
    digest = model_digest(path)
    try:
        copy = Path(shutil.copyfile(path, scratch / f"{digest}.npz"))
        return LoadedModel(load_model(copy), copy, digest, n_checked)
    except (InputError, OSError):
        load_model(path)  # so that the error names the user's file
        raise


def unpack(model: SpineModel | None) -> None:
    """Read the trees now, or else the first drag would wait for them."""
    for voters in model.voters.values() if model else ():
        voters.groups  # noqa: B018


class Models:
    """current: what edits and predictions use. n_training: the images being learnt from, or 0."""

    def __init__(self, current: LoadedModel | None, folder: SharedFolder) -> None:
        self.current, self.n_training, self.problem = current, 0, ""
        self._folder, self._failed_on = folder, ""
        self.wake, self.finishing = threading.Event(), False

    @property
    def next_at(self) -> int | None:
        """How many checked images the next training needs. None if the user gave the model."""
        if not self.current:
            return MIN_IMAGES
        last = self.current.n_checked
        return None if last is None else max(MIN_IMAGES, last + 1, int(GROWTH * last))

    @property
    def model(self) -> SpineModel | None:
        return self.current.model if self.current else None

    @property
    def digest(self) -> str:
        return self.current.digest if self.current else ""

    def status(self) -> Plain:
        model = self.current
        about = {"images": model and model.model.n_images, "isBuiltin": bool(model and model.n_checked == 0)}
        return about | {"training": self.n_training, "nextAt": self.next_at, "problem": self.problem}

    def keep_learning(self, stills: "Stills", options: Mapping[str, Any], scratch: Path) -> None:
        """Train whenever enough more images are checked, until `finishing`. options: those of `train`."""
        while self.wake.wait() and not self.finishing:
            self.wake.clear()
            images = stills.checked()
            versions = "".join(version for _, version in images)
            if self.next_at is None or len(images) < self.next_at or versions == self._failed_on:
                continue
            self.n_training = len(images)
            try:
                self._train([row for row, _ in images], stills.study.layout, options, scratch)
                self.problem = ""
            except Exception as error:  # whatever it is, the reader must be told
                self._failed_on, self.problem = versions, f"Training failed: {error}"
            self.n_training = 0
            stills.wake.set()
            self.wake.set()

    def _train(self, rows: Sequence[Row], layout: Layout, options: Mapping[str, Any], scratch: Path) -> None:
        manifest, trained = scratch / "checked.csv", scratch / MODEL_NAME
        write_manifest(manifest, map(as_listed, rows), layout.names)
        if layout.is_spine:
            write_layout(scratch / LAYOUT_NAME, layout)
        with background_process() as process:
            training = process.submit(_train, manifest, trained, options)
            while wait([training], timeout=0.1).not_done:
                if self.finishing:
                    return
            training.result()
        loaded, earlier = open_model(trained, scratch, len(rows)), self.current
        unpack(loaded.model)
        with self._folder.saving() as folder:
            folder.reserve([MODEL_NAME])
            learnt = {"model": keep_model(folder, loaded.path), "model_digest": loaded.digest}
            stage_settings(folder, with_given(read_settings(folder.path), **learnt, learnt_from=len(rows)))
        self.current = loaded
        with suppress(OSError):  # Windows keeps a file that is open
            if earlier and earlier.n_checked and earlier.path != loaded.path:
                earlier.path.unlink()


def _train(manifest: Path, out: Path, options: Mapping[str, Any]) -> None:
    """Returns nothing, since the model is too large to send back."""
    from spinefit.workflows.training import train  # only this process needs it

    train(manifest, out, **options)
