"""Wrong input to the array API raises InputError where it enters, and what is merely informal is taken."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from spec_tests.spine.sample_data import LAYOUT, TINY, model, train, training, unseen
from spinefit import Examples, InputError, fit_image, train_model
from spinefit.clm.stage import Stage
from spinefit.spine.presets import choose_settings
from spinefit.spine.settings import Settings


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda e: {"points": e.points[:-1]}, "12 images, but points for 11"),
        (lambda e: {"points": e.points.transpose(0, 2, 1)}, r"\(images, 18, 2\), not \(12, 2, 18\)"),
        (lambda e: {"points": [*e.points[:-1], e.points[-1, :-1]]}, "differ in size"),
        (lambda e: {"images": iter(e.images)}, "images must be a sequence"),
        (lambda e: {"layout": "layout.toml"}, "layout must be of type Layout"),
        (lambda e: {"centres": e.centres[:, :2]}, "centres"),
        (lambda e: {"groups": ["a", "b"]}, "2 groups"),
        (lambda e: {"unfractured": np.ones((12, 3))}, "unfractured must be an array of booleans"),
        (lambda e: {"spacings_mm": 0.5}, "spacings_mm"),
        (lambda e: {"spacings_mm": -e.spacings_mm}, "spacings_mm must be positive"),
    ],
)
def test_examples_that_disagree_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(training(), **change(training()))


def test_lists_and_unsigned_points_train_the_same_model():
    given = replace(training(), points=training().points.round(), centres=None)
    images = [image.tolist() for image in given.images]
    informal = Examples(images, list(given.points.astype(np.uint16)), LAYOUT, spacings_mm=[1.5] * 12)
    image, clicks, _ = unseen()[0]
    first, second = (fit_image(train(each), image, clicks.tolist()).points for each in (given, informal))
    assert_array_equal(first, second)


@pytest.mark.parametrize(
    "spoil", [lambda i: np.where(i == i.max(), np.nan, i), lambda i: np.dstack([i] * 3), str]
)
def test_a_bad_image_is_named_by_its_index(spoil):
    images = list(training().images)
    images[4] = spoil(images[4])
    with pytest.raises(InputError, match=r"images\[4\]"):
        train(replace(training(), images=images))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"examples": [np.zeros((4, 4))]}, "examples must be of type Examples"),
        ({"settings": "fast"}, "settings must be of type Settings"),
        ({"settings": Settings((Stage(voting="gauss"),))}, "voting must be one of"),
        ({"settings": Settings((Stage(n_trees=0),))}, "n_trees"),
        ({"settings": Settings(())}, "stages"),
        ({"levels": "L1"}, "list of names"),
        ({"levels": [1]}, "no level '1'"),
        ({"seed": 0.5}, "seed"),
        ({"seed": -1}, "seed"),
    ],
)
def test_wrong_training_arguments_are_refused(arguments, cause):
    good = {"examples": training(), "settings": choose_settings("paper", training(), TINY)}
    with pytest.raises(InputError, match=cause):
        train_model(**good | arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fast", None), "examples"),
        (("quick", training()), "no preset"),
        (("fast", training(), [1]), "table"),
    ],
)
def test_wrong_arguments_for_a_preset_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        choose_settings(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "spine.npz"}, "model must be of type SpineModel"),
        ({"image": "scan.png"}, "image must be an array"),
        ({"image": np.full((9, 9), np.nan)}, "NaN"),
        ({"image": np.zeros((9, 9, 3))}, "rows, columns"),
        ({"centres": np.zeros((2, 3))}, r"centres .* \(3, 2\), not \(2, 3\)"),
        ({"centres": {"L1": (1, 2)}}, "not of dict"),
        ({"spacing_mm": "1"}, "spacing_mm"),
    ],
)
def test_wrong_fitting_arguments_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        fit_image(**{"model": model(), "image": unseen()[0][0]} | arguments)


def test_the_columns_of_a_shuffled_data_frame_are_read_in_order():
    images = pd.Series([np.full((4, 4), grey) for grey in range(3)], index=[2, 0, 1])
    groups = pd.Series(["a", "b", "c"], index=[7, 5, 9])
    first = Examples(images, training().points[:3], LAYOUT, groups=groups).subset([0])
    assert (first.images[0].max(), first.groups) == (0, ["a"])
