"""The poses that our search starts from."""

import numpy as np

from spinefit.arrays import Floats, Ints
from spinefit.geometry.similarity import Similarity
from spinefit.spine.model import SpineModel
from spinefit.spine.paper.starting import start_pose, usual_pose
from spinefit.spine.posterior.batches import Poses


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
