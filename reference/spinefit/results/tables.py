"""From measured images to all of a study's tables. Nothing here opens a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import short_repr
from spinefit.errors import InputError
from spinefit.files.delimited import column_key
from spinefit.files.options import with_given
from spinefit.files.tables.results import Result
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded, quoted
from spinefit.layout import Layout
from spinefit.measures.changes import follow_patients
from spinefit.measures.joints import Span, joints_and_spans, measure_spans, meyerding_grade
from spinefit.measures.patients import Visits, join_visits
from spinefit.measures.prevalence import Prevalence, count_patients, incident_fractures, prevalent_fractures
from spinefit.results.grades import MeasuredImage
from spinefit.results.methods import methods
from spinefit.results.patients import (
    ChangeRow,
    PatientRow,
    change_rows,
    findings_of,
    patient_rows,
    result_columns,
    rows_of,
    scaled_points,
    whole_numbers,
)
from spinefit.studies.study import Study


@dataclass(frozen=True)
class JointRow:
    """A joint or a span of one image, with the measures of `joints.measure_spans` in `unit`."""

    image: str
    group: str
    visit: str
    joint: str
    angle_deg: float
    cobb_deg: float
    translation: float
    anterior_disc_height: float
    posterior_disc_height: float
    unit: str
    flagged: bool
    disc_angle_deg: float
    slip_percent: float
    meyerding_grade: int | None
    sacral_slope_deg: float
    unchecked: bool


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

    __repr__ = short_repr


def with_columns(study: Study, keep: Sequence[str] | None, by: str | None) -> Study:
    """The study with these settings, unless they are None. Raises InputError for a column that it lacks."""
    settings = with_given(study.settings, keep=keep and tuple(dict.fromkeys(filter(None, keep))), by=by)
    listed = {key for row in study.rows for key in row.cells}
    for name in (*(keep or ()), by):
        if name and column_key(name) not in listed:
            spare = ", ".join(study.manifest.ignored_columns) or "none"
            raise InputError(f"the manifest has no column {quoted(name)}; its unused columns are: {spare}")
    used = set(map(column_key, (*settings.keep, settings.by)))
    ignored = tuple(title for title in study.manifest.ignored_columns if column_key(title) not in used)
    return replace(study, settings=settings, manifest=replace(study.manifest, ignored_columns=ignored))


def study_tables(images: Sequence[MeasuredImage], study: Study) -> StudyTables:
    """All the tables of a study. Its rows that are not among `images` count as unassessed.

    Landmarks that are no spine have only `results`.
    """
    layout, settings = study.layout, study.settings
    results = tuple(result for image in images for result in image.results)
    if not layout.is_spine:
        return StudyTables(results)
    measured = {image.row.stem for image in images}
    unmeasured = [row for row in study.rows if row.name and row.stem not in measured]
    rows, found = [*(image.row for image in images), *unmeasured], findings_of(images, layout, unmeasured)
    visits = join_visits(found)
    changes, has_follow_up = follow_patients(found, visits), bool(visits.ranks.any())
    kept = [{name: "; ".join(_values(rows, own, name)) for name in settings.keep} for own in visits.images]
    strata, mixed = _strata(rows, visits, settings.by) if settings.by else ([], [])
    dated = set(visits.patients[visits.of_image[[bool(row.visit) for row in rows]]])
    problems = {
        line: visits.patients[visit] in dated for visit, line in sorted(visits.problems + changes.problems)
    }
    incidence = count_patients(incident_fractures(visits, changes), layout.names, strata)
    return StudyTables(
        results,
        patient_rows(found, visits, changes, rows, kept),
        _joint_rows(images, layout, joints_and_spans(layout, settings.spans)),
        tuple(count_patients(prevalent_fractures(visits), layout.names, strata)),
        conflicts=(*(line for line, has_visits in problems.items() if has_visits), *mixed),
        notes=tuple(line for line, has_visits in problems.items() if not has_visits),
        changes=change_rows(found, visits, changes, rows),
        incidence=tuple(incidence) if has_follow_up else (),
        by=settings.by,
        methods=" ".join(methods(images, settings, has_follow_up)) if results else "",
    )


def _values(rows: Sequence[Row], chosen: Sequence[int], column: str) -> list[str]:
    """The different values that the chosen rows have in a column of the manifest."""
    cells = (rows[image].cells.get(column_key(column), "") for image in chosen)
    return list({folded(cell): cell for cell in cells if cell}.values())


def _strata(rows: Sequence[Row], visits: Visits, by: str) -> tuple[list[str], list[str]]:
    """Each patient's first value in a column, and a line for each who has several at that visit."""
    first: dict[int, list[str]] = {}
    mixed = []
    for patient, images in zip(visits.patients.tolist(), visits.images, strict=True):
        if not first.get(patient):
            first[patient] = values = _values(rows, images, by)
            if len(values) > 1:
                mixed.append(f"{rows[images[0]].group} has {by} {' and '.join(values)}, so counts in neither")
    spellings: dict[str, str] = {}
    strata = [own[0] if len(own) == 1 else "" for own in first.values()]
    return [spellings.setdefault(folded(each), each) for each in strata], mixed


def _joint_rows(
    images: Sequence[MeasuredImage], layout: Layout, spans: Sequence[Span]
) -> tuple[JointRow, ...]:
    """A joint that is out of view has no row. A span was asked for, so it has an empty and flagged one."""
    points, ends = scaled_points(images, layout), np.array(spans, np.intp).reshape(-1, 2)
    in_view = layout.marked(points)[:, ends].all(axis=-1)
    owners, columns = chosen = np.nonzero(in_view | (ends[:, 1] > ends[:, 0] + 1))
    flagged, unchecked = (result_columns(images, layout, "flagged", "unchecked")[..., ends] == 1).any(axis=-1)
    measures = {
        name: each[chosen].round(3) + 0.0 for name, each in measure_spans(points, layout, spans).items()
    }
    shown = [images[owner] for owner in owners.tolist()]
    return rows_of(
        JointRow,
        image=[each.row.name for each in shown],
        group=[each.row.group for each in shown],
        visit=[each.row.visit for each in shown],
        joint=np.array([span.name(layout) for span in spans])[columns],
        unit=["mm" if each.geometry.spacing_mm else "px" for each in shown],
        flagged=(flagged | ~in_view)[chosen],
        meyerding_grade=whole_numbers(meyerding_grade(measures["slip_percent"])),
        unchecked=unchecked[chosen],
        **measures,
    )
