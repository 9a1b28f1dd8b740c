"""A study's still images under review. Tables, overlays and predictions follow in the background."""

import pickle
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint, pixel_fingerprint
from spinefit.files.landmarks.outlines import Outlines, read_record
from spinefit.files.landmarks.records import Maker
from spinefit.files.outputs.folders import HeldOpenError
from spinefit.files.tables.rows import Row, row_centres, row_geometry, row_image
from spinefit.parallel import background_process
from spinefit.results.grades import MeasuredImage
from spinefit.reviewing import tasks
from spinefit.reviewing.drawings import Drawing, Picture, no_outlines
from spinefit.reviewing.models import Models
from spinefit.reviewing.saving import SharedFolder
from spinefit.reviewing.tasks import ImageState, ImageStatus
from spinefit.reviewing.views import Plain
from spinefit.studies.identity import is_worked_on
from spinefit.studies.notes import manifest_notes
from spinefit.studies.sources import with_clicks_beside
from spinefit.studies.study import Study
from spinefit.workflows.predicting import Predictor

UNREAD = ImageStatus(ImageState.UNREAD)
DONE = (ImageState.CHECKED, ImageState.PROBLEM)
LEAST_REST_S = 0.2  # between two writings of the tables
REST_FACTOR = 3  # the rest is also at least this many times as long as the last writing took
RETRY_S = 3
WATCHED_S = 5  # since a page last said that it shows an image; no prediction changes it meanwhile
EFFORTS_SHOWN = 8


class Stills:
    """A `Subject`. `run_updates` runs in a thread of its own, and hands the work to another process.

    n_undrawn: the overlays that are behind.
    """

    is_tracked = False

    def __init__(self, study: Study, folder: SharedFolder, models: Models) -> None:
        self.study, self.rows, self.statuses = study, study.rows, [UNREAD] * len(study.rows)
        self.notes: list[str] = []
        self.problem, self.n_undrawn = "", 0
        self._input_notes = list(manifest_notes(study.manifest, study.layout, reads_points=False))
        self._folder, self._models = folder, models
        self._revision, self._tabulated, self._rest_until = 1, 0, 0.0
        self._watched: dict[int, float] = {}
        self._upcoming: Sequence[int] = ()
        self._wake, self._finishing = threading.Event(), False

    def picture(self, index: int) -> Picture:
        row = replace(self.rows[index], has_image=True)
        try:
            pixels = row_image(row, geometry := row_geometry(row))
        except InputError as error:
            with self._folder.lock:
                if self.statuses[index].state is ImageState.EMPTY:  # only its header had been read
                    self._note(index, ImageStatus(ImageState.PROBLEM, problem=str(error)))
            raise
        return Picture(pixels, geometry, Fingerprint(self.study.ids.of(row.image), pixel_fingerprint(pixels)))

    def read(self, index: int, picture: Picture) -> Outlines:
        if not (path := self._folder.points_file(self.rows[index])).exists():
            return no_outlines(self.study.layout)
        return self.study.read(replace(self.rows[index], points=path, has_image=True)).outlines

    def centres(self, index: int, picture: Picture) -> Floats | None:
        return row_centres(self._clicked(index), picture.geometry, self.study.layout)

    def awaits_prediction(self, index: int) -> bool:
        model = self._models.current
        if not (path := self._folder.points_file(self.rows[index])).exists():
            return bool(model or (self._clicked(index).centres and self.study.layout.is_spine))
        if not model or is_worked_on(path) or not (stored := read_record(path)):
            return False
        return stored.origin.maker is Maker.DRAFT and stored.origin.model != model.digest

    def doubts(self, index: int, outlines: Outlines) -> Mapping[str, str]:
        return self.statuses[index].doubts if self.statuses[index].version == outlines.version else {}

    def own_part(self, index: int, drawing: Drawing) -> Drawing:
        return drawing

    def seen(self, index: int, outlines: Outlines, case: MeasuredImage) -> None:
        self._watched[index] = time.monotonic()
        if self._folder.points_file(self.rows[index]).exists():
            new, old = tasks.status_of(outlines, case, self.study.layout), self.statuses[index]
            if (new.version, new.state, new.draft_by) != (old.version, old.state, old.draft_by):
                self._note(index, new)

    def status(self, index: int, upcoming: Sequence[int]) -> Plain:
        self._watched[index] = time.monotonic()
        if list(upcoming) != self._upcoming:
            self._upcoming = list(upcoming)
            self._wake.set()
        efforts = sorted(s.effort for s in self.statuses if s.effort and s.state is ImageState.CHECKED)
        return {
            "revision": self._revision,
            "counts": Counter(status.state for status in self.statuses),
            "efforts": [n_drags for _, n_drags in efforts[-EFFORTS_SHOWN:]],
            "toPredict": len(self._to_predict()),
            "tablesCurrent": self._tabulated == self._revision,
            "problem": self.problem,
            "notes": [*self._input_notes, *self.notes, *dict.fromkeys(self._folder.folder.notes)],
        }

    def overview(self) -> Plain:
        statuses, ranks = list(self.statuses), {state: rank for rank, state in enumerate(ImageState)}
        order = sorted(range(len(statuses)), key=lambda index: _urgency(statuses[index]), reverse=True)
        order.sort(key=lambda index: ranks[statuses[index].state])
        # What is left of the images that this command named comes before the rest of the study.
        order.sort(key=lambda i: statuses[i].state in DONE or self.rows[i].stem not in self.study.batch)
        lines = [(each.state, each.n_flagged, each.worst_grade) for each in statuses]
        return {"order": order, "lines": lines}

    def checked(self) -> list[tuple[Row, str]]:
        """The images to learn from, once all are read."""
        statuses = list(self.statuses)
        if any(each is UNREAD for each in statuses):
            return []
        return [
            (replace(row, points=self._folder.points_file(row)), each.version)
            for row, each in zip(self.rows, statuses, strict=True)
            if each.n_outlines > (each.state is not ImageState.CHECKED)  # a lone outline is only a beginning
        ]

    def wake(self) -> None:
        self._wake.set()

    def finish(self) -> None:
        """Let `run_updates` return once the folder is up to date. No more is predicted."""
        self._finishing = True
        self._wake.set()

    def run_updates(self) -> None:
        packed = pickle.dumps(replace(self.study, inputs=(), batch={}))
        while not self._folder.closed:
            is_last_try = self._finishing  # the signal that ends a review may have ended the process too
            try:
                with background_process() as process:
                    while self._next_task(process, packed):
                        pass
                return
            except Exception as error:  # whatever it is, the reader must be told
                self.problem = f"The tables are not up to date: {error}"
                if is_last_try:
                    return
                self._wake.clear()
                self._wake.wait(0 if self._finishing else RETRY_S)

    def _next_task(self, process: Executor, packed: bytes) -> bool:
        """Do what is most urgent, or else wait. Returns whether to go on."""
        self._wake.clear()
        finishing, rest = self._finishing, self._rest_until - time.monotonic()
        to_predict = [] if finishing else self._to_predict()
        is_due = rest <= 0 and (self._tabulated != self._revision or not (to_predict or self.n_undrawn))
        if is_due or (finishing and not self.n_undrawn):
            self._tabulate(process, packed)
            if self.n_undrawn or (self._to_predict() and not finishing):
                return True
            if finishing:
                return False
            self._wake.wait(WATCHED_S if self._tabulated == self._revision else LEAST_REST_S)
        elif to_predict and (to_predict[0] in self._upcoming or not self.n_undrawn):
            self._predict(process, to_predict[0])
        elif self.n_undrawn:
            self._draw(process, packed)
            self._revision += 1
        else:
            self._wake.wait(rest)
        return True

    def _tabulate(self, process: Executor, packed: bytes) -> None:
        """Read the files that have changed, draw the first of their overlays, and write the tables."""
        began, before, revision = time.monotonic(), list(self.statuses), self._revision
        statuses, self.n_undrawn = process.submit(tasks.survey, packed).result()
        with self._folder.lock:
            for index, status in statuses.items():
                if self.statuses[index] is before[index]:  # or else the reader has edited it meanwhile
                    self._note(index, status)
                    revision += 1
        if self.n_undrawn:
            self._draw(process, packed)
        if self._tabulated == revision and not statuses:
            return
        draft, self.notes = process.submit(tasks.tabulate, packed, self._folder.folder.draft()).result()
        rest = LEAST_REST_S
        try:
            with self._folder.saving() as folder:
                folder.adopt(draft)
            self._tabulated, self.problem = revision, ""
        except HeldOpenError as error:
            self.problem, rest = f"{error}.", RETRY_S
        self._rest_until = time.monotonic() + max(rest, REST_FACTOR * (time.monotonic() - began))

    def _draw(self, process: Executor, packed: bytes) -> None:
        draft = self._folder.folder.draft()
        self.n_undrawn = process.submit(tasks.draw, packed, draft).result()
        with self._folder.saving() as folder:
            folder.adopt(draft)

    def _to_predict(self) -> list[int]:
        """The images that the reader will see next come first, and then those that have no outlines."""
        if not (model := self._models.current):
            return []
        waiting = [
            index
            for index, each in enumerate(self.statuses)
            if each.draft_by not in (None, model.digest) and not self._is_watched(index)
        ]
        return sorted(
            waiting, key=lambda i: (i not in self._upcoming, self.statuses[i].state is not ImageState.EMPTY)
        )

    def _is_watched(self, index: int) -> bool:
        return index in self._watched and time.monotonic() < self._watched[index] + WATCHED_S

    def _predict(self, process: Executor, index: int) -> None:
        if not (model := self._models.current):
            return
        before, path = self.statuses[index], self._folder.points_file(self.rows[index])
        draft = self._folder.folder.draft()
        predictor = Predictor(model.path, model.digest, Maker.DRAFT, self.study.layout, self.study.settings)
        row = replace(self._clicked(index), points=path, has_image=True)
        try:
            status = process.submit(tasks.predict, predictor, draft.staging, row).result()
        except InputError as error:
            status = ImageStatus(ImageState.PROBLEM, problem=str(error))
        with self._folder.lock:
            # The reader's edits come first: what was worked out before them is thrown away.
            is_outdated = self.statuses[index] is not before or model is not self._models.current
            if is_outdated or self._is_watched(index):
                return
            if not status.problem and self.awaits_prediction(index):
                with self._folder.saving() as folder:
                    folder.adopt(draft)
                    folder.remove([path.with_suffix(".json").name])  # of the earlier fit
            self._note(index, status)

    def _clicked(self, index: int) -> Row:
        return with_clicks_beside([self.rows[index]], self.study.layout, self.study.source_paths)[0][0]

    def _note(self, index: int, status: ImageStatus) -> None:
        self.statuses[index] = status
        self._revision += 1
        self._wake.set()
        self._models.wake()


def _urgency(status: ImageStatus) -> tuple[float, ...]:
    """Orders the images of one state: the begun ones from the last edited, the unchecked by their doubts."""
    if status.state is ImageState.BEGUN:
        return status.effort or ()
    return status.uncertainty if status.state is ImageState.UNCHECKED else ()
