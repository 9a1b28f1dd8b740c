import numpy as np
import pytest

from spec_tests.files.samples import LAYOUT, spine
from spinefit.arrays import to_complex, to_points
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.layout import Layout, Vertebra
from spinefit.measures.annotation_checks import warnings_for_centres, warnings_for_images, warnings_for_set
from spinefit.phantom.dxa import LEVELS, dxa_layout, make_dxa

SHAPE = (60, 40)
ALL = ("L1", "L2", "L3")


def warnings(points, layout=LAYOUT, shape=SHAPE, spacing_mm=1.5):
    return warnings_for_images(points[None], layout, [shape], np.array([spacing_mm]))[0]


def reordered(order, start=6):
    points = spine()
    points[start : start + len(order)] = points[start + np.array(order)]
    return points


def moved(index, place):
    points = spine()
    points[index] = place
    return points


def turned(angle):
    z = to_complex(spine()[6:12])
    return moved(slice(6, 12), to_points(z.mean() + (z - z.mean()) * np.exp(1j * np.radians(angle))))


@pytest.mark.parametrize(
    ("points", "levels", "cause"),
    [
        (reordered([3, 1, 2, 0, 4, 5]), ["L2"], "points 6 and 9 look swapped"),
        (reordered([0, 4, 2, 5, 1, 3]), ["L2"], "crosses itself"),
        (reordered([0, 4, 2, 3, 1, 5]), ["L2"], "points 7 and 10 look swapped"),
        (reordered([2, 1, 0, 5, 4, 3]), ["L2"], "are front and back swapped"),
        (reordered([3, 4, 5, 0, 1, 2]), ["L2"], "upper and lower are swapped"),
        (reordered([*range(6, 12), *range(6)]), ["L2", "L3"], "out of order along the spine"),
        (spine().reshape(3, 6, 2)[::-1].reshape(18, 2), ALL, "the levels run from the bottom"),
        (moved(slice(12, 18), spine(1)[6:12]), ["L2", "L3"], "drawn on one bone"),
        (turned(180), ["L2"], "upper and lower are swapped"),
        (moved(6, -1), ["L2"], "placeholders for missing ones: 6"),
        (moved(slice(6, 12), 0), ["L2"], "placeholders"),
        (spine() + np.array([0, 25]), ["L3"], "outside the image: 17, 16, 15"),
        (spine()[:, ::-1], ["L3"], "are x and y swapped"),
    ],
)
def test_a_slip_is_named_and_blames_no_other_vertebra(points, levels, cause):
    (warning,) = warnings(points)
    assert (warning.levels, cause in warning.cause, warning.possible) == (tuple(levels), True, False)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (turned(90), "far too high|across the spine"),
        (moved(8, (280, 22)), "astray"),
        (moved(7, (18, 2.3)), "far off"),
    ],
)
def test_a_stray_point_shows_without_the_images_size(points, cause):
    (warning,) = warnings(points, shape=None)
    assert warning.levels == ("L2",)
    assert any(part in warning.cause for part in cause.split("|"))


def test_crossed_and_turned_corners_of_square_bodies():
    layout, square = scheme_layout("four-corner:L1-L3"), np.array([(5, 2), (19, 2), (5, 16), (19, 16)], float)
    points = np.concatenate([square + np.array([0, 18 * level]) for level in range(3)])
    for order, cause in {
        (1, 0, 2, 3): "crosses",
        (2, 1, 0, 3): "crosses",
        (1, 3, 0, 2): "across the spine",
    }.items():
        (warning,) = warnings(points[[0, 1, 2, 3, *np.add(order, 4), 8, 9, 10, 11]], layout)
        assert (warning.levels, cause in warning.cause) == (("L2",), True)


@pytest.mark.parametrize(("spacing_mm", "height"), [(27.3, "300 mm"), (0.1, "1.1 mm")])
def test_a_spacing_that_no_spine_has(spacing_mm, height):
    (warning,) = warnings(spine(), spacing_mm=spacing_mm)
    assert (warning.levels, height in warning.cause) == (ALL, True)


def collapsed(levels, kept):
    """kept: the share of the anterior, middle and posterior height."""
    bodies = spine().reshape(3, 2, 3, 2)
    bodies[levels, 0, :, 1] = bodies[levels, 1, :, 1] - 11 * np.array(kept)
    return bodies.reshape(18, 2)


def curved(degrees_a_level):
    """Each vertebra turns further about a point beside the spine."""
    angle = np.radians(degrees_a_level)
    pivot, first = 18 + 10.5j + 17 / angle, to_complex(spine()[:6])
    return (
        to_points(np.concatenate([pivot + (first - pivot) * np.exp(-1j * angle * n) for n in range(3)])) + 20
    )


@pytest.mark.parametrize(
    "points",
    [
        spine(),
        spine() * (-1, 1) + (39, 0),
        spine()[:, ::-1],
        spine() - np.array([11, 12]),
        moved(slice(6, 12), np.nan),
        moved(slice(6, 18), np.nan),
        collapsed([1], (0.05, 0.5, 1)),
        collapsed([1], (1, 0.05, 1)),
        collapsed([0, 2], (0.1, 0.1, 0.1)),
        curved(35),
        curved(-35),
    ],
)
def test_honest_anatomy_is_never_doubted(points):
    assert warnings(points, shape=(99, 99)) == []


def test_fractured_phantoms_pass():
    points = np.array([make_dxa(0, index, LEVELS, 3, fracture_rate=0.6).points for index in range(6)])
    assert not any(warnings_for_images(points, dxa_layout(LEVELS), [None] * 6, np.full(6, 3.0)))


def test_neighbours_swapped_along_a_straight_endplate():
    points = np.array([(x, 5) for x in range(5, 30, 5)] + [(x, 20) for x in range(25, 0, -5)], float)
    points[[1, 2]] = points[[2, 1]]
    (warning,) = warnings(points, Layout((Vertebra("L1", tuple(range(10)), (0, 4), (9, 5)),)))
    assert warning.points == (1, 2)


def test_a_wall_may_be_traced_a_little_past_its_corner():
    wall = [(25, 4), (25, 12), (25, 21)]
    points = np.array([(x, 5) for x in range(5, 30, 5)] + wall + [(x, 20) for x in range(25, 0, -5)], float)
    assert warnings(points, Layout((Vertebra("L1", tuple(range(13)), (0, 4), (12, 8)),))) == []


def test_centres_on_the_wrong_vertebra():
    centres = LAYOUT.centres(spine())
    assert warnings_for_centres(centres, spine(), SHAPE, LAYOUT) == []
    found = warnings_for_centres(centres[::-1], spine(), SHAPE, LAYOUT)
    assert [warning[:2] for warning in found] == [
        ("its centre lies on L3", ("L1",)),
        ("its centre lies on L1", ("L3",)),
    ]


def test_a_spine_may_face_either_way_but_not_lie_unlike_the_others():
    found = warnings_for_set(np.stack([spine(), spine() * (-1, 1), spine(2), spine()[:, ::-1]]), LAYOUT)
    assert [len(each) for each in found] == [0, 0, 0, 1]


def test_without_a_layout_the_other_images_show_a_slip():
    random = np.random.default_rng(0)
    shapes = random.uniform(0, 100, (12, 2)) + random.normal(0, 1, (10, 12, 2))
    shapes[2, 5, 0] *= 10
    shapes[4, [2, 9]] = shapes[4, [9, 2]]
    shapes[7] = shapes[7, ::-1]
    found = warnings_for_set(shapes * random.uniform(1, 3, (10, 1, 1)), Layout.single_object(12))
    assert {row: [warning.points for warning in each] for row, each in enumerate(found) if each} == {
        2: [(5,)],
        4: [(2, 9)],
        7: [()],
    }
