import numpy as np
import pytest

from spinefit.geometry.resampling import bilinear
from spinefit.phantom.column import L5, random_column
from spinefit.phantom.radiograph import LEVELS, make_radiograph, radiograph_layout
from spinefit.phantom.skeleton import SOLID, tubes
from spinefit.random import Draws, derive

LAYOUT = radiograph_layout()


@pytest.fixture(scope="module")
def lumbar():
    return make_radiograph(0, 3, field=("T12", "S3"), fracture_rate=0)


def test_only_the_levels_in_view_have_points(lumbar):
    present = [name for name, there in zip(LEVELS, LAYOUT.present(lumbar.points), strict=True) if there]
    assert present[-6:] == ["T12", "L1", "L2", "L3", "L4", "L5"] and "T10" not in present


def test_the_middle_points_lie_on_the_endplates_that_the_image_shows(lumbar):
    bodies = lumbar.points.reshape(-1, 6, 2)[-5:]
    inwards = bodies[:, [4, 1]] - bodies[:, [1, 4]]
    inwards /= np.linalg.norm(inwards, axis=-1, keepdims=True)
    steps_mm = np.arange(-5, 5.1, 0.25)
    places = bodies[:, [1, 4]] + steps_mm[:, None, None, None] / lumbar.spacing_mm * inwards
    profile = bilinear(lumbar.image, places[..., 0], places[..., 1]).mean(axis=(1, 2))
    assert abs(steps_mm[profile.argmax()]) <= 1


def test_facing_and_polarity_change_nothing_else(lumbar):
    other = make_radiograph(0, 3, field=("T12", "S3"), fracture_rate=0, facing="right", negative=True)
    assert np.array_equal(255 - other.image[:, ::-1], lumbar.image)
    assert (LAYOUT.facing(lumbar.points), LAYOUT.facing(other.points)) == ("left", "right")


def test_a_frontal_view_shows_the_bodies_end_on():
    bodies = make_radiograph(0, 3, view="frontal", field=("T12", "S3")).points.reshape(-1, 6, 2)[-5:]
    assert (np.ptp(bodies[..., 0], axis=1) < 0.5 * np.ptp(bodies[..., 1], axis=1)).all()


def test_fractures_run_from_a_sunken_endplate_to_near_total_collapse():
    columns = [random_column(Draws(derive(0, patient)), 0.5) for patient in range(30)]
    bodies = np.concatenate([column.six_points()[: L5 + 1] for column in columns])
    whole = np.concatenate([column.whole_height[: L5 + 1] for column in columns])
    front, middle, back = np.linalg.norm(bodies[:, :3] - bodies[:, :2:-1], axis=-1).T / whole
    assert middle.min() > 0 and front.min() < 0.25
    assert ((middle < 0.6) & (np.minimum(front, back) > 0.85)).any()


def test_a_tube_weighs_as_much_as_its_volume():
    _, masses = tubes(np.array([(0.0, 0, 0), (100, 0, 0)]), np.full(3, 5.0), 2.0, SOLID, 2000)
    assert masses.sum() == pytest.approx(2 * np.pi * 25 * 100 * 8 / 9, rel=0.01)  # the ends taper
