"""Training views with synthetic fractures, so that the forests know fractures that no image shows."""

from dataclasses import replace

import numpy as np

from spinefit import random
from spinefit.arrays import Floats, Ints, to_complex, to_points
from spinefit.clm.stage import Stage
from spinefit.clm.views import StageTrainingSet, plan_views, view_examples
from spinefit.layout import Vertebra
from spinefit.spine.coverage import voting_sites
from spinefit.spine.posterior.warps import draw_fracture


def plan_fractured_views(
    label: tuple[int, int],
    stage: Stage,
    mean: Floats,
    shapes: Floats,
    rows: Ints,
    vertebra: Vertebra,
    seed: int,
) -> StageTrainingSet:
    """As `plan_views`, for one vertebra's sites, with `fracture_rate` of views fractured (WARP-VIEWS)."""
    example = view_examples(len(shapes), stage)
    key = random.derive(seed, random.Purpose.FRACTURES, *label)
    example = example[random.permutation(key, len(example))[: stage.n_samples]]  # each sample has one view
    keys = random.derive(key, np.arange(len(example)))
    outlines, warps = to_complex(shapes)[example], {}
    for view in np.flatnonzero(random.uniform(keys, 0) < stage.fracture_rate).tolist():
        fracture = draw_fracture(random.derive(keys[view], 1), outlines[view], vertebra)
        outlines[view], warps[view] = fracture.apply(outlines[view]), fracture
    sites = voting_sites(len(mean), stage)
    views = plan_views(
        label, replace(stage, n_poses=1), sites @ mean, sites @ to_points(outlines), rows[example], seed
    )
    return replace(views, stage=stage, warps=warps)
