"""What every grading rule shares: Genant's bands, and the form of its answer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arrays import Bools, Floats, Ints

GENANT_BANDS = (0.2, 0.25, 0.4)  # the least loss of height of grades 1, 2 and 3
ON_BOUNDARY = 1e-9  # 1 - 24/30 is just under 0.2 in floating point


@dataclass(frozen=True)
class Grading:
    """A rule's answer. Each array is (..., vertebrae).

    scores: the number that the rule judges, NaN for a vertebra that it cannot grade.
    limits: the score from which the grade is 1 or more.
    kinds: the index of the deformity in `PATTERNS`, which has a meaning only from grade 1.
    crush_assessed: whether the rule had another vertebra to compare this one with.
    """

    grades: Ints
    kinds: Ints
    scores: Floats
    limits: Floats
    crush_assessed: Bools


def reaches(values: Floats, boundaries: ArrayLike) -> Bools:
    """Whether values lie on or above boundaries, whatever rounding has done to them (MORPH-BANDS)."""
    return np.asarray(np.greater_equal(values + ON_BOUNDARY, boundaries))


def genant_band(loss: Floats) -> Ints:
    """The grade of a share of height lost (MORPH-BANDS). A boundary takes the higher grade; NaN takes 0."""
    return np.asarray(reaches(np.asarray(loss)[..., None], GENANT_BANDS).sum(axis=-1))


def strongest(strengths: Floats) -> Ints:
    """The index of the greatest known value on the last axis; of equals, the first (MORPH-KIND)."""
    return np.asarray(np.where(np.isnan(strengths), -np.inf, strengths).argmax(axis=-1))
