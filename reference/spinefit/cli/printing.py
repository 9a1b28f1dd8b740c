"""Tables and lists for the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from spinefit.scores.outlines import Unit
    from spinefit.scores.summary import Summary

SUMMARY_FORMATS = (".0f", ".3f", ".3f", ".1f", ".1f")  # of a Summary's fields
MOST_LINES = 10  # of a list that grows with the study


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def echo_some(prefix: str, lines: Sequence[str], rest: str) -> None:
    """The first lines of a long list. rest: how to end the line that counts the others."""
    for line in lines[:MOST_LINES]:
        typer.echo(f"{prefix}: {line}")
    if len(lines) > MOST_LINES:
        typer.echo(f"{prefix}: {len(lines) - MOST_LINES} more, {rest}")


def echo_table(rows: Sequence[Sequence[object]]) -> None:
    """The first column is set left and the others right."""
    cells = [list(map(str, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *values in cells:
        typer.echo("  ".join([name.ljust(first), *map(str.rjust, values, widths)]))


def summary_header(title: str, unit: "Unit") -> list[str]:
    return [title, "cases", f"mean ({unit.name})", "median", f"% over {unit.limit:g}", "% area under CDF"]


def echo_summaries(title: str, summaries: Mapping[str, "Summary"], unit: "Unit") -> None:
    rows = ([name, *map(format, astuple(summary), SUMMARY_FORMATS)] for name, summary in summaries.items())
    echo_table([summary_header(title, unit), *rows])


def exit_if_skipped(skipped: Sequence[str]) -> None:
    """Name the bad rows of a batch, whose status is then 1."""
    for line in skipped:
        typer.echo(f"skipped: {line}", err=True)
    if skipped:
        raise typer.Exit(1)


def echo_findings(errors: Sequence[str], doubts: Sequence[str], notes: Sequence[str]) -> int:
    """Print a line each. Returns the exit status: 2 for errors, 1 for doubts alone, and otherwise 0."""
    for kind, lines in {"error": errors, "doubt": doubts, "note": notes}.items():
        for line in lines:
            typer.echo(f"{kind}: {line}")
    return 2 if errors else 1 if doubts else 0
