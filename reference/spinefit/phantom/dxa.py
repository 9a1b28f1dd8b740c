"""A lateral DXA scan of T7 to L4, with 405 points, whose outlines and fractures are known exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout
from spinefit.phantom.body import body_layout, body_outline
from spinefit.phantom.painting import paint_bone, paint_rod, smooth_noise, soft_step, white_noise
from spinefit.random import Keys, Purpose, derive, normal, symmetric, uniform

# Two more levels at each end than are annotated, so that the end ones have neighbours in the picture.
COLUMN = ("T5", "T6", "T7", "T8", "T9", "T10", "T11", "T12", "L1", "L2", "L3", "L4", "L5", "S1")
N_POINTS = dict(zip(COLUMN, [40] * 7 + [41] * 7, strict=True))

# A plausible adult, from the top. Not measurements.
POSTERIOR_HEIGHT = (21, 22, 23, 23.5, 24.5, 26, 27.5, 29.5, 31, 32, 32.5, 32, 30, 28)
ANTERIOR_SHARE = (0.92, 0.91, 0.91, 0.91, 0.92, 0.93, 0.92, 0.93, 0.94, 0.97, 1, 1.03, 1.1, 1.12)
DEPTH = (26, 27, 28.5, 30, 31, 32, 33, 34, 35, 36, 37, 37, 37, 33)
DISC = (4.5, 4.5, 5, 5, 5.5, 6, 6.5, 7.5, 9, 10, 11, 11.5, 11, 5)
TILT_DEGREES = (-13, -10, -6, -2, 2, 6, 10, 12, 12, 9, 3, -5, -16, -30)  # positive: the front is higher

# The share of the loss that falls on the anterior, middle and posterior height.
COLLAPSE = {"wedge": (1, 0.5, 0), "biconcave": (0, 1, 0), "crush": (1, 1, 1)}
LOSS_OF_GRADE = {1: (0.21, 0.24), 2: (0.28, 0.37), 3: (0.44, 0.54)}

LEVELS = COLUMN[2:-2]
CLICK_ERROR = 0.04  # standard deviation, as a share of the distance between vertebrae
MARGIN_MM = (45, 40), (70, 40)  # in front and above; behind and below
BLUR_MM = 1.0  # of a bone's edge


@dataclass(frozen=True)
class Fracture:
    kind: str  # a key of COLLAPSE
    grade: int  # 1 to 3


@dataclass(frozen=True)
class VertebralBody:
    """`pose` takes the body's own frame, with its centre at the origin, to the patient's."""

    name: str
    pose: Similarity
    outline: Floats
    depth: float
    height: float


def random_fractures(key: Keys, rate: float) -> dict[str, Fracture]:
    """Each level breaks with probability `rate`; all kinds and grades are equally likely."""
    draws = uniform(key, np.arange(3 * len(COLUMN))).reshape(-1, 3)
    return {
        name: Fracture(list(COLLAPSE)[int(3 * kind)], 1 + int(3 * grade))
        for name, (chance, kind, grade) in zip(COLUMN, draws, strict=True)
        if chance < rate
    }


def build_column(key: Keys, fractures: Mapping[str, Fracture]) -> list[VertebralBody]:
    """Stack the bodies from the top. A fracture shortens the column, and a wedge bends it forward."""
    stature, build, curvature, lean, discs = normal(derive(key, 0), np.arange(5)).clip(-2.5, 2.5)
    size = 1 + 0.05 * stature
    bodies, top, kyphosis = [], 0j, 0.0
    for level, name in enumerate(COLUMN):
        own = normal(derive(key, 1, level), np.arange(9)).clip(-2.5, 2.5)
        depth = DEPTH[level] * size * (1 + 0.04 * build + 0.02 * own[0])
        posterior = POSTERIOR_HEIGHT[level] * size * (1 + 0.015 * own[1])
        anterior = posterior * (ANTERIOR_SHARE[level] + 0.02 * own[2])
        healthy = np.array([anterior, (anterior + posterior) / 2 * (0.91 + 0.015 * own[3]), posterior])
        heights = healthy * _height_left(derive(key, 2, level), fractures.get(name))
        lost = healthy - heights
        half_bend = 0.3 * (lost[0] - lost[2]) / depth  # the discs take up the rest
        tilt = np.radians(TILT_DEGREES[level] * (1 + 0.25 * curvature) + 3 * lean + 1.2 * own[4])
        turn = complex(np.exp(1j * (tilt + kyphosis + half_bend)))
        kyphosis = 0.7 * (kyphosis + 2 * half_bend)  # and the patient straightens up further down
        height = float(heights[[0, 2]].mean())
        centre = top + turn * complex(0.6 * own[5], height / 2)
        waist, upper_share = 0.07 + 0.015 * own[6], 0.55 + 0.1 * own[7]
        outline = body_outline(depth, heights.tolist(), N_POINTS[name], waist, upper_share)
        bodies.append(VertebralBody(name, Similarity(turn, centre), outline, depth, height))
        top = centre + turn * 1j * (height / 2 + DISC[level] * size * (1 + 0.08 * discs + 0.08 * own[8]))
    return bodies


def _height_left(key: Keys, fracture: Fracture | None) -> Floats:
    if fracture is None:
        return np.ones(3)
    least, most = LOSS_OF_GRADE[fracture.grade]
    loss = least + (most - least) * float(uniform(key, 0))
    return np.array([1 - loss * share for share in COLLAPSE[fracture.kind]])


@dataclass(frozen=True)
class DxaPhantom:
    """The patient faces left. `status` has an entry a level: normal, or grade1 to grade3."""

    image: Image  # uint8
    points: Floats  # (n, 2), in the order of `dxa_layout`
    centres: Floats  # (levels, 2), as someone would click them: a little off
    status: tuple[str, ...]
    fractures: Mapping[str, Fracture]
    spacing_mm: float


def dxa_layout(levels: Sequence[str] = LEVELS) -> Layout:
    """The layout of a phantom's points. `levels` are neighbours, from the top."""
    if not any(tuple(levels) == LEVELS[first : first + len(levels)] for first in range(len(LEVELS))):
        raise InputError(f"the phantom's levels must be neighbours among {', '.join(LEVELS)}")
    return body_layout(levels, [N_POINTS[name] for name in levels])


def make_dxa(
    seed: int,
    index: int = 0,
    levels: Sequence[str] = LEVELS,
    spacing_mm: float = 0.8,
    fracture_rate: float = 0.15,
    fractures: Mapping[str, Fracture] | None = None,
) -> DxaPhantom:
    """Patient number `index` of the cohort `seed`, cropped round `levels`.

    Each level is fractured with probability `fracture_rate`, unless `fractures` says which are.
    """
    layout, key = dxa_layout(levels), derive(seed, Purpose.PHANTOM, index)
    if fractures is None:
        fractures = random_fractures(derive(key, 0), fracture_rate)
    bodies, shape = _frame(build_column(derive(key, 1), fractures), levels, spacing_mm, derive(key, 2))
    points = _points(bodies, levels)
    density = _soft_tissue(shape, bodies, spacing_mm, derive(key, 3))
    for level, body in enumerate(bodies):
        _paint_vertebra(density, body, derive(key, 4, level))
    gap = np.mean([1.25 * body.height for body in bodies if body.name in levels]) / spacing_mm
    return DxaPhantom(
        image=_expose(density, spacing_mm, derive(key, 5)),
        points=points,
        centres=layout.centres(points) + CLICK_ERROR * gap * white_noise(derive(key, 6), (len(levels), 2)),
        status=tuple(f"grade{fractures[name].grade}" if name in fractures else "normal" for name in levels),
        fractures={name: fractures[name] for name in levels if name in fractures},
        spacing_mm=spacing_mm,
    )


def _points(bodies: Sequence[VertebralBody], levels: Sequence[str]) -> Floats:
    return np.concatenate([body.pose(body.outline) for body in bodies if body.name in levels])


def _frame(
    bodies: Sequence[VertebralBody], levels: Sequence[str], spacing_mm: float, key: Keys
) -> tuple[list[VertebralBody], tuple[int, int]]:
    """The bodies with poses in pixels, and the shape of an image that holds `levels` a little off centre."""
    points = _points(bodies, levels)
    corner = points.min(axis=0) - MARGIN_MM[0] + 10 * symmetric(key, np.arange(2))
    columns, rows = (np.ptp(points, axis=0) + np.sum(MARGIN_MM, axis=0)) / spacing_mm
    to_pixels = Similarity(1 / spacing_mm, -complex(*corner) / spacing_mm)
    return [replace(body, pose=to_pixels @ body.pose) for body in bodies], (int(rows), int(columns))


def _soft_tissue(
    shape: tuple[int, int], bodies: Sequence[VertebralBody], spacing_mm: float, key: Keys
) -> Floats:
    """The trunk with the skin of the back, dark lungs above the diaphragm, bowel gas and the iliac crest."""
    y, x = np.arange(shape[0])[:, None], np.arange(shape[1])
    centres = np.array([body.pose.shift for body in bodies])
    behind_mm = (x - np.interp(y, centres.imag, centres.real)) * spacing_mm
    dome, lung, crest = symmetric(derive(key, 0), np.arange(3))
    below_mm = (y - centres[COLUMN.index("T11")].imag) * spacing_mm - 25 * dome - (behind_mm + 50) ** 2 / 160
    lungs = soft_step(-below_mm, 4) * soft_step(38 - behind_mm, 10)
    gas = soft_step(smooth_noise(derive(key, 1), shape, 14 / spacing_mm) - 1, 0.35)
    density = 0.34 * soft_step(72 - behind_mm, 10) - (0.17 + 0.04 * lung) * lungs
    density -= 0.09 * gas * (1 - lungs) * soft_step(-5 - behind_mm, 12)
    density += 0.025 * smooth_noise(derive(key, 2), shape, 35 / spacing_mm)
    ilium = bodies[COLUMN.index("L5")].pose(np.array([[-10, 48 + 10 * crest], [25, 42 + 10 * crest]]))
    paint_rod(density, ilium, 55 / spacing_mm, 0.1, 2.5 / spacing_mm)
    return np.asarray(density)


def _paint_vertebra(density: Floats, body: VertebralBody, key: Keys) -> None:
    """The body, its pedicle, facets and spinous process, and in the chest a pair of ribs across it."""
    pixels_per_mm, back, top = body.pose.scale, body.depth / 2, -body.height / 2
    blur = max(BLUR_MM * pixels_per_mm, 0.6)
    own = symmetric(key, np.arange(8)).tolist()
    thoracic = body.name.startswith("T")

    def rod(start: ArrayLike, end: ArrayLike, radius: float, dense: float, bow: float = 0) -> None:
        paint_rod(density, body.pose(np.array([start, end])), radius * pixels_per_mm, dense, 2 * blur, bow)

    paint_bone(density, body.pose(body.outline), 0.1 + 0.03 * own[0], 0.1 + 0.03 * own[1], blur)
    rod((back + 4, 0.4 * top), (back + 13, 0.4 * top), 5, 0.1)
    rod((back + 16, 1.1 * top), (back + 21, -1.3 * top), 5, 0.1)
    rod((back + 25, 2), (back + 43, (20 if thoracic else 8) + 3 * own[2]), 4.5 if thoracic else 8, 0.08)
    if thoracic:
        for shift, slope in (own[3:5], own[5:7]):
            start, end = (back + 32, top + 6 + 7 * shift), (-95, 62 + 7 * shift + 14 * slope)
            rod(start, end, 5, 0.05 + 0.015 * own[7], 0.07)


def _expose(density: Floats, spacing_mm: float, key: Keys) -> Image:
    """Add texture, scan lines and noise that grows with density, at a random brightness and contrast."""
    gain, offset, dose = symmetric(derive(key, 0), np.arange(3))
    texture = 0.016 * smooth_noise(derive(key, 1), density.shape, 3 / spacing_mm)
    lines = 0.005 * white_noise(derive(key, 2), (len(density), 1))
    noise = (1 + 0.3 * dose) * (0.014 + 0.05 * density) * white_noise(derive(key, 3), density.shape)
    grey = (1.1 + 0.12 * gain) * (density + texture + lines + noise) + 0.06 + 0.03 * offset
    return np.asarray((255 * grey).round().clip(0, 255), np.uint8)
