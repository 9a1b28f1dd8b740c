"""docs/spec/voting.md, a vote at a time. An accumulator is a dict from pixel to votes."""

import math

from spec_tests.oracles.features import features_at
from spec_tests.oracles.forest import walk
from spec_tests.oracles.geometry import nearest_pixel


def square_about(centre, radius):
    return [centre + complex(x, y) for y in range(-radius, radius + 1) for x in range(-radius, radius + 1)]


def gaussian(target, covariance, cells):
    xx, xy, yy = covariance
    density = {}
    for cell in square_about(nearest_pixel(target), math.ceil(3 * math.sqrt(max(xx, yy)))):
        if cell in cells:
            x, y = (cell - target).real, (cell - target).imag
            density[cell] = math.exp(-0.5 * (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy))
    total = sum(density.values())
    return {cell: value / total for cell, value in density.items()}


def vote(patch, leaf, style, cells):
    if style == "gaussian":
        return gaussian(patch - complex(*leaf.mean), leaf.covariance, cells)
    xx, xy, yy = leaf.covariance
    cell = patch - complex(round(leaf.mean[0]), round(leaf.mean[1]))  # Python rounds halves to even
    return {cell: 1 if style == "unit" else (xx * yy - xy * xy) ** -0.5}


def accumulate(trees, pool, levels, centre, place, stage):
    votes = dict.fromkeys(square_about(centre, stage.d_search + stage.d_max + 1), 0)
    for offset in square_about(0, stage.d_search):
        if offset.real % stage.step == offset.imag % stage.step == 0:
            values = features_at(levels, place + offset, pool, stage)
            for tree in trees:
                for cell, weight in vote(centre + offset, walk(tree, values), stage.voting, votes).items():
                    votes[cell] += weight
    return votes
