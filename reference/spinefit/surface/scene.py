"""A whole track as moving surfaces, in mm and in the patient's axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from spinefit.arguments import checked_flags, checked_points, checked_spacing, checked_type
from spinefit.arrays import Bools, Complexes, Floats, Ints, to_complex, to_points
from spinefit.errors import InputError, prefix_errors
from spinefit.geometry.polygons import rms_radius, signed_area
from spinefit.geometry.similarity import fit_similarities
from spinefit.layout import Layout, Vertebra
from spinefit.surface.deformation import align, deform, deform_to_each
from spinefit.surface.mesh import Mesh
from spinefit.surface.silhouette import outline_contour
from spinefit.surface.template import Template

LYING_LEAN_DEG = 70  # a spine that leans less is taken to be upright and bent, rather than lying


@dataclass(frozen=True)
class MovingVertebra:
    """One vertebra through the frames that show it.

    mesh: its mean shape, about the middle of its body. frames: (shown,) indices into the clip.
    turns, shifts: (shown,) the rigid motion x + iz -> turn (x + iz) + shift.
    views: (shown, v) each frame's own `mesh.lateral`, before that motion; None if the track is solid.
    """

    name: str
    mesh: Mesh
    frames: Ints
    turns: Complexes
    shifts: Complexes
    views: Complexes | None

    def unposed(self, index: int) -> Complexes:
        """The vertices' x + iz in the frame `frames[index]`, without the rigid motion."""
        if not isinstance(index, Integral) or not -len(self.frames) <= index < len(self.frames):
            raise InputError(f"{self.name} is shown in {len(self.frames)} frames, and has no index {index!r}")
        return self.mesh.lateral if self.views is None else np.asarray(self.views[index])

    def placed(self, shown: int) -> Mesh:
        """The surface at its place in the frame `frames[shown]`."""
        return self.mesh.with_lateral(self.unposed(shown) * self.turns[shown] + self.shifts[shown])


@dataclass(frozen=True)
class Scene:
    """The vertebrae that some frame shows, from the top. spacing_mm: the size taken for a pixel."""

    vertebrae: tuple[MovingVertebra, ...]
    stems: tuple[str, ...]
    faces_left: bool
    spacing_mm: float

    def as_filmed(self, vectors: Floats) -> Floats:
        """Turn (..., 3) vectors so that x is the frames' right, y is up and z points at the viewer."""
        side = -1 if self.faces_left else 1
        return np.asarray(vectors[..., [0, 2, 1]] * (side, 1, -side))


def build_scene(
    points: Floats,
    stems: Sequence[str],
    layout: Layout,
    shown: Bools,
    templates: Mapping[str, Template],
    spacing_mm: float | None,
    solid: bool,
) -> Scene:
    """Deform each level's template onto its outlines.

    points: (frames, n, 2) in pixels. stems: the frames' names. shown: (frames, vertebrae), which to use.
    With no spacing, the bodies take the templates' size on average. If `solid`, outlines only move rigidly.
    Implements SURFACE-SCALE and SURFACE-MOTION.
    """
    checked_type(layout, Layout, "the layout")
    points = checked_points(points, (len(stems), layout.n_points))
    shown = checked_flags(shown, (len(stems), len(layout.vertebrae)), "shown") & layout.present(points)
    spacing_mm = checked_spacing(spacing_mm)
    if not layout.is_spine:
        raise InputError("the layout names no endplates, so nothing tells a vertebra's front and top")
    if not shown.any():
        raise InputError("every vertebra is flagged or absent in every frame")
    on_screen = to_complex(points).conj()  # y up
    frames = {v: np.flatnonzero(at) for v, at in zip(layout.vertebrae, shown.T, strict=True) if at.any()}
    for vertebra in frames:
        checked_type(templates.get(vertebra.name), Template, f"the template of {vertebra.name}")
    first = {v.name: _contours(on_screen, stems, v, at[:1])[0] for v, at in frames.items()}
    if spacing_mm is None:
        ratios = [
            rms_radius(to_points(templates[name].contour)) / rms_radius(to_points(contour))
            for name, contour in first.items()
        ]
        spacing_mm = float(np.mean(ratios))
    faces_left, all_first = runs_clockwise(first), np.array(list(first.values()))
    upright = (on_screen - all_first.mean()) * turn_upright(all_first) * spacing_mm
    in_patient = -upright.conj() if faces_left else upright

    vertebrae = []
    for vertebra, at in frames.items():
        contours = _contours(in_patient, stems, vertebra, at[:1] if solid else at)
        outlines = in_patient[at[:, None], vertebra.outline]
        turns, shifts = fit_similarities(outlines[0] - contours[0].mean(), outlines, rigid=True)
        unposed = (contours - shifts[: len(contours), None]) / turns[: len(contours), None]
        mean = unposed.mean(axis=0)
        with prefix_errors(vertebra.name):
            fitted = deform(align(templates[vertebra.name], mean), mean)
            views = None if solid else deform_to_each(fitted, unposed)
        vertebrae.append(MovingVertebra(vertebra.name, fitted.mesh, at, turns, shifts, views))
    return Scene(tuple(vertebrae), tuple(stems), faces_left, spacing_mm)


def runs_clockwise(contours: Mapping[str, Complexes]) -> bool:
    """Whether the contours run clockwise, as they do if the patient faces left (SURFACE-FACING)."""
    names = {bool(signed_area(contour) < 0): name for name, contour in contours.items()}
    if len(names) > 1:
        raise InputError(f"{names[True]} faces left and {names[False]} right; check the layout's corners")
    return True in names


def turn_upright(contours: Complexes) -> complex:
    """The quarter turns that bring (..., k) contours' upper endplates on top (SURFACE-UPRIGHT)."""
    upper, _, lower, _ = np.split(contours, 4, axis=-1)
    lean = np.angle((upper - lower).sum() / 1j, deg=True)
    return 1 if abs(lean) < LYING_LEAN_DEG else complex(1j ** -round(lean / 90))


def _contours(points: Complexes, stems: Sequence[str], vertebra: Vertebra, frames: Ints) -> Complexes:
    contours = []
    for frame in frames:
        with prefix_errors(f"{vertebra.name} in frame {stems[frame]}"):
            contours.append(outline_contour(points[frame], vertebra))
    return np.array(contours)
