from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.measures.spines import HEALTHY, LAYOUT, NORMAL, broken, cohort, normal_of, spine
from spec_tests.oracles import morphometry as oracle
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.measures.grades import genant_band
from spinefit.measures.heights import PATTERNS, height_losses
from spinefit.measures.morphometry import grade_heights, measure_vertebrae
from spinefit.measures.normals import NHANES, learn_normals, model_normals
from spinefit.phantom.body import body_layout

seeds = st.integers(0, 2**32 - 1)


def grades_of(heights, normals=NHANES, rule="default"):
    return grade_heights(heights, height_losses(heights, normals.heights), normals, rule).grades


def patient(seed, noise=0.05):
    return 30 * NHANES.heights * np.random.default_rng(seed).normal(1, noise, NHANES.heights.shape)


@given(seeds)
def test_each_rule_equals_its_oracle(seed):
    """MORPH-COLLAPSE, MORPH-LIMIT, MORPH-GRADE, MORPH-GENANT, MORPH-EASTELL, MORPH-MCCLOSKEY"""
    rng = np.random.default_rng(seed + 1)
    patterns = rng.choice([*PATTERNS.values(), (0, 0.5, 1)], 13)
    heights = patient(seed) * (
        1 - patterns * rng.choice([0, 0.3, 0.5], p=[0.4, 0.5, 0.1]) * rng.random((13, 1)) ** 2
    )
    normal, deviations = NHANES.heights, NHANES.deviations
    assert grades_of(heights).tolist() == oracle.default_grades(heights, normal, NHANES.spreads[0])
    assert grades_of(heights, rule="genant").tolist() == oracle.genant_grades(heights)
    assert grades_of(heights, rule="eastell").tolist() == oracle.eastell_grades(heights, normal, deviations)
    assert grades_of(heights, rule="mccloskey").tolist() == oracle.mccloskey_grades(
        heights, normal, deviations
    )


def test_a_loss_on_a_boundary_takes_the_higher_grade():
    """MORPH-BANDS"""
    losses = np.array([np.nan, -0.3, 0.199, 0.2, 0.249, 0.25, 0.399, 0.4])
    assert genant_band(losses).tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("middle", [1, np.nan])
@pytest.mark.parametrize("pattern", [*PATTERNS.values(), (1, 0, 0)])
def test_a_deeper_deformity_never_has_a_lower_grade(pattern, middle):
    heights = np.array([patient(seed) for seed in range(52)]) * (1, middle, 1)
    people, levels = np.arange(52), np.arange(52) % 13
    deepening = np.repeat(heights[None], 120, axis=0)
    deepening[:, people, levels] *= 1 - np.linspace(0, 0.6, 120)[:, None, None] * pattern
    assert (np.diff(grades_of(deepening)[:, people, levels], axis=0) >= 0).all()


@pytest.mark.parametrize("middle", [1, np.nan])
@pytest.mark.parametrize("kind", ["wedge", "crush"])
def test_a_loss_of_32_percent_is_found_through_noise_and_few_others_are_graded(kind, middle):
    heights = np.array([patient(seed, 0.04) for seed in range(520)]) * (1, middle, 1)
    fractured = np.arange(13) == np.arange(520)[:, None] % 13
    heights[fractured] *= 1 - 0.32 * np.array(PATTERNS[kind])
    called = grades_of(heights) > 0
    assert called[fractured].mean() > 0.99
    assert called[~fractured].mean() < 0.02


def test_a_borderline_wedge_counts_beside_a_moderate_fracture_and_where_normal_vertebrae_vary_little():
    """MORPH-LIMIT, MORPH-SPREAD"""
    borderline = {3: ("wedge", 0.14)}
    alone, beside = broken(borderline), broken(borderline | {0: ("crush", 0.32)})
    loose = normal_of(cohort(0.07, 200))
    assert loose[0, 3:] == pytest.approx(0.075, abs=0.015)
    found = [
        measure_vertebrae(points, LAYOUT, normal)[3]
        for points, normal in [(alone, NORMAL), (beside, NORMAL), (beside, loose)]
    ]
    assert [each.grade for each in found] == [0, 1, 0]
    assert [each.limit for each in found] == [0.13, 0.09, 2 * loose[0, 3]]
    assert found[0].score == pytest.approx(0.75 * 0.14, abs=0.005)


@pytest.mark.parametrize(
    ("kind", "middle", "grade"), [("biconcave", 1, 1), ("crush", np.nan, 1), ("crush", 1, 0)]
)
def test_a_borderline_loss_counts_only_where_normal_vertebrae_vary_little(kind, middle, grade):
    """MORPH-BORDERLINE"""
    heights = NHANES.heights * (1, middle, 1)
    heights[6] *= 1 - 0.17 * np.array(PATTERNS[kind])
    assert grades_of(heights)[6] == grade
    assert grades_of(heights, replace(NHANES, spreads=2 * NHANES.spreads))[6] == 0


def test_normals_are_matched_by_name_and_a_level_without_any_has_no_grade():
    layout = body_layout(["l2", "L3", "L4", "L5", "S1"], [32] * 5)
    points = spine(
        np.vstack([30 * NHANES.heights[-3:] * [[0.68, 0.84, 1], [1, 1, 1], [1, 1, 1]], HEALTHY[:2]])
    )
    assert [each.grade for each in measure_vertebrae(points, layout, NHANES)] == [2, 0, 0, None, None]
    assert None not in [each.grade for each in measure_vertebrae(points, layout, rule="genant")]


def test_the_normals_of_dense_outlines_serve_four_corners():
    points = broken({2: ("wedge", 0.32)})
    corners = np.concatenate([points[[*v.upper[::2], *v.lower[::2]]] for v in LAYOUT.vertebrae[1:]])
    measured = measure_vertebrae(
        corners, scheme_layout("four-corner:L1-L4"), model_normals(LAYOUT.names, NORMAL)
    )
    assert [each.grade for each in measured] == [0, 2, 0, 0]
    assert measured[0].unassessed == ("biconcavity",)


def test_deviations_are_those_of_the_ratios():
    """MORPH-DEVIATION: a ratio of two heights that each vary by 3% varies by 3% times the root of 2."""
    normals = learn_normals(np.array([spine(own) for own in cohort(0.03, 400)]), LAYOUT)
    assert normals.deviations[1:-1, :4] == pytest.approx(np.full((3, 4), 0.03 * np.sqrt(2)), rel=0.2)


@pytest.mark.parametrize("posterior", [30, 25, 35, 27.5, 3.3])
def test_a_ratio_on_a_boundary_takes_the_higher_grade_whatever_its_rounding(posterior):
    anterior = (posterior * np.array([0.8, 0.75, 0.6])).round(6)
    assert genant_band(1 - anterior / posterior).tolist() == [1, 2, 3]
