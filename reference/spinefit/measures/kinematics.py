"""Motion between neighbouring vertebrae, from the four corners of each."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, to_complex
from spinefit.layout import Layout, Vertebra


@dataclass(frozen=True)
class Motion:
    """Arrays are (frames, joints), lengths in the points' unit. Flexion and forward slip are positive.

    depth: of the upper vertebra, from its back wall to its front.
    """

    joints: tuple[str, ...]
    angle_deg: Floats
    translation: Floats
    disc_height: Floats
    depth: Floats
    flagged: Bools


@dataclass(frozen=True)
class JointRange:
    """Greatest less least over the frames not flagged. A floor is the range that noise alone gives."""

    joint: str
    frames: int
    angle_deg: float
    angle_floor_deg: float
    translation: float
    translation_floor: float
    translation_percent: float  # of the upper vertebra's depth
    mean_disc_height: float


def measure_motion(points: Floats, layout: Layout, flagged: Bools) -> Motion:
    """Each joint in each frame. points: (frames, n, 2). flagged: (frames, vertebrae)."""
    pairs = list(pairwise(layout.vertebrae))
    measures = np.empty((4, len(points), len(pairs)))
    for joint, (upper, lower) in enumerate(pairs):
        measures[..., joint] = measure_joint(_corners(points, upper), _corners(points, lower))
    angle_deg, translation, disc_height, depth = measures
    names = tuple(f"{upper.name}-{lower.name}" for upper, lower in pairs)
    return Motion(names, angle_deg, translation, disc_height, depth, flagged[:, :-1] | flagged[:, 1:])


def measure_joint(upper: Complexes, lower: Complexes) -> tuple[Floats, Floats, Floats, Floats]:
    """The angle between two midlines, translation along their bisector, disc height across it, and depth.

    upper, lower: (frames, 2, 2) corners, as [upper endplate, lower endplate] by [front, back].
    """
    upper_midline, lower_midline = ((body[..., 0] - body[..., 1]).mean(axis=-1) for body in (upper, lower))
    turn = np.angle(upper_midline * lower_midline.conj())
    # Seen along the bisector, x points forwards. Which way y then points depends on the facing.
    along_bisector = np.exp(-1j * (np.angle(lower_midline) + turn / 2))[:, None, None]
    upper, lower = upper * along_bisector, lower * along_bisector
    down = np.sign((lower[:, 1] - lower[:, 0]).imag.sum(axis=-1))
    translation = (upper - lower).real.mean(axis=(1, 2))
    disc_height = down * (lower[:, 0] - upper[:, 1]).imag.mean(axis=-1)
    return np.degrees(down * turn), translation, disc_height, np.abs(upper_midline)


def _corners(points: Floats, vertebra: Vertebra) -> Complexes:
    return to_complex(points[:, [[plate[0], plate[-1]] for plate in (vertebra.upper, vertebra.lower)]])


def noise_floor(series: Floats, usable: Bools) -> float:
    """The expected range of as many normal errors as there are usable frames (Blom's approximation).

    Their standard deviation comes from the median second difference, which motion and slips hardly touch.
    """
    bends = np.abs(np.diff(series, 2))[usable[:-2] & usable[1:-1] & usable[2:]]
    if not len(bends):
        return np.nan
    quantile, count = NormalDist().inv_cdf, int(usable.sum())
    deviation = np.median(bends) / (quantile(0.75) * np.sqrt(6))
    return float(2 * deviation * quantile((count - 0.375) / (count + 0.25)))


def range_of_motion(motion: Motion, unsmoothed: Motion) -> tuple[JointRange, ...]:
    """unsmoothed: the same joints before any smoothing over time, which would hide the noise."""
    ranges = []
    for joint, name in enumerate(motion.joints):
        usable = ~motion.flagged[:, joint]
        if not usable.any():
            ranges.append(JointRange(name, 0, *[np.nan] * 6))
            continue
        translation = float(np.ptp(motion.translation[usable, joint]))
        ranges.append(
            JointRange(
                joint=name,
                frames=int(usable.sum()),
                angle_deg=float(np.ptp(motion.angle_deg[usable, joint])),
                angle_floor_deg=noise_floor(unsmoothed.angle_deg[:, joint], usable),
                translation=translation,
                translation_floor=noise_floor(unsmoothed.translation[:, joint], usable),
                translation_percent=100 * translation / float(motion.depth[usable, joint].mean()),
                mean_disc_height=float(motion.disc_height[usable, joint].mean()),
            )
        )
    return tuple(ranges)
