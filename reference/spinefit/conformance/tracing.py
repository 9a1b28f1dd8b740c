"""The steps of a real fit as cases, for a port that passes the golden ones and still differs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats, Image, Ints
from spinefit.clm.frame import Frame, locate, nearest_pixels, reference_image
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters
from spinefit.conformance.areas.spine import named
from spinefit.conformance.cases import Case, write_case
from spinefit.conformance.registry import AREAS, OPERATIONS
from spinefit.conformance.trees import to_trees
from spinefit.conformance.wire import Plain, encode
from spinefit.geometry.similarity import Similarity
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.fractures import Diagnosis
from spinefit.spine.search import LevelStage, Search, SearchRecord

MAX_NODES = 100_000  # in one step's cases; as JSON, all the trees of one image would take a gigabyte

MARGIN_SETTINGS = ("d_max", "d_search", "w_patch")
VOTE_SETTINGS = (*MARGIN_SETTINGS, "step", "n_trees", "cells", "voting")
MATCH_SETTINGS = ("d_search", "r_t", "k_r", "shape_constraint")
WEIGH_SETTINGS = ("n_sites", "d_search", "fracture_weight")
ESTIMATE_SETTINGS = ("n_sites", "windows", "vote_doubt", "residual", "shape_constraint")
RULES = {
    "plausible_start": ["MATCH-START"],
    "fit_pose": ["POSE-FIT"],
    "reference_image": ["FRAME-IMAGE", "FRAME-TILES"],
    "locate_points": ["FRAME-LOCATE", "FRAME-LOCATE-TILED"],
    "accumulate_votes": ["VOTE-SUM"],
    "match_shape": ["MATCH-LOOP"],
    "build_level": ["SPINE-UNIT", "SPINE-ANCHORS", "SPINE-PLACE"],
    "plan_views": ["SAMPLE-VIEWS", "FRAME-WHOLE"],
    "haar_pool": ["HAAR-POOL"],
    "train_forest": ["TREE-POINT"],
    "start_levels": ["POSTERIOR-START", "POSTERIOR-START-POSE"],
    "weigh_fractures": ["FRACTURE-DIAGNOSE", "FRACTURE-CLIMB"],
    "estimate_shapes": ["POSTERIOR-ESTIMATE"],
    "simulate_clicks": ["LEARN-CLICKS"],
    "shape_prior": ["LEARN-PRIOR"],
    "plan_fractured_views": ["WARP-VIEWS"],
    "fractured_image": ["WARP-IMAGE"],
    "train_random_forest": ["LEARN-SPLIT"],
}
TIERS = {op.name: "default" for area in AREAS if area.method == "default" for op in area.operations}
TIERS |= dict.fromkeys(("plan_views", "haar_pool", "train_forest"), "pipeline")  # the others are "spec"

Step = tuple[str, str, dict[str, Any]]  # an operation, an ending for its case's name, and its inputs


def write_step(folder: Path, name: str, catches: str, step: Step) -> Plain:
    """Write a case, and return its output."""
    op, suffix, inputs = step
    plain = encode(inputs)
    given = {"input": plain, "output": OPERATIONS[op](plain), "catches": catches}
    write_case(folder, Case(op=op, name=name + suffix, tier=TIERS.get(op, "spec"), rules=RULES[op], **given))
    return dict(given["output"])


def write_search(folder: Path, stem: str, model: SpineModel, image: Image, search: Search) -> None:
    """With its first three arguments bound, this is a `trace` for `fit_image`."""
    for level, stages in search.levels.items():
        for number, step in enumerate(stages):
            name = f"{stem}.level{level}.stage{number}"
            catches = f"A difference in {stem}, at {model.layout.names[level]} and stage {number}."
            for each in _level_steps(image, step):
                write_step(folder, name, catches, each)
    if search.record and model.settings.share_forests and model.settings.combiner == "joint":
        _write_posterior(folder, stem, model, image.shape, search.record)


def _write_posterior(
    folder: Path, stem: str, model: SpineModel, size: tuple[int, ...], record: SearchRecord
) -> None:
    """The steps of POSTERIOR-FIT, each from the last one's answer and the search's own votes."""
    levels = {
        level: replace(own, click_error=own.click_error * record.click_doubt)
        for level, own in model.level_models.items()
    }
    given = {"layout": model.layout, "levels": levels, "clicks": record.clicks}

    def write(op: str, suffix: str, **inputs: Any) -> Plain:
        return write_step(folder, stem, f"A difference in {stem}.", (op, suffix, given | inputs))

    whole, prior = Diagnosis.whole(len(model.layout.vertebrae)), model.settings.fracture_prior
    state = {"amounts": whole.amounts[:-1], "log_odds": whole.log_odds[:-1]}
    state["points"] = write("start_levels", "", size=size, spacing_mm=record.spacing_mm)["points"]
    weighed = []
    for number, (stage, cast) in enumerate(zip(model.settings.stages, record.votes, strict=True)):
        votes = {v: named(own, ("pose", "corners", "maps")) for v, own in cast.items()}
        if stage.fracture_weight and prior and model.layout.is_spine:
            weighed.append({"stage": named(stage, WEIGH_SETTINGS), "votes": votes})
            before: Plain = {"points": state["points"], "amounts": state["amounts"]}
            before["severe_fractures"] = model.settings.severe_fractures
            state = write(
                "weigh_fractures", f".stage{number}", stages=weighed, fracture_prior=prior, **before
            )
        voted = {"stage": named(stage, ESTIMATE_SETTINGS), "votes": votes}
        state["points"] = write("estimate_shapes", f".stage{number}", voted=voted, **state)["points"]


def _level_steps(image: Image, step: LevelStage) -> Iterator[Step]:
    voters, votes = step.voters, step.votes
    frame, stage = voters.frame, voters.stage
    if step.matching:
        yield "plausible_start", "", {"model": step.matching.shape, "points": step.matching.before}
    else:
        yield "fit_pose", "", {"source": frame.mean, "target": votes.pose(votes.points), "rigid": False}

    part, pose = in_view(image, frame, votes.pose, votes.points)
    where = {"points": votes.points, "frame": frame}
    yield (
        "reference_image",
        "",
        {"image": part, "pose": pose, **where, "stage": reference_settings(stage)},
    )
    yield "locate_points", "", {**where, "stage": named(stage, MARGIN_SETTINGS)}

    reference = reference_image(image, votes.pose, votes.points, frame, stage)
    for point, place in _sample(voters, locate(frame, votes.points, stage)[1]):
        (left, top), side = place - stage.margin, 2 * stage.margin + 1
        inputs = {
            "reference": reference[top : top + side, left : left + side],
            "places": [[stage.margin] * 2],
            "pool": voters.pool,
            "forests": [to_trees(voters.forests.span(point, point + 1))],
            "stage": named(stage, VOTE_SETTINGS),
        }
        yield "accumulate_votes", f".point{point}", inputs

    if step.matching:
        maps = votes.maps.astype(np.int32) if stage.voting == "unit" else votes.maps
        inputs = {
            "model": step.matching.shape,
            "maps": maps,
            "corners": votes.corners,
            "start": votes.points,
        }
        yield "match_shape", "", inputs | {"stage": named(stage, MATCH_SETTINGS)}


def reference_settings(stage: Stage) -> Plain:
    """What a reference image depends on. A port of the paper's method knows no `detail_radius`."""
    return named(stage, ("contrast_radius", "detail_radius") if stage.detail_radius else ("contrast_radius",))


def in_view(image: Image, frame: Frame, pose: Similarity, points: Floats) -> tuple[Image, Similarity]:
    """The part of the image that a reference image shows, and the pose into that part."""
    rows, columns = frame.shape
    corners: Floats = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float)
    if frame.tiled:
        seen = pose((points[:, None] + (corners - 0.5) * (columns + 1)).reshape(-1, 2))
    else:
        seen = pose(corners * (columns, rows))
    # Clipping comes first, for a view beyond an edge shows that edge.
    seen, reach = seen.clip(0, np.array(image.shape[::-1]) - 1), pose.scale + 2
    bounds = np.array([seen.min(0) - reach, seen.max(0) + reach])
    (left, top), (right, bottom) = nearest_pixels(bounds).clip(0)
    return image[top : bottom + 1, left : right + 1], Similarity(shift=-complex(left, top)) @ pose


def _sample(voters: Voters, places: Ints) -> list[tuple[int, Ints]]:
    """Points and their places: all, or as many as MAX_NODES allows, evenly spread."""
    every = -(-len(voters.forests.arrays.is_split) // MAX_NODES)
    return list(enumerate(places))[::every]
