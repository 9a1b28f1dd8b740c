"""What a study has found, in words and as the tables at the top of its report; and its Methods paragraph."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from html import escape
from importlib.metadata import version
from math import isnan

from spinefit.files.landmarks.records import State
from spinefit.files.tables.results import Result
from spinefit.measures.changes import INCIDENT_MM, INCIDENT_SHARE
from spinefit.measures.prevalence import ANY_LEVEL, Prevalence

PREVALENT, INCIDENT = "Prevalence at the first visit", "Incidence of new or worsened fractures"
RULES = {
    "default": "spinefit's default rule (a collapse index, and Genant's bands of height loss)",
    "genant": "Genant's bands of the ratios between them",
    "eastell": "Eastell's rule",
    "mccloskey": "McCloskey's rule",
}
NORMALS = {
    "NHANES": "the built-in normals (National Center for Health Statistics, NHANES 2013-2014)",
    "model": "the model's normals",
    "reference": "the normals of the reference outlines",
}
STATES = {
    State.DRAWN: "drawn",
    State.CORRECTED: "corrected after a fit",
    State.ACCEPTED: "accepted as they were",
    State.UNREADABLE: "marked as unreadable",
}


def overall(rows: Sequence[Prevalence]) -> Prevalence | None:
    """The row for any level and all patients, unless no patient is assessed or pending."""
    row = next((row for row in rows if row.level == ANY_LEVEL), None)
    return row if row and row.assessed + row.pending else None


def describe_share(row: Prevalence) -> tuple[str, str]:
    """A percentage, or the range that it may lie in while too many are pending; and what it rests on."""
    interval, counts = (
        f"{row.low:.1f} to {row.high:.1f}%",
        f"{row.fractured:,} of {row.assessed:,} assessed patients",
    )
    doubts = f"{row.pending:,} pending, {row.unchecked:,} unchecked"
    if isnan(row.percent):
        return f"Not yet known: {interval}", f"{counts}; {doubts}"
    return f"{row.percent:.1f}%", f"{counts}, 95% interval {interval}; {doubts}"


def findings(title: str, rows: Sequence[Prevalence], by: str) -> str:
    """The headline, and a table of the levels and the strata with a bar for each interval."""
    if not (whole := overall(rows)):
        return ""
    n_levels = rows.index(whole)
    shown = [(row.level, row) for row in rows[:n_levels]] + [("Any\xa0level", whole)]
    shown += [
        (f"{by}: {row.stratum or 'not given'}", row) for row in rows[n_levels + 1 :] if row.level == ANY_LEVEL
    ]
    widest = max(row.high for _, row in shown if not isnan(row.high))
    lines = ["<tr><th>Level<th>Assessed<th>Fractured<th>Pending<th>Unchecked<th>Share<th>95% interval<th>"]
    for name, row in shown:
        line = f"<tr{' class=total' * (row is whole)}><td>{escape(name)}"
        line += "".join(
            f"<td>{count:,}" for count in (row.assessed, row.fractured, row.pending, row.unchecked)
        )
        if not isnan(row.high):
            share = "" if isnan(row.percent) else f"{row.percent:.1f}%"
            line += (
                f'<td>{share}<td>{row.low:.1f} to {row.high:.1f}%<td><svg aria-hidden="true">'
                f'<line x1="{row.low / widest:.1%}" x2="{row.high / widest:.1%}" y1="50%" y2="50%"/>'
                + f'<circle cx="{row.percent / widest:.1%}" cy="50%" r="4"/>' * bool(share)
                + "</svg>"
            )
        lines.append(line)
    figure, basis = describe_share(whole)
    rest = whole.unassessed - whole.pending
    basis += f", {rest:,} not assessed for other reasons" * bool(rest)
    table = "\n".join(lines)
    return (
        f"<article><h2>{title}</h2>\n<p><b>{figure}</b> {basis}.</p>\n<table>\n{table}\n</table></article>\n"
    )


def methods(
    results: Sequence[Result],
    n_images: int,
    n_patients: int,
    has_follow_up: bool,
    models: Collection[str],
    readers: Collection[str],
) -> Iterator[str]:
    """The sentences of a paper's Methods. models: a name for each that fitted some of the outlines."""
    states, rule = Counter(result.state for result in results), results[0].rule
    images, patients = _counted(n_images, "image"), _counted(n_patients, "patient")
    yield f"Vertebral morphometry was done with spinefit {version('spinefit')}, on {images} of {patients}."
    if models:
        yield f"Outlines were fitted by {' and '.join(sorted(models))}."
    ways = ", ".join(f"{states[state]:,} {words}" for state, words in STATES.items() if states[state])
    checked = f"{len(results) - states[State.PREDICTED]:,} had been checked" + f" ({ways})" * bool(ways)
    yield f"Of {_counted(len(results), 'outline')}, {checked} and {states[State.PREDICTED]:,} had not."
    if readers:
        yield f"Decisions were signed by {_counted(len(readers), 'reader')} ({', '.join(sorted(readers))})."
    middle = ", middle" * any(result.middle_height > 0 for result in results)
    normals = f", against {NORMALS[results[0].normals]}" * (rule != "genant")
    yield f"Grades came from the anterior{middle} and posterior heights by {RULES[rule]}{normals}."
    if differs := [each.reader_grade != each.grade for each in results if each.reader_grade is not None]:
        yield f"A reader's grade was used for {len(differs):,} of them, and changed {sum(differs):,}."
    if n_pending := sum(result.pending for result in results):
        yield f"Flagged outlines, {n_pending:,} in all, were counted as pending."
    yield "A prevalent fracture was a grade of 1 or more at the first visit."
    if has_follow_up:
        units, loss = {result.unit for result in results}, f"{INCIDENT_SHARE:.0%}"
        if "mm" in units:
            loss += f" and {INCIDENT_MM:g} mm" + " (where the scale was known)" * ("px" in units)
        yield f"An incident fracture was a loss of {loss} in any height since the baseline,"
        by_grade = "; where a reader had graded the later image, it was a rise in grade" * bool(differs)
        yield f"after correction for magnification{by_grade}."
    yield f"Intervals are Wilson's 95% limits{', allowing for the pending either way' * bool(n_pending)}."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
