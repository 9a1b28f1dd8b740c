"""PNG, JPEG, TIFF and their like, through Pillow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.ImageFile import ImageFile

from spinefit.arrays import Image
from spinefit.errors import InputError
from spinefit.files.greys import to_grey
from spinefit.files.grids import Header
from spinefit.files.limits import MAX_PIXELS
from spinefit.files.text import first_line

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM")
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")

ORIENTATION = 0x0112


def read_header(path: Path) -> Header:
    with _opened(path) as picture:
        width, height = picture.size
        if picture.format != "TIFF" and PIL.Image.Image.getexif(picture).get(ORIENTATION) in (5, 6, 7, 8):
            width, height = height, width
        return Header(width, height, getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1)


def read_frames(path: Path, start: int) -> Iterator[Image]:
    with _opened(path) as picture:
        for index in range(start, getattr(picture, "n_frames", 1)):
            picture.seek(index)
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            grey = picture.mode in ("L", "I", "F") or picture.mode.startswith("I;16")
            yield to_grey(np.asarray(picture if grey else picture.convert("RGB")))


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    try:
        with warnings.catch_warnings(action="ignore"):  # our limit on pixels replaces Pillow's warning
            picture = PIL.Image.open(path, formats=FORMATS)
        with picture:
            yield picture
    except PIL.UnidentifiedImageError:
        raise InputError(f"{path}: not an image that we read: PNG, JPEG, TIFF, BMP, PGM or DICOM") from None
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{path}: too many pixels; the limit is {MAX_PIXELS:,}") from None
    except InputError:
        raise
    except Exception as error:  # Pillow reports damage by many types
        raise InputError(f"{path}: the image is damaged or cut off ({first_line(error)})") from error
