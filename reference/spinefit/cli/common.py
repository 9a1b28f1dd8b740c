"""The options that several commands share, and the progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from spinefit.files.options import PtsConvention
from spinefit.parallel import Progress, available_cores

ALL_CORES = available_cores()

Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="Processes to use.", show_default="all cores")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="The same seed gives the same result.")
]
Pts = Annotated[
    PtsConvention,
    typer.Option(
        "--pts",
        case_sensitive=False,
        help="How your .pts files count: pixels from 0 (vxl), pixels from 1 (ibug) or mm (bonefinder).",
    ),
]
DetectorSpacing = Annotated[
    bool,
    typer.Option("--detector-spacing", help="Use DICOM's spacing at the detector, which overstates anatomy."),
]
FromHeaders = Annotated[
    bool,
    typer.Option("--from-headers", help="Take a folder's patients and visits from DICOM, under pseudonyms."),
]
LayoutFile = Annotated[
    Path | None,
    typer.Option(
        "--layout",
        metavar="FILE",
        help="A layout file, or a scheme and its levels such as four-corner:T4-L4 or six-point:L1-L5.",
        show_default="layout.toml beside the data",
    ),
]
NormalsModel = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="MODEL", help="Grade against its normals.", show_default="the study's, or NHANES"
    ),
]
NormalsFile = Annotated[
    Path | None,
    typer.Option("--normals", metavar="FILE", help="Grade against the normals of these outlines, or NHANES."),
]
RuleName = Annotated[
    str | None,
    typer.Option("--rule", metavar="RULE", help="The grading rule: default, genant, eastell or mccloskey."),
]
Spans = Annotated[
    list[str] | None,
    typer.Option("--span", metavar="L1-L5,...", help="Also measure the angles between these levels."),
]


Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN,...", help="Carry these columns of the manifest into patients.csv."),
]
By = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Split prevalence and incidence by this column of the manifest."),
]
Unchecked = Annotated[
    bool, typer.Option("--unchecked", help="Count predictions that no one has checked too.")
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


def split_names(given: list[str] | None) -> list[str] | None:
    """None if the option is not given, so that a study keeps its own. An empty one clears that."""
    return given and [name.strip() for option in given for name in option.split(",") if name.strip()]
