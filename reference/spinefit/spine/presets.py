"""Presets: each turns a summary of the training set into plain settings."""

from collections.abc import Mapping
from typing import Any

from spinefit.clm.stage import Stage
from spinefit.errors import InputError
from spinefit.spine.examples import Examples
from spinefit.spine.settings import Settings, with_overrides

PRESETS = ("default", "fast", "paper")


def choose_settings(preset: str, examples: Examples, overrides: Mapping[str, Any] | None = None) -> Settings:
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
    return with_overrides(paper(len(examples)) if preset == "paper" else _adaptive(examples), overrides or {})


def paper(n_images: int) -> Settings:
    """Bromiley et al., Section 3."""
    n_samples = min(max(3200, 10 * n_images), 60_000)
    coarse = Stage(w_frame=40.0, w_patch=18, d_search=15, n_trees=2, n_feat=100, n_samples=n_samples)
    return Settings((coarse, Stage(n_samples=n_samples)))


def _adaptive(examples: Examples) -> Settings:
    common: dict[str, Any] = dict(
        n_trees=6,
        n_feat=30,
        n_min=4,
        n_samples=4000,
        n_pool=600,
        step=2,
        w_patch=16,
        cells=(1, 2, 4, 8),
        d_max=8,
        d_search=8,
    )
    stages = Stage(w_frame=20.0, **common), Stage(w_frame=44.0, **common)
    return Settings(stages, "posterior", "fused", True, 1, 0.99, 0.5, 1.0, 0.04)
