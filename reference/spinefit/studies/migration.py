"""The study folders of releases 0.1.0 and 0.2.0, which have no study.toml.

They are read as they are, and converted by the first command that writes to them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from spinefit.errors import InputError
from spinefit.files.delimited import Table, read_table
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.landmarks.marks import ImageNames
from spinefit.files.landmarks.outlines import Outlines, image_of, read_outlines, rewrite_record
from spinefit.files.landmarks.points import NO_GEOMETRY
from spinefit.files.landmarks.records import Maker, Origin
from spinefit.files.models.saving import load_model, model_digest
from spinefit.files.options import DEFAULT_READING, ReadingOptions, reading_from
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, file_digest, ownership, read_entry
from spinefit.files.tables.results import FITS, JOINTS, RESULTS
from spinefit.files.tables.rows import Row, row_geometry
from spinefit.files.text import read_toml
from spinefit.measures.morphometry import checked_rule
from spinefit.studies.identity import is_worked_on, points_files
from spinefit.studies.settings import MODEL_NAME, Grader, ImageSource, StudySettings
from spinefit.studies.sources import read_own_copy
from spinefit.studies.study import Study

OPTIONS_NAME = "review.toml"


def is_older_study(folder: Path) -> bool:
    has_list = (folder / FITS).is_file()
    return has_list and any(
        ownership(folder / name) in (Ownership.OURS, Ownership.EDITED) for name in (FITS, RESULTS)
    )


def read_older_study(folder: Path) -> tuple[StudySettings, list[Row], list[str]]:
    """The settings that its tables were made with, its rows, and notes on what it did not keep."""
    results = _table(folder / RESULTS, "image")
    used = {column: {each.cells.get(column, "") for each in results.records} for column in results.titles}
    names = ImageNames(sorted(used.get("image", ())))
    rows = _with_stranded_work(folder, read_own_copy(folder, StudySettings()))
    rows = [
        replace(row, name=found[0]) if len(found := names.matching(row.image)) == 1 else row for row in rows
    ]
    options = ReadingOptions(
        spacing_mm=rows[0].spacing_mm if used.get("spacingsource") == {"option"} else None,
        detector_spacing="dicom detector" in used.get("spacingsource", ()),
    )
    if options.sides_mm and options.sides_mm[0] == options.sides_mm[1]:
        options = replace(options, spacing_mm=options.sides_mm[0])
    if (folder / OPTIONS_NAME).exists():
        options = reading_from(vars(options) | read_toml(folder / OPTIONS_NAME))
    model = folder / MODEL_NAME
    learnt_from = (read_entry(model).get("n_checked") or 0) if ownership(model) is Ownership.OURS else 0
    grader, notes = Grader(rule=checked_rule(min(used.get("rule") or ["default"]))), []
    normals = used.get("normals", {"model"}) - {"NHANES"}
    if normals == {"model"} and model.exists() and not learnt_from:
        grader = grader.with_model(load_model(model))
    elif normals:
        notes.append(
            f"An earlier release graded {folder} against normals that it did not keep. Grades use those of "
            "NHANES until `fit` is given its model again, or `measure` its --model or --normals."
        )
    layout = find_layout(folder / FITS)
    joints = {"-".join(pair) for pair in pairwise(layout.names if layout else ())}
    spans = dict.fromkeys(each.cells["joint"] for each in _table(folder / JOINTS, "joint").records)
    settings = StudySettings(
        tuple(ImageSource(path, options) for path in dict.fromkeys(row.source for row in rows)),
        grader,
        MODEL_NAME if model.exists() else "",
        model_digest(model) if learnt_from or not notes else "",
        learnt_from,
        [name for name in spans if name not in joints],
    )
    return settings, rows, notes


def stage_records(folder: OutputFolder, study: Study) -> None:
    """Move into each points file what only the ledger or results.csv knew of it."""
    rows = {row.stem: row for row in study.rows}
    for stem, paths in points_files(folder.path).items():
        for path in paths if stem in rows or image_of(paths[-1]).file else ():
            geometry, digest, entry = NO_GEOMETRY, file_digest(path), read_entry(path)
            with suppress(InputError):  # a file that cannot be read stays as it is, and is named later
                if stem in rows:
                    geometry = row_geometry(rows[stem])
                outlines = read_outlines(path, geometry, study.layout)
                outlines = _with_ledgers_facts(outlines, entry, digest, is_work := is_worked_on(path))
                if stem in rows and study.ids.of(rows[stem].image) != outlines.image.file:
                    geometry = replace(geometry, header=NO_GEOMETRY.header)
                rewrite_record(
                    path, folder.staging / path.name, outlines, study.layout, geometry, DEFAULT_READING
                )
                add_to_entry(folder.staging / path.name, search_ms=entry.get("search_ms", {}))
                if is_work:
                    folder.amend(path.name, digest)
    folder.remove([OPTIONS_NAME])


def _with_ledgers_facts(outlines: Outlines, entry: Mapping[str, Any], digest: str, is_work: bool) -> Outlines:
    editing = dict(entry.get("review", {}))
    outlines = replace(outlines, editing=editing if editing.pop("digest", None) == digest else {})
    if is_work:
        return outlines
    if "copied_from" in entry:
        return replace(outlines, origin=Origin("", Maker.COPY, entry["copied_from"][:16]))
    model = entry.get("predicted_by")
    return replace(
        outlines, origin=Origin("", Maker.FIT) if model is None else Origin(model[:16], Maker.DRAFT)
    )


def _with_stranded_work(folder: Path, rows: Sequence[Row]) -> list[Row]:
    """Those releases changed an image's stem when another of its name came, and left its work behind."""
    listed = {row.points.stem for row in rows if row.points}
    files = (path for stem, paths in points_files(folder).items() if stem not in listed for path in paths)
    stranded = {image_of(path).file: path for path in files if is_worked_on(path) and image_of(path).file}
    return [
        replace(row, points=stranded.pop(image_of(row.points).file, row.points))
        if stranded and row.points and not is_worked_on(row.points)
        else row
        for row in rows
    ]


def _table(path: Path, column: str) -> Table:
    with suppress(InputError):
        return read_table(path, required=(column,))
    return Table({}, (), frozenset())
