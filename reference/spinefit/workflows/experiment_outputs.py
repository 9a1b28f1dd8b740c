"""The files of a cross-validation: its finished runs, which let it resume, its tables and its figure."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import file_fingerprint
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import write_bytes, write_csv, write_text
from spinefit.files.tables.results import FitAssessment
from spinefit.files.text import first_line, read_text
from spinefit.scores.summary import Summary, mean_and_deviation
from spinefit.studies.annotated import Annotated
from spinefit.workflows.evaluating import Evaluation, case_names
from spinefit.workflows.experiments import Variant, describe_changes

SUMMARY, ERRORS = "summary.csv", "errors.csv"

Scored = Mapping[str, Sequence[Evaluation]]  # by variant, one a repeat


@dataclass(frozen=True)
class Run:
    """One fold's fits. points: (images, n, 2). assessments: (images, vertebrae); None if not fitted."""

    points: Floats
    assessments: Sequence[Sequence[FitAssessment | None]]


def write_run(path: Path, run: Run) -> None:
    assessments = [[assessment and asdict(assessment) for assessment in row] for row in run.assessments]
    write_text(path, json.dumps({"points": run.points.tolist(), "verdicts": assessments}))


def read_run(path: Path) -> Run:
    try:
        stored = json.loads(read_text(path))
        assessments = [
            [assessment and FitAssessment(**assessment) for assessment in row] for row in stored["verdicts"]
        ]
        return Run(np.array(stored["points"], float), assessments)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path}: a damaged run; delete it to run it again ({first_line(error)})") from None


def figure_path(out: Path, experiment: str) -> Path:
    return out / f"{experiment}.png"


def reserve_outputs(folder: OutputFolder, experiment: str) -> None:
    folder.reserve_table(SUMMARY, key=("variant", "split", "subset"))
    folder.reserve_table(ERRORS, key=("image", "level", "variant", "repeat"))
    folder.reserve([figure_path(folder.path, experiment).name])


def subsets(repeats: Sequence[Evaluation]) -> dict[tuple[str, str], list[Summary]]:
    """The summaries of each repeat, by the kind of subset and its name."""
    found: dict[tuple[str, str], list[Summary]] = {}
    for scored in repeats:
        splits = {
            "all": {"all": scored.overall},
            "level": scored.by_level,
            "status": scored.by_status,
            "flag": scored.by_flag,
        }
        for kind, split in splits.items():
            for name, summary in split.items():
                found.setdefault((kind, name), []).append(summary)
    return found


def over_repeats(summaries: Sequence[Summary]) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each of a Summary's fields."""
    return mean_and_deviation(np.array([astuple(summary) for summary in summaries]))


def write_summary(out: Path, scored: Scored) -> None:
    statistics = [field.name + suffix for field in fields(Summary) for suffix in ("", "_sd")]
    rows = (
        [name, *subset, len(summaries), repeats[0].unit.name, *np.column_stack(over_repeats(summaries)).flat]
        for name, repeats in scored.items()
        for subset, summaries in subsets(repeats).items()
    )
    write_csv(out / SUMMARY, ["variant", "split", "subset", "repeats", "unit", *statistics], rows)


def write_errors(
    out: Path, annotated: Annotated, fold_of: Ints, runs: Mapping[str, Sequence[Run]], scored: Scored
) -> None:
    levels = case_names(annotated.layout)

    def rows(run: Run, evaluation: Evaluation) -> Iterator[list[object]]:
        for image, case in np.argwhere(~np.isnan(evaluation.errors)).tolist():
            vertebra = case if annotated.layout.is_spine else 0
            assessed = run.assessments[image][vertebra] or FitAssessment()
            status = annotated.statuses[image][vertebra]
            where = [fold_of[image], annotated.rows[image].name, levels[case], status]
            yield [
                *where,
                evaluation.errors[image, case],
                evaluation.unit.name,
                bool(assessed.cause),
                assessed.grade,
            ]

    write_csv(
        out / ERRORS,
        ["variant", "repeat", "fold", "image", "level", "status", "error", "unit", "flagged", "grade"],
        (
            [name, repeat, *row]
            for name in runs
            for repeat, pair in enumerate(zip(runs[name], scored[name], strict=True))
            for row in rows(*pair)
        ),
    )
    add_to_entry(out / ERRORS, subjects={row.name: file_fingerprint(row.image) for row in annotated.rows})


def write_figure(
    out: Path, experiment: str, annotated: Annotated, variants: Sequence[Variant], scored: Scored
) -> Path | None:
    if not find_spec("matplotlib"):
        return None
    from spinefit.report.figures import draw_cdfs, draw_sweep

    first = scored[variants[0].name]
    unit = first[0].unit
    if experiment == "sweep":
        picture = draw_sweep(*_sweep_curves(variants, scored), unit)
    elif experiment == "crossval":
        levels, statuses = np.array(case_names(annotated.layout)), np.array(annotated.statuses)
        panels = {
            "By level": {name: _errors(first, levels == name) for name in first[0].by_level},
            "By status": {name: _errors(first, statuses == name) for name in first[0].by_status},
        }
        picture = draw_cdfs({title: curves for title, curves in panels.items() if curves}, unit)
    else:
        picture = draw_cdfs({"": {name: _errors(repeats) for name, repeats in scored.items()}}, unit)
    write_bytes(figure_path(out, experiment), picture)
    return figure_path(out, experiment)


def _errors(repeats: Sequence[Evaluation], chosen: Bools | bool = True) -> list[Floats]:
    return [scored.errors[chosen & ~np.isnan(scored.errors)] for scored in repeats]


def _sweep_curves(variants: Sequence[Variant], scored: Scored) -> tuple[str, list[str], dict[str, Floats]]:
    """The first setting runs across, with a line for each combination of the others."""
    across = next(iter(variants[0].changes))
    lines: dict[str, list[list[float]]] = {}
    for variant in variants:
        others = describe_changes({key: value for key, value in variant.changes.items() if key != across})
        areas = [evaluation.overall.percent_area_under_cdf for evaluation in scored[variant.name]]
        lines.setdefault(others or across, []).append(areas)
    values = dict.fromkeys(str(variant.changes[across]) for variant in variants)
    return across, list(values), {label: np.transpose(areas) for label, areas in lines.items()}
