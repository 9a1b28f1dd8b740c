"""Single images as grey arrays with square pixels, whatever their format."""

import io
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from types import ModuleType

import numpy as np
import PIL.Image

from spinefit.arrays import Image
from spinefit.errors import InputError
from spinefit.files.images import dicom, rasters, video
from spinefit.files.images.finding import with_distortions
from spinefit.files.images.grids import Geometry, Header, Pair, choose_geometry, to_square_pixels
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.text import require_file


def read_image(path: Path, geometry: Geometry | None = None) -> Image:
    """(rows, columns) grey values at the file's full depth, as a viewer shows them, with square pixels."""
    geometry = geometry or read_geometry(path)
    with closing(decode(path, geometry)) as frames:
        return to_square_pixels(next(frames), geometry)


def read_geometry(
    path: Path, options: ReadingOptions = DEFAULT_READING, listed_mm: Pair | None = None
) -> Geometry:
    """Check an image by its header alone. listed_mm: a manifest's spacing, across and down."""
    return choose_geometry(path, read_still_header(path), options, listed_mm)


def read_still_header(path: Path) -> Header:
    header = read_header(path)
    if header.n_frames > 1:
        raise InputError(f"{path}: {header.n_frames} frames, not one image; `spinefit export` separates them")
    return header


def read_header(path: Path) -> Header:
    return with_distortions(path, _decoder(path).read_header(path))


def _decoder(path: Path) -> ModuleType:
    require_file(path)
    return dicom if dicom.is_dicom(path) else video if path.suffix.lower() in video.SUFFIXES else rasters


def decode(path: Path, geometry: Geometry, start: int = 0) -> Generator[Image, None, None]:
    """A file's frames from `start` on, on its own grid. Asking for one more than it holds is an error."""
    for frame in _decoder(path).read_frames(path, start):
        if frame.shape != (geometry.height, geometry.width):
            raise InputError(
                f"{path}: frames of mixed sizes: frame {start} is {frame.shape[1]} x {frame.shape[0]}, "
                f"not {geometry.width} x {geometry.height}"
            )
        if frame.dtype.kind == "f" and not np.isfinite(frame).all():
            raise InputError(f"{path}: some pixels are NaN or infinite")
        yield frame.astype(frame.dtype.newbyteorder("="), copy=False)
        start += 1
    raise InputError(f"{path}: the file is cut off at frame {start}")


def encode_png(image: Image | PIL.Image.Image) -> bytes:
    """A picture, an 8-bit or 16-bit grey image, or an 8-bit colour one, with no metadata."""
    buffer = io.BytesIO()
    picture = image if isinstance(image, PIL.Image.Image) else PIL.Image.fromarray(image)
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
