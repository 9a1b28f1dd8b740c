"""From measured images to all of a study's tables. Nothing here opens a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats
from spinefit.files.landmarks.records import State
from spinefit.files.tables.results import Result
from spinefit.files.tables.rows import Row
from spinefit.files.tables.study import JointRow, PatientRow
from spinefit.files.tables.visits import visit_times
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.measures.heights import vertebra_depths
from spinefit.measures.joints import MEASURES, Span, joints_and_spans, measure_spans, meyerding_grade
from spinefit.measures.patients import Examination, PatientVisit, Reading, summarise_patients
from spinefit.measures.prevalence import Prevalence, prevalence_by_level
from spinefit.results.grades import MeasuredImage


@dataclass(frozen=True)
class StudyTables:
    """The rows of results.csv, patients.csv, joints.csv and prevalence.csv.

    conflicts: a line for each contradiction among the rows of a patient who has visits.
    notes: the same for the images of a patient who has none, which may well show different times.
    """

    results: tuple[Result, ...]
    patients: tuple[PatientRow, ...] = ()
    joints: tuple[JointRow, ...] = ()
    prevalence: tuple[Prevalence, ...] = ()
    conflicts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def study_tables(
    images: Sequence[MeasuredImage], layout: Layout, spans: Sequence[str] = (), listed: Sequence[Row] = ()
) -> StudyTables:
    """All the tables of a study. Landmarks that are no spine have only `results`.

    spans: such as "L1-L5", for joints.csv. listed: the manifest's rows. Those that are not among `images`
    count as unassessed.
    """
    results = tuple(result for image in images for result in image.results)
    if not layout.is_spine:
        return StudyTables(results)
    points, measured = scaled_points(images, layout), {image.row.stem for image in images}
    unmeasured = [row for row in listed if row.name and row.stem not in measured]
    visits = summarise_patients(
        _examinations(images, vertebra_depths(points, layout), unmeasured, layout), layout.names
    )
    dated = {visit.group for visit in visits if visit.visit}
    problems = {line: visit.group in dated for visit in visits for line in visit.problems}
    return StudyTables(
        results,
        tuple(map(_patient_row, visits)),
        tuple(_joint_rows(images, points, layout, joints_and_spans(layout, spans))),
        tuple(prevalence_by_level(visits, layout.names)),
        conflicts=tuple(line for line, has_visits in problems.items() if has_visits),
        notes=tuple(line for line, has_visits in problems.items() if not has_visits),
    )


def scaled_points(images: Sequence[MeasuredImage], layout: Layout) -> Floats:
    """(images, n, 2) in millimetres where the spacing is known, and else in pixels."""
    scaled = [image.points * (image.geometry.spacing_mm or 1) for image in images]
    return np.array(scaled).reshape(len(images), layout.n_points, 2)


def patient_of(row: Row) -> tuple[str, str]:
    """Equal for the rows of one patient. An image with no group is a patient of its own."""
    return ("group", folded(row.group)) if row.group else ("image", row.stem)


def _examinations(
    images: Sequence[MeasuredImage], depths: Floats, unmeasured: Sequence[Row], layout: Layout
) -> list[Examination]:
    times = visit_times(row.visit for row in (*(image.row for image in images), *unmeasured))

    def examination(row: Row, readings: dict[str, Reading], in_mm: bool) -> Examination:
        name = row.group or row.name
        return Examination(row.where, patient_of(row), name, row.visit, times.get(row.visit), readings, in_mm)

    return [
        *(
            examination(
                image.row,
                _readings(image, dict(zip(layout.names, own, strict=True))),
                bool(image.geometry.spacing_mm),
            )
            for image, own in zip(images, depths.tolist(), strict=True)
        ),
        *(examination(row, {}, False) for row in unmeasured),
    ]


def _readings(image: MeasuredImage, depths: dict[str, float]) -> dict[str, Reading]:
    return {
        each.level: Reading(
            each.final_grade,
            (each.anterior_height, each.middle_height, each.posterior_height),
            depths[each.level],
        )
        for each in image.results
        if not each.flagged and depths[each.level] > 0
    }


def _patient_row(visit: PatientVisit) -> PatientRow:
    fractured = [level for level, grade in visit.grades.items() if grade]
    return PatientRow(
        group=visit.group,
        visit=visit.visit,
        images=visit.n_images,
        assessed=len(visit.grades),
        unassessed=len(visit.unassessed),
        fractures=len(fractured) if visit.grades else None,
        worst_grade=max(visit.grades.values(), default=None),
        spinal_deformity_index=sum(visit.grades.values()) if visit.grades else None,
        compared=len(visit.compared),
        incident_fractures=len(visit.incident) if visit.compared else None,
        fractured_levels=" ".join(fractured),
        incident_levels=" ".join(visit.incident),
        unassessed_levels=" ".join(visit.unassessed),
        note="; ".join(visit.problems),
    )


def _joint_rows(
    images: Sequence[MeasuredImage], points: Floats, layout: Layout, spans: Sequence[Span]
) -> Iterator[JointRow]:
    """A joint that is out of view has no row. A span was asked for, so it has an empty and flagged one."""
    measures = {name: each.round(3) + 0.0 for name, each in measure_spans(points, layout, spans).items()}
    columns = [
        *(measures[name] for name in MEASURES),
        np.nan_to_num(meyerding_grade(measures["slip_percent"]), nan=-1),
    ]
    named = [
        (span, span.name(layout), {layout.names[span.upper], layout.names[span.lower]}) for span in spans
    ]
    for image, marked, own in zip(
        images, layout.marked(points).tolist(), np.stack(columns, axis=-1).tolist(), strict=True
    ):
        row, unit = image.row, "mm" if image.geometry.spacing_mm else "px"
        flagged = {result.level for result in image.results if result.flagged}
        unchecked = {result.level for result in image.results if result.state == State.PREDICTED}
        for (span, name, ends), (angle, cobb, shift, front, back, disc, slip, slope, grade) in zip(
            named, own, strict=True
        ):
            in_view = marked[span.upper] and marked[span.lower]
            if in_view or not span.is_joint:
                doubtful = not (in_view and flagged.isdisjoint(ends))
                yield JointRow(
                    row.name,
                    row.group,
                    row.visit,
                    name,
                    angle,
                    cobb,
                    shift,
                    front,
                    back,
                    unit,
                    doubtful,
                    disc,
                    slip,
                    None if grade < 0 else int(grade),
                    slope,
                    not unchecked.isdisjoint(ends),
                )
