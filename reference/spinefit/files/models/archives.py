"""The container of a model: an `.npz` of plain arrays, a JSON header and a checksum. Nothing is pickled."""

import json
import math
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from spinefit.errors import InputError
from spinefit.files.limits import MAX_MODEL_BYTES, MAX_MODEL_EXPANSION, MAX_TEXT_BYTES, check_limit
from spinefit.files.outputs.writing import atomic_file
from spinefit.files.text import quoted, refusing, require_file

FORMAT = "spinefit model"
FORMAT_VERSIONS = (1, 2, 3)  # a header that names none is written as the first
HEADER = "header"
CHECKSUM_DIGITS = 8  # the ZIP comment, which ends the file: the CRC-32 of all that comes before it
DAMAGED = "the model file is cut off or altered"


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Array by array, and whole or not at all. The same content gives the same bytes."""
    text = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSIONS[0], **header})
    with atomic_file(path) as file:
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.comment = b"0" * CHECKSUM_DIGITS
            _write_member(archive, HEADER, np.frombuffer(text.encode(), np.uint8))
            for name in arrays:
                _write_member(archive, name, arrays[name])
        file.write(_checksum(file))


def _write_member(archive: ZipFile, name: str, array: NDArray[Any]) -> None:
    plain = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    # Opened by name, a member is dated 1980 rather than now.
    with archive.open(f"{name}.npy", "w", force_zip64=plain.nbytes > 2**30) as member:
        npy.write_array(member, plain, version=(1, 0), allow_pickle=False)


def _checksum(file: BinaryIO) -> bytes:
    """What the file's last bytes should be. Leaves the file at them."""
    length, crc = file.seek(-CHECKSUM_DIGITS, 2), 0
    file.seek(0)
    while chunk := file.read(min(length - file.tell(), 2**20)):
        crc = zlib.crc32(chunk, crc)
    return b"%08x" % crc


class StoredArrays(Mapping[str, NDArray[Any]]):
    """An archive's arrays, read when asked for. The file stays open, so replacing it changes nothing here."""

    def __init__(self, path: Path, checksum: bytes | None = None) -> None:
        with refusing(f"{path}: {DAMAGED}"):
            self._archive = ZipFile(path)
        self._path = path
        self._members = {info.filename.removesuffix(".npy"): info for info in self._archive.infolist()}
        if checksum not in (None, self._archive.comment):
            raise InputError(f"{path}: the model was replaced while in use")
        size = sum(info.file_size for info in self._members.values())
        limit = min(MAX_MODEL_BYTES, 2**26 + MAX_MODEL_EXPANSION * path.stat().st_size)
        check_limit(path, size, limit, "bytes once unpacked")

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredArrays, (self._path.absolute(), self._archive.comment)

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> NDArray[Any]:
        info = self._members[name]
        with refusing(f"{self._path}: {DAMAGED}"):
            if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ValueError(f"{quoted(name)} is packed in an unknown way")
            with self._archive.open(info) as member:
                npy.read_magic(member)
                shape, fortran_order, dtype = npy.read_array_header_1_0(member)
                size = math.prod(shape) * dtype.itemsize
                if fortran_order or dtype.kind not in "biufc" or size != info.file_size - member.tell():
                    raise ValueError(f"{quoted(name)} is not a plain array of numbers")
                return np.frombuffer(member.read(size), dtype).reshape(shape)


def read_archive(path: Path) -> tuple[dict[str, Any], StoredArrays]:
    """The header and the arrays, once the version and the checksum are found right."""
    check_limit(path, require_file(path), MAX_MODEL_BYTES, "bytes")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(f"{path}: not a spinefit model")
        arrays = StoredArrays(path)
        header = _read_header(path, arrays)
        if _checksum(file) != file.read():
            raise InputError(f"{path}: the model file has been altered or damaged: its checksum is wrong")
    return header, arrays


def format_version(path: Path) -> int:
    """Of a model that `read_archive` accepts."""
    return int(json.loads(StoredArrays(path)[HEADER].tobytes())["format_version"])


def is_model(path: Path) -> bool:
    """Whether a file is a model of any format, even one whose trees are damaged."""
    try:
        return bool(json.loads(StoredArrays(path)[HEADER].tobytes())["format"] == FORMAT)
    except (ValueError, LookupError, TypeError):
        return False


def _read_header(path: Path, arrays: StoredArrays) -> dict[str, Any]:
    with refusing(f"{path}: {DAMAGED}"):
        text = arrays[HEADER].tobytes() if HEADER in arrays else b"{}"
        check_limit(path, len(text), MAX_TEXT_BYTES, "bytes of header")
        header = json.loads(text)
    if not isinstance(header, dict) or header.pop("format", None) != FORMAT:
        raise InputError(f"{path}: not a spinefit model")
    if (version := header.pop("format_version", None)) not in FORMAT_VERSIONS:
        raise InputError(
            f"{path}: the model has format {quoted(version)}, which needs a newer spinefit; "
            f"this one reads formats up to {FORMAT_VERSIONS[-1]}"
        )
    return header
