"""Showing an image's outlines and saving each edit. The files are the only state, apart from undo."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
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


@dataclass
class History:
    """One image's edits in this run. version: of the outlines that they led to."""

    version: str = ""
    past: deque[Step] = field(default_factory=partial(deque, maxlen=UNDO_STEPS))
    undone: list[Step] = field(default_factory=list)


class Session:
    """source: the images of a study, or the frames of a clip. Any thread may call any method."""

    def __init__(
        self, source: "Stills | Clip", layout: Layout, folder: SharedFolder, models: Models, grader: Grader
    ) -> None:
        self.source, self.layout, self.grader = source, layout, grader
        self.folder, self.models = folder, models
        self._histories: dict[int, History] = defaultdict(History)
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
        drawing = self._applied(index, self._drawing(index, picture), replace(edit, is_preview=True), picture)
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
                    raise ChangedError
                with self._step(index, before, edit, picture) as after, self.folder.saving() as folder:
                    name, origin = self._path(index).name, Origin(saved.origin.model or self.models.digest)
                    noted = replace(after, edit_ids=[identifier, *before.edit_ids][:IDS_KEPT])
                    stage_drawing(folder.staging / name, self.source.own_part(index, noted), picture, origin)
                    folder.amend(name, digest)
            return self._saved_view(index, picture)

    @contextmanager
    def _step(self, index: int, before: Drawing, edit: Edit, picture: Picture) -> Iterator[Drawing]:
        """The drawing after the edit. The history moves only if the block, which saves it, ends well."""
        history = self._history(index, before)
        if edit.action in ("undo", "redo"):
            undo = edit.action == "undo"
            source, target = (history.past, history.undone) if undo else (history.undone, history.past)
            if not source:
                raise InputError(f"There is nothing to {edit.action}.")
            if (maker := source[-1].edit.reader) not in ("", edit.reader):
                raise InputError(f"That edit was made by {maker}, so only they can {edit.action} it.")
            yield (after := source[-1].drawing)
            target.append(Step(source.pop().edit, before))
        else:
            if history.past and _reverses(edit, history.past[-1]):
                after = history.past[-1].drawing
            else:
                after = self._applied(index, before, edit, picture)
            yield after
            if after.version != before.version:
                history.past.append(Step(edit, before))
                history.undone.clear()
        history.version = self._drawing(index, picture).version  # as it is read back

    def _history(self, index: int, drawing: Drawing) -> History:
        """It starts again after another program's change, which undoing would destroy."""
        if self._histories[index].version != drawing.version:
            self._histories[index] = History(drawing.version)
        return self._histories[index]

    def _applied(self, index: int, drawing: Drawing, edit: Edit, picture: Picture) -> Drawing:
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
        self.source.seen(index, outlines, case)
        more = {"canUndo": bool(history.past), "canRedo": bool(history.undone)}
        return view | more | {"awaitsPrediction": self.source.awaits_prediction(index)}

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
