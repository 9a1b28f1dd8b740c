"""Whole reviews of still images, through the server."""

import errno
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import spinefit
from spec_tests.reviewing.sessions import (
    LAYOUT,
    draw,
    points_of,
    reviewing,
    slow_predictions,
    states_of,
    true_points,
)
from spec_tests.workflows.outlining import rows_of
from spinefit.errors import InputError
from spinefit.files.images.reading import encode_png
from spinefit.files.landmarks import pts
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.options import ReadingOptions
from spinefit.phantom.radiograph import LEVELS, make_radiograph, radiograph_layout
from spinefit.reviewing import stills
from spinefit.spine.confidence.causes import ADVICE
from spinefit.studies import identity
from tools.review_driver import RefusedError, review_command

TABLES = ("results.csv", "patients.csv", "joints.csv", "prevalence.csv")


def without_names(path):
    return [
        {key: cell for key, cell in row.items() if key not in ("image", "group")} for row in rows_of(path)
    ]


def test_from_nothing_to_a_model_and_the_tables_of_measure(study, tmp_path):
    out, options = tmp_path / "out", {"preset": "fast", "config": study / "tiny.toml"}
    with reviewing(study / "bare", out, **options) as client:
        client.ask("start", {"layout": "six-point:L1-L2"})
        for index in range(3):
            assert states_of(draw(client, index, true_points(study, index), reader="A")) == ["drawn"] * 2
        client.edit(0, "grade", level=1, amount=3, reader="=B")
        status = client.wait_until(
            lambda status: status["counts"] == {"checked": 3, "unchecked": 2} and status["tablesCurrent"]
        )
        assert (status["model"]["images"], status["model"]["nextAt"], status["efforts"]) == (3, 4, [12] * 3)
        assert len(rows_of(out / "results.csv")) == 10
        assert set(client.ask("overview")["order"][:2]) == {3, 4}
    assert (client.result.n_checked, client.result.model) == (3, out / "model.npz")
    np.testing.assert_allclose(read_pts(out / "patient001.pts"), true_points(study, 1), atol=1e-4)
    row = rows_of(out / "results.csv")[1]
    assert (row["grade"], row["reader_grade"], row["reader"], row["state"]) == ("0", "3", "'=B", "drawn")
    assert (out / "report.html").read_text(encoding="utf-8").count("<img") == 5
    spinefit.measure(out / "fits.csv", tmp_path / "measured", pictures=False)
    for table in TABLES:
        assert without_names(out / table) == without_names(tmp_path / "measured" / table)

    with reviewing(study / "bare", out, **options) as client:
        status = client.wait_until(lambda status: "unread" not in status["counts"])
        assert (status["counts"]["checked"], status["model"]["nextAt"], status["toPredict"]) == (3, 4, 0)


def test_a_model_gives_the_outlines_and_grades_of_fit(study, tmp_path):
    rows = [f"{study}/data/images/patient0{n}.png,{study}/data/centres/patient0{n}.pts" for n in (24, 25)]
    (data := tmp_path / "data.csv").write_text("\n".join(["image,centres", *rows, "absent.png,"]))
    spinefit.fit(study / "model.npz", data, tmp_path / "fits", pictures=False)
    with reviewing(data, tmp_path / "out", model=study / "model.npz") as client:
        assert client.view(0)["awaitsPrediction"]
        assert not client.edit(0, "predict")["awaitsPrediction"]
        status = client.wait_until(lambda status: status["counts"] == {"unchecked": 2, "problem": 1})
        assert status["model"]["nextAt"] is None
    assert "absent.png" in client.result.skipped[0]
    assert (tmp_path / "out/model.npz").read_bytes() == (study / "model.npz").read_bytes()
    for ours, fits in zip(
        *(rows_of(tmp_path / name / "results.csv") for name in ("out", "fits")), strict=True
    ):
        assert ours | {"search_ms": ""} == fits | {"search_ms": ""}


def test_the_folder_of_fit_is_reviewed_in_place_and_fit_keeps_the_corrections(study, tmp_path):
    fitting = spinefit.fit(study / "model.npz", study / "data/test.csv", tmp_path, pictures=False)
    untouched = (tmp_path / "patient025.pts").read_bytes()
    with reviewing(tmp_path, tmp_path) as client:
        np.testing.assert_allclose(points_of(client.view(0)), fitting.cases[0].points, atol=1e-3)
        client.edit(0, "move", level=0, at=[0, -1])
        with pytest.raises(InputError, match="another run is writing here"):
            spinefit.fit(study / "model.npz", study / "data/test.csv", tmp_path)
    assert (tmp_path / "patient025.pts").read_bytes() == untouched
    again = spinefit.fit(study / "model.npz", study / "data/test.csv", tmp_path, pictures=False)
    assert again.kept == (tmp_path / "patient024.pts",)
    assert [result.state for result in again.cases[0].results] == ["corrected", "predicted"]


def test_no_edit_is_lost_or_overwritten(study, tmp_path, monkeypatch):
    source = study / "data/points/patient024.pts"
    original, saved = source.read_bytes(), tmp_path / "patient024.pts"
    with reviewing(study / "data/test.csv", tmp_path, model=study / "model.npz") as client:
        first = client.view(0)
        second = client.edit(0, "move", level=0, at=[1, 0], id="a")
        np.testing.assert_allclose(read_pts(saved), points_of(second), atol=1e-3)
        # The page sends an edit again if the answer was lost, and a second tab may be behind.
        assert client.edit(0, "move", level=0, at=[1, 0], id="a", version=first["version"]) == second
        with pytest.raises(RefusedError, match=r"^409"):
            client.edit(0, "remove", id="b", version=first["version"])

        def full(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(pts, "write_text", full)
            for action in ("remove", "undo"):
                with pytest.raises(RefusedError, match=r"^507.*No space"):
                    client.edit(0, action)
        assert client.view(0) == second
        assert client.edit(0, "undo")["points"] == first["points"]
        assert client.edit(0, "redo") == second

        preview = client.ask("images/0/preview", {"action": "drag", "point": 0, "at": second["points"][3]})
        assert preview["vertebrae"][0]["heights"][0] < 0.1 < second["vertebrae"][0]["heights"][0]
        assert client.view(0) == second

        lines = saved.read_text().splitlines()
        saved.write_text("\n".join([*lines[:-2], "20 21", "}"]))
        with pytest.raises(RefusedError, match=r"^409"):
            client.edit(0, "remove", version=second["version"])
        assert client.view(0)["points"][-1] == [20, 21]
    assert source.read_bytes() == original
    assert len(rows_of(tmp_path / "results.csv")) == 8


def test_a_killed_server_keeps_its_edits_and_pins(study, tmp_path):
    arguments = study / "bare", "--out", tmp_path, "--layout", "six-point:L1-L2"
    with review_command(*arguments) as client:
        client.edit(0, "place", level=0, at=[40, 40])
        before = client.edit(0, "drag", point=2, at=[50, 30])
    with review_command(*arguments) as client:
        assert client.view(0) == before | {"canUndo": False}
        client.process.terminate()
        assert client.process.wait() == 0
        assert "0 of 5.\nThe others are still to be checked" in client.process.stdout.read()
    assert [row["flagged"] for row in rows_of(tmp_path / "results.csv")] == ["1"]


def test_the_tables_are_finished_although_the_background_process_is_ended_too(study, tmp_path):
    with review_command(study / "bare", "--out", tmp_path, "--layout", "six-point:L1-L2") as client:
        client.wait_until(lambda status: status["tablesCurrent"])
        children = psutil.Process(client.process.pid).children()
        (background,) = (each for each in children if "spawn_main" in " ".join(each.cmdline()))
        background.suspend()
        client.edit(0, "unreadable")
        client.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            client.process.wait(1)
        background.kill()
        assert client.process.wait() == 0
    assert [row["state"] for row in rows_of(tmp_path / "results.csv")] == ["unreadable"] * 2


def test_a_study_keeps_its_spacing_until_another_is_given(study, tmp_path):
    for given, used in (((0.5, 0.5), 0.5), (None, 0.5), (0.7, 0.7), (None, 0.7)):
        options = {"layout": "six-point:L1-L2", "options": ReadingOptions(spacing_mm=given)}
        with reviewing(study / "bare/patient000.png", tmp_path, **options) as client:
            assert client.view(0)["spacingMm"] == used


def test_another_images_outlines_are_neither_shown_nor_replaced(study, tmp_path):
    spinefit.fit(study / "model.npz", study / "data/test.csv", out := tmp_path / "out", pictures=False)
    before = (out / "patient024.pts").read_bytes()
    namesake = shutil.copy(study / "bare/patient000.png", tmp_path / "patient024.png")
    with reviewing(namesake, out) as client:
        assert states_of(client.view(4)) == ["absent"] * 2
        client.edit(4, "unreadable")
    assert len([*out.glob("*_patient024.pts")]) == 1
    assert (out / "patient024.pts").read_bytes() == before


def test_corrections_from_labelme_are_taken_over_but_never_rivalled(study, tmp_path):
    spinefit.fit(study / "model.npz", study / "data/test.csv", fits := tmp_path / "fits", labelme=True)
    document = json.loads((fits / "patient024.json").read_text())
    document["shapes"][0]["points"][0][1] -= 2
    (fits / "patient024.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="corrected in labelme"), reviewing(fits, fits):
        pass
    with reviewing(fits, tmp_path / "out") as client:
        assert states_of(client.view(0)) == ["corrected", "predicted"]


def test_a_flag_is_explained(study, tmp_path):
    with reviewing(study / "bare", tmp_path, model=study / "model.npz") as client:
        vertebra = client.edit(0, "place", level=0, at=[0, 0])["vertebrae"][0]
    assert vertebra["advice"].startswith(ADVICE[vertebra["flag"]][0])
    assert "press `C`" in vertebra["advice"]


def test_a_slow_prediction_holds_up_no_edit_and_replaces_none(study, tmp_path, monkeypatch):
    with (
        reviewing(study / "bare", tmp_path, model=study / "model.npz") as client,
        ThreadPoolExecutor(1) as tab,
        slow_predictions(monkeypatch) as has_begun,
    ):
        predicted = tab.submit(client.edit, 0, "predict")
        assert has_begun.wait(60)
        client.view(1)
        marked = client.edit(0, "unreadable")
        assert not predicted.done()
    assert predicted.result() == marked


def test_clicks_beside_an_image_place_mean_shapes(study, tmp_path):
    shutil.copy(study / "bare/patient000.png", tmp_path)
    clicks = read_pts(study / "data/centres/patient000.pts")
    pts.write_pts(tmp_path / "patient000.pts", clicks)
    with reviewing(tmp_path, tmp_path / "out", layout="six-point:L1-L2") as client:
        view = client.edit(0, "predict")
    assert [vertebra["rough"] for vertebra in view["vertebrae"]] == [True, True]
    np.testing.assert_allclose(LAYOUT.centres(points_of(view)), clicks, atol=0.1)


def test_what_would_go_wrong_is_refused_at_the_start(study, tmp_path):
    images = shutil.copytree(study / "bare", tmp_path / "images")
    shutil.copy(study / "data/points/patient000.pts", images)
    (tmp_path / "results.csv").write_text("mine")
    for out, options, cause in [
        (images, {"layout": "six-point:L1-L2"}, "would overwrite an input"),
        (tmp_path, {"layout": "six-point:L1-L2"}, "not written by spinefit"),
        (
            tmp_path / "new",
            {"layout": "four-corner:L1-L2", "model": study / "model.npz"},
            "different layouts",
        ),
        (tmp_path / "new", {"preset": "best"}, "no preset"),
    ]:
        with pytest.raises(InputError, match=cause), reviewing(images, out, **options):
            pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["images", "results.csv"]


def test_levels_are_added_to_a_study_that_keeps_its_work_its_model_and_its_data(study, tmp_path):
    data, model = study / "data/test.csv", study / "model.npz"
    with reviewing(data, tmp_path, model=model) as client:
        client.edit(0, "grade", level=1, amount=2, reader="A")
        before = client.view(0)
        with pytest.raises(RefusedError, match="different layouts"):
            client.ask("start", {"layout": "four-corner:L1-L2"})
        client.ask("start", {"layout": "six-point:T12-L2"})
        after = client.view(0)
    assert (after["points"][6:], after["pinned"][6:]) == (before["points"], before["pinned"])
    assert after["vertebrae"][2]["grades"] == [["A", 2]]
    with reviewing(data, tmp_path, model=model) as client:
        assert client.view(0)["points"] == after["points"]
    fitting = spinefit.fit(None, study / "bare/patient000.png", tmp_path, pictures=False)
    assert [result.level for result in fitting.cases[0].results] == ["L1", "L2"]
    assert [row["reader_grade"] for row in rows_of(tmp_path / "results.csv")[:2]] == ["", "2"]


@pytest.fixture
def hashed(monkeypatch):
    """The names of the images that the server itself has read for their fingerprints."""
    names, fingerprint = set(), identity.file_fingerprint
    monkeypatch.setattr(identity, "file_fingerprint", lambda path: names.add(path.name) or fingerprint(path))
    return names


def test_an_image_is_shown_before_the_others_are_read_and_none_is_read_again(study, tmp_path, hashed):
    for opened in ({"patient024.png", "patient026.png"}, set()):  # the first is read ahead
        hashed.clear()
        with reviewing(study / "data/test.csv", tmp_path) as client:
            assert states_of(client.view(2)) == ["drawn"] * 2
        assert client.result.n_checked == len(list(tmp_path.glob("*.pts"))) == 4
        assert hashed <= opened


def test_the_images_are_in_order_before_the_study_is_read(study, tmp_path, monkeypatch):
    spinefit.fit(study / "model.npz", study / "data/test.csv", tmp_path, pictures=False)
    spinefit.accept([tmp_path / "patient024.pts"], flagged=True)
    spinefit.accept([tmp_path / "patient027.pts"], levels=["L1"], flagged=True)
    monkeypatch.setattr(stills, "GUESSING_S", 60)
    monkeypatch.setattr(stills.Stills, "run_updates", lambda self: None)
    with reviewing(tmp_path, tmp_path) as client:
        order = client.ask("study")["overview"]["order"]
    assert (order[0], order[-1]) == (3, 0)


def test_the_image_on_show_is_predicted_with_the_options_that_fit_was_given(tmp_path, monkeypatch):
    film, out, clicks = (
        make_radiograph(1, facing="right", field=("T9", "S3")),
        tmp_path / "out",
        tmp_path / "clicks.csv",
    )
    (image := tmp_path / "film.png").write_bytes(encode_png(film.image))
    x, y = radiograph_layout().centres(film.points)[LEVELS.index("L2")]
    clicks.write_text(f"image,level,x,y\nfilm.png,L2,{x},{y}\n")
    spinefit.fit(None, image, out, centres=clicks, fill=True, facing="right", pictures=False)
    fitted = read_pts(out / "film.pts")
    (out / "film.pts").unlink()
    monkeypatch.setattr(stills.Stills, "run_updates", lambda self: None)
    with reviewing(out, out) as client:
        view = client.edit(0, "predict")
    assert states_of(view).count("predicted") > 1
    np.testing.assert_allclose(points_of(view), fitted, atol=0.01)
