"""A study's report: its findings, and then each image's overlay and measurements."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from html import escape
from importlib.resources import files
from itertools import compress
from math import isnan
from pathlib import Path
from string import Template
from urllib.parse import quote

from spinefit.files.outputs.writing import write_text
from spinefit.files.tables.results import OVERLAYS, Result, count_fractures
from spinefit.files.tables.study import ChangeRow
from spinefit.files.text import natural_order

MOST_EMBEDDED = 50  # with more pictures than this, the page links to them, and so needs its folder
MOST_OPEN_LINES = 8  # a longer list starts folded
# For each rule, the name of the number that it judges, and its format.
SCORES = {
    "default": ("Collapse index", "z.1%"),
    "genant": ("Loss by plain ratios", "z.1%"),
    "eastell": ("SD under normal", "z.1f"),
    "mccloskey": ("SD under normal", "z.1f"),
}
INCIDENT_CHANGES = ("new", "worsened")


@dataclass(frozen=True)
class Card:
    """An image. points_file: the file to correct, from the page's folder. overlay: None with no image.

    changes: by level, since an earlier visit.
    """

    name: str
    points_file: str
    overlay: Path | None
    results: Sequence[Result]
    changes: Mapping[str, ChangeRow] = field(default_factory=dict)


def uncertainty(card: Card) -> tuple[float, ...]:
    """What orders the page: flags, then the worst expected error for the size of a vertebra, then grades."""
    known = [r for r in card.results if not isnan(r.expected_error)]
    heights = [r.posterior_height for r in known if r.posterior_height > 0]
    size = sum(heights) / len(heights) if heights else 1
    return (
        sum(result.flagged for result in card.results),
        max((result.expected_error / size for result in known), default=0),
        max((result.final_grade or 0 for result in card.results), default=0),
    )


def write_page(
    path: Path, cards: Sequence[Card], findings: str, methods: str, lists: Mapping[str, Sequence[str]]
) -> None:
    """The least certain image comes first. findings: HTML. lists: of problems and notes, by title."""
    results = [result for card in cards for result in card.results]
    counts = {
        "Images": len(cards),
        "Outlines": len(results),
        "Grade 1 or more": count_fractures(results),
        "Flagged": sum(result.flagged for result in results),
        "Unchecked": sum(result.unchecked for result in results),
    }
    incident = [
        f"{each.group}, visit {each.visit}, {each.level}: {_change(each)}"
        for card in cards
        for each in card.changes.values()
        if each.change in INCIDENT_CHANGES
    ]
    lists = {"New and worsened fractures": sorted(incident, key=natural_order), **lists}
    embed, script = sum(bool(card.overlay) for card in cards) <= MOST_EMBEDDED, _resource("page.js")
    page = fill_template(
        "page.html",
        findings=findings,
        counts="".join(
            f"<div><dd>{n:,}</dd><dt>{name}</dt></div>" for name, n in counts.items() if n is not None
        ),
        methods=methods and f"<h2>Methods</h2>\n<p>{escape(methods, quote=False)}</p>",
        lists="".join(titled_list(title, lines) for title, lines in lists.items()),
        cards="".join(_card(card, embed) for card in sorted(cards, key=uncertainty, reverse=True)),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)


def fill_template(template: str, /, **parts: str) -> str:
    """One of this folder's pages, with the style that they share. The parts must be escaped already."""
    return Template(_resource(template)).substitute(parts, style=_resource("style.css"))


def _resource(name: str) -> str:
    return files("spinefit.report").joinpath(name).read_text("utf-8")


def titled_list(title: str, lines: Sequence[str]) -> str:
    """Nothing, if there are no lines."""
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    opening = "<details open>" if len(lines) <= MOST_OPEN_LINES else "<details>"
    return items and f"{opening}<summary>{title} ({len(lines):,})</summary><ul>{items}</ul></details>"


def describe_spacing(spacing_mm: float | None, source: str) -> str:
    if spacing_mm:
        return f"A pixel is {spacing_mm:g} mm (from: {source})."
    return "The size of a pixel is unknown, so lengths are in pixels."


def _card(card: Card, embed: bool) -> str:
    """An image's section. Its data- attributes are what the page's filters go by."""
    results, picture, name = card.results, "", escape(card.name)
    if card.overlay:
        source = link = quote(f"{OVERLAYS}/{card.overlay.name}", errors="surrogateescape")
        if embed:
            source = f"data:image/jpeg;base64,{b64encode(card.overlay.read_bytes()).decode()}"
        picture = f'<a href="{link}"><img loading="lazy" src="{source}" alt="Outlines on {name}"></a>'
    grades = [result.final_grade or 0 for result in results if not result.pending]
    counts = {
        "incident": sum(each.change in INCIDENT_CHANGES for each in card.changes.values()),
        "fractured": sum(map(bool, grades)),
        "flagged": sum(result.flagged for result in results),
        "unchecked": sum(result.unchecked for result in results),
    }
    kinds = [kind for kind, count in counts.items() if count]
    badges = "".join(f' <span class="badge {kind}">{counts[kind]} {kind}</span>' for kind in kinds)
    group, visit, scale = "", "", ""
    if results:
        group, visit = escape(results[0].group), escape(results[0].visit)
        scale = escape(describe_spacing(results[0].spacing_mm, results[0].spacing_source))
    said = results[0].note if len({result.note for result in results}) == 1 else ""
    about = f"Patient {group}. " * bool(group) + f"Visit {visit}. " * bool(visit)
    return (
        f'<section data-patient="{group or name}" data-grade="{max(grades, default=0)}" '
        f'data-kinds="{" ".join(kinds)}">{picture}<div>\n<h3>{name}{badges}</h3>\n'
        f"<p>{about}Points: <code>{escape(card.points_file)}</code>. {scale}"
        + f" At every level: {escape(said)}."
        * bool(said)
        + "</p>\n"
        f"{_table(card, said) if results else ''}</div></section>\n"
    )


def _table(card: Card, said: str) -> str:
    """Without the columns that are empty in every row. said: a note that the card has given already."""
    unit, (score, form) = card.results[0].unit, SCORES[card.results[0].rule]
    has_middle = any(result.middle_height > 0 for result in card.results)
    titles = (
        *("Level", "Grade", "Flag, notes", "Change", "State", "Height loss", f"{score} (limit)"),
        f"Ratios: wedge, {'biconcavity, ' * has_middle}crush",
        f"Heights: front, {'middle, ' * has_middle}back ({unit})",
        f"Expected error ({unit})",
    )
    rows = [_cells(result, card.changes.get(result.level), form, has_middle, said) for result in card.results]
    used = list(map(any, zip(*rows, strict=True)))
    lines = ["<tr><th>" + "<th>".join(compress(titles, used)).replace("<th>Flag", "<th class=cause>Flag")]
    for result, row in zip(card.results, rows, strict=True):
        kind = " class=flagged" if result.flagged else " class=fractured" if result.final_grade else ""
        lines.append(f"<tr{kind}><td>" + "<td>".join(compress(row, used)))
    return "<table>\n" + "\n".join(lines) + "\n</table>"


def _cells(
    result: Result, change: ChangeRow | None, score_form: str, has_middle: bool, said: str
) -> tuple[str, ...]:
    """The final grade comes first. A measured one that does not count is among the notes."""
    grade, notes = "", [result.note if result.note != said else ""]
    if result.pending or result.reader_grade is not None:
        grade = "pending" if result.pending else f"{result.reader_grade}\xa0(reader)"
        if result.grade not in (None, result.reader_grade or 0):
            notes.insert(0, f"measured as grade {result.grade}")
    elif result.grade is not None:
        grade = f"{result.grade}\xa0{result.deformity}" if result.grade else "0"
    ratios = result.wedge_ratio, result.biconcavity_ratio, result.crush_ratio
    heights = result.anterior_height, result.middle_height, result.posterior_height
    score = f"{result.rule_score:{score_form}}\xa0({result.rule_limit:{score_form}})"
    return (
        escape(result.level),
        grade,
        escape("; ".join(filter(None, [result.flag_cause, *notes]))),
        _change(change) if change else "",
        "unchecked"
        if result.unchecked
        else escape(result.state + f" by {result.reader}" * bool(result.reader)),
        "" if isnan(result.height_loss) else f"{result.height_loss:z.0%}",
        "" if isnan(result.rule_score) else score,
        "" if isnan(ratios[0]) else _joined(ratios[:: 2 - has_middle], ".2f"),
        "" if isnan(heights[0]) else _joined(heights[:: 2 - has_middle], ".1f"),
        "" if isnan(result.expected_error) else f"{result.expected_error:.2f}",
    )


def _joined(values: Sequence[float], form: str) -> str:
    return "\xa0\xa0".join([format(value, form) for value in values]).replace("nan", "n/a")


def _change(row: ChangeRow) -> str:
    if row.change not in INCIDENT_CHANGES:
        return row.change
    return f"{row.change}, " + ("by a reader's grade" if row.by_reader else f"{row.height_loss:.0%} lower")
