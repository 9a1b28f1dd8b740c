"""CSV with x and y columns, as ImageJ writes it; optionally with `image` and `level` columns."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from spinefit.errors import InputError
from spinefit.files.delimited import Table, read_table
from spinefit.files.landmarks.arranging import split_label
from spinefit.files.landmarks.marks import Mark
from spinefit.files.text import folded

LEVEL_COLUMNS = ("level", "vertebra")


def read_marks_by_image(path: Path) -> dict[str, list[Mark]]:
    """A mark a row, labelled by its level. Without an `image` column, the one key is empty."""
    table = _read(path)
    level, marks = _level_column(path, table), defaultdict(list)
    for record in table.records:
        if record.problem:
            raise InputError(record.problem)
        for column in ("image", level):
            if record.cells.get(column) == "":
                raise InputError(f"{record.where}: the {column} is missing")
        point = np.array([[table.number(record, "x"), table.number(record, "y")]])
        marks[record.cells.get("image", "")].append(Mark(record.cells.get(level, ""), point))
    if not marks:
        raise InputError(f"{path}: no points below the header")
    return dict(marks)


def unused_columns(path: Path) -> list[str]:
    """The titles of the columns that `read_marks_by_image` ignores."""
    table = _read(path)
    used = ("", "x", "y", "image", _level_column(path, table))
    return [title for column, title in table.titles.items() if column not in used]


def has_imagejs_header(table: Table) -> bool:
    """ImageJ leaves the title of its first column, which counts the points, blank."""
    return next(iter(table.titles)) == "" and (table.titles.get("x"), table.titles.get("y")) == ("X", "Y")


def is_from_imagej(path: Path) -> bool:
    return has_imagejs_header(_read(path))


def _read(path: Path) -> Table:
    return read_table(path, required=("x", "y"), optional=("image", *LEVEL_COLUMNS), numeric=("x", "y"))


def _level_column(path: Path, table: Table) -> str:
    """By its title, or else the column whose every cell names a level."""
    if titled := [column for column in LEVEL_COLUMNS if column in table.titles]:
        return titled[0]
    found = {}
    for column in sorted(table.titles.keys() - {"x", "y", "image"}):
        cells = [folded(record.cells.get(column, "")) for record in table.records]
        levels = tuple(split_label(cell)[0] for cell in cells)
        # One level throughout may be part of a file's name, such as T1_scan.png, unless it is the whole cell.
        if all(levels) and (len(set(levels)) > 1 or list(levels) == cells):
            found[levels] = column
    if len(found) > 1:
        titles = " and ".join(sorted(table.titles[column] for column in found.values()))
        raise InputError(f"{path}: the columns {titles} name different levels; call the right one level")
    return next(iter(found.values()), LEVEL_COLUMNS[0])
