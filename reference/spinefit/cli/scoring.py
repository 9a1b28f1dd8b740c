"""The commands that compare outlines: `agree`, `evaluate` and `study`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from typer import Argument, echo

import spinefit
from spinefit.cli import options
from spinefit.cli.options import flag, option, run
from spinefit.cli.printing import (
    SUMMARY_FORMATS,
    echo_lines,
    echo_summaries,
    echo_table,
    exit_if_skipped,
    summary_header,
)
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.options import PtsConvention

if TYPE_CHECKING:
    from spinefit.measures.agreement import Statistic
    from spinefit.workflows.agreeing import Agreement
    from spinefit.workflows.evaluating import Evaluation


Experiment = Literal["crossval", "sweep", "votes", "constraint"]


def agree(
    first: Path = Argument(metavar="A", help="A study or manifest with one reader's points."),
    second: Path = Argument(metavar="B", help="Another reader's, or the fits.csv of `fit`."),
    out: Path = options.OUT_FOLDER,
    as_json: bool = options.AS_JSON,
    skip_flagged: bool = flag("--skip-flagged", "Leave out the vertebrae that either reading flags."),
    unchecked: bool = options.UNCHECKED,
    model: Path | None = options.NORMALS_MODEL,
    normals: Path | None = options.NORMALS_FILE,
    rule: str | None = options.RULE_NAME,
    spans: list[str] | None = options.SPANS,
    layout: Path | None = options.LAYOUT_FILE,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    pts: PtsConvention = options.PTS,
) -> None:
    """Compare two readings of the same images.

    It gives point errors, the ICC and Bland-Altman limits of each measure, and kappa for grades.
    """
    result = run(spinefit.agree, locals())
    if as_json:
        # JSON has no NaN, so what the data do not define is null.
        echo(json.dumps(json.loads(json.dumps(_plain_agreement(result)), parse_constant=lambda _: None)))
    else:
        _echo_agreement(result, skip_flagged)
    exit_if_skipped(result.skipped)


def _echo_agreement(result: "Agreement", skip_flagged: bool) -> None:
    echo_summaries("point error", result.point_errors, result.unit)
    if result.measures:
        echo()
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
        echo()
        kappas = (
            [classes, agreement.pairs, _with_interval(kappa)] for classes, kappa in agreement.kappas.items()
        )
        echo_table([[comparison, "pairs", "kappa (95% CI)"], *kappas])
    echo()
    echo_lines(result.notes)
    if result.n_flagged:
        fate = "left out" if skip_flagged else "included"
        echo(f"Flagged vertebrae, which are {fate}: {result.n_flagged}.")
    echo(f"Images: {result.n_images}, patients: {result.n_patients}. Wrote {result.folder}.")


def _with_interval(estimate: "Statistic") -> str:
    if isnan(estimate.value):
        return "undefined"
    return f"{estimate.value:z.3f}" + (
        "" if isnan(estimate.low) else f" ({estimate.low:z.2f} to {estimate.high:z.2f})"
    )


def _plain_agreement(result: "Agreement") -> dict[str, Any]:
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


def evaluate(
    data: Path = Argument(help="A manifest with the true points."),
    fits: Path = Argument(help="A folder of fits, such as `fit` writes, or a manifest."),
    as_json: bool = options.AS_JSON,
    unchecked: bool = options.UNCHECKED,
    layout: Path | None = options.LAYOUT_FILE,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    pts: PtsConvention = options.PTS,
) -> None:
    """Score fits against annotations, by level and by status.

    Errors are point-to-curve, or point-to-point for four corners or no layout.
    """
    result = run(spinefit.evaluate, locals())
    if as_json:
        echo(json.dumps(_plain_evaluation(result), allow_nan=False))
    else:
        echo_evaluation(result)
    exit_if_skipped(result.skipped)


def echo_evaluation(result: "Evaluation") -> None:
    echo_summaries("level", {**result.by_level, "all": result.overall}, result.unit)
    for title, summaries in {"status": result.by_status, "flag": result.by_flag}.items():
        if summaries:
            echo()
            echo_summaries(title, summaries, result.unit)
    echo_grades(result.grades)
    if result.n_not_fitted:
        echo(f"\nAnnotated but not fitted, and so not scored: {result.n_not_fitted}.")
    if result.notes:
        echo("\n".join(["", *result.notes]))


def echo_grades(grades: Mapping[str, Sequence[int]]) -> None:
    if grades:
        echo()
        header = ["status", *(f"graded {grade}" for grade in range(4))]
        echo_table([header, *([status, *counts] for status, counts in grades.items())])


def _plain_evaluation(result: "Evaluation") -> dict[str, Any]:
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


def study(
    experiment: Experiment = Argument(metavar="EXPERIMENT", help="What to compare."),
    data: Path = options.ANNOTATED_DATA,
    out: Path = options.OUT_FOLDER,
    preset: str | None = option(
        "The settings to start from.", "default|fast|paper", shown="default for crossval, else paper"
    ),
    config: Path | None = options.CONFIG,
    layout: Path | None = options.LAYOUT_FILE,
    levels: str | None = options.LEVELS,
    vary: list[str] | None = option(
        "A setting to sweep, and its values. Repeat it for a grid.",
        "NAME=A,B",
        shown="w_frame and w_patch, around the preset's",
    ),
    stage: int = option("The stage to sweep, from 1.", "N", 0, min=0, shown="the last"),
    folds: int = option("Parts to split the patients into.", "N", 4, min=2),
    first_fold_only: bool = flag("--first-fold-only", "Test on one part, not on each in turn."),
    repeats: int = option("Trainings with different seeds.", "N", 1, min=1, max=1000),
    unchecked: bool = options.LEARN_UNCHECKED,
    seed: int = options.SEED,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    pts: PtsConvention = options.PTS,
    jobs: int = options.JOBS,
) -> None:
    """Run one of the RFRV-CLM paper's experiments on your data.

    crossval: errors by level and status (Table 1, Fig. 5). sweep: settings (Fig. 2). constraint: the last
    stage's shape constraint on and off (Fig. 3). votes: voting styles (Fig. 4). Run it again to resume.
    """
    result = run(spinefit.study, locals(), vary=dict(map(_setting_and_values, vary or ())))
    from spinefit.workflows import studying

    echo_lines(result.notes)
    first = next(iter(result.evaluations.values()))
    if experiment == "crossval":
        rows = {name: summaries for (_, name), summaries in studying.subsets(first).items()}
    else:
        rows = {name: [scored.overall for scored in own] for name, own in result.evaluations.items()}
    cells = ([name, *_cells(*studying.over_repeats(own))] for name, own in rows.items())
    echo_table([summary_header("", first[0].unit), *cells])
    if experiment == "crossval" and repeats == 1:
        echo_grades(first[0].grades)
    echo(f"\nRuns: {result.n_runs}, of which resumed: {result.n_resumed}. Wrote tables to {result.folder}.")
    if result.figure:
        echo(f"Wrote {result.figure}.")
    else:
        echo(f"Skipped: {MissingExtraError('the figure', 'plot')}", err=True)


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
