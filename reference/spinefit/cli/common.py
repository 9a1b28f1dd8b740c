"""Options and the progress bar that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from spinefit.parallel import Progress, available_cores

ALL_CORES = available_cores()

Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="Processes to use.", show_default="all cores")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="The same seed gives the same result.")
]


def _spacing(text: str) -> float | tuple[float, ...]:
    try:
        first, *others = map(float, text.lower().split("x", 1))
    except ValueError:
        raise typer.BadParameter("give a number such as 0.5, or two such as 0.53x0.5") from None
    return (first, *others) if others else first


SpacingMm = Annotated[
    Any,  # typer takes no union
    typer.Option(
        parser=_spacing, metavar="MM", help="The size of a pixel, in mm; ACROSSxDOWN if not square."
    ),
]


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
