import numpy as np
import pytest
from skimage.measure import points_in_poly

from spinefit.errors import InputError
from spinefit.geometry.splines import distance_to_polyline
from spinefit.phantom.dxa import Fracture, dxa_layout, make_dxa
from spinefit.phantom.painting import depth_inside, paint_bone, smooth_noise


def test_the_spine_has_the_papers_levels_and_points():
    layout, phantom = dxa_layout(), make_dxa(0)
    assert (layout.names[0], layout.names[-1], len(layout.names)) == ("T7", "L4", 10)
    assert phantom.points.shape == (layout.n_points, 2) == (405, 2)
    assert dxa_layout(["L1", "L2", "L3"]).n_points == 123
    assert ((phantom.points > 0) & (phantom.points < phantom.image.shape[::-1])).all()
    assert 0 < np.abs(phantom.centres - layout.centres(phantom.points)).max() < 8


def test_a_patient_depends_on_seed_and_index_alone():
    first, again, *others = (make_dxa(*key, ["L2"]) for key in [(1, 2), (1, 2), (1, 3), (2, 2)])
    assert np.array_equal(first.image, again.image)
    assert not any(np.array_equal(first.points, other.points) for other in others)


@pytest.mark.parametrize(("grade", "least", "most"), [(1, 0.2, 0.25), (2, 0.25, 0.4), (3, 0.4, 0.6)])
@pytest.mark.parametrize(("kind", "height"), [("wedge", 0), ("biconcave", 1), ("crush", 2)])
def test_a_fracture_lies_in_genants_band(kind, height, grade, least, most):
    whole, broken = (make_dxa(3, 0, ["L2"], 2, fractures=f) for f in ({}, {"L2": Fracture(kind, grade)}))
    heights = dxa_layout(["L2"]).vertebrae[0].heights
    assert least < 1 - heights(broken.points)[height] / heights(whole.points)[height] < most
    assert (whole.status, broken.status) == (("normal",), (f"grade{grade}",))


@pytest.mark.parametrize("levels", [["L1", "L3"], ["L2", "L1"], ["C3"]])
def test_levels_must_be_neighbours(levels):
    with pytest.raises(InputError, match="neighbours"):
        dxa_layout(levels)


def test_depth_inside_is_the_signed_distance():
    polygon = np.array([[1.2, 1.3], [9.1, 1.3], [5.3, 4.4], [8.6, 9.2], [0.7, 7.5], [1.2, 1.3]])
    pixels = np.stack(np.meshgrid(np.arange(11.0), np.arange(11.0)), axis=-1).reshape(-1, 2)
    expected = distance_to_polyline(pixels, polygon) * np.where(points_in_poly(pixels, polygon), 1, -1)
    assert depth_inside(polygon, np.arange(11.0), np.arange(11.0)[:, None]).ravel() == pytest.approx(
        expected, abs=1e-5
    )


def test_a_bone_is_painted_exactly_where_its_outline_lies():
    canvas, angles = np.zeros((40, 50)), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    paint_bone(canvas, np.column_stack([20.3 + 12 * np.cos(angles), 18.6 + 12 * np.sin(angles)]), 1, 0, 0.7)
    assert canvas.sum() == pytest.approx(np.pi * 12**2, rel=0.01)
    assert (np.indices(canvas.shape) * canvas).sum(axis=(1, 2)) / canvas.sum() == pytest.approx(
        [18.6, 20.3], abs=0.01
    )


def test_smooth_noise_has_unit_variance():
    assert smooth_noise(5, (200, 200), 3).std() == pytest.approx(1, abs=0.1)
