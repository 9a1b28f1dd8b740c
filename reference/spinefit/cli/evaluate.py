"""`spinefit evaluate`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spinefit.cli.common import DetectorSpacing, LayoutFile, Pts, SpacingMm, Unchecked
from spinefit.cli.printing import echo_summaries, echo_table, exit_if_skipped
from spinefit.files.options import PtsConvention, ReadingOptions

if TYPE_CHECKING:
    from spinefit.workflows.evaluating import Evaluation

app = typer.Typer()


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
