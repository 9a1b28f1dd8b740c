"""`spinefit accept`."""

from pathlib import Path
from typing import Annotated

import typer

from spinefit.cli.common import progress_bars
from spinefit.cli.printing import echo_some, exit_if_skipped
from spinefit.cli.reading import LayoutFile, Pts
from spinefit.cli.train import Levels, split_levels
from spinefit.files.options import PtsConvention, ReadingOptions

app = typer.Typer()


@app.command()
def accept(
    data: Annotated[list[Path], typer.Argument(help="Points files, or one study, manifest or folder.")],
    levels: Levels = None,
    flagged: Annotated[bool, typer.Option("--flagged", help="Accept the flagged outlines too.")] = False,
    unreadable: Annotated[
        bool, typer.Option("--unreadable", help="Mark the vertebrae as unreadable instead.")
    ] = False,
    grade: Annotated[
        int | None, typer.Option(min=0, max=3, metavar="0..3", help="Record your own grade of the vertebrae.")
    ] = None,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Who decided, for the record.")] = "",
    layout: LayoutFile = None,
    pts: Pts = PtsConvention.VXL,
) -> None:
    """Record that you have checked outlines.

    `train` then learns from them. The decision is saved in each points file. No point is changed.
    """
    from spinefit.workflows import accepting

    with progress_bars() as progress:
        result = accepting.accept(
            data,
            levels=split_levels(levels),
            flagged=flagged,
            unreadable=unreadable,
            grade=grade,
            reader=reader,
            layout=layout,
            options=ReadingOptions(pts),
            progress=progress,
        )
    echo_some("still flagged", result.still_flagged, "which `spinefit review` shows first")
    state = "unreadable" if unreadable else "accepted" if grade is None else f"grade {grade}"
    typer.echo(f"Outlines that are now {state}: {result.n_changed}. Files changed: {len(result.files)}.")
    if result.still_flagged:
        typer.echo("Correct the flagged outlines" + ", or accept them with --flagged" * (not flagged) + ".")
    for note in result.notes:
        typer.echo(note)
    for study in result.studies:
        typer.echo(f"The tables of {study} are up to date.")
    exit_if_skipped(result.skipped)
