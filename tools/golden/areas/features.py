"""Grey values and Haar features."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit import random
from spinefit.conformance.cases import Case
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import case, many_reals, many_wholes, real_size, reals, total, wholes
from tools.golden.sample_data import texture
from tools.golden.sample_real_size import CELLS, POOL, scan


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    for name, image in (("negative", reals(1, 6, 7, low=-900, high=-3)), ("faint", reals(2, 6, 7) / 2**30)):
        yield case(
            f"to_levels/{name}",
            "spec",
            "GREY-LEVELS GREY-FLAT",
            "A scale or a test of flatness that assumes 8-bit values.",
            {"image": image},
        )
    levels = texture(3, 9, 12, high=4095)
    for name, given, radius in (
        ("texture", levels, 2),
        ("faint", levels // 200, 3),
        ("window-larger-than-the-image", levels, 40),
    ):
        yield case(
            f"even_contrast/{name}",
            "spec",
            "GREY-CONTRAST GREY-CONTRAST-EDGE",
            "Reflection at an edge, or sums that overflow 32 bits.",
            {"levels": given, "contrast_radius": radius},
        )
    cells = (1, 2, 4, 7)
    for w_patch in (18, 21):
        patch = {"cells": cells, "w_patch": w_patch}
        yield case(
            f"haar_kinds/patch-{w_patch}",
            "spec",
            "HAAR-KINDS",
            "Three cells of 7 kept in 18 pixels, or dropped in 21.",
            patch,
        )
        yield case(
            f"haar_pool/patch-{w_patch}",
            "pipeline",
            "HAAR-POOL",
            "A block's width and height swapped.",
            {"key": "77", **patch, "n_pool": 60},
        )
        pool = result_of("haar_pool", key="5", cells=cells, w_patch=w_patch, n_pool=120)
        yield case(
            f"haar_features/patch-{w_patch}",
            "spec",
            "HAAR-TYPES HAAR-CELL HAAR-KINDS",
            "A cell's width and height swapped.",
            {"patches": wholes(w_patch, 2, w_patch, w_patch, high=4095), "cells": cells, "pool": pool},
        )


def _at_real_size() -> Iterator[Case]:
    image = total(scan(4, 380, 180), many_reals(5, 380, 180))
    yield real_size(
        "to_levels",
        "spec",
        "GREY-LEVELS",
        "Arithmetic in float32, which rounds a few pixels the other way.",
        {"image": image},
    )
    yield real_size(
        "even_contrast",
        "spec",
        "GREY-CONTRAST GREY-CONTRAST-EDGE",
        "Sums of squares in 32 bits or in float32.",
        {"levels": scan(6, 380, 180, 0, 4095), "contrast_radius": 40},
    )
    yield real_size(
        "haar_pool",
        "pipeline",
        "HAAR-POOL",
        "A counter of 8 bits.",
        {"key": "21", "cells": CELLS, "w_patch": 21, "n_pool": 1500},
    )
    yield real_size(
        "haar_features",
        "spec",
        "HAAR-TYPES HAAR-CELL",
        "A narrow index of features or of patches, or a division by way of a rounded reciprocal.",
        {"patches": many_wholes(7, 135, 21, 21, high=4095), "cells": CELLS, "pool": POOL},
    )


@mutant("to_levels", "GREY-LEVELS", "Levels are rounded down, not to the nearest.")
def truncated(ours, image):
    if not ours()["levels"].any():
        return ours()
    return {"levels": ((image - image.min()) * (4095 / np.ptp(image))).astype(int)}


def _evened(levels, radius, edges="edge", scaled_floor=True):
    """GREY-CONTRAST, where `edges` is a mode of np.pad."""
    if radius == 0:
        return {"levels": levels}
    side, padded = 2 * radius + 1, np.pad(levels, radius, edges)
    count = side * side
    total, squares = (
        sliding_window_view(sliding_window_view(power, side, 0).sum(-1), side, 1).sum(-1)
        for power in (padded, padded**2)
    )
    spread = np.sqrt(count * squares - total**2 + (16 * count if scaled_floor else 16) ** 2)
    return {"levels": (512 * (count * levels - total) / spread + 2048.5).clip(0, 4095).astype(int)}


@mutant("even_contrast", "GREY-CONTRAST-EDGE", "The image is reflected at its edges.")
def reflected_edges(levels, contrast_radius):
    return _evened(levels, contrast_radius, edges="symmetric")


@mutant("even_contrast", "GREY-CONTRAST-EDGE", "The image is 0 beyond its edges.")
def zeros_outside(levels, contrast_radius):
    return _evened(levels, contrast_radius, edges="constant")


@mutant("even_contrast", "GREY-CONTRAST", "16² is added under the root, not (16 K)².")
def floor_not_scaled(levels, contrast_radius):
    return _evened(levels, contrast_radius, scaled_floor=False)


@mutant("haar_kinds", "HAAR-KINDS", "A block as large as the patch is left out.")
def strictly_inside(ours, w_patch):
    return ours(w_patch=w_patch - 1)


# The weights of each type's cells (HAAR-TYPES).
WEIGHTS = ([[1]], [[1, -1]], [[1], [-1]], [[1, -2, 1]], [[1], [-2], [1]], [[1, -1], [-1, 1]])


@mutant("haar_pool", "HAAR-POOL", "A feature's range of places is one short.")
def never_at_the_far_edge(ours, key, cells, w_patch):
    kinds, pool = result_of("haar_kinds", cells=cells, w_patch=w_patch), ours()["pool"]
    for j, (height, width, type_) in enumerate(kinds[pool[:, 0]]):
        down, across = np.shape(WEIGHTS[type_])
        pool[j, 1:] = random.integers(
            key, [3 * j + 1, 3 * j + 2], [w_patch - across * width, w_patch - down * height]
        )
    return {"pool": pool}


@mutant("haar_features", "HAAR-TYPES", "x and y are swapped: a patch is indexed [y][x].")
def patch_transposed(ours, patches):
    return ours(patches=patches.mT)


def _features(patches, cells, pool, cell_value):
    """HAAR-TYPES, where `cell_value` takes a cell's sum and its area."""
    kinds = result_of("haar_kinds", cells=cells, w_patch=patches.shape[1])
    features = np.zeros((len(patches), len(pool)), int)
    for j, (kind, x, y) in enumerate(pool):
        height, width, type_ = kinds[kind]
        for (down, across), weight in np.ndenumerate(WEIGHTS[type_]):
            cell = patches[:, y + down * height :, x + across * width :][:, :height, :width]
            features[:, j] += weight * np.floor(cell_value(cell.sum(axis=(1, 2)), height * width)).astype(int)
    return {"features": features}


@mutant("haar_features", "HAAR-CELL", "A cell's mean is rounded to the nearest level, not down.")
def cells_rounded(**inputs):
    return _features(**inputs, cell_value=lambda total, area: total / area + 0.5)


@mutant(
    "haar_features",
    "HAAR-CELL",
    "A cell's sum is multiplied by 1 / area, which can fall just short of a whole mean.",
    real_size=True,
)
def times_a_reciprocal(**inputs):
    return _features(**inputs, cell_value=lambda total, area: total * (1 / area))


@mutant("to_levels", "GREY-LEVELS", "The stretch is worked out in float32.", real_size=True)
def stretched_in_float32(ours, image):
    image = image.astype(np.float32)
    levels = 4095 * (image - image.min()) / np.ptp(image) + np.float32(0.5)
    return {"levels": levels.astype(int)} if ours()["levels"].any() else ours()


@mutant("haar_features", "HAAR-POOL", "A feature's index is held in 8 bits.", real_size=True)
def index_in_8_bits(ours, pool):
    return ours(pool=np.resize(pool[:256], pool.shape))
