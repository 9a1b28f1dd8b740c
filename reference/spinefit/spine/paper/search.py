"""The paper's whole search (Bromiley et al., Section 3): each vertebra's own model, from coarse to fine."""

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.clm.fitting import fit_stage
from spinefit.spine.coverage import own_points
from spinefit.spine.model import SpineModel
from spinefit.spine.paper.starting import start_points
from spinefit.spine.search import LevelStage, Search, levels_to_fit


def search_levels(model: SpineModel, image: Image, clicks: Floats, spacing_mm: float | None) -> Search:
    """Fit every level alone (SPINE-STAGES), and keep only its own vertebra (SPINE-CENTRAL)."""
    layout, n_stages = model.layout, len(model.settings.stages)
    outlines = np.full((1 + n_stages, layout.n_points, 2), np.nan)  # at the start, and after each stage
    levels = {}
    for level in levels_to_fit(model, clicks):
        own = model.level_models[level]
        points, stages = [start_points(own, clicks, image.shape, spacing_mm)], []
        for stage in range(n_stages):
            voters = model.voters[level, stage]
            fit = fit_stage(own.shape, voters, image, points[-1])
            points.append(fit.points)
            stages.append(LevelStage(voters, fit.votes, fit.points, fit))
        outlines[:, layout.indices([level])] = np.array(points)[:, own_points(level, own.covered, layout)]
        levels[level] = tuple(stages)
    return Search(outlines[0], tuple(outlines[1:]), levels)
