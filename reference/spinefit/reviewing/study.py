"""A study of still images, whose tables, overlays and predictions are kept up to date in the background."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.tables.results import overlay_name
from spinefit.files.tables.rows import Row, row_centres
from spinefit.parallel import background_process
from spinefit.results.grades import MeasuredImage
from spinefit.reviewing import tasks
from spinefit.reviewing.drawings import Drawing, version_of
from spinefit.reviewing.models import CheckedImage, Models
from spinefit.reviewing.pictures import Picture
from spinefit.reviewing.saving import SharedFolder, predicted_by
from spinefit.reviewing.tasks import Standing, StudyContext
from spinefit.reviewing.views import Plain

UNREAD = Standing("unread")
ROWS_AT_ONCE = 16  # a save waits while their files are committed
LEAST_REST_S = 0.2  # between two writings of the tables
REST_FACTOR = 3  # the rest is also at least this many times as long as the last writing took
RETRY_S = 3
WATCHED_S = 5  # since a page last said that it shows an image; no prediction changes it meanwhile
EFFORTS_SHOWN = 8
ORDER = {"unchecked": 0, "empty": 1, "unread": 1, "checked": 2, "problem": 3}


class ImageStudy:
    """A `Source`. `keep_up` runs in a thread of its own, and hands the work to another process."""

    is_tracked = False

    def __init__(
        self,
        rows: Sequence[Row],
        context: StudyContext,
        folder: SharedFolder,
        models: Models,
        input_notes: Sequence[str],
    ) -> None:
        self.rows, self.standings = rows, [UNREAD] * len(rows)
        self.notes: list[str] = []
        self.problem, self._input_notes = "", input_notes
        self._context, self._folder, self._models = context, folder, models
        self._revision, self._tabulated, self._rest_until = 1, 0, 0.0
        self._watched: dict[int, float] = {}
        self._upcoming: Sequence[int] = ()
        self._wake, self._finishing = threading.Event(), False

    def picture(self, index: int) -> Picture:
        try:
            return tasks.open_picture(self.rows[index], self._context.options)
        except InputError as error:
            with self._folder.lock:
                if self.standings[index].state == "empty":  # its header was sound, but its pixels are not
                    self._note(index, Standing("problem", problem=str(error)))
            raise

    def read(self, index: int, picture: Picture) -> Outlines:
        return tasks.read_row(self._context, self.rows[index], picture.geometry, picture.fingerprint.file)

    def centres(self, index: int, picture: Picture) -> Floats | None:
        return row_centres(self.rows[index], picture.geometry, self._context.layout, self._context.options)

    def awaits_prediction(self, index: int) -> bool:
        row, model = self.rows[index], self._models.current
        if not (path := self._folder.points_file(row)).exists():
            return not row.points and bool(model or (row.centres and self._context.layout.is_spine))
        return model is not None and predicted_by(path) not in (None, model.digest)

    def own_part(self, index: int, drawing: Drawing) -> Drawing:
        return drawing

    def seen(self, index: int, outlines: Outlines, case: MeasuredImage) -> None:
        self._watched[index], path = time.monotonic(), self._folder.points_file(self.rows[index])
        standing = self.standings[index]
        # Points that are still to be copied into the folder are left to the background.
        noted = standing.version, standing.predicted_by
        if path.exists() and (version_of(outlines), predicted_by(path)) != noted:
            self._note(index, tasks.standing_of(self._context, outlines, case, path))

    def status(self, index: int, upcoming: Sequence[int]) -> Plain:
        self._watched[index] = time.monotonic()
        if list(upcoming) != self._upcoming:
            self._upcoming = list(upcoming)
            self._wake.set()
        efforts = sorted(each.effort for each in self.standings if each.effort and each.state == "checked")
        return {
            "revision": self._revision,
            "counts": Counter(standing.state for standing in self.standings),
            "efforts": [n_drags for _, n_drags in efforts[-EFFORTS_SHOWN:]],
            "toPredict": len(self._to_predict()),
            "tablesCurrent": self._tabulated == self._revision,
            "problem": self.problem,
            "notes": [*self._input_notes, *self.notes, *dict.fromkeys(self._folder.folder.notes)],
        }

    def overview(self) -> Plain:
        standings = list(self.standings)
        order = sorted(range(len(standings)), key=lambda index: standings[index].uncertainty, reverse=True)
        order.sort(key=lambda index: (rank := ORDER[standings[index].state], index if rank else 0))
        lines = [(each.state, each.n_flagged, each.worst_grade) for each in standings]
        return {"order": order, "lines": lines}

    def checked(self) -> list[CheckedImage]:
        """The images to learn from, once all are read."""
        standings = list(self.standings)
        if any(each is UNREAD for each in standings):
            return []
        return [
            CheckedImage(replace(row, points=self._folder.points_file(row)), each.levels, each.version)
            for row, each in zip(self.rows, standings, strict=True)
            if each.state == "checked" and any(each.levels)
        ]

    def wake(self) -> None:
        self._wake.set()

    def finish(self) -> None:
        """Let `keep_up` return once the folder is up to date. No more is predicted."""
        self._finishing = True
        self._wake.set()

    @property
    def n_behind(self) -> int:
        """The images that are still to be read or drawn."""
        return sum(each is UNREAD or not each.has_overlay for each in self.standings)

    def keep_up(self) -> None:
        while not self._folder.closed:
            is_last_try = self._finishing  # the signal that ends a review may have ended the process too
            try:
                with background_process() as process:
                    while self._next_task(process):
                        self.problem = ""
                return
            except Exception as error:  # whatever it is, the reader must be told
                self.problem = f"The tables are not up to date: {error}"
                if is_last_try:
                    return
                self._wake.clear()
                self._wake.wait(0 if self._finishing else RETRY_S)

    def _next_task(self, process: Executor) -> bool:
        """Do what is most urgent, or else wait. Returns whether to go on."""
        self._wake.clear()
        finishing, outdated = self._finishing, self._tabulated != self._revision
        rest = self._rest_until - time.monotonic()
        unread = [index for index, each in enumerate(self.standings) if each is UNREAD]
        undrawn = [index for index, each in enumerate(self.standings) if not each.has_overlay]
        to_predict = [] if finishing else self._to_predict()
        if unread:  # the tables wait, since they must never show a part of the study as the whole
            self._update(process, unread[:ROWS_AT_ONCE])
        elif outdated and (rest <= 0 or (finishing and not undrawn)):
            self._tabulate(process)
        elif to_predict and (to_predict[0] in self._upcoming or not undrawn):
            self._update(process, to_predict[:1], draw=True, predict=True)
        elif undrawn:
            self._update(process, undrawn[:1], draw=True)
        elif finishing:
            return False
        else:
            self._wake.wait(rest if outdated else WATCHED_S)
        return True

    def _to_predict(self) -> list[int]:
        """The images that the reader will see next come first, and then those that have no outlines."""
        if not (model := self._models.current):
            return []
        waiting = [
            index
            for index, each in enumerate(self.standings)
            if each.predicted_by not in (None, model.digest) and not self._is_watched(index)
        ]
        return sorted(waiting, key=lambda i: (i not in self._upcoming, self.standings[i].state != "empty"))

    def _is_watched(self, index: int) -> bool:
        return index in self._watched and time.monotonic() < self._watched[index] + WATCHED_S

    def _update(
        self, process: Executor, indices: Sequence[int], draw: bool = False, predict: bool = False
    ) -> None:
        before, rows = [self.standings[index] for index in indices], [self.rows[index] for index in indices]
        model, draft = self._models.current if predict else None, self._folder.folder.draft()
        model_file = (model.path, model.digest) if model else None
        standings = process.submit(
            tasks.update_rows, self._context, draft.staging, rows, draw, model_file
        ).result()
        with self._folder.lock:
            # The reader's edits come first: what was worked out before them is thrown away.
            fresh = {
                index: new
                for index, old, new in zip(indices, before, standings, strict=True)
                if self.standings[index] is old
                and not (model and (self._is_watched(index) or model is not self._models.current))
            }
            stale = [self.rows[index] for index in indices if index not in fresh]
            names = [
                name for row in stale for name in (self._folder.points_file(row).name, overlay_name(row.stem))
            ]
            with self._folder.saving() as folder:
                folder.adopt(draft, without=names)
            for index, standing in fresh.items():
                self._note(index, standing)

    def _tabulate(self, process: Executor) -> None:
        began, revision, draft = time.monotonic(), self._revision, self._folder.folder.draft()
        standings = [(each.case, each.problem, each.has_overlay) for each in self.standings]
        self.notes = process.submit(tasks.tabulate, self._context, draft, self.rows, standings).result()
        with self._folder.saving() as folder:
            folder.adopt(draft)
        self._tabulated = revision
        self._rest_until = time.monotonic() + max(LEAST_REST_S, REST_FACTOR * (time.monotonic() - began))

    def _note(self, index: int, standing: Standing) -> None:
        self.standings[index] = standing
        self._revision += 1
        self._wake.set()
        self._models.wake()
