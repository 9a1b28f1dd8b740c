"""The rows of patients.csv, changes.csv and joints.csv. NaN, None and "" are empty cells."""

from collections.abc import Mapping
from dataclasses import dataclass

PATIENTS, JOINTS, PREVALENCE = "patients.csv", "joints.csv", "prevalence.csv"
CHANGES, INCIDENCE = "changes.csv", "incidence.csv"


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
