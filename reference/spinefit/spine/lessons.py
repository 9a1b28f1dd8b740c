"""Train the forests of many frames and stages: resample every image once, then grow a forest a point."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from spinefit import random
from spinefit.arrays import Floats, Image, Ints
from spinefit.clm.frame import Frame, locate, make_frame, reference_image
from spinefit.clm.haar import draw_pool, haar_kinds
from spinefit.clm.sampling import displaced_samples, draw_offsets, perturbation
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters, train_forest
from spinefit.errors import InputError
from spinefit.forest.trees import Forests
from spinefit.geometry.similarity import Similarity, fit_similarity
from spinefit.parallel import Progress, run_tasks
from spinefit.random import Purpose

MAX_REFERENCE_PIXELS = 3_000_000_000  # in all: 6 GB
MAX_FRAME_PIXELS = 2_000_000


@dataclass(frozen=True)
class Lesson:
    """What one stage's forests learn from: m views of annotated shapes, each under its own perturbed pose."""

    label: tuple[int, int]  # owner and stage, which key the random draws
    stage: Stage
    frame: Frame
    rows: Ints  # (m,) each view's image
    poses: tuple[Similarity, ...]
    points: Floats  # (m, n, 2) in the reference frame


def plan_lesson(
    label: tuple[int, int], stage: Stage, mean: Floats, shapes: Floats, rows: Ints, seed: int
) -> Lesson:
    """mean: (n, 2), in reference pixels. shapes: (examples, n, 2), in the images that `rows` names."""
    count = len(shapes) * -(-stage.n_poses // len(shapes))
    draws = random.symmetric(random.derive(seed, Purpose.POSES, *label), np.arange(2 * count)).reshape(-1, 2)
    example, fitted = np.arange(count) % len(shapes), [fit_similarity(mean, shape) for shape in shapes]
    poses = [
        fitted[e] @ perturbation(mean.mean(axis=0), draw, stage)
        for e, draw in zip(example, draws, strict=True)
    ]
    points = np.array([pose.inverse()(shapes[e]) for e, pose in zip(example, poses, strict=True)])
    frame = make_frame(mean, points, stage)
    shift = frame.mean[0] - mean[0]
    poses = [pose @ Similarity(shift=-complex(*shift)) for pose in poses]
    return Lesson(label, stage, frame, rows[example], tuple(poses), points + shift)


def teach(
    lessons: Sequence[Lesson],
    images: Sequence[Image],
    seed: int,
    executor: Executor | None,
    progress: Progress,
) -> dict[tuple[int, int], Voters]:
    """Each lesson's forests, by its label."""
    _check_size(lessons)
    references = _resample_all(lessons, images, executor, progress)
    pools = [_pool(lesson, seed) for lesson in lessons]
    # Popping lets a lesson's reference images go once its tasks are made.
    tasks = (
        t
        for lesson, pool in zip(lessons, pools, strict=True)
        for t in _tasks(lesson, references.pop(0), pool, seed)
    )
    forests = run_tasks(train_forest, tasks, executor)
    voters, done, total = {}, 0, sum(len(lesson.frame.mean) for lesson in lessons)
    for lesson, pool in zip(lessons, pools, strict=True):
        grown = []
        for forest in islice(forests, len(lesson.frame.mean)):
            grown.append(forest)
            progress("Growing forests", done := done + 1, total)
        voters[lesson.label] = Voters(lesson.stage, lesson.frame, pool, Forests.join(grown))
    return voters


def _check_size(lessons: Sequence[Lesson]) -> None:
    pixels = np.array([lesson.frame.shape[0] * lesson.frame.shape[1] for lesson in lessons])
    if (
        pixels.max() > MAX_FRAME_PIXELS
        or pixels @ [len(lesson.rows) for lesson in lessons] > MAX_REFERENCE_PIXELS
    ):
        raise InputError(
            "the reference images would not fit in memory: lower w_frame or n_poses, "
            "or look for a badly misplaced point with `spinefit check`"
        )


def _pool(lesson: Lesson, seed: int) -> Ints:
    stage, key = lesson.stage, random.derive(seed, Purpose.FEATURES, *lesson.label)
    return draw_pool(key, haar_kinds(stage.cells, stage.w_patch), stage.w_patch, stage.n_pool)


def _resample_all(
    lessons: Sequence[Lesson], images: Sequence[Image], executor: Executor | None, progress: Progress
) -> list[Ints]:
    """Each lesson's reference images: (m, rows, columns)."""
    references: list[Ints] = [
        np.empty((len(lesson.rows), *lesson.frame.shape), np.int16) for lesson in lessons
    ]
    wanted: dict[int, list[tuple[int, int]]] = {}
    for index, lesson in enumerate(lessons):
        for view, row in enumerate(lesson.rows.tolist()):
            wanted.setdefault(row, []).append((index, view))

    def arguments(index: int, view: int) -> tuple[Similarity, Floats, Frame, Stage]:
        lesson = lessons[index]
        return lesson.poses[view], lesson.points[view], lesson.frame, lesson.stage

    tasks = ((images[row], [arguments(*slot) for slot in slots]) for row, slots in wanted.items())
    results = zip(wanted.values(), run_tasks(_resample, tasks, executor), strict=True)
    for done, (slots, resampled) in enumerate(results, 1):
        for (index, view), reference in zip(slots, resampled, strict=True):
            references[index][view] = reference
        progress("Resampling images", done, len(wanted))
    return references


def _resample(image: Image, views: Sequence[tuple[Similarity, Floats, Frame, Stage]]) -> list[Ints]:
    return [reference_image(image, *view) for view in views]


def _tasks(lesson: Lesson, references: Ints, pool: Ints, seed: int) -> Iterator[tuple[Any, ...]]:
    """The arguments of `train_forest` for each point."""
    stage, trees = lesson.stage, np.arange(lesson.stage.n_trees)
    centres, pixels = locate(lesson.frame, lesson.points, stage)
    for point in range(len(lesson.frame.mean)):
        offsets = draw_offsets(random.derive(seed, Purpose.DISPLACEMENTS, *lesson.label, point), stage)
        fractions = lesson.points[:, point] - centres[:, point]
        samples = displaced_samples(references, pixels[:, point], fractions, offsets, stage.w_patch)
        keys = (
            random.derive(seed, use, *lesson.label, point, trees)
            for use in (Purpose.BOOTSTRAP, Purpose.SPLITS)
        )
        yield *samples, pool, stage, *keys
