import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spec_tests.spine.sample_data import LAYOUT, mean_error, model, modest_model, unseen
from spinefit.errors import InputError
from spinefit.spine.examples import mirrored
from spinefit.spine.refitting import refit_vertebra

MIDDLE = LAYOUT.vertebra_of_point == 1


def slipped(patient):
    """The middle vertebra lies 5 pixels off, but for one point that a reader has dragged back."""
    image, _, truth = unseen()[patient]
    pinned = np.arange(len(truth)) == LAYOUT.vertebrae[1].upper[0]
    return image, truth + np.outer(MIDDLE & ~pinned, (4, 3)), pinned, truth


@pytest.mark.parametrize("patient", range(3))
@pytest.mark.parametrize("trained", [modest_model, model], ids=["fast", "paper"])
def test_the_free_points_follow_a_pinned_one_and_nothing_else_moves(trained, patient):
    image, points, pinned, truth = slipped(patient)
    refitted = refit_vertebra(trained(), image, points, pinned)
    assert_array_equal(refitted[pinned | ~MIDDLE], points[pinned | ~MIDDLE])
    assert mean_error(refitted[MIDDLE], truth[MIDDLE]) < 0.35 * mean_error(points[MIDDLE], truth[MIDDLE])


def test_a_negative_image_is_refitted_as_the_positive_is():
    image, points, pinned, _ = slipped(0)
    as_given, negative = (
        refit_vertebra(modest_model(), each, points, pinned) for each in (image, 255 - image)
    )
    assert_array_equal(negative, as_given)


def test_a_following_neighbour_comes_along():
    image, points, pinned, truth = slipped(0)
    lowest = LAYOUT.vertebra_of_point == 2
    points[lowest] += (4, 3)
    refitted = refit_vertebra(modest_model(), image, points, pinned, np.array([False, False, True]))
    assert_array_equal(refitted[~MIDDLE & ~lowest], points[~MIDDLE & ~lowest])
    assert mean_error(refitted[lowest], truth[lowest]) < 0.35 * mean_error(points[lowest], truth[lowest])


def test_pins_hold_against_the_votes():
    image, _, truth = unseen()[0]
    front, middle, _ = LAYOUT.vertebrae[1].upper
    points = truth.copy()
    points[front, 1] += 8
    refitted = refit_vertebra(modest_model(), image, points, np.arange(len(truth)) == front)
    unmoved = refit_vertebra(modest_model(), image, truth, np.arange(len(truth)) == front)
    assert refitted[middle, 1] > unmoved[middle, 1] + 0.3


def test_a_spine_that_faces_the_other_way_gives_the_mirrored_points():
    image, points, pinned, _ = slipped(0)
    turned = refit_vertebra(modest_model(), image[:, ::-1], mirrored(points, image), pinned)
    assert_allclose(mirrored(turned, image), refit_vertebra(modest_model(), image, points, pinned), atol=1e-6)


def test_a_lone_vertebra_is_refitted_and_no_pin_changes_nothing():
    image, points, pinned, truth = slipped(0)
    points[~MIDDLE] = np.nan
    refitted = refit_vertebra(modest_model(), image, points, pinned)
    assert np.isnan(refitted[~MIDDLE]).all()
    assert mean_error(refitted[MIDDLE], truth[MIDDLE]) < 2
    assert_array_equal(refit_vertebra(modest_model(), image, points, np.zeros_like(pinned)), points)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pinned": [3]}, "booleans"),
        ({"points": np.zeros((2, 18))}, "points"),
        ({"points": np.full((18, 2), np.nan)}, "has all its points"),
        ({"following": [1]}, "booleans"),
        ({"model": None}, "SpineModel"),
    ],
)
def test_wrong_arguments_are_refused(change, cause):
    image, points, pinned, _ = slipped(0)
    with pytest.raises(InputError, match=cause):
        refit_vertebra(**{"model": model(), "image": image, "points": points, "pinned": pinned} | change)
