"""The default grading rule, whose limits were chosen against expert readers' grades of DXA scans."""

from typing import NamedTuple

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.measures.grades import Grading, genant_band, reaches, strongest
from spinefit.measures.height_loss import SUSPECT_LOSS, greatest_loss, pattern_strengths
from spinefit.measures.unknowns import divided


class CollapseBands(NamedTuple):
    """The least collapse index of each grade."""

    mild: float = 0.13
    mild_beside_moderate: float = 0.09  # where the same image has a grade of 2 or 3
    moderate: float = 0.175


BANDS = CollapseBands()
LEAST_SPREADS = 2.0  # the limit of grade 1 is at least this many of the normal wedge spreads
BORDERLINE_LOSS = 0.15  # the least loss of height of a borderline deformity,
BORDERLINE_SPREADS = 3.0  # which must also be this many of its normal spreads
LEAST_HOLLOW = 0.125  # how far the middle of a biconcavity lies under its back


def collapse_index(losses: Floats) -> Floats:
    """How far the front and the middle have sunk, from each vertebra's (..., 3) losses (MORPH-COLLAPSE).

    Their mean is compared with the mean of the posterior height and the expected size, which is 1 here.
    An average of two heights against two estimates is much less noisy than any one ratio.
    """
    anterior, middle, posterior = np.moveaxis(1 - losses, -1, 0)
    middle = np.where(np.isnan(middle), (anterior + posterior) / 2, middle)
    return 1 - divided(anterior + middle, posterior + 1)


def collapse_limits(
    moderate: Bools, has_middle: Bools, wedge_spreads: Floats, bands: CollapseBands
) -> Floats:
    """The collapse from which each of (..., vertebrae) has grade 1 (MORPH-LIMIT).

    moderate: which vertebrae have grade 2 or 3. Fractures cluster in a patient, so these lower the limit of
    the others. Without a middle height the index is too noisy for the lower limit.
    """
    beside_moderate = moderate.sum(axis=-1, keepdims=True) > moderate
    limits = np.where(beside_moderate & has_middle, bands.mild_beside_moderate, bands.mild)
    return np.asarray(np.fmax(limits, LEAST_SPREADS * wedge_spreads))


def is_borderline(losses: Floats, spreads: Floats) -> Bools:
    """Which of (..., 3) losses are a biconcavity, or a crush of four corners, from 15% (MORPH-BORDERLINE).

    The collapse index hardly sees these two, and fitted outlines understate them.
    """
    anterior, middle, posterior = np.moveaxis(losses, -1, 0)
    _, least_biconcave, least_crush = np.moveaxis(
        np.fmax(BORDERLINE_LOSS, BORDERLINE_SPREADS * spreads), -1, 0
    )
    biconcave = reaches(middle, least_biconcave) & reaches((1 - LEAST_HOLLOW) * (1 - posterior), 1 - middle)
    return np.asarray(biconcave | (np.isnan(middle) & reaches((anterior + posterior) / 2, least_crush)))


def grade_of(loss: Floats, abnormal: Bools) -> Ints:
    """Genant's band of a loss of height, and at least 1 for an abnormal shape (MORPH-GRADE)."""
    return np.asarray(np.maximum(genant_band(loss), abnormal))


def default_rule(losses: Floats, spreads: Floats, bands: CollapseBands = BANDS) -> Grading:
    """Grade (..., vertebrae, 3) losses by their greatest and by the collapse index (MORPH-GRADE)."""
    loss, collapse = greatest_loss(losses), collapse_index(losses)
    moderate = (genant_band(loss) >= 2) | reaches(collapse, bands.moderate)
    limits = collapse_limits(moderate, ~np.isnan(losses[..., 1]), spreads[:, 0], bands)
    abnormal = reaches(collapse, limits) | is_borderline(losses, spreads)
    sound = loss < SUSPECT_LOSS
    return Grading(
        grades=np.maximum(grade_of(loss, abnormal), 2 * moderate),
        kinds=strongest(pattern_strengths(losses)),
        scores=collapse,
        limits=limits,
        crush_assessed=sound.sum(axis=-1, keepdims=True) > sound,
    )
