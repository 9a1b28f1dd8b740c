"""docs/spec/morphometry.md, loop by loop, for one image whose heights are all known."""

from statistics import fmean, quantiles


def height_losses(heights, normal_heights):
    relative = [
        [h / n for h, n in zip(*pair, strict=True)] for pair in zip(heights, normal_heights, strict=True)
    ]
    sizes = [fmean(own) for own in relative]
    expected = [quantiles(sizes, n=4, method="inclusive")[2]] * len(sizes)
    for _ in range(2):
        sound = [v for v, own in enumerate(relative) if min(own) > 0.85 * expected[v]]
        for v, own in enumerate(relative):
            values = [sizes[other] for other in sound if other != v]
            weights = [2.0 ** (1 - abs(other - v)) for other in sound if other != v]
            if not values or own[2] >= 0.85 * fmean(values, weights):
                values, weights = [*values, own[2]], [*weights, 0.5]
            expected[v] = fmean(values, weights)
    return [[1 - height / size for height in own] for own, size in zip(relative, expected, strict=True)]
