"""A study's report: its findings, and then each image's overlay and measurements."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from html import escape
from itertools import compress
from math import isnan
from urllib.parse import quote

from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.writing import relative_path, write_text
from spinefit.files.tables.results import REPORT, Result, count_fractures, overlay_name
from spinefit.measures.prevalence import ANY_LEVEL, Prevalence
from spinefit.report.page import describe_spacing, fill_template, resource, titled_list
from spinefit.results.grades import MeasuredImage
from spinefit.results.rows import ChangeRow
from spinefit.results.tables import StudyTables
from spinefit.studies.pseudonyms import is_from_headers

MOST_EMBEDDED = 50  # with more pictures than this, the page links to them, and so needs its folder
# For each rule, the name of the number that it judges, and its format.
SCORES = {
    "default": ("Collapse index", "z.1%"),
    "genant": ("Loss by plain ratios", "z.1%"),
    "eastell": ("SD under normal", "z.1f"),
    "mccloskey": ("SD under normal", "z.1f"),
}
INCIDENT_CHANGES = ("new", "worsened")


def write_report(
    folder: OutputFolder,
    cases: Sequence[MeasuredImage],
    tables: StudyTables,
    skipped: Sequence[str],
    notes: Sequence[str],
    shown: Collection[str],
) -> None:
    """Stage the page, the least certain image first. shown: the stems whose overlay is up to date."""
    counts = {
        "Images": len(cases),
        "Outlines": len(tables.results),
        "Grade 1 or more": count_fractures(tables.results),
        "Flagged": sum(result.flagged for result in tables.results),
        "Unchecked": sum(result.unchecked for result in tables.results),
    }
    changes: dict[tuple[str, str, str], dict[str, ChangeRow]] = defaultdict(dict)
    incident = []
    for each in tables.changes:
        changes[each.image, each.group, each.visit][each.level] = each
        if each.change in INCIDENT_CHANGES:
            incident.append(f"{each.group}, visit {each.visit}, {each.level}: {_change(each)}")
    lists = {"New and worsened fractures": incident, "Skipped rows": skipped}
    lists |= {"Contradictions": tables.conflicts, "Notes": [*notes, *tables.notes]}
    ranked = sorted(cases, key=lambda case: uncertainty(case.results), reverse=True)
    page = fill_template(
        "page.html",
        findings="".join(_findings(*each, tables.by) for each in headlines(tables)),
        counts="".join(f"<div><dd>{n:,}</dd><dt>{k}</dt></div>" for k, n in counts.items() if n is not None),
        methods=tables.methods and f"<h2>Methods</h2>\n<p>{escape(tables.methods, quote=False)}</p>",
        lists="".join(titled_list(title, lines) for title, lines in lists.items()),
        cards="".join(_card(folder, c, changes[c.row.name, c.row.group, c.row.visit], shown) for c in ranked),
        script=(script := resource("page.js")),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    write_text(folder.staging / REPORT, page)


def uncertainty(results: Sequence[Result]) -> tuple[float, ...]:
    """What orders the page: flags, then the worst expected error for the size of a vertebra, then grades."""
    known = [r for r in results if not isnan(r.expected_error)]
    heights = [r.posterior_height for r in known if r.posterior_height > 0]
    size = sum(heights) / len(heights) if heights else 1
    return (
        sum(result.flagged for result in results),
        max((result.expected_error / size for result in known), default=0),
        max((result.final_grade or 0 for result in results), default=0),
    )


def headlines(tables: StudyTables) -> Iterator[tuple[str, str, str, Sequence[Prevalence]]]:
    """For prevalence and incidence, if any patient counts: a title, the figure, its basis and the rows."""
    titles = "Prevalence at the first visit", "Incidence of new or worsened fractures"
    for title, rows in zip(titles, (tables.prevalence, tables.incidence), strict=True):
        row = next((row for row in rows if row.level == ANY_LEVEL), None)
        if row and row.assessed + row.pending:
            figure = "Not yet known" if isnan(row.percent) else f"{row.percent:.1f}%"
            basis = (
                f"(95% interval {row.low:.1f} to {row.high:.1f}%). "
                f"Fractures in {row.fractured:,} of {row.assessed:,} assessed patients. "
                f"Unchecked among them: {row.unchecked:,}. Pending: {row.pending:,}. "
                f"Otherwise unassessed: {row.unassessed - row.pending:,}."
            )
            doubted = {each.group for each in tables.changes if each.change == "doubtful"}
            if doubted and rows is tables.incidence:
                basis += f" Patients with a visit that is left out as contradictory: {len(doubted):,}."
            yield title, figure, basis, rows


def _findings(title: str, figure: str, basis: str, rows: Sequence[Prevalence], by: str) -> str:
    """A headline, and a table of the levels and the strata with a bar for each interval."""
    whole, *strata = (row for row in rows if row.level == ANY_LEVEL)
    shown = [(row.level, row) for row in rows[: rows.index(whole)]] + [("Any\xa0level", whole)]
    shown += [(f"{by}: {row.stratum or 'not given'}", row) for row in strata]
    widest = max(row.high for _, row in shown if not isnan(row.high))
    lines = ["<tr><th>Level<th>Assessed<th>Fractured<th>Pending<th>Unchecked<th>Share<th>95% interval<th>"]
    for name, row in shown:
        line = f"<tr{' class=total' * (row is whole)}><td>{escape(name)}"
        line += f"<td>{row.assessed:,}<td>{row.fractured:,}<td>{row.pending:,}<td>{row.unchecked:,}"
        if not isnan(row.high):
            share = "" if isnan(row.percent) else f"{row.percent:.1f}%"
            line += (
                f'<td>{share}<td>{row.low:.1f} to {row.high:.1f}%<td><svg aria-hidden="true">'
                f'<line x1="{row.low / widest:.1%}" x2="{row.high / widest:.1%}" y1="50%" y2="50%"/>'
                + f'<circle cx="{row.percent / widest:.1%}" cy="50%" r="4"/>' * bool(share)
                + "</svg>"
            )
        lines.append(line + "<td><td><td>" * isnan(row.high))
    table = "<table>\n" + "\n".join(lines) + "\n</table>"
    return f"<article><h2>{title}</h2>\n<p><b>{figure}</b> {basis}</p>\n{table}</article>\n"


def _card(
    folder: OutputFolder, case: MeasuredImage, changes: Mapping[str, ChangeRow], shown: Collection[str]
) -> str:
    """An image's section. Its data- attributes are what the page's filters go by."""
    results, picture, name = case.results, "", escape(case.row.name)
    if case.row.stem in shown:
        source = link = quote(overlay := overlay_name(case.row.stem), errors="surrogateescape")
        if len(shown) <= MOST_EMBEDDED:
            home = folder.staging if (folder.staging / overlay).exists() else folder.path
            source = f"data:image/jpeg;base64,{b64encode((home / overlay).read_bytes()).decode()}"
        picture = f'<a href="{link}"><img loading="lazy" src="{source}" alt="Outlines on {name}"></a>'
    points_file = relative_path(case.row.points or case.row.image, folder.path).as_posix()
    if is_from_headers(case.row) and points_file.rpartition(".")[0] != case.row.stem:
        points_file = "beside the image"
    grades = [result.final_grade or 0 for result in results if not result.pending]
    counts = {
        "incident": sum(each.change in INCIDENT_CHANGES for each in changes.values()),
        "fractured": sum(map(bool, grades)),
        "flagged": sum(result.flagged for result in results),
        "unchecked": sum(result.unchecked for result in results),
    }
    kinds = [kind for kind, count in counts.items() if count]
    badges = "".join(f' <span class="badge {kind}">{counts[kind]} {kind}</span>' for kind in kinds)
    group, visit = escape(case.row.group), escape(case.row.visit)
    scale = escape(describe_spacing(case.geometry.spacing_mm, case.geometry.spacing_source))
    said = results[0].note if len({result.note for result in results}) == 1 else ""
    about = f"Patient {group}. " * bool(group) + f"Visit {visit}. " * bool(visit)
    about += f"Points: <code>{escape(points_file)}</code>. {scale}"
    about += f" At every level: {escape(said)}." * bool(said)
    return (
        f'<section data-patient="{group or name}" data-grade="{max(grades, default=0)}" '
        f'data-kinds="{" ".join(kinds)}">{picture}<div>\n<h3>{name}{badges}</h3>\n<p>{about}</p>\n'
        f"{_table(results, changes, said) if results else ''}</div></section>\n"
    )


def _table(results: Sequence[Result], changes: Mapping[str, ChangeRow], said: str) -> str:
    """Without the columns that are empty in every row. said: a note that the card has given already."""
    unit, (score, form) = results[0].unit, SCORES[results[0].rule]
    has_middle = any(result.middle_height > 0 for result in results)
    titles = (
        *("Level", "Grade", "Flag, notes", "Change", "State", "Height loss", f"{score} (limit)"),
        f"Ratios: wedge, {'biconcavity, ' * has_middle}crush",
        f"Heights: front, {'middle, ' * has_middle}back ({unit})",
        f"Expected error ({unit})",
    )
    rows = [_cells(result, changes.get(result.level), form, has_middle, said) for result in results]
    used = list(map(any, zip(*rows, strict=True)))
    lines = ["<tr><th>" + "<th>".join(compress(titles, used)).replace("<th>Flag", "<th class=cause>Flag")]
    for result, row in zip(results, rows, strict=True):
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
    state = result.state + f" by {result.reader}" * bool(result.reader)
    ratios = result.wedge_ratio, result.biconcavity_ratio, result.crush_ratio
    heights = result.anterior_height, result.middle_height, result.posterior_height
    score = f"{result.rule_score:{score_form}}\xa0({result.rule_limit:{score_form}})"
    return (
        escape(result.level),
        grade,
        escape("; ".join(filter(None, [result.flag_cause, *notes]))),
        _change(change) if change else "",
        "unchecked" if result.unchecked else escape(state),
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
