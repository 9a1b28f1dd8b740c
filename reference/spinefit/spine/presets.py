"""Presets: each turns a summary of the training set into plain settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spinefit.clm.stage import Stage
from spinefit.errors import InputError
from spinefit.forest.settings import MAX_TREE_SAMPLES
from spinefit.spine.coverage import covered_by
from spinefit.spine.examples import Examples
from spinefit.spine.learning import frame_width
from spinefit.spine.settings import FINDER, Settings, with_overrides

PRESETS = ("default", "fast", "paper")


@dataclass(frozen=True)
class Summary:
    """All that a preset may know of the training set."""

    is_spine: bool
    n_points: int  # on the longest outline
    width: float  # of a vertebra or object in pixels: the median
    scatter: float  # of an object's points between images, in widths: the 95th percentile
    mostly_whole: bool  # whether most images with a level also have its two neighbours on each side


def choose_settings(preset: str, examples: Examples, overrides: Mapping[str, Any] | None = None) -> Settings:
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
    settings = paper(len(examples)) if preset == "paper" else adaptive(summarise(examples), preset == "fast")
    return with_overrides(settings, overrides or {})


def paper(n_images: int) -> Settings:
    """Bromiley et al., Section 3."""
    n_samples = min(max(3200, 10 * n_images), MAX_TREE_SAMPLES)
    coarse = Stage(w_frame=40.0, w_patch=18, d_search=15, n_trees=2, n_feat=100, n_samples=n_samples)
    return Settings((coarse, Stage(n_samples=n_samples)))


def summarise(examples: Examples) -> Summary:
    layout, wide = examples.layout, Settings((), neighbours=2)
    levels = range(len(layout.vertebrae))
    outlines = [examples.shapes_of([level]) for level in levels]
    width = max(float(np.median([frame_width(shape) for shapes in outlines for shape in shapes] or [1])), 1)
    away = [
        np.linalg.norm(shapes - shapes.mean(axis=0), axis=2).ravel() for shapes in outlines if len(shapes)
    ]
    scatter = float(np.percentile(np.concatenate(away or [[0]]), 95)) / width
    whole = [len(examples.rows_with(covered_by(level, layout, wide))) for level in levels]
    mostly_whole = all(
        count >= max(0.75 * len(shapes), 3) for count, shapes in zip(whole, outlines, strict=True)
    )
    return Summary(layout.is_spine, max(shapes.shape[1] for shapes in outlines), width, scatter, mostly_whole)


def adaptive(summary: Summary, fast: bool) -> Settings:
    """Stages from as coarse as the start's error needs to as fine as the images resolve."""
    stages = _vertebra_stages(summary, fast) if summary.is_spine else _object_stages(summary, fast)
    return Settings(
        stages,
        estimator="posterior",
        combiner="fused",
        share_forests=True,
        neighbours=2 if summary.mostly_whole and not fast else 1,
        variance_kept=0.99,
        borrowed_variance=0.5,
        added_variance=1.0,
        click_error=0.04,
        find_spine=True,
        finder=replace(FINDER, n_trees=4, n_samples=4000) if fast else FINDER,
        calibrate=True,
    )


_SMALL = Stage(
    w_patch=16, d_max=8, d_search=8, step=2, n_trees=6, n_feat=30, n_min=4, n_samples=4000, n_pool=600,
    cells=(1, 2, 4, 8), contrast_radius=15, voting="weighted", windows=(6.0, 3.0, 2.0, 1.5), vote_doubt=0.4,
)  # fmt: skip


def _vertebra_stages(summary: Summary, fast: bool) -> tuple[Stage, ...]:
    last = replace(
        _SMALL,
        w_frame=80.0,
        d_max=4,
        d_search=4,
        step=1,
        contrast_radius=0,
        n_samples=3000,
        n_trees=4,
        windows=(3.0, 2.0, 1.5),
    )
    return replace(_SMALL, w_frame=20.0), replace(_SMALL, w_frame=44.0), last


def _object_stages(summary: Summary, fast: bool) -> tuple[Stage, ...]:
    big = replace(_SMALL, w_patch=24, cells=(1, 3, 6, 12), d_max=10, d_search=10, n_poses=300, n_samples=5000)
    return tuple(replace(big, w_frame=w) for w in (32.0, 90.0, 220.0, 450.0))
