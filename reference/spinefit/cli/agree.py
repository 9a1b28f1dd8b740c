"""`spinefit agree`."""

import json
from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spinefit.cli.common import (
    DetectorSpacing,
    LayoutFile,
    NormalsFile,
    NormalsModel,
    OutFolder,
    Pts,
    RuleName,
    SpacingMm,
    Spans,
    Unchecked,
    progress_bars,
    split_names,
)
from spinefit.cli.printing import echo_summaries, echo_table, exit_if_skipped
from spinefit.files.options import PtsConvention, ReadingOptions

if TYPE_CHECKING:
    from spinefit.measures.agreement import Statistic
    from spinefit.workflows.agreeing import Agreement

app = typer.Typer()


@app.command()
def agree(
    first: Annotated[Path, typer.Argument(metavar="A", help="A study or manifest with one reader's points.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another reader's, or the fits.csv of `fit`.")],
    out: OutFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    skip_flagged: Annotated[
        bool, typer.Option("--skip-flagged", help="Leave out the vertebrae that either reading flags.")
    ] = False,
    unchecked: Unchecked = False,
    model: NormalsModel = None,
    normals: NormalsFile = None,
    rule: RuleName = None,
    span: Spans = None,
    layout: LayoutFile = None,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    pts: Pts = PtsConvention.VXL,
) -> None:
    """Compare two readings of the same images.

    It gives point errors, the ICC and Bland-Altman limits of each measure, and kappa for grades.
    """
    from spinefit.measures.morphometry import checked_rule
    from spinefit.workflows import agreeing

    with progress_bars() as progress:
        result = agreeing.agree(
            first,
            second,
            out,
            model=model,
            normals=normals,
            rule=checked_rule(rule) if rule else None,
            spans=split_names(span),
            unchecked=unchecked,
            skip_flagged=skip_flagged,
            layout=layout,
            options=ReadingOptions(pts, spacing_mm, detector_spacing),
            progress=progress,
        )
    if as_json:
        # JSON has no NaN, so what the data do not define is null.
        typer.echo(json.dumps(json.loads(json.dumps(_plain(result)), parse_constant=lambda _: None)))
    else:
        _echo_agreement(result, skip_flagged)
    exit_if_skipped(result.skipped)


def _echo_agreement(result: "Agreement", skip_flagged: bool) -> None:
    echo_summaries("point error", result.point_errors, result.unit)
    if result.measures:
        typer.echo()
        rows = (
            [
                f"{name} ({result.units[name]})" if result.units[name] else name,
                (each := by_level["all"]).pairs,
                _with_interval(each.icc),
                f"{each.bias.value:z.3f}",
                "" if isnan(each.sd) else f"{each.lower_limit:z.3f} to {each.upper_limit:z.3f}",
            ]
            for name, by_level in result.measures.items()
        )
        echo_table([["B less A", "pairs", "ICC (95% CI)", "bias", "limits of agreement"], *rows])
    for comparison, agreement in result.grades.items():
        typer.echo()
        kappas = (
            [classes, agreement.pairs, _with_interval(kappa)] for classes, kappa in agreement.kappas.items()
        )
        echo_table([[comparison, "pairs", "kappa (95% CI)"], *kappas])
    typer.echo()
    for note in result.notes:
        typer.echo(note)
    if result.n_flagged:
        fate = "left out" if skip_flagged else "included"
        typer.echo(f"Flagged vertebrae, which are {fate}: {result.n_flagged}.")
    typer.echo(f"Images: {result.n_images}, patients: {result.n_patients}. Wrote {result.folder}.")


def _with_interval(estimate: "Statistic") -> str:
    if isnan(estimate.value):
        return "undefined"
    return f"{estimate.value:z.3f}" + (
        "" if isnan(estimate.low) else f" ({estimate.low:z.2f} to {estimate.high:z.2f})"
    )


def _plain(result: "Agreement") -> dict[str, Any]:
    def overall_and_by_level(split: Any) -> dict[str, Any]:
        return asdict(split["all"]) | {
            "by_level": {name: asdict(each) for name, each in split.items() if name != "all"}
        }

    return {
        "images": result.n_images,
        "patients": result.n_patients,
        "flagged": result.n_flagged,
        "unchecked": result.n_unchecked,
        "point_error": {"unit": result.unit.name, "limit": result.unit.limit}
        | overall_and_by_level(result.point_errors),
        "measures": {
            name: {"unit": result.units[name]} | overall_and_by_level(split)
            for name, split in result.measures.items()
        },
        "grades": {name: {"pairs": each.pairs} | asdict(each) for name, each in result.grades.items()},
        "skipped": result.skipped,
        "notes": result.notes,
    }
