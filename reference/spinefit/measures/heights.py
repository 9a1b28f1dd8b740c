"""Each vertebra's three heights, the ratios between them, and how much lower they are than they should be."""

from functools import cache

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex
from spinefit.layout import Layout
from spinefit.measures.unknowns import divided, mean_of_known, quantile_of_known

SUSPECT_LOSS = 0.15  # a vertebra that has lost this much is not used to estimate the others' size
OWN_WEIGHT = 0.5  # of a vertebra's posterior height, where an adjacent vertebra has 1
FALL_OFF = 0.5  # of a vertebra's weight, for each further level

# Each kind of deformity's pattern of loss in the anterior, middle and posterior height.
PATTERNS = {"wedge": (1, 0.5, 0), "biconcave": (0, 1, 0), "crush": (1, 1, 1)}


def vertebra_heights(points: Floats, layout: Layout) -> Floats:
    """(..., n, 2) points to (..., vertebrae, 3) heights, NaN where points are absent (MORPH-HEIGHTS)."""
    heights = np.full((*points.shape[:-2], len(layout.vertebrae), 3), np.nan)
    for level, vertebra in enumerate(layout.vertebrae):
        if vertebra.upper:
            upper, lower = (
                _smoothed_landmarks(points, vertebra.outline, *ends)
                for ends in ((vertebra.upper, vertebra.lower), (vertebra.lower, vertebra.upper))
            )
            heights[..., level, :: 4 - len(vertebra.upper)] = np.linalg.norm(upper - lower, axis=-1)
    return heights


def height_ratios(heights: Floats) -> Floats:
    """Ha/Hp, Hm/Hp, and Hp over the mean Hp of the adjacent vertebrae (MORPH-RATIOS).

    heights and the result: (..., vertebrae, 3).
    """
    posterior = heights[..., 2]
    adjacent = mean_of_known(at_offsets(posterior, (-1, 1)))
    return divided(heights, np.stack([posterior, posterior, adjacent], axis=-1))


def at_offsets(heights: Floats, offsets: tuple[int, ...]) -> Floats:
    """For (..., vertebrae) heights, those that lie so many levels further down: (..., vertebrae, offsets).

    A height of zero, or one beyond the layout's end, is NaN.
    """
    count = heights.shape[-1]
    others = np.arange(count)[:, None] + offsets
    found = heights[..., others.clip(0, count - 1)]
    return np.where((others >= 0) & (others < count) & (found > 0), found, np.nan)


def aspect_ratios(points: Floats, layout: Layout) -> Floats:
    """Each vertebra's height over its depth, between its corners: (..., vertebrae) (MORPH-UNASSESSED)."""
    corners = _corners(points, layout)
    upper, back, lower, front = np.abs(corners - np.roll(corners, -1, axis=0))
    return divided(front + back, upper + lower)


def vertebra_depths(points: Floats, layout: Layout) -> Floats:
    """The distance from the middle of each vertebra's front to that of its back: (..., vertebrae)."""
    upper_front, upper_back, lower_back, lower_front = _corners(points, layout)
    return np.asarray(np.abs(upper_front + lower_front - upper_back - lower_back) / 2)


def _corners(points: Floats, layout: Layout) -> Complexes:
    """(4, ..., vertebrae) as x + iy, in the order of `Vertebra.corners`."""
    return np.moveaxis(to_complex(points[..., [v.corners for v in layout.vertebrae], :]), -1, 0)


def _smoothed_landmarks(
    points: Floats, outline: tuple[int, ...], ends: tuple[int, ...], opposite: tuple[int, ...]
) -> Floats:
    indices, weights = endplate_smoother(outline, ends, opposite)
    return np.asarray(weights @ points[..., indices, :])


@cache
def endplate_smoother(
    outline: tuple[int, ...], landmarks: tuple[int, ...], opposite: tuple[int, ...]
) -> tuple[list[int], Floats]:
    """The points along an endplate, and the weights that give its landmarks on their least-squares parabola.

    A parabola passes through three points, so a sparse outline keeps its landmarks (MORPH-ENDPLATE).
    """
    front = outline.index(landmarks[0])
    onward = outline[front:] + outline[:front]
    for way in (onward, onward[:1] + onward[:0:-1]):
        endplate = list(way[: way.index(landmarks[-1]) + 1])
        if len(endplate) > 3 and set(landmarks) <= set(endplate) and not set(opposite) & set(endplate):
            powers = np.vander(np.linspace(-1, 1, len(endplate)), 3)
            return endplate, powers[[endplate.index(i) for i in landmarks]] @ np.linalg.pinv(powers)
    return list(landmarks), np.eye(len(landmarks))


def expected_sizes(relative: Floats, sound: Bools) -> Floats:
    """What each vertebra's relative heights would be if it were unfractured (MORPH-EXPECTED).

    It is a weighted mean of the other sound vertebrae and of the vertebra's own posterior height.
    relative: (..., vertebrae, 3) heights over their normal values. sound and the result: (..., vertebrae).
    """
    levels = np.arange(relative.shape[-2])
    apart = np.abs(levels[:, None] - levels)
    sizes = np.where(sound, mean_of_known(relative), np.nan)[..., None, :]
    weights = np.where(apart > 0, FALL_OFF ** (apart - 1.0), 0)
    others, posterior = mean_of_known(sizes, weights), relative[..., 2]
    uncrushed_posterior = np.where(posterior < (1 - SUSPECT_LOSS) * others, np.nan, posterior)
    estimates = np.where(apart > 0, sizes, uncrushed_posterior[..., None])
    return mean_of_known(estimates, np.where(apart > 0, weights, OWN_WEIGHT))


def height_losses(heights: Floats, normal_heights: Floats) -> Floats:
    """The share of each of (..., vertebrae, 3) heights that is missing (MORPH-RELATIVE, MORPH-LOSS).

    It is negative for a tall vertebra. Fractures only lower heights, so the first estimate of the patient's
    size is the upper quartile of the vertebrae's sizes (MORPH-SOUND).
    """
    relative = heights / normal_heights
    lowest = np.fmin.reduce(relative, axis=-1)
    expected = quantile_of_known(mean_of_known(relative), 0.75, axis=-1)[..., None]
    for _ in range(2):
        expected = expected_sizes(relative, sound=lowest > (1 - SUSPECT_LOSS) * expected)
    return 1 - divided(relative, expected[..., None])


def greatest_loss(losses: Floats) -> Floats:
    """The greatest of each vertebra's (..., 3) losses that are known: its `height_loss` (MORPH-LOSS)."""
    return np.asarray(np.fmax.reduce(losses, axis=-1))


def pattern_strengths(losses: Floats) -> Floats:
    """(..., 3) losses projected on each of the PATTERNS: (..., 3) (MORPH-PATTERNS).

    A strength is NaN if all the heights of its pattern are unknown.
    """
    patterns = np.array(list(PATTERNS.values())) * ~np.isnan(losses)[..., None, :]
    return divided(np.nansum(patterns * losses[..., None, :], axis=-1), np.linalg.norm(patterns, axis=-1))
