"""The rows of patients.csv and joints.csv. NaN, None and "" are empty cells."""

from dataclasses import dataclass

PATIENTS, JOINTS, PREVALENCE = "patients.csv", "joints.csv", "prevalence.csv"


@dataclass(frozen=True)
class PatientRow:
    """A patient at one visit. What rests on no vertebra at all is None, and never 0."""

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
