"""From measured images to the rows of patients.csv, changes.csv and joints.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import compress
from math import isnan
from typing import Any

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.measures.changes import Change, Changes, is_fracture
from spinefit.measures.joints import Span, measure_spans, meyerding_grade
from spinefit.measures.patients import Findings, Visits
from spinefit.results.grades import MeasuredImage, result_columns, scaled_points


@dataclass(frozen=True)
class PatientRow:
    """A patient at one visit. A count of 0 that rests on no vertebra, or waits on one, is None.

    kept: the manifest's cells that were asked for, by column.
    """

    group: str
    visit: str
    images: int
    assessed: int
    unassessed: int
    fractures: int | None
    worst_grade: int | None
    spinal_deformity_index: int | None
    compared: int
    incident_fractures: int | None
    fractured_levels: str
    incident_levels: str
    unassessed_levels: str
    note: str
    pending: int
    unchecked: int
    pending_levels: str
    worsened_levels: str
    undecided_levels: str
    kept: Mapping[str, str]


@dataclass(frozen=True)
class ChangeRow:
    """A vertebra at a later visit. change: a `changes.Change`. compared_with: the earlier visit."""

    group: str
    visit: str
    level: str
    change: str
    compared_with: str
    grade_before: int | None
    grade: int | None
    by_reader: bool
    height_loss: float
    height_lost: float
    unit: str
    magnification: float
    unchecked: bool
    image: str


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


def rows_of(kind: type[Any], **columns: Any) -> tuple[Any, ...]:
    """A dataclass for each row of these columns, which are lists or arrays."""
    ordered = (columns[field.name] for field in fields(kind))
    return tuple(map(kind, *(each.tolist() if isinstance(each, np.ndarray) else each for each in ordered)))


def whole_numbers(values: Floats) -> list[int | None]:
    return [None if isnan(value) else int(value) for value in values.tolist()]


def patient_rows(
    found: Findings, visits: Visits, changes: Changes, rows: Sequence[Row], kept: Sequence[dict[str, str]]
) -> tuple[PatientRow, ...]:
    """rows: of `found.images`. kept: the manifest's cells for each visit."""
    kinds, grades, firsts = changes.kinds, visits.grades, [found.images[own[0]] for own in visits.images]
    assessed, incident = grades >= 0, is_fracture(kinds)
    compared, undecided = incident | (kinds == Change.NONE), np.isin(kinds, (Change.PENDING, Change.DOUBTFUL))

    def unless_open(counts: Floats | Ints, seen: Bools, waiting: Bools) -> list[int | None]:
        return whole_numbers(
            np.where((counts > 0) | (seen.any(axis=1) & ~waiting.any(axis=1)), counts, np.nan)
        )

    def names(chosen: Bools) -> list[str]:
        return [" ".join(compress(found.levels, row)) for row in chosen.tolist()]

    return rows_of(
        PatientRow,
        group=[each.group for each in firsts],
        visit=[each.visit for each in firsts],
        images=map(len, visits.images),
        assessed=assessed.sum(axis=1),
        unassessed=(~assessed).sum(axis=1),
        fractures=unless_open((grades > 0).sum(axis=1), assessed, visits.pending),
        worst_grade=unless_open(np.fmax.reduce(grades, axis=1), assessed, visits.pending),
        spinal_deformity_index=unless_open(np.nansum(grades, axis=1), assessed, visits.pending),
        compared=compared.sum(axis=1),
        incident_fractures=unless_open(incident.sum(axis=1), compared, visits.pending | undecided),
        fractured_levels=names(grades > 0),
        incident_levels=names(incident),
        unassessed_levels=names(~assessed),
        note=_notes(visits, changes, rows),
        pending=visits.pending.sum(axis=1),
        unchecked=visits.unchecked.sum(axis=1),
        pending_levels=names(visits.pending),
        worsened_levels=names(kinds == Change.WORSENED),
        undecided_levels=names(undecided),
        kept=kept,
    )


def _notes(visits: Visits, changes: Changes, rows: Sequence[Row]) -> list[str]:
    """Each visit's problems. They name images, since a manifest's path differs from command to command."""
    notes: list[list[str]] = [[] for _ in visits.images]
    for visit, line in dict.fromkeys((*visits.problems, *changes.problems)):
        images = np.flatnonzero(visits.patients[visits.of_image] == visits.patients[visit])
        own = [rows[image] for image in images.tolist()]
        for row in sorted(own, key=lambda row: -len(row.where)):  # row 20 before row 2
            has_namesake = any(each.name == row.name and each.visit != row.visit for each in own)
            line = line.replace(row.where, row.name + f" of visit {row.visit}" * has_namesake)
        notes[visit].append(line)
    return ["; ".join(lines) for lines in notes]


def change_rows(
    found: Findings, visits: Visits, changes: Changes, rows: Sequence[Row]
) -> tuple[ChangeRow, ...]:
    """A row for each later visit, and each level that it or an earlier one shows. rows: of `found.images`."""
    is_shown = (changes.before >= 0) | (changes.kinds > 0) | (visits.grades >= 0) | visits.pending
    _, levels = chosen = np.nonzero(is_shown & ((visits.ranks > 0) & visits.ordered)[:, None])
    before, after = changes.before[chosen], changes.after[chosen]
    later = [found.images[image] for image in after]
    return rows_of(
        ChangeRow,
        group=[each.group for each in later],
        visit=[each.visit for each in later],
        level=np.array(found.levels)[levels],
        change=np.array([change.name.lower() for change in Change])[changes.kinds[chosen]],
        compared_with=[found.images[image].visit if image >= 0 else "" for image in before],
        grade_before=whole_numbers(np.where(before < 0, np.nan, found.grades[before, levels])),
        grade=whole_numbers(visits.grades[chosen]),
        by_reader=found.by_reader[after, levels],
        height_loss=changes.lost_share[chosen].round(4) + 0.0,
        height_lost=changes.lost[chosen].round(3) + 0.0,
        unit=["mm" if each.in_mm else "px" for each in later],
        magnification=changes.magnification[chosen].round(4),
        unchecked=changes.unchecked[chosen],
        image=[rows[image].name for image in after],
    )


def joint_rows(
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
