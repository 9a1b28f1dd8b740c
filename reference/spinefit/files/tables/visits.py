"""The `visit` column of a manifest: numbers, or dates as people and spreadsheets write them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from math import isfinite

from spinefit.measures.patients import Time

PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y")
SLASHED_DATES = ("%d/%m/%Y", "%m/%d/%Y")


def visit_times(cells: Iterable[str]) -> dict[str, Time]:
    """What orders each of a column's visits. One that cannot be read in just one way is left out.

    03/04/2024 is left out, unless another date of the column shows whether days or months come first.
    """
    distinct = set(cells)
    times = {cell: time for cell in distinct if (time := _number_or_date(cell)) is not None}
    slashed = [
        {cell: day for cell in distinct - times.keys() if (day := _date(cell, form))}
        for form in SLASHED_DATES
    ]
    complete = [dates for dates in slashed if len(dates) == len(slashed[0] | slashed[1])]
    return times | complete[0] if complete and complete[0] == complete[-1] else times


def _number_or_date(cell: str) -> Time | None:
    with suppress(ValueError):
        number = float(cell.replace(",", "."))
        return number if isfinite(number) else None
    with suppress(ValueError):  # images of one day belong to one visit, whatever their hour
        return datetime.fromisoformat(cell).date()
    return next(filter(None, (_date(cell, form) for form in PLAIN_DATES)), None)


def _date(cell: str, form: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(cell, form).date()
    return None
