"""A clip under review. The reader's outlines are the annotations from which `track` fills the folder."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.files.clips.frames import Frames, cached_frames
from spinefit.files.images.fingerprints import Fingerprint, frame_fingerprint
from spinefit.files.landmarks.outlines import Outlines, read_outlines
from spinefit.files.landmarks.records import State
from spinefit.files.landmarks.tracks import TRACK_FILE, StoredTrack, read_track, with_nulls
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.measures.motion_ranges import range_of_motion
from spinefit.parallel import background_process
from spinefit.report.motion_page import describe_ranges
from spinefit.results.grades import MeasuredImage
from spinefit.reviewing.drawings import Drawing, Picture, no_outlines
from spinefit.reviewing.edits import Edit
from spinefit.reviewing.saving import points_file
from spinefit.reviewing.views import Plain
from spinefit.workflows import track_starts
from spinefit.workflows.track_outputs import REPORT
from spinefit.workflows.track_settings import DRAWINGS, ClipSettings
from spinefit.workflows.tracking import track

GRAPHED = ("angle_deg", "translation", "disc_height")


class Clip:
    """It answers as `Stills` does. A frame shows its annotation, and else what was last tracked."""

    n_behind = 0

    def __init__(self, frames: Frames, settings: ClipSettings, layout: Layout, out: Path) -> None:
        self.rows = [Row(stem, stem, Path(settings.source), stem) for stem in frames.stems]
        self.problem, self.tracking, self.report = "", False, out / REPORT
        self._frames, self._settings, self._layout, self._out = frames, settings, layout, out
        self._decoded: Sequence[Image] | None = None
        self._decoding, self.wake, self.finishing = threading.Lock(), threading.Event(), False
        self._revision = 1
        self._versions: dict[int, str] = {}
        self._undrawn: dict[int, dict[bytes, Floats]] = defaultdict(dict)  # see `own_part`
        self._stored = read_track(self._out) if (self._out / TRACK_FILE).exists() else None

    @property
    def is_tracked(self) -> bool:
        return self._stored is not None

    def picture(self, index: int) -> Picture:
        with self._decoding:
            pixels = self._decoded[index] if self._decoded else None
        pixels = self._frames[index] if pixels is None else pixels
        return Picture(pixels, self._frames.geometry_of(index), frame_fingerprint(pixels))

    def read(self, index: int, picture: Picture) -> Outlines:
        layout = self._layout
        drawn, tracked = (self._read(folder, index) for folder in (self._out / DRAWINGS, self._out))
        if {drawn.image, tracked.image} - {picture.fingerprint, Fingerprint()}:
            raise InputError(f"{self._out} holds outlines of another clip; choose another --out")
        self._undrawn[index][tracked.points.tobytes()] = tracked.points
        vacated = track_starts.vacated_levels(drawn, tracked.points, layout)
        points = np.where(np.isnan(drawn.points), tracked.readable(layout, vacated), drawn.points)
        records = {name: record for name, record in tracked.records.items() if name not in vacated}
        return Outlines(points, {**records, **drawn.records}, editing=drawn.editing)

    def predict(self, index: int, picture: Picture, edit: Edit) -> None:
        """The track rests on every outlined frame, so only the reader has one fitted."""

    def doubts(self, index: int, outlines: Outlines) -> Mapping[str, str]:
        return {}

    def own_part(self, index: int, drawing: Drawing) -> Drawing:
        """The drawing without the tracker's outlines, which would otherwise pass for the reader's.

        Undoing an edit may bring back those of an earlier track. One that is unreadable keeps only its mark.
        """
        for name, record in drawing.records.items():
            if track_starts.is_accepted_guess(record):
                raise InputError(f"{name} is {record.flag}, so its outline is a guess. Move it, or leave it.")
        same = np.where(drawing.points == list(self._undrawn[index].values()), 0, np.nan)
        is_tracked = self._layout.present(same).any(axis=0) & ~drawing.rough
        records = [*map(drawing.record, range(len(is_tracked)))]
        is_tracked &= [all(each.verdict is State.UNREADABLE for each in own.decisions) for own in records]
        if drawing.is_named:  # the reader has confirmed a model's names on this frame, which must be kept
            is_tracked &= [bool(own.flag) for own in records]
        drawing = replace(drawing, points=drawing.points_of(~is_tracked))
        unmarked = np.flatnonzero(is_tracked & ~drawing.unreadable)
        return drawing.with_levels(unmarked, no_outlines(self._layout))

    def seen(self, index: int, outlines: Outlines, case: MeasuredImage) -> Plain:
        self._revision += self._versions.get(index, outlines.version) != outlines.version
        self._versions[index] = outlines.version
        return {}

    def status(self, index: int, upcoming: Sequence[int]) -> Plain:
        notes = self._stored.notes if self._stored else ()
        return {"revision": self._revision, "tracking": self.tracking, "notes": notes}

    def overview(self) -> Plain:
        frames, stored = self._frames, self._stored
        drawn = track_starts.read_corrections(self._out, frames, self._layout)
        if not stored:
            return {"drawn": list(drawn), "outdated": bool(drawn)}
        fps = self._settings.fps or frames.fps
        now = track_starts.corrections_digest(drawn), frames.stems, frames.geometry.spacing_mm, fps
        # A drawing covers the tracked outline, which the page shows beside it.
        undrawn = {index: set(self._layout.names) - own.records.keys() for index, own in drawn.items()}
        measured = {i: self._read(self._out, i).readable(self._layout, names) for i, names in undrawn.items()}
        return {
            "drawn": list(drawn),
            "outdated": now != (stored.corrections, stored.stems, stored.spacing_mm, stored.fps),
            "measured": {index: with_nulls(points) for index, points in measured.items()},
            "hasReport": self.report.exists(),
            **_motion_view(stored, frames.stems),
        }

    def start_tracking(self) -> None:
        self.tracking, self.problem = True, ""
        self.wake.set()

    def run_updates(self) -> None:
        """Decode the clip, since a video is slow to seek in, and then track it whenever the reader asks."""

        def stop_if_finishing(label: str, done: int, total: int) -> None:
            if self.finishing:
                raise InterruptedError

        with ExitStack() as stack:
            with suppress(InputError, OSError):  # frames are then decoded one by one
                if len(self._frames.files) == 1:
                    self._decoded = stack.enter_context(cached_frames(self._frames, stop_if_finishing))
            while self.tracking or not self.finishing:
                self.wake.wait()
                self.wake.clear()
                if self.tracking:
                    self._track()
            with self._decoding:
                self._decoded = None

    def _track(self) -> None:
        try:
            if not (self._settings.annotations or self._settings.model or self.overview()["drawn"]):
                raise InputError("there is no annotation to track from")
            with background_process() as process:
                process.submit(_track, self._settings.source, self._out).result()
            self._stored = read_track(self._out)
        except Exception as error:  # whatever it is, the reader must be told
            self.problem = f"Tracking failed: {error}"
        self._revision += 1
        self.tracking = False

    def _read(self, folder: Path, index: int) -> Outlines:
        if not (path := points_file(folder, self.rows[index])).exists():
            return no_outlines(self._layout)
        return read_outlines(path, self._frames.geometry_of(index), self._layout, self._settings.options)


def _track(source: str, out: Path) -> None:
    """Track with the folder's own settings, and send nothing back from the other process."""
    track(source, out=out)


def _motion_view(stored: StoredTrack, stems: Sequence[str]) -> Plain:
    """Each joint's ranges in words, and its graphs over these frames: None where flagged or not tracked."""
    motion, unit, joints = stored.motion(stored.track.points), stored.unit, []
    frame_of = {stem: frame for frame, stem in enumerate(stored.stems)}
    frames = np.array([frame_of.get(stem, -1) for stem in stems])
    for joint, whole in enumerate(range_of_motion(motion, None)):
        if np.isnan(motion.angle_deg[:, joint]).all():
            continue
        usable = (frames >= 0) & ~motion.flagged[frames, joint]
        series = {key: np.where(usable, getattr(motion, key)[frames, joint], np.nan) for key in GRAPHED}
        graphs = {key: with_nulls(values) for key, values in series.items()}
        angle, slip = describe_ranges(replace(whole, total_frames=0), unit)  # the frames get a column
        counted = f"{whole.frames}/{whole.total_frames}"
        joints.append((whole.joint, graphs, {"angle_deg": angle, "translation": slip, "frames": counted}))
    times = stored.times and with_nulls(np.where(frames >= 0, np.array(stored.times)[frames], np.nan))
    return {"joints": joints, "unit": unit, "times": times}
