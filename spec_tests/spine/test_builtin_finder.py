"""What the built-in model makes of simulated films that it has not seen, and of other images."""

from functools import cache

import numpy as np
import pytest
from skimage.data import camera

from spinefit import fit_image, load_model
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.phantom.radiograph import make_radiograph, radiograph_layout
from spinefit.spine.confidence.causes import Cause, is_about_names

LAYOUT = radiograph_layout()
model = cache(lambda: load_model(BUILTIN_MODEL))


def misses(fit, film):
    """In radii, for the levels that are in view."""
    distances = np.linalg.norm(LAYOUT.centres(fit.points) - LAYOUT.centres(film.points), axis=1)
    return (distances / LAYOUT.radii(film.points))[LAYOUT.present(film.points)]


@pytest.mark.parametrize("facing", ["left", "right"])
def test_lumbar_films_are_faced_and_either_counted_rightly_or_doubted_with_no_clicks(facing):
    """The simulated S1 can look like a lumbar vertebra, as that of the first film does."""
    films = [make_radiograph(9, n, facing=facing, field=("T11", "S5"), fracture_rate=0) for n in range(3)]
    fits = [fit_image(model(), film.image) for film in films]
    assert {fit.facing for fit in fits} == {facing}
    counted = [
        misses(fit, film).max() for fit, film in zip(fits, films, strict=True) if not fit.names_are_doubtful
    ]
    assert len(counted) >= 2
    assert max(counted) < 0.3


def test_one_click_settles_the_names_where_no_sacrum_is_in_view():
    film = make_radiograph(9, 0, field=("T8", "L2"), fracture_rate=0)
    click = np.where((np.array(LAYOUT.names) == "T11")[:, None], LAYOUT.centres(film.points), np.nan)
    fit = fit_image(model(), film.image, click, fill=True)
    assert not any(is_about_names(level.cause) for level in fit.levels)
    assert misses(fit, film)[1:].max() < 0.3


@pytest.mark.parametrize("index", range(3))
def test_clicks_on_a_frontal_view_are_all_flagged(index):
    film = make_radiograph(9, index, view="frontal")
    assert all(level.flagged for level in fit_image(model(), film.image, LAYOUT.centres(film.points)).levels)


def test_on_a_photograph_it_says_to_train_a_model():
    fit = fit_image(model(), camera()[::2, 128:384:2])
    assert {level.cause for level in fit.levels} == {Cause.NO_RADIOGRAPH}
