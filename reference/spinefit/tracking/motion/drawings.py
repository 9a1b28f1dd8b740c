"""What drawings do to the search: they start it, correct it, and are refused if they do not fit together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spinefit.arrays import Bools, Floats, to_complex
from spinefit.errors import InputError
from spinefit.tracking.motion.follower import Follower, follow_again, matches_poorly
from spinefit.tracking.motion.matching import FOUND, Match, Target
from spinefit.tracking.motion.patches import Bone
from spinefit.tracking.motion.searching import find_anywhere, find_at, find_nearby, rank_spines

AGREES = 0.3  # a match agrees with a drawing within this many radii
SAME_PLACE = 0.5  # two vertebrae this many radii apart are one
NEXT_LEVEL = 1.2  # a neighbour lies at least this many radii away
CLEARLY_BETTER = 0.08  # the mean correlation by which a shifted, mirrored or inverted match must win


def keep_drawing(follower: Follower, index: int, poses: Floats, scale: float) -> Match:
    """A drawn vertebra counts as found. Its match only sharpens the drawn pose, where the two agree."""
    target, frame = follower.target, follower.frames[index]
    found = find_at(frame, target, poses, scale)
    agrees = np.abs(to_complex(found.match.poses[:, :2] - poses[:, :2])) < AGREES * target.radius
    agrees &= found.match.correlations > FOUND
    if not agrees.all():
        found = find_at(
            frame, target, np.where(agrees[:, None], found.match.poses, poses), found.match.scale, steps=0
        )
    follower.found[index] = replace(found, match=replace(found.match, correlations=np.ones(len(poses))))
    return follower.found[index].match


def follow_from_correction(follower: Follower, index: int, drawn: Floats) -> None:
    """Some vertebrae are drawn again on this frame. Follow on both ways, with the look they have here."""
    earlier, is_drawn = follower.found[index].match, ~np.isnan(drawn[:, 0])
    was_poor = matches_poorly(follower, earlier)
    # Beyond an end of the spine the neighbour is not tracked, but the vertebra itself is seen elsewhere.
    is_far = np.abs(to_complex(drawn[:, :2] - earlier.poses[:, :2])) > NEXT_LEVEL * follower.target.radius
    if (is_far | _lies_on_another(follower, drawn, earlier.poses).any(axis=0))[~was_poor].any():
        raise _level_off(index)
    match = keep_drawing(follower, index, np.where(is_drawn[:, None], drawn, earlier.poses), earlier.scale)
    match = replace(match, correlations=np.where(is_drawn, 1, earlier.correlations))
    follower.found[index] = replace(follower.found[index], match=match)
    changed = (is_drawn & was_poor)[:, None, None] & match.seen
    target = replace(follower.target, templates=np.where(changed, match.patches, follower.target.templates))
    for indices in (range(index - 1, -1, -1), range(index + 1, len(follower.frames))):
        follow_again(follower, target, index, indices)


def check_levels_meet(follower: Follower, earlier: int, later: int) -> None:
    """Raise if the spine jumps by a level anywhere between two complete drawings.

    The search may find its way back from a wrong drawing, so the jump need not lie where the two tracks meet.
    """
    matches = (follower.found[index].match for index in range(earlier, later + 1))
    for before, after in pairwise(match for match in matches if match.correlations.mean() > FOUND):
        on_another = _lies_on_another(follower, after.poses, before.poses).any(axis=1)
        if on_another.sum() >= max((len(after.poses) - 1) / 2, 1):
            raise _level_off(later)


def check_levels_look_alike(follower: Follower, bones: Sequence[Bone], index: int, poses: Floats) -> bool:
    """Raise if a drawing matches the earlier ones clearly better with every name moved by one level.

    Returns whether it matches clearly better as it is named.
    """
    if len(poses) < 2 or not follower.counts.any():
        return True
    tilts = np.array([[0, 0, bone.tilt] for bone in bones])
    bodies = np.pad(poses + tilts, [(1, 1), (0, 0)], "reflect", reflect_type="odd")  # and one beyond each end
    as_named, *shifted = (
        find_nearby(follower.frames[index], follower.target, each - tilts, 1.0).match.correlations.mean()
        for each in (bodies[1:-1], bodies[:-2], bodies[2:])
    )
    if max(shifted) > max(as_named, FOUND) + CLEARLY_BETTER:
        raise _level_off(index)
    return bool(as_named > max(*shifted, FOUND) + CLEARLY_BETTER)


def check_same_way(follower: Follower, target: Target, index: int, drawn: Floats, last: Match) -> None:
    """Raise if a radiograph matches better when it is mirrored or inverted. target: from before its match."""
    frame, target = follower.frames[index].astype(np.float32), replace(target, covered=None)
    ways = {"a mirror image": frame[:, ::-1], "a negative": -frame, "a mirrored negative": -frame[:, ::-1]}
    scores = {way: find_anywhere(other, target, drawn, last).match.score for way, other in ways.items()}
    best = max(scores, key=scores.__getitem__)
    own = follower.found[index].match.score
    if own <= FOUND:  # `find_anywhere` also gives this when only the level is in doubt, so score again
        own = rank_spines(frame, target, drawn, last)[0].match.score
    if scores[best] > own + CLEARLY_BETTER:
        raise InputError(f"frame {index} of those tracked is {best} of the drawn one; save all the same way")


def _lies_on_another(follower: Follower, poses: Floats, found: Floats) -> Bools:
    """(vertebrae, vertebrae): whether one of these poses lies where a different vertebra was found."""
    distances = np.abs(to_complex(poses[:, None, :2] - found[:, :2]))
    return np.asarray((distances < SAME_PLACE * follower.target.radius) & ~np.eye(len(poses), dtype=bool))


def _level_off(index: int) -> InputError:
    return InputError(
        f"the drawing on frame {index} of those tracked is one level off: "
        "it outlines the neighbours of the vertebrae that have these names in an earlier drawing"
    )
