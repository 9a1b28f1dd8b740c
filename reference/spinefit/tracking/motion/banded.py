"""The smoother's normal equations, solved in time that grows linearly with the clip."""

import numpy as np

from spinefit.arrays import Floats

BLOCK_SIZE = 32  # unknowns: about where the cost of a numpy call equals that of its arithmetic


def solve_banded(blocks: Floats, bands: Floats, vector: Floats) -> tuple[Floats, Floats]:
    """Solve A x = vector for x, (frames, c), and find the bands of A's inverse.

    A is symmetric and positive definite. It is the sum of `blocks`, (frames, c, c), which join the series
    within a frame, and `bands`, (3, frames, c), of which band d joins a series in frames f and f + d.
    """
    count, width = vector.shape
    # With two frames or more in a group, only neighbouring groups are joined: A is block tridiagonal.
    group = max(BLOCK_SIZE // width, 2)
    n_groups, size = -(-count // group), group * width
    row_group, row = np.divmod(np.arange(count * width).reshape(count, width), size)
    in_bands = row_group, row, row + width * np.arange(3)[:, None, None]

    rows = np.zeros((n_groups, size, 2 * size))  # each group's block on the diagonal, then that on its right
    rows[in_bands] = bands
    own, onward = rows[..., :size], rows[..., size:]
    own += np.triu(own, 1).mT
    own[row_group[..., None], row[..., None], row[:, None]] += blocks
    padding = np.arange(count * width - (n_groups - 1) * size, size)
    own[-1, padding, padding] = 1
    x = np.append(vector, np.zeros(len(padding))).reshape(n_groups, size)

    identity = np.eye(size)
    for k in range(n_groups):  # eliminate each group from the next, leaving its inverse and its gain
        # A stiff series has a huge vector, whose product with the inverse would lose all its digits.
        solved = np.linalg.solve(own[k], np.column_stack([identity, onward[k], x[k]]))
        inverse, gain = solved[:, :size], solved[:, size:-1]
        if k + 1 < n_groups:
            taken = onward[k].T @ gain
            own[k + 1] -= (taken + taken.T) / 2  # rounding that breaks the symmetry would grow
            x[k + 1] -= x[k] @ gain
        own[k], onward[k], x[k] = inverse, gain, solved[:, -1]
    for k in reversed(range(n_groups - 1)):  # substitute back, leaving the blocks of A's inverse
        x[k] -= onward[k] @ x[k + 1]
        cross = onward[k] @ (own[k + 1] + own[k + 1].T) / -2
        own[k] -= cross @ onward[k].T
        onward[k] = cross
    # Only one triangle is read. Its rounding errors cancel in a variance only together with the other's.
    own[:] = (own + own.mT) / 2
    return x.ravel()[: count * width].reshape(count, width), rows[in_bands]
