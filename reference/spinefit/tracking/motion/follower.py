"""The state of a clip that is being followed: the frames found so far, and the templates made from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.tracking.motion.joints import joint_spread
from spinefit.tracking.motion.matching import FOUND, Match, Target
from spinefit.tracking.motion.patches import Bone, patch_grid, place_grid, ratio
from spinefit.tracking.motion.searching import Found, find_nearby
from spinefit.tracking.motion.static_edges import StaticEdges, find_static_edges

STEPS_PER_RADIUS = 10
MARGIN = 0.35  # how far beyond its bone a patch counts, in radii
POOR = 0.7  # a match is poor under this share of the vertebra's usual correlation


@dataclass
class Follower:
    """target: its templates are the means of the patches matched so far, whose weights add up to `counts`.

    usual: each vertebra's usual correlation, or 0 before its first match. found: the frames, by index.
    """

    frames: Sequence[Image]
    static: StaticEdges
    target: Target
    counts: Floats
    usual: Floats
    found: dict[int, Found]


def start_following(
    frames: Sequence[Image], bones: Sequence[Bone], index: int, poses: Floats, radius: float
) -> Follower:
    """From the poses that are drawn on the frame with this index. The templates are still blank."""
    # The chain of shifts compares neighbours, so the rows of all patches run the same way in the image.
    direction = np.angle(np.exp(1j * (poses[:, 2] + [bone.tilt for bone in bones])).sum())
    parallel = [replace(bone, tilt=direction - angle) for bone, angle in zip(bones, poses[:, 2], strict=True)]
    grid = patch_grid(parallel, poses, radius, radius / STEPS_PER_RADIUS, MARGIN)
    bodies = [z[body > 0] for z, body in zip(place_grid(poses, 1, grid.places), grid.body, strict=True)]
    static, blank = find_static_edges(frames, index, bodies, radius), np.zeros_like(grid.body)
    weights = grid.body + grid.arch + grid.surround / 2
    target = Target(grid, weights, blank, static.covered, joint_spread(len(bones), radius), radius)
    return Follower(frames, static, target, blank, np.zeros(len(bones)), {})


def matches_poorly(follower: Follower, match: Match) -> Bools:
    usual = np.where(follower.usual > 0, follower.usual, 2 * FOUND)
    return np.asarray(match.correlations < np.maximum(FOUND, POOR * usual))


def update_templates(follower: Follower, match: Match) -> None:
    """Add a frame's patches to the templates, each as far as it matches."""
    trust = np.maximum(match.correlations - np.maximum(FOUND, follower.usual / 2), 0).astype(np.float32)
    weights, templates = match.seen * trust[:, None, None], follower.target.templates
    follower.counts = follower.counts + weights
    updated = templates + ratio(weights, follower.counts) * (match.patches - templates)
    follower.target = replace(follower.target, templates=updated)


def follow_again(follower: Follower, target: Target, source: int, indices: Iterable[int]) -> None:
    """Search these frames once more, in turn from the frame `source`, for as long as that does better."""
    last = follower.found[source].match
    for index in indices:
        found = find_nearby(follower.frames[index], target, last.poses, last.scale)
        if found.match.score <= follower.found[index].match.score:
            return
        follower.found[index], last = found, found.match
