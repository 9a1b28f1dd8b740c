"""What the spine's curve says about the way that it faces."""

import numpy as np

from spinefit.arrays import Floats, known, to_complex
from spinefit.geometry.similarity import fit_similarities
from spinefit.spine.model import SpineModel

LEAST_LEVELS = 4  # fewer centres have too little curve to judge by


def curve_evidence(model: SpineModel, points: Floats) -> float:
    """From 1 if the outlines' centres curve as the usual spine does, to -1 if as its mirror image does.

    It is 0 if there is no telling, as when either is straight.
    """
    chain = model.chain
    if chain is None:
        return 0.0
    centres = model.layout.centres(points)[list(chain.levels)]
    fitted = known(centres)
    if fitted.sum() < LEAST_LEVELS:
        return 0.0
    usual, own = np.append(0, np.cumsum(to_complex(chain.steps)))[fitted], to_complex(centres[fitted])
    both = np.array([own, own.conj()])
    factors, shifts = fit_similarities(usual, both)
    as_given, mirrored = (np.abs(factors[:, None] * usual + shifts[:, None] - both) ** 2).sum(axis=1)
    return float((mirrored - as_given) / (mirrored + as_given + 1e-9))
