"""Bringing points files into a study's layout: those that the data lists, and its own for new levels."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from spinefit.batches import Runner, Skipped
from spinefit.editing.renaming import shared_levels
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import choose_geometry
from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.landmarks.outlines import image_of, read_outlines, read_record, write_outlines
from spinefit.files.landmarks.points import NO_GEOMETRY
from spinefit.files.landmarks.records import Maker, Origin
from spinefit.files.options import DEFAULT_READING
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import file_digest
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.parallel import Progress
from spinefit.reviewing.drawings import drawing_of
from spinefit.reviewing.saving import points_file
from spinefit.studies.identity import is_worked_on, points_files
from spinefit.studies.opening import with_rows
from spinefit.studies.sources import with_clicks_beside
from spinefit.studies.study import Study


def with_listed_points(study: Study, folder: OutputFolder, layout: Layout, progress: Progress) -> Study:
    """Stage a copy of the points that the data lists, unless the study has better. A bad one is a bad row."""
    digest = cache(lambda path: file_digest(path)[:16])  # one file may hold the points of all
    tasks, as_listed = [], replace(study, named_layout=layout)
    for row in study.rows:
        if not (listed := study.batch.get(row.stem)) or not listed.points or row.problem:
            continue
        if row.points and (is_worked_on(row.points) or not _is_outdated(row.points, digest(listed.points))):
            continue
        # A file beside an image may hold clicks rather than outlines, as for `fit`.
        clicked = listed if listed.cells else with_clicks_beside([listed], layout, study.source_paths)[0][0]
        if listed.cells or clicked.centres != listed.points:
            tasks.append((replace(row, points=listed.points, rival_points=listed.rival_points),))

    def copy(row: Row) -> None:
        image = as_listed.read(replace(row, has_image=True))
        made_on = image.outlines.image if image.outlines.image.file else Fingerprint(image.image_id)
        origin = Origin(image.outlines.origin.model, Maker.COPY, digest(row.points))
        outlines = replace(image.outlines, image=made_on, origin=origin)
        if layout != study.layout:
            outlines = replace(outlines.in_layout(study.layout, layout), editing={})
        write_outlines(points_file(folder.staging, row), outlines, study.layout, image.geometry)

    outcomes = zip(tasks, Runner(progress=progress).each(copy, tasks, "Copying points"), strict=True)
    problems = {row.stem: each.problem for (row,), each in outcomes if isinstance(each, Skipped)}
    return with_rows(study, [replace(row, problem=problems.get(row.stem, row.problem)) for row in study.rows])


def _is_outdated(own: Path, listed_digest: str) -> bool:
    """Whether an untouched file is a draft, or a copy of another version of the listed points."""
    origin = stored.origin if (stored := read_record(own)) else Origin()
    return origin.maker is Maker.DRAFT or (origin.maker is Maker.COPY and origin.inputs != listed_digest)


def stage_layout(folder: OutputFolder, old: Layout, new: Layout) -> None:
    """Give a study other levels. Its points files are numbered by the layout, so all change together."""
    for path in (path for paths in points_files(folder.path).values() for path in paths):
        if not (stored := read_record(path) if image_of(path).file else None):
            continue
        if stored.origin.maker is Maker.DRAFT and not is_worked_on(path):
            folder.remove([path.name])  # it is made afresh
        elif path.suffix == ".pts":  # labelme's files name their levels
            header = stored.header
            geometry = choose_geometry(path, header, DEFAULT_READING, None) if header else NO_GEOMETRY
            drawing = drawing_of(outlines := read_outlines(path, geometry, old), old)
            if lost := set(np.flatnonzero(drawing.touched).tolist()) - set(shared_levels(old, new)[0]):
                raise InputError(f"{path.name} holds work on {old.names[min(lost)]}, which would be lost.")
            outlines = replace(outlines, editing=outlines.editing and drawing.editing_in(new))
            write_outlines(folder.staging / path.name, outlines.in_layout(new, old), new, geometry)
            if is_worked_on(path):
                folder.amend(path.name, file_digest(path))
    write_layout(folder.staging / LAYOUT_NAME, new)
    folder.amend(LAYOUT_NAME, file_digest(folder.path / LAYOUT_NAME))
