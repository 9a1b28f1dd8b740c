"""How far a fitted outline lies from the true one (Bromiley et al., Section 3)."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats
from spinefit.geometry.splines import distance_to_polyline, sample_spline
from spinefit.layout import Layout

STEPS_PER_SEGMENT = 16  # of the polyline that stands in for the spline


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


def point_to_curve(points: Floats, truth: Floats, closed: bool = True) -> Floats:
    """The distance from each of (..., m, 2) points to the spline through (..., n, 2) true ones: (..., m)."""
    return distance_to_polyline(points, sample_spline(truth, STEPS_PER_SEGMENT, closed))


def vertebra_errors(points: Floats, truth: Floats, layout: Layout) -> Floats:
    """Each vertebra's mean error in pixels: (..., n, 2) to (..., vertebrae), NaN where either is absent.

    Point-to-curve, but point-to-point for four corners and for no layout, which define no curve.
    """
    errors = []
    for vertebra in layout.vertebrae:
        outline = list(vertebra.outline)
        distance = point_to_curve if layout.is_spine and len(outline) > 4 else point_to_point
        errors.append(distance(points[..., outline, :], truth[..., outline, :]).mean(axis=-1))
    return np.stack(errors, axis=-1)


def choose_unit(layout: Layout, spacings_mm: Floats | None) -> Unit:
    """Millimetres if every image has a spacing; else a share of the vertebra's height; else pixels."""
    if spacings_mm is not None and np.isfinite(spacings_mm).all():
        return MILLIMETRES
    return PERCENT_OF_HEIGHT if layout.is_spine else PIXELS


def case_errors(
    points: Floats, truth: Floats, layout: Layout, spacings_mm: Floats | None
) -> tuple[Floats, Unit]:
    """Errors as `evaluate` reports them. A case is a vertebra or, with no layout, a point.

    points, truth: (images, n, 2). spacings_mm: (images,), NaN where unknown. Returns (images, cases).
    """
    if layout.is_spine:  # an image at a time, which keeps the tables of distances in cache
        errors = np.array([vertebra_errors(*pair, layout) for pair in zip(points, truth, strict=True)])
    else:
        errors = point_to_point(points, truth)
    unit = choose_unit(layout, spacings_mm)
    if unit == MILLIMETRES:
        return errors * np.asarray(spacings_mm)[:, None], unit
    if unit == PERCENT_OF_HEIGHT:
        heights = np.stack([vertebra.heights(truth).mean(axis=-1) for vertebra in layout.vertebrae], axis=-1)
        return 100 * errors / np.where(heights > 0, heights, np.nan), unit
    return errors, unit
