"""`spinefit review`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from spinefit.cli.common import (
    ALL_CORES,
    DetectorSpacing,
    FromHeaders,
    LayoutFile,
    OutFolder,
    Pts,
    SpacingMm,
    progress_bars,
)
from spinefit.cli.printing import exit_if_skipped
from spinefit.cli.track import Fps, Stretch
from spinefit.cli.train import Config
from spinefit.files.options import PtsConvention, ReadingOptions

app = typer.Typer()


@app.command()
def review(
    data: Annotated[Path, typer.Argument(help="A manifest, a folder of images or of fits, or a clip.")],
    out: OutFolder,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="The model to fit with.",
            show_default="the built-in one, and then one trained as you go",
        ),
    ] = None,
    layout: LayoutFile = None,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Who decides, for the record.")] = "",
    clip: Annotated[bool, typer.Option("--clip", help="The folder holds the frames of one clip.")] = False,
    frames: Stretch = None,
    fps: Fps = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help="The port; 0 takes a free one.",
            show_default="the study's own",
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    preset: Annotated[
        str, typer.Option(metavar="default|fast|paper", help="The settings to train with.")
    ] = "default",
    config: Config = None,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    from_headers: FromHeaders = False,
    pts: Pts = PtsConvention.VXL,
    jobs: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="Processes to train with.", show_default="all cores but one"),
    ] = max(ALL_CORES - 1, 1),
) -> None:
    """Place, correct and accept outlines in your browser.

    It needs no annotations and no model. Every edit is saved at once; the same command goes on from there.
    """
    from spinefit.reviewing import running

    def announce(address: str) -> None:
        typer.echo(address)
        typer.echo(
            f"Open that address. Edits are saved to {out}. To stop, finish there or press Ctrl-C.", err=True
        )

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the tables are finished too
    with progress_bars() as progress:
        result = running.review(
            data,
            out,
            model=model,
            layout=layout,
            reader=reader,
            clip=clip,
            frames=frames,
            fps=fps,
            port=port,
            browser=browser,
            on_ready=announce,
            preset=preset,
            config=config,
            options=ReadingOptions(pts, spacing_mm, detector_spacing, from_headers),
            jobs=jobs,
            progress=progress,
        )
    for note in result.notes:
        typer.echo(note)
    if result.n_checked is not None:
        typer.echo(f"Images checked: {result.n_checked} of {result.n_images}.")
        if result.n_checked + len(result.skipped) < result.n_images:
            typer.echo("The others are still to be checked. Run the same command to go on.")
    if result.n_images:
        typer.echo(f"Your work is in {result.folder}.")
    if result.problem:
        typer.echo(f"error: {result.problem}", err=True)
        raise typer.Exit(2)
    exit_if_skipped(result.skipped)
