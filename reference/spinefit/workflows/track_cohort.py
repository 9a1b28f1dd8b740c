"""Track every clip that a table lists, each into a folder of its own, and pool their ranges of motion."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import count
from math import isnan
from pathlib import Path
from typing import Any

from spinefit.arguments import checks_arguments
from spinefit.batches import Runner, usable
from spinefit.errors import InputError, prefix_errors
from spinefit.files.delimited import Record, Table, read_table
from spinefit.files.landmarks.tracks import TRACK_FILE
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import unique_stems, write_csv
from spinefit.files.tables.listed_rows import given_cell, listed_file
from spinefit.files.tables.motion import RANGE_COLUMNS, RANGE_FILE, range_rows
from spinefit.files.text import folded
from spinefit.measures.motion_ranges import JointRange
from spinefit.parallel import Progress, no_progress
from spinefit.workflows.track_settings import SETTINGS_NAME, read_settings
from spinefit.workflows.tracking import track


@dataclass(frozen=True)
class TrackedClip:
    """clip, group: as the table spells them. The rest is as in the result of `track`."""

    clip: str
    group: str
    folder: Path
    unit: str
    ranges: tuple[JointRange, ...]


@dataclass(frozen=True)
class TrackedCohort:
    """table: the ranges of all `clips`. skipped: a line for each row that could not be tracked."""

    table: Path
    clips: tuple[TrackedClip, ...]
    skipped: tuple[str, ...]


@checks_arguments
def track_cohort(
    clips: Path | str,
    out: Path | str,
    for_all: Mapping[str, Any] | None = None,
    *,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> TrackedCohort:
    """Track each clip of a table into its own folder in `out`, and write the ranges of all to one table.

    clips: has the column `clip`, and may have `annotations`, `group`, `spacing_mm`, `fps` and `facing`.
    for_all: further arguments of `track`, such as {"pictures": False}. Like `options`, they overrule the
        table, but a row's drawings overrule a model.
    """
    path, out = Path(clips), Path(out)
    for_all = {name: value for name, value in (for_all or {}).items() if value is not None}
    if own := [name for name in ("annotations", "centres", "truth") if name in for_all]:
        raise InputError(f"--{own[0]} is for one clip, and {path} lists many")
    if (out / TRACK_FILE).exists():
        raise InputError(f"{out} holds the track of one clip; choose another --out")
    table = read_table(path, ("clip",), ("annotations", "group", "facing"), ("spacingmm", "fps"))
    if not table.records:
        raise InputError(f"{path}: the table lists no clip")
    with open_folder(out, [path]) as folder:
        folder.reserve_table(RANGE_FILE, key=("clip", "joint"))
        sources = [path.parent / record.cells["clip"].replace("\\", "/") for record in table.records]
        tasks = [
            (replace(table, records=()), record, path.parent, own_folder, options, for_all)
            for record, own_folder in zip(table.records, _folders(sources, out), strict=True)
        ]
        done, skipped = usable(Runner(jobs, executor, progress).each(_track_row, tasks, "Clips"))
        rows = (
            [each.clip, each.group, *row, each.folder.name]
            for each in done
            for row in range_rows(each.ranges, each.unit)
        )
        write_csv(folder.staging / RANGE_FILE, ["clip", "group", *RANGE_COLUMNS, "folder"], rows)
    return TrackedCohort(out / RANGE_FILE, tuple(done), skipped)


def _folders(sources: Sequence[Path], out: Path) -> list[Path | None]:
    """Each clip's folder, or None if it is listed again. It keeps its folder whatever rows are added."""
    settings = {path.parent: read_settings(path.parent) for path in sorted(out.glob(f"*/{SETTINGS_NAME}"))}
    earlier = {Path(each.source).resolve(): folder for folder, each in settings.items()}
    places = [source.resolve() for source in sources]
    # The folder of a clip that has been moved is free, and `track` recognises the clip by its frames.
    taken = {folded(folder.name) for source, folder in earlier.items() if source.exists() or source in places}
    folders: dict[Path, Path] = {}
    for place, stem in zip(distinct := list(dict.fromkeys(places)), unique_stems(distinct), strict=True):
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        folders[place] = earlier.get(place) or out / next(name for name in names if folded(name) not in taken)
        taken.add(folded(folders[place].name))
    return [folders.pop(place, None) for place in places]


def _track_row(
    table: Table,
    record: Record,
    home: Path,
    out: Path | None,
    options: ReadingOptions,
    for_all: Mapping[str, Any],
) -> TrackedClip:
    with prefix_errors(record.where):
        source, annotations = (listed_file(home, record, column) for column in ("clip", "annotations"))
        if record.problem or not source:
            raise InputError(record.problem or "the clip is missing")
        if not out:
            raise InputError("an earlier row has this clip")
        numbers = (table.number(record, column) for column in ("spacingmm", "fps"))
        spacing, fps = (None if isnan(number) else number for number in numbers)
        given = {"fps": fps, "facing": given_cell(record, "facing").lower() or None, **for_all}
        given |= {"model": None} if annotations else {}
        options = replace(options, spacing_mm=options.spacing_mm or spacing)
        result = track(source, annotations, out, options=options, **given)
    return TrackedClip(record.cells["clip"], given_cell(record, "group"), out, result.unit, result.ranges)
