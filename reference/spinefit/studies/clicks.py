"""Clicks that a manifest does not list: those of `--centres`, and those that lie beside their images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spinefit.errors import InputError, collect_errors
from spinefit.files.landmarks.marks import ImageNames
from spinefit.files.landmarks.points import NO_GEOMETRY, named_images, read_centres
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import image_stem
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest
from spinefit.files.tables.rows import Row
from spinefit.files.text import quoted
from spinefit.layout import Layout

SUFFIXES = (".json", ".pts", ".csv")


def with_centres(manifest: Manifest, path: Path, is_new: bool = True) -> Manifest:
    """Apply `--centres`: a CSV of image, level, x, y, or for one image any file of centres.

    is_new: it has just been given, rather than remembered from when the manifest listed other images.
    """
    index = named_images(path) if path.suffix.lower() in TABLE_SUFFIXES else ImageNames(())
    if not index.names:
        if len(manifest.rows) > 1:
            raise InputError(f"{path}: centres for several images must be a CSV of image, level, x, y")
        return replace(manifest, rows=(replace(manifest.rows[0], centres=path),))
    matches = [index.matching(row.image) for row in manifest.rows]
    owners: dict[str, Path] = {}
    for row, found in zip(manifest.rows, matches, strict=True):
        for name in found:
            if owners.setdefault(name, row.image) != row.image:
                raise InputError(f"{path}: {quoted(name)} could be {owners[name]} or {row.image}")
    # The file may list other images too. But if an image has no clicks, an unmatched name is probably a typo.
    if is_new and not all(matches) and (spare := [name for name in index.names if name not in owners]):
        raise InputError(f"{path}: {quoted(spare[0])} is not an image of {manifest.path}")
    rows = (
        replace(row, centres=path) if found else row
        for row, found in zip(manifest.rows, matches, strict=True)
    )
    return replace(manifest, rows=tuple(rows))


def with_clicks_beside(
    rows: Sequence[Row], layout: Layout, manifests: Sequence[Path]
) -> tuple[list[Row], list[str]]:
    """Give a row without centres the file of its image's name, if that has a point a vertebra.

    manifests: the study's, one of which may have an image's name too.
    Also returns a line for each other such file, which says why it is not used.
    """
    completed, unused = [], list[str]()
    for row in rows:
        clicks = []
        for path in [] if row.centres or row.problem else _files_beside(row.image, manifests):
            with collect_errors(unused):
                read_centres(path, NO_GEOMETRY, layout, image=row.image)
                clicks.append(path)
        if len(clicks) > 1:
            names = " and ".join(path.name for path in clicks)
            row = replace(row, problem=f"{row.where}: {names} may both hold its clicks; keep one")
        completed.append(replace(row, centres=clicks[0]) if clicks else row)
    return completed, unused


def _files_beside(image: Path, manifests: Sequence[Path]) -> list[Path]:
    stems = dict.fromkeys((image_stem(image), image.name))
    paths = (image.parent / f"{stem}{suffix}" for stem in stems for suffix in SUFFIXES)
    files = (
        path
        for path in paths
        if path.is_file() and not any(each.exists() and path.samefile(each) for each in manifests)
    )
    return [path for path in files if ownership(path) is Ownership.FOREIGN]
