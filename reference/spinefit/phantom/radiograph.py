"""A simulated radiograph of any stretch of the spine, with six exact points on each of T4 to L5 in view."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.geometry.blurring import blur
from spinefit.layout import Facing, Layout
from spinefit.phantom.body import body_layout
from spinefit.phantom.column import L5, NAMES, S1, T12, Column, random_column, rotation
from spinefit.phantom.painting import paint_rod, smooth_noise, soft_step
from spinefit.phantom.skeleton import SOLID, Cloud, skeleton, tubes
from spinefit.random import Draws, Purpose, derive

OUTLINED = slice(NAMES.index("T4"), L5 + 1)
LEVELS = NAMES[OUTLINED]
GRADE_LOSSES = (0.2, 0.25, 0.4)  # at which Genant's grades start
FIELDS = (("T1", "S5"), ("T2", "L2"), ("T7", "L5"), ("T9", "S3"), ("T11", "S5"))  # the usual films' ends


@dataclass(frozen=True)
class Radiograph:
    """Levels are those of `radiograph_layout`."""

    image: Image  # uint8
    points: Floats  # (n, 2), and NaN for a vertebra that is not wholly in view
    status: tuple[str, ...]  # of each level: normal, or grade1 to grade3
    facing: Facing
    spacing_mm: float


@dataclass(frozen=True)
class _Camera:
    """A cone beam. In its axes x and y lie along the film, and z points away from the source."""

    axes: Floats  # (3, 3) takes the patient's row vectors to the camera's
    aim: Floats  # the place in the patient that the central ray passes through
    source_mm: float  # from there
    corner: Floats  # of the film, in mm from the central ray
    shape: tuple[int, int]
    spacing_mm: float

    def pixels(self, places: Floats) -> Floats:
        """Where (..., 3) places fall on the film: (2, ...) columns and rows."""
        kind = places.dtype
        x, y, z = self.axes.T.astype(kind) @ (places - self.aim.astype(kind)).reshape(-1, 3).T
        scale = self.source_mm / self.spacing_mm / (self.source_mm + z)
        left, top = (self.corner / self.spacing_mm).tolist()
        return np.stack([x * scale - left, y * scale - top]).reshape(2, *places.shape[:-1])

    def shadow(self, cloud: Cloud) -> Floats:
        """The thickness, in mm of water, that the cloud puts before each pixel."""
        (x, y), (rows, columns) = self.pixels(cloud[0]), self.shape
        seen = (x > 0) & (x < columns - 1) & (y > 0) & (y < rows - 1)
        x, y, masses = x[seen], y[seen], np.broadcast_to(cloud[1], seen.shape)[seen] / self.spacing_mm**2
        (across, left), (down, top) = np.modf(x), np.modf(y)
        corner, total = top.astype(np.intp) * columns + left.astype(np.intp), np.zeros(rows * columns)
        for start, share in ((0, masses * (1 - down)), (columns, masses * down)):  # share out bilinearly
            np.add.at(total[start:], corner, (share * (1 - across)).astype(float))
            np.add.at(total[start + 1 :], corner, (share * across).astype(float))
        return total.reshape(self.shape).astype(np.float32)

    def offsets(self, place: Floats) -> tuple[Floats, Floats]:
        """Each pixel's x, as a row, and y, as a column, in mm from where a place falls."""
        x, y = (
            (np.arange(length, dtype=np.float32) - at) * self.spacing_mm
            for length, at in zip(self.shape[::-1], self.pixels(place).tolist(), strict=True)
        )
        return x, y[:, None]

    def ellipsoid(self, centre: Floats, radii: Floats | tuple[float, float, float]) -> Floats:
        """The thickness of an ellipsoid whose radii lie along the patient's axes."""
        (x, y), (across, down, deep) = self.offsets(centre), np.sqrt(np.square(radii) @ self.axes**2).tolist()
        return np.asarray(2 * deep * np.sqrt((1 - (x / across) ** 2 - (y / down) ** 2).clip(0)))

    def noise(self, draws: Draws, grain_mm: float) -> Floats:
        return smooth_noise(draws.key(), self.shape, grain_mm / self.spacing_mm).astype(np.float32)


def radiograph_layout() -> Layout:
    """T4 to L5, each with the front, middle and back of both endplates."""
    return body_layout(LEVELS, [6] * len(LEVELS))


def make_radiograph(
    seed: int,
    index: int = 0,
    *,
    facing: Facing = "left",
    view: Literal["lateral", "frontal"] = "lateral",
    field: tuple[str, str] | None = None,
    fracture_rate: float = 0.12,
    negative: bool = False,
    spacing_mm: float = 0.55,
) -> Radiograph:
    """Patient number `index` of the cohort `seed`.

    field: the highest and the lowest vertebra in view, among T1 to S5. Without it, one of the usual films.
    fracture_rate: each vertebra's probability of a fracture. negative: whether bone is dark.
    In a frontal view the points lie on the middle line, and tell only where each vertebra is.
    """
    anatomy, bones, aiming, organs, film = (
        Draws(derive(seed, Purpose.PHANTOM, 2**33, index, k)) for k in range(5)
    )
    column = random_column(anatomy, fracture_rate)
    camera = _aim_camera(column, aiming, view == "frontal", field, spacing_mm)
    bone = sum(camera.shadow(cloud) for cloud in skeleton(column, bones))
    texture = 1 + bones.number(0.03, 0.12) * camera.noise(bones, 2.5)
    bone *= texture + bones.number(0.05, 0.2) * camera.noise(bones, 9)
    image = _expose(bone + _soft_tissue(column, camera, organs), camera, film)

    points = np.moveaxis(camera.pixels(column.six_points()[OUTLINED]), 0, -1)
    points[((points < 0) | (points > np.array(camera.shape[::-1]) - 1)).any(axis=(1, 2))] = np.nan
    if facing == "left":
        image, points[..., 0] = image[:, ::-1].copy(), camera.shape[1] - 1 - points[..., 0]
    grades = np.digitize(column.loss[OUTLINED], GRADE_LOSSES)
    status = tuple(f"grade{grade}" if grade else "normal" for grade in grades)
    return Radiograph(255 - image if negative else image, points.reshape(-1, 2), status, facing, spacing_mm)


def _aim_camera(
    column: Column, draws: Draws, frontal: bool, field: tuple[str, str] | None, spacing_mm: float
) -> _Camera:
    ends = np.array([NAMES.index(name) for name in field or FIELDS[int(draws.number(0, len(FIELDS)))]])
    if field is None:
        ends = (ends + draws.normal(0, 1, 2).round().astype(int)).clip(0, len(NAMES) - 1)
    shown = column.centres[ends[0] : ends[1] + 1]
    axes, aim = rotation(np.array(frontal * np.pi / 2), 2, 0), shown.mean(axis=0)
    on_film = ((shown - aim) @ axes)[:, :2]
    corner = on_film.min(axis=0) - draws.uniform((75, 22), (130, 35), 2)
    columns, rows = (on_film.max(axis=0) + draws.uniform((60, 25), (160, 45), 2) - corner) / spacing_mm
    return _Camera(axes, aim, draws.number(900, 1800), corner, (int(rows), int(columns)), spacing_mm)


def _soft_tissue(column: Column, camera: _Camera, draws: Draws) -> Floats:
    """The trunk, with its lungs, heart, bowel gas and iliac wings, and the edges of arms and clothes."""
    centres, (forward, _, sideways) = column.centres, np.abs(camera.axes[:, 0]).tolist()
    spine_x, spine_y = camera.pixels(centres[: S1 + 2])
    line = np.interp(np.arange(camera.shape[0]), spine_y, spine_x)[:, None]
    line = blur(line, 20 / camera.spacing_mm).astype(np.float32)
    ahead = (np.arange(camera.shape[1], dtype=np.float32) - line) * camera.spacing_mm  # of the spine, in mm

    def cylinder(behind: float, half_depth: float, half_width: float, aside: float = 0) -> Floats:
        """The thickness of an elliptic cylinder that follows the spine, and ends so far behind it."""
        across = ahead - forward * (half_depth - behind) - sideways * aside
        radius = forward * half_depth + sideways * half_width
        thickest = 2 * half_depth * half_width / radius
        return np.asarray(thickest * np.sqrt((1 - (across / radius) ** 2).clip(0)))

    half_depth, half_width = draws.number(105, 150), draws.number(135, 175)
    trunk = cylinder(draws.number(70, 105), half_depth, half_width)
    tissue = trunk + draws.number(3, 15) * camera.noise(draws, 60)
    diaphragm, lungs = centres[T12 - 2] + draws.normal((65, -12, 0), (12, 22, 0), 3), np.zeros_like(tissue)
    for side in (-1, 1):
        x, y = camera.offsets(diaphragm + draws.normal((0, 0, 70 * side), 9, 3))
        above = x**2 / draws.number(130, 300) - y + 2 * camera.noise(draws, 35)
        lung = cylinder(draws.number(35, 50), half_depth - 20, 0.4 * half_width, 0.48 * half_width * side)
        lungs += lung * soft_step(above, draws.number(0.7, 3))
        wing = centres[S1] + draws.normal((12, 30, 80 * side), 7, 3)
        tissue += draws.number(0.3, 1.2) * camera.ellipsoid(wing, (75, 72, 25)).clip(max=15)
    heart = camera.ellipsoid(np.add(diaphragm, (40, -10, 20)), (60, 85, 35))
    tissue -= draws.number(0.2, 0.65) * (lungs - heart).clip(0)
    markings = camera.shadow(_vessels(centres[5] + (40, 0, 0), draws)) + 1.5 * camera.noise(draws, 2.5)
    tissue += markings * (lungs / 150).clip(max=1) * draws.number(0.5, 1.5)

    bowel = soft_step(ahead * forward + 60 * sideways - draws.number(-15, 40), 20)
    bowel = bowel * soft_step(camera.offsets(diaphragm)[1] - 50, 20)
    gas = camera.noise(draws, 16) + 0.4 * camera.noise(draws, 6) + 0.15 * camera.noise(draws, 2.2)
    tissue -= draws.number(6, 28) * np.sqrt((gas - draws.number(0, 1.3) - 3 * (1 - bowel)).clip(0))
    for _ in range(int(draws.number(2, 8))):
        x, y = camera.offsets(centres[int(draws.number(0, 1) ** 2 * L5)] + draws.normal((25, 0, 0), 30, 3))
        angle, fading = draws.number(-0.3, 2.2), draws.number(4, 60)
        bow = (x**2 + y**2) * draws.number(-0.003, 0.003)
        beyond = x * float(np.sin(angle)) - y * float(np.cos(angle)) + bow
        extent = np.exp(-beyond.clip(0) / fading - (x**2 + y**2) / 110**2)
        tissue += draws.number(3, 25) * soft_step(beyond, draws.number(0.6, 3)) * extent
    return tissue


def _vessels(hilum: Floats, draws: Draws, count: int = 150) -> Cloud:
    """The lungs' vessels, which run outwards from the hilum."""
    starts = draws.normal(0, (45, 65, 50), count, 1, 3)
    outwards = starts / np.linalg.norm(starts, axis=-1, keepdims=True)
    curves = hilum + starts + np.cumsum(16 * outwards + draws.normal(0, 6, count, 4, 3), axis=1)
    return tubes(curves, draws.uniform(0.6, 2.4, count, 1) * np.ones(3), 1.2, SOLID, 600)


def _expose(thickness: Floats, camera: _Camera, draws: Draws) -> Image:
    """Blur, noise, a machine's evening out of the contrast, and on some films the lines of a ruler."""
    pixel = camera.spacing_mm
    grey = np.hypot(thickness, draws.number(0, 1) * np.median(thickness))  # thin parts burn out
    quanta = draws.uniform(-1, 1, *camera.shape).astype(np.float32)
    grey = blur(grey + draws.number(2, 12) * quanta, draws.number(0.3, 0.65) / pixel)
    grey += draws.number(0.2, 1.2) * camera.noise(draws, 3)
    sharpening = 1.5 * draws.number(0, 1) ** 2 * (grey - blur(grey, 3 / pixel))
    grey += sharpening - draws.number(0, 0.75) * blur(grey, 20 / pixel)
    darkest, brightest = np.percentile(grey[::4, ::4], (draws.number(2, 15), 99.8)).tolist()
    gain, gamma = draws.number(0.75, 1), draws.number(0.6, 1.6)
    grey = ((grey - darkest) / (brightest - darkest) * gain).clip(0, 1) ** gamma
    if draws.number(0, 1) < 0.2:
        lines, pitch = np.zeros_like(grey), draws.number(45, 60) / pixel
        for at in np.arange(draws.number(0, pitch), max(grey.shape), pitch):
            ends = np.array([(at, 0), (at + 5, max(grey.shape))])
            for each in (ends, ends[:, ::-1]):
                paint_rod(lines, each, 0.3 / pixel, 1, 0.5)
        grey += (1 - grey) * lines.clip(max=1) * draws.number(0.2, 0.7)
    return np.asarray((255 * grey).round(), np.uint8)
