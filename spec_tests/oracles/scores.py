"""docs/spec/scores.md, loop by loop."""

import numpy as np
from scipy.interpolate import CubicSpline


def distance_to_closed_spline(point, knots):
    count = len(knots)
    spline = CubicSpline(range(count + 1), [*knots, knots[0]], bc_type="periodic")
    corners = spline(np.arange(16 * count + 1) / 16) @ (1, 1j)
    distances = []
    for start, end in zip(corners[:-1].tolist(), corners[1:].tolist(), strict=True):
        offset, step = complex(*point) - start, end - start
        along = min(max((offset / step).real, 0), 1) if step else 0
        distances.append(abs(offset - along * step))
    return min(distances)


def area_under_cdf(errors, end):
    """Add up the rectangles between one error and the next."""
    edges = [min(error, end) for error in sorted(errors)] + [end]
    return sum((edges[i + 1] - edges[i]) * (i + 1) / len(errors) for i in range(len(errors))) / end
