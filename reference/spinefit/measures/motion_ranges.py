"""What a whole clip shows of each joint and of the segment: ranges, how sure they are, and the indices.

docs/motion.md gives the indices' sources. Each is NaN where the clip cannot support it.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats
from spinefit.measures.kinematics import Motion

LEAST_TURN_DEG = 5.0  # under this, a centre of rotation has unacceptable errors (Pearcy and Bogduk, 1988)
LAXITY_SPAN_DEG = 10.0  # of the segment's motion (Breen, Dupac and Osborne, 2015)
ONSET_DEG = 0.5  # a joint has begun to turn once it is this far from its first angle
LEAST_SHARED_DEG = 5.0  # the segment must turn this far for its joints' shares to mean anything
LEAST_SHARED = 0.2  # nearer to the start than this share of the segment's furthest turn, shares are noise


def centre_of_rotation(angles_deg: Floats, centres: Complexes) -> complex:
    """TRACK-CENTRE: the point that stays still as a joint turns from its least angle to its greatest.

    centres: of the upper body in each frame, as forwards + i upwards in the lower body's axes.
    """
    extended, flexed = angles_deg.argmin(), angles_deg.argmax()
    if angles_deg[flexed] - angles_deg[extended] < LEAST_TURN_DEG:
        return complex(np.nan, np.nan)
    turn = np.exp(-1j * np.radians(angles_deg[flexed] - angles_deg[extended]))  # flexion turns the front down
    return complex((centres[flexed] - turn * centres[extended]) / (1 - turn))


def laxity(joint_deg: Floats, segment_deg: Floats, usable: Bools) -> float:
    """TRACK-LAXITY: the slope of a joint's angle on the segment's, over 10° from the joint's onset."""
    joint, segment = joint_deg[usable], segment_deg[usable]
    if not usable[0]:
        return np.nan
    start = max(int((np.abs(joint - joint[0]) > ONSET_DEG).argmax()) - 1, 0)
    beyond = np.abs(segment[start:] - segment[start]) >= LAXITY_SPAN_DEG
    stop = start + int(beyond.argmax()) + 1
    if stop - start < 3 or not usable[:stop].all():  # or the segment never turns so far
        return np.nan
    return float(np.polyfit(segment[start:stop], joint[start:stop], 1)[0])


def motion_sharing(angles_deg: Floats, usable: Bools) -> tuple[float, float]:
    """TRACK-SHARING: the inequality (MSI) and the variability (MSV) of (frames, joints) angles.

    A joint's share is its turn since the first frame, over the sum of all joints' turns. The two indices
    are the mean and the standard deviation, over the frames, of the greatest less the least share.
    """
    turns = angles_deg[usable] - angles_deg[0]
    totals = np.abs(turns.sum(axis=1))
    if angles_deg.shape[1] < 2 or not usable[0] or totals.max() < LEAST_SHARED_DEG:
        return np.nan, np.nan
    counted = totals >= LEAST_SHARED * totals.max()
    spreads = np.ptp(turns[counted], axis=1) / totals[counted]
    return float(spreads.mean()), float(spreads.std()) if len(spreads) > 2 else np.nan


@dataclass(frozen=True)
class JointRange:
    """One joint over the `frames` that are not flagged, out of `total_frames`. What is withheld is NaN.

    A range is the greatest less the least value. Its floor is the range that noise alone would give, and its
    uncertainty covers its error 19 times in 20.
    translation_percent: of the upper vertebra's depth. centre_forwards, centre_upwards: the centre of
    rotation, from the lower vertebra's upper posterior corner.
    """

    joint: str
    frames: int
    total_frames: int
    angle_deg: float = np.nan
    angle_floor_deg: float = np.nan
    angle_uncertainty_deg: float = np.nan
    translation: float = np.nan
    translation_floor: float = np.nan
    translation_uncertainty: float = np.nan
    translation_percent: float = np.nan
    mean_disc_height: float = np.nan
    anterior_disc_range: float = np.nan
    posterior_disc_range: float = np.nan
    centre_forwards: float = np.nan
    centre_upwards: float = np.nan
    laxity: float = np.nan


@dataclass(frozen=True)
class SegmentRange:
    """The whole segment's range, as for a joint, and how evenly and how steadily its joints share it."""

    segment: str
    frames: int
    total_frames: int
    angle_deg: float
    angle_uncertainty_deg: float
    sharing_inequality: float
    sharing_variability: float


def noise_floor(series: Floats, usable: Bools) -> float:
    """TRACK-NOISE-FLOOR: the expected range of as many normal errors as there are usable frames.

    That is Blom's approximation. Their standard deviation comes from the median second difference,
    which motion and slips hardly change.
    """
    bends = np.abs(np.diff(series, 2))[usable[:-2] & usable[1:-1] & usable[2:]]
    if not len(bends):
        return np.nan
    quantile, count = NormalDist().inv_cdf, int(usable.sum())
    deviation = np.median(bends) / (quantile(0.75) * np.sqrt(6))
    return float(2 * deviation * quantile((count - 0.375) / (count + 0.25)))


def uncertain_range(series: Floats, uncertainties: Floats, usable: Bools) -> tuple[float, float]:
    """TRACK-UNCERTAINTY: a range, and its uncertainty from those of its two ends. NaN under two frames."""
    if usable.sum() < 2:
        return np.nan, np.nan
    values = series[usable]
    return float(np.ptp(values)), float(np.hypot(*uncertainties[usable][[values.argmin(), values.argmax()]]))


def range_of_motion(motion: Motion, unsmoothed: Motion | None) -> tuple[JointRange, ...]:
    """unsmoothed: the same joints before any smoothing over time, which would hide the noise.

    Without it there are no noise floors: between separate radiographs, motion would pass for noise.
    """
    return tuple(_joint_range(motion, unsmoothed, joint) for joint in range(len(motion.joints)))


def _joint_range(motion: Motion, unsmoothed: Motion | None, joint: int) -> JointRange:
    usable, angles = ~motion.flagged[:, joint], motion.angle_deg[:, joint]
    counts = motion.joints[joint], int(usable.sum()), len(usable)
    if usable.sum() < 2 or not motion.segment:
        return JointRange(*counts)
    angle, angle_uncertainty = uncertain_range(angles, motion.angle_uncertainty_deg[:, joint], usable)
    slip, slip_uncertainty = uncertain_range(
        motion.translation[:, joint], motion.length_uncertainty[:, joint], usable
    )
    centre = centre_of_rotation(angles[usable], motion.centre[usable, joint])
    has_neighbours = len(motion.joints[motion.segment.joints]) > 1
    return JointRange(
        *counts,
        angle_deg=angle,
        angle_floor_deg=noise_floor(unsmoothed.angle_deg[:, joint], usable) if unsmoothed else np.nan,
        angle_uncertainty_deg=angle_uncertainty,
        translation=slip,
        translation_floor=noise_floor(unsmoothed.translation[:, joint], usable) if unsmoothed else np.nan,
        translation_uncertainty=slip_uncertainty,
        translation_percent=100 * slip / float(motion.depth[usable, joint].mean()),
        mean_disc_height=float(motion.disc_height[usable, joint].mean()),
        anterior_disc_range=float(np.ptp(motion.anterior_disc_height[usable, joint])),
        posterior_disc_range=float(np.ptp(motion.posterior_disc_height[usable, joint])),
        centre_forwards=centre.real,
        centre_upwards=centre.imag,
        laxity=laxity(angles, motion.segment.angle_deg, usable & ~motion.segment.flagged)
        if has_neighbours
        else np.nan,
    )


def segment_range(motion: Motion) -> SegmentRange | None:
    """None with fewer than two vertebrae."""
    if not (segment := motion.segment):
        return None
    usable = ~segment.flagged
    return SegmentRange(
        segment.name,
        int(usable.sum()),
        len(usable),
        *uncertain_range(segment.angle_deg, segment.angle_uncertainty_deg, usable),
        *motion_sharing(
            motion.angle_deg[:, segment.joints], np.asarray(~motion.flagged[:, segment.joints].any(axis=1))
        ),
    )
