"""Reconstruction in 3-D. Points in the lateral plane travel as (x, z)."""

from spinefit.arrays import Bools, Floats, to_complex
from spinefit.conformance.operation import EXACT, SINGLE, Area, Plain
from spinefit.geometry import polygons
from spinefit.layout import Layout, Vertebra
from spinefit.surface import deformation, scene, silhouette, steadiness, template
from spinefit.surface.mesh import Mesh

AREA = Area("surface", "otrf")
KRIGED = 1e-7  # neighbouring sites make the covariance ill-conditioned


@AREA.operation("ours", float32=SINGLE)
def outline_contour(points: Floats, vertebra: Vertebra) -> Plain:
    return {"contour": silhouette.outline_contour(to_complex(points), vertebra)}


@AREA.operation("ours", EXACT)
def outline_crosses(polygon: Floats) -> Plain:
    return {"crosses": polygons.crosses_itself(to_complex(polygon))}


@AREA.operation("ours", EXACT, rounds_reals=True)
def polygon_corners(polygon: Floats) -> Plain:
    return {"corners": polygons.find_corners(to_complex(polygon))}


@AREA.operation("ours")
def body_silhouette(mesh: Mesh) -> Plain:
    return {"silhouette": silhouette.body_silhouette(mesh)}


@AREA.operation("ours")
def prepare_template(mesh: Mesh) -> Plain:
    prepared = template.prepare_template(mesh)
    return {
        "centre": mesh.vertices[0] - prepared.mesh.vertices[0],
        "n_triangles": len(prepared.mesh.triangles),
        "contour": prepared.contour,
    }


@AREA.operation("Section 3.3", float32=SINGLE)
def align_mesh(mesh: Mesh, source: Floats, target: Floats) -> Plain:
    aligned = deformation.align(template.Template(mesh, to_complex(source)), to_complex(target)).mesh
    return {"lateral": aligned.lateral, "y": aligned.vertices[:, 1]}


@AREA.operation("ours", KRIGED)
def krige(sites: Floats, displacements: Floats, points: Floats, reach: float, nugget: float) -> Plain:
    sites_z, moves_z, points_z = map(to_complex, (sites, displacements, points))
    return {"moves": deformation.krige(sites_z, moves_z, points_z, reach, nugget)}


@AREA.operation("ours", KRIGED)
def deform_mesh(mesh: Mesh, source: Floats, target: Floats) -> Plain:
    deformed = deformation.deform(template.Template(mesh, to_complex(source)), to_complex(target))
    return {"vertices": deformed.mesh.vertices}


@AREA.operation("Section 3.3 and Table 1", KRIGED)
def track_surfaces(
    points: Floats,
    layout: Layout,
    shown: Bools,
    mesh: Mesh,
    source: Floats,
    spacing_mm: float | None,
    solid: bool,
) -> Plain:
    templates = dict.fromkeys(layout.names, template.Template(mesh, to_complex(source)))
    stems = [str(frame) for frame in range(len(points))]
    built = scene.build_scene(points, stems, layout, shown, templates, spacing_mm, solid)
    score = steadiness.surface_steadiness(built)
    return {
        "faces_left": built.faces_left,
        "vertices": [[v.placed(i).vertices for i in range(len(v.frames))] for v in built.vertebrae],
        "rmse": score.raw,
        "shape_rmse": score.rigid_removed,
    }
