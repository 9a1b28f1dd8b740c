"""Folders that release 0.1.0 wrote must open, with their flags and corrections, in every later release.

first_release/ holds its output for phantoms. In fits/ and labelme/, a is sound, b and c are flagged, and a
reader has moved one point of c's L1. In track/, L5 is lost in frame 3, and a point of frame 1's L4 is moved.
Never remake them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from spec_tests.files.samples import save_pts
from spec_tests.workflows.outlining import rows_of, tiny_settings, write_six_point_set
from spinefit import InputError, accept, fit, measure, reconstruct, study, track, train
from spinefit.files.landmarks.layouts import read_layout
from spinefit.files.landmarks.outlines import read_outlines
from spinefit.files.landmarks.pts import read_pts
from spinefit.workflows import studying

MODEL = Path(__file__).parents[1] / "spine/format_1/default.npz"
SOUND, FLAGGED, CORRECTED = ("predicted", False), ("predicted", True), ("corrected", False)
AS_LEFT = [SOUND] * 3 + [FLAGGED] * 3 + [CORRECTED, FLAGGED, FLAGGED]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("first_release"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def measured(data, out="again"):
    return [result for case in measure(data, out, MODEL, pictures=False).cases for result in case.results]


def states(data, out="again"):
    return [(result.state, result.flagged) for result in measured(data, out)]


@pytest.mark.parametrize("folder", ["fits", "labelme"])
def test_fits_keep_their_flags_numbers_and_corrections(folder):
    stored, results = rows_of(Path(folder, "results.csv")), measured(f"{folder}/fits.csv")
    assert [(result.state, result.flagged) for result in results] == AS_LEFT
    for row, result in list(zip(stored, results, strict=True))[:6]:
        assert (result.flag_cause, result.outline_id) == (row["flag_cause"], row["outline_id"])
        assert result.expected_error == pytest.approx(float(row["expected_error"]), abs=1e-3)
        assert result.anterior_height == float(row["anterior_height"])


@pytest.mark.parametrize("folder", ["fits", "labelme"])
def test_they_outlast_new_runs_into_the_same_folder(folder):
    shutil.copy("images/a.png", "d.png")
    shutil.copy(f"{folder}/fits.csv", f"{folder}/first.csv")
    assert states(f"{folder}/fits.csv", folder) == AS_LEFT
    fit(MODEL, "d.png", folder, pictures=False)
    assert states(f"{folder}/first.csv") == AS_LEFT
    refit = fit(MODEL, "images", folder, centres="clicks.csv", pictures=False)
    assert [path.stem for path in refit.kept] == ["c"]
    assert [(result.state, result.flagged) for result in refit.cases[2].results] == AS_LEFT[6:]


def test_fewer_decimals_or_lost_hidden_files_change_nothing():
    for path in Path("fits").glob("*.pts"):
        save_pts(path, read_pts(path).round(1))
    assert states("fits/fits.csv") == AS_LEFT
    for path in Path("fits").glob(".spinefit.*"):
        path.unlink()
    Path("fits/fits.csv").rename("fits/renamed.csv")
    assert states("fits/renamed.csv") == AS_LEFT


def test_without_their_results_they_are_all_flagged():
    Path("fits/results.csv").unlink()
    assert states("fits/fits.csv") == [FLAGGED] * 9
    with pytest.raises(InputError, match="no one has checked them: 9"):
        train("fits/fits.csv", "model.npz")


def test_they_can_be_accepted_and_then_carry_their_record():
    before = [result.outline_id for result in measured("labelme/fits.csv")]
    assert accept("labelme").n_changed == 3
    assert states("labelme/fits.csv") == [("accepted", False)] * 3 + AS_LEFT[3:]
    assert [result.outline_id for result in measured("labelme/fits.csv")] == before
    assert "spinefit" in json.loads(Path("labelme/a.json").read_text())


def test_a_correction_never_passes_to_a_namesake():
    shutil.copy("images/a.png", "c.png")
    Path("fits/.spinefit.images").unlink()  # as an interrupted run left it
    (namesake,) = fit(MODEL, "c.png", "fits").cases
    assert {result.state for result in namesake.results} == {"predicted"}
    assert states("fits")[:9] == AS_LEFT


def test_a_correction_that_labelme_saved_beside_the_image_is_named():
    shutil.copy("labelme/c.json", "images/b.json")
    assert "b.json, which are not listed" in " ".join(
        measure("labelme/fits.csv", "again", pictures=False).notes
    )


def test_a_track_keeps_its_flags_and_corrections_and_can_be_run_again():
    def frame(number):
        records = read_outlines(
            Path(f"track/{number}.pts"), layout=read_layout(Path("drawn/layout.toml"))
        ).records
        return [(record.state, record.open_flag) for record in records.values()]

    assert frame(3) == [("predicted", ""), ("predicted", "lost")]
    assert "L5 is hidden in 1 of 4 frames" in " ".join(reconstruct("track", "spine.glb").notes)
    lines, edited = Path("track/motion.csv").read_text().splitlines(), read_pts(Path("track/1.pts"))
    Path("track/motion.csv").write_text("".join(f"{line},n{number}\n" for number, line in enumerate(lines)))
    for _ in range(2):
        assert frame(1) == [("corrected", ""), ("predicted", "")]
        track("clip", "drawn", "track", layout="drawn/layout.toml", pictures=False)
    assert np.array_equal(read_pts(Path("track/1.pts")), edited)
    assert [row["n0"] for row in rows_of(Path("track/motion.csv"))] == ["n1", "n2", "n3", "n4"]


def test_a_study_can_be_run_again(monkeypatch):
    monkeypatch.setattr(studying, "choose_settings", tiny_settings)
    earlier = Path("study/errors.csv").read_bytes().replace(b"normal", b"deformed")
    Path("study/errors.csv").write_bytes(earlier)
    study("crossval", write_six_point_set(Path("data")) / "train.csv", "study", first_fold_only=True)
    assert len(rows_of(Path("study/errors.csv"))) == 4
    assert Path("study/errors.earlier-1.csv").read_bytes() == earlier
