"""The finder of models of formats 1 and 2, kept so that the points which they fit do not move."""

from functools import partial

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex, to_points
from spinefit.clm.voters import vote_weights
from spinefit.spine.detection.bands import LEVEL_WEIGHT, along_band
from spinefit.spine.detection.chains import (
    Detection,
    grid_over,
    prior_scores,
    search_grid,
)
from spinefit.spine.detection.score_maps import (
    CENTRE_BLUR,
    GAP,
    LEVEL_BLUR,
    Region,
    ScoreMaps,
    Survey,
    blurred_votes,
    leaves_over,
    radius_from_clicks,
)
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose

ZOOMS = (1.0, 0.77, 1.3, 0.6, 1.7)  # the factors on an uncertain radius that are tried
HIDDEN_COST = 2.5  # a level out of view scores this much under the best place in view


def detect_spine(
    model: SpineModel, image: Image, spacing_mm: float | None, clicks: Floats, radius: float | None = None
) -> Detection:
    """The best chain of centres, near any of the (vertebrae, 2) clicks that are not NaN."""
    chain = model.chain
    assert chain is not None
    marks = to_complex(clicks[list(chain.levels)])
    radii = [radius] if radius else _likely_radii(chain, image, spacing_mm, marks)
    searches = (_Search(model, chain, Region.whole(image, each), marks) for each in radii)
    best = max(searches, key=lambda search: search.chains.total)
    found = best.chains
    if chain.format == 2:
        found = along_band(model, found, best.by_image, best.hidden_score, marks)
    return found.detection(chain, marks, len(clicks))


class _Search:
    """The chains at one radius."""

    def __init__(self, model: SpineModel, chain: Chain, region: Region, marks: Complexes) -> None:
        self.model, self.region = model, region
        last = len(model.settings.stages)
        self.centre_maps = self._votes((0, last), CENTRE_BLUR)
        if chain.format == 1:  # each level has a forest of its own, which votes for its exact centre
            each = [self._votes((level, last + 1), LEVEL_BLUR) for level in chain.levels]
            self.weight, self.level_maps = (
                1.0,
                ScoreMaps(np.array([own.maps[0] for own in each]), each[0].pose),
            )
        else:
            maps = Survey(model, chain, region).level_maps
            self.weight, self.level_maps = LEVEL_WEIGHT, ScoreMaps(maps.maps[1:-1], maps.pose)
        scores = self.by_image(grid_over(region))
        self.hidden_score = float(scores.max()) - HIDDEN_COST
        self.chains = search_grid(
            region,
            scores,
            self.hidden_score,
            partial(prior_scores, chain, region, marks),
            chain.steps,
            chain.spreads,
            shortest=0,
        )

    def _votes(self, label: tuple[int, int], sigma: float) -> ScoreMaps:
        stage, leaves = self.model.voters[label].stage, leaves_over(self.model, self.region, label)
        weights = np.ones(leaves.mean.shape) if stage.voting == "unit" else vote_weights(leaves.covariance)
        targets = leaves.patches - to_complex(np.rint(to_points(leaves.mean)))
        return blurred_votes(leaves, targets, weights / weights.mean(), stage, sigma)

    def by_image(self, places: Complexes) -> Floats:
        return self.centre_maps.at(places) + self.weight * self.level_maps.at(places)


def _likely_radii(chain: Chain, image: Image, spacing_mm: float | None, marks: Complexes) -> list[float]:
    """One radius if clicks far apart or the spacing fix it, and else several."""
    if radius := radius_from_clicks(chain, marks):
        is_sure = np.abs(np.diff(marks[~np.isnan(marks)])).sum() >= 3 * GAP * radius
        return [radius * zoom for zoom in ZOOMS[: 1 if is_sure else 3]]
    usual = usual_pose(chain.place, image.shape, spacing_mm).scale
    has_true_size = spacing_mm and np.isfinite(chain.place.unit_mm)
    return [usual * zoom for zoom in (ZOOMS[:1] if has_true_size else ZOOMS)]
