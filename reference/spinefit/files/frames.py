"""The frames of a clip: a folder in numeric order, a multi-page TIFF, a multi-frame DICOM or a video."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import overload

from spinefit.arrays import Image
from spinefit.errors import InputError
from spinefit.files.grids import Geometry, choose_geometry, to_square_pixels
from spinefit.files.images import decode, images_among, read_geometry, read_header
from spinefit.files.limits import MAX_FRAMES, check_limit
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.text import quoted
from spinefit.files.writing import unique_stems


@dataclass(frozen=True)
class Frames(Sequence[Image]):
    """Frames that are read on demand. Iterate or slice: indexing a video decodes it from its beginning.

    files: one a frame, or the one that holds them all. numbers: the chosen frames, counted from 0 in the clip.
    all_stems: of the whole clip. square: False leaves frames on the file's own grid.
    """

    files: tuple[Path, ...]
    numbers: range
    all_stems: tuple[str, ...]
    geometry: Geometry
    fps: float | None = None
    square: bool = True

    @property
    def stems(self) -> tuple[str, ...]:
        return tuple(self.all_stems[number] for number in self.numbers)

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
        for path, run in runs if self.numbers else ():
            with closing(decode(path, self.geometry, run.start)) as frames:
                for frame in islice(frames, 0, run[-1] - run.start + 1, run.step):
                    yield to_square_pixels(frame, self.geometry) if self.square else frame


def open_frames(
    source: Path, stretch: str | None = None, options: ReadingOptions = DEFAULT_READING, square: bool = True
) -> Frames:
    """Check a clip by its headers. stretch: "A:B" is frames A to B - 1, counted from 0; either may be left out."""
    if not source.is_dir():
        header = read_header(source)
        geometry = choose_geometry(source, header, options, None)
        stems = tuple(f"{number:06}" for number in range(header.n_frames))
        return Frames((source,), _chosen(source, stretch, len(stems)), stems, geometry, header.fps, square)
    files = images_among(source.iterdir())
    if not files:
        raise InputError(f"{source}: the folder holds no images")
    check_limit(source, len(files), MAX_FRAMES, "frames")
    numbers = _chosen(source, stretch, len(files))
    first = read_geometry(files[numbers[0]], options)
    for number in numbers[1:]:
        other = read_geometry(files[number], options)
        if (other.width, other.height, other.stretch) != (first.width, first.height, first.stretch):
            raise InputError(
                f"{source}: frames of mixed sizes: {files[numbers[0]].name} is {first.width} x {first.height}, "
                f"but {files[number].name} is {other.width} x {other.height}"
            )
    return Frames(tuple(files), numbers, tuple(unique_stems(files)), first, None, square)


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
