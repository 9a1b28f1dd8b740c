"""Height ratios, the kind of deformity and a morphometric grade. For research, not diagnosis."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Floats
from spinefit.layout import Layout
from spinefit.measures.heights import vertebra_heights

KINDS = ("wedge", "biconcave", "crush")
GENANT_BANDS = (0.2, 0.25, 0.4)  # the least loss of height of grades 1, 2 and 3


@dataclass(frozen=True)
class Morphometry:
    """One vertebra. NaN, None and "" mean not assessed."""

    heights: tuple[float, ...]  # anterior, middle and posterior, in pixels
    ratios: tuple[float, ...]  # in the order of KINDS
    height_loss: float = np.nan
    deformity: str = ""  # "none", or one of KINDS
    grade: int | None = None


def median_of_known(values: Floats, axis: int) -> Floats:
    """The median without NaN; NaN where nothing is left."""
    return np.asarray(np.ma.median(np.ma.masked_invalid(values), axis).filled(np.nan))


def height_ratios(heights: Floats) -> Floats:
    """Ha/Hp, Hm/Hp, and Hp over the mean Hp of the neighbours. heights: (..., vertebrae, 3)."""
    posterior = np.where(heights[..., 2] > 0, heights[..., 2], np.nan)
    padded = np.pad(posterior, [(0, 0)] * (posterior.ndim - 1) + [(1, 1)], constant_values=np.nan)
    neighbours = median_of_known(np.stack([padded[..., :-2], padded[..., 2:]]), axis=0)
    return heights / np.stack([posterior, posterior, neighbours], axis=-1)


def normal_ratios(points: Floats, layout: Layout, unfractured: Bools | None = None) -> Floats:
    """What is normal at each level, from (N, n, 2) training outlines: (vertebrae, k), NaN where unknown."""
    heights = vertebra_heights(points, layout)
    if unfractured is not None:
        heights[~unfractured] = np.nan
    return median_of_known(height_ratios(heights), axis=0)


def measure_vertebrae(points: Floats, layout: Layout, normal: Floats | None = None) -> list[Morphometry]:
    """Each vertebra of one image's (n, 2) points. Without `normal_ratios` there is no grade."""
    heights = vertebra_heights(points, layout)
    ratios = height_ratios(heights)
    losses = 1 - ratios / (np.nan if normal is None else normal)
    measured = []
    for own_heights, own_ratios, loss in zip(heights.tolist(), ratios.tolist(), losses, strict=True):
        if np.isnan(loss).all():
            measured.append(Morphometry(tuple(own_heights), tuple(own_ratios)))
            continue
        worst = int(np.nanargmax(loss))
        grade = int(np.searchsorted(GENANT_BANDS, loss[worst], side="right"))
        kind = KINDS[worst] if grade else "none"
        measured.append(Morphometry(tuple(own_heights), tuple(own_ratios), float(loss[worst]), kind, grade))
    return measured
