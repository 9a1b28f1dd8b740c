"""Test a whole program: write a phantom study for it to fit, and judge the points that it returns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spinefit.arguments import checks_arguments
from spinefit.arrays import Floats
from spinefit.conformance import challenge as study
from spinefit.conformance.challenge import Figures, Reading, measure_figures, read_errors, stored_bands
from spinefit.errors import InputError
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.limits import MAX_COORDINATE
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import read_toml
from spinefit.workflows.phantom_sets import patient_name, stage_phantoms

TASK_NAME = "challenge.toml"
TASK = f"""\
# Train on train.csv, and fit each image of test.csv from its centres. Only {study.JUDGED} is judged.
# Write FITS/<image stem>.pts with all the layout's points, or only those of {study.JUDGED}.
# Points are x and y in pixels. (0, 0) is the centre of the top-left pixel, and y counts down.
# Then run: spinefit challenge score THIS_FOLDER FITS
version = {study.VERSION}
"""


@dataclass(frozen=True)
class ChallengeScore:
    """figures: None if some fits could not be read. readings: each reason for failing."""

    figures: Figures | None
    typical: Figures
    limits: Figures
    readings: tuple[Reading, ...]

    @property
    def ok(self) -> bool:
        return not self.readings


@checks_arguments
def make_challenge(out: Path | str) -> Path:
    """Write the challenge's study: train.csv, test.csv with no answers, layout.toml, and their files.

    It is the same study every time. Returns the folder.
    """
    with open_folder(Path(out)) as folder:
        folder.reserve([TASK_NAME, "test.csv"])
        write_text(folder.staging / TASK_NAME, TASK)
        for name, patients in (("train.csv", study.TRAINING_PATIENTS), ("test.csv", study.TEST_PATIENTS)):
            phantoms = ((number, study.make_patient(number)) for number in patients)
            stage_phantoms(folder, name, study.LAYOUT, phantoms, annotated=name == "train.csv")
    return Path(out)


@checks_arguments
def score_challenge(challenge: Path | str, fits: Path | str) -> ChallengeScore:
    """Judge a program's fits against the bands of sound implementations of the paper.

    challenge: the folder that `make_challenge` wrote. fits: holds <image stem>.pts for each test image.
    The result's `ok` says whether they pass, and its `readings` say what the errors suggest.
    """
    task = Path(challenge, TASK_NAME)
    if not task.is_file():
        raise InputError(f"{challenge}: not a folder that `spinefit challenge make` wrote")
    if read_toml(task).get("version") != study.VERSION:
        raise InputError(f"{challenge}: another version of spinefit made this challenge; make it again")
    files = [Path(fits, f"{patient_name(number)}.pts") for number in study.TEST_PATIENTS]
    if not any(file.exists() for file in files):
        raise InputError(f"{fits}: not a folder with fits of the test images, such as {files[0].name}")
    bands, points, problems = stored_bands(), [], []
    for file in files:
        try:
            points.append(_judged_points(file))
        except InputError as error:
            problems.append(str(error))
    if problems:
        text = f"{len(problems)} of the {len(files)} fits are missing or unusable. The first: {problems[0]}."
        return ChallengeScore(None, bands.typical, bands.limits, (Reading("missing-fits", text),))
    figures, readings = measure_figures(np.array(points), bands.truth), read_errors(np.array(points), bands)
    return ChallengeScore(figures, bands.typical, bands.limits, tuple(readings))


def _judged_points(file: Path) -> Floats:
    points, counts = read_pts(file), (study.LAYOUT.n_points, len(study.JUDGED_POINTS))
    if len(points) not in counts:
        raise InputError(f"{file}: {len(points)} points, where there must be {counts[0]} or {counts[1]}")
    points = points[study.JUDGED_POINTS] if len(points) == counts[0] else points
    if not (np.abs(points) < MAX_COORDINATE).all():
        raise InputError(f"{file}: a point of {study.JUDGED} is NaN, or far outside any image")
    return points
