"""Training views: each annotated shape under several slightly wrong poses, resampled into a stage's frame."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from spinefit import random
from spinefit.arrays import Complexes, Floats, Image, Ints
from spinefit.clm.frame import Frame, make_frame, reference_image
from spinefit.clm.sampling import perturbation
from spinefit.clm.stage import Stage
from spinefit.clm.voters import can_search
from spinefit.errors import InputError
from spinefit.geometry.resampling import Unwarp
from spinefit.geometry.similarity import Similarity, fit_similarity
from spinefit.parallel import Progress, run_tasks

MAX_REFERENCE_PIXELS = 3_000_000_000  # in all: 6 GB

_View = tuple[Similarity, Floats, Frame, Stage, Unwarp | None]  # what `reference_image` takes beside an image


class Warp(Protocol):
    def undo(self, points: Complexes) -> Complexes:
        """Where places of the warped image lie in the real one."""


@dataclass(frozen=True)
class StageTrainingSet:
    """The m views that one stage's forests learn from."""

    label: tuple[int, int]  # the level that owns the forests, and the stage; they key the random draws
    stage: Stage
    frame: Frame
    rows: Ints  # (m,) each view's image
    poses: tuple[Similarity, ...]  # from the reference frame to that image
    points: Floats  # (m, n, 2) in the reference frame
    warps: Mapping[int, Warp] = field(default_factory=dict)  # of the views that show a warped image


def view_examples(n_examples: int, stage: Stage) -> Ints:
    """The example of each view. All examples get equally many, in turn (SAMPLE-VIEWS)."""
    return np.tile(np.arange(n_examples), -(-stage.n_poses // n_examples))


def perturbed_poses(
    label: tuple[int, int], stage: Stage, fitted: Sequence[Similarity], centre: Floats, seed: int
) -> tuple[Ints, list[Similarity]]:
    """The example and the pose of each view, given the pose that fits each example."""
    example = view_examples(len(fitted), stage)
    draws = random.symmetric(random.derive(seed, random.Purpose.POSES, *label), np.arange(2 * len(example)))
    changes = (perturbation(centre, pair, stage) for pair in draws.reshape(-1, 2))
    return example, [fitted[e] @ change for e, change in zip(example, changes, strict=True)]


def plan_views(
    label: tuple[int, int], stage: Stage, mean: Floats, shapes: Floats, rows: Ints, seed: int
) -> StageTrainingSet:
    """The views of some shapes (SAMPLE-POSE), and a frame that holds them all.

    mean: (n, 2), in reference pixels. shapes: (examples, n, 2), in the images that `rows` names.
    """
    fitted = [fit_similarity(mean, shape) for shape in shapes]
    example, poses = perturbed_poses(label, stage, fitted, mean.mean(axis=0), seed)
    points = np.array([pose.inverse()(shapes[e]) for e, pose in zip(example, poses, strict=True)])
    frame = make_frame(mean, points, stage)
    shift = frame.mean[0] - mean[0]
    poses = [pose @ Similarity(shift=-complex(*shift)) for pose in poses]
    return StageTrainingSet(label, stage, frame, rows[example], tuple(poses), points + shift)


def resample_views(
    training_sets: Sequence[StageTrainingSet],
    images: Sequence[Image],
    executor: Executor | None,
    progress: Progress,
) -> tuple[list[Ints], Floats]:
    """Each set's reference images, (m, rows, columns), and the (images, 2) columns and rows of those read.

    All the sets are done together so that each image is read only once.
    """
    _check_memory(training_sets)
    references: list[Ints] = [np.empty((len(s.rows), *s.frame.shape), np.int16) for s in training_sets]
    sizes = np.full((len(images), 2), np.nan)
    views_of: dict[int, list[tuple[int, int]]] = {}
    for index, training_set in enumerate(training_sets):
        for view, row in enumerate(training_set.rows.tolist()):
            views_of.setdefault(row, []).append((index, view))

    def arguments(own: StageTrainingSet, view: int) -> _View:
        unwarp = own.warps[view].undo if view in own.warps else None
        return own.poses[view], own.points[view], own.frame, own.stage, unwarp

    tasks = ((images[row], [arguments(training_sets[k], v) for k, v in views_of[row]]) for row in views_of)
    results = zip(views_of, run_tasks(_resample, tasks, executor), strict=True)
    for done, (row, (size, resampled)) in enumerate(results, 1):
        sizes[row] = size
        for (index, view), reference in zip(views_of[row], resampled, strict=True):
            references[index][view] = reference
        progress("Resampling images", done, len(views_of))
    return references, sizes


def _resample(image: Image, views: Sequence[_View]) -> tuple[tuple[int, ...], list[Ints]]:
    return image.shape[::-1], [reference_image(image, *view) for view in views]


def _check_memory(training_sets: Sequence[StageTrainingSet]) -> None:
    pixels = sum(len(own.rows) * own.frame.shape[0] * own.frame.shape[1] for own in training_sets)
    if pixels > MAX_REFERENCE_PIXELS or not all(can_search(own.frame, own.stage) for own in training_sets):
        raise InputError(
            "the reference images would not fit in memory: lower w_frame or n_poses, "
            "or look for a badly misplaced point with `spinefit check`"
        )
