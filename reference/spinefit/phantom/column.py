"""A random spine in three dimensions, from T1 to the sacrum, with fractures up to near-total collapse.

Lengths are in mm. x points forwards, y down and z to the side.
"""

from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Floats
from spinefit.random import Draws

NAMES = tuple(f"{region}{k + 1}" for region, count in (("T", 12), ("L", 5), ("S", 5)) for k in range(count))
T12, L5, S1 = (NAMES.index(name) for name in ("T12", "L5", "S1"))

# For each level: posterior height, depth and the disc below, over a lumbar posterior height; anterior over
# posterior height; and the slope in degrees, positive where the front is lower.
# T4 to L4 follow the means of NHANES 2013-2014 (National Center for Health Statistics). The rest are guesses.
HEIGHT, DEPTH, DISC, WEDGE, SLOPE = np.array([
    (0.62, 0.64, 0.13, 0.95, 28), (0.66, 0.70, 0.13, 0.95, 26), (0.68, 0.76, 0.13, 0.94, 22),
    (0.70, 0.81, 0.13, 0.92, 17), (0.72, 0.85, 0.13, 0.91, 12), (0.73, 0.89, 0.13, 0.90, 7),
    (0.75, 0.93, 0.14, 0.90, 2), (0.76, 0.98, 0.15, 0.92, -3), (0.78, 1.01, 0.16, 0.94, -7),
    (0.82, 1.04, 0.19, 0.94, -10), (0.89, 1.07, 0.21, 0.91, -13), (0.96, 1.09, 0.25, 0.91, -15),
    (1.01, 1.12, 0.29, 0.92, -16), (1.02, 1.15, 0.33, 0.96, -13), (1.02, 1.19, 0.33, 0.98, -6),
    (0.99, 1.20, 0.35, 1.02, 5), (0.90, 1.20, 0.32, 1.14, 21), (0.92, 1.00, 0.04, 1.15, 42),
    (0.90, 0.66, 0.02, 1.00, 52), (0.80, 0.50, 0.02, 0.92, 46), (0.70, 0.40, 0.02, 0.90, 32),
    (0.65, 0.30, 0.02, 0.90, 14),
]).T  # fmt: skip

# For each kind of fracture, the least and the most of the loss that falls on the anterior, middle and
# posterior height: a wedge, a sunken endplate and a crush.
LOSS_SHARES = np.array([
    [(1.0, 0.6, 0.0), (1.0, 1.0, 0.3)],
    [(0.0, 1.0, 0.0), (0.6, 1.0, 0.25)],
    [(0.8, 1.0, 0.4), (1.0, 1.0, 0.8)],
])  # fmt: skip
CORNER_INSETS = np.array([0.8, 0, 1.6])  # from the front; readers put a corner inside the rim, on the wall
LOSSES = (0.2, 0.8)  # the least and the greatest share of a height that a fracture takes


@dataclass(frozen=True)
class Column:
    """Each array has a row for each of `NAMES`. A pair of columns is for the upper and the lower endplate."""

    frailty: float  # from 0, for a young adult, to 1
    centres: Floats  # (levels, 3)
    axes: Floats  # (levels, 3, 3) each body's own x, y and z, as rows
    whole_height: Floats  # the posterior height before any fracture
    anterior: Floats  # heights
    posterior: Floats
    half_depth: Floats
    half_width: Floats
    hollows: Floats  # (levels, 2) how far each endplate sinks below its rim
    deepest: Floats  # (levels, 2) where it does so, in half depths from the centre
    waists: Floats  # (levels, 2) how far the back and the front wall curve in, as shares of the radius
    lips: Floats  # (levels, 2) how far the front rims stand out, likewise; negative for a rounded corner
    loss: Floats  # the share of height that a fracture took, or 0

    def endplates(self, forward: Floats, sideways: Floats) -> tuple[Floats, Floats]:
        """The y of the upper and the lower endplate, at (levels, n) places in half depths and widths."""
        rim = (self.posterior[:, None] * (1 - forward) + self.anterior[:, None] * (1 + forward)) / 4
        bowl = (1 - (forward**2 + sideways**2) / 0.85).clip(0)
        upper, lower = (
            rim - self.hollows[:, [side]] * bowl * (1 + 2 * self.deepest[:, [side]] * forward)
            for side in (0, 1)
        )
        return -upper, lower

    def place(self, own: Floats) -> Floats:
        """(levels, ..., 3) points in each body's own axes, in the patient's."""
        axes, centres = (each[: len(own)].astype(own.dtype) for each in (self.axes, self.centres))
        return np.asarray(own.reshape(len(own), -1, 3) @ axes + centres[:, None]).reshape(own.shape)

    def six_points(self) -> Floats:
        """(levels, 6, 3): the upper endplate's front, middle and back, then the lower one's back to front."""
        forward = np.array([1.0, 0, -1])
        upper, lower = self.endplates(forward, 0 * forward)
        x = (self.half_depth[:, None] - CORNER_INSETS) * forward
        x = np.hstack([x, x[:, ::-1]])
        return self.place(np.stack([x, np.hstack([upper, lower[:, ::-1]]), 0 * x], axis=-1))


def random_column(draws: Draws, fracture_rate: float) -> Column:
    """A patient, each of whose vertebrae down to L5 is fractured with probability `fracture_rate`."""
    n, frailty, size = len(NAMES), draws.number(0, 1), draws.number(25, 31)
    height = size * HEIGHT * draws.normal(1, 0.025, n)
    # Bodies deepen with age, so that depth over height spans about 1.1 to 1.7.
    half_depth = size * DEPTH / 2 * draws.normal(0.84 + 0.55 * frailty**1.5, 0.05) * draws.normal(1, 0.025, n)
    wear = frailty * (draws.uniform(0, 1, n) < 0.4)
    widening, most_hollow = np.interp(range(n), (T12 - 3, S1, n), (1, 1.3, 3)), 0.04 + 0.04 * frailty
    whole = Column(
        frailty,
        centres=np.zeros((n, 3)),
        axes=np.zeros((n, 3, 3)),
        whole_height=height,
        anterior=height * WEDGE * draws.normal(1.01, 0.035, n),
        posterior=height,
        half_depth=half_depth,
        half_width=half_depth * draws.uniform(1.05, 1.25, n) * widening,
        hollows=height[:, None] * draws.number(0.012, most_hollow) * draws.uniform(0.4, (1.1, 1.7), n, 2),
        deepest=draws.normal(-0.1, 0.15, n, 2),
        waists=draws.uniform((0.02, 0.05), (0.09, 0.18), n, 2),
        lips=draws.uniform(-0.06, 0.02 + 0.25 * wear[:, None], n, 2),
        loss=np.zeros(n),
    )
    column = _fractured(whole, draws, fracture_rate)
    discs = size * DISC * np.exp(draws.normal(-0.08, 0.17) + draws.normal(0, 0.12, n))
    discs *= 1 - wear * draws.uniform(0, 0.7, n)
    # The spine bends forwards over a wedge, though the discs take up some of it.
    bends = (_wedge_angles(whole) - _wedge_angles(column)) * draws.uniform(0.4, 0.9, n)
    return _stacked(column, discs, _posture(draws, bends), draws.normal(0, 0.7 + 0.6 * frailty, n))


def _wedge_angles(column: Column) -> Floats:
    """The angle between each body's endplates, in radians: positive if they open to the front."""
    return np.asarray((column.anterior - column.posterior) / (2 * column.half_depth))


def _fractured(column: Column, draws: Draws, rate: float) -> Column:
    n = len(NAMES)
    chance, severity = draws.uniform(0, 1, 2, n)
    # Some others are slightly deformed, by less than counts as a fracture.
    fracture, deformity = np.interp(severity**1.5, (0, 1), LOSSES), LOSSES[0] * severity
    loss = np.select([chance < rate, chance > 0.88], [fracture, deformity])
    loss[S1:] = 0
    broken = loss > 0
    least, most = LOSS_SHARES[np.digitize(draws.uniform(0, 1, n), (0.5, 0.87))].transpose(1, 0, 2)
    front, middle, back = (1 - loss[:, None] * draws.uniform(least, most, n, 3)).T
    anterior, posterior = column.anterior * front, column.posterior * back
    middle_height = middle * ((column.anterior + column.posterior) / 2 - column.hollows.sum(axis=1))
    sunk = ((anterior + posterior) / 2 - middle_height).clip(0)
    upper_share = draws.uniform(0, 1, n) ** 0.45  # the upper endplate gives way more often
    hollows = sunk[:, None] * np.column_stack([upper_share, 1 - upper_share])
    return replace(
        column,
        anterior=anterior,
        posterior=posterior,
        half_depth=column.half_depth * (1 + loss * draws.uniform(0, 0.25, n)),
        hollows=np.where(broken[:, None], hollows, column.hollows),
        deepest=column.deepest + 0.15 * broken[:, None],
        waists=column.waists * (1 - loss[:, None] * draws.uniform(0, 2, n, 2)),
        loss=loss,
    )


def _posture(draws: Draws, bends: Floats) -> Floats:
    """(3, levels) in radians: each body's slope, its lean to the side, and its twist about the column."""
    n = len(NAMES)

    def wandering(degrees: float) -> Floats:
        return np.convolve(draws.normal(0, degrees, n + 5), np.ones(6) / 6**0.5, "valid")

    slope = SLOPE * draws.number(0.25, 1.35) + draws.normal(0, 6) + wandering(4) + draws.normal(0, 1.2, n)
    slope[S1:] = slope[L5] + SLOPE[S1:] - SLOPE[L5] + draws.normal(0, 6)
    scoliosis = draws.number(0.2, 1.3)
    lean, twist = (scoliosis * (draws.normal(0, whole) + wandering(3.5)) for whole in (3, 5))
    kyphosis = bends.sum() / 2 - np.cumsum(bends) + bends / 2
    return np.array([np.radians(slope) + kyphosis, np.radians(lean), np.radians(twist)])


def _stacked(column: Column, discs: Floats, posture: Floats, slips: Floats) -> Column:
    """Stand each body on the next, with no disc closed at its front or back."""
    slope, lean, twist = posture
    axes = rotation(twist, 2, 0) @ rotation(lean, 1, 2) @ rotation(slope, 0, 1)
    wedges, heights = _wedge_angles(column), (column.anterior + column.posterior) / 2
    opening = np.abs(np.diff(slope) - (wedges[1:] + wedges[:-1]) / 2) * column.half_depth[1:]
    gaps = np.where(np.arange(len(opening)) < S1, np.maximum(discs[:-1], opening + 1.5), discs[:-1])
    halves = axes[:, 1] * heights[:, None] / 2
    steps = halves[:-1] + halves[1:] + gaps[:, None] * (axes[:-1, 1] + axes[1:, 1]) / 2
    steps += slips[1:, None] * axes[1:, 0]
    return replace(column, centres=np.cumsum([np.zeros(3), *steps], axis=0), axes=axes)


def rotation(angles: Floats, first: int, second: int) -> Floats:
    """(..., 3, 3) matrices that turn row vectors from the first axis towards the second."""
    matrices = np.tile(np.eye(3), (*np.shape(angles), 1, 1))
    matrices[..., first, first] = matrices[..., second, second] = np.cos(angles)
    matrices[..., first, second], matrices[..., second, first] = np.sin(angles), -np.sin(angles)
    return matrices
