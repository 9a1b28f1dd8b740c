"""The sacrum anchors the count, in painted spines whose vertebrae all look alike."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from spec_tests.spine.sample_data import MODEST, mean_error, train
from spinefit import Examples, Layout, Vertebra, fit_image, load_model, save_model
from spinefit.arrays import known
from spinefit.spine.confidence import flags, retries
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.detection.finder import Detection, detect_spine
from spinefit.spine.detection.sacrum import LUMBAR, judge_end
from spinefit.spine.searching import search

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
def scan(index, sacrum=True):
    """Six vertebrae over a long block, or over more vertebrae. The layout's are the last three of the six."""
    generator = np.random.default_rng(index)
    image, (left, top) = generator.normal(0, 0.05, (300, 110)), generator.integers((30, 5), (50, 25))
    tops = top + GAP * np.arange(9) + generator.integers(-1, 2, 9)
    for row in tops:
        image[row : row + HEIGHT, left : left + WIDTH] += 1
    if sacrum:
        image[tops[6] :, left : left + WIDTH] = generator.normal(1, 0.05, (300 - tops[6], WIDTH))
    body = np.array([(0.5, 1), (0, 1), (0, 0), (0.5, 0), (1, 0), (1, 1)]) * (WIDTH, HEIGHT) - 0.5
    return image, np.concatenate([body + np.array((left, row)) for row in tops[3:6]])


@cache
def model(sacrum=True):
    images, points = zip(*(scan(index, sacrum) for index in range(16)), strict=True)
    return train(Examples(images, points, LAYOUT), "fast", MODEST)


def centres(truth, shift):
    return np.add(LAYOUT.centres(truth), (0, shift * GAP))


def test_a_sacrum_is_learnt_and_stored_only_if_one_follows_the_last_level(tmp_path):
    save_model(tmp_path / "model.npz", model())
    assert load_model(tmp_path / "model.npz").chain.sacrum_drop == model().chain.sacrum_drop > 0
    assert model(sacrum=False).chain.sacrum_drop == 0


@patients
@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_confident_miscount_is_mended_and_flagged(monkeypatch, patient, shift):
    image, truth = scan(patient)

    def miscounting(model, image, spacing_mm, clicks):
        if known(clicks).any():
            return detect_spine(model, image, spacing_mm, clicks)
        return Detection(centres(truth, shift), np.full(3, 9.0))

    monkeypatch.setattr(retries, "detect_spine", miscounting)
    fit = fit_image(model(), image)
    assert mean_error(fit.points, truth) < 1.5
    assert {level.cause == Cause.COUNT for level in fit.levels} == {shift != 0}


@patients
@pytest.mark.parametrize(("shift", "framed"), [(-1, 9), (0, -9)])
def test_the_sacrum_outweighs_the_framing_when_clicks_are_in_doubt(monkeypatch, patient, shift, framed):
    image, truth = scan(patient)
    monkeypatch.setattr(flags, "naming_evidence", lambda *_: (0, framed))

    def misnamed(model):
        return {
            each.cause == Cause.CLICKS_MISNAMED
            for each in fit_image(model, image, centres(truth, shift)).levels
        }

    assert misnamed(model()) == {shift != 0}
    assert misnamed(replace(model(), chain=replace(model().chain, sacrum_drop=0))) == {shift == 0}


@patients
@pytest.mark.parametrize("blanked", [False, True])
def test_a_vertebra_that_is_cut_off_is_not_taken_for_the_sacrum(patient, blanked):
    image, truth = scan(patient)
    clicks, edge = centres(truth, -1), int(LAYOUT.centres(truth)[-1, 1]) - 4
    assert judge_end(model(), image, search(model(), image, clicks)).drop_below < LUMBAR
    cut = np.where(np.arange(len(image))[:, None] < edge, image, 0) if blanked else image[:edge]
    assert judge_end(model(), cut, search(model(), cut, clicks)) is None
