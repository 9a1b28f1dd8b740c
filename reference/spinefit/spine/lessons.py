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
from spinefit.forest.trees import MAX_OFFSET, Forests
from spinefit.geometry.similarity import Similarity, fit_similarity
from spinefit.parallel import Progress, run_tasks
from spinefit.random import Purpose
from spinefit.spine.examples import checked_image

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


def perturbed_poses(
    label: tuple[int, int], stage: Stage, fitted: Sequence[Similarity], centre: Floats, seed: int
) -> tuple[Ints, list[Similarity]]:
    """The example and the pose of each view. Examples take turns, and all have equally many views."""
    example = np.tile(np.arange(len(fitted)), -(-stage.n_poses // len(fitted)))
    draws = random.symmetric(random.derive(seed, Purpose.POSES, *label), np.arange(2 * len(example)))
    changes = (perturbation(centre, pair, stage) for pair in draws.reshape(-1, 2))
    return example, [fitted[e] @ change for e, change in zip(example, changes, strict=True)]


def plan_lesson(
    label: tuple[int, int], stage: Stage, mean: Floats, shapes: Floats, rows: Ints, seed: int
) -> Lesson:
    """mean: (n, 2), in reference pixels. shapes: (examples, n, 2), in the images that `rows` names."""
    fitted = [fit_similarity(mean, shape) for shape in shapes]
    example, poses = perturbed_poses(label, stage, fitted, mean.mean(axis=0), seed)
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
) -> tuple[dict[tuple[int, int], Voters], Floats]:
    """Each lesson's forests, by its label; and (images, 2) the columns and rows of those that were read."""
    _check_size(lessons)
    references, sizes = _resample_all(lessons, images, executor, progress)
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
    return voters, sizes


def can_search(frame: Frame, stage: Stage) -> bool:
    """Whether the frame's response maps fit memory, and their offsets the walk's packed nodes."""
    rows, columns = frame.shape
    values = (rows + 1) * (columns + 1) * len(haar_kinds(stage.cells, stage.w_patch))
    return rows * columns <= MAX_FRAME_PIXELS and values <= MAX_OFFSET


def _check_size(lessons: Sequence[Lesson]) -> None:
    pixels = sum(len(lesson.rows) * lesson.frame.shape[0] * lesson.frame.shape[1] for lesson in lessons)
    if pixels > MAX_REFERENCE_PIXELS or not all(can_search(lesson.frame, lesson.stage) for lesson in lessons):
        raise InputError(
            "the reference images would not fit in memory: lower w_frame or n_poses, "
            "or look for a badly misplaced point with `spinefit check`"
        )


def _pool(lesson: Lesson, seed: int) -> Ints:
    stage, key = lesson.stage, random.derive(seed, Purpose.FEATURES, *lesson.label)
    return draw_pool(key, haar_kinds(stage.cells, stage.w_patch), stage.w_patch, stage.n_pool)


def _resample_all(
    lessons: Sequence[Lesson], images: Sequence[Image], executor: Executor | None, progress: Progress
) -> tuple[list[Ints], Floats]:
    """Each lesson's reference images, (m, rows, columns), and the images' sizes."""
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

    def read(row: int) -> Image:
        image = checked_image(images[row])
        sizes[row] = image.shape[::-1]
        return image

    sizes = np.full((len(images), 2), np.nan)
    tasks = ((read(row), [arguments(*slot) for slot in slots]) for row, slots in wanted.items())
    results = zip(wanted.values(), run_tasks(_resample, tasks, executor), strict=True)
    for done, (slots, resampled) in enumerate(results, 1):
        for (index, view), reference in zip(slots, resampled, strict=True):
            references[index][view] = reference
        progress("Resampling images", done, len(wanted))
    return references, sizes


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
