"""The cells of an Excel workbook as text, through openpyxl."""

import re
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from spinefit.errors import InputError
from spinefit.files.limits import MAX_ROWS, MAX_TEXT_BYTES, MAX_WORKBOOK_CELLS, check_limit
from spinefit.files.text import refusing, require_file

SUFFIXES = (".xlsx", ".xlsm")


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, by its name. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    require_file(path)
    with refusing(f"{path}: cut off, locked by a password, or not a workbook"), ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(path, unpacked, MAX_TEXT_BYTES, "bytes once unpacked")
        values, formulas = (load_workbook(path, data_only=saved) for saved in (True, False))
    visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
    return {sheet.title: _rows(path, sheet, formulas[sheet.title]) for sheet in visible}


def _rows(path: Path, sheet: Any, formulas: Any) -> list[list[str]]:
    # Only `_cells` lists the cells without making one for each gap, of which formatting can leave millions.
    filled = [cell for cell in formulas._cells.values() if cell.value is not None]
    n_rows, n_columns = (
        max((getattr(cell, axis) for cell in filled), default=0) for axis in ("row", "column")
    )
    check_limit(path, n_rows, MAX_ROWS, "rows")
    check_limit(path, n_rows * n_columns, MAX_WORKBOOK_CELLS, "cells in a sheet")
    rows = [[""] * n_columns for _ in range(n_rows)]
    for cell in filled:
        saved = sheet.cell(cell.row, cell.column)
        # A formula whose result is empty text has no value either, but has another type.
        if saved.value is None and saved.data_type == "n":
            raise InputError(
                f"{path}: the formula in {cell.coordinate} has no saved value; open and save it in Excel"
            )
        rows[cell.row - 1][cell.column - 1] = _text(saved.value, saved.number_format)
    # A cell that is merged down several rows, such as a patient's, belongs to each of them.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row] if merged.min_col <= n_columns else ():
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text(value: object, number_format: str) -> str:
    """A cell as it is shown, except that no digit is hidden and a date is in ISO's form."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)
    plain = f"{value:.15g}"  # a spreadsheet keeps 15 digits
    form = number_format.partition(";")[0].replace("General", "#")
    parts = re.findall(r'"[^"]*"|\[.*?\]|[\\_*].|.', form)
    # Colours, locales, padding and units are no part of the value.
    parts = [part for part in parts if not re.match(r'[\[_*]|" ?(px|mm)"', part)]
    if re.fullmatch(r"0+\.0+", "".join(parts)) and value == float(
        padded := f"{value:0{len(parts)}.{parts[::-1].index('.')}f}"
    ):
        return padded
    # A format such as 00000 or "P"-000 is part of an ID.
    is_template = all(len(part) > 1 or part in "0#-/ " for part in parts) and {"0", "#"} & set(parts)
    if not (is_template and plain.isdigit()):
        return plain
    first, *places = [index for index, part in enumerate(parts) if part in ("0", "#")]
    digits = list(plain.zfill(parts.count("0")))
    for index in reversed(places):
        parts[index] = digits.pop() if digits else ""
    parts[first] = "".join(digits)
    return "".join(part.strip('"').removeprefix("\\") for part in parts)
