"""Haar-like features: signed sums of the mean levels of equal cells, each mean rounded down."""

from functools import cache
from itertools import groupby, product

import numpy as np

from spinefit import random
from spinefit.arrays import Ints
from spinefit.geometry.resampling import integral_image

# Cells across and down, by type: 0 a; 1 left - right; 2 top - bottom; 3 and 4 a - 2b + c; 5 the chequer.
TYPES = ((1, 1), (2, 1), (1, 2), (3, 1), (1, 3), (2, 2))

Kind = tuple[int, int, int]  # cell height, cell width, type


@cache
def haar_kinds(cells: tuple[int, ...], w_patch: int) -> tuple[Kind, ...]:
    """Every cell height, cell width and type, in that order, that fits the patch."""
    return tuple(
        (height, width, form)
        for height, width, (form, (across, down)) in product(cells, cells, enumerate(TYPES))
        if max(across * width, down * height) <= w_patch
    )


def kind_extents(kinds: tuple[Kind, ...]) -> Ints:
    """(kinds, 2) the width and height of each whole feature."""
    return np.array([(TYPES[form][0] * width, TYPES[form][1] * height) for height, width, form in kinds])


def draw_pool(key: random.Keys, kinds: tuple[Kind, ...], w_patch: int, n_pool: int) -> Ints:
    """(n_pool, 3) features: a kind's index, and the x and y of its top-left pixel in the patch."""
    counters = 3 * np.arange(n_pool)
    kind = random.integers(key, counters, len(kinds))
    corners = random.integers(key, counters[:, None] + (1, 2), w_patch + 1 - kind_extents(kinds)[kind])
    return np.column_stack([kind, corners]).astype(np.int16)


def response_maps(levels: Ints, kinds: tuple[Kind, ...]) -> Ints:
    """Each kind's value at every top-left pixel of a (rows, columns, ...) image: (kinds * places, ...).

    Places run row after row with a stride of columns + 1, so that a shift is one contiguous slice.
    Where a feature would leave the image its value means nothing. `feature_offsets` indexes the result.
    """
    stride = levels.shape[1] + 1
    sums = integral_image(levels, np.uint32).reshape(-1, *levels.shape[2:])  # overflow cancels in a box
    maps = np.empty((len(kinds), *sums.shape), np.int16)
    responses = iter(maps)

    def difference(values: Ints, shift: int) -> Ints:
        response: Ints = next(responses)[: len(values) - shift]
        np.subtract(values[:-shift], values[shift:], out=response)
        return response

    for height, of_height in groupby(kinds, key=lambda kind: kind[0]):
        down = height * stride
        strips = sums[down:] - sums[:-down]
        for width, of_cell in groupby(of_height, key=lambda kind: kind[1]):
            means = next(responses)[: len(strips) - width]
            means[:] = (strips[width:] - strips[:-width]) // np.uint32(width * height)
            # Each later type is a difference of two shifted copies of an earlier one.
            recipes = {1: (0, width), 2: (0, down), 3: (1, width), 4: (2, down), 5: (1, down)}
            by_type = {0: means}
            for _, _, form in list(of_cell)[1:]:
                source, shift = recipes[form]
                by_type[form] = difference(by_type[source], shift)
    return maps.reshape(-1, *levels.shape[2:])


def feature_offsets(pool: Ints, shape: tuple[int, ...]) -> Ints:
    """Where in the response maps of an image of that shape each feature of the patch at (0, 0) lies."""
    kind, x, y = pool.astype(np.intp).T
    return np.asarray((kind * (shape[0] + 1) + y) * (shape[1] + 1) + x)


def patch_features(patches: Ints, kinds: tuple[Kind, ...], pool: Ints) -> Ints:
    """(samples, w_patch, w_patch) patches to (samples, pool) features."""
    offsets = feature_offsets(pool, patches.shape[1:])
    batches = np.split(patches, range(128, len(patches), 128))  # the maps of 128 patches stay in cache
    features = np.concatenate(
        [response_maps(batch.transpose(1, 2, 0), kinds)[offsets].T for batch in batches]
    )
    return np.asarray(features)
