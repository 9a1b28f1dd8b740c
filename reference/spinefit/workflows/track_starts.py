"""What a track starts from: drawings or an outlining model, and then the corrections made in `review`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import cast

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.errors import InputError, prefix_errors
from spinefit.files.clip_annotations import ClipAnnotations, read_clip_annotations, read_clip_centres
from spinefit.files.clips.frames import Frames
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, layout_path, read_layout
from spinefit.files.landmarks.outlines import Outlines, read_outlines
from spinefit.files.landmarks.points import unused_parts
from spinefit.files.landmarks.records import State, VertebraRecord, outlines_by_level
from spinefit.files.landmarks.tracks import TRACK_FILE, read_track
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.outputs.ledger import digest_of
from spinefit.layout import Facing, Layout
from spinefit.parallel import Progress
from spinefit.studies.checks import describe_warning, screen
from spinefit.tracking.clip import track_clip
from spinefit.tracking.track import Flag, Track
from spinefit.workflows.track_settings import BUILT_IN, DRAWINGS, ClipSettings


@dataclass(frozen=True)
class TrackStart:
    """track: takes the frames, their times and a progress function, and gives the track and notes on it.

    inputs: the files that it reads. corrections: the `corrections_digest` of those that it follows.
    """

    layout: Layout
    track: Callable[[Sequence[Image], Floats, Progress], tuple[Track, list[str]]]
    inputs: tuple[Path, ...]
    corrections: str


def read_corrections(out: Path, clip: Frames, layout: Layout) -> dict[int, Outlines]:
    """What a reader has drawn or marked in `review`, by the frame's index."""
    paths = {index: out / DRAWINGS / f"{stem}.pts" for index, stem in enumerate(clip.stems)}
    saved = {
        i: read_outlines(path, clip.geometry_of(i), layout) for i, path in paths.items() if path.exists()
    }
    return {index: outlines for index, outlines in saved.items() if outlines.records}


def corrections_digest(corrections: Mapping[int, Outlines]) -> str:
    return digest_of([(index, each.version) for index, each in corrections.items()]) if corrections else ""


def vacated_levels(correction: Outlines, points: Floats, layout: Layout) -> list[str]:
    """The levels of a frame's earlier points that have no outline now, since the reader moved the names."""
    gaps = np.linalg.norm(layout.centres(correction.points)[:, None] - layout.centres(points), axis=-1)
    is_renamed = (gaps < layout.radii(points) / 2).any(axis=0) & bool(correction.editing.get("spares"))
    return [name for name in compress(layout.names, is_renamed) if name not in correction.records]


def start_track(settings: ClipSettings, clip: Frames, out: Path) -> TrackStart:
    """Read and check all that the track rests on, before any long work."""
    if not settings.model:
        return _from_drawings(settings, clip, out, _read_drawings(settings, clip, out))
    # Tracking from drawings is quicker than loading these.
    from spinefit.files.models.saving import load_model
    from spinefit.spine.clips import track_with_model

    model = load_model(path := BUILTIN_MODEL if settings.model == BUILT_IN else Path(settings.model))
    clicks, files = None, tuple[Path, ...]()
    if settings.centres:
        clicks, files = read_clip_centres(Path(settings.centres), clip, model.layout, settings.options)
    corrections = read_corrections(out, clip, model.layout)
    facing = cast("Facing | None", settings.facing or None)

    def track(images: Sequence[Image], times: Floats, progress: Progress) -> tuple[Track, list[str]]:
        how = clip.geometry.spacing_mm, settings.method, settings.vote, progress, times, facing
        with prefix_errors(settings.centres or settings.source):
            found = track_with_model(model, images, clicks, *how)
        if corrections:
            seed = _drawing_from(found, clip.stems, clip, out)
            return _from_drawings(settings, clip, out, seed).track(images, times, progress)
        return found, ["A model drew the outlines and named the levels, and no one has checked them."]

    return TrackStart(model.layout, track, (path, *files), corrections_digest(corrections))


def _read_drawings(settings: ClipSettings, clip: Frames, out: Path) -> ClipAnnotations:
    """The drawings from outside `review`, which may be none."""
    source, own_layout = Path(settings.annotations), out / DRAWINGS / LAYOUT_NAME
    if source.name == TRACK_FILE:
        stored = read_track(source)
        return _drawing_from(stored.track, stored.stems, clip, out)
    layout = find_layout(Path(settings.source), Path(settings.layout) if settings.layout else None)
    if not layout and any(own_layout.parent.glob("*.pts")) and own_layout.exists():
        layout = read_layout(own_layout)
    if settings.annotations:
        return read_clip_annotations(source, clip, layout, settings.facing or None, settings.options)
    return ClipAnnotations(layout or read_layout(own_layout), {}, (), {}, {})


def _drawing_from(track: Track, stems: Sequence[str], clip: Frames, out: Path) -> ClipAnnotations:
    """An earlier track's least flagged frame, in place of a drawing. It keeps a model's doubts.

    A frame on which a reader has moved the names or swapped the front comes first, or it would disagree.
    """
    shared = [frame for frame, stem in enumerate(stems) if stem in clip.stems]
    if not shared:
        raise InputError(f"{out}: none of the chosen frames was tracked before; give --annotations")
    edits = {clip.stems[i]: each.editing for i, each in read_corrections(out, clip, track.layout).items()}
    renamed = {stem for stem, editing in edits.items() if editing.get("spares") or editing.get("facing")}
    frame = min(shared, key=lambda frame: (stems[frame] not in renamed, track.flagged[frame].sum()))
    points, index = track.points[frame], clip.stems.index(stems[frame])
    records = dict.fromkeys(outlines_by_level(points, track.layout), VertebraRecord(State.PREDICTED))
    paths = {index: out / f"{stems[frame]}.pts"}
    return ClipAnnotations(track.layout, {index: points}, (), paths, {index: records}, track.doubts)


def _from_drawings(settings: ClipSettings, clip: Frames, out: Path, given: ClipAnnotations) -> TrackStart:
    layout, corrections = given.layout, read_corrections(out, clip, given.layout)
    merged, unreadable = _corrected(given, corrections, clip, out)
    if not any(merged.records.values()):
        raise InputError(f"{out}: no vertebra is drawn on frames {clip.stems[0]} to {clip.stems[-1]}")
    drawn, notes = _screened(merged, clip)
    extra: Iterable[tuple[Image, Floats]] = ()
    inputs = drawn.files
    if settings.examples:
        # These take long to load, and most tracks need neither.
        from spinefit.studies.annotated import examples_in_layout, load_annotated, select_for_training

        # The examples follow their own layout, if any, and the clip's spacing is not theirs.
        examples, options = Path(settings.examples), replace(settings.options, spacing_mm=None)
        annotated = load_annotated(examples, None if layout_path(examples) else layout, options)
        selection = select_for_training(annotated, False)
        extra, notes = examples_in_layout(selection, layout), [*notes, *selection.omissions]
        inputs += tuple(selection.inputs)

    def track(images: Sequence[Image], times: Floats, progress: Progress) -> tuple[Track, list[str]]:
        with prefix_errors(" and ".join(filter(None, [settings.annotations or str(out), settings.examples]))):
            found = track_clip(
                images, drawn.points, layout, settings.method, extra, settings.vote, progress, times
            )
        exclusions = {**found.exclusions, Flag.UNREADABLE: unreadable}
        return replace(found, doubts=drawn.doubts, exclusions=exclusions), notes

    return TrackStart(layout, track, inputs, corrections_digest(corrections))


def _screened(drawn: ClipAnnotations, clip: Frames) -> tuple[ClipAnnotations, list[str]]:
    """A clip's annotations without their flagged vertebrae, and notes that name those.

    Every frame's result rests on these few drawings, so one that is doubtful raises InputError.
    """
    layout, usable, notes = drawn.layout, {}, []
    for index, points in drawn.points.items():
        path, records = drawn.paths[index], drawn.records[index]
        flagged = [name for name, record in records.items() if record.open_flag]
        usable[index] = Outlines(points, records).readable(layout, flagged)
        for name in flagged:
            notes.append(f"Left out: {path}: {name}: {records[name].open_flag}. Correct it, or accept it.")
        unchecked = [name for name, own in records.items() if own.state is State.PREDICTED and not own.flag]
        if unchecked:
            notes.append(f"{path}: no one has checked {', '.join(unchecked)}, which the track rests on.")
    usable = {index: points for index, points in usable.items() if layout.present(points).any()}
    if not usable:
        raise InputError(f"no annotation is left to track from. {notes[0]}")
    outlines = [Outlines(points, drawn.records[index]) for index, points in usable.items()]
    checked = screen(outlines, list(map(clip.geometry_of, usable)), layout)
    for index, warnings in zip(usable, checked, strict=True):
        if warnings:
            raise InputError(describe_warning(drawn.paths[index], warnings[0], layout))
    ignored = {part for path in drawn.paths.values() for part in unused_parts(path)}
    notes += [f"Ignored in the annotations: {part}." for part in sorted(ignored)]
    return replace(drawn, points=usable), notes


def _corrected(
    given: ClipAnnotations, corrections: Mapping[int, Outlines], clip: Frames, out: Path
) -> tuple[ClipAnnotations, Bools]:
    """The drawings with the corrections laid over them, and the (frames, vertebrae) marked as unreadable."""
    layout, blank = given.layout, np.full((given.layout.n_points, 2), np.nan)
    points, paths, doubts = dict(given.points), dict(given.paths), dict(given.doubts)
    records = {index: dict(own) for index, own in given.records.items()}
    unreadable = np.zeros((len(clip), len(layout.vertebrae)), bool)
    for index, outlines in corrections.items():
        paths[index] = out / DRAWINGS / f"{clip.stems[index]}.pts"
        vacated = vacated_levels(outlines, before := points.get(index, blank), layout)
        points[index] = Outlines(before, {}).readable(layout, vacated)
        records[index] = {name: own for name, own in records.get(index, {}).items() if name not in vacated}
        doubts = {name: doubt for name, doubt in doubts.items() if name not in vacated}
        for name, record in outlines.records.items():
            level = layout.names.index(name)
            if record.state is State.UNREADABLE and index == min(given.points, default=None):
                unreadable[index, level] = True  # the frame is left out, but the track needs its drawing
                continue
            points[index][layout.indices([level])] = outlines.points[layout.indices([level])]
            # The reader chose to track from what the page showed, so only a doubt about its name counts.
            if record.state is State.PREDICTED:
                record = replace(record, flag="", name_flag=record.open_name_flag)
            records[index][name] = record
            if record.state is not State.UNREADABLE and not record.open_flag:
                doubts.pop(name, None)
    for index, own in records.items():
        for name, record in list(own.items()):
            unreadable[index, layout.names.index(name)] |= record.state is State.UNREADABLE
            if record.state is State.UNREADABLE or is_accepted_guess(record):
                points[index][layout.indices([layout.names.index(name)])] = np.nan
                del own[name]
    return replace(given, points=points, paths=paths, records=records, doubts=doubts), unreadable


def is_accepted_guess(record: VertebraRecord) -> bool:
    """Whether someone accepted, without moving it, an outline that the tracker had flagged.

    That outline is only where the neighbours put the vertebra. A track from it would follow what hides it.
    """
    return record.state is State.ACCEPTED and record.flag in list(Flag)
