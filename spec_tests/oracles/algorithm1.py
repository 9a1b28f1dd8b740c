"""docs/spec/algorithm1.md, a point at a time. An accumulator is a dict from pixel to votes."""

from spec_tests.oracles.geometry import apply, inverse, nearest_pixel
from spec_tests.oracles.shape import fit_shape, instance, limited


def quality(accumulators, points):
    return sum(votes.get(nearest_pixel(x), 0) for votes, x in zip(accumulators, points, strict=True))


def peak(votes, x, radius):
    """The peak, and whether the point is found."""
    squared = {y: (y - x).real ** 2 + (y - x).imag ** 2 for y in votes}
    disc = [y for y in votes if squared[y] < radius**2]
    most = max((votes[y] for y in disc), default=0)
    if most == 0:
        return x, False
    tied = [y for y in disc if votes[y] >= (1 - 1e-9) * most]
    least = min(squared[y] for y in tied)
    return min((y for y in tied if squared[y] <= least + 1e-9), key=lambda y: (y.imag, y.real)), True


def start(model, points):
    pose, b = fit_shape(model, points)
    return pose, instance(model, limited(model, b))


def update(model, peaks, r_t):
    pose, modelled = start(model, peaks)
    points = []
    for x, y in zip(modelled, apply(inverse(pose), peaks), strict=True):
        residual = y - x
        if abs(residual) > r_t:
            residual *= r_t / abs(residual)
        points.append(x + residual)
    return apply(pose, points)


def match(model, accumulators, points, stage):
    radius, found = stage.d_search, [True] * len(points)
    while radius >= stage.r_t:
        peaks = [peak(votes, x, radius) for votes, x in zip(accumulators, points, strict=True)]
        points, found = zip(*peaks, strict=True)
        if stage.shape_constraint:
            points = update(model, points, stage.r_t)
        radius *= stage.k_r
    return list(points), list(found)
