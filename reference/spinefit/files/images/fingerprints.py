"""Recognising an image: exactly, to tie outlines to it, or roughly, even once it is resized or mirrored."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image

from spinefit.arrays import Floats, Image
from spinefit.files.outputs.ledger import file_digest

DIGITS = 24
SIDE = 32  # of a signature
LEAST_CORRELATION = 0.95  # copies reach 0.97 or more, and different patients' radiographs 0.7 at most
ROWS_AT_ONCE = 250


@dataclass(frozen=True)
class Fingerprint:
    """Digests of an image's file and of its pixels. Either may be empty; a clip's frame has no file.

    The first is quick to check. The second still holds once a header is anonymised, or a PNG saved again.
    """

    file: str = ""
    pixels: str = ""

    def matches(self, path: Path, read_pixels: Callable[[], Image]) -> bool:
        """Whether this is that image. Its pixels are read only if its file has changed."""
        return self.file == file_fingerprint(path) or self.pixels == pixel_fingerprint(read_pixels())


def fingerprint(path: Path, image: Image) -> Fingerprint:
    return Fingerprint(file_fingerprint(path), pixel_fingerprint(image))


def frame_fingerprint(frame: Image) -> Fingerprint:
    """A clip has many frames, and every fourth row and column is enough to tell them apart."""
    return Fingerprint(pixels=pixel_fingerprint(frame[::4, ::4]))


def file_fingerprint(path: Path) -> str:
    return file_digest(path)[:DIGITS]


def pixel_fingerprint(image: Image) -> str:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image, image.dtype.newbyteorder("<")).data)
    return digest.hexdigest()[:DIGITS]


def picture_signature(image: Image) -> Floats:
    """The fine structure of a thumbnail, at unit length. All zero for a flat picture, which repeats none."""
    stride = max(min(image.shape) // (16 * SIDE), 1)
    picture = PIL.Image.fromarray(image[::stride, ::stride].astype(np.float32))
    thumbnail = np.asarray(picture.resize((SIDE + 1, SIDE + 1), PIL.Image.Resampling.BOX), float)
    structure = np.diff(np.diff(thumbnail, axis=0), axis=1)
    length = np.linalg.norm(structure)
    return structure / length if length > 1e-5 * np.abs(thumbnail).max() else np.zeros_like(structure)


def find_repeats(signatures: Sequence[Floats]) -> list[tuple[int, int]]:
    """The index of each picture that repeats an earlier one, with that of the first such."""
    stacked = np.array(signatures, np.float32).reshape(-1, SIDE, SIDE)
    plain, mirrored = (each.reshape(-1, SIDE * SIDE) for each in (stacked, stacked[..., ::-1]))
    repeats = []
    for start in range(0, len(plain), ROWS_AT_ONCE):
        chosen, end = plain[start : start + ROWS_AT_ONCE], start + ROWS_AT_ONCE
        correlations = np.maximum(np.abs(chosen @ plain[:end].T), np.abs(chosen @ mirrored[:end].T))
        earlier = np.tril(correlations >= LEAST_CORRELATION, start - 1)
        repeats += [
            (start + row, int(earlier[row].argmax())) for row in np.flatnonzero(earlier.any(axis=1)).tolist()
        ]
    return repeats
