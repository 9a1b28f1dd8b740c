"""Parsing a file only once, where every row of a manifest or every file of a folder needs it."""

import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from spinefit.errors import InputError
from spinefit.files.text import read_text, require_file

Content = TypeVar("Content")

LEAST_CACHED_BYTES = 20_000  # a smaller file serves one image, and would only crowd the cache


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


def read_once(path: Path, read: Callable[[Path], Content]) -> Content:
    """As `read_cached`, for a file that is large enough to serve many rows of a manifest."""
    require_file(path)
    return read(path) if path.stat().st_size < LEAST_CACHED_BYTES else read_cached(path, read)


def read_json(path: Path) -> Any:
    return read_once(path, _parse_json)


def _parse_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error})") from None
