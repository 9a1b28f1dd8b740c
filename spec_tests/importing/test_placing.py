"""The step that all formats share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.importing.samples import ABOVE, BELOW, BODIES, ENGLISH, LEVELS, POINTS, SCHEME
from spinefit.arrays import to_complex, to_points
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.importing.placing import place_annotation
from spinefit.files.landmarks.labels import meaning_of
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.files.landmarks.marks import Annotation, Marking, Shape
from spinefit.phantom.body import body_layout, body_outline

LAYOUT = scheme_layout(SCHEME)


def placed(markings, layout=LAYOUT, facing="left"):
    return place_annotation(Annotation((list(markings),)), Geometry(2000, 2000), layout, facing, None)


def named(bodies=BODIES, levels=LEVELS):
    return [Marking(own, level, ENGLISH) for own, level in zip(bodies, levels, strict=True)]


def curved_spine(random, size, facing):
    """T4 to L4 with kyphosis, lordosis, a lean and two severe fractures, in a scheme's order."""
    columns, bodies, centre = np.linspace(-1, 1, size // 2), [], 900 + 100j
    angles = random.uniform(0.1, 0.5) * np.cos(np.linspace(0, 5, 13)) + random.uniform(-0.2, 0.2)
    fractured = random.choice(13, 2)
    for level, angle in enumerate(angles):
        height = (20 + level) * np.ones(size // 2)
        if level in fractured:
            height[random.integers(size // 2)] *= 0.5
        body = (14 + level / 2) * columns + 0.5j * np.outer([-1, 1], height)
        centre += 1j * (26 + 1.3 * level) * np.exp(1j * angle)
        bodies.append(centre + body.ravel() * np.exp(1j * (angle + random.normal(0, 0.04))))
    points = to_points(np.array(bodies)) + random.normal(0, 0.4, (13, size, 2))
    return points if facing == "left" else points * (-1, 1) + (1800, 0)


@given(st.integers(0, 2**32), st.sampled_from([4, 6]), st.sampled_from(["left", "right"]), st.booleans())
def test_the_order_of_corners_and_levels_is_found_in_a_curved_and_fractured_spine(
    seed, size, facing, grouped
):
    random = np.random.default_rng(seed)
    bodies = curved_spine(random, size, facing)
    shuffled = [random.permutation(own) for own in random.permutation(bodies)]
    markings = [Marking(own, group=str(number) * grouped) for number, own in enumerate(shuffled)]
    layout = scheme_layout("four-corner:T4-L4" if size == 4 else "six-point:T4-L4")
    np.testing.assert_array_equal(placed(markings, layout, facing).points, bodies.reshape(-1, 2))


@pytest.mark.parametrize("parts", [(ABOVE, POINTS), (POINTS, BELOW), (ABOVE, POINTS, BELOW)])
@pytest.mark.parametrize("step", [1, -1])
def test_spare_endplates_are_left_out_and_discs_are_not_taken_for_bodies(parts, step):
    result = placed([Marking(np.vstack(parts)[::step])])
    np.testing.assert_array_equal(result.points, POINTS)
    assert result.unused == {"a spare endplate"}


@pytest.mark.parametrize("step", [1, -1])
def test_corners_side_by_side_are_told_apart_only_by_the_files_order(step):
    points = POINTS.copy()
    points[4] = points[2] + (-6, -1)
    walls = np.vstack([points[::2], points[1::2][::step]])
    np.testing.assert_array_equal(placed([Marking(walls)]).points, points)
    with pytest.raises(InputError, match="do not make a column"):
        placed([Marking(np.random.default_rng(0).permutation(points))])


def test_discs_never_make_up_the_layouts_count():
    with pytest.raises(InputError, match="marks 3 vertebrae"):
        placed([Marking(np.vstack([ABOVE, POINTS, BELOW]))], scheme_layout("four-corner:L1-L4"))


def test_a_spare_endplate_in_a_group_of_its_own_is_no_vertebra():
    markings = [Marking(own, group=str(number)) for number, own in enumerate([*BODIES, BELOW])]
    np.testing.assert_array_equal(placed(markings).points, POINTS)
    with pytest.raises(InputError, match="marks 2 vertebrae"):
        placed(markings[1:])


def test_discs_as_tall_as_the_bodies_leave_two_readings():
    ladder = np.array([(x, 20.0 * y) for y in range(1, 8) for x in (40, 80)])
    with pytest.raises(InputError, match="in two ways"):
        placed([Marking(ladder)])


@pytest.mark.parametrize("placeholder", [-1, 0, np.nan, 9999])
@pytest.mark.parametrize("missing", [[0], [4, 5, 6, 7], [8, 9, 10, 11]])
def test_a_missing_point_costs_its_vertebra_and_shifts_no_level(placeholder, missing):
    points, expected = POINTS.copy(), BODIES.copy()
    points[missing], expected[missing[0] // 4] = placeholder, np.nan
    result = placed([Marking(points)])
    np.testing.assert_array_equal(result.points, expected.reshape(-1, 2))
    assert result.left_out == (("L2: only 3 of its points are marked",) if len(missing) == 1 else ())


def test_six_points_give_four_corners_but_four_never_give_six():
    six = np.stack(
        [
            BODIES[:, 0],
            BODIES[:, :2].mean(1),
            BODIES[:, 1],
            BODIES[:, 2],
            BODIES[:, 2:].mean(1),
            BODIES[:, 3],
        ],
        1,
    )
    np.testing.assert_array_equal(placed([Marking(six.reshape(-1, 2))]).points, POINTS)
    with pytest.raises(InputError, match="4 points, but the layout needs 6"):
        placed([Marking(POINTS)], scheme_layout("six-point:L2-L4"))


@pytest.mark.parametrize("shape", [Shape.POINTS, Shape.POLYGON])
@pytest.mark.parametrize(("start", "step"), [(0, 1), (0, -1), (1, 1)])
def test_an_outline_with_the_layouts_count_keeps_its_points(shape, start, step):
    layout = body_layout(LEVELS, [32] * 3)
    outlines = [body_outline(40, (22, 24, 30), 32) + np.array([70, 40 * n + 40]) for n in range(3)]
    corner = layout.vertebrae[0].corners[start]
    rings = (np.roll(np.roll(own, -corner, 0)[::step], int(step < 0), 0) for own in outlines)
    markings = [Marking(ring, group=str(n), shape=shape) for n, ring in enumerate(rings)]
    np.testing.assert_array_equal(placed(markings, layout).points, np.vstack(outlines))


def test_names_give_the_facing_and_must_agree_with_the_option():
    mirrored = BODIES * (-1, 1) + (128, 0)
    np.testing.assert_array_equal(placed(named(mirrored), facing=None).points, mirrored.reshape(-1, 2))
    with pytest.raises(InputError, match="faces right, not left"):
        placed(named(mirrored))
    with pytest.raises(InputError, match="add --facing"):
        placed([Marking(POINTS)], facing=None)


def test_a_vertebra_whose_names_contradict_its_places_is_left_out_alone():
    bodies = BODIES.copy()
    bodies[1] = bodies[1, [2, 1, 0, 3]]
    result = placed(named(bodies))
    assert LAYOUT.present(result.points).tolist() == [True, False, True]
    assert result.left_out[0].startswith("L3: the names of its corners do not fit")


@pytest.mark.parametrize(
    ("markings", "cause"),
    [
        (named(levels=LEVELS[::-1]), "L4 lies above L3"),
        (named(levels=("T1", "T2", "T3")), "none of the levels L2, L3, L4"),
        (named(BODIES[..., ::-1]), "lies across the image"),
        ([Marking(to_points(80 + 80j + 20 * 1j ** np.arange(4)), "L3")], "aslant"),
        (
            [Marking(own[[0, 1, 3, 2]], "L3", shape=Shape.POLYGON) for own in BODIES],
            "two vertebrae are labelled L3",
        ),
        ([Marking(to_points(to_complex(POINTS[:1]) + np.arange(4)), "L3")], "on one line"),
    ],
)
def test_two_readings_or_none_are_refused(markings, cause):
    with pytest.raises(InputError, match=cause):
        placed(markings)


@pytest.mark.parametrize(
    ("label", "name", "meaning"),
    [
        ("C3 top left", "", ("C3", "upper", "", False)),
        ("full", "T12BB", ("T12", "lower", "back", False)),
        ("spine", "T1TF", ("T1", "upper", "front", False)),
        ("Th 7", "superiorAnterior", ("T7", "upper", "front", False)),
        ("L1-L5", "l2_lp", ("L2", "lower", "back", False)),
        ("S1", "AS", ("S1", "upper", "front", False)),
        ("l3", "mid upper", ("L3", "upper", "middle", False)),
        ("C2 centroid", "", ("C2", "", "middle", True)),
        ("L4/5", "", ("L4", "", "", True)),
        ("Atlas", "", ("atlas", "", "", False)),
        ("point12", "", ("", "", "", False)),
    ],
)
def test_what_a_label_says(label, name, meaning):
    assert meaning_of(label, name, ("atlas", "L3")) == meaning
