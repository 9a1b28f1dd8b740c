"""What tracking gives, the notes on it, and the folder that holds it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats, Image, Ints, short_repr
from spinefit.errors import InputError
from spinefit.files.clips.frames import Frames
from spinefit.files.clips.timing import GAP
from spinefit.files.images.fingerprints import Fingerprint, file_fingerprint
from spinefit.files.images.grids import magnification_note
from spinefit.files.images.reading import encode_png
from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.landmarks.outlines import Outlines, read_record, write_outlines
from spinefit.files.landmarks.tracks import TRACK_FILE, StoredTrack, read_track, tracked_records, write_track
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, file_digest, ownership
from spinefit.files.outputs.writing import write_bytes, write_csv, write_rows
from spinefit.files.tables import motion as tables
from spinefit.files.tables.motion import MOTION_FILE, RANGE_COLUMNS, RANGE_FILE, SEGMENT_FILE, range_rows
from spinefit.files.tables.results import FITS
from spinefit.measures.kinematics import Motion
from spinefit.measures.motion_ranges import JointRange, SegmentRange, range_of_motion, segment_range
from spinefit.report.motion import draw_motion
from spinefit.report.motion_page import motion_page
from spinefit.report.page import describe_spacing
from spinefit.report.tracks import draw_animation, draw_votes
from spinefit.scores.tracks import Accuracy, Steadiness, accuracy, steadiness
from spinefit.tracking.track import Track
from spinefit.workflows.track_settings import SETTINGS_NAME, ClipSettings, write_settings

PICTURES = ANIMATION, GRAPHS, VOTES, REPORT = "overlay.gif", "motion.png", "votes.png", "report.html"
LABEL_LENGTH = 40  # the letters of radiographs' names that fit under a graph
CHANGED_VIEW = 0.12  # in the plane, the parallax of a full bend stays under two thirds of this


@dataclass(frozen=True)
class Tracking:
    """Lengths in motion, ranges and scores are in `unit`: "mm" or "px". The track's points are in pixels.

    segment: None with fewer than two vertebrae.
    accuracy: only with the truth. notes: what was flagged, kept or skipped, a sentence each.
    """

    folder: Path
    stored: StoredTrack
    unit: str
    motion: Motion
    ranges: tuple[JointRange, ...]
    segment: SegmentRange | None
    steadiness: Steadiness
    accuracy: Accuracy | None
    notes: tuple[str, ...] = ()

    __repr__ = short_repr


def measure(out: Path, stored: StoredTrack, truth: Mapping[int, Floats]) -> Tracking:
    """truth: the true points of every frame, or of none."""
    found, spacing = stored.track, stored.spacing_mm or 1
    assert found.unsmoothed is not None
    motion, true = stored.motion(found.points), np.array([truth[frame] for frame in sorted(truth)])
    ranges = range_of_motion(motion, None if found.of_radiographs else stored.motion(found.unsmoothed))
    return Tracking(
        folder=out,
        stored=stored,
        unit=stored.unit,
        motion=motion,
        ranges=tuple(compress(ranges, np.isfinite(motion.angle_deg[0]))),  # of the joints that were tracked
        segment=segment_range(motion),
        steadiness=steadiness(spacing * found.points_at_one_scale, found.layout, found.flagged),
        accuracy=accuracy(spacing * found.points, spacing * true, found.layout) if truth else None,
        notes=stored.notes,
    )


def reserve(folder: OutputFolder, clip: Frames, pictures: bool, settings: ClipSettings) -> None:
    """Raise, before any long work, if the results would replace what is not ours."""
    out = folder.path
    folder.reserve((f"{stem}.pts" for stem in clip.stems), keep_edited=True)
    if (out / FITS).exists():
        raise InputError(f"{out}: `fit` wrote here, and its layout would be replaced; choose another --out")
    drawings = settings.annotations or settings.centres
    for place, things in ((settings.source, "frames"), (drawings, "annotations")):
        if place and out.samefile(place):
            raise InputError(f"{out}: results in this folder would pass for {things}; choose another --out")
    folder.reserve([TRACK_FILE, *(PICTURES if pictures else ())])
    folder.reserve_table(MOTION_FILE, key=("frame", "joint"))
    folder.reserve_table(RANGE_FILE, key=("joint",))
    folder.reserve_table(SEGMENT_FILE, key=("segment",))


def refuse_other_clip(out: Path, stems: Sequence[str], prints: Sequence[Fingerprint]) -> None:
    """An edited file is kept, so it must be of the frame that now has its name."""
    for stem, frame in zip(stems, prints, strict=True):
        record = read_record(path) if ownership(path := out / f"{stem}.pts") is Ownership.EDITED else None
        if record and record.image not in (frame, Fingerprint()):
            raise InputError(f"{path} holds edited outlines of another clip; choose another --out")


def write_results(
    folder: OutputFolder,
    result: Tracking,
    settings: ClipSettings,
    clip: Frames,
    prints: Sequence[Fingerprint],
) -> None:
    staging, stored, found = folder.staging, result.stored, result.stored.track
    with suppress(InputError):  # an earlier run's pictures and unedited outlines must not pass for this one's
        earlier = {f"{stem}.pts" for stem in read_track(folder.path).stems}
        folder.remove([*PICTURES, *(path.name for path in folder.path.iterdir() if path.name in earlier)])
    if found.layout.is_spine:
        write_layout(staging / LAYOUT_NAME, found.layout)
    for index, stem in enumerate(clip.stems):
        outlines = Outlines(found.points[index], tracked_records(found, index), prints[index])
        write_outlines(staging / f"{stem}.pts", outlines, found.layout, clip.geometry_of(index))
    files = [clip.files[number if len(clip.files) > 1 else 0].name for number in clip.numbers]
    tables.write_motion(staging / MOTION_FILE, result.motion, clip.numbers, files, stored.times, stored.unit)
    write_csv(staging / RANGE_FILE, RANGE_COLUMNS, range_rows(result.ranges, result.unit))
    write_rows(staging / SEGMENT_FILE, SegmentRange, [result.segment] if result.segment else [])
    write_track(staging, stored)
    write_settings(staging, folder.path, settings)
    folder.amend(SETTINGS_NAME, file_digest(folder.path / SETTINGS_NAME))
    # A reader's own columns follow the frames and the clip, and so never pass to another patient.
    frames = {str(number): each.pixels for number, each in zip(clip.numbers, prints, strict=True)}
    add_to_entry(staging / MOTION_FILE, subjects=frames)
    clip_id = file_fingerprint(clip.files[0])
    add_to_entry(staging / RANGE_FILE, subjects={each.joint: clip_id + each.joint for each in result.ranges})
    if result.segment:
        add_to_entry(staging / SEGMENT_FILE, subjects={result.segment.segment: clip_id})


def kept_note(path: Path) -> str:
    if path.name == LAYOUT_NAME:
        return f"Kept {path}, which someone else wrote; this track's layout is in {TRACK_FILE}."
    return f"Kept {path}, which was edited. To track from it, copy it to the annotations."


def write_pictures(
    staging: Path, result: Tracking, source: Path, clip: Frames, images: Sequence[Image], times: Floats
) -> None:
    """The animation, the graphs and the page that shows both, and the votes on the least flagged frame."""
    stored = result.stored
    animation = draw_animation(images, stored.track, stored.stems, times)
    write_bytes(staging / ANIMATION, animation)
    pictures = {"The clip with its outlines": ("gif", animation)}
    if result.ranges:
        graphs = encode_png(draw_motion(result.motion, *_time_axis(stored, clip), result.unit))
        write_bytes(staging / GRAPHS, graphs)
        pictures["Graphs of each joint's motion"] = "png", graphs
    if stored.track.tallies:
        shown = int(stored.track.flagged.sum(axis=1).argmin())
        write_bytes(staging / VOTES, encode_png(draw_votes(images[shown], stored.track, shown)))
    name = "/".join(source.resolve().parts[1:][-2:])  # a folder of frames is often just called that
    scale = describe_spacing(stored.spacing_mm, stored.spacing_source)
    summary = f"{stored.track.method.upper()} tracked {len(stored.stems)} frames. {scale}"
    page = motion_page(name, summary, result.ranges, result.segment, result.unit, pictures, result.notes)
    write_bytes(staging / REPORT, page)


def _time_axis(stored: StoredTrack, clip: Frames) -> tuple[Floats | Ints, str]:
    """Each frame's place along the graphs, and the axis' label."""
    if stored.track.of_radiographs:
        longest = LABEL_LENGTH // len(stored.stems)
        names = (f"{number}: {stem[-longest:]}" for number, stem in enumerate(stored.stems, 1))
        return np.arange(len(stored.stems)) + 1, ",  ".join(names)
    return (np.array(stored.times, float), "time (s)") if stored.times else (np.array(clip.numbers), "frame")


def clip_notes(clip: Frames) -> Iterator[str]:
    steps, geometry = np.diff(clip.ticks), clip.geometry
    if len(steps) and steps.min() >= GAP:
        yield (
            f"The frames are numbered in steps of {steps.min():.3g} or more, "
            "so the frame rate is that of the recording that they were picked from."
        )
    elif count := np.count_nonzero(steps >= GAP):
        yield (
            f"The clip has gaps in time, {count} in all. The longest, after frame "
            f"{clip.stems[steps.argmax()]}, is {steps.max():.3g} times the usual interval."
        )
    if geometry.spacing_mm and geometry.stretch != (1, 1):
        across, down = geometry.spacing_mm * np.array(geometry.stretch)
        yield f"The file's pixels are not square, but {across:.4g} mm wide and {down:.4g} high."
    if magnified := magnification_note(geometry):
        yield f"The spacing is the detector's: {magnified}."


def track_notes(found: Track) -> Iterator[str]:
    if not found.layout.is_spine:
        yield "There is no layout, so all points were tracked as one object, with no joints."
    annotated = found.layout.present(found.points[0])
    if absent := ", ".join(np.array(found.layout.names)[~annotated]):
        yield f"Neither drawn nor fitted, and so not tracked: {absent}."
    for doubt in dict.fromkeys(found.doubts.values()):
        names = ", ".join(name for name in found.layout.names if found.doubts.get(name) == doubt)
        yield f"Flagged in every frame: {names} ({doubt}). In `review`, correct or accept one frame."
    for level in np.flatnonzero(annotated).tolist():
        name = found.layout.names[level]
        for cause, flags in found.causes.items():
            if count := flags[:, level].sum():
                yield f"{name} is {cause} in {count} of {len(flags)} frames, which the summaries leave out."
    if found.scales is not None:
        change = np.ptp(found.scales[~found.flagged]) if not found.flagged.all() else 0
        yield f"The magnification changes by {change:.1%}. Outlines follow it, and lengths are corrected."
    if found.view_change is not None:
        changed = (~found.flagged & (found.view_change > CHANGED_VIEW)).any(axis=0)
        if names := ", ".join(np.array(found.layout.names)[changed]):
            yield (
                f"The look of {names} changes, as when a vertebra turns out of the plane or something "
                "passes over it. The uncertainties are wider for that."
            )
