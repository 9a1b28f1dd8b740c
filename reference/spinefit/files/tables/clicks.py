"""Clicks that were saved beside their images, as labelme saves them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.landmarks.points import NO_GEOMETRY, read_centres
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import image_stem
from spinefit.files.tables.manifests import Row
from spinefit.layout import Layout

SUFFIXES = (".json", ".pts", ".csv")


def with_clicks_beside(rows: Sequence[Row], layout: Layout, manifest: Path) -> tuple[list[Row], list[str]]:
    """Give a row without centres the file of its image's name, if that has a point a vertebra.

    manifest: the file that lists the rows, which may have an image's name too.
    Also returns a line for each other such file, which says why it is not used.
    """
    completed, unused = [], []
    for row in rows:
        clicks = []
        for path in [] if row.centres or row.problem else _files_beside(row.image, manifest):
            try:
                read_centres(path, NO_GEOMETRY, layout, image=row.image)
                clicks.append(path)
            except InputError as error:
                unused.append(str(error))
        if len(clicks) > 1:
            names = " and ".join(path.name for path in clicks)
            row = replace(row, problem=f"{row.where}: {names} may both hold its clicks; keep one")
        completed.append(replace(row, centres=clicks[0]) if clicks else row)
    return completed, unused


def _files_beside(image: Path, manifest: Path) -> list[Path]:
    stems = dict.fromkeys((image_stem(image), image.name))
    paths = (image.parent / f"{stem}{suffix}" for stem in stems for suffix in SUFFIXES)
    files = (path for path in paths if path.is_file() and not path.samefile(manifest))
    return [path for path in files if ownership(path) is Ownership.FOREIGN]
