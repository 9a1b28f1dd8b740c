"""Changing the levels of a study that has points files already."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinefit.editing.renaming import shared_levels
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry, choose_geometry
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, write_layout
from spinefit.files.landmarks.outlines import Outlines, image_of, read_outlines, read_record, write_outlines
from spinefit.files.landmarks.points import NO_GEOMETRY
from spinefit.files.landmarks.records import Maker
from spinefit.files.options import DEFAULT_READING
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import file_digest
from spinefit.layout import Layout
from spinefit.reviewing.drawings import drawing_of
from spinefit.studies.identity import is_worked_on, points_files
from spinefit.studies.opening import study_folder


def converted_files(out: Path, layout: Layout) -> Iterator[tuple[Path, Outlines | None, Geometry]]:
    """What each of a study's .pts files holds in a new layout, or None for a draft, which is made afresh."""
    if not study_folder(out) or not (old := find_layout(out)):
        return
    for path in (path for paths in points_files(out).values() for path in paths if image_of(path).file):
        stored = read_record(path)
        if stored and stored.origin.maker is Maker.DRAFT and not is_worked_on(path):
            yield path, None, NO_GEOMETRY
        elif path.suffix == ".pts":  # labelme's files name their levels
            geometry = (
                choose_geometry(path, stored.header, DEFAULT_READING, None)
                if stored and stored.header
                else NO_GEOMETRY
            )
            outlines = read_outlines(path, geometry, old)
            drawing = drawing_of(outlines, old)
            if lost := set(np.flatnonzero(drawing.touched).tolist()) - set(shared_levels(old, layout)[0]):
                raise InputError(f"{path.name} holds work on {old.names[min(lost)]}, which would be lost.")
            editing = drawing.editing_in(layout) if outlines.editing else {}
            yield path, replace(outlines.in_layout(layout, old), editing=editing), geometry


def change_layout(out: Path, layout: Layout) -> None:
    """Give a study other levels. Its points files are numbered by the layout, so all change together."""
    with open_folder(out) as folder:
        for path, outlines, geometry in converted_files(out, layout):
            if not outlines:
                folder.remove([path.name])
                continue
            write_outlines(folder.staging / path.name, outlines, layout, geometry)
            if is_worked_on(path):
                folder.amend(path.name, file_digest(path))
        write_layout(folder.staging / LAYOUT_NAME, layout)
        folder.amend(LAYOUT_NAME, file_digest(out / LAYOUT_NAME))
