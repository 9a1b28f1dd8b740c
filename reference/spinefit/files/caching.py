"""Parsing a file only once, where every row of a manifest or every file of a folder needs it."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

Content = TypeVar("Content")


def read_cached(path: Path, read: Callable[[Path], Content]) -> Content:
    """What `read(path)` gave, until the file changes. Callers share the result, so they must not alter it."""
    status = path.stat()
    content: Content = _read_version(
        read, path, path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size
    )
    return content


@lru_cache(maxsize=16)
def _read_version(read: Callable[[Path], Any], path: Path, *version: object) -> Any:
    return read(path)
