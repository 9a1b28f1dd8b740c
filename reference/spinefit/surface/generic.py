"""The built-in generic vertebra: a body with a waist, rounded rims and dished endplates."""

import re

import numpy as np

from spinefit.geometry.splines import sample_spline
from spinefit.surface.mesh import Mesh

# Round figures for an adult's body, in mm: depth, width and height. Other levels are interpolated.
BODY_SIZES = {
    "C3": (15, 19, 13),
    "C7": (17, 24, 14),
    "T1": (18, 27, 16),
    "T4": (23, 27, 18),
    "T8": (28, 31, 20),
    "T12": (31, 41, 24),
    "L1": (33, 43, 26),
    "L3": (35, 47, 28),
    "L5": (35, 51, 27),
}
DEFAULT_LEVEL = "L3"  # for a name that is no level of the spine
LEVELS_ABOVE = {"C": 0, "T": 7, "L": 19, "S": 24}
MERIDIANS = 64

# From the middle of the upper endplate down to the waist, as shares of the radius and of half the height.
RADII = 0, 0.35, 0.65, 0.86, 0.97, 1, 0.965, 0.925, 0.91
HEIGHTS = 0.9, 0.91, 0.95, 1, 0.98, 0.86, 0.6, 0.3, 0


def body_size(level: str) -> tuple[float, ...]:
    """The depth, width and height of this level's body, in mm."""
    ranks, sizes = [_rank(name) for name in BODY_SIZES], np.transpose(list(BODY_SIZES.values()))
    return tuple(float(np.interp(_rank(level), ranks, side)) for side in sizes)


def _rank(level: str) -> int:
    match = re.fullmatch(r"([CTLS])H?([0-9]{1,2})", level.strip().upper())  # some write Th for T
    return LEVELS_ABOVE[match[1]] + int(match[2]) if match else _rank(DEFAULT_LEVEL)


def generic_body(level: str = DEFAULT_LEVEL) -> Mesh:
    """The profile, swept around a kidney-shaped section, at this level's size. In mm, about the origin."""
    upper_half = np.column_stack([RADII, HEIGHTS])
    profile = np.concatenate([upper_half, upper_half[-2::-1] * (1, -1)])
    radius, height = sample_spline(profile, 2, closed=False).T
    angle = np.linspace(0, 2 * np.pi, MERIDIANS, endpoint=False)
    hollow_for_canal = 0.28 * np.exp(-(((angle - np.pi) / 0.55) ** 2))
    forwards = np.cos(angle) + hollow_for_canal
    forwards = 2 * (forwards - forwards.min()) / np.ptp(forwards) - 1

    axes = np.outer(radius, forwards), np.outer(radius, np.sin(angle)), np.outer(height, np.ones(MERIDIANS))
    # The first and last rings have no radius, so each becomes one vertex.
    kept = slice(MERIDIANS - 1, 1 - MERIDIANS)
    vertices = np.dstack(axes).reshape(-1, 3)[kept] * body_size(level) / 2
    index = np.arange(radius.size * MERIDIANS).reshape(-1, MERIDIANS)
    index = (index - kept.start).clip(0, len(vertices) - 1)
    beside = np.roll(index, -1, axis=1)
    pointing_up = np.stack([index[:-2], index[1:-1], beside[1:-1]], axis=-1)
    pointing_down = np.stack([index[1:-1], beside[2:], beside[1:-1]], axis=-1)
    return Mesh(vertices, np.concatenate([pointing_up, pointing_down]).reshape(-1, 3))
