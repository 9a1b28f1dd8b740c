import shutil
from dataclasses import replace

import numpy as np
import pytest

from spec_tests.workflows.outlining import rows_of, tiny_settings, write_six_point_set
from spinefit.spine.presets import paper
from spinefit.workflows import studying
from spinefit.workflows.experiments import variants_of
from spinefit.workflows.studying import study


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_six_point_set(tmp_path_factory.mktemp("data")) / "train.csv"


@pytest.fixture(autouse=True)
def trainings(monkeypatch):
    """The patients and the seed of each training. Figures are off, for speed."""
    real, calls = studying.train_model, []

    def recording(examples, settings, seed, **rest):
        calls.append((set(examples.groups), seed))
        return real(examples, settings, seed=seed, **rest)

    monkeypatch.setattr(studying, "choose_settings", tiny_settings)
    monkeypatch.setattr(studying, "train_model", recording)
    monkeypatch.setattr(studying, "find_spec", lambda name: None)
    return calls


def test_each_image_is_scored_once_a_repeat_by_a_model_that_never_saw_it(data, tmp_path, trainings):
    """SCORE-UNSEEN, SCORE-REPEATS, SCORE-REPEAT-SEEDS"""
    result = study("crossval", data, tmp_path, levels=["L2"], folds=2, repeats=2, seed=5)
    rows = rows_of(tmp_path / "errors.csv")
    assert len({(row["repeat"], row["image"]) for row in rows}) == len(rows) == 16
    for row in rows:
        patients, seed = trainings[2 * int(row["repeat"]) + int(row["fold"])]
        assert seed == 5 + int(row["repeat"])
        assert len(patients) == 4
        assert not any(patient in row["image"] for patient in patients)
    means = [np.mean([float(row["error"]) for row in rows if row["repeat"] == repeat]) for repeat in "01"]
    overall = rows_of(tmp_path / "summary.csv")[0]
    assert [float(overall["mean"]), float(overall["mean_sd"])] == pytest.approx(
        [np.mean(means), np.std(means, ddof=1)], abs=1e-5
    )
    assert result.figure is None


def test_an_interrupted_study_resumes_but_never_from_other_data(data, tmp_path, trainings):
    def interrupt(label, done, total):
        if label == "Runs" and done:
            raise KeyboardInterrupt

    data = shutil.copytree(data.parent, tmp_path / "data") / data.name
    given = {"levels": ["L2"], "folds": 2}
    with pytest.raises(KeyboardInterrupt):
        study("crossval", data, tmp_path / "a", progress=interrupt, **given)
    assert study("crossval", data, tmp_path / "a", **given).n_resumed == 1
    assert len(trainings) == 2
    study("crossval", data, tmp_path / "b", **given)
    assert rows_of(tmp_path / "a" / "errors.csv") == rows_of(tmp_path / "b" / "errors.csv")
    shutil.copy(data.parent / "images" / "patient001.png", data.parent / "images" / "patient000.png")
    assert study("crossval", data, tmp_path / "a", first_fold_only=True, **given).n_resumed == 0


@pytest.mark.parametrize(
    ("experiment", "n_variants", "n_models", "vary", "name"),
    [
        ("votes", 6, 2, {"n_min": [5], "voting": ["unit"]}, "n_min=5 voting=unit"),
        ("constraint", 2, 1, {"shape_constraint": [False]}, "shape_constraint=false"),
    ],
)
def test_a_shared_model_scores_as_its_own_would(
    data, tmp_path, trainings, experiment, n_variants, n_models, vary, name
):
    given = {"levels": ["L2"], "first_fold_only": True}
    shared = study(experiment, data, tmp_path / "a", **given).evaluations
    assert (len(shared), len(trainings)) == (n_variants, n_models)
    assert len({repeats[0].overall.mean for repeats in shared.values()}) == n_variants
    own = study("sweep", data, tmp_path / "b", vary=vary, **given).evaluations
    assert own[name][0].overall == shared[name][0].overall


def test_a_sweep_changes_only_its_stage_and_runs_none_after_it():
    base = paper(30)
    assert len(variants_of("sweep", base)) == 9
    (variant,) = variants_of("sweep", base, {"w_patch": [12], "neighbours": [2]}, stage=1)
    changed = variant.apply(base)
    assert (changed.stages, changed.neighbours) == ((replace(base.stages[0], w_patch=12),), 2)
    (variant,) = variants_of("sweep", base, {"w_patch": [12]})
    assert variant.apply(base).stages == (base.stages[0], replace(base.stages[1], w_patch=12))


def test_a_sweeps_figure_has_a_line_for_each_other_setting(data, tmp_path, monkeypatch):
    from spinefit.report import figures

    real, drawn = figures.draw_sweep, []
    monkeypatch.setattr(studying, "find_spec", bool)
    monkeypatch.setattr(figures, "draw_sweep", lambda *given: drawn.extend(given) or real(*given))
    vary = {"step": [1, 2, 3], "shape_constraint": [True, False]}
    result = study("sweep", data, tmp_path, levels=["L2"], vary=vary, first_fold_only=True)
    setting, values, lines, _ = drawn
    assert (setting, values, len(lines)) == ("step", ["1", "2", "3"], 2)
    scored = result.evaluations["step=3 shape_constraint=false"][0]
    assert lines["shape_constraint=false"][0, 2] == scored.overall.percent_area_under_cdf
    assert result.figure.read_bytes().startswith(b"\x89PNG")
