"""A lateral DXA scan of T7 to L4, with 405 points, whose outlines and fractures are known exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout
from spinefit.phantom.body import body_layout
from spinefit.phantom.dxa_anatomy import (
    COLUMN,
    N_POINTS,
    Fracture,
    VertebralBody,
    build_column,
    random_fractures,
)
from spinefit.phantom.painting import paint_bone, paint_rod, smooth_noise, soft_step, white_noise
from spinefit.random import Keys, Purpose, derive, symmetric

LEVELS = COLUMN[2:-2]
CLICK_ERROR = 0.04  # standard deviation, as a share of the distance between vertebrae
MARGIN_MM = (45, 40), (70, 40)  # in front and above; behind and below
BLUR_MM = 1.0  # of a bone's edge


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

    def rod(
        start: tuple[float, float], end: tuple[float, float], radius: float, dense: float, bow: float = 0
    ) -> None:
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
