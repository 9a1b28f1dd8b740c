"""A DICOM file's frames as a viewer shows them, and the pydicom plugin that decompresses them.

pydicom's own plugin for lossless and 12-bit JPEG is under the GPL, and imagecodecs is under a BSD licence.
"""

import io
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, parse_basic_offsets
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import iter_pixels

from spinefit.arrays import Bools, Image
from spinefit.files.images import dicom_attributes as attributes
from spinefit.files.images import video
from spinefit.files.images.grey_values import inverted, to_grey

# The classes of angiography (XA) and fluoroscopy (XRF), plain, enhanced and biplane, start with this.
XA_AND_XRF = "1.2.840.10008.5.1.4.1.1.12."
PLUGIN = "spinefit"
DECODER_DEPENDENCIES = dict.fromkeys(
    [*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless],
    ("imagecodecs",),
)


def stored_frames(path: Path, dataset: Dataset, numbers: range) -> Iterator[Image]:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.MPEGTransferSyntaxes:
        # The fragments, joined, are one video (PS3.5 sections 8.2.5 to 8.2.11).
        encapsulated = io.BytesIO(attributes.read_file(path, pixels=True).PixelData)
        parse_basic_offsets(encapsulated)
        return video.read_frames(path, numbers.start, b"".join(generate_fragments(encapsulated)))
    # pydicom reads a frame at a time only from a standard file that is not deflated as a whole.
    streamed = numbers.stop > 1 and dataset.preamble and not syntax.is_deflated
    source = path if streamed else attributes.read_file(path, pixels=True)
    return iter_pixels(source, indices=numbers, decoding_plugin=_plugin_for(syntax))


def as_displayed(stored: Image, dataset: Dataset, number: int) -> Image:
    """Grey, rescaled, and brighter where the value is higher. No window is applied, since windows clip."""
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


def _rescaled(stored: Image, dataset: Dataset, number: int) -> Image:
    if dataset.get("ModalityLUTSequence"):
        # In XA and XRF the table leads back to X-ray intensity, and is not for display (PS3.3 C.8.7.1.1.2).
        if str(dataset.get("SOPClassUID")).startswith(XA_AND_XRF):
            return stored
        return np.asarray(apply_modality_lut(stored, dataset), np.float32)
    scope = attributes.frame_scope(dataset, number)
    slope, intercept = (
        sum(attributes.numbers(scope, name)[:1]) for name in ("RescaleSlope", "RescaleIntercept")
    )
    is_plain = slope == 0 or (slope, intercept) == (1, 0)
    return stored if is_plain else (stored * slope + intercept).astype(np.float32)


def _padding(stored: Image, dataset: Dataset) -> Bools | None:
    """The pixels that only fill the picture out to a rectangle, and show no anatomy (PS3.3 C.7.5.1.1.2)."""
    value, limit = (attributes.numbers([dataset], f"PixelPadding{name}") for name in ("Value", "RangeLimit"))
    if not value or stored.dtype.kind == "f":
        return None
    ends = np.array(value + limit, np.int64).astype(stored.dtype)  # writers confuse signed and unsigned here
    return np.asarray((stored >= ends.min()) & (stored <= ends.max()))


def _plugin_for(syntax: uid.UID) -> str:
    """The `decoding_plugin` to give pydicom, which is told of it on first use."""
    if syntax not in DECODER_DEPENDENCIES:
        return ""
    if not is_available(syntax):
        raise ImportError("imagecodecs")
    if PLUGIN not in (decoder := get_decoder(syntax)).available_plugins:
        decoder.add_plugin(PLUGIN, (__name__, decode_frame.__name__))
    return PLUGIN


def is_available(syntax: str) -> bool:
    """pydicom asks this of every plugin."""
    return find_spec("imagecodecs") is not None


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytearray:
    """One frame's samples. The runner is told how they are laid out, where the header may say otherwise."""
    import imagecodecs

    syntax, in_colour = runner.transfer_syntax, runner.samples_per_pixel > 1
    if syntax == uid.RLELossless:
        runner.set_option("planar_configuration", 1)
        return bytearray(imagecodecs.dicomrle_decode(encoded, runner.pixel_dtype))
    if syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(encoded)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # the codec undoes these itself
            runner.set_option("photometric_interpretation", "RGB")
    elif syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(encoded)
    else:
        # libjpeg would fill a cut stream with grey. Any bytes may pad a whole one, after its last scan's end.
        if encoded.rfind(b"\xff\xd9") <= encoded.rfind(b"\xff\xda"):
            raise ValueError("the JPEG stream has no end marker")
        # pydicom converts colours by the header. Naming one space twice stops libjpeg from doing so first.
        space = "RGB" if in_colour else None
        pixels = imagecodecs.jpeg_decode(encoded, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return bytearray(np.ascontiguousarray(pixels))
