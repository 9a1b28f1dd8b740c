"""The curve through an outline: the interpolating C² cubic with uniform parameter."""

from math import prod

import numpy as np

from spinefit.arrays import Floats, Ints, to_complex


def second_derivatives(knots: Floats, closed: bool) -> Floats:
    """Solve m[i-1] + 4 m[i] + m[i+1] = 6 (p[i-1] - 2 p[i] + p[i+1]): periodic if closed, else natural.

    knots: (..., n, 2). The rules are SPLINE-CLOSED and SPLINE-OPEN.
    """
    identity = np.eye(knots.shape[-2])
    neighbours = np.roll(identity, 1, axis=0) + np.roll(identity, -1, axis=0)
    left, right = neighbours + 4 * identity, 6 * (neighbours - 2 * identity)
    if not closed:
        left[[0, -1]], right[[0, -1]] = identity[[0, -1]], 0
    return np.asarray(np.linalg.solve(left, right) @ knots)


def spline_points(knots: Floats, parameters: Floats, closed: bool = True) -> Floats:
    """The curve at (m,) parameters; knot i has the parameter i. knots: (..., n, 2). Returns (..., m, 2)."""
    count = knots.shape[-2]
    bends = second_derivatives(knots, closed)
    segment = np.floor(parameters).astype(np.intp)
    if not closed:
        segment = segment.clip(0, max(count - 2, 0))
    t = (parameters - segment)[:, None]
    start, end = segment % count, (segment + 1) % count
    straight = (1 - t) * knots[..., start, :] + t * knots[..., end, :]
    bent = (2 - t) * bends[..., start, :] + (1 + t) * bends[..., end, :]
    return np.asarray(straight - t * (1 - t) / 6 * bent)


def sample_spline(knots: Floats, per_segment: int, closed: bool = True) -> Floats:
    """The curve as a polyline with `per_segment` steps between knots (SPLINE-SAMPLE)."""
    segments = knots.shape[-2] - (not closed)
    return spline_points(knots, np.arange(segments * per_segment + 1) / per_segment, closed)


def distance_to_polyline(points: Floats, polyline: Floats) -> Floats:
    """The distance from each of (..., m, 2) points to a (..., k, 2) polyline (SPLINE-DISTANCE)."""
    batch = np.broadcast_shapes(points.shape[:-2], polyline.shape[:-2])
    points, polyline = (each - polyline[..., :1, :] + np.zeros((*batch, 1, 1)) for each in (points, polyline))
    points, polyline = (each.reshape(prod(batch), *each.shape[-2:]) for each in (points, polyline))
    curve, point, vertex = _near_vertices(points, polyline)
    corners, last = to_complex(polyline), polyline.shape[1] - 1
    starts = corners[curve, vertex]
    offsets = to_complex(points)[curve, point] - starts
    steps = corners[curve, np.clip([vertex - 1, vertex + 1], 0, last)] - starts
    along = (offsets * steps.conj()).real / np.maximum(np.abs(steps) ** 2, np.finfo(float).tiny)
    distances = np.full(points.shape[:-1], np.nan)
    np.fmin.at(distances, (curve, point), np.abs(offsets - along.clip(0, 1) * steps).min(axis=0))
    return distances.reshape(*batch, points.shape[1])


def _near_vertices(points: Floats, polylines: Floats) -> tuple[Ints, ...]:
    """The indices of curve, point and vertex for each vertex that may end the point's nearest segment.

    That segment is no farther than the nearest vertex, and one of its ends is within half its length of
    the point's foot. Pythagoras then bounds that end's distance.
    """
    # Squared distances less the point's own square, which one matrix product gives.
    terms = np.dstack([-2 * polylines, np.einsum("...i,...i", polylines, polylines)])
    squares = np.dstack([points, np.ones(points.shape[:-1])]) @ terms.mT
    longest = np.abs(np.diff(to_complex(polylines))).max(axis=-1)[:, None, None]
    near = squares <= squares.min(axis=-1, keepdims=True) + 0.26 * longest**2  # a quarter, with room to round
    return np.unravel_index(np.flatnonzero(near), near.shape)
