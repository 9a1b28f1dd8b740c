"""From a manifest of annotated images to a model file, and what such a file holds."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.arrays import short_repr
from spinefit.errors import prefix_errors
from spinefit.files.models.archives import format_version, is_model
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import load_model, save_model
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import reserve_file
from spinefit.files.text import read_toml
from spinefit.parallel import Progress, no_progress, workers
from spinefit.spine.examples import with_simulated
from spinefit.spine.model import SpineModel
from spinefit.spine.presets import choose_settings
from spinefit.spine.settings import Settings, with_overrides
from spinefit.spine.simulated import simulate_like
from spinefit.spine.training import train_model
from spinefit.studies.annotated import explaining_omissions, load_annotated, select_for_training
from spinefit.workflows.traces import staged_trace


@dataclass(frozen=True)
class TrainingResult:
    """model.held_back has the error on patients that were held back, beside that of the start.

    doubts: a line for each annotation that was left out as doubtful. n_unchecked: the predicted vertebrae
    that were left out. notes: both of those, and what else it helps to know, a sentence each.
    """

    path: Path
    model: SpineModel
    n_without_points: int
    doubts: tuple[str, ...] = ()
    n_unchecked: int = 0
    notes: tuple[str, ...] = ()

    __repr__ = short_repr


@checks_arguments
def train(
    data: Path | str,
    out: Path | str,
    *,
    preset: str = "default",
    config: Path | str | None = None,
    layout: Path | str | None = None,
    levels: Sequence[str] | None = None,
    unchecked: bool = False,
    simulate: bool = True,
    seed: int = 0,
    trace: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> TrainingResult:
    """Write the model `out`, whole or not at all. Its bytes do not depend on `jobs` or the executor.

    data: a manifest, or a folder of images and point files. config: a TOML file of settings to change.
    unchecked: also learn from predicted vertebrae that no one has accepted or corrected.
    simulate: add simulated radiographs, if the images are few and of that kind. `paper` never does.
    trace: a folder for steps of the training, as cases that `verify` can run.
    """
    data, out, config_file = Path(data), Path(out), Path(config) if config else None
    annotated = load_annotated(data, Path(layout) if layout else None, options)
    reserve_file(out, [*annotated.inputs, config_file], "a model", is_model)
    notes: list[str] = []
    with staged_trace(trace, notes) as traces:
        with workers(jobs, executor, preload=train_model.__module__) as pool:
            selection = select_for_training(annotated, unchecked)
            examples = selection.examples
            with explaining_omissions(selection):
                settings = configured(choose_settings(preset, examples), config_file)
                with prefix_errors(data):
                    added = None
                    if simulate:
                        added = simulate_like(
                            examples, settings, load_model(BUILTIN_MODEL), seed, pool, progress
                        )
                    everything = with_simulated(examples, added)
                    if added:
                        settings = configured(choose_settings(preset, everything), config_file)
                        notes.append(f"{len(added)} simulated radiographs were added to these few images.")
                    model = train_model(examples, settings, levels, seed, pool, progress, added)
        save_model(out, model)
        if traces:
            from spinefit.conformance.tracing import write_training  # loads every operation

            write_training(traces, everything, model, progress)
    if not levels and (unseen := [name for name in model.layout.names if name not in model.levels]):
        notes.append(f"Not learnt, since too few images show them: {', '.join(unseen)}.")
    n_bare = len(annotated.study.rows) - len(annotated.cases)
    said = (*selection.notes, *notes)
    return TrainingResult(out, model, n_bare, selection.doubts, selection.n_unchecked, said)


def configured(settings: Settings, config: Path | None) -> Settings:
    overrides = read_toml(config) if config else {}
    with prefix_errors(config):
        return with_overrides(settings, overrides)


@dataclass(frozen=True)
class Description:
    path: Path
    n_bytes: int
    format_version: int
    model: SpineModel


@checks_arguments
def info(model: Path | str | None = None) -> Description:
    """Describe a model file, or else the built-in model."""
    path = Path(model or BUILTIN_MODEL)
    loaded = load_model(path)
    return Description(path, path.stat().st_size, format_version(path), loaded)
