"""The steps of a real fit or training as cases, for a port that passes the golden ones and still differs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats, Image, Ints
from spinefit.clm.frame import Frame, locate, nearest_pixels, reference_image
from spinefit.clm.stage import Stage
from spinefit.clm.training import draw_stage_pool, sample_sources, tree_keys
from spinefit.clm.views import StageTrainingSet, resample_views
from spinefit.clm.voters import Voters
from spinefit.conformance.areas.clm import to_trees
from spinefit.conformance.areas.spine import named
from spinefit.conformance.cases import TIERS, Case, read_cases, write_case
from spinefit.conformance.operation import Plain, encode
from spinefit.conformance.registry import OPERATIONS
from spinefit.geometry.similarity import Similarity
from spinefit.parallel import Progress, no_progress
from spinefit.random import Purpose, derive
from spinefit.spine.coverage import owners_for, voting_sites
from spinefit.spine.examples import Examples, facing_one_way, with_clicks
from spinefit.spine.learning import forest_examples, outlines_for, plan_stages, shape_examples
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.fractures import Diagnosis
from spinefit.spine.posterior.shape_prior import prior_examples
from spinefit.spine.search import LevelStage, Search, SearchRecord

MAX_NODES = 100_000  # in one step's cases; as JSON, all the trees of one image would take a gigabyte

MARGIN_SETTINGS = ("d_max", "d_search", "w_patch")
VOTE_SETTINGS = (*MARGIN_SETTINGS, "step", "n_trees", "cells", "voting")
MATCH_SETTINGS = ("d_search", "r_t", "k_r", "shape_constraint")
WEIGH_SETTINGS = ("n_sites", "d_search", "fracture_weight")
ESTIMATE_SETTINGS = ("n_sites", "windows", "vote_doubt", "residual", "shape_constraint")

Step = tuple[str, str, dict[str, Any]]  # an operation, an ending for its case's name, and its inputs
MAX_PATCH_VALUES = 5_000_000  # in one forest's case; with more, it learns from the first samples only

PRIOR_SETTINGS = ("neighbours", "variance_kept", "borrowed_variance", "added_variance", "fracture_prior")
VIEW_SETTINGS = (*MARGIN_SETTINGS, "contrast_radius", "n_poses", "scale_jitter", "angle_jitter")
FOREST_SETTINGS = ("w_patch", "cells", "n_feat", "n_min", "max_depth", "epsilon", "voting")


def write_step(folder: Path, name: str, where: str, step: Step) -> Plain:
    """Write a case, and return its output."""
    op, suffix, inputs = step
    plain = encode(inputs)
    about: Plain = _tier_and_rules(op) | {"catches": f"A difference in {where}."}
    case = Case(op=op, name=name + suffix, input=plain, output=OPERATIONS[op](plain), **about)
    write_case(folder, case)
    return case.output


@cache
def _tier_and_rules(op: str) -> Plain:
    """The highest tier of the operation's golden cases, and the chief rule of each."""
    cases = read_cases(op)
    tier = max((case.tier for case in cases), key=TIERS.index)
    return {"tier": tier, "rules": list(dict.fromkeys(case.rules[0] for case in cases))}


def write_search(folder: Path, stem: str, model: SpineModel, image: Image, search: Search) -> None:
    """With its first three arguments bound, this is a `trace` for `fit_image`."""
    for level, stages in search.levels.items():
        for number, step in enumerate(stages):
            name = f"{stem}.level{level}.stage{number}"
            where = f"{stem}, at {model.layout.names[level]} and stage {number}"
            for each in _level_steps(image, step):
                write_step(folder, name, where, each)
    if search.record and model.settings.share_forests and model.settings.combiner == "joint":
        _write_posterior(folder, stem, model, image.shape, search.record)


def _write_posterior(
    folder: Path, stem: str, model: SpineModel, size: tuple[int, ...], record: SearchRecord
) -> None:
    """The steps of POSTERIOR-FIT, each from the last one's answer and the search's own votes."""
    levels = {
        level: replace(own, click_error=own.click_error * record.click_sd_factor)
        for level, own in model.level_models.items()
    }
    given = {"layout": model.layout, "levels": levels, "clicks": record.clicks}

    def write(op: str, suffix: str, **inputs: Any) -> Plain:
        return write_step(folder, stem, stem, (op, suffix, given | inputs))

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
    yield "reference_image", "", {"image": part, "pose": pose, **where, "stage": reference_settings(stage)}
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
        inputs = {"model": step.matching.shape, "maps": maps, "corners": votes.corners, "start": votes.points}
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


def write_training(
    folder: Path, examples: Examples, model: SpineModel, progress: Progress = no_progress
) -> None:
    """Repeat the steps by which the model learnt from these examples."""
    settings, examples = model.settings, facing_one_way(examples)
    for step in _shape_steps(examples, model):
        write_step(folder, "training", "training", step)
    owners = owners_for(model.level_models, model.layout, settings)
    examples = forest_examples(examples, model.n_images, settings)
    for done, owner in enumerate(owners):
        for views in plan_stages(examples, owner, settings, model.seed):
            number = views.label[1]
            where = f"training, at {model.layout.names[owner]} and stage {number}"
            for step in _stage_steps(examples, model, views):
                write_step(folder, f"training.level{owner}.stage{number}", where, step)
            progress("Tracing", done * len(settings.stages) + number + 1, len(owners) * len(settings.stages))


def _shape_steps(examples: Examples, model: SpineModel) -> Iterator[Step]:
    settings, marks = model.settings, {"layout": model.layout, "points": examples.points}
    if settings.click_error:
        given = np.full((len(examples), len(model.layout.vertebrae), 2), np.nan)
        clicks: Plain = {"clicks": given if examples.centres is None else examples.centres}
        clicks |= {"click_error": settings.click_error, "seed": _seed(model)}
        yield "simulate_clicks", "", marks | clicks
    placing = {"sizes": [image.shape for image in examples.images], "spacings_mm": examples.spacings()}
    clicked = with_clicks(examples, settings.click_error, model.seed)
    for level in model.level_models:
        shapes = shape_examples(clicked, level, settings)
        marks |= {"points": shapes.points, "level": level}
        own = {"clicks": shapes.centres} | named(settings, ("neighbours", "variance_kept"))
        yield "build_level", f".level{level}", marks | placing | own
        if settings.borrowed_variance or settings.added_variance:
            own = {"points": prior_examples(shapes, level, settings).points}
            yield "shape_prior", f".level{level}", marks | own | {"settings": named(settings, PRIOR_SETTINGS)}


def _stage_steps(examples: Examples, model: SpineModel, views: StageTrainingSet) -> Iterator[Step]:
    stage = views.stage
    yield _plan(examples, model, views)
    plain = [view for view in range(len(views.rows)) if view not in views.warps]
    for view in [*plain[:1], *list(views.warps)[:1]]:
        yield _view(examples.images[int(views.rows[view])], views, view)

    key = derive(model.seed, Purpose.FEATURES, *views.label)
    yield "haar_pool", "", {"key": key, **named(stage, ("cells", "w_patch", "n_pool"))}
    (references,), _ = resample_views([views], examples.images, None, no_progress)
    yield _first_forest(views, references, model.seed)


def _plan(examples: Examples, model: SpineModel, views: StageTrainingSet) -> Step:
    (owner, number), stage = views.label, views.stage
    mean, size, shapes, _ = outlines_for(examples, owner, model.settings)
    mean, keys = mean * stage.w_frame * size, {"seed": _seed(model), "level": owner, "stage_number": number}
    if stage.fracture_rate and model.layout.is_spine:
        inputs: Plain = {"vertebra": model.layout.part((owner,)).vertebrae[0], "mean": mean, "shapes": shapes}
        settings = named(stage, (*VIEW_SETTINGS, "n_samples", "n_sites", "fracture_rate"))
        return "plan_fractured_views", "", inputs | {"stage": settings} | keys
    sites = voting_sites(len(mean), stage)
    inputs = {"mean": sites @ mean, "shapes": sites @ shapes, "stage": named(stage, VIEW_SETTINGS)}
    return "plan_views", "", inputs | keys


def _view(image: Image, views: StageTrainingSet, view: int) -> Step:
    pose, points = views.poses[view], views.points[view]
    inputs = {"points": points, "frame": views.frame, "stage": reference_settings(views.stage)}
    if view in views.warps:  # a warp may look beyond the frame, so the image is sent whole
        inputs |= {"image": image, "pose": pose, "fracture": views.warps[view]}
        return "fractured_image", f".view{view}", inputs
    part, pose = in_view(image, views.frame, pose, points)
    return "reference_image", f".view{view}", {"image": part, "pose": pose, **inputs}


def _first_forest(views: StageTrainingSet, references: Ints, seed: int) -> Step:
    stage, (bootstrap_keys, split_keys) = views.stage, tree_keys(views, 0, seed)
    samples = next(sample_sources(views, references, seed)).samples(stage)
    patches, targets = (each[: MAX_PATCH_VALUES // stage.w_patch**2] for each in samples)
    inputs = {"patches": patches, "targets": targets, "pool": draw_stage_pool(views, seed)}
    inputs |= {"bootstrap_keys": bootstrap_keys, "split_keys": split_keys}
    op, more = ("train_forest", ()) if stage.splitter == "best" else ("train_random_forest", ("splitter",))
    return op, ".point0", inputs | {"stage": named(stage, (*FOREST_SETTINGS, *more))}


def _seed(model: SpineModel) -> str:
    return str(model.seed % 2**64)
