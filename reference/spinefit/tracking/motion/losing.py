"""When a vertebra's pose must not be used."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit.arrays import Bools, Floats
from spinefit.layout import Layout
from spinefit.measures.kinematics import measure_joint
from spinefit.tracking.motion.matching import FOUND

LOST_SHARE = 0.4  # a vertebra is lost under this share of its usual correlation
# It is doubtful under this share. A blurred frame and a wrong match both keep about half of the usual
# correlation, but only a wrong match lasts for many frames.
DOUBTFUL_SHARE = 0.6
DOUBTFUL_FRAMES = 7  # a doubtful frame is lost if most of this many round it are doubtful
LEAST_SEEN = 0.5  # the share of a vertebra's body that must be neither covered nor beyond the frame
# The limits of a joint's change since the drawing. Lengths are in depths of the upper body.
MOST_OVERLAP, MOST_SHIFT, MOST_TURN_DEG = 0.15, 0.5, 40
ON_THE_WAY = 0.1  # the share of a limit from which a stretch that passes it is flagged


def find_lost(correlations: Floats) -> Bools:
    """TRACK-LOST: where (frames, vertebrae) correlations are low, or far below that vertebra's good ones."""
    usual = _usual(correlations)
    doubtful, half = correlations < DOUBTFUL_SHARE * usual, DOUBTFUL_FRAMES // 2
    padded = np.pad(doubtful, [(half, half), (0, 0)])
    nearby = sliding_window_view(padded, DOUBTFUL_FRAMES, axis=0).sum(axis=-1)
    return np.asarray((correlations < np.maximum(FOUND, LOST_SHARE * usual)) | (doubtful & (nearby > half)))


def widen_lost(lost: Bools, correlations: Floats) -> Bools:
    """TRACK-LOST-EDGES: a lost stretch takes in the doubtful frames on either side of it.

    A vertebra that is half hidden still matches somewhat, at a wrong pose. Arrays are (frames, vertebrae).
    """
    return _runs_with(lost, lost | (correlations < DOUBTFUL_SHARE * _usual(correlations)))


def find_implausible(points: Floats, layout: Layout, usable: Bools, reference: int) -> Bools:
    """The (frames, vertebrae) on either side of a joint that moves as no spine does.

    points: (frames, n, 2) at one magnification. usable: (frames, vertebrae) outlines that are not flagged.
    """
    implausible = np.zeros_like(usable)
    for level, pair in enumerate(pairwise(layout.vertebrae)):
        joint = measure_joint(points, *pair)
        gaps = np.array([joint.anterior_disc_height, joint.posterior_disc_height])
        depth, drawn_gaps = joint.depth[reference], gaps[:, reference, None]
        shares_of_limits = [
            *((drawn_gaps - gaps) / (np.maximum(drawn_gaps, 0) + MOST_OVERLAP * depth)),
            np.abs(joint.translation - joint.translation[reference]) / (MOST_SHIFT * depth),
            (joint.disc_height - joint.disc_height[reference]) / (MOST_SHIFT * depth),
            np.abs(joint.angle_deg - joint.angle_deg[reference]) / MOST_TURN_DEG,
        ]
        excess = np.max(shares_of_limits, axis=0)[:, None]
        is_beyond = (excess > 1) & usable[:, level : level + 2].all(axis=1, keepdims=True)
        # A track that ends where no spine goes was already wrong on its way there.
        implausible[:, level : level + 2] |= _runs_with(is_beyond, excess > ON_THE_WAY)
    return implausible & usable


def _runs_with(sure: Bools, likely: Bools) -> Bools:
    """Of (frames, columns) flags, the unbroken runs of `likely` frames that hold a `sure` one."""
    runs = np.cumsum(~likely, axis=0) + (len(sure) + 1) * np.arange(sure.shape[1])  # a number for each
    return np.asarray(likely & np.isin(runs, runs[sure]))


def _usual(correlations: Floats) -> Floats:
    """Each vertebra's correlation in a good frame."""
    return np.asarray(np.quantile(correlations, 0.9, axis=0))
