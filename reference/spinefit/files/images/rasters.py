"""PNG, JPEG, TIFF and their like, through Pillow."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from spinefit.arrays import Image
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.images.grey_values import inverted, to_grey
from spinefit.files.images.grids import Header, PixelSize, reoriented
from spinefit.files.limits import MAX_PIXELS, MAX_TIFF_PAGES, check_limit
from spinefit.files.text import refusing

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF")  # Pillow loads all its plugins to try the last
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")

# The EXIF orientations that swap rows with columns, that then reverse each row, and that reverse each column.
SIDEWAYS, MIRRORED, UPSIDE_DOWN = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


def read_header(path: Path) -> Header:
    with _opened(path) as picture, _refusing(path):
        check_limit(path, picture.width * picture.height, MAX_PIXELS, "pixels")
        first, *others = (_page_header(path, picture) for _ in _pages(path, picture))
    for other in others:
        if (other.width, other.height) != (first.width, first.height):
            sizes = " and ".join(f"{page.width} x {page.height}" for page in (first, other))
            raise InputError(f"{path}: frames of mixed sizes: {sizes}")
    return replace(first, n_frames=1 + len(others))


def _page_header(path: Path, picture: ImageFile) -> Header:
    """A page's resolutions give the shape of a pixel. Their size is only for printers and other tools."""
    tags, info, sideways = _tiff_tags(picture), picture.info, _is_sideways(path, picture)
    size = picture.size[::-1] if sideways and not tags else picture.size  # Pillow turns only a TIFF's
    stated = info.get("jfif_density") or info.get("dpi") or info.get("aspect") or (0, 0)
    across, down = map(
        float, (tags.get(Tag.XResolution, 0), tags.get(Tag.YResolution, 0)) if tags else stated
    )
    if not (across > 0 and down > 0):
        return Header(*size)
    unit_mm = {1: 25.4, 2: 10}.get(tags.get(Tag.ResolutionUnit, 2) - 1 if tags else info.get("jfif_unit", 0))
    return Header(
        *size,
        pixel_sizes=(PixelSize((1, down / across) if sideways else (down / across, 1)),),
        printed_mm=(unit_mm / across, unit_mm / down) if unit_mm else None,
        imagej_scale=(1 / across, 1 / down) if tags and across != 72 else None,  # which it takes for none
    )


def _is_sideways(path: Path, picture: ImageFile) -> bool:
    # To look for EXIF in a PNG, Pillow decodes all of it, so the bytes are searched first.
    if picture.format == "PNG" and "exif" not in picture.info and b"eXIf" not in path.read_bytes():
        picture.verify()
        return False
    return (_tiff_tags(picture) or picture.getexif()).get(Tag.Orientation) in SIDEWAYS


def read_frames(path: Path, start: int) -> Iterator[Image]:
    with _opened(path) as picture:
        pages = islice(_pages(path, picture), start, None)
        while True:
            with _refusing(path):
                if next(pages, None) is None:
                    return
                frame = to_grey(_pixels(path, picture))
            yield frame


def _pages(path: Path, picture: ImageFile) -> Iterator[int]:
    """Seek to each page that is not a thumbnail. Only a TIFF has more than one."""
    for page in count() if picture.format == "TIFF" else [0]:
        try:
            picture.seek(page)
        except EOFError:
            return
        check_limit(path, page + 1, MAX_TIFF_PAGES, "pages or more")
        if not _tiff_tags(picture).get(Tag.NewSubfileType, 0) & 1:
            yield page


def _pixels(path: Path, picture: ImageFile) -> Image:
    """(rows, columns) or (rows, columns, 3), with corrections for what Pillow alone would misread."""
    tags = _tiff_tags(picture)
    is_deep = ";16" in str(picture.tile) or 16 in tags.get(Tag.BitsPerSample, ())
    if is_deep and picture.mode in ("RGB", "RGBA"):
        return _sixteen_bit_colour(path, picture)
    if picture.tile and picture.tile[0].codec_name == "libtiff":
        _expect_native_order(picture)
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode not in ("L", "I", "F", "RGB") and not picture.mode.startswith("I;16"):
        return np.asarray(picture.convert("RGBA"))[..., :3]
    pixels = np.asarray(picture)
    if bits := {(8,): 8, (32,): 32}.get(tags.get(Tag.BitsPerSample)):  # Pillow ignores the sign of these
        types = {1: f"uint{bits}", 2: f"int{bits}"}
        pixels = pixels.view(types.get(tags.get(Tag.SampleFormat, [1])[0], pixels.dtype))
    if tags.get(Tag.PhotometricInterpretation) == 0 and picture.mode != "L":  # white is zero
        return inverted(pixels, 8 * pixels.itemsize)
    return pixels


def _expect_native_order(picture: ImageFile) -> None:
    """libtiff puts bytes in this machine's order, but Pillow swaps signed and floating-point ones again."""
    tile: Any = picture.tile[0]
    raw_mode = re.sub(r"(16|32)B?([SF])$", r"\1N\2", tile.args[0])
    picture.tile = [tile._replace(args=(raw_mode, *tile.args[1:]))]


def _sixteen_bit_colour(path: Path, picture: ImageFile) -> Image:
    """(rows, columns, 3) through imagecodecs, since Pillow keeps only the high 8 bits of colour."""
    try:
        from imagecodecs import png_decode, tiff_decode
    except ImportError:
        raise MissingExtraError(f"{path}: reading 16-bit colour", "codecs") from None
    orientation = (_tiff_tags(picture) or picture.getexif()).get(Tag.Orientation, 1)
    # Mapped rather than read, because a TIFF comes here once for each of its pages.
    content: Any = np.memmap(path, mode="r")
    pixels = png_decode(content) if picture.format == "PNG" else tiff_decode(content, index=picture.tell())
    if _tiff_tags(picture).get(Tag.PlanarConfiguration) == 2:
        pixels = np.moveaxis(pixels, 0, -1)
    pixels = pixels[..., [0, 0, 0] if pixels.shape[-1] == 2 else [0, 1, 2]]  # without transparency
    return reoriented(pixels, orientation in SIDEWAYS, orientation in MIRRORED, orientation in UPSIDE_DOWN)


def _tiff_tags(picture: ImageFile) -> Any:
    return getattr(picture, "tag_v2", {})


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    # Given a path instead, Pillow maps the file into memory, and scrambles a TIFF that lies sideways.
    with path.open("rb") as file, ExitStack() as stack:
        with _refusing(path):
            picture = stack.enter_context(PIL.Image.open(file, formats=FORMATS))
        yield picture


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    with refusing(f"{path}: the image is damaged or cut off"):
        try:
            yield
        except PIL.UnidentifiedImageError:
            formats = "PNG, JPEG, TIFF to 32 bits, BMP, PGM or DICOM"
            raise InputError(f"{path}: damaged, or not an image that we read: {formats}") from None
        except PIL.Image.DecompressionBombError:
            raise InputError(f"{path}: too many pixels; the limit is {MAX_PIXELS:,}") from None
