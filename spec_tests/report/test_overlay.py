import numpy as np
import pytest
from PIL import ImageColor

from spinefit.errors import InputError
from spinefit.layout import Layout, Vertebra
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.report.overlay import FITTED, FLAGGED, draw_overlay, viewport_around


def painted(picture, colour):
    return np.argwhere((np.asarray(picture) == ImageColor.getrgb(colour)).all(axis=-1))[:, ::-1]


@pytest.mark.parametrize("side", [60, 1801])
def test_a_point_is_drawn_on_its_own_pixel(side):
    image, x, y = np.zeros((side, side), np.uint16), side // 3, side // 2
    reach = side // 10
    image[y - reach : y + reach + 1, x - reach : x + reach + 1] = 40_000
    whole = viewport_around(image.shape, np.zeros((0, 2)), 300)
    picture = draw_overlay(image, np.array([[x, y]], float), Layout.single_object(1), view=whole)
    bright = np.argwhere(np.asarray(picture)[..., 2] > 127)[:, ::-1]
    assert painted(picture, FITTED).mean(axis=0) == pytest.approx(bright.mean(axis=0), abs=1)


def test_only_the_flagged_vertebra_is_orange():
    phantom, layout = make_dxa(0, 0, ["L1", "L2"], 2), dxa_layout(["L1", "L2"])
    picture = draw_overlay(phantom.image, phantom.points, layout, flagged=[False, True])
    assert painted(picture, FITTED)[:, 1].max() < painted(picture, FLAGGED)[:, 1].mean()


@pytest.mark.parametrize(("front", "back"), [(100, 200), (200, 100)])
def test_an_arrowhead_marks_the_front(front, back):
    image, layout = np.zeros((300, 300)), Layout((Vertebra("L1", (0, 1, 2, 3), (0, 1), (3, 2)),))
    corners = [[front, 120], [back, 120], [back, 180], [front, 180]]
    whole = viewport_around(image.shape, np.zeros((0, 2)), 300)
    picture = draw_overlay(image, corners, layout, labels=[""], view=whole)
    x = painted(picture, FITTED)[:, 0]
    forward = np.sign(front - back)
    assert (forward * (x - front)).max() >= 8
    assert (forward * (back - x)).max() <= 2


@pytest.mark.parametrize("place", [np.nan, -1e6, 0])
@pytest.mark.parametrize("shape", [(1, 1), (5000, 2), (2, 5000)])
def test_flat_images_and_stray_points_still_give_a_picture(shape, place):
    picture = draw_overlay(np.ones(shape), np.full((41, 2), place, float), dxa_layout(["L1"]), size=100)
    assert max(picture.size) == 100


@pytest.mark.parametrize(
    "wrong",
    [
        {"image": np.zeros((9, 9, 3))},
        {"points": np.zeros((2, 3))},
        {"layout": "layout.toml"},
        {"flagged": [True, False]},
        {"labels": "L"},
        {"labels": [1]},
        {"truth": np.zeros((4, 2))},
        {"centres": [1, 2]},
        {"view": (0, 0, 9, 9)},
        {"size": 0},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    right = {"image": np.zeros((9, 9)), "points": [[1, 1], [5, 1], [5, 5]], "layout": Layout.single_object(3)}
    assert draw_overlay(**right).size == (800, 800)
    with pytest.raises(InputError, match=next(iter(wrong))):
        draw_overlay(**right | wrong)


@pytest.mark.parametrize(("side", "expected"), [(100, 640), (700, 700), (2000, 800)])
def test_a_view_is_enlarged_only_so_far_and_loses_no_detail_that_fits(side, expected):
    assert viewport_around((side, side), np.zeros((0, 2)), 800, enlarged=640).size == (expected, expected)
