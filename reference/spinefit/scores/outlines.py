"""How far a fitted outline lies from the true one (Bromiley et al., Section 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arguments import checked_numbers, checked_points, checked_type
from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.geometry.splines import distance_to_polyline, sample_spline
from spinefit.layout import Layout

STEPS_PER_SEGMENT = 16  # of the polyline that stands in for the spline
DISTANCES_AT_ONCE = 250_000  # from points to its segments; so many stay in the cache


@dataclass(frozen=True)
class Unit:
    """A unit of error, with the error above which a fit has failed."""

    name: str
    limit: float


MILLIMETRES = Unit("mm", 2)
PERCENT_OF_HEIGHT = Unit("% height", 15)
PIXELS = Unit("px", 8)


def point_to_point(points: Floats, truth: Floats) -> Floats:
    """The distance from each of (..., n, 2) points to its true place: (..., n)."""
    return np.asarray(np.linalg.norm(points - truth, axis=-1))


def point_to_curve(points: ArrayLike, truth: ArrayLike, closed: bool = True) -> Floats:
    """The distance from each point to the spline through the true points (SCORE-CURVE, SCORE-POLYLINE).

    points: (..., m, 2). truth: (..., n, 2), in order along the curve, with leading axes that broadcast.
    closed: whether the curve returns from the last true point to the first.
    Returns (..., m), with NaN where the point or any true point is absent.

    >>> point_to_curve([[5, 3]], truth=[[0, 0], [10, 0], [20, 0]], closed=False).round(6).tolist()
    [3.0]
    """
    points, truth = checked_points(points, (..., "m")), checked_points(truth, (..., "n"), "truth")
    if truth.shape[-2] < 2:
        raise InputError(f"a curve needs two true points or more, not {truth.shape[-2]}")
    try:
        np.broadcast_shapes(points.shape[:-2], truth.shape[:-2])
    except ValueError:
        raise InputError(
            f"points {points.shape} and truth {truth.shape} differ in their leading axes"
        ) from None
    return _distance_to_spline(points, truth, closed)


def _distance_to_spline(points: Floats, truth: Floats, closed: bool = True) -> Floats:
    return distance_to_polyline(points, sample_spline(truth, STEPS_PER_SEGMENT, closed))


def vertebra_errors(points: Floats, truth: Floats, layout: Layout) -> Floats:
    """Each vertebra's mean error in pixels: (..., n, 2) to (..., vertebrae), NaN where either is absent.

    It is point-to-curve (SCORE-VERTEBRA), but point-to-point for four corners and for no layout, which
    define no curve (SCORE-CORNERS).
    """
    errors = []
    for vertebra in layout.vertebrae:
        outline = list(vertebra.outline)
        distance = _distance_to_spline if layout.is_spine and len(outline) > 4 else point_to_point
        errors.append(distance(points[..., outline, :], truth[..., outline, :]).mean(axis=-1))
    return np.stack(errors, axis=-1)


def choose_unit(layout: Layout, spacings_mm: Floats | None) -> Unit:
    """Millimetres if every image has a spacing, else a share of the height, else pixels (SCORE-UNIT)."""
    if spacings_mm is not None and (spacings_mm > 0).all():
        return MILLIMETRES
    return PERCENT_OF_HEIGHT if layout.is_spine else PIXELS


def case_errors(
    points: ArrayLike, truth: ArrayLike, layout: Layout, spacings_mm: ArrayLike | None
) -> tuple[Floats, Unit]:
    """Errors as `evaluate` reports them. A case is a vertebra or, with no layout, a point (SCORE-CASE).

    points, truth: (images, n, 2), NaN for an absent vertebra.
    spacings_mm: (images,) pixel sizes, with NaN or 0 where unknown; or None.
    Returns the errors, (images, cases) with NaN where either outline is absent, and their unit.

    >>> from spinefit import Layout
    >>> errors, unit = case_errors([[[3, 4], [9, 9]]], [[[0, 0], [9, 9]]], Layout.single_object(2), [0.5])
    >>> errors.tolist(), unit.name
    ([[2.5, 0.0]], 'mm')
    """
    points = checked_points(points, ("images", checked_type(layout, Layout, "layout").n_points))
    truth = checked_points(truth, points.shape[:-1], "truth")
    spacings = None if spacings_mm is None else checked_numbers(spacings_mm, (len(points),), "spacings_mm")
    if spacings is not None and (spacings < 0).any():
        raise InputError("spacings_mm must be positive, or else 0 or NaN if unknown")
    if layout.is_spine:
        longest = max(len(vertebra.outline) for vertebra in layout.vertebrae)
        parts = 1 + len(points) * longest**2 * STEPS_PER_SEGMENT // DISTANCES_AT_ONCE
        pairs = zip(np.array_split(points, parts), np.array_split(truth, parts), strict=True)
        errors = np.concatenate([vertebra_errors(*pair, layout) for pair in pairs])
    else:
        errors = point_to_point(points, truth)
    unit = choose_unit(layout, spacings)
    if unit == MILLIMETRES:
        return errors * np.asarray(spacings)[:, None], unit
    if unit == PERCENT_OF_HEIGHT:
        heights = np.stack([vertebra.heights(truth).mean(axis=-1) for vertebra in layout.vertebrae], axis=-1)
        return 100 * errors / np.where(heights > 0, heights, np.nan), unit
    return errors, unit
