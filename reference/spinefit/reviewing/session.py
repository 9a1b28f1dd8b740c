"""Showing an image's outlines and saving each edit. The files are the only state, apart from undo."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from spinefit.errors import InputError
from spinefit.files.landmarks.records import Origin
from spinefit.files.outputs.ledger import file_digest
from spinefit.layout import Layout
from spinefit.results.grades import MeasuredImage, measure_images, with_doubts
from spinefit.reviewing import deciding, outlining
from spinefit.reviewing.drawings import Drawing, Picture, drawing_of, stage_drawing
from spinefit.reviewing.edits import Edit, Tools
from spinefit.reviewing.models import Models
from spinefit.reviewing.saving import SharedFolder
from spinefit.reviewing.views import Plain, image_view
from spinefit.studies.settings import Grader
from spinefit.studies.study import OutlinedImage

if TYPE_CHECKING:
    from spinefit.reviewing.clip import Clip
    from spinefit.reviewing.stills import Stills

OPEN_PICTURES = 4  # the one on show, the next, and those just left
UNDO_STEPS = 200
IDS_KEPT = 8  # of an image's last edits, since the page sends an edit again if the answer was lost
ACTIONS: dict[str, Callable[[Drawing, Edit, Tools], Drawing]] = {
    action.__name__: action
    for action in (
        *(outlining.place, outlining.fit, outlining.refit, outlining.drag, outlining.move),
        *(outlining.remove, outlining.flip, outlining.shift),
        *(deciding.accept, deciding.confirm_names, deciding.unreadable, deciding.grade),
    )
}


class ChangedError(Exception):
    """The outlines are no longer those that the edit was made on."""


class Step(NamedTuple):
    """An edit, and the drawing that undoing or redoing it brings back."""

    edit: Edit
    drawing: Drawing


class History(NamedTuple):
    """One image's edits in this run, the latest first. version: of the outlines that they led to."""

    version: str = ""
    past: tuple[Step, ...] = ()
    undone: tuple[Step, ...] = ()


class Session:
    """source: the images of a study, or the frames of a clip. Any thread may call any method."""

    def __init__(
        self, source: "Stills | Clip", layout: Layout, folder: SharedFolder, models: Models, grader: Grader
    ) -> None:
        self.source, self.layout, self.grader = source, layout, grader
        self.folder, self.models = folder, models
        self._histories: dict[int, History] = {}
        # Two requests for one picture, which come together, must not both decode it.
        self._slot = lru_cache(OPEN_PICTURES)(
            lambda index: (threading.Lock(), cache(partial(source.picture, index)))
        )

    def picture(self, index: int) -> Picture:
        decoding, decoded = self._slot(index)
        with decoding:
            return decoded()

    def view(self, index: int) -> Plain:
        picture = self.picture(index)
        with self.folder.lock:
            return self._saved_view(index, picture)

    def preview(self, index: int, edit: Edit) -> Plain:
        """What the edit would give. Nothing is saved, and it waits for no save."""
        picture = self.picture(index)
        drawing = self._applied(self._drawing(index, picture), replace(edit, is_preview=True), picture)
        return self._view(index, drawing, picture)[0]

    def edit(self, index: int, edit: Edit, version: str, identifier: str) -> Plain:
        """Apply an edit to the outlines of this version, and save them whole. Otherwise nothing changes."""
        picture = self.picture(index)
        if edit.action == "predict":
            self.source.predict(index, picture, edit)
            return self.view(index)
        with self.folder.lock:
            digest = file_digest(self._path(index))  # first, so that any later change is noticed
            saved = self.source.read(index, picture)
            before = drawing_of(saved, self.layout)
            if not identifier or identifier not in before.edit_ids:
                if version != before.version:
                    raise ChangedError("Another tab or program has changed this image.")
                after, history = self._step(index, before, edit, picture)
                with self.folder.saving() as folder:
                    name, origin = self._path(index).name, Origin(saved.origin.model or self.models.digest)
                    noted = replace(after, edit_ids=[identifier, *before.edit_ids][:IDS_KEPT])
                    stage_drawing(folder.staging / name, self.source.own_part(index, noted), picture, origin)
                    folder.amend(name, digest)
                self._histories[index] = history._replace(version=self._drawing(index, picture).version)
            return self._saved_view(index, picture)

    def _step(self, index: int, before: Drawing, edit: Edit, picture: Picture) -> tuple[Drawing, History]:
        """The drawing after the edit, and the history once that is saved."""
        _, past, undone = history = self._history(index, before)
        if edit.action not in ("undo", "redo"):
            is_reversal = past and _reverses(edit, past[0])
            after = past[0].drawing if is_reversal else self._applied(before, edit, picture)
            is_change = after.version != before.version
            return after, History(past=(Step(edit, before), *past)[:UNDO_STEPS]) if is_change else history
        if not (steps := past if edit.action == "undo" else undone):
            raise InputError(f"There is nothing to {edit.action}.")
        (made, after), back = steps[0], steps[0]._replace(drawing=before)
        if made.reader not in ("", edit.reader):
            raise InputError(f"That edit was made by {made.reader}, so only they can {edit.action} it.")
        if edit.action == "undo":
            return after, History(past=past[1:], undone=(back, *undone))
        return after, History(past=(back, *past), undone=undone[1:])

    def _history(self, index: int, drawing: Drawing) -> History:
        """It is empty after another program's change, which undoing would destroy."""
        history = self._histories.get(index, History())
        return history if history.version == drawing.version else History()

    def _applied(self, drawing: Drawing, edit: Edit, picture: Picture) -> Drawing:
        if edit.action not in ACTIONS:
            raise InputError("There is no such action.")
        return ACTIONS[edit.action](drawing, edit, Tools(picture, self.models.model, self.source.is_tracked))

    def _path(self, index: int) -> Path:
        return self.folder.points_file(self.source.rows[index])

    def _drawing(self, index: int, picture: Picture) -> Drawing:
        return drawing_of(self.source.read(index, picture), self.layout)

    def _saved_view(self, index: int, picture: Picture) -> Plain:
        drawing = drawing_of(outlines := self.source.read(index, picture), self.layout)
        history = self._history(index, drawing)
        view, case = self._view(index, drawing, picture)
        view |= self.source.seen(index, outlines, case)
        return view | {"canUndo": bool(history.past), "canRedo": bool(history.undone)}

    def _view(self, index: int, drawing: Drawing, picture: Picture) -> tuple[Plain, MeasuredImage]:
        row = replace(self.source.rows[index], points=self._path(index), rival_points=None)
        image = OutlinedImage(row, picture.geometry, drawing.outlines, picture.fingerprint.file)
        (image,) = with_doubts([image], self.layout)
        image = replace(image, doubts={**self.source.doubts(index, image.outlines), **image.doubts})
        (case,) = measure_images([image], self.layout, self.grader)
        return image_view(index, drawing, case, outlining.fittable(self.layout, self.models.model)), case


def _reverses(edit: Edit, last: Step) -> bool:
    """Whether the edit takes back the last one. It then restores what that refitted or covered up."""
    if (edit.action, edit.level, edit.reader) != (last.edit.action, last.edit.level, last.edit.reader):
        return False
    if edit.action == "grade":
        return edit.amount is None and last.drawing.record(edit.vertebra).reader_grade is None
    return edit.action in ("flip", "unreadable")
