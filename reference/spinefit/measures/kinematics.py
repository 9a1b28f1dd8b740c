"""Motion between neighbouring vertebrae, from the four corners of each."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from spinefit.arguments import checked_flags, checked_numbers, checked_points, checked_type
from spinefit.arrays import Bools, Complexes, Floats, short_repr, to_complex
from spinefit.errors import InputError
from spinefit.layout import Layout, Vertebra
from spinefit.measures.agreement import NORMAL_95


@dataclass(frozen=True)
class JointMeasures:
    """How one vertebra lies on another, in the points' unit. Flexion and forward slip are positive.

    angle_deg: between the two bodies' midlines.
    cobb_deg: between the upper body's upper endplate and the lower body's lower one.
    translation: how far the upper body's centre lies in front of the lower one's.
    disc_height: the mean of the anterior and posterior one, which are the gaps between the facing corners.
    depth: of the upper body, from its back wall to its front.
    """

    angle_deg: Floats
    cobb_deg: Floats
    translation: Floats
    disc_height: Floats
    anterior_disc_height: Floats
    posterior_disc_height: Floats
    depth: Floats


@dataclass(frozen=True)
class Segment:
    """The whole spine that was tracked, from its top vertebra to its bottom one.

    name: such as "L1-L5". joints: which of the motion's lie within it. The arrays are (frames,).
    """

    name: str
    joints: slice
    angle_deg: Floats
    angle_uncertainty_deg: Floats
    flagged: Bools


@dataclass(frozen=True)
class Motion:
    """The `JointMeasures` of every joint in every frame, as (frames, joints) arrays.

    joints: their names, such as "L4-L5". flagged: where the measures must not be used.
    centre: of the upper body, as forwards + i upwards from the lower body's upper posterior corner.
    angle_uncertainty_deg, length_uncertainty: within these lie 19 in 20 of the errors in a change since the
        first drawing. NaN where unknown.
    segment: None with fewer than two vertebrae.
    """

    joints: tuple[str, ...]
    angle_deg: Floats
    cobb_deg: Floats
    translation: Floats
    disc_height: Floats
    anterior_disc_height: Floats
    posterior_disc_height: Floats
    depth: Floats
    centre: Complexes
    angle_uncertainty_deg: Floats
    length_uncertainty: Floats
    flagged: Bools
    segment: Segment | None

    __repr__ = short_repr


def measure_motion(
    points: Floats, layout: Layout, flagged: Bools, scales: Floats | None = None, errors: Floats | None = None
) -> Motion:
    """Measure each joint between neighbouring vertebrae in each frame of a track.

    points: (frames, n, 2), in the unit that the lengths shall have. An absent vertebra is NaN.
    flagged: (frames, vertebrae), the outlines that must not be used. A joint is flagged with either of its
        vertebrae, and where one is absent.
    scales: (frames, vertebrae), a track's magnifications, by which lengths are divided (TRACK-TRUE-LENGTH).
    errors: (frames, vertebrae, 2), a track's standard errors of place, in the points' unit, and of angle, in
        radians. They give the uncertainties (TRACK-UNCERTAINTY).

    Signs do not depend on the facing. Raises InputError for wrong arguments.

    >>> from spinefit.phantom.fluoroscopy import make_fluoroscopy
    >>> phantom = make_fluoroscopy(n_frames=10, levels=("L4", "L5"))
    >>> motion = measure_motion(phantom.spacing_mm * phantom.points, phantom.layout, np.zeros((10, 2), bool))
    >>> slip_mm = motion.translation[-1, 0] - motion.translation[0, 0]
    >>> motion.joints, round(slip_mm)
    (('L4-L5',), 2)
    """
    layout = checked_type(layout, Layout, "layout")
    points = checked_points(points, ("frames", layout.n_points))
    size, present = (len(points), len(layout.vertebrae)), layout.present(points)
    unusable = checked_flags(flagged, size, "flagged") | ~present
    scales = np.ones(size) if scales is None else checked_numbers(scales, size, "scales")
    errors = np.full((*size, 2), np.nan) if errors is None else checked_numbers(errors, (*size, 2), "errors")
    if (scales <= 0).any():
        raise InputError("scales must be above 0")

    pairs = list(pairwise(layout.vertebrae))
    measures = {field.name: np.empty((len(points), len(pairs))) for field in fields(JointMeasures)}
    centre = np.empty((len(points), len(pairs)), complex)
    for joint, pair in enumerate(pairs):
        true_points = points / scales[:, joint : joint + 2].mean(axis=1)[:, None, None]
        centre[:, joint] = _upper_centre(true_points, *pair)
        for name, values in vars(measure_joint(true_points, *pair)).items():
            measures[name][:, joint] = values
    uncertainties = NORMAL_95 * np.hypot(errors[:, :-1], errors[:, 1:])
    return Motion(
        joints=tuple(f"{upper.name}-{lower.name}" for upper, lower in pairs),
        centre=centre,
        angle_uncertainty_deg=np.degrees(uncertainties[..., 1]),
        length_uncertainty=uncertainties[..., 0],
        flagged=unusable[:, :-1] | unusable[:, 1:],
        segment=_segment(points, layout, unusable, errors[..., 1]),
        **measures,
    )


def _segment(points: Floats, layout: Layout, unusable: Bools, angle_errors: Floats) -> Segment | None:
    """TRACK-SEGMENT: the angle between the top and the bottom vertebra that any frame has."""
    tracked = np.flatnonzero(layout.present(points).any(axis=0)).tolist()
    if len(tracked) < 2:
        return None
    top, bottom = tracked[0], tracked[-1]
    upper, lower = layout.vertebrae[top], layout.vertebrae[bottom]
    return Segment(
        name=f"{upper.name}-{lower.name}",
        joints=slice(top, bottom),
        angle_deg=measure_joint(points, upper, lower).angle_deg,
        angle_uncertainty_deg=np.degrees(NORMAL_95 * np.hypot(angle_errors[:, top], angle_errors[:, bottom])),
        flagged=unusable[:, top] | unusable[:, bottom],
    )


def _upper_centre(points: Floats, upper: Vertebra, lower: Vertebra) -> Complexes:
    below = corners_of(points, lower)
    forwards = np.exp(1j * np.angle((below[..., 0] - below[..., 1]).sum(axis=-1)))
    offset = (corners_of(points, upper).mean(axis=(-2, -1)) - below[..., 0, 1]) * forwards.conj()
    return np.asarray(offset.real + 1j * np.sign(lower.handedness(points)) * offset.imag)


def measure_joint(points: Floats, upper: Vertebra, lower: Vertebra) -> JointMeasures:
    """TRACK-ANGLE, TRACK-TRANSLATION and TRACK-DISC of (..., n, 2) points, as (...) arrays.

    The vertebrae need not be neighbours: the angles of a whole segment are those between its ends.
    """
    above, below = corners_of(points, upper), corners_of(points, lower)
    plates_above, plates_below = (body[..., 0] - body[..., 1] for body in (above, below))  # back to front
    upper_midline, lower_midline = plates_above.mean(axis=-1), plates_below.mean(axis=-1)
    turn = np.angle(upper_midline * lower_midline.conj())
    # Seen along the bisector of the midlines, x points forwards. Whether y points down depends on the facing.
    along_bisector = np.exp(-1j * (np.angle(lower_midline) + turn / 2))[..., None, None]
    above, below, down = above * along_bisector, below * along_bisector, -np.sign(lower.handedness(points))
    gaps = down[..., None] * (below[..., 0, :] - above[..., 1, :]).imag
    return JointMeasures(
        angle_deg=np.degrees(down * turn),
        cobb_deg=np.degrees(down * np.angle(plates_above[..., 0] * plates_below[..., 1].conj())),
        translation=(above - below).real.mean(axis=(-2, -1)),
        disc_height=gaps.mean(axis=-1),
        anterior_disc_height=gaps[..., 0],
        posterior_disc_height=gaps[..., 1],
        depth=np.abs(upper_midline),
    )


def corners_of(points: Floats, vertebra: Vertebra) -> Complexes:
    """(..., 2, 2) as x + iy: the upper and the lower endplate, each from its front to its back."""
    return to_complex(points[..., [[plate[0], plate[-1]] for plate in (vertebra.upper, vertebra.lower)], :])
