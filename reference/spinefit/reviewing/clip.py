"""A clip under review. The reader's outlines are the annotations from which `track` fills the folder."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.files.clips.frames import Frames, cached_frames
from spinefit.files.delimited import column_key, read_table
from spinefit.files.images.fingerprints import Fingerprint, frame_fingerprint
from spinefit.files.landmarks.layouts import LAYOUT_NAME
from spinefit.files.landmarks.outlines import Outlines, read_outlines
from spinefit.files.landmarks.tracks import TRACK_FILE
from spinefit.files.options import ReadingOptions
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.parallel import background_process
from spinefit.results.grades import MeasuredImage
from spinefit.reviewing.drawings import Drawing, Picture, drawing_of, no_outlines
from spinefit.reviewing.saving import SharedFolder, points_file
from spinefit.reviewing.views import Plain
from spinefit.workflows.track_outputs import MOTION_FILE
from spinefit.workflows.tracking import track

ANNOTATIONS = "annotations"
GRAPHED = ("angle_deg", "translation", "disc_height")


@dataclass(frozen=True)
class ClipContext:
    source: Path
    frames: str | None
    out: Path
    layout: Layout
    options: ReadingOptions


class Clip:
    """A `Subject`. A frame shows its annotation, and for the other vertebrae what was last tracked."""

    def __init__(self, frames: Frames, context: ClipContext, folder: SharedFolder) -> None:
        self.rows = [Row(stem, stem, context.source, stem) for stem in frames.stems]
        self.notes: Sequence[str] = ()
        self.problem, self.tracking = "", False
        self._frames, self._context, self._folder = frames, context, folder
        self._decoded: Sequence[Image] | None = None
        self._decoding, self._wake, self._finishing = threading.Lock(), threading.Event(), False
        self._revision = 1
        self._versions: dict[int, str] = {}
        saved_at = max((path.stat().st_mtime for path in folder.path.glob("*.pts")), default=0)
        is_current = self.is_tracked and (context.out / TRACK_FILE).stat().st_mtime > saved_at
        self._tracked_from = self._drawn() if is_current else {}

    @property
    def is_tracked(self) -> bool:
        return (self._context.out / TRACK_FILE).exists()

    def picture(self, index: int) -> Picture:
        with self._decoding:
            pixels = self._decoded[index] if self._decoded else None
        pixels = self._frames[index] if pixels is None else pixels
        return Picture(pixels, self._frames.geometry_of(index), frame_fingerprint(pixels))

    def read(self, index: int, picture: Picture) -> Outlines:
        layout = self._context.layout
        drawn, tracked = (self._read(folder, index) for folder in (self._folder.path, self._context.out))
        if {drawn.image, tracked.image} - {picture.fingerprint, Fingerprint()}:
            raise InputError(f"{self._context.out} holds outlines of another clip; choose another --out")
        levels = map(layout.names.index, drawn.records)
        return replace(drawing_of(tracked, layout).with_levels(levels, drawn).outlines, editing=drawn.editing)

    def centres(self, index: int, picture: Picture) -> Floats | None:
        return None

    def awaits_prediction(self, index: int) -> bool:
        """The track rests on every outlined frame, so only the reader has one fitted."""
        return False

    def doubts(self, index: int, outlines: Outlines) -> Mapping[str, str]:
        return {}

    def own_part(self, index: int, drawing: Drawing) -> Drawing:
        """An outline that is only tracked would otherwise pass for a drawing."""
        layout, tracked = self._context.layout, self._read(self._context.out, index)
        unmoved = layout.present(np.where(drawing.points == tracked.points, 0, np.nan))
        only_tracked = np.flatnonzero(unmoved & ~drawing.touched)
        return drawing.with_levels(only_tracked, no_outlines(layout))

    def seen(self, index: int, outlines: Outlines, case: MeasuredImage) -> None:
        version = outlines.version
        self._revision += self._versions.get(index, version) != version
        self._versions[index] = version

    def status(self, index: int, upcoming: Sequence[int]) -> Plain:
        return {
            "revision": self._revision,
            "tracking": self.tracking,
            "problem": self.problem,
            "notes": self.notes,
        }

    def overview(self) -> Plain:
        drawn = self._drawn()
        motion = (
            _read_motion(self._context.out / MOTION_FILE, self._frames.numbers) if self.is_tracked else {}
        )
        return {"drawn": list(drawn), "outdated": drawn != self._tracked_from, **motion}

    def start_tracking(self) -> None:
        self.tracking, self.problem = True, ""
        self._wake.set()

    def finish(self) -> None:
        self._finishing = True
        self._wake.set()

    def run_updates(self) -> None:
        """Decode the clip, since a video is slow to seek in, and then track it whenever the reader asks."""

        def stop_if_finishing(label: str, done: int, total: int) -> None:
            if self._finishing:
                raise InterruptedError

        with ExitStack() as stack:
            with suppress(InputError, OSError):  # frames are then decoded one by one
                if len(self._frames.files) == 1:
                    self._decoded = stack.enter_context(cached_frames(self._frames, stop_if_finishing))
            while self.tracking or not self._finishing:
                self._wake.wait()
                self._wake.clear()
                if self.tracking:
                    self._track()
            with self._decoding:
                self._decoded = None

    def _drawn(self) -> dict[int, str]:
        """The version of each annotation that has outlines, by frame."""
        saved = (index for index, row in enumerate(self.rows) if self._folder.points_file(row).exists())
        annotations = {index: self._read(self._folder.path, index) for index in saved}
        return {index: outlines.version for index, outlines in annotations.items() if outlines.records}

    def _track(self) -> None:
        try:
            drawn = self._drawn()
            with background_process() as process:
                self.notes = process.submit(_track, self._context).result()
            self._tracked_from = drawn
        except Exception as error:  # whatever it is, the reader must be told
            self.problem = f"Tracking failed: {error}"
        self._revision += 1
        self.tracking = False

    def _read(self, folder: Path, index: int) -> Outlines:
        layout, path = self._context.layout, points_file(folder, self.rows[index])
        if not path.exists():
            return no_outlines(layout)
        return read_outlines(path, self._frames.geometry_of(index), layout, self._context.options)


def _track(context: ClipContext) -> tuple[str, ...]:
    annotations = context.out / ANNOTATIONS
    layout, frames, options = annotations / LAYOUT_NAME, context.frames, context.options
    return track(
        context.source, annotations, context.out, layout=layout, frames=frames, options=options
    ).notes


def _read_motion(path: Path, numbers: range) -> Plain:
    """Each joint's graphs from motion.csv, with None where a frame is flagged or has no row.

    The unit is the file's, since the clip may have been tracked with a spacing that the review lacks.
    """
    table = read_table(path, required=("frame", "joint"), numeric=[column_key(each) for each in GRAPHED])
    joints: dict[str, dict[str, list[float | None]]] = {}
    for record in table.records:
        graphs = joints.setdefault(
            record.cells["joint"], {column: [None] * len(numbers) for column in GRAPHED}
        )
        frame = int(table.number(record, "frame"))
        for column in GRAPHED if record.cells.get("flagged") != "1" and frame in numbers else ():
            value = table.number(record, column_key(column))
            graphs[column][numbers.index(frame)] = None if np.isnan(value) else value
    unit = table.records[0].cells.get("unit", "") if table.records else ""
    return {"joints": list(joints.items()), "unit": unit}
