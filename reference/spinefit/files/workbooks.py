"""The cells of an Excel workbook as text, through openpyxl."""

import warnings
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from spinefit.errors import InputError
from spinefit.files.limits import MAX_ROWS, MAX_TEXT_BYTES, MAX_WORKBOOK_CELLS, check_limit
from spinefit.files.text import first_line, require_file

SUFFIXES = (".xlsx", ".xlsm")


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, by its name. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    require_file(path)
    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(path, unpacked, MAX_TEXT_BYTES, "bytes once unpacked")
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles that it does not keep
            values, formulas = (load_workbook(path, data_only=saved) for saved in (True, False))
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its parser runs into
        raise InputError(
            f"{path}: cut off, locked by a password, or not a workbook ({first_line(error)})"
        ) from None
    visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
    return {sheet.title: _rows(path, sheet, formulas[sheet.title]) for sheet in visible}


def _rows(path: Path, sheet: Any, formulas: Any) -> list[list[str]]:
    check_limit(path, sheet.max_row, MAX_ROWS, "rows")
    check_limit(path, sheet.max_row * sheet.max_column, MAX_WORKBOOK_CELLS, "cells in a sheet")
    for cell in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
        saved = sheet[cell.coordinate]
        # A formula whose result is empty text has no value either, but has another type.
        if saved.value is None and saved.data_type == "n":
            raise InputError(
                f"{path}: the formula in {cell.coordinate} has no saved value; open and save it in Excel"
            )
    rows = [[_text(value) for value in row] for row in sheet.iter_rows(values_only=True)]
    # A cell that is merged down several rows, such as a patient's, belongs to each of them.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, float):
        return f"{value:.15g}"  # as Excel shows it
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)
