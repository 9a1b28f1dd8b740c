"""Align a generic vertebra with a contour, and deform it onto that: the paper's adaptation of NSCC."""

from spinefit.arrays import Complexes
from spinefit.errors import InputError
from spinefit.geometry.similarity import fit_similarities
from spinefit.surface.kriging import krige
from spinefit.surface.mesh import facing_directions, flipped
from spinefit.surface.template import Template

STEPS = 6
REACH = 0.25  # of the covariance, as a share of the contour's radius
NUGGETS = (0.01, 0.1, 1)  # tried in turn; each follows a rough outline less closely than the last


def radius(contour: Complexes) -> float:
    """The root mean square distance of a contour's points from their mean."""
    return float(contour.std())


def align(template: Template, contour: Complexes) -> Template:
    """Turn, scale and shift the template onto the contour. Width, which the view hides, scales too."""
    factor, shift = fit_similarities(template.contour, contour)
    mesh = template.mesh.with_lateral(factor * template.mesh.lateral + shift, float(abs(factor)))
    return Template(mesh, factor * template.contour + shift)


def warp(points: Complexes, source: Complexes, target: Complexes, nugget: float) -> Complexes:
    """Carry points along while the source contour moves straight to the target.

    Small steps, each kriged from where the last ended, fold the plane less readily than one large one.
    """
    step, reach = (target - source) / STEPS, REACH * radius(source)
    for done in range(STEPS):
        points = points + krige(source + done * step, step, points, reach, nugget)
    return points


def deform(aligned: Template, contour: Complexes) -> Template:
    """Warp the lateral view onto the contour, as closely as flips no triangle. y stays as it is."""
    directions = facing_directions(aligned.mesh)
    for nugget in NUGGETS:
        mesh = aligned.mesh.with_lateral(warp(aligned.mesh.lateral, aligned.contour, contour, nugget))
        if not flipped(mesh, directions).any():
            return Template(mesh, contour)
    raise InputError("the outline is so unlike a vertebral body that the surface would fold over")


def deform_to_each(fitted: Template, contours: Complexes) -> Complexes:
    """The lateral view for each of (frames, k) contours that lie near the template's: (frames, v).

    So near, one step nearly always does, and then all frames share one matrix product.
    """
    lateral, directions, source = fitted.mesh.lateral, facing_directions(fitted.mesh), fitted.contour
    views = lateral + krige(source, contours - source, lateral, REACH * radius(source), NUGGETS[0])
    for frame, contour in enumerate(contours):
        if flipped(fitted.mesh.with_lateral(views[frame]), directions).any():
            views[frame] = deform(fitted, contour).mesh.lateral
    return views
