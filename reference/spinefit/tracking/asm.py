"""The classic Active Shape Model (Ioannidis and Nait-Charif, section 3.1): every frame is fitted alone."""

from collections.abc import Sequence

import numpy as np

from spinefit.arrays import Bools, Complexes
from spinefit.tracking import profiles
from spinefit.tracking.models import OutlinedWindow, build_vertebra_model, limit_outlines
from spinefit.tracking.outlines import outward_normals, radius_of
from spinefit.tracking.windows import Window

RESOLUTIONS = (2, 1)  # the length of a step, from coarse to fine, in finest steps
ITERATIONS = 3  # at each resolution
REACH = 2  # how many steps a point may move in one iteration
STRAYED = 0.25  # a vertebra is lost if it ends further than this from its start, in radii


def fit_asm(
    windows: Sequence[Window],
    starts: Complexes,
    shape: Complexes,
    drawn: Sequence[OutlinedWindow],
    others: Sequence[OutlinedWindow],
) -> Complexes:
    """TRACK-ASM: one vertebra's outline in each frame, (frames, n), from a start in each.

    shape: its mean shape. drawn: its annotations in this clip. others: in other images.
    An iteration (TRACK-ASM-STEP) moves each point to its best profile, and then limits the shape.
    """
    model = build_vertebra_model(shape, np.array([example.outline for example in (*drawn, *others)]))
    outlines = starts
    for resolution in RESOLUTIONS:
        steps_per_radius = profiles.STEPS_PER_RADIUS / resolution
        step = radius_of(shape) / steps_per_radius
        own = np.concatenate([example.derivatives(steps_per_radius) for example in drawn])
        elsewhere = [example.derivatives(steps_per_radius) for example in others]
        edges = profiles.build_profile_model(own, len(drawn), elsewhere)
        shrunk = [window.shrunk(step) for window in windows]
        for _ in range(ITERATIONS):
            derivatives = profiles.sample_derivatives(shrunk, outlines, step, REACH)
            moves = profiles.best_displacements(profiles.mahalanobis_costs(edges, derivatives))
            outlines = limit_outlines(model, outlines + step * moves * outward_normals(outlines))
    return outlines


def has_strayed(outlines: Complexes, starts: Complexes, shape: Complexes) -> Bools:
    """TRACK-ASM: the frames in which the search ended too far from its start to be believed."""
    return np.asarray(np.abs(outlines - starts).mean(axis=1) > STRAYED * radius_of(shape))
