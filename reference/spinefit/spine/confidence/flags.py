"""Why a fitted vertebra is not to be trusted."""

from itertools import pairwise

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, known, to_complex
from spinefit.clm.frame import nearest_pixels
from spinefit.geometry.similarity import fit_similarity
from spinefit.spine.confidence.calibration import LEAST_SUPPORT, is_risky, normalised_support, unseen_points
from spinefit.spine.confidence.causes import Cause, is_about_names
from spinefit.spine.confidence.retries import Attempt
from spinefit.spine.coverage import own_points
from spinefit.spine.detection.collapse import doubled_levels
from spinefit.spine.endplates import sunken_endplates
from spinefit.spine.model import SpineModel

LEAST_SIDE = 5  # pixels across an outline
FARTHEST_CLICK = 1.25  # from the fitted centre, in RMS radii
UPSIDE_DOWN = 2.1  # radians from the usual angle: a spine that merely lies on its side is within it
# A vertebra seems skipped if a gap between two clicks, and that between their fits, are these many times
# what the other gaps suggest. If a fit has left its click, the clicks alone decide.
SKIPPING = (1.6, 1.25)
SKIPPED_BY_FINDER = 1.4  # the same, for the fits alone if there are no clicks
# With less of either in its `Anatomy`, a fit is not of such a spine as the model knows. A clear facing
# adds to the likeness, since a frontal view has none.
LEAST_LIKENESS, LEAST_CLARITY = -0.9, -1.5
LEAST_MARGIN = 1.0  # of the finder's chain, over any that has a level on another vertebra
LEAST_NAMES_LEAD = 0.6  # of the names that the finder gave, over any others
MISNAMED_LEAD = -1.0  # names that the user gave are doubted only if their lead is under this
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
    far = np.linalg.norm(layout.centres(points) - attempt.orientation.clicks, axis=1) > FARTHEST_CLICK * radii
    return {
        Cause.LEFT_IMAGE: members @ outside,
        Cause.BLANK: np.less(sides, LEAST_SIDE) | members @ blank,
        Cause.NO_VOTES: no_votes,
        Cause.FAR_FROM_CLICK: far,
        Cause.UPSIDE_DOWN: layout.is_spine and _is_upside_down(model, attempt),
        Cause.SKIPPED_VERTEBRA: _skips_a_vertebra(model, attempt, far.any()),
    }


def _learnt_doubts(model: SpineModel, attempt: Attempt) -> dict[Cause, Bools | bool]:
    """What the finder, the weighing of fractures and the calibration can tell."""
    calibration, anatomy = model.calibration, attempt.anatomy
    clicked = known(attempt.orientation.clicks).any()
    # Where the user and the level forest agree, the slow search for the sacrum is spared.
    if clicked and anatomy and anatomy.looks_as_named:
        anatomy = None
    lead, is_alien = anatomy.names_lead if anatomy else np.inf, False
    if anatomy and model.has_facing_forest:  # earlier finders have learnt nothing but spines
        likeness = anatomy.likeness + attempt.facing_clarity
        is_alien = likeness < LEAST_LIKENESS or anatomy.clarity < LEAST_CLARITY
    doubts: dict[Cause, Bools | bool] = {
        Cause.NO_RADIOGRAPH if model.simulated else Cause.UNLIKE_TRAINING: is_alien,
        Cause.FACING: attempt.facing_is_doubtful,
        Cause.COUNT: (attempt.margins < LEAST_MARGIN) | (not clicked and lead < LEAST_NAMES_LEAD),
        Cause.CLICKS_MISNAMED: bool(clicked) and lead < MISNAMED_LEAD,
    }
    if (odds := attempt.search.fracture_log_odds) is not None:
        # A fit that goes only part of the way from its start understates even a plain fracture.
        stops_short = calibration is not None and calibration.search_share < 1
        doubts[Cause.MAYBE_FRACTURED] = (odds > AMBIGUOUS[0]) & ((odds < AMBIGUOUS[1]) | stops_short)
        if not known(attempt.orientation.clicks)[list(attempt.quality)].all():
            doubled = doubled_levels(model, attempt.search.points, attempt.quality)
            doubts[Cause.MAYBE_FRACTURED] |= np.isin(range(len(odds)), doubled)
    if model.six_point:
        doubts[Cause.SUNKEN_ENDPLATE] = sunken_endplates(
            model.six_point, attempt.orientation.image, attempt.search.points, model.layout
        )
    if calibration:
        unlike, risky = np.zeros((2, len(model.layout.vertebrae)), bool)
        for level, quality in attempt.quality.items():
            unlike[level] = normalised_support(calibration, quality) < calibration.least_support
            risky[level] = is_risky(calibration, quality)
        unlike |= is_alien or normalised_support(calibration, attempt.all_quality) < LEAST_SUPPORT
        doubts |= {Cause.UNLIKE_TRAINING: unlike, Cause.LARGE_ERROR: risky}
        if odds is not None:
            # A plain outline that has slipped takes height from its neighbour, which then looks fractured.
            slipped = np.pad(risky & ~unlike, 1)
            doubts[Cause.MAYBE_FRACTURED] |= (odds > 0) & (slipped[:-2] | slipped[2:])
    return doubts


def _is_upside_down(model: SpineModel, attempt: Attempt) -> bool:
    turns = []
    for level, stages in attempt.search.levels.items():
        own = model.level_models[level]
        turns.append(np.angle(fit_similarity(own.shape.mean, stages[-1].points).factor / own.place.factor))
    return bool(np.median(np.abs(turns)) > UPSIDE_DOWN)


def _skips_a_vertebra(model: SpineModel, attempt: Attempt, has_left_click: bool) -> bool:
    """Whether one gap is far wider than the others, as a share of what is usual there."""
    clicks, centres = (
        to_complex(attempt.orientation.clicks),
        to_complex(model.layout.centres(attempt.search.points)),
    )
    pairs = [
        (upper, lower)
        for upper, lower in pairwise(attempt.quality)
        if lower in model.level_models[upper].covered
    ]
    if len(pairs) < 2:
        return False
    usual = []
    for upper, lower in pairs:
        own = model.level_models[upper]
        anchors = dict(zip(own.covered, to_complex(own.anchors), strict=True))
        usual.append(abs((anchors[lower] - anchors[upper]) * own.place.factor))

    def stretches(marks: Complexes) -> Floats:
        gaps = np.abs(np.diff(marks[pairs]))[:, 0] / usual
        others = np.median([np.delete(gaps, k) for k in range(len(gaps))], axis=1)
        return np.asarray(gaps / (others + 1e-9))

    if np.isnan(clicks[pairs]).any():  # the finder supplied centres, and it can miss a collapsed vertebra
        return bool(has_left_click or (stretches(centres) > SKIPPED_BY_FINDER).any())
    return bool(
        ((stretches(clicks) > SKIPPING[0]) & (has_left_click | (stretches(centres) > SKIPPING[1]))).any()
    )
