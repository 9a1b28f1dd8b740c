"""Carrying the columns that a reader added to one of our tables into its next version."""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.delimited import Table, column_key, read_table
from spinefit.files.outputs.writing import write_csv


@dataclass(frozen=True)
class TableVersion:
    """A table's file. columns: those that are ours; the rest are a reader's.

    subjects: what each value of the first key column stands for, such as an image's fingerprint. A row
    then follows its image under a new name, and never passes to another image of the same name.
    """

    path: Path
    columns: Sequence[str] = ()
    subjects: Mapping[str, str] = field(default_factory=dict)


def read_header(path: Path) -> list[str]:
    """Of a table that we have just written."""
    with path.open(newline="", encoding="utf-8") as file:
        return next(csv.reader(file))


def carry_added_columns(old: TableVersion, new: TableVersion, key: Sequence[str]) -> tuple[list[str], bool]:
    """Append the old version's added columns to the new one's file, matching rows by the `key` columns.

    Returns their titles, and whether every cell of theirs found its row.
    """
    key = [column_key(column) for column in key]
    try:
        earlier = read_table(old.path, required=key)
    except InputError:
        return [], False
    ours = set(map(column_key, (*old.columns, *new.columns)))
    added = [column for column in earlier.titles if column and column not in ours]
    if not added:
        return [], True
    later = read_table(new.path, required=key)
    sources = _matching_rows(earlier, old.subjects, later, new.subjects, key)
    cells = [[record.cells.get(column, "") for column in added] for record in earlier.records]
    with new.path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    titles, blank = [earlier.titles[column] for column in added], [""] * len(added)
    extended = (
        row + (blank if source is None else cells[source]) for row, source in zip(rows, sources, strict=True)
    )
    write_csv(new.path, header + titles, extended, escaped=len(header))
    return titles, not any(any(cells[row]) for row in set(range(len(cells))) - set(sources))


def _matching_rows(
    old: Table,
    old_subjects: Mapping[str, str],
    new: Table,
    new_subjects: Mapping[str, str],
    key: Sequence[str],
) -> list[int | None]:
    """For each new row, the index of the only old row that is about the same thing."""
    sources: list[int | None] = [None] * len(new.records)
    known = bool(old_subjects and new_subjects)
    for by_name in (True, False) if known else (True,):
        old_keys = _row_keys(old, old_subjects if known else {}, key, by_name)
        new_keys = _row_keys(new, new_subjects if known else {}, key, by_name)
        old_uses, new_uses = Counter(old_keys), Counter(new_keys)
        places = {each: row for row, each in enumerate(old_keys)}
        for row, each in enumerate(new_keys):
            if sources[row] is None and old_uses[each] == new_uses[each] == 1:
                sources[row] = places[each]
    return sources


def _row_keys(
    table: Table, subjects: Mapping[str, str], key: Sequence[str], by_name: bool
) -> list[tuple[str, ...]]:
    keys = ([record.cells.get(column, "") for column in key] for record in table.records)
    return [(subjects.get(name) or name, name if by_name else "", *rest) for name, *rest in keys]
