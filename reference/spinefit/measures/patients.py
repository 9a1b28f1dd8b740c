"""A study's images as arrays, joined into the visits of each patient."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from spinefit.arrays import Bools, Floats, Ints

Time = float | date
Problems = list[tuple[int, str]]  # each contradiction in words, with the number of its visit or image


class Examination(NamedTuple):
    """Whose an image is, and when it was taken.

    where: its row, for messages. patient: equal for a patient's images. group, visit: as they were written.
    time: what orders the visit, or None if that is unknown.
    """

    where: str
    patient: Hashable
    group: str
    visit: str
    time: Time | None
    in_mm: bool = False


@dataclass(frozen=True)
class Findings:
    """What each image shows of each level, as (images, levels) arrays.

    grades: the reader's where `by_reader`, and else the measured one of an outline that is not flagged.
    lengths: (images, levels, 4) the three heights and the depth of an outline that is not flagged.
    pending: whether the grade waits on a flag. unchecked: whether the outline is only a prediction.
    """

    images: Sequence[Examination]
    levels: Sequence[str]
    grades: Floats
    by_reader: Bools
    lengths: Floats
    pending: Bools
    unchecked: Bools


@dataclass(frozen=True)
class Visits:
    """Patients come as they first appear, and each one's visits in order of time.

    images: those of each visit. of_image: (images,) the visit of each.
    patients, ranks, ordered: (visits,) the patient's number; the visit's, from 0 for the baseline; and
        whether the patient's visits could be put in order.
    grades, pending, unchecked: (visits, levels), from all the images of a visit.
    """

    images: list[list[int]]
    of_image: Ints
    patients: Ints
    ranks: Ints
    ordered: Bools
    grades: Floats
    pending: Bools
    unchecked: Bools
    problems: Problems


def join_visits(found: Findings) -> Visits:
    """Join the images of each patient and visit.

    A level that one image calls fractured and another does not is pending. A fracture whose grade alone is
    disputed takes the lowest.
    """
    by_patient: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, each in enumerate(found.images):
        by_patient[each.patient][each.visit if each.time is None else each.time].append(index)
    images: list[list[int]] = []
    places, problems, of_image = [], [], np.zeros(len(found.images), np.intp)
    for patient, visits in enumerate(by_patient.values()):
        disorder = _why_unordered([found.images[own[0]] for own in visits.values()])
        times: list[Any] = list(visits)
        for rank, time in enumerate(times if disorder else sorted(times)):
            problems += [(len(images), disorder)] * bool(disorder)
            of_image[visits[time]] = len(images)
            images.append(visits[time])
            places.append((patient, rank, not disorder))
    lowest, highest = (merge_rows(f, found.grades, of_image) for f in (np.fmin, np.fmax))
    disputed = (lowest == 0) & (highest > 0)
    patients, ranks, ordered = np.array(places, np.intp).reshape(-1, 3).T
    return Visits(
        images,
        of_image,
        patients,
        ranks,
        ordered == 1,
        grades=np.where(disputed, np.nan, lowest),
        pending=disputed | (merge_rows(np.maximum, found.pending, of_image) & np.isnan(lowest)),
        unchecked=merge_rows(np.maximum, found.unchecked, of_image),
        problems=[*problems, *_disputes(found, images, lowest < highest)],
    )


def merge_rows(merge: np.ufunc, values: np.ndarray[Any, Any], owners: Ints) -> np.ndarray[Any, Any]:
    """One row for each owner, such as a visit, from all of its rows. Owners count from 0, with no gap."""
    order = np.argsort(owners, kind="stable")
    return merge.reduceat(values[order], np.unique(owners[order], return_index=True)[1])


def _why_unordered(visits: Sequence[Examination]) -> str:
    """visits: an image of each."""
    if len(visits) == 1 or ({type(each.time) for each in visits} in ({float}, {date})):
        return ""
    listed = "; ".join(f"{each.where} has {each.visit!r}" for each in visits)
    return (
        f"the visits of {visits[0].group} cannot be put in order, and so were not compared ({listed}); "
        "write them all as numbers, or all as dates such as 2024-03-31"
    )


def _disputes(found: Findings, visits: Sequence[list[int]], differ: Bools) -> Iterator[tuple[int, str]]:
    for visit, level in np.argwhere(differ).tolist():
        graded = (image for image in reversed(visits[visit]) if found.grades[image, level] >= 0)
        shown = {int(found.grades[image, level]): found.images[image] for image in graded}
        listed = " but ".join(f"grade {grade} in {shown[grade].where}" for grade in sorted(shown))
        outcome = "it is counted as pending" if 0 in shown else "the lowest grade is counted"
        group = found.images[visits[visit][0]].group
        yield visit, f"at one visit of {group}, {found.levels[level]} has {listed}; {outcome}"
