"""Two readings of the same images as arrays, side by side. Nothing here opens a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.errors import InputError
from spinefit.files.landmarks.records import State
from spinefit.files.tables.rows import row_statuses
from spinefit.layout import Layout
from spinefit.measures.joints import LENGTHS, Span, measure_spans
from spinefit.results.grades import MeasuredImage
from spinefit.results.patients import HEIGHTS, patient_of, result_columns, scaled_points
from spinefit.scores.outlines import Unit, case_errors
from spinefit.studies.notes import left_out_notes

RATIOS = ("wedge_ratio", "biconcavity_ratio", "crush_ratio", "height_loss")
COLUMNS = (*HEIGHTS, *RATIOS, "final_grade", "flagged")
STATUS_GRADES = {"normal": 0, "deformed": 0, "grade1": 1, "grade2": 2, "grade3": 3}
GRADES = "grades"

Readings = Sequence[Sequence[MeasuredImage]]  # A's images and B's, in the same order


@dataclass(frozen=True)
class PairedMeasure:
    """values: (2, images, columns). columns: the level or joint of each."""

    values: Floats
    columns: Sequence[str]
    unit: str


@dataclass(frozen=True)
class PairedReadings:
    """What there is to compare. NaN stands for what is absent or left out.

    patients: (images, 1) numbers. flagged: (images, vertebrae), in either reading.
    errors: (images, cases) of B's points against A's, in `unit`.
    measures: those that some vertebra or joint has in both readings.
    gradings: (2, images, vertebrae) for GRADES, and for the comparisons with the statuses of the manifests.
    n_unchecked: the vertebrae that are left out, since both readings only predict them.
    """

    patients: Ints
    flagged: Bools
    errors: Floats
    unit: Unit
    measures: dict[str, PairedMeasure]
    gradings: dict[str, Floats]
    n_unchecked: int


def pair_measures(
    readings: Readings, layout: Layout, spans: Sequence[Span], skip_flagged: bool, unchecked: bool
) -> PairedReadings:
    """All images must be in one unit. Raises InputError if no vertebra is left to compare."""
    columns = dict(
        zip(
            COLUMNS,
            np.stack([result_columns(images, layout, *COLUMNS) for images in readings], axis=1),
            strict=True,
        )
    )
    flagged = np.asarray((columns["flagged"] == 1).any(axis=0))
    predicted = np.array([[_are_predicted(image, layout) for image in images] for images in readings])
    unseen = predicted.all(axis=0) & (not unchecked)
    kept = np.where((flagged & skip_flagged) | unseen, np.nan, 1.0)  # a factor that leaves a vertebra out
    first, second = ([image.points for image in images] for images in readings)
    errors, unit = case_errors(
        second, first, layout, [image.geometry.spacing_mm or 0 for image in readings[0]]
    )
    if np.isnan(errors * kept).all():
        lack = f"the two readings have no {'unflagged ' * skip_flagged}vertebra in common."
        raise InputError(" ".join([lack, *left_out_notes(int(unseen.sum()))]))
    length = "mm" if readings[0][0].geometry.spacing_mm else "px"
    measures = {
        name: PairedMeasure(columns[name] * kept, layout.names, length if name in HEIGHTS else "")
        for name in HEIGHTS + RATIOS
    } | _joint_measures(readings, layout, spans, kept, length)
    return PairedReadings(
        _patient_numbers(*readings),
        flagged,
        errors * kept,
        unit,
        {name: each for name, each in measures.items() if not np.isnan(each.values.sum(axis=0)).all()},
        {name: each * kept for name, each in _gradings(readings, layout, columns["final_grade"]).items()},
        int(unseen.sum()),
    )


def _are_predicted(image: MeasuredImage, layout: Layout) -> list[bool]:
    predicted = {result.level for result in image.results if result.state == State.PREDICTED}
    return [name in predicted for name in layout.names]


def _joint_measures(
    readings: Readings, layout: Layout, spans: Sequence[Span], kept: Floats, length: str
) -> dict[str, PairedMeasure]:
    """The joints count together. Each longer span has measures of its own, such as "cobb_deg L1-L5"."""
    points = np.array([scaled_points(images, layout) for images in readings])
    groups = {"": [span for span in spans if span.is_joint]}
    groups |= {f" {span.name(layout)}": [span] for span in spans if not span.is_joint}
    measures = {}
    for suffix, group in groups.items():
        both_kept = kept[:, [span.upper for span in group]] * kept[:, [span.lower for span in group]]
        names = [span.name(layout) for span in group]
        for name, values in measure_spans(points, layout, group).items():
            unit = length if name in LENGTHS else "%" if name == "slip_percent" else "deg"
            measures[name + suffix] = PairedMeasure(values * both_kept, names, unit)
    return measures


def _gradings(readings: Readings, layout: Layout, grades: Floats) -> dict[str, Floats]:
    """A status is a grade that a reader gave by eye."""
    statuses = np.array(
        [
            [list(map(STATUS_GRADES.get, row_statuses(image.row, layout))) for image in images]
            for images in readings
        ],
        float,
    )
    gradings = {GRADES: grades, "statuses of A, grades of B": np.array([statuses[0], grades[1]])}
    # The fits.csv of `fit` only repeats the statuses of the manifest that was fitted.
    states = {result.state for images in readings for image in images for result in image.results}
    if states <= {State.DRAWN, State.UNREADABLE}:
        gradings["statuses"] = statuses
    return gradings


def _patient_numbers(first: Sequence[MeasuredImage], second: Sequence[MeasuredImage]) -> Ints:
    """Either reading may name the patient."""
    rows = (
        a.row if a.row.group else replace(a.row, group=b.row.group)
        for a, b in zip(first, second, strict=True)
    )
    numbers: dict[object, int] = {}
    return np.array([[numbers.setdefault(patient_of(row), len(numbers))] for row in rows])
