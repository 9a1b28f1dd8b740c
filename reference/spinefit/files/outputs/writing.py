"""Writing one file, whole or not at all, and naming it. `folders.py` decides what may be replaced."""

import csv
import io
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from itertools import count, takewhile
from numbers import Integral, Real
from operator import attrgetter
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import numpy as np

from spinefit.files.text import FORMULA_STARTS, folded, is_number


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends well. Makes the folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("x+b") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], escaped: int = 0) -> None:
    """UTF-8 without a byte-order mark. None and NaN are empty cells, and floats keep 7 digits.

    Text that a spreadsheet would run as a formula is led by `'`. A `Path` is led by `./` instead.
    escaped: how many cells at the start of each row are to be written as they are.
    """
    text, by_column = io.StringIO(), zip(columns, *rows, strict=True)
    cells = (own if place < escaped else _cells(own) for place, own in enumerate(by_column))
    csv.writer(text, lineterminator="\n").writerows(zip(*cells, strict=True))
    write_text(path, text.getvalue())


def write_rows(path: Path, kind: type[Any], rows: Iterable[object]) -> None:
    """As `write_csv`, with a column for each field of the dataclass `kind`."""
    columns = [field.name for field in fields(kind)]
    write_csv(path, columns, map(attrgetter(*columns), rows))


def _cells(values: Sequence[object]) -> Iterable[str]:
    """Most columns repeat a few values, so each is formatted once."""
    return map({value: _cell(value) for value in set(values)}.__getitem__, values)


def _cell(value: object) -> str:
    # Most cells are plain floats or strings, and asking whether a value is `Real` is slow.
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.7g}"
    if isinstance(value, str):
        return _text_cell(value)
    if value is None:
        return ""
    if isinstance(value, (int, np.bool_, Integral)):
        return str(int(value))
    if isinstance(value, Real):
        return _cell(float(value))
    if isinstance(value, PurePath):
        text = value.as_posix()
        return f"./{text}" if text.startswith((*FORMULA_STARTS, " ", "'")) else text
    return _text_cell(str(value))


def _text_cell(text: str) -> str:
    return f"'{text}" if text.lstrip(" '").startswith(FORMULA_STARTS) and not is_number(text) else text


def relative_path(path: Path, folder: Path) -> Path:
    """`path` as a file in `folder` should name it."""
    return Folders().relative(path, folder)


class Folders:
    """Resolves each folder only once, since thousands of files share a few."""

    def __init__(self) -> None:
        self._real, self._relative = cache(os.path.realpath), cache(_relative_folder)

    def place(self, path: Path) -> str:
        """Where a file lies, however its folder is spelt or linked."""
        parent, name = os.path.split(path)
        return f"{self._real(parent)}{os.sep}{name}"

    def relative(self, path: Path, folder: Path) -> Path:
        parent, name = (path, "") if path.name == ".." else os.path.split(path)
        return self._relative(self._real(parent), self._real(folder)) / name


def _relative_folder(target: str, folder: str) -> Path:
    try:
        return Path(os.path.relpath(target, folder))
    except ValueError:  # on another Windows drive
        return Path(target)


def image_stem(path: PurePath) -> str:
    """The name without its extension. The 7 of a DICOM identifier such as 1.2.840.7 is not an extension."""
    return path.name if path.suffix[1:].isdigit() else path.stem


def unique_stems(images: Sequence[Path]) -> list[str]:
    """A name for each image's results, distinct even on a disk that ignores letter case.

    It is the stem. Where stems clash, their folders lead it; then the extension and a count follow it.
    """
    stems = [image_stem(image) for image in images]
    by_stem: dict[str, list[int]] = {}
    for index, stem in enumerate(stems):
        by_stem.setdefault(folded(stem), []).append(index)
    taken = {stem for stem, indices in by_stem.items() if len(indices) == 1}
    for indices in (indices for indices in by_stem.values() if len(indices) > 1):
        paths = [Path(os.path.normpath(images[index].absolute())) for index in indices]
        for index, name in zip(indices, _with_folders(paths), strict=True):
            stems[index] = take_stem(name, taken)
    return stems


def take_stem(stem: str, taken: set[str]) -> str:
    """The stem, with a count if it is among those that are taken, which it joins. They are `folded`."""
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    taken.add(folded(free := next(name for name in names if folded(name) not in taken)))
    return free


def _with_folders(paths: Sequence[Path]) -> list[str]:
    folders = [path.parent.parts[1:] for path in paths]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))))
    # The end of a long name is kept, since disks take 255 bytes.
    names = [
        os.fsencode("_".join((*folder[shared:], image_stem(path))))[-200:].decode(errors="ignore")
        for folder, path in zip(folders, paths, strict=True)
    ]
    uses = Counter(map(folded, names))
    return [
        f"{name}_{path.suffix[1:]}" if uses[folded(name)] > 1 and path.suffix else name
        for name, path in zip(names, paths, strict=True)
    ]
