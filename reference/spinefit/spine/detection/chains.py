"""The best chain of centres through a stack of score images, by dynamic programming."""

import numpy as np

from spinefit.arrays import Floats

REACH = 4  # the longest deviation of a step, in standard deviations
IMPOSSIBLE = -1e9  # the total at a pixel that no step reaches


def chain_scores(scores: Floats, steps: Floats, spreads: Floats) -> Floats:
    """For each level and pixel, the best total of any chain through it.

    scores: (levels, rows, columns). A chain's total is the sum of its centres' scores, less half the squared
    deviation of each step from `steps`, in units of `spreads`; both are (levels - 1, 2).
    """
    above, below = np.zeros_like(scores), np.zeros_like(scores)
    for down, up in enumerate(reversed(range(len(steps)))):
        above[down + 1] = _best_arrival(above[down] + scores[down], steps[down], spreads[down])
        below[up] = _best_arrival(below[up + 1] + scores[up + 1], -steps[up], spreads[up])
    return np.asarray(above + scores + below)


def _best_arrival(totals: Floats, step: Floats, spread: Floats) -> Floats:
    """The best total from which one step reaches each pixel. The step's x and y are taken in turn."""
    for mean, deviation in zip(step.tolist(), spread.tolist(), strict=True):
        totals = np.ascontiguousarray(totals.T)
        arrived, length = np.full_like(totals, IMPOSSIBLE), len(totals)
        shortest, longest = round(mean - REACH * deviation), round(mean + REACH * deviation)
        for shift in range(max(shortest, 1 - length), min(longest + 1, length)):
            source = totals[max(-shift, 0) : length - max(shift, 0)]
            target = arrived[max(shift, 0) : length + min(shift, 0)]
            np.maximum(target, source - 0.5 * ((shift - mean) / deviation) ** 2, out=target)
        totals = arrived
    return totals
