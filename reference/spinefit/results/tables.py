"""From measured images to all of a study's tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from spinefit.arrays import short_repr
from spinefit.errors import InputError
from spinefit.files.delimited import column_key
from spinefit.files.options import with_given
from spinefit.files.outputs.added_columns import row_label
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import write_csv, write_rows
from spinefit.files.tables.results import CHANGES, INCIDENCE, JOINTS, PATIENTS, PREVALENCE, RESULTS, Result
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded, quoted
from spinefit.measures.changes import follow_patients
from spinefit.measures.joints import joints_and_spans
from spinefit.measures.patients import Visits, join_visits
from spinefit.measures.prevalence import Prevalence, count_patients, incident_fractures, prevalent_fractures
from spinefit.results.grades import MeasuredImage, findings_of
from spinefit.results.methods import methods
from spinefit.results.rows import ChangeRow, JointRow, PatientRow, change_rows, joint_rows, patient_rows
from spinefit.studies.study import Study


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
        joint_rows(images, layout, joints_and_spans(layout, settings.spans)),
        tuple(count_patients(prevalent_fractures(visits), layout.names, strata)),
        conflicts=(*(line for line, has_visits in problems.items() if has_visits), *mixed),
        notes=tuple(line for line, has_visits in problems.items() if not has_visits),
        changes=change_rows(found, visits, changes, rows),
        incidence=tuple(incidence) if has_follow_up else (),
        by=settings.by,
        methods=" ".join(methods(images, settings, has_follow_up)) if results else "",
    )


def write_tables(folder: Path, cases: Sequence[MeasuredImage], tables: StudyTables) -> None:
    """Each with what its rows are about, by which a reader's columns are carried over."""
    uses = Counter(case.row.name for case in cases)
    subjects = {
        c.row.name if uses[c.row.name] == 1 else row_label(c.row.name, c.row.group, c.row.visit): c.image_id
        for c in cases
    }
    write_rows(folder / RESULTS, Result, tables.results)
    add_to_entry(folder / RESULTS, subjects=subjects, told_by=("group", "visit"))
    if not tables.patients:
        return
    kept = {name: [row.kept[name] for row in tables.patients] for name in tables.patients[0].kept}
    _write_with(folder / PATIENTS, PatientRow, tables.patients, kept)
    # A patient with no group goes by an image's name, which another patient's image may have next time.
    add_to_entry(folder / PATIENTS, subjects={c.row.name: c.image_id for c in cases if not c.row.group})
    for name, rows in ((PREVALENCE, tables.prevalence), (INCIDENCE, tables.incidence)):
        _write_with(
            folder / name, Prevalence, rows, {tables.by: [r.stratum for r in rows]} if tables.by else {}
        )
    write_rows(folder / CHANGES, ChangeRow, tables.changes)
    write_rows(folder / JOINTS, JointRow, tables.joints)
    add_to_entry(folder / JOINTS, subjects=subjects, told_by=("group", "visit"))


def _write_with(path: Path, kind: type[Any], rows: Sequence[object], added: Mapping[str, list[str]]) -> None:
    """As `write_rows`, with the manifest's columns in place of the last field."""
    ours = [field.name for field in fields(kind)][:-1]
    taken, cells_of = set(map(column_key, ours)), attrgetter(*ours)
    theirs = [f"manifest_{name}" if column_key(name) in taken else name for name in added]
    lines = ((*cells_of(row), *cells) for row, *cells in zip(rows, *added.values(), strict=True))
    write_csv(path, [*ours, *theirs], lines)
    add_to_entry(path, told_by=theirs)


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
