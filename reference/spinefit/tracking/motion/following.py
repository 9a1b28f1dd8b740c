"""Coarse poses: follow the vertebrae, again without any still layer, and check their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Floats, Image, to_complex
from spinefit.errors import InputError
from spinefit.parallel import Progress
from spinefit.tracking.motion.follower import (
    Follower,
    follow_frames,
    keep_drawing,
    matches_poorly,
    start_following,
)
from spinefit.tracking.motion.losing import LEAST_SEEN, find_lost, widen_lost
from spinefit.tracking.motion.matching import FOUND, find_at, find_nearby
from spinefit.tracking.motion.patches import Bone, correlation
from spinefit.tracking.motion.relocating import CLEARLY_BETTER
from spinefit.tracking.motion.static_edges import StaticEdges
from spinefit.tracking.motion.still_layer import (
    is_overlaid,
    mean_detail,
    misfits,
    sample_frames,
    separate,
    spread_frames,
)
from spinefit.tracking.outlines import place, pose_distances
from spinefit.tracking.profiles import STEPS_PER_RADIUS
from spinefit.tracking.windows import Window, cut_window

SAME_PLACE = 0.6  # two vertebrae this many radii apart are one
# Without the mean of the frames, a vertebra can be followed if it travels the first of these many radii.
# Beyond the second, its poses there are better than those in the plain frames.
SOME_TRAVEL, LONG_TRAVEL = 0.3, 0.9
# A vertebra has stuck if its two runs lie this many radii apart, and the plain one fits worse by this factor.
STUCK, BETTER_FIT = 0.22, 0.9
LEAST_FRAMES = 12  # in fewer, what stands still cannot be told from what moves
FINE_DETAIL = 1.0  # a narrow filter confines the effect of a strong edge, though it loses blurred frames
FAINT_MATCH = 0.15  # without the mean of the frames, faint bone hardly matches until it has been learnt
KNOWN_TEMPLATE = 10  # the weight, in frames, of a template from an earlier run through the clip
WINDOW_MARGIN = 1.25  # round the bones, in radii: room for the profiles, and for a change of magnification


@dataclass(frozen=True)
class Followed:
    """What the coarse search gives.

    windows: the part of each frame that holds the spine. sizes: (frames, 2), the frames' rows and columns.
    static: maps of the edges that stand still. still: the still layer, if one must be taken away.
    reference: the index of the first complete drawing.
    poses: (frames, vertebrae, 3). scales: (frames,), the magnification since the reference.
    lost, hidden: (frames, vertebrae), where a vertebra must not be used, and where too little of it is seen.
    matches_template: where it looks as in the rest of the clip, which a drawn vertebra need not.
    """

    windows: list[Window]
    sizes: Floats
    static: StaticEdges
    still: Window | None
    reference: int
    poses: Floats
    scales: Floats
    lost: Bools
    hidden: Bools
    matches_template: Bools


def follow(
    frames: Sequence[Image],
    times: Floats,
    bones: Sequence[Bone],
    drawn: Mapping[int, Floats],
    radius: float,
    progress: Progress,
) -> Followed:
    """Find the vertebrae in every frame, given (vertebrae, 3) poses in some. An undrawn one's pose is NaN."""
    follower = follow_frames(start_following(frames, times, bones, drawn, radius, progress))
    # A blank frame would spoil the layer, and would itself show a pattern once that is taken away.
    has_spine = follower.series("correlations").max(axis=1) > FOUND / 2
    is_clip = has_spine.sum() >= LEAST_FRAMES and len({*follower.sizes.values()}) == 1
    if is_clip and (again := _start_past_still_layer(follower, bones, has_spine)):
        follower = follow_frames(again)
    check_levels(follower, bones, drawn)

    target, poses = follower.target, follower.series("poses")
    correlations = follower.series("correlations") * has_spine[:, None]
    hidden = follower.series("in_view") < LEAST_SEEN
    lost = widen_lost(find_lost(correlations) | hidden, correlations)
    with_templates = correlation(follower.series("patches"), target.templates, target.weights)
    return Followed(
        windows=cut_windows(frames, bones, poses, radius),
        sizes=np.array([follower.sizes[index] for index in range(len(frames))]),
        static=StaticEdges(target.covered, None if target.still else follower.stillness),
        still=target.still,
        reference=min(follower.drawn),
        poses=poses,
        scales=follower.series("scale"),
        lost=lost,
        hidden=hidden,
        matches_template=~lost & (with_templates > FOUND / 2),
    )


def cut_windows(frames: Sequence[Image], bones: Sequence[Bone], poses: Floats, radius: float) -> list[Window]:
    """The part of each frame that holds the bones, as fine as the profiles need it."""
    extents = [place(poses[:, k], np.append(bone.outline, bone.arch)) for k, bone in enumerate(bones)]
    margin, step = WINDOW_MARGIN * radius, radius / STEPS_PER_RADIUS
    return [cut_window(frame, z, margin, step) for frame, z in zip(frames, np.hstack(extents), strict=True)]


def _start_past_still_layer(plain: Follower, bones: Sequence[Bone], usable: Bools) -> Follower | None:
    """The start of a run without the clip's still layer, if the `plain` run shows one.

    Taking away the mean of the frames frees a vertebra that moves far, but erases one that does not. So each
    gives its poses from the run that suits it, and those poses give the true layer.
    """
    frames, radius, poses = plain.frames, plain.target.radius, plain.series("poses")
    mean = mean_detail(frames, spread_frames(poses, usable), radius)
    trial = plain.restarted(still=mean, detail=FINE_DETAIL, least_match=FAINT_MATCH)
    freed = follow_frames(trial, plain)
    freed_poses = freed.series("poses")
    is_found = np.median(freed.series("correlations")[usable], axis=0) > FOUND
    # Gas may be followed in place of an erased vertebra. One that truly moves takes the one above with it.
    is_found[1:] &= is_found[:-1] | (freed.series("in_view").min(axis=0) < LEAST_SEEN)[:-1]
    places = to_complex(freed_poses[..., :2])
    travels = is_found * np.abs(places - places[min(plain.drawn)]).max(axis=0) / radius

    def differ_from(poses: Floats) -> Bools:
        apart = np.quantile(pose_distances(freed_poses, poses, radius), 0.9, axis=0)
        return np.asarray((travels > SOME_TRAVEL) & (apart > STUCK))

    samples, blank = sample_frames(plain, bones, poses, usable), replace(mean, cells=0 * mean.cells)
    if (is_stuck := differ_from(poses)).any():  # either run may be the wrong one
        freed_misfits = misfits(sample_frames(freed, bones, freed_poses, usable), mean)
        is_stuck &= freed_misfits < BETTER_FIT * misfits(samples, None)
    if not (is_stuck.any() or is_overlaid(samples, blank)):
        return None
    # A blank layer takes nothing away, but has the frames searched as for faint bone.
    fine = follow_frames(plain.restarted(still=blank, detail=FINE_DETAIL), plain)
    is_freed = (is_stuck.any() & differ_from(fine.series("poses"))) | (travels > LONG_TRAVEL)
    poses = np.where(is_freed[:, None], freed_poses, fine.series("poses"))
    layer = separate(sample_frames(fine, bones, poses, usable), blank, bool(is_stuck.any()))

    # Gas that drifts over the drawn frame spoils a running mean, but hardly that of the whole clip.
    again, chosen = plain.restarted(still=layer), spread_frames(poses, usable)
    patches = [find_at(frames[f], again.target, poses[f], fine.found[f].scale, 0).patches for f in chosen]
    lost = np.where(is_freed, *(find_lost(run.series("correlations")) for run in (freed, fine)))
    weights = ~lost[chosen, :, None, None] + np.float32(1e-3)
    again.target = replace(again.target, templates=(weights * patches).sum(axis=0) / weights.sum(axis=0))
    again.counts = KNOWN_TEMPLATE
    return again


def check_levels(followed: Follower, bones: Sequence[Bone], drawn: Mapping[int, Floats]) -> None:
    """Raise if a drawing looks like the neighbours of its vertebrae, or lies where those were tracked.

    drawn: (vertebrae, 3) poses by frame, NaN where not drawn.
    """
    first, reference = followed.restarted(), min(followed.drawn)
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
        find_nearby(first.frames[index], first.target, each - tilts, 1.0).correlations.mean()
        for each in (bodies[1:-1], bodies[:-2], bodies[2:])
    )
    return float(max(as_named, FOUND) - max(*shifted, FOUND))


def _lies_on_neighbour(followed: Follower, index: int, poses: Floats) -> bool:
    """Whether a drawn vertebra that was found elsewhere lies on another, be that tracked or beyond an end."""
    match = followed.found[index]
    distances = np.abs(to_complex(poses[:, None, :2] - _with_ends(match.poses)[:, :2]))
    is_own = np.eye(len(poses), len(poses) + 2, 1, dtype=bool)
    on_another = ((distances < SAME_PLACE * followed.target.radius) & ~is_own).any(axis=1)
    return bool((on_another & ~matches_poorly(followed, match)).any())


def _with_ends(poses: Floats) -> Floats:
    """The chain of (vertebrae, 3) poses, continued by one at either end."""
    return np.pad(poses, [(1, 1), (0, 0)], "reflect", reflect_type="odd")
