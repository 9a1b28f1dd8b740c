"""The default method's whole fit, from a model's arrays."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from spinefit.clm.stage import Stage
from spinefit.conformance.areas.spine import Training
from spinefit.conformance.cases import Case
from spinefit.conformance.operation import encode
from spinefit.layout import Layout
from tools.golden.areas.models import array, random_voters, stored_form, with_arrays, with_stages
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import case, made, real_size, reals, value_of
from tools.golden.sample_data import painted, spine_layout, spines
from tools.golden.sample_real_size import layout_of, many_outlines, one_outline, painted_scan
from tools.golden.sample_votes import PRIOR, WEDGE, levels_of, with_fractures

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


def default_training(layout: Layout, levels: list[int], seed: int = 12, **stage: Any) -> Training:
    """Five painted spines, and two small stages."""
    points = spines(1, 5, 4, roughness=0.3)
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
    yield _at_real_size()


def _calibration(search_share: float) -> dict[str, Any]:
    """One by which every fit looks right, so that nothing is tried again."""
    values = {"error": np.zeros((2, 6)), "risk": np.zeros((2, 2, 6)), "failure": 1, "failed_error": 1}
    values |= {"usual_support": -20, "stray_support": -21, "mirrored_likeness": 0, "least_support": 0}
    values |= {"facing_margin": 0, "search_share": search_share}
    arrays = {name: array("f8", value) for name, value in values.items()} | {
        "faces_both_ways": array("b1", 0)
    }
    return {f"calibration/{name}": stored for name, stored in arrays.items()}


def _at_real_size() -> Case:
    """The default preset's frames and windows for outlines of 40 points. The trees are full, and random."""
    sizes, trained = [40] * 7, [1, 3, 4, 6]
    layout, truth = layout_of(sizes), value_of(one_outline(2, sizes, width=47, roughness=0.3))
    levels = levels_of(layout, many_outlines(1, 12, sizes, width=47, roughness=0.5), trained, 2, 0.97)
    arrays = {"normal_ratios": array("f8", np.ones((7, 6)))}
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
    outline = result_of("upright_mean", layout=layout.part((0,)), shapes=[truth[:40]])
    for number, stage in enumerate(stages):
        mean = outline * stage["w_frame"] / np.ptp(outline[:, 0])
        sites = result_of("outline_sites", points=mean, n_sites=stage["n_sites"]).round(4)
        frame = result_of("make_frame", mean=sites, points=[1.15 * sites], stage=stage)
        arrays |= {f"voters0.{number}/{name}": part for name, part in random_voters(frame, stage, 6).items()}
    header = {
        "layout": layout.vertebrae,
        "settings": METHOD | {"neighbours": 2, "variance_kept": 0.97, "stages": stages},
        "levels": trained,
        "voters": [[0, number] for number in range(3)],
    }
    inputs = {
        "header": header | {"seed": "5", "n_images": 12, "chain": None, "held_back": None},
        "arrays": arrays,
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
