"""One run through a clip: search frame after frame, outwards from the drawn one, and learn the templates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from spinefit.arrays import Bools, Floats, Image, to_complex
from spinefit.parallel import Progress
from spinefit.tracking.motion.losing import LEAST_SEEN
from spinefit.tracking.motion.matching import FOUND, REACH, FrameMatch, Target, find_at, find_nearby
from spinefit.tracking.motion.patches import Bone, patch_grid, place_grid, ratio
from spinefit.tracking.motion.relocating import check_same_way, find_anywhere
from spinefit.tracking.motion.static_edges import find_static_edges
from spinefit.tracking.track import RADIOGRAPHS

STEPS_PER_RADIUS = 10
MARGIN = 0.35  # how far beyond its bone a patch counts, in radii
POOR = 0.7  # a match is poor under this share of the vertebra's usual correlation
FORGETTING = 0.995  # the usual correlation is the best so far, times this for each frame since
RETRIES, PERIOD = (1, 5, 13), 32  # after so many poor frames in a row, and so on, the wide search is made
LONG_GAP = 2.5  # in usual intervals between frames; after one, the wide search is made too
MOMENTUM = 0.8  # the share of its last velocity that a vertebra is expected to keep
BETTER = 0.02  # by how much the wide search's mean correlation must beat that of the search nearby
AGREES = 0.3  # a match agrees with a drawing within this many radii


@dataclass(frozen=True)
class Footage:
    """What is tracked. times: of the frames. radius: the bones' median one.

    drawn: (vertebrae, 3) poses by frame. That of a vertebra which is not drawn there is NaN.
    """

    frames: Sequence[Image]
    times: Floats
    bones: Sequence[Bone]
    drawn: Mapping[int, Floats]
    radius: float
    progress: Progress


@dataclass
class Follower:
    """The state of a run.

    times: of the frames, in usual intervals. starts: the drawn frames that it starts from, in order.
    target: its templates are the means of the patches matched so far, whose weights add up to `counts`.
    usual: each vertebra's usual correlation, or 0 before its first match.
    found, sizes: the frames' matches, and their rows and columns, by index.
    """

    clip: Footage
    times: Floats
    starts: Sequence[int]
    target: Target
    counts: Floats | float = field(init=False, default=0.0)
    usual: Floats | float = field(init=False, default=0.0)
    found: dict[int, FrameMatch] = field(init=False, default_factory=dict)
    sizes: dict[int, tuple[int, ...]] = field(init=False, default_factory=dict)

    def series(self, name: str) -> Floats:
        """One field of all the frames' matches."""
        return np.array([getattr(self.found[index], name) for index in range(len(self.times))])

    def matches_poorly(self, match: FrameMatch) -> Bools:
        usual = np.where(self.usual > 0, self.usual, 2 * FOUND)
        return np.asarray(match.correlations < np.maximum(self.target.least_match, POOR * usual))

    def restarted(self, **changes: Any) -> "Follower":
        """One that has found and learnt nothing, with these changes to its target."""
        return replace(self, target=replace(self.target, templates=0 * self.target.templates, **changes))


def start_following(clip: Footage) -> Follower:
    """A follower with blank templates.

    A clip starts from its first complete drawing alone, so that the other drawings are a check on its track.
    Radiographs, which may be hard to match, start from every complete one.
    """
    frames, times, bones, radius = clip.frames, clip.times, clip.bones, clip.radius
    complete = sorted(index for index, poses in clip.drawn.items() if not np.isnan(poses).any())
    starts, poses = complete[: None if len(frames) <= RADIOGRAPHS else 1], clip.drawn[complete[0]]
    # The chain of shifts compares neighbours, so the rows of all patches run the same way in the image.
    direction = np.angle(np.exp(1j * (poses[:, 2] + [bone.tilt for bone in bones])).sum())
    parallel = [replace(bone, tilt=direction - angle) for bone, angle in zip(bones, poses[:, 2], strict=True)]
    grid = patch_grid(parallel, poses, radius, radius / STEPS_PER_RADIUS, MARGIN)
    bodies = [z[body > 0] for z, body in zip(place_grid(poses, 1, grid.places), grid.body, strict=True)]
    covered, stillness = find_static_edges(frames, starts[0], bodies, radius)
    weights = grid.body + grid.arch + grid.surround / 2
    target = Target(grid, weights, np.zeros_like(weights), covered, stillness, radius)
    intervals = times / np.median(np.diff(times)) if len(times) > 1 else times
    return Follower(clip, intervals, starts, target)


def follow_frames(follower: Follower, guide: Follower | None = None) -> Follower:
    """The follower, once it has found every frame.

    guide: an earlier run, if this is a trial. Poor matches are to be expected in a trial, so it makes no wide
    search, and jumps where its guide did.
    """
    frames = follower.clip.frames
    poor_run: list[int] = []  # the frames in a row that have matched poorly
    for index, previous in tracking_order(len(frames), follower.starts):
        follower.clip.progress("Following", len(follower.found) + 1, len(frames))
        if index in follower.starts:
            keep_drawing(follower, index)
            continue
        frame, poor_run = frames[index], [] if previous in follower.starts else poor_run
        jumped = guide.found[index] if guide and _has_jumped(guide, index, previous) else None
        guess = jumped or _expected(follower, index, previous)
        match = find_nearby(frame, follower.target, guess.poses, guess.scale)
        if not guide:
            match = _reconsidered(follower, frame, index, previous, match, poor_run)
        poor_run = [*poor_run, index] if _is_failing(follower, match) else []
        _keep(follower, index, frame, match)
        follower.usual = np.maximum(FORGETTING * follower.usual, match.correlations)
    return follower


def _expected(follower: Follower, index: int, previous: int) -> FrameMatch:
    """The previous match, moved on at its velocity. A poor one moves like its neighbours."""
    before = previous if previous in follower.starts else 2 * previous - index
    now, then, times = follower.found[previous], follower.found[before], follower.times
    known = np.flatnonzero(~follower.matches_poorly(now) & ~follower.matches_poorly(then))
    if previous == before or not len(known) or _has_jumped(follower, previous, before):
        return now
    ahead = (times[index] - times[previous]) / (times[previous] - times[before])
    moves = [np.interp(range(len(now.poses)), known, move[known]) for move in (now.poses - then.poses).T]
    return replace(now, poses=now.poses + MOMENTUM * min(ahead, LONG_GAP) * np.transpose(moves))


def _has_jumped(run: Follower, index: int, previous: int) -> bool:
    """Whether the spine moved further between two frames than the search nearby reaches, as at a cut."""
    moves = to_complex(run.found[index].poses[:, :2] - run.found[previous].poses[:, :2])
    return bool(np.median(np.abs(moves)) > REACH * run.target.grid.step)


def tracking_order(count: int, drawn: Sequence[int]) -> Iterator[tuple[int, int]]:
    """TRACK-ORDER: each frame and the one that it starts from, outwards from the nearest annotation."""
    yield from ((index, index) for index in drawn)
    ends = [-1, *((first + second) // 2 for first, second in pairwise(drawn)), count - 1]
    for source, (before, last) in zip(drawn, pairwise(ends), strict=True):
        yield from ((index, index + 1) for index in range(source - 1, before, -1))
        yield from ((index, index - 1) for index in range(source + 1, last + 1))


def keep_drawing(follower: Follower, index: int) -> None:
    """Count a drawn vertebra as found. Its match only sharpens the drawn pose, where the two agree."""
    target, frame, poses = follower.target, follower.clip.frames[index], follower.clip.drawn[index]
    match = find_at(frame, target, poses, 1.0)
    agrees = np.abs(to_complex(match.poses[:, :2] - poses[:, :2])) < AGREES * target.radius
    agrees &= match.correlations > FOUND
    if not agrees.all():
        match = find_at(frame, target, np.where(agrees[:, None], match.poses, poses), match.scale, steps=0)
    _keep(follower, index, frame, replace(match, correlations=np.ones(len(poses))))


def _keep(follower: Follower, index: int, frame: Image, match: FrameMatch) -> None:
    """Record a frame's match, and add its patches to the templates, each as far as it matches."""
    follower.found[index], follower.sizes[index] = match, frame.shape
    least = np.maximum(follower.target.least_match, follower.usual / 2)
    merits = np.maximum(match.correlations - least, 0).astype(np.float32)
    weights, templates = match.seen * merits[:, None, None], follower.target.templates
    follower.counts = follower.counts + weights
    updated = templates + ratio(weights, follower.counts) * (match.patches - templates)
    follower.target = replace(follower.target, templates=updated)


def _reconsidered(
    follower: Follower, frame: Image, index: int, previous: int, match: FrameMatch, poor_run: list[int]
) -> FrameMatch:
    """The match nearby, or a better one from anywhere if it fails or the frames lie apart in time."""
    target, clip, last = follower.target, follower.clip, follower.found[previous]
    drawing, are_radiographs = clip.drawn[follower.starts[0]], len(clip.frames) <= RADIOGRAPHS
    is_apart = are_radiographs or abs(follower.times[index] - follower.times[previous]) > LONG_GAP
    # One poor frame may just be blurred, so the costly wide search waits for a second, if there is one.
    is_due = len(poor_run) % PERIOD in RETRIES or index in (0, len(clip.frames) - 1)
    if is_apart or (is_due and _is_failing(follower, match)):
        wide = find_anywhere(frame, target, drawing, last)
        if _is_better(follower, wide, match, is_apart):
            match = wide
            _follow_again(follower, match, reversed(poor_run))
    if are_radiographs:
        check_same_way(frame, index, target, drawing, last, match)
    return match


def _follow_again(follower: Follower, last: FrameMatch, indices: Iterable[int]) -> None:
    """Search these frames once more, in turn from the `last` match, for as long as that does better."""
    for index in indices:
        last = find_nearby(follower.clip.frames[index], follower.target, last.poses, last.scale)
        if last.score <= follower.found[index].score:
            return
        follower.found[index] = last


def _is_better(follower: Follower, wide: FrameMatch, nearby: FrameMatch, is_apart: bool) -> bool:
    """Whether to believe the wide search rather than the one nearby."""
    if is_apart:  # being near the last frame's place proves nothing, so the wide search's doubt counts too
        return wide.score > nearby.score or not wide.correlations.any()
    # It must match well, and not at the cost of vertebrae that matched well nearby.
    good = ~follower.matches_poorly(nearby)
    is_no_loss = (wide.correlations - nearby.correlations)[good].sum() >= -BETTER * good.sum()
    is_good = follower.matches_poorly(wide).mean() <= 0.5
    return bool(wide.score > nearby.score + BETTER and is_good and is_no_loss)


def _is_failing(follower: Follower, match: FrameMatch) -> bool:
    """Whether a vertebra matches poorly though nothing hides it, or all do."""
    poor = follower.matches_poorly(match)
    return bool(poor.all() or (poor & (match.in_view >= LEAST_SEEN)).any())
