"""The rules of docs/spec/surface.md, a point at a time, and other ways to measure a mesh."""

import math

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree


def match_contour(points, ring, corners):
    """points: (n, 2). Returns (96, 2)."""
    ring = list(ring)
    after_first = ring[ring.index(corners[0]) :] + ring[: ring.index(corners[0])]
    if after_first.index(corners[1]) > after_first.index(corners[3]):
        ring.reverse()
    contour = []
    for start, end in zip(corners, [*corners[1:], corners[0]], strict=True):
        side = [start]
        while side[-1] != end:
            side.append(ring[(ring.index(side[-1]) + 1) % len(ring)])
        spline = CubicSpline(range(len(side)), [points[i] for i in side], bc_type="natural")
        curve = [spline(k / 8) for k in range(8 * (len(side) - 1) + 1)]
        lengths = [math.dist(curve[k], curve[k + 1]) for k in range(len(curve) - 1)]
        for step in range(24):
            left, k = sum(lengths) * step / 24, 0
            while left > lengths[k]:
                left, k = left - lengths[k], k + 1
            contour.append(curve[k] + (curve[k + 1] - curve[k]) * left / lengths[k])
    return np.array(contour)


def krige(sites, displacements, points, reach, nugget):
    def covariance(p, q):
        r = math.dist(p, q) / reach
        return (1 + r) * math.exp(-r)

    system = np.array([[covariance(p, q) for q in sites] for p in sites]) + nugget * np.eye(len(sites))
    # Kriging as it is usually written: weights for each point, not one set of coefficients for all.
    weights = np.linalg.solve(system, [[covariance(point, site) for point in points] for site in sites])
    return np.array([sum(w * d for w, d in zip(column, displacements, strict=True)) for column in weights.T])


def warp(points, source, target, nugget):
    reach = 0.25 * math.sqrt(sum(math.dist(p, source.mean(axis=0)) ** 2 for p in source) / len(source))
    for step in range(6):
        points = points + krige(
            source + (target - source) * step / 6, (target - source) / 6, points, reach, nugget
        )
    return points


def reach_of_ray(angle, starts, ends):
    """How far from the origin the ray last crosses a segment."""
    farthest = 0
    for start, end in zip(starts, ends, strict=True):
        system = np.column_stack([(math.cos(angle), math.sin(angle)), start - end])
        if abs(np.linalg.det(system)) > 1e-12:
            distance, share = np.linalg.solve(system, start)
            if 0 <= share <= 1:
                farthest = max(farthest, distance)
    return farthest


def shadow_edge(lateral, triangles, pixel=0.04):
    """Points on the edge of the shadow of (v, 2) vertices' triangles, found by painting them."""
    from PIL import Image, ImageDraw
    from skimage.measure import find_contours

    origin = lateral.min(axis=0) - 3 * pixel
    corners = np.round((lateral - origin) / pixel).astype(int)
    image = Image.new("1", tuple(corners.max(axis=0) + 4))
    pen = ImageDraw.Draw(image)
    for triangle in corners[triangles].reshape(-1, 6).tolist():
        pen.polygon(triangle, fill=1)
    return max(find_contours(np.asarray(image), 0.5), key=len)[:, ::-1] * pixel + origin


def distances_to_curve(points, curve):
    """From (m, 2) points to a closed (k, 2) polyline."""
    shares = np.linspace(0, 1, 1 + 8000 // len(curve))[:, None, None]
    dense = curve + shares * (np.roll(curve, -1, axis=0) - curve)
    return KDTree(dense.reshape(-1, 2)).query(points)[0]
