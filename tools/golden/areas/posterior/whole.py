"""The default method's whole fit, from a model's arrays."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from spinefit.clm.stage import Stage
from spinefit.conformance.areas.spine import Training
from spinefit.conformance.cases import Case
from spinefit.conformance.operation import encode
from spinefit.layout import Layout
from tools.golden.areas.models import array, random_voters, stored_form, with_arrays, with_stages
from tools.golden.areas.posterior.parts import MIXED, MIXED_POINTS
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import case, made, many_wholes, real_size, reals, total, value_of
from tools.golden.sample_data import painted, spine_layout, spines
from tools.golden.sample_real_size import layout_of, many_outlines, one_outline, painted_scan
from tools.golden.sample_votes import HOLLOW, PRIOR, WEDGE, levels_of, with_fractures

LAYOUT = spine_layout("L1", "L2", "L3", "L4")
METHOD = {"estimator": "posterior", "combiner": "joint", "share_forests": True, "click_error": 0.04} | PRIOR
SMALL: dict[str, Any] = {"w_patch": 6, "d_max": 3, "d_search": 3, "cells": (1, 3), "n_feat": 12, "n_pool": 40}
SMALL |= {"n_trees": 1, "n_min": 5, "n_samples": 250, "n_poses": 40, "splitter": "random", "vote_doubt": 0.4}
COARSE = {"w_frame": 11.0, "n_sites": 8, "contrast_radius": 3, "voting": "weighted", "windows": (3.0, 2.0)}
COARSE |= {"fracture_rate": 0.4, "fracture_weight": 28.0}
FINE = {"w_frame": 17.0, "contrast_radius": 0, "windows": (3.0, 2.0), "residual": 1.1, "fracture_rate": 0.2}
# An error of 1e-6 pixels after the first stage can round a grey value the other way, and so move a vote.
# So the second stage has few patches, and with the images' seeds no answer, right or mutant, is near that.
FINE["step"] = 2


def default_training(
    layout: Layout, levels: list[int], seed: int = 12, count: int = 5, **stage: Any
) -> Training:
    """Painted spines, and two small stages."""
    points = spines(1, count, 4, roughness=0.3)
    images = [painted(number, outlines) for number, outlines in enumerate(points)]
    stages = [asdict(Stage(**SMALL | own | stage)) for own in (COARSE, FINE)]
    settings = METHOD | {"neighbours": 1, "variance_kept": 0.85, "stages": stages}
    points = points if layout.is_spine else points[:, [0, 2, 9, 21, 23]]
    return Training(layout, images, points, settings, levels, np.array(seed, np.uint64))


def unseen(seed: int, fractures: dict[int, Any]) -> dict[str, Any]:
    whole = spines(seed, 1, 4, roughness=0.2)[0]
    truth = with_fractures(LAYOUT, whole, fractures) if fractures else whole
    clicks = (LAYOUT.centres(truth) + 0.7 * reals(seed, 4, 2)).round(2)
    return {"image": painted(seed, truth), "clicks": clicks, "spacing_mm": None}


def recipes() -> Iterator[Case]:
    rules = "POSTERIOR-FIT POSTERIOR-VOTE MODEL-SHARED MODEL-POSTERIOR"
    model = stored_form(default_training(LAYOUT, [0, 1, 2]))
    yield case(
        "fit_posterior/fractured",
        "default",
        rules,
        "Fractures weighed after the estimator, or a diagnosis that a stage with no weighing forgets.",
        model | unseen(6, {1: 0.4 * WEDGE}),
    )
    twice = with_stages(model["header"], lambda stage: stage | {"fracture_weight": 150.0})
    twice["settings"]["fracture_prior"] = 0.499
    yield case(
        "fit_posterior/weighed-twice",
        "default",
        f"{rules} FRACTURE-MOVE",
        "A second weighing without the first stage's votes, or without its diagnosis.",
        model | {"header": twice} | unseen(23, {2: 0.5 * WEDGE}),
    )
    some = unseen(3, {})
    some["clicks"][1] = np.nan
    yield case(
        "fit_posterior/two-and-a-neighbour",
        "default",
        f"{rules} SPINE-LEVELS",
        "Votes for a vertebra with no click, or none for a clicked one whose level is not trained.",
        model | some,
        needs_double=True,
    )
    yield case(
        "fit_posterior/part-of-the-way",
        "default",
        f"POSTERIOR-SHARE {rules}",
        "A calibration that is ignored.",
        {"header": model["header"], "arrays": model["arrays"] | _calibration(0.75)} | unseen(39, {}),
    )
    yield case(
        "fit_posterior/fine-detail",
        "default",
        f"POSTERIOR-DETAIL {rules}",
        "A detail_radius that is ignored, or that is applied after the contrast.",
        stored_form(default_training(LAYOUT, [1, 2], detail_radius=2, n_samples=120)) | unseen(8, {}),
        needs_double=True,
    )
    landmarks = default_training(Layout.single_object(5), [0], n_sites=0, n_samples=100, d_search=2)
    landmarks.settings["stages"][1]["w_frame"] = 24.0
    yield case(
        "fit_posterior/one-object",
        "default",
        f"{rules} SPINE-START-NONE FRAME-TILES",
        "Fractures weighed for an object with no endplates.",
        stored_form(landmarks) | unseen(6, {}) | {"clicks": [[np.nan] * 2]},
    )

    tiny = stored_form(default_training(LAYOUT, [1, 2], n_samples=2))
    clicks = unseen(7, {})["clicks"]
    for name, size, scale in (("by-the-frame", [3100, 2500], 5.9), ("under-the-limit", [2000, 1999], 9.0)):
        yield case(
            f"shrink_factor/{name}",
            "default",
            "POSTERIOR-SHRINK-FACTOR",
            "The first stage's frame, a factor that is rounded, or a smaller image that is shrunk.",
            tiny | {"size": size, "clicks": (scale * clicks).round(1), "spacing_mm": None},
        )
    yield from _other_models()
    yield _at_real_size()
    yield _shrunk()


def mixed_training(levels: list[int], **stage: Any) -> Training:
    """Of a layout with two owners."""
    given = default_training(LAYOUT, levels, **stage)
    return replace(given, layout=MIXED, points=given.points[:, MIXED_POINTS])


def with_unit(model: dict[str, Any], unit_mm: float) -> dict[str, Any]:
    """The model as if it had learnt from images with spacings."""
    arrays = with_arrays(model["arrays"], "/place", lambda place: np.append(place[:4], unit_mm))
    return model | {"arrays": arrays}


def _other_models() -> Iterator[Case]:
    """Models that differ from the first in what only the whole fit can get wrong."""

    def fitting(name: str, rules: str, catches: str, inputs: dict[str, Any]) -> Case:
        return case(
            f"fit_posterior/{name}", "default", f"{rules} POSTERIOR-FIT", catches, inputs, needs_double=True
        )

    given, scan = mixed_training([0, 1], n_samples=50, step=2), unseen(4, {0: 0.6 * HOLLOW})
    coarse, fine = given.settings["stages"]
    given.settings["stages"] = [
        coarse | {"fracture_weight": 90.0},
        fine | {"shape_constraint": False},
        coarse,
    ]
    given.settings.update(severe_fractures=True, fracture_prior=0.3, neighbours=2)
    model = stored_form(given)
    yield fitting(
        "two-owners-in-three-stages",
        "MODEL-SHARED FRACTURE-HYPOTHESES POSTERIOR-SHARE",
        "One owner for unlike outlines, no severe_fractures, or votes that the middle stage loses.",
        model | {"arrays": model["arrays"] | _calibration(0.6)} | scan | {"clicks": scan["clicks"][:3]},
    )

    given, scan = default_training(LAYOUT, [1, 2], n_samples=60, step=2), unseen(4, {2: 0.3 * WEDGE})
    given = replace(
        given, images=[image[:, ::-1] for image in given.images], points=(43, 0) + (-1, 1) * given.points
    )
    given.settings["stages"][0]["fracture_weight"], given.settings["stages"][1]["fracture_weight"] = 0.0, 40.0
    given.settings.update(fracture_prior=0.3, severe_fractures=False)
    yield fitting(
        "facing-right-with-no-click",
        "POSTERIOR-VOTE POSTERIOR-START-POSE",
        "An ignored spacing, no votes for an untrained neighbour, or a weighing in a stage with no weight.",
        with_unit(stored_form(given), 14.0)
        | {"image": scan["image"][:, ::-1], "clicks": np.full((4, 2), np.nan), "spacing_mm": 1.8},
    )

    given = default_training(LAYOUT, [1], n_samples=60, detail_radius=1, n_sites=12)
    given.settings.update(fracture_prior=0.0, severe_fractures=False, stages=given.settings["stages"][:1])
    model, scan = stored_form(given), unseen(5, {1: 0.4 * WEDGE})
    model["arrays"] |= _calibration(1.0)
    yield fitting(
        "never-weighed", "POSTERIOR-DETAIL", "A weighing although fracture_prior is 0.", model | scan
    )

    given = mixed_training([0, 1, 2], n_samples=2, n_pool=1, n_feat=1)
    given.settings.update(variance_kept=0.1, stages=given.settings["stages"][:1])
    tiny = stored_form(given)
    for name, rows, catches in (
        ("least-scale-above", [700, 840, 1030], "The scale of the last level, or the mean one."),
        ("least-scale-below", [700, 890, 1030], "The scale of the first level, or the greatest."),
        ("topmost-fitted", [np.nan, 840, 1000], "The frame of a level that is not fitted, or of the last."),
    ):
        clicks = np.add.outer(rows, (0, 0)) * (0.05, 1)
        inputs = tiny | {"size": [9000, 8000], "clicks": clicks, "spacing_mm": None}
        yield case(f"shrink_factor/{name}", "default", "POSTERIOR-SHRINK-FACTOR", catches, inputs)


def _shrunk() -> Case:
    """One click, so that the spacing gives the size. With one stage, no vote depends on rounding."""
    given = default_training(LAYOUT, [1, 2], n_samples=120)
    given.settings["stages"] = [given.settings["stages"][0] | {"w_frame": 17.0}]
    model, truth = with_unit(stored_form(given), 14.0), 4.4 * spines(7, 1, 4, roughness=0.2)[0] + (1801, 1690)
    clicks = np.where([[False], [False], [True], [False]], LAYOUT.centres(truth) + 2.3, np.nan).round(2)
    # Grey values of one digit keep the request short. The stripes leave no block like its neighbour.
    stripes = many_wholes(1, 2001, 1, high=1), many_wholes(2, 1, 2003, high=2)
    image = total(painted_scan(3, 2001, 2003, truth.round(2), [6] * 4, high=6), *stripes)
    return real_size(
        "fit_posterior/shrunk",
        "default",
        "POSTERIOR-SHRINK POSTERIOR-SHRINK-FACTOR POSTERIOR-FIT",
        "A large image that is fitted as it is, or clicks, a spacing or a start that ignore the factor.",
        model | {"image": image, "clicks": clicks, "spacing_mm": 0.41},
        needs_double=True,
    )


def _calibration(search_share: float) -> dict[str, Any]:
    """One by which every fit looks right, so that nothing is tried again."""
    values = {"error": np.zeros((2, 6)), "risk": np.zeros((2, 2, 6)), "failure": 1, "failed_error": 1}
    values |= {"usual_support": -20, "stray_support": -21, "mirrored_likeness": 0, "least_support": 0}
    values |= {"facing_margin": 0, "search_share": search_share}
    arrays = {name: array("f8", value) for name, value in values.items()} | {
        "faces_both_ways": array("b1", 0)
    }
    return {f"calibration/{name}": stored for name, stored in arrays.items()}


def random_model(
    layout: Layout, shapes: Any, trained: list[int], settings: dict[str, Any], depth: int, outline: Any = None
) -> dict[str, Any]:
    """The recipe of a model of like vertebrae, whose trees are full and random. outline: its frames' mean."""
    levels = levels_of(layout, shapes, trained, settings["neighbours"], settings["variance_kept"])
    arrays = {"normal_ratios": array("f8", np.ones((len(layout.vertebrae), 6)))}
    for level, own in levels.items():
        place = own["place"]
        parts = {name: np.shape(value_of(recipe)) for name, recipe in own["shape"].items()}
        parts = {
            name: array("f8", made("flat", values=own["shape"][name]), *shape)
            for name, shape in parts.items()
        }
        parts |= {name: array("f8", own[name]) for name in ("anchors", "click_error")}
        parts["place"] = array(
            "f8", [*np.array([place["factor"], place["shift"]]).view(float), place["unit_mm"]]
        )
        arrays |= {f"level{level}/{name}": part for name, part in parts.items()}

    outline = shapes[0, : len(layout.vertebrae[0].outline)] if outline is None else outline
    outline = result_of("upright_mean", layout=layout.part((0,)), shapes=[outline])
    for number, stage in enumerate(settings["stages"]):
        mean = outline * stage["w_frame"] / np.ptp(outline[:, 0])
        sites = result_of("outline_sites", points=mean, n_sites=stage["n_sites"]).round(4)
        frame = result_of("make_frame", mean=sites, points=[1.15 * sites], stage=stage)
        arrays |= {
            f"voters0.{number}/{name}": part for name, part in random_voters(frame, stage, depth).items()
        }
    voters = [[0, number] for number in range(len(settings["stages"]))]
    header = {"layout": layout.vertebrae, "settings": settings, "levels": trained, "voters": voters}
    return {
        "header": header | {"seed": "5", "n_images": 12, "chain": None, "held_back": None},
        "arrays": arrays,
    }


def _at_real_size() -> Case:
    """The default preset's frames and windows for outlines of 40 points. The trees are full, and random."""
    sizes, trained = [40] * 7, [1, 3, 4, 6]
    layout, truth = layout_of(sizes), value_of(one_outline(2, sizes, width=47, roughness=0.3))
    common = {
        "w_patch": 16,
        "d_max": 7,
        "d_search": 10,
        "step": 2,
        "n_trees": 3,
        "n_pool": 300,
        "n_sites": 16,
    }
    common |= {"cells": (1, 3, 8), "windows": (5.0, 3.0, 2.0), "contrast_radius": 5, "vote_doubt": 0.4}
    last = {"w_frame": 70.0, "d_max": 6, "d_search": 6, "contrast_radius": 0, "n_sites": 0, "residual": 1.3}
    changes = {"w_frame": 26.0, "fracture_weight": 28.0}, {"w_frame": 44.0, "fracture_weight": 20.0}, last
    stages = [asdict(Stage(**common | own)) for own in changes]
    settings = METHOD | {"neighbours": 2, "variance_kept": 0.97, "stages": stages}
    shapes = many_outlines(1, 12, sizes, width=47, roughness=0.5)
    inputs = random_model(layout, shapes, trained, settings, depth=6, outline=truth[:40]) | {
        "image": painted_scan(1, 400, 176, truth, sizes),
        "clicks": (layout.centres(truth) + 2 * reals(2, 7, 2)).round(2),
        "spacing_mm": None,
    }
    return real_size(
        "fit_posterior",
        "default",
        "POSTERIOR-FIT POSTERIOR-VOTE MODEL-SHARED",
        "A step that is right alone, but is given a narrower type or a smaller buffer in the whole program.",
        inputs,
        output={"points": encode(run("fit_posterior", **value_of(inputs))["points"].round(3))},
        max_mean_error=0.1,  # among so many votes, rounding moves a few
    )


@mutant("fit_posterior", "POSTERIOR-FIT", "Fractures are never weighed.")
def fractures_not_weighed(ours, header):
    return ours(header=with_stages(header, lambda stage: stage | {"fracture_weight": 0}))


@mutant("fit_posterior", "POSTERIOR-DETAIL", "The stages' detail_radius is ignored.")
def detail_ignored(ours, header):
    return ours(header=with_stages(header, lambda stage: stage | {"detail_radius": 0}))


@mutant("fit_posterior", "POSTERIOR-FUSE", "Each level goes on from its own fit, and keeps its own vertebra.")
def never_fused(ours, header):
    return ours(header=header | {"settings": header["settings"] | {"combiner": "central"}})


@mutant("fit_posterior", "POSTERIOR-SHARE", "The result goes all the way, whatever search_share is.")
def share_ignored(ours, arrays):
    return ours(arrays=with_arrays(arrays, "/search_share", np.ones_like))


@mutant("shrink_factor", "POSTERIOR-SHRINK-FACTOR", "An image of under 4,000,000 pixels is shrunk too.")
def every_image_shrunk(ours, size):
    return ours(size=[max(side, 2000) for side in size])
