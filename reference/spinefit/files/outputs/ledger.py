"""What we know of each file that we wrote: one small entry a file, in a hidden folder beside it."""

import hashlib
import json
import os
import unicodedata
from codecs import BOM_UTF8
from enum import Enum, auto
from pathlib import Path
from typing import Any

from spinefit.files.text import read_cached

HIDDEN = ".spinefit"
TEXT_SUFFIXES = (".pts", ".json", ".csv", ".toml", ".html")
FIRST_LEDGER = ".spinefit.sha256"  # release 0.1.0 listed a folder's files here, as sha256sum does

# It left these files out of that list. Each is known by a mark near the start of itself or of a companion.
_FIRST_TABLES = {
    "results.csv": b"outline_id",
    "motion.csv": b"disc_height",
    "range_of_motion.csv": b"angle_floor_deg",
    "summary.csv": b"percent_area_under_cdf",
    "errors.csv": b"variant,repeat,fold",
    "table1.csv": b"shape_rmse_mm",
}
_FIRST_COMPANIONS = [
    ("track.json", b'{"format": 1, "method"', ("track.json", "overlay.gif", "motion.png", "votes.png")),
    ("summary.csv", b"variant,split,subset", ("crossval.png", "sweep.png", "votes.png", "constraint.png")),
]


class Ownership(Enum):
    ABSENT = auto()
    OURS = auto()  # as we wrote it
    EDITED = auto()  # we wrote it, and someone has changed it since
    FOREIGN = auto()


def file_digest(path: Path) -> str:
    """A file's SHA-256, or nothing if there is none. Line ends do not count, as sync tools change them."""
    if not path.is_file():
        return ""
    if path.suffix in TEXT_SUFFIXES:
        return hashlib.sha256(path.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*parts: object) -> str:
    """A short name for all that decides a file's content. No part may have a shortened repr."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def entry_path(path: Path) -> Path:
    """An entry has no extension, so that no program takes it for an image or an annotation."""
    name = unicodedata.normalize("NFC", path.name).encode(errors="backslashreplace")
    return path.parent.joinpath(HIDDEN, hashlib.sha256(name).hexdigest()[:24])


def read_entry(path: Path) -> dict[str, Any]:
    """The file's `sha256` and whatever else was noted of it. Empty if the entry is missing or damaged."""
    try:
        entry = json.loads(entry_path(path).read_bytes())
    except (OSError, ValueError):
        return {}
    return entry if isinstance(entry, dict) else {}


def add_to_entry(path: Path, **facts: Any) -> None:
    """Note facts about a staged file. Its entry moves into place with it."""
    entry = entry_path(path)
    text = json.dumps(read_entry(path) | {"name": path.name} | facts)
    entry.parent.mkdir(parents=True, exist_ok=True)
    entry.unlink(missing_ok=True)  # ext4 would flush a file that is written over, which takes far longer
    entry.write_bytes(text.encode())


def ownership(path: Path) -> Ownership:
    if not os.path.lexists(path):
        return Ownership.ABSENT
    entry = read_entry(path)
    if digests := [entry.get("sha256")] if entry else first_release_digests(path):
        return Ownership.OURS if file_digest(path) in digests else Ownership.EDITED
    if path.name in _FIRST_TABLES and starts_with_mark(path, _FIRST_TABLES[path.name]):
        return Ownership.EDITED  # it may not be, but there is no digest to tell by
    for companion, mark, names in _FIRST_COMPANIONS:
        if path.name in names and starts_with_mark(other := path.with_name(companion), mark):
            return Ownership.FOREIGN if read_entry(other) else Ownership.OURS
    return Ownership.FOREIGN


def is_illustration(path: Path) -> bool:
    """Whether we drew this picture to be looked at. It must never be taken for one of the user's images."""
    return (path.suffix == ".jpg" or "illustration" in read_entry(path)) and ownership(path) is Ownership.OURS


def starts_with_mark(path: Path, mark: bytes) -> bool:
    """Whether the mark is among a file's first few thousand bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark in file.read(4096)


def first_release_digests(path: Path) -> list[str]:
    """The digests of all that release 0.1.0 wrote under this name."""
    ledger = path.with_name(FIRST_LEDGER)
    if not ledger.is_file():
        return []
    return read_cached(ledger, _read_first_ledger).get(path.name, [])


def _read_first_ledger(ledger: Path) -> dict[str, list[str]]:
    digests: dict[str, list[str]] = {}
    for line in os.fsdecode(ledger.read_bytes()).splitlines():
        digest, _, name = line.partition("  ")
        digests.setdefault(name, []).append(digest)
    return digests
