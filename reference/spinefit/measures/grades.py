"""The grading rules: the default one, with limits chosen against experts, and three published ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arrays import Bools, Floats, Ints
from spinefit.measures.heights import (
    SUSPECT_LOSS,
    at_offsets,
    greatest_loss,
    height_ratios,
    pattern_strengths,
)
from spinefit.measures.unknowns import divided, mean_of_known

GENANT_BANDS = (0.2, 0.25, 0.4)  # the least loss of height of grades 1, 2 and 3
ON_BOUNDARY = 1e-9  # 1 - 24/30 is just under 0.2 in floating point
# Hpp is the posterior height that the neighbours predict.
RATIOS = ("Ha/Hp", "Hm/Hp", "Hp/above", "Hp/below", "Ha/Hpp", "Hm/Hpp", "Hp/Hpp")
ABNORMAL_DEVIATIONS, SEVERE_DEVIATIONS = 3.0, 4.0  # standard deviations under a ratio's normal value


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


def genant_rule(heights: Floats) -> Grading:
    """Genant's bands on the least of the three plain ratios of (..., vertebrae, 3) heights (MORPH-GENANT)."""
    losses = 1 - height_ratios(heights)
    scores = np.fmax.reduce(losses, axis=-1)
    limits = np.full_like(scores, GENANT_BANDS[0])
    return Grading(genant_band(scores), strongest(losses), scores, limits, ~np.isnan(losses[..., 2]))


def predicted_posterior(posterior: Floats) -> Floats:
    """Hpp of (..., vertebrae) relative posterior heights, from two levels each way (MORPH-PREDICTED)."""
    near = at_offsets(posterior, (-2, -1, 1, 2))
    tallest = np.fmax.reduce(near, axis=-1, keepdims=True)
    return mean_of_known(np.where(near >= (1 - SUSPECT_LOSS) * tallest, near, np.nan))


def ratio_shortfalls(relative: Floats) -> Floats:
    """The share by which each of the RATIOS lies under its normal value (MORPH-SHORTFALL).

    relative: (..., vertebrae, 3) heights over their normal values. Returns (..., vertebrae, 7).
    """
    posterior = relative[..., 2:]
    ratios = (
        divided(relative[..., :2], posterior),
        posterior / at_offsets(posterior[..., 0], (-1, 1)),
        relative / predicted_posterior(posterior[..., 0])[..., None],
    )
    return 1 - np.concatenate(ratios, axis=-1)


def eastell_rule(z_scores: Floats) -> Grading:
    """Grade 1 from 3 and grade 2 from 4 standard deviations under normal, in any ratio (MORPH-EASTELL).

    z_scores: (..., vertebrae, 7) shortfalls over their standard deviations.
    """
    wedge, biconcave, above, below = np.moveaxis(z_scores[..., :4], -1, 0)
    crush = np.fmax(above, below)
    by_kind = np.stack([wedge, biconcave, crush], axis=-1)
    scores = np.fmax.reduce(by_kind, axis=-1)
    grades = (scores >= ABNORMAL_DEVIATIONS).astype(np.intp) + (scores >= SEVERE_DEVIATIONS)
    return Grading(
        grades, strongest(by_kind), scores, np.full_like(scores, ABNORMAL_DEVIATIONS), ~np.isnan(crush)
    )


def mccloskey_rule(z_scores: Floats, loss: Floats) -> Grading:
    """A deformity needs two ratios that are 3 standard deviations from normal (MORPH-MCCLOSKEY).

    z_scores: as for `eastell_rule`. The rule has no grades, so a deformity takes the band of its `loss`.
    """
    a_p, m_p, _, _, a_pp, m_pp, p_pp = np.moveaxis(z_scores, -1, 0)
    posterior_wedge = np.minimum(p_pp, -a_p)
    wedge = np.fmax(np.minimum(a_p, a_pp), posterior_wedge)
    by_kind = np.stack([wedge, np.minimum(m_p, m_pp), np.minimum(p_pp, a_pp)], axis=-1)
    scores = np.fmax.reduce(by_kind, axis=-1)
    grades = np.where(scores >= ABNORMAL_DEVIATIONS, np.maximum(genant_band(loss), 1), 0)
    return Grading(
        grades, strongest(by_kind), scores, np.full_like(scores, ABNORMAL_DEVIATIONS), ~np.isnan(p_pp)
    )
