"""One loop over settings, repeats and folds, which resumes if it is interrupted."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spinefit import __version__
from spinefit.arguments import checks_arguments
from spinefit.arrays import Ints
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import digest_of, file_digest
from spinefit.files.tables.results import FitAssessment
from spinefit.measures.morphometry import measure_vertebrae
from spinefit.parallel import Progress, no_progress, workers
from spinefit.scores.folds import assign_folds
from spinefit.spine.examples import Examples, with_clicks
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.presets import choose_settings
from spinefit.spine.settings import Settings
from spinefit.spine.training import train_model
from spinefit.studies.annotated import Annotated, load_annotated
from spinefit.workflows.evaluating import Evaluation, score_fits
from spinefit.workflows.experiment_outputs import (
    Run,
    read_run,
    reserve_outputs,
    write_errors,
    write_figure,
    write_run,
    write_summary,
)
from spinefit.workflows.experiments import Variant, for_training, searching_with, variants_of
from spinefit.workflows.screening import select_for_training
from spinefit.workflows.training import configured, to_examples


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


@dataclass(frozen=True)
class _PlannedRun:
    """A run: one variant on one fold of one repeat. Runs with equal `training` share a model."""

    variant: Variant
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
    selection = select_for_training(
        load_annotated(data, Path(layout) if layout else None, options), unchecked
    )
    annotated = selection.annotated
    examples = to_examples(annotated)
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
    plans = list(_plans(variants, bases, repeats, out, causes))
    with open_folder(out, [*annotated.inputs, config_file]) as folder:
        reserve_outputs(folder, experiment)
        pending = [plan for plan in plans if not plan.path.exists()]
        with workers(jobs, executor) as pool:
            for done, _ in enumerate(_run(pending, examples, fold_of, levels, seed, pool, progress), 1):
                progress("Runs", done, len(pending))

        runs = {
            v.name: [_gather(plans, v, repeat, annotated, fold_of) for repeat in range(repeats)]
            for v in variants
        }
        scored = {
            name: [score_fits(annotated, run.points, run.assessments) for run in own]
            for name, own in runs.items()
        }
        write_errors(folder.staging, annotated, fold_of, runs, scored)
        write_summary(folder.staging, scored)
        drawn = write_figure(folder.staging, experiment, annotated, variants, scored)
    notes = (*selection.omissions, *selection.notes, *folder.notes)
    figure = drawn and out / drawn.name
    return CrossValidation(out, scored, len(plans), len(plans) - len(pending), figure, notes)


def _digest(annotated: Annotated) -> str:
    arrays = annotated.points, annotated.centres, annotated.unfractured
    images = [*map(file_digest, annotated.images.paths)], annotated.images.geometries
    return digest_of(
        images, [array.tobytes() for array in arrays if array is not None], annotated.groups, annotated.layout
    )


def _plans(
    variants: Sequence[Variant], bases: Sequence[Settings], repeats: int, out: Path, causes: object
) -> Iterator[_PlannedRun]:
    for repeat in range(repeats):
        for fold, base in enumerate(bases):
            varied = [variant.apply(base) for variant in variants]
            covariances = any(stage.voting != "unit" for settings in varied for stage in settings.stages)
            for variant, settings in zip(variants, varied, strict=True):
                training = for_training(settings, covariances) if len(variants) > 1 else settings
                # Named by all that decides its content, so that other data or settings never resume from it.
                path = out / "runs" / f"{digest_of(causes, repeat, fold, settings)}.json"
                yield _PlannedRun(variant, repeat, fold, settings, training, path)


def _run(
    plans: Sequence[_PlannedRun],
    examples: Examples,
    fold_of: Ints,
    levels: Sequence[str] | None,
    seed: int,
    executor: Executor | None,
    progress: Progress,
) -> Iterator[None]:
    """Train each model once, and store its runs. Yields after each."""
    by_model: dict[tuple[int, int, Settings], list[_PlannedRun]] = {}
    for plan in plans:
        by_model.setdefault((plan.repeat, plan.fold, plan.training), []).append(plan)
    for (repeat, fold, training), sharing in by_model.items():
        seen, unseen = (examples.subset(np.flatnonzero(rows)) for rows in (fold_of != fold, fold_of == fold))
        model = train_model(seen, training, levels, seed + repeat, executor, progress)
        if examples.layout.is_spine:
            unseen = with_clicks(unseen, training.click_error, seed)
        for plan in sharing:
            write_run(plan.path, _fit_all(searching_with(model, plan.settings), unseen))
            yield
        del model  # or two would be in memory while the next one trains


def _fit_all(model: SpineModel, examples: Examples) -> Run:
    points, assessments = [], []
    spacings = np.full(len(examples), np.nan) if examples.spacings_mm is None else examples.spacings_mm
    for index, (image, spacing) in enumerate(zip(examples.images, spacings.tolist(), strict=True)):
        centres = None if examples.centres is None else examples.centres[index]
        fitted = fit_image(model, image, centres, spacing if spacing > 0 else None)
        flagged = [level.name for level in fitted.levels if level.flagged]
        measured = measure_vertebrae(fitted.points, model.layout, model.normal_ratios, flagged=flagged)
        grades = {name: vertebra.grade for name, vertebra in zip(model.layout.names, measured, strict=True)}
        assessed = {
            f.name: FitAssessment(f.cause, f.expected_error, f.search_ms, grades[f.name])
            for f in fitted.levels
        }
        points.append(fitted.points)
        assessments.append([assessed.get(name) for name in model.layout.names])
    return Run(np.array(points), assessments)


def _gather(
    plans: Sequence[_PlannedRun], variant: Variant, repeat: int, annotated: Annotated, fold_of: Ints
) -> Run:
    """The fits of all folds, in the manifest's order."""
    points = np.full_like(annotated.points, np.nan)
    assessments = np.full((len(points), len(annotated.layout.names)), None)
    for plan in plans:
        if plan.variant is variant and plan.repeat == repeat:
            run = read_run(plan.path)
            points[fold_of == plan.fold], assessments[fold_of == plan.fold] = run.points, run.assessments
    return Run(points, assessments.tolist())
