"""The classic Active Shape Model (Ioannidis and Nait-Charif, section 3.1): every frame is fitted alone."""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Complexes
from spinefit.tracking.contours import outward_normals, radius_of
from spinefit.tracking.models import (
    Example,
    build_vertebra_model,
    example_derivatives,
    limit_outlines,
)
from spinefit.tracking.profiles import (
    STEPS_A_RADIUS,
    best_displacements,
    build_profile_model,
    mahalanobis_costs,
    sample_derivatives,
)
from spinefit.tracking.windows import Window

LEVELS = (2, 1)  # the step at each level, coarse to fine, in finest steps
ITERATIONS = 3  # at each level
REACH = 2  # in steps


def fit_asm(
    windows: Sequence[Window],
    starts: Complexes,
    shape: Complexes,
    drawn: Sequence[Example],
    others: Sequence[Example],
) -> Complexes:
    """One vertebra's outline in each frame, (frames, n), from a start in each.

    shape: its mean shape. drawn: its annotations in this clip. others: in other images.
    """
    model = build_vertebra_model(shape, np.array([example.outline for example in (*drawn, *others)]))
    outlines = starts
    for level in LEVELS:
        steps_a_radius = STEPS_A_RADIUS / level
        step = radius_of(shape) / steps_a_radius
        own = np.concatenate([example_derivatives(example, steps_a_radius) for example in drawn])
        profiles = build_profile_model(
            own, len(drawn), [example_derivatives(e, steps_a_radius) for e in others]
        )
        shrunk = [window.shrunk(step) for window in windows]
        for _ in range(ITERATIONS):
            costs = mahalanobis_costs(profiles, sample_derivatives(shrunk, outlines, step, REACH))
            suggested = outlines + step * best_displacements(costs) * outward_normals(outlines)
            outlines = limit_outlines(model, suggested)
    return outlines
