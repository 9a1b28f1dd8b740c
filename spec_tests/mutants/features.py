import numpy as np

from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.clm import grey_levels, haar

MUTANTS = [
    edited(
        "truncated",
        "to_levels",
        "GREY-LEVELS",
        "Levels are rounded down, not to the nearest.",
        grey_levels.to_levels,
        " + HALF",
        "",
    ),
    edited(
        "reflected-edges",
        "even_contrast",
        "GREY-CONTRAST-EDGE",
        "The image is reflected at its edges.",
        grey_levels.even_contrast,
        '"edge"',
        '"symmetric"',
    ),
    edited(
        "zeros-outside",
        "even_contrast",
        "GREY-CONTRAST-EDGE",
        "The image is 0 beyond its edges.",
        grey_levels.even_contrast,
        '"edge"',
        '"constant"',
    ),
    edited(
        "floor-not-scaled",
        "even_contrast",
        "GREY-CONTRAST",
        "16² is added under the root, not (16 K)².",
        grey_levels.even_contrast,
        "count * LEAST_DEVIATION",
        "LEAST_DEVIATION",
    ),
    with_inputs(
        "strictly-inside",
        "haar_kinds",
        "HAAR-KINDS",
        "A block as large as the patch is left out.",
        lambda given: {"w_patch": given["w_patch"] - 1},
    ),
    edited(
        "never-at-the-far-edge",
        "haar_pool",
        "HAAR-POOL",
        "A feature's range of places is one short.",
        haar.draw_pool,
        "w_patch + 1 -",
        "w_patch -",
    ),
    with_inputs(
        "patch-transposed",
        "haar_features",
        "HAAR-TYPES",
        "x and y are swapped: a patch is indexed [y][x].",
        lambda given: {"patches": np.transpose(given["patches"], (0, 2, 1))},
    ),
    edited(
        "cells-rounded",
        "haar_features",
        "HAAR-CELL",
        "A cell's mean is rounded to the nearest level, not down.",
        haar.response_maps,
        "- strips[:-width])",
        "- strips[:-width] + width * height // 2)",
    ),
]
