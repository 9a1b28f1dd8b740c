"""Reconstruction in 3-D. Points in the lateral plane travel as (x, z)."""

from spinefit.arrays import Bools, Complexes, Floats
from spinefit.conformance.operation import DOUBLE, EXACT, Area, Plain
from spinefit.geometry import polygons
from spinefit.layout import Layout
from spinefit.surface import deformation, scene, silhouette, steadiness, template
from spinefit.surface.mesh import Mesh

AREA = Area("surface", "otrf")
KRIGED = 1e-7  # neighbouring sites make the covariance ill-conditioned


AREA.add("outline_contour(points, vertebra) -> contour", silhouette.outline_contour, "ours")
AREA.add("outline_crosses(polygon) -> crosses", polygons.crosses_itself, "ours", EXACT)
AREA.add("polygon_corners(polygon) -> corners", polygons.find_corners, "ours", EXACT, rounds_reals=True)
AREA.add("body_silhouette(mesh) -> silhouette", silhouette.body_silhouette, "ours", DOUBLE)


@AREA.operation("ours", DOUBLE)
def prepare_template(mesh: Mesh) -> Plain:
    prepared = template.prepare_template(mesh)
    centre = mesh.vertices[0] - prepared.mesh.vertices[0]
    return {"centre": centre, "n_triangles": len(prepared.mesh.triangles), "contour": prepared.contour}


@AREA.operation("Section 3.3")
def align_mesh(mesh: Mesh, source: Complexes, target: Complexes) -> Plain:
    aligned = deformation.align(template.Template(mesh, source), target).mesh
    return {"lateral": aligned.lateral, "y": aligned.vertices[:, 1]}


AREA.add("krige(sites, displacements, points, reach, nugget) -> moves", deformation.krige, "ours", KRIGED)


@AREA.operation("ours", KRIGED)
def deform_mesh(mesh: Mesh, source: Complexes, target: Complexes) -> Plain:
    return {"vertices": deformation.deform(template.Template(mesh, source), target).mesh.vertices}


@AREA.operation("Section 3.3 and Table 1", KRIGED)
def track_surfaces(
    points: Floats,
    layout: Layout,
    shown: Bools,
    mesh: Mesh,
    source: Complexes,
    spacing_mm: float | None,
    solid: bool,
) -> Plain:
    templates = dict.fromkeys(layout.names, template.Template(mesh, source))
    stems = [str(frame) for frame in range(len(points))]
    built = scene.build_scene(points, stems, layout, shown, templates, spacing_mm, solid)
    score = steadiness.surface_steadiness(built)
    return {
        "faces_left": built.faces_left,
        "vertices": [[v.placed(i).vertices for i in range(len(v.frames))] for v in built.vertebrae],
        "rmse": score.raw,
        "shape_rmse": score.rigid_removed,
    }
