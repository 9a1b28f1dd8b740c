"""The Gaussian blur, as matrix products."""

from functools import lru_cache
from math import ceil

import numpy as np

from spinefit.arrays import Floats

REACH = 4  # standard deviations
BLOCK = 16  # rows or columns that one product gives
SHORT = 48  # an axis up to this long is one block


def blur(images: Floats, sigma: float) -> Floats:
    """A Gaussian blur of the last two axes. In numpy, matrix products are the fastest way."""
    rows, columns = images.shape[-2:]
    down, both = (np.empty(images.shape, np.promote_types(images.dtype, np.float32)) for _ in range(2))
    for block, near, matrix, _ in _blocks(rows, sigma):
        np.matmul(matrix, images[..., near, :], out=down[..., block, :])
    for block, near, _, transposed in _blocks(columns, sigma):
        np.matmul(down[..., near], transposed, out=both[..., block])
    return both


@lru_cache(maxsize=32)
def _blocks(size: int, sigma: float) -> list[tuple[slice, slice, Floats, Floats]]:
    """The matrix that blurs one axis, without most of its zeros: some rows, the columns near them, that part
    and its transpose. Each row sums to 1, so edges do not darken.

    The transpose is a copy, because products with a transposed view take half as long again.
    """
    places, reach, blocks = np.arange(size), ceil(REACH * sigma), []
    length = size if size <= SHORT else max(BLOCK, reach)
    for first in range(0, size, length):
        block, near = slice(first, first + length), slice(max(first - reach, 0), first + length + reach)
        offsets = (places[near] - places[block, None]) / sigma
        kernel = np.exp(-(offsets**2) / 2) * (np.abs(offsets) <= REACH)
        matrix = np.asarray(kernel / kernel.sum(axis=1, keepdims=True), np.float32)
        blocks.append((block, near, matrix, matrix.T.copy()))
    return blocks
