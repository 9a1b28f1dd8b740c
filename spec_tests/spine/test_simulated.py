"""The built-in model, and what it and the simulator do for other models."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from spec_tests.spine.sample_data import TINY, mean_error, train, training, unseen
from spinefit import Examples, Layout, Vertebra, fit_image, load_model, save_model, train_model
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.measures.morphometry import measure_vertebrae
from spinefit.measures.normals import NHANES
from spinefit.phantom.radiograph import LEVELS, make_radiograph, radiograph_layout
from spinefit.spine import simulated
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.endplates import sunken_endplates
from spinefit.spine.examples import mirrored
from spinefit.spine.posterior.shape_prior import build_shape_prior
from spinefit.spine.presets import choose_settings

SIX = radiograph_layout()
CORNERS = Layout(
    [
        Vertebra(f"L{k + 1}", range(4 * k, 4 * k + 4), (4 * k, 4 * k + 1), (4 * k + 3, 4 * k + 2))
        for k in range(5)
    ]
)
SUNKEN = {18: "L3", 21: "L3", 24: "L1", 27: "L4", 34: "L4"}  # patients, at a fracture rate of 0.15
BARE = TINY | {"find_spine": False, "calibrate": False}


@cache
def builtin():
    return load_model(BUILTIN_MODEL)


@cache
def film(index, fracture_rate=0.0):
    """Of a cohort that the built-in model has not seen."""
    return make_radiograph(1, index, field=("T11", "S2"), fracture_rate=fracture_rate, spacing_mm=0.7)


def corners_of(points):
    return points.reshape(-1, 6, 2)[-5:, [0, 2, 3, 5]].reshape(-1, 2)


def four_corner_study():
    films = [film(index) for index in range(3)]
    return Examples([each.image for each in films], [corners_of(each.points) for each in films], CORNERS)


def test_the_builtin_model_is_small_and_claims_no_error():
    assert BUILTIN_MODEL.stat().st_size <= 15_000_000
    assert builtin().levels == LEVELS and builtin().held_back is None
    fit = fit_image(builtin(), film(0).image, SIX.centres(film(0).points))
    assert np.isnan([level.expected_error for level in fit.levels]).all()
    assert mean_error(fit.points[-30:], film(0).points[-30:]) * film(0).spacing_mm < 1.2


def test_the_builtin_model_grades_deeply_sunken_endplates_and_follows_most():
    followed = 0
    for patient, level in SUNKEN.items():
        each, position = film(patient, 0.15), LEVELS.index(level)
        fit = fit_image(builtin(), each.image, SIX.centres(each.points), facing=each.facing)
        measured = measure_vertebrae(fit.points, SIX, NHANES)[position]
        front, middle, back = measured.heights
        followed += middle < 0.8 * (front + back) / 2
        assert measured.grade
    assert followed > len(SUNKEN) / 2


def test_a_model_of_four_corners_flags_a_sunken_endplate(tmp_path):
    save_model(tmp_path / "corners.npz", train(four_corner_study(), "fast", BARE))
    model, each = load_model(tmp_path / "corners.npz"), film(21, 0.15)
    points = corners_of(each.points)
    causes = [level.cause for level in fit_image(model, each.image, CORNERS.centres(points)).levels]
    assert causes[2] and Cause.SUNKEN_ENDPLATE not in causes[3:]
    for image, corners in ((each.image, points), (255 - each.image[:, ::-1], mirrored(points, each.image))):
        assert sunken_endplates(builtin(), image, corners, CORNERS).tolist()[2:] == [True, False, False]


def test_simulated_images_take_on_the_readers_layout_facing_and_polarity(monkeypatch):
    monkeypatch.setattr(simulated, "N_ADDED", 1)
    study = four_corner_study()
    points = list(map(mirrored, study.points, study.images))
    other = Examples([255 - image[:, ::-1] for image in study.images], points, CORNERS)
    plain, made = (
        simulated.simulate_like(each, choose_settings("fast", each), builtin()) for each in (study, other)
    )
    assert made.layout == CORNERS and CORNERS.facing(made.points) == "right"
    assert np.array_equal(255 - made.images[0][:, ::-1], plain.images[0])

    model = train(study, "fast", TINY | {"find_spine": False}, simulated=plain)
    assert (model.n_images, model.held_back.n_images) == (3, 1)


@pytest.mark.parametrize(("n_real", "own_forests", "own_normals"), [(3, 0, 0), (5, 1, 0), (10, 1, 1)])
def test_simulated_images_teach_only_what_the_real_ones_are_too_few_for(n_real, own_forests, own_normals):
    real, others = training().subset(range(n_real)), training().subset([10, 11])
    others = replace(
        others, points=others.points + np.random.default_rng(0).normal(0, 1, others.points.shape)
    )
    settings = choose_settings("fast", real, BARE)
    alone, both = (train_model(real, settings, simulated=added) for added in (None, others))
    assert np.array_equal(alone.voters[0, 0].frame.mean, both.voters[0, 0].frame.mean) == own_forests
    assert np.array_equal(alone.normal_ratios, both.normal_ratios, equal_nan=True) == own_normals
    assert not np.array_equal(alone.level_models[1].shape.mean, both.level_models[1].shape.mean)


def test_images_of_another_kind_get_no_simulated_ones():
    study = four_corner_study()
    noise = [np.random.default_rng(0).integers(0, 255, image.shape) for image in study.images]
    assert (
        simulated.simulate_like(replace(study, images=noise), choose_settings("fast", study), builtin())
        is None
    )


def test_a_study_that_does_far_better_alone_gets_no_simulated_images():
    assert simulated.simulate_like(training(), choose_settings("fast", training()), builtin()) is None


def test_a_level_that_is_never_in_view_is_left_out_and_its_neighbour_is_learnt():
    points = np.where((training().layout.vertebra_of_point == 0)[:, None], np.nan, training().points)
    study = replace(training(), points=points, centres=None)
    model, whole = train(study, "fast"), train(training(), "fast")
    assert model.levels == ("L2", "L3")
    image, clicks, truth = unseen()[0]
    shown = training().layout.vertebra_of_point > 0
    error, usual = (
        mean_error(fit_image(m, image, clicks).points[shown], truth[shown]) for m in (model, whole)
    )
    assert error < 1.5 * usual


def test_known_fractures_do_not_widen_the_shape_prior():
    study, settings = training(), choose_settings("fast", training())
    crushed, status = study.points.copy(), np.ones((len(study), 3), bool)
    crushed[0, study.layout.vertebrae[1].upper, 1] += 10
    status[0, 1] = False
    labelled = build_shape_prior(replace(study, points=crushed, unfractured=status), 1, settings)
    without = build_shape_prior(study.subset(range(1, len(study))), 1, settings)
    assert labelled.variances == pytest.approx(without.variances)
