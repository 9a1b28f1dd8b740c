"""One self-contained page for a run: prevalence, then each image's overlay and measurements."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from math import isnan
from pathlib import Path
from string import Template

from spinefit.files.outputs.writing import atomic_file
from spinefit.files.tables.results import OVERLAYS, Result, count_fractures
from spinefit.measures.prevalence import ANY_LEVEL, Prevalence

MAX_PICTURES = 500  # about 60 MB, which browsers still open quickly
# For each rule, the name of the number that it judges, and its format.
SCORES = {
    "default": ("Collapse index", "z.1%"),
    "genant": ("Loss by plain ratios", "z.1%"),
    "eastell": ("SD under normal", "z.1f"),
    "mccloskey": ("SD under normal", "z.1f"),
}


@dataclass(frozen=True)
class Card:
    """An image. points_file: the file to correct, from the page's folder. overlay: None with no image."""

    name: str
    points_file: str
    overlay: Path | None
    results: Sequence[Result]


def uncertainty(card: Card) -> tuple[float, ...]:
    """What orders the page: flags, then the worst expected error for the size of a vertebra, then grades."""
    known = [r for r in card.results if not isnan(r.expected_error)]
    heights = [r.posterior_height for r in known if r.posterior_height > 0]
    size = sum(heights) / len(heights) if heights else 1
    return (
        sum(result.flagged for result in card.results),
        max((result.expected_error / size for result in known), default=0),
        max((result.grade or 0 for result in card.results), default=0),
    )


def write_page(
    path: Path,
    cards: Sequence[Card],
    skipped: Sequence[str],
    prevalence: Sequence[Prevalence] = (),
    notes: Sequence[str] = (),
) -> None:
    """The least certain image comes first. Cards are written one by one, to keep few pictures in memory."""
    with atomic_file(path) as file:
        for part in _page(sorted(cards, key=uncertainty, reverse=True), skipped, prevalence, notes):
            file.write(part.encode(errors="backslashreplace"))


def _page(
    cards: Sequence[Card], skipped: Sequence[str], prevalence: Sequence[Prevalence], notes: Sequence[str]
) -> Iterator[str]:
    results = [result for card in cards for result in card.results]
    counts = {"Images": len(cards), "Outlines": len(results), "Flagged": sum(r.flagged for r in results)}
    if (n_fractures := count_fractures(results)) is not None:
        counts["Grade 1 or more, not flagged"] = n_fractures
    yield fill_template(
        "page.html",
        counts="".join(f"<div><dd>{count}</dd><dt>{label}</dt></div>" for label, count in counts.items()),
        skipped=titled_list("Skipped rows", skipped) + titled_list("Notes", notes),
        prevalence=_prevalence(prevalence),
    )
    yield "<main>\n"
    for rank, card in enumerate(cards):
        if card.overlay or rank < MAX_PICTURES:
            yield _card(card, with_picture=rank < MAX_PICTURES)
    if n_left_out := sum(not card.overlay for card in cards[MAX_PICTURES:]):
        yield f"<p>The other {n_left_out:,} rows, which have no image, are in <code>results.csv</code>.</p>\n"
    yield "</main>\n</html>\n"


def fill_template(template: str, /, **parts: str) -> str:
    """One of this folder's pages, with the style that they share. The parts must be escaped already."""
    page, style = (
        files("spinefit.report").joinpath(name).read_text("utf-8") for name in (template, "style.css")
    )
    return Template(page).substitute(parts, style=style)


def titled_list(title: str, lines: Sequence[str]) -> str:
    """Nothing, if there are no lines."""
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return items and f"<details open><summary>{title}</summary><ul>{items}</ul></details>"


def _prevalence(rows: Sequence[Prevalence]) -> str:
    """A table with a bar for each confidence interval, or nothing if no vertebra was assessed."""
    if not any(row.assessed for row in rows):
        return ""
    widest = max(row.high for row in rows if row.assessed)
    lines = ["<tr><th>Level<th>Assessed<th>Unassessed<th>Fractured<th>Prevalence<th>95% interval<th>"]
    for row in rows:
        level = "Any level" if row.level == ANY_LEVEL else escape(row.level)
        line = f"<tr><td>{level}<td>{row.assessed:,}<td>{row.unassessed:,}"
        if row.assessed:
            low, middle, high = (f"{value / widest:.1%}" for value in (row.low, row.percent, row.high))
            line += (
                f"<td>{row.fractured:,}<td>{row.percent:.1f}%<td>{row.low:.1f} to {row.high:.1f}%"
                f'<td><svg aria-hidden="true"><line x1="{low}" x2="{high}" y1="50%" y2="50%"/>'
                f'<circle cx="{middle}" cy="50%" r="4"/></svg>'
            )
        lines.append(line)
    return (
        "<h2>Prevalence of fractures</h2>\n<p>Grade 1 or more, among the patients in whom the level was "
        "assessed at their first visit. A flagged or absent vertebra is unassessed.</p>\n"
        '<table class="prevalence">\n' + "\n".join(lines) + "\n</table>"
    )


def _card(card: Card, with_picture: bool) -> str:
    if not card.overlay:
        picture = ""
    elif with_picture:
        source = f"data:image/jpeg;base64,{b64encode(card.overlay.read_bytes()).decode()}"
        picture = f'<img src="{source}" alt="Outlines on {escape(card.name)}">'
    else:
        picture = f"<p>See <code>{OVERLAYS}/{escape(card.overlay.name)}</code>.</p>"
    n_flagged = sum(result.flagged for result in card.results)
    badge = f' <span class="badge">{n_flagged} flagged</span>' if n_flagged else ""
    return (
        f"<section>{picture}<div>\n<h2>{escape(card.name)}{badge}</h2>\n"
        f"<p>Points: <code>{escape(card.points_file)}</code>. {_scale(card.results)}</p>\n"
        f"{_table(card.results)}</div></section>\n"
    )


def describe_spacing(spacing_mm: float | None, source: str) -> str:
    if spacing_mm:
        return f"A pixel is {spacing_mm:g} mm (from: {source})."
    return "The size of a pixel is unknown, so lengths are in pixels."


def _scale(results: Sequence[Result]) -> str:
    spacing = (results[0].spacing_mm, results[0].spacing_source) if results else (None, "")
    return escape(describe_spacing(*spacing))


def _table(results: Sequence[Result]) -> str:
    """Without the columns that are empty in every row."""
    rows = [_cells(result) for result in results]
    columns = [column for column in (rows[0] if rows else ()) if any(row[column] for row in rows)]
    lines = ["<tr>" + "".join(f"<th>{column}" for column in columns)]
    for result, row in zip(results, rows, strict=True):
        kind = "flagged" if result.flagged else "graded" if result.grade else "plain"
        lines.append(f'<tr class="{kind}">' + "".join(f"<td>{escape(row[column])}" for column in columns))
    return "<table>\n" + "\n".join(lines) + "\n</table>"


def _cells(result: Result) -> dict[str, str]:
    def number(value: float, form: str) -> str:
        return "" if isnan(value) else format(value, form)

    score, form = SCORES[result.rule]
    return {
        "Level": result.level,
        "State": result.state + f" by {result.reader}" * bool(result.reader),
        f"Expected error ({result.unit})": number(result.expected_error, ".2f"),
        f"Anterior ({result.unit})": number(result.anterior_height, ".1f"),
        f"Middle ({result.unit})": number(result.middle_height, ".1f"),
        f"Posterior ({result.unit})": number(result.posterior_height, ".1f"),
        "Wedge ratio": number(result.wedge_ratio, ".2f"),
        "Biconcavity ratio": number(result.biconcavity_ratio, ".2f"),
        "Crush ratio": number(result.crush_ratio, ".2f"),
        "Height loss": number(result.height_loss, "z.0%"),
        score: number(result.rule_score, form),
        "Grade 1 from": number(result.rule_limit, form),
        "Grade": f"{result.grade}\xa0{result.deformity}" if result.grade else "0" * (result.grade == 0),
        "Reader's grade": "" if result.reader_grade is None else str(result.reader_grade),
        "Notes": "; ".join(
            filter(None, [result.flag_cause and f"flagged: {result.flag_cause}", result.note])
        ),
    }
