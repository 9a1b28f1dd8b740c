"""The finder of models of formats 1 and 2, kept so that the points which they fit do not move."""

from dataclasses import replace
from functools import partial

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex
from spinefit.spine.detection.bands import LEVEL_WEIGHT, along_band
from spinefit.spine.detection.chains import Chains, Detection, grid_over, prior_scores, search_grid
from spinefit.spine.detection.naming import judge_chain
from spinefit.spine.detection.score_maps import GAP, Region, Survey, radius_from_clicks
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose

ZOOMS = (1.0, 0.77, 1.3, 0.6, 1.7)  # the factors on an uncertain radius that are tried
HIDDEN_COST = 2.5  # a level out of view scores this much under the best place in view
MARGIN_UNIT = 0.4  # for each level, of a margin over the whole image


def detect_spine(
    model: SpineModel, image: Image, spacing_mm: float | None, clicks: Floats, radius: float | None = None
) -> Detection:
    """The best chain of centres, near any of the (vertebrae, 2) clicks that are not NaN."""
    chain = model.chain
    assert chain is not None
    marks = to_complex(clicks[list(chain.levels)])
    radii = [radius] if radius else _likely_radii(chain, image, spacing_mm, marks)
    surveys = (Survey(model, chain, Region.whole(image, each)) for each in radii)
    survey, rough = max(((own, _search(own, marks)) for own in surveys), key=lambda pair: pair[1].total)
    best = _sharpened(survey, rough, marks)
    anatomy = judge_chain(survey, best.best) if chain.ends_at_sacrum and np.isnan(marks).all() else None
    lead = rough.lead_over_other_spines
    if anatomy and anatomy.shift:  # the finder and the sacrum disagree, so either may be wrong
        lead, best = 0, _sharpened(survey, _search(survey, anatomy.as_click()), anatomy.as_click())
    found = best.detection(chain, marks, len(clicks))
    return replace(found, margins=np.minimum(found.margins, lead))


def _by_image(survey: Survey, places: Complexes) -> Floats:
    weight = 1.0 if survey.chain.format == 1 else LEVEL_WEIGHT
    return survey.centre_maps.at(places) + weight * survey.level_maps.at(places)[1:-1]


def _search(survey: Survey, marks: Complexes) -> Chains:
    chain, region = survey.chain, survey.region
    scores, prior = _by_image(survey, grid_over(region)), partial(prior_scores, chain, region, marks)
    found = search_grid(region, scores, scores.max() - HIDDEN_COST, prior, chain.steps, chain.spreads, 0)
    return replace(found, totals=found.totals / (MARGIN_UNIT * len(marks)))


def _sharpened(survey: Survey, rough: Chains, marks: Complexes) -> Chains:
    if survey.chain.format == 1:
        return rough
    hidden_score = float(_by_image(survey, grid_over(survey.region)).max()) - HIDDEN_COST
    return along_band(survey.model, rough, partial(_by_image, survey), hidden_score, marks)


def _likely_radii(chain: Chain, image: Image, spacing_mm: float | None, marks: Complexes) -> list[float]:
    """One radius if clicks far apart or the spacing fix it, and else several."""
    if radius := radius_from_clicks(chain, marks):
        is_sure = np.abs(np.diff(marks[~np.isnan(marks)])).sum() >= 3 * GAP * radius
        return [radius * zoom for zoom in ZOOMS[: 1 if is_sure else 3]]
    usual = usual_pose(chain.place, image.shape, spacing_mm).scale
    has_true_size = spacing_mm and np.isfinite(chain.place.unit_mm)
    return [usual * zoom for zoom in (ZOOMS[:1] if has_true_size else ZOOMS)]
