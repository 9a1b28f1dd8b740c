"""Coarse poses: search frame after frame, outwards from every annotated one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.parallel import Progress
from spinefit.tracking.motion.drawings import (
    check_levels_look_alike,
    check_levels_meet,
    check_same_way,
    follow_from_correction,
    keep_drawing,
)
from spinefit.tracking.motion.follower import (
    Follower,
    follow_again,
    matches_poorly,
    start_following,
    update_templates,
)
from spinefit.tracking.motion.losing import LEAST_SEEN, find_lost, widen_lost
from spinefit.tracking.motion.matching import FOUND, Match
from spinefit.tracking.motion.patches import Bone, correlation
from spinefit.tracking.motion.searching import find_anywhere, find_nearby
from spinefit.tracking.motion.static_edges import StaticEdges
from spinefit.tracking.track import RADIOGRAPHS
from spinefit.tracking.windows import Window

FORGETTING = 0.995  # the usual correlation is the best so far, times this for each frame since
RETRY = 4  # while a vertebra matches poorly, the wide search is repeated after this many frames
LONG_GAP = 2.5  # in usual intervals between frames; after one, the wide search is made too
MOMENTUM = 0.8  # the share of its last velocity that a vertebra is expected to keep
BETTER = 0.02  # by how much the wide search's mean correlation must beat that of the search nearby


@dataclass(frozen=True)
class Followed:
    """What the coarse search gives.

    windows: the part of each frame that holds the spine. sizes: (frames, 2), the frames' rows and columns.
    reference: the index of the first complete drawing.
    poses: (frames, vertebrae, 3). scales: (frames,), the magnification since the reference.
    lost, hidden: (frames, vertebrae), where a vertebra must not be used, and where too little of it is seen.
    familiar: where it matches the clip's own templates, and not only those of a corrected frame.
    """

    windows: list[Window]
    sizes: Floats
    static: StaticEdges
    reference: int
    poses: Floats
    scales: Floats
    lost: Bools
    hidden: Bools
    familiar: Bools


def follow(
    frames: Sequence[Image],
    times: Floats,
    bones: Sequence[Bone],
    drawn: Mapping[int, Floats],
    radius: float,
    progress: Progress,
) -> Followed:
    """Find the vertebrae in every frame, given (vertebrae, 3) poses in some. An undrawn one's pose is NaN."""
    complete = sorted(index for index, poses in drawn.items() if not np.isnan(poses).any())
    follower = start_following(frames, bones, complete[0], drawn[complete[0]], radius)
    # In usual intervals between frames.
    frame_times = times / np.median(np.diff(times)) if len(times) > 1 else times
    are_radiographs = len(frames) <= RADIOGRAPHS
    sources: dict[int, int] = {}
    is_surely_named: dict[int, bool] = {}
    poor_run: list[int] = []
    for index, previous in tracking_order(len(frames), complete):
        sources[index] = previous
        if index in complete:
            is_surely_named[index] = check_levels_look_alike(follower, bones, index, drawn[index])
            update_templates(follower, keep_drawing(follower, index, drawn[index], 1.0))
        else:
            guess = _expected_poses(follower, frame_times, index, previous, sources[previous])
            is_apart = are_radiographs or abs(frame_times[index] - frame_times[previous]) > LONG_GAP
            poor_run = [] if previous in complete else poor_run
            last, target = follower.found[previous].match, follower.target
            poor_run = _follow_frame(follower, index, guess, last, drawn[complete[0]], is_apart, poor_run)
            if are_radiographs:
                check_same_way(follower, target, index, drawn[complete[0]], last)
        progress("Following", len(sources), len(frames))
    for earlier, later in () if are_radiographs else pairwise(complete):
        if not is_surely_named[later]:  # else a jump is a true one, as after a cut
            check_levels_meet(follower, earlier, later)
    for index in sorted(drawn.keys() - complete):
        follow_from_correction(follower, index, drawn[index])

    found = [follower.found[index] for index in range(len(frames))]
    correlations = np.array([each.match.correlations for each in found])
    hidden = np.array([each.match.in_view for each in found]) < LEAST_SEEN
    lost, target = widen_lost(find_lost(correlations) | hidden, correlations), follower.target
    with_templates = [correlation(each.match.patches, target.templates, target.weights) for each in found]
    return Followed(
        windows=[each.window for each in found],
        sizes=np.array([each.size for each in found]),
        static=follower.static,
        reference=complete[0],
        poses=np.array([each.match.poses for each in found]),
        scales=np.array([each.match.scale for each in found]),
        lost=lost,
        hidden=hidden,
        familiar=~lost & (np.array(with_templates) > FOUND / 2),
    )


def tracking_order(count: int, drawn: Sequence[int]) -> Iterator[tuple[int, int]]:
    """TRACK-ORDER: each frame and the one that it starts from, outwards from the nearest annotation."""
    yield from ((index, index) for index in drawn)
    ends = [-1, *((first + second) // 2 for first, second in pairwise(drawn)), count - 1]
    for source, (before, last) in zip(drawn, pairwise(ends), strict=True):
        yield from ((index, index + 1) for index in range(source - 1, before, -1))
        yield from ((index, index - 1) for index in range(source + 1, last + 1))


def _expected_poses(
    follower: Follower, frame_times: Floats, index: int, previous: int, before: int
) -> Floats:
    """Where their last velocities take the vertebrae. One that matches poorly moves like its neighbours."""
    now, then = follower.found[previous].match, follower.found[before].match
    known = np.flatnonzero(~matches_poorly(follower, now) & ~matches_poorly(follower, then))
    if previous == before or not len(known):
        return now.poses
    ahead = (frame_times[index] - frame_times[previous]) / (frame_times[previous] - frame_times[before])
    moves = [np.interp(range(len(now.poses)), known, move[known]) for move in (now.poses - then.poses).T]
    return np.asarray(now.poses + MOMENTUM * min(ahead, LONG_GAP) * np.transpose(moves))


def _follow_frame(
    follower: Follower,
    index: int,
    guess: Floats,
    last: Match,
    drawn: Floats,
    is_apart: bool,
    poor_run: list[int],
) -> list[int]:
    """Search one frame near the guess, and everywhere if that fails or the frame `is_apart` from the last.

    poor_run: the frames in a row before this one that matched poorly. Returns the same up to this frame.
    """
    frame = follower.frames[index]
    found = follower.found[index] = find_nearby(frame, follower.target, guess, last.scale)
    # One poor frame may just be blurred, so the costly wide search waits for a second, if there is one.
    is_due = len(poor_run) % RETRY == 1 or index in (0, len(follower.frames) - 1)
    if is_apart or (is_due and _is_failing(follower, found.match)):
        wide = find_anywhere(frame, follower.target, drawn, last)
        if _is_better(follower, wide.match, found.match, is_apart):
            found = follower.found[index] = wide
            follow_again(follower, follower.target, index, reversed(poor_run))
    is_failing = _is_failing(follower, found.match)
    update_templates(follower, found.match)
    follower.usual = np.maximum(FORGETTING * follower.usual, found.match.correlations)
    return [*poor_run, index] if is_failing else []


def _is_better(follower: Follower, wide: Match, nearby: Match, is_apart: bool) -> bool:
    """Whether to believe the wide search rather than the one nearby."""
    if is_apart:  # being near the last frame's place proves nothing, so the wide search's doubt counts too
        return wide.score > nearby.score or not wide.correlations.any()
    # It must match well, and not at the cost of vertebrae that matched well nearby.
    good = ~matches_poorly(follower, nearby)
    is_no_loss = (wide.correlations - nearby.correlations)[good].sum() >= -BETTER * good.sum()
    return bool(
        wide.score > nearby.score + BETTER and matches_poorly(follower, wide).mean() <= 0.5 and is_no_loss
    )


def _is_failing(follower: Follower, match: Match) -> bool:
    """Whether a vertebra matches poorly though nothing hides it, or all do."""
    poor = matches_poorly(follower, match)
    return bool(poor.all() or (poor & (match.in_view >= LEAST_SEEN)).any())
