"""An outline's history survives what people do with files, and no command replaces their work."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from spec_tests.files.samples import SECRET, save_dicom, save_pts
from spec_tests.workflows.outlining import rows_of
from spinefit import InputError, accept, check, evaluate, export, fit, measure, reconstruct, track, train
from spinefit.files.landmarks.layouts import read_layout
from spinefit.files.landmarks.outlines import read_outlines
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.outputs.ledger import entry_path
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.workflows import predicting, track_outputs, training
from spinefit.workflows.comparing import write_phantom_clip

SOUND, FLAGGED = ("predicted", ""), ("predicted", "doubtful")
AS_FITTED = [FLAGGED, SOUND] * 4

pytestmark = pytest.mark.usefixtures("in_a_tiny_study")


@pytest.fixture(scope="module")
def tiny_study(tiny_study, tmp_path_factory):
    """With a clip, and in out/ the fits of four images, whose L1 is always flagged."""
    folder = shutil.copytree(tiny_study, tmp_path_factory.mktemp("fitted"), dirs_exist_ok=True)
    real = predicting.fit_image

    def flagging(*arguments, **keywords):
        found = real(*arguments, **keywords)
        return replace(
            found, levels=tuple(replace(f, cause="doubtful" * (f.name == "L1")) for f in found.levels)
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(predicting, "fit_image", flagging)
        fit(folder / "model.npz", folder / "data/test.csv", folder / "out", pictures=False)
        write_phantom_clip(folder / "clip", make_fluoroscopy(0, 3, levels=("L4", "L5")))
        yield folder


def states(data):
    cases = measure(data, "again", "model.npz", pictures=False).cases
    return [(result.state, result.flag_cause) for case in cases for result in case.results]


def move(path, point, by=3):
    """As a program would that knows nothing of the record."""
    points = read_pts(Path(path))
    points[point, 1] += by
    save_pts(Path(path), points)


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".spinefit" not in path.parts)
    return {path: path.read_bytes() for path in files}


def add_column(path):
    lines = Path(path).read_text().splitlines()
    Path(path).write_text("".join(f"{line},n{number}\n" for number, line in enumerate(lines)))


def run_track(out="track", **options):
    return track("clip/frames", "clip/annotations", out, pictures=False, **options)


def test_flags_survive_renamed_and_deleted_tables():
    Path("out/fits.csv").rename("out/mine.csv")
    Path("out/results.csv").unlink()
    shutil.rmtree("out/.spinefit")
    assert states("out/mine.csv") == AS_FITTED


@pytest.mark.parametrize("decimals", [2, 0])
def test_flags_survive_a_program_that_saves_fewer_decimals(decimals):
    for path in Path("out").glob("*.pts"):
        save_pts(path, read_pts(path).round(decimals))
    assert states("out/fits.csv") == AS_FITTED


def test_flags_survive_a_copy_beside_the_image():
    for path in Path("out").glob("*.pts"):
        shutil.copy(path, "data/images")
    assert states("data/images") == AS_FITTED


def test_after_a_second_batch_one_moved_point_clears_one_flag():
    shutil.copy("out/fits.csv", "out/first.csv")
    fit("model.npz", "data/train.csv", "out", pictures=False)
    move("out/patient024.pts", 0)
    move("out/patient025.pts", 6)
    assert states("out/first.csv") == [("corrected", ""), SOUND, FLAGGED, ("corrected", ""), *AS_FITTED[4:]]


def test_a_corrected_crush_beside_only_flagged_outlines_is_never_grade_0():
    points = read_pts(Path("out/patient024.pts"))
    points[6:9] += 0.45 * (points[9:12] - points[6:9])
    save_pts(Path("out/patient024.pts"), points)
    crushed = measure("out/fits.csv", "again", "model.npz", pictures=False).cases[0].results[1]
    assert crushed.state == "corrected"
    assert crushed.grade in (None, 3)


def test_outlines_are_refused_on_another_image_but_follow_a_lossless_copy():
    shutil.copy("data/images/patient025.png", "data/images/patient024.png")
    PIL.Image.open("data/images/patient026.png").copy().save("data/images/patient026.png", compress_level=9)
    for skipped in measure("out/fits.csv", "again").skipped, evaluate("data/test.csv", "out").skipped:
        (line,) = skipped
        assert "patient024.pts was made on another image" in line


def test_accepting_a_file_without_its_layout_loses_no_level():
    Path("elsewhere").mkdir()
    copy = Path(shutil.copy("out/patient024.pts", "elsewhere"))
    before = copy.read_bytes()
    with pytest.raises(InputError, match="give --layout"):
        accept(copy, flagged=True)
    assert copy.read_bytes() == before
    assert accept(copy, flagged=True, layout="six-point:L1-L2").n_changed == 2
    assert accept("data/points/patient000.pts", flagged=True).n_changed == 2  # the layout is one folder up


def test_training_learns_only_what_someone_has_checked():
    with pytest.raises(InputError, match=r"nothing is left.*no one has checked them: 8"):
        train("out/fits.csv", "second.npz")
    assert train("out/fits.csv", "second.npz", unchecked=True).model.n_images == 4
    assert len(accept("out").still_flagged) == 4
    with pytest.raises(InputError, match=r"too few training images.*no one has checked them: 4"):
        train("out/fits.csv", "second.npz")
    move("out/patient024.pts", 0)
    accept(["out/patient025.pts", "out/patient026.pts"], flagged=True)
    trained = train("out/fits.csv", "second.npz")
    assert trained.n_unchecked == 1
    assert "no one has checked them: 1" in trained.notes[0]


def test_a_readers_decisions_are_measured_and_outlast_a_new_fit():
    before = read_pts(Path("out/patient024.pts"))
    accept("out/patient024.pts", levels=["l1"], flagged=True, reader="=Zoë")
    accept("out/patient025.pts", levels=["L1"], unreadable=True)
    assert np.array_equal(read_pts(Path("out/patient024.pts")), before)
    assert len(fit("model.npz", "data/test.csv", "out").kept) == 2
    assert "accepted by =Zoë" in Path("out/report.html").read_text(encoding="utf-8")
    first, _, third, *_ = rows_of(Path("out/results.csv"))
    assert [first[column] for column in ("state", "flagged", "reader")] == ["accepted", "0", "'=Zoë"]
    assert [third[column] for column in ("state", "grade", "anterior_height")] == ["unreadable", "", ""]
    assert first["facing"] == read_layout(Path("out/layout.toml")).facing(before) != ""


def test_an_interrupted_fit_leaves_nothing_for_a_namesake_to_inherit():
    def interrupt(label, done, total):
        if done == 2:
            raise KeyboardInterrupt

    before = snapshot("out")
    for out in ("out", "new"):
        with pytest.raises(KeyboardInterrupt):
            fit("model.npz", "data/train.csv", out, progress=interrupt)
    assert (snapshot("out"), snapshot("new")) == (before, {})


def test_a_points_file_of_unknown_origin_is_never_taken_for_a_correction():
    Path("new").mkdir()
    save_pts(Path("new/patient024.pts"), read_pts(Path("out/patient025.pts")))
    with pytest.raises(InputError, match="another image"):
        fit("model.npz", "data/test.csv", "new")


def test_a_drawing_that_another_command_wrote_is_not_replaced_by_a_fit():
    before = snapshot("data/points")
    with pytest.raises(InputError, match="choose another --out"):
        fit("model.npz", "data/images/patient024.png", "data/points")
    assert snapshot("data/points") == before


def test_two_runs_at_once_cannot_mix_and_an_edit_during_a_run_is_kept():
    def meanwhile(label, done, total):
        with pytest.raises(InputError, match="another run"):
            fit("model.npz", "data/train.csv", "out")
        move("out/patient024.pts", 0, by=1)

    expected = read_pts(Path("out/patient024.pts"))[0, 1] + 4
    notes = fit("model.npz", "data/test.csv", "out", facing="left", pictures=False, progress=meanwhile).notes
    assert read_pts(Path("out/patient024.pts"))[0, 1] == pytest.approx(expected)
    assert "patient024.pts, which someone has changed" in notes[-1]


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("scans.npz", lambda: train("data/train.csv", "new/scans.npz")),
        ("results.csv", lambda: fit("model.npz", "data/test.csv", "new")),
        ("report.html", lambda: fit("model.npz", "data/test.csv", "new")),
        ("patient024.png", lambda: fit("model.npz", "data/test.csv", "new", labelme=True)),
        ("results.csv", lambda: measure("out/fits.csv", "new")),
        ("motion.csv", lambda: run_track("new")),
        ("track.json", lambda: run_track("new")),
        ("spine.glb", lambda: reconstruct(run_track().folder, "new/spine.glb")),
    ],
)
def test_a_strangers_file_is_never_replaced(name, command):
    Path("new").mkdir()
    with Path("new", name).open("wb") as file:
        np.savez(file, scans=np.arange(5))
    before = snapshot("new")
    with pytest.raises(InputError, match=name):
        command()
    assert snapshot("new") == before


@pytest.mark.parametrize(
    "command",
    [
        lambda: fit("model.npz", "data/test.csv", "out", pictures=False, trace="trace"),
        lambda: fit("model.npz", "data/test.csv", "trace", pictures=False, trace="trace"),
        lambda: train("data/train.csv", "new.npz", trace="trace"),
    ],
    ids=["fit", "fit into the same folder", "train"],
)
def test_a_trace_replaces_only_its_own_cases(command):
    command()
    edited, foreign, deleted, *_ = cases = sorted(Path("trace").glob("*/*.json"))
    for path in (edited, foreign):
        path.write_text("mine")
    entry_path(foreign).unlink()
    deleted.unlink()
    notes = " ".join(command().notes)
    assert [(path.read_text(), str(path) in notes) for path in (edited, foreign)] == [("mine", True)] * 2
    assert sorted(Path("trace").glob("*/*.json")) == cases


def test_a_path_that_cannot_be_written_is_found_before_training(monkeypatch):
    def refuse(dir):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    monkeypatch.setattr(training, "train_model", lambda *_: pytest.fail("it trained first"))
    with pytest.raises(InputError, match="Permission denied"):
        train("data/train.csv", "locked/model.npz")


def test_a_readers_columns_outlast_measure_fit_and_track():
    add_column("out/results.csv")
    move("out/patient024.pts", 0)
    measure("out/fits.csv", "out", pictures=False)
    fit("model.npz", "data/test.csv", "out", pictures=False)
    assert [row["n0"] for row in rows_of(Path("out/results.csv"))] == [f"n{row}" for row in range(1, 9)]
    add_column(run_track().folder / "motion.csv")
    run_track(frames=":2")
    assert [row["n0"] for row in rows_of(Path("track/motion.csv"))] == ["n1", "n2"]
    assert "n3" in Path("track/motion.earlier-1.csv").read_text()


def test_a_full_disk_leaves_the_first_track_whole(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    before = snapshot(run_track().folder)
    monkeypatch.setattr(track_outputs, "write_track", full)
    with pytest.raises(OSError, match="No space"):
        run_track(frames=":2")
    assert snapshot("track") == before


def test_tracked_outlines_are_predictions_and_an_edit_never_passes_to_another_clip():
    move(run_track().folder / "001.pts", 0)
    records = read_outlines(Path("track/001.pts"), layout=read_layout(Path("track/layout.toml"))).records
    assert [record.state for record in records.values()] == ["corrected", "predicted"]
    write_phantom_clip(Path("clip"), make_fluoroscopy(1, 3, levels=("L4", "L5")))
    with pytest.raises(InputError, match="another clip"):
        run_track()


@pytest.fixture
def dicom():
    pixels = np.asarray(PIL.Image.open("data/images/patient024.png"))
    image = save_dicom(Path("scans/a.dcm"), pixels.astype(np.uint16) * 16, BurnedInAnnotation="YES")
    shutil.copy("data/centres/patient024.pts", "scans/a.pts")
    return image


def test_labelme_finds_a_picture_beside_the_file_that_it_is_to_save(dicom):
    """It saves to the picture's folder and stem, keeps keys that it does not know, and embeds no picture."""
    fit("model.npz", dicom, "scans/out", labelme=True)
    document = json.loads(Path("scans/out/a.json").read_text())
    picture = Path("scans/out", document["imagePath"])
    assert (picture.with_suffix(".json"), document["imageData"]) == (Path("scans/out/a.json"), None)
    with PIL.Image.open(picture) as shown:
        assert (shown.mode, shown.size) == ("L", (document["imageWidth"], document["imageHeight"]))
    assert SECRET.encode() not in picture.read_bytes()
    document["shapes"][0]["points"][0][1] += 3
    document["shapes"][1]["flags"]["accepted"] = True
    Path("scans/out/a.json").write_text(json.dumps(document))
    assert states("scans/out/fits.csv") == [("corrected", ""), ("accepted", "")]
    (again,) = fit("model.npz", "scans/out", "next").cases
    assert again.row.image.samefile(dicom)  # and not the picture for labelme


def test_a_fit_without_labelme_leaves_only_the_labelme_files_that_were_edited():
    fit("model.npz", "data/test.csv", "out", labelme=True, pictures=False)
    accept("out/patient024.json")
    fit("model.npz", "data/test.csv", "out", pictures=False)
    left = [*Path("out").glob("*.json"), *Path("out").glob("*.png")]
    assert [path.name for path in left] == ["patient024.json", "patient024.png"]


def test_labelme_files_may_lie_beside_the_images_themselves():
    Path("scans").mkdir()
    before = Path(shutil.copy("data/images/patient024.png", "scans/a.png")).read_bytes()
    fit("model.npz", "scans", "scans", labelme=True)
    assert (len(measure("scans", "again").cases), check("scans").n_images) == (1, 1)
    assert Path("scans/a.png").read_bytes() == before
    assert (
        PIL.Image.open(Path("scans", json.loads(Path("scans/a.json").read_text())["imagePath"])).mode == "L"
    )


def test_pictures_of_burned_in_text_come_with_a_warning(dicom):
    def warned(result):
        return any("text in the pixels" in note for note in result.notes)

    assert not warned(fit("model.npz", dicom, "new", pictures=False))
    assert warned(fit("model.npz", dicom, "new"))
    assert warned(measure("new/fits.csv", "again"))
    assert warned(check("new/fits.csv", "drawings"))
    assert warned(export(dicom, "pictures"))
