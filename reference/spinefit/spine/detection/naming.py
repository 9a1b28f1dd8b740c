"""Which levels some vertebrae are: by how each looks, and by where the sacrum begins."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, known, to_complex, to_points
from spinefit.geometry.similarity import fit_similarity
from spinefit.spine.confidence.calibration import unseen_points, vertebral_support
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
# So its weight is 1, and this much more for each unit of likeness over FAMILIAR, unless the image shows
# what lies under the last level.
LIKENESS_WEIGHT, FAMILIAR = 4.0, 0.6
# A vertebra's outline has more normalised support than the first. A lead beyond the second counts no more.
VERTEBRAL_SUPPORT, CLEAR_LEAD = 0.5, 0.4
OUTLINE_WEIGHTS = (2.0, 6.0)  # of that lead: beside the centre forest's scores, and alone
PLAIN_SACRUM = -1.0  # with less evidence for a further vertebra, the sacrum is in view
HIDDEN_SHARE = 0.3  # of an outline's points: with more off the image or on a blank, its support means nothing
# The sacrum's centre score lies under this share of the way from that of bare tissue to a plain vertebra's.
SACRAL_SHARE, TISSUE_SCORE = 0.65, -2.2
SACRAL_LIMITS = (-0.6, 1)  # of one place's evidence: a faint vertebra is commoner than a plain sacrum


@dataclass(frozen=True)
class Anatomy:
    """What the finder makes of some vertebrae. Each judgement is made when it is first needed."""

    survey: Survey
    centres: Complexes  # of the chain's levels; NaN where one is unseen

    @property
    def seen(self) -> Complexes:
        return self.centres[~np.isnan(self.centres)]

    @cached_property
    def likeness(self) -> float:
        """The level forest's mean score for them, by the names that suit them best."""
        return float(_as_shifted(self.survey.level_maps.at(self.seen), self.centres).max())

    @cached_property
    def clarity(self) -> float:
        """The centre forest's score that a quarter of them reach."""
        return float(np.quantile(self.survey.centre_maps.at(self.seen), 0.75))

    @cached_property
    def level_scores(self) -> Floats:
        """The level forest's and the framing's evidence for adding each of SHIFTS to their levels."""
        survey, seen = self.survey, self.seen
        looks = survey.level_maps.at(seen) + framing_scores(survey.chain, survey.region, seen.imag)
        return _as_shifted(looks, self.centres)

    @property
    def looks_as_named(self) -> bool:
        """Whether the level forest knows such images well, and would name the vertebrae as they are named."""
        is_familiar = self.likeness > FAMILIAR and not self.survey.model.simulated
        return is_familiar and bool(self.level_scores.argmax() == REACH)

    @cached_property
    def name_scores(self) -> Floats:
        """That evidence, with the sacrum's."""
        survey, scores = self.survey, self.level_scores
        by_sacrum = _sacrum_scores(self, scores) if survey.chain.ends_at_sacrum else np.zeros_like(scores)
        best = np.argmax(scores + by_sacrum)
        further = by_sacrum[: best + 1] - by_sacrum[best]  # the evidence for vertebrae under the last level
        plain = scores + by_sacrum
        if further.max() > 0 or further.min() < PLAIN_SACRUM:
            return plain
        trusting = plain + scores * LIKENESS_WEIGHT * max(self.likeness - FAMILIAR, 0)
        # If what lies there is unclear, other names get the benefit of either reading.
        return np.maximum(plain - plain[REACH], trusting - trusting[REACH]) if further.any() else trusting

    @property
    def names_lead(self) -> float:
        """By how much their names beat any others."""
        return float(self.name_scores[REACH] - np.delete(self.name_scores, REACH).max())

    @property
    def shift(self) -> int:
        """What the likeliest names add to their levels."""
        return int(SHIFTS[np.argmax(self.name_scores)])

    def as_click(self) -> Complexes:
        """(levels,) one mark that gives them the likeliest names, and NaN for the other levels.

        The count comes from below, so it is on the lowest vertebra that is clear.
        """
        marks, shown = np.full_like(self.centres, np.nan), np.flatnonzero(~np.isnan(self.centres))
        kept = shown[(shown + self.shift >= 0) & (shown + self.shift < len(marks))]
        if kept.size:
            clarity = self.survey.centre_maps.at(self.centres[kept])[0]
            anchor = kept[clarity >= np.median(clarity)][-1]
            marks[anchor + self.shift] = self.centres[anchor]
        return marks


def judge_anatomy(model: SpineModel, image: Image, points: Floats) -> Anatomy | None:
    """Of the vertebrae with these fitted (n, 2) points, if the model has a level forest that knows any."""
    chain, centres = model.chain, model.layout.centres(points)
    if chain is None or chain.format == 1 or not known(centres[list(chain.levels)]).any():
        return None
    places = to_complex(centres[list(chain.levels)])
    radius = radius_from_clicks(chain, places) or float(np.nanmedian(model.layout.radii(points)))
    return Anatomy(Survey(model, chain, Region.around(image, radius, places, CONTEXT)), places)


def judge_chain(survey: Survey, places: Complexes) -> Anatomy | None:
    """Of those of a chain's places that are in view, if any is."""
    shown = in_view(survey.region, places)
    return Anatomy(survey, np.where(shown, places, np.nan)) if shown.any() else None


def _sacrum_scores(anatomy: Anatomy, scores: Floats) -> Floats:
    """For each of SHIFTS, how far just the places down to the last level look like vertebrae.

    Outlines take long to fit, so they are tried only on both sides of the end that is likeliest so far.
    They decide alone if the model knows how well they fit on real images.
    """
    survey, ends = anatomy.survey, len(anatomy.centres) - 1 + REACH - SHIFTS
    alone = survey.model.calibration is not None and not survey.model.simulated
    places = _extended(survey, anatomy.centres)
    shown = in_view(survey.region, places)
    dividing = TISSUE_SCORE + SACRAL_SHARE * (anatomy.clarity - TISSUE_SCORE)
    by_centres = (survey.centre_maps.at(places)[0] - dividing).clip(*SACRAL_LIMITS) * (shown & (not alone))
    by_outlines, tried, lowest = np.zeros(len(places)), {0}, np.flatnonzero(shown).max(initial=0)
    while True:
        by_sacrum = (by_centres + OUTLINE_WEIGHTS[alone] * by_outlines).cumsum()[ends]
        end = ends[np.argmax(scores + by_sacrum)]
        if not (due := {min(end, lowest), min(end + 1, lowest)} - tried):
            return np.asarray(by_sacrum)
        tried.add(place := min(due))
        by_outlines[place], following = _try_outline(survey, places[place - 1 : place + 1])
        if place < lowest and by_outlines[place] > 0 >= by_outlines[place + 1]:
            # The centre forest often misses a steep L5, which the bend of the two outlines points to.
            places[place + 1] = following
            tried.discard(place + 1)


def _try_outline(survey: Survey, pair: Complexes) -> tuple[float, complex]:
    """Fit the last two levels at these places.

    Returns how well the lower one fits, which is above 0 if well enough, and where a next one would lie.
    """
    model, region, last = survey.model, survey.region, survey.chain.levels[-1]
    if not (model.calibration and model.layout.is_spine and {last - 1, last} <= model.level_models.keys()):
        return 0.0, pair[1]
    layout, both = model.layout, slice(last - 1, last + 1)
    centres = np.full((len(layout.vertebrae), 2), np.nan)
    centres[both] = to_points(pair)
    found = search_until_settled(model, region.image, centres, None, 2)
    outside, blank = unseen_points(region.image, found.start[layout.indices([last])], region.radius)
    least = 0 if (outside | blank).mean() > HIDDEN_SHARE else -CLEAR_LEAD
    lead = np.clip(vertebral_support(model, found, last) - VERTEBRAL_SUPPORT, least, CLEAR_LEAD)
    upper, lower = to_complex(layout.centres(found.points))[both]
    corners = found.points[[vertebra.corners for vertebra in layout.vertebrae[both]], :]
    return float(lead), lower + fit_similarity(corners[0], corners[1], rigid=True).factor * (lower - upper)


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
