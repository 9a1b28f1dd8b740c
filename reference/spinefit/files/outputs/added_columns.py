"""Carrying the columns that a reader added to one of our tables into its next version.

A table's entry in the ledger tells what its rows are about:
columns: those that are ours; the rest are a reader's.
subjects: what each value of the first key column stands for, such as an image's fingerprint. A row then
    follows its image under a new name, and never passes to another image of the same name.
told_by: the columns that tell apart rows with the same key. Where several subjects have one name, each is
    listed by its `row_label`.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from spinefit.errors import InputError
from spinefit.files.delimited import Table, column_key, read_table
from spinefit.files.outputs.writing import write_csv

Entry = Mapping[str, Any]
Key = tuple[tuple[str, ...], ...]  # a row's subject and other key cells; its name; its `told_by` cells


def row_label(name: str, *told_by: str) -> str:
    return "\n".join(map(_unformatted, (name, *told_by)))


def _unformatted(cell: str) -> str:
    """What is left of a cell whether or not a spreadsheet has saved it as a number or a date of its own."""
    if re.fullmatch(r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}(\d\d){1,2}", cell):
        return str(sorted(int(part) % 100 for part in re.split("[-/.]", cell)))
    return cell.lstrip("0")


def carry_added_columns(
    old: Path, old_entry: Entry, new: Path, new_entry: Entry, key: Sequence[str]
) -> tuple[list[str], bool]:
    """Append the old version's added columns to the new one's file, matching rows by the `key` columns.

    Returns their titles, and whether every cell of theirs found its row.
    """
    key = [column_key(column) for column in key]
    try:
        earlier = read_table(old, required=key)
    except InputError:
        return [], False
    ours = set(map(column_key, (*old_entry.get("columns", ()), *new_entry["columns"])))
    added = [column for column in earlier.titles if column and column not in ours]
    if not added:
        return [], True
    told_by = [column_key(column) for column in new_entry.get("told_by", ())]
    subjects = old_entry.get("subjects"), new_entry.get("subjects")
    old_keys, new_keys = (
        list(_row_keys(table, own if all(subjects) else {}, key, told_by))
        for table, own in zip((earlier, read_table(new, required=key)), subjects, strict=True)
    )
    sources = _matching_rows(old_keys, new_keys)
    cells = [[record.cells.get(column, "") for column in added] for record in earlier.records]
    with new.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    titles, blank = [earlier.titles[column] for column in added], [""] * len(added)
    extended = (row + (cells[sources[k]] if k in sources else blank) for k, row in enumerate(rows))
    write_csv(new, header + titles, extended, escaped=len(header))
    return titles, not any(any(cells[row]) for row in set(range(len(cells))) - set(sources.values()))


def _row_keys(table: Table, subjects: Any, key: Sequence[str], told_by: Sequence[str]) -> Iterator[Key]:
    for record in table.records:
        (name, *rest), more = ([record.cells.get(each, "") for each in own] for own in (key, told_by))
        subject = subjects.get(name) or subjects.get(row_label(name, *more)) or name
        yield (subject, *rest), (name,), tuple(more)


def _matching_rows(old: Sequence[Key], new: Sequence[Key]) -> dict[int, int]:
    """By new row, the only old row that is about the same thing. The closest match is tried first."""
    sources: dict[int, int] = {}
    for n_parts, loosely in product((3, 2, 1), (False, True)):
        if len(sources) == min(len(old), len(new)):
            break
        spelt = _unformatted if loosely else str
        old_keys, new_keys = (
            [tuple(spelt(cell) for part in each[:n_parts] for cell in part) for each in own]
            for own in (old, new)
        )
        old_uses, new_uses, taken = Counter(old_keys), Counter(new_keys), set(sources.values())
        places = {each: row for row, each in enumerate(old_keys) if old_uses[each] == 1 and row not in taken}
        sources = {
            row: places[each] for row, each in enumerate(new_keys) if each in places and new_uses[each] == 1
        } | sources
    return sources
