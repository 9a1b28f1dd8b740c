"""motion.csv, range_of_motion.csv and segment.csv."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from spinefit.files.outputs.writing import write_csv
from spinefit.measures.kinematics import Motion
from spinefit.measures.motion_ranges import JointRange

MOTION_FILE, RANGE_FILE, SEGMENT_FILE = "motion.csv", "range_of_motion.csv", "segment.csv"
# Programs may read columns by their place, so new ones follow those of the first release.
FIRST_RANGE_COLUMNS = (
    *("joint", "frames", "angle_deg", "angle_floor_deg", "translation", "translation_floor"),
    *("translation_percent", "mean_disc_height", "unit"),
)
RANGE_COLUMNS = tuple(dict.fromkeys([*FIRST_RANGE_COLUMNS, *(field.name for field in fields(JointRange))]))


def write_motion(
    path: Path,
    motion: Motion,
    numbers: Sequence[int],
    files: Sequence[str],
    times: Sequence[float] | None,
    unit: str,
) -> None:
    """A row a frame and joint. numbers, files, times: each frame's place in the clip, file and time."""
    segment = motion.segment
    segment_angles = np.where(segment.flagged, np.nan, segment.angle_deg) if segment else np.full(1, np.nan)
    columns = {
        "frame": np.array(numbers)[:, None],
        "time_s": np.array(times or [np.nan])[:, None],
        "joint": np.array(motion.joints),
        "angle_deg": motion.angle_deg.round(4),
        "translation": motion.translation.round(4),
        "disc_height": motion.disc_height.round(4),
        "unit": np.array(unit),
        "flagged": motion.flagged.astype(int),
        "anterior_disc_height": motion.anterior_disc_height.round(4),
        "posterior_disc_height": motion.posterior_disc_height.round(4),
        "angle_uncertainty_deg": motion.angle_uncertainty_deg.round(4),
        "length_uncertainty": motion.length_uncertainty.round(4),
        "segment_angle_deg": segment_angles[:, None].round(4),
        "image": np.array(files)[:, None],
    }
    cells = (np.broadcast_to(values, motion.flagged.shape).ravel().tolist() for values in columns.values())
    write_csv(path, list(columns), zip(*cells, strict=True))


def range_rows(ranges: Sequence[JointRange], unit: str) -> Iterator[list[object]]:
    """The cells of the `RANGE_COLUMNS`."""
    return ([(vars(each) | {"unit": unit})[column] for column in RANGE_COLUMNS] for each in ranges)
