from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge

from spec_tests.spine.sample_data import TINY, train, training
from spinefit.errors import InputError
from spinefit.spine import training as trainer
from spinefit.spine.confidence import holdout as holding_out
from spinefit.spine.confidence.calibration import (
    DISAGREEMENT,
    FIRST_VOTES,
    LAST_VOTES,
    N_QUALITY_FEATURES,
    UNCONFIRMED,
    HoldoutFit,
    Trial,
    calibrate,
    facing_margin,
    normalised_support,
    predict_error,
)

CASES = 400
VARYING = [LAST_VOTES, FIRST_VOTES, DISAGREEMENT]


def holdout(weights):
    """Features, and errors whose logarithms follow them. Half are sound, and the worst tenth stray."""
    rng = np.random.default_rng(0)
    quality = np.zeros((CASES, N_QUALITY_FEATURES))
    quality[:, VARYING], quality[:, UNCONFIRMED] = rng.normal((1, 2, -3), (0.5, 1, 2), (CASES, 3)), 1
    errors = np.exp(quality[:, VARYING] @ weights - 4 + 0.5 * rng.normal(size=CASES))
    stray = errors > np.quantile(errors, 0.9)
    sound = (np.arange(CASES) < CASES // 2) & ~stray
    parts = {Trial.SOUND: sound, Trial.STRAY: stray, Trial.SLIPPED: ~sound & ~stray}
    fits = [HoldoutFit(0, trial, None, None, quality[rows], errors[rows]) for trial, rows in parts.items()]
    fits.append(replace(fits[0], trial=Trial.MIRRORED))
    return quality, errors, errors > 3 * np.median(errors[sound]), calibrate(fits, False, False, 1.0)


def scaled(quality, among):
    return (quality - among.mean(axis=0)) / (among.std(axis=0) + 0.05)


@pytest.mark.parametrize("weights", [(1, 0.5, 0.3), (1, -0.5, 0.3)], ids=["all rise", "one falls"])
def test_the_regressions_are_scikit_learns_on_the_features_that_rise_with_error(weights):
    quality, errors, failed, calibration = holdout(weights)
    used, good = quality[:, VARYING][:, np.array(weights) > 0], ~failed
    logistic = LogisticRegression(C=1, tol=1e-10).fit(scaled(used, used), failed)
    risks = logistic.predict_proba(scaled(used, used))[:, 1]
    ridge = Ridge(alpha=1).fit(scaled(used[good], used[good]), np.log(errors[good]))
    usual = np.exp(ridge.predict(scaled(used, used[good])))
    usual *= np.mean(errors[good] / usual[good])
    near = failed & (errors <= np.quantile(errors, 0.9))
    expected = (1 - risks) * usual + risks * np.maximum(np.median(errors[near]), usual)
    predicted = [predict_error(calibration, own) for own in quality]
    # Ours shrinks the constant a little.
    assert_allclose(predicted, np.column_stack([risks, expected]), atol=1e-3)


def test_normalised_support_runs_from_a_stray_fit_to_a_usual_one():
    calibration = replace(holdout((1, 0.5, 0.3))[-1], usual_support=-1.0, stray_support=-3.0)
    fits = np.array([[0.5, 1.5, 9, 1, 0], [3, 3, 0, 1, 0]])
    assert [normalised_support(calibration, each) for each in (*fits, fits)] == pytest.approx([1, 0, 0.5])


def test_a_mirrored_search_must_win_by_more_than_noise_could():
    assert facing_margin(0.05, 0.01) == facing_margin(0.3, 0.25) == 0
    assert facing_margin(0.9, 0.05) == pytest.approx(0.3)
    assert facing_margin(0.4, 0.25) == pytest.approx(3 * 0.25 - 0.4)


def test_the_holdout_splits_no_patient_and_the_model_learns_from_all(monkeypatch):
    groups = list("abcabcddeeff")
    learn, try_on = Mock(wraps=trainer.learn), Mock(wraps=trainer.run_holdout)
    monkeypatch.setattr(trainer, "learn", learn)
    monkeypatch.setattr(trainer, "run_holdout", try_on)
    model = train(replace(training(), groups=groups), "default", TINY | {"find_spine": False})
    seen, final = (call.args[0].groups for call in learn.call_args_list)
    unseen = try_on.call_args.args[1].groups
    assert not set(seen) & set(unseen)
    assert sorted(seen + unseen) == sorted(final) == sorted(groups)
    assert (model.n_images, model.held_back.n_images) == (len(groups), len(unseen))
    assert model.held_back.fit_error < model.held_back.start_error


@pytest.mark.parametrize(("n_failing", "stops_short"), [(1, False), (3, True)])
def test_fits_stop_short_only_if_the_search_harms_most_vertebrae(n_failing, stops_short, monkeypatch):
    def failing(model, patients):
        fits = fit_patients(model, patients)
        return [replace(fit, points=fit.points + 20) if fit.row < n_failing else fit for fit in fits]

    fit_patients = holding_out._fit_patients
    monkeypatch.setattr(holding_out, "_fit_patients", failing)
    model = train(training(), "default", TINY | {"find_spine": False})
    assert model.held_back.n_images == 3 and model.held_back.fit_error > model.held_back.start_error
    assert (model.calibration.search_share < 1) == stops_short


def test_one_patient_is_refused_unless_nothing_is_held_back():
    alone = replace(training(), groups=["a"] * len(training()))
    with pytest.raises(InputError, match="calibrate = false"):
        train(alone, "default")
    assert train(alone, "default", TINY | {"calibrate": False, "find_spine": False}).held_back is None
