"""A study's slow work: copying, reading, predicting, drawing and tabulating, all in another process."""

import pickle
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.batches import Runner, Skipped
from spinefit.errors import InputError
from spinefit.files.landmarks.outlines import Outlines, read_record
from spinefit.files.landmarks.records import Maker, State
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.tables.rows import Row, row_geometry
from spinefit.geometry.polygons import rms_radius
from spinefit.layout import Layout
from spinefit.results.grades import MeasuredImage, check_and_measure, measure_images, with_doubts
from spinefit.results.report import uncertainty
from spinefit.results.updating import are_current, draw_case, has_overlay, stage_results, study_notes
from spinefit.reviewing.converting import stage_listed_points
from spinefit.reviewing.drawings import no_outlines
from spinefit.reviewing.saving import points_file
from spinefit.studies.identity import is_worked_on
from spinefit.studies.opening import with_rows
from spinefit.studies.study import OutlinedImage, Study
from spinefit.workflows.predicting import Predictor

STAGED_AT_ONCE = 16  # a save waits while their files are committed


class ImageState(StrEnum):
    """In the order in which the page lists images."""

    BEGUN = "begun"
    UNCHECKED = "unchecked"
    EMPTY = "empty"
    UNREAD = "unread"
    CHECKED = "checked"
    PROBLEM = "problem"


@dataclass(frozen=True)
class ImageStatus:
    """Where one image stands. version: of its outlines. doubts: by level, those that its rows show.

    uncertainty: orders the unchecked images. n_outlines: to learn from, or 0 while any is only predicted.
    draft_by: None if no prediction may replace its outlines, and else the digest of their model, if any.
    effort: when a reader last saved it, and after how many drags.
    """

    state: ImageState
    version: str = ""
    n_flagged: int = 0
    worst_grade: int = 0
    uncertainty: tuple[float, ...] = ()
    n_outlines: int = 0
    draft_by: str | None = None
    effort: tuple[float, int] | None = None
    problem: str = ""
    doubts: Mapping[str, str] = field(default_factory=dict)


def status_of(outlines: Outlines, case: MeasuredImage, layout: Layout) -> ImageStatus:
    path, n_drags = case.row.points or case.row.image, outlines.editing.get("n_drags")
    flagged = {result.level: result.flag_cause for result in case.results if result.flagged}
    return ImageStatus(
        _state_of(outlines, layout),
        outlines.version,
        len(flagged),
        max((result.final_grade or 0 for result in case.results), default=0),
        uncertainty(case.results),
        0 if outlines.levels_in(State.PREDICTED) else int(layout.present(case.points).sum()),
        outlines.origin.model if outlines.origin.maker is Maker.DRAFT and not is_worked_on(path) else None,
        (path.stat().st_mtime, n_drags) if isinstance(n_drags, int) else None,
        doubts={level: cause for level, cause in flagged.items() if not outlines.records[level].open_flag},
    )


def guessed_status(path: Path | None, layout: Layout) -> ImageStatus:
    """From a points file's record alone, which is enough to choose the image to start with."""
    with suppress(InputError, OSError):
        if not path:
            return ImageStatus(ImageState.EMPTY)
        if stored := read_record(path):
            outlines = replace(no_outlines(layout), records=stored.vertebrae, editing=stored.editing)
            sizes = {name: rms_radius(points) or 1 for name, points in stored.outlines.items()}
            errors = [each.expected_error / sizes.get(name, 1) for name, each in stored.vertebrae.items()]
            n_flagged = sum(bool(each.open_flag) for each in stored.vertebrae.values())
            return ImageStatus(
                _state_of(outlines, layout),
                uncertainty=(n_flagged, np.nanmax([0, *errors])),
                effort=(path.stat().st_mtime, 0),
            )
    return ImageStatus(ImageState.CHECKED)


def _state_of(outlines: Outlines, layout: Layout) -> ImageState:
    """An image is checked once a reader has settled each of its levels, even those that it does not show."""
    records = outlines.records
    decided = records.keys() - outlines.levels_in(State.PREDICTED)
    settled = {name for name in decided if not records[name].open_flag}
    if not records:
        return ImageState.EMPTY
    if settled.union(set(outlines.editing.get("not_shown", ())) - records.keys()).issuperset(layout.names):
        return ImageState.CHECKED
    return ImageState.BEGUN if decided or outlines.editing.get("pinned") else ImageState.UNCHECKED


class Survey:
    """What the background process has read and measured. It does so again only for files that change."""

    def __init__(self, study: Study, listed_layout: Layout) -> None:
        self.study, self.listed_layout, self.out = study, listed_layout, study.manifest.path.parent
        self.rows, self.uncopied = list(study.rows), deque(range(len(study.rows)))
        self.stamps: Mapping[int, object] = {}
        self.images: dict[int, OutlinedImage] = {}
        self.problems: dict[int, str] = {}
        self.cases: dict[int, MeasuredImage] = {}
        self.doubts: dict[int, Mapping[str, str]] = {}
        self.undrawn: set[int] = set()
        self._paths = [points_file(self.out, row) for row in study.rows]

    def copy(self, draft: OutputFolder) -> int:
        """Stage some of the listed points. Returns how many rows are left. Bad points make a bad row."""
        n_staged = 0
        while self.uncopied and n_staged < STAGED_AT_ONCE:
            row = self.rows[index := self.uncopied.popleft()]
            try:
                n_staged += stage_listed_points(draft.staging, self.study, self.listed_layout, row)
            except InputError as error:
                self.rows[index] = replace(row, problem=str(error))
        self.study.ids.save(self.out)
        return len(self.uncopied)

    def refresh(self) -> tuple[dict[int, ImageStatus], int]:
        """The status of each image whose file any program has changed, and how many overlays are behind."""
        stamps = dict(enumerate(map(_stamp, self._paths)))
        changed = [index for index, stamp in stamps.items() if self.stamps.get(index, ()) != stamp]
        if not changed:
            return {}, len(self.undrawn)
        self.stamps, layout, statuses = stamps, self.study.layout, {}
        for index, outcome in zip(changed, Runner().each(self._read, [(i,) for i in changed]), strict=True):
            for known in (self.images, self.problems, self.cases, self.doubts):
                known.pop(index, None)
            if isinstance(outcome, OutlinedImage):
                self.images[index] = outcome
            elif isinstance(outcome, Skipped):
                self.problems[index] = outcome.problem
                statuses[index] = ImageStatus(ImageState.PROBLEM, problem=outcome.problem)
            else:
                statuses[index] = ImageStatus(ImageState.EMPTY, draft_by="")
        checked = zip(self.images, with_doubts([*self.images.values()], layout), strict=True)
        stale = {index: image for index, image in checked if self.doubts.get(index) != image.doubts}
        cases = measure_images([*stale.values()], layout, self.study.settings.grader)
        for (index, image), case in zip(stale.items(), cases, strict=True):
            self.cases[index], self.doubts[index] = case, image.doubts
            statuses[index] = status_of(image.outlines, case, layout)
            if not image.row.has_image:
                statuses[index] = ImageStatus(ImageState.PROBLEM, problem=f"{image.row.image}: no such file")
            elif not has_overlay(OutputFolder(self.out), case):
                self.undrawn.add(index)
        return statuses, len(self.undrawn)

    def draw(self, draft: OutputFolder) -> int:
        """Stage some of the overlays that are behind. Returns how many are left."""
        for index in sorted(self.undrawn)[:STAGED_AT_ONCE]:
            self.undrawn.remove(index)
            with suppress(InputError, KeyError):  # the reader is told of a damaged image when they open it
                draw_case(draft.staging, self.study.layout, self.cases[index])
        return len(self.undrawn)

    def tabulate(self, draft: OutputFolder) -> tuple[OutputFolder, list[str]]:
        """Stage the tables and the report, unless they are up to date. Also returns notes for the reader."""
        study = with_rows(self.study, [*map(self._row, range(len(self.rows)))])
        cases = [case for _, case in sorted(self.cases.items())]
        problems = [line for _, line in sorted(self.problems.items())]
        study.ids.save(self.out)
        if are_current(draft, study, cases, problems):
            return draft, study_notes(study, cases, {case.row.stem for case in cases})
        results = stage_results(draft, study, cases, problems, pictures=True)
        return draft, [*results.notes, *results.tables.notes, *results.tables.conflicts]

    def predict(self, draft: OutputFolder, row: Row, model: Path, digest: str) -> ImageStatus:
        """Stage a row's outlines and overlay."""
        layout, settings = self.study.layout, self.study.settings
        row = replace(row, points=points_file(self.out, row), has_image=True)
        image = Predictor(model, digest, Maker.DRAFT, layout, settings).predict(draft.staging, row)
        (case,) = check_and_measure([image], layout, settings.grader)
        return replace(status_of(image.outlines, case, layout), draft_by=digest)

    def _row(self, index: int) -> Row:
        return replace(self.rows[index], points=self._paths[index] if self.stamps[index] else None)

    def _read(self, index: int) -> OutlinedImage | None:
        if (row := self._row(index)).points:
            return self.study.read(row)
        row_geometry(replace(row, has_image=True))  # so that a file that is no image is named
        return None


def ask_survey(packed: bytes, method: Callable[..., Any], *arguments: object) -> Any:
    """Call a method of this process's `Survey`. packed: the pickled arguments that make it."""
    return method(_survey(packed), *arguments)


@lru_cache(maxsize=1)
def _survey(packed: bytes) -> Survey:
    """Bytes cross to a process at once, whereas pickling thousands of rows would hold up a drag."""
    return Survey(*pickle.loads(packed))


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
