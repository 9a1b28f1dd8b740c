"""What a calibrated model with a finder makes of the images and clicks that users really give it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.data import camera

from spec_tests.spine.sample_data import LAYOUT, MODEST, SPACING_MM, mean_error, train, training, unseen
from spec_tests.spine.sample_data import modest_model as model
from spinefit.errors import InputError
from spinefit.spine.examples import mirrored
from spinefit.spine.fitting import fit_image
from spinefit.spine.searching import search

CLOSE = 1.0  # pixels; vertebrae are about 25 apart
patients = pytest.mark.parametrize("patient", range(3))


def causes(fit):
    return {level.cause for level in fit.levels}


def assert_sound(fit, truth):
    assert mean_error(fit.points, truth) < CLOSE
    assert causes(fit) == {""}


@patients
def test_a_usual_fit_is_not_flagged_and_knows_its_error(patient):
    image, clicks, truth = unseen()[patient]
    fit = fit_image(model(), image, clicks)
    assert_sound(fit, truth)
    assert 0.4 < np.mean([level.expected_error for level in fit.levels]) / mean_error(fit.points, truth) < 2.5


@patients
@pytest.mark.parametrize(("zoom", "spacing_mm"), [(1, SPACING_MM), (3, SPACING_MM / 3), (3, None)])
def test_the_spine_is_found_without_clicks_at_any_resolution(patient, zoom, spacing_mm):
    image, _, truth = unseen()[patient]
    fit = fit_image(model(), image.repeat(zoom, 0).repeat(zoom, 1), None, spacing_mm)
    assert mean_error((fit.points + 0.5) / zoom - 0.5, truth) < CLOSE
    assert causes(fit) <= {"", "the count of levels is doubtful"}


def test_a_count_is_doubtful_only_if_another_chain_is_as_good():
    assert any(causes(fit_image(model(), image, None, SPACING_MM)) == {""} for image, *_ in unseen())
    for image, *_ in unseen():
        twice = fit_image(model(), np.vstack([image, image]), None, SPACING_MM)
        assert causes(twice) == {"the count of levels is doubtful"}


def test_without_a_finder_or_clicks_every_level_is_flagged():
    assert "" not in causes(fit_image(replace(model(), chain=None), unseen()[0][0]))


@patients
@pytest.mark.parametrize(("mirror", "invert"), [(True, False), (False, True), (True, True)])
def test_a_mirrored_or_inverted_image_gives_the_same_outlines(patient, mirror, invert):
    image, clicks, _ = unseen()[patient]
    expected = fit_image(model(), image, clicks).points
    if mirror:
        image, clicks, expected = image[:, ::-1], mirrored(clicks, image), mirrored(expected, image)
    fit = fit_image(model(), 255 - image if invert else image, clicks)
    assert_allclose(fit.points, expected, atol=1e-6)
    assert (fit.mirrored, fit.negative) == (mirror, invert)
    assert causes(fit) == {""}


def test_a_mirrored_and_inverted_spine_is_found_without_clicks():
    image, _, truth = unseen()[1]
    assert_sound(fit_image(model(), -1.0 * image[:, ::-1], None, SPACING_MM), mirrored(truth, image))


def test_training_images_may_face_both_ways():
    examples = training()
    images = list(examples.images)
    for row in range(0, len(images), 3):
        images[row] = images[row][:, ::-1]
        for marks in examples.points, examples.centres:
            marks[row] = mirrored(marks[row], images[row])
    image, clicks, _ = unseen()[0]
    mixed, plain = (train(each, "fast") for each in (replace(examples, images=images), training()))
    assert_allclose(fit_image(mixed, image, clicks).points, fit_image(plain, image, clicks).points, atol=1e-6)


@pytest.mark.parametrize("clicked", [True, False])
@pytest.mark.parametrize(
    "picture",
    [lambda shape: np.random.default_rng(0).normal(size=shape), lambda _: camera()[::4, ::4], np.zeros],
    ids=["noise", "a photograph", "blank"],
)
def test_another_picture_is_flagged(picture, clicked):
    image, clicks, _ = unseen()[0]
    assert "" not in causes(fit_image(model(), picture(image.shape), clicks if clicked else None, SPACING_MM))


@patients
@pytest.mark.parametrize("shift", [(-28, 0), (40, 0), (500, 0)], ids=["in front", "behind", "outside"])
def test_clicks_off_the_spine_are_flagged(patient, shift):
    image, clicks, _ = unseen()[patient]
    assert "" not in causes(fit_image(model(), image, clicks + shift))


def test_careless_clicks_recover_where_one_search_fails():
    errors = []
    for image, _, truth in unseen():
        clicks = LAYOUT.centres(truth) + np.array([(10, 3), (-10, 3), (8, -7)])
        fits = search(model(), image, clicks), fit_image(model(), image, clicks)
        errors.append([mean_error(fit.points, truth) for fit in fits])
    once, recovered = np.max(errors, axis=0)
    assert recovered < CLOSE < 2 * CLOSE < once


@patients
def test_a_spine_partly_out_of_view_is_fitted_from_the_clicks_that_it_has(patient):
    image, clicks, truth = unseen()[patient]
    cut, shown = int(clicks[2, 1]), LAYOUT.indices([0, 1])
    fit = fit_image(model(), image[:cut], clicks * [[1], [1], [np.nan]])
    assert [(level.name, level.cause) for level in fit.levels] == [("L1", ""), ("L2", "")]
    assert mean_error(fit.points[shown], truth[shown]) < CLOSE


@patients
def test_clicks_in_reverse_order_are_flagged(patient):
    image, clicks, _ = unseen()[patient]
    assert "" not in causes(fit_image(model(), image, clicks[::-1]))


@patients
def test_clicks_that_skip_a_vertebra_flag_every_level(patient):
    image, clicks, _ = unseen()[patient]
    skipping = np.array([clicks[0], clicks[1], 2 * clicks[2] - clicks[1]])
    assert "" not in causes(fit_image(model(), image, skipping))


@patients
def test_a_spine_whose_last_level_is_out_of_view_is_not_miscounted_in_silence(patient):
    image, clicks, truth = unseen()[patient]
    fit = fit_image(model(), image[: int(clicks[1:, 1].mean())], None, SPACING_MM)
    for level in fit.levels:
        outline = LAYOUT.indices([LAYOUT.names.index(level.name)])
        assert level.flagged or mean_error(fit.points[outline], truth[outline]) < 2 * CLOSE


def test_a_point_in_a_blanked_region_is_flagged():
    image, clicks, truth = unseen()[0]
    blanked = image.copy()
    blanked[int(truth[:, 1].max()) - 8 :] = 0
    assert fit_image(model(), blanked, clicks).levels[2].cause == "there is nothing to see at a point"


def test_two_distant_clicks_give_the_scale():
    image, clicks, truth = unseen()[0]
    narrow = train(training(), "fast", MODEST | {"neighbours": 0, "calibrate": False, "find_spine": False})
    ends = clicks * [[1], [np.nan], [1]] + 200
    outlines = LAYOUT.indices([0, 2])
    assert (
        mean_error(
            fit_image(narrow, np.pad(image, 200, "edge"), ends).points[outlines] - 200, truth[outlines]
        )
        < CLOSE
    )


def test_half_a_click_and_a_negative_spacing_are_refused():
    image, clicks, _ = unseen()[0]
    with pytest.raises(InputError, match="wholly NaN"):
        fit_image(model(), image, clicks * (1, np.nan))
    with pytest.raises(InputError, match="spacing_mm"):
        fit_image(model(), image, clicks, -1.0)
    assert_allclose(fit_image(model(), image, None, np.nan).points, fit_image(model(), image).points)


def test_clicks_that_agree_with_the_fit_lower_its_risk():
    image, clicks, _ = unseen()[0]
    risk = np.zeros_like(model().calibration.risk)
    risk[..., -1] = [[-3], [-1]]
    wary = replace(model(), calibration=replace(model().calibration, risk=risk))
    assert causes(fit_image(wary, image, clicks)) == {""}
    assert causes(fit_image(wary, image, clicks * [[1], [1], [np.nan]])) == {"a large error is likely"}
