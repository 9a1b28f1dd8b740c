"""A pydicom plugin that decompresses frames with imagecodecs.

pydicom's own plugin for lossless and 12-bit JPEG is under the GPL, and imagecodecs is under a BSD licence.
"""

from importlib.util import find_spec

import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

PLUGIN = "spinefit"
DECODER_DEPENDENCIES = dict.fromkeys(
    [*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless],
    ("imagecodecs",),
)


def plugin_for(syntax: uid.UID) -> str:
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
