"""Front and back must never be swapped unseen."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from spec_tests.spine.sample_data import MODEST, mean_error, modest_model, train, training, unseen
from spinefit import Examples, InputError, Layout, Vertebra, fit_image
from spinefit.spine.confidence import retries
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.detection.facing import facing_lead
from spinefit.spine.examples import mirrored

BLOCKS = Layout(
    [Vertebra(f"L{k}", range(4 * k, 4 * k + 4), (4 * k, 4 * k + 1), (4 * k + 3, 4 * k + 2)) for k in range(3)]
)
OTHER = {"left": "right", "right": "left"}


def blocks(seed, contrast=1.0):
    """A noisy column of blocks whose fronts, on the left, are a trace lighter than their backs."""
    rng = np.random.default_rng(seed)
    image, points, top = np.zeros((130, 90)), [], rng.integers(15, 25)
    for _ in range(3):
        left, width, height = rng.integers(28, 33), rng.integers(26, 31), rng.integers(19, 24)
        image[top : top + height, left : left + width] = contrast * np.linspace(1.01, 1, width)
        points += [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]
        top += height + rng.integers(6, 9)
    return gaussian_filter(image, 1) + rng.normal(0, 0.3, image.shape), np.array(points) - 0.5


@cache
def block_model(both_ways=False, contrast=1.0):
    images, points = map(list, zip(*(blocks(seed, contrast) for seed in range(20)), strict=True))
    for row in range(0, 20 * both_ways, 3):
        images[row], points[row] = images[row][:, ::-1], mirrored(points[row], images[row])
    return train(Examples(images, points, BLOCKS), "fast", MODEST | {"find_spine": False})


def block_fits(model, contrast=1.0):
    for seed in range(100, 130):
        image, truth = blocks(seed, contrast)
        clicks = BLOCKS.centres(truth) + np.random.default_rng(seed).normal(0, 1.1, (3, 2))
        yield fit_image(model, image, clicks), truth


def test_a_nearly_symmetric_spine_is_never_mirrored_and_the_search_beats_its_start():
    assert block_model().calibration.facing_margin == 0
    fits = list(block_fits(block_model()))
    assert {fit.facing for fit, _ in fits} == {"left"}
    before, after = np.mean(
        [[mean_error(each, truth) for each in (fit.start, fit.points)] for fit, truth in fits], 0
    )
    assert after < 0.6 * before


def test_images_that_show_nothing_are_fitted_no_worse_than_with_no_search():
    fits = list(block_fits(block_model(contrast=0.0), contrast=0.0))
    before, after = np.mean(
        [[mean_error(each, truth) for each in (fit.start, fit.points)] for fit, truth in fits], 0
    )
    assert after <= 1.01 * before


def test_if_such_spines_faced_both_ways_in_training_the_facing_must_be_given():
    image, truth = blocks(100)
    image, truth = image[:, ::-1], mirrored(truth, image)
    unsure, told = (
        fit_image(block_model(True), image, BLOCKS.centres(truth), facing=f) for f in (None, "right")
    )
    assert {level.cause for level in unsure.levels} == {Cause.FACING}
    assert (told.facing, {level.cause for level in told.levels}) == ("right", {""})
    assert mean_error(told.points, truth) < 1.5


def test_the_facing_is_reported_and_a_wrong_one_is_flagged():
    image, clicks, _ = unseen()[0]
    usual = modest_model().facing
    assert fit_image(modest_model(), image, clicks).facing == usual
    assert fit_image(modest_model(), image[:, ::-1], mirrored(clicks, image)).facing == OTHER[usual]
    wrong = fit_image(modest_model(), image, clicks, facing=OTHER[usual])
    assert wrong.facing == OTHER[usual]
    assert all(level.flagged for level in wrong.levels)


@pytest.mark.parametrize("patient", range(3))
def test_the_mirror_image_has_just_the_opposite_lead(patient):
    image, clicks, _ = unseen()[patient]
    lead = facing_lead(modest_model(), image, clicks, None)
    assert lead > 0.5
    assert facing_lead(modest_model(), image[:, ::-1], mirrored(clicks, image), None) == pytest.approx(
        -lead, abs=0.01
    )


def test_a_spine_that_looks_the_same_both_ways_is_flagged_unless_its_facing_is_given(monkeypatch):
    image, clicks, _ = unseen()[0]
    monkeypatch.setattr(retries, "facing_lead", lambda *_: 0.05)
    for facing, cause in ((None, Cause.FACING), (modest_model().facing, "")):
        assert {each.cause for each in fit_image(modest_model(), image, clicks, facing=facing).levels} == {
            cause
        }


def test_a_given_facing_serves_a_model_with_no_calibration():
    model, (image, clicks, _) = train(training(), "paper"), unseen()[0]
    turned = fit_image(model, image[:, ::-1], mirrored(clicks, image), facing=OTHER[model.facing])
    assert_allclose(mirrored(turned.points, image), fit_image(model, image, clicks).points, atol=1e-6)


def test_a_facing_that_is_no_side_is_refused():
    with pytest.raises(InputError, match="left or right"):
        fit_image(modest_model(), unseen()[0][0], facing="up")
