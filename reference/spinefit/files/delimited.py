"""CSV as people and spreadsheets save it, and workbooks. Every table that we read comes through here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files import workbooks
from spinefit.files.limits import MAX_ROWS, check_limit
from spinefit.files.text import FORMULA_STARTS, folded, is_number, quoted, read_text

DELIMITERS = ",;\t|"
TITLE_LINES = 50  # how far down the header may be
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")

NumberedRows = list[tuple[int, list[str]]]  # each row's line in its file, and its cells

_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Sheet(NamedTuple):
    """All rows of a text file or of a workbook's sheet, with no header picked out yet."""

    rows: NumberedRows
    delimiter: str = ""


@dataclass(frozen=True)
class Record:
    """A row. where: its file and line. cells: by `column_key`. problem: why its cells cannot be trusted."""

    where: str
    cells: Mapping[str, str]
    problem: str = ""


@dataclass(frozen=True)
class Table:
    """titles: by `column_key`. decimal_marks: those of the numbers that can be read in only one way."""

    titles: Mapping[str, str]
    records: tuple[Record, ...]
    decimal_marks: frozenset[str]

    def number(self, record: Record, column: str, unit: str = "") -> float:
        """A cell with a decimal point or comma, and perhaps this unit after it; NaN where it is missing."""
        cell = record.cells.get(column, "")
        if cell.casefold() in MISSING:
            return float("nan")
        text, subject = cell.replace("−", "-"), f"{record.where}: {self.titles[column]}"
        text = text.removesuffix(unit or "mm" * column.endswith("mm")).rstrip()
        if not is_numeric(text):
            raise InputError(f"{subject} must be a plain number, not {quoted(cell)}")
        if _MAY_BE_THOUSANDS.fullmatch(text) and (self.decimal_marks or {"."}) != {text[-4]}:
            raise InputError(
                f"{subject} {quoted(cell)} may have a decimal mark or a thousands mark; "
                "use decimal points throughout, and no thousands marks"
            )
        return float(text.replace(",", "."))

    def numbers(self, columns: Sequence[str], unit: str = "") -> Floats:
        """(rows, columns) of them."""
        values = [self.number(record, column, unit) for record in self.records for column in columns]
        return np.reshape(values, (-1, len(columns)))


def is_numeric(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or comma."""
    return is_number(cell.replace("−", "-").replace(",", "."))


def column_key(title: str) -> str:
    """`Spacing (mm)`, `spacing_mm` and `SpacingMM` are one column."""
    return re.sub(r"[\W_]+", "", folded(title)).replace("centers", "centres")


def read_table(
    path: Path, required: Collection[str], optional: Collection[str] = (), numeric: Collection[str] = ()
) -> Table:
    """The rows below the header, which has the `required` columns. numeric: the columns of numbers."""
    known = {*required, *optional, *numeric}
    if path.suffix.lower() in workbooks.SUFFIXES:
        sheets = read_sheets(path)
        headers = {
            (n, name): row[1] for name, own in sheets.items() for n, row in enumerate(own.rows[:TITLE_LINES])
        }
        start, name = _best_header(path, headers, required, known)
        columns = known.intersection(map(column_key, headers[start, name]))
        only_sheet(
            path, [own for (_, own), titles in headers.items() if columns <= set(map(column_key, titles))]
        )
        rows, delimiter = sheets[name].rows[start:], ""
    else:
        lines = _lines(path)
        headers = {
            (n, own): _split_line(line, own)
            for n, line in enumerate(lines[:TITLE_LINES])
            for own in DELIMITERS
        }
        start, delimiter = _best_header(path, headers, required, known)
        rows = _split_lines(path, lines, start, delimiter)
    return make_table(path, rows[0][1], rows[1:], delimiter, known, numeric)


def read_sheets(path: Path) -> dict[str, Sheet]:
    """A table of numbers, whose delimiter may be a space, by the names of its sheets. Text has one."""
    if path.suffix.lower() in workbooks.SUFFIXES:
        return {
            name: Sheet([(line, list(map(_cleaned, row))) for line, row in enumerate(rows, 1)])
            for name, rows in workbooks.read_sheets(path).items()
        }
    lines = _lines(path)
    sample = lines[: 2 * TITLE_LINES]
    delimiter = max(
        f"{DELIMITERS} ", key=lambda own: count_numbers(_split_line(line, own) for line in sample)
    )
    return {"": Sheet(_split_lines(path, lines, 0, delimiter), delimiter)}


def only_sheet(path: Path, names: Sequence[str]) -> str:
    """The one sheet among those that have a header."""
    first, *others = dict.fromkeys(names)
    if others:
        raise InputError(
            f"{path}: the sheets {quoted(first)} and {quoted(others[0])} may each be the table; hide one"
        )
    return first


def make_table(
    path: Path,
    titles: Sequence[str],
    rows: NumberedRows,
    delimiter: str,
    known: Collection[str],
    numeric: Collection[str],
) -> Table:
    """known, numeric: the columns of text and of numbers that are read, which must not repeat."""
    known = {*known, *numeric}
    titles = [" ".join(title.split()) for title in titles]
    columns = tuple(map(column_key, titles))
    for column, uses in Counter(columns).items():
        if uses > 1 and (column in known or column.startswith("status")):
            raise InputError(f"{path}: {uses} columns are called {column}")
    blank = dict.fromkeys(known.intersection(columns), "")
    records = tuple(
        _record(f"{path}, row {line}", columns, row, blank)
        for line, row in rows
        if any(row) and (len(row) != len(columns) or any(map(str.__ne__, map(column_key, row), columns)))
    )
    numbers = [record.cells.get(column, "").rstrip(" %pxm") for record in records for column in numeric]
    marked = [(mark, text) for mark in ".," for text in numbers if mark in text]
    marks = {mark for mark, text in marked if not _MAY_BE_THOUSANDS.fullmatch(text)}
    if not marks and delimiter == ";":
        marks = {mark for mark, _ in marked}
    return Table(dict(zip(columns, titles, strict=True)), records, frozenset(marks))


def _lines(path: Path) -> list[str]:
    text = read_text(path)
    check_limit(path, text.count("\n"), MAX_ROWS, "rows")
    return io.StringIO(text).readlines()


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _split_lines(path: Path, lines: list[str], start: int, delimiter: str) -> NumberedRows:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [(start + reader.line_num, [_cleaned(cell) for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV ({error}); look for a stray quotation mark") from None


def count_numbers(rows: Iterable[list[str]]) -> tuple[int, int]:
    """A score: more numbers are better, and then fewer other cells."""
    kinds = Counter(is_numeric(cell.strip().rstrip(" %pxm")) for row in rows for cell in row if cell.strip())
    return kinds[True], -kinds[False]


def _best_header(
    path: Path, candidates: Mapping[tuple[int, str], list[str]], required: Collection[str], known: set[str]
) -> tuple[int, str]:
    """Of rows by their index and their delimiter or sheet, the first with the most known columns.

    A title above the header may hold one by chance.
    """
    scores = {
        place: (len(columns & known), -place[0], len(titles))
        for place, titles in candidates.items()
        if (columns := set(map(column_key, titles))).issuperset(required)
    }
    if not scores:
        raise InputError(
            f"{path}: found no header row with a column called {' and one called '.join(required)}"
        )
    return max(scores, key=scores.__getitem__)


def _cleaned(cell: str) -> str:
    """Without outer spaces, or what makes a spreadsheet take it as text, as in '=1 and ="007"."""
    cell = cell.strip()
    if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2:
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and cell.lstrip(" '").startswith(FORMULA_STARTS) else cell


def _record(where: str, columns: tuple[str, ...], row: list[str], blank: dict[str, str]) -> Record:
    problem = ""
    if any(row[len(columns) :]):
        problem = (
            f"{where}: {len(row)} cells under {len(columns)} columns; put quotes round a cell with a comma"
        )
    return Record(where, blank | dict(zip(columns, row, strict=False)), problem)
