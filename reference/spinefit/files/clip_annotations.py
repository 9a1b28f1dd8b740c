"""The tracker's training data: annotations named after a clip's frames, and other annotated images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats, to_complex, to_points
from spinefit.errors import InputError, prefix_errors
from spinefit.files.clips.frames import Frames, frame_stem
from spinefit.files.images.dicom import is_dicom
from spinefit.files.importing.corners import fit_polygon, upward_directions
from spinefit.files.landmarks.layouts import SPINE
from spinefit.files.landmarks.outlines import read_outlines, read_record
from spinefit.files.landmarks.points import POINT_SUFFIXES, read_centres, read_polygons
from spinefit.files.landmarks.records import VertebraRecord, outlines_by_level
from spinefit.files.landmarks.tracks import TRACK_FILE
from spinefit.files.options import ReadingOptions
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.phantom.body import body_layout

POLYGON_POINTS = 43  # a vertebra, as in the paper

Polygons = Mapping[str, Floats]


@dataclass(frozen=True)
class ClipAnnotations:
    """points: by the frame's index among the chosen frames. files: those of the other frames too.

    paths, records: of each chosen frame's annotation, by the same index.
    doubts: as in `Track`, if a model made these outlines.
    """

    layout: Layout
    points: dict[int, Floats]
    files: tuple[Path, ...]
    paths: Mapping[int, Path]
    records: Mapping[int, Mapping[str, VertebraRecord]]
    doubts: Mapping[str, str] = field(default_factory=dict)


def read_clip_annotations(
    source: Path, frames: Frames, layout: Layout | None, facing: str | None, options: ReadingOptions
) -> ClipAnnotations:
    """Read <frame stem>.pts or .json from a folder. With `facing`, labelme's polygons are freehand ones."""
    if facing not in (None, "left", "right"):
        raise InputError(f"--facing must be left or right, not {facing!r}")
    paths, all_files = _chosen_files(source, frames)
    # Polygons that we wrote are in the layout's order, whatever `facing` says.
    unknown = {index: path for index, path in paths.items() if not (layout and read_record(path))}
    read = ((index, read_polygons(path, frames.geometry_of(index))) for index, path in unknown.items())
    drawings = {index: found for index, found in read if found}
    if facing is None:
        for index, polygons in drawings.items():
            _refuse_freehand(paths[index], polygons, layout)
        drawings = {}
    if drawings and not layout:
        layout = _layout_of(max(drawings.values(), key=len))
    points, records = {}, {}
    for index, path in paths.items():
        if layout and facing and index in drawings:
            points[index] = _polygon_points(path, drawings[index], layout, facing)
            records[index] = dict.fromkeys(outlines_by_level(points[index], layout), VertebraRecord())
        else:
            outlines = read_outlines(path, frames.geometry_of(index), layout, options)
            points[index], records[index] = outlines.points, dict(outlines.records)
            layout = layout or Layout.single_object(len(points[index]))
    assert layout
    if facing and (seen := layout.facing(points[min(points)])) not in (facing, None):
        raise InputError(f"{paths[min(points)]}: by its layout the patient faces {seen}, not {facing}")
    return ClipAnnotations(layout, points, all_files, paths, records)


def read_clip_centres(
    source: Path, frames: Frames, layout: Layout, options: ReadingOptions
) -> tuple[dict[int, Floats], tuple[Path, ...]]:
    """(vertebrae, 2) clicks by their frame's index among the chosen frames, and the files of all frames."""
    paths, all_files = _chosen_files(source, frames)
    clicks = {
        index: read_centres(path, frames.geometry_of(index), layout, options) for index, path in paths.items()
    }
    return clicks, all_files


def _chosen_files(source: Path, frames: Frames) -> tuple[dict[int, Path], tuple[Path, ...]]:
    """The annotations of the chosen frames by index, and those of all frames."""
    if not source.exists():
        raise InputError(f"{source}: no such folder of annotations")
    numbers = {folded(stem): number for number, stem in enumerate(frames.all_stems)}
    if is_dicom(frames.files[0]) and not any(map(str.isdigit, numbers)):
        # The names in a series do not show its order, so its frames also go by their places, as in one file.
        numbers |= {frame_stem(number): number for number in range(len(frames.all_stems))}
    paths: dict[int, Path] = {}  # by their frame's number in the whole clip
    for path in sorted(source.iterdir()) if source.is_dir() else [source]:
        suffix, number = path.suffix.lower(), numbers.get(folded(path.stem))
        if suffix not in POINT_SUFFIXES or path.name.startswith(".") or path.name == TRACK_FILE:
            continue
        if number is not None and paths.setdefault(number, path) != path:
            raise InputError(f"{source}: {paths[number].name} and {path.name} annotate the same frame")
        if number is None and suffix in (".pts", ".json"):  # a stray table or note is not an annotation
            raise InputError(
                f"{path}: this annotation matches no frame; their names run from "
                f"{frames.all_stems[0]} to {frames.all_stems[-1]}"
            )
    if not paths:
        raise InputError(f"{source}: no annotation, such as {frames.stems[0]}.pts or {frames.stems[0]}.json")
    if not (chosen := {frames.numbers.index(n): path for n, path in paths.items() if n in frames.numbers}):
        raise InputError(
            f"{source}: no annotation is among the chosen frames, {frames.stems[0]} to {frames.stems[-1]}"
        )
    return chosen, tuple(paths.values())


def _refuse_freehand(path: Path, polygons: Polygons, layout: Layout | None) -> None:
    sizes = {folded(v.name): len(v.outline) for v in layout.vertebrae} if layout else {}
    if any(sizes.get(folded(label)) != len(polygon) for label, polygon in polygons.items()):
        raise InputError(f"{path}: polygons do not show which side is the front; add --facing left or right")


def _layout_of(polygons: Polygons) -> Layout:
    """Levels in the spine's order; with names of another kind, from the top of the image."""
    if all(label.upper() in SPINE for label in polygons):
        names = sorted(polygons, key=lambda label: SPINE.index(label.upper()))
    else:
        names = sorted(polygons, key=lambda label: polygons[label][:, 1].mean())
    return body_layout(names, [POLYGON_POINTS] * len(names))


def _polygon_points(path: Path, polygons: Polygons, layout: Layout, facing: str) -> Floats:
    levels = {folded(name): level for level, name in enumerate(layout.names)}
    for label in polygons:
        if folded(label) not in levels:
            raise InputError(f"{path}: {label} is not one of the levels {', '.join(layout.names)}")
    labels = sorted(polygons, key=lambda label: levels[folded(label)])
    centres = to_complex(
        np.array([(polygons[label].min(0) + polygons[label].max(0)) / 2 for label in labels])
    )
    steps = np.diff(centres)
    if ((steps[1:] * steps[:-1].conj()).real <= 0).any():
        raise InputError(f"{path}: {', '.join(labels)} do not lie in that order; check the labels")
    points = np.full((layout.n_points, 2), np.nan)
    for label, up in zip(labels, upward_directions(centres), strict=True):
        vertebra, polygon = layout.vertebrae[levels[folded(label)]], to_complex(polygons[label])
        with prefix_errors(f"{path}: the polygon {label}"):
            points[list(vertebra.outline)] = to_points(fit_polygon(polygon, up, facing, vertebra))
    return points
