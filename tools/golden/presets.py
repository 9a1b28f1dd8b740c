"""Cases that fit and train with each preset's real settings, for each kind of outline that it tells apart."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.conformance.areas.spine import specified
from spinefit.conformance.cases import Case
from spinefit.conformance.operation import encode
from spinefit.layout import Layout
from spinefit.spine import presets
from tools.golden.areas.models import large_model
from tools.golden.areas.posterior.whole import random_model
from tools.golden.mutant import run
from tools.golden.recipe import real_size, reals, value_of
from tools.golden.sample_data import spine_layout, spines
from tools.golden.sample_real_size import LEVELS, layout_of, many_outlines, painted_scan

KINDS = {"six-points": (True, 6), "many-points": (True, 16), "object": (False, 6)}  # is_spine and n_points
UNSPECIFIED = ("find_spine", "finder", "level_finder", "calibrate")
OPERATIONS = ("fit_model", "train_model", "fit_posterior", "train_posterior")
FEWER = {"n_samples": 40, "n_poses": 8}  # in training, where the real numbers would take minutes
CATCHES = "A setting that is right in the small cases, but not at the value that this preset gives it."


def real_settings() -> dict[str, dict[str, Any]]:
    """By the name of their cases."""
    found = {"preset-paper": specified(presets.paper(100))}
    for preset, budget in presets.BUDGETS.items():
        for kind, (is_spine, n_points) in KINDS.items():
            summary = presets.TrainingSummary(is_spine, n_points, 200, width=60, scatter=0.15, neighbours=3)
            settings = asdict(presets.adaptive(summary, budget))
            found[f"preset-{preset}-{kind}"] = {k: v for k, v in settings.items() if k not in UNSPECIFIED}
    return encode(found)


def _outlines(sizes: list[int]) -> tuple[Layout, Floats]:
    """A layout, and five spines of it."""
    if sizes[0] > 6:
        return layout_of(sizes), value_of(many_outlines(1, 5, sizes, width=44, roughness=0.7)).round(1)
    return spine_layout(*LEVELS[-len(sizes) :]), (3.1 * spines(1, 5, len(sizes), roughness=0.3)).round(1)


def preset_cases(ops: list[str]) -> Iterator[Case]:
    for name, settings in real_settings().items() if set(ops) & set(OPERATIONS) else ():
        is_spine, n_points = KINDS.get(name.split("-", 2)[-1], (True, 6))
        sizes = [n_points] * (2 * settings["neighbours"] + 1 if is_spine else 1)
        layout, shapes = (
            _outlines(sizes) if is_spine else (Layout.single_object(n_points), _outlines(sizes)[1])
        )
        size, level = (44 * len(sizes) + 88, 176), len(sizes) // 2
        *images, image = (painted_scan(seed, *size, points, sizes) for seed, points in enumerate(shapes))
        training = {"layout": layout, "images": images, "points": shapes[:-1], "levels": [level], "seed": "5"}
        clicks = (layout.centres(shapes[-1]) + 2 * reals(2, len(sizes), 2)).round(2)
        scan = {"image": image, "clicks": clicks, "spacing_mm": None}
        fewer = {"settings": settings | {"stages": [stage | FEWER for stage in settings["stages"]]}}
        is_paper = name == "preset-paper"
        if (op := "train_model" if is_paper else "train_posterior") in ops:
            tier, rules = (
                ("pipeline", "SPINE-PRESET SPINE-TRAIN") if is_paper else ("default", "LEARN-SHARED")
            )
            yield real_size(f"{op}/{name}", tier, rules, CATCHES, {"training": training | fewer})
        if is_paper and "fit_model" in ops:
            model = large_model(training | {"settings": settings}, depth=3)
            yield real_size(f"fit_model/{name}", "spec", "SPINE-PRESET SPINE-STAGES", CATCHES, model | scan)
        if not is_paper and "fit_posterior" in ops:
            inputs = random_model(layout, shapes[:-1], [level], settings, depth=2) | scan
            points = run("fit_posterior", **value_of(inputs))["points"]
            yield real_size(
                f"fit_posterior/{name}",
                "default",
                "POSTERIOR-FIT MODEL-POSTERIOR",
                CATCHES,
                inputs,
                output={"points": encode(np.round(points, 4))},
                max_mean_error=0.1,  # rounding may move a vote
            )
