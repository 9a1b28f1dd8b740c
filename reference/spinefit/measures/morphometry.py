"""Height ratios, the kind of deformity and a morphometric grade. For research, not diagnosis."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Floats
from spinefit.layout import Layout
from spinefit.measures.height_loss import height_losses, mean_of_known, quantile_of_known
from spinefit.measures.heights import vertebra_heights

# Each kind's pattern of loss in the anterior, middle and posterior height.
PATTERNS = {"wedge": (1, 0.5, 0), "biconcave": (0, 1, 0), "crush": (1, 1, 1)}
GENANT_BANDS = (0.2, 0.25, 0.4)  # the least loss of height of grades 1, 2 and 3
BORDERLINE_LOSS = 0.15  # from here to the first band, a loss is grade 1 only if it is abnormal:
ABNORMAL_SPREADS = 3.0  # if its pattern is this many standard deviations strong
DEVIATIONS_PER_MAD = 1.4826  # for a normal distribution


@dataclass(frozen=True)
class Morphometry:
    """One vertebra. NaN, None and "" mean not assessed."""

    heights: tuple[float, ...]  # anterior, middle and posterior, in pixels
    ratios: tuple[float, ...]  # wedge, biconcavity and crush
    height_loss: float = np.nan  # the greatest of the three, as a share
    deformity: str = ""  # "none", or a key of PATTERNS
    grade: int | None = None


def height_ratios(heights: Floats) -> Floats:
    """Ha/Hp, Hm/Hp, and Hp over the mean Hp of the adjacent vertebrae. heights: (vertebrae, 3)."""
    posterior = np.where(heights[:, 2] > 0, heights[:, 2], np.nan)
    padded = np.concatenate([[np.nan], posterior, [np.nan]])
    neighbours = mean_of_known(np.column_stack([padded[:-2], padded[2:]]))
    return np.asarray(heights / np.column_stack([posterior, posterior, neighbours]))


def pattern_strengths(losses: Floats) -> Floats:
    """(..., 3) losses projected on each of the PATTERNS: (..., 3). NaN if its heights are all unknown."""
    patterns = np.array(list(PATTERNS.values())) * ~np.isnan(losses)[..., None, :]
    lengths = np.linalg.norm(patterns, axis=-1)
    return np.asarray(
        np.nansum(patterns * losses[..., None, :], axis=-1) / np.where(lengths, lengths, np.nan)
    )


def median_heights(heights: Floats) -> Floats:
    """Typical (vertebrae, 3) heights of (N, vertebrae, 3), free of each image's scale, by median polish."""
    scales: Floats = np.ones(len(heights))
    for _ in range(3):
        typical = quantile_of_known(heights / scales[:, None, None], 0.5, axis=0)
        scales = quantile_of_known((heights / typical).reshape(len(heights), -1), 0.5, axis=1)
    return np.asarray(typical / mean_of_known(typical.ravel()))


def normal_ratios(points: Floats, layout: Layout, unfractured: Bools | None = None) -> Floats:
    """What is normal at each level, from (N, n, 2) training outlines: (vertebrae, 6), NaN where unknown.

    Three heights as ratios to the mean height of all levels, then the standard deviation of each pattern's
    strength, which all levels share. Vertebrae that look fractured are left out, labelled or not.
    """
    heights = vertebra_heights(points, layout)
    heights[heights == 0] = np.nan
    if unfractured is not None:
        heights[~unfractured] = np.nan
    whole = heights
    for _ in range(2):
        broken = np.fmax.reduce(height_losses(heights, median_heights(whole)), axis=-1) >= GENANT_BANDS[0]
        whole = np.where(broken[..., None], np.nan, heights)
    typical = median_heights(whole)
    strengths = pattern_strengths(height_losses(whole, typical)).reshape(-1, len(PATTERNS))
    spreads = DEVIATIONS_PER_MAD * quantile_of_known(np.abs(strengths), 0.5, axis=0)
    return np.column_stack([typical, np.broadcast_to(spreads, typical.shape)])


def grade_of(loss: float, abnormal: bool) -> int:
    """Genant's band of a loss of height. Fits shrink fractures, so an abnormal borderline loss is grade 1."""
    return sum(loss >= band for band in GENANT_BANDS) or int(abnormal and loss >= BORDERLINE_LOSS)


def measure_vertebrae(points: Floats, layout: Layout, normal: Floats | None = None) -> list[Morphometry]:
    """Each vertebra of one image's (n, 2) points. Without `normal_ratios` there is no grade."""
    heights = vertebra_heights(points, layout)
    ratios = height_ratios(heights)
    typical, spreads = np.hsplit(np.full((len(heights), 6), np.nan) if normal is None else normal, 2)
    losses = height_losses(heights, typical)
    strengths = pattern_strengths(losses)
    abnormal = strengths >= ABNORMAL_SPREADS * spreads
    measured = []
    for level, loss in enumerate(np.fmax.reduce(losses, axis=-1).tolist()):
        plain = tuple(heights[level].tolist()), tuple(ratios[level].tolist())
        if np.isnan(loss):
            measured.append(Morphometry(*plain))
            continue
        grade = grade_of(loss, bool(abnormal[level].any()))
        kind = list(PATTERNS)[np.nanargmax(strengths[level])] if grade else "none"
        measured.append(Morphometry(*plain, loss, kind, grade))
    return measured


def measure_fits(
    points: Floats, layout: Layout, normal: Floats | None, flagged: Collection[str]
) -> list[Morphometry]:
    """As `measure_vertebrae`, but a flagged outline is no yardstick for those that are not flagged."""
    measured = measure_vertebrae(points, layout, normal)
    if not flagged:
        return measured
    trusted = points.copy()
    trusted[layout.indices([layout.names.index(name) for name in flagged])] = np.nan
    pairs = zip(layout.names, measured, measure_vertebrae(trusted, layout, normal), strict=True)
    return [among_all if name in flagged else among_trusted for name, among_all, among_trusted in pairs]
