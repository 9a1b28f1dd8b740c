"""A generic mesh, made ready to be deformed: checked, centred, fine enough, and with its body's contour."""

from dataclasses import dataclass

import numpy as np

from spinefit.arguments import checked_type
from spinefit.arrays import Complexes, Floats
from spinefit.errors import InputError
from spinefit.geometry.polygons import find_corners, split_sides
from spinefit.surface.mesh import Mesh, closed_outwards, edge_lengths, subdivide, triangle_normals
from spinefit.surface.silhouette import RAYS, body_silhouette, match_contour

EDGES_PER_PERIMETER = 48  # coarser triangles cannot follow an outline
SYMMETRY_MARGIN = 0.15  # the axes are wrong if a mesh is this much more symmetric in x or z than in y
MOST_TRIANGLES_TO_SUBDIVIDE = 50_000


@dataclass(frozen=True)
class Template:
    """A mesh with its midline at y = 0, and the contour of its body as x + iz."""

    mesh: Mesh
    contour: Complexes


def prepare_template(mesh: Mesh) -> Template:
    """Centre a mesh, find its contour (SURFACE-TEMPLATE), and refine a coarse one (SURFACE-SUBDIVIDE).

    Raises InputError for a mesh that is empty, open or plainly not in the patient's axes.
    """
    mesh = closed_outwards(checked_type(mesh, Mesh, "the mesh"))
    centres, areas = _centres_and_areas(mesh)
    mesh = Mesh(mesh.vertices - np.average(centres, axis=0, weights=areas), mesh.triangles)
    contour = _body_contour(mesh)
    wanted = np.abs(contour - np.roll(contour, 1)).sum() / EDGES_PER_PERIMETER
    coarse = mesh
    while len(mesh.triangles) < MOST_TRIANGLES_TO_SUBDIVIDE and _typical_edge(mesh) > wanted:
        mesh = subdivide(mesh)
    symmetry = mirror_symmetry(mesh)
    if symmetry[1] < symmetry.max() - SYMMETRY_MARGIN:
        raise InputError("the mesh's left and right are unlike; say which axes point forwards and up")
    return Template(mesh, contour if mesh is coarse else _body_contour(mesh))


def mirror_symmetry(mesh: Mesh) -> Floats:
    """(3,): the share of a centred mesh's area that its mirror images in x, y and z cover, roughly."""
    centres, areas = _centres_and_areas(mesh)
    extents = np.abs(centres).max(axis=0)
    grid, _ = np.histogramdd(centres, 5, [(-end, end) for end in extents], weights=areas / areas.sum())
    return np.array([np.minimum(grid, np.flip(grid, axis)).sum() for axis in range(3)])


def _centres_and_areas(mesh: Mesh) -> tuple[Floats, Floats]:
    return mesh.vertices[mesh.triangles].mean(axis=1), np.linalg.norm(triangle_normals(mesh), axis=1) / 2


def _body_contour(mesh: Mesh) -> Complexes:
    """The silhouette's contour, from the corners of SURFACE-CORNERS."""
    silhouette = body_silhouette(mesh)
    return match_contour(silhouette, split_sides(range(RAYS), find_corners(silhouette).tolist()))


def _typical_edge(mesh: Mesh) -> float:
    """Weighted by length, so that a few long edges among many short ones count."""
    lengths = edge_lengths(mesh)
    return float(np.average(lengths, weights=lengths))
