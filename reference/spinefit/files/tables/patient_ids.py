"""Patients' IDs, after a spreadsheet has had them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spinefit.files.tables.rows import Row
from spinefit.files.text import folded, quoted

KEPT_DIGITS = 15  # of a number in a spreadsheet, which turns the rest to zeros
AS_TEXT = "enter the IDs again, in a column that is formatted as text"

_ERROR_VALUE = re.compile(r"#+|#\D\S*[!?]|#n/?[a-z]|err:\d+")  # #REF! and #N/A, in any language
_EXPONENT = re.compile(r"\d([.,]\d+)?e\+\d+")


def patient_key(group: str) -> str:
    """An ID without what a spreadsheet may change: letter case, leading zeros and a trailing `.0`."""
    return re.sub(r"(?<![0-9.,])0+(?=[0-9])", "", re.sub(r"^([0-9]+)[.,]0$", r"\1", folded(group)))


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
    return [
        replace(row, problem=f"{row.where}: {own}") if own else row
        for row, own in zip(rows, found, strict=True)
    ]
