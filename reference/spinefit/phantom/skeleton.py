"""Bones and metal as clouds of small masses, which a beam from any side can project.

A mass is in mm³ of water that would stop as many X-rays. The axes are those of `column.py`.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from spinefit.arrays import Floats
from spinefit.phantom.column import L5, NAMES, S1, T12, Column
from spinefit.random import Draws

Cloud = tuple[Floats, Floats]  # (..., 3) places, and masses that broadcast against them

# The parts of one side of a vertebral arch. Each has three control points of a curve, and then the radii of
# the tube round it. Places are in mm from the middle of the posterior wall, for a body that is 28 mm high.
THORACIC_ARCH = np.array([
    [(6, -7, 10), (-4, -7, 10), (-17, -5, 10), (5, 6.5, 4)],  # the pedicle
    [(-8, -9, 10), (-19, 0, 10), (-15, 20, 9), (4.5, 5, 3)],  # the isthmus and the inferior facet
    [(-7, -3, 10), (-10, -10, 11), (-10, -22, 10), (3, 4, 4)],  # the superior facet
    [(-9, -6, 10), (-17, -7, 20), (-26, -8, 31), (5, 5, 5)],  # the transverse process
    [(-14, 0, 7), (-24, 10, -2), (-46, 36, 0), (4, 6, 2)],  # the lamina and the spinous process
])  # fmt: skip
LUMBAR_ARCH = np.array([
    [(6, -6, 13), (-4, -5, 13), (-19, -3, 13), (6, 7.5, 5)],
    [(-8, -8, 13), (-23, 3, 12), (-20, 28, 12), (6, 6, 4)],
    [(-9, 0, 14), (-16, -8, 15), (-15, -23, 15), (6, 5, 4)],
    [(-10, -4, 14), (-13, -4, 28), (-16, -5, 42), (3, 5, 4)],
    [(-17, 7, 8), (-27, 8, -2), (-54, 15, 0), (6, 10, 2)],
])  # fmt: skip
ARCH_DENSITIES = np.array([1.4, 1, 0.9, 0.3, 0.6])
RIB = np.array([(0, -9, 15), (-80, 5, 90), (15, 65, 190), (150, 150, 90)])  # control points, likewise
# One side of the pelvis, from the centre of S1: the iliac crest, the brim, the sciatic notch and the femur.
PELVIS = np.array([
    [(-55, 15, 35), (-50, -75, 70), (50, -70, 140), (80, 15, 120), (7, 7, 5)],
    [(0, 0, 45), (15, 40, 65), (60, 75, 65), (85, 115, 10), (8, 8, 8)],
    [(-45, 40, 45), (5, 20, 55), (15, 70, 60), (0, 150, 55), (7, 7, 7)],
    [(40, 72, 85), (40, 100, 90), (40, 130, 120), (40, 260, 120), (24, 24, 24)],
])  # fmt: skip
HOLLOW, SOLID = 0.14, 0.5  # powers that spread a tube's masses: near its surface, or evenly


@cache
def even_samples(count: int) -> Floats:
    """(3, count) numbers in [0, 1) that fill the cube far more evenly than random ones do."""
    steps = 1 / count, (5**0.5 - 1) / 2, 2**0.5  # irrational steps never fall into line
    return np.asarray(np.outer(steps, np.arange(count) + 0.5) % 1, np.float32)


def skeleton(column: Column, draws: Draws) -> Iterator[Cloud]:
    yield from _bodies(column, draws)
    yield from _arches_and_ribs(column, draws)
    for side in (-1, 1):
        curves = (PELVIS[:, :-1] + draws.normal(0, 6, len(PELVIS), 4, 3)) * (1, 1, side) + column.centres[S1]
        yield tubes(curves, PELVIS[:, -1], draws.uniform(0.1, 0.45, len(PELVIS)), HOLLOW, 24_000)
    if draws.number(0, 1) < 0.15:
        yield from _screws_and_rods(column, draws)


def tubes(controls: Floats, radii: Floats, density: Floats | float, spread: float, count: int) -> Cloud:
    """Tubes with closed ends round Bézier curves. controls: (..., k, 3). radii: (..., 3). density: (...)."""
    along, around, outwards = even_samples(count)
    weights = np.ones((1, count), np.float32)
    for _ in range(controls.shape[-2] - 1):  # the Bernstein polynomials, a degree at a time
        lower, weights = weights, np.pad(weights * (1 - along), ((0, 1), (0, 0)))
        weights[1:] += lower * along
    controls, radii = controls.astype(np.float32), np.asarray(radii, np.float32)
    tangents = lower.T @ np.diff(controls, axis=-2) * len(lower)
    speeds = np.sqrt(np.einsum("...i,...i", tangents, tangents))
    tangents /= speeds[..., None]
    first = np.cross(tangents, np.array([0.48, 0.6, -0.64], np.float32))  # any axis that no tube follows
    first /= np.sqrt(np.einsum("...i,...i", first, first))[..., None]
    taper = 1 - (2 * along - 1) ** 8
    offset = outwards**spread * np.sqrt(taper) * np.exp(2j * np.pi * around)
    offsets = first * offset.real[:, None] + np.cross(tangents, first) * offset.imag[:, None]
    section = np.pi * radii.prod(axis=-1) ** (2 / 3)
    masses = np.asarray(density * section / count, np.float32)[..., None] * speeds * taper
    return weights.T @ controls + offsets * radii[..., None, :], masses


def _bodies(column: Column, draws: Draws) -> Iterator[Cloud]:
    """Each body's marrow, wall and endplates."""
    n, area = len(NAMES), (np.pi * column.half_depth * column.half_width)[:, None]
    marrow = draws.number(0.15, 0.7) * (1 - 0.75 * column.frailty) * draws.normal(1, 0.07, n, 1)
    marrow *= 1 + column.loss[:, None] * draws.uniform(0, 4, n, 1)  # crushed bone is denser
    down, angle, radius = even_samples(16_000)
    places, heights = _in_bodies(column, np.sqrt(radius), angle, down)
    yield places, marrow * area * heights / len(down)

    down, angle, inwards = even_samples(8000)
    places, heights = _in_bodies(column, 1.01 - 0.05 * inwards, angle, down)
    wall = draws.number(0.4, 1.4) * (1 - 0.4 * column.frailty) * draws.uniform(0.7, 1.3, n, 1)
    yield places, wall * 2 * np.sqrt(np.pi * area) * heights / len(down)

    radius, angle, inwards = even_samples(4000)
    plate, ring = draws.number(0.5, 1.8), 1 + draws.number(0, 1.5) * radius**4
    fused = np.where(np.arange(n) > S1, 0.3, 1)[:, None]
    for side in (0, 1):
        # Most of an endplate is thin, but the bone under it may have hardened, most of all after a fracture.
        hardened = draws.uniform(0, 0.15 + column.loss[:, None], n, 1)
        down = draws.number(0.02, 0.05) * inwards + hardened * inwards**6
        places, _ = _in_bodies(column, np.sqrt(radius), angle, np.abs(side - down))
        yield places, plate * ring * fused * draws.uniform(0.6, 1.4, n, 1) * area / len(radius)


def _in_bodies(column: Column, radius: Floats, turns: Floats, down: Floats) -> tuple[Floats, Floats]:
    """Places in every body, and its height there. All three coordinates run from 0 to 1."""
    cos, sin = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    upper, lower = column.endplates(radius * cos, radius * sin)
    front, end = (1 + cos) / 2, (2 * down - 1) ** 2
    waist = (column.waists[:, :1] * (1 - front) + column.waists[:, 1:] * front) * (1 - end)
    lip = np.where(down < 0.5, column.lips[:, :1], column.lips[:, 1:]) * end**4 * front
    # From above a body is a kidney: its back is squarer than its front, and dented by the canal.
    kidney = 1 + (cos < 0) * (0.5 * (cos * sin) ** 2 - 0.07 * cos**16)
    reach = radius * kidney * (1 - waist + lip)
    x, z = column.half_depth[:, None] * reach * cos, column.half_width[:, None] * reach * sin
    own = np.stack([x, upper + down * (lower - upper), z], axis=-1, dtype=np.float32)
    return column.place(own), lower - upper


def _from_posterior_wall(column: Column, places: Floats) -> Floats:
    """(levels, ..., 3) places that are measured from each posterior wall, in the patient's axes."""
    walls = np.outer(column.half_depth[: len(places)], (1, 0, 0))
    return column.place(places - walls.reshape(-1, *[1] * (places.ndim - 2), 3))


def _arches_and_ribs(column: Column, draws: Draws) -> Iterator[Cloud]:
    n, ribs, parts = len(NAMES), T12 + 1, len(ARCH_DENSITIES)
    lumbar = np.interp(range(n), (T12 - 2, T12 + 1), (0, 1))[:, None, None, None]
    size = (column.whole_height / 28)[:, None, None, None] ** np.array([0.3, 1, 0.3])
    size[S1:] *= np.linspace((0.6, 1, 1.5), (0.25, 1, 1), n - S1)[:, None, None]  # the sacrum's are low
    usual = THORACIC_ARCH + lumbar * (LUMBAR_ARCH - THORACIC_ARCH)
    arches = usual * size * draws.normal(1, 0.08, parts, 1, 3)
    arch_density, rib_density = draws.number(0.35, 1.1), draws.number(0.25, 0.9)
    cage = RIB * draws.uniform((0.75, 0.5, 0.85), (1.25, 1.5, 1.1), 3)
    cage = cage * np.interp(range(ribs), (0, 5, T12 - 2, T12), (0.5, 1, 1, 0.7))[:, None, None]
    cage[-2:, -1] = (cage[-2:, -2] + cage[-2:, -1]) / 2  # the floating ribs end at the side
    for side in (-1, 1):
        curves = (arches[:, :, :-1] + draws.normal(0, 1, n, parts, 3, 3)) * (1, 1, side)
        density = arch_density * ARCH_DENSITIES * draws.uniform(0.7, 1.3, n, parts)
        yield tubes(_from_posterior_wall(column, curves), arches[:, :, -1], density, HOLLOW, 1500)
        shifts = (draws.normal(0, 7, 4, 3) + draws.normal(0, 2, ribs, 4, 3)) * np.arange(4)[:, None] ** 0.5
        curves = _from_posterior_wall(column, np.zeros((ribs, 1, 3))) + (cage + shifts) * (1, 1, side)
        yield tubes(curves, draws.uniform((4, 5.5, 3), (5, 7.5, 4), ribs, 3), rib_density, HOLLOW, 12_000)


def _screws_and_rods(column: Column, draws: Draws) -> Iterator[Cloud]:
    top = int(draws.number(4, L5 - 1))
    fixed = slice(top, min(top + int(draws.number(2, 6)), S1) + 1)
    density = draws.number(8, 20)
    for side in (-1, 1):
        ends = draws.normal([(-27, -5, 20 * side), (24, -4, 8 * side)], 2, len(NAMES), 2, 3)
        screws = _from_posterior_wall(column, ends)[fixed]
        yield tubes(screws, np.full(3, 3.0), density, SOLID, 6000)
        yield tubes(screws[:, 0], np.full(3, 3.5), density, SOLID, 20_000)
