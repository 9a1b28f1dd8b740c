"""Whole models: reading one, fitting with one and training one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spinefit import random
from spinefit.clm.stage import Stage
from spinefit.conformance.areas.spine import StoredArray, Training, specified, trained
from spinefit.conformance.cases import Case
from spinefit.layout import Layout
from spinefit.spine.settings import Settings
from spinefit.spine.storage import to_arrays
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import case, made, many_wholes, real_size, reals, total, value_of
from tools.golden.sample_data import painted, spine_layout, spines
from tools.golden.sample_real_size import layout_of, many_outlines, painted_scan

LAYOUT = spine_layout("L1", "L2", "L3")
SMALL: dict[str, Any] = {"cells": (1, 2), "n_feat": 10, "n_pool": 40, "n_poses": 8, "contrast_radius": 6}


def training(layout: Layout, levels: list[int], **stage: Any) -> Training:
    """Five painted spines, and two small stages."""
    points = spines(1, 5, 3)
    stages = (
        Stage(w_frame=9.0, w_patch=6, d_max=3, d_search=3, n_trees=1, **SMALL, **stage),
        Stage(w_frame=18.0, w_patch=7, d_max=3, d_search=3, n_trees=2, **SMALL, **stage),
    )
    images = [painted(seed, outlines) for seed, outlines in enumerate(points)]
    # Without a layout, three corners far apart give tiled frames.
    points = points if layout.is_spine else points[:, [0, 2, 15]]
    return Training(layout, images, points, specified(Settings(stages)), levels, np.array(12, np.uint64))


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    truth = spines(2, 1, 3)[0]
    image, clicks = painted(9, truth), (LAYOUT.centres(truth) + 1.5 * reals(3, 3, 2)).round(2)
    plain = training(LAYOUT, [0, 1], n_samples=60, n_min=3)
    gaussian = training(LAYOUT, [2], n_samples=40, n_min=4, voting="gaussian")
    alone = training(Layout.single_object(3), [0], n_samples=60, voting="weighted")
    alone.settings["stages"][1]["w_frame"] = 40.0
    nowhere = np.full((3, 2), np.nan)

    stored = stored_form(plain)
    for name, given, rules, catches in (
        (
            "three-clicks",
            clicks,
            "MODEL-NODES MODEL-VOTERS MODEL-LEVEL SPINE-CENTRAL SPINE-STAGES",
            "Nodes read tree by tree, or the overlapping fits averaged.",
        ),
        (
            "one-click",
            np.where([[False], [True], [False]], clicks, np.nan),
            "SPINE-LEVELS SPINE-START-ONE",
            "A level fitted though it has no click.",
        ),
        (
            "no-click",
            nowhere,
            "SPINE-LEVELS SPINE-START-NONE MODEL-LEVEL",
            "The place's five numbers read in another order.",
        ),
    ):
        yield case(
            f"fit_model/{name}",
            "spec",
            rules,
            catches,
            stored | {"image": image, "clicks": given, "spacing_mm": None},
        )
    yield case(
        "fit_model/gaussian-votes",
        "spec",
        "MODEL-VOTERS VOTE-GAUSSIAN",
        "Covariances counted by node and not by leaf.",
        stored_form(gaussian) | {"image": image, "clicks": clicks, "spacing_mm": 0.5},
    )
    yield case(
        "fit_model/tiled-object",
        "spec",
        "SPINE-STAGE FRAME-TILES VOTE-WEIGHTED",
        "A tiled frame read as a whole one.",
        stored_form(alone) | {"image": image, "clicks": nowhere[:1], "spacing_mm": None},
    )

    other = training(LAYOUT, [0], n_samples=30, n_min=3, step=2, r_t=0.65, k_r=0.2, voting="weighted")
    other.settings.update(neighbours=2, variance_kept=0.7)
    lone = stored_form(other)
    lone["arrays"] = with_arrays(lone["arrays"], "/place", lambda place: np.append(place[:4], 16.0))
    yield case(
        "fit_model/other-settings",
        "spec",
        "SPINE-STAGE SPINE-COVER SPINE-START-ONE",
        "A fixed value in place of neighbours, step, r_t or k_r, or a unit_mm that is used with no spacing.",
        lone | {"image": image, "clicks": np.vstack([clicks[:1], nowhere[1:]]), "spacing_mm": None},
    )

    keys = "RANDOM-KEYS SPINE-TRAIN SPINE-WIDTH"
    yield case(
        "train_model/bottom-level",
        "pipeline",
        keys,
        "Keys that count only the trained levels.",
        {"training": gaussian},
    )
    yield case(
        "train_model/one-object",
        "pipeline",
        f"{keys} FRAME-TILED",
        "Samples cut at a point's centre and not its place.",
        {"training": alone},
    )
    partial = training(spine_layout("T12", "L1", "L2"), [1], n_samples=20, n_min=4)
    partial.points[:2, :6] = np.nan
    yield case(
        "train_model/absent-neighbour",
        "pipeline",
        "SPINE-HEIGHT SPINE-WIDTH SPINE-EXAMPLES",
        "A relative height from the level's examples only.",
        {"training": partial},
        only="frames",
    )
    yield case(
        "train_and_fit/two-levels",
        "pipeline",
        f"{keys} SPINE-STAGES SPINE-CENTRAL",
        "Any step that is right alone and joined wrongly to the next.",
        {"training": plain, "image": image, "clicks": clicks},
    )


def _at_real_size() -> Iterator[Case]:
    sizes, keys = [8] * 3, "SPINE-TRAIN SPINE-STAGES RANDOM-KEYS"
    layout, shapes = layout_of(sizes), value_of(many_outlines(1, 5, sizes, width=44, roughness=0.7)).round(3)
    *images, image = (painted_scan(seed, 220, 176, points, sizes) for seed, points in enumerate(shapes))
    clicks = (layout.centres(shapes[-1]) + 2 * reals(2, 3, 2)).round(2)

    def given(**changes):
        """The paper's frames and patches, with fewer trees, features and views."""
        settings = result_of("paper_preset", n_images=4)
        settings["stages"] = [stage | changes for stage in settings["stages"]]
        return {
            "layout": layout,
            "images": images,
            "points": shapes[:-1],
            "settings": settings,
            "levels": [1],
            "seed": "5",
        }

    small = {"n_trees": 1, "n_feat": 5, "n_pool": 300, "n_poses": 4}
    yield real_size(
        "train_and_fit",
        "pipeline",
        keys,
        "A step that is right alone, but is given a narrower type or a smaller buffer in the whole program.",
        {"training": given(**small, n_samples=150), "image": image, "clicks": clicks},
    )
    few_points = given(**small | {"n_poses": 260}, n_samples=3200, w_frame=12.0, contrast_radius=3)
    few_points |= {"layout": Layout.single_object(3), "points": shapes[:-1, [0, 2, 4]], "levels": [0]}
    few_points["settings"]["stages"] = few_points["settings"]["stages"][:1]
    yield real_size(
        "train_model",
        "pipeline",
        f"{keys} TREE-POINT",
        "A limit on views, samples, depth or nodes.",
        {"training": few_points},
    )
    stored = large_model(given(n_pool=300), depth=8)
    yield real_size(
        "fit_model",
        "spec",
        "MODEL-NODES MODEL-VOTERS SPINE-STAGES",
        "A narrow index of nodes or of features.",
        stored | {"image": image, "clicks": clicks, "spacing_mm": None},
    )
    header = {"format": "spinefit model", "format_version": 1} | stored["header"]
    yield real_size(
        "read_model",
        "spec",
        "MODEL-CONTAINER MODEL-CHECKSUM",
        "A member that is longer than one buffer or one deflated block.",
        {"file": made("model_file", header=header, arrays=stored["arrays"])},
    )


def large_model(given: dict[str, Any], depth: int) -> dict[str, Any]:
    """The middle of three levels, as docs/spec/model-file.md lays it out. Its trees are full, and random."""

    layout, points, settings = given["layout"], given["points"], given["settings"]
    examples = {
        "layout": layout,
        "points": points,
        "clicks": layout.centres(points),
        "sizes": [(220, 176)] * 4,
    }
    level = run("build_level", **examples, spacings_mm=[0.8] * 4, level=1, neighbours=1, variance_kept=0.99)
    level["modes"] *= np.sign(level["modes"][0])
    level["place"] = np.hstack(list(level["place"].values()))
    level["click_error"] = 0.05  # this and the normal ratios belong to extensions, which our reader needs
    arrays = {f"level1/{name}": array("f8", values) for name, values in level.items()}
    arrays["normal_ratios"] = array("f8", np.ones((3, 6)))
    for number, stage in enumerate(settings["stages"]):
        mean = level["mean"] * stage["w_frame"] / np.ptp(level["mean"][:, 0])
        frame = result_of("make_frame", mean=mean, points=[1.1 * mean], stage=stage)
        arrays |= {
            f"voters1.{number}/{name}": part for name, part in random_voters(frame, stage, depth).items()
        }
    header = {
        "layout": layout.vertebrae,
        "settings": settings,
        "seed": "5",
        "n_images": 4,
        "chain": None,
        "held_back": None,
    }
    return {"header": header | {"levels": [1], "voters": [[1, 0], [1, 1]]}, "arrays": arrays}


def array(type_: str, values: Any, *shape: int) -> dict[str, Any]:
    """A stored array. With a shape, the values are flat already, and may be a recipe."""
    return {
        "type": type_,
        "shape": shape or np.shape(values),
        "values": values if shape else np.ravel(values),
    }


def random_voters(frame: dict[str, Any], stage: dict[str, Any], depth: int) -> dict[str, Any]:
    """The arrays of MODEL-VOTERS for full, random trees."""
    n, leaves = len(frame["mean"]), 2**depth * stage["n_trees"]
    splits, n_pool = leaves - stage["n_trees"], stage["n_pool"]
    covariance = array("f4", np.empty((0, 3)))
    if stage["voting"] != "unit":  # in whole numbers, which single precision holds
        spreads = total(many_wholes(7, n * leaves, 3, low=-1, high=1), [3, 0, 4])
        covariance = array("f4", made("flat", values=spreads), n * leaves, 3)
    return {
        "frame": array("i4", [*frame["shape"], int(frame["tiled"])]),
        "frame_mean": array("f8", frame["mean"]),
        "pool": array(
            "i2",
            result_of("haar_pool", key="3", cells=stage["cells"], w_patch=stage["w_patch"], n_pool=n_pool),
        ),
        "n_splits": array("i4", [splits] * n),
        "is_split": array(
            "b1", made("runs", values=[1, 0], lengths=[splits, leaves], times=n), n * (splits + leaves)
        ),
        "feature": array("u2", many_wholes(4, n * splits, high=n_pool - 1), n * splits),
        "threshold": array("i2", many_wholes(5, n * splits, low=-300, high=300), n * splits),
        "mean": array(
            "f2", many_wholes(6, n * leaves * 2, low=-stage["d_max"], high=stage["d_max"]), n * leaves, 2
        ),
        "covariance": covariance,
    }


def stored_form(given: Training) -> dict[str, Any]:
    """Only what the specification defines, and what our own reader cannot do without."""
    header, arrays = to_arrays(trained(given))
    for name, array in arrays.items():
        if name.endswith("/modes"):  # an SVD's signs differ between machines
            arrays[name] = array * np.sign(array[0])
    return {
        "header": header | {"settings": given.settings},
        "arrays": {name: StoredArray.of(array) for name, array in arrays.items()},
    }


def with_stages(header, change):
    stages = [change(stage) for stage in header["settings"]["stages"]]
    return header | {"settings": header["settings"] | {"stages": stages}}


@mutant("fit_model", "SPINE-STAGE", "The points go to their peaks without the shape model.")
def constraint_off(ours, header):
    return ours(header=with_stages(header, lambda stage: stage | {"shape_constraint": False}))


@mutant(
    "fit_model",
    "SPINE-LEVELS",
    "If only untrained levels have clicks, every trained level is fitted. The image must be refused.",
)
def untrained_clicks_ignored(ours, arrays, clicks):
    clicked = np.flatnonzero(np.isfinite(clicks[:, 0]))
    return (
        ours() if any(f"level{level}/mean" in arrays for level in clicked) else ours(clicks=clicks * np.nan)
    )


def _train(given, offsets_keyed_by_point=True, height_from_all_images=True):
    """SPINE-TRAIN, joined together from the operations."""
    layout, output = given.layout, {"frames": {}, "pools": {}, "n_splits": {}}
    for level in given.levels:
        covered = tuple(v for v in range(len(layout.names)) if abs(v - level) <= given.settings["neighbours"])
        rows = np.flatnonzero(layout.present(given.points)[:, covered].all(axis=1))
        images, shapes = [given.images[row] for row in rows], given.points[rows][:, layout.indices(covered)]
        mean = result_of("upright_mean", layout=layout.part(covered), shapes=shapes)
        measured = given.points if height_from_all_images else given.points[rows]
        sound = np.ones((len(measured), len(layout.names)), bool)
        mean *= (
            result_of("relative_height", layout=layout, points=measured, unfractured=sound, level=level)
            / (np.ptp(mean, axis=0) / (1, 10)).max()
        )
        for number, stage in enumerate(given.settings["stages"]):
            views = run(
                "plan_views",
                mean=mean * stage["w_frame"],
                shapes=shapes,
                stage=stage,
                seed=given.seed,
                level=level,
                stage_number=number,
            )
            keys = [random.derive(given.seed, purpose, level, number) for purpose in (1, 3, 4, 5)]
            label = f"{level}.{number}"
            output["frames"][label] = views["frame"]
            output["pools"][label], output["n_splits"][label] = _train_stage(
                images, views, stage, keys, offsets_keyed_by_point
            )
    return output


def _train_stage(images, views, stage, keys, offsets_keyed_by_point):
    """The pool, and the number of splits in each point's forest."""
    pool_key, offsets_key, bootstrap_key, split_key = keys
    pool = result_of(
        "haar_pool", key=pool_key, cells=stage["cells"], w_patch=stage["w_patch"], n_pool=stage["n_pool"]
    )
    frame, points = {"frame": views["frame"], "stage": stage}, views["points"]
    references = [
        result_of(
            "reference_image", image=images[view % len(images)], pose=pose, points=points[view], **frame
        )
        for view, pose in enumerate(views["poses"])
    ]
    located, trees, n_splits = run("locate_points", points=points, **frame), range(stage["n_trees"]), []
    for point in range(points.shape[1]):
        key = random.derive(offsets_key, point) if offsets_keyed_by_point else offsets_key
        samples = run(
            "displaced_samples",
            references=references,
            places=located["places"][:, point],
            fractions=(points - located["centres"])[:, point],
            offsets=result_of("sample_offsets", key=key, stage=stage),
            w_patch=stage["w_patch"],
        )
        bootstrap_keys, split_keys = (random.derive(key, point, trees) for key in (bootstrap_key, split_key))
        forest = run(
            "train_forest",
            **samples,
            pool=pool,
            stage=stage,
            bootstrap_keys=bootstrap_keys,
            split_keys=split_keys,
        )
        n_splits.append(sum(len(tree["splits"]) for tree in forest["trees"]))
    return pool, n_splits


@mutant("train_model", "RANDOM-KEYS", "Every point draws the same offsets: the key leaves out the point.")
def one_key_for_all_points(training):
    return _train(training, offsets_keyed_by_point=False)


@mutant(
    "train_model",
    "SPINE-HEIGHT",
    "A level's relative height comes from its examples, not from all training images.",
)
def height_from_examples_only(training):
    return _train(training, height_from_all_images=False)


def with_arrays(arrays, ending, change):
    return {
        name: replace(a, values=change(a.values)) if name.endswith(ending) else a
        for name, a in arrays.items()
    }


@mutant("fit_model", "MODEL-VOTERS", "A feature's index is held in 8 bits.", real_size=True)
def feature_in_8_bits(ours, arrays):
    return ours(arrays=with_arrays(arrays, "/feature", lambda values: values % 256))


@mutant(
    "fit_model",
    "MODEL-NODES",
    "The index of a split, among those of all points, is held in 16 bits.",
    real_size=True,
)
def split_in_16_bits(ours, arrays):
    return ours(
        arrays=with_arrays(arrays, ("/feature", "/threshold"), lambda v: np.resize(v[: 2**16], v.shape))
    )
