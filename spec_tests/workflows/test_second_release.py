"""Studies that release 0.2.0 wrote must open, with every decision, in every later release.

second_release/ holds its output for phantoms, less the pictures. Never remake them.
- fits/: AB accepted baseline/a.png, and CD marked L2 of b.png as unreadable. Then year2/a.png was added, for
  which that release left AB's work behind in a.pts, and fitted the image again as baseline_a.pts.
- reviewed/: AB accepted a.png and graded its L2, and dragged one point of a mean shape on b.png.
"""

import shutil
from pathlib import Path

import pytest

from spec_tests.reviewing.sessions import reviewing
from spec_tests.workflows.outlining import rows_of
from spinefit import InputError, accept, fit, measure

MODEL = Path(__file__).parents[1] / "spine/format_1/default.npz"


@pytest.fixture(autouse=True, params=["whole", "without the hidden folder"])
def in_a_copy(request, tmp_path, monkeypatch):
    lost = None if request.param == "whole" else shutil.ignore_patterns(".spinefit")
    shutil.copytree(Path(__file__).with_name("second_release"), tmp_path, ignore=lost, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return request.param


def cells(table, *columns):
    return [[row[column] for column in columns] for row in rows_of(Path(table))]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_reading_a_study_changes_nothing_and_gives_its_tables():
    before, columns = contents("reviewed"), [*rows_of(Path("reviewed/results.csv"))[0]]
    measure("reviewed", "tables", pictures=False)
    assert cells("tables/results.csv", *columns) == cells("reviewed/results.csv", *columns)
    assert contents("reviewed") == before


def test_work_that_was_left_behind_is_found_again():
    decisions = ["accepted by AB"] * 3 + ["", "unreadable by CD", ""] + [""] * 3
    names = [name for name in ("baseline/a.png", "baseline/b.png", "year2/a.png") for _ in range(3)]
    expected = [[name, decision, "1.5"] for name, decision in zip(names, decisions, strict=True)]
    assert "did not keep" in " ".join(measure("fits", pictures=False).notes)
    assert cells("fits/results.csv", "image", "decisions", "spacing_mm") == expected
    assert Path("fits/study.toml").exists()

    refit = fit(MODEL, "images.csv", "fits", centres="clicks.csv", pictures=False)
    assert [path.name for path in refit.kept] == ["a.pts", "b.pts"]
    assert cells("fits/results.csv", "image", "decisions", "spacing_mm") == expected
    assert {normals for (normals,) in cells("fits/results.csv", "normals")} == {"model"}


def test_a_review_goes_on_with_its_spacing_grades_and_pins(in_a_copy):
    accept("reviewed/a.pts", levels=["L2"], grade=1, reader="CD")
    assert cells("reviewed/results.csv", "decisions")[1] == ["drawn by AB; grade 2 by AB; grade 1 by CD"]
    if in_a_copy == "whole":  # only its ledger had the pins
        with reviewing("baseline", "reviewed") as client:
            view = client.view(1)
        assert (view["spacingMm"], view["pinned"]) == (0.8, [True] + [False] * 17)
        assert not Path("reviewed/review.toml").exists()


def test_the_built_in_model_does_not_replace_one_that_was_not_kept():
    with pytest.raises(InputError, match="did not keep its model"):
        fit(None, "images.csv", "fits", pictures=False)


def test_the_methods_say_that_the_model_is_not_known():
    assert "fitted by a model whose fingerprint was not" in measure("fits", pictures=False).tables.methods
    assert "fitted by" not in measure("reviewed", pictures=False).tables.methods


def test_no_fit_replaces_a_drawing_that_was_only_begun():
    assert [path.name for path in fit(MODEL, "baseline", "reviewed", pictures=False).kept] == [
        "a.pts",
        "b.pts",
    ]
