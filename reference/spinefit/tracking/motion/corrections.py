"""Make a track pass through the later drawings that it misses.

Such a drawing starts a track of its own, which takes over both ways until it meets the first one again.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Floats, Ints, to_complex
from spinefit.tracking.annotations import AnnotatedVertebra, CheckedFrames, Vertebrae
from spinefit.tracking.motion.following import Followed, follow
from spinefit.tracking.motion.registration import Registered, register
from spinefit.tracking.outlines import fit_poses, make_poses, place, pose_distances, unplace

# Distances between poses are in radii, so that 0.02 is a turn of about 1°.
DRAWING_ERROR = 0.02, 0.1  # the least and the most by which a drawing may miss the track and still agree
MOST_DRIFT = 0.15  # a mismatch up to this is spread over the frames between two drawings
CONTEXT = 24  # how many frames beyond the neighbouring drawings a drawing's own track covers


@dataclass(frozen=True)
class Correction:
    """A drawing of the vertebra with the index `k`, which is at `pose` to within `tolerance` radii."""

    k: int
    pose: Floats
    tolerance: float
    sides: Sequence[Ints]  # see `_sides`


def correct(track: Registered, followed: Followed, vertebrae: Vertebrae) -> Registered:
    """The track that agrees with every drawing. It is the very same one if it did so already."""
    clip, reference, radius = followed.clip, followed.reference, followed.clip.radius
    drawn = sorted(clip.drawn.keys() - {reference})
    corrections = {f: found for f in drawn if (found := _corrections(track, vertebrae, reference, f, radius))}
    if not corrections:
        return track
    first, track = track, deepcopy(track)
    for frame, found in corrections.items():
        for each in found:
            track.poses[frame, each.k] = track.unsmoothed[frame, each.k] = each.pose
            track.lost[frame, each.k] = False
    for frame, found in corrections.items():
        ends = [side[-1] for each in found for side in each.sides]
        span = range(max(min(ends) - CONTEXT, 0), min(max(ends) + CONTEXT + 1, len(track.poses)))
        seen = np.flatnonzero(~track.lost[frame]).tolist()  # a hidden vertebra looks like what hides it
        bones, start = [clip.bones[k] for k in seen], {frame - span.start: track.poses[frame, seen]}
        frames, times = CheckedFrames(clip.frames, span), clip.times[span]
        own = register(follow(replace(clip, frames=frames, times=times, bones=bones, drawn=start)))
        for each in found:
            k, earlier = each.k, deepcopy(track)
            _splice(track.of(k), own.of(seen.index(k)), span.start, each, radius)
            is_small = pose_distances(each.pose, first.poses[frame, k], radius) <= MOST_DRIFT
            if is_small and not first.lost[frame, k] and (track.unreconciled & ~earlier.unreconciled).any():
                track = earlier  # the frame is a poor one to start from, so the first track is moved instead
                _splice(track.of(k), first.of(k), 0, each, radius)
    return track


def _corrections(
    track: Registered, vertebrae: Vertebrae, reference: int, frame: int, radius: float
) -> list[Correction]:
    """The drawings on a frame that the track misses, or where it has lost the vertebra.

    A drawing's error is judged by how its shape differs from the first drawing's, which no motion explains.
    """
    poses, misfits = {}, {}
    for k, vertebra in enumerate(vertebrae):
        if frame in vertebra.drawn and not track.hidden[frame, k]:
            shape = track.scales[frame, k] * unplace(track.poses[reference, k], vertebra.drawn[reference])
            poses[k] = fit_poses(shape, vertebra.drawn[frame])
            misses = np.abs(place(poses[k], shape) - vertebra.drawn[frame])
            misfits[k] = np.sqrt(np.mean(misses**2)) / radius
    found = []
    for k, pose in poses.items():
        tolerance = float(np.clip(2 * max(misfits[k], np.median([*misfits.values()])), *DRAWING_ERROR))
        pose[2] = np.unwrap([track.poses[frame, k, 2], pose[2]])[1]
        if track.lost[frame, k] or pose_distances(pose, track.poses[frame, k], radius) > tolerance:
            found.append(Correction(k, pose, tolerance, _sides(vertebrae[k], frame, track.lost[:, k])))
    return found


def _sides(vertebra: AnnotatedVertebra, frame: int, lost: Bools) -> tuple[Ints, Ints]:
    """The frames each way from a drawing to the nearest that its track must meet, or to one beyond the clip.

    It must meet the drawn ones. A drawing of a lost vertebra says nothing against the frames in which that
    was found, so they count too.
    """
    ends = np.r_[-1, list(vertebra.drawn), np.flatnonzero(lost[frame] & ~lost), len(lost)]
    return np.arange(frame, ends[ends < frame].max() - 1, -1), np.arange(frame, ends[ends > frame].min() + 1)


def _splice(track: Registered, own: Registered, start: int, correction: Correction, radius: float) -> None:
    """Put a drawing's `own` track of one vertebra, which begins at the frame `start`, into the clip's."""
    drawn = correction.sides[0][0] - start
    # The drawing's track is turned and shifted in the vertebra's own frame, to pass through it exactly.
    offset = _compose(_inverse(own.poses[drawn]), correction.pose)
    poses, unsmoothed = (_compose(each, offset) for each in (own.poses, own.unsmoothed))
    runs, mismatches, error = [], [], correction.tolerance / 3 * np.array([radius, 1])
    for side in correction.sides:
        frames = side[(side >= 0) & (side < len(track.poses))]
        gaps = pose_distances(poses[frames - start], track.poses[frames], radius)
        gaps[own.lost[frames - start] | track.lost[frames]] = np.nan
        meeting = _meeting(gaps, correction.tolerance, must_meet=len(frames) == len(side))
        mismatches.append(gaps[meeting] if meeting else np.nan)
        run, shifts = side[:-1], np.zeros(3)
        if mismatches[-1] <= MOST_DRIFT:
            run, drift = side[:meeting], track.poses[side[meeting]] - poses[side[meeting] - start]
            shifts = drift * np.arange(meeting)[:, None] / meeting
            # Either track may be the right one, so the uncertainty must cover both.
            error = np.hypot(error, np.array([np.hypot(*drift[:2]), drift[2]]) / 1.5)
        track.poses[run] = poses[run - start] + shifts
        track.unsmoothed[run] = unsmoothed[run - start] + shifts
        runs.append(run)
    has_failed = any(mismatch > MOST_DRIFT for mismatch in mismatches)
    for run, mismatch in zip(runs, mismatches, strict=True):
        track.lost[run], track.hidden[run] = own.lost[run - start], own.hidden[run - start]
        track.errors[run] = np.hypot(own.errors[run - start], error)
        # A track that fails its check on one side is not believed on a side that has no check.
        track.unreconciled[run[1:]] = has_failed and not mismatch <= MOST_DRIFT


def _meeting(gaps: Floats, tolerance: float, must_meet: bool) -> int:
    """Where along one side two tracks are joined, or 0 if nowhere. gaps: NaN where either is lost.

    That is where they are closest after they last differ. If they differ to the end, it is the last frame
    that has both, unless nothing lies beyond it but the end of the clip.
    """
    compared = np.flatnonzero(~np.isnan(gaps))
    agreeing = compared[compared > np.flatnonzero(gaps > tolerance).max(initial=0)]
    if len(agreeing):
        return int(agreeing[gaps[agreeing].argmin()])
    return int(compared.max(initial=0)) if must_meet else 0


def _compose(poses: Floats, first: Floats) -> Floats:
    """The (..., 3) poses that apply the pose `first` and then these."""
    return make_poses(place(poses, to_complex(first[None, :2]))[..., 0], poses[..., 2] + first[2])


def _inverse(pose: Floats) -> Floats:
    return make_poses(unplace(pose, np.zeros(1, complex))[0], -pose[2])
