"""What stands still while the spine moves past it, and would hold a vertebra back.

A wire, burnt-in text and the collimator are far stronger than any bone, and hide it. Fainter still edges
only lose weight, unless there are enough of them for `still_layer` to take away.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image
from spinefit.geometry.blurring import blur
from spinefit.tracking.motion.patches import high_pass, ratio
from spinefit.tracking.windows import Window, cut_window

SAMPLED_FRAMES = 12
LEAST_FRAMES = 6  # in fewer, a faint edge may look still by chance
STEPS_PER_RADIUS = 16
REACH = 7  # how far round the drawn vertebrae to look, in radii
DETAIL = 1.2  # σ of the filters, in steps
STRONG = 2.5  # how many times the strength of the bone's edges makes an edge strong
STRONG_STILL = 5.0  # a strong edge is still if its square is this many times its variance over time
FAINT_STILL = 0.6  # the same ratio, at which a faint edge's stillness is a half
EXTREME = 0.1  # the share of the range of grey values, at either end, in which the collimator's lie
FAR = 3.0  # and their least distance from the bodies' median, in interquartile ranges


def find_static_edges(
    frames: Sequence[Image], drawn: int, bodies: Sequence[Complexes], radius: float
) -> tuple[Window | None, Window | None]:
    """Maps of whether the anatomy is covered, and of how surely what is seen stands still, from 0 to 1.

    bodies: places on each vertebra's body in the frame `drawn`. A map is None if there is nothing to map.
    """
    others = {part * len(frames) // SAMPLED_FRAMES for part in range(SAMPLED_FRAMES)} - {drawn}
    step, places = radius / STEPS_PER_RADIUS, np.concatenate(bodies)
    windows = [cut_window(frames[index], places, REACH * radius, step) for index in (drawn, *sorted(others))]
    if len({window.cells.shape for window in windows}) > 1:  # separate radiographs have nothing in common
        return None, None
    first, sigma = windows[0], DETAIL * step / windows[0].cell
    greys = np.array([window.cells for window in windows], np.float32)
    detail = high_pass(greys, sigma) / (greys.std() or 1)
    collimated = _widened(_collimated(greys, first.sample(places)), sigma)
    covered = collimated | _strong_edges(detail, first, bodies, collimated, sigma)
    stillness = replace(first, cells=_stillness(detail, sigma)) if len(frames) >= LEAST_FRAMES else None
    return replace(first, cells=_widened(covered, 0.6 * sigma)) if covered.any() else None, stillness


def _strong_edges(
    detail: Floats, first: Window, bodies: Sequence[Complexes], collimated: Bools, sigma: float
) -> Bools:
    """detail: (frames, rows, columns), of which the first has the bodies."""
    lasting, strong = np.abs(detail.mean(axis=0)), np.zeros(first.cells.shape, bool)
    lasting *= lasting**2 > STRONG_STILL * detail.var(axis=0)
    # An edge that crosses a body adds to the bone's strength, which is therefore measured again without it.
    for _ in range(3):
        clear = np.where(_widened(strong | collimated, 2 * sigma), -1, np.abs(detail[0]))
        on_bodies = map(replace(first, cells=clear).nearest, bodies)
        strengths = [np.quantile(each[each >= 0], 0.85) for each in on_bodies if each.max() >= 0]
        earlier, strong = strong, lasting > STRONG * np.median(strengths or [np.inf])
        if (strong == earlier).all():
            break
    return strong


def _collimated(greys: Floats, on_bodies: Floats) -> Bools:
    """Cells that are always among the darkest or the brightest, and far from the bodies' grey values."""
    low, middle, high = np.quantile(on_bodies, [0.25, 0.5, 0.75])
    far, extreme = FAR * (high - low), EXTREME * np.ptp(greys)
    is_dark = greys.max(axis=0) < min(middle - far, greys.min() + extreme)
    return np.asarray(is_dark | (greys.min(axis=0) > max(middle + far, greys.max() - extreme)))


def _stillness(detail: Floats, sigma: float) -> Floats:
    smooth = blur(detail, sigma / 2)
    lasting, changing = blur(smooth.mean(axis=0) ** 2, sigma), blur(smooth.var(axis=0), sigma)
    odds = np.minimum(ratio(lasting, FAINT_STILL * changing), 10) ** 4
    return np.asarray(odds / (1 + odds))


def _widened(mask: Bools, sigma: float) -> Bools:
    return blur(mask.astype(np.float32), sigma) > 0.1
