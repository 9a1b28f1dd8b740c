from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spec_tests.oracles import algorithm1 as oracle
from spec_tests.oracles.geometry import as_complex, as_pairs
from spec_tests.strategies import generators, noisy_shapes
from spinefit.clm.algorithm1 import best_in_discs, disc_radii, match_shape, plausible_start, quality_of_fit
from spinefit.clm.frame import nearest_pixels
from spinefit.clm.stage import Stage
from spinefit.geometry.similarity import Similarity
from spinefit.shape.model import build_shape_model

SIDE = 15
STAGE = Stage(d_search=6)


def model_of(rng):
    return build_shape_model(noisy_shapes(rng, 6, 8, noise=0.03), 0.9).moved(Similarity(60, 40 + 30j))


def listed(model):
    return as_complex(model.mean), [as_complex(m.reshape(-1, 2)) for m in model.modes.T], model.variances


def as_dicts(maps, corners):
    return [
        {corner + complex(x, y): count for (y, x), count in np.ndenumerate(votes)}
        for votes, corner in zip(maps, as_complex(corners), strict=True)
    ]


def single_votes(pixels, corners):
    maps = np.zeros((len(pixels), SIDE, SIDE))
    maps[np.arange(len(pixels)), *(pixels - corners).T[::-1]] = 1
    return maps


def test_the_radii():
    assert_allclose(disc_radii(10, 1.5, 0.7), [10, 7, 4.9, 3.43, 2.401, 1.6807])
    assert disc_radii(6, 1.5, 0.5) == [6, 3, 1.5]
    assert disc_radii(1, 1.5, 0.7) == []


@given(generators, st.sampled_from([0.5, 1, 1.5, 2, 4.9, 5, 30]), st.sampled_from([0.02, 0.5, 5]))
def test_peaks_equal_the_oracle_through_ties_rims_and_empty_discs(rng, radius, density):
    maps, corners = rng.poisson(density, (12, SIDE, SIDE)) * 0.1, rng.integers(-9, 9, (12, 2))
    maps *= 1 + 1e-13 * rng.normal(size=maps.shape)  # rounding must not break a tie
    points = corners + rng.integers(-8, 2 * SIDE + 8, (12, 2)) / 2
    peaks, found = best_in_discs(maps, corners, points, radius)
    accumulators = as_dicts(maps, corners)
    expected = [
        oracle.peak(votes, x, radius) for votes, x in zip(accumulators, as_complex(points), strict=True)
    ]
    assert list(zip(as_complex(peaks), found, strict=True)) == expected
    assert quality_of_fit(maps, corners, points) == pytest.approx(
        oracle.quality(accumulators, as_complex(points))
    )


@settings(max_examples=15)
@given(generators, st.booleans(), st.sampled_from([0.03, 3]))
def test_the_whole_algorithm_equals_the_oracle(rng, constrained, density):
    model, stage = model_of(rng), replace(STAGE, shape_constraint=constrained)
    rough = Similarity(2j, 5)(model.mean + rng.normal(0, 2, model.mean.shape))
    pose, start = plausible_start(model, rough)
    expected_pose, expected_start = oracle.start(listed(model), as_complex(rough))
    assert_allclose([pose.factor, pose.shift], expected_pose)
    assert_allclose(start, as_pairs(expected_start))

    maps, corners = rng.poisson(density, (8, SIDE, SIDE)) * 1.0, nearest_pixels(start) - SIDE // 2
    match = match_shape(model, maps, corners, start, stage)
    points, found = oracle.match(listed(model), as_dicts(maps, corners), expected_start, stage)
    assert_allclose(match.points, as_pairs(points), atol=1e-12)
    assert match.found.tolist() == found


@given(generators)
def test_clear_peaks_of_a_plausible_shape_are_reached(rng):
    model = model_of(rng)
    truth = nearest_pixels(model.instance(model.variances**0.5 / 2) + rng.uniform(-2, 2, 2))
    corners = nearest_pixels(model.mean) - SIDE // 2
    match = match_shape(model, single_votes(truth, corners), corners, model.mean, STAGE)
    assert_allclose(match.points, truth, atol=1e-12)
    assert match.found.all()


def test_only_the_constraint_holds_back_a_stray_peak():
    model = model_of(np.random.default_rng(0))
    peaks = nearest_pixels(model.mean)
    corners = peaks - SIDE // 2
    peaks[0] += (5, 0)
    maps = single_votes(peaks, corners)
    free = match_shape(model, maps, corners, model.mean, replace(STAGE, shape_constraint=False))
    assert_array_equal(free.points, peaks)
    assert match_shape(model, maps, corners, model.mean, STAGE).points[0, 0] < peaks[0, 0] - 0.5


def test_with_no_votes_nothing_moves_and_nothing_is_found():
    model = model_of(np.random.default_rng(0))
    match = match_shape(model, np.zeros((8, SIDE, SIDE)), nearest_pixels(model.mean), model.mean, STAGE)
    assert_allclose(match.points, model.mean)
    assert not match.found.any()
