"""The output folder, which the reader's edits and the work in the background take turns to write to."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.tables.rows import Row


@dataclass
class SharedFolder:
    """lock: held by whoever reads a points file in order to replace it, and by whoever commits."""

    folder: OutputFolder
    lock: threading.RLock = field(default_factory=threading.RLock)
    closed: bool = False

    def points_file(self, row: Row) -> Path:
        return points_file(self.folder.path, row)

    @contextmanager
    def saving(self) -> Iterator[OutputFolder]:
        """All that the block stages takes its place, or else none of it does and the error is raised."""
        with self.lock:
            if self.closed:
                raise OSError("the review has ended")
            self.folder.discard()  # which also finishes a commit that a full disk cut short
            try:
                yield self.folder
                self.folder.commit()
            finally:
                self.folder.discard()

    def adopt(self, draft: OutputFolder) -> None:
        """Save what another process has staged."""
        with self.saving() as folder:
            folder.adopt(draft)

    def close(self) -> None:
        """After this nothing more is written, for the folder is about to be unlocked."""
        with self.lock:
            self.closed = True


def points_file(out: Path, row: Row) -> Path:
    return out / f"{row.stem}.pts"
