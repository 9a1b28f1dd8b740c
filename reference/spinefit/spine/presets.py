"""Presets: each turns a summary of the training set into plain settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spinefit.arguments import checked_type
from spinefit.clm.stage import Stage
from spinefit.errors import InputError
from spinefit.forest.trees import MAX_TREE_SAMPLES
from spinefit.spine.examples import Examples
from spinefit.spine.paper.level_models import frame_width
from spinefit.spine.settings import LEVEL_FINDER, MAX_STAGES, Settings, with_overrides

USUAL_OUTLINES = 200  # a budget's samples are for a training set of this many vertebrae
GROWTH = 0.6  # the power of their number that the samples grow with,
GROWTH_LIMITS = (0.5, 4.0)  # within these factors
MOST_SAMPLES = 32_000  # for one site of a vertebra
FEW_POINTS = 8  # an outline of no more points is taken to have weak votes, as on a radiograph
# For few points and for many. Weak votes favour the whole outline that they were cast round, so few get more.
FRACTURE_PRIORS = (0.25, 0.15)


@dataclass(frozen=True)
class TrainingSummary:
    """All that a preset may know of the training set."""

    is_spine: bool
    n_points: int  # on the longest outline
    n_outlines: int  # of all levels in all images
    width: float  # of a vertebra or object in pixels: the median
    scatter: float  # of an object's points between images, in widths: the 95th percentile
    neighbours: int  # the most, up to 2, that most images with a level have on each side of it


@dataclass(frozen=True)
class PresetBudget:
    """How much work an adaptive preset may do. A pair of values is for outlines of few points and of many."""

    object_stage: Stage
    object_samples: tuple[int, int, int]  # shared among an object's points; the least and the most for each
    largest_ratio: float  # between one stage's w_frame and the next, for an object
    vertebra_stages: tuple[tuple[Stage, ...], tuple[Stage, ...]]
    sample_factors: tuple[int, int]  # on those stages' samples and poses
    neighbours: tuple[int, int]
    variance_kept: tuple[float, float]
    finder: Stage
    level_finder: Stage


_OBJECT = Stage(
    w_patch=24, d_max=10, d_search=10, step=2, n_trees=6, n_feat=30, n_min=4, n_pool=600, cells=(1, 3, 6, 12),
    contrast_radius=10, n_poses=640, scale_jitter=0.07, angle_jitter=0.07, voting="weighted", vote_doubt=0.1,
    residual=1.0,
)  # fmt: skip
_COARSE = Stage(
    w_frame=26.0, w_patch=16, d_max=7, d_search=10, step=2, n_trees=3, n_feat=48, n_min=4, n_samples=8000,
    n_pool=500, cells=(1, 3, 8), contrast_radius=0, n_poses=600, scale_jitter=0.1, angle_jitter=0.1,
    voting="weighted", windows=(5.0, 3.0, 2.0), vote_doubt=0.4, splitter="random", n_sites=16,
    fracture_rate=0.3, fracture_weight=28.0, detail_radius=3,
)  # fmt: skip
_MIDDLE = replace(
    _COARSE, w_frame=44.0, scale_jitter=0.07, angle_jitter=0.07, vote_doubt=0.3, fracture_weight=20.0
)
# Where edges are plain, the last stage places them best from the grey values as they are.
_FINE = replace(
    _MIDDLE, w_frame=70.0, d_max=6, d_search=6, detail_radius=0, windows=(4.0, 3.0, 3.0),
    vote_doubt=0.15, residual=1.3, n_sites=0, fracture_rate=0.2, fracture_weight=0.0,
)  # fmt: skip
# There, the first stages do as well with a sparser grid and fewer features.
_LEAN = tuple(
    replace(stage, d_search=9, step=3, n_feat=32, n_pool=300, cells=(2, 6)) for stage in (_COARSE, _MIDDLE)
)
_FAST_COARSE = replace(
    _LEAN[0], n_feat=48, n_poses=300, windows=(6.0, 3.5, 2.5), n_sites=12, fracture_weight=46.0,
    detail_radius=0, contrast_radius=5,
)  # fmt: skip
_FAST_FINE = replace(
    _FINE, w_frame=42.0, d_max=5, d_search=4, n_trees=2, n_feat=32, n_samples=4000, n_pool=300, cells=(2, 6),
    n_poses=300, windows=(3.5, 2.5), residual=1.1,
)  # fmt: skip


def _for_weak_votes(stage: Stage, **changes: Any) -> Stage:
    """A stage for an outline of few points, with more trees, which see only the fine detail.

    Its patches reach further, since a corner is best placed from along its edges. Its last window comes three
    times, since weak votes move the points slowly. Callers give the votes more weight, since weak ones get
    little of themselves, and more doubt, since places between two points share those points' errors.
    """
    d_max, windows = stage.d_max + 2, stage.windows + 2 * stage.windows[-1:]
    return replace(
        stage, n_trees=8, detail_radius=3, contrast_radius=0, d_max=d_max, windows=windows, **changes
    )


_WEAK = (
    _for_weak_votes(_COARSE, vote_doubt=0.6, fracture_rate=0.5, fracture_weight=61.6),
    _for_weak_votes(_MIDDLE, vote_doubt=0.45, fracture_rate=0.5, fracture_weight=44.0),
    _for_weak_votes(_FINE, d_search=8, n_sites=12, vote_doubt=0.4, fracture_weight=35.0),
)
_FAST_WEAK = (
    _for_weak_votes(_FAST_COARSE, vote_doubt=0.6, fracture_rate=0.5, fracture_weight=101.2),
    _for_weak_votes(_FAST_FINE, d_search=8, n_sites=12, vote_doubt=0.4, fracture_weight=35.0),
)
_FINDER = replace(
    LEVEL_FINDER, w_frame=26.0, w_patch=40, d_max=20, step=4, n_feat=100, n_min=8, cells=(1, 2, 5, 12),
    contrast_radius=3, n_poses=200, angle_jitter=0.3,
)  # fmt: skip
BUDGETS = {
    "default": PresetBudget(
        _OBJECT, (130_000, 3000, 10_000), 2.1, (_WEAK, (*_LEAN, _FINE)), (2, 1), (2, 2),
        (0.995, 0.95), _FINDER, replace(LEVEL_FINDER, n_feat=120),
    ),
    "fast": PresetBudget(
        replace(_OBJECT, n_trees=3, n_feat=20, n_pool=300, n_poses=320, voting="unit"),
        (60_000, 2000, 5000), 2.8, (_FAST_WEAK, (_FAST_COARSE, _FAST_FINE)), (1, 1), (2, 1), (0.995, 0.85),
        replace(_FINDER, n_trees=6, n_samples=10_000, n_poses=100),
        replace(LEVEL_FINDER, n_trees=6, n_samples=10_000, n_poses=50, step=2),
    ),
}  # fmt: skip
PRESETS = (*BUDGETS, "paper")


def choose_settings(preset: str, examples: Examples, overrides: Mapping[str, Any] | None = None) -> Settings:
    """A preset's settings for these examples, with any changes in the form that `--config` reads.

    preset: "default", "fast" or "paper". overrides: such as {"neighbours": 1, "stage": {"n_trees": 4}}.
    """
    checked_type(examples, Examples, "examples")
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
    settings = paper(len(examples)) if preset == "paper" else adaptive(summarise(examples), BUDGETS[preset])
    return with_overrides(settings, {} if overrides is None else overrides)


def paper(n_images: int) -> Settings:
    """Bromiley et al., Section 3 (SPINE-PRESET)."""
    n_samples = min(max(3200, 10 * n_images), MAX_TREE_SAMPLES)
    coarse = Stage(w_frame=40.0, w_patch=18, d_search=15, n_trees=2, n_feat=100, n_samples=n_samples)
    return Settings((coarse, Stage(n_samples=n_samples)))


def summarise(examples: Examples) -> TrainingSummary:
    layout = examples.layout
    outlines = [examples.shapes_of([level]) for level in range(len(layout.vertebrae))]
    width = max(float(np.median([frame_width(shape) for shapes in outlines for shape in shapes] or [1])), 1)
    away = [
        np.linalg.norm(shapes - shapes.mean(axis=0), axis=2).ravel() for shapes in outlines if len(shapes)
    ]
    scatter = float(np.percentile(np.concatenate(away or [[0]]), 95)) / width

    def mostly_have(neighbours: int) -> bool:
        seen = [level for level, shapes in enumerate(outlines) if len(shapes)]
        return all(
            len(examples.rows_with([v for v in seen if abs(v - level) <= neighbours]))
            >= max(0.75 * len(outlines[level]), 3)
            for level in seen
        )

    neighbours = 2 if mostly_have(2) else 1
    n_points = max(shapes.shape[1] for shapes in outlines)
    return TrainingSummary(layout.is_spine, n_points, sum(map(len, outlines)), width, scatter, neighbours)


def adaptive(summary: TrainingSummary, budget: PresetBudget) -> Settings:
    """Our method, with as much capacity as the training set can fill."""
    many = summary.n_points > FEW_POINTS
    growth = float(np.clip((summary.n_outlines / USUAL_OUTLINES) ** GROWTH, *GROWTH_LIMITS))
    finder, level_finder = (
        replace(stage, n_samples=int(stage.n_samples * growth**0.7))
        for stage in (budget.finder, budget.level_finder)
    )
    return Settings(
        _vertebra_stages(summary, budget, growth) if summary.is_spine else _object_stages(summary, budget),
        estimator="posterior",
        combiner="joint",
        share_forests=True,
        neighbours=min(budget.neighbours[many], summary.neighbours),
        variance_kept=budget.variance_kept[many] if summary.is_spine else 0.999,
        borrowed_variance=0.5,
        added_variance=1.0,
        click_error=0.04,
        find_spine=True,
        finder=finder,
        calibrate=True,
        fracture_prior=FRACTURE_PRIORS[many] * summary.is_spine,
        level_finder=level_finder,
        severe_fractures=summary.is_spine and not many,
    )


def _vertebra_stages(summary: TrainingSummary, budget: PresetBudget, growth: float) -> tuple[Stage, ...]:
    """Clicks start a vertebra within a fixed share of its width, so the frames suit any image."""
    many, stages = summary.n_points > FEW_POINTS, []
    factor = budget.sample_factors[many]
    for stage in budget.vertebra_stages[many]:
        n_samples, n_poses = (factor * int(count * growth) for count in (stage.n_samples, stage.n_poses))
        n_sites = stage.n_sites + (0 if many else -stage.n_sites % summary.n_points)  # each point is then one
        n_samples = min(n_samples, MOST_SAMPLES)
        stages.append(replace(stage, n_samples=n_samples, n_poses=n_poses, n_sites=n_sites))
    return tuple(stages)


def _object_stages(summary: TrainingSummary, budget: PresetBudget) -> tuple[Stage, ...]:
    """Landmarks with no click: from searching twice their scatter, to as fine as the images resolve."""
    total, least, most = budget.object_samples
    stage = replace(budget.object_stage, n_samples=int(np.clip(total // summary.n_points, least, most)))
    finest = float(np.clip(summary.width, 40, 500))
    coarsest = float(np.clip(stage.d_search / (2 * summary.scatter + 1e-9), 16, finest / 2))
    *coarse, fine = _widths(coarsest, finest, budget.largest_ratio)
    narrowing = (replace(stage, w_frame=width, windows=(6.0, 5.0, 4.0, 3.0, 3.0, 2.5)) for width in coarse)
    return *narrowing, replace(stage, w_frame=fine, windows=(6.0, 5.0, 4.0, 4.0, 4.0))


def _widths(coarsest: float, finest: float, largest_ratio: float) -> list[float]:
    """The fewest frame widths, in equal ratios, that lead from one to the other."""
    count = 1 + int(np.clip(np.ceil(np.log(finest / coarsest) / np.log(largest_ratio)), 0, MAX_STAGES - 1))
    return [float(round(width)) for width in np.geomspace(finest, coarsest, count)[::-1]]
