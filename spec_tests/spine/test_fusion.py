import numpy as np
import pytest
from numpy.testing import assert_allclose

from spec_tests.spine.sample_data import LAYOUT, model
from spinefit.spine.posterior.batches import batch_levels, central, fuse, goodness_of_fit


def batch():
    """Level 0 covers two vertebrae, and level 1 three."""
    return batch_levels(model("paper")).only([0, 1])


def by_vertebra(weights):
    """Level 0 puts its points at 10, and level 1 at 20."""
    points = fuse(batch(), np.repeat([[10 + 0j], [20]], 18, axis=1), weights, LAYOUT.n_points)
    return [points[LAYOUT.indices([level])].real.mean() for level in range(3)]


@pytest.mark.parametrize(
    ("supports", "expected"),
    [([[0.2, 0.1, 0], [0.1, 0.3, 0.5]], [12, 19, 20]), ([[0, 0, 0], [0, 0.3, 0]], [15, 20, 20])],
    ids=["by the square of the support", "equally without votes"],
)
def test_each_vertebras_fits_are_weighted(supports, expected):
    weights = goodness_of_fit(batch(), np.repeat(supports, 6, axis=1), batch().sites[0].blends)
    assert_allclose(by_vertebra(weights), expected)


def test_central_keeps_a_levels_own_fit():
    assert_allclose(by_vertebra(central(batch())), [10, 20, np.nan])


def test_outlines_return_to_the_layouts_numbering():
    points = np.append(np.arange(18) * (1 + 2j), 0)
    assert_allclose(fuse(batch(), points[batch().indices], np.ones((2, 18)), 18), points)
