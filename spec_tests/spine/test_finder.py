"""Fewer clicks: filling in levels, levels out of view, and clicks that name the wrong ones."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from spec_tests.spine.sample_data import MODEST, SPACING_MM, mean_error, train
from spinefit import Examples, InputError, Layout, Vertebra, fit_image
from spinefit.geometry.resampling import resample
from spinefit.geometry.similarity import Similarity
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.spine.confidence.causes import Cause

LEVELS = ("T12", "L1", "L2", "L3", "L4")
LAYOUT = Layout(
    [
        Vertebra(name, range(4 * k, 4 * k + 4), (4 * k, 4 * k + 1), (4 * k + 3, 4 * k + 2))
        for k, name in enumerate(LEVELS)
    ]
)
CLOSE = 2.0  # pixels; vertebrae are about 25 apart
patients = pytest.mark.parametrize("patient", [20, 21, 22])


@cache
def scan(index):
    """The image, and its corners."""
    phantom = make_dxa(3, index, LEVELS, SPACING_MM, fracture_rate=0)
    return phantom.image, phantom.points[
        [corner for v in dxa_layout(LEVELS).vertebrae for corner in v.corners]
    ]


@cache
def model():
    images, points = zip(*map(scan, range(20)), strict=True)
    return train(Examples(images, points, LAYOUT, spacings_mm=[SPACING_MM] * 20), "fast", MODEST)


def only(level, truth, shift=(0, 0)):
    return np.where(np.arange(5)[:, None] == level, LAYOUT.centres(truth) + shift, np.nan)


@patients
@pytest.mark.parametrize(("level", "spacing_mm"), [(0, SPACING_MM), (2, None), (4, SPACING_MM)])
def test_one_careless_click_fills_in_every_level(patient, level, spacing_mm):
    image, truth = scan(patient)
    fit = fit_image(model(), image, only(level, truth, (4, -3)), spacing_mm, fill=True)
    assert tuple(each.name for each in fit.levels) == LEVELS
    assert mean_error(fit.points, truth) < CLOSE


@patients
def test_a_click_names_its_level_whatever_the_finder_thinks(patient):
    image, truth = scan(patient)
    fit = fit_image(model(), image, np.roll(only(2, truth), -1, axis=0), SPACING_MM, fill=True)
    assert mean_error(fit.points[:16], truth[4:]) < CLOSE


@patients
def test_levels_out_of_view_are_left_out(patient):
    image, truth = scan(patient)
    top = int(LAYOUT.centres(truth)[1:3, 1].mean()) - 5
    fit = fit_image(model(), image[top:], only(3, truth, (0, -top)), SPACING_MM, fill=True)
    assert [each.name for each in fit.levels] == ["L2", "L3", "L4"]
    assert mean_error(np.add(fit.points[8:], (0, top)), truth[8:]) < CLOSE


@patients
@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_clicks_that_are_all_one_level_off_are_flagged(patient, shift):
    image, truth = scan(patient)
    clicks = np.pad(LAYOUT.centres(truth), [(1, 1), (0, 0)], constant_values=np.nan)[1 + shift :][:5]
    causes = {each.cause for each in fit_image(model(), image, clicks).levels}
    assert causes == {Cause.CLICKS_MISNAMED if shift else ""}


def test_a_model_without_a_finder_cannot_fill():
    image, truth = scan(20)
    with pytest.raises(InputError, match="no finder"):
        fit_image(replace(model(), chain=None), image, only(0, truth), fill=True)


@patients
@pytest.mark.parametrize(("zoom", "rows"), [(0.8, slice(0, 4)), (2.5, slice(0, 3))])
def test_any_stretch_is_found_at_any_scale(patient, zoom, rows):
    image, truth = scan(patient)
    centres = LAYOUT.centres(truth)[rows]
    top, bottom = int(centres[0, 1]) - 14, int(centres[-1, 1]) + 14
    seen = resample(
        image, Similarity(1 / zoom, 1j * top), (int((bottom - top) * zoom), int(image.shape[1] * zoom))
    )
    found = LAYOUT.centres(fit_image(model(), seen).points) / zoom + (0, top)
    assert np.nanmin(np.linalg.norm(centres[:, None] - found, axis=2), axis=1).max() < 2 * CLOSE
