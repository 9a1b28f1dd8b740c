"""DICOM, through pydicom. No message quotes a header, and only `summary_of` gives out identifiers."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from spinefit.arrays import Image
from spinefit.errors import InputError, MissingExtraError, collect_errors
from spinefit.files.images import dicom_attributes as attributes
from spinefit.files.images.grids import Header
from spinefit.files.limits import MAX_DEFLATED_BYTES, MAX_FRAMES, MAX_ROWS, check_limit

SUFFIXES = (".dcm", ".dicom", ".ima")
PATIENT_GROUP = 0x10  # of tags, past which nothing tells what a file is or whose


def is_dicom(path: Path) -> bool:
    """By its marker or, in an old file that has none, by a first element of group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0")


def summary_of(path: Path) -> attributes.Summary:
    """A file that cannot be read passes for a radiograph, whose reader then says why."""
    with collect_errors([]), _refusing(path):
        status = path.stat()
        return _summary(path.absolute(), status.st_size, status.st_mtime_ns)
    return attributes.Summary()


@lru_cache(maxsize=MAX_ROWS)  # a command lists its folder more than once
def _summary(path: Path, *version: int) -> attributes.Summary:
    from pydicom.filereader import read_partial

    _check_inflated_size(path)
    with path.open("rb") as file:
        return attributes.summary(read_partial(file, lambda tag, *_: tag.group > PATIENT_GROUP, force=True))


def read_header(path: Path) -> Header:
    with _refusing(path):
        _check_inflated_size(path)
        dataset = attributes.read_file(path, pixels=False)
        if not dataset.get("Rows") or not dataset.get("Columns"):
            raise InputError(f"{path}: this DICOM file holds no image, or is cut off")
        n_frames = attributes.frame_count(dataset)
        check_limit(path, n_frames, MAX_FRAMES, "frames")
        scopes = attributes.frame_scopes(dataset)
        return Header(
            int(dataset.Columns),
            int(dataset.Rows),
            n_frames,
            pixel_sizes=tuple(map(attributes.pixel_size, scopes)),
            times=attributes.frame_times(dataset, scopes),
            fps=attributes.frame_rate(dataset),
            instance_number=next(iter(attributes.numbers([dataset], "InstanceNumber")), None),
            clocks=attributes.clocks(dataset),
            burned_in_text=dataset.get("BurnedInAnnotation") == "YES",
            plane=attributes.image_plane(dataset),
            frontal=attributes.is_frontal(dataset),
        )


def read_frames(path: Path, start: int) -> Iterator[Image]:
    with _refusing(path):
        from spinefit.files.images.dicom_pixels import as_displayed, stored_frames

        dataset = attributes.read_file(path, pixels=False)
        numbers = range(start, attributes.frame_count(dataset))
        frames = stored_frames(path, dataset, numbers)
    for number in numbers:
        with _refusing(path):
            frame = as_displayed(next(frames), dataset, number)
        yield frame


def _check_inflated_size(path: Path) -> None:
    """pydicom inflates a deflated file all at once, even to read its header."""
    from pydicom.filereader import read_dataset, read_preamble
    from pydicom.uid import DeflatedExplicitVRLittleEndian

    with path.open("rb") as file:
        read_preamble(file, force=True)
        meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
            inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
            while chunk := file.read(2**14):
                size += len(inflater.decompress(chunk))
                check_limit(path, size, MAX_DEFLATED_BYTES, "bytes or more once inflated")


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    """pydicom's warnings and errors may quote the header, so none is passed on."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImportError:
        raise MissingExtraError(f"{path}: reading DICOM", "dicom") from None
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(
            f"{path}: this DICOM file is damaged, or compressed in a way that we do not read"
        ) from None
    except Exception:
        raise InputError(f"{path}: this DICOM file is damaged or cut off") from None
