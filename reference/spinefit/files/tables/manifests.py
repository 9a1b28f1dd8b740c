"""The list of images to work on: a manifest, a folder of images, or one image."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files import workbooks
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.outputs.writing import relative_path, unique_stems, write_csv
from spinefit.files.tables.found_rows import folder_rows, image_row, points_rows
from spinefit.files.tables.listed_rows import listed_rows
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
IMPORTED = "data.csv"  # the manifest that `import` writes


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

    A folder of results has no images, and stands for the manifest that `fit` or `import` wrote in it.
    images_optional: rows may have points alone. Listed images are done without if none of them exists.
    """
    ignored: tuple[str, ...] = ()
    notes: list[str] = []
    if path.is_dir():
        rows, notes = folder_rows(path)
        if not rows:
            for listing in (path / FITS, path / IMPORTED):
                if listing.is_file():
                    return read_manifest(listing, images_optional)
            rows = points_rows(path.iterdir()) if images_optional else []
    elif not path.exists():
        raise InputError(f"{path}: no such file or folder")
    elif path.suffix.lower() in TABLE_SUFFIXES:
        rows, ignored = listed_rows(path, images_optional)
    elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: we do not read this kind of spreadsheet; save it as .xlsx or as CSV UTF-8")
    elif images_optional and path.suffix.lower() in POINT_SUFFIXES:
        rows = points_rows([path])
    else:
        rows = [image_row(path)]
    if not rows:
        raise InputError(
            f"{path}: it lists no images" if path.is_file() else f"{path}: the folder holds no images"
        )
    stems = unique_stems([row.image for row in rows])
    return Manifest(
        path,
        tuple(replace(row, stem=stem) for row, stem in zip(rows, stems, strict=True)),
        ignored,
        tuple(notes),
    )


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
