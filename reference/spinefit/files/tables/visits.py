"""The `visit` column of a manifest: dates, numbers or labels, as people and spreadsheets write them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np
from dateutil.parser import parse

from spinefit.files.text import folded
from spinefit.measures.patients import Time

YEARS = range(1950, 2050)  # digits that give any other year are no date
SERIAL_ZERO = date(1899, 12, 30)  # from which spreadsheets count days
# The forms of a date in digits, by the order of its parts, which one column keeps throughout.
FORMS = {
    "day first": ("%d-%m-%Y", "%d-%m-%y", "%d%m%Y", "%d%m%y", "%m%Y", "%m-%y", "%m%y"),
    "month first": ("%m-%d-%Y", "%m-%d-%y", "%m%d%Y", "%m%d%y", "%m%Y", "%m-%y", "%m%y"),
    "year first": ("%y-%m-%d", "%y%m%d"),
    "year and month": ("%Y%m",),
}
ORDERS = (*FORMS, "serial")
PLAIN_FORMS = ("%Y-%m-%d", "%Y%m%d", "%Y-%m", "%m-%Y")
DAYS_IN = {"d|days?": 1, "w|wks?|weeks?": 7, "m|mos?|mths?|months?": 365.25 / 12, "y|yrs?|years?": 365.25}
FIRST_VISITS = {"baseline": 0.0, "base": 0.0, "bl": 0.0, "pre": 0.0, "preop": 0.0, "screening": -0.5}
LATER_VISITS = ("fu", "post", "postop", "final", "end")

_NUMBER = re.compile(r"-?[0-9]{1,20}(?:[.,][0-9]{1,20})?")
_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)(?:t|[ ,_]+|,? at )|(?<=[a-z]\d{4}):)(?:\d\d?[:h]\d\d|\d{6}).*"
    r"|(?<=\d)(?: \d\d?\.\d\d|t\d{4})$"
)


def visit_times(cells: Iterable[str]) -> dict[str, Time]:
    """What orders each of a column's visits. One whose place is not plain is left out.

    Images of one day belong to one visit, whatever their hour.
    """
    texts = {cell: folded(cell) for cell in set(cells) if len(cell) < 100}
    if any(re.fullmatch("[0-9]{3}", text) for text in texts.values()):  # beside 365, 1,095 is no decimal
        texts = {cell: re.sub(r"^([1-9])[.,]([0-9]{3})$", r"\1\2", text) for cell, text in texts.items()}
    dates = {cell: found for cell, text in texts.items() if (found := _dates(text))}
    numbers = {cell: float(text.replace(",", ".")) for cell, text in texts.items() if _NUMBER.fullmatch(text)}
    long = {cell for cell in numbers if len(re.sub(r"\D", "", cell)) > 4}
    if numbers.keys() - dates.keys():  # 11.19 and 1119 may be dates only among their like
        dates = {cell: found for cell, found in dates.items() if cell in long or cell not in numbers}
    if len(long - dates.keys()) > len(long) / 2:  # as 1.2019 is a number among such as 1.8734
        dates = {cell: found for cell, found in dates.items() if cell not in long}
    readings: list[dict[str, Time]] = [
        {cell: found[order] for cell, found in dates.items() if order in found} for order in ORDERS
    ]
    is_dotted = all("." in cell[:3] for cell, found in dates.items() if len(set(found.values())) > 1)
    if is_dotted and len(readings[0]) == len(dates):
        readings = readings[:1]  # whoever writes 03.04.2024 means 3 April
    # These are decimals as readily as dates: 11.19, and 2019.11.
    if dates and all(cell in numbers and (cell not in long or numbers[cell] // 1 in YEARS) for cell in dates):
        readings.insert(0, {cell: numbers[cell] for cell in dates})
    labelled = _label_times({cell: text for cell, text in texts.items() if cell not in dates})
    return labelled | {
        cell: time
        for cell, time in _agreed(readings, dates).items()
        # A number that only orders dates among themselves must not meet other numbers.
        if not labelled or isinstance(time, date) or time == numbers.get(cell)
    }


def _agreed(readings: list[dict[str, Time]], dates: Mapping[str, Mapping[str, date]]) -> dict[str, Time]:
    """The one reading that suits all the dates. Where several do, they may still agree on the order.

    03/04/2024 and 05/06/2025 then get numbers, which order them but are no dates.
    """
    complete = [reading for reading in readings if len(reading) == len(dates)]
    if complete and all(reading == complete[0] for reading in complete):
        return complete[0]
    numbered = [{c: t.toordinal() if isinstance(t, date) else t for c, t in own.items()} for own in complete]
    ranks = [np.unique(list(own.values()), return_inverse=True)[1].tolist() for own in numbered]
    if ranks and all(own == ranks[0] for own in ranks):
        return {cell: float(number) for cell, number in numbered[0].items()}
    certain = (cell for cell in dates if len({reading.get(cell) for reading in readings}) == 1)
    return {cell: readings[0][cell] for cell in certain}


def _dates(text: str) -> dict[str, date]:
    """The day that a cell names, by each order of a date's parts in which it names one."""
    whole, text = text, re.sub(r"^(\d{8})\.?\d{4,6}$", r"\1", _TIME_OF_DAY.sub("", text)).removesuffix(".0")
    if re.search("[a-z]", text):  # the year may follow the time
        return (
            dict.fromkeys(ORDERS, day) if (day := _worded_date(text) or _worded_date(whole.upper())) else {}
        )
    # A spreadsheet drops the zero from the end of 10.2020 and from the start of 05042021.
    text = re.sub(r"^(\d\d?[.,](?:19|20)\d)$", r"\g<1>0", re.sub(r"^(\d{5}|\d{7})$", r"0\1", text))
    digits = "-".join(re.findall("[0-9]+", text))
    if day := _digits_date(digits, PLAIN_FORMS):
        return dict.fromkeys(ORDERS, day)
    found = {order: day for order, forms in FORMS.items() if (day := _digits_date(digits, forms))}
    if re.search("[./]", text):  # whoever writes these puts the year last
        found.pop("year first", None)
    if re.fullmatch(r"0?[34]\d{4}([.,]\d+)?", text):
        found["serial"] = SERIAL_ZERO + timedelta(int(digits.partition("-")[0]))
    return found


def _digits_date(digits: str, forms: Iterable[str]) -> date | None:
    for form in forms:
        with suppress(ValueError):
            day = datetime.strptime(digits, form).date()
            if day.year in YEARS and ("-" in form or day.strftime(form) == digits):
                return day
    return None


def _worded_date(text: str) -> date | None:
    """A date with its month's name, and its year. Nov-19 is how a spreadsheet shows November 2019."""
    text = re.sub(r"^([a-z]{3,9})\W*(\d\d)$", r"1 \1 \2", text)
    with suppress(ValueError, OverflowError):
        first, second = (parse(text, default=datetime(n, n, 1), dayfirst=True, ignoretz=True) for n in (1, 2))
        return first.date() if first == second and first.year in YEARS else None
    return None


def _label_times(labels: Mapping[str, str]) -> dict[str, Time]:
    """Numbers, or else the labels of the commonest kind, since V2 and month 12 have no order between them."""
    kinds: dict[str, dict[str, Time]] = defaultdict(dict)
    starts: dict[str, Time] = {}
    # Beside D1, the hyphen of D-7 may be a minus.
    has_unjoined = any(re.fullmatch(rf"({'|'.join(DAYS_IN)}) ?[0-9]+", text) for text in labels.values())
    for cell, text in sorted(labels.items()):
        if has_unjoined and re.fullmatch(rf"({'|'.join(DAYS_IN)})-[0-9]+", text):
            continue
        text = re.sub(r"follow.?up", "fu", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
        # After a word a hyphen only joins, as in V-2, unless a space comes first, as in day -7.
        numbers = re.findall(r"(?:(?<!\S)-)?[0-9]+(?:[.,][0-9]+)?", text)
        words = [word for word in re.findall(r"[^\W\d_]+", text) if word not in ("visit", "v")]
        units = [days for word in words for names, days in DAYS_IN.items() if re.fullmatch(names, word)]
        if not numbers and "".join(words) in FIRST_VISITS:
            starts[cell] = FIRST_VISITS["".join(words)]
        elif not numbers and "".join(words) in LATER_VISITS:
            kinds["".join(words)][cell] = 0.5
        elif len(numbers) == 1 and len(units) < 2 and not re.search("pre|before|prior|ago|[<>]", text):
            number = float(numbers[0].replace(",", ".")) * (units[0] if units else 1)
            (kinds["time" if units else " ".join(words)] if number else starts)[cell] = round(number, 6)
    return starts | (kinds.get("") or max(kinds.values(), key=len, default={}))
