"""The list of images to work on: a manifest, a folder of images, or one image."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.images.grids import Pair
from spinefit.files.images.reading import images_among
from spinefit.files.landmarks.columns import read_marks_by_image
from spinefit.files.landmarks.marks import ImageNames
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.limits import MAX_ROWS, check_limit, check_spacing
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import image_stem, relative_path, unique_stems, write_csv
from spinefit.files.tables import workbooks
from spinefit.files.tables.delimited import MISSING, Record, Table, column_key, read_table
from spinefit.files.tables.results import FITS
from spinefit.files.text import folded, is_number, quoted

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
IMPORTED = "data.csv"  # the manifest that `import` writes
STATUSES = ("normal", "deformed", "grade1", "grade2", "grade3")
SPACING_COLUMNS = ("spacingmm", "spacingxmm", "spacingymm")
OTHER_SPACING_COLUMNS = ("pixelspacing", "pixelspacingmm", "pixelsizemm", "mmperpixel")
COARSEST_PIXEL_MM = 5
KNOWN_COLUMNS = "|".join(("", "image", "points", "centres", "group", "visit", "status.+", *SPACING_COLUMNS))


@dataclass(frozen=True)
class Row:
    """An image, and what is listed with it. Nothing has been opened yet: `rows.py` does that.

    where: for messages. name: the image as it was listed, for results. stem: of its output files.
    spacing_mm: across and down. statuses: by `column_key` of the level. problem: why the row is of no use.
    has_image: if not, `image` only names the row, and is its points file if no image was listed.
    """

    where: str
    name: str
    image: Path
    stem: str = ""
    points: Path | None = None
    centres: Path | None = None
    spacing_mm: Pair | None = None
    group: str = ""
    statuses: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""
    rival_points: Path | None = None  # a second point file of the same name, which makes the row ambiguous
    visit: str = ""
    has_image: bool = True

    @property
    def listed_image(self) -> Path | None:
        """What picks this row's points from a file that covers many images."""
        return None if self.image.suffix.lower() in POINT_SUFFIXES else self.image

    def status(self, level: str) -> str:
        """One of STATUSES, or empty where none is given."""
        return self.statuses.get(column_key(level), "")


@dataclass(frozen=True)
class Manifest:
    path: Path
    rows: tuple[Row, ...]
    ignored_columns: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[Path]:
        """Every file that it names, and itself: what no output may replace."""
        return [
            self.path,
            *(path for row in self.rows for path in (row.image, row.points, row.centres) if path),
        ]


def read_manifest(path: Path, images_optional: bool = False) -> Manifest:
    """Raises only if the whole file is of no use. A bad row has a `problem`, and the others stand.

    A folder of results has no images, and stands for the manifest that `fit` or `import` wrote in it.
    images_optional: rows may have points alone. Listed images are done without if none of them exists.
    """
    ignored: tuple[str, ...] = ()
    if path.is_dir():
        if not (rows := _folder_rows(path)):
            for listing in (path / FITS, path / IMPORTED):
                if listing.is_file():
                    return read_manifest(listing, images_optional)
            rows = _points_rows(path.iterdir()) if images_optional else []
    elif not path.exists():
        raise InputError(f"{path}: no such file or folder")
    elif path.suffix.lower() in TABLE_SUFFIXES:
        table = _with_usual_names(_manifest_table(path, images_optional))
        rows = [_listed_row(path.parent, table, record, images_optional) for record in table.records]
        if images_optional and not any(row.has_image and os.path.lexists(row.image) for row in rows):
            rows = [replace(row, has_image=False) for row in rows]
        ignored = tuple(title for key, title in table.titles.items() if not re.fullmatch(KNOWN_COLUMNS, key))
    elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: we do not read this kind of spreadsheet; save it as .xlsx or as CSV UTF-8")
    elif images_optional and path.suffix.lower() in POINT_SUFFIXES:
        rows = _points_rows([path])
    else:
        rows = [_found_row(path, path.parent, _point_files(path.parent.iterdir()))]
    if not rows:
        raise InputError(
            f"{path}: it lists no images" if path.is_file() else f"{path}: the folder holds no images"
        )
    stems = unique_stems([row.image for row in rows])
    return Manifest(
        path, tuple(replace(row, stem=stem) for row, stem in zip(rows, stems, strict=True)), ignored
    )


def with_centres(manifest: Manifest, path: Path) -> Manifest:
    """Apply `--centres`: a CSV of image, level, x, y, or for one image any file of centres."""
    names = tuple(filter(None, read_marks_by_image(path))) if path.suffix.lower() in TABLE_SUFFIXES else ()
    if not names:
        if len(manifest.rows) > 1:
            raise InputError(f"{path}: centres for several images must be a CSV of image, level, x, y")
        return replace(manifest, rows=(replace(manifest.rows[0], centres=path),))
    index = ImageNames(names)
    matches = [index.matching(row.image) for row in manifest.rows]
    owners: dict[str, Path] = {}
    for row, found in zip(manifest.rows, matches, strict=True):
        for name in found:
            if owners.setdefault(name, row.image) != row.image:
                raise InputError(f"{path}: {quoted(name)} could be {owners[name]} or {row.image}")
    # The file may list other images too. But if an image has no clicks, an unmatched name is probably a typo.
    if not all(matches) and (spare := [name for name in names if name not in owners]):
        raise InputError(f"{path}: {quoted(spare[0])} is not an image of {manifest.path}")
    rows = (
        replace(row, centres=path) if found else row
        for row, found in zip(manifest.rows, matches, strict=True)
    )
    return replace(manifest, rows=tuple(rows))


def write_manifest(
    path: Path, rows: Iterable[Row], levels: Iterable[str] = (), folder: Path | None = None
) -> None:
    """With relative paths, and only the columns that some row uses.

    levels: whose statuses to keep. folder: where the file will lie, if `path` is in a staging folder.
    """
    levels = list(levels)
    records = []
    for row in rows:
        files = {"image": row.image, "points": row.points, "centres": row.centres}
        across, down = row.spacing_mm or (None, None)
        records.append(
            {column: file and relative_path(file, folder or path.parent) for column, file in files.items()}
            | {"spacing_mm": across if across == down else None}
            | {
                "spacing_x_mm": across if across != down else None,
                "spacing_y_mm": down if across != down else None,
            }
            | {"group": row.group, "visit": row.visit}
            | {f"status_{level}": row.status(level) for level in levels}
        )
    columns = (
        [c for c in records[0] if any(record[c] for record in records)] if records else ["image", "points"]
    )
    write_csv(path, columns, ([record[column] for column in columns] for record in records))


def _manifest_table(path: Path, images_optional: bool) -> Table:
    read = partial(
        read_table,
        path,
        optional=("image", "points", "centres", "group", "visit"),
        numeric=(*SPACING_COLUMNS, *OTHER_SPACING_COLUMNS),
    )
    try:
        return read(required=("image",))
    except InputError:
        if not images_optional:
            raise
    return read(required=("points",))


def _with_usual_names(table: Table) -> Table:
    """Rename columns such as `centre`, which could also be a hospital, if their cells leave no doubt."""
    for usual, others, fits in (
        (("centres",), ("centre", "center", "clicks"), _names_points_file),
        (SPACING_COLUMNS, OTHER_SPACING_COLUMNS, _is_spacing),
    ):
        found = [column for column in others if column in table.titles]
        if len(found) != 1 or not set(usual).isdisjoint(table.titles):
            continue
        cells = [record.cells.get(found[0], "") for record in table.records]
        if all(fits(cell) for cell in cells if cell.casefold() not in MISSING):
            table = _renamed(table, found[0], usual[0])
    return table


def _names_points_file(cell: str) -> bool:
    return cell.lower().endswith(POINT_SUFFIXES)


def _is_spacing(cell: str) -> bool:
    """A length in mm, as DICOM's PixelSpacing is. A greater number is in some other unit."""
    number = cell.removesuffix("mm").strip().replace(",", ".")
    return is_number(number) and 0 <= float(number) <= COARSEST_PIXEL_MM


def _renamed(table: Table, old: str, new: str) -> Table:
    def rename(cells: Mapping[str, str]) -> dict[str, str]:
        return {new if column == old else column: cell for column, cell in cells.items()}

    records = tuple(replace(record, cells=rename(record.cells)) for record in table.records)
    return replace(table, titles=rename(table.titles), records=records)


def _listed_row(folder: Path, table: Table, record: Record, images_optional: bool) -> Row:
    group, visit = _given(record, "group"), _given(record, "visit")
    has_image = not images_optional or bool(_given(record, "image"))
    name = (record.cells["image"] if has_image else record.cells.get("points") or group).replace("\\", "/")
    row = Row(
        record.where,
        name,
        folder / name,
        group=group,
        statuses=_statuses(record),
        visit=visit,
        has_image=has_image,
    )
    try:
        image, points, centres = (_file(folder, record, column) for column in ("image", "points", "centres"))
        row = replace(row, image=image or row.image, points=points, centres=centres)
        if record.problem or (has_image and not image):
            raise InputError(record.problem or f"{record.where}: the image is missing")
        return _with_edited_twin(replace(row, spacing_mm=_spacing(table, record)))
    except InputError as error:
        return replace(row, problem=str(error))


def _with_edited_twin(row: Row) -> Row:
    """`fit --labelme` writes each outline twice, and lists one file. A correction counts in either."""
    if not row.points or row.points.suffix not in (".pts", ".json"):
        return row
    twin = row.points.with_suffix(".pts" if row.points.suffix == ".json" else ".json")
    if ownership(twin) is not Ownership.EDITED:
        return row
    listed = ownership(row.points)
    if listed in (Ownership.OURS, Ownership.ABSENT):
        return replace(row, points=twin)
    return replace(row, rival_points=twin) if listed is Ownership.EDITED else row


def _given(record: Record, column: str) -> str:
    """The cell, or nothing if it only says that the value is missing, as NA does."""
    cell = record.cells.get(column, "")
    return "" if cell.casefold() in MISSING else cell


def _file(folder: Path, record: Record, column: str) -> Path | None:
    if not (cell := _given(record, column).replace("\\", "/")):
        return None
    if re.search(r"[\0-\x1f]", cell) or any(len(part) > 255 for part in cell.split("/")):
        raise InputError(f"{record.where}: {quoted(cell)} cannot be the name of a file")
    # An accent is one character or two, and a copy from a Mac can change which.
    spellings = [
        folder / text for text in (cell, *(unicodedata.normalize(form, cell) for form in ("NFC", "NFD")))
    ]
    return next((path for path in spellings if os.path.lexists(path)), spellings[0])


def _spacing(table: Table, record: Record) -> Pair | None:
    both, across, down = (
        0.0 if math.isnan(x := table.number(record, column)) else x for column in SPACING_COLUMNS
    )
    for value in (both, across, down):
        check_spacing(record.where, value)
    if bool(across) != bool(down) or (both and across and not both == across == down):
        raise InputError(f"{record.where}: give either spacing_mm, or both spacing_x_mm and spacing_y_mm")
    return (across or both, down or both) if both or across else None


def _statuses(record: Record) -> dict[str, str]:
    statuses = {}
    for column, cell in record.cells.items():
        if (level := re.fullmatch("status(.+)", column)) and cell.casefold() not in MISSING:
            statuses[level[1]] = column_key(cell)
    return statuses


def _folder_rows(folder: Path) -> list[Row]:
    """The images in the folder or, where it has none, in the folders below it."""
    files = list(folder.iterdir())
    if not (images := images_among(files)):
        files = [
            p for p in folder.rglob("*") if not any(part[0] == "." for part in p.relative_to(folder).parts)
        ]
        images = images_among(files)
    check_limit(folder, len(images), MAX_ROWS, "images")
    point_files = _point_files(files)
    return [_found_row(image, folder, point_files) for image in images]


def _points_rows(files: Iterable[Path]) -> list[Row]:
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
    return Row(str(image), image.relative_to(folder).as_posix(), image, points=points, rival_points=rival)
