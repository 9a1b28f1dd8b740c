import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.measures.spines import HEALTHY, LAYOUT, NORMAL, broken, cohort, normal_of, spine
from spec_tests.oracles import morphometry as oracle
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout, Vertebra
from spinefit.measures.heights import PATTERNS, height_losses, vertebra_heights
from spinefit.measures.morphometry import RULES, measure_spines, measure_vertebrae, normal_ratios
from spinefit.measures.normals import NHANES
from spinefit.measures.unknowns import quantile_of_known
from spinefit.phantom.body import body_outline

seeds = st.integers(0, 2**32 - 1)


def test_heights_and_ratios_by_hand():
    """MORPH-HEIGHTS, MORPH-RATIOS; and no grade without a model."""
    top, _, middle, *_ = measure_vertebrae(spine(HEALTHY), LAYOUT)
    assert middle.heights == pytest.approx((30, 28, 31))
    assert middle.ratios == pytest.approx((30 / 31, 28 / 31, 31 / 30.5))
    assert top.ratios[2] == pytest.approx(29 / 30)
    assert (middle.grade, middle.deformity) == (None, "")


@given(seeds, st.integers(0, 31), st.booleans())
def test_landmarks_lie_on_the_endplates_parabola_however_the_outline_runs(seed, start, backwards):
    """MORPH-ENDPLATE"""
    points = body_outline(35, HEALTHY[0], 32) + np.random.default_rng(seed).normal(size=(32, 2))
    fits = [np.polyfit(range(11), run, 2) for run in (points[:11], points[26:15:-1])]
    upper, lower = (np.array([np.polyval(fit, place) for place in (0, 5, 10)]) for fit in fits)
    outline = np.roll(range(32), start)[:: -1 if backwards else 1].tolist()
    layout = Layout((Vertebra("L1", tuple(outline), (0, 5, 10), (26, 21, 16)),))
    assert vertebra_heights(points, layout)[0] == pytest.approx(np.linalg.norm(upper - lower, axis=1))


@given(seeds, st.integers(2, 9))
def test_losses_equal_the_oracle(seed, count):
    """MORPH-RELATIVE, MORPH-SOUND, MORPH-EXPECTED, MORPH-LOSS"""
    rng = np.random.default_rng(seed)
    normal = rng.uniform(0.7, 1.3, (count, 3))
    heights = 30 * normal * rng.normal(1, 0.06, (count, 3)) * rng.choice([1, 1, 0.7], (count, 1))
    assert height_losses(heights, normal) == pytest.approx(np.array(oracle.height_losses(heights, normal)))


@given(seeds, st.floats(0, 1))
def test_the_quantile_is_numpys(seed, share):
    values = np.random.default_rng(seed).choice([np.nan, 1, 2, 3.5, 8], (4, 6))
    values[:, 2] = 5
    assert quantile_of_known(values, share, 1) == pytest.approx(np.nanquantile(values, share, 1))


@given(
    st.dictionaries(
        st.integers(0, 4),
        st.tuples(st.sampled_from(list(PATTERNS)), st.sampled_from([0.225, 0.32, 0.48])),
        max_size=3,
    ),
    st.floats(0.1, 10),
    st.floats(-3, 3),
    st.sampled_from([1, -1]),
)
def test_up_to_three_fractures_are_graded_in_any_pose(losses, scale, angle, facing):
    """MORPH-PATTERNS, MORPH-BANDS, MORPH-KIND: also where both neighbours are fractured."""
    points = Similarity(scale * np.exp(1j * angle), 5 + 9j)(broken(losses) * (facing, 1))
    for level, measured in enumerate(measure_vertebrae(points, LAYOUT, NORMAL)):
        kind, share = losses.get(level, ("none", 0))
        assert (measured.deformity, measured.grade) == (kind, [0, 0.225, 0.32, 0.48].index(share))
        assert measured.height_loss == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(("fractured", "labelled"), [(22, False), (45, True)])
def test_fractures_in_training_do_not_lower_what_is_normal(fractured, labelled):
    """MORPH-NORMAL, MORPH-UNFRACTURED"""
    heights, unfractured = cohort(0.03), np.ones((60, 5), bool)
    heights[:fractured, 1] *= 0.7
    unfractured[:fractured, 1] = False
    normal = normal_of(heights, unfractured if labelled else None)[1, :3]
    assert normal.mean() == pytest.approx(HEALTHY[1].mean() / HEALTHY.mean(), abs=0.012)


def test_what_is_missing_is_not_assessed():
    layout = scheme_layout("four-corner:L1-L2")
    whole = np.array([[0.0, 0], [30, 0], [0, 20], [30, 20], [0, 30], [30, 30], [0, 50], [30, 50]])
    normal = normal_ratios(whole[None], layout)
    wedged = np.array([[0.0, 6], [30, 0], [0, 20], [30, 20], *[[np.nan] * 2] * 4])
    alone, absent = measure_vertebrae(wedged, layout, normal)
    assert alone.ratios == pytest.approx((0.7, np.nan, np.nan), nan_ok=True)
    assert (alone.deformity, alone.grade, absent.grade) == ("wedge", 2, None)
    assert measure_vertebrae(np.zeros((8, 2)), layout, normal)[0].grade is None
    assert np.isnan(normal_ratios(whole[None], Layout.single_object(8))).all()


def test_flagged_outlines_do_not_make_sound_ones_look_crushed():
    normal = normal_ratios(spine(HEALTHY)[None], LAYOUT)
    points = spine(HEALTHY * [[1.4], [1.4], [1], [1], [1]])
    misled = measure_vertebrae(points, LAYOUT, normal)
    assert [each.deformity for each in misled[2:]] == ["crush"] * 3
    measured = measure_vertebrae(points, LAYOUT, normal, flagged=["T12", "L1"])
    assert [each.grade for each in measured[2:]] == [0] * 3
    assert measured[:2] == misled[:2]
    from_generator = measure_vertebrae(points, LAYOUT, normal, flagged=(name for name in ("T12", "L1")))
    assert [each.grade for each in from_generator[2:]] == [0] * 3


@pytest.mark.parametrize("rule", RULES)
def test_a_crush_between_flagged_neighbours_never_has_grade_0(rule):
    """MORPH-FLAGGED, MORPH-UNASSESSED"""
    flagged = ["T12", "L1", "L3", "L4"]
    crushed = measure_vertebrae(broken({2: ("crush", 0.45)}), LAYOUT, NORMAL, flagged=flagged, rule=rule)[2]
    assert (crushed.grade, crushed.deformity, crushed.unassessed) == (None, "", ("crush",))
    assert np.isnan(crushed.height_loss)


def test_a_wedge_between_flagged_neighbours_is_graded_by_its_own_shape():
    points = broken({2: ("wedge", 0.32)})
    assert measure_vertebrae(points, LAYOUT, NORMAL, flagged=["T12", "L1", "L3", "L4"])[2].grade == 2


@pytest.mark.parametrize(("loss", "grade"), [(0, 0), (0.32, None)])
def test_a_lone_vertebra_has_grade_0_unless_it_is_squat(loss, grade):
    """MORPH-UNASSESSED"""
    points = broken({2: ("crush", loss)})
    points[LAYOUT.indices([0, 1, 3, 4])] = np.nan
    assert measure_vertebrae(points, LAYOUT, NORMAL)[2].grade == grade


def test_many_images_at_once_give_what_each_gives_alone():
    points = np.array([broken({1: ("wedge", 0.3)}), broken({2: ("crush", 0.45)}), spine(HEALTHY)])
    flagged = np.array([[0, 0, 0, 0, 0], [1, 1, 0, 1, 1], [0, 0, 1, 0, 0]], bool)
    normals = NHANES.at(LAYOUT.names)
    for image, own, together in zip(
        points, flagged, measure_spines(points, LAYOUT, normals, flagged, "default"), strict=True
    ):
        alone = measure_vertebrae(image, LAYOUT, NHANES, flagged=np.array(LAYOUT.names)[own].tolist())
        assert [each.grade for each in together] == [each.grade for each in alone]
        assert [each.score for each in together] == pytest.approx([each.score for each in alone], nan_ok=True)


def test_lists_and_unsigned_points_are_measured_as_floats_are():
    points = (10 * broken({1: ("wedge", 0.3)}) + 500).round()
    expected = measure_vertebrae(points, LAYOUT, NORMAL)
    assert measure_vertebrae(points.astype(np.uint16), LAYOUT, NORMAL) == expected
    assert measure_vertebrae(points.tolist(), LAYOUT, NORMAL.tolist()) == expected


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"points": spine(HEALTHY).T}, r"shape \(160, 2\), not \(2, 160\)"),
        ({"points": spine(HEALTHY)[None]}, "shape"),
        ({"points": np.full((160, 2), np.inf)}, "infinite"),
        ({"points": "a.pts"}, "not of str"),
        ({"layout": "layout.toml"}, "layout must be of type Layout"),
        ({"normal": NORMAL[:3]}, r"normal must .* \(5, 6\)"),
        ({"normal": -NORMAL}, "positive"),
        ({"flagged": "L1"}, "flagged must list names"),
        ({"flagged": ["L9"]}, "flagged must list names"),
        ({"flagged": [True] * 5}, "flagged must list names"),
        ({"rule": "kanis"}, "one of default, genant, eastell, mccloskey"),
    ],
)
def test_wrong_arguments_are_named(wrong, message):
    with pytest.raises(InputError, match=message):
        measure_vertebrae(**{"points": spine(HEALTHY), "layout": LAYOUT, "normal": NORMAL} | wrong)
