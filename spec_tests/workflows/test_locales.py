"""Names with accents and other scripts, where the locale or the pipe has fewer letters."""

import os
import subprocess
import sys

import pytest

from spec_tests.workflows.outlining import rows_of
from spinefit.workflows.phantom_sets import write_phantom_set

NAME = "Zoë患者"


@pytest.fixture
def measure(tmp_path):
    manifest = write_phantom_set(tmp_path / "data.csv", [0], ("L1", "L2"), spacing_mm=1.6)
    for path in list(tmp_path.glob("*/patient000.*")):
        path.rename(path.with_stem(NAME))
    manifest.write_text(manifest.read_text(encoding="utf-8").replace("patient000", NAME), encoding="utf-8")

    def run(**settings):
        command = [sys.executable, "-m", "spinefit", "measure", manifest, "--out", NAME, "--jobs", "1"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True)

    return run


@pytest.mark.parametrize("settings", [{"LC_ALL": "C"}, {"PYTHONIOENCODING": "cp1252"}], ids=str)
def test_names_survive(settings, measure, tmp_path):
    answer = measure(**settings)
    assert answer.returncode == 0, answer.stderr
    assert {row["image"] for row in rows_of(tmp_path / NAME / "results.csv")} == {f"images/{NAME}.png"}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names do not depend on the locale")
def test_a_locale_that_cannot_spell_a_name_is_named_as_the_cause(measure):
    answer = measure(LC_ALL="C", PYTHONUTF8="0")
    assert answer.returncode == 2
    assert b"set PYTHONUTF8=1" in answer.stderr
