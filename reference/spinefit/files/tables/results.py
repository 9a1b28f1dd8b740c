"""What `fit` and `measure` leave in their folder, and results.csv: a row an image and vertebra."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.delimited import read_table
from spinefit.files.landmarks.records import State

RESULTS, FITS, REPORT, OVERLAYS = "results.csv", "fits.csv", "report.html", "overlays"
PATIENTS, JOINTS, CHANGES = "patients.csv", "joints.csv", "changes.csv"
PREVALENCE, INCIDENCE = "prevalence.csv", "incidence.csv"
# With the columns that name a row. Landmarks that are no spine have only the first.
TABLES = {
    RESULTS: ("image", "level"),
    PATIENTS: ("group", "visit"),
    JOINTS: ("image", "joint"),
    PREVALENCE: ("level",),
    CHANGES: ("group", "visit", "level"),
    INCIDENCE: ("level",),
}


@dataclass(frozen=True)
class Result:
    """The columns of results.csv. Lengths are in `unit`; NaN, None and "" are empty cells."""

    image: str
    level: str
    flagged: bool
    flag_cause: str
    expected_error: float
    grade: int | None
    deformity: str
    height_loss: float
    anterior_height: float
    middle_height: float
    posterior_height: float
    wedge_ratio: float
    biconcavity_ratio: float
    crush_ratio: float
    unit: str
    spacing_mm: float | None
    spacing_source: str
    note: str
    search_ms: float
    outline_id: str
    state: str
    facing: str
    reader: str
    reader_grade: int | None
    group: str
    visit: str
    rule: str
    rule_score: float
    rule_limit: float
    normals: str
    decisions: str = ""

    @property
    def final_grade(self) -> int | None:
        """A reader's grade overrules the measured one."""
        return self.grade if self.reader_grade is None else self.reader_grade

    @property
    def pending(self) -> bool:
        """Whether its grade waits on a flag."""
        return self.flagged and self.reader_grade is None

    @property
    def unchecked(self) -> bool:
        return self.state == State.PREDICTED


def count_fractures(results: Sequence[Result]) -> int | None:
    """The vertebrae of grade 1 or more, as patients.csv grades them. None if none has a grade."""
    if all(result.final_grade is None for result in results):
        return None
    return sum(bool(result.final_grade) and not result.pending for result in results)


def overlay_name(stem: str) -> str:
    return f"{OVERLAYS}/{stem}.jpg"


def read_grades(folder: Path) -> dict[str, int]:
    """By `outline_id`. Empty if the folder has no results.csv of ours."""
    try:
        table = read_table(folder / RESULTS, required=("outlineid", "grade"))
    except InputError:
        return {}
    graded = (record.cells for record in table.records if record.cells["grade"] in ("0", "1", "2", "3"))
    return {cells["outlineid"]: int(cells["grade"]) for cells in graded}
