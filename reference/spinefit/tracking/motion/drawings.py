"""Refuse a later drawing that is one level off, since vertebrae look alike and are easily miscounted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from spinefit.arrays import Floats, to_complex
from spinefit.errors import InputError
from spinefit.tracking.motion.follower import Follower, keep_drawing, matches_poorly
from spinefit.tracking.motion.matching import FOUND
from spinefit.tracking.motion.patches import Bone
from spinefit.tracking.motion.searching import CLEARLY_BETTER, find_nearby

SAME_PLACE = 0.6  # two vertebrae this many radii apart are one


def check_levels(
    start: Follower, followed: Follower, bones: Sequence[Bone], drawn: Mapping[int, Floats]
) -> None:
    """Raise if a drawing looks like the neighbours of its vertebrae, or lies where those were tracked.

    start: the follower before its run. drawn: (vertebrae, 3) poses by frame, NaN where not drawn.
    """
    first, reference = replace(start, found={}), min(start.drawn)
    keep_drawing(first, reference)
    for index in sorted(drawn.keys() - {reference}):
        lead = 0.0 if np.isnan(drawn[index]).any() else _lead_of_names(first, bones, index, drawn[index])
        # After a cut it may be the track that is one level off, so a drawing that clearly matches stands.
        if lead < -CLEARLY_BETTER or (
            lead < CLEARLY_BETTER and _lies_on_neighbour(followed, index, drawn[index])
        ):
            raise InputError(
                f"the drawing on frame {index} of those tracked is one level off: "
                "it outlines the neighbours of the vertebrae that have these names in an earlier drawing"
            )


def _lead_of_names(first: Follower, bones: Sequence[Bone], index: int, poses: Floats) -> float:
    """How much better a drawing matches the first as it is named than with every name moved by one level."""
    if len(poses) < 2:
        return np.inf
    tilts = np.array([[0, 0, bone.tilt] for bone in bones])
    bodies = _with_ends(poses + tilts)
    as_named, *shifted = (
        find_nearby(first.frames[index], first.target, each - tilts, 1.0).match.correlations.mean()
        for each in (bodies[1:-1], bodies[:-2], bodies[2:])
    )
    return float(max(as_named, FOUND) - max(*shifted, FOUND))


def _lies_on_neighbour(followed: Follower, index: int, poses: Floats) -> bool:
    """Whether a drawn vertebra that was found elsewhere lies on another, be that tracked or beyond an end."""
    match = followed.found[index].match
    distances = np.abs(to_complex(poses[:, None, :2] - _with_ends(match.poses)[:, :2]))
    is_own = np.eye(len(poses), len(poses) + 2, 1, dtype=bool)
    on_another = ((distances < SAME_PLACE * followed.target.radius) & ~is_own).any(axis=1)
    return bool((on_another & ~matches_poorly(followed, match)).any())


def _with_ends(poses: Floats) -> Floats:
    """The chain of (vertebrae, 3) poses, continued by one at either end."""
    return np.pad(poses, [(1, 1), (0, 0)], "reflect", reflect_type="odd")
