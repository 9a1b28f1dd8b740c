"""The statistics of a set of errors (Bromiley et al., Table 1 and Fig. 2)."""

from dataclasses import dataclass
from math import nan

import numpy as np

from spinefit.arrays import Floats


@dataclass(frozen=True)
class Summary:
    """With no cases, every statistic is NaN."""

    cases: int
    mean: float = nan
    median: float = nan
    percent_over_limit: float = nan
    percent_area_under_cdf: float = nan


def cdf(errors: Floats, at: Floats) -> Floats:
    """The share of (n,) errors that are no greater than each value of `at`."""
    return np.asarray(np.searchsorted(np.sort(errors), at, side="right") / len(errors))


def area_under_cdf(errors: Floats, end: float) -> float:
    """The area under the empirical CDF from 0 to `end`, as a share of the most possible.

    An error e adds a step that is max(0, end - e) long, so the integral is exact.
    """
    return float(np.maximum(0, 1 - errors / end).mean())


def summarise(errors: Floats, limit: float) -> Summary:
    """Statistics of errors of any shape, leaving out NaN. The area under the CDF ends at twice `limit`."""
    errors = errors[~np.isnan(errors)]
    if not errors.size:
        return Summary(0)
    return Summary(
        cases=errors.size,
        mean=float(errors.mean()),
        median=float(np.median(errors)),
        percent_over_limit=100 * float((errors > limit).mean()),
        percent_area_under_cdf=100 * area_under_cdf(errors, 2 * limit),
    )


def mean_and_deviation(repeats: Floats) -> tuple[Floats, Floats]:
    """The mean and the sample standard deviation over the first axis. One repeat has a deviation of NaN."""
    mean = repeats.mean(axis=0)
    return mean, repeats.std(axis=0, ddof=1) if len(repeats) > 1 else np.full_like(mean, nan)
