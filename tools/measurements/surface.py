"""Reconstruction, with the built-in shape and with real meshes."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from spinefit.arrays import to_complex, to_points
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.meshes import find_meshes, read_template, to_patient_axes
from spinefit.geometry.polygons import cross
from spinefit.geometry.splines import distance_to_polyline, sample_spline
from spinefit.layout import Vertebra
from spinefit.surface.deformation import align, deform
from spinefit.surface.generic import generic_body
from spinefit.surface.mesh import Mesh, triangle_normals
from spinefit.surface.silhouette import body_silhouette, outline_contour
from spinefit.surface.template import prepare_template
from tools.measurements.running import Setup, Tables, read_rows

LEVELS = ("L1", "L2", "L3", "L4", "L5")
OUTLINE = Vertebra("body", tuple(range(32)), (0, 8), (24, 16))  # as in lumbar_mri


def measure(setup: Setup) -> Tables:
    meshes = setup.data / "meshes"
    real = {
        level: read_template(path, to_patient_axes())[0]
        for level, path in find_meshes(meshes, LEVELS).items()
    }
    shapes = {
        "built-in shape": {level: prepare_template(generic_body(level)) for level in LEVELS},
        "real meshes": real,
    }
    return {
        "silhouette against outline": {
            name: fit_to_outlines(setup.data, templates) for name, templates in shapes.items()
        },
        "distance to the true body, mm": {
            f"{generic} to {true}": recover(real[generic], real[true])
            for generic, true in pairwise(LEVELS[: 2 if setup.tiny else None])
        },
    }


def fit_to_outlines(data: Path, templates: dict) -> dict:
    """Each level's generic shape, deformed to that level's outline in each test image."""
    fits = []
    for row in read_rows(data / "lumbar_mri/test.csv"):
        points = read_pts(data / "lumbar_mri" / row["points"]) * float(row["spacing_mm"])
        for level, outline in zip(LEVELS, -to_complex(points).reshape(5, 32), strict=True):  # they face left
            contour = outline_contour(outline, OUTLINE)
            aligned = align(templates[level], contour)
            fits.append((aligned.mesh, deform(aligned, contour).mesh, outline))
    return summarise(fits)


def summarise(fits: list) -> dict:
    """Of (aligned mesh, deformed mesh, outline): the silhouette, found afresh, against the closed spline."""
    errors = [
        distance_to_polyline(to_points(body_silhouette(mesh)), sample_spline(to_points(outline), 8)).mean()
        for _, mesh, outline in fits
    ]
    turned = [np.vecdot(triangle_normals(aligned), triangle_normals(mesh)) < 0 for aligned, mesh, _ in fits]
    return {
        "mean error, mm": float(np.mean(errors)),
        "worst mesh, mm": float(np.max(errors)),
        "flipped triangles": int(sum(map(np.count_nonzero, turned))),
        "open meshes": sum(not as_trimesh(mesh).is_volume for _, mesh, _ in fits),
    }


def recover(generic, true) -> dict:
    """Mean distance between the bodies, both ways, given 32 points of the true body's lateral outline."""
    contour = outline_contour(true.contour[::3], OUTLINE)
    aligned = align(generic, contour)
    top, bottom = contour[[24, 48]]
    scores = {}
    for name, mesh in (("aligned", aligned.mesh), ("deformed", deform(aligned, contour).mesh)):
        distances = np.concatenate(
            [distance_to_mesh(mesh.vertices, true.mesh), distance_to_mesh(true.mesh.vertices, mesh)]
        )
        in_body = cross(bottom - top, np.concatenate([mesh.lateral, true.mesh.lateral]) - top) > 0
        scores[name] = float(distances[in_body].mean())
    return scores


def distance_to_mesh(points: np.ndarray, mesh: Mesh, candidates: int = 8) -> np.ndarray:
    triangles = mesh.vertices[mesh.triangles]
    _, near = KDTree(triangles.mean(axis=1)).query(points, candidates)
    repeated = points.repeat(candidates, axis=0)
    nearest = trimesh.triangles.closest_point(triangles[near.ravel()], repeated)
    return np.linalg.norm(nearest - repeated, axis=1).reshape(-1, candidates).min(axis=1)


def as_trimesh(mesh: Mesh) -> trimesh.Trimesh:
    return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
