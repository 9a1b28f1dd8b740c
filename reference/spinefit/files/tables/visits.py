"""The `visit` column of a manifest: dates, numbers or labels, as people and spreadsheets write them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np
from dateutil.parser import parse

from spinefit.files.text import folded, quoted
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
FAR_LONGER = 10  # years, by which a wrong reading spreads the visits out when it takes days for years
# In English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mär mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
DAYS_IN = {"d|days?": 1, "w|wks?|weeks?": 7, "m|mos?|mths?|months?": 365.25 / 12, "y|yrs?|years?": 365.25}
FIRST_VISITS = dict.fromkeys(("baseline", "base", "bl", "pre", "preop", "before"), 0.0) | {"screening": -1e9}
LATER_VISITS = ("fu", "post", "postop", "after", "final", "end")
ORDINALS = ("first|i", "second|ii", "third|iii", "fourth|iv", "fifth")

_NUMBER = re.compile(r"-?[0-9]{1,20}(?:[.,][0-9]{1,20})?")
_IN_THREE_PARTS = re.compile(r"(?<![\d:])\d{1,4}([-/._]) ?\d\d?\1 ?\d{1,4}(?!\d)")
_TIME_OF_DAY = re.compile(r"(?:(?<=\d)(?:t|[ ,_]+|,? at )|(?<=[a-z]\d{4}):)(?:\d\d?[:h]\d\d|\d{6}).*|t\d{4}$")


def visit_times(cells: Iterable[str]) -> dict[str, Time]:
    """What orders each of a column's visits. One whose place is not plain is left out.

    Images of one day belong to one visit, whatever their hour.
    """
    texts = _plain_texts(set(cells))
    dates = {cell: found for cell, text in texts.items() if (found := _dates(text))}
    numbers = {cell: float(text.replace(",", ".")) for cell, text in texts.items() if _NUMBER.fullmatch(text)}
    long = {cell for cell in numbers if len(re.sub(r"\D", "", texts[cell])) > 4}
    if numbers.keys() - dates.keys():  # 11.19 and 1119 may be dates only among their like
        dates = {cell: found for cell, found in dates.items() if cell in long or cell not in numbers}
    if len(long - dates.keys()) > len(long) / 2:  # as 1.2019 is a number among such as 1.8734
        dates = {cell: found for cell, found in dates.items() if cell not in long}
    readings = _readings(dates)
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


def ambiguity_notes(cells: Iterable[str]) -> list[str]:
    """Why a column's dates have no order, if that is because they can be read in several ways."""
    times = visit_times(cells := set(cells))
    for cell in sorted(cells - times.keys()):
        if days := sorted(set(map(str, _dates(folded(cell[:100])).values()))):
            ways = " or ".join(days + ["a number"] * bool(_NUMBER.fullmatch(cell)))
            return [f"The visit {quoted(cell)} may be {ways}, and the other visits do not settle that."]
    return []


def _plain_texts(cells: set[str]) -> dict[str, str]:
    """Each cell without the words that only say that it is a visit, as REDCap and BIDS add too."""
    texts = {
        cell: re.sub(r"^(visit|v|ses|session)[ _#-]*(?=\d)|_arm_\d+$", "", folded(cell))
        for cell in cells
        if len(cell) < 100
    }
    bare = {cell: re.sub(r"(?<=\d) ?\(.*\)$", "", text) for cell, text in texts.items()}
    if len(set(bare.values())) == len(set(texts.values())):  # the brackets of V2 (month 12) add nothing
        texts = bare
    if any(re.fullmatch("[0-9]{3}", text) for text in texts.values()):  # beside 365, 1,095 is no decimal
        texts = {cell: re.sub(r"^([1-9])[.,]([0-9]{3})$", r"\1\2", text) for cell, text in texts.items()}
    if any(re.fullmatch(r"0[1-9][.,]\d\d", text) for text in texts.values()):  # nor is 25.11 beside 05.04
        texts = {cell: text for cell, text in texts.items() if not re.fullmatch(r"\d\d[.,]\d\d", text)}
    return texts


def _readings(dates: Mapping[str, Mapping[str, date]]) -> list[dict[str, Time]]:
    """The dates by each order of their parts that the column's writer may have meant."""
    days = {order: {cell: own[order] for cell, own in dates.items() if order in own} for order in ORDERS}
    spans = {
        order: np.ptp([day.year for day in own.values()])
        for order, own in days.items()
        if len(own) == len(dates) > 0
    }
    unsure = [cell for cell, own in dates.items() if len(set(own.values())) > 1]
    if "day first" in spans and all("." in cell[:3] for cell in unsure):
        del days["month first"]  # whoever writes 03.04.2024 means 3 April
    # Few put the year first in 25/11/19, but only the spread of the years can show that these do not.
    is_spread = spans.get("year first", 0) >= FAR_LONGER + min(spans.values(), default=0)
    if is_spread and all(re.search("[./]", cell) for cell in unsure):
        del days["year first"]
    return [dict(own) for own in days.values()]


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
    whole = text
    if found := _IN_THREE_PARTS.search(text):
        text = found[0]
    text = re.sub(r"^(\d{8})\.?\d{4,6}$", r"\1", _TIME_OF_DAY.sub("", text)).removesuffix(".0")
    if re.search("[a-z]", text):  # the year may follow the time
        day = _worded_date(text) or _worded_date(whole)
        return dict.fromkeys(ORDERS, day) if day else {}
    # A spreadsheet drops the zero from the end of 10.2020 and from the start of 05042021.
    text = re.sub(r"^(\d\d?[.,](?:19|20)\d)$", r"\g<1>0", re.sub(r"^(\d{5}|\d{7})$", r"0\1", text))
    digits = "-".join(re.findall("[0-9]+", text))
    if day := _digits_date(digits, PLAIN_FORMS):
        return dict.fromkeys(ORDERS, day)
    days = {order: day for order, forms in FORMS.items() if (day := _digits_date(digits, forms))}
    if re.fullmatch(r"0?[34]\d{4}([.,]\d+)?", text):
        days["serial"] = SERIAL_ZERO + timedelta(int(digits.partition("-")[0]))
    return days


def _digits_date(digits: str, forms: Iterable[str]) -> date | None:
    for form in forms:
        with suppress(ValueError):
            day = datetime.strptime(digits, form).date()
            if day.year in YEARS and ("-" in form or day.strftime(form) == digits):
                return day
    return None


def _worded_date(text: str) -> date | None:
    """A date with its month's name, and its year. Nov-19 is how a spreadsheet shows November 2019."""
    words = re.findall(r"[^\W\d_]{3,}", text)
    months = {word: names[:3] for word in words for names in MONTHS if f" {word}" in f" {names}"}
    if not months:
        return None
    for word, english in months.items():
        text = re.sub(rf"(de )?{word}\.?( de)?", english, text)
    text = re.sub(r"^([a-z]{3})\W*(\d\d)$", r"1 \1 \2", text).upper()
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
        for rank, names in enumerate(ORDINALS, 1):
            text = re.sub(rf"^(visit )?({names})( visit)?$", str(rank), text)
        # After a word a hyphen only joins, as in V-2, unless a space comes first, as in day -7.
        numbers = re.findall(r"(?:(?<!\S)-)?[0-9]+(?:[.,][0-9]+)?", text)
        words = [word for word in re.findall(r"[^\W\d_]+", text) if word not in ("visit", "v")]
        units = [days for word in words for names, days in DAYS_IN.items() if re.fullmatch(names, word)]
        if not numbers and "".join(words) in FIRST_VISITS:
            starts[cell] = FIRST_VISITS["".join(words)]
        elif not numbers and "".join(words) in LATER_VISITS:
            kinds["".join(words)][cell] = 0.5
        elif len(numbers) == 1 and len(units) < 2 and not re.search("pre|before|prior|ago|[<>]", text):
            if not units and len(numbers[0]) > 4 and words and _dates(numbers[0]):
                continue  # as in scan 05042021
            number = float(numbers[0].replace(",", ".")) * (units[0] if units else 1)
            (kinds["time" if units else " ".join(words)] if number else starts)[cell] = round(number, 6)
    return starts | (kinds.get("") or max(kinds.values(), key=len, default={}))
