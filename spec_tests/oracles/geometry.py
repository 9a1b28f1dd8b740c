"""docs/spec/geometry.md, a pixel at a time.

A point is complex, a pose is (factor, shift), and an image is a list of rows.
"""

import math


def as_complex(points):
    return [complex(x, y) for x, y in points]


def as_pairs(points):
    return [[z.real, z.imag] for z in points]


def nearest(value):
    return math.floor(value + 0.5)


def nearest_pixel(z):
    return complex(nearest(z.real), nearest(z.imag))


def clip(value, low, high):
    return min(max(value, low), high)


def average(values):
    return sum(values) / len(values)


def apply(pose, points):
    return [pose[0] * z + pose[1] for z in points]


def inverse(pose):
    return 1 / pose[0], -pose[1] / pose[0]


def compose(second, first):
    return second[0] * first[0], second[0] * first[1] + second[1]


def fit(source, target, rigid=False):
    u0, v0 = average(source), average(target)
    c = sum((u - u0).conjugate() * (v - v0) for u, v in zip(source, target, strict=True))
    factor = 1 if c == 0 else c / (abs(c) if rigid else sum(abs(u - u0) ** 2 for u in source))
    return factor, v0 - factor * u0


def bilinear(image, x, y):
    x, y = clip(x, 0, len(image[0]) - 1), clip(y, 0, len(image) - 1)
    total = 0
    for j in {math.floor(y), math.ceil(y)}:
        for i in {math.floor(x), math.ceil(x)}:
            total += (1 - abs(x - i)) * (1 - abs(y - j)) * image[j][i]
    return total


def coverage(centre, side, length):
    """Along one axis: each pixel under the square, and its share of it."""
    side = min(side, length)
    low = clip(centre - side / 2, -0.5, length - 0.5 - side)
    pixels = range(max(math.floor(low), 0), min(math.ceil(low + side) + 1, length))
    return [(i, max(min(i + 0.5, low + side) - max(i - 0.5, low), 0) / side) for i in pixels]


def square(image, x, y, side):
    across, down = coverage(x, side, len(image[0])), coverage(y, side, len(image))
    return sum(width * height * image[j][i] for i, width in across for j, height in down)


def resample(image, pose, rows, columns, corner=0, unwarp=None):
    def shown(pixel):
        z, scale = apply(pose, [corner + pixel])[0], abs(pose[0])
        z = unwarp(z) if unwarp else z
        return square(image, z.real, z.imag, scale) if scale > 1 else bilinear(image, z.real, z.imag)

    return [[shown(complex(i, j)) for i in range(columns)] for j in range(rows)]
