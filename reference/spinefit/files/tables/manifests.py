"""The list of images to work on: a manifest, or else the images and point files of a folder."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files import workbooks
from spinefit.files.delimited import column_key
from spinefit.files.images import rasters
from spinefit.files.images.finding import files_below, find_radiographs, source_name
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.limits import MAX_ROWS, check_limit
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import Folders, image_stem, unique_stems, write_csv
from spinefit.files.tables.listed_rows import listed_rows
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row
from spinefit.files.tables.visits import ambiguity_notes
from spinefit.files.text import folded

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
IMPORTED = "data.csv"  # the manifest that `import` writes
LISTED_AS, LISTED_IN = "listed_as", "listed_in"  # the columns that tie a row of fits.csv to its source


@dataclass(frozen=True)
class Manifest:
    path: Path
    rows: tuple[Row, ...]
    ignored_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[Path]:
        """Every file that it names, and itself: what no output may replace."""
        return [
            self.path,
            *(path for row in self.rows for path in (row.image, row.points, row.centres) if path),
        ]


def read_manifest(path: Path, images_optional: bool = False) -> Manifest:
    """Raises only if the whole file is of no use. A bad row has a `problem`, and the others stand.

    A folder of results stands for the manifest that `fit` or `import` wrote in it.
    images_optional: rows may have points alone. Listed images are done without if none of them exists.
    """
    ignored: tuple[str, ...] = ()
    notes: list[str] = []
    if path.is_dir():
        listing = next((each for each in (path / FITS, path / IMPORTED) if each.is_file()), None)
        is_ours = listing and ownership(listing) is not Ownership.FOREIGN
        rows, notes = ([], []) if is_ours else folder_rows(path)
        if not rows:
            if listing:
                return read_manifest(listing, images_optional)
            rows = points_rows(path.iterdir()) if images_optional else []
    elif not path.exists():
        raise InputError(f"{path}: no such file or folder")
    elif path.suffix.lower() in TABLE_SUFFIXES:
        rows, ignored = listed_rows(path, images_optional)
        notes = ambiguity_notes(row.visit for row in rows)
        if LISTED_AS in ignored:
            rows = [replace(row, name=row.cells.get(column_key(LISTED_AS)) or row.name) for row in rows]
            ignored = tuple(title for title in ignored if title not in (LISTED_AS, LISTED_IN))
    elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: we do not read this kind of spreadsheet; save it as .xlsx or as CSV UTF-8")
    elif images_optional and path.suffix.lower() in POINT_SUFFIXES:
        rows = points_rows([path])
    else:
        rows = [_found_row(path, path.parent, _point_files(path.parent.iterdir()))]
    if not rows:
        raise InputError(
            f"{path}: it lists no images" if path.is_file() else f"{path}: the folder holds no images"
        )
    return Manifest(path, with_stems(rows), ignored, tuple(notes))


def folder_rows(folder: Path, held: Container[str] = ()) -> tuple[list[Row], list[str]]:
    """A folder's radiographs at any depth, and a note of any images that are none.

    Below a folder that has radiographs of its own only DICOM counts, since other pictures may be results.
    held: the places of a study's images. If one is among those pictures, they are no results.
    """
    files = files_below(folder)
    images, notes = find_radiographs(folder, files)
    below = {image for image in images if image.parent != folder and image.suffix.lower() in rasters.SUFFIXES}
    is_mixed = below and any(image.parent == folder for image in images)
    if is_mixed and not any(place in held for place in map(Folders().place, below)):
        images = [image for image in images if image not in below]
        notes.append(
            f"Passed over, since the folder has images of its own: {len(below)} in the folders below it."
        )
    check_limit(folder, len(images), MAX_ROWS, "images")
    point_files = _point_files(files)
    return [_found_row(image, folder, point_files) for image in images], notes


def points_rows(files: Iterable[Path]) -> list[Row]:
    """A row without an image for each .pts or JSON file. A table might be anything, so it has none."""
    found = sorted(path for path in files if path.suffix.lower() in (".pts", ".json") and path.name[0] != ".")
    return [Row(str(path), path.name, path, points=path, has_image=False) for path in found]


def _point_files(files: Iterable[Path]) -> dict[tuple[Path, str], Path]:
    return {(path.parent, folded(path.name)): path for path in files if path.suffix.lower() in POINT_SUFFIXES}


def _found_row(image: Path, folder: Path, point_files: Mapping[tuple[Path, str], Path]) -> Row:
    """With the point file of the same name. A person's file comes before one that we wrote."""
    stems = dict.fromkeys((image_stem(image), image.name))
    keys = ((image.parent, folded(stem + suffix)) for suffix in POINT_SUFFIXES for stem in stems)
    found = [point_files[key] for key in keys if key in point_files]
    if len(found) > 1:
        found = [
            path for path in found if path.suffix.lower() != ".txt" and ownership(path) is not Ownership.OURS
        ] or found[:1]
    points, rival, *_ = *found, None, None
    name = image.relative_to(folder).as_posix()
    return Row(str(image), name, image, points=points, rival_points=rival, group=source_name(image))


def with_stems(rows: Sequence[Row]) -> tuple[Row, ...]:
    stems = unique_stems([row.image for row in rows])
    return tuple(replace(row, stem=stem) for row, stem in zip(rows, stems, strict=True))


def write_manifest(
    path: Path,
    rows: Iterable[Row],
    levels: Iterable[str] = (),
    folder: Path | None = None,
    more: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """With relative paths, and only the columns that some row uses.

    levels: whose statuses to keep. folder: where the file will lie, if `path` is in a staging folder.
    more: further columns, by title.
    """
    records, relative = [], Folders().relative
    status_columns = {f"status_{level}": column_key(level) for level in levels}
    for index, row in enumerate(rows):
        files = {"image": row.image, "points": row.points, "centres": row.centres}
        across, down = row.spacing_mm or (None, None)
        one, across, down = (across, None, None) if across == down else (None, across, down)
        records.append(
            {column: file and relative(file, folder or path.parent) for column, file in files.items()}
            | {"spacing_mm": one, "spacing_x_mm": across, "spacing_y_mm": down}
            | {"group": row.group, "visit": row.visit}
            | {column: row.statuses.get(level) for column, level in status_columns.items()}
            | {title: cells[index] for title, cells in (more or {}).items()}
        )
    used = [column for column in next(iter(records), ()) if any(record[column] for record in records)]
    columns = used or ["image", "points"]
    write_csv(path, columns, ([record[column] for column in columns] for record in records))
