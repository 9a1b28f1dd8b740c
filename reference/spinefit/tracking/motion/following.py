"""Coarse poses: follow the vertebrae, again without any still layer, and check their names."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Floats, to_complex
from spinefit.errors import InputError
from spinefit.tracking.motion.follower import Follower, Footage, follow_frames, keep_drawing, start_following
from spinefit.tracking.motion.losing import LEAST_SEEN, find_lost, widen_lost
from spinefit.tracking.motion.matching import FOUND, Target, find_nearby
from spinefit.tracking.motion.patches import correlation
from spinefit.tracking.motion.relocating import CLEARLY_BETTER
from spinefit.tracking.motion.still_layer import start_past_still_layer
from spinefit.tracking.outlines import place
from spinefit.tracking.profiles import STEPS_PER_RADIUS
from spinefit.tracking.windows import Window, cut_window

SAME_PLACE = 0.6  # two vertebrae this many radii apart are one
LEAST_FRAMES = 12  # in fewer, what stands still cannot be told from what moves
WINDOW_MARGIN = 1.25  # round the bones, in radii: room for the profiles, and for a change of magnification


@dataclass(frozen=True)
class Followed:
    """What the coarse search gives.

    windows: the part of each frame that holds the spine. sizes: (frames, 2), the frames' rows and columns.
    target: has the maps of what stands still. reference: the index of the first complete drawing.
    poses: (frames, vertebrae, 3). scales: (frames,), the magnification since the reference.
    lost, hidden: (frames, vertebrae), where a vertebra must not be used, and where too little of it is seen.
    matches_template: where it looks as in the rest of the clip, which a drawn vertebra need not.
    """

    clip: Footage
    windows: list[Window]
    sizes: Floats
    target: Target
    reference: int
    poses: Floats
    scales: Floats
    lost: Bools
    hidden: Bools
    matches_template: Bools


def follow(clip: Footage) -> Followed:
    """Find the vertebrae in every frame."""
    follower = follow_frames(start_following(clip))
    # A blank frame would spoil the layer, and would itself show a pattern once that is taken away.
    has_spine = follower.series("correlations").max(axis=1) > FOUND / 2
    is_clip = has_spine.sum() >= LEAST_FRAMES and len({*follower.sizes.values()}) == 1
    if is_clip and (again := start_past_still_layer(follower, has_spine)):
        follower = follow_frames(again)
    check_levels(follower)

    target, poses = follower.target, follower.series("poses")
    correlations = follower.series("correlations") * has_spine[:, None]
    hidden = follower.series("in_view") < LEAST_SEEN
    lost = widen_lost(find_lost(correlations) | hidden, correlations)
    is_alike = ~lost & (correlation(follower.series("patches"), target.templates, target.weights) > FOUND / 2)
    sizes, scales = np.array([follower.sizes[index] for index in range(len(poses))]), follower.series("scale")
    windows = cut_windows(clip, poses)
    return Followed(clip, windows, sizes, target, follower.starts[0], poses, scales, lost, hidden, is_alike)


def cut_windows(clip: Footage, poses: Floats) -> list[Window]:
    """The part of each frame that holds the bones, as fine as the profiles need it."""
    extents = [place(poses[:, k], np.append(bone.outline, bone.arch)) for k, bone in enumerate(clip.bones)]
    margin, step = WINDOW_MARGIN * clip.radius, clip.radius / STEPS_PER_RADIUS
    return [cut_window(clip.frames[index], z, margin, step) for index, z in enumerate(np.hstack(extents))]


def check_levels(followed: Follower) -> None:
    """Raise if a drawing looks like the neighbours of its vertebrae, or lies where those were tracked."""
    first, drawn = followed.restarted(), followed.clip.drawn
    keep_drawing(first, reference := followed.starts[0])
    for index in sorted(drawn.keys() - {reference}):
        lead = 0.0 if np.isnan(drawn[index]).any() else _lead_of_names(first, index)
        # After a cut it may be the track that is one level off, so a drawing that clearly matches stands.
        if lead < -CLEARLY_BETTER or (lead < CLEARLY_BETTER and _lies_on_neighbour(followed, index)):
            raise InputError(
                f"the drawing on frame {index} of those tracked is one level off: "
                "it outlines the neighbours of the vertebrae that have these names in an earlier drawing"
            )


def _lead_of_names(first: Follower, index: int) -> float:
    """How much better a drawing matches the first as it is named than with every name moved by one level."""
    if len(poses := first.clip.drawn[index]) < 2:
        return np.inf
    tilts = np.array([[0, 0, bone.tilt] for bone in first.clip.bones])
    bodies = _with_ends(poses + tilts)
    as_named, *shifted = (
        find_nearby(first.clip.frames[index], first.target, each - tilts, 1.0).correlations.mean()
        for each in (bodies[1:-1], bodies[:-2], bodies[2:])
    )
    return float(max(as_named, FOUND) - max(*shifted, FOUND))


def _lies_on_neighbour(followed: Follower, index: int) -> bool:
    """Whether a drawn vertebra that was found elsewhere lies on another, be that tracked or beyond an end."""
    match, poses = followed.found[index], followed.clip.drawn[index]
    distances = np.abs(to_complex(poses[:, None, :2] - _with_ends(match.poses)[:, :2]))
    is_own = np.eye(len(poses), len(poses) + 2, 1, dtype=bool)
    on_another = ((distances < SAME_PLACE * followed.target.radius) & ~is_own).any(axis=1)
    return bool((on_another & ~followed.matches_poorly(match)).any())


def _with_ends(poses: Floats) -> Floats:
    """The chain of (vertebrae, 3) poses, continued by one at either end."""
    return np.pad(poses, [(1, 1), (0, 0)], "reflect", reflect_type="odd")
