"""train, info, fit, measure and evaluate, on files."""

import json
import pickle
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from PIL import Image as Pillow

from spec_tests.spine.sample_data import modest_model, unseen
from spec_tests.workflows.outlining import rows_of, run
from spinefit import batches, save_model
from spinefit.errors import InputError
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.options import ReadingOptions
from spinefit.spine.examples import mirrored
from spinefit.workflows import demonstrating, predicting, training
from spinefit.workflows.evaluating import evaluate
from spinefit.workflows.fitting import fit
from spinefit.workflows.measuring import measure
from spinefit.workflows.phantom_sets import write_radiographs

MEASUREMENTS = (
    "level",
    "flagged",
    "flag_cause",
    "grade",
    "height_loss",
    "anterior_height",
    "search_ms",
    "note",
)

pytestmark = pytest.mark.usefixtures("in_a_tiny_study")


@pytest.fixture
def flag_l1_of_the_third(monkeypatch):
    real, calls = predicting.fit_image, []

    def flagging(*arguments, **keywords):
        calls.append(fitted := real(*arguments, **keywords))
        causes = ("<i>doubtful" if len(calls) % 4 == 3 else "", "")
        levels = (replace(f, cause=c, expected_error=0.5) for f, c in zip(fitted.levels, causes, strict=True))
        return replace(fitted, levels=tuple(levels))

    monkeypatch.setattr(predicting, "fit_image", flagging)


def results(folder, columns=MEASUREMENTS):
    return [[row[column] for column in columns] for row in rows_of(Path(folder, "results.csv"))]


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def save_points(path, points):
    Path(path).write_text(f"n_points: {len(points)}\n{{\n" + "".join(f"{x} {y}\n" for x, y in points) + "}")


def test_fit_writes_all_it_promises_and_finds_the_vertebrae(capsys):
    assert run("fit", "model.npz", "data/test.csv", "--out", "out") == 0
    assert results("out", ("image", "level", "unit", "spacing_source"))[:2] == [
        ["images/patient024.png", level, "mm", "manifest"] for level in ("L1", "L2")
    ]
    assert [row["points"] for row in rows_of(Path("out/fits.csv"))] == [
        f"patient0{n}.pts" for n in range(24, 28)
    ]
    assert len(list(Path("out/overlays").glob("*.jpg"))) == 4
    capsys.readouterr()
    assert run("evaluate", "data/test.csv", "out", "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["cases"], scores["unit"], list(scores["by_level"])) == (8, "mm", ["L1", "L2"])
    assert scores["mean"] < 2
    assert sum(map(sum, scores["grades"].values())) == 8


def test_fit_never_reads_the_true_points():
    first = fit("model.npz", "data/test.csv", "a", pictures=False)
    shutil.rmtree("data/points")
    assert np.array_equal(first.cases[0].points, fit("model.npz", "data/test.csv", "b").cases[0].points)


def test_workers_give_the_same_fits(monkeypatch):
    monkeypatch.setattr(batches, "WORTH_WORKERS_S", 0)
    monkeypatch.setattr(batches, "TASK_S", 1e-6)
    serial = fit("model.npz", "data/test.csv", "serial")
    with ThreadPoolExecutor(2) as pool:
        others = (
            fit("model.npz", "data/test.csv", "a", jobs=2),
            fit("model.npz", "data/test.csv", "b", executor=pool),
        )
    for other in others:
        assert np.array_equal([case.points for case in serial.cases], [case.points for case in other.cases])


def test_no_task_carries_the_model():
    with ThreadPoolExecutor(1) as pool:
        pool.submit = Mock(wraps=pool.submit)
        fit(None, "data/images/patient024.png", "out", executor=pool)
    assert 0 < max(len(pickle.dumps(call.args)) for call in pool.submit.call_args_list) < 50_000


def test_bad_rows_are_named_and_skipped(capsys):
    Path("data/images/patient024.png").write_text("not a picture")
    save_points("data/centres/patient026.pts", [(1, 2)] * 3)
    assert run("fit", "model.npz", "data/test.csv", "--out", "out") == 1
    assert re.findall(r"skipped: .*(row \d)", capsys.readouterr().err) == ["row 2", "row 4"]
    assert sorted(path.stem for path in Path("out").glob("*.pts")) == ["patient025", "patient027"]
    assert "3 centres" in Path("out/report.html").read_text()
    assert run("evaluate", "data/train.csv", "out") == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit model.npz data/images/none.png --out out", "no such file"),
        ("fit data/test.csv data/test.csv --out out", "not a spinefit model"),
        ("fit model.npz data/test.csv --out data/points", "would overwrite an input"),
        ("fit model.npz data/test.csv --out data/centres", "would overwrite an input"),
        ("train data/train.csv --out data/train.csv", "would overwrite an input"),
        ("train data/train.csv --out data/test.csv", "not a model"),
        ("train data/train.csv --out out --config data/layout.toml", "layout.toml: there is no setting"),
        ("train data/train.csv --out out --config data/test.csv", "not valid TOML"),
        ("train data/train.csv --out out --levels C3", "no level 'C3'"),
        (
            "measure data/test.csv --out out --model model.npz --layout four-corner:C3-C5",
            "no normals for the levels",
        ),
        ("measure data/images --out out", "no image has points"),
        ("evaluate data/test.csv out", "no such file"),
        ("study sweep data/train.csv --out out --vary n_trees=1,0", "n_trees must be"),
        ("study sweep data/train.csv --out out --vary n_trees", "--vary takes"),
        ("study sweep data/train.csv --out out --stage 2", "no stage 2"),
        ("study votes data/train.csv --out out --folds 9", "8 patients"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(command, cause, capsys):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert run(*command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert files() == before


def test_clicks_from_a_table_and_spacing_from_the_option():
    (x, y), (x2, y2) = read_pts(Path("data/centres/patient024.pts"))
    Path("clicks.csv").write_text(
        f"image,level,x,y\npatient024.png,L2,{x2},{y2}\npatient024.png,L1,{x},{y}\n"
    )
    listed = fit("model.npz", "data/test.csv", "a").cases[0]
    options = ReadingOptions(spacing_mm=1.6)
    (alone,) = fit(
        "model.npz", "data/images/patient024.png", "b", centres="clicks.csv", options=options
    ).cases
    assert np.array_equal(alone.points, listed.points)
    assert alone.results[0].spacing_source == "option"
    assert measure("b/fits.csv", "c").cases[0].results[0].anterior_height == listed.results[0].anterior_height


def test_measuring_fits_repeats_their_results_and_flags(flag_l1_of_the_third):
    fit("model.npz", "data/test.csv", "out")
    assert run("measure", "out/fits.csv", "--model", "model.npz", "--out", "again") == 0
    columns = (*MEASUREMENTS, "expected_error")
    assert results("again", columns) == results("out", columns)
    assert results("again", ("flagged", "expected_error"))[4] == ["1", "0.8"]
    assert evaluate("data/test.csv", "out").by_flag["flagged"].cases == 1
    assert {result.normals for result in measure("out/fits.csv", "plain").cases[0].results} == {"model"}


@pytest.mark.parametrize(
    ("point", "expected"),
    [  # the corrected vertebra is a wedge, and so no measure of its neighbour's height
        (0, [["0", "corrected"], ["0", "crush not assessed"]]),
        (6, [["1", "crush not assessed"], ["0", "corrected; crush not assessed"]]),
    ],
)
def test_a_correction_is_kept_and_clears_only_its_own_flag(point, expected, flag_l1_of_the_third):
    fit("model.npz", "data/test.csv", "out")
    path = Path("out/patient026.pts")
    points = read_pts(path)
    points[point, 1] += 9
    save_points(path, points)
    for _ in range(2):
        measure("out/fits.csv", "out", "model.npz")
        assert results("out", ("flagged", "note"))[4:6] == expected
    refit = fit("model.npz", "data/test.csv", "out")
    assert refit.kept == (path,)
    assert np.array_equal(read_pts(path), points)
    assert results("out", ("flagged", "note"))[4:6] == expected
    assert refit.cases[2].results[point // 6].deformity == "wedge"


def test_a_correction_in_labelme_is_measured_and_stays_listed():
    fit("model.npz", "data/test.csv", "out", labelme=True)
    path = Path("out/patient024.json")
    document = json.loads(path.read_text())
    document["shapes"][1]["points"][0][1] += 9
    path.write_text(json.dumps(document))
    assert [result.state for result in measure("out/fits.csv", "m").cases[0].results] == [
        "predicted",
        "corrected",
    ]
    assert fit("model.npz", "data/test.csv", "out").cases[0].row.points == path


def test_a_correction_of_the_file_that_is_not_listed_is_not_passed_over():
    fit("model.npz", "data/test.csv", "out", labelme=True, pictures=False)
    save_points("out/patient024.pts", read_pts(Path("out/patient024.pts")) + 2)
    assert measure("out/fits.csv", "m", pictures=False).cases[0].results[0].state == "corrected"
    edit("out/patient024.json", "predicted", "accepted")
    (line,) = measure("out/fits.csv", "m", pictures=False).skipped
    assert "patient024.json and patient024.pts" in line


def test_a_correction_follows_its_image_and_never_passes_to_another():
    def fit_as(name, patient):
        Path(name).mkdir(exist_ok=True)
        shutil.copy(f"data/images/patient0{patient}.png", f"{name}/IM1.png")
        return fit("model.npz", name, "out", pictures=False)

    fit_as("inbox", 25)
    fit_as("inbox", 24)
    save_points("out/IM1.pts", read_pts(Path("out/IM1.pts")) + 1)
    with pytest.raises(InputError, match="another image"):
        fit_as("inbox", 25)
    shutil.rmtree("inbox")
    other = fit_as("other", 25)
    assert (other.kept, other.cases[0].row.points) == ((), Path("out/other_IM1.pts"))
    assert fit_as("moved", 24).kept == (Path("out/IM1.pts"),)


def test_an_edited_list_of_fits_is_set_aside_where_a_manifest_decides():
    fit("model.npz", "data/test.csv", "out", pictures=False)
    edit("out/fits.csv", "normal", "deformed")
    assert "test.csv decides for its rows" in " ".join(fit("model.npz", "data/test.csv", "out").notes)
    assert "deformed" in Path("out/fits.earlier-1.csv").read_text()
    assert "deformed" not in Path("out/fits.csv").read_text()


def test_images_with_one_stem_keep_their_own_fits_and_scores():
    expected = evaluate("data/test.csv", fit("model.npz", "data/test.csv", "a").folder).errors
    for number in 24, 25:
        Path(f"data/p{number}").mkdir()
        shutil.copy(f"data/images/patient0{number}.png", f"data/p{number}/IM1.png")
        edit("data/test.csv", f"images/patient0{number}", f"p{number}/IM1")
    fit("model.npz", "data/test.csv", "b")
    lines = Path("data/test.csv").read_text().splitlines()
    Path("data/one.csv").write_text(f"{lines[0]}\n{lines[2]}\n")
    assert np.array_equal(evaluate("data/one.csv", "b").errors, expected[1:2])


def test_the_page_stands_alone_puts_doubts_first_and_keeps_names_text(flag_l1_of_the_third):
    Path("data/images/patient026.png").rename("data/=a&b'.png")
    edit("data/test.csv", "images/patient026", "=a&b'")
    page = fit("model.npz", "data/test.csv", "out").report.read_text(encoding="utf-8")
    assert re.findall("<div>\n<h3>([^< ]*)", page)[0] == "=a&amp;b&#x27;.png"
    assert "&lt;i&gt;doubtful" in page
    assert re.findall('src="([^,"]*)', page) == ["data:image/jpeg;base64"] * 4
    assert results("out", ["image"])[4] == ["'=a&b'.png"]


def test_a_run_without_pictures_leaves_none_of_an_earlier_run():
    fit("model.npz", "data/test.csv", "out")
    fit("model.npz", "data/test.csv", "out", pictures=False)
    assert not [*Path("out").glob("*.html"), *Path("out/overlays").glob("*.jpg")]


def test_a_flat_image_is_done_and_flagged():
    Image.new("L", (20, 20), 7).save("flat.png")
    (case,) = fit("model.npz", "flat.png", "out", centres="data/centres/patient024.pts").cases
    assert np.isfinite(case.points).all()
    assert all(result.flagged for result in case.results)


def test_evaluate_scores_any_folder_of_points_and_names_missing_ones():
    Path("other").mkdir()
    for number in 24, 25, 26:
        points = read_pts(Path(f"data/points/patient0{number}.pts"))
        points[:6] = np.nan if number == 24 else points[:6]
        save_points(f"other/patient0{number}.pts", points)
    scored = evaluate("data/test.csv", "other")
    assert (scored.overall.cases, scored.n_not_fitted, len(scored.skipped)) == (5, 3, 1)
    assert scored.overall.mean == pytest.approx(0, abs=1e-9)
    assert run("evaluate", "data/test.csv", "other") == 1


def test_without_a_layout_all_points_are_one_object(capsys):
    Path("data/layout.toml").unlink()
    for name in "train", "test":
        edit(f"data/{name}.csv", "centres,", "unused,")
    edit("data/train.csv", "points/patient000.pts", "")
    assert run("train", "data/train.csv", "--out", "loose.npz") == 0
    assert "no points: 1" in capsys.readouterr().out
    assert len(fit("loose.npz", "data/test.csv", "out").cases[0].results) == 1
    assert evaluate("data/test.csv", "out").overall.cases == 4 * 12


def test_info_prints_a_config_that_trains_the_same_model(capsys):
    assert run("info", "model.npz") == 0
    Path("settings.toml").write_text(capsys.readouterr().out)
    edit("settings.toml", "n_trees = 2\n", "n_trees = 1\n")
    model = training.train("data/train.csv", "one.npz", config="settings.toml").model
    assert model.settings.stages[0].n_trees == 1
    edit("settings.toml", "n_trees = 1\n", "n_trees = 2\n")
    training.train("data/train.csv", "one.npz", config="settings.toml")
    assert Path("one.npz").read_bytes() == Path("model.npz").read_bytes()


def test_the_demo_runs_every_part_and_spares_an_edited_template(monkeypatch, capsys):
    for name, value in {
        "LEVELS": ("L2",),
        "TRAINING_PATIENTS": range(4),
        "TEST_PATIENTS": [9],
        "SMALL_SETTINGS": {"find_spine": False},
    }.items():
        monkeypatch.setattr(demonstrating, name, value)
    assert run("demo") == 0
    assert "Against the truth" in capsys.readouterr().out
    assert all(Path("spinefit-demo", name).exists() for name in ("fits/report.html", "spine.glb"))
    assert rows_of(Path("spinefit-demo/images.csv"))[-1] == {
        "image": "data/images/patient009.png",
        "spacing_mm": "0.8",
        "group": "patient009",
    }
    edit("spinefit-demo/data/train.csv", "patient000", "mine")
    assert run("demo") == 2


def manual_page(name):
    """Its text, once its commands have run."""
    page = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        assert run(*shlex.split(line)[1:]) == 0, line
    return page


def test_the_manuals_examples_of_outlining_run():
    write_radiographs(Path("xrays"), [0])
    manual_page("outlining.md")
    assert Path("second.npz").exists()


def test_the_manuals_experiments_and_settings_run():
    (settings,) = re.findall(r"```toml\n(.*?)```", manual_page("experiments.md"), re.DOTALL)
    Path("example.toml").write_text(settings)
    assert run("train", "data/train.csv", "--config", "example.toml", "--levels", "L1", "--out", "m") == 0


def test_fill_and_facing_reach_the_fit_and_the_table(capsys):
    image, clicks, _ = unseen()[0]
    save_model("finder.npz", modest_model())
    Pillow.fromarray(image[:, ::-1]).save("scan.png")
    x, y = mirrored(clicks, image)[1]
    Path("one.csv").write_text(f"image,level,x,y\nscan.png,L2,{x},{y}\n")
    other = {"left": "right", "right": "left"}[modest_model().facing]
    assert (
        run(
            "fit", "finder.npz", "scan.png", "--centres", "one.csv", "--fill", "--facing", other, "--out", "f"
        )
        == 0
    )
    rows = rows_of(Path("f/results.csv"))
    assert [(row["level"], row["facing"]) for row in rows] == [("L1", other), ("L2", other), ("L3", other)]
    assert run("fit", "model.npz", "data/test.csv", "--fill", "--out", "g") == 2
    assert "model.npz: this model has no finder" in capsys.readouterr().err
