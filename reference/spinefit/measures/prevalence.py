"""The share of patients with a fracture at their first visit, and with a new one since."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from spinefit.arrays import Bools, Ints
from spinefit.measures.agreement import NORMAL_95
from spinefit.measures.changes import Change, Changes, is_fracture
from spinefit.measures.patients import Findings, Visits, merge_rows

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


@dataclass(frozen=True)
class Outcomes:
    """(patients, levels + 1) arrays, of which the last column is for ANY_LEVEL."""

    fractured: Bools
    assessed: Bools
    pending: Bools
    unchecked: Bools


def prevalent_fractures(visits: Visits) -> Outcomes:
    """Grade 1 or more at each patient's first visit."""
    grades, pending, unchecked = (
        each[visits.ranks == 0] for each in (visits.grades, visits.pending, visits.unchecked)
    )
    return _with_any_level(grades > 0, grades == 0, pending, pending, unchecked)


def incident_fractures(found: Findings, visits: Visits, changes: Changes) -> Outcomes:
    """A new or worsened fracture at any later visit. Without one, the last visit with the level decides."""
    by_time = np.where(changes.kinds > 0, visits.ranks[:, None] * len(Change) + changes.kinds, 0)
    last: Ints = merge_rows(np.maximum, by_time, visits.patients) % len(Change)
    fractured, unchecked = (
        merge_rows(np.maximum, each, visits.patients)
        for each in (is_fracture(changes.kinds), rests_on_unchecked(found, changes))
    )
    pending, doubtful = last == Change.PENDING, last == Change.DOUBTFUL
    return _with_any_level(fractured, last == Change.NONE, pending, pending | doubtful, unchecked)


def rests_on_unchecked(found: Findings, changes: Changes) -> Bools:
    """(visits, levels): whether either of the two outlines that were compared is only a prediction."""
    levels = np.arange(len(found.levels))
    return np.asarray(
        (changes.before >= 0)
        & (found.unchecked[changes.before, levels] | found.unchecked[changes.after, levels])
    )


def _with_any_level(
    fractured: Bools, normal: Bools, pending: Bools, in_doubt: Bools, unchecked: Bools
) -> Outcomes:
    """One fracture settles a patient's answer. Without one, a level that is in doubt leaves it open."""
    any_normal = normal.any(axis=1) & ~in_doubt.any(axis=1)
    fractured, pending, unchecked = (
        np.column_stack([each, each.any(axis=1)]) for each in (fractured, pending, unchecked)
    )
    return Outcomes(
        fractured, fractured | np.column_stack([normal, any_normal]), pending & ~fractured, unchecked
    )


def count_patients(outcomes: Outcomes, levels: Sequence[str], chosen: Bools) -> list[Prevalence]:
    """A row a level, and then one for ANY_LEVEL. chosen: (patients,) those who count."""
    columns = outcomes.assessed, outcomes.fractured, outcomes.pending, outcomes.unchecked & outcomes.assessed
    counts, rows = np.array(columns)[:, chosen].sum(axis=1).T.tolist(), []
    for level, (assessed, fractured, pending, unchecked) in zip((*levels, ANY_LEVEL), counts, strict=True):
        share = low = high = nan
        if total := assessed + pending:
            share = fractured / assessed if pending <= MOST_PENDING * total else nan
            low, high = wilson_interval(fractured, total)[0], wilson_interval(fractured + pending, total)[1]
        share, low, high = (round(100 * each, 2) for each in (share, low, high))
        rows.append(
            Prevalence(
                level, assessed, int(chosen.sum()) - assessed, fractured, share, low, high, pending, unchecked
            )
        )
    return rows


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a proportion, which holds for rare events and for a count of 0 too."""
    square = NORMAL_95**2
    centre = (count + square / 2) / (total + square)
    half = NORMAL_95 * sqrt(count * (total - count) / total + square / 4) / (total + square)
    return max(centre - half, 0.0), min(centre + half, 1.0)
