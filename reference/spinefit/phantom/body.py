"""The outline of a vertebral body, seen from the side."""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Floats
from spinefit.layout import Layout, Vertebra


def _side_counts(n_points: int) -> tuple[int, int, int]:
    """Points on each endplate (odd, corners included), and within the back and the front wall."""
    endplate = 2 * max(n_points // 6, 1) + 1
    walls = n_points - 2 * endplate
    return endplate, walls // 2, walls - walls // 2


def body_outline(
    depth: float, heights: Sequence[float], n_points: int, waist: float = 0.07, upper_share: float = 0.5
) -> Floats:
    """(n_points, 2) points about the origin, for 6 points or more. The patient faces -x, and y points down.

    They run from the upper front corner along the upper endplate, down the back wall and round.
    heights: anterior, middle and posterior. waist: how far the front wall curves in, as a share of depth.
    upper_share: the upper endplate's part of the two endplates' hollows.
    """
    n_endplate, n_back, n_front = _side_counts(n_points)
    anterior, middle, posterior = heights
    u = np.linspace(0, 1, n_endplate)
    x, half_height = (u - 0.5) * depth, (anterior + (posterior - anterior) * u) / 2
    hollow = ((anterior + posterior) / 2 - middle) * 4 * u * (1 - u)
    upper = np.column_stack([x, upper_share * hollow - half_height])
    lower = np.column_stack([x, half_height - (1 - upper_share) * hollow])
    back = _wall(upper[-1], lower[-1], n_back, -0.5 * waist * depth)
    front = _wall(lower[0], upper[0], n_front, waist * depth)
    return np.concatenate([upper, back, lower[::-1], front])


def _wall(start: Floats, end: Floats, count: int, bow: float) -> Floats:
    t = np.linspace(0, 1, count + 2)[1:-1, None]
    return np.asarray(start + t * (end - start) + np.sin(np.pi * t) * [bow, 0])


def body_layout(names: Sequence[str], n_points: Sequence[int]) -> Layout:
    """The layout of `body_outline`s with these numbers of points, one after another."""
    vertebrae, first = [], 0
    for name, count in zip(names, n_points, strict=True):
        n_endplate, n_back, _ = _side_counts(count)
        along = (0, n_endplate // 2, n_endplate - 1)
        lower_front = first + 2 * n_endplate + n_back - 1
        upper, lower = tuple(first + i for i in along), tuple(lower_front - i for i in along)
        vertebrae.append(Vertebra(name, tuple(range(first, first + count)), upper, lower))
        first += count
    return Layout(tuple(vertebrae))
