"""MATLAB's files, through scipy."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from spinefit.errors import InputError, MissingExtraError
from spinefit.files.landmarks.marks import Annotation, Marking
from spinefit.files.limits import MAX_TEXT_BYTES
from spinefit.files.text import refusing

HEADER_BYTES = 128
COMPRESSED = 15  # a type of element
NUMBER_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13)  # the types of element that hold numbers
NUMBER_CLASSES = range(6, 16)  # the classes of variable that do
IS_COMPLEX = 0x800


def read_mat(path: Path, _: object) -> list[Annotation]:
    """The file's one array of points: n x 2, 2 x n, or vertebrae x points x 2. MATLAB counts from 1."""
    try:
        from scipy.io import loadmat
    except ImportError:
        raise MissingExtraError(f"{path}: reading MATLAB files", "import") from None
    with refusing(f"{path}: cut off, damaged, or not a MATLAB file of version 5 to 7"):
        names = list(_real_arrays(path.read_bytes()))
        variables = loadmat(path, variable_names=names)
        arrays = {
            name: (value if value.shape[-1] == 2 else value.T).reshape(-1, 2).astype(float)
            for name in names
            if (value := variables[name]).size >= 8 and 2 in (value.shape[0], value.shape[-1])
        }
    if len(arrays) > 1:
        raise InputError(f"{path}: {' and '.join(map(ascii, arrays))} may each be the points; keep one")
    return [Annotation(([Marking(points)],), unit=None, origin=1) for points in arrays.values()]


def _real_arrays(content: bytes) -> Iterator[str]:
    """The names of the variables that hold real numbers, and whose parts are of the right types.

    scipy trusts those types, and crashes the whole process on a damaged one.
    """
    if (order := {b"\0\1IM": "<", b"\1\0MI": ">"}.get(content[HEADER_BYTES - 4 : HEADER_BYTES])) is None:
        raise ValueError("its header is of another version")
    for kind, variable in _elements(content[HEADER_BYTES:], order):
        if kind == COMPRESSED:
            _, variable = next(_elements(zlib.decompressobj().decompress(variable, MAX_TEXT_BYTES), order))
        parts = _elements(variable, order)
        (flags,) = struct.unpack_from(f"{order}I", next(parts)[1])
        if flags & 0xFF in NUMBER_CLASSES and not flags & IS_COMPLEX:
            _, (_, name), (number_type, _) = parts
            if number_type not in NUMBER_TYPES:
                raise ValueError("an array is damaged")
            yield from [name.decode("latin-1")] if name else []


def _elements(content: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    """Each element's type and data. One of up to four bytes shares its first word with its size."""
    start = 0
    while start < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        if kind >> 16:
            yield kind & 0xFFFF, content[start + 4 : start + 4 + (kind >> 16)]
            start += 8
        else:
            yield kind, content[start + 8 : start + 8 + size]
            start += 8 + size + (0 if kind == COMPRESSED else -size % 8)
