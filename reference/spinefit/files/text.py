"""Bytes to text, and the names and numbers in it."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from spinefit.errors import InputError
from spinefit.files.limits import MAX_TEXT_BYTES, check_limit

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet runs a cell that starts so

_NUMBER = re.compile(r"[+-]?(\d++(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?nan", re.IGNORECASE | re.ASCII)


def require_file(path: Path) -> None:
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: this locale has only {error.encoding} names; set PYTHONUTF8=1") from None
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")


def read_text(path: Path) -> str:
    require_file(path)
    check_limit(path, path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error})") from None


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
