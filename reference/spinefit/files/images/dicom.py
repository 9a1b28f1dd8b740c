"""DICOM, through pydicom. No message quotes a header, and only `summary_of` gives out identifiers."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spinefit.arrays import Bools, Image
from spinefit.errors import InputError, MissingExtraError, collect_errors
from spinefit.files.images import dicom_attributes as attributes
from spinefit.files.images import video
from spinefit.files.images.grey_values import inverted, to_grey
from spinefit.files.images.grids import Header
from spinefit.files.limits import MAX_DEFLATED_BYTES, MAX_FRAMES, MAX_ROWS, check_limit

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom", ".ima")
PATIENT_GROUP = 0x10  # of tags, past which nothing tells what a file is or whose

# The classes of angiography (XA) and fluoroscopy (XRF), plain, enhanced and biplane, start with this.
XA_AND_XRF = "1.2.840.10008.5.1.4.1.1.12."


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
        dataset = _read(path, pixels=False)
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
            place=attributes.series_place(dataset),
            burned_in_text=dataset.get("BurnedInAnnotation") == "YES",
            plane=attributes.image_plane(dataset),
            frontal=attributes.is_frontal(dataset),
        )


def read_frames(path: Path, start: int) -> Iterator[Image]:
    with _refusing(path):
        dataset = _read(path, pixels=False)
        numbers = range(start, attributes.frame_count(dataset))
        frames = _stored_frames(path, dataset, numbers)
    for number in numbers:
        with _refusing(path):
            frame = _as_displayed(next(frames), dataset, number)
        yield frame


def _stored_frames(path: Path, dataset: "Dataset", numbers: range) -> Iterator[Image]:
    from pydicom.encaps import generate_fragments, parse_basic_offsets
    from pydicom.pixels.utils import iter_pixels
    from pydicom.uid import MPEGTransferSyntaxes

    from spinefit.files.images.dicom_codecs import plugin_for

    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in MPEGTransferSyntaxes:
        # The fragments, joined, are one video (PS3.5 sections 8.2.5 to 8.2.11).
        encapsulated = io.BytesIO(_read(path, pixels=True).PixelData)
        parse_basic_offsets(encapsulated)
        return video.read_frames(path, numbers.start, b"".join(generate_fragments(encapsulated)))
    # pydicom reads a frame at a time only from a standard file that is not deflated as a whole.
    streamed = numbers.stop > 1 and dataset.preamble and not syntax.is_deflated
    source = path if streamed else _read(path, pixels=True)
    return iter_pixels(source, indices=numbers, decoding_plugin=plugin_for(syntax))


def _read(path: Path, pixels: bool) -> "Dataset":
    from pydicom import dcmread, uid

    dataset = dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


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


def _as_displayed(stored: Image, dataset: "Dataset", number: int) -> Image:
    """Grey, rescaled, and brighter where the value is higher. No window is applied, since windows clip."""
    from pydicom.pixels.processing import apply_color_lut

    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        return to_grey(stored)
    pixels = _rescaled(stored, dataset, number)
    # A file that has both attributes states the same inversion twice (PS3.3 C.8.11.3.1.2).
    if dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        pixels = inverted(pixels, int(dataset.get("BitsStored") or 0))
    padding = _padding(stored, dataset)
    if padding is not None and padding.any() and not padding.all():
        return np.where(padding, pixels[~padding].min(), pixels)
    return pixels


def _rescaled(stored: Image, dataset: "Dataset", number: int) -> Image:
    from pydicom.pixels.processing import apply_modality_lut

    if dataset.get("ModalityLUTSequence"):
        # In XA and XRF the table leads back to X-ray intensity, and is not for display (PS3.3 C.8.7.1.1.2).
        if str(dataset.get("SOPClassUID")).startswith(XA_AND_XRF):
            return stored
        return np.asarray(apply_modality_lut(stored, dataset), np.float32)
    scope = attributes.frame_scope(dataset, number)
    slope, intercept = (
        sum(attributes.numbers(scope, name)[:1]) for name in ("RescaleSlope", "RescaleIntercept")
    )
    return (
        stored
        if slope == 0 or (slope, intercept) == (1, 0)
        else (stored * slope + intercept).astype(np.float32)
    )


def _padding(stored: Image, dataset: "Dataset") -> Bools | None:
    """The pixels that only fill the picture out to a rectangle, and show no anatomy (PS3.3 C.7.5.1.1.2)."""
    value, limit = (attributes.numbers([dataset], f"PixelPadding{name}") for name in ("Value", "RangeLimit"))
    if not value or stored.dtype.kind == "f":
        return None
    ends = np.array(value + limit, np.int64).astype(stored.dtype)  # writers confuse signed and unsigned here
    return np.asarray((stored >= ends.min()) & (stored <= ends.max()))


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
