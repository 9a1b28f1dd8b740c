"""`spinefit import` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

from spinefit.cli.common import (
    ALL_CORES,
    DetectorSpacing,
    Jobs,
    LayoutFile,
    OutFolder,
    Pts,
    SpacingMm,
    progress_bars,
)
from spinefit.cli.printing import counted, echo_findings
from spinefit.cli.track import Facing
from spinefit.files.options import AnnotationFormat, CoordinateUnit, PtsConvention, ReadingOptions

app = typer.Typer()


@app.command("import")
def import_annotations(
    data: Annotated[
        Path,
        typer.Argument(help="A folder of images and annotations, a manifest, or one file of annotations."),
    ],
    out: OutFolder,
    layout: LayoutFile = None,
    facing: Annotated[
        Facing | None,
        typer.Option(
            case_sensitive=False, help="The side that the patients face.", show_default="by the points' names"
        ),
    ] = None,
    format: Annotated[
        AnnotationFormat | None,
        typer.Option(case_sensitive=False, help="Read only this format.", show_default="each file's own"),
    ] = None,
    unit: Annotated[
        CoordinateUnit | None,
        typer.Option(
            case_sensitive=False, help="The unit of the coordinates.", show_default="each file's own"
        ),
    ] = None,
    pts: Pts = PtsConvention.VXL,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    jobs: Jobs = ALL_CORES,
) -> None:
    """Convert the annotations of another tool.

    It writes a manifest, point files and drawings. The exit status is 2 if any image could not be imported,
    1 for doubts alone, and otherwise 0.
    """
    from spinefit.workflows import importing

    with progress_bars() as progress:
        imported = importing.import_annotations(
            data,
            out,
            layout=layout,
            facing=facing,
            format=format,
            unit=unit,
            options=ReadingOptions(pts, spacing_mm, detector_spacing),
            jobs=jobs,
            progress=progress,
        )
    status = echo_findings(imported.errors, imported.doubts, imported.notes)
    typer.echo(
        f"Imported {counted(imported.n_images, 'image')} into {imported.manifest}. "
        f"Errors: {len(imported.errors)}. Doubts: {len(imported.doubts)}. Look at the drawings in {out}."
    )
    raise typer.Exit(status)


@app.command()
def check(
    data: Annotated[
        Path, typer.Argument(help="A manifest, a folder of images and point files, or an image.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the drawings.")] = Path(
        "spinefit-check"
    ),
    layout: LayoutFile = None,
    pts: Pts = PtsConvention.VXL,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    jobs: Jobs = ALL_CORES,
) -> None:
    """List every problem of a data set, and draw its annotations.

    The exit status is 2 for errors, 1 for doubts alone, and otherwise 0.
    """
    from spinefit.workflows import checking

    with progress_bars() as progress:
        options = ReadingOptions(pts, spacing_mm, detector_spacing)
        checked = checking.check(data, out, layout=layout, options=options, jobs=jobs, progress=progress)
    status = echo_findings(checked.errors, checked.doubts, checked.notes)
    typer.echo(
        f"Images: {checked.n_images}, with points: {checked.n_annotated}. "
        f"Errors: {len(checked.errors)}. Doubts: {len(checked.doubts)}."
    )
    if checked.pictures:
        typer.echo(f"Drawings: {out}")
    raise typer.Exit(status)
