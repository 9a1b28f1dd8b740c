"""The images of a study: what its sources list now, and fits.csv, its own copy of that list."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spinefit.files.delimited import column_key
from spinefit.files.options import DEFAULT_READING, PtsConvention
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.writing import Folders, relative_path
from spinefit.files.tables.found_rows import folder_rows
from spinefit.files.tables.manifests import LISTED_AS, LISTED_IN, Manifest, read_manifest, write_manifest
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.studies.pseudonyms import SHIFTED_DAY, Pseudonyms, is_from_headers
from spinefit.studies.settings import StudySettings

Listing = tuple[str, int]  # where an image lies, and how many rows of its source list it before this one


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
        spacing_mm = None if source and source.options.spacing_mm else row.spacing_mm
        rows.append(replace(row, source=path, spacing_mm=spacing_mm))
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


def _with_paths(row: Row, folder: Path, convert: Callable[[str], str]) -> Row:
    """The row with the paths of its image and its clicks converted."""
    image, centres = (
        path and folder / convert(relative_path(path, folder).as_posix()) for path in (row.image, row.centres)
    )
    return replace(row, image=image or row.image, centres=centres)


def as_listed(row: Row) -> Row:
    """The row for a manifest, which must mean the same to a command that is given no options."""
    options = row.options or DEFAULT_READING
    return replace(
        row,
        centres=row.centres if options.pts == PtsConvention.VXL else None,
        spacing_mm=options.sides_mm or row.spacing_mm,
    )


def list_source(path: Path, study: Path) -> Manifest | None:
    """What a manifest, folder or image lists now, or None if it is out of reach."""
    if not path.is_dir():
        return read_manifest(path) if path.exists() else None
    rows, notes = folder_rows(path)
    if not path.samefile(study):  # a study may lie among its images
        folders = Folders()
        inside = folders.place(study / "_").removesuffix("_")
        rows = [row for row in rows if not folders.place(row.image).startswith(inside)]
    # A drive that is offline leaves an empty folder where it was mounted.
    return Manifest(path, tuple(rows), notes=tuple(notes)) if rows else None


def merge_sources(
    listed: Mapping[str, Sequence[Row]], tables: Iterable[str], own_copy: Mapping[Listing, Row]
) -> tuple[dict[Listing, Row], set[str]]:
    """The study's rows, and the sources that have a part in them. listed: each source's rows, in order.

    Of the sources that list an image, the last says how to read it. A folder has no columns, so its
    images take their names, patients and visits from a manifest that lists them, or else from fits.csv.
    """
    rows: dict[Listing, Row] = {}
    described: dict[Listing, Row] = {}
    tables = set(tables)
    for path, own in listed.items():
        rows |= (found := by_listing(own))
        described |= found if path in tables else {}
    names = {row.name for row in described.values()}
    for listing, row in rows.items():
        if row.source in tables:
            continue
        if cells := described.get(listing) or own_copy.get(listing):
            centres = row.centres or (described.get(listing) or row).centres
            row = replace(
                cells, centres=centres, where=row.where, image=row.image, points=row.points, source=row.source
            )
        elif row.name in names:  # as P01.png may be in two folders
            row = replace(row, name=f"{row.image.absolute().parent.name}/{row.image.name}")
        rows[listing] = row
        names.add(row.name)
    return rows, {row.source for row in (*rows.values(), *described.values())}
