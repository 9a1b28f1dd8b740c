"""A study's still images under review. Tables, overlays and predictions follow in the background."""

import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint, pixel_fingerprint
from spinefit.files.landmarks.outlines import Outlines, read_record
from spinefit.files.landmarks.records import Maker, Origin
from spinefit.files.outputs.folders import HeldOpenError, OutputFolder
from spinefit.files.tables.rows import Row, row_centres, row_geometry, row_image
from spinefit.layout import Layout
from spinefit.parallel import background_process
from spinefit.results.grades import MeasuredImage
from spinefit.reviewing import outlining, tasks
from spinefit.reviewing.converting import stage_listed_points
from spinefit.reviewing.drawings import Drawing, Picture, drawing_of, no_outlines, stage_drawing
from spinefit.reviewing.edits import Edit, Tools
from spinefit.reviewing.models import Models
from spinefit.reviewing.saving import SharedFolder, points_file
from spinefit.reviewing.tasks import ImageState, ImageStatus, Survey
from spinefit.reviewing.views import Plain
from spinefit.studies.identity import is_worked_on
from spinefit.studies.notes import manifest_notes
from spinefit.studies.settings import ImageSource
from spinefit.studies.sources import with_clicks_beside
from spinefit.studies.study import Study

UNREAD, LAST = ImageStatus(ImageState.UNREAD), ImageStatus(ImageState.CHECKED)
DONE = (ImageState.CHECKED, ImageState.PROBLEM)
LEAST_REST_S = 0.2  # between two writings of the tables
REST_FACTOR = 3  # the rest is also at least this many times as long as the last writing took
RETRY_S = 3
WATCHED_S = 5  # since a page last said that it shows an image; no prediction changes it meanwhile
EFFORTS_SHOWN = 8
GUESSING_S = 0.1  # spent on choosing the first image, before the other process has read them all
HEAD_START_S = 2  # that the page has over the other process, unless it asks for the status sooner


class Stills:
    """`run_updates` runs in a thread of its own, and hands the work to another process.

    listed_layout: that of the points that the data lists. n_behind: the images still to be copied or drawn.
    """

    is_tracked = False

    def __init__(self, study: Study, listed_layout: Layout, folder: SharedFolder, models: Models) -> None:
        self.study, self.rows, self.statuses = study, study.rows, [UNREAD] * len(study.rows)
        self.notes: list[str] = []
        self.problem, self.n_behind = "", 0
        self._input_notes = list(manifest_notes(study.manifest, study.layout, reads_points=False))
        self._listed_layout, self._folder, self._models = listed_layout, folder, models
        self._revision, self._tabulated, self._rest_until = 1, 0, 0.0
        self._watched: dict[int, float] = {}
        self._upcoming: Sequence[int] = ()
        self.wake, self.finishing = threading.Event(), False

    def picture(self, index: int) -> Picture:
        """Its listed points are copied now, if the other process has not come to them yet."""
        row = replace(self.rows[index], has_image=True)
        try:
            pixels = row_image(row, geometry := row_geometry(row))
            image_id = self.study.ids.of(row.image)
            with self._folder.saving() as folder:
                stage_listed_points(folder.staging, self.study, self._listed_layout, self.rows[index])
        except InputError as error:
            with self._folder.lock:
                if self.statuses[index].state is ImageState.EMPTY:  # only its header had been read
                    self._note(index, ImageStatus(ImageState.PROBLEM, problem=str(error)))
            raise
        return Picture(pixels, geometry, Fingerprint(image_id, pixel_fingerprint(pixels)))

    def read(self, index: int, picture: Picture) -> Outlines:
        if not (path := self._folder.points_file(self.rows[index])).exists():
            return no_outlines(self.study.layout)
        return self.study.read(replace(self.rows[index], points=path, has_image=True)).outlines

    def predict(self, index: int, picture: Picture, edit: Edit) -> None:
        """Outline the image on show. That is no one's work, so a better prediction may replace it.

        The fit may take seconds, in which other images are shown and edited. An edit of this one prevails.
        """
        if not self.awaits_prediction(index):
            return
        origin, model = Origin(self._models.digest, Maker.DRAFT), self._models.model
        row, layout = self._clicked(index), self.study.layout
        source = self.study.settings.source(row.source) or ImageSource(row.source)
        drawing = drawing_of(self.read(index, picture), layout)
        drawing = replace(drawing, facing=source.facing or drawing.facing)
        centres, tools = row_centres(row, picture.geometry, layout), Tools(picture, model)
        drawing = outlining.predict(drawing, centres, edit, tools, source.fill)
        with self._folder.saving() as folder:
            if self.awaits_prediction(index):
                stage_drawing(points_file(folder.staging, row), drawing, picture, origin)
                folder.remove([f"{row.stem}.json"])  # of the earlier fit

    def awaits_prediction(self, index: int) -> bool:
        """Whether no one has touched it, and there is something better to show than it has."""
        model = self._models.current
        if not (path := self._folder.points_file(self.rows[index])).exists():
            return bool(model or (self._clicked(index).centres and self.study.layout.is_spine))
        if not model or is_worked_on(path) or not (stored := read_record(path)):
            return False
        return stored.origin.maker is Maker.DRAFT and stored.origin.model != model.digest

    def doubts(self, index: int, outlines: Outlines) -> Mapping[str, str]:
        """By level, what the tables doubt of these outlines, beside the other images."""
        return self.statuses[index].doubts if self.statuses[index].version == outlines.version else {}

    def own_part(self, index: int, drawing: Drawing) -> Drawing:
        return drawing

    def seen(self, index: int, outlines: Outlines, case: MeasuredImage) -> Plain:
        """Take note of the outlines that are now saved, and say what their view lacks."""
        self._watched[index] = time.monotonic()
        if self._folder.points_file(self.rows[index]).exists():
            new, old = tasks.status_of(outlines, case, self.study.layout), self.statuses[index]
            if (new.version, new.state, new.draft_by) != (old.version, old.state, old.draft_by):
                self._note(index, new)
        return {"awaitsPrediction": self.awaits_prediction(index)}

    def status(self, index: int, upcoming: Sequence[int]) -> Plain:
        """How the work stands. index: the image on show. upcoming: those that the reader will see next."""
        if list(upcoming) != self._upcoming:
            self._upcoming = list(upcoming)
            self.wake.set()
        self._watched[index] = time.monotonic()
        efforts = sorted(s.effort for s in self.statuses if s.effort and s.state is ImageState.CHECKED)
        return {
            "revision": self._revision,
            "counts": Counter(status.state for status in self.statuses),
            "efforts": [n_drags for _, n_drags in efforts[-EFFORTS_SHOWN:]],
            "behind": self.n_behind,
            "toPredict": len(self._to_predict()),
            "tablesCurrent": self._tabulated == self._revision,
            "notes": [*self._input_notes, *self.notes, *dict.fromkeys(self._folder.folder.notes)],
        }

    def overview(self) -> Plain:
        lines = [(each.state, each.n_flagged, each.worst_grade) for each in self.statuses]
        statuses = [self._guesses.get(i, LAST) if s is UNREAD else s for i, s in enumerate(self.statuses)]
        ranks = {state: rank for rank, state in enumerate(ImageState)}
        order = sorted(range(len(statuses)), key=lambda index: _urgency(statuses[index]), reverse=True)
        order.sort(key=lambda index: ranks[statuses[index].state])
        # What is left of the images that this command named comes before the rest of the study.
        order.sort(key=lambda i: statuses[i].state in DONE or self.rows[i].stem not in self.study.batch)
        return {"order": order, "lines": lines}

    @cached_property
    def _guesses(self) -> dict[int, ImageStatus]:
        guesses, deadline = {}, time.monotonic() + GUESSING_S
        for index, row in enumerate(self.rows):
            if (listed := self.study.batch.get(row.stem)) and time.monotonic() < deadline:
                guesses[index] = tasks.guessed_status(row.points or listed.points, self.study.layout)
        return guesses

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

    def run_updates(self) -> None:
        """Once `finishing`, it predicts no more, and returns when the folder is up to date."""
        self.wake.wait(HEAD_START_S)
        self._packed = pickle.dumps((replace(self.study, inputs=()), self._listed_layout))
        while not self._folder.closed:
            is_last_try = self.finishing  # the signal that ends a review may have ended the process too
            try:
                with background_process() as self._process:
                    self.n_behind = len(self.rows)
                    while self.n_behind:
                        self._catch_up(Survey.copy)
                    while self._next_task():
                        pass
                return
            except Exception as error:  # whatever it is, the reader must be told
                self.problem = f"The tables are not up to date: {error}"
                if is_last_try:
                    return
                self.wake.clear()
                self.wake.wait(0 if self.finishing else RETRY_S)

    def _next_task(self) -> bool:
        """Do what is most urgent, or else wait. Returns whether to go on."""
        self.wake.clear()
        finishing, rest = self.finishing, self._rest_until - time.monotonic()
        to_predict = [] if finishing else self._to_predict()
        is_due = rest <= 0 and (self._tabulated != self._revision or not (to_predict or self.n_behind))
        if is_due or (finishing and not self.n_behind):
            self._tabulate()
            if self.n_behind or (self._to_predict() and not finishing):
                return True
            if finishing:
                return False
            self.wake.wait(WATCHED_S if self._tabulated == self._revision else LEAST_REST_S)
        elif to_predict and (to_predict[0] in self._upcoming or not self.n_behind):
            self._predict_ahead(to_predict[0])
        elif self.n_behind:
            self._catch_up(Survey.draw)
            self._revision += 1
        else:
            self.wake.wait(rest)
        return True

    def _tabulate(self) -> None:
        """Read the files that have changed, draw the first of their overlays, and write the tables."""
        began, before, revision = time.monotonic(), list(self.statuses), self._revision
        statuses, self.n_behind = self._survey(Survey.refresh)
        with self._folder.lock:
            for index, status in statuses.items():
                if self.statuses[index] is before[index]:  # or else the reader has edited it meanwhile
                    self._note(index, status)
                    revision += 1
        if self.n_behind:
            self._catch_up(Survey.draw)
        if self._tabulated == revision and not statuses:
            return
        draft, self.notes = self._survey(Survey.tabulate, self._folder.folder.draft())
        rest = LEAST_REST_S
        try:
            self._folder.adopt(draft)
            self._tabulated, self.problem = revision, ""
        except HeldOpenError as error:
            self.problem, rest = f"{error}.", RETRY_S
        self._rest_until = time.monotonic() + max(rest, REST_FACTOR * (time.monotonic() - began))

    def _survey(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Call a method of the other process's `Survey`."""
        return self._process.submit(tasks.ask_survey, self._packed, method, *arguments).result()

    def _catch_up(self, work: Callable[[Survey, OutputFolder], int]) -> None:
        """Save some copies or overlays."""
        self.n_behind = self._survey(work, draft := self._folder.folder.draft())
        self._folder.adopt(draft)

    def _to_predict(self) -> list[int]:
        """The images that the reader will see next come first, and then those that have no outlines."""
        if not (model := self._models.current):
            return []
        waiting = sorted(
            (index not in self._upcoming, each.state is not ImageState.EMPTY, index)
            for index, each in enumerate(self.statuses)
            if each.draft_by not in (None, model.digest) and not self._is_watched(index)
        )
        return [index for *_, index in waiting]

    def _is_watched(self, index: int) -> bool:
        return index in self._watched and time.monotonic() < self._watched[index] + WATCHED_S

    def _predict_ahead(self, index: int) -> None:
        before, row, model = self.statuses[index], self._clicked(index), self._models.current
        assert model
        try:
            draft = self._folder.folder.draft()
            status = self._survey(Survey.predict, draft, row, model.path, model.digest)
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
                    folder.remove([f"{row.stem}.json"])  # of the earlier fit
            self._note(index, status)

    def _clicked(self, index: int) -> Row:
        return with_clicks_beside([self.rows[index]], self.study.layout, self.study.source_paths)[0][0]

    def _note(self, index: int, status: ImageStatus) -> None:
        self.statuses[index] = status
        self._revision += 1
        self.wake.set()
        self._models.wake.set()


def _urgency(status: ImageStatus) -> tuple[float, ...]:
    """Orders the images of one state: the begun ones from the last edited, the unchecked by their doubts."""
    if status.state is ImageState.BEGUN:
        return status.effort or ()
    return status.uncertainty if status.state is ImageState.UNCHECKED else ()
