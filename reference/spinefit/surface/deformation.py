"""Align a generic vertebra with a contour, and deform it onto that: the paper's adaptation of NSCC."""

import numpy as np

from spinefit.arguments import checked_type
from spinefit.arrays import Complexes, Floats, to_complex, to_points
from spinefit.errors import InputError
from spinefit.geometry.polygons import rms_radius
from spinefit.geometry.similarity import fit_similarities
from spinefit.surface.mesh import flipped, stable_normals
from spinefit.surface.template import Template

ROWS_AT_ONCE = 512  # so that a block of covariances stays in cache
STEPS = 6
LENGTH_SCALE = 0.25  # of the covariance, as a share of the contour's RMS radius
NUGGETS = (0.01, 0.1, 1)  # tried in turn; each follows a rough outline less closely than the last


def matern(a: Complexes, b: Complexes, length_scale: float) -> Floats:
    """The Matérn 3/2 covariance (1 + r) exp(-r), with r = |a - b| / length_scale: (len(a), len(b))."""
    r = np.abs(a[:, None] / length_scale - b / length_scale)
    return np.asarray((1 + r) * np.exp(-r))


def krige(
    sites: Complexes, displacements: Complexes, points: Complexes, length_scale: float, nugget: float
) -> Complexes:
    """k(points, sites) (k(sites, sites) + nugget I)⁻¹ displacements (SURFACE-KRIGE, where length_scale is ρ).

    sites: (k,). displacements: (..., k). points: (v,). Returns (..., v). Unlike a thin-plate spline's, the
    field fades far from the sites, so a wedged body does not shear its spinous process. A larger nugget
    follows rough displacements less closely.
    """
    covariance = matern(sites, sites, length_scale) + nugget * np.eye(len(sites))
    fields = to_points(displacements.reshape(-1, len(sites)).T)  # (k, fields, 2): real products are quicker
    weights = np.linalg.solve(covariance, fields.reshape(len(sites), -1))
    blocks = np.split(points, range(ROWS_AT_ONCE, len(points), ROWS_AT_ONCE))
    moves = np.concatenate([matern(block, sites, length_scale) @ weights for block in blocks])
    return to_complex(moves.reshape(len(points), -1, 2)).T.reshape(*displacements.shape[:-1], -1)


def align(template: Template, contour: Complexes) -> Template:
    """Turn, scale and shift a generic vertebra onto a contour (SURFACE-ALIGN).

    contour: x + iz in mm, with a point for each of the template's, as `outline_contour` gives it.
    The width, which the view hides, takes the same scale (SURFACE-WIDTH).
    """
    contour = _checked_contour(template, contour)
    factor, shift = fit_similarities(template.contour, contour)
    mesh = template.mesh.with_lateral(factor * template.mesh.lateral + shift, float(abs(factor)))
    return Template(mesh, factor * template.contour + shift)


def warp(points: Complexes, source: Complexes, target: Complexes, nugget: float) -> Complexes:
    """Carry points along while the source contour moves straight to the target (SURFACE-WARP).

    Small steps, each kriged from where the last ended, fold the plane less readily than one large one.
    """
    step, length_scale = (target - source) / STEPS, _length_scale(source)
    for done in range(STEPS):
        points = points + krige(source + done * step, step, points, length_scale, nugget)
    return points


def deform(aligned: Template, contour: Complexes) -> Template:
    """Warp an aligned vertebra onto a contour, as closely as it can without folding (SURFACE-DEFORM).

    Only the lateral view moves; y stays as it is. Raises InputError if every warp flips a triangle.
    """
    contour = _checked_contour(aligned, contour)
    normals = stable_normals(aligned.mesh)
    for nugget in NUGGETS:
        mesh = aligned.mesh.with_lateral(warp(aligned.mesh.lateral, aligned.contour, contour, nugget))
        if not flipped(mesh, normals).any():
            return Template(mesh, contour)
    raise InputError("the outline is so unlike a vertebral body that the surface would fold over")


def deform_to_each(fitted: Template, contours: Complexes) -> Complexes:
    """The lateral view for each of (frames, k) contours that lie near the template's: (frames, v).

    For such small moves one step is nearly always enough, so all frames share one product (SURFACE-FRAMES).
    """
    lateral, normals, source = fitted.mesh.lateral, stable_normals(fitted.mesh), fitted.contour
    views = lateral + krige(source, contours - source, lateral, _length_scale(source), NUGGETS[0])
    for frame, contour in enumerate(contours):
        if flipped(fitted.mesh.with_lateral(views[frame]), normals).any():
            views[frame] = deform(fitted, contour).mesh.lateral
    return views


def _length_scale(contour: Complexes) -> float:
    return LENGTH_SCALE * float(rms_radius(to_points(contour)))


def _checked_contour(template: Template, contour: Complexes) -> Complexes:
    count = len(checked_type(template, Template, "the template").contour)
    kinds = complex, np.complexfloating
    if not (np.iterable(contour) and all(isinstance(z, kinds) for z in contour) and len(contour) == count):
        raise InputError(f"the contour must be {count} complex numbers x + iz, as the template's is")
    contour = np.asarray(contour, complex)
    if not np.isfinite(contour).all() or (contour == contour[0]).all():
        raise InputError("the contour's points must be finite, and not all in one place")
    return contour
