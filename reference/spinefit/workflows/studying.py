"""`spinefit study`: one loop over settings, repeats and folds, which resumes if it is interrupted."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, fields, replace
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spinefit import __version__
from spinefit.arguments import checks_arguments
from spinefit.arrays import Bools, Floats, Ints
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import file_fingerprint
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import add_to_entry, digest_of, file_digest
from spinefit.files.outputs.writing import write_bytes, write_csv, write_text
from spinefit.files.text import first_line, read_text
from spinefit.measures.morphometry import measure_vertebrae
from spinefit.parallel import Progress, no_progress, workers
from spinefit.scores.folds import assign_folds
from spinefit.scores.summary import Summary, mean_and_deviation
from spinefit.spine.examples import Examples, with_clicks
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.presets import choose_settings
from spinefit.spine.settings import Settings
from spinefit.spine.training import train_model
from spinefit.studies.annotated import Annotated, load_annotated, select_for_training
from spinefit.workflows.evaluating import Evaluation, Fits, case_names, no_fits, score_fits
from spinefit.workflows.experiments import (
    Variant,
    describe_changes,
    for_training,
    searching_with,
    variants_of,
)
from spinefit.workflows.training import configured

SUMMARY, ERRORS = "summary.csv", "errors.csv"
ERROR_COLUMNS = ("variant", "repeat", "fold", "image", "level", "status", "error", "unit", "flagged", "grade")

Scored = Mapping[str, Sequence[Evaluation]]  # by variant, one a repeat


@dataclass(frozen=True)
class CrossValidation:
    """evaluations: for each variant's name, one a repeat, over all folds. figure: None without `plot`.

    notes: what was left out or kept, a sentence each.
    """

    folder: Path
    evaluations: Mapping[str, Sequence[Evaluation]]
    n_runs: int
    n_resumed: int
    figure: Path | None
    notes: tuple[str, ...] = ()


class _Run(NamedTuple):
    """One variant on one fold of one repeat. Runs with equal `training` share a model. path: of its fits."""

    variant: str
    repeat: int
    fold: int
    settings: Settings
    training: Settings
    path: Path


@checks_arguments
def study(
    experiment: str,
    data: Path | str,
    out: Path | str,
    *,
    preset: str | None = None,
    config: Path | str | None = None,
    layout: Path | str | None = None,
    levels: Sequence[str] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    stage: int = 0,
    folds: int = 4,
    first_fold_only: bool = False,
    repeats: int = 1,
    unchecked: bool = False,
    seed: int = 0,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> CrossValidation:
    """Write summary.csv, errors.csv and <experiment>.png to `out`.

    experiment: crossval, sweep, votes or constraint. preset: by default, `paper` for all but crossval.
    vary, stage: a sweep's values by setting, and its stage, from 1; 0 for the last.
    Repeats keep the folds, and train with seed, seed + 1 and so on. unchecked: as for `train`.
    """
    data, out, config_file = Path(data), Path(out), Path(config) if config else None
    annotated = load_annotated(data, Path(layout) if layout else None, options)
    annotated = select_for_training(annotated, unchecked)
    examples = annotated.examples
    fold_of = assign_folds(examples.groups or range(len(examples)), folds, seed)

    def base_settings(fold: int) -> Settings:
        """From the fold's training images alone. Only crossval reports flags, so only it calibrates."""
        name = preset or ("default" if experiment == "crossval" else "paper")
        chosen = choose_settings(name, examples.subset(np.flatnonzero(fold_of != fold)))
        chosen = replace(chosen, find_spine=False, calibrate=chosen.calibrate and experiment == "crossval")
        return configured(chosen, config_file)

    bases = [base_settings(fold) for fold in range(1 if first_fold_only else folds)]
    variants = variants_of(experiment, bases[0], vary, stage)
    causes = (__version__, _digest(annotated), fold_of.tolist(), sorted(levels or ()), seed)
    runs = list(_plan_runs(variants, bases, repeats, out, causes))
    with open_folder(out, [*annotated.inputs, config_file]) as folder:
        folder.reserve_table(SUMMARY, key=("variant", "split", "subset"))
        folder.reserve_table(ERRORS, key=("image", "level", "variant", "repeat"))
        folder.reserve([figure_name := f"{experiment}.png"])
        pending = [run for run in runs if not run.path.exists()]
        with workers(jobs, executor) as pool:
            train = partial(train_model, levels=levels, executor=pool, progress=progress)
            for done, _ in enumerate(_carry_out(pending, examples, fold_of, seed, train), 1):
                progress("Runs", done, len(pending))

        scored: dict[str, list[Evaluation]] = {variant.name: [] for variant in variants}
        errors: list[list[object]] = []
        for name, repeat in product(scored, range(repeats)):
            fits = _read_fits([r for r in runs if (r.variant, r.repeat) == (name, repeat)], examples, fold_of)
            scored[name].append(evaluation := score_fits(annotated, fits))
            errors += ([name, repeat, *row] for row in _error_rows(annotated, fold_of, fits, evaluation))
        write_csv(folder.staging / ERRORS, ERROR_COLUMNS, errors)
        subjects = {case.row.name: file_fingerprint(case.row.image) for case in annotated.cases}
        add_to_entry(folder.staging / ERRORS, subjects=subjects)
        _write_summary(folder.staging / SUMMARY, scored)
        if figure := out / figure_name if find_spec("matplotlib") else None:
            write_bytes(folder.staging / figure_name, _draw_figure(experiment, annotated, variants, scored))
    notes = (*annotated.notes, *folder.notes)
    return CrossValidation(out, scored, len(runs), len(runs) - len(pending), figure, notes)


def _digest(annotated: Annotated) -> str:
    examples, images = annotated.examples, [(file_digest(c.row.image), c.geometry) for c in annotated.cases]
    arrays = (each for each in (examples.points, examples.centres, examples.unfractured) if each is not None)
    return digest_of(images, [each.tobytes() for each in arrays], examples.groups, examples.layout)


def _plan_runs(
    variants: Sequence[Variant], bases: Sequence[Settings], repeats: int, out: Path, causes: object
) -> Iterator[_Run]:
    for repeat, (fold, base) in product(range(repeats), enumerate(bases)):
        varied = {variant.name: variant.apply(base) for variant in variants}
        covariances = any(stage.voting != "unit" for each in varied.values() for stage in each.stages)
        for name, settings in varied.items():
            training = for_training(settings, covariances) if len(variants) > 1 else settings
            # Named by all that decides its content, so that other data or settings never resume from it.
            path = out / "runs" / f"{digest_of(causes, repeat, fold, settings)}.json"
            yield _Run(name, repeat, fold, settings, training, path)


def _carry_out(
    runs: Sequence[_Run], examples: Examples, fold_of: Ints, seed: int, train: Callable[..., SpineModel]
) -> Iterator[None]:
    """Train each model once, and store the fits of its runs. Yields after each."""
    by_model = defaultdict(list)
    for run in runs:
        by_model[run.repeat, run.fold, run.training].append(run)
    for (repeat, fold, training), sharing in by_model.items():
        seen, unseen = (examples.subset(np.flatnonzero(rows)) for rows in (fold_of != fold, fold_of == fold))
        model = train(seen, training, seed=seed + repeat)
        if examples.layout.is_spine:
            unseen = with_clicks(unseen, training.click_error, seed)
        for run in sharing:
            _write_fits(run.path, searching_with(model, run.settings), unseen)
            yield
        del model  # or two would be in memory while the next one trains


def _write_fits(path: Path, model: SpineModel, examples: Examples) -> None:
    fits, layout = no_fits(examples), model.layout
    for index, image in enumerate(examples.images):
        centres = None if examples.centres is None else examples.centres[index]
        fitted = fit_image(model, image, centres, float(examples.spacings()[index]))
        flagged = [level.name for level in fitted.levels if level.flagged]
        measured = measure_vertebrae(fitted.points, layout, model.normal_ratios, flagged=flagged)
        fits.points[index], fits.grades[index] = fitted.points, [each.grade for each in measured]
        for level in fitted.levels:
            fits.flagged[index, layout.names.index(level.name)] = level.flagged
    write_text(path, json.dumps([each.tolist() for each in fits]))


def _read_fits(runs: Sequence[_Run], examples: Examples, fold_of: Ints) -> Fits:
    """The fits of all these folds, in the manifest's order."""
    fits = no_fits(examples)
    for run in runs:
        try:
            for whole, part in zip(fits, json.loads(read_text(run.path)), strict=True):
                whole[fold_of == run.fold] = part
        except (ValueError, TypeError) as error:
            cause = first_line(error)
            raise InputError(f"{run.path}: a damaged run; delete it to run it again ({cause})") from None
    return fits


def subsets(repeats: Sequence[Evaluation]) -> dict[tuple[str, str], list[Summary]]:
    """The summaries of each repeat, by the kind of subset and its name."""
    found = defaultdict(list)
    for scored in repeats:
        splits = {"level": scored.by_level, "status": scored.by_status, "flag": scored.by_flag}
        for kind, split in {"all": {"all": scored.overall}, **splits}.items():
            for name, summary in split.items():
                found[kind, name].append(summary)
    return found


def over_repeats(summaries: Sequence[Summary]) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each of a Summary's fields."""
    return mean_and_deviation(np.array([astuple(summary) for summary in summaries]))


def _write_summary(path: Path, scored: Scored) -> None:
    statistics = [field.name + suffix for field in fields(Summary) for suffix in ("", "_sd")]
    rows = (
        [name, *subset, len(summaries), repeats[0].unit.name, *np.column_stack(over_repeats(summaries)).flat]
        for name, repeats in scored.items()
        for subset, summaries in subsets(repeats).items()
    )
    write_csv(path, ["variant", "split", "subset", "repeats", "unit", *statistics], rows)


def _error_rows(
    annotated: Annotated, fold_of: Ints, fits: Fits, scored: Evaluation
) -> Iterator[list[object]]:
    levels = case_names(layout := annotated.study.layout)
    for image, case in np.argwhere(~np.isnan(scored.errors)).tolist():
        place, error = (image, case * layout.is_spine), (scored.errors[image, case], scored.unit.name)
        where = fold_of[image], annotated.cases[image].row.name, levels[case], annotated.statuses[place]
        yield [*where, *error, fits.flagged[place] == 1, fits.grades[place]]


def _draw_figure(experiment: str, annotated: Annotated, variants: Sequence[Variant], scored: Scored) -> bytes:
    from spinefit.report.figures import draw_cdfs, draw_sweep

    first = scored[variants[0].name]
    unit = first[0].unit
    if experiment == "sweep":
        return draw_sweep(*_sweep_curves(variants, scored), unit)
    if experiment == "crossval":
        levels, statuses = np.array(case_names(annotated.study.layout)), annotated.statuses
        panels = {
            "By level": {name: _errors(first, levels == name) for name in first[0].by_level},
            "By status": {name: _errors(first, statuses == name) for name in first[0].by_status},
        }
        return draw_cdfs({title: curves for title, curves in panels.items() if curves}, unit)
    return draw_cdfs({"": {name: _errors(repeats) for name, repeats in scored.items()}}, unit)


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
