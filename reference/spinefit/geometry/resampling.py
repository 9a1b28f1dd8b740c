"""I_r(i, j) = I(T(i, j)): an image as the reference frame sees it."""

from collections.abc import Callable
from math import ceil

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, Ints, to_complex
from spinefit.geometry.similarity import Similarity

Unwarp = Callable[[Complexes], Complexes]  # from places in a warped image to those in the real one
SMALL_SQUARE = 8  # up to this side, adding a square's pixels is quicker than an integral image


def bilinear(image: Image, x: Floats, y: Floats) -> Floats:
    """The image between its pixels (IMAGE-BILINEAR), at x and y of one shape.

    Beyond an edge, the edge's value goes on (IMAGE-EDGE).
    """
    rows, columns = image.shape
    return _interpolate(image, _between(x.clip(0, columns - 1), columns), _between(y.clip(0, rows - 1), rows))


def _between(positions: Floats, length: int) -> tuple[Floats, Floats]:
    """The pixel before each position along one axis, and the share of the way to the next."""
    before = np.floor(positions).clip(0, max(length - 2, 0))
    return before, positions - before


def _interpolate(image: Image, x: tuple[Floats, Floats], y: tuple[Floats, Floats]) -> Floats:
    (rows, columns), (left, across), (top, down) = image.shape, x, y
    whole = np.int32 if image.size < 2**31 else np.intp  # floats convert to 32 bits far sooner than to 64
    pixels, corner = image.ravel(), (top.astype(whole) * columns + left.astype(whole)).astype(np.intp)

    def mix(first: Floats, second: Floats, share: Floats) -> Floats:
        second -= first  # in place, since allocating costs as much as the arithmetic
        second *= share
        second += first
        return second

    right, below = int(columns > 1), columns * (rows > 1)
    a, b, c, d = (
        pixels[start:].take(corner).astype(across.dtype, copy=False)
        for start in (0, right, below, below + right)
    )
    return np.asarray(mix(mix(a, b, across), mix(c, d, across), down))


def shrink(image: Image, factor: int) -> Floats:
    """The means of whole factor × factor blocks. Pixel x lies at factor (x + ½) - ½ (POSTERIOR-SHRINK)."""
    rows, columns = (side // factor for side in image.shape)
    strips = (
        image[: rows * factor, : columns * factor].reshape(rows, factor, -1).mean(axis=1, dtype=np.float64)
    )
    return np.asarray(strips.reshape(rows, columns, factor).mean(axis=2))


def enlargement(factor: int) -> Similarity:
    """From an image that was shrunk by this factor to the given one (POSTERIOR-SHRINK)."""
    return Similarity(factor, (factor - 1) * (0.5 + 0.5j))


def integral_image(image: Image, dtype: type = np.int64) -> Image:
    """S(x, y): the sum of all pixels left of column x and above row y (IMAGE-INTEGRAL)."""
    sums: Image = np.zeros((image.shape[0] + 1, image.shape[1] + 1, *image.shape[2:]), dtype)
    np.cumsum(image, axis=1, dtype=dtype, out=sums[1:, 1:])
    return np.cumsum(sums, axis=0, out=sums)


def box_sums(sums: Image, width: int, height: int) -> Image:
    """From an integral image, the sum of every width x height box, indexed by its top-left pixel."""
    strips = sums[height:] - sums[:-height]
    return np.asarray(strips[:, width:] - strips[:, :-width])


def square_means(image: Image, x: Floats, y: Floats, side: float) -> Floats:
    """The image's mean over upright squares centred on (x, y) (IMAGE-SQUARE).

    Pixels count by the area covered, so with side 1 this equals `bilinear`.
    """
    (top, height), (left, width) = _spans(y, side, image.shape[0]), _spans(x, side, image.shape[1])
    sums = _sums_of_pixels if side <= SMALL_SQUARE else _sums_by_integral
    return sums(image, left, top, width, height) / (width * height)


def _spans(centres: Floats, side: float, length: int) -> tuple[Floats, float]:
    """The squares' starts along one axis, and their side. None crosses an edge (IMAGE-SQUARE-EDGE)."""
    side = min(side, length)
    return (centres + (1 - side) / 2).clip(0, length - side), side


def _row_means(image: Image, y: Floats, side: float) -> Floats:
    """(n, columns) means over `side` rows about each of (n,) heights."""
    top, height = _spans(y, side, len(image))
    first, shares = _overlaps(top, height, len(image))
    rows = image.take(first + np.arange(len(shares))[:, None], axis=0)
    return np.asarray(np.einsum("kn,knc->nc", shares / height, rows))


def _sums_of_pixels(image: Image, left: Floats, top: Floats, width: float, height: float) -> Floats:
    (rows, columns), pixels = image.shape, image.ravel()
    (x, across), (y, down) = _overlaps(left.ravel(), width, columns), _overlaps(top.ravel(), height, rows)
    top_row, total = y * columns + x + np.arange(len(across))[:, None], np.zeros(left.size)
    for row, share in enumerate(down):
        values = pixels[row * columns :].take(top_row).astype(np.float64, copy=False)
        total += share * np.einsum("ij,ij->j", values, across)
    return total.reshape(left.shape)


def _overlaps(starts: Floats, side: float, length: int) -> tuple[Ints, Floats]:
    """For (n,) spans of one axis: a first pixel, and (k, n) how much each from there on is covered."""
    count = min(ceil(side) + 1, length)
    first = np.minimum(np.floor(starts), length - count)
    edges = (np.arange(count + 1.0)[:, None] - (starts - first)).clip(0, side)
    return first.astype(np.intp), edges[1:] - edges[:-1]


def _sums_by_integral(image: Image, left: Floats, top: Floats, width: float, height: float) -> Floats:
    # Summing only the part in view keeps the cost independent of the image's size.
    x0, y0 = int(left.min()), int(top.min())
    part = image[y0 : int(top.max() + height) + 1, x0 : int(left.max() + width) + 1]
    whole = part.dtype.kind in "iu" and part.itemsize <= 4  # whole numbers are summed twice as quickly
    sums = integral_image(part, np.int64 if whole else float)
    left, top = left - x0, top - y0
    lefts, rights = (_between(each, sums.shape[1]) for each in (left, left + width))
    tops, bottoms = (_between(each, sums.shape[0]) for each in (top, top + height))
    total = _interpolate(sums, rights, bottoms) - _interpolate(sums, lefts, bottoms)
    return total - (_interpolate(sums, rights, tops) - _interpolate(sums, lefts, tops))


def sample_grids(
    image: Image, pose: Similarity, corners: Floats, shape: tuple[int, int], unwarp: Unwarp | None = None
) -> Floats:
    """Blocks of the reference frame, (k, rows, columns), whose top-left pixels lie at (k, 2) corners.

    Where the image shrinks, each reference pixel averages the square that it stands for (IMAGE-SHRINK).
    With `unwarp` the blocks show a warped image (WARP-IMAGE).
    """
    across = np.arange(shape[1]) * pose.factor
    down = to_complex(pose(corners))[:, None, None] + np.arange(shape[0])[:, None] * 1j * pose.factor
    if pose.scale > 1 and len(corners) == 1 and not (pose.factor.imag or unwarp):
        strips = _row_means(image, down.imag.ravel(), pose.scale)  # an upright grid's axes are independent
        return np.ascontiguousarray(_row_means(strips.T, across.real + down.real[0, 0], pose.scale).T[None])
    x, y = across.real + down.real, across.imag + down.imag
    if unwarp:
        source = unwarp(x + 1j * y)
        x, y = source.real, source.imag
    return square_means(image, x, y, pose.scale) if pose.scale > 1 else bilinear(image, x, y)


def resample(image: Image, pose: Similarity, shape: tuple[int, int]) -> Floats:
    """The reference image whose pixel (x, y) shows the image at pose(x, y) (IMAGE-RESAMPLE)."""
    return np.asarray(sample_grids(image, pose, np.zeros((1, 2)), shape)[0])
