"""Mean vertebral bodies along a few clicks: where a reader starts when there is no model."""

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, known, to_complex, to_points
from spinefit.editing.renaming import corner_positions, resample_outline
from spinefit.layout import Facing, Layout, Vertebra
from spinefit.phantom.body import body_layout, body_outline
from spinefit.surface.generic import body_size

STEP = 1.28  # from one vertebra's centre to the next, in heights of a body
HEIGHTS = (0.98, 0.94, 1.03)  # anterior, middle and posterior, as shares of the body's height
CONTOUR_POINTS = 60
UPSIDE_DOWN = np.radians(120)  # from straight down
BEND_MM = 60  # the length over which a spine's curve changes
STRAY = 0.05  # the variance of a centre about that curve, over that of the curve about a straight line
ALIKE = 2.0  # over how many levels vertebrae differ from their mean shapes in much the same way
OWN_VARIANCE = 0.5  # of a vertebra's own difference, over that which it shares with its neighbours


def place_mean_shapes(
    layout: Layout, centres: Floats, facing: Facing, pixels_per_mm: float, drawn: Floats | None = None
) -> Floats:
    """(n, 2) points for every level from the first centre to the last, along a curve through the centres.

    centres: (vertebrae, 2), NaN where unknown. pixels_per_mm: gives the size if there is only one centre.
    drawn: (n, 2) outlines that are right already, whose size, tilt and proportions the mean shapes take on.
    """
    points = np.full((layout.n_points, 2), np.nan)
    depths, _, heights = np.transpose([body_size(name) for name in layout.names])
    places, poses = _along_the_spine(centres, known(centres), heights, pixels_per_mm)
    bodies = [_mean_body(*each) for each in zip(layout.vertebrae, depths, heights, strict=True)]
    bodies = bodies if facing == "left" else [-body.conj() for body in bodies]
    if drawn is not None:
        bodies = _like_the_drawn(layout, bodies, poses, drawn)
    for level in np.flatnonzero(np.isfinite(places)).tolist():
        points[layout.indices([level])] = to_points(places[level] + poses[level] * bodies[level])
    return points


def nearest_level(layout: Layout, points: Floats, click: Floats) -> int:
    """The level that a click is on: an outlined one, or else the one that the outlines lead to expect there.

    points: (n, 2), with at least one vertebra.
    """
    centres, present = to_complex(layout.centres(points)), layout.present(points)
    if layout.is_spine:
        corners = to_complex(points)[[vertebra.corners for vertebra in layout.vertebrae]]
        steps = STEP * (corners[:, 2:] - corners[:, :2]).mean(axis=1)
        levels, outlined = np.arange(len(centres)), np.flatnonzero(present)
        closest = outlined[np.abs(levels[:, None] - outlined).argmin(axis=1)]
        centres = centres[closest] + (levels - closest) * steps[closest]
    return int(np.abs(centres - to_complex(click)).argmin())


def is_upside_down(centres: Floats) -> bool:
    """Whether (vertebrae, 2) centres run up the image. A spine that lies on its side does not."""
    given = to_complex(centres[known(centres)])
    return len(given) > 1 and bool(abs(np.angle((given[-1] - given[0]) / 1j)) > UPSIDE_DOWN)


def _along_the_spine(
    centres: Floats, given: Bools, heights: Floats, pixels_per_mm: float
) -> tuple[Complexes, Complexes]:
    """Each level's centre, and the factor that takes an upright body in mm to it. NaN beyond the ends."""
    places, poses = np.full((2, len(centres)), np.nan, complex)
    clicked = np.flatnonzero(given)
    if len(clicked) == 1:
        places[clicked], poses[clicked] = to_complex(centres[clicked]), pixels_per_mm
        return places, poses
    between = slice(clicked[0], clicked[-1] + 1)
    down_mm = STEP * (heights.cumsum() - heights / 2)
    known_mm, known_places = down_mm[clicked], to_complex(centres[clicked])
    chord = np.interp(down_mm, known_mm[[0, -1]], known_places[[0, -1]])
    # The bend is the mean of a Gaussian process. Unlike a spline, it does not swing wide of a stray centre.
    covariance = np.exp(-(((down_mm[:, None] - known_mm) / BEND_MM) ** 2) / 2)
    among_clicks = covariance[clicked] + STRAY * np.eye(len(clicked))
    curve = chord + covariance @ np.linalg.solve(among_clicks, known_places - chord[clicked])
    poses[between] = np.gradient(curve[between], down_mm[between]) / 1j
    places[between] = (curve + np.interp(down_mm, known_mm, known_places - curve[clicked]))[between]
    return places, poses


def _like_the_drawn(
    layout: Layout, bodies: list[Complexes], poses: Complexes, drawn: Floats
) -> list[Complexes]:
    """The bodies, turned and stretched as the drawn vertebrae are, and most like the nearest of those.

    The changes are linear maps, which cannot pass on a wedge or a biconcavity.
    """
    examples = np.flatnonzero(layout.present(drawn) & (np.abs(poses) > 0))
    changes = np.zeros((len(examples), 2), complex)
    for row, level in enumerate(examples):
        body, outline = bodies[level], to_complex(drawn[list(layout.vertebrae[level].outline)])
        terms = np.column_stack([body, body.conj(), np.ones(len(body))])
        changes[row] = np.linalg.lstsq(terms, outline / poses[level] - body)[0][:2]
    # The mean of a Gaussian process along the spine, with a part that all levels share.
    covariance = 1 + np.exp(-(((np.arange(len(bodies))[:, None] - examples) / ALIKE) ** 2) / 2)
    maps = covariance @ np.linalg.solve(covariance[examples] + OWN_VARIANCE * np.eye(len(examples)), changes)
    return [z + turn * z + stretch * z.conj() for z, (turn, stretch) in zip(bodies, maps, strict=True)]


def _mean_body(vertebra: Vertebra, depth: float, height: float) -> Complexes:
    """The vertebra's points about the origin, facing left."""
    (dense,) = body_layout([""], [CONTOUR_POINTS]).vertebrae
    contour = body_outline(depth, [height * share for share in HEIGHTS], CONTOUR_POINTS)
    return resample_outline(to_complex(contour), corner_positions(dense), vertebra)
