"""Search an image and, while the result looks wrong, search it again in other ways."""

from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Floats, Image, known
from spinefit.spine.confidence.calibration import CLEAR_GAIN, LEAST_SUPPORT, is_risky, normalised_support
from spinefit.spine.confidence.curve import curve_evidence
from spinefit.spine.confidence.quality import CARELESS, click_miss, quality_features
from spinefit.spine.detection.finder import detect_spine
from spinefit.spine.detection.sacrum import LUMBAR, SACRAL, judge_end
from spinefit.spine.detection.settling import search_until_settled
from spinefit.spine.examples import mirrored
from spinefit.spine.model import Calibration, SpineModel
from spinefit.spine.search import Search, levels_to_fit
from spinefit.spine.searching import search

RETRY_SUPPORT = 0.75  # with less normalised support, the image is also tried inverted
MAX_PASSES = 5  # of the search from the finder's centres
CLEAR_CURVE = 0.4  # with more `curve_evidence`, a near tie with the mirror image is no cause for doubt
SACRUM_MARGIN = 0.45  # what a chain's margins gain when the sacrum follows it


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

    @property
    def all_quality(self) -> Floats:
        return np.array(list(self.quality.values()))


def best_attempt(model: SpineModel, given: Orientation, request: Request) -> Attempt:
    """The first attempt, unless a retry is clearly more like the training images."""
    best = _best_orientation(model, given, request)
    return best if known(given.clicks).any() else _counted_from_sacrum(model, best, request)


def _best_orientation(model: SpineModel, given: Orientation, request: Request) -> Attempt:
    best, calibration = _attempt(model, given, request), model.calibration
    if not calibration:
        return best

    def support(attempt: Attempt) -> float:
        return normalised_support(calibration, attempt.all_quality)

    if not request.fill and _clicks_look_careless(model, calibration, best):
        best = max(best, _retry_near_clicks(model, best, request), key=support)
    inverted = _invert(given) if support(best) < RETRY_SUPPORT else None
    if inverted:
        rival = _attempt(model, inverted, request)
        best = rival if support(rival) > max(support(best) + CLEAR_GAIN, LEAST_SUPPORT) else best

    if not calibration.facing_margin:
        return replace(best, facing_is_doubtful=calibration.faces_both_ways and not request.facing_is_given)
    if support(best) >= max(RETRY_SUPPORT, calibration.mirrored_likeness + CLEAR_GAIN):
        return best
    rival = max((_attempt(model, mirror(each), request) for each in (given, inverted) if each), key=support)
    gain = support(rival) - support(best) if support(rival) > LEAST_SUPPORT else -np.inf
    # Support is a mean over the levels, so a few levels must win by more.
    clear = calibration.facing_margin * (len(model.level_models) / len(best.quality)) ** 0.25
    if gain > clear and not request.facing_is_given:
        return rival
    settled = request.facing_is_given or curve_evidence(model, best.search.points) > CLEAR_CURVE
    return replace(best, facing_is_doubtful=gain > (clear if settled else -clear / 4))


def mirror(given: Orientation) -> Orientation:
    flipped = np.ascontiguousarray(given.image[:, ::-1])
    return Orientation(flipped, mirrored(given.clicks, given.image), not given.mirrored, given.negative)


def _invert(given: Orientation) -> Orientation:
    image = -given.image if given.image.dtype.kind == "f" else ~given.image
    return replace(given, image=image, negative=not given.negative)


def _attempt(model: SpineModel, given: Orientation, request: Request) -> Attempt:
    clicks, unclicked = given.clicks, not known(given.clicks).any()
    if model.chain and (unclicked or request.fill):
        detection = detect_spine(model, given.image, request.spacing_mm, clicks)
        return _from_detected(model, given, detection.centres, detection.margins, request)
    found = search(model, given.image, clicks, request.spacing_mm)
    margins = np.full(len(clicks), 0 if unclicked and model.layout.is_spine else np.inf)
    return Attempt(given, found, quality_features(model, found, click_miss(model, found, clicks)), margins)


def _from_detected(
    model: SpineModel, given: Orientation, centres: Floats, margins: Floats, request: Request
) -> Attempt:
    if not levels_to_fit(model, centres):  # none that the model fits is in view
        centres, margins = np.full_like(centres, np.nan), np.zeros_like(margins)
    passes = MAX_PASSES if model.chain and model.chain.framing is not None else 1
    found = search_until_settled(model, given.image, centres, request.spacing_mm, passes)
    return Attempt(
        given, found, quality_features(model, found, click_miss(model, found, given.clicks)), margins
    )


def _clicks_look_careless(model: SpineModel, calibration: Calibration, attempt: Attempt) -> bool:
    """The clicks must miss the fit too, or the finder would overrule good clicks on any hard image."""
    missed = bool(model.chain) and click_miss(model, attempt.search, attempt.orientation.clicks) > CARELESS
    return missed and any(is_risky(calibration, quality) for quality in attempt.quality.values())


def _retry_near_clicks(model: SpineModel, first: Attempt, request: Request) -> Attempt:
    """Take the clicks as careless, and start from the centres that the finder sees near them."""
    given, radius = first.orientation, float(np.nanmedian(model.layout.radii(first.search.start)))
    detected = detect_spine(model, given.image, request.spacing_mm, given.clicks, radius).centres
    centres = np.where(np.isnan(given.clicks), np.nan, detected)
    return _from_detected(model, given, centres, first.margins, request)


def _counted_from_sacrum(model: SpineModel, first: Attempt, request: Request) -> Attempt:
    """Check the finder's count. If a vertebra follows its last level, try the count one level up or down.

    The finder and the sacrum then disagree, as they do over a transitional vertebra, so the margins are lost.
    """
    given = first.orientation
    end = judge_end(model, given.image, first.search)
    if end is None or LUMBAR <= end.drop_below <= SACRAL:
        return first
    if end.drop_below > SACRAL:
        return replace(first, margins=first.margins + SACRUM_MARGIN)

    clicks, lost = np.full_like(given.clicks, np.nan), np.full_like(first.margins, -np.inf)
    too_low = end.drop_above > SACRAL
    clicks[-1] = model.layout.centres(first.search.points)[-2] if too_low else end.centre_below
    centres = detect_spine(model, given.image, request.spacing_mm, clicks).centres
    rival = _from_detected(model, given, centres, lost, request)
    end = judge_end(model, given.image, rival.search)
    best = rival if end and end.drop_below > SACRAL else first
    return replace(best, margins=lost, facing_is_doubtful=first.facing_is_doubtful)
