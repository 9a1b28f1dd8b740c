"""The rows that a manifest's table lists: its columns, and what their cells mean."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.delimited import MISSING, Record, Table, column_key, read_table
from spinefit.files.images.grids import Pair
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.limits import check_spacing
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded, quoted

SPACING_COLUMNS = ("spacingmm", "spacingxmm", "spacingymm")
OTHER_SPACING_COLUMNS = ("pixelspacing", "pixelspacingmm", "pixelsizemm", "mmperpixel")
# Usual titles, other ones, and what the cells under those must be. A spacing over 5 is not in mm.
OTHER_TITLES = (
    (("centres",), ("centre", "center", "clicks"), f".*({'|'.join(map(re.escape, POINT_SUFFIXES))})"),
    (SPACING_COLUMNS, OTHER_SPACING_COLUMNS, r"([0-4]?([.,][0-9]+)?|5([.,]0+)?) ?(mm)?"),
)
TEXT_COLUMNS = ("image", "points", "centres", "group", "visit")
KNOWN_COLUMNS = "|".join(("", *TEXT_COLUMNS, "status.+", *SPACING_COLUMNS))

KEPT_DIGITS = 15  # of a number in a spreadsheet, which turns the rest to zeros
AS_TEXT = "enter the IDs again, in a column that is formatted as text"

_ERROR_VALUE = re.compile(r"#+|#\D\S*[!?]|#n/?[a-z]|err:\d+")  # #REF! and #N/A, in any language
_EXPONENT = re.compile(r"\d([.,]\d+e\+?|e\+)\d+")


def listed_rows(path: Path, images_optional: bool) -> tuple[list[Row], tuple[str, ...]]:
    """The rows, and the titles of the columns that are ignored."""
    table = _with_usual_names(_manifest_table(path, images_optional))
    rows = [_listed_row(path.parent, table, record, images_optional) for record in table.records]
    rows = with_id_problems(rows)
    if images_optional and not any(row.has_image and os.path.lexists(row.image) for row in rows):
        rows = [replace(row, has_image=False) for row in rows]
    return rows, tuple(title for key, title in table.titles.items() if not re.fullmatch(KNOWN_COLUMNS, key))


def _manifest_table(path: Path, images_optional: bool) -> Table:
    numeric = (*SPACING_COLUMNS, *OTHER_SPACING_COLUMNS)
    with suppress(InputError) if images_optional else nullcontext():
        return read_table(path, ("image",), TEXT_COLUMNS, numeric)
    return read_table(path, ("points",), TEXT_COLUMNS, numeric)


def _with_usual_names(table: Table) -> Table:
    """Rename columns such as `centre`, which could also be a hospital, if their cells leave no doubt."""
    renamed = {}
    for usual, others, pattern in OTHER_TITLES:
        found = [column for column in others if column in table.titles]
        if len(found) == 1 and table.titles.keys().isdisjoint(usual):
            cells = (given_cell(record, found[0]) for record in table.records)
            if all(re.fullmatch(pattern, cell.lower()) for cell in cells if cell):
                renamed[found[0]] = usual[0]

    def rename(cells: Mapping[str, str]) -> dict[str, str]:
        return {renamed.get(column, column): cell for column, cell in cells.items()}

    records = (replace(record, cells=rename(record.cells)) for record in table.records)
    return replace(table, titles=rename(table.titles), records=tuple(records)) if renamed else table


def _listed_row(folder: Path, table: Table, record: Record, images_optional: bool) -> Row:
    group, visit = given_cell(record, "group"), given_cell(record, "visit")
    has_image = not images_optional or bool(given_cell(record, "image"))
    name = (record.cells["image"] if has_image else record.cells.get("points") or group).replace("\\", "/")
    row = Row(
        record.where,
        name,
        folder / name,
        group=group,
        statuses=_statuses(record),
        visit=visit,
        has_image=has_image,
        cells=record.cells,
    )
    try:
        image, points, centres = (
            listed_file(folder, record, column) for column in ("image", "points", "centres")
        )
        row = replace(row, image=image or row.image, points=points, centres=centres)
        if record.problem or (has_image and not image):
            raise InputError(record.problem or f"{record.where}: the image is missing")
        return replace(row, spacing_mm=_spacing(table, record))
    except InputError as error:
        return replace(row, problem=str(error))


def given_cell(record: Record, column: str) -> str:
    """The cell, or nothing if it only says that the value is missing, as NA does."""
    cell = record.cells.get(column, "")
    return "" if cell.casefold() in MISSING else cell


def listed_file(folder: Path, record: Record, column: str) -> Path | None:
    if not (cell := given_cell(record, column).replace("\\", "/")):
        return None
    if re.search(r"[\0-\x1f]", cell) or any(len(part) > 255 for part in cell.split("/")):
        raise InputError(f"{record.where}: {quoted(cell)} cannot be the name of a file")
    if cell.isascii():
        return folder / cell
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


def patient_key(group: str) -> str:
    """An ID without what a spreadsheet may change: letter case, leading zeros and a trailing `.0`."""
    return re.sub(
        r"(?<![0-9.,])0+(?=[0-9])", "", re.sub(r"^([0-9]+)[.,]0$", r"\1", folded(group).lstrip("'"))
    )


def with_id_problems(rows: Sequence[Row]) -> list[Row]:
    """The rows, with a problem for each whose ID may merge two patients or split one."""
    texts = {group: folded(group) for row in rows if (group := row.cells.get("group", ""))}
    long = [text for text in texts.values() if text.isdigit() and len(text) > KEPT_DIGITS]
    cut = set() if any(text[KEPT_DIGITS:].strip("0") for text in long) else set(long)
    spellings = defaultdict(set)
    for text in texts.values():
        spellings[patient_key(text)].add(text)
    problems = {}
    for group, text in texts.items():
        if _ERROR_VALUE.fullmatch(text):
            problems[group] = f"the group {quoted(group)} is a spreadsheet's error value, not a patient's ID"
        elif text in cut or _EXPONENT.fullmatch(text):
            problems[group] = (
                f"a spreadsheet has rounded the group {quoted(group)}, which merges patients; {AS_TEXT}"
            )
        elif others := spellings[patient_key(text)] - {text}:
            problems[group] = (
                f"the groups {quoted(group)} and {quoted(min(others))} differ only in leading zeros "
                "or a .0; spell one patient in one way, or tell two apart by a letter"
            )
    found = (problems.get(row.cells.get("group", "")) for row in rows)
    pairs = zip(rows, found, strict=True)
    return [replace(row, problem=f"{row.where}: {own}") if own else row for row, own in pairs]
