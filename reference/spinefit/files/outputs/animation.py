"""A scene as binary glTF: metres, y up, and the patient facing the way that the frames show."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinefit.arrays import Bools, Floats
from spinefit.errors import MissingExtraError
from spinefit.files.outputs.writing import atomic_file
from spinefit.surface.mesh import Mesh, vertex_normals
from spinefit.surface.scene import MovingVertebra, Scene

try:
    import pygltflib as gltf
except ImportError as error:
    raise MissingExtraError("Writing an animation", "mesh") from error

METRES_A_MM = 1e-3
BONE = [0.80, 0.72, 0.58, 1]


def write_animation(path: Path, scene: Scene, fps: float, times: Floats, notes: Sequence[str] = ()) -> None:
    """A .glb with a node a vertebra, named by its level.

    times: of each frame, in seconds from 0. The usual rate `fps` and the notes go into the asset's extras.
    """
    document = gltf.GLTF2(
        asset=gltf.Asset(
            generator="spinefit", extras={"fps": fps, "spacing_mm": scene.spacing_mm, "notes": list(notes)}
        ),
        scene=0,
        scenes=[gltf.Scene(name="spine")],
        animations=[gltf.Animation(name="motion")],
        materials=[
            gltf.Material(
                name="bone",
                pbrMetallicRoughness=gltf.PbrMetallicRoughness(
                    baseColorFactor=BONE, metallicFactor=0, roughnessFactor=0.7
                ),
            )
        ],
    )
    document.set_binary_blob(bytearray())
    for vertebra in scene.vertebrae:
        document.scenes[0].nodes.append(_add_vertebra(document, scene, vertebra, times))
    document.buffers.append(gltf.Buffer(byteLength=len(document.binary_blob())))
    with atomic_file(path) as file:
        file.writelines(document.save_to_bytes())


def is_animation(path: Path) -> bool:
    """Whether we wrote this .glb, by the JSON at its start. A program that saves it again names itself."""
    with path.open("rb") as file:
        header = file.read(20)
        json_bytes = int.from_bytes(header[12:16], "little") if header[:4] == b"glTF" else 0
        return b'"generator":"spinefit"' in file.read(json_bytes)


def _add_vertebra(document: gltf.GLTF2, scene: Scene, vertebra: MovingVertebra, times: Floats) -> int:
    """A solid vertebra's node has the mesh. Any other has a child a frame, shown during that frame alone."""
    clip = np.arange(len(scene.stems))
    node = _append(document.nodes, gltf.Node(name=vertebra.name))
    triangles = _add_accessor(document, vertebra.mesh.triangles.reshape(-1, 1), gltf.ELEMENT_ARRAY_BUFFER)
    if vertebra.views is None:
        document.nodes[node].mesh = _add_mesh(document, scene, vertebra.name, vertebra.mesh, triangles)
    else:
        for frame, view in zip(vertebra.frames, vertebra.views, strict=True):
            name = f"{vertebra.name} {scene.stems[frame]}"
            mesh = _add_mesh(document, scene, name, vertebra.mesh.with_lateral(view), triangles)
            child = _append(document.nodes, gltf.Node(name=name, mesh=mesh))
            document.nodes[node].children.append(child)
            _show_during(document, child, clip == frame, times)
    _show_during(document, node, np.isin(clip, vertebra.frames), times)

    # Every frame has a key. Hidden ones lie between their neighbours', so that nothing leaps as it appears.
    shifts = np.interp(times, times[vertebra.frames], vertebra.shifts)
    halves = np.interp(times, times[vertebra.frames], np.unwrap(np.angle(vertebra.turns))) / 2
    places = scene.as_filmed(np.stack([shifts.real, np.zeros(len(clip)), shifts.imag], 1)) * METRES_A_MM
    axis = scene.as_filmed(np.array([0.0, -1, 0]))  # about which x turns towards z
    quaternions = np.column_stack([np.outer(np.sin(halves), axis), np.cos(halves)])
    _add_keys(document, node, "translation", times, places, gltf.ANIM_LINEAR)
    _add_keys(document, node, "rotation", times, quaternions, gltf.ANIM_LINEAR)
    return node


def _show_during(document: gltf.GLTF2, node: int, shown: Bools, times: Floats) -> None:
    """glTF hides a node by a scale of 0. That changes midway between frames, where rounding cannot matter."""
    if not shown.all():
        changes = np.flatnonzero(np.diff(shown, prepend=~shown[0]))
        scales = np.outer(shown[changes], np.ones(3))
        midway = (times[(changes - 1).clip(0)] + times[changes]) / 2
        _add_keys(document, node, "scale", midway, scales, gltf.ANIM_STEP)


def _add_keys(
    document: gltf.GLTF2, node: int, path: str, times: Floats, values: Floats, between: str
) -> None:
    setattr(document.nodes[node], path, values[0].tolist())  # for viewers that do not animate
    animation = document.animations[0]
    sampler = gltf.AnimationSampler(
        input=_add_accessor(document, times[:, None]),
        output=_add_accessor(document, values),
        interpolation=between,
    )
    target = gltf.AnimationChannelTarget(node=node, path=path)
    animation.channels.append(
        gltf.AnimationChannel(sampler=_append(animation.samplers, sampler), target=target)
    )


def _add_mesh(document: gltf.GLTF2, scene: Scene, name: str, mesh: Mesh, triangles: int) -> int:
    attributes = gltf.Attributes(
        POSITION=_add_accessor(document, scene.as_filmed(mesh.vertices) * METRES_A_MM, gltf.ARRAY_BUFFER),
        NORMAL=_add_accessor(document, scene.as_filmed(vertex_normals(mesh)), gltf.ARRAY_BUFFER),
    )
    primitive = gltf.Primitive(attributes=attributes, indices=triangles, material=0)
    return _append(document.meshes, gltf.Mesh(name=name, primitives=[primitive]))


def _add_accessor(document: gltf.GLTF2, rows: NDArray[Any], target: int | None = None) -> int:
    """Store (count, 1, 3 or 4) numbers. Both types take four bytes, so the buffer stays aligned."""
    indices = target == gltf.ELEMENT_ARRAY_BUFFER
    rows, blob = rows.astype("<u4" if indices else "<f4"), document.binary_blob()
    view = gltf.BufferView(buffer=0, byteOffset=len(blob), byteLength=rows.nbytes, target=target)
    blob += rows.tobytes()
    accessor = gltf.Accessor(
        bufferView=_append(document.bufferViews, view),
        componentType=gltf.UNSIGNED_INT if indices else gltf.FLOAT,
        count=len(rows),
        type={1: gltf.SCALAR, 3: gltf.VEC3, 4: gltf.VEC4}[rows.shape[1]],
        min=[column.min().item() for column in rows.T],
        max=[column.max().item() for column in rows.T],
    )
    return _append(document.accessors, accessor)


def _append(items: list[Any], item: Any) -> int:
    """glTF refers to everything by its index."""
    items.append(item)
    return len(items) - 1
