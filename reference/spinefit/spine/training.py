"""From annotated images to a model."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from spinefit import random
from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.measures.morphometry import normal_ratios
from spinefit.parallel import Progress, no_progress
from spinefit.spine.coverage import alike, covered_by, in_view, owner_of
from spinefit.spine.examples import Examples
from spinefit.spine.lessons import Lesson, plan_lesson, teach
from spinefit.spine.model import SpineModel
from spinefit.spine.settings import Settings
from spinefit.spine.shapes import build_level, rows_with, shapes_of, upright_mean

MIN_IMAGES = 3
REFERENCE_LEVEL = "L2"  # the level whose frame is w_frame wide, as in the paper


def train_model(
    examples: Examples,
    settings: Settings,
    levels: Sequence[str] | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> SpineModel:
    """A model of the named levels, or of all. It does not depend on the executor."""
    chosen = _choose_levels(examples, settings, levels)
    examples = _with_clicks(examples, settings.click_error, seed)
    return _learn(examples, settings, chosen, seed, executor, progress)


def _choose_levels(examples: Examples, settings: Settings, levels: Sequence[str] | None) -> list[int]:
    names = examples.layout.names
    for name in sorted(set(levels or ()) - set(names)):
        raise InputError(f"there is no level {name!r}; the layout has {', '.join(names)}")
    chosen = [level for level, name in enumerate(names) if not levels or name in levels]
    for level in chosen:
        covered = covered_by(level, examples.layout, settings)
        if (count := len(rows_with(examples, covered))) < MIN_IMAGES:
            needed = ", ".join(names[v] for v in covered) if examples.layout.is_spine else "points"
            raise InputError(
                f"too few training images: {count} have {needed}, and a model needs {MIN_IMAGES}"
            )
    return chosen


def _with_clicks(examples: Examples, click_error: float, seed: int) -> Examples:
    """Where clicks are missing, take the true centres with Gaussian error."""
    centres = examples.layout.centres(examples.points)
    gaps = np.ma.masked_invalid(np.linalg.norm(np.diff(centres, axis=1), axis=2)).mean(axis=1).filled(0)
    noise = random.normal(random.derive(seed, random.Purpose.CLICKS), np.arange(centres.size))
    derived = centres + click_error * gaps[:, None, None] * noise.reshape(centres.shape)
    given = derived if examples.centres is None else examples.centres
    return replace(examples, centres=np.where(np.isfinite(given), given, derived))


def _learn(
    examples: Examples,
    settings: Settings,
    levels: list[int],
    seed: int,
    executor: Executor | None,
    progress: Progress,
) -> SpineModel:
    layout = examples.layout
    sizes = np.array([image.shape[::-1] for image in examples.images], float)
    level_models = {level: build_level(examples, sizes, level, settings) for level in levels}
    viewed = (
        {v for model in level_models.values() for v in model.covered} if settings.share_forests else levels
    )
    owners = sorted({owner_of(level, layout, settings) for level in viewed})
    lessons = [lesson for owner in owners for lesson in _plan(examples, owner, settings, seed)]
    voters = teach(lessons, examples.images, seed, executor, progress)
    ratios = normal_ratios(examples.points, layout, examples.unfractured)
    return SpineModel(layout, settings, seed, len(examples), level_models, voters, ratios)


def _plan(examples: Examples, owner: int, settings: Settings, seed: int) -> Iterator[Lesson]:
    """A lesson a stage, on the owner's own outlines or on all that share its forests."""
    own = in_view(owner, examples.layout, settings)
    runs = alike(own, examples.layout) if settings.share_forests else [own]
    shapes = np.concatenate([shapes_of(examples, run) for run in runs])
    rows = np.concatenate([rows_with(examples, run) for run in runs])
    mean = upright_mean(shapes, examples.layout.part(own))
    size = (1 if settings.share_forests else relative_height(examples, owner)) / np.ptp(mean[:, 0])
    for index, stage in enumerate(settings.stages):
        yield plan_lesson((owner, index), stage, mean * stage.w_frame * size, shapes, rows, seed)


def relative_height(examples: Examples, level: int) -> float:
    """A level's median unfractured height over that of L2 or, without an L2, of the middle level."""
    layout = examples.layout
    if not layout.is_spine:
        return 1.0

    def height(level: int) -> float:
        heights: Floats = layout.vertebrae[level].heights(examples.points).mean(axis=1)
        known = np.isfinite(heights)
        sound = known if examples.unfractured is None else known & examples.unfractured[:, level]
        return float(np.median(heights[sound if sound.any() else known]))

    seen = np.flatnonzero(layout.present(examples.points).any(axis=0)).tolist()
    named = [v for v in seen if layout.names[v] == REFERENCE_LEVEL]
    return height(level) / height(named[0] if named else seen[len(seen) // 2])
