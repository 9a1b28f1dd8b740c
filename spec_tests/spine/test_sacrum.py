"""The sacrum anchors the count, in painted spines whose vertebrae all look alike."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from spec_tests.spine.sample_data import MODEST, mean_error, train
from spinefit import Examples, Layout, Vertebra, fit_image, load_model, save_model
from spinefit.spine.confidence.causes import Cause

# Each outline starts in the middle of its lower endplate, so that this endplate's points wrap round.
LAYOUT = Layout(
    [
        Vertebra(name, range(k, k + 6), (k + 2, k + 3, k + 4), (k + 1, k, k + 5))
        for k, name in zip((0, 6, 12), ("L3", "L4", "L5"), strict=True)
    ]
)
GAP, HEIGHT, WIDTH = 28, 20, 30
patients = pytest.mark.parametrize("patient", [30, 31])


@cache
def scan(index):
    """Six vertebrae over a long block. The layout's are the last three of the six."""
    generator = np.random.default_rng(index)
    image, (left, top) = generator.normal(0, 0.05, (300, 110)), generator.integers((30, 5), (50, 25))
    tops = top + GAP * np.arange(9) + generator.integers(-1, 2, 9)
    for row in tops:
        image[row : row + HEIGHT, left : left + WIDTH] += 1
    image[tops[6] :, left : left + WIDTH] = generator.normal(1, 0.05, (300 - tops[6], WIDTH))
    image[:, left + WIDTH + 8 : left + WIDTH + 16] += 1  # behind the bodies
    body = np.array([(0.5, 1), (0, 1), (0, 0), (0.5, 0), (1, 0), (1, 1)]) * (WIDTH, HEIGHT) - 0.5
    return image, np.concatenate([body + np.array((left, row)) for row in tops[3:6]])


@cache
def model():
    return train(Examples(*zip(*map(scan, range(16)), strict=True), LAYOUT), "fast", MODEST)


def centres(truth, shift):
    return np.add(LAYOUT.centres(truth), (0, shift * GAP))


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_model_knows_that_the_sacrum_follows_l5(tmp_path, version):
    facing_forest = 0, len(model().settings.stages) + 2
    voters = {label: own for label, own in model().voters.items() if version == 3 or label != facing_forest}
    stored = replace(model(), voters=voters, chain=replace(model().chain, format=version))
    save_model(tmp_path / "model.npz", stored)
    chain = load_model(tmp_path / "model.npz").chain
    assert (chain.format, chain.ends_at_sacrum) == (version, True)


@patients
@pytest.mark.parametrize("top", [0, 45])
def test_levels_are_counted_from_the_sacrum_however_the_image_is_framed(patient, top):
    image, truth = scan(patient)
    fit = fit_image(model(), image[top:])
    assert mean_error(fit.points, truth - (0, top)) < 1.5
    assert top or not fit.names_are_doubtful  # an unusual framing may still leave a doubt


@patients
@pytest.mark.parametrize("shift", [-2, -1, 0])
def test_clicks_that_end_above_the_sacrum_are_doubted(patient, shift):
    image, truth = scan(patient)
    fit = fit_image(model(), image, centres(truth, shift))
    assert {level.cause for level in fit.levels} == {Cause.CLICKS_MISNAMED if shift else ""}


def test_a_blank_under_the_clicks_is_not_taken_for_the_sacrum():
    image, truth = scan(30)
    blanked = image.copy()
    blanked[int(centres(truth, 0)[-1, 1]) - HEIGHT // 2 - 3 :] = 0
    fit = fit_image(model(), blanked, centres(truth, -1))
    assert {level.name_cause for level in fit.levels} == {Cause.CLICKS_MISNAMED}
