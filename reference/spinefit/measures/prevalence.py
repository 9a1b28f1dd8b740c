"""The share of patients with a fracture at their first visit, and with a new one since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Bools
from spinefit.measures.agreement import NORMAL_95
from spinefit.measures.changes import Change, Changes, is_fracture
from spinefit.measures.patients import Visits, merge_rows

ANY_LEVEL, EVERYONE = "any", "all"
MOST_PENDING = 0.05  # flags fall mostly on fractures, so with more than this share a percentage would mislead


@dataclass(frozen=True)
class Prevalence:
    """A row of prevalence.csv or incidence.csv, which count patients.

    pending: those of the unassessed whose answer waits on a flag.
    percent: of those assessed. It is NaN while over MOST_PENDING are pending.
    low, high: Wilson's 95% limits, if none and if all of the pending are fractured.
    unchecked: those of the assessed whose answer rests on an outline that no one has checked.
    stratum: these patients' value in the column that the table is split by, or "" if they have none.
    """

    level: str
    assessed: int
    unassessed: int
    fractured: int
    percent: float
    low: float
    high: float
    pending: int
    unchecked: int
    stratum: str = EVERYONE


class Outcomes(NamedTuple):
    """(patients, levels + 1) arrays, of which the last column is for ANY_LEVEL."""

    fractured: Bools
    assessed: Bools
    pending: Bools
    unchecked: Bools


def prevalent_fractures(visits: Visits) -> Outcomes:
    """Grade 1 or more at each patient's first visit. Of visits that have no order, none is the first."""
    first = visits.ranks == 0
    known = visits.ordered[first, None]
    grades, pending = np.where(known, visits.grades[first], nan), visits.pending[first] & known
    return _with_any_level(Outcomes(grades > 0, grades >= 0, pending, visits.unchecked[first]), pending)


def incident_fractures(visits: Visits, changes: Changes) -> Outcomes:
    """A new or worsened fracture at any later visit. Without one, the last visit with the level decides."""
    by_time = np.where(changes.kinds > 0, visits.ranks[:, None] * len(Change) + changes.kinds, 0)
    last = merge_rows(np.maximum, by_time, visits.patients) % len(Change)
    fractured = merge_rows(np.maximum, is_fracture(changes.kinds), visits.patients)
    unchecked = merge_rows(np.maximum, changes.unchecked, visits.patients)
    pending = last == Change.PENDING
    by_level = Outcomes(fractured, fractured | (last == Change.NONE), pending, unchecked)
    return _with_any_level(by_level, pending | (last == Change.DOUBTFUL))


def _with_any_level(by_level: Outcomes, in_doubt: Bools) -> Outcomes:
    """One fracture settles a patient's answer. Without one, a level that is in doubt leaves it open."""
    fractured, assessed, pending, unchecked = (np.column_stack([each, each.any(axis=1)]) for each in by_level)
    assessed[:, -1] &= fractured[:, -1] | ~in_doubt.any(axis=1)
    return Outcomes(fractured, assessed, pending & ~fractured, unchecked & assessed)


def count_patients(
    outcomes: Outcomes, levels: Sequence[str], strata: Sequence[str] = ()
) -> Iterator[Prevalence]:
    """A row a level and one for ANY_LEVEL; then the same for each stratum. strata: each patient's."""
    marks, values = np.stack(outcomes, axis=-1), np.array(strata)
    parts = {  # a value that is spelt like the total's is quoted, to tell their rows apart
        f'"{each}"' if each == EVERYONE else each: marks[values == each] for each in sorted(set(strata))
    }
    for stratum, own in ({EVERYONE: marks} | parts).items():
        for level, counts in zip((*levels, ANY_LEVEL), own.sum(axis=0).tolist(), strict=True):
            fractured, assessed, pending, unchecked = counts
            share = low = high = nan
            if total := assessed + pending:
                share = fractured / assessed if pending <= MOST_PENDING * total else nan
                low, high = (
                    wilson_interval(fractured, total)[0],
                    wilson_interval(fractured + pending, total)[1],
                )
            share, low, high = (round(100 * each, 2) for each in (share, low, high))
            unassessed = len(own) - assessed
            yield Prevalence(
                level, assessed, unassessed, fractured, share, low, high, pending, unchecked, stratum
            )


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a proportion, which holds for rare events and for a count of 0 too."""
    square = NORMAL_95**2
    centre = (count + square / 2) / (total + square)
    half = NORMAL_95 * sqrt(count * (total - count) / total + square / 4) / (total + square)
    return max(centre - half, 0.0), min(centre + half, 1.0)
