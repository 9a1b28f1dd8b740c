"""Two readings of the same images, side by side: their measures and their kappas. Nothing opens a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.files.landmarks.records import State
from spinefit.files.tables.rows import row_statuses
from spinefit.layout import Layout
from spinefit.measures.agreement import YES_OR_NO, GradeAgreement, PairedMeasure, compare_grades
from spinefit.measures.changes import follow_patients
from spinefit.measures.joints import LENGTHS, Span, measure_spans
from spinefit.measures.patients import join_visits
from spinefit.measures.prevalence import incident_fractures
from spinefit.results.grades import MeasuredImage
from spinefit.results.patients import HEIGHTS, findings_of, patient_of, result_columns, scaled_points

RATIOS = ("wedge_ratio", "biconcavity_ratio", "crush_ratio", "height_loss")
STATUS_GRADES = {"normal": 0, "deformed": 0, "grade1": 1, "grade2": 2, "grade3": 3}

Readings = Sequence[Sequence[MeasuredImage]]  # A's images and B's, in the same order


def paired_columns(readings: Readings, layout: Layout, *names: str) -> Floats:
    """The `result_columns` of both readings, as (names, 2, images, levels)."""
    return np.stack([result_columns(images, layout, *names) for images in readings], axis=1)


def with_shared_patients(first: MeasuredImage, second: MeasuredImage) -> list[MeasuredImage]:
    """Two readings of one image, with the patient and the visit that either names."""
    group, visit = first.row.group or second.row.group, first.row.visit or second.row.visit
    return [replace(each, row=replace(each.row, group=group, visit=visit)) for each in (first, second)]


def patient_numbers(images: Sequence[MeasuredImage]) -> Ints:
    """(images, 1), from 0 as the patients first appear."""
    numbers: dict[object, int] = {}
    return np.array([[numbers.setdefault(patient_of(image.row), len(numbers))] for image in images])


def paired_measures(
    readings: Readings, layout: Layout, spans: Sequence[Span], used: Bools
) -> dict[str, PairedMeasure]:
    """The measures that some vertebra or joint has in both readings. All images must be in one unit.

    The joints count together, and each longer span has measures of its own, such as "cobb_deg L1-L5".
    used: (images, levels) the vertebrae to compare.
    """
    length, names = "mm" if readings[0][0].geometry.spacing_mm else "px", HEIGHTS + RATIOS
    measures = {
        name: PairedMeasure(np.where(used, values, np.nan), layout.names, length * (name in HEIGHTS))
        for name, values in zip(names, paired_columns(readings, layout, *names), strict=True)
    }
    points = np.array([scaled_points(images, layout) for images in readings])
    points[:, ~used[:, layout.vertebra_of_point]] = np.nan
    groups = {"": [span for span in spans if span.is_joint]}
    groups |= {f" {span.name(layout)}": [span] for span in spans if not span.is_joint}
    for suffix, group in groups.items():
        for name, values in measure_spans(points, layout, group).items():
            unit = length if name in LENGTHS else "%" if name == "slip_percent" else "deg"
            measures[name + suffix] = PairedMeasure(values, [span.name(layout) for span in group], unit)
    return {name: each for name, each in measures.items() if not np.isnan(each.values.sum(axis=0)).all()}


def vertebra_kappas(
    readings: Readings, layout: Layout, grades: Floats, used: Bools
) -> Iterator[tuple[str, GradeAgreement]]:
    """By comparison. grades: (2, images, levels). A status is a grade that a reader gave by eye."""
    given = [[map(STATUS_GRADES.get, row_statuses(image.row, layout)) for image in own] for own in readings]
    statuses = np.where(used, np.array([[list(row) for row in own] for own in given], float), np.nan)
    patients = patient_numbers(readings[0])
    yield "grades", compare_grades(grades[0], grades[1], patients)
    yield "statuses of A, grades of B", compare_grades(statuses[0], grades[1], patients)
    # The fits.csv of `fit` only repeats the statuses of the manifest that was fitted.
    states = {result.state for images in readings for image in images for result in image.results}
    if states <= {State.DRAWN, State.UNREADABLE}:
        yield "statuses", compare_grades(statuses[0], statuses[1], patients)


def patient_kappas(
    readings: Readings, layout: Layout, grades: Floats
) -> Iterator[tuple[str, GradeAgreement]]:
    """By comparison: a patient's worst grade at each visit, and new fractures by vertebra and by patient.

    grades: (2, images, levels). Only the vertebrae that have one in both readings count.
    """
    worst, new = [], []
    for images in readings:
        found = findings_of(images, layout, used=~np.isnan(grades.sum(axis=0)))
        visits = join_visits(found)
        outcomes = incident_fractures(visits, follow_patients(found, visits))
        highest = np.fmax.reduce(visits.grades, axis=1)
        worst.append(np.where((highest == 0) & visits.pending.any(axis=1), np.nan, highest))
        new.append(np.where(outcomes.assessed, outcomes.fractured, np.nan))
    yield "patients", compare_grades(worst[0], worst[1], visits.patients)
    (first, second), patients = new, np.arange(len(new[0]))[:, None]
    yield "new fractures", compare_grades(first[:, :-1], second[:, :-1], patients, YES_OR_NO)
    yield "patients with new fractures", compare_grades(first[:, -1:], second[:, -1:], patients, YES_OR_NO)
