"""Fractures are found by a model that was trained on none."""

from dataclasses import replace
from functools import cache
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spec_tests.spine.sample_data import (
    LAYOUT,
    LEVELS,
    MODEST,
    SPACING_MM,
    modest_model,
    train,
    training,
    unseen,
)
from spinefit import fit_image, random
from spinefit.arrays import to_complex, to_points
from spinefit.measures.morphometry import measure_vertebrae
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.spine.confidence import flags, retries
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.posterior.warps import draw_fracture
from spinefit.spine.searching import search

seeds = st.integers(0, 10_000)


def drawn(seed, sign=1):
    points = to_complex(unseen()[0][2] * (sign, 1))
    return points, draw_fracture(random.derive(seed), points, LAYOUT.vertebrae[1])


@given(seeds, st.sampled_from([1, -1]))
def test_a_warp_is_undone_exactly(seed, sign):
    _, fracture = drawn(seed, sign)
    places = fracture.centre + to_complex(np.random.default_rng(seed).uniform(-60, 60, (500, 2)))
    assert_allclose(fracture.undo(fracture.apply(places)), places, atol=1e-6)


@given(seeds, st.sampled_from([1, -1]))
def test_a_warp_lowers_one_vertebra_by_its_losses_and_leaves_the_others_whole(seed, sign):
    points, fracture = drawn(seed, sign)
    before, after = (
        np.array([v.heights(to_points(z)) for v in LAYOUT.vertebrae])
        for z in (points, fracture.apply(points))
    )
    wedge = fracture.wedge * np.array([1, 0.5, 0])
    assert_allclose(1 - after[1] / before[1], fracture.crush + wedge + (0, fracture.biconcavity, 0), atol=0.1)
    assert_allclose(after[::2], before[::2], rtol=0.08)


@cache
def fractured_phantoms():
    """The phantom draws its fractures in another way than the warps make them, and squeezes no texture."""
    landmarks = np.array([v.upper + v.lower for v in dxa_layout(LEVELS).vertebrae]).T.ravel()
    phantoms = [make_dxa(11, index, LEVELS, SPACING_MM, fracture_rate=0.3) for index in range(24)]
    return [(each.image, each.centres, each.points[landmarks]) for each in phantoms]


def calls(model):
    """For each vertebra: its true grade, its fit's grade, and whether it was flagged."""
    rows = []
    for image, clicks, truth in fractured_phantoms():
        fit = fit_image(model, image, clicks)
        true, found = (measure_vertebrae(each, LAYOUT, model.normal_ratios) for each in (truth, fit.points))
        rows += [
            (t.grade, f.grade or 0, level.flagged)
            for t, f, level in zip(true, found, fit.levels, strict=True)
        ]
    return np.array(rows, float).T


def test_fractures_are_found_or_flagged_and_whole_vertebrae_are_not():
    true, found, flagged = calls(modest_model())
    assert np.count_nonzero(true >= 2) >= 8
    assert np.mean(found[true >= 2] > 0) >= 0.85
    assert (found + flagged)[true >= 2].all()
    assert np.mean(found[true == 0] > 0) <= 0.05


def test_weighing_fractures_fits_them_better_than_a_prior_of_whole_vertebrae():
    plain = {"calibrate": False, "find_spine": False, "fracture_prior": 0, "added_variance": 0}
    (true, with_weighing, _), (_, without, _) = (
        calls(modest_model()),
        calls(train(training(), "fast", MODEST | plain)),
    )
    assert np.abs(with_weighing - true)[true >= 2].mean() < 0.6 * np.abs(without - true)[true >= 2].mean()


@pytest.mark.parametrize(
    ("log_odds", "share", "flagged"),
    [(-6, 1, False), (-0.5, 1, True), (6, 1, False), (-6, 0.5, False), (6, 0.5, True)],
)
def test_close_odds_are_flagged_and_so_is_a_fracture_that_the_fit_stops_short_of(
    log_odds, share, flagged, monkeypatch
):
    def with_odds(*arguments):
        found = search(*arguments)
        found.fracture_log_odds[1] = log_odds
        return found

    monkeypatch.setattr(retries, "search", with_odds)
    model = replace(modest_model(), calibration=replace(modest_model().calibration, search_share=share))
    causes = [level.cause for level in fit_image(model, *unseen()[0][:2]).levels]
    assert causes == ["", Cause.MAYBE_FRACTURED if flagged else "", ""]


@pytest.mark.parametrize(("fractured", "flagged"), [(1, True), (2, False)])
def test_a_fracture_beside_a_failed_outline_is_flagged(fractured, flagged, monkeypatch):
    def with_odds(*arguments):
        found = search(*arguments)
        found.fracture_log_odds[fractured] = 6
        return found

    monkeypatch.setattr(retries, "search", with_odds)
    monkeypatch.setattr(flags, "is_risky", Mock(side_effect=[True, False, False]))
    causes = [level.cause for level in fit_image(modest_model(), *unseen()[0][:2]).levels]
    assert causes == [Cause.LARGE_ERROR, Cause.MAYBE_FRACTURED if flagged else "", ""]
