"""A track's folder. Its track.json holds the whole track, so that later commands need nothing else."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError, prefix_errors
from spinefit.files.landmarks.layouts import layout_from_plain
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import refusing
from spinefit.measures.kinematics import Motion, measure_motion
from spinefit.tracking.track import METHODS, Flag, Solid, Track

FORMAT = 3
TRACK_FILE = "track.json"


@dataclass(frozen=True)
class StoredTrack:
    """A track with the stems of its frames, and its scales where they are known.

    fps: the usual rate. times: of each frame, in seconds from the start of the whole clip. Format 1 has none.
    notes: what was flagged or skipped. corrections: a digest of those made in `review` that it follows.
    """

    track: Track
    stems: tuple[str, ...]
    spacing_mm: float | None = None
    fps: float | None = None
    spacing_source: str = "none"
    times: tuple[float, ...] | None = None
    notes: tuple[str, ...] = ()
    corrections: str = ""

    @property
    def unit(self) -> str:
        return "mm" if self.spacing_mm else "px"

    def motion(self, points: Floats) -> Motion:
        """The joints' motion, in `unit`, that the track's points give before or after smoothing."""
        track, spacing = self.track, self.spacing_mm or 1
        errors = None if track.errors is None else track.errors * [spacing, 1]
        return measure_motion(spacing * points, track.layout, track.flagged, track.scales, errors)


def write_track(folder: Path, stored: StoredTrack) -> None:
    track = stored.track
    flags = {name: getattr(track, name) for name in ("lost", "out_of_view", "doubtful")}
    flags |= {cause.name.lower(): values for cause, values in track.exclusions.items()}
    content: dict[str, Any] = {
        "format": FORMAT,
        "method": track.method,
        "layout": track.layout.to_plain(),
        "facing": track.facing,
        "spacing_mm": stored.spacing_mm,
        "spacing_source": stored.spacing_source,
        "fps": stored.fps,
        "frames": stored.stems,
        "times": stored.times,
        "flags": {name: values.tolist() for name, values in flags.items()},
        "doubts": dict(track.doubts),
        "notes": stored.notes,
        "corrections": stored.corrections,
    }
    if track.solid:
        content |= {"shape": with_nulls(track.solid.shape), "poses": with_nulls(track.solid.poses)}
    else:
        content |= {"shape": None, "poses": None, "points": with_nulls(track.points)}
    optional = {"scales": track.scales, "errors": track.errors, "view_change": track.view_change}
    content |= {key: None if values is None else with_nulls(values) for key, values in optional.items()}
    write_text(folder / TRACK_FILE, json.dumps(content))


def tracked_records(track: Track, frame: int) -> dict[str, VertebraRecord]:
    """What one frame's points file says of each vertebra that it holds."""
    records = {}
    for level in np.flatnonzero(track.layout.present(track.points[frame])).tolist():
        name = track.layout.names[level]
        causes = (cause.value for cause, flags in track.causes.items() if flags[frame, level])
        records[name] = VertebraRecord(State.PREDICTED, next(causes, track.doubts.get(name, "")))
    return records


def read_track(folder: Path) -> StoredTrack:
    """Read what `track` wrote, given the folder or its track.json."""
    path = folder if folder.is_file() else folder / TRACK_FILE
    if not path.is_file():
        raise InputError(f"{folder}: there is no {TRACK_FILE}; give the folder that `spinefit track` wrote")
    with prefix_errors(path), refusing("cut off, altered or not a track"):
        return _parse(json.loads(path.read_bytes()))


def with_nulls(values: Floats) -> Any:
    """Nested lists, with null for NaN, which JSON lacks."""
    return np.where(np.isnan(values), np.array(None), values.round(6)).tolist()


def _parse(content: dict[str, Any]) -> StoredTrack:
    if content["format"] > FORMAT:
        raise InputError(f"format {content['format']} is newer than this release of spinefit reads")
    if content["method"] not in METHODS:
        raise InputError(f"unknown method {content['method']!r}")
    for scale in ("spacing_mm", "fps"):
        if content[scale] is not None and not 0 < content[scale] < np.inf:
            raise InputError(f"{scale} must be above 0, not {content[scale]}")
    layout, stems = layout_from_plain(content["layout"]), tuple(map(str, content["frames"]))
    size = (len(stems), len(layout.vertebrae))
    scales, errors, view_change = (
        None if content.get(key) is None else _array(content, key, shape)
        for key, shape in (("scales", size), ("errors", (*size, 2)), ("view_change", size))
    )
    if scales is not None and (scales <= 0).any():
        raise InputError("scales must be above 0")
    if content["poses"] is None:
        solid, points = None, _array(content, "points", (len(stems), layout.n_points, 2))
    else:
        solid = Solid(
            _array(content, "shape", (layout.n_points, 2)), _array(content, "poses", (*size, 3)), scales
        )
        points = solid.points(layout)
    names = [name for name in content["flags"] if name != "doubtful"]
    flags = {Flag[name.upper()]: _array(content["flags"], name, size) != 0 for name in map(str, names)}
    lost, out_of_view = flags.pop(Flag.LOST), flags.pop(Flag.OUT_OF_VIEW)
    doubts = {str(name): str(cause) for name, cause in dict(content.get("doubts", {})).items()}
    track = Track(
        content["method"], layout, points, lost, out_of_view, solid, doubts=doubts, exclusions=flags
    )
    track = replace(track, errors=errors, view_change=view_change)
    times = None if content.get("times") is None else tuple(_array(content, "times", size[:1]).tolist())
    if times and not (np.diff(times, prepend=-np.inf) > 0).all():
        raise InputError("times must rise from each frame to the next")
    scales_and_times = content["spacing_mm"], content["fps"], str(content["spacing_source"]), times
    notes = tuple(map(str, content.get("notes", ())))
    return StoredTrack(track, stems, *scales_and_times, notes, str(content.get("corrections", "")))


def _array(content: dict[str, Any], name: str, shape: tuple[int, ...]) -> Floats:
    values = np.array(content[name], float)
    if values.shape != shape or np.isinf(values).any():
        raise InputError(f"{name} must be finite numbers of shape {shape}")
    return values
