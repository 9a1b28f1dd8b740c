"""The default method's training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spinefit import random
from spinefit.conformance.cases import Case
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout
from tools.golden.areas.posterior.parts import MIXED, MIXED_POINTS
from tools.golden.areas.posterior.whole import LAYOUT, default_training, mixed_training
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import answered, case, many_wholes, real_size, reals, value_of, wholes
from tools.golden.sample_data import BODY, POSE, painted, spines
from tools.golden.sample_real_size import large_table, layout_of, many_outlines, scan, wrapped
from tools.golden.sample_votes import PRIOR

VERTEBRA = LAYOUT.vertebrae[0]
BIASED = 1  # a seed whose simulated clicks happen to have a bias that counts


def recipes() -> Iterator[Case]:
    yield from _priors()
    yield from _levels()
    yield from _forests()
    yield from _fractures()
    rules = "LEARN-SHARED LEARN-CLICK-ERROR LEARN-CLICKS WARP-VIEWS LEARN-SPLIT"
    small = {"n_samples": 30, "n_min": 2, "n_poses": 6, "n_pool": 12, "n_feat": 4}
    alike = default_training(LAYOUT, [2], **small)
    alike.points[0, :6], alike.settings["click_error"] = np.nan, 0.1
    yield case(
        "train_posterior/shared",
        "default",
        rules,
        "Forests kept under a trained level, or examples in the order of the images.",
        {"training": alike},
    )
    mixed = mixed_training([2], **small)
    mixed.settings["stages"][1]["fracture_rate"] = 0.0
    yield case(
        "train_posterior/two-owners",
        "default",
        f"{rules} MODEL-SHARED",
        "One set of forests for unlike outlines, or views that are shuffled although none is fractured.",
        {"training": mixed},
    )
    other = {"n_trees": 2, "n_min": 1, "n_feat": 3, "max_depth": 5, "epsilon": 20.0}
    other |= {"cells": (2, 1), "d_search": 5}
    other |= {"scale_jitter": 0.12, "angle_jitter": 0.02, "detail_radius": 2, "n_samples": 40, "n_poses": 21}
    turned = default_training(LAYOUT, [0, 3], 13, 3, n_pool=9, **other)
    turned.images[1], turned.points[1] = turned.images[1][:, ::-1], (43, 0) + (-1, 1) * turned.points[1]
    turned.settings.update(neighbours=0, click_error=0.2)
    yield case(
        "train_posterior/other-settings",
        "default",
        f"POSTERIOR-DETAIL {rules}",
        "A detail_radius or another setting that is ignored, or clicks from before SPINE-FACING.",
        {"training": turned},
    )
    landmarks = default_training(
        Layout.single_object(5), [0], count=3, **small | {"splitter": "best", "n_sites": 0}
    )
    yield case(
        "train_posterior/one-object",
        "default",
        "WARP-VIEWS LEARN-SHARED",
        "Fractures without endplates, or random splits whatever the stage says.",
        {"training": landmarks},
    )
    # The second outline is as long as the others, but starts at another corner.
    rolled = default_training(LAYOUT, [0], count=3, **small)
    first, second, *rest = LAYOUT.vertebrae
    layout = Layout([first, replace(second, outline=np.roll(second.outline, 1)), *rest])
    rolled.settings.update(stages=rolled.settings["stages"][:1])
    yield case(
        "train_posterior/unlike-by-order",
        "default",
        "MODEL-SHARED LEARN-SHARED",
        "Outlines that are alike by their length alone.",
        {"training": replace(rolled, layout=layout)},
    )


def _priors() -> Iterator[Case]:
    points = spines(1, 7, 4)
    points[0, :6], points[1, 6:12] = np.nan, np.nan
    clicks = np.where(wholes(2, 7, 4, 1, high=3) == 0, LAYOUT.centres(points) + 1, np.nan).round(2)
    yield case(
        "simulate_clicks/some-given",
        "default",
        "LEARN-CLICKS",
        "Draws that skip the given clicks, or a gap across an absent vertebra.",
        {"layout": LAYOUT, "points": points, "clicks": clicks, "click_error": 0.04, "seed": "7"},
    )
    settings = PRIOR | {"neighbours": 1, "variance_kept": 0.9}
    for name, layout, shapes, level, changes in (
        ("like-runs", LAYOUT, points, 0, {}),
        (
            "never-weighed",
            MIXED,
            spines(3, 5, 3)[:, MIXED_POINTS],
            2,
            {"fracture_prior": 0, "added_variance": 2},
        ),
    ):
        yield case(
            f"shape_prior/{name}",
            "default",
            "LEARN-PRIOR LEARN-DEFORMATIONS",
            "Like runs aligned to this level's mean, or deformations that change the pose.",
            {"layout": layout, "points": shapes, "level": level, "settings": settings | changes},
        )
    dense = {"layout": layout_of([40] * 4), "points": many_outlines(1, 60, [40] * 4, width=47, roughness=0.3)}
    yield real_size(
        "shape_prior",
        "default",
        "LEARN-DEFORMATIONS LEARN-PRIOR",
        "A limit on the number of modes, or deformations from the smallest eigenvalues too.",
        dense | {"level": 1, "settings": settings | {"neighbours": 0, "variance_kept": 0.99}},
    )


def _levels() -> Iterator[Case]:
    other = {"neighbours": 2, "variance_kept": 0.95, "borrowed_variance": 0.3, "added_variance": 0.5}
    for name, layout, seed, changes, catches in (
        ("two-levels", LAYOUT, 12, {}, "A setting that does not reach the shape prior."),
        (
            "biased-clicks",
            LAYOUT,
            BIASED,
            other | {"click_error": 0.2},
            "A click error that includes the bias.",
        ),
        (
            "nothing-borrowed",
            LAYOUT,
            12,
            {"borrowed_variance": 0, "fracture_prior": 0},
            "Deformations with a pose.",
        ),
        (
            "one-object",
            Layout.single_object(5),
            12,
            {"fracture_prior": 0},
            "Endplate modes without endplates.",
        ),
    ):
        given = default_training(layout, [0, 2] if layout.is_spine else [0], seed, 3, n_samples=2, n_poses=1)
        given.settings.update(changes, stages=given.settings["stages"][:1])
        inputs = {"training": replace(given, images=[np.zeros((1, 1))] * 3)}
        yield case(
            f"train_levels/{name}", "default", "LEARN-PRIOR LEARN-CLICK-ERROR LEARN-CLICKS", catches, inputs
        )


def _forests() -> Iterator[Case]:
    for name, n_min in (("repeated-rows", 1), ("large-leaves", 12), ("none-allowed", 21)):
        table = value_of(large_table(1, 40, 7, gain=20))
        yield case(
            f"random_split/{name}",
            "default",
            "LEARN-SPLIT TREE-LEAF-SIZE",
            "Positions among the rows as they were drawn, or repeats that do not count.",
            table | {"rows": wholes(2, 40, high=39), "n_min": n_min, "epsilon": 16},
        )
    yield real_size(
        "random_split",
        "default",
        "LEARN-SPLIT TREE-COVARIANCE",
        "A position j m that is worked out in 16 bits.",
        large_table(3, 4000, 48) | {"rows": many_wholes(4, 4000, high=3999), "n_min": 4, "epsilon": 16},
    )
    stage = {"w_patch": 6, "cells": [1, 3], "n_feat": 5, "n_min": 3, "max_depth": 30, "epsilon": 1}
    samples = {"patches": wholes(5, 50, 6, 6, high=4095), "targets": wholes(6, 50, 2, low=-28, high=28)}
    yield case(
        "train_random_forest/two-trees",
        "default",
        "LEARN-SPLIT TREE-POINT TREE-RUN",
        "Positions by a feature's index in the pool, or rows that lose their order in a child.",
        samples
        | {"pool": value_of(answered("haar_pool", "pool", key="7", cells=[1, 3], w_patch=6, n_pool=20))}
        | {"stage": stage | {"voting": "weighted", "splitter": "random"}}
        | {"bootstrap_keys": ["1", "2"], "split_keys": ["3", "4"]},
    )


def _key(least: float, most: float) -> str:
    """Of a fracture whose first draw lies in this range, and which the spine follows in part."""
    draws = random.uniform(np.arange(200, dtype=np.uint64)[:, None], np.array([0, 5]))
    return str(np.flatnonzero(((least, 0.3) < draws).all(axis=1) & (draws < (most, 0.5)).all(axis=1))[0])


def _fractures() -> Iterator[Case]:
    outline, corners = (
        POSE(BODY + 0.5 * reals(1, 6, 2)).round(2),
        replace(VERTEBRA, upper=(0, 2), lower=(5, 3)),
    )
    for name, key, vertebra, points in (
        ("wedge", _key(0, 0.55), VERTEBRA, outline),
        ("biconcavity-facing-right", _key(0.55, 0.75), VERTEBRA, outline * (-1, 1)),
        ("small-crush", _key(0.75, 0.8), VERTEBRA, outline / 20),
        ("tall-with-four-corners", _key(0.55, 0.75), corners, BODY * (0.3, 1)),
    ):
        drawn = case(
            f"draw_fracture/{name}",
            "default",
            "WARP-DRAW",
            "Draws in another order, or a height with no limit.",
            {"key": key, "vertebra": vertebra, "points": points},
        )
        yield drawn
        yield case(
            f"warp_points/{name}",
            "default",
            "WARP-POINTS WARP-DISH WARP-SINK WARP-TIP",
            "The three warps in another order, or a tip that is wrong behind the posterior wall.",
            drawn.output
            | {"points": (points.mean(axis=0) + np.ptp(points, axis=0) * reals(2, 60, 2)).round(2)},
        )

    shapes = spines(3, 4, 1)
    fracture = answered("draw_fracture", "fracture", key=_key(0, 0.55), vertebra=VERTEBRA, points=shapes[0])
    view = {"points": [[0, 0]], "stage": {"contrast_radius": 2}, "fracture": fracture}
    catches = "The fracture in place of its inverse, or an image that is warped first and then resampled."
    for name, pose in (
        ("enlarged", Similarity(0.83 + 0.1j, 12.2 + 6.1j)),
        ("shrunk", Similarity(1.4 + 0j, 5.3 + 2.2j)),
    ):
        frame = {"mean": [[0, 0]], "shape": [20, 24], "tiled": False}
        given = view | {"image": painted(4, shapes[0]), "pose": pose, "frame": frame}
        yield case(f"fractured_image/{name}", "default", "WARP-IMAGE", catches, value_of(given))
    large = answered("draw_fracture", "fracture", key=_key(0, 0.55), vertebra=VERTEBRA, points=7 * shapes[0])
    yield real_size(
        "fractured_image",
        "default",
        "WARP-IMAGE",
        "A window of the image that is cut out before the warp is known.",
        view
        | {"image": scan(5, 260, 300), "pose": Similarity(1.3 + 0.1j, 80.3 + 40.1j), "fracture": large}
        | {"frame": {"mean": [[0, 0]], "shape": [90, 110], "tiled": False}},
    )

    stage = {
        "d_max": 3,
        "d_search": 3,
        "w_patch": 6,
        "contrast_radius": 3,
        "n_poses": 10,
        "fracture_rate": 0.5,
    }
    stage |= {"scale_jitter": 0.1, "angle_jitter": 0.1}
    for name, changes in (
        ("all-views", {"n_samples": 50, "n_sites": 0}),
        ("few-samples", {"n_samples": 7, "n_sites": 8}),
    ):
        yield case(
            f"plan_fractured_views/{name}",
            "default",
            "WARP-VIEWS POSTERIOR-SITES SAMPLE-VIEWS",
            "Sites that are warped in place of the points, or a pose from the outline before its fracture.",
            {"vertebra": VERTEBRA, "mean": BODY, "shapes": shapes, "stage": stage | changes}
            | {"seed": "9", "level": 2, "stage_number": 1},
        )


@mutant("simulate_clicks", "LEARN-CLICKS", "The clicks that were given are replaced too.")
def given_clicks_replaced(ours, clicks):
    return ours(clicks=clicks * np.nan)


@mutant("shape_prior", "LEARN-PRIOR", "The like runs are left out, and the level's own have the weight 1.")
def nothing_borrowed(ours, settings):
    return ours(settings=settings | {"borrowed_variance": 0})


@mutant("shape_prior", "LEARN-PRIOR", "The deformations are multiplied by added_variance, not by its root.")
def added_variance_squared(ours, settings):
    return ours(settings=settings | {"added_variance": settings["added_variance"] ** 2})


@mutant("shape_prior", "LEARN-DEFORMATIONS", "The endplates' modes are added even if fractures are weighed.")
def fractures_always_added(ours, settings):
    return ours(settings=settings | {"fracture_prior": 0})


@mutant("random_split", "LEARN-SPLIT", "A repeated row is listed as often as it was drawn.")
def repeats_listed(ours, features, targets, rows):
    return ours(features=features[np.sort(rows)], targets=targets[np.sort(rows)], rows=np.arange(len(rows)))


@mutant("random_split", "LEARN-SPLIT", "A repeated row counts once in costs and sizes too.")
def repeats_dropped(ours, rows):
    return ours(rows=np.unique(rows))


@mutant("random_split", "LEARN-SPLIT", "A row's number is held in 8 bits.", real_size=True)
def rows_in_8_bits(ours, rows):
    return ours(rows=wrapped(rows, 8, signed=False))


@mutant("train_random_forest", "LEARN-SPLIT", "Every threshold is tried, as in the paper.")
def every_threshold_tried(ours, stage):
    return ours(stage=replace(stage, splitter="best"))


@mutant("draw_fracture", "WARP-DRAW", "A vertebra with no middle points may get a biconcavity.")
def biconcavity_of_four_corners(ours, vertebra):
    upper, lower = ((plate[0], plate[0], plate[-1]) for plate in (vertebra.upper, vertebra.lower))
    return ours(vertebra=replace(vertebra, upper=upper, lower=lower))


@mutant("warp_points", "WARP-POINTS", "y is not negated for a mirrored fracture.")
def mirror_ignored(ours, fracture):
    return ours(fracture=replace(fracture, mirrored=False))


@mutant(
    "warp_points", "WARP-POINTS", "The inverse subtracts the shift that the fracture gives that same point."
)
def inverse_by_subtraction(ours, points):
    return ours() | {"unwarped": 2 * points - ours()["warped"]}


@mutant("fractured_image", "WARP-IMAGE", "The points are fractured, but the image is not.")
def image_not_warped(image, pose, points, frame, stage):
    given = {"image": image, "pose": pose, "points": points, "frame": frame, "stage": stage}
    return {"levels": result_of("reference_image", **given)}


@mutant("plan_fractured_views", "WARP-VIEWS", "All V views are kept, even if there are fewer samples.")
def unused_views_kept(ours, stage):
    return ours(stage=replace(stage, n_samples=10_000))


@mutant("train_posterior", "LEARN-CLICKS", "A missing click is the true centre, with no error.")
def clicks_not_simulated(ours, training):
    return ours(training=replace(training, settings=training.settings | {"click_error": 0}))
