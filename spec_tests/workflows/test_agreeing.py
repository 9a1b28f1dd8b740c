import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from spec_tests.workflows.cohorts import LAYOUT, outlines, varied_heights, write_study
from spec_tests.workflows.outlining import rows_of, run, tiny_settings, write_six_point_set
from spinefit import InputError, agree
from spinefit.files.landmarks.layouts import scheme_layout, write_layout
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.points import NO_GEOMETRY
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.measures.agreement import compare_measures
from spinefit.scores.outlines import case_errors
from spinefit.workflows import agreeing, training

HEIGHTS = varied_heights(0, 12, 0.01)
OTHER_HEIGHTS = HEIGHTS + np.random.default_rng(1).normal(0.5, 0.2, HEIGHTS.shape)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_figure(monkeypatch):
    monkeypatch.setattr(agreeing, "find_spec", lambda name: None)


def reading(folder, heights=HEIGHTS, cells=(), columns="group"):
    return write_study(folder, [(outlines(own), f"id{n}", *cells) for n, own in enumerate(heights)], columns)


def test_two_readers_in_another_order_and_under_other_file_names(capsys):
    first = reading("a", cells=[0.8], columns="group,spacing_mm")
    rows = [(outlines(own), f"ID{n}", 0.8) for n, own in enumerate(OTHER_HEIGHTS)]
    second = write_study("b", [*rows[::-1], (outlines(), "another", 0.8)], "group,spacing_mm")
    assert run("agree", first, second, "--out", "out", "--json", "--span", "L1-L4") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["images"], found["point_error"]["unit"], found["point_error"]["cases"]) == (12, "mm", 48)
    errors, _ = case_errors(*([*map(outlines, own)] for own in (OTHER_HEIGHTS, HEIGHTS)), LAYOUT, [0.8] * 12)
    assert found["point_error"]["mean"] == pytest.approx(errors.mean(), abs=0.001)
    expected = compare_measures(0.8 * HEIGHTS[..., 0], 0.8 * OTHER_HEIGHTS[..., 0], np.arange(12)[:, None])
    anterior = found["measures"]["anterior_height"]
    assert anterior["icc"] == pytest.approx(vars(expected.icc), abs=0.001)
    assert (anterior["bias"]["value"], anterior["sd"]) == pytest.approx(
        (expected.bias.value, expected.sd), abs=0.001
    )
    assert anterior["by_level"]["L2"]["pairs"] == found["measures"]["cobb_deg L1-L4"]["pairs"] == 12
    assert found["grades"]["grades"]["kappas"]["grade 1 and up"]["value"] is None
    assert any("lacks: 1" in note for note in found["notes"])
    row = rows_of(Path("out/agreement.csv"))[0]
    assert (row["measure"], row["level"], row["unit"]) == ("anterior_height", "all", "mm")
    numbers = [float(row[column]) for column in ("icc", "bias", "lower_limit", "upper_limit", "within_sd")]
    assert numbers == pytest.approx(
        [
            expected.icc.value,
            expected.bias.value,
            expected.lower_limit,
            expected.upper_limit,
            expected.within_sd,
        ],
        abs=0.001,
    )
    assert Image.open("out/agreement.png").width > 1000


def test_kappa_of_grades_and_of_a_readers_statuses(no_figure):
    wedge, whole = outlines(L2=("wedge", 0.32)), outlines()
    first = write_study("a", [(wedge, "grade2"), (wedge, "normal"), (whole, "deformed")], "status_L2")
    second = write_study("b", [(wedge, "grade1"), (whole, "normal"), (whole, "")], "status_L2")
    result = agree(first, second, "out")
    assert result.grades["grades"].counts == ((10, 0, 0, 0), (0, 0, 0, 0), (1, 0, 1, 0), (0, 0, 0, 0))
    assert [
        (row["comparison"], row["pairs"], row["kappa"]) for row in rows_of(Path("out/kappa.csv"))[1::4]
    ] == [
        ("grades", "12", "0.625"),
        ("statuses of A, grades of B", "3", "1"),
        ("statuses", "2", "0"),
        ("patients", "3", "0.4"),
    ]
    assert [(row["grade_a"], row["grade_b"]) for row in rows_of(Path("out/pairs.csv"))[1::4]] == [
        ("2", "2"),
        ("2", "0"),
        ("0", "0"),
    ]
    assert result.figure is None
    assert any('"plot" extra' in note for note in result.notes)


def test_flagged_vertebrae_count_unless_they_are_skipped_and_a_bad_row_is_named(no_figure):
    first, second = reading("a"), reading("b")
    records = dict.fromkeys(LAYOUT.names, VertebraRecord()) | {
        "L2": VertebraRecord(State.PREDICTED, "doubtful")
    }
    write_outlines(
        Path("b/p0.pts"), Outlines(outlines(HEIGHTS[0], L2=("wedge", 0.3)), records), LAYOUT, NO_GEOMETRY
    )
    Path("b/p1.pts").write_text("?")
    every, trusted = (agree(first, second, "out", skip_flagged=skip) for skip in (False, True))
    assert (every.n_images, every.n_flagged, len(every.skipped)) == (11, 1, 1)
    assert [each.measures["angle_deg"]["all"].pairs for each in (every, trusted)] == [33, 31]
    assert [each.measures["anterior_height"]["all"].sd > 0 for each in (every, trusted)] == [True, False]


def test_landmarks_that_are_no_spine_have_only_a_point_error(capsys):
    for folder, shift in (("a", 0), ("b", (3, 4))):
        write_study(folder, [(outlines() + shift, "a")])
        Path(folder, "layout.toml").unlink()
    assert run("agree", "a/data.csv", "b/data.csv", "--out", "out") == 0
    assert re.search(r"all +24 +5\.000", capsys.readouterr().out)


def test_readings_that_cannot_be_compared_are_refused_with_their_rows():
    def refused(second, message):
        with pytest.raises(InputError, match=message):
            agree(first, second, "out")
        assert not Path("out").exists()

    first = reading("a", cells=[1], columns="group,spacing_mm")
    refused(reading("px"), r"a.data.csv, row 2 is in mm, but px.data.csv, row 2 is in pixels")
    refused(
        reading("fine", cells=[0.5], columns="group,spacing_mm"),
        "row 2 show one image, but with pixels of 1 mm and of 0.5",
    )
    refused(write_study("others", [(outlines(), "stranger")]), "no annotated image in common")
    twice = reading("twice")
    twice.write_text(twice.read_text() + "p0.pts,id0\n")
    refused(twice, "row 2 and .*row 14 list the same image")
    write_layout(Path("px/layout.toml"), scheme_layout("six-point:T12-L3"))
    refused("px/data.csv", "not the layout of the first reading")


def test_the_manuals_examples_run_and_it_names_every_column(monkeypatch):
    monkeypatch.setattr(training, "choose_settings", tiny_settings)
    write_six_point_set(Path("data"))
    train = Path("data/train.csv")  # normals need ten images
    train.write_text(train.read_text() + Path("data/test.csv").read_text().partition("\n")[2])
    page = (Path(__file__).parents[2] / "docs" / "measuring.md").read_text(encoding="utf-8")
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        assert run(*shlex.split(line)[1:]) == 0, line
    for name in ("results.csv", "patients.csv", "joints.csv"):
        assert set(rows_of(Path("by-model", name))[0]) <= set(re.findall(r"`(\w+)`", page))
    assert "statuses" not in [row["comparison"] for row in rows_of(Path("agreement/kappa.csv"))]


@pytest.mark.parametrize("spellings", [("25-Nov-19", "4/5/2021 9:30"), ("25.11.2019", "20210405")])
def test_rows_pair_by_their_visits_and_ids_in_any_spelling(spellings, capsys, no_figure):
    def visits(folder, group, cells, order):
        rows = [(outlines(HEIGHTS[n]), group, cells[n]) for n in order]
        return write_study(folder, rows, "group,visit")

    first = visits("a", "00417", ("2019-11-25", "2021-04-05", "11/25/2022"), (0, 1, 2))
    assert run("agree", first, visits("b", "417", spellings, (1, 0)), "--out", "out", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["images"], found["point_error"]["mean"]) == (2, 0)
