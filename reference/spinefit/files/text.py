"""Bytes to text, the names and numbers in it, and parsing a file that many rows need only once."""

import json
import os
import re
import tomllib
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from spinefit.errors import InputError
from spinefit.files.limits import MAX_TEXT_BYTES, check_limit

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet runs a cell that starts so

_NUMBER = re.compile(r"[+-]?(\d++(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?nan", re.IGNORECASE | re.ASCII)

Content = TypeVar("Content")

LEAST_CACHED_BYTES = 20_000  # a smaller file serves one image, and would only crowd the cache


def require_file(path: Path) -> int:
    """Its size. Raises unless it is a file that holds something."""
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: this locale has only {error.encoding} names; set PYTHONUTF8=1") from None
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    if not (size := path.stat().st_size):
        raise InputError(f"{path}: the file is empty")
    return size


def read_text(path: Path) -> str:
    check_limit(path, require_file(path), MAX_TEXT_BYTES, "bytes")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with refusing(f"{path}: not valid TOML"):
        return tomllib.loads(text)


def is_number(text: str) -> bool:
    """Stricter than float(), which also takes `1_0` and `infinity`."""
    return _NUMBER.fullmatch(text) is not None


def folded(name: str) -> str:
    """A name without what disks and people ignore: letter case, outer spaces and how accents are coded."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def natural_order(name: str) -> list[tuple[str, int, str]]:
    """A sorting key that puts frame2 before frame10."""
    runs = re.findall(r"([^0-9]*)0*([0-9]*)", folded(name))
    return [(letters, len(digits), digits) for letters, digits in runs]


def quoted(text: object) -> str:
    """A user's text for a one-line message."""
    shown = repr(text)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def first_line(error: Exception) -> str:
    """A library's complaint for a one-line message."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


@contextmanager
def refusing(cause: str) -> Iterator[None]:
    """Turn whatever a library raises for a bad file into an input error, and silence its warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        detail = f"it lacks {first_line(error)}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{cause} ({detail})") from error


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
    return read(path) if require_file(path) < LEAST_CACHED_BYTES else read_cached(path, read)


def read_json(path: Path) -> Any:
    return read_once(path, _parse_json)


def _parse_json(path: Path) -> Any:
    text = read_text(path)
    with refusing(f"{path}: not valid JSON"):
        return json.loads(text)
