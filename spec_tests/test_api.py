import ast
import doctest
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import spinefit
from spinefit.cli.main import app


def test_every_command_is_a_function():
    commands = set(typer.main.get_command(app).commands) - {"adapter", "import", "challenge"}
    commands |= {"import_annotations", "make_challenge", "score_challenge"}
    assert {getattr(spinefit, name).__name__ for name in commands} == commands <= set(dir(spinefit))
    with pytest.raises(AttributeError, match="attribute trian"):
        spinefit.trian  # noqa: B018


@pytest.mark.parametrize("name", ["Examples", "Layout", "train_model", "fit_image", "refit_vertebra"])
def test_the_array_apis_docstrings_have_examples_that_run(name):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder(recurse=False).find(getattr(spinefit, name), globs={}):
        runner.run(example)
    failed, tried = runner.summarize()
    assert failed == 0 < tried


def test_type_checkers_see_the_names_that_programs_get():
    stub = ast.parse(Path(spinefit.__file__).with_suffix(".pyi").read_text())
    imports = [line for line in stub.body if isinstance(line, ast.ImportFrom)]
    assert {line.names[0].asname: f"spinefit.{line.module}" for line in imports} == {
        name: getattr(spinefit, name).__module__ for name in spinefit.__all__
    }


@pytest.mark.parametrize(("words", "status"), [("--help", 0), ("train --help", 0), ("train", 2)])
def test_help_and_usage_import_nothing_heavy(words, status):
    command = [sys.executable, "-X", "importtime", "-m", "spinefit", *words.split()]
    answer = subprocess.run(command, capture_output=True, text=True)
    assert answer.returncode == status
    assert "Usage: spinefit" in answer.stdout + answer.stderr
    imported = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "PIL", "rich", "matplotlib"}
