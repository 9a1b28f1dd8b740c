"""The anterior, middle and posterior height of each vertebra."""

from functools import cache

import numpy as np

from spinefit.arrays import Floats
from spinefit.layout import Layout


def vertebra_heights(points: Floats, layout: Layout) -> Floats:
    """(..., n, 2) points to (..., vertebrae, 3) heights in pixels; NaN where points are missing."""
    heights = np.full((*points.shape[:-2], len(layout.vertebrae), 3), np.nan)
    for level, vertebra in enumerate(layout.vertebrae):
        if vertebra.upper:
            upper, lower = (
                _landmarks(points, vertebra.outline, *ends)
                for ends in ((vertebra.upper, vertebra.lower), (vertebra.lower, vertebra.upper))
            )
            heights[..., level, :: 4 - len(vertebra.upper)] = np.linalg.norm(upper - lower, axis=-1)
    return heights


def _landmarks(
    points: Floats, outline: tuple[int, ...], ends: tuple[int, ...], opposite: tuple[int, ...]
) -> Floats:
    indices, weights = endplate_smoother(outline, ends, opposite)
    return np.asarray(weights @ points[..., indices, :])


@cache
def endplate_smoother(
    outline: tuple[int, ...], landmarks: tuple[int, ...], opposite: tuple[int, ...]
) -> tuple[list[int], Floats]:
    """The points along an endplate, and the weights that give its landmarks on their least-squares parabola.

    A parabola passes through three points, so a sparse outline keeps its landmarks as they are.
    """
    front = outline.index(landmarks[0])
    onward = outline[front:] + outline[:front]
    for way in (onward, onward[:1] + onward[:0:-1]):
        endplate = list(way[: way.index(landmarks[-1]) + 1])
        if len(endplate) > 3 and set(landmarks) <= set(endplate) and not set(opposite) & set(endplate):
            powers = np.vander(np.linspace(-1, 1, len(endplate)), 3)
            return endplate, powers[[endplate.index(i) for i in landmarks]] @ np.linalg.pinv(powers)
    return list(landmarks), np.eye(len(landmarks))
