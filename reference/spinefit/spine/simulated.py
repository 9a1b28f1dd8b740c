"""Simulated radiographs to learn from: for the built-in model, and beside a user's first checked images."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.errors import InputError
from spinefit.layout import Layout
from spinefit.parallel import Progress, no_progress, run_tasks
from spinefit.phantom.column import NAMES
from spinefit.phantom.radiograph import LEVELS, make_radiograph, radiograph_layout
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.examples import Examples
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.presets import choose_settings
from spinefit.spine.settings import Settings
from spinefit.spine.training import train_model

N_ADDED = 40  # simulated images, for up to FEWEST_IMAGES real ones; twice as many real ones get half
FEWEST_IMAGES = 10
FRACTURE_RATE = 0.25  # in those; they are there chiefly to show fractures
MOST_IMAGES = 40  # a study with more gains nothing from them
MOST_COMPARED = 10  # of a study's images, with the built-in model's fits
LARGEST_MISS = 0.15  # in radii: if those fits usually miss by more, the images are of another kind
FAR_BETTER = 0.75  # if the study's own images alone bring the miss down to this share, it needs no others
QUICK = {"find_spine": False, "calibrate": False, "stage": {"n_samples": 2000}}


def simulate_examples(
    count: int,
    seed: int,
    executor: Executor | None = None,
    progress: Progress = no_progress,
    **options: object,
) -> Examples:
    """The first patients of a cohort, in `radiograph_layout`. options: those of `make_radiograph`."""
    films = []
    for film in run_tasks(partial(make_radiograph, **options), ((seed, k) for k in range(count)), executor):  # type: ignore[arg-type]
        films.append(film)
        progress("Simulating radiographs", len(films), count)
    return Examples(
        [film.image for film in films],
        np.array([film.points for film in films]),
        radiograph_layout(),
        unfractured=np.array([film.status for film in films]) == "normal",
        spacings_mm=np.array([film.spacing_mm for film in films]),
    )


def simulate_like(
    examples: Examples,
    settings: Settings,
    builtin: SpineModel,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Examples | None:
    """Simulated images with the examples' layout, facing and polarity, or None if they would not help.

    They help our method on a small study of four or six points a vertebra, if the built-in model suits it.
    """
    layout = examples.layout
    shared = [level for level, name in enumerate(layout.names) if name in LEVELS]
    rows = np.flatnonzero(layout.present(examples.points)[:, shared].sum(axis=1) > 1)[: 2 * MOST_COMPARED : 2]
    is_dense = any(len(v.outline) != len(v.upper + v.lower) for v in layout.vertebrae)
    if len(examples) > MOST_IMAGES or not settings.share_forests or is_dense or not len(rows):
        return None
    theirs = [LEVELS.index(layout.names[level]) for level in shared]
    clicks = np.full((len(examples), len(LEVELS), 2), np.nan)
    clicks[:, theirs] = layout.centres(examples.points)[:, shared]
    facings = layout.facings(examples.points)
    fits = [
        fit_image(builtin, examples.images[row], clicks[row], facing=facings[row]) for row in rows.tolist()
    ]
    unlike = [
        level.cause in (Cause.UNLIKE_TRAINING, Cause.NO_RADIOGRAPH) for fit in fits for level in fit.levels
    ]
    miss = _usual_miss(_in_layout(np.array([fit.points for fit in fits]), layout), examples.subset(rows))
    if np.mean(unlike) > 0.5 or miss > LARGEST_MISS or _own_miss(examples, rows, seed) < FAR_BETTER * miss:
        return None

    facing, negative = layout.facing(examples.points), 2 * sum(fit.negative for fit in fits) > len(fits)
    field = NAMES[NAMES.index(LEVELS[min(theirs)]) - 2], NAMES[NAMES.index(LEVELS[max(theirs)]) + 3]
    options = {"facing": facing, "negative": negative, "field": field, "fracture_rate": FRACTURE_RATE}
    # The more real images there are, the more simulated ones blur what is learnt. Each needs a view.
    count = min(N_ADDED, N_ADDED * FEWEST_IMAGES // len(examples), settings.stages[0].n_poses)
    made = simulate_examples(count, seed, executor, progress, **options)
    unfractured = np.ones((count, len(layout.vertebrae)), bool)
    unfractured[:, shared] = np.asarray(made.unfractured)[:, theirs]
    return replace(made, points=_in_layout(made.points, layout), layout=layout, unfractured=unfractured)


def _own_miss(examples: Examples, rows: Ints, seed: int) -> float:
    """By how much a quick model of the study's other images misses on these; infinite if they are too few."""
    others, tried = examples.subset(np.setdiff1d(range(len(examples)), rows)), examples.subset(rows)
    try:
        model = train_model(others, choose_settings("fast", others, QUICK), seed=seed)
        cases = zip(
            tried.images, tried.layout.centres(tried.points), tried.layout.facings(tried.points), strict=True
        )
        fitted = [fit_image(model, image, clicks, facing=facing).points for image, clicks, facing in cases]
    except InputError:
        return np.inf
    return _usual_miss(np.array(fitted), tried)


def _usual_miss(fitted: Floats, examples: Examples) -> float:
    """The median distance of (N, n, 2) points from the examples' own, in radii."""
    radii = examples.layout.radii(examples.points)[:, examples.layout.vertebra_of_point]
    return float(np.nanmedian(np.linalg.norm(fitted - examples.points, axis=-1) / radii))


def _in_layout(points: Floats, layout: Layout) -> Floats:
    """(N, n, 2) points of `radiograph_layout` in another layout, with NaN for levels that it lacks."""
    sources = dict(zip(LEVELS, radiograph_layout().vertebrae, strict=True))
    placed = np.full((len(points), layout.n_points, 2), np.nan)
    for vertebra in layout.vertebrae:
        if source := sources.get(vertebra.name):
            step = 1 if len(vertebra.upper) == 3 else 2  # four corners have no middle points
            placed[:, vertebra.upper + vertebra.lower] = points[
                :, source.upper[::step] + source.lower[::step]
            ]
    return placed
