"""Hypothesis strategies that several packages' tests share."""

import cmath

import numpy as np
from hypothesis import strategies as st

from spinefit.geometry.similarity import Similarity

keys = st.integers(0, 2**64 - 1)
# Bulk data comes from a seeded generator: Hypothesis's own arrays are slow, and mostly degenerate.
generators = st.integers(0, 2**32).map(np.random.default_rng)
shifts = st.builds(complex, st.floats(-20, 20), st.floats(-20, 20))
poses = st.builds(Similarity, st.builds(cmath.rect, st.floats(0.3, 4), st.floats(-3.2, 3.2)), shifts)


def noisy_shapes(rng, count, n_points, noise=0.1):
    """Variations on one random shape about 1 across, each in its own pose."""
    shapes = rng.normal(size=(n_points, 2)) + noise * rng.normal(size=(count, n_points, 2))
    factors = rng.uniform(0.5, 3, count) * np.exp(1j * rng.uniform(-3, 3, count))
    return np.array([Similarity(f, 5 * f**2)(shape) for f, shape in zip(factors, shapes, strict=True)])
