"""The searches of one frame, with their Gauss-Newton steps: near a guess, at given poses, and anywhere."""

from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.tracking.motion.matching import (
    FOUND,
    REACH,
    FrameMatch,
    Target,
    match_at,
    refine,
    search_nearby,
)
from spinefit.tracking.motion.patches import grid_corners, place_grid
from spinefit.tracking.motion.relocating import locate_spine
from spinefit.tracking.profiles import STEPS_PER_RADIUS
from spinefit.tracking.windows import Window, cut_window

WIDE_REACH = 150  # of the wide search, in steps
SETTLED = np.radians(2)  # after a step that turns a vertebra further, another is taken
SCALE_CHANGE, SCALE_JUMP = 0.01, 0.05  # spread of the log scale between successive frames, and any two
JUMP_STEPS = 4  # Gauss-Newton steps after a wide search
CLEAR_LEAD = 0.04  # of the best spine's mean correlation, below which it may be a look-alike
CLEARLY_BETTER = 0.08  # the mean correlation by which a shifted, mirrored or inverted match must win


@dataclass(frozen=True)
class Found:
    """A frame's size and match, and the part of it that later steps need."""

    size: tuple[int, ...]
    window: Window
    match: FrameMatch


def _cut(frame: Image, target: Target, poses: Floats, scale: float, reach: float) -> Window:
    """The patches with `reach` steps all round, as fine as the profiles will need them."""
    corners = place_grid(poses, scale, grid_corners(target.grid.places))
    return cut_window(frame, corners, reach * target.grid.step, target.radius / STEPS_PER_RADIUS)


def find_nearby(frame: Image, target: Target, guess: Floats, scale: float) -> Found:
    """Within `REACH` steps of a guess at the (vertebrae, 3) poses."""
    window = _cut(frame, target, guess, scale, REACH + 3)
    coarse = window.minus(target.still).shrunk(target.grid.step)
    match = refine(coarse, target, search_nearby(coarse, target, guess, scale), guess, SCALE_CHANGE)
    if np.abs(match.poses[:, 2] - guess[:, 2]).max() > SETTLED:
        match = refine(coarse, target, match, guess, SCALE_CHANGE)
    return Found(frame.shape, window, match)


def find_at(frame: Image, target: Target, poses: Floats, scale: float, steps: int = JUMP_STEPS) -> Found:
    """From poses that are about right, such as a drawing's, at a magnification that may not be."""
    window = _cut(frame, target, poses, scale, REACH + 3)
    coarse = window.minus(target.still).shrunk(target.grid.step)
    match = match_at(coarse, target, poses, scale)
    for _ in range(steps if target.templates.any() else 0):
        match = refine(coarse, target, match, poses, SCALE_JUMP)
    return Found(frame.shape, window, match)


def rank_spines(frame: Image, target: Target, drawn: Floats, guess: FrameMatch) -> list[Found]:
    """The likeliest few places of the spine, the best first. drawn: the poses of the first drawing."""
    whole = (
        _cut(frame, target, guess.poses, guess.scale, WIDE_REACH).minus(target.still).shrunk(target.grid.step)
    )
    spines = locate_spine(whole, target, drawn, float(np.mean(guess.poses[:, 2] - drawn[:, 2])), guess.scale)
    candidates = [find_at(frame, target, poses, guess.scale) for poses in spines]
    return sorted(candidates, key=lambda found: -found.match.score)


def find_anywhere(frame: Image, target: Target, drawn: Floats, guess: FrameMatch) -> Found:
    """The best of `rank_spines`. If another place fits about as well, nothing matches."""
    best, *rivals = rank_spines(frame, target, drawn, guess)
    if any(best.match.score - rival.match.score < CLEAR_LEAD for rival in rivals):
        return replace(best, match=replace(best.match, correlations=np.zeros(len(drawn))))
    return best


def check_same_way(
    frame: Image, index: int, target: Target, drawn: Floats, last: FrameMatch, own: FrameMatch
) -> None:
    """Raise if a radiograph matches better when it is mirrored or inverted. own: its match as it is."""
    frame, target = frame.astype(np.float32), replace(target, covered=None)
    ways = {"a mirror image": frame[:, ::-1], "a negative": -frame, "a mirrored negative": -frame[:, ::-1]}
    scores = {way: find_anywhere(other, target, drawn, last).match.score for way, other in ways.items()}
    best = max(scores, key=scores.__getitem__)
    if own.score <= FOUND:  # `find_anywhere` also gives this when only the level is in doubt, so score again
        own = rank_spines(frame, target, drawn, last)[0].match
    if scores[best] > own.score + CLEARLY_BETTER:
        raise InputError(f"frame {index} of those tracked is {best} of the drawn one; save all the same way")
