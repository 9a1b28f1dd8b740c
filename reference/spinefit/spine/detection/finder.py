"""Find whatever vertebrae are in view, at any scale, and name them afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex
from spinefit.geometry.resampling import enlargement, shrink
from spinefit.geometry.similarity import Similarity
from spinefit.spine.detection.bands import LEVEL_WEIGHT, along_band
from spinefit.spine.detection.chains import (
    CENTRE_WEIGHT,
    HIDDEN_SCORE,
    Chains,
    Detection,
    grid_over,
    prior_scores,
    search_grid,
)
from spinefit.spine.detection.naming import FAMILIAR, judge_chain
from spinefit.spine.detection.score_maps import Region, Survey, radius_from_clicks
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose

ZOOM = 1.2  # from one radius that is tried to the next
FINEST = 44  # an image is searched as if it were at most a square of this many radii,
COARSEST = 5  # and at least this many high
STEP_FREEDOM = (1.2, 0.7)  # on the chain's spreads: a fracture bends a spine more than it changes its gaps
PLAIN_SPINE = 25.0  # a chain's total with about six plain vertebrae


@dataclass(frozen=True)
class Sighting:
    """The best chain at the best scale. Unless clicks name it, its names are only rough."""

    chains: Chains
    survey: Survey
    nearby: Sequence[Survey]  # that one, and those at the scales on either side
    marks: Complexes  # (levels,) the clicks, or NaN
    enlarge: Similarity  # from the image that was searched to the given one

    @property
    def score(self) -> float:
        """The total, allowing for how many more levels are in view if the vertebrae are small."""
        return self.chains.total * float(np.sqrt(self.chains.region.radius))

    @property
    def detection(self) -> Detection:
        found = self.chains.detection(self.survey.chain, self.marks, len(self.survey.model.layout.vertebrae))
        return replace(found, centres=self.enlarge(found.centres))


def sight_spine(model: SpineModel, image: Image, spacing_mm: float | None, clicks: Floats) -> Sighting:
    """Look for the spine at every likely scale, near any of the (vertebrae, 2) clicks that are not NaN."""
    chain = model.chain
    assert chain is not None
    clicks = clicks[list(chain.levels)]
    radii = _likely_radii(chain, image, spacing_mm, to_complex(clicks))
    # Every scale resamples the whole image, which is far quicker once that is no finer than the forests see.
    factor = int(np.clip(2 * radii.min() / model.settings.finder.w_frame, 1, min(image.shape)))
    image, enlarge = shrink(image, factor) if factor > 1 else image, enlargement(factor)
    surveys = [Survey(model, chain, Region.whole(image, radius / factor)) for radius in radii]
    return _best_scale(surveys, to_complex(enlarge.inverse()(clicks)), enlarge)


def name_spine(sighting: Sighting) -> Detection:
    """The centres by their names. Any click settles those. Without one, the anatomy stands in for it."""
    found, unclicked = sighting.detection, np.isnan(sighting.marks).all()
    if unclicked and sighting.chains.total <= 0:  # nothing in view is like a vertebra
        return Detection(np.full_like(found.centres, np.nan), found.margins)
    anatomy, named = judge_chain(sighting.survey, sighting.chains.best), sighting
    if not anatomy:
        return found
    model, chain = sighting.survey.model, sighting.survey.chain
    is_familiar = not model.simulated and anatomy.likeness > FAMILIAR
    lead = sighting.chains.lead_over_other_spines
    # With no sacrum to count from, the band counts a familiar image best if it is left free.
    if unclicked and (anatomy.shift or chain.ends_at_sacrum or not is_familiar):
        named = _best_scale(sighting.nearby, anatomy.as_click(), sighting.enlarge)
        if anatomy.shift and not model.simulated:  # such a chain is seldom miscounted, so either may be wrong
            lead = 0
    found = (_sharpened(named) if is_familiar else named).detection
    return replace(found, margins=np.minimum(found.margins, lead))


def _sharpened(sighting: Sighting) -> Sighting:
    """The sighting, with its chain searched again along a band."""
    survey = sighting.survey

    def by_image(places: Complexes) -> Floats:
        return survey.centre_maps.at(places) + LEVEL_WEIGHT * survey.level_maps.at(places)[1:-1]

    chains = along_band(survey.model, sighting.chains, by_image, HIDDEN_SCORE / CENTRE_WEIGHT, sighting.marks)
    return replace(sighting, chains=chains)


def _best_scale(surveys: Sequence[Survey], marks: Complexes, enlarge: Similarity) -> Sighting:
    """The best chain in any of the surveys, which go from large vertebrae to small."""
    sightings: list[Sighting] = []
    for number, survey in enumerate(surveys):
        nearby = surveys[max(number - 1, 0) : number + 2]
        sightings.append(Sighting(_search(survey, marks), survey, nearby, marks, enlarge))
        best = max(sightings, key=lambda sighting: sighting.score)
        # The smallest vertebrae take the longest to look for, so stop once a plain spine is well behind.
        if best.chains.total > PLAIN_SPINE and all(best is not last for last in sightings[-2:]):
            break
    return best


def _search(survey: Survey, marks: Complexes) -> Chains:
    chain, region, grid = survey.chain, survey.region, grid_over(survey.region)
    scores = CENTRE_WEIGHT * survey.centre_maps.at(grid) + survey.level_maps.at(grid)[1:-1]

    gains = (scores - HIDDEN_SCORE).astype(np.float32)  # so that totals at different scales compare
    prior = partial(prior_scores, chain, region, marks)
    return search_grid(region, gains, 0, prior, chain.steps, chain.spreads * STEP_FREEDOM)


def _likely_radii(chain: Chain, image: Image, spacing_mm: float | None, marks: Complexes) -> Floats:
    """The radii in pixels to search at, largest first: three if clicks or the spacing tell the size."""
    usual = usual_pose(chain.place, image.shape, spacing_mm).scale
    has_true_size = spacing_mm and np.isfinite(chain.place.unit_mm)
    if radius := radius_from_clicks(chain, marks) or (usual if has_true_size else 0):
        return radius * ZOOM ** np.arange(1.0, -2, -1)
    limits = np.array([image.size**0.5 / FINEST, len(image) / COARSEST])
    finest, coarsest = np.rint(np.log(limits / usual) / np.log(ZOOM))
    return np.asarray(usual * ZOOM ** np.arange(max(coarsest, 1), min(finest, -1) - 1, -1))
