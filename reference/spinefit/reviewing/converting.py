"""Bringing points files into a study's layout: those that the data lists, and its own for new levels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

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
from spinefit.files.text import read_cached
from spinefit.layout import Layout
from spinefit.reviewing.drawings import drawing_of
from spinefit.reviewing.saving import points_file
from spinefit.studies.identity import is_worked_on, points_files
from spinefit.studies.sources import with_clicks_beside
from spinefit.studies.study import Study


def stage_listed_points(staging: Path, study: Study, layout: Layout, row: Row) -> bool:
    """Stage a copy of the points that the data lists, unless the study has better. Returns whether it did.

    layout: that of the listed points. A copy names its image's fingerprint, so it costs reading the image.
    """
    if not (listed := study.batch.get(row.stem)) or not listed.points or row.problem:
        return False
    digest = read_cached(listed.points, file_digest)[:16] if listed.points.exists() else ""
    if (own := points_file(study.manifest.path.parent, row)).exists() and not _is_outdated(own, digest):
        return False
    # A file beside an image may hold clicks rather than outlines, as for `fit`.
    if not listed.cells:
        (clicked,), _ = with_clicks_beside([listed], layout, study.source_paths)
        if clicked.centres == listed.points:
            return False
    row = replace(row, points=listed.points, rival_points=listed.rival_points, has_image=True)
    image = replace(study, named_layout=layout).read(row)
    made_on = image.outlines.image if image.outlines.image.file else Fingerprint(image.image_id)
    outlines = replace(
        image.outlines, image=made_on, origin=Origin(image.outlines.origin.model, Maker.COPY, digest)
    )
    if layout != study.layout:
        outlines = replace(outlines.in_layout(study.layout, layout), editing={})
    write_outlines(points_file(staging, row), outlines, study.layout, image.geometry)
    return True


def _is_outdated(own: Path, listed_digest: str) -> bool:
    """Whether it is an untouched draft, or an untouched copy of another version of the listed points."""
    if is_worked_on(own) or not (stored := read_record(own)):
        return False
    maker = stored.origin.maker
    return maker is Maker.DRAFT or (maker is Maker.COPY and stored.origin.inputs != listed_digest)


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
