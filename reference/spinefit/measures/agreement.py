"""How well two readings of the same vertebrae agree: the ICC, Bland and Altman's limits, and Cohen's kappa.

The vertebrae of one patient are not independent, so confidence intervals come from a bootstrap that draws
whole patients. Every statistic is a function of a few sums, so a resample is one weighted sum of patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import nan
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.measures.unknowns import divided, quantile_of_known
from spinefit.random import Purpose, derive, integers

ALL_LEVELS = "all"
RESAMPLES = 1000  # of the bootstrap
LEAST_PATIENTS = 10  # with fewer, a bootstrap interval is much too narrow, and none is given
LEAST_FRACTURES = 10  # likewise, for the interval of a kappa
NORMAL_95 = 1.96  # standard deviations, which hold 95% of a normal distribution

_GRADES = np.arange(4)
# How much each pair of grades counts as a disagreement.
KAPPA_WEIGHTS: dict[str, Floats] = {
    "grade 1 and up": 1.0 * ((_GRADES[:, None] >= 1) != (_GRADES >= 1)),
    "grade 2 and up": 1.0 * ((_GRADES[:, None] >= 2) != (_GRADES >= 2)),
    "all four grades": 1.0 * (_GRADES[:, None] != _GRADES),
    "quadratic weights": (_GRADES[:, None] - _GRADES) ** 2.0,
}
YES_OR_NO = {"yes or no": KAPPA_WEIGHTS["grade 1 and up"]}  # for what is 0 or 1, such as a new fracture


@dataclass(frozen=True)
class Statistic:
    """A statistic and its 95% confidence interval. Each is NaN where the data do not define it."""

    value: float = nan
    low: float = nan
    high: float = nan


@dataclass(frozen=True)
class MeasureAgreement:
    """The agreement of two readings of one measure. A difference is the second less the first.

    icc: two-way, for the absolute agreement of single readings, which is ICC(2,1) or ICC(A,1).
    bias, sd: the mean and the sample standard deviation of the differences.
    lower_limit, upper_limit: the limits of agreement, 1.96 of those deviations from the bias.
    within_sd: the RMS standard deviation of a pair, which is the precision error of a repeated measurement.
    """

    pairs: int
    mean: float = nan
    icc: Statistic = Statistic()
    bias: Statistic = Statistic()
    sd: float = nan
    lower_limit: float = nan
    upper_limit: float = nan
    within_sd: float = nan


@dataclass(frozen=True)
class GradeAgreement:
    """counts[i][j]: the cases with grade i in the first reading and j in the second.

    kappas: Cohen's kappa for each set of weights. It is NaN if all cases fall in one class.
    """

    counts: tuple[tuple[int, ...], ...]
    kappas: dict[str, Statistic]

    @property
    def pairs(self) -> int:
        return sum(map(sum, self.counts))


class PairedMeasure(NamedTuple):
    """values: (2, images, columns), the readings A and B. columns: the level or joint of each."""

    values: Floats
    columns: Sequence[str]
    unit: str


def compare_columns(measure: PairedMeasure, patients: Ints) -> dict[str, MeasureAgreement]:
    """The agreement over ALL_LEVELS, and in each column that has pairs."""
    parts = {name: measure.values[..., [k]] for k, name in enumerate(measure.columns)}
    found = {
        name: compare_measures(a, b, patients)
        for name, (a, b) in ({ALL_LEVELS: measure.values} | parts).items()
    }
    return {name: agreement for name, agreement in found.items() if agreement.pairs}


def compare_measures(first: Floats, second: Floats, patients: Ints) -> MeasureAgreement:
    """Compare two arrays of one shape, leaving out pairs with a NaN. patients: whose each pair is."""
    paired = ~np.isnan(first + second)
    if not paired.any():
        return MeasureAgreement(0)
    mean = float((first + second)[paired].mean() / 2)
    # Taking off the mean keeps the sums of squares free of cancellation.
    total, difference = (first + second)[paired] - 2 * mean, (second - first)[paired]
    terms = np.column_stack([np.ones_like(total), total, total**2, difference, difference**2])
    sums = bootstrap_sums(terms, patients, paired)
    count, total_sum, total_squares, difference_sum, difference_squares = sums[sums[:, 0] > 0].T
    bias = difference_sum / count
    total_variance = divided(total_squares - total_sum**2 / count, count - 1)
    difference_variance = divided(difference_squares - count * bias**2, count - 1).clip(0)
    sd = float(np.sqrt(difference_variance[0]))
    return MeasureAgreement(
        pairs=len(terms),
        mean=mean,
        icc=_estimate(intraclass_correlation(count, total_variance, bias, difference_variance)),
        bias=_estimate(bias),
        sd=sd,
        lower_limit=float(bias[0]) - NORMAL_95 * sd,
        upper_limit=float(bias[0]) + NORMAL_95 * sd,
        within_sd=float(np.sqrt((difference**2).mean() / 2)),
    )


def intraclass_correlation(
    count: Floats, total_variance: Floats, bias: Floats, difference_variance: Floats
) -> Floats:
    """ICC(2,1) of pairs, from the variance of their totals and the mean and variance of their differences."""
    # The mean squares of the two-way analysis of variance.
    between_cases, between_readings, error = total_variance / 2, count * bias**2 / 2, difference_variance / 2
    return divided(between_cases - error, between_cases + error + 2 * (between_readings - error) / count)


def compare_grades(
    first: Floats, second: Floats, patients: Ints, classes: Mapping[str, Floats] = KAPPA_WEIGHTS
) -> GradeAgreement:
    """As `compare_measures`, for grades from 0 to 3. classes: the weights of each kappa."""
    paired = ~np.isnan(first + second)
    cells = np.eye(16)[(4 * first + second)[paired].astype(np.intp)]
    tables = bootstrap_sums(cells, patients, paired).reshape(-1, 4, 4)
    return GradeAgreement(
        tuple(map(tuple, tables[0].astype(int).tolist())),
        {name: _kappa_estimate(tables, weights) for name, weights in classes.items()},
    )


def _kappa_estimate(tables: Floats, weights: Floats) -> Statistic:
    """A resample holds only what the sample does, so an interval needs both agreement and disagreement."""
    fractured = weights[0] > 0
    in_both, in_neither = (tables[0][np.ix_(side, side)].sum() for side in (fractured, ~fractured))
    in_either = tables[0].sum() - in_neither
    has_interval = in_either >= LEAST_FRACTURES and in_both > 0 and (weights * tables[0]).any()
    return _estimate(cohen_kappa(tables if has_interval else tables[:1], weights))


def cohen_kappa(counts: Floats, weights: Floats) -> Floats:
    """1 less the weighted disagreement in (..., k, k) counts, as a share of that expected by chance."""
    rows, columns = counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True)
    by_chance = divided((weights * rows * columns).sum(axis=(-2, -1)), counts.sum(axis=(-2, -1)))
    return 1 - divided((weights * counts).sum(axis=(-2, -1)), by_chance)


def bootstrap_sums(terms: Floats, patients: Ints, paired: Bools) -> Floats:
    """The sums of (pairs, k) terms: first over the sample itself, then over each resample of its patients.

    paired: which readings the terms are of. Every patient is drawn, so all measures share the draws.
    """
    names, numbers = np.unique(patients, return_inverse=True)
    owners = np.broadcast_to(numbers.reshape(np.shape(patients)), paired.shape)[paired]
    by_patient = np.column_stack([np.bincount(owners, term, len(names)) for term in terms.T])
    whole = by_patient.sum(axis=0, keepdims=True, dtype=float)
    if np.count_nonzero(np.bincount(owners)) < LEAST_PATIENTS:
        return np.asarray(whole)
    return np.vstack([whole, _times_drawn(len(names)) @ by_patient])


@lru_cache(maxsize=1)
def _times_drawn(n_patients: int) -> Floats:
    """(RESAMPLES, patients): how often each resample holds each patient. The draws are always the same."""
    keys = derive(0, Purpose.BOOTSTRAP, np.arange(RESAMPLES))
    drawn = (integers(key, np.arange(n_patients), n_patients) for key in keys)
    return np.array([np.bincount(each, minlength=n_patients) for each in drawn], float)


def _estimate(values: Floats) -> Statistic:
    """values: the statistic of the sample, then those of any resamples."""
    bounds = [float(quantile_of_known(values[1:], share, 0)) for share in (0.025, 0.975) if len(values) > 1]
    return Statistic(float(values[0]), *bounds)
