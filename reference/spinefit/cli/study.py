"""`spinefit evaluate` and `study`, which score fits against annotations."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from spinefit.cli.common import (
    ALL_CORES,
    DetectorSpacing,
    Jobs,
    LayoutFile,
    OutFolder,
    Pts,
    Seed,
    SpacingMm,
    Unchecked,
    progress_bars,
)
from spinefit.cli.printing import SUMMARY_FORMATS, echo_summaries, echo_table, exit_if_skipped, summary_header
from spinefit.cli.train import AnnotatedData, Config, LearnUnchecked, Levels, split_levels
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.options import PtsConvention, ReadingOptions

if TYPE_CHECKING:
    from spinefit.workflows.evaluating import Evaluation

app = typer.Typer()

Experiment = Literal["crossval", "sweep", "votes", "constraint"]


@app.command()
def evaluate(
    data: Annotated[Path, typer.Argument(help="A manifest with the true points.")],
    fits: Annotated[Path, typer.Argument(help="A folder of fits, such as `fit` writes, or a manifest.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    unchecked: Unchecked = False,
    layout: LayoutFile = None,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    pts: Pts = PtsConvention.VXL,
) -> None:
    """Score fits against annotations, by level and by status.

    Errors are point-to-curve, or point-to-point for four corners or no layout.
    """
    from spinefit.workflows import evaluating

    options = ReadingOptions(pts, spacing_mm, detector_spacing)
    result = evaluating.evaluate(data, fits, unchecked=unchecked, layout=layout, options=options)
    if as_json:
        typer.echo(json.dumps(_plain(result), allow_nan=False))
    else:
        echo_evaluation(result)
    exit_if_skipped(result.skipped)


def echo_evaluation(result: "Evaluation") -> None:
    echo_summaries("level", {**result.by_level, "all": result.overall}, result.unit)
    for title, summaries in {"status": result.by_status, "flag": result.by_flag}.items():
        if summaries:
            typer.echo()
            echo_summaries(title, summaries, result.unit)
    echo_grades(result.grades)
    if result.n_not_fitted:
        typer.echo(f"\nAnnotated but not fitted, and so not scored: {result.n_not_fitted}.")
    if result.notes:
        typer.echo("\n".join(["", *result.notes]))


def echo_grades(grades: Mapping[str, Sequence[int]]) -> None:
    if grades:
        typer.echo()
        header = ["status", *(f"graded {grade}" for grade in range(4))]
        echo_table([header, *([status, *counts] for status, counts in grades.items())])


def _plain(result: "Evaluation") -> dict[str, Any]:
    splits = {"by_level": result.by_level, "by_status": result.by_status, "by_flag": result.by_flag}
    return {
        "unit": result.unit.name,
        "limit": result.unit.limit,
        **asdict(result.overall),
        **{key: {name: asdict(summary) for name, summary in split.items()} for key, split in splits.items()},
        "grades": result.grades,
        "not_fitted": result.n_not_fitted,
        "unchecked": result.n_unchecked,
        "unreadable": result.n_unreadable,
        "skipped": result.skipped,
        "notes": result.notes,
    }


@app.command()
def study(
    experiment: Annotated[Experiment, typer.Argument(metavar="EXPERIMENT", help="What to compare.")],
    data: AnnotatedData,
    out: OutFolder,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="default|fast|paper",
            help="The settings to start from.",
            show_default="default for crossval, else paper",
        ),
    ] = None,
    config: Config = None,
    layout: LayoutFile = None,
    levels: Levels = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B",
            help="A setting to sweep, and its values. Repeat it for a grid.",
            show_default="w_frame and w_patch, around the preset's",
        ),
    ] = None,
    stage: Annotated[
        int, typer.Option(min=0, metavar="N", help="The stage to sweep, from 1.", show_default="the last")
    ] = 0,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="Parts to split the patients into.")] = 4,
    first_fold_only: Annotated[
        bool, typer.Option("--first-fold-only", help="Test on one part, not on each in turn.")
    ] = False,
    repeats: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Trainings with different seeds.")
    ] = 1,
    unchecked: LearnUnchecked = False,
    seed: Seed = 0,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    pts: Pts = PtsConvention.VXL,
    jobs: Jobs = ALL_CORES,
) -> None:
    """Run one of the RFRV-CLM paper's experiments on your data.

    crossval: errors by level and status (Table 1, Fig. 5). sweep: settings (Fig. 2). constraint: the last
    stage's shape constraint on and off (Fig. 3). votes: voting styles (Fig. 4). Run it again to resume.
    """
    from spinefit.workflows import studying

    with progress_bars() as progress:
        result = studying.study(
            experiment,
            data,
            out,
            preset=preset,
            config=config,
            layout=layout,
            levels=split_levels(levels),
            vary=dict(map(_setting_and_values, vary or ())),
            stage=stage,
            folds=folds,
            first_fold_only=first_fold_only,
            repeats=repeats,
            unchecked=unchecked,
            seed=seed,
            options=ReadingOptions(pts, spacing_mm, detector_spacing),
            jobs=jobs,
            progress=progress,
        )
    for note in result.notes:
        typer.echo(note)
    first = next(iter(result.evaluations.values()))
    if experiment == "crossval":
        rows = {name: summaries for (_, name), summaries in studying.subsets(first).items()}
    else:
        rows = {name: [scored.overall for scored in own] for name, own in result.evaluations.items()}
    cells = ([name, *_cells(*studying.over_repeats(own))] for name, own in rows.items())
    echo_table([summary_header("", first[0].unit), *cells])
    if experiment == "crossval" and repeats == 1:
        echo_grades(first[0].grades)
    typer.echo(
        f"\nRuns: {result.n_runs}, of which resumed: {result.n_resumed}. Wrote tables to {result.folder}."
    )
    if result.figure:
        typer.echo(f"Wrote {result.figure}.")
    else:
        typer.echo(f"Skipped: {MissingExtraError('the figure', 'plot')}", err=True)


def _setting_and_values(text: str) -> tuple[str, list[Any]]:
    name, _, values = text.partition("=")
    if not values:
        raise InputError(f"--vary takes a setting and its values, as in w_frame=80,110, not {text!r}")
    return name.strip(), [_value(word.strip()) for word in values.split(",")]


def _value(word: str) -> Any:
    """A number, true, false or a plain word."""
    try:
        return json.loads(word)
    except ValueError:
        return word


def _cells(means: Iterable[float], deviations: Iterable[float]) -> list[str]:
    return [
        format(mean, form) + (f" ± {deviation:{form}}" if deviation > 0 else "")
        for mean, deviation, form in zip(means, deviations, SUMMARY_FORMATS, strict=True)
    ]
