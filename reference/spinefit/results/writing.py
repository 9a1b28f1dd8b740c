"""Writing a study's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from spinefit.files.delimited import column_key
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import write_csv, write_rows
from spinefit.files.tables.results import (
    CHANGES,
    INCIDENCE,
    JOINTS,
    PATIENTS,
    PREVALENCE,
    REPORT,
    RESULTS,
    Result,
    overlay_name,
)
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.measures.prevalence import Prevalence
from spinefit.results.grades import MeasuredImage
from spinefit.results.patients import ChangeRow, PatientRow
from spinefit.results.tables import JointRow, StudyTables

# The tables that only a spine has, with the columns that name a row.
SPINE_TABLES = {
    PATIENTS: ("group", "visit"),
    JOINTS: ("image", "joint"),
    PREVALENCE: ("level",),
    CHANGES: ("group", "visit", "level"),
    INCIDENCE: ("level",),
}
TABLES = (RESULTS, *SPINE_TABLES)


def reserve_summaries(folder: OutputFolder, rows: Sequence[Row], layout: Layout, pictures: bool) -> None:
    """Reserve the tables, the report and the overlays."""
    folder.reserve_table(RESULTS, key=("image", "level"))
    for name, key in SPINE_TABLES.items() if layout.is_spine else ():
        folder.reserve_table(name, key)
    if pictures:
        folder.reserve([REPORT])
        folder.reserve((overlay_name(row.stem) for row in rows if row.has_image), keep_edited=True)


def write_tables(folder: OutputFolder, cases: Sequence[MeasuredImage], tables: StudyTables) -> None:
    staging, subjects = folder.staging, {case.row.name: case.image_id for case in cases}
    write_rows(staging / RESULTS, Result, tables.results)
    add_to_entry(staging / RESULTS, subjects=subjects)
    folder.remove(SPINE_TABLES)
    if tables.patients:
        kept = {name: [row.kept[name] for row in tables.patients] for name in tables.patients[0].kept}
        _write_with(staging / PATIENTS, PatientRow, tables.patients, kept)
        for name, rows in ((PREVALENCE, tables.prevalence), (INCIDENCE, tables.incidence)):
            strata = {tables.by: [row.stratum for row in rows]} if tables.by else {}
            _write_with(staging / name, Prevalence, rows, strata)
        write_rows(staging / CHANGES, ChangeRow, tables.changes)
        write_rows(staging / JOINTS, JointRow, tables.joints)
        add_to_entry(staging / JOINTS, subjects=subjects)
        # A patient with no group goes by an image's name, which another patient's image may have next time.
        ungrouped = {case.row.name: case.image_id for case in cases if not case.row.group}
        add_to_entry(staging / PATIENTS, subjects=ungrouped)


def _write_with(
    path: Path, kind: type[Any], rows: Sequence[object], added: Mapping[str, Sequence[str]]
) -> None:
    """As `write_rows`, with the manifest's columns in place of the last field."""
    ours = [field.name for field in fields(kind)][:-1]
    taken, cells_of = set(map(column_key, ours)), attrgetter(*ours)
    theirs = [f"manifest_{name}" if column_key(name) in taken else name for name in added]
    lines = ((*cells_of(row), *cells) for row, *cells in zip(rows, *added.values(), strict=True))
    write_csv(path, [*ours, *theirs], lines)
