"""Tables of coordinates, with a row a point, an endplate, a vertebra or an image."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, takewhile, zip_longest
from operator import contains
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.delimited import (
    MISSING,
    TITLE_LINES,
    NumberedRows,
    Record,
    Table,
    column_key,
    count_numbers,
    is_numeric,
    make_table,
    only_sheet,
    read_sheets,
)
from spinefit.files.landmarks.labels import split_label, words_of
from spinefit.files.landmarks.layouts import SPINE
from spinefit.files.landmarks.marks import Annotation, Marking, visible_points
from spinefit.files.options import CoordinateUnit
from spinefit.files.text import read_text

AXES = {"x": "x", "y": "y", "col": "x", "column": "x", "row": "y"}
UNITS = {
    "mm": CoordinateUnit.MILLIMETRES,
    "px": CoordinateUnit.PIXELS,
    "pixel": CoordinateUnit.PIXELS,
    "pixels": CoordinateUnit.PIXELS,
}
IMAGE_COLUMNS = re.compile(r"(image|img|file)(file|name|filename|path|id)?|path")
LEVEL_COLUMNS = ("level", "vertebra", "vertebrae")
LABEL_COLUMNS = ("label", "class", "groupid", "instance", "object")
NAME_COLUMNS = ("corner", "point", "landmark", "keypoint", "name", "position", "endplate", "side")
IMAGE_NAME = re.compile(r".*?\.(png|jpe?g|tiff?|bmp|pgm|dcm|dicom)(?=$|:)", re.IGNORECASE)
IMAGE_LIST = "filenames.csv"  # names the rows of a table beside it, as in the AASCE challenge


def read_coordinates(path: Path, of_one_image: bool) -> list[Annotation]:
    """Nothing for a table of other things. of_one_image: else rows that name no image are an image each."""
    sheets, delimiter = read_sheets(path)
    headers = {
        name: index
        for name, rows in sheets.items()
        for index in reversed(range(min(len(rows), TITLE_LINES)))
        if _coordinate_columns(rows[index][1])
    }
    if not headers:
        rows = max(sheets.values(), key=lambda rows: count_numbers(cells for _, cells in rows), default=[])
        return _without_header(path, rows, delimiter, of_one_image)
    name = only_sheet(path, list(headers))
    (_, titles), *rows = sheets[name][headers[name] :]
    columns = _coordinate_columns(titles)
    numeric = [column_key(title) for pair in columns.values() for title in pair]
    table = make_table(path, titles, rows, delimiter, {*numeric, "image", *LEVEL_COLUMNS}, numeric)
    return _with_header(path, table, columns, of_one_image)


def _coordinate_columns(titles: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The titles of each point's x and y, by what else they say: `L1_top_x` and `L1_top_y` give `l1 top`."""
    found: dict[tuple[str, ...], dict[str, str]] = {}
    for title in titles:
        words = words_of(title)
        axes = [word for word in words if word in AXES]
        if len(axes) == 1 and not {"spacing", "scale", "bbox", "box", "min", "max"}.intersection(words):
            name = re.sub(rf"(?<![a-z]){axes[0]}(?![a-z])", " ", " ".join(words_of(title, keep_digits=True)))
            found.setdefault(tuple(name.split()), {}).setdefault(AXES[axes[0]], title)
    return {" ".join(name): (own["x"], own["y"]) for name, own in found.items() if len(own) == 2}


def _with_header(
    path: Path, table: Table, columns: Mapping[str, tuple[str, str]], of_one_image: bool
) -> list[Annotation]:
    image_columns = [key for key in table.titles if _holds_image_names(table, key)]
    image_column = next(iter(image_columns or filter(IMAGE_COLUMNS.fullmatch, table.titles)), None)
    keys = [[column_key(title) for title in pair] for pair in columns.values()]
    level = _level_column(path, table)
    naming = [
        key for key in (*LABEL_COLUMNS, *NAME_COLUMNS) if key in table.titles.keys() - {level, image_column}
    ]
    markings = []
    for number, record in enumerate(table.records):
        if record.problem:
            raise InputError(record.problem)
        points = np.array([[table.number(record, key) for key in pair] for pair in keys])
        names = tuple(
            " ".join([*(record.cells.get(key, "") for key in naming), own]).strip() for own in columns
        )
        markings.append(
            Marking(points, _label_in(record, level), names, str(number) if len(keys) >= 4 else "")
        )
    used = {"", image_column, level, *naming, *chain(*keys)}
    common = Annotation(
        (),
        unit=next((UNITS[word] for name in columns for word in name.split() if word in UNITS), None),
        # ImageJ leaves the title of its first column, which counts the points, blank.
        by_imagej=next(iter(table.titles)) == "" and columns.get("") == ("X", "Y"),
        is_plain=len(keys) == 1,
        name_is_hint=image_column != "image",
        ignored=tuple(f"the column {title}" for key, title in table.titles.items() if key not in used),
    )
    return [
        replace(common, readings=([markings[number] for number in own],), image=image)
        for image, own in _rows_by_image(path, table, image_column, not of_one_image and len(keys) >= 4)
    ]


def _level_column(path: Path, table: Table) -> str | None:
    """By its title, or else the column whose every cell names a level."""
    if titled := [key for key in LEVEL_COLUMNS if key in table.titles]:
        return titled[0]
    found = {}
    for key in sorted(key for key in table.titles if not IMAGE_COLUMNS.fullmatch(key)):
        cells = [_label_in(record, key).upper() for record in table.records]
        levels = tuple(takewhile(SPINE.__contains__, (split_label(cell)[0] for cell in cells)))
        # One level throughout may be part of some other name, and S01 is more likely a subject than S1.
        if (
            len(levels) == len(cells)
            and all(map(contains, cells, levels))
            and (len(set(levels)) > 1 or list(levels) == cells)
        ):
            found[levels] = key
    keys = [key for key in found.values() if key not in NAME_COLUMNS] or list(
        found.values()
    )  # c1 is a corner
    if len(keys) > 1:
        titles = " and ".join(table.titles[key] for key in keys)
        raise InputError(f"{path}: the columns {titles} name different levels; call the right one level")
    return next(iter(keys), None)


def _label_in(record: Record, column: str | None) -> str:
    """A cell without any image's name that leads it."""
    return IMAGE_NAME.sub("", record.cells.get(column, ""), 1).lstrip(":") if column is not None else ""


def _holds_image_names(table: Table, column: str) -> bool:
    return bool(table.records and IMAGE_NAME.match(table.records[0].cells.get(column, "")))


def _image_of(record: Record, column: str) -> str:
    """ImageJ follows the name with a colon and the selection's own."""
    if not (cell := record.cells.get(column, "")):
        raise InputError(f"{record.where}: the image is missing")
    return match[0] if (match := IMAGE_NAME.match(cell)) else cell


def _rows_by_image(
    path: Path, table: Table, image_column: str | None, row_an_image: bool
) -> list[tuple[str, list[int]]]:
    """Each image's name, which may be empty, and the indices of its rows."""
    count = len(table.records)
    if image_column:
        by_name: dict[str, list[int]] = {}
        for number, record in enumerate(table.records):
            by_name.setdefault(_image_of(record, image_column), []).append(number)
        return list(by_name.items())
    if not row_an_image:
        return [("", list(range(count)))] if count else []
    listed = path.with_name(IMAGE_LIST)
    names = (
        [line.strip(' ",') for line in read_text(listed).splitlines() if line.strip()]
        if listed.is_file()
        else []
    )
    return [(names[number] if len(names) == count else "", [number]) for number in range(count)]


def _without_header(path: Path, rows: NumberedRows, delimiter: str, of_one_image: bool) -> list[Annotation]:
    """The rows below any titles. A column of text in them names the image or the level."""
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not any(sum(map(is_numeric, cells)) > 1 for _, cells in rows):
        return []
    # A title may hold a number too, but in its one cell.
    rows = list(dropwhile(lambda row: len(row[1]) < 2 or not any(map(is_numeric, row[1])), rows))
    if len(rows) > 1 and (first := list(filter(None, rows[0][1]))) == [str(n) for n in range(len(first))]:
        rows = rows[1:]  # pandas numbers the columns
    titles = [f"column {number + 1}" for number in range(max(len(cells) for _, cells in rows))]
    columns = zip_longest(*(cells for _, cells in rows), fillvalue="")
    given = ([cell for cell in cells if cell.casefold() not in MISSING] for cells in columns)
    filled = {column_key(title): cells for title, cells in zip(titles, given, strict=True) if cells}
    numeric = [key for key, cells in filled.items() if 2 * sum(map(is_numeric, cells)) >= len(cells)]
    text = [key for key in filled if key not in numeric]
    if len(numeric) < 2:
        return []
    table = make_table(path, titles, rows, delimiter, numeric, numeric)
    image_column = next((key for key in text if _holds_image_names(table, key)), None)
    if not image_column and not of_one_image:
        image_column = next(iter(text), None)
    numbers = _without_counter(
        np.array([[table.number(record, key) for key in numeric] for record in table.records])
    )
    labels = [" ".join(r.cells.get(key, "") for key in text if key != image_column) for r in table.records]
    by_imagej = delimiter == "\t" and len(filled) == 2
    return [
        Annotation(
            tuple(_readings(numbers[own], [labels[n] for n in own])), name, unit=None, by_imagej=by_imagej
        )
        for name, own in _rows_by_image(path, table, image_column, not of_one_image and len(numeric) >= 8)
    ]


def _without_counter(numbers: Floats) -> Floats:
    """Without a first column that counts the rows, where two or more others remain."""
    counts = numbers.shape[1] > 2 and numbers[0, 0] in (0, 1) and (np.diff(numbers[:, 0]) == 1).all()
    return numbers[:, 1:] if counts and (len(numbers) > 1 or numbers.shape[1] % 2) else numbers


def _readings(numbers: Floats, labels: Sequence[str]) -> Iterator[list[Marking]]:
    """Each way in which rows of bare numbers may be points. The anatomy must then choose among them."""
    n_rows, width = numbers.shape
    ways = []
    if width % 3 == 0 and np.isin(numbers[:, 2::3], (0, 1, 2)).all() and numbers[:, 2::3].any():
        ways.append(visible_points(numbers.reshape(n_rows, -1, 3)))
    else:
        # An odd column is a class or a flag, at the end or else at the start.
        odd = [numbers[:, 1:], numbers[:, :-1]] if width % 2 else [numbers]
        for even in odd:
            ways.append(even.reshape(n_rows, -1, 2))  # x, y, x, y
            if even.shape[1] > 2:
                ways.append(even.reshape(n_rows, 2, -1).swapaxes(1, 2))  # all x, then all y
    for way in ways:
        yield [Marking(points, label) for points, label in zip(way, labels, strict=True)]
    if n_rows == 2 and width > 3:
        yield [Marking(numbers.T)]
