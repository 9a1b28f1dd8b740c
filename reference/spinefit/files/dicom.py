"""DICOM, through pydicom. Only pixels and geometry leave this module, in results or in messages."""

from collections.abc import Iterator
from pathlib import Path

from spinefit.arrays import Image
from spinefit.files.grids import Header

SUFFIXES = (".dcm", ".dicom", ".ima")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_header(path: Path) -> Header:
    import pydicom

    dataset = pydicom.dcmread(path, stop_before_pixels=True)
    return Header(dataset.Columns, dataset.Rows, int(dataset.get("NumberOfFrames") or 1))


def read_frames(path: Path, start: int) -> Iterator[Image]:
    from pydicom.pixels import iter_pixels

    yield from iter_pixels(path, indices=range(start, read_header(path).n_frames))
