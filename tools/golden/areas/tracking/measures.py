"""What is measured on a track."""

from collections.abc import Iterator

import numpy as np

from spinefit.arrays import to_complex, to_points
from spinefit.conformance.cases import Case
from spinefit.geometry.similarity import fit_similarity
from tools.golden.mutant import mutant
from tools.golden.recipe import case, made, many_reals, real_size, reals, total
from tools.golden.sample_data import spine_layout, spines
from tools.golden.sample_real_size import many_outlines
from tools.golden.sample_tracks import BODY, placed


def _whole_spines() -> Iterator[Case]:
    """Four bodies whose joints bend at their own paces, about points in their discs."""
    layout, z = spine_layout("L2", "L3", "L4", "L5"), np.tile(to_complex(spines(1, 1, 4)), (10, 1))
    for joint, (turn, pace) in enumerate([(0.3, 1.0), (0.2, 1.6), (0.25, 0.7)]):
        above, pivot = 6 * joint + 6, z[0, 6 * joint + 7] + 2 - 1j
        z[:, :above] = pivot + (z[:, :above] - pivot) * np.exp(
            -1j * turn * np.linspace(0, 1, 10)[:, None] ** pace
        )
    points, gone = to_points(z).round(3), np.arange(24)[:, None] // 6
    late = np.arange(10)[:, None, None] > 7
    for name, given, flags, catches in (
        (
            "facing-left",
            points,
            [],
            "A segment that ends at the second vertebra, or a centre in the image's axes.",
        ),
        (
            "facing-right",
            points * (-1, 1),
            [(8, 1), (9, 3)],
            "A sign that follows the facing, or a flag that is lost.",
        ),
        (
            "top-flagged-early",
            points,
            [(2, 0)],
            "A laxity over a frame in which only the segment is flagged.",
        ),
        (
            "top-absent",
            np.where(gone == 0, np.nan, points),
            [],
            "A segment from a vertebra that is not tracked.",
        ),
        (
            "middle-flagged-early",
            points,
            [(1, 2)],
            "A laxity over a frame in which only the joint is flagged.",
        ),
        (
            "top-leaves",
            np.where((gone == 0) & late, np.nan, points),
            [],
            "A vertebra that must be in every frame.",
        ),
        ("one-tracked", np.where(gone > 0, np.nan, points), [], "A segment of one vertebra."),
    ):
        flagged = [[(frame, vertebra) in flags for vertebra in range(4)] for frame in range(10)]
        inputs = {"layout": layout, "points": given, "flagged": flagged}
        yield case(
            f"spine_motion/{name}",
            "spec",
            "TRACK-SEGMENT TRACK-CENTRE TRACK-LAXITY TRACK-SHARING",
            catches,
            inputs,
        )


def recipes() -> Iterator[Case]:
    yield from _whole_spines()
    yield from _at_real_size()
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
    poses = reals(55, 5, 2, 1, 3) * [1, 1, 0.2] + np.array([[[4, -20, 0]], [[0, 0, 0]]])
    yield case(
        "joint_ranges/bending",
        "spec",
        "TRACK-TRUE-LENGTH TRACK-UNCERTAINTY TRACK-DISC TRACK-SEGMENT",
        "Uncertainties from other frames than a range's two ends, or the front gap taken for the back one.",
        {
            "upper": placed(corners, poses[:, 0]),
            "lower": placed(corners, poses[:, 1]),
            "flagged": np.arange(10).reshape(5, 2) == 5,
            "scales": 1 + reals(56, 5, 2) / 20,
            "errors": np.abs(reals(57, 5, 2, 2)) * [1, 0.01],
        },
    )
    yield case(
        "noise_floor/flagged",
        "spec",
        "TRACK-NOISE-FLOOR",
        "Differences taken across a flagged frame.",
        {"series": reals(54, 20) + np.arange(20), "flagged": np.arange(20) % 9 == 5},
    )


def _at_real_size() -> Iterator[Case]:
    frames, ends = np.arange(400), "A limit on the number of frames, or another rule at the clip's ends."
    flagged, bend = (frames % 83 == 70) | (frames > 396), (np.sin(frames / 70) * (1 + frames / 900)).round(4)
    outlines = many_outlines(1, 400, [40], width=70)
    yield real_size(
        "interframe_rmse",
        "spec",
        "TRACK-RMSE TRACK-RMSE-RIGID",
        ends,
        {"outlines": outlines, "flagged": flagged},
    )
    yield real_size(
        "noise_floor",
        "spec",
        "TRACK-NOISE-FLOOR",
        f"{ends} A rough inverse of the normal distribution.",
        {"series": total(9 * bend, many_reals(2, 400)), "flagged": flagged},
    )
    angles = total(
        made("product", left=bend[:, None], right=[[7, 6, 4.5, 3]]), many_reals(3, 400, 4, low=-0.1, high=0.1)
    )
    yield real_size(
        "motion_sharing", "spec", "TRACK-SHARING", ends, {"angles_deg": angles, "flagged": flagged}
    )
    turning = {
        "joint_deg": total(4 * bend, many_reals(4, 400, low=-0.1, high=0.1)),
        "segment_deg": 9.3 * bend,
    }
    yield real_size("laxity", "spec", "TRACK-LAXITY", ends, turning | {"flagged": frames > 396})
    corners = np.array([[[-30, -20], [30, -22]], [[-30, 20], [30, 22]]])
    upper = total(
        corners,
        [5, -55],
        made("product", left=bend[:, None, None, None], right=[[3, 1]]),
        many_reals(5, 400, 2, 2, 2),
    )
    joint = {
        "upper": upper,
        "lower": total(corners, many_reals(6, 400, 2, 2, 2)),
        "flagged": np.column_stack([flagged, frames < 2]),
    }
    joint |= {
        "scales": many_reals(7, 400, 2, low=0.97, high=1.03),
        "errors": many_reals(8, 400, 2, 2, low=0.001, high=0.02),
    }
    yield real_size("joint_ranges", "spec", "TRACK-TRUE-LENGTH TRACK-UNCERTAINTY", ends, joint)


def _rmse(outlines, flagged, rigid=True, average=np.mean):
    """TRACK-RMSE and TRACK-RMSE-RIGID."""
    still = np.array([fit_similarity(outline, outlines[0], rigid)(outline) for outline in outlines])
    errors = (np.sqrt((np.diff(each, axis=0) ** 2).sum(axis=2).mean(axis=1)) for each in (outlines, still))
    pairs = ~flagged[1:] & ~flagged[:-1]
    raw, rigid_removed = (average(each[pairs]) if pairs.any() else None for each in errors)
    return {"raw": raw, "rigid_removed": rigid_removed}


@mutant("interframe_rmse", "TRACK-RMSE", "The squares are averaged over coordinates, not over points.")
def per_coordinate(ours, outlines):
    return ours(outlines=outlines / np.sqrt(2))


@mutant("interframe_rmse", "TRACK-RMSE", "One root is taken over all pairs of frames.")
def one_root(outlines, flagged):
    return _rmse(outlines, flagged, average=lambda errors: np.sqrt(np.mean(errors**2)))


@mutant("interframe_rmse", "TRACK-RMSE-RIGID", "Scale is removed along with rigid motion.")
def scale_removed(outlines, flagged):
    return _rmse(outlines, flagged, rigid=False)


def _midline(corners):
    return to_complex(corners[:, 0] - corners[:, 1]).mean()


@mutant("joint_motion", "TRACK-ANGLE", "The angle's sign follows the screen, not the patient.")
def clockwise_is_flexion(ours, upper, lower):
    return ours() | {"angle_deg": np.angle(_midline(upper) / _midline(lower), deg=True)}


@mutant("joint_motion", "TRACK-TRANSLATION", "Forwards is the lower midline, not the bisector.")
def along_lower_midline(ours, upper, lower):
    upper, lower = (to_complex(each) * np.exp(-1j * np.angle(_midline(lower))) for each in (upper, lower))
    down = np.sign((lower[1] - lower[0]).imag.sum())
    return ours() | {
        "translation": (upper - lower).real.mean(),
        "disc_height": down * (lower[0] - upper[1]).imag.mean(),
    }


@mutant("noise_floor", "TRACK-NOISE-FLOOR", "The second differences' spread is taken for the noise's.")
def no_root_six(ours, series):
    return ours(series=series * np.sqrt(6))


@mutant("joint_ranges", "TRACK-TRUE-LENGTH", "Lengths are not divided by the magnification.")
def magnified_lengths(ours, scales):
    return ours(scales=np.ones_like(scales))


@mutant("joint_ranges", "TRACK-UNCERTAINTY", "An uncertainty is one standard error, not 1.96.")
def one_standard_error(ours, errors):
    return ours(errors=errors / 1.96)


@mutant("centre_of_rotation", "TRACK-CENTRE", "Flexion turns the front upwards.")
def turned_backwards(ours, angles_deg):
    return ours(angles_deg=-angles_deg)


@mutant("laxity", "TRACK-LAXITY", "The slope is taken over the whole clip.")
def whole_clip(joint_deg, segment_deg):
    return {"laxity": np.polyfit(segment_deg, joint_deg, 1)[0]}


@mutant("motion_sharing", "TRACK-SHARING", "The variability is the variance, not its root.")
def variance(ours):
    answer = ours()
    return answer | {"variability": answer["variability"] and answer["variability"] ** 2}


@mutant("interframe_rmse", "TRACK-RMSE", "Only the first 256 frames are used.", real_size=True)
def first_256_frames(ours, outlines, flagged):
    return ours(outlines=outlines[:256], flagged=flagged[:256])
