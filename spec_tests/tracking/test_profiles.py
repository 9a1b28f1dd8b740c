import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.oracles import tracking as oracle
from spinefit.arrays import to_complex, to_points
from spinefit.geometry.similarity import fit_similarities
from spinefit.phantom.body import body_outline
from spinefit.tracking.models import build_vertebra_model, limit_outlines
from spinefit.tracking.outlines import outward_normals
from spinefit.tracking.profiles import (
    best_displacements,
    build_profile_model,
    mahalanobis_costs,
    sample_derivatives,
)
from spinefit.tracking.windows import Window

generators = st.integers(0, 2**32).map(np.random.default_rng)
BODY = to_complex(body_outline(60, (50, 46, 52), 24))


@given(generators, st.integers(1, 5), st.integers(1, 3), st.integers(0, 3))
def test_the_profile_model_is_equations_3_and_4(rng, samples, n_own, n_others):
    own, others = rng.normal(size=(samples, 3, 4)), list(rng.normal(size=(n_others, 2, 3, 4)))
    model = build_profile_model(own, n_own, others)
    mean, covariance = oracle.profile_model(own, n_own, others)
    assert model.mean == pytest.approx(mean)
    assert model.covariance == pytest.approx(covariance)
    assert np.linalg.eigvalsh(model.covariance).min() > 0


@given(generators, st.floats(1e-3, 1e3))
def test_costs_are_equation_5_at_any_contrast(rng, contrast):
    model, search = build_profile_model(rng.normal(size=(6, 2, 4)), 1), rng.normal(size=(1, 2, 10))
    search[0, 0, :5] = 0
    expected = [oracle.mahalanobis_costs(model.mean[j], model.covariance[j], search[0, j]) for j in range(2)]
    assert mahalanobis_costs(model, contrast * search)[0] == pytest.approx(np.array(expected))


@given(st.lists(st.integers(0, 2), min_size=7, max_size=7))
def test_ties_go_to_the_nearer_then_the_inner_displacement(costs):
    assert best_displacements(np.array(costs, float)) == oracle.best_displacement(costs)


@pytest.mark.parametrize("direction", [1, -1])
def test_profiles_run_outwards_whichever_way_the_outline_runs(direction):
    y, x = np.mgrid[:100, :100]
    circle = 50 + 50j + 30 * np.exp(direction * 2j * np.pi * np.arange(12) / 12)
    derivatives = sample_derivatives([Window(np.hypot(x - 50, y - 50))], circle[None], step=2.0, reach=1)
    assert derivatives.shape == (1, 12, 14)
    assert derivatives == pytest.approx(2, abs=0.05)


@given(generators, st.floats(0, 20))
def test_limited_outlines_are_within_the_limits_and_stay_there(rng, noise):
    model = build_vertebra_model(BODY, BODY[None])
    limited = limit_outlines(model, 2j * (BODY + noise * to_complex(rng.normal(size=(24, 2)))) + 7)
    factor, shift = fit_similarities(BODY, limited)
    assert (
        np.abs(model.project(to_points((limited - shift) / factor))) < 3.001 * np.sqrt(model.variances)
    ).all()
    assert limit_outlines(model, limited) == pytest.approx(limited)


def test_one_annotation_leaves_room_for_a_smooth_change_but_not_a_spike():
    model, normals = build_vertebra_model(BODY, BODY[None]), outward_normals(BODY)
    smooth = BODY + 0.7 * np.sin(6 * np.pi * np.arange(24) / 24) * normals
    assert np.abs(limit_outlines(model, smooth) - smooth).max() < 0.2
    assert abs(limit_outlines(model, BODY + 40 * (np.arange(24) == 4) * normals)[4] - BODY[4]) < 15


def test_a_patient_who_faces_the_other_way_adds_no_variance():
    alone = build_vertebra_model(BODY, BODY[None])
    assert build_vertebra_model(BODY, np.array([BODY, -BODY.conj()])).variances == pytest.approx(
        alone.variances
    )
