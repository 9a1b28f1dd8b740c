"""The steps of a real training as cases: each level's shape model, and one forest of each stage."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Image, Ints
from spinefit.clm.training import draw_stage_pool, sample_sources, tree_keys
from spinefit.clm.views import StageTrainingSet, resample_views
from spinefit.conformance.areas.spine import named
from spinefit.conformance.tracing import MARGIN_SETTINGS, Step, in_view, reference_settings, write_step
from spinefit.parallel import Progress, no_progress
from spinefit.random import Purpose, derive
from spinefit.spine.coverage import owners_for, voting_sites
from spinefit.spine.examples import Examples, facing_one_way, with_clicks
from spinefit.spine.learning import outlines_for, plan_stages, shape_examples
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.shape_prior import prior_examples

MAX_PATCH_VALUES = 5_000_000  # in one forest's case; with more, it learns from the first samples only

PRIOR_SETTINGS = ("neighbours", "variance_kept", "borrowed_variance", "added_variance", "fracture_prior")
VIEW_SETTINGS = (*MARGIN_SETTINGS, "contrast_radius", "n_poses", "scale_jitter", "angle_jitter")
FOREST_SETTINGS = ("w_patch", "cells", "n_feat", "n_min", "max_depth", "epsilon", "voting")


def write_training(
    folder: Path, examples: Examples, model: SpineModel, progress: Progress = no_progress
) -> None:
    """Repeat the steps by which the model learnt from these examples."""
    settings, examples = model.settings, facing_one_way(examples)
    for step in _level_steps(examples, model):
        write_step(folder, "training", "A difference in training.", step)
    owners = owners_for(model.level_models, model.layout, settings)
    for done, owner in enumerate(owners):
        for views in plan_stages(examples, owner, settings, model.seed):
            number = views.label[1]
            catches = f"A difference in training, at {model.layout.names[owner]} and stage {number}."
            for step in _stage_steps(examples, model, views):
                write_step(folder, f"training.level{owner}.stage{number}", catches, step)
            progress("Tracing", done * len(settings.stages) + number + 1, len(owners) * len(settings.stages))


def _level_steps(examples: Examples, model: SpineModel) -> Iterator[Step]:
    settings, marks = model.settings, {"layout": model.layout, "points": examples.points}
    if settings.click_error:
        given = np.full((len(examples), len(model.layout.vertebrae), 2), np.nan)
        clicks = {"clicks": given if examples.centres is None else examples.centres}
        yield (
            "simulate_clicks",
            "",
            marks | clicks | {"click_error": settings.click_error, "seed": _seed(model)},
        )
    placing = {"sizes": [image.shape for image in examples.images], "spacings_mm": examples.spacings()}
    clicked = with_clicks(examples, settings.click_error, model.seed)
    for level in model.level_models:
        shapes = shape_examples(clicked, level, settings)
        marks |= {"points": shapes.points, "level": level}
        inputs = (
            marks | placing | {"clicks": shapes.centres} | named(settings, ("neighbours", "variance_kept"))
        )
        yield "build_level", f".level{level}", inputs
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
        inputs: dict[str, Any] = {
            "vertebra": model.layout.part((owner,)).vertebrae[0],
            "mean": mean,
            "shapes": shapes,
        }
        settings = named(stage, (*VIEW_SETTINGS, "n_samples", "n_sites", "fracture_rate"))
        return "plan_fractured_views", "", inputs | {"stage": settings} | keys
    sites = voting_sites(len(mean), stage)
    inputs = {"mean": sites @ mean, "shapes": sites @ shapes, "stage": named(stage, VIEW_SETTINGS)}
    return "plan_views", "", inputs | keys


def _view(image: Image, views: StageTrainingSet, view: int) -> Step:
    pose, points = views.poses[view], views.points[view]
    inputs = {"points": points, "frame": views.frame, "stage": reference_settings(views.stage)}
    if view in views.warps:  # a warp may look beyond the frame, so the image is sent whole
        return (
            "fractured_image",
            f".view{view}",
            {"image": image, "pose": pose, **inputs, "fracture": views.warps[view]},
        )
    part, pose = in_view(image, views.frame, pose, points)
    return "reference_image", f".view{view}", {"image": part, "pose": pose, **inputs}


def _first_forest(views: StageTrainingSet, references: Ints, seed: int) -> Step:
    stage, (bootstrap_keys, split_keys) = views.stage, tree_keys(views, 0, seed)
    samples = next(sample_sources(views, references, seed)).samples(stage)
    patches, targets = (each[: MAX_PATCH_VALUES // stage.w_patch**2] for each in samples)
    inputs = {"patches": patches, "targets": targets, "pool": draw_stage_pool(views, seed)}
    keys = {"bootstrap_keys": bootstrap_keys, "split_keys": split_keys}
    if stage.splitter == "best":
        return "train_forest", ".point0", inputs | {"stage": named(stage, FOREST_SETTINGS)} | keys
    return (
        "train_random_forest",
        ".point0",
        inputs | {"stage": named(stage, (*FOREST_SETTINGS, "splitter"))} | keys,
    )


def _seed(model: SpineModel) -> str:
    return str(model.seed % 2**64)
