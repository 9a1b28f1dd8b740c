"""No branch, input or preset of the specified code goes untested by the golden cases."""

import re
import subprocess
import sys
from functools import cache

import pytest

from spec_tests.conformance.adapters import ROOT
from spinefit.conformance.areas.spine import STAGE_SETTINGS
from spinefit.conformance.cases import read_cases
from spinefit.conformance.registry import OPERATIONS
from tools.golden import inputs
from tools.golden.presets import FEWER, real_settings

cases_of = cache(read_cases)
OPTIONAL = {
    "severe_fractures",
    "format_version",
    "chain",
}  # the first is false if absent; no rule reads the others


def run_python(*arguments):
    """In a new process, since the package must be imported with its conditions recorded."""
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


def test_every_branch_is_taken():
    result = run_python("-m", "tools.golden.branches")
    assert (result.stderr, result.returncode) == ("", 0)


def test_a_branch_is_missed_without_its_case():
    selection = "ops=['laxity'], skip=['laxity/first-frame-flagged']"
    result = run_python("-c", f"from tools.golden.branches import main; main({selection})")
    assert re.fullmatch(r"[^\n]* in laxity: `usable\[0\]` is True in every case\n", result.stderr)


@pytest.mark.parametrize("op", OPERATIONS)
def test_no_input_can_be_ignored(op):
    assert list(inputs.ignorable(op)) == []


def test_an_input_can_be_ignored_without_its_case(monkeypatch):
    monkeypatch.setattr(inputs, "read_cases", lambda op: [c for c in cases_of(op) if c.name != "long-reach"])
    assert set(inputs.ignorable("krige")) == {"reach could always be 5", "reach could always be 5.0"}


@pytest.mark.parametrize("name", real_settings())
def test_a_presets_settings_are_fitted_and_trained_with(name):
    settings = real_settings()[name]
    fewer = settings | {"stages": [stage | FEWER for stage in settings["stages"]]}
    fit, train = ("fit_model", "train_model") if "paper" in name else ("fit_posterior", "train_posterior")
    assert settings in [case.input["header"]["settings"] for case in cases_of(fit)]
    assert fewer in [case.input["training"]["settings"] for case in cases_of(train)]


@pytest.mark.parametrize("op", OPERATIONS)
def test_all_cases_of_an_operation_have_the_same_settings(op):
    """Our own code would fill in a missing one, where a port may refuse the case."""

    def names(value, name=""):
        if isinstance(value, list):
            return [each for item in value if isinstance(item, dict) for each in names(item, name)]
        if not isinstance(value, dict) or "$" in value:
            return []
        inner = [each for key, item in value.items() for each in names(item, key)]
        is_listed = name in ("", "stage", "stages", "settings", "header", "training")
        return inner + [(name, frozenset(value.keys() - OPTIONAL))] * is_listed

    found = {each for case in cases_of(op) for each in names(case.input)}
    assert len(found) == len(dict(found)), found


@pytest.mark.parametrize("op", ["shrink_factor", "fit_posterior", "train_levels", "train_posterior"])
def test_a_default_models_stages_have_what_the_text_lists(op):
    page = (ROOT / "docs/spec/model-file.md").read_text(encoding="utf-8")
    listed = re.findall(r"`(\w+)`", re.search(r"each of `stages` \|(.*?)\|", page)[1])
    given = cases_of(op)[0].input
    (stage,) = (given.get("header") or given["training"])["settings"]["stages"]
    assert stage.keys() >= {*STAGE_SETTINGS, *listed, "detail_radius"}
