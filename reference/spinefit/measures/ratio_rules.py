"""The published grading rules, which judge ratios of heights: Genant's, Eastell's and McCloskey's."""

import numpy as np

from spinefit.arrays import Floats
from spinefit.measures.grades import GENANT_BANDS, Grading, genant_band, strongest
from spinefit.measures.height_loss import SUSPECT_LOSS
from spinefit.measures.heights import at_offsets, height_ratios
from spinefit.measures.unknowns import divided, mean_of_known

# Hpp is the posterior height that the neighbours predict.
RATIOS = ("Ha/Hp", "Hm/Hp", "Hp/above", "Hp/below", "Ha/Hpp", "Hm/Hpp", "Hp/Hpp")
ABNORMAL_DEVIATIONS, SEVERE_DEVIATIONS = 3.0, 4.0  # standard deviations under a ratio's normal value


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
