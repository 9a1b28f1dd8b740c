"""From measured images to all of a study's tables. Nothing here opens a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.files.delimited import column_key
from spinefit.files.tables.results import Result
from spinefit.files.tables.rows import Row
from spinefit.files.tables.study import ChangeRow, JointRow, PatientRow
from spinefit.files.text import folded, natural_order
from spinefit.layout import Layout
from spinefit.measures.changes import follow_patients
from spinefit.measures.joints import MEASURES, Span, joints_and_spans, measure_spans, meyerding_grade
from spinefit.measures.patients import Visits, join_visits
from spinefit.measures.prevalence import (
    Outcomes,
    Prevalence,
    count_patients,
    incident_fractures,
    prevalent_fractures,
)
from spinefit.report.findings import methods
from spinefit.results.grades import MeasuredImage
from spinefit.results.patients import change_rows, findings_of, patient_of, patient_rows, scaled_points


@dataclass(frozen=True)
class StudyTables:
    """The rows of each table, such as `patients` for patients.csv. `pandas.DataFrame` takes any of them.

    changes, incidence: empty unless some patient has a later visit.
    by: the manifest's column whose values are the strata of `prevalence` and `incidence`, if any.
    methods: a paragraph for a paper, which says how these tables came about.
    conflicts: a line for each contradiction among the rows of a patient who has visits.
    notes: the same for the images of a patient who has none, which may well show different times.
    """

    results: tuple[Result, ...]
    patients: tuple[PatientRow, ...] = ()
    joints: tuple[JointRow, ...] = ()
    prevalence: tuple[Prevalence, ...] = ()
    conflicts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    changes: tuple[ChangeRow, ...] = ()
    incidence: tuple[Prevalence, ...] = ()
    by: str = ""
    methods: str = ""


def study_tables(
    images: Sequence[MeasuredImage],
    layout: Layout,
    spans: Sequence[str] = (),
    listed: Sequence[Row] = (),
    keep: Sequence[str] = (),
    by: str = "",
) -> StudyTables:
    """All the tables of a study. Landmarks that are no spine have only `results`.

    spans: such as "L1-L5", for joints.csv. listed: the manifest's rows. Those that are not among `images`
    count as unassessed. keep, by: the manifest's columns to carry into patients.csv, and to split by.
    """
    results = tuple(result for image in images for result in image.results)
    if not layout.is_spine:
        return StudyTables(results)
    measured = {image.row.stem for image in images}
    unmeasured = [row for row in listed if row.name and row.stem not in measured]
    rows, found = [*(image.row for image in images), *unmeasured], findings_of(images, layout, unmeasured)
    visits = join_visits(found)
    changes = follow_patients(found, visits)
    kept = [
        {name: "; ".join(_values((rows[i] for i in own), name)) for name in keep} for own in visits.images
    ]
    strata, mixed = _strata(rows, visits, by) if by else ([], [])
    dated = {found.images[image].patient for image, row in enumerate(rows) if row.visit}
    problems = {
        line: found.images[visits.images[visit][0]].patient in dated
        for visit, line in sorted((*visits.problems, *changes.problems))
    } | dict.fromkeys(mixed, True)
    incidence = incident_fractures(found, visits, changes)
    return StudyTables(
        results,
        tuple(patient_rows(found, visits, changes, rows, kept)),
        tuple(_joint_rows(images, layout, joints_and_spans(layout, spans))),
        tuple(_shares(prevalent_fractures(visits), layout, strata)),
        conflicts=tuple(line for line, has_visits in problems.items() if has_visits),
        notes=tuple(line for line, has_visits in problems.items() if not has_visits),
        changes=tuple(change_rows(found, visits, changes, rows)),
        incidence=tuple(_shares(incidence, layout, strata)) if visits.ranks.any() else (),
        by=by,
        methods=_methods(images, results, visits) if results else "",
    )


def _methods(images: Sequence[MeasuredImage], results: Sequence[Result], visits: Visits) -> str:
    models = {f"model {digest[:12]}" for image in images if (digest := image.outlines.origin.model)}
    readers = {
        each.reader
        for image in images
        for own in image.outlines.records.values()
        if own.reader or own.history
        for each in own.decisions
    } - {""}
    n_patients = len({patient_of(image.row) for image in images})
    return " ".join(methods(results, len(images), n_patients, bool(visits.ranks.any()), models, readers))


def _values(rows: Iterable[Row], column: str) -> list[str]:
    """The different values that the rows have in a column of the manifest."""
    key = column_key(column)
    return list({folded(cell): cell for row in rows if (cell := row.cells.get(key, ""))}.values())


def _strata(rows: Sequence[Row], visits: Visits, by: str) -> tuple[list[str], list[str]]:
    """Each patient's first value in a column, and a line for each whose first visit has several."""
    first: dict[int, list[str]] = {}
    mixed = []
    for patient, images in zip(visits.patients.tolist(), visits.images, strict=True):
        if not first.get(patient):
            first[patient] = values = _values((rows[image] for image in images), by)
            if len(values) > 1:
                mixed.append(
                    f"{rows[images[0]].group} has {by} {' and '.join(values)}, and so counts under neither"
                )
    spellings: dict[str, str] = {}
    return [
        spellings.setdefault(folded(own[0]), own[0]) if len(own) == 1 else "" for own in first.values()
    ], mixed


def _shares(outcomes: Outcomes, layout: Layout, strata: Sequence[str]) -> Iterator[Prevalence]:
    """The rows for all patients, and then those for each stratum."""
    yield from count_patients(outcomes, layout.names, np.ones(len(outcomes.assessed), bool))
    values = np.array(strata)
    for stratum in sorted(set(strata), key=natural_order):
        for row in count_patients(outcomes, layout.names, values == stratum):
            yield replace(row, stratum=stratum)


def _joint_rows(images: Sequence[MeasuredImage], layout: Layout, spans: Sequence[Span]) -> Iterator[JointRow]:
    """A joint that is out of view has no row. A span was asked for, so it has an empty and flagged one."""
    points = scaled_points(images, layout)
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
        unchecked = {result.level for result in image.results if result.unchecked}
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
