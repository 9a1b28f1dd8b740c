"""When a vertebra's pose must not be used."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit.arrays import Bools, Floats
from spinefit.tracking.motion.matching import FOUND

LOST_SHARE = 0.4  # a vertebra is lost under this share of its usual correlation
# It is doubtful under this share. A blurred frame and a wrong match both keep about half of the usual
# correlation, but only a wrong match lasts for many frames.
DOUBTFUL_SHARE = 0.6
DOUBTFUL_FRAMES = 7  # a doubtful frame is lost if most of this many round it are doubtful
LEAST_SEEN = 0.5  # the share of a vertebra's body that must be neither covered nor beyond the frame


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
    doubtful = lost | (correlations < DOUBTFUL_SHARE * _usual(correlations))
    stretches = np.cumsum(~doubtful, axis=0) + (len(lost) + 1) * np.arange(lost.shape[1])  # a number for each
    return np.asarray(doubtful & np.isin(stretches, stretches[lost]))


def _usual(correlations: Floats) -> Floats:
    """Each vertebra's correlation in a good frame."""
    return np.asarray(np.quantile(correlations, 0.9, axis=0))
