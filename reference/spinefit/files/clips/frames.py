"""The frames of a clip: a folder of images, a multi-page TIFF, a multi-frame DICOM or a video."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, overload

import numpy as np

from spinefit.arrays import Floats, Image, OnDemand
from spinefit.errors import InputError
from spinefit.files.clips.timing import Timeline, file_timeline, order_by_headers, order_by_names
from spinefit.files.images.dicom import is_dicom
from spinefit.files.images.finding import find_radiographs
from spinefit.files.images.grids import Geometry, Header, PixelSize, choose_geometry, to_square_pixels
from spinefit.files.images.reading import decode, read_header, read_still_header
from spinefit.files.limits import MAX_FRAMES, check_limit
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.writing import unique_stems
from spinefit.files.text import quoted
from spinefit.parallel import Progress, run_tasks, workers

MOST_OF_MIXED_SIZES = 3  # flexion, neutral and extension are separate radiographs, each cropped its own way
SAME_SPACING_WITHIN = 0.005

IN_MEMORY_PIXELS = 64_000_000  # beyond this, the frames go to a temporary file that has no name
SHARED_PIXELS = 200_000_000  # fewer are decoded here, sooner than workers could start
FRAMES_A_TASK = 8


@dataclass(frozen=True)
class Frames(Sequence[Image]):
    """Frames that are read on demand. Iterate or slice: indexing a video decodes it from its beginning.

    files: one a frame, or the one that holds them all. numbers: of the chosen frames, from 0.
    all_stems, timeline: of the whole clip. geometry: of the first chosen frame. square: False leaves frames
    on the file's own grid. sizes: the width and height of any frame that differs, by its number.
    notes: of files in its folder that are no frames.
    """

    files: tuple[Path, ...]
    numbers: range
    all_stems: tuple[str, ...]
    geometry: Geometry
    timeline: Timeline
    square: bool = True
    sizes: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def stems(self) -> tuple[str, ...]:
        return tuple(self.all_stems[number] for number in self.numbers)

    @property
    def fps(self) -> float | None:
        """The usual rate, if the clip gives one."""
        return self.timeline.fps

    @property
    def ticks(self) -> Floats:
        """When each chosen frame was taken, in usual intervals from the clip's start (see `Timeline`)."""
        return np.array(self.timeline.ticks)[self.numbers]

    def geometry_of(self, index: int) -> Geometry:
        """The geometry of one of the chosen frames."""
        width, height = self.sizes.get(self.numbers[index], (self.geometry.width, self.geometry.height))
        return replace(self.geometry, width=width, height=height)

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> Image: ...
    @overload
    def __getitem__(self, index: slice) -> "Frames": ...
    def __getitem__(self, index: int | slice) -> "Image | Frames":
        if isinstance(index, slice):
            return replace(self, numbers=self.numbers[index])
        number = self.numbers[index]
        (frame,) = replace(self, numbers=range(number, number + 1))
        return frame

    def __iter__(self) -> Iterator[Image]:
        if len(self.files) == 1 and self.numbers.step > 0:
            runs = [(self.files[0], self.numbers)]
        elif len(self.files) == 1:
            runs = [(self.files[0], range(number, number + 1)) for number in self.numbers]
        else:
            runs = [(self.files[number], range(1)) for number in self.numbers]
        for index, (path, run) in enumerate(runs if self.numbers else ()):
            geometry = self.geometry_of(index)
            with closing(decode(path, geometry, run.start)) as frames:
                for frame in islice(frames, 0, run[-1] - run.start + 1, run.step):
                    yield to_square_pixels(frame, geometry) if self.square else frame


def open_frames(
    source: Path, stretch: str | None = None, options: ReadingOptions = DEFAULT_READING, square: bool = True
) -> Frames:
    """Check a clip by its headers. stretch: "A:B" is frames A to B - 1, counted from 0."""
    if source.is_dir():
        return _open_folder(source, stretch, options, square)
    header = read_header(source)
    numbers = _chosen(source, stretch, header.n_frames)
    if square:
        _refuse_mixed_spacings(source, {f"frame {number}": header.pixel_size(number) for number in numbers})
    stems = tuple(map(frame_stem, range(header.n_frames)))
    geometry = choose_geometry(source, header, options, None, numbers[0])
    return Frames((source,), numbers, stems, geometry, file_timeline(header), square)


def frame_stem(number: int) -> str:
    """The name of a frame that has no file of its own."""
    return f"{number:06}"


def _open_folder(folder: Path, stretch: str | None, options: ReadingOptions, square: bool) -> Frames:
    files, notes = find_radiographs(folder, list(folder.iterdir()))
    if not files:
        raise InputError(f"{folder}: the folder holds no images")
    check_limit(folder, len(files), MAX_FRAMES, "frames")
    files, timeline = order_by_names(files)
    # Any file of a DICOM series may come first, so all its headers are read, even for a stretch.
    series = {path: read_still_header(path) for path in files} if all(map(is_dicom, files)) else {}
    if series:
        files, timeline = order_by_headers(folder, series, timeline)
    numbers = _chosen(folder, stretch, len(files))
    headers = {files[n]: series.get(files[n]) or read_still_header(files[n]) for n in numbers}
    if len(headers) > MOST_OF_MIXED_SIZES:
        _refuse_mixed_sizes(folder, headers)
    if square:
        _refuse_mixed_spacings(folder, {path.name: header.pixel_size() for path, header in headers.items()})
    first, *others = (choose_geometry(path, header, options, None) for path, header in headers.items())
    sizes = {
        number: (other.width, other.height)
        for number, other in zip(numbers[1:], others, strict=True)
        if other.shape != first.shape
    }
    return Frames(
        tuple(files), numbers, tuple(unique_stems(files)), first, timeline, square, sizes, tuple(notes)
    )


def _refuse_mixed_sizes(folder: Path, headers: Mapping[Path, Header]) -> None:
    for (before, a), (after, b) in pairwise(headers.items()):
        if (a.width, a.height) != (b.width, b.height):
            raise InputError(
                f"{folder}: frames of mixed sizes: {before.name} is {a.width} x {a.height}, "
                f"but {after.name} is {b.width} x {b.height}"
            )


def _refuse_mixed_spacings(source: Path, pixel_sizes: Mapping[str, PixelSize]) -> None:
    """A track has one spacing, so a change of zoom would pass for a change in the anatomy."""
    (first_name, first), *others = pixel_sizes.items()
    for name, other in others:
        if other != first and not np.allclose(other.sides, first.sides, rtol=SAME_SPACING_WITHIN, atol=0):
            a, b = ("{:g} by {:g}".format(*each.sides) for each in (first, other))
            raise InputError(
                f"{source}: frames of mixed pixel spacings: {first_name} has {a}, but {name} has {b}; "
                "choose frames of one spacing with --frames"
            )


def _chosen(source: Path, stretch: str | None, count: int) -> range:
    match = re.fullmatch(r"\s*([0-9]{0,9})\s*:\s*([0-9]{0,9})\s*", stretch or ":")
    if not match:
        raise InputError(f"--frames must be A:B, such as 10:50 or 128:, not {quoted(stretch)}")
    numbers = range(count)[int(match[1] or 0) : int(match[2] or count)]
    if not numbers:
        raise InputError(
            f"{source}: --frames {stretch or ':'} picks none of its {count} frames, counted from 0"
        )
    return numbers


@contextmanager
def cached_frames(
    clip: Frames, progress: Progress, jobs: int = 1, executor: Executor | None = None
) -> Iterator[Sequence[Image]]:
    """Decode every frame once, for use until the context ends. Workers share a large folder of pictures."""
    pixels = len(clip) * clip.geometry.width * clip.geometry.height
    with ExitStack() as stack:
        with workers(jobs, executor) if len(clip.files) > 1 and pixels > SHARED_PIXELS else workers() as pool:
            frames = _decoded(clip, progress, pool)
            if pixels <= IN_MEMORY_PIXELS:
                cache: Sequence[Image] = list(frames)
            else:
                cache = _written(frames, stack.enter_context(TemporaryFile()))
        yield cache


def _decoded(clip: Frames, progress: Progress, pool: Executor | None) -> Iterator[Image]:
    tasks = ((clip[first : first + FRAMES_A_TASK],) for first in range(0, len(clip), FRAMES_A_TASK))
    for done, frame in enumerate(chain.from_iterable(run_tasks(list, tasks, pool)) if pool else clip, 1):
        yield np.ascontiguousarray(frame)
        progress("Reading", done, len(clip))


def _written(frames: Iterable[Image], file: IO[bytes]) -> Sequence[Image]:
    """The frames, which now lie one after another in the file."""

    def load(entry: tuple[int, int, tuple[int, ...], np.dtype[Any]]) -> Image:
        offset, size, shape, dtype = entry
        file.seek(offset)
        return np.frombuffer(file.read(size), dtype).reshape(shape)

    entries = []
    for frame in frames:
        entries.append((file.tell(), frame.nbytes, frame.shape, frame.dtype))
        file.write(frame.data)
    return OnDemand(load, entries)
