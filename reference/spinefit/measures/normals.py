"""The normal proportions of each level: built in, stored in a model, or learnt from a set of outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arguments import checked_numbers
from spinefit.arrays import Bools, Floats
from spinefit.errors import InputError
from spinefit.layout import Layout
from spinefit.measures import nhanes
from spinefit.measures.grades import GENANT_BANDS, RATIOS, ratio_shortfalls
from spinefit.measures.heights import (
    PATTERNS,
    greatest_loss,
    height_losses,
    pattern_strengths,
    vertebra_heights,
)
from spinefit.measures.unknowns import mean_of_known, quantile_of_known, robust_deviation

FEWEST_FOR_NORMALS = 10  # images
LEAST_FOR_OWN_DEVIATION = 50  # a level with fewer vertebrae takes the deviation of all levels together
MOST_OFFSET = 0.035  # of a ratio's normal value; unfractured vertebrae vary by about this much
BETWEEN_PATIENTS = 0.03  # the least standard deviation assumed of an image's median ratio
STANDARD_ERRORS = 3.0  # an offset counts only beyond this many


@dataclass(frozen=True)
class Normals:
    """What is normal at each named level. NaN stands for a value that is unknown.

    heights: (levels, 3) anterior, middle and posterior, in any one unit.
    spreads: (levels, 3) the standard deviation of the strength of a wedge, a biconcavity and a crush.
    deviations: (levels, 7) that of each of `grades.RATIOS`, as a share of its normal value.
    """

    levels: tuple[str, ...]
    heights: Floats
    spreads: Floats
    deviations: Floats

    @cached_property
    def lacking(self) -> tuple[str, ...]:
        """The levels that have no normal heights."""
        return tuple(
            level for level, own in zip(self.levels, self.heights, strict=True) if np.isnan(own).all()
        )

    def at(self, levels: Sequence[str]) -> "Normals":
        """The values of these levels, found by name in either case. A level that has none gets NaN."""
        if tuple(levels) == self.levels:
            return self
        rows = {name.upper(): row for row, name in enumerate(self.levels)}
        chosen = [rows.get(name.upper(), -1) for name in levels]
        heights, spreads, deviations = (
            np.vstack([table, np.full(table.shape[1], np.nan)])[chosen]
            for table in (self.heights, self.spreads, self.deviations)
        )
        return Normals(tuple(levels), heights, spreads, deviations)


NHANES = Normals(
    tuple(nhanes.HEIGHTS),
    np.array(list(nhanes.HEIGHTS.values())),
    np.tile(nhanes.SPREADS, (len(nhanes.HEIGHTS), 1)),
    np.array(list(nhanes.DEVIATIONS.values())),
)


def model_normals(levels: Sequence[str], normal_ratios: ArrayLike) -> Normals:
    """The normals that a model stores as `normal_ratios`, (levels, 6).

    A model stores no deviations of ratios. They are estimated as the mean ones of NHANES, widened as much as
    the model's spreads are wider than those of NHANES.
    """
    heights, spreads = np.hsplit(checked_numbers(normal_ratios, (len(levels), 6), "normal"), 2)
    if (heights <= 0).any() or (spreads < 0).any():
        raise InputError("normal heights must be positive, and their spreads must not be negative")
    widening = np.fmax.reduce(spreads / nhanes.SPREADS, axis=-1, keepdims=True, initial=1.0)
    return Normals(tuple(levels), heights, spreads, widening * mean_of_known(NHANES.deviations.T))


def median_heights(heights: Floats) -> Floats:
    """Typical (vertebrae, 3) heights of (N, vertebrae, 3), free of each image's scale (MORPH-NORMAL)."""
    scales: Floats = np.ones(len(heights))
    for _ in range(3):
        typical = quantile_of_known(heights / scales[:, None, None], 0.5, axis=0)
        scales = quantile_of_known((heights / typical).reshape(len(heights), -1), 0.5, axis=1)
    return np.asarray(typical / mean_of_known(typical.ravel()))


def unfractured_heights(heights: Floats, unfractured: Bools) -> Floats:
    """(N, vertebrae, 3) heights, with NaN for those labelled or found as fractured (MORPH-UNFRACTURED)."""
    usable = np.where(unfractured[..., None] & (heights > 0), heights, np.nan)
    kept = usable
    for _ in range(2):
        fractured = greatest_loss(height_losses(usable, median_heights(kept))) >= GENANT_BANDS[0]
        kept = np.where(fractured[..., None], np.nan, usable)
    return kept


def learn_normals(points: Floats, layout: Layout, unfractured: Bools | None = None) -> Normals:
    """The normal heights, spreads (MORPH-SPREAD) and deviations (MORPH-DEVIATION) of (N, n, 2) outlines.

    unfractured: (N, vertebrae), False for a vertebra that is known to be fractured or deformed.
    """
    heights = vertebra_heights(points, layout)
    heights = unfractured_heights(heights, np.asarray(True if unfractured is None else unfractured))
    typical = median_heights(heights)
    spreads = robust_deviation(pattern_strengths(height_losses(heights, typical)).reshape(-1, len(PATTERNS)))
    shortfalls = ratio_shortfalls(heights / typical)
    deviations = np.where(
        (~np.isnan(shortfalls)).sum(axis=0) >= LEAST_FOR_OWN_DEVIATION,
        robust_deviation(shortfalls),
        robust_deviation(shortfalls.reshape(-1, len(RATIOS))),
    )
    return Normals(layout.names, typical, np.broadcast_to(spreads, typical.shape), deviations)


def ratio_offsets(heights: Floats, normals: Normals) -> dict[str, float]:
    """The ratios whose median in (N, vertebrae, 3) heights is clearly not normal, as shares above normal.

    Most vertebrae of any study are unfractured, so such an offset shows another way of placing the points.
    Against these normals, ratios that are too high hide fractures, and ratios that are too low invent them.
    """
    # A patient's vertebrae resemble each other, so the images count as the sample.
    by_image = -quantile_of_known(ratio_shortfalls(heights / normals.heights), 0.5, axis=-2)
    offsets = {}
    for name, column in zip(("wedge", "biconcavity"), by_image.T, strict=False):
        if len(known := column[~np.isnan(column)]):
            offset = float(np.median(known))
            error = max(float(robust_deviation(known - offset)), BETWEEN_PATIENTS) / np.sqrt(len(known))
            if abs(offset) > max(MOST_OFFSET, STANDARD_ERRORS * error):
                offsets[name] = offset
    return offsets
