"""The user's own generic vertebrae: a folder of <level>.obj, .stl or .ply.

A mesh is closed first, since segmentation leaves specks, crowded edges, mixed winding and small holes.
"""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.errors import InputError, MissingExtraError, prefix_errors
from spinefit.files.limits import MAX_MESH_BYTES, check_limit
from spinefit.files.text import folded, refusing
from spinefit.surface.mesh import Mesh, triangle_normals
from spinefit.surface.template import Template, prepare_template

if TYPE_CHECKING:
    from trimesh import Trimesh

# As shares of the surface's area:
SPECK = 0.002  # a loose piece that is smaller is no part of the vertebra
LARGEST_HOLE, ALL_HOLES = 0.05, 0.25  # filling more would invent anatomy

SUFFIXES = (".obj", ".stl", ".ply")
MM_PER_UNIT = {"mm": 1, "cm": 10, "m": 1000}
AXES = {
    sign + name: int(f"{sign}1") * axis for sign in "+-" for name, axis in zip("xyz", np.eye(3), strict=True)
}


def to_patient_axes(forward: str = "x", up: str = "z", unit: str = "mm") -> Floats:
    """The (3, 3) matrix that takes a file's coordinates to mm forwards, to the left and up."""
    front, top = (AXES.get(axis.lower().rjust(2, "+")) for axis in (forward, up))
    if front is None or top is None or front @ top:
        raise InputError(
            f"forward and up must be two different axes, such as x and -y, not {forward} and {up}"
        )
    if unit not in MM_PER_UNIT:
        raise InputError(f"the meshes' unit must be one of {', '.join(MM_PER_UNIT)}, not {unit}")
    return np.asarray(MM_PER_UNIT[unit] * np.array([front, np.cross(top, front), top]))


def find_meshes(folder: Path, levels: Iterable[str]) -> dict[str, Path]:
    """Each level's file, in any letter case."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of meshes")
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    found = {level: [path for path in files if folded(path.stem) == folded(level)] for level in levels}
    if missing := [level for level, paths in found.items() if not paths]:
        raise InputError(f"{folder}: no mesh for {', '.join(missing)}; add {missing[0]}.obj, .stl or .ply")
    for level, paths in found.items():
        if len(paths) > 1:
            raise InputError(
                f"{folder}: {' and '.join(path.name for path in paths)} are each for {level}; keep one"
            )
    return {level: paths[0] for level, paths in found.items()}


def read_template(path: Path, axes: Floats) -> tuple[Template, list[str]]:
    """The mesh ready to deform, and what was repaired in it. axes: from `to_patient_axes`."""
    check_limit(path, path.stat().st_size, MAX_MESH_BYTES, "bytes")
    with prefix_errors(path):
        mesh, repairs = _repaired(_read_mesh(path))
        return prepare_template(Mesh(mesh.vertices @ axes.T, mesh.triangles)), repairs


def _read_mesh(path: Path) -> "Trimesh":
    try:
        import trimesh
    except ImportError as error:
        raise MissingExtraError("Reading meshes", "mesh") from error
    kind, content = path.suffix.lower()[1:], path.read_bytes()
    if not content.strip():
        raise InputError("the mesh is empty: the file holds nothing")
    # From memory, so that no material or texture file is opened. An OBJ's comments may be in any encoding.
    stream = io.StringIO(content.decode("utf-8-sig", "replace")) if kind == "obj" else io.BytesIO(content)
    with refusing(f"cut off, or not a mesh in the {kind.upper()} format"):
        loaded = trimesh.load_mesh(stream, kind, process=False, skip_materials=True)
        finite = np.isfinite(loaded.vertices).all()
        if finite:  # STL repeats every vertex, and OBJ those with several normals
            loaded.merge_vertices(merge_tex=True, merge_norm=True)
    if not finite:
        raise InputError("the mesh has a vertex that is not a finite number")
    triangles = np.reshape(loaded.faces, (-1, 3))
    collapsed = (triangles == np.roll(triangles, 1, axis=1)).any(axis=1)
    if collapsed.all():
        raise InputError("the mesh is empty: it has no triangles")
    return trimesh.Trimesh(loaded.vertices, triangles[~collapsed], process=False)


def _repaired(mesh: "Trimesh") -> tuple[Mesh, list[str]]:
    """A closed mesh whose triangles all wind alike, and a phrase for each kind of repair. Alters `mesh`."""
    n_triangles = len(mesh.faces)
    mesh.update_faces(mesh.unique_faces())
    # Which two triangles belong together at a crowded edge cannot be told, so all go, and leave a hole.
    uses = np.bincount(mesh.edges_unique_inverse)
    mesh.update_faces((uses[mesh.faces_unique_edges] <= 2).all(axis=1))
    pieces = _components(mesh.face_adjacency, len(mesh.faces))
    mesh.update_faces(np.bincount(pieces, mesh.area_faces)[pieces] >= SPECK * mesh.area)
    if not len(mesh.faces):
        raise InputError("the mesh is open: its triangles do not join into a surface")
    mesh.remove_unreferenced_vertices()
    backwards = _wound_backwards(mesh)
    mesh.faces = np.where(backwards[:, None], mesh.faces[:, ::-1], mesh.faces)
    closed, n_holes = _filled(mesh)
    counts = {
        "stray or crowded triangles removed": n_triangles - len(mesh.faces),
        "triangles turned over": min(backwards.sum(), (~backwards).sum()),
        "holes filled": n_holes,
    }
    return closed, [f"{what}: {count}" for what, count in counts.items() if count]


def _components(links: Ints, count: int) -> Ints:
    from trimesh.graph import connected_component_labels

    return np.asarray(connected_component_labels(links, count))  # type: ignore[no-untyped-call]


def _wound_backwards(mesh: "Trimesh") -> Bools:
    """Which triangles to turn over so that all face outwards. trimesh's own `fix_normals` loops in Python."""
    pairs, count = mesh.face_adjacency, len(mesh.faces)
    # Two neighbours wind alike if they run along their shared edge in opposite directions.
    corners, (start, end) = mesh.faces[pairs], mesh.face_adjacency_edges.T[..., None, None]
    forwards = ((corners == start) & (np.roll(corners, -1, axis=-1) == end)).any(axis=-1)
    # Triangle t has the sides 2t and 2t + 1. Linking neighbours' sides gives each piece two sheets.
    links = 2 * pairs + np.outer(forwards[:, 0] == forwards[:, 1], [0, 1])
    sheets = _components(np.concatenate([links, links ^ 1]), 2 * count).reshape(count, 2)
    backwards, pieces = sheets[:, 0] > sheets[:, 1], sheets.min(axis=1)
    centres = mesh.triangles_center
    middles = np.stack([np.bincount(pieces, axis)[pieces] for axis in centres.T], 1)
    volumes = np.vecdot(centres - middles / np.bincount(pieces)[pieces, None], mesh.triangles_cross)
    return np.asarray(backwards ^ (np.bincount(pieces, np.where(backwards, -volumes, volumes))[pieces] < 0))


def _filled(mesh: "Trimesh") -> tuple[Mesh, int]:
    """Each hole closed by a fan about its middle. trimesh's `fill_holes` leaves holes that touch open."""
    rim = mesh.edges[np.bincount(mesh.edges_unique_inverse)[mesh.edges_unique_inverse] == 1]
    vertices, triangles = np.array(mesh.vertices, float), np.array(mesh.faces, np.intp)
    if not len(rim):
        return Mesh(vertices, triangles), 0
    _, holes, sizes = np.unique(
        _components(rim, len(vertices))[rim[:, 0]], return_inverse=True, return_counts=True
    )
    middles = np.stack([np.bincount(holes, axis) / sizes for axis in vertices[rim[:, 0]].T], 1)
    fans = Mesh(np.concatenate([vertices, middles]), np.column_stack([rim[:, ::-1], len(vertices) + holes]))
    shares = np.bincount(holes, np.linalg.norm(triangle_normals(fans), axis=1)) / 2 / (mesh.area or 1)
    if shares.max() > LARGEST_HOLE or shares.sum() > ALL_HOLES:
        raise InputError(
            f"the mesh is open: its holes are {shares.sum():.0%} as large as its surface, which is too much "
            "to fill unseen; close them in a mesh editor"
        )
    return Mesh(fans.vertices, np.concatenate([triangles, fans.triangles])), len(sizes)
