"""Tables, lists and progress bars for the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from typing import TYPE_CHECKING

from typer import Exit, echo

from spinefit.parallel import Progress

if TYPE_CHECKING:
    from spinefit.scores.outlines import Unit
    from spinefit.scores.summary import Summary

SUMMARY_FORMATS = (".0f", ".3f", ".3f", ".1f", ".1f")  # of a Summary's fields
MOST_LINES = 10  # of a list that grows with the study


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def echo_lines(lines: Iterable[str], prefix: str = "", err: bool = False) -> None:
    for line in lines:
        echo(prefix + line, err=err)


def echo_some(prefix: str, lines: Sequence[str], rest: str, err: bool = False) -> None:
    """The first lines of a long list. rest: how to end the line that counts the others."""
    more = [f"{len(lines) - MOST_LINES} more, {rest}"] if len(lines) > MOST_LINES else []
    echo_lines([*lines[:MOST_LINES], *more], f"{prefix}: ", err)


def echo_table(rows: Sequence[Sequence[object]]) -> None:
    """The first column is set left and the others right."""
    cells = [list(map(str, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *values in cells:
        echo("  ".join([name.ljust(first), *map(str.rjust, values, widths)]))


def summary_header(title: str, unit: "Unit") -> list[str]:
    return [title, "cases", f"mean ({unit.name})", "median", f"% over {unit.limit:g}", "% area under CDF"]


def echo_summaries(title: str, summaries: Mapping[str, "Summary"], unit: "Unit") -> None:
    rows = ([name, *map(format, astuple(summary), SUMMARY_FORMATS)] for name, summary in summaries.items())
    echo_table([summary_header(title, unit), *rows])


def exit_if_skipped(skipped: Sequence[str]) -> None:
    """Name the bad rows of a batch, whose status is then 1."""
    echo_lines(skipped, "skipped: ", err=True)
    if skipped:
        raise Exit(1)


def echo_findings(errors: Sequence[str], doubts: Sequence[str], notes: Sequence[str]) -> int:
    """Print a line each. Returns the exit status: 2 for errors, 1 for doubts alone, and otherwise 0."""
    for kind, lines in {"error": errors, "doubt": doubts, "note": notes}.items():
        echo_lines(lines, f"{kind}: ")
    return 2 if errors else 1 if doubts else 0


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A progress callback that draws a bar a label on stderr, with the time left."""
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, bars.TaskID] = {}
    display = bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False)

    def update(label: str, done: int, total: int) -> None:
        if label not in tasks:
            display.start()  # only now, so that an input error stays one line
            tasks[label] = display.add_task(label)
        display.update(tasks[label], completed=done, total=total)

    try:
        yield update
    finally:
        if tasks:
            display.stop()
