"""`check`, `measure`, `train` and `track` apply the same checks, and ignore no input in silence."""

import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from spec_tests.files.samples import save_pts
from spec_tests.workflows.outlining import run
from spinefit import InputError, ReadingOptions, accept, check, evaluate, fit, measure, track, train
from spinefit.files.landmarks.pts import read_pts
from spinefit.studies.annotated import load_annotated, select_for_training

FIRST = Path("data/points/patient000.pts")

pytestmark = pytest.mark.usefixtures("in_a_tiny_study")


def edit(path, old, new, count=-1):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, count))


def flags(data="data/train.csv"):
    results = (result for case in measure(data, "out", pictures=False).cases for result in case.results)
    return [(result.image, result.level, result.flag_cause) for result in results if result.flagged]


def changed(index, values):
    def slip(points):
        points[index] = values(points)
        return points

    return slip


def quarter_turn(points):
    centre = points[6:].mean(axis=0)
    return centre + (points[6:] - centre) @ [[0, 1], [-1, 0]]


@pytest.mark.parametrize(
    ("slip", "levels", "cause"),
    [
        (changed([6, 9], lambda points: points[[9, 6]]), ["L2"], "look swapped"),
        (changed(slice(6, 12), lambda points: points[6:] + np.array([0, 900])), ["L2"], "outside the image"),
        (lambda points: np.roll(points, 6, axis=0), ["L1", "L2"], "from the bottom"),
        (changed(slice(6, 12), quarter_turn), ["L2"], "across the spine"),
        (changed(8, lambda points: -1), ["L2"], "placeholders"),
        (changed((8, 0), lambda points: 10 * points[8, 0]), ["L2"], "outside the image"),
    ],
)
def test_every_command_treats_a_slip_alike(slip, levels, cause):
    save_pts(FIRST, slip(read_pts(FIRST)))
    named = f"{', '.join(levels)}: .*{cause}"
    assert [flag[:2] for flag in flags() if cause in flag[2]] == [flag[:2] for flag in flags()]
    assert [flag[:2] for flag in flags()] == [("images/patient000.png", level) for level in levels]
    (doubt,) = train("data/train.csv", "second.npz").doubts
    assert ("row 2" in doubt, cause in doubt, check("data/train.csv").doubts[0]) == (True, True, doubt)
    for folder, source, name in (("clip", "images", "png"), ("drawn", "points", "pts")):
        Path(folder).mkdir()
        shutil.copy(f"data/{source}/patient000.{name}", f"{folder}/0.{name}")
    shutil.copy("clip/0.png", "clip/1.png")
    with pytest.raises(InputError, match=f"0.pts: {named}"):
        track("clip", "drawn", "track", layout="data/layout.toml")


def test_a_stray_coordinate_gives_the_model_that_its_absent_vertebra_would():
    points, clicks = read_pts(FIRST), read_pts(Path("data/centres/patient000.pts"))
    points[8, 1] *= 10
    save_pts(FIRST, points)
    assert run("train", "data/train.csv", "--out", "stray.npz") == 0
    points[6:], clicks[1] = np.nan, np.nan
    save_pts(FIRST, points)
    save_pts(Path("data/centres/patient000.pts"), clicks)
    assert train("data/train.csv", "absent.npz").doubts == ()
    assert Path("stray.npz").read_bytes() == Path("absent.npz").read_bytes()


def test_a_spacing_that_makes_a_vertebra_300_mm_high():
    edit("data/train.csv", ",1.6,", ",16,", 1)
    assert [(level, "spacing of 16 mm" in cause) for _, level, cause in flags()] == [
        ("L1", True),
        ("L2", True),
    ]
    assert train("data/train.csv", "second.npz").model.n_images == 7
    with pytest.raises(InputError, match=r"nothing is left.*spacing of 16 mm"):
        train("data/train.csv", "second.npz", options=ReadingOptions(spacing_mm=16))
    (case, *_) = fit("model.npz", "data/train.csv", "fits", pictures=False).cases
    assert all(result.flagged for result in case.results)


def test_a_reader_may_vouch_for_what_is_unusual_but_not_for_what_is_impossible():
    edit("data/train.csv", ",1.6,", ",16,", 1)
    save_pts(FIRST, read_pts(FIRST)[[3, 1, 2, 0, *range(4, 12)]])
    assert accept("data/train.csv").n_changed == 0
    assert accept("data/train.csv", flagged=True).files == (FIRST,)
    assert [flag[1:] for flag in flags()] == [("L1", "points 0 and 3 look swapped")]


def test_patients_who_share_a_picture_count_as_one():
    for number, name in ((1, "patient001.png"), (2, "copy.jpg")):
        PIL.Image.open("data/images/patient000.png").save(f"data/images/{name}", quality=95)
        shutil.copy(FIRST, f"data/points/patient00{number}.pts")
    shutil.copy("data/images/patient000.png", "data/images/patient001.png")
    edit("data/train.csv", "images/patient002.png", "images/copy.jpg")
    edit("data/train.csv", ",patient003,", ",patient002,")
    selection = select_for_training(load_annotated(Path("data/train.csv")), unchecked=False)
    assert selection.examples.groups == ["patient000"] * 4 + [f"patient00{n}" for n in range(4, 8)]
    assert len([note for note in selection.notes if "one patient" in note]) == 2
    assert "patient001.png as images/patient000.png" in " ".join(
        measure("data/train.csv", "out", pictures=False).notes
    )


def test_a_flagged_prediction_is_not_tracked_from():
    fit("model.npz", "data/images/patient000.png", "fits", centres="data/centres/patient000.pts")
    edit("fits/patient000.pts", "state: predicted\n", "state: predicted\n// flag: doubtful\n", 1)
    Path("clip").mkdir()
    for name in ("patient000", "patient001"):
        shutil.copy("data/images/patient000.png", f"clip/{name}.png")
    result = track("clip", "fits/patient000.pts", "track", layout="data/layout.toml", pictures=False)
    assert np.isnan(result.stored.track.points[:, :6]).all()
    assert "L1: doubtful" in result.notes[0]
    assert "no one has checked L2" in result.notes[1]


def test_columns_with_other_names_are_used_if_plain_and_else_named():
    expected = fit("model.npz", "data/test.csv", "a", pictures=False).cases[0]
    edit("data/test.csv", "centres,spacing_mm", "Centre,pixel_spacing")
    renamed = fit("model.npz", "data/test.csv", "b", pictures=False)
    assert np.array_equal(renamed.cases[0].points, expected.points)
    assert (renamed.cases[0].results[0].spacing_mm, "ignored" in " ".join(renamed.notes)) == (1.6, False)
    edit("data/test.csv", "centres/patient024.pts,1.6", "Leeds,143")
    for result in (
        fit("model.npz", "data/test.csv", "c", pictures=False),
        measure("data/test.csv", "d", pictures=False),
        train("data/test.csv", "second.npz"),
    ):
        assert "Columns that are ignored: Centre, pixel_spacing." in result.notes


def test_evaluate_names_the_columns_that_it_ignores_in_either_manifest(capsys):
    assert evaluate("data/test.csv", "data/test.csv").notes == ()
    shutil.copy("data/test.csv", "data/fitted.csv")
    edit("data/test.csv", "status_L1", "diagnosis")
    edit("data/fitted.csv", "status_L1", "program")
    notes = ["Columns that are ignored: diagnosis.", "Columns that are ignored: program."]
    assert run("evaluate", "data/test.csv", "data/fitted.csv") == 0
    assert capsys.readouterr().out.splitlines()[-2:] == notes
    assert run("evaluate", "data/test.csv", "data/fitted.csv", "--json") == 0
    assert json.loads(capsys.readouterr().out)["notes"] == notes


def test_centres_drawn_in_labelme_beside_each_image_are_used():
    expected = fit("model.npz", "data/test.csv", "a", pictures=False).cases[0]
    Path("scans").mkdir()
    for name, labels in {"a": ("L1", "L2"), "b": ("L1", "L7")}.items():
        shutil.copy("data/images/patient024.png", f"scans/{name}.png")
        clicks = read_pts(Path("data/centres/patient024.pts")) + 0.5  # labelme counts from a pixel's corner
        shapes = [
            {"label": label, "points": [click], "shape_type": "point"}
            for label, click in zip(labels, clicks.tolist(), strict=True)
        ]
        box = {"label": "marker", "points": [[0, 0], [9, 9]], "shape_type": "rectangle"}
        Path(f"scans/{name}.json").write_text(json.dumps({"shapes": [*shapes[::-1], box]}))
    result = fit("model.npz", "scans", "b", options=ReadingOptions(spacing_mm=1.6), pictures=False)
    np.testing.assert_allclose(result.cases[0].points, expected.points, atol=1e-3)
    used, unused, ignored, *_ = result.notes
    assert (used.endswith(": 1."), "'L7' is not a level" in unused, "rectangle" in ignored) == (True,) * 3


def test_a_manifest_that_has_its_images_name_is_not_tried_as_clicks():
    shutil.copy("data/images/patient024.png", "large.png")
    Path("large.csv").write_text("image,spacing_mm\nlarge.png,1.6\n")
    assert "large.csv" not in " ".join(fit("model.npz", "large.csv", "a", pictures=False).notes)
