"""From a track's folder to an animation in 3-D."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from spinefit.arguments import checked_type, checks_arguments
from spinefit.arrays import Bools, short_repr
from spinefit.errors import InputError, prefix_errors
from spinefit.files.landmarks.tracks import TRACK_FILE, StoredTrack, read_track
from spinefit.files.limits import MAX_ANIMATED_VERTICES, check_limit
from spinefit.files.meshes import find_meshes, read_template, to_patient_axes
from spinefit.files.outputs.folders import reserve_file
from spinefit.files.outputs.ledger import starts_with_mark
from spinefit.files.outputs.writing import write_bytes
from spinefit.parallel import Progress, no_progress
from spinefit.surface.generic import generic_body
from spinefit.surface.scene import Scene, build_scene
from spinefit.surface.template import Template, prepare_template
from spinefit.tracking.track import Track

NOMINAL_FPS = 15.0


@dataclass(frozen=True)
class Reconstruction:
    """The files written, and the scene that they show. picture: None without the `plot` extra, and for
    a solid track, whose surfaces never differ.

    notes: what is nominal, hidden, left out or repaired, a sentence each.
    """

    animation: Path
    picture: Path | None
    scene: Scene
    fps: float
    notes: tuple[str, ...]

    __repr__ = short_repr


@checks_arguments
def reconstruct(
    track: Path | str,
    out: Path | str,
    meshes: Path | str | None = None,
    *,
    mesh_forward: str = "x",
    mesh_up: str = "z",
    mesh_unit: str = "mm",
    progress: Progress = no_progress,
) -> Reconstruction:
    """Write `out`, a .glb, and for ASM or Kalman a picture of surface differences beside it.

    track: the folder that `track` wrote.
    meshes: a folder of <level>.obj, .stl or .ply, to use in place of the built-in vertebral body.
    """
    from spinefit.files.outputs.animation import is_animation, write_animation  # needs the `mesh` extra

    track, out = Path(track), Path(out)
    if out.suffix.lower() != ".glb":
        raise InputError(f"{out}: the animation's name must end in .glb")
    axes, stored = to_patient_axes(mesh_forward, mesh_up, mesh_unit), read_track(track)
    source = track if track.is_file() else track / TRACK_FILE
    levels = np.array(stored.track.layout.names)[_shown(stored.track).any(axis=0)].tolist()
    mesh_files = {} if meshes is None else find_meshes(Path(meshes), levels)
    can_draw = not stored.track.solid and find_spec("matplotlib")
    picture = out.with_name(f"{out.stem}.differences.png") if can_draw else None
    inputs = [source, *mesh_files.values()]
    reserve_file(out, inputs, "our animation", is_animation)
    if picture:
        reserve_file(picture, inputs, "our picture", partial(starts_with_mark, mark=b"Matplotlib"))

    templates, repairs = {}, []
    for level, path in mesh_files.items():
        templates[level], done = read_template(path, axes)
        repairs += [f"{path.name} was repaired ({', '.join(done)})."] if done else []
    with prefix_errors(source):
        scene = reconstruct_track(stored, templates or None)
    progress("Reconstructing", 1, 3)
    fps, notes = stored.fps or NOMINAL_FPS, (*_notes(stored, scene), *repairs)
    times = np.array(stored.times) - stored.times[0] if stored.times else np.arange(len(stored.stems)) / fps
    write_animation(out, scene, fps, times, notes)
    progress("Reconstructing", 2, 3)
    if picture:
        from spinefit.report.surfaces import draw_surface_differences

        title = f"Surface differences between frames: {stored.track.method.upper()}"
        unit = "mm" if stored.spacing_mm else "nominal mm"
        write_bytes(picture, draw_surface_differences(scene, title, unit))
    progress("Reconstructing", 3, 3)
    return Reconstruction(out, picture, scene, fps, notes)


def reconstruct_track(stored: StoredTrack, templates: Mapping[str, Template] | None = None) -> Scene:
    """The scene alone, with no files.

    stored: a track with its frames' stems and its spacing, such as the `stored` that `track` returns.
    templates: each level's generic mesh, from `prepare_template`; by default, the built-in body at its size.
    """
    track = checked_type(checked_type(stored, StoredTrack, "stored").track, Track, "stored.track")
    if templates is None:
        templates = {level: prepare_template(generic_body(level)) for level in track.layout.names}
    if not isinstance(templates, Mapping) or not all(isinstance(t, Template) for t in templates.values()):
        raise InputError("templates must be a dict of a Template for each level, as `prepare_template` gives")
    if not track.solid:
        vertices = len(stored.stems) * sum(len(template.mesh.vertices) for template in templates.values())
        check_limit("a mesh a frame", vertices, MAX_ANIMATED_VERTICES, "vertices in all")
    points, solid = track.points_at_one_scale, bool(track.solid)
    return build_scene(points, stored.stems, track.layout, _shown(track), templates, stored.spacing_mm, solid)


def _shown(track: Track) -> Bools:
    return track.layout.present(track.points) & ~track.flagged


def _notes(stored: StoredTrack, scene: Scene) -> Iterable[str]:
    if not stored.spacing_mm:
        yield (
            "The scale is nominal: the track has no pixel size, so the bodies have the generic shapes' size "
            f"({scene.spacing_mm:.3g} mm a pixel)."
        )
    if not stored.fps:
        yield f"The frame rate is nominal: the track has none, so it plays {NOMINAL_FPS:g} frames a second."
    total = len(stored.stems)
    for level, count in zip(stored.track.layout.names, _shown(stored.track).sum(axis=0), strict=True):
        if not count:
            yield f"{level} is left out: it is flagged or absent in every frame."
        elif count < total:
            yield f"{level} is hidden in {total - count} of {total} frames, where it is flagged."
