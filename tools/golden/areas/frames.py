"""Reference frames and training samples."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spinefit import random
from spinefit.clm.frame import Frame
from spinefit.conformance.cases import Case
from spinefit.geometry.similarity import Similarity
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import case, many_reals, many_wholes, real_size, reals, total, wholes
from tools.golden.sample_data import painted, spines
from tools.golden.sample_real_size import FINE_STAGE, many_outlines, one_outline, scan

MARGIN = {"d_max": 3, "d_search": 4, "w_patch": 6}


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    jitter = {"scale_jitter": 0.07, "angle_jitter": 0.2}
    yield case(
        "perturb_pose/any",
        "spec",
        "SAMPLE-PERTURB",
        "An angle in degrees, or a scale of e^u.",
        {"centre": [3.1, -7.4], "draws": [-0.63, 0.81], "stage": jitter},
    )
    shapes, stage = spines(1, 3, 2), MARGIN | {"contrast_radius": 2}
    mean = (shapes.mean(axis=0) - 25).round(2)
    yield case(
        "make_frame/three-views",
        "spec",
        "FRAME-WHOLE",
        "A frame around the mean alone, or a margin from d_max alone.",
        {"mean": mean, "points": shapes - 25.003, "stage": stage},
    )
    for name, size, rule in (("whole", 1, "FRAME-WHOLE"), ("tiled", 6, "FRAME-TILED")):
        keyed = {"seed": "7", "level": 3, "stage_number": 1}
        yield case(
            f"plan_views/{name}",
            "pipeline",
            f"SAMPLE-VIEWS SAMPLE-PERTURB RANDOM-KEYS {rule}",
            "A perturbation applied in the image, or a wrong key.",
            {"mean": size * mean, "shapes": shapes, "stage": stage | jitter | {"n_poses": 5}, **keyed},
        )
    yield case(
        "locate_points/scattered",
        "spec",
        "FRAME-LOCATE",
        "Truncation, or an upper bound one too high.",
        {"frame": Frame(mean, (30, 24), False), "points": reals(2, 12, 2, low=-3, high=33), "stage": MARGIN},
    )
    image, points = painted(3, shapes[0]), [[3.3, 4.1], [9.7, 14.4]]
    for name, frame, factor, rule in (
        ("enlarged", Frame(mean[:2], (20, 16), False), 0.83 + 0.11j, "FRAME-IMAGE"),
        ("shrunk", Frame(mean[:2], (20, 16), False), 2.61 - 0.33j, "FRAME-IMAGE"),
        ("tiles-with-contrast", Frame(mean[:2], (18, 9), True), 1.47 + 0.21j, "FRAME-TILES"),
    ):
        yield case(
            f"reference_image/{name}",
            "spec",
            f"{rule} GREY-CONTRAST IMAGE-SHRINK",
            "Contrast evened before the grey values, or a tile at a time.",
            {
                "image": image,
                "pose": Similarity(factor, 8.2 + 4.9j),
                "points": points,
                "frame": frame,
                "stage": {"contrast_radius": 3},
            },
        )
    yield case(
        "sample_offsets/sixty",
        "pipeline",
        "SAMPLE-OFFSETS",
        "Offsets within a disc.",
        {"key": "31", "stage": {"n_samples": 60, "d_max": 15}},
    )
    views = {
        "references": wholes(4, 3, 11, 12, high=4095),
        "places": [[5, 5], [6, 4], [7, 6]],
        "fractions": reals(5, 3, 2) / 2,
    }
    for w_patch in (4, 5):
        yield case(
            f"displaced_samples/patch-{w_patch}",
            "spec",
            "SAMPLE-PATCH SAMPLE-DISPLACEMENT SAMPLE-QUARTERS",
            "Views taken in blocks and not in turn.",
            views | {"offsets": wholes(6, 8, 2, low=-2, high=2), "w_patch": w_patch},
        )


def _at_real_size() -> Iterator[Case]:
    mean, stage = total(one_outline(1), [-220, -275]), FINE_STAGE | {"contrast_radius": 40}
    yield real_size(
        "make_frame",
        "spec",
        "FRAME-WHOLE",
        "A limit on the number of views, or rounding that truncates below zero.",
        {"mean": mean, "points": total(many_outlines(2, 320), [-220.0004, -275.0004]), "stage": stage},
    )
    jittered = stage | {"n_poses": 320, "scale_jitter": 0.05, "angle_jitter": 0.05}
    yield real_size(
        "plan_views",
        "pipeline",
        "SAMPLE-VIEWS SAMPLE-PERTURB FRAME-WHOLE",
        "A limit on the number of views.",
        {
            "mean": mean,
            "shapes": many_outlines(3, 36, width=47),
            "stage": jittered,
            "seed": "0",
            "level": 7,
            "stage_number": 1,
        },
    )
    tiled = {"mean": mean, "shape": (123 * 133, 133), "tiled": True}
    yield real_size(
        "locate_points",
        "spec",
        "FRAME-LOCATE-TILED",
        "Rounding that truncates below zero, or a narrow index.",
        {"frame": tiled, "points": total(mean, 0.0004), "stage": FINE_STAGE},
    )
    corners = [[-410.3, -295.8], [12.6, -0.7], [388.2, 301.4], [-0.6, 140.2]]
    for name, shape, pose, rules in (
        ("whole", (380, 180), Similarity(1.83 + 0.07j, 31.2 - 8.4j), "FRAME-IMAGE IMAGE-SHRINK"),
        ("tiled", (4 * 133, 133), Similarity(0.41 - 0.03j, 181.3 + 352.9j), "FRAME-TILES"),
    ):
        frame = {"mean": corners, "shape": shape, "tiled": name == "tiled"}
        yield real_size(
            f"reference_image/{name}",
            "spec",
            f"{rules} GREY-CONTRAST",
            "Sums in float32 or in 32 bits, or rounding that truncates below zero.",
            {
                "image": scan(4, 700, 360),
                "pose": pose,
                "points": corners,
                "frame": frame,
                "stage": {"contrast_radius": 40},
            },
        )
    yield real_size(
        "sample_offsets",
        "pipeline",
        "SAMPLE-OFFSETS",
        "A counter of 16 bits.",
        {"key": "31", "stage": {"n_samples": 40_000, "d_max": 15}},
    )
    views = {
        "references": many_wholes(5, 320, 24, 24, high=4095),
        "places": many_wholes(6, 320, 2, low=11, high=12),
        "fractions": total(many_reals(7, 320, 2, low=-0.5, high=0.499), 0.0004),
    }
    yield real_size(
        "displaced_samples",
        "spec",
        "SAMPLE-PATCH SAMPLE-QUARTERS",
        "A view's index in 8 bits, or rounding that truncates below zero.",
        views | {"offsets": many_wholes(8, 3200, 2, low=-9, high=9), "w_patch": 5},
    )


@mutant("perturb_pose", "SAMPLE-PERTURB", "The perturbation turns about the origin, not the mean's centroid.")
def about_the_origin(ours):
    return ours(centre=[0, 0])


@mutant("make_frame", "FRAME-WHOLE", "The frame is a pixel too small: both lo and hi are in it.")
def frame_one_short(ours, mean, points, stage):
    never_tiled = replace(stage, contrast_radius=400)
    frame = result_of("make_frame", mean=mean, points=points, stage=never_tiled)
    frame["shape"] -= 1
    right = ours()["frame"]
    return {"frame": right if right["tiled"] and right["shape"].prod() < frame["shape"].prod() else frame}


@mutant("plan_views", "SAMPLE-VIEWS", "n_poses is rounded down to a multiple of N, not up.")
def poses_rounded_down(ours, shapes, stage):
    return ours(stage=replace(stage, n_poses=stage.n_poses + 1 - len(shapes)))


@mutant("locate_points", "FRAME-LOCATE", "Halves are rounded to even, not up.")
def halves_to_even(ours, points):
    return ours(points=np.rint(points))


@mutant("reference_image", "FRAME-IMAGE", "The contrast is not evened out.")
def no_contrast(ours):
    return ours(stage={"contrast_radius": 0})


@mutant("sample_offsets", "SAMPLE-OFFSETS", "Offsets never reach +d_max.")
def open_range(key, stage):
    counters = np.arange(2 * stage.n_samples).reshape(-1, 2)
    return {"offsets": random.integers(key, counters, 2 * stage.d_max) - stage.d_max}


@mutant(
    "displaced_samples",
    "SAMPLE-DISPLACEMENT",
    "Displacements lead from the patch to the point, not from the point to the patch.",
)
def patch_to_point(ours, fractions, offsets):
    return ours() | {
        "targets": np.floor(4 * (np.resize(fractions, offsets.shape) - offsets) + 0.5).astype(int)
    }


@mutant(
    "displaced_samples", "SAMPLE-DISPLACEMENT", "Displacements start at the point's pixel, not at the point."
)
def fraction_ignored(ours, fractions):
    return ours(fractions=0 * fractions)


@mutant("displaced_samples", "HAAR-CENTRE", "An even patch reaches further right and down, not left and up.")
def even_patch_centre(ours, places, w_patch):
    return ours(places=places + (w_patch % 2 == 0))


@mutant(
    "locate_points",
    "FRAME-LOCATE",
    "Rounding truncates towards zero: it is int(v + 0.5), not floor(v + 0.5).",
    real_size=True,
)
def truncated_below_zero(ours, points):
    return ours(points=np.trunc(points + 0.5))


@mutant("sample_offsets", "SAMPLE-OFFSETS", "The counter is held in 16 bits.", real_size=True)
def counter_in_16_bits(ours):
    offsets = ours()["offsets"]
    return {"offsets": np.resize(offsets[: 2**15], offsets.shape)}


@mutant("displaced_samples", "SAMPLE-PATCH", "A view's index is held in 8 bits.", real_size=True)
def view_in_8_bits(ours, references, places, fractions):
    views = np.arange(len(references)) % 256
    return ours(references=references[views], places=places[views], fractions=fractions[views])
