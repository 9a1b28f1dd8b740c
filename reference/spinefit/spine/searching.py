"""The search that a model's settings ask for: the paper's, ours, or the paper's with fusion."""

import numpy as np

from spinefit.arrays import Floats, Image, to_complex, to_points
from spinefit.clm.fitting import fit_stage
from spinefit.spine.model import SpineModel
from spinefit.spine.paper.search import search_levels
from spinefit.spine.paper.starting import start_points
from spinefit.spine.posterior.batches import batch_levels, fuse, goodness_of_fit
from spinefit.spine.posterior.search import search_together
from spinefit.spine.posterior.vote_density import as_density, support
from spinefit.spine.search import LevelStage, Search, levels_to_fit

SETTLED = 0.2  # there is no further pass once no centre moves by more radii than this
ROUGH_CLICK_ERROR = 4.0  # the error of the finder's centres, over that of clicks


def search(
    model: SpineModel,
    image: Image,
    clicks: Floats,
    spacing_mm: float | None = None,
    click_sd_factor: float = 1.0,
) -> Search:
    """Fit the levels with one of (vertebrae, 2) clicks; if all are NaN, every level from its mean place."""
    if model.settings.estimator == "posterior":
        return search_together(model, image, clicks, spacing_mm, click_sd_factor)
    if model.settings.combiner == "central":
        return search_levels(model, image, clicks, spacing_mm)
    return search_fused(model, image, clicks, spacing_mm)


def search_fused(model: SpineModel, image: Image, clicks: Floats, spacing_mm: float | None) -> Search:
    """Run Algorithm 1 for every level, each stage from the fusion of the last one's fits.

    The paper's authors name this as future work.
    """
    layout, owns = model.layout, {level: model.level_models[level] for level in levels_to_fit(model, clicks)}
    batch = batch_levels(model).only(list(owns))

    def padded(parts: list[Floats]) -> Floats:
        array = np.zeros((*batch.real.shape, *parts[0].shape[1:]))
        array[batch.real] = np.concatenate(parts)
        return array

    def fused(fits: list[Floats], weights: Floats) -> Floats:
        return to_points(fuse(batch, to_complex(padded(fits)), weights, layout.n_points)[:-1])

    starts = [start_points(own, clicks, image.shape, spacing_mm) for own in owns.values()]
    outlines, stages = [fused(starts, np.ones(batch.real.shape))], []
    for number, sites in enumerate(batch.sites):
        fits, supports = [], []
        for level, own in owns.items():
            voters = model.voters[level, number]
            fit = fit_stage(own.shape, voters, image, outlines[-1][layout.indices(own.covered)])
            fits.append(LevelStage(voters, fit.votes, fit.points, fit))
            supports.append(support(as_density([fit.votes]), to_complex(fit.points)) * fit.found)
        weights = goodness_of_fit(batch, padded(supports), sites.blends)
        outlines.append(fused([fit.points for fit in fits], weights))
        stages.append(fits)
    fitted = np.isin(layout.vertebra_of_point, batch.levels)
    start, *stage_points = np.where(fitted[:, None], outlines, np.nan)
    return Search(start, tuple(stage_points), dict(zip(owns, zip(*stages, strict=True), strict=True)))


def search_until_settled(
    model: SpineModel, image: Image, centres: Floats, spacing_mm: float | None, most_passes: int
) -> Search:
    """Search from rough centres. A stage only reaches so far, so go on until they settle."""
    for _ in range(most_passes):
        found = search(model, image, centres, spacing_mm, ROUGH_CLICK_ERROR)
        fitted = model.layout.centres(found.points)
        if not (np.linalg.norm(fitted - centres, axis=1) > SETTLED * model.layout.radii(found.points)).any():
            break
        centres = np.where(np.isnan(fitted), centres, fitted)
    return found
