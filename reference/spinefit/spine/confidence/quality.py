"""The quality features of a fit: five numbers for each vertebra, which all rise as it gets less sure."""

import numpy as np

from spinefit.arrays import Floats, to_complex
from spinefit.spine.coverage import voted_for, voting_sites
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.vote_density import as_density, log_vote_support
from spinefit.spine.search import Search

LAST_VOTES, FIRST_VOTES, DISAGREEMENT, UNCONFIRMED, AMBIGUITY = range(5)
N_QUALITY_FEATURES = 5
CARELESS = 2.0  # the RMS miss of careless clicks, over that of the clicks in training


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


def _lack_of_support(model: SpineModel, found: Search, number: int) -> Floats:
    layout = model.layout
    stage = model.settings.stages[number]
    points = to_complex(np.nan_to_num(found.points))
    sites, own = [], []
    for level in found.levels:
        indices = layout.indices(voted_for(level, layout, model.settings))
        blends = voting_sites(len(indices), stage)
        sites.append(blends @ points[indices])
        own.append(np.where(blends @ (layout.vertebra_of_point[indices] == level) > 0, level, -1))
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
