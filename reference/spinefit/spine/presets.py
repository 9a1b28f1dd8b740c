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
FEW_POINTS = 8  # an outline of no more points gets the settings of `_for_few_points`
FEW_POINTS_TREES = 8
FEW_POINTS_SITES = 12  # at the least, in a stage that would vote for the points alone
FEW_POINTS_MORE_REACH = 2  # added to d_max, since a corner is best placed from along its edges
FEW_POINTS_MORE_WINDOWS = 2  # repeats of the last window, since weak votes move the points slowly
FEW_POINTS_DOUBT_FACTOR = 1.5  # on vote_doubt
FEW_POINTS_WEIGHT_FACTOR = 2.2  # on fracture_weight, since weak votes get little weight of themselves
FEW_POINTS_LEAST_DOUBT = 0.4  # places between two points share those points' errors
FEW_POINTS_MOST_SAMPLES = 32_000
FEW_POINTS_REACH = 8  # the least d_search
FEW_POINTS_FRACTURE_RATE = 0.5  # in every stage but the last
FEW_POINTS_LAST_WEIGHT = 35.0  # of the last stage's votes, when fractures are weighed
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
    vertebra_stages: tuple[Stage, ...]
    neighbours: tuple[int, int]
    variance_kept: float
    finder: Stage
    level_finder: Stage
    few_points_growth: float  # the factor on samples for outlines of few points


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
    _MIDDLE, w_frame=70.0, d_max=6, d_search=6, detail_radius=0, windows=(4.0, 3.0, 3.0), vote_doubt=0.15,
    residual=1.3, n_sites=0, fracture_rate=0.2, fracture_weight=0.0,
)  # fmt: skip
_FAST_COARSE = replace(
    _COARSE, d_search=9, step=3, n_pool=300, n_poses=300, windows=(6.0, 3.5, 2.5), n_sites=12,
    cells=(2, 6), fracture_weight=46.0, detail_radius=0, contrast_radius=5,
)  # fmt: skip
_FAST_FINE = replace(
    _FINE, w_frame=42.0, d_max=5, d_search=4, n_trees=2, n_feat=32, n_samples=4000, n_pool=300, cells=(2, 6),
    n_poses=300, windows=(3.5, 2.5), residual=1.1,
)  # fmt: skip
_FINDER = replace(
    LEVEL_FINDER, w_frame=26.0, w_patch=40, d_max=20, step=4, n_feat=100, n_min=8, cells=(1, 2, 5, 12),
    contrast_radius=3, n_poses=200, angle_jitter=0.3,
)  # fmt: skip
BUDGETS = {
    "default": PresetBudget(
        _OBJECT, (130_000, 3000, 10_000), 2.1, (_COARSE, _MIDDLE, _FINE), (2, 2), 0.99,
        _FINDER, replace(LEVEL_FINDER, n_feat=120), 2.0,
    ),
    "fast": PresetBudget(
        replace(_OBJECT, n_trees=3, n_feat=20, n_pool=300, n_poses=320, voting="unit"),
        (60_000, 2000, 5000),
        2.8,
        (_FAST_COARSE, _FAST_FINE),
        (2, 1),
        0.92,
        replace(_FINDER, n_trees=6, n_samples=10_000, n_poses=100),
        replace(LEVEL_FINDER, n_trees=6, n_samples=10_000, n_poses=50, step=2),
        1.0,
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
        variance_kept=(budget.variance_kept if many else 0.995) if summary.is_spine else 0.999,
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
    stages = (
        replace(stage, n_samples=int(stage.n_samples * growth), n_poses=int(stage.n_poses * growth))
        for stage in budget.vertebra_stages
    )
    if summary.n_points > FEW_POINTS:
        return tuple(stages)
    return tuple(_for_few_points(stage, summary.n_points, budget) for stage in stages)


def _for_few_points(stage: Stage, n_points: int, budget: PresetBudget) -> Stage:
    """Such an outline is voted for between its points too, by more trees, which see only the fine detail."""
    return replace(
        stage,
        n_sites=n_points * -(-(stage.n_sites or FEW_POINTS_SITES) // n_points),
        detail_radius=_COARSE.detail_radius,
        contrast_radius=0,
        d_max=stage.d_max + FEW_POINTS_MORE_REACH,
        windows=stage.windows + FEW_POINTS_MORE_WINDOWS * stage.windows[-1:],
        vote_doubt=max(FEW_POINTS_DOUBT_FACTOR * stage.vote_doubt, FEW_POINTS_LEAST_DOUBT),
        n_trees=FEW_POINTS_TREES,
        d_search=max(stage.d_search, FEW_POINTS_REACH),
        n_samples=min(int(budget.few_points_growth * stage.n_samples), FEW_POINTS_MOST_SAMPLES),
        n_poses=int(budget.few_points_growth * stage.n_poses),
        fracture_rate=FEW_POINTS_FRACTURE_RATE if stage.fracture_weight else stage.fracture_rate,
        fracture_weight=FEW_POINTS_WEIGHT_FACTOR * stage.fracture_weight or FEW_POINTS_LAST_WEIGHT,
    )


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
