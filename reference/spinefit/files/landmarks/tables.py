"""Tables of coordinates, with a row a point, an endplate, a vertebra or an image."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, takewhile, zip_longest
from operator import contains
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.delimited import (
    MISSING,
    TITLE_LINES,
    NumberedRows,
    Record,
    Sheet,
    Table,
    column_key,
    count_numbers,
    is_numeric,
    make_table,
    only_sheet,
)
from spinefit.files.landmarks.coordinates import LARGEST_FRACTION, unit_named
from spinefit.files.landmarks.labels import LEVEL_FIELDS, NAME_FIELDS, split_label, words_of
from spinefit.files.landmarks.layouts import SPINE
from spinefit.files.landmarks.marks import IMAGE_NAME, Annotation, Marking, visible_points
from spinefit.files.text import read_text

AXES = {"x": "x", "y": "y", "col": "x", "column": "x", "row": "y"}
VAGUE_UNITS = ("world", "scaled", "calibrated", "physical", "resized", "rel", "relative")
FROM_ONE = re.compile(r"(?<![a-z0-9])(1|one).?(based|indexed)|from.?1\b", re.IGNORECASE)
BOX_COLUMNS = {"xmin", "xtl", "bboxx", "bbox"}
SIZE_PREFIXES = ("original", "image", "img")  # of the columns that give the width and the height
UNIT_COLUMNS = re.compile(r"(coord\w*|xy|point)?units?")
LARGEST_PERCENTAGE = 105
IMAGE_COLUMNS = re.compile(r"(image|img|file)(file|name|filename|path|id)?|path")
LABEL_COLUMNS = ("label", "class", "keypointlabels", "groupid", "instance", "object", *NAME_FIELDS)
IMAGE_LIST = "filenames.csv"  # names the rows of a table beside it, as in the AASCE challenge


class _Columns(NamedTuple):
    """pairs: the titles of each point's x and y, by what else they say. unit: as they name it, if they do."""

    pairs: dict[str, tuple[str, str]]
    unit: str = ""


def read_coordinates(path: Path, sheets: Mapping[str, Sheet], of_one_image: bool) -> Iterator[Annotation]:
    """Nothing for a table of other things. of_one_image: else rows that name no image are an image each."""
    headers = {name: found for name, sheet in sheets.items() if (found := _header(sheet))}
    if not headers:
        sheet = max(
            sheets.values(), key=lambda own: count_numbers(cells for _, cells in own.rows), default=Sheet([])
        )
        if any(BOX_COLUMNS.intersection(map(column_key, cells)) for _, cells in sheet.rows[:1]):
            raise InputError(f"{path}: it has only boxes, whose corners are not a vertebra's")
        heading = list(takewhile(lambda row: sum(map(is_numeric, row[1])) < 2, sheet.rows))
        return _under_heading(heading, _without_header(path, sheet, of_one_image))
    name = only_sheet(path, list(headers))
    (start, columns), (rows, delimiter) = headers[name], sheets[name]
    numeric = [column_key(title) for pair in columns.pairs.values() for title in pair]
    # x (%) has the key of x, so a table with both keeps the one that is read.
    unread = {title for title in rows[start][1] if "%" in title} - set(chain(*columns.pairs.values()))
    titles = [f"{title} percent" if title in unread else title for title in rows[start][1]]
    table = make_table(path, titles, rows[start + 1 :], delimiter, ("image", *LEVEL_FIELDS), numeric)
    return _under_heading(rows[:start], _with_header(path, table, columns, of_one_image))


def _under_heading(rows: NumberedRows, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
    """The annotations with any unit or origin that the lines above the table give, as "Points in mm" does."""
    heading = " ".join(cell for _, cells in rows for cell in cells)
    # A unit after a number is that of the number, as in "0.5 mm", and MM may be someone's initials.
    words = re.findall(r"[^\W\d_]+|%", re.sub(r"\d ?(%|[a-z]+\b)|\b(MM|CM|[Ii]n)\b", "", heading))
    units = sorted(filter(unit_named, words), key=lambda word: unit_named(word) != unit_named("px"))
    if stated := re.search(r"(?i)\bunits?\b\W+(?:are )?(?:in (?=\w))?([^\W\d]+)", heading):
        unit = stated[1]
    elif units and unit_named(units[0]) != unit_named("px"):
        is_of_points = re.search("(?i)coord|landmark|point|position", heading) and len(units) == 1
        unit = units[0] if is_of_points else f"{units[0]}, by its heading"
    else:
        unit = ""
    origin = bool(FROM_ONE.search(heading))
    for own in annotations:
        yield replace(own, named_unit=own.named_unit or unit, origin=own.origin or origin)


def _header(sheet: Sheet) -> tuple[int, _Columns] | None:
    """The index of the first row that titles an x and a y, and those columns."""
    for index, (_, titles) in enumerate(sheet.rows[:TITLE_LINES]):
        if sum(map(is_numeric, titles)) < len(titles) - 1 and (columns := _coordinate_columns(titles)).pairs:
            return index, columns
    return None


def _coordinate_columns(titles: Sequence[str]) -> _Columns:
    """`L1_top_x` and `L1_top_y` are the point `l1 top`. Of several units, pixels are taken."""
    found: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for title in titles:
        text = re.sub(r"%|\b0 ?- ?100\b", " percent", FROM_ONE.sub("", title))
        text = re.sub(r"(?i)(?<![a-z])(x|y|col|row)(?=[0-9]|(?:mm|cm|px|pct|norm)\b)", r"\1 ", text)
        words = words_of(re.sub(r"(?<![a-z])in(?=[ _]\w)", "", text), keep_digits=True)  # this is no inch
        axes = [word for word in words if word in AXES]
        if len(axes) != 1 or {"spacing", "scale", "bbox", "box", "min", "max"}.intersection(words):
            continue
        units = [word for word in words if word in VAGUE_UNITS or unit_named(word)]
        name = " ".join(word for word in words if word not in (*axes, *units))
        if not units and (bracket := re.fullmatch(r"\s*[xy]\s*[(\[]([^\d]+)[)\]]\s*", text.lower())):
            units, name = [bracket[1]], ""
        found[units[-1] if units else ""][name].setdefault(AXES[axes[0]], title)
    for unit in sorted(found, key=lambda unit: (bool(unit) and unit_named(unit) != unit_named("px"), unit)):
        if pairs := {name: (own["x"], own["y"]) for name, own in found[unit].items() if len(own) == 2}:
            # Beside a bare x and y, such as x_sd or ImageJ's FeretX are no further points.
            names = [name for name in pairs if "" not in pairs or name.isdigit() or not name]
            return _Columns({name: pairs[name] for name in names}, unit)
    return _Columns({})


def _with_header(path: Path, table: Table, columns: _Columns, of_one_image: bool) -> Iterator[Annotation]:
    if problem := next((record.problem for record in table.records if record.problem), ""):
        raise InputError(problem)
    image_columns = [key for key in ("image", *table.titles) if _holds_image_names(table, key)]
    image_column = next(iter(image_columns or filter(IMAGE_COLUMNS.fullmatch, table.titles)), None)
    keys = [[column_key(title) for title in pair] for pair in columns.pairs.values()]
    by_image = _rows_by_image(path, table, image_column, not of_one_image and len(keys) >= 4)
    points, unit = _points_and_unit(table, keys, columns.unit)
    level = _level_column(path, table)
    labels = [_label_in(record, level) for record in table.records]
    naming = [key for key in LABEL_COLUMNS if key in table.titles.keys() - {level, image_column}]
    if level is not None:  # what is the same for all of a vertebra's points, such as its grade, names none
        bodies = [(image, labels[row], table.records[row].cells) for image, own in by_image for row in own]
        n_bodies = len({body[:2] for body in bodies})
        naming = [key for key in naming if len({(*body[:2], body[2].get(key)) for body in bodies}) > n_bodies]
    prefix = next((own for own in SIZE_PREFIXES if f"{own}width" in table.titles), SIZE_PREFIXES[0])
    sizes, units = (f"{prefix}width", f"{prefix}height"), filter(UNIT_COLUMNS.fullmatch, table.titles)
    used = {"", *units, *sizes, image_column, level, *naming, *chain(*keys)}

    def marking(row: int) -> Marking:
        name = " ".join(table.records[row].cells.get(key, "") for key in naming)
        names = tuple(f"{name} {pair}".strip() for pair in columns.pairs)
        return Marking(points[row], labels[row], names, str(row) if len(keys) >= 4 else "")

    common = Annotation(
        (),
        unit=None,
        named_unit=unit,
        origin=any(FROM_ONE.search(pair[0]) for pair in columns.pairs.values()),
        # ImageJ leaves the title of its first column, which counts the points, blank.
        by_imagej=next(iter(table.titles)) == "" and columns.pairs.get("") == ("X", "Y"),
        is_plain=len(keys) == 1,
        name_is_hint=image_column != "image",
        ignored=tuple(f"the column {title}" for key, title in table.titles.items() if key not in used),
    )
    for image, rows in by_image:
        size = tuple(map(table.records[rows[0]].cells.get, sizes))
        yield replace(common, readings=(list(map(marking, rows)),), image=image, size=size)


def _points_and_unit(table: Table, keys: list[list[str]], titled_unit: str) -> tuple[Floats, str]:
    """(rows, points, 2), and the unit that titles, cells or a column give."""
    cells = [record.cells for record in table.records]
    suffix = next((end for end in ("%", "px", "mm") for own in cells if own[keys[0][0]].endswith(end)), "")
    points = table.numbers(list(chain(*keys)), suffix).reshape(len(cells), len(keys), 2)
    listed = {own.get(key, "") for key in filter(UNIT_COLUMNS.fullmatch, table.titles) for own in cells}
    names = {unit_named(name) or name: name for name in {titled_unit or suffix} - {""} or listed - {""}}
    # These columns are Label Studio's, whose numbers are percentages unless someone has converted them.
    is_label_studios = table.titles.keys() & {"originalwidth", "originalheight", "keypointlabels"}
    is_percent = is_label_studios and LARGEST_FRACTION < np.nanmax(points, initial=0) <= LARGEST_PERCENTAGE
    return points, " and ".join(sorted(names.values())) or ("percent" if is_percent else "")


def read_deeplabcut(path: Path, sheet: Sheet) -> Iterator[Annotation]:
    """A row an image, below rows that give each column's scorer, individual, body part and axis."""
    start = next(index for index, (_, cells) in enumerate(sheet.rows) if cells[:1] == ["coords"])
    header = {cells[0]: cells for _, cells in sheet.rows[: start + 1] if cells}
    if "likelihood" in header["coords"]:
        raise InputError(f"{path}: these are DeepLabCut's predictions, not labels that a person has placed")
    first = header["coords"].index("x")
    if set(header["coords"][first::2]) != {"x"} or set(header["coords"][first + 1 :: 2]) != {"y"}:
        raise InputError(f"{path}: DeepLabCut's columns must run x, y, x, y")
    titles = [f"column {number + 1}" for number in range(len(header["coords"]))]
    individuals = header.get("individuals") or [""] * len(titles)
    pairs = {
        f"{individuals[n]} {header['bodyparts'][n]}": (titles[n], titles[n + 1])
        for n in range(first, len(titles), 2)
    }
    # The first cells are the parts of the image's path. A row with no others is of an unlabelled image.
    labelled = (row for row in sheet.rows[start + 1 :] if any(row[1][first:]))
    rows = [(line, ["/".join(own[:first]), *own[first:]]) for line, own in labelled]
    numeric = list(map(column_key, titles[first:]))
    table = make_table(path, ["image", *titles[first:]], rows, sheet.delimiter, (), numeric)
    return _with_header(path, table, _Columns(pairs, "px"), of_one_image=False)


def _level_column(path: Path, table: Table) -> str | None:
    """By its title, or else the column whose every cell names a level."""
    if titled := [key for key in LEVEL_FIELDS if key in table.titles]:
        return titled[0]
    found = {}
    for key in sorted(key for key in table.titles if not IMAGE_COLUMNS.fullmatch(key)):
        cells = [_label_in(record, key).upper() for record in table.records]
        levels = tuple(takewhile(SPINE.__contains__, (split_label(cell)[0] for cell in cells)))
        # One level throughout may be part of some other name, and S01 is more likely a subject than S1.
        is_plain = all(map(contains, cells, levels)) and (len(set(levels)) > 1 or list(levels) == cells)
        if is_plain and len(levels) == len(cells):
            found[levels] = key
    keys = [key for key in found.values() if key not in NAME_FIELDS] or list(found.values())  # c1 is a corner
    if len(keys) > 1:
        titles = " and ".join(table.titles[key] for key in keys)
        raise InputError(f"{path}: the columns {titles} name different levels; call the right one level")
    return next(iter(keys), None)


def _label_in(record: Record, column: str | None) -> str:
    """A cell without any image's name that leads it."""
    return IMAGE_NAME.sub("", record.cells.get(column, ""), 1).lstrip(":") if column is not None else ""


def _holds_image_names(table: Table, column: str) -> bool:
    return bool(table.records and IMAGE_NAME.match(table.records[0].cells.get(column, "")))


def _rows_by_image(
    path: Path, table: Table, image_column: str | None, row_an_image: bool
) -> list[tuple[str, list[int]]]:
    """Each image's name, which may be empty, and the indices of its rows."""
    count = len(table.records)
    if image_column:
        by_name: dict[str, list[int]] = {}
        for number, record in enumerate(table.records):
            if not (cell := record.cells.get(image_column, "")):
                raise InputError(f"{record.where}: the image is missing")
            name = IMAGE_NAME.match(cell)  # ImageJ follows it with a colon and the selection's own name
            by_name.setdefault(name[0] if name else cell, []).append(number)
        return list(by_name.items())
    if not row_an_image:
        return [("", list(range(count)))] if count else []
    listed = path.with_name(IMAGE_LIST)
    lines = read_text(listed).splitlines() if listed.is_file() else []
    names = [line.strip(' ",') for line in lines if line.strip()]
    return [(names[number] if len(names) == count else "", [number]) for number in range(count)]


def _without_header(path: Path, sheet: Sheet, of_one_image: bool) -> Iterator[Annotation]:
    """The rows below any titles. A column of text in them names the image or the level."""
    rows = [(line, cells) for line, cells in sheet.rows if any(cells)]
    if not any(sum(map(is_numeric, cells)) > 1 for _, cells in rows):
        return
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
        return
    table = make_table(path, titles, rows, sheet.delimiter, (), numeric)
    image_column = next((key for key in text if _holds_image_names(table, key)), None)
    if not image_column and not of_one_image:
        image_column = next(iter(text), None)
    numbers = _without_counter(table.numbers(numeric))
    labels = [" ".join(r.cells.get(key, "") for key in text if key != image_column) for r in table.records]
    by_imagej = sheet.delimiter == "\t" and len(filled) == 2
    for name, own in _rows_by_image(path, table, image_column, not of_one_image and len(numeric) >= 8):
        readings = tuple(_readings(numbers[own], [labels[n] for n in own]))
        yield Annotation(readings, name, unit=None, by_imagej=by_imagej)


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
