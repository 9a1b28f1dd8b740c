"""`spinefit fit`, `measure` and `accept`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spinefit.cli.common import (
    ALL_CORES,
    By,
    DetectorSpacing,
    FromHeaders,
    Jobs,
    Keep,
    LayoutFile,
    NormalsFile,
    NormalsModel,
    OutFolder,
    Pts,
    RuleName,
    SpacingMm,
    Spans,
    progress_bars,
    split_names,
)
from spinefit.cli.printing import MOST_LINES, counted, echo_some, exit_if_skipped
from spinefit.cli.track import Facing
from spinefit.cli.train import Levels, split_levels
from spinefit.errors import InputError
from spinefit.files.options import PtsConvention, ReadingOptions

if TYPE_CHECKING:
    from spinefit.results.tables import StudyTables
    from spinefit.workflows.fitting import Fitting
    from spinefit.workflows.measuring import Measuring

app = typer.Typer()

Pictures = Annotated[bool, typer.Option(help="Write an overlay of each image, and report.html.")]


@app.command()
def fit(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[MODEL] DATA",
            help="DATA is a manifest, a folder of images or an image. MODEL is one that `train` wrote; "
            "without it, the study's own or else the built-in one is used.",
        ),
    ],
    out: OutFolder,
    centres: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Clicks: a CSV of image, level, x, y, or one image's centres."),
    ] = None,
    fill: Annotated[
        bool | None,
        typer.Option(help="Fit every level in view. The clicks, even one, only name the levels."),
    ] = None,
    facing: Annotated[
        Facing | None,
        typer.Option(case_sensitive=False, help="The side that the patients face.", show_default="as found"),
    ] = None,
    labelme: Annotated[
        bool, typer.Option("--labelme", help="Also write <stem>.json, to correct in labelme.")
    ] = False,
    pictures: Pictures = True,
    keep: Keep = None,
    by: By = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each step as a case for `verify --cases DIR`.")
    ] = None,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    from_headers: FromHeaders = False,
    pts: Pts = PtsConvention.VXL,
    jobs: Jobs = ALL_CORES,
) -> None:
    """Outline new images, and add them to a study.

    A bad row is named and skipped, and the exit status is then 1.
    """
    from spinefit.studies.notes import some_of
    from spinefit.workflows import fitting

    if len(paths) > 2:
        raise InputError("give one manifest, folder or image, with or without a model before it")
    with progress_bars() as progress:
        result = fitting.fit(
            paths[0] if len(paths) == 2 else None,
            paths[-1],
            out,
            centres=centres,
            fill=fill,
            facing=facing,
            labelme=labelme,
            pictures=pictures,
            keep=split_names(keep),
            by=by,
            trace=trace,
            options=ReadingOptions(pts, spacing_mm, detector_spacing, from_headers),
            jobs=jobs,
            progress=progress,
        )
    if result.kept:
        typer.echo(
            "Kept the outlines that someone has worked on, and measured them in place of a new fit: "
            f"{some_of([str(path) for path in result.kept])}."
        )
    for note in result.notes:
        typer.echo(note)
    echo_cases("Fitted", result, result.report)
    _exit_if_wrong(result.tables, result.skipped)


@app.command()
def measure(
    data: Annotated[Path, typer.Argument(help="A manifest with points, or a study.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to write to.", show_default="the study itself"),
    ] = None,
    model: NormalsModel = None,
    normals: NormalsFile = None,
    rule: RuleName = None,
    span: Spans = None,
    keep: Keep = None,
    by: By = None,
    layout: LayoutFile = None,
    pictures: Pictures = True,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    from_headers: FromHeaders = False,
    pts: Pts = PtsConvention.VXL,
    jobs: Jobs = ALL_CORES,
) -> None:
    """Measure and grade outlines that you already have.

    It writes tables of vertebrae, joints and patients, and needs no images. For research, not diagnosis.
    """
    from spinefit.measures.morphometry import checked_rule
    from spinefit.workflows import measuring

    with progress_bars() as progress:
        options = ReadingOptions(pts, spacing_mm, detector_spacing, from_headers)
        result = measuring.measure(
            data,
            out,
            model,
            normals=normals,
            rule=checked_rule(rule) if rule else None,
            spans=split_names(span),
            keep=split_names(keep),
            by=by,
            layout=layout,
            pictures=pictures,
            options=options,
            jobs=jobs,
            progress=progress,
        )
    if result.n_without_points:
        typer.echo(f"Rows left out for having no points: {result.n_without_points}.")
    for note in result.notes:
        typer.echo(note)
    echo_cases("Measured", result, result.report)
    _exit_if_wrong(result.tables, result.skipped)


def _exit_if_wrong(tables: "StudyTables", skipped: Sequence[str]) -> None:
    """Name the rows that are bad or that contradict each other, for which the exit status is 1."""
    for line in tables.notes[:MOST_LINES]:
        typer.echo(f"note: {line}", err=True)
    if tables.notes:
        typer.echo(
            f"note: patients.csv lists all {len(tables.notes)} of these. "
            "If the images are of different times, give the manifest a visit column.",
            err=True,
        )
    for line in tables.conflicts[:MOST_LINES]:
        typer.echo(f"conflict: {line}", err=True)
    if len(tables.conflicts) > MOST_LINES:
        typer.echo(f"conflict: {len(tables.conflicts) - MOST_LINES} more, which patients.csv lists", err=True)
    exit_if_skipped(skipped)
    if tables.conflicts:
        raise typer.Exit(1)


def echo_cases(verb: str, done: "Fitting | Measuring", report: Path | None) -> None:
    from spinefit.files.tables.results import count_fractures
    from spinefit.results.report import headlines

    results = [result for case in done.cases for result in case.results]
    flagged = [result for result in results if result.flagged]
    levels_by_doubt = defaultdict(list)
    for result in flagged:
        levels_by_doubt[result.image, result.flag_cause].append(result.level)
    lines = [f"{image}, {' '.join(levels)}: {cause}" for (image, cause), levels in levels_by_doubt.items()]
    echo_some("flagged", lines, "which results.csv lists")
    counts = f"Outlines: {len(results)}, flagged: {len(flagged)}"
    if (n_fractures := count_fractures(results)) is not None:
        counts += f", grade 1 or more and not flagged: {n_fractures}"
    typer.echo(f"{verb} {counted(len(done.cases), 'image')} into {done.folder}. {counts}.")
    if n_unchecked := sum(result.unchecked for result in results):
        typer.echo(f"Outlines that no one has checked: {n_unchecked}.")
    for title, figure, basis, _ in headlines(done.tables):
        typer.echo(f"{title}: {figure} {basis}")
    if report:
        typer.echo(f"Open {report} to see them, least certain first.")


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
