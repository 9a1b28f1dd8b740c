from collections.abc import Iterator

import numpy as np

from spinefit.arrays import to_complex, to_points
from spinefit.conformance.cases import Case
from spinefit.phantom.body import body_outline
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.tracking.models import build_vertebra_model
from spinefit.tracking.poses import place
from spinefit.tracking.profiles import normalise
from tools.golden.recipe import case, reals, wholes

BODY = body_outline(18, (13, 12, 15), 8).round(2)
OVAL = to_points(
    9 * np.cos(np.arange(12) * np.pi / 6 + 0.1) + 7j * np.sin(np.arange(12) * np.pi / 6 + 0.1)
).round(3)
KEY = np.uint64(0x9E3779B97F4A7C15)


def recipes() -> Iterator[Case]:
    yield from profile_cases()
    yield from shape_cases()
    yield from kalman_cases()
    yield from vote_cases()
    yield from smoother_cases()
    yield from following_cases()
    yield from measure_cases()


def placed(shape, poses):
    return to_points(place(np.array(poses, float), to_complex(shape))).round(3)


def oval_image(seed, pose):
    """A bright OVAL at a pose, with a little noise."""
    y, x = np.mgrid[:28, :30]
    z = (x + 1j * y - complex(*pose[:2])) * np.exp(-1j * pose[2])
    inside = np.clip(0.5 + 4 * (1 - np.hypot(z.real / 9, z.imag / 7)), 0, 1)
    return (10 + 80 * inside).astype(int) + wholes(seed, 28, 30, high=3)


def definite(seed, count, size):
    roots = wholes(seed, count, size, size + 1, low=-3, high=3)
    return roots @ roots.mT + np.eye(size)


def profile_cases() -> Iterator[Case]:
    yield case(
        "outline_normals/anticlockwise",
        "spec",
        "TRACK-NORMAL TRACK-RADIUS",
        "Normals that point inwards when the outline runs the other way.",
        {"points": BODY[::-1]},
    )
    yield case(
        "derivative_profiles/shifted",
        "spec",
        "TRACK-SAMPLES TRACK-PROFILE",
        "One line in place of three, or a shift the wrong way along the contour.",
        {
            "image": wholes(1, 20, 22, high=9),
            "points": placed(BODY[::2] / 2, [10, 9, 0.3]),
            "step": 0.7,
            "reach": 1,
            "shift": 1.5,
        },
    )
    yield case(
        "profile_model/mean",
        "paper",
        "TRACK-PROFILE-MEAN",
        "A sum, or a mean over the wrong axis. The profiles are normalised already.",
        {"own": normalise(reals(2, 5, 2, 4)), "n_own": 5, "others": []},
        only="mean",
    )
    own = reals(3, 4, 2, 3) + np.array([1, 3, -2])
    others = [reals(4, 3, 2, 3) + np.array([2, 2, -1]), reals(5, 2, 2, 3) - np.array([10, 20, -20])]
    yield case(
        "profile_model/other-images",
        "spec",
        "TRACK-POOL TRACK-POLARITY TRACK-NORMALISE TRACK-SHRINK TRACK-PROFILE-COVARIANCE",
        "Weights by sample and not by image, or an inverted image left as it is.",
        {"own": own, "n_own": 3, "others": others},
    )
    yield case(
        "profile_costs/full-covariance",
        "paper",
        "TRACK-MAHALANOBIS TRACK-BEST",
        "S in place of its inverse, or its diagonal alone. The profile is normalised already.",
        {
            "mean": normalise(reals(6, 3, 4)),
            "covariance": definite(7, 3, 4),
            "search": normalise(reals(8, 3, 4)),
        },
    )
    yield case(
        "profile_costs/search",
        "spec",
        "TRACK-MAHALANOBIS TRACK-NORMALISE TRACK-BEST",
        "Normalising the whole search profile once.",
        {
            "mean": normalise(reals(9, 3, 4)),
            "covariance": definite(10, 3, 4) / 16,
            "search": reals(11, 3, 10, low=-9, high=9),
        },
    )


def shape_cases() -> Iterator[Case]:
    poses = reals(12, 3, 3)
    yield case(
        "drawn_shape/three-frames",
        "spec",
        "TRACK-MEAN-SHAPE TRACK-POSE",
        "Turning the wrong way, or before shifting.",
        {"outlines": placed(BODY, poses) + reals(13, 3, 8, 2), "poses": poses},
    )
    outlines = (placed(BODY, poses) + reals(14, 3, 8, 2) / 2) * [[[1, 1]], [[2, 2]], [[-1, 1]]]
    yield case(
        "vertebra_model/one-mirrored",
        "spec",
        "TRACK-MODES TRACK-WAVES",
        "A mirrored outline left as it is, or the divisor N.",
        {"shape": BODY, "outlines": outlines},
    )
    model = build_vertebra_model(to_complex(BODY), to_complex(outlines))
    # A mode's sign is free, so fix it: the input must be the same on every machine.
    modes = model.modes[:, :3] * np.sign(model.modes[0, :3])
    yield case(
        "limit_outline/three-modes",
        "paper",
        "TRACK-LIMIT",
        "Limits of ±3λ, or b taken before the pose is removed.",
        {
            "mean": BODY,
            "modes": modes,
            "variances": [4.0, 0.25, 0.04],
            "points": placed(1.5 * BODY + 4 * reals(15, 8, 2), [30, 20, 0.7]),
        },
    )
    drawn = [{"image": oval_image(16, (14, 13, 0)), "points": placed(OVAL, [14, 13, 0])}]
    yield case(
        "asm_fit/oval",
        "spec",
        "TRACK-ASM TRACK-ASM-STEP TRACK-EXAMPLES",
        "One level only, or moves against the normal.",
        {
            "image": oval_image(17, (15, 14, 0.2)),
            "start": placed(OVAL, [13.3, 14.9, 0.1]),
            "shape": OVAL,
            "drawn": drawn,
        },
    )


def kalman_cases() -> Iterator[Case]:
    measured, seen = (
        reals(18, 14, 2).cumsum(axis=0).cumsum(axis=0) + 2 * reals(19, 14, 2),
        np.arange(14) % 6 != 4,
    )
    yield case(
        "kalman_smooth/with-gaps",
        "spec",
        "TRACK-KALMAN TRACK-KALMAN-START",
        "A filter, a smoother of the whole clip, or lost frames taken as measured.",
        {"measured": measured, "seen": seen, "agility": 0.2, "lag": 3},
    )
    yield case(
        "kalman_agility/with-gaps",
        "spec",
        "TRACK-KALMAN-TUNE",
        "Least squared innovations, with no term for their variance.",
        {"measured": measured, "seen": seen},
    )
    poses = np.column_stack([measured, 2.9 + 0.04 * np.arange(14) + 0.05 * reals(20, 14)])
    yield case(
        "kalman_outlines/past-half-a-turn",
        "spec",
        "TRACK-KALMAN-GROUPS TRACK-KALMAN-START",
        "An angle that wraps round, or one agility for all coordinates.",
        {"outlines": placed(BODY[::2], poses) + reals(21, 14, 4, 2) / 4, "shape": BODY[::2], "seen": seen},
    )


def vote_cases() -> Iterator[Case]:
    yield case(
        "frame_ranges/the-papers-clip", "spec", "TRACK-RANGES", "Ranges that do not overlap.", {"count": 75}
    )
    yield case("frame_ranges/one-frame", "spec", "TRACK-RANGES", "No range at all.", {"count": 1})
    yield case(
        "otrf_votes/noisy",
        "pipeline",
        "TRACK-TREE-DATA TRACK-TREES TRACK-BALLOT TRACK-STAYING",
        "Trees that vote only in their own range, or share their samples.",
        {
            "costs": wholes(22, 20, 3, 7, high=40) + 8 * np.abs(np.arange(7) - np.array([[1], [3], [5]])),
            "key": KEY,
        },
    )
    yield case(
        "most_voted/ties",
        "spec",
        "TRACK-TIES TRACK-MOST-VOTED",
        "The first of tied displacements.",
        {"votes": [[4, 0, 1, 4, 0], [0, 3, 1, 3, 0], [2, 2, 2, 2, 2]]},
    )
    poses = np.array([[14, 13, 0], [15, 13.5, 0.1], [14.5, 14, 0.2], [13.6, 13, -0.1]])
    wrong = (OVAL * (1 + np.array([0, 0, 0.08, 0.16, 0.16, 0.08, 0, 0, 0, 0, 0, 0]))[:, None]).round(3)
    others = [
        {"image": oval_image(30 + k, pose), "points": placed(OVAL, pose)}
        for k, pose in enumerate(poses + 0.3)
    ]
    yield case(
        "otrf_shape/wrong-stretch",
        "pipeline",
        "TRACK-OTRF TRACK-SOLID TRACK-EXAMPLES",
        "Votes that are applied without the shape's limits, or only once.",
        {
            "frames": [oval_image(23 + k, pose) for k, pose in enumerate(poses)],
            "poses": poses,
            "shape": wrong,
            "others": others,
            "key": KEY,
        },
    )


def smoother_cases() -> Iterator[Case]:
    yield case(
        "joint_coordinates/three-vertebrae",
        "spec",
        "TRACK-JOINTS",
        "Joints relative to the vertebra above.",
        {"poses": reals(40, 3, 3) * [9, 9, 1], "pivots": reals(41, 3, 2) * 5},
    )
    frame = np.arange(10)
    angles = np.column_stack([0.04 * frame + 0.1 * (frame > 5), 0.02 * frame])
    poses = np.stack([30 * np.sin(angles), [0, 40] - 30 * np.cos(angles), angles], axis=-1).round(3)
    poses += reals(42, 10, 2, 3) * [0.2, 0.2, 0.01]
    yield case(
        "joint_pivots/two-joints",
        "spec",
        "TRACK-PIVOT",
        "Unweighted means, or the pivot in the lower vertebra's frame.",
        {"poses": poses, "weights": wholes(43, 10, 2, low=1, high=5)},
    )
    yield case(
        "smooth_series/coupled",
        "spec",
        "TRACK-SMOOTH",
        "Series smoothed apart, with the diagonal of Λ alone.",
        {
            "measured": reals(44, 7, 2) * 3,
            "information": definite(45, 7, 2),
            "stiffness": wholes(46, 5, 2, low=1, high=30),
        },
    )
    slip = np.clip(np.arange(24) - 11, 0, 2)[:, None] * [1.5, 0] + 0.2 * reals(47, 24, 2)
    yield case(
        "smooth_robustly/slip",
        "spec",
        "TRACK-ROBUST TRACK-SMOOTH",
        "A Gaussian prior, which rounds the slip off.",
        {"measured": slip, "information": 8 * definite(48, 24, 2)},
    )
    scale = np.array([2, 2, 40])
    yield case(
        "smooth_poses/two-vertebrae",
        "spec",
        "TRACK-SMOOTH-POSES TRACK-JOINTS TRACK-PIVOT TRACK-ROBUST",
        "Each vertebra's pose smoothed alone.",
        {"poses": poses, "information": definite(49, 20, 3).reshape(10, 2, 3, 3) * scale * scale[:, None]},
    )


def following_cases() -> Iterator[Case]:
    yield case(
        "chain_shifts/four-vertebrae",
        "spec",
        "TRACK-CHAIN",
        "Each vertebra's own best shift, or x and y swapped.",
        {"correlations": reals(50, 4, 5, 5, low=0, high=0.5, decimals=5)},
    )
    phantom = make_fluoroscopy(3, 6, ("L3", "L4"), spacing_mm=2)
    inputs = {
        "frames": phantom.frames,
        "layout": phantom.layout.vertebrae,
        "annotated": 2,
        "points": phantom.points[2].round(3),
        "method": "otrf",
    }
    yield case(
        "track_clip/phantom",
        "spec",
        "TRACK-SOLID TRACK-ORDER TRACK-POSE",
        "A tracker that does not follow the vertebrae, backwards or forwards.",
        inputs,
        output={"points": phantom.points.round(3)},
        max_mean_error=0.25,
    )


def measure_cases() -> Iterator[Case]:
    outlines = placed(BODY, reals(51, 6, 3)) + reals(52, 6, 8, 2)
    yield case(
        "interframe_rmse/raw",
        "paper",
        "TRACK-RMSE",
        "One root over all pairs, or a mean over coordinates.",
        {"outlines": outlines, "flagged": [False] * 6},
        only="raw",
    )
    yield case(
        "interframe_rmse/flagged",
        "spec",
        "TRACK-RMSE-RIGID TRACK-RMSE",
        "Scale removed too, or pairs with a flagged frame counted.",
        {"outlines": outlines, "flagged": np.arange(6) == 3},
    )
    corners = np.array([[[-9, -6], [9, -7]], [[-9, 6], [9, 7]]])
    upper, lower = placed(corners + reals(53, 2, 2, 2), [4, -20, 0.1]), placed(corners, [0, 0, 0.3])
    yield case(
        "joint_motion/facing-left",
        "spec",
        "TRACK-ANGLE TRACK-TRANSLATION TRACK-DISC",
        "Signs that follow the screen, or the lower midline in place of the bisector.",
        {"upper": upper, "lower": lower},
    )
    yield case(
        "noise_floor/flagged",
        "spec",
        "TRACK-NOISE-FLOOR",
        "Differences taken across a flagged frame.",
        {"series": reals(54, 20) + np.arange(20), "flagged": np.arange(20) % 9 == 5},
    )
