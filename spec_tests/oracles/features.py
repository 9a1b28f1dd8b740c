"""docs/spec/features.md, a pixel at a time and with no integral image."""

import math

from spec_tests.oracles.generator import integer
from spec_tests.oracles.geometry import clip

WEIGHTS = ([[1]], [[1, -1]], [[1], [-1]], [[1, -2, 1]], [[1], [-2], [1]], [[1, -1], [-1, 1]])


def grey_values(values):
    low, high = min(map(min, values)), max(map(max, values))
    if high - low <= 1e-7 * max(abs(low), abs(high)):
        return [[0] * len(row) for row in values]
    return [[math.floor(4095 * (v - low) / (high - low) + 0.5 + 1e-6) for v in row] for row in values]


def fine_detail(levels, radius):
    """POSTERIOR-DETAIL. Two sums over squares weigh a pixel by a triangle along each axis."""
    rows, columns, side = len(levels), len(levels[0]), 2 * radius + 1
    span = range(1 - side, side)

    def detail(x, y):
        total = sum(
            (side - abs(i)) * (side - abs(j)) * levels[clip(y + j, 0, rows - 1)][clip(x + i, 0, columns - 1)]
            for j in span
            for i in span
        )
        return levels[y][x] - total // side**4

    details = [[detail(x, y) for x in range(columns)] for y in range(rows)]
    knee = 2 * sum(abs(d) for row in details for d in row) // (rows * columns) + 1
    return [[2048 + 2047 * d // (abs(d) + knee) for d in row] for row in details] if radius else levels


def even_contrast(levels, radius):
    rows, columns, span = len(levels), len(levels[0]), range(-radius, radius + 1)

    def evened(x, y):
        near = [levels[clip(y + j, 0, rows - 1)][clip(x + i, 0, columns - 1)] for j in span for i in span]
        k, a, b = len(near), sum(near), sum(g * g for g in near)
        value = 512 * (k * levels[y][x] - a) / math.sqrt(k * b - a * a + (16 * k) ** 2)
        return clip(math.floor(value + 2048.5), 0, 4095)

    return [[evened(x, y) for x in range(columns)] for y in range(rows)] if radius else levels


def block(kind):
    height, width, form = kind
    return width * len(WEIGHTS[form][0]), height * len(WEIGHTS[form])


def kinds(cells, w_patch):
    every = [(height, width, form) for height in cells for width in cells for form in range(6)]
    return [kind for kind in every if max(block(kind)) <= w_patch]


def pool(key, stage):
    choices, features = kinds(stage.cells, stage.w_patch), []
    for j in range(stage.n_pool):
        kind = integer(key, 3 * j, len(choices))
        width, height = block(choices[kind])
        x = integer(key, 3 * j + 1, stage.w_patch + 1 - width)
        y = integer(key, 3 * j + 2, stage.w_patch + 1 - height)
        features.append([kind, x, y])
    return features


def haar(patch, kind, x, y):
    (height, width, form), value = kind, 0
    for down, weights in enumerate(WEIGHTS[form]):
        for across, weight in enumerate(weights):
            left, top = x + across * width, y + down * height
            cell = [patch[top + j][left + i] for j in range(height) for i in range(width)]
            value += weight * (sum(cell) // len(cell))
    return value


def features_at(levels, pixel, features, stage):
    left, top = int(pixel.real) - stage.w_patch // 2, int(pixel.imag) - stage.w_patch // 2
    assert left >= 0 and top >= 0
    choices = kinds(stage.cells, stage.w_patch)
    return [haar(levels, choices[kind], left + x, top + y) for kind, x, y in features]
