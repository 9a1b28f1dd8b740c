import numpy as np
import pytest

from spinefit.editing.dragging import drag_centre, drag_point
from spinefit.editing.placing import nearest_level, place_mean_shapes
from spinefit.editing.renaming import flip_facing, shift_levels
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.measures.annotation_checks import warnings_for_images
from spinefit.measures.heights import vertebra_depths, vertebra_heights
from spinefit.phantom.body import body_layout
from spinefit.phantom.dxa import dxa_layout, make_dxa

LEVELS = ("T12", "L1", "L2", "L3", "L4")
LAYOUTS = [
    *(scheme_layout(f"{scheme}:T12-L4") for scheme in ("four-corner", "six-point", "outline")),
    body_layout(LEVELS, [12, 17, 33, 20, 8]),
]
SQUARE = np.array([[0.0, 0], [40, 0], [40, 40], [0, 40]])


def clicks(**by_level):
    return np.array([by_level.get(name, (np.nan, np.nan)) for name in LEVELS], float)


def spine(layout, facing="left"):
    return place_mean_shapes(layout, clicks(T12=(100, 50), L2=(80, 130), L4=(110, 220)), facing, 1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("facing", ["left", "right"])
def test_mean_shapes_make_a_sound_spine_through_the_clicks(layout, facing):
    points = spine(layout, facing)
    np.testing.assert_allclose(layout.centres(points)[::2], [(100, 50), (80, 130), (110, 220)], atol=0.5)
    assert layout.facing(points) == facing
    assert warnings_for_images(points[None], layout, [(300, 200)], np.array([1.0])) == [[]]


def test_two_clicks_put_mean_shapes_near_a_phantoms_vertebrae():
    phantom, layout = make_dxa(0, 1, LEVELS, fracture_rate=0), dxa_layout(LEVELS)
    true = layout.centres(phantom.points)
    points = place_mean_shapes(layout, clicks(T12=true[0], L4=true[4]), layout.facing(phantom.points), 1)
    ratios = layout.radii(points) / layout.radii(phantom.points)
    assert (np.abs(ratios - 1) < 0.25).all()
    assert (np.linalg.norm(layout.centres(points) - true, axis=1) < 0.6 * layout.radii(points)).all()


def test_one_click_places_one_vertebra_at_the_given_scale():
    layout = LAYOUTS[0]
    points = place_mean_shapes(layout, clicks(L3=(50, 60)), "left", 2)
    assert layout.present(points).tolist() == [False, False, False, True, False]
    assert vertebra_depths(points, layout)[3] == pytest.approx(70)


def test_mean_shapes_take_after_a_drawn_one_and_the_nearest_most():
    layout, centres = LAYOUTS[0], clicks(T12=(0, 0), L4=(0, 160))
    plain = place_mean_shapes(layout, centres, "left", 1)
    drawn = np.where(np.arange(20)[:, None] < 4, plain * (1.3, 1), np.nan)
    placed = place_mean_shapes(layout, centres, "left", 1, drawn)
    deeper = vertebra_depths(placed, layout) / vertebra_depths(plain, layout)
    assert 1.3 > deeper[1] > deeper[2] > deeper[3] > deeper[4] > 1.1
    np.testing.assert_allclose(placed[:, 1], plain[:, 1], atol=1e-9)


def test_a_drawn_wedge_is_not_passed_on():
    layout, centres = LAYOUTS[0], clicks(T12=(0, 0), L4=(0, 160))
    plain, top = place_mean_shapes(layout, centres, "left", 1), layout.vertebrae[0]
    drawn = np.where(np.arange(20)[:, None] < 4, plain, np.nan)
    drawn[top.upper[0], 1] += 10
    placed = place_mean_shapes(layout, centres, "left", 1, drawn)
    before, after = (layout.vertebrae[1].heights(points) for points in (plain, placed))
    assert after[0] / after[-1] == pytest.approx(before[0] / before[-1], abs=0.01)


def test_a_click_names_the_level_that_is_expected_there():
    layout = LAYOUTS[1]
    whole = spine(layout)
    points = whole.copy()
    points[layout.indices([0, 2, 4])] = np.nan
    assert [nearest_level(layout, points, centre) for centre in layout.centres(whole)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_flipping_exchanges_front_and_back_and_moves_no_corner(layout):
    points = spine(layout)
    flipped = flip_facing(points, layout)
    assert layout.facing(flipped) == "right"
    for vertebra in layout.vertebrae:
        np.testing.assert_array_equal(flipped[list(vertebra.upper)], points[list(vertebra.upper[::-1])])
        np.testing.assert_array_equal(flipped[list(vertebra.lower)], points[list(vertebra.lower[::-1])])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("step", [-1, 1])
def test_shifting_gives_each_outline_the_next_name(layout, step):
    points = spine(layout)
    points[layout.indices([2])] = np.nan
    expected = np.roll(vertebra_heights(points, layout), step, axis=0)
    expected[0 if step > 0 else -1] = np.nan
    np.testing.assert_allclose(
        vertebra_heights(shift_levels(points, layout, step), layout), expected, rtol=0.02
    )


def test_a_rough_outline_follows_as_a_whole_and_three_corners_fix_the_fourth():
    target, pinned, outline = SQUARE @ [[1.2, 0.2], [-0.1, 0.8]] + 7, np.zeros(4, bool), SQUARE
    np.testing.assert_allclose(drag_point(SQUARE, 0, np.array([7.0, 7]), pinned, True), SQUARE + 7, atol=0.25)
    for point in (0, 2, 1):
        outline = drag_point(outline, point, target[point], pinned, whole=True)
        pinned[point] = True
        np.testing.assert_allclose(outline[pinned], target[pinned])
    np.testing.assert_allclose(outline[3], target[3], atol=1)


def test_a_good_outline_follows_only_near_the_drag():
    corners = drag_point(SQUARE, 0, np.array([3.0, 4]), np.zeros(4, bool), whole=False)
    np.testing.assert_array_equal(corners, [[3, 4], *SQUARE[1:]])
    outline, pinned = spine(LAYOUTS[2])[:32], np.arange(32) == 5
    moves = np.linalg.norm(drag_point(outline, 4, outline[4] + (0, 3), pinned, False) - outline, axis=1)
    assert moves[[4, 5]].tolist() == pytest.approx([3, 0])
    assert moves[3] > 1 > 0.05 > moves[20]


def test_neighbours_follow_a_moved_centre_in_part():
    moves = drag_centre(np.zeros((7, 2)), 1, np.array([10.0, 0]))[:, 0]
    assert moves[1] == 10 > moves[0] == moves[2] > moves[3] > 0.1 > moves[5]


def test_close_centres_at_one_end_leave_the_other_mean_shapes_as_they_were():
    layout = scheme_layout("four-corner:T7-L4")
    ends = np.full((10, 2), np.nan)
    ends[[0, 9]] = (200, 100), (200, 700)
    plain = place_mean_shapes(layout, ends, "left", 1)
    centres = np.where(np.isin(range(10), (0, 1, 2, 9))[:, None], layout.centres(plain), np.nan)
    centres[2] += 4, -3
    placed = place_mean_shapes(layout, centres, "left", 1)
    np.testing.assert_allclose(vertebra_heights(placed, layout), vertebra_heights(plain, layout), rtol=0.05)
    assert np.abs(placed - plain).max() < 6
