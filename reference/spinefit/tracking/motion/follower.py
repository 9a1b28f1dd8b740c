"""One run through a clip: search frame after frame, outwards from the drawn one, and learn the templates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spinefit.arrays import Bools, Floats, Image, to_complex
from spinefit.parallel import Progress
from spinefit.tracking.motion.joints import joint_spread
from spinefit.tracking.motion.losing import LEAST_SEEN
from spinefit.tracking.motion.matching import FOUND, FrameMatch, Target
from spinefit.tracking.motion.patches import Bone, patch_grid, place_grid, ratio
from spinefit.tracking.motion.searching import Found, check_same_way, find_anywhere, find_at, find_nearby
from spinefit.tracking.motion.static_edges import find_static_edges
from spinefit.tracking.track import RADIOGRAPHS
from spinefit.tracking.windows import Window

STEPS_PER_RADIUS = 10
MARGIN = 0.35  # how far beyond its bone a patch counts, in radii
POOR = 0.7  # a match is poor under this share of the vertebra's usual correlation
FORGETTING = 0.995  # the usual correlation is the best so far, times this for each frame since
RETRIES, PERIOD = (1, 5, 13), 32  # after so many poor frames in a row, and so on, the wide search is made
LONG_GAP = 2.5  # in usual intervals between frames; after one, the wide search is made too
MOMENTUM = 0.8  # the share of its last velocity that a vertebra is expected to keep
BETTER = 0.02  # by how much the wide search's mean correlation must beat that of the search nearby
AGREES = 0.3  # a match agrees with a drawing within this many radii


@dataclass
class Follower:
    """The state of a run.

    times: of the frames, in usual intervals. drawn: the (vertebrae, 3) poses that it starts from, by frame.
    stillness: as in `StaticEdges`.
    target: its templates are the means of the patches matched so far, whose weights add up to `counts`.
    usual: each vertebra's usual correlation, or 0 before its first match. found: the frames, by index.
    """

    frames: Sequence[Image]
    times: Floats
    drawn: Mapping[int, Floats]
    progress: Progress
    stillness: Window | None
    target: Target
    counts: Floats
    usual: Floats
    found: dict[int, Found]

    def series(self, name: str) -> Floats:
        """One field of all the frames' matches."""
        return np.array([getattr(self.found[index].match, name) for index in range(len(self.frames))])


def start_following(
    frames: Sequence[Image],
    times: Floats,
    bones: Sequence[Bone],
    drawn: Mapping[int, Floats],
    radius: float,
    progress: Progress,
) -> Follower:
    """A follower with blank templates.

    A clip starts from its first complete drawing alone, so that the other drawings are a check on its track.
    Radiographs, which may be hard to match, start from every complete one.
    """
    complete = sorted(index for index, poses in drawn.items() if not np.isnan(poses).any())
    starts = {index: drawn[index] for index in complete[: None if len(frames) <= RADIOGRAPHS else 1]}
    poses = drawn[complete[0]]
    # The chain of shifts compares neighbours, so the rows of all patches run the same way in the image.
    direction = np.angle(np.exp(1j * (poses[:, 2] + [bone.tilt for bone in bones])).sum())
    parallel = [replace(bone, tilt=direction - angle) for bone, angle in zip(bones, poses[:, 2], strict=True)]
    grid = patch_grid(parallel, poses, radius, radius / STEPS_PER_RADIUS, MARGIN)
    bodies = [z[body > 0] for z, body in zip(place_grid(poses, 1, grid.places), grid.body, strict=True)]
    static, blank = find_static_edges(frames, complete[0], bodies, radius), np.zeros_like(grid.body)
    weights = grid.body + grid.arch + grid.surround / 2
    target = Target(grid, weights, blank, static.covered, joint_spread(len(bones), radius), radius)
    intervals = times / np.median(np.diff(times)) if len(times) > 1 else times
    return Follower(
        frames, intervals, starts, progress, static.stillness, target, blank, np.zeros(len(bones)), {}
    )


def follow_frames(start: Follower, is_trial: bool = False) -> Follower:
    """A new follower that has found every frame.

    is_trial: poor matches are to be expected, so they lead to no wide search, and no windows are kept.
    """
    follower, are_radiographs = replace(start, found={}), len(start.frames) <= RADIOGRAPHS
    sources: dict[int, int] = {}
    poor_run: list[int] = []
    for index, previous in tracking_order(len(start.frames), sorted(start.drawn)):
        sources[index] = previous
        if index in start.drawn:
            keep_drawing(follower, index)
        else:
            guess = _expected_poses(follower, index, previous, sources[previous])
            is_apart = are_radiographs or abs(start.times[index] - start.times[previous]) > LONG_GAP
            poor_run = [] if previous in start.drawn else poor_run
            last, target = follower.found[previous].match, follower.target
            poor_run = _follow_frame(follower, index, guess, last, is_apart, [] if is_trial else poor_run)
            if are_radiographs:
                own = follower.found[index].match
                check_same_way(start.frames[index], index, target, _first_drawing(start), last, own)
        if is_trial:
            follower.found[index] = replace(follower.found[index], window=Window(np.empty((0, 0))))
        start.progress("Following", len(sources), len(start.frames))
    return follower


def tracking_order(count: int, drawn: Sequence[int]) -> Iterator[tuple[int, int]]:
    """TRACK-ORDER: each frame and the one that it starts from, outwards from the nearest annotation."""
    yield from ((index, index) for index in drawn)
    ends = [-1, *((first + second) // 2 for first, second in pairwise(drawn)), count - 1]
    for source, (before, last) in zip(drawn, pairwise(ends), strict=True):
        yield from ((index, index + 1) for index in range(source - 1, before, -1))
        yield from ((index, index - 1) for index in range(source + 1, last + 1))


def keep_drawing(follower: Follower, index: int) -> None:
    """Count a drawn vertebra as found. Its match only sharpens the drawn pose, where the two agree."""
    target, frame, poses = follower.target, follower.frames[index], follower.drawn[index]
    found = find_at(frame, target, poses, 1.0)
    agrees = np.abs(to_complex(found.match.poses[:, :2] - poses[:, :2])) < AGREES * target.radius
    agrees &= found.match.correlations > FOUND
    if not agrees.all():
        found = find_at(
            frame, target, np.where(agrees[:, None], found.match.poses, poses), found.match.scale, steps=0
        )
    follower.found[index] = replace(found, match=replace(found.match, correlations=np.ones(len(poses))))
    _update_templates(follower, follower.found[index].match)


def matches_poorly(follower: Follower, match: FrameMatch) -> Bools:
    usual = np.where(follower.usual > 0, follower.usual, 2 * FOUND)
    return np.asarray(match.correlations < np.maximum(follower.target.least_match, POOR * usual))


def _first_drawing(follower: Follower) -> Floats:
    return follower.drawn[min(follower.drawn)]


def _update_templates(follower: Follower, match: FrameMatch) -> None:
    """Add a frame's patches to the templates, each as far as it matches."""
    least = np.maximum(follower.target.least_match, follower.usual / 2)
    merits = np.maximum(match.correlations - least, 0).astype(np.float32)
    weights, templates = match.seen * merits[:, None, None], follower.target.templates
    follower.counts = follower.counts + weights
    updated = templates + ratio(weights, follower.counts) * (match.patches - templates)
    follower.target = replace(follower.target, templates=updated)


def _expected_poses(follower: Follower, index: int, previous: int, before: int) -> Floats:
    """Where their last velocities take the vertebrae. One that matches poorly moves like its neighbours."""
    now, then, times = follower.found[previous].match, follower.found[before].match, follower.times
    known = np.flatnonzero(~matches_poorly(follower, now) & ~matches_poorly(follower, then))
    if previous == before or not len(known):
        return now.poses
    ahead = (times[index] - times[previous]) / (times[previous] - times[before])
    moves = [np.interp(range(len(now.poses)), known, move[known]) for move in (now.poses - then.poses).T]
    return np.asarray(now.poses + MOMENTUM * min(ahead, LONG_GAP) * np.transpose(moves))


def _follow_frame(
    follower: Follower, index: int, guess: Floats, last: FrameMatch, is_apart: bool, poor_run: list[int]
) -> list[int]:
    """Search one frame near the guess, and everywhere if that fails or the frame `is_apart` from the last.

    poor_run: the frames in a row before this one that matched poorly. Returns the same up to this frame.
    """
    frame = follower.frames[index]
    found = follower.found[index] = find_nearby(frame, follower.target, guess, last.scale)
    # One poor frame may just be blurred, so the costly wide search waits for a second, if there is one.
    is_due = len(poor_run) % PERIOD in RETRIES or index in (0, len(follower.frames) - 1)
    if is_apart or (is_due and _is_failing(follower, found.match)):
        wide = find_anywhere(frame, follower.target, _first_drawing(follower), last)
        if _is_better(follower, wide.match, found.match, is_apart):
            found = follower.found[index] = wide
            _follow_again(follower, index, reversed(poor_run))
    is_failing = _is_failing(follower, found.match)
    _update_templates(follower, found.match)
    follower.usual = np.maximum(FORGETTING * follower.usual, found.match.correlations)
    return [*poor_run, index] if is_failing else []


def _follow_again(follower: Follower, source: int, indices: Iterable[int]) -> None:
    """Search these frames once more, in turn from the frame `source`, for as long as that does better."""
    last = follower.found[source].match
    for index in indices:
        found = find_nearby(follower.frames[index], follower.target, last.poses, last.scale)
        if found.match.score <= follower.found[index].match.score:
            return
        follower.found[index], last = found, found.match


def _is_better(follower: Follower, wide: FrameMatch, nearby: FrameMatch, is_apart: bool) -> bool:
    """Whether to believe the wide search rather than the one nearby."""
    if is_apart:  # being near the last frame's place proves nothing, so the wide search's doubt counts too
        return wide.score > nearby.score or not wide.correlations.any()
    # It must match well, and not at the cost of vertebrae that matched well nearby.
    good = ~matches_poorly(follower, nearby)
    is_no_loss = (wide.correlations - nearby.correlations)[good].sum() >= -BETTER * good.sum()
    return bool(
        wide.score > nearby.score + BETTER and matches_poorly(follower, wide).mean() <= 0.5 and is_no_loss
    )


def _is_failing(follower: Follower, match: FrameMatch) -> bool:
    """Whether a vertebra matches poorly though nothing hides it, or all do."""
    poor = matches_poorly(follower, match)
    return bool(poor.all() or (poor & (match.in_view >= LEAST_SEEN)).any())
