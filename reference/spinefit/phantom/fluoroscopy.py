"""A lateral fluoroscopy clip of the lumbar spine as it bends, with exact outlines and joint motion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.geometry.resampling import bilinear
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout
from spinefit.phantom import painting
from spinefit.phantom.body import body_layout, body_outline
from spinefit.phantom.dxa import COLUMN, VertebralBody, build_column
from spinefit.phantom.painting import paint_bone, paint_rod, smooth_noise, soft_step, white_noise
from spinefit.random import Keys, Purpose, derive, normal, permutation, symmetric, uniform

SLABS_MM = (-14.0, 0.0, 14.0)  # a cone beam sees a vertebra as slabs this far from its middle plane
LEVELS = ("L1", "L2", "L3", "L4", "L5")
N_POINTS = 43  # on each outline
PERIOD = 75  # frames that a bend takes, at the least
SLIDE_MM, SUDDEN_TURN_DEG = 2.0, 3.0  # each within two frames
BLUR_MM, SMEAR_MM = 0.5, 2.0  # of a sharp frame, and of one in which the patient jerked
NOISE = 0.035  # as a share of the brightness, at a density of 0
MARGIN_MM = (30, 20), (55, 20)  # in front and above; behind and below

Poses = Sequence[Sequence[Similarity]]  # by frame and body


@dataclass(frozen=True)
class Beam:
    """The default is a parallel beam with nothing in its way, in which bones move exactly rigidly.

    source_mm: the source's distance. Near and far sides of a vertebra then shift apart as it moves.
    sway_mm: how far the patient sways towards the source, which magnifies the spine.
    lean_deg: how far the trunk leans towards it, which opens the endplates.
    scatter: the scattered light, as a share of the mean direct light.
    ribs, wire: whether these stand still across the spine.
    collimator_mm: how far in front of the top vertebra's centre, at the start, the beam is cut off.
    """

    source_mm: float = np.inf
    sway_mm: float = 0.0
    lean_deg: float = 0.0
    scatter: float = 0.0
    ribs: bool = False
    wire: bool = False
    collimator_mm: float = np.inf


PARALLEL = Beam()


def paint_obstacles(density: Floats, beam: Beam, top: Similarity) -> None:
    """top: the first pose of the top vertebra, from mm in its own frame to pixels."""
    if beam.ribs:
        for drop in (-10, 26, 62):
            ends = top(np.array([[45.0, drop - 35], [-80, drop + 55]]))
            paint_rod(density, ends, 6 * top.scale, 0.1, 0.8 * top.scale, 0.06)
    if beam.wire:
        paint_rod(density, top(np.array([[-6.0, -60], [8, 200]])), 0.7 * top.scale, 1.2, 0.5, 0.02)


def detected_light(direct: Floats, beam: Beam, top: Similarity) -> Floats:
    """With the scatter, and dark beyond the collimator. The patient faces left."""
    inside = np.arange(direct.shape[1]) - (top.shift.real - beam.collimator_mm * top.scale)
    light = (direct + beam.scatter * direct.mean()) / (1 + beam.scatter)
    return np.asarray(light * (1 - 0.97 * soft_step(-inside, 1)), direct.dtype)


@dataclass(frozen=True)
class FluoroscopyPhantom:
    """Bone is dark. The joints, between neighbours of the layout, are measured from the first frame."""

    frames: Image  # (frames, rows, columns) uint8
    points: Floats  # (frames, n, 2)
    layout: Layout
    flexion_deg: Floats  # (frames, joints)
    slide_mm: Floats  # (frames, joints), forwards
    spacing_mm: float
    fps: float = 15.0


def make_fluoroscopy(
    seed: int = 0,
    n_frames: int = 75,
    levels: Sequence[str] = LEVELS,
    facing: str = "left",
    spacing_mm: float = 0.5,
    *,
    beam: Beam = PARALLEL,
    bend: float = 1.0,
    fused: str | None = None,
) -> FluoroscopyPhantom:
    """One bend forwards and back. The lowest joint of `levels` slides, and the highest turns suddenly.

    The clip has quantum noise, flicker, drifting gas, a bone that stands still, and a blurred frame in 15.
    Two more vertebrae, which have no outlines, move at the ends.
    beam: adds the physics of a real projection. bend: multiplies every joint's flexion.
    fused: a level that does not move on the one below.
    """
    if not levels or " ".join(levels) not in " ".join(LEVELS) or not set(levels) <= set(LEVELS):
        raise InputError(f"the phantom's levels must be neighbours among {', '.join(LEVELS)}")
    if fused not in (None, *levels):
        raise InputError(f"the fused level must be among {', '.join(levels)}, not {fused!r}")
    if facing not in ("left", "right"):
        raise InputError(f"the phantom faces left or right, not {facing!r}")
    key, first = derive(seed, Purpose.PHANTOM, 2**32), COLUMN.index(levels[0])
    column = build_column(derive(key, 0), {})[first - 1 : first + len(levels) + 1]
    bodies = [_with_more_points(body) for body in column]
    flexion, slide = _joint_motion(derive(key, 1), n_frames, len(bodies) - 1)
    flexion = bend * flexion
    if fused is not None:
        flexion[:, 1 + levels.index(fused)] = slide[:, 1 + levels.index(fused)] = 0
    sway = 4 * np.sin(np.linspace(0, 2 * np.pi, n_frames))
    poses = [_bend(bodies, *motion) for motion in zip(flexion, slide, sway, strict=True)]
    middles = _projected(poses, beam, 0)
    outlined = range(1, len(bodies) - 1)
    points = np.array([np.concatenate([pose[k](bodies[k].outline) for k in outlined]) for pose in middles])
    corner = points.min(axis=(0, 1)) - MARGIN_MM[0]
    columns, rows = ((points.max(axis=(0, 1)) + MARGIN_MM[1] - corner) / spacing_mm).astype(int).tolist()
    to_pixels = Similarity(1 / spacing_mm, -complex(*corner) / spacing_mm)
    slabs = [
        [[to_pixels @ pose for pose in frame] for frame in _projected(poses, beam, slab)]
        for slab in (SLABS_MM if beam.source_mm < np.inf or beam.lean_deg else [0.0])
    ]
    frames, points = _expose_frames(bodies, slabs, (rows, columns), beam, derive(key, 2)), to_pixels(points)
    if facing == "right":
        frames, points[..., 0] = frames[..., ::-1].copy(), columns - 1 - points[..., 0]
    layout, flexion_deg = body_layout(levels, [N_POINTS] * len(levels)), np.degrees(flexion[:, 1:-1])
    return FluoroscopyPhantom(frames, points, layout, flexion_deg, slide[:, 1:-1], spacing_mm)


def annotate(phantom: FluoroscopyPhantom, frame: int, error_mm: float = 0.4, seed: int = 0) -> Floats:
    """A frame's points as someone might draw them: with an error that varies smoothly along the outline."""
    key, count = derive(seed, Purpose.CLICKS, frame), phantom.layout.n_points
    errors = np.hstack([smooth_noise(derive(key, axis), (count, 1), 3) for axis in range(2)])
    return np.asarray(phantom.points[frame] + error_mm / phantom.spacing_mm * errors)


def _with_more_points(body: VertebralBody) -> VertebralBody:
    heights = body_layout([body.name], [len(body.outline)]).vertebrae[0].heights(body.outline)
    return replace(body, outline=body_outline(body.depth, heights.tolist(), N_POINTS))


def _joint_motion(key: Keys, n_frames: int, joints: int) -> tuple[Floats, Floats]:
    """Flexion in radians and slide in mm, (frames, joints), with the joints to the unmarked neighbours."""
    frame, each = np.arange(n_frames)[:, None], np.arange(joints)
    phase = 2 * np.pi * frame / max(n_frames, PERIOD) + 0.4 * symmetric(derive(key, 0), each)
    wobble = np.hstack([smooth_noise(derive(key, 1, joint), (n_frames, 1), 6) for joint in each])
    degrees, slide = (1.5 + 2.5 * uniform(derive(key, 2), each)) * np.sin(phase) + 0.3 * wobble, 0 * wobble
    degrees[:, 1:2] += SUDDEN_TURN_DEG * np.clip((frame - 3 * n_frames // 5) / 2, 0, 1)
    slide[:, -2:-1] += SLIDE_MM * np.clip((frame - n_frames // 3) / 2, 0, 1)
    return np.radians(degrees - degrees[0]), slide


def _bend(bodies: Sequence[VertebralBody], flexion: Floats, slide: Floats, sway: float) -> list[Similarity]:
    """The bodies' poses when each joint turns about its disc's centre and slides along the disc."""
    carried = Similarity(shift=-sway)
    poses = [carried @ bodies[-1].pose]
    for joint in reversed(range(len(flexion))):
        upper, lower = bodies[joint].pose, bodies[joint + 1].pose
        pivot, turn = (upper.shift + lower.shift) / 2, np.exp(-1j * flexion[joint])
        forwards = -np.exp(1j * np.angle(upper.factor * turn + lower.factor))
        carried @= Similarity(turn, pivot * (1 - turn) + slide[joint] * forwards)
        poses.insert(0, carried @ upper)
    return poses


def _projected(poses: Poses, beam: Beam, slab_mm: float) -> Poses:
    """The poses as the beam shows a slab, in mm at the spine's usual distance.

    The patient sways, and leans about the lowest vertebra, in step with the bend.
    """
    axis = complex(np.mean([pose.shift for pose in poses[0]]))  # where the central ray meets the spine
    extents = np.sin(2 * np.pi * np.arange(len(poses)) / max(len(poses), PERIOD)) ** 2

    def seen(pose: Similarity, lowest: Similarity, extent: float) -> Similarity:
        lean = np.sin(np.radians(beam.lean_deg * extent))
        nearer_mm = beam.sway_mm * extent + (lowest.shift - pose.shift).imag * lean + slab_mm
        scale = 1 / (1 - nearer_mm / beam.source_mm)
        return Similarity(scale, axis * (1 - scale) + 1j * slab_mm * lean * scale) @ pose

    return [[seen(pose, frame[-1], extents[f].item()) for pose in frame] for f, frame in enumerate(poses)]


def _expose_frames(
    bodies: Sequence[VertebralBody], slabs: Sequence[Poses], shape: tuple[int, int], beam: Beam, key: Keys
) -> Image:
    """Densities add along the beam, and the light falls exponentially with their sum."""
    poses = slabs[len(slabs) // 2]
    scale = poses[0][0].scale
    sharp, smeared = (
        [_density_map(body, scale, blur, derive(key, 0, k)) for k, body in enumerate(bodies)]
        for blur in (BLUR_MM, SMEAR_MM)
    )
    blurred = 1 + permutation(derive(key, 1), len(poses) - 1)[: len(poses) // 15]
    still = (0.3 + 0.06 * smooth_noise(derive(key, 2), shape, 40 * scale)).astype(np.float32)
    crest = poses[0][-2](np.array([[-50.0, 22], [60, -2]]))
    paint_rod(still, crest, 5 * scale, 0.06, 1.5 * scale, -0.1)
    gas = smooth_noise(derive(key, 3), (shape[0] + len(poses), shape[1]), 12 * scale)
    gas = 0.15 * soft_step(gas - 1, 0.3)
    frames = np.empty((len(poses), *shape), np.uint8)
    paint_obstacles(still, beam, poses[0][1])
    for index in range(len(poses)):
        density = still - gas[index : index + shape[0]]
        for k, (picture, to_picture) in enumerate(smeared if index in blurred else sharp):
            for slab in slabs:
                _add_density(density, picture / len(slabs), slab[index][k] @ to_picture.inverse())
        light = detected_light(np.exp(-density), beam, poses[0][1])
        light += NOISE * np.sqrt(light) * white_noise(derive(key, 4, index), shape)
        frames[index] = (220 * (1 + 0.03 * normal(derive(key, 5), index)) * light).round().clip(0, 255)
    return frames


def _density_map(body: VertebralBody, scale: float, blur_mm: float, key: Keys) -> tuple[Floats, Similarity]:
    """The density of a body with its pedicle and processes, and the map from the body's frame to it."""
    to_picture, blur = Similarity(scale, scale * (30 + 30j)), max(blur_mm * scale, 0.6)
    picture, back = np.zeros((int(60 * scale), int(105 * scale)), np.float32), body.depth / 2
    paint_bone(picture, to_picture(body.outline), 0.12, 0.12 * BLUR_MM / blur_mm, blur)
    picture *= 1 + 0.15 * BLUR_MM / blur_mm * smooth_noise(key, picture.shape, 2 * scale)
    for ends in ([[4, -6], [13, -6]], [[16, -16], [20, 18]], [[26, 3], [42, 9]]):
        paint_rod(picture, to_picture(np.add(ends, [back, 0])), 5 * scale, 0.09, 1.5 * blur)
    return picture, to_picture


def _add_density(density: Floats, picture: Floats, pose: Similarity) -> None:
    rows, columns = picture.shape
    corners = pose(np.array([[0.0, 0], [columns, 0], [0, rows], [columns, rows]]))
    window, x, y = painting.window_around(density.shape, corners, 0)
    back = pose.inverse()
    z = complex(back.factor) * (x + 1j * y) + complex(back.shift)
    density[window] += bilinear(picture, z.real, z.imag)
