"""From annotated images to a model."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Integral

import numpy as np

from spinefit.arguments import checked_type
from spinefit.errors import InputError
from spinefit.measures.morphometry import normal_ratios
from spinefit.measures.normals import FEWEST_FOR_NORMALS
from spinefit.parallel import Progress, TaskQueue, no_progress
from spinefit.scores.folds import assign_folds
from spinefit.spine.confidence.holdout import run_holdout
from spinefit.spine.coverage import covered_by
from spinefit.spine.detection.training import build_chain
from spinefit.spine.examples import (
    MIN_IMAGES,
    Examples,
    faces_other_way,
    facing_one_way,
    with_checked_images,
    with_clicks,
    with_simulated,
)
from spinefit.spine.learning import learn, shape_examples
from spinefit.spine.model import SpineModel
from spinefit.spine.presets import choose_settings
from spinefit.spine.settings import Settings, checked_settings

HELD_BACK_SHARE = 4  # one patient in this many


def train_model(
    examples: Examples,
    settings: Settings | None = None,
    levels: Sequence[str] | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress = no_progress,
    simulated: Examples | None = None,
) -> SpineModel:
    """Learn to outline vertebrae from annotated images.

    settings: from `choose_settings`. Without them, those of the `default` preset.
    levels: the names of the vertebrae to fit. Without them, all that three images or more show.
    seed: the same seed gives the same model, with or without an executor.
    executor: where to run the work, such as `spinefit.parallel.workers(2)` gives. Without one it runs here.
    progress: is called with a label, the steps done and the steps in all.
    simulated: more images to learn from, as `simulate_like` makes them. No error is measured on these.

    Raises `InputError` for a wrong argument, or if too few images show the levels.

    >>> import spinefit
    >>> from spinefit.phantom.dxa import dxa_layout, make_dxa
    >>> scans = [make_dxa(seed=0, index=index, levels=("L1", "L2")) for index in range(4)]
    >>> layout = dxa_layout(("L1", "L2"))
    >>> examples = spinefit.Examples([scan.image for scan in scans], [scan.points for scan in scans], layout)
    >>> small = {"find_spine": False, "calibrate": False, "stage": {"n_trees": 1, "n_samples": 100}}
    >>> spinefit.train_model(examples, spinefit.choose_settings("fast", examples, small)).levels
    ('L1', 'L2')
    """
    examples = with_checked_images(checked_type(examples, Examples, "examples"))
    settings = choose_settings("default", examples) if settings is None else checked_settings(settings)
    if not isinstance(seed, Integral):
        raise InputError(f"the seed must be a whole number, not {seed!r}")
    seed = int(seed)
    if examples.layout.n_points < 2:
        raise InputError("a model needs at least 2 points")
    for row, level in np.argwhere(examples.layout.radii(examples.points) == 0):
        raise InputError(
            f"annotated image {row + 1}: all points of {examples.layout.names[level]} lie in one place"
        )
    chosen = _choose_levels(with_simulated(examples, simulated), settings, levels)
    faces_both_ways = bool(faces_other_way(examples).any())
    examples = with_clicks(facing_one_way(examples), settings.click_error, seed)
    simulated = simulated and with_clicks(simulated, settings.click_error, seed)
    everything = with_simulated(examples, simulated)
    if not settings.calibrate:
        return _as_of(examples, learn(everything, len(examples), settings, chosen, seed, executor, progress))

    def holdout_progress(label: str, done: int, total: int) -> None:
        progress(f"{label} for the holdout", done, total)

    seen, unseen, tried = _hold_back(examples, simulated, settings, chosen, seed)
    first = learn(
        seen, len(examples) - len(unseen), _for_holdout(settings), tried, seed, executor, holdout_progress
    )
    with TaskQueue(executor) as queue:  # the holdout's fits run while the whole model is learnt
        calibrated = run_holdout(first, unseen, faces_both_ways, queue)
        model = learn(everything, len(examples), settings, chosen, seed, executor, progress)
        holdout = calibrated()
    return replace(_as_of(examples, model), calibration=holdout.calibration, held_back=holdout.score)


def _as_of(real: Examples, model: SpineModel) -> SpineModel:
    """The model, counting only the real images, and with their framing and normals where they suffice.

    The framing helps to name the levels. Simulated vertebrae have other proportions, which hide fractures.
    """
    if FEWEST_FOR_NORMALS <= len(real) < model.n_images:
        ratios = normal_ratios(real.points, real.layout, real.unfractured)
        if (np.isnan(ratios) <= np.isnan(model.normal_ratios)).all():
            model = replace(model, normal_ratios=ratios)
    if model.chain and model.n_images > len(real):
        own = build_chain(real, np.array([image.shape[::-1] for image in real.images], float))
        if own.levels == model.chain.levels:
            model = replace(model, chain=replace(model.chain, place=own.place, framing=own.framing))
    return replace(model, n_images=len(real))


def _for_holdout(settings: Settings) -> Settings:
    """Forests with half the samples fit nearly as well, and so make the calibration a little cautious."""
    stages = (
        replace(
            stage,
            n_samples=min(stage.n_samples, max(stage.n_samples // 2, 2000)),
            n_poses=-(-stage.n_poses // 2),
        )
        for stage in settings.stages
    )
    return replace(settings, stages=tuple(stages), find_spine=False)


def _choose_levels(examples: Examples, settings: Settings, levels: Sequence[str] | None) -> list[int]:
    names = examples.layout.names
    if isinstance(levels, str) or not (levels is None or np.iterable(levels)):
        raise InputError(f"levels must be a list of names, not {levels!r}")
    levels = [] if levels is None else [str(name) for name in levels]
    for name in sorted(set(levels) - set(names)):
        raise InputError(f"there is no level {name!r}; the layout has {', '.join(names)}")
    wanted = [level for level, name in enumerate(names) if not levels or name in levels]
    counts = {level: _n_shapes(examples, level, settings) for level in wanted}
    chosen = [level for level, count in counts.items() if count >= MIN_IMAGES]
    if not chosen or (levels and len(chosen) < len(counts)):
        level = max(counts.keys() - chosen, key=counts.__getitem__)
        covered = covered_by(level, examples.layout, settings)
        needed = ", ".join(names[v] for v in covered) if examples.layout.is_spine else "points"
        raise InputError(
            f"too few training images: {counts[level]} have {needed}, and a model needs {MIN_IMAGES}"
        )
    return chosen


def _n_shapes(examples: Examples, level: int, settings: Settings) -> int:
    """How many images a level's shape model can learn from."""
    covered = covered_by(level, examples.layout, settings)
    return len(shape_examples(examples, level, settings).rows_with(covered))


def _hold_back(
    examples: Examples, simulated: Examples | None, settings: Settings, levels: list[int], seed: int
) -> tuple[Examples, Examples, list[int]]:
    """Patients to learn from, patients to try on, and the levels that both have."""
    patients = range(len(examples)) if examples.groups is None else examples.groups
    if len(set(patients)) > 1:
        folds = assign_folds(patients, min(HELD_BACK_SHARE, len(set(patients))), seed)
        for fold in range(folds.max() + 1)[::-1]:
            seen, unseen = (examples.subset(np.flatnonzero(side)) for side in (folds != fold, folds == fold))
            seen = with_simulated(seen, simulated)
            learnt = (level for level in levels if _n_shapes(seen, level, settings) > 1)
            if tried := [level for level in learnt if len(unseen.rows_with([level]))]:
                return seen, unseen, tried
    raise InputError("too few patients to hold any back: add more, or set calibrate = false in --config")
