"""Why a fitted vertebra is not to be trusted."""

from itertools import pairwise
from statistics import median

import numpy as np

from spinefit.arrays import Bools, to_complex
from spinefit.clm.frame import nearest_pixels
from spinefit.geometry.similarity import fit_similarity
from spinefit.spine.confidence.calibration import LEAST_SUPPORT, is_risky, normalised_support
from spinefit.spine.confidence.causes import Cause, is_about_names
from spinefit.spine.confidence.retries import Attempt
from spinefit.spine.coverage import own_points
from spinefit.spine.detection.naming import naming_evidence
from spinefit.spine.detection.sacrum import LUMBAR, SACRAL, judge_end
from spinefit.spine.endplates import sunken_endplates
from spinefit.spine.model import SpineModel
from spinefit.spine.visibility import unseen_points

LEAST_SIDE = 5  # pixels across an outline
FARTHEST_CLICK = 1.25  # from the fitted centre, in RMS radii
UPSIDE_DOWN = 2.1  # radians from the usual angle: a spine that merely lies on its side is within it
# A vertebra seems skipped if a gap between two clicks, and that between their fits, are these many times
# what the other gaps suggest.
SKIPPING = (1.6, 1.25)
LEAST_MARGIN = 0.6  # of a detected chain of centres over any other
LEAST_FILL_MARGIN = 0.3  # the same, when clicks name the levels
USUAL_NAMING = 0.35  # the `naming_evidence` of the image at which LEAST_MARGIN is the margin needed
NAMING_WEIGHT = 2.0  # how much more margin is needed for each unit less of that evidence
MISNAMED = (0.1, -0.35)  # clicks seem one level off if both numbers of `naming_evidence` are under these
POSSIBLE_FRACTURES = (Cause.MAYBE_FRACTURED, Cause.SUNKEN_ENDPLATE)
AMBIGUOUS = (-2.1, 0.7)  # between these log odds, it is unclear whether a vertebra is fractured


def causes(model: SpineModel, attempt: Attempt) -> dict[int, list[Cause]]:
    """Every cause for which each fitted level is flagged, in the order of `Cause`."""
    count, tests = len(model.layout.vertebrae), _plain_faults(model, attempt) | _learnt_doubts(model, attempt)
    applies = {cause: np.broadcast_to(tests.get(cause, False), count) for cause in Cause}
    # Possible fractures say nothing against the other levels, since osteoporosis often gives several.
    failing = [applies[c] for c in Cause if c not in POSSIBLE_FRACTURES and not is_about_names(c)]
    n_failing = np.any(failing, axis=0)[list(attempt.quality)].sum()
    applies[Cause.OTHER_LEVELS] = np.full(count, n_failing > max(len(attempt.quality) / 2, 2))
    return {level: [cause for cause in Cause if applies[cause][level]] for level in attempt.quality}


def _plain_faults(model: SpineModel, attempt: Attempt) -> dict[Cause, Bools | bool]:
    """What any model can tell, for each vertebra or for all."""
    layout, image, points = model.layout, attempt.orientation.image, attempt.search.points
    members = layout.vertebra_of_point == np.arange(len(layout.vertebrae))[:, None]
    radii = np.nan_to_num(layout.radii(points))
    pixels = nearest_pixels(np.nan_to_num(points))
    sides = [np.ptp(pixels[member], axis=0).max() + 1 for member in members]
    outside, blank = unseen_points(image, points, radii[layout.vertebra_of_point])
    if (odds := attempt.search.fracture_log_odds) is not None and (odds > 0).any():
        # A vertebra that is cut off looks crushed, so a fractured one is also tested as it started, whole.
        fractured = (odds > 0)[layout.vertebra_of_point]
        as_whole = unseen_points(image, attempt.search.start, radii[layout.vertebra_of_point])
        outside, blank = outside | fractured & as_whole[0], blank | fractured & as_whole[1]
    no_votes = np.zeros(len(members), bool)
    for level, stages in attempt.search.levels.items():
        if matching := stages[-1].matching:
            own = own_points(level, model.level_models[level].covered, layout)
            no_votes[level] = not matching.found[own].all()
    misses = np.linalg.norm(layout.centres(points) - attempt.orientation.clicks, axis=1)
    return {
        Cause.LEFT_IMAGE: members @ outside,
        Cause.BLANK: np.less(sides, LEAST_SIDE) | members @ blank,
        Cause.NO_VOTES: no_votes,
        Cause.FAR_FROM_CLICK: misses > FARTHEST_CLICK * radii,
        Cause.UPSIDE_DOWN: layout.is_spine and _is_upside_down(model, attempt),
        Cause.SKIPPED_VERTEBRA: _skips_a_vertebra(model, attempt),
    }


def _learnt_doubts(model: SpineModel, attempt: Attempt) -> dict[Cause, Bools | bool]:
    """What the finder, the weighing of fractures and the calibration can tell."""
    layout = model.layout
    calibration = model.calibration
    clicked = ~np.isnan(attempt.orientation.clicks).all()
    doubts: dict[Cause, Bools | bool] = {Cause.FACING: attempt.facing_is_doubtful}
    points = attempt.search.points
    radius = float(np.nanmean(layout.radii(points)))
    seen, framed = naming_evidence(model, attempt.orientation.image, layout.centres(points), radius)
    if clicked:
        doubts[Cause.CLICKS_MISNAMED] = seen < MISNAMED[0] and _misnaming_holds(model, attempt, framed)
        doubts[Cause.COUNT] = attempt.margins < LEAST_FILL_MARGIN
    else:
        # The weaker the evidence for the names, the wider the margin must be.
        needed = LEAST_MARGIN + NAMING_WEIGHT * (USUAL_NAMING - seen) if seen < np.inf else LEAST_MARGIN
        doubts[Cause.COUNT] = attempt.margins < max(needed, LEAST_MARGIN / 2)
    if (odds := attempt.search.fracture_log_odds) is not None:
        doubts[Cause.MAYBE_FRACTURED] = (odds > AMBIGUOUS[0]) & (odds < AMBIGUOUS[1])
    if model.six_point:
        doubts[Cause.SUNKEN_ENDPLATE] = sunken_endplates(
            model.six_point, attempt.orientation.image, points, layout
        )
    if calibration:
        unlike, risky = np.zeros((2, len(layout.vertebrae)), bool)
        for level, quality in attempt.quality.items():
            unlike[level] = normalised_support(calibration, quality) < calibration.least_support
            risky[level] = is_risky(calibration, quality)
        unlike |= normalised_support(calibration, attempt.all_quality) < LEAST_SUPPORT
        doubts |= {Cause.UNLIKE_TRAINING: unlike, Cause.LARGE_ERROR: risky}
    return doubts


def _misnaming_holds(model: SpineModel, attempt: Attempt, framed: float) -> bool:
    """A second opinion: the sacrum's if that is clear, and else that of the evidence with the framing."""
    end = judge_end(model, attempt.orientation.image, attempt.search)
    if end and not LUMBAR <= end.drop_below <= SACRAL:
        return end.drop_below < LUMBAR
    # The evidence is a mean, so few levels make it noisy. In a long spine, most levels look alike.
    return bool(framed < MISNAMED[1] * max((5 / len(attempt.quality)) ** 0.5, len(attempt.quality) / 5))


def _is_upside_down(model: SpineModel, attempt: Attempt) -> bool:
    turns = []
    for level, stages in attempt.search.levels.items():
        own = model.level_models[level]
        turns.append(np.angle(fit_similarity(own.shape.mean, stages[-1].points).factor / own.place.factor))
    return median(map(abs, turns)) > UPSIDE_DOWN


def _skips_a_vertebra(model: SpineModel, attempt: Attempt) -> bool:
    marks = to_complex(np.stack([attempt.orientation.clicks, model.layout.centres(attempt.search.points)]))
    stretches = []
    for upper, lower in pairwise(attempt.quality):
        own = model.level_models[upper]
        anchors = dict(zip(own.covered, to_complex(own.anchors), strict=True))
        if lower in anchors:
            usual = abs((anchors[lower] - anchors[upper]) * own.place.factor)
            stretches.append((np.abs(marks[:, lower] - marks[:, upper]) / usual).tolist())
    return len(stretches) > 1 and any(
        all(
            stretch[k] > limit * median(other[k] for other in stretches if other is not stretch)
            for k, limit in enumerate(SKIPPING)
        )
        for stretch in stretches
    )
