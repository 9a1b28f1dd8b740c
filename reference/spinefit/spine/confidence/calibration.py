"""The quality features of a fit, and from those its risk of failure and its expected error."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spinefit.arrays import Bools, Floats, Image, Ints, to_complex
from spinefit.clm.frame import nearest_pixels
from spinefit.spine.coverage import voted_for, voting_sites
from spinefit.spine.model import Calibration, SpineModel
from spinefit.spine.posterior.vote_density import as_density, log_vote_support
from spinefit.spine.search import Search

LAST_VOTES, FIRST_VOTES, DISAGREEMENT, UNCONFIRMED, AMBIGUITY = range(5)
N_QUALITY_FEATURES = 5
CARELESS = 2.0  # the RMS miss of careless clicks, over that of the clicks in training
SURROUNDINGS = 0.1  # of a point, in RMS radii: if the image is blank that far, the point is a guess
FLAGGED_RISK = 0.15  # a vertebra is flagged above this probability of failure
LEAST_SUPPORT = 0.35  # a whole fit with less normalised support is flagged, whatever its risk
CLEAR_GAIN = 0.1  # the least normalised support by which a mirrored or inverted image must win
FAILURE_MEDIANS = 3.0  # a fit has failed if its error is this many times the median,
LEAST_FAILURE = 0.1  # and, for a vertebra, this share of its RMS radius: about 2 mm in the lumbar spine
UNUSUAL = 3.0  # a support this many standard deviations from its mean is not taken for chance
UNCONFIRMED_WEIGHT = 0.01  # of other fits, when the risk after agreeing clicks is learnt
SLIPPED_WEIGHT = 0.3  # clicks that agree with the fit have slipped far less often in use than in the holdout
RIDGE = 1.0  # the penalty on the squared weights of the standardised features
CONFIRMED_RIDGE = 4.0  # so few fits fail after agreeing clicks that the weights would follow chance


def quality_features(model: SpineModel, found: Search, miss: float) -> dict[int, Floats]:
    """Each fitted level's features, given the `click_miss`.

    LAST_VOTES, FIRST_VOTES: the mean of -log support in the votes of the last stage, and of the first.
    DISAGREEMENT: the logarithm of how far its overlapping fits lie apart; NaN if there is only one.
    UNCONFIRMED: 0 if three or more clicks agree with the fit, and else 1. A pose can meet any two clicks.
    AMBIGUITY: from 0 to 1, how nearly a fracture and a whole vertebra tied.
    """
    levels = list(found.levels)
    features = np.zeros((len(levels), N_QUALITY_FEATURES))
    features[:, LAST_VOTES], features[:, FIRST_VOTES] = (_lack_of_support(model, found, k) for k in (-1, 0))
    features[:, DISAGREEMENT] = np.log(_disagreement(model, found)[levels] + 0.02)
    features[:, UNCONFIRMED] = not (len(levels) > 2 and miss <= CARELESS)
    if found.fracture_log_odds is not None:
        features[:, AMBIGUITY] = np.nan_to_num(1 - np.tanh(found.fracture_log_odds[levels] / 3) ** 2)
    return dict(zip(levels, features, strict=True))


def click_miss(model: SpineModel, found: Search, clicks: Floats) -> float:
    """The RMS distance of the clicks from the fitted centres, over that of clicks in training."""
    misses = np.linalg.norm(model.layout.centres(found.points) - clicks, axis=1)
    misses /= model.layout.radii(found.points) + 1e-9
    deviations = [misses[level] / model.level_models[level].click_error for level in found.levels]
    return float(np.sqrt(np.mean(np.square(deviations)) / 2))


def unseen_points(image: Image, points: Floats, radii: Floats | float) -> tuple[Bools, Bools]:
    """Which of (n, 2) points lie off the image, and which where it is blank. radii: of their vertebrae."""
    points, size = np.nan_to_num(points), np.array(image.shape[::-1])
    pixels, steps = nearest_pixels(points), SURROUNDINGS * radii * np.linspace(-1, 1, 7)[:, None]
    x, y = nearest_pixels(points.T[:, None] + steps).clip(0, size[:, None, None] - 1)
    around = image[y[:, None], x]
    outside = np.asarray(((pixels < 0) | (pixels >= size)).any(axis=1))
    return outside, (around == around[0, 0]).all(axis=(0, 1))


def vertebral_support(model: SpineModel, found: Search, level: int) -> float:
    """A fit's normalised support, of which half is that of its lower endplate, which the sacrum lacks."""
    assert model.calibration is not None
    vertebra, endplate = model.layout.vertebrae[level], np.zeros(model.layout.n_points, bool)
    top, _, *lower = map(vertebra.outline.index, vertebra.corners)
    from_top = (np.arange(len(vertebra.outline)) - top) % len(vertebra.outline)
    endplate[list(vertebra.outline)] = (from_top >= from_top[lower].min()) & (
        from_top <= from_top[lower].max()
    )
    lack = np.mean(
        [_lack_of_support(model, found, k, own) for k in (-1, 0) for own in (True, endplate)], axis=0
    )
    scale = model.calibration.usual_support, model.calibration.stray_support
    return float(_normalised(-lack[list(found.levels).index(level)], *scale))


def _lack_of_support(model: SpineModel, found: Search, number: int, chosen: Bools | bool = True) -> Floats:
    """For each fitted level, in one stage's votes, over the sites among its chosen points."""
    layout = model.layout
    stage = model.settings.stages[number]
    points = to_complex(np.nan_to_num(found.points))
    sites, own = [], []
    for level in found.levels:
        indices = layout.indices(voted_for(level, layout, model.settings))
        blends = voting_sites(len(indices), stage)
        sites.append(blends @ points[indices])
        shares = blends @ ((layout.vertebra_of_point == level) & chosen)[indices]
        own.append(np.where(shares > shares.max() - 1e-9, level, -1))
    density = as_density([stages[number].votes for stages in found.levels.values()])
    members = np.concatenate(own) == np.array(list(found.levels))[:, None]
    return np.asarray(members @ -log_vote_support(density, np.concatenate(sites)) / members.sum(axis=1))


def _disagreement(model: SpineModel, found: Search) -> Floats:
    """(vertebrae,) the RMS distance of a vertebra's fits from their mean, in radii."""
    layout = model.layout
    fits = np.full((len(found.levels), layout.n_points), np.nan, complex)
    for row, (level, stages) in zip(fits, found.levels.items(), strict=True):
        row[layout.indices(model.level_models[level].covered)] = to_complex(stages[-1].points)
    counts = np.count_nonzero(~np.isnan(fits), axis=0)
    share = 1 / np.where(counts > 1, counts, np.nan)
    variances = np.nansum(np.abs(fits - np.nansum(fits, axis=0) * share) ** 2, axis=0) * share
    mean = np.bincount(layout.vertebra_of_point, variances) / np.bincount(layout.vertebra_of_point)
    return np.asarray(np.sqrt(mean) / np.maximum(layout.radii(found.points), 1e-9))


class Trial(IntEnum):
    """The ways in which a held-back patient is fitted."""

    SOUND = 0  # from the clicks as they are
    SLIPPED = 1  # each click moved at random
    SLIPPED_FAR = 2  # the same, but further
    STRAY = 3  # all clicks beside the spine
    FRACTURED = 4  # with a synthetic fracture
    MIRRORED = 5


@dataclass(frozen=True)
class HoldoutFit:
    row: int
    trial: Trial
    start: Floats
    points: Floats
    quality: Floats  # (fitted levels, features)
    errors: Floats  # (fitted levels,) in RMS radii


def log_support(quality: Floats) -> Floats:
    """How well the votes support fits with these (..., features)."""
    return np.asarray(-(quality[..., LAST_VOTES] + quality[..., FIRST_VOTES]) / 2)


def normalised_support(calibration: Calibration, quality: Floats) -> float:
    """The mean log support of some fits, on a scale from 0, off the spine, to 1, a usual fit."""
    return float(
        _normalised(log_support(quality).mean(), calibration.usual_support, calibration.stray_support)
    )


def calibrate(
    fits: Sequence[HoldoutFit], is_spine: bool, faces_both_ways: bool, search_share: float
) -> Calibration:
    """Learn from the holdout's fits, which are in the order of their rows."""
    tried = [fit for fit in fits if fit.trial is not Trial.MIRRORED]
    quality, errors = np.concatenate([f.quality for f in tried]), np.concatenate([f.errors for f in tried])
    trials = np.repeat([fit.trial for fit in tried], [len(fit.errors) for fit in tried])
    sound, stray = trials == Trial.SOUND, trials == Trial.STRAY
    failure = max(FAILURE_MEDIANS * float(np.median(errors[sound])), LEAST_FAILURE * is_spine)
    failed = errors > failure
    failed |= stray & ~failed.any()  # the regression needs some failures, so these stand in

    risk, error = _regress_risk_and_error(quality, errors, trials, failed)
    near = failed & ~stray  # low support flags a fit off the spine, and its error means nothing

    supports = log_support(quality)
    scale = (
        float(np.median(supports[sound])),
        float(np.median(supports[stray & failed if (stray & failed).any() else failed])),
    )
    as_given, mirrored = (
        _normalised(np.array([log_support(fit.quality).mean() for fit in fits if fit.trial is trial]), *scale)
        for trial in (Trial.SOUND, Trial.MIRRORED)
    )
    gains = as_given - mirrored
    unusually_high = mirrored.mean() + UNUSUAL * np.hypot(mirrored.std(), as_given.std()) / 2**0.5
    return Calibration(
        error,
        risk,
        failure,
        float(np.median(errors[near if near.any() else failed])),
        *scale,
        mirrored_likeness=float(max(mirrored.max(), unusually_high)),
        least_support=min(LEAST_SUPPORT, 1 - UNUSUAL * float(_normalised(supports[sound], *scale).std())),
        facing_margin=facing_margin(float(gains.mean()), float(gains.std(ddof=min(len(gains) - 1, 1)))),
        faces_both_ways=faces_both_ways,
        search_share=search_share,
    )


def _regress_risk_and_error(
    quality: Floats, errors: Floats, trials: Ints, failed: Bools
) -> tuple[Floats, Floats]:
    """The weights `Calibration.risk` and `Calibration.error`, from a row for each fitted vertebra."""
    # A vertebra with a single fit has no disagreement, so it is judged by weights that leave that out.
    alone = np.where(np.arange(N_QUALITY_FEATURES) == DISAGREEMENT, 0, quality)
    overlapping = np.where(np.isnan(quality), np.ma.masked_invalid(quality).mean(axis=0).filled(0), quality)
    # Clicks that agree with a fit bound its error, so such fits get their own weights. Clicks beside the
    # spine may agree with their fit too, but do not count as confirming it: low support flags that fit.
    confirmed = (quality[:, UNCONFIRMED] == 0) & (trials != Trial.STRAY)
    slipped = np.isin(trials, (Trial.SLIPPED, Trial.SLIPPED_FAR))
    counts = np.where(confirmed, np.where(slipped, SLIPPED_WEIGHT, 1), UNCONFIRMED_WEIGHT)
    risk = [
        [_regress(table, failed * 1.0, True, counts, CONFIRMED_RIDGE) for table in (overlapping, alone)],
        [_regress(table, failed * 1.0, True) for table in (overlapping, alone)],
    ]
    error = [_regress_errors(table[~failed], errors[~failed] + 1e-6) for table in (overlapping, alone)]
    return np.array(risk), np.array(error)


def facing_margin(mean: float, deviation: float) -> float:
    """By how much a mirrored search must win, given by how much images beat their mirror images.

    It is wide enough that noise hardly ever reaches it, and 0 if front and back cannot be told apart.
    """
    if mean < max(1.5 * deviation, 1.5 * CLEAR_GAIN):
        return 0.0
    return max(CLEAR_GAIN, UNUSUAL * deviation - mean, mean / 3)


def predict_error(calibration: Calibration, quality: Floats) -> tuple[float, float]:
    """The probability that a fit has failed, and its expected error in RMS radii."""
    alone, quality = int(np.isnan(quality[DISAGREEMENT])), np.where(np.isnan(quality), 0, quality)
    risk = float(_logistic(_linear(calibration.risk[int(quality[UNCONFIRMED]), alone], quality)))
    usual = float(np.exp(min(float(_linear(calibration.error[alone], quality)), 5)))
    return risk, (1 - risk) * usual + risk * max(calibration.failed_error, usual)


def is_risky(calibration: Calibration, quality: Floats) -> bool:
    risk, expected_error = predict_error(calibration, quality)
    return risk > FLAGGED_RISK or expected_error > calibration.failure


def _normalised(supports: Floats, usual: float, stray: float) -> Floats:
    return np.asarray(1 + (supports - usual) / max(usual - stray, 0.1))


def _linear(weights: Floats, quality: Floats) -> Floats:
    return np.asarray(quality @ weights[:-1] + weights[-1])


def _logistic(x: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def _regress_errors(quality: Floats, errors: Floats) -> Floats:
    """Weights for the log error, with the constant raised so that they predict the mean, not the median."""
    weights = _regress(quality, np.log(errors), logistic=False)
    weights[-1] += np.log(np.mean(errors / np.exp(_linear(weights, quality))))
    return weights


def _regress(
    quality: Floats, targets: Floats, logistic: bool, counts: Floats | float = 1.0, ridge: float = RIDGE
) -> Floats:
    """Ridge regression, linear or logistic, by Newton's method. No weight may be negative."""
    centre, spread = quality.mean(axis=0), quality.std(axis=0) + 0.05
    used = np.ones(N_QUALITY_FEATURES + 1, bool)
    while True:
        design = np.column_stack([(quality - centre) / spread, np.ones(len(quality))]) * used
        penalty = np.append(np.full(N_QUALITY_FEATURES, ridge), 1e-3)
        weights = np.zeros(N_QUALITY_FEATURES + 1)
        for _ in range(25 if logistic else 1):
            fitted = _logistic(design @ weights) if logistic else design @ weights
            slopes = fitted * (1 - fitted) if logistic else np.ones(len(fitted))
            curvature = (design.T * (counts * slopes)) @ design + np.diag(penalty)
            weights += np.linalg.solve(
                curvature, design.T @ (counts * (targets - fitted)) - penalty * weights
            )
        if weights[:-1].min() >= 0:
            return np.append(weights[:-1] / spread, weights[-1] - weights[:-1] @ (centre / spread))
        used[weights[:-1].argmin()] = False
