"""All that a preset decides. A model stores these, and not the preset's name."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, TypeVar, get_args, get_origin

import numpy as np

from spinefit.arguments import checked_type
from spinefit.clm.haar import haar_kinds
from spinefit.clm.stage import Stage
from spinefit.errors import InputError
from spinefit.forest.trees import MAX_DEPTH, MAX_TREE_SAMPLES

FINDER = Stage(
    w_frame=9.0, w_patch=24, d_max=16, step=2, n_trees=8, n_feat=40, n_min=5, n_samples=6000, n_pool=1000,
    cells=(1, 2, 4, 8), contrast_radius=12, n_poses=600, scale_jitter=0.15, angle_jitter=0.15,
)  # fmt: skip
LEVEL_FINDER = replace(
    FINDER, w_frame=6.0, d_max=28, step=1, n_trees=10, n_samples=20_000, n_pool=500, cells=(1, 3, 8),
    n_poses=100, scale_jitter=0.12, angle_jitter=0.12, voting="weighted", splitter="random",
)  # fmt: skip


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's."""

    stages: tuple[Stage, ...]
    estimator: Literal["algorithm1", "posterior"] = "algorithm1"
    combiner: Literal["central", "fused", "joint"] = "central"
    share_forests: bool = False  # among vertebrae with like outlines, each in a frame of its own
    neighbours: int = 1  # on each side, that a level's shape model covers
    variance_kept: float = 0.99
    borrowed_variance: float = 0.0  # the share of a level's shape variance that all levels supply
    added_variance: float = 0.0  # the weight of smooth and fracture-like modes that no example need show
    click_error: float = 0.0  # added to derived centres, as a share of the distance between vertebrae
    find_spine: bool = False  # learn to find the centres when there are no clicks
    finder: Stage = FINDER  # marks any vertebra's centre; its w_frame is twice a vertebra's RMS radius
    calibrate: bool = False  # hold patients back, to learn each fit's expected error
    fracture_prior: float = 0.0  # the probability of a fracture, when the search weighs it; 0 for never
    level_finder: Stage = LEVEL_FINDER  # tells the levels apart
    severe_fractures: bool = False  # also weigh deeply sunken endplates and near-total collapse


FINDERS = ("finder", "level_finder")
MAX_STAGES = 8
MAX_NODES = 2_000_000  # in one point's forest
MAX_FEATURE_VALUES = 200_000_000  # n_samples times n_pool, and times a patch's pixels
MAX_VOTES = 5_000_000  # for one point
RANGES: dict[str, tuple[float, float]] = {
    "neighbours": (0, 3),
    "variance_kept": (0, 1),
    "borrowed_variance": (0, 1),
    "added_variance": (0, 100),
    "click_error": (0, 1),
    "w_frame": (4, 2000),
    "w_patch": (2, 101),
    "d_max": (1, 60),
    "d_search": (1, 60),
    "step": (1, 60),
    "n_trees": (1, 500),
    "n_feat": (1, 2000),
    "n_min": (1, MAX_TREE_SAMPLES),
    "max_depth": (0, MAX_DEPTH),
    "epsilon": (0.01, 100),
    "n_samples": (2, MAX_TREE_SAMPLES),
    "n_pool": (1, 20_000),
    "cells": (1, 101),
    "contrast_radius": (0, 100),
    "n_poses": (1, 10_000),
    "scale_jitter": (0, 0.5),
    "angle_jitter": (0, 1.5),
    "r_t": (0.5, 60),
    "k_r": (0.01, 0.99),
    "windows": (0.5, 100),
    "vote_doubt": (0.01, 1000),
    "residual": (0, 60),
    "n_sites": (0, 1000),
    "fracture_rate": (0, 1),
    "fracture_weight": (0, 1000),
    "detail_radius": (0, 100),
    "fracture_prior": (0, 0.5),
}
Changed = TypeVar("Changed", Settings, Stage)


def with_overrides(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """Apply plain values, and check the result.

    `stage` holds values for every stage. `stages` lists them stage by stage, and so sets how many there are;
    they change the preset's last stages, with the first of these repeated if more are needed.
    """
    if not isinstance(overrides, Mapping):
        raise InputError(f"settings must be a table of names and values, not {overrides!r}")
    top = dict(overrides)
    every, each = top.pop("stage", {}), top.pop("stages", [{}] * len(settings.stages))
    if not isinstance(each, list | tuple) or not 1 <= len(each) <= MAX_STAGES:
        raise InputError(f"stages must be a list of 1 to {MAX_STAGES} tables")
    bases = ((settings.stages[0],) * len(each) + settings.stages)[-len(each) :]
    stages = tuple(_changed(_changed(base, every), own) for base, own in zip(bases, each, strict=True))
    finder, level_finder = (_changed(getattr(settings, name), top.pop(name, {})) for name in FINDERS)
    settings = replace(_changed(settings, top), stages=stages, finder=finder, level_finder=level_finder)
    if not settings.share_forests:  # sites and warps are those of a single outline
        settings = replace(settings, stages=tuple(replace(s, n_sites=0, fracture_rate=0.0) for s in stages))
    if settings.share_forests and settings.estimator == "algorithm1":
        raise InputError('share_forests needs estimator = "posterior": Algorithm 1 works in a single frame')
    for stage in (*stages, finder, level_finder):
        _check_size(stage)
    return settings


def checked_settings(settings: Settings) -> Settings:
    """Settings that a caller built, held to the types and ranges of those that are read from a file."""
    checked_type(settings, Settings, "settings")
    return with_overrides(Settings((Stage(),)), asdict(settings))


def _changed(original: Changed, values: Any) -> Changed:
    if not isinstance(values, Mapping):
        raise InputError(f"a stage's settings must be a table, not {values!r}")
    kinds = {field.name: field.type for field in fields(original)}
    for name in values.keys() - kinds.keys():
        raise InputError(f"there is no setting {name!r} here; there are {', '.join(kinds)}")
    return replace(original, **{name: _checked(name, value, kinds[name]) for name, value in values.items()})


def _checked(name: str, value: Any, kind: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple) or not 1 <= len(value) <= 12:
            raise InputError(f"{name} must be a list of 1 to 12 numbers, not {value!r}")
        return tuple(_checked(name, item, get_args(kind)[0]) for item in value)
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
        return value
    if kind is bool:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}")
        return value
    low, high = RANGES[name]
    if isinstance(value, bool) or not isinstance(value, int | kind) or not low <= value <= high:
        raise InputError(
            f"{name} must be a {'whole ' * (kind is int)}number from {low} to {high}, not {value!r}"
        )
    return kind(value)


def _check_size(stage: Stage) -> None:
    if len(set(stage.cells)) < len(stage.cells) or not haar_kinds(stage.cells, stage.w_patch):
        raise InputError(f"cells must differ, and one must fit w_patch = {stage.w_patch}")
    sizes = {
        "n_trees × n_samples": (stage.n_trees * stage.n_samples, MAX_NODES // 2),
        "n_samples × n_pool": (stage.n_samples * stage.n_pool, MAX_FEATURE_VALUES),
        "n_samples × w_patch²": (stage.n_samples * stage.w_patch**2, MAX_FEATURE_VALUES),
        "n_trees × search positions": (
            stage.n_trees * (2 * (stage.d_search // stage.step) + 1) ** 2,
            MAX_VOTES,
        ),
    }
    for name, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"{name} is {size:,}, over the limit of {limit:,}")
