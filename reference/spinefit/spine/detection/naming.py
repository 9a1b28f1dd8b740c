"""Which levels some vertebrae are: by how each looks, and by where the sacrum begins."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, known, to_complex, to_points
from spinefit.spine.confidence.calibration import normalised_support, quality_features
from spinefit.spine.detection.chains import (
    CENTRE_WEIGHT,
    HIDDEN_SCORE,
    click_scores,
    grid_over,
    in_view,
    search_grid,
)
from spinefit.spine.detection.score_maps import (
    BACKGROUND,
    GAP,
    Region,
    Survey,
    framing_scores,
    radius_from_clicks,
)
from spinefit.spine.model import SpineModel
from spinefit.spine.searching import search_until_settled

REACH = 3  # levels up and down that the names are tried
SHIFTS = np.arange(-REACH, REACH + 1)
CONTEXT = 4 + 8j  # how far round fitted centres the forests look, in radii across and down
# The level forest counts well on images like those that it learnt from, and is often a level off on others.
# So its weight, beside the sacrum's, is 1, and this much more for each unit of likeness over FAMILIAR.
LIKENESS_WEIGHT, FAMILIAR = 4.0, 0.6
# The sacrum's centre score lies under this share of the way from that of bare tissue to a plain vertebra's.
SACRAL_SHARE, TISSUE_SCORE = 0.65, -2.2
SACRAL_LIMITS = (-0.6, 1)  # of one place's evidence: a faint vertebra is commoner than a plain sacrum
# A vertebra's outline has more normalised support than the first, and no more counts than the second.
SACRAL_SUPPORT, FULL_SUPPORT, OUTLINE_WEIGHT = 0.62, 1.2, 2.0


@dataclass(frozen=True)
class Anatomy:
    """What the finder makes of some fitted vertebrae. The defaults cast no doubt on them."""

    # The evidence for adding each of SHIFTS to their levels.
    name_scores: Floats = field(default_factory=lambda: np.where(SHIFTS, -np.inf, 0))
    likeness: float = np.inf  # the level forest's mean score for them, by the names that suit them best
    clarity: float = np.inf  # the centre forest's score that a quarter of them reach

    @property
    def names_lead(self) -> float:
        """By how much their names beat any others."""
        return float(self.name_scores[REACH] - np.delete(self.name_scores, REACH).max())


def judge_anatomy(model: SpineModel, image: Image, points: Floats) -> Anatomy:
    """Weigh the names of the vertebrae with these fitted (n, 2) points, if the model has a level forest."""
    chain, centres = model.chain, model.layout.centres(points)
    if chain is None or chain.format == 1 or not known(centres[list(chain.levels)]).any():
        return Anatomy()
    places = to_complex(centres[list(chain.levels)])
    radius = radius_from_clicks(chain, places) or float(np.nanmedian(model.layout.radii(points)))
    return weigh_names(Survey(model, chain, Region.around(image, radius, places, CONTEXT)), places)


def weigh_names(survey: Survey, centres: Complexes) -> Anatomy:
    """Weigh each way to name the centres of the chain's levels, which are NaN where one is unseen."""
    chain, seen = survey.chain, centres[~np.isnan(centres)]
    looks = survey.level_maps.at(seen)
    likeness = float(_as_shifted(looks, centres).max())
    looks += framing_scores(chain, survey.region, seen.imag)
    scores = (1 + LIKENESS_WEIGHT * max(likeness - FAMILIAR, 0)) * _as_shifted(looks, centres)
    if chain.format == 2:  # its forests have learnt nothing but spines, so they cannot tell what is not one
        return Anatomy(scores)
    clarity = float(np.quantile(survey.centre_maps.at(seen), 0.75))
    if chain.ends_at_sacrum:
        scores = _with_sacrum(survey, centres, clarity, scores)
    return Anatomy(scores, likeness, clarity)


def _with_sacrum(survey: Survey, centres: Complexes, clarity: float, scores: Floats) -> Floats:
    """The scores of SHIFTS, plus how far just the places down to the last level look like vertebrae."""
    places, dividing = _extended(survey, centres), TISSUE_SCORE + SACRAL_SHARE * (clarity - TISSUE_SCORE)
    shown, last = in_view(survey.region, places), len(centres) - 1 + REACH - SHIFTS
    vertebral = (survey.centre_maps.at(places)[0] - dividing).clip(*SACRAL_LIMITS) * shown
    # The pelvis often hides L5 from the centre forest, so outlines are tried on both sides of the likely end.
    end = last[np.argmax(scores + vertebral.cumsum()[last])]
    for place in range(max(end, 1), min(end + 2, len(places))):
        if shown[place]:
            vertebral[place] += _outline_evidence(survey, places[place - 1 : place + 1])
    return np.asarray(scores + vertebral.cumsum()[last])


def _outline_evidence(survey: Survey, pair: Complexes) -> float:
    """How well the last level's outline fits at the lower of two places: above 0 if well enough."""
    model, last = survey.model, survey.chain.levels[-1]
    if not model.calibration or not {last - 1, last} <= model.level_models.keys():
        return 0.0
    centres = np.full((len(model.layout.vertebrae), 2), np.nan)
    centres[last - 1 : last + 1] = to_points(pair)
    found = search_until_settled(model, survey.region.image, centres, None, 2)
    support = normalised_support(model.calibration, quality_features(model, found, np.inf)[last])
    return OUTLINE_WEIGHT * (min(support, FULL_SUPPORT) - SACRAL_SUPPORT)


def _as_shifted(scores: Floats, centres: Complexes) -> Floats:
    """For each of SHIFTS, the seen centres' mean score as the levels that they then are.

    scores: (levels + 2, seen centres), from one level above the chain to one below.
    """
    rows = np.flatnonzero(~np.isnan(centres)) + SHIFTS[:, None] + 1
    own = scores[rows.clip(0, len(scores) - 1), np.arange(scores.shape[1])]
    return np.asarray(np.where((rows >= 0) & (rows < len(scores)), own, np.log(BACKGROUND)).mean(axis=1))


def _extended(survey: Survey, centres: Complexes) -> Complexes:
    """The centres, with those that are missing and REACH more at each end, as the centre forest sees them."""
    chain, region = survey.chain, survey.region
    if not len(chain.steps):
        return np.asarray(centres + 1j * GAP * region.radius * SHIFTS)
    steps, spreads = (np.pad(each, [(REACH, REACH), (0, 0)], "edge") for each in (chain.steps, chain.spreads))
    marks = np.pad(centres, REACH, constant_values=np.nan)
    scores = CENTRE_WEIGHT * survey.centre_maps.at(grid_over(region)).repeat(len(marks), axis=0)
    prior = partial(click_scores, marks, region.radius)
    return search_grid(region, scores, HIDDEN_SCORE, prior, steps, spreads).best
