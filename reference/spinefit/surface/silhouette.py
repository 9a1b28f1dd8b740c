"""A mesh's lateral silhouette, and the contours by which that is matched to an outline.

A contour has equal steps from corner to corner. It runs from the upper anterior corner backwards along the
upper endplate, and so on round the body. Point k of one contour corresponds to point k of any other.
"""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Complexes, Floats, Ints, to_complex, to_points
from spinefit.errors import InputError
from spinefit.geometry.polygons import cross, crosses_itself, find_corners, signed_area, split_sides
from spinefit.geometry.splines import sample_spline
from spinefit.layout import Vertebra
from spinefit.surface.mesh import Mesh, edge_keys

RAYS = 256
OVERHANG = 0.25  # of the body's depth; anything further beyond its walls is not part of the body
DIRECTIONS = np.exp(2j * np.pi * np.arange(RAYS) / RAYS)
POINTS_PER_SIDE = 24
STEPS_PER_SEGMENT = 8  # of the polyline that stands for the spline when lengths are measured


def midline_loops(mesh: Mesh) -> list[Complexes]:
    """The closed curves in which the plane y = 0 cuts a closed mesh, as x + iz (SURFACE-SECTION)."""
    y, edges = mesh.vertices[:, 1], mesh.edges
    left = y[edges] > 0
    # One edge of a cut triangle crosses to the left. Another crosses back, and is shared with the next.
    leftward, rightward = edges[left[..., 1] > left[..., 0]], edges[left[..., 1] < left[..., 0]]
    following = np.empty(len(leftward), np.intp)
    following[np.argsort(edge_keys(rightward[:, ::-1]))] = np.argsort(edge_keys(leftward))
    (y0, y1), (start, end) = y[leftward].T, mesh.lateral[leftward].T
    cuts = start + (end - start) * y0 / (y0 - y1)

    loops, unvisited = [], dict(enumerate(following.tolist()))
    while unvisited:
        loop = [next(iter(unvisited))]
        while (step := unvisited.pop(loop[-1])) != loop[0]:
            loop.append(step)
        loops.append(cuts[loop])
    return loops


def reach_of_rays(starts: Complexes, ends: Complexes) -> Floats:
    """(RAYS,): how far from the origin each ray last crosses one of these segments; 0 if it meets none."""
    anticlockwise = cross(starts, ends) > 0
    starts, ends = np.where(anticlockwise, starts, ends), np.where(anticlockwise, ends, starts)
    # A segment meets only the few rays between its ends, so only those pairs are listed.
    first, past = (np.ceil(np.angle(z) * RAYS / (2 * np.pi)).astype(np.intp) for z in (starts, ends))
    counts = np.where(cross(starts, ends) > 1e-12 * np.abs(starts * ends), (past - first) % RAYS, 0)
    segment = np.repeat(np.arange(len(starts)), counts)
    ray = (np.arange(len(segment)) + (first + counts - counts.cumsum())[segment]) % RAYS
    reach = np.zeros(RAYS)
    np.maximum.at(reach, ray, cross(starts, ends)[segment] / cross(DIRECTIONS[ray], (ends - starts)[segment]))
    return reach


def body_silhouette(mesh: Mesh) -> Complexes:
    """(RAYS,) points, anticlockwise, as x + iz. The mesh is closed, with its midline at y = 0.

    The canal separates the body from the arch in the midline, so the body is the largest loop there
    (SURFACE-SECTION). A body alone gives its whole shadow (SURFACE-SILHOUETTE). In a whole vertebra the
    pedicles hide the posterior wall, which is therefore taken from that loop (SURFACE-ARCH).
    """
    loop = max(midline_loops(mesh), key=lambda loop: abs(float(signed_area(loop))), default=None)
    if loop is None:
        raise InputError("the mesh has no vertebral body in its midline")
    centre = complex(loop.real.min() + loop.real.max(), loop.imag.min() + loop.imag.max()) / 2
    loop, lateral, overhang = loop - centre, mesh.lateral - centre, OVERHANG * np.ptp(loop.real)
    if lateral.real.max() > loop.real.max() + overhang:
        raise InputError("the vertebral body is not at the front of the mesh; say which axis points forwards")
    section, edges = reach_of_rays(loop, np.roll(loop, -1)), mesh.edges.reshape(-1, 2)
    edges = edges[edges[:, 0] < edges[:, 1]]
    midline = np.asarray(section * DIRECTIONS, complex)
    _, top, bottom, _ = find_corners(midline)
    wall_top, wall_bottom = midline[[top, bottom]]
    in_front = cross(wall_bottom - wall_top, lateral - wall_top) / abs(wall_bottom - wall_top)
    if in_front.min() > -overhang:  # a body alone
        return np.asarray(centre + reach_of_rays(*lateral[edges].T) * DIRECTIONS)
    reach = reach_of_rays(*lateral[edges[(in_front[edges] > 0).all(axis=1)]].T)
    reach[np.arange(top, top + (bottom - top) % RAYS) % RAYS] = 0
    return np.asarray(centre + np.maximum(reach, section) * DIRECTIONS)


def match_contour(points: Complexes, sides: Sequence[Ints]) -> Complexes:
    """Equal steps along each side's own open spline, so that corners stay sharp (SURFACE-CONTOUR)."""
    contour = []
    for side in sides:
        curve = to_complex(sample_spline(to_points(points[side]), STEPS_PER_SEGMENT, closed=False))
        along = np.concatenate([[0], np.abs(np.diff(curve)).cumsum()])
        contour.append(np.interp(along[-1] * np.arange(POINTS_PER_SIDE) / POINTS_PER_SIDE, along, curve))
    return np.concatenate(contour)


def outline_contour(points: Complexes, vertebra: Vertebra) -> Complexes:
    """The contour of one vertebra of (n,) points. Raises InputError unless it bounds a region.

    Implements SURFACE-CONTOUR and SURFACE-CROSSING.
    """
    contour = match_contour(points, split_sides(vertebra.outline, vertebra.corners))
    if crosses_itself(points[list(vertebra.outline)]):
        raise InputError("the outline crosses itself")
    if abs(signed_area(contour)) <= 1e-3 * contour.var() + 1e-9:
        raise InputError("the outline encloses no area")
    return contour
