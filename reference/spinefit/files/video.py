"""Video, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spinefit.arrays import Image
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.grids import Header
from spinefit.files.limits import MAX_FRAMES, MAX_PIXELS, check_limit
from spinefit.files.text import first_line

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")

# Left to itself, FFmpeg also follows playlists, which name other files and hosts.
CONTAINERS = "avi,mov,matroska,mpeg,mpegts,mpegvideo,asf"


def read_header(path: Path) -> Header:
    """Frames are counted by their packets, which needs no decoding, and compared with the header's promise."""
    with _opened(path) as (container, stream):
        check_limit(path, stream.width * stream.height, MAX_PIXELS, "pixels")
        check_limit(path, stream.frames, MAX_FRAMES, "frames")
        n_frames = sum(1 for packet in container.demux(stream) if packet.size and not packet.is_discard)
        if n_frames < stream.frames:
            raise InputError(f"{path}: the video is cut off: it holds {n_frames} of {stream.frames} frames")
        rate = stream.average_rate or stream.guessed_rate
        sides = (float(stream.sample_aspect_ratio or 1), 1.0)
        return Header(stream.width, stream.height, n_frames, float(rate) if rate else None, sides)


def read_frames(path: Path, start: int) -> Iterator[Image]:
    """Decodes from the beginning, since seeking by frame number is not exact in every container."""
    with _opened(path) as (container, stream):
        yield from map(_grey, islice(container.decode(stream), start, None))


def _grey(frame: "VideoFrame") -> Image:
    deep = frame.format.components[0].bits > 8
    return np.ascontiguousarray(frame.to_ndarray(format="gray16le" if deep else "gray"))


@contextmanager
def _opened(path: Path) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    try:
        import av
    except ImportError:
        raise MissingExtraError(f"{path}: reading video", "video") from None
    try:
        with av.open(str(path.absolute()), container_options={"format_whitelist": CONTAINERS}) as container:
            if not container.streams.video:
                raise InputError(f"{path}: the file holds no video")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: the video is cut off or damaged ({first_line(error)})") from error
