"""Spines of known heights."""

import numpy as np

from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.measures.heights import PATTERNS
from spinefit.measures.morphometry import normal_ratios
from spinefit.phantom.body import body_layout, body_outline

LAYOUT = body_layout(["T12", "L1", "L2", "L3", "L4"], [32] * 5)
HEALTHY = np.array([[26.0, 25, 29], [28, 27, 30], [30, 28, 31], [32, 29, 31], [33, 29, 30]])


def spine(heights):
    return np.concatenate(
        [body_outline(35, own, 32) + np.array([0, 42 * v]) for v, own in enumerate(heights)]
    )


def broken(losses):
    """losses: {level: (kind, share)}."""
    heights = HEALTHY.copy()
    for level, (kind, share) in losses.items():
        heights[level] *= 1 - share * np.array(PATTERNS[kind])
    return spine(heights)


def cohort(spread, count=60):
    """The heights of patients of very different sizes."""
    rng = np.random.default_rng(0)
    return HEALTHY * rng.uniform(0.5, 2, (count, 1, 1)) * rng.normal(1, spread, (count, 5, 3))


def normal_of(heights, unfractured=None):
    return normal_ratios(np.array([spine(own) for own in heights]), LAYOUT, unfractured)


NORMAL = normal_of(cohort(0.01))

LUMBOSACRAL = scheme_layout("four-corner:L4-S1")


def lumbosacral(slope=40, disc=14, slip=0.3, whole=False):
    """L4 to S1, facing right. S1 is 11 degrees narrower below, and L4-L5 has a disc of 8 degrees."""

    def forwards(degrees):
        return 36 * np.exp(1j * np.radians(degrees))

    def body(lower_back, degrees):
        upper_back = lower_back - 0.75j * forwards(degrees)
        return [upper_back + forwards(degrees), upper_back, lower_back + forwards(degrees), lower_back]

    back = 100 + 150j
    below = back + 0.8j * forwards(slope)
    l5 = body(back + (slip - 0.15j) * forwards(slope), slope - disc)
    l4 = body(l5[1] - 0.2j * forwards(slope - disc), slope - disc - 8)
    rest = [below + forwards(slope + 11), below] if whole else [complex(np.nan, np.nan)] * 2
    return np.array([*l4, *l5, back + forwards(slope), back, *rest])[:, None].view(float)
