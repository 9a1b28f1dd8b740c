"""Video, through PyAV."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.images.grids import Header, PixelSize, reoriented
from spinefit.files.limits import MAX_FRAMES, MAX_PIXELS, check_limit

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")

# Left to itself, FFmpeg also follows playlists, which name other files and hosts.
CONTAINERS = "avi,mov,matroska,mpeg,mpegts,mpegvideo,asf,h264,hevc"


def read_header(path: Path) -> Header:
    with _opened(path) as (container, stream):
        check_limit(path, stream.codec_context.width * stream.codec_context.height, MAX_PIXELS, "pixels")
        rate = stream.guessed_rate if container.format.name.startswith("mpeg") else stream.average_rate
        fps = float(rate or stream.guessed_rate or 0)
        shown, decoded, end_s = _scan_packets(path, container, stream)
        times = _frame_times(shown, decoded, fps, float(stream.time_base or 0))
        # The last frame lasts as long as the others do, whatever its packet says.
        frame_s = max(np.diff(times).tolist()[-5:] or [1 / (fps or 1)])
        if end_s < _stated_length(container, stream) - 1.5 * frame_s:
            raise InputError(f"{path}: the video is cut off after {len(shown)} frames")
    with _opened(path) as (container, stream):
        if (first := next(container.decode(stream), None)) is None:
            raise InputError(f"{path}: the video has no frames")
        size, sides = (first.width, first.height), (float(stream.sample_aspect_ratio or 1), 1.0)
        if _orientation(first)[0]:
            size, sides = size[::-1], sides[::-1]
    return Header(*size, len(shown), (PixelSize(sides),), times, fps or None, is_video=True)


def _scan_packets(
    path: Path, container: "InputContainer", stream: "VideoStream"
) -> tuple[Floats, Floats, float]:
    """In seconds: when each frame is shown and is decoded (NaN if unstated), and when all streams end.

    A packet holds one frame, so none of this needs decoding.
    """
    stamps: list[tuple[int | None, int | None]] = []
    end_s = 0.0
    for packet in container.demux():
        if packet.size and packet.stream and packet.stream.index == stream.index and not packet.is_discard:
            if packet.is_corrupt:
                raise InputError(f"{path}: the video is cut off after {len(stamps)} frames")
            stamps.append((packet.pts, packet.dts))
            check_limit(path, len(stamps), MAX_FRAMES, "frames or more")
        if (time := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
            end_s = max(end_s, float((time + (packet.duration or 0)) * packet.time_base))
    shown, decoded = np.array(stamps, float).reshape(-1, 2).T * float(stream.time_base or np.nan)
    return shown, decoded, end_s


def _frame_times(shown: Floats, decoded: Floats, fps: float, tick_s: float) -> tuple[float, ...]:
    """Seconds from the first frame to each; none if they are even at the stated rate, or cannot be told."""
    # Frames may be stored out of order. AVI has only decoding times, which lag alike for all frames.
    times = np.sort(shown if np.isfinite(shown).all() else decoded)
    if len(times) < 2 or not times[0] < times[-1] or (np.diff(decoded) < 0).any():  # NaN is sorted last
        return ()
    times, frames = times - times[0], np.arange(len(times))
    if fps and np.abs(times - frames / fps).max() < min(1.01 * tick_s, 0.25 / fps):  # only rounding differs
        return ()
    # Frames that share a time are spread out towards the next one.
    distinct, first = np.unique(times, return_index=True)
    after_last = distinct[-1] + (len(times) - first[-1]) * distinct[-1] / first[-1]
    return tuple(np.interp(frames, [*first, len(times)], [*distinct, after_last]).round(6).tolist())


def _stated_length(container: "InputContainer", stream: "VideoStream") -> float:
    """In seconds. FFmpeg shortens the duration of an AVI that is cut off, but not its count of frames."""
    if container.format.name == "avi":
        return stream.frames * float(stream.time_base or 0)
    return (container.duration or 0) / 1e6


def read_frames(path: Path, start: int, embedded: bytes | None = None) -> Iterator[Image]:
    """Decodes from the beginning, since seeking by frame number is not exact in every container.

    embedded: the video itself, if `path` is a DICOM file that holds one.
    """
    with _opened(path, embedded) as (container, stream):
        from av.video.reformatter import VideoReformatter

        converter = VideoReformatter()  # one for all frames: setting it up costs more than using it
        for number, frame in islice(enumerate(container.decode(stream)), start, None):
            if frame.is_corrupt:
                raise InputError(f"{path}: frame {number} of the video is damaged")
            deep = frame.format.components[0].bits > 8
            grey = converter.reformat(frame, format="gray16le" if deep else "gray").to_ndarray()
            yield reoriented(grey, *_orientation(frame))


def _orientation(frame: "VideoFrame") -> tuple[bool, bool, bool]:
    """The arguments of `reoriented` that show a frame as a player does.

    FFmpeg's display matrix takes the point (x, y) to (a x + c y, b x + d y).
    """
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


@contextmanager
def _opened(path: Path, embedded: bytes | None = None) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    try:
        import av
    except ImportError:
        raise MissingExtraError(f"{path}: reading video", "video") from None
    # Before version 19, PyAV fails on a title that is not UTF-8 unless it is given this argument.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    source = str(path.absolute()) if embedded is None else io.BytesIO(embedded)
    try:
        with av.open(source, "r", container_options={"format_whitelist": CONTAINERS}, **lenient) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError(f"{path}: the file holds no video that we can decode")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: the video is cut off or damaged ({error.strerror})") from error
