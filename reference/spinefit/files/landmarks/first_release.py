"""Outlines that release 0.1.0 wrote. They have no record, so it is rebuilt from the files beside them."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from spinefit.arrays import Floats
from spinefit.files.delimited import read_table
from spinefit.files.images.fingerprints import DIGITS, Fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.records import FileRecord, State, VertebraRecord, outline_ids, outlines_by_level
from spinefit.files.landmarks.tracks import TRACK_FILE, read_track, tracked_records
from spinefit.files.outputs.ledger import (
    FIRST_LEDGER,
    HIDDEN,
    Ownership,
    first_release_digests,
    ownership,
    read_entry,
)
from spinefit.files.outputs.writing import image_stem
from spinefit.files.text import folded, read_cached
from spinefit.layout import Layout
from spinefit.measures.heights import vertebra_heights

Content = TypeVar("Content")

RESULTS = "results.csv"
IMAGES = ".spinefit.images"  # each stem's image: its path and its digest
DEMO_FOLDERS = ("points", "centres", "annotations", "truth")  # the only folders of unpredicted outlines
FLAG_LOST = VertebraRecord(
    State.PREDICTED, "its flag was lost with its results.csv; fit it again, or accept it"
)
CHANGED_HEIGHT = 1.5  # pixels, which is more than rounding both ends of a height can give


@dataclass(frozen=True)
class _FitRow:
    """A row of results.csv. heights: anterior, middle and posterior, in pixels."""

    image: str
    level: str
    record: VertebraRecord
    heights: Floats


@dataclass(frozen=True)
class _FitResults:
    by_outline: Mapping[str, _FitRow]
    by_stem: Mapping[str, list[_FitRow]]


def wrote(path: Path) -> bool:
    """Whether that release wrote this file, edited since or not, and no later one has."""
    return bool(first_release_digests(path)) and not read_entry(path)


def fitted_image(path: Path) -> tuple[Path | None, Fingerprint]:
    """Where the image of this points file was when it was fitted, and what it held."""
    listed = _read_if_sound(path.with_name(IMAGES), _read_images) if wrote(path) else None
    where, digest = (listed or {}).get(folded(path.stem), ("", ""))
    return path.parent / where if where else None, Fingerprint(digest[:DIGITS])


def rebuild_record(path: Path, points: Floats, geometry: Geometry, layout: Layout) -> FileRecord | None:
    """The record of a file that has none, given its points in square pixels. None if a person drew it."""
    if not any(os.path.lexists(f"{path.parent}/{name}") for name in (FIRST_LEDGER, RESULTS, TRACK_FILE)):
        return None
    listed, (image, fingerprint) = wrote(path), fitted_image(path)
    if not listed and (path.suffix != ".pts" or read_entry(path)):
        return None
    if path.suffix == ".pts" and not image and (tracked := _tracked_record(path, geometry)):
        return tracked
    rows = _fit_rows(path, points, layout)
    if not (rows or image or (listed and path.absolute().parent.name not in DEMO_FOLDERS)):
        return None
    on_grid = geometry.to_file(points)
    # It wrote four decimals. With fewer, every outline's fingerprint has changed, moved or not.
    rounded = np.allclose(on_grid, on_grid.round(3), rtol=0, atol=1e-6, equal_nan=True)
    untouched, ids = ownership(path) is Ownership.OURS, outline_ids(path, points, layout)
    known = _results(path.parent).by_outline
    records = {}
    for name, heights in zip(layout.names, vertebra_heights(points, layout), strict=True):
        if name not in ids:
            continue
        if ids[name] in known:
            records[name] = known[ids[name]].record
        elif name not in rows or untouched:
            records[name] = FLAG_LOST
        elif rounded and not (np.abs(heights - rows[name].heights) > CHANGED_HEIGHT).any():
            records[name] = rows[name].record
        else:
            records[name] = VertebraRecord(State.CORRECTED)
    return FileRecord(records, outlines_by_level(on_grid, layout), image=fingerprint)


def _tracked_record(path: Path, geometry: Geometry) -> FileRecord | None:
    stored = _read_if_sound(_source(path.parent, TRACK_FILE), read_track)
    if not stored or path.stem not in stored.stems:
        return None
    frame = stored.stems.index(path.stem)
    outlines = outlines_by_level(geometry.to_file(stored.track.points[frame]), stored.track.layout)
    return FileRecord(tracked_records(stored.track, frame), outlines)


def _fit_rows(path: Path, points: Floats, layout: Layout) -> dict[str, _FitRow]:
    """By level, the rows of this file's image. One unchanged outline shows which it is, or else the stem."""
    results = _results(path.parent)
    ids = outline_ids(path, points, layout).values() if results.by_outline else ()
    image = next((results.by_outline[each].image for each in ids if each in results.by_outline), None)
    rows = results.by_stem.get(image_stem(PurePosixPath(image)) if image else path.stem, [])
    return {row.level: row for row in rows if image in (None, row.image)}


def _results(folder: Path) -> _FitResults:
    return _read_if_sound(_source(folder, RESULTS), _read_results) or _FitResults({}, {})


def _read_results(path: Path) -> _FitResults:
    heights = ("anteriorheight", "middleheight", "posteriorheight")
    numbers = ("expectederror", "searchms", "spacingmm", *heights)
    table = read_table(path, required=("image", "level", "outlineid", "flagcause", "note"), numeric=numbers)
    by_outline: dict[str, _FitRow] = {}
    by_stem: dict[str, list[_FitRow]] = {}
    for line in table.records:
        cells = line.cells
        error, search_ms, spacing_mm, *lengths = (table.number(line, column) for column in numbers)
        pixel = 1 if isnan(spacing_mm) else spacing_mm
        if cells["note"].startswith(State.CORRECTED):
            record = VertebraRecord(State.CORRECTED)
        elif not isnan(search_ms) or cells.get("state") == State.PREDICTED:
            record = VertebraRecord(State.PREDICTED, cells["flagcause"], error / pixel)
        else:
            continue  # no fit made this row
        row = _FitRow(cells["image"], cells["level"], record, np.divide(lengths, pixel))
        by_outline[cells["outlineid"]] = row
        by_stem.setdefault(image_stem(PurePosixPath(row.image)), []).append(row)
    return _FitResults(by_outline, by_stem)


def _read_images(path: Path) -> dict[str, tuple[str, str]]:
    content = json.loads(path.read_bytes())
    digests = content.get("digests", {})
    return {stem: (str(image), str(digests.get(stem, ""))) for stem, image in content["images"].items()}


def _source(folder: Path, name: str) -> Path:
    """Release 0.2.0 set these files aside before it replaced them, since they held the only flags."""
    copy = folder / HIDDEN / f"first-{name.replace('.', '-')}"
    return copy if copy.exists() else folder / name


def _read_if_sound(path: Path, read: Callable[[Path], Content]) -> Content | None:
    """None if the file is missing or damaged. Every points file of a folder asks for the same few."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return read_cached(path, read)
    return None
