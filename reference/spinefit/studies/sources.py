"""The images of a study: what its sources list now, and fits.csv, its own copy of that list."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spinefit.errors import InputError, collect_errors
from spinefit.files.delimited import column_key
from spinefit.files.images import rasters
from spinefit.files.images.reading import read_geometry
from spinefit.files.landmarks.marks import ImageNames
from spinefit.files.landmarks.points import NO_GEOMETRY, named_images, read_centres
from spinefit.files.options import DEFAULT_READING, PtsConvention, ReadingOptions, given_reading, with_given
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, ownership, read_entry
from spinefit.files.outputs.writing import Folders, image_stem, relative_path
from spinefit.files.tables.manifests import (
    LISTED_AS,
    LISTED_IN,
    TABLE_SUFFIXES,
    Manifest,
    folder_rows,
    read_manifest,
    write_manifest,
)
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row
from spinefit.files.text import quoted
from spinefit.layout import Facing, Layout
from spinefit.studies.pseudonyms import SHIFTED_DAY, Pseudonyms, is_from_headers
from spinefit.studies.settings import ImageSource, StudySettings

SUFFIXES = (".json", ".pts", ".csv")
Listing = tuple[str, int]  # where an image lies, and how many rows of its source list it before this one


@dataclass(frozen=True)
class Batch:
    """What a command was given: a manifest, folder or image, or with no `data` the study itself.

    An option that is None or has its default keeps the value that the study remembers.
    """

    data: Path | None = None
    options: ReadingOptions = DEFAULT_READING
    centres: Path | None = None
    fill: bool | None = None
    facing: Facing | None = None

    def applied_to(self, source: ImageSource, folder: Path, rows: Sequence[Row]) -> ImageSource:
        options = replace(source.options, **given_reading(self.options))
        if self.options.spacing_mm is not None:  # one that only fills a gap must not overrule later rows
            fills_gap = bool(options.spacing_mm and rows) and not any(
                has_own_spacing(row, options) for row in rows
            )
            options = replace(options, own_spacing_first=fills_gap)
        centres = self.centres and relative_path(self.centres, folder).as_posix()
        return with_given(source, options=options, centres=centres, fill=self.fill, facing=self.facing)


def has_own_spacing(row: Row, options: ReadingOptions) -> bool:
    with suppress(InputError):
        plain = replace(options, spacing_mm=None)
        return bool(row.spacing_mm or read_geometry(row.image, plain, None).spacing_mm)
    return row.image.suffix.lower() not in rasters.SUFFIXES  # DICOM that cannot be read now may have one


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


@dataclass(frozen=True)
class ListedSource:
    """A source with its rows. is_at_hand: if not, those are from the study's own copy."""

    source: ImageSource
    manifest: Manifest
    rows: Mapping[Listing, Row]
    is_at_hand: bool


def by_listing(rows: Iterable[Row]) -> dict[Listing, Row]:
    """A file that one source lists twice is two images. One that two sources list is one."""
    uses: Counter[tuple[str, str]] = Counter()
    listed, folders = {}, Folders()
    for row in rows:
        place = folders.place(row.image)
        listed[place, uses[row.source, place]] = row
        uses[row.source, place] += 1
    return listed


def read_own_copy(folder: Path, settings: StudySettings) -> list[Row]:
    """The rows of fits.csv. It is itself the source of those that name none."""
    if not (folder / FITS).is_file():
        return []
    rows, unmasked = [], Pseudonyms(folder).unmasked
    for row in read_manifest(folder / FITS).rows:
        source = settings.source(path := unmasked(row.cells.get(column_key(LISTED_IN)) or FITS))
        if source and source.options.from_headers:
            row = _with_paths(row, folder, unmasked)
        if source and (given := source.options.sides_mm):
            may_be_own = source.options.own_spacing_first and source.is_table and path != FITS
            row = row if may_be_own and row.spacing_mm != given else replace(row, spacing_mm=None)
        rows.append(replace(row, source=path))
    return rows


def stage_own_copy(
    folder: OutputFolder, rows: Sequence[Row], layout: Layout, settings: StudySettings
) -> None:
    """Only the columns in use are copied, since the others may name people."""
    masked = Pseudonyms(folder.path).masked
    rows = [
        replace(_with_paths(row, folder.path, masked), source=masked(row.source))
        if is_from_headers(row)
        else row
        for row in rows
    ]
    more = {LISTED_AS: [row.name for row in rows], LISTED_IN: [row.source for row in rows]}
    for title in filter(None, (*settings.keep, settings.by, SHIFTED_DAY)):
        if column_key(title) not in ("image", "points", "centres", "group", "visit"):
            more[title] = [row.cells.get(column_key(title), "") for row in rows]
    write_manifest(folder.staging / FITS, map(as_listed, rows), layout.names, folder.path, more)
    relative = Folders().relative
    stems = {relative(row.image, folder.path).as_posix(): row.stem for row in rows}
    add_to_entry(folder.staging / FITS, subjects=stems)


def _with_paths(row: Row, folder: Path, convert: Callable[[str], str]) -> Row:
    """The row with the paths of its image and its clicks converted."""
    image, centres = (
        path and folder / convert(relative_path(path, folder).as_posix()) for path in (row.image, row.centres)
    )
    return replace(row, image=image or row.image, centres=centres)


def as_listed(row: Row) -> Row:
    """The row for a manifest, which must mean the same to a command that is given no options."""
    options = row.options
    keeps_own = options.own_spacing_first and has_own_spacing(row, options)
    return replace(
        row,
        centres=row.centres if options.pts == PtsConvention.VXL else None,
        spacing_mm=row.spacing_mm if keeps_own else options.sides_mm or row.spacing_mm,
    )


def list_folder(path: Path, study: Path, own_copy: Sequence[Row]) -> Manifest:
    """A folder's images, but for any in a study that lies among them."""
    folders = Folders()
    rows, notes = folder_rows(path, {folders.place(row.image) for row in own_copy})
    if path.resolve() in study.resolve().parents:
        inside = folders.place(study / "_").removesuffix("_")
        rows = [row for row in rows if not folders.place(row.image).startswith(inside)]
    return Manifest(path, tuple(rows), notes=tuple(notes))


def list_source(
    source: ImageSource, folder: Path, own_copy: Sequence[Row], batch: Batch, manifest: Manifest | None = None
) -> ListedSource:
    """What a source lists now or, if it is out of reach, what it listed.

    batch: with the options that it has just been given. manifest: if it has been read.
    """
    path = _from_study(folder, source.path)
    if not manifest and source.path != FITS and path.exists():
        manifest = list_folder(path, folder, own_copy) if path.is_dir() else read_manifest(path)
    held = [row for row in own_copy if row.source == source.path]
    # A drive that is offline leaves an empty folder where it was mounted.
    if not (manifest and (is_at_hand := bool(manifest.rows))):
        manifest = Manifest(path, tuple(replace(row, points=None) for row in held))
        is_at_hand = source.path == FITS
    source = batch.applied_to(source, folder, manifest.rows if is_at_hand else ())
    if batch.centres and manifest.rows:
        manifest = with_centres(manifest, _from_study(folder, source.centres), is_new=False)
    elif source.centres:
        manifest = _with_remembered_centres(manifest, _from_study(folder, source.centres), own_copy, held)
    own = (
        replace(row, source=source.path, options=source.options, has_image=os.path.exists(row.image))  # noqa: PTH110
        for row in manifest.rows
    )
    return ListedSource(source, manifest, by_listing(own), is_at_hand)


def _with_remembered_centres(
    manifest: Manifest, path: Path, own_copy: Sequence[Row], held: Sequence[Row]
) -> Manifest:
    """A file that names no image, or cannot be read now, stays with the images that had it."""
    with suppress(InputError):  # only a fit needs the clicks, which then names the cause
        if path.suffix.lower() in TABLE_SUFFIXES and named_images(path).names:
            return with_centres(manifest, path, is_new=False)
    place = Folders().place
    clicked = [row for row in own_copy if row.centres and place(row.centres) == place(path)]
    owners = {place(row.image) for row in clicked or (held if len(held) == 1 else ())}
    rows = (replace(row, centres=path) if place(row.image) in owners else row for row in manifest.rows)
    return replace(manifest, rows=tuple(rows))


def merge_sources(listed: Sequence[ListedSource]) -> tuple[list[ListedSource], dict[Listing, Row]]:
    """The sources that have a part in the study, and its rows.

    Of the sources that list an image, the last says how to read it. A folder has no columns, so its
    images take their names, patients and visits from the last manifest that lists them.
    """
    reads = {listing: each for each in listed for listing in each.rows}
    describes = {listing: each for each in listed if each.source.is_table for listing in each.rows}
    in_use = {each.source.path for each in (*reads.values(), *describes.values())}
    listed = [each for each in listed if each.source.path in in_use or not each.rows]
    rows = {listing: row for each in listed for listing, row in each.rows.items()}
    for listing, table in describes.items():
        if (row := rows[listing]) is not (cells := table.rows[listing]):
            centres = row.centres or cells.centres
            rows[listing] = replace(cells, centres=centres, source=row.source, options=row.options)
    return listed, rows


def with_own_cells(rows: Mapping[Listing, Row], own_copy: Mapping[Listing, Row]) -> list[Row]:
    """A folder's images keep the names that they were given, and what someone has typed into fits.csv."""
    by_stem = {row.points.stem: row for row in own_copy.values() if row.points}
    names = {row.name for listing, row in rows.items() if row.cells or listing in own_copy}
    completed = []
    for listing, row in rows.items():
        if not row.cells:
            if listing in own_copy:
                row = replace(row, name=own_copy[listing].name)
            elif row.name in names:  # as P01.png may be in two folders
                row = replace(row, name=f"{row.image.absolute().parent.name}/{row.image.name}")
            if old := (row.points and by_stem.get(row.stem)) or own_copy.get(listing):
                typed = ("group", "visit", "spacing_mm", "statuses", "cells")
                row = replace(row, **{field: getattr(row, field) or getattr(old, field) for field in typed})
            elif row.points and (aside := read_entry(row.points).get("listed")):
                group, visit, spacing_mm = aside
                row = replace(row, group=group, visit=visit, spacing_mm=spacing_mm and tuple(spacing_mm))
            names.add(row.name)
        completed.append(row)
    return completed


def set_cells_aside(rows: Iterable[Row]) -> None:
    """Note what fits.csv says of images that leave it, for when they come back."""
    for row in rows:
        if row.points and read_entry(row.points):
            add_to_entry(row.points, listed=(row.group, row.visit, row.spacing_mm))


def _from_study(folder: Path, path: str) -> Path:
    """A path of study.toml, without the detour through the study's folder."""
    target = folder / path
    return Path(Folders().place(target)) if folder.is_absolute() else relative_path(target, Path())
