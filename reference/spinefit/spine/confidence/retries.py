"""Search an image the right way round and, while the result looks wrong, search it again in other ways."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from spinefit.arrays import Floats, Image, known
from spinefit.spine.confidence.calibration import (
    CARELESS,
    CLEAR_GAIN,
    LEAST_SUPPORT,
    click_miss,
    is_risky,
    normalised_support,
    quality_features,
)
from spinefit.spine.detection import earlier_formats
from spinefit.spine.detection.chains import Detection
from spinefit.spine.detection.collapse import doubled_levels, ways_to_split
from spinefit.spine.detection.facing import facing_lead
from spinefit.spine.detection.finder import Sighting, name_spine, sight_spine
from spinefit.spine.detection.naming import VERTEBRAL_SUPPORT, Anatomy, judge_anatomy
from spinefit.spine.examples import mirrored
from spinefit.spine.model import SpineModel
from spinefit.spine.search import Search, levels_to_fit
from spinefit.spine.searching import search, search_until_settled

RETRY_SUPPORT = 0.75  # with less normalised support, the image is also tried inverted
UNCLICKED_RETRY_SUPPORT = 0.6  # the same with no clicks, since looking for the spine again takes long
RETRY_LIKENESS = -1.5  # less likeness in a fit's `Anatomy` calls for that retry too
CLEAR_FACING = 0.2  # the least `facing_lead` that settles the facing; twice as much contradicts the user
PLAIN_FACING = 0.5  # with a smaller lead, the level forest must agree too
PASSES = {1: 1, 2: 5, 3: 2}  # the most searches from the centres of a finder of each format


@dataclass(frozen=True)
class Orientation:
    """The image and the user's clicks, perhaps mirrored or with grey values inverted."""

    image: Image
    clicks: Floats
    mirrored: bool = False
    negative: bool = False


@dataclass(frozen=True)
class Request:
    """What the caller knows and wants, apart from the image and the clicks."""

    spacing_mm: float | None
    fill: bool  # whether the clicks only name levels, and the finder supplies the centres
    facing_is_given: bool


@dataclass(frozen=True)
class Attempt:
    orientation: Orientation
    search: Search  # in that orientation's coordinates
    quality: dict[int, Floats]  # each fitted level's quality features
    margins: Floats  # (vertebrae,) of the finder's chain; infinite for the user's own clicks
    facing_is_doubtful: bool = False
    facing_clarity: float = 0.0  # the size of its `facing_lead`, if the model has a facing forest
    anatomy: Anatomy | None = None  # what the finder makes of the fitted centres

    @property
    def all_quality(self) -> Floats:
        return np.array(list(self.quality.values()))

    @property
    def likeness(self) -> float:
        return self.anatomy.likeness if self.anatomy else np.inf


def best_attempt(model: SpineModel, given: Orientation, request: Request) -> Attempt:
    """The search of the image in the orientation that is most like the training images."""
    if not model.has_facing_forest:
        return _by_support(model, given, request)
    best = _by_anatomy(model, given, request)
    enough = RETRY_SUPPORT if known(given.clicks).any() else UNCLICKED_RETRY_SUPPORT
    if not model.calibration or (_support(model, best) >= enough and best.likeness > RETRY_LIKENESS):
        return best
    rival = _by_anatomy(model, _invert(given), request)
    # Metal can give a negative's outlines more support, but it does not fool the level forest.
    fits_better = _support(model, rival) > max(_support(model, best) + CLEAR_GAIN, LEAST_SUPPORT)
    return rival if fits_better and rival.likeness >= best.likeness else best


def _by_anatomy(model: SpineModel, given: Orientation, request: Request) -> Attempt:
    """The facing forest tells front from back. The image and its mirror image are treated alike."""
    ways, finds = (given, mirror(given)), request.fill or not known(given.clicks).any()

    @cache
    def sight(turned: bool) -> Sighting:
        return sight_spine(model, ways[turned].image, request.spacing_mm, ways[turned].clicks)

    turned = finds and not request.facing_is_given and sight(True).score > sight(False).score
    centres = sight(turned).detection.centres if finds else given.clicks
    lead = facing_lead(model, ways[turned].image, centres, request.spacing_mm)
    turned ^= lead < 0 and not request.facing_is_given
    best = ways[turned]

    def detect(_radius: float | None = None) -> Detection:
        return name_spine(sight(turned))

    if finds:
        attempt = _with_collapse(model, _from_detected(model, best, detect(), request), request)
    else:
        attempt = _from_clicks(model, best, request, detect)
    is_doubtful = lead < -2 * CLEAR_FACING if request.facing_is_given else abs(lead) < CLEAR_FACING
    if not request.facing_is_given and abs(lead) < PLAIN_FACING:
        other = judge_anatomy(model, ways[not turned].image, mirrored(attempt.search.points, best.image))
        is_doubtful |= other is not None and other.likeness > attempt.likeness
    return replace(attempt, facing_is_doubtful=is_doubtful, facing_clarity=abs(lead))


def _with_collapse(model: SpineModel, first: Attempt, request: Request) -> Attempt:
    """Split a doubtful outline if that gives a fractured vertebra, and a whole one which fits better."""
    given, centres = first.orientation, model.layout.centres(first.search.points)
    for level in doubled_levels(model, first.search.points, first.quality)[:1]:
        for split, before, whole, collapsed in ways_to_split(model, centres, given.clicks, level):
            found = search(model, given.image, split, request.spacing_mm)
            rival, odds = _attempt(model, given, found, first.margins[before]), found.fracture_log_odds
            if odds is not None and odds[whole] < 0 < odds[collapsed]:
                support = _support(model, rival, whole)
                if support > max(_support(model, first, level) + CLEAR_GAIN, VERTEBRAL_SUPPORT):
                    return rival
    return first


def _by_support(model: SpineModel, given: Orientation, request: Request) -> Attempt:
    """For a model with no facing forest: the image as given, unless a retry clearly fits better."""
    calibration, support = model.calibration, partial(_support, model)

    def detect(own: Orientation, radius: float | None = None) -> Detection:
        return earlier_formats.detect_spine(model, own.image, request.spacing_mm, own.clicks, radius)

    def attempt(own: Orientation, may_retry: bool = False) -> Attempt:
        if model.chain and (request.fill or not known(own.clicks).any()):
            return _from_detected(model, own, detect(own), request)
        return _from_clicks(model, own, request, partial(detect, own) if may_retry and model.chain else None)

    best = attempt(given, may_retry=True)
    if not calibration:
        return best
    inverted = _invert(given) if support(best) < RETRY_SUPPORT else None
    if inverted:
        rival = attempt(inverted)
        best = rival if support(rival) > max(support(best) + CLEAR_GAIN, LEAST_SUPPORT) else best

    if not calibration.facing_margin:
        return replace(best, facing_is_doubtful=calibration.faces_both_ways and not request.facing_is_given)
    if support(best) >= max(RETRY_SUPPORT, calibration.mirrored_likeness + CLEAR_GAIN):
        return best
    rival = max((attempt(mirror(each)) for each in (given, inverted) if each), key=support)
    gain = support(rival) - support(best) if support(rival) > LEAST_SUPPORT else -np.inf
    # Support is a mean over the levels, so a few levels must win by more.
    clear = calibration.facing_margin * (len(model.level_models) / len(best.quality)) ** 0.25
    if gain > clear and not request.facing_is_given:
        return rival
    return replace(best, facing_is_doubtful=gain > (clear if request.facing_is_given else -clear / 4))


def mirror(given: Orientation) -> Orientation:
    flipped = np.ascontiguousarray(given.image[:, ::-1])
    return Orientation(flipped, mirrored(given.clicks, given.image), not given.mirrored, given.negative)


def _invert(given: Orientation) -> Orientation:
    image = -given.image if given.image.dtype.kind == "f" else ~given.image
    return replace(given, image=image, negative=not given.negative)


def _support(model: SpineModel, attempt: Attempt, level: int | None = None) -> float:
    assert model.calibration is not None
    quality = attempt.all_quality if level is None else attempt.quality[level]
    return normalised_support(model.calibration, quality)


def _from_clicks(
    model: SpineModel, given: Orientation, request: Request, detect: Callable[[float], Detection] | None
) -> Attempt:
    """Search from the clicks. If they look careless, also from what `detect` finds, given the radius."""
    clicks, calibration = given.clicks, model.calibration
    found = search(model, given.image, clicks, request.spacing_mm)
    is_guess = model.layout.is_spine and not known(clicks).any()
    margins = np.full(len(clicks), 0 if is_guess else np.inf)
    first = _attempt(model, given, found, margins)
    is_poor = calibration and any(is_risky(calibration, own) for own in first.quality.values())
    # The clicks must miss the fit too, or the finder would overrule good clicks on any hard image.
    if not (detect and is_poor and click_miss(model, found, clicks) > CARELESS):
        return first
    detected = detect(float(np.nanmedian(model.layout.radii(found.start)))).centres
    centres = np.where(np.isnan(clicks), np.nan, detected)
    retry = _from_detected(model, given, Detection(centres, margins), request)
    # Evenly spaced centres can smooth a fracture away, so newer models want a clear gain.
    needed = CLEAR_GAIN if model.has_facing_forest else 0
    return retry if _support(model, retry) > _support(model, first) + needed else first


def _from_detected(model: SpineModel, given: Orientation, detection: Detection, request: Request) -> Attempt:
    """Search from the finder's centres."""
    centres, margins = detection.centres, detection.margins
    if not levels_to_fit(model, centres):  # none that the model fits is in view
        centres, margins = np.full_like(centres, np.nan), np.zeros_like(margins)
    assert model.chain is not None
    found = search_until_settled(model, given.image, centres, request.spacing_mm, PASSES[model.chain.format])
    return _attempt(model, given, found, margins)


def _attempt(model: SpineModel, given: Orientation, found: Search, margins: Floats) -> Attempt:
    quality = quality_features(model, found, click_miss(model, found, given.clicks))
    return Attempt(given, found, quality, margins, anatomy=judge_anatomy(model, given.image, found.points))
