"""Soft-edged shapes and noise. X-ray densities add, so each shape is added to a float canvas in place."""

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arrays import Floats
from spinefit.geometry.splines import sample_spline
from spinefit.random import normal

Slices = tuple[slice, slice]


def soft_step(distance: Floats, blur: float) -> Floats:
    """0 well below zero, 1/2 at zero and 1 well above."""
    return np.asarray(0.5 + 0.5 * np.tanh(distance / blur))


def window_around(shape: tuple[int, ...], points: Floats, margin: float) -> tuple[Slices, Floats, Floats]:
    """The pixels within `margin` of the points' box: their slices, x as a row and y as a column."""
    left, top = np.floor(points.min(axis=0) - margin).clip(0, shape[::-1]).astype(int)
    right, bottom = np.ceil(points.max(axis=0) + margin + 1).clip(0, shape[::-1]).astype(int)
    x, y = np.arange(left, right, dtype=np.float32), np.arange(top, bottom, dtype=np.float32)[:, None]
    return (slice(top, bottom), slice(left, right)), x, y


def depth_inside(polygon: Floats, x: Floats, y: Floats) -> Floats:
    """Each pixel's distance to the edge of a polygon that ends where it starts: positive inside.

    x is a row and y a column. Segments come first, so that each step works on whole rows of pixels.
    """
    corner_x, corner_y = polygon.astype(np.float32).T[..., None, None]
    step_x, step_y = np.diff(corner_x, axis=0), np.diff(corner_y, axis=0)
    to_x, to_y = x - corner_x[:-1], y - corner_y[:-1]
    length_squared = np.maximum(step_x**2 + step_y**2, 1e-12)
    along = (to_x * (step_x / length_squared) + to_y * (step_y / length_squared)).clip(0, 1)
    distance = np.sqrt(((to_x - along * step_x) ** 2 + (to_y - along * step_y) ** 2).min(axis=0))
    straddles = (corner_y[:-1] > y) != (corner_y[1:] > y)
    crossings = straddles & (to_x < to_y * step_x / np.where(step_y == 0, 1, step_y))
    return np.asarray(np.where(np.logical_xor.reduce(crossings, axis=0), distance, -distance))


def paint_bone(canvas: Floats, outline: Floats, density: float, cortex: float, blur: float) -> None:
    """Fill the closed spline through (n, 2) points, with a rim just inside it that is denser by `cortex`."""
    window, x, y = window_around(canvas.shape, outline, 4 * blur)
    depth = depth_inside(sample_spline(outline, 2), x, y)
    canvas[window] += soft_step(depth, blur) * (density + cortex * soft_step(2 * blur - depth, blur))


def paint_rod(
    canvas: Floats, ends: Floats, radius: float, density: float, blur: float, bow: float = 0
) -> None:
    """A rod with round ends between (2, 2) points. Its middle bows sideways by `bow` times its length."""
    (start_x, start_y), (step_x, step_y) = ends[0].tolist(), (ends[1] - ends[0]).tolist()
    length = max(float(np.hypot(step_x, step_y)), 1e-6)
    window, x, y = window_around(canvas.shape, ends, radius + 3 * blur + abs(bow) * length)
    along = ((x - start_x) * step_x + (y - start_y) * step_y) / length**2
    across = ((y - start_y) * step_x - (x - start_x) * step_y) / length
    t = along.clip(0, 1)
    distance = np.sqrt(((along - t) * length) ** 2 + (across - 4 * bow * length * t * (1 - t)) ** 2)
    canvas[window] += density * soft_step(radius - distance, blur)


def white_noise(key: ArrayLike, shape: tuple[int, ...]) -> Floats:
    return normal(key, np.arange(np.prod(shape))).reshape(shape)


def smooth_noise(key: ArrayLike, shape: tuple[int, ...], grain: float) -> Floats:
    """Noise of variance 1 with blobs about `grain` pixels wide: Gaussian bumps of random height on a grid."""

    def bumps(length: int) -> Floats:
        offsets = np.arange(length)[:, None] / grain - np.arange(-1, length / grain + 2)
        weights = np.exp(-np.minimum(offsets**2, 50))
        return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True))

    down, across = bumps(shape[0]), bumps(shape[1])
    return np.asarray(down @ white_noise(key, (down.shape[1], across.shape[1])) @ across.T)
