"""Our search: at each stage every vertebra is voted for, fractures are weighed, and every level estimates."""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Floats, Image, Ints, to_complex, to_points
from spinefit.geometry.similarity import Similarity
from spinefit.spine.coverage import owner_of
from spinefit.spine.model import SpineModel
from spinefit.spine.paper.starting import start_pose, usual_pose
from spinefit.spine.posterior.batches import Poses, batch_levels
from spinefit.spine.posterior.steps import (
    LevelShapes,
    SearchTask,
    StageVotes,
    diagnose,
    outlines_of,
    shape_given_clicks,
    shape_given_votes,
    vote,
)
from spinefit.spine.search import LevelStage, Search, SearchRecord, levels_to_fit, wanted_vertebrae


def search_together(
    model: SpineModel, image: Image, clicks: Floats, spacing_mm: float | None, click_sd_factor: float = 1.0
) -> Search:
    """Fit all levels stage by stage (POSTERIOR-FIT).

    click_sd_factor: the clicks' error over that in training.
    """
    batch = batch_levels(model).only(levels_to_fit(model, clicks))
    visible = np.append(wanted_vertebrae(clicks), False)
    task = SearchTask(model, image, batch, np.append(to_complex(clicks), np.nan), click_sd_factor, visible)
    estimates = [shape_given_clicks(task, start_poses(model, batch.levels, image.shape, clicks, spacing_mm))]
    stages: list[StageVotes] = []
    for number, stage in enumerate(model.settings.stages):
        estimate = estimates[-1]
        stages.append(vote(task, number, estimate))
        if stage.fracture_weight and model.settings.fracture_prior and model.layout.is_spine:
            estimate = diagnose(task, stages, estimate)
        estimates.append(shape_given_votes(task, stages[-1], estimate))
    record = SearchRecord(clicks, spacing_mm, click_sd_factor, tuple(stage.votes for stage in stages))
    return _as_search(task, estimates, stages, record)


def _as_search(
    task: SearchTask, estimates: Sequence[LevelShapes], stages: Sequence[StageVotes], record: SearchRecord
) -> Search:
    model, batch, levels = task.model, task.batch, {}
    for row, level in enumerate(batch.levels.tolist()):
        owner, real = owner_of(level, model.layout, model.settings), batch.real[row]
        levels[level] = tuple(
            LevelStage(model.voters[owner, number], votes.votes[level], to_points(estimate.points[row, real]))
            for number, (votes, estimate) in enumerate(zip(stages, estimates[1:], strict=True))
        )
    start, *stage_points = (outlines_of(task, estimate) for estimate in estimates)
    return Search(start, tuple(stage_points), levels, estimates[-1].diagnosis.log_odds[:-1], record)


def start_poses(
    model: SpineModel, levels: Ints, size: tuple[int, ...], clicks: Floats, spacing_mm: float | None
) -> Poses:
    """The paper's starting poses, but the whole spine's usual place is first carried onto the clicks.

    A level with only one click within reach thus gets its size and angle from others (POSTERIOR-START-POSE).
    """
    owns = model.level_models
    usual = {level: usual_pose(own.place, size, spacing_mm) for level, own in owns.items()}
    anchors = [usual[level](own.anchors[own.covered.index(level)]) for level, own in owns.items()]
    onto_clicks = start_pose(np.array(anchors), clicks[list(usual)], Similarity())
    poses = [
        start_pose(owns[level].anchors, clicks[list(owns[level].covered)], onto_clicks @ usual[level])
        for level in levels.tolist()
    ]
    return Poses(np.array([[pose.factor] for pose in poses]), np.array([[pose.shift] for pose in poses]))
