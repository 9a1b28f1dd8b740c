"""The whole-job functions refuse wrong arguments before any work, and load no more than they need."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import spinefit
from spinefit.errors import InputError

JOBS = [
    job
    for job in (getattr(spinefit, name) for name in spinefit.__all__)
    if inspect.isfunction(job)
    and job.__module__.startswith("spinefit.workflows")
    and job is not spinefit.verify
]


@pytest.mark.parametrize("job", JOBS)
def test_every_argument_of_the_wrong_type_is_named(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = inspect.signature(job).parameters
    required = {
        name: "left" for name, parameter in parameters.items() if parameter.default is parameter.empty
    }
    for name in parameters:
        with pytest.raises(InputError, match=f"^{name} must be"):
            job(**required | {name: object()})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"data": None}, "data must be a path, not None"),
        ({"out": "a\0b"}, "out must be a path"),
        ({"levels": "L1"}, r"levels must be a list \(each entry a string\) or None"),
        ({"levels": [1]}, "levels must be a list"),
        ({"options": {"spacing_mm": 1}}, "options must be of type ReadingOptions"),
        ({"jobs": 0}, "jobs must be 1 or more"),
        ({"seed": 0.5}, "seed must be a whole number"),
        ({"vary": {"n_trees": 3}}, "vary must be a dict"),
        ({"folds": 1}, "folds must be 2 or more"),
        ({"seed": np.int64(1), "levels": {"L1"}, "vary": {"n_trees": range(1, 3)}}, "no such file"),
    ],
)
def test_the_message_says_what_is_expected(wrong, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        spinefit.study("sweep", **{"data": tmp_path / "absent.csv", "out": tmp_path} | wrong)


def test_fit_does_not_load_the_conformance_suite():
    program = "import sys; from spinefit import fit; import spinefit.cli.fit; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "spinefit.workflows.fitting" in modules
    assert not [name for name in modules if name.startswith("spinefit.conformance")]


def test_models_and_options_refuse_wrong_arguments_too(tmp_path):
    for call in (
        lambda: spinefit.load_model(None),
        lambda: spinefit.save_model(tmp_path / "model.npz", "model"),
        lambda: spinefit.ReadingOptions(spacing_mm="1"),
    ):
        with pytest.raises(InputError, match="must be"):
            call()
