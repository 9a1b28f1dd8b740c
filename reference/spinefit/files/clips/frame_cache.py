"""A clip decoded once. The tracker reads frames in any order, which a video cannot give quickly."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from spinefit.arrays import Image
from spinefit.files.clips.frames import Frames
from spinefit.parallel import Progress, run_tasks, workers

IN_MEMORY_PIXELS = 64_000_000  # beyond this, the frames go to a temporary file that has no name
SHARED_PIXELS = 200_000_000  # fewer are decoded here, sooner than workers could start
FRAMES_A_TASK = 8


@dataclass(frozen=True)
class FrameCache(Sequence[Image]):
    """Decoded frames, one after another in a file. entries: each one's offset, shape and type."""

    file: IO[bytes]
    entries: Sequence[tuple[int, tuple[int, ...], np.dtype[Any]]]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return FrameCache(self.file, self.entries[index])
        offset, (rows, columns), dtype = self.entries[index]
        self.file.seek(offset)
        return np.frombuffer(self.file.read(rows * columns * dtype.itemsize), dtype).reshape(rows, columns)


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


def _written(frames: Iterable[Image], file: IO[bytes]) -> FrameCache:
    entries = []
    for frame in frames:
        entries.append((file.tell(), frame.shape, frame.dtype))
        file.write(frame.data)
    return FrameCache(file, entries)
