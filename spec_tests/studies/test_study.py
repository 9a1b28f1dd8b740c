"""A study over its life, one situation at a time. test_sequences.py mixes them."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from spec_tests.files.samples import SECRET, save_dicom, save_pts
from spec_tests.reviewing.sessions import reviewing
from spec_tests.studies.mishaps import change_line_ends, held_open, killed_after, out_of_reach, tables_of
from spec_tests.workflows.outlining import rows_of, run
from spinefit import (
    InputError,
    ReadingOptions,
    accept,
    agree,
    check,
    evaluate,
    fit,
    load_model,
    measure,
    train,
)
from spinefit.files.landmarks.pts import read_pts
from spinefit.results import updating
from spinefit.workflows import predicting

pytestmark = pytest.mark.usefixtures("in_a_tiny_study")


@pytest.fixture
def calls(monkeypatch):
    """How many images have been fitted, and how many drawn."""
    counts = {"fit_image": 0, "draw_overlay": 0}

    def counting(module, name):
        real = getattr(module, name)

        def counted(*arguments, **keywords):
            counts[name] += 1
            return real(*arguments, **keywords)

        monkeypatch.setattr(module, name, counted)

    counting(predicting, "fit_image")
    counting(updating, "draw_overlay")
    return counts


def column(name, table="study/results.csv"):
    return [row[name] for row in rows_of(Path(table))]


def folder_of(name, *numbers):
    """Images called P01.png and so on, with their clicks beside them."""
    Path(name).mkdir()
    for index, number in enumerate(numbers, 1):
        shutil.copy(f"data/images/patient{number:03}.png", f"{name}/P0{index}.png")
        save_pts(Path(f"{name}/P0{index}.pts"), read_pts(Path(f"data/centres/patient{number:03}.pts")))
    return name


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_command_gives_the_same_tables_until_an_option_changes_a_setting():
    fit("model.npz", "data/test.csv", "study")
    accept("study/patient024.pts", flagged=True, reader="AB")
    expected = tables_of("study")
    assert column("image")[0] == "images/patient024.png"
    for command in ("measure study", "fit data/test.csv --out study", "fit model.npz study --out study"):
        assert run(*command.split()) == 0
        assert tables_of("study") == expected
    with reviewing("data/test.csv", "study"):
        pass
    assert tables_of("study") == tables_of(measure("study/fits.csv", "tables").folder) == expected

    measure("study", "tables", rule="eastell")
    assert tables_of(measure("study").folder) == expected
    measure("study", normals="NHANES", rule="genant", spans=["L1-L2"])
    fit("model.npz", "data/test.csv", "study")
    assert (set(column("rule")), set(column("normals"))) == ({"genant"}, {"NHANES"})


def test_a_new_model_replaces_the_predictions_and_says_that_the_normals_change():
    fit("model.npz", "data/test.csv", "study", pictures=False)
    accept("study/patient024.pts", flagged=True)
    before = column("outline_id")
    second = train("data/train.csv", "second.npz", seed=1).model
    assert "now use the normals" in " ".join(fit(second, "data/test.csv", "study", pictures=False).notes)
    assert [old == new for old, new in zip(before, column("outline_id"), strict=True)] == [True] * 2 + [
        False
    ] * 6
    assert Path("study/model.npz").read_bytes() == Path("second.npz").read_bytes()
    assert load_model("study/model.npz").n_images == 8


def test_a_detectors_spacing_is_remembered_and_needs_no_image():
    pixels = np.asarray(PIL.Image.open("data/images/patient024.png"))
    save_dicom(Path("scans/a.dcm"), pixels, ImagerPixelSpacing=[1.6, 1.6])
    shutil.copy("data/centres/patient024.pts", "clicks.pts")
    options = ReadingOptions(detector_spacing=True)
    fit("model.npz", "scans", "study", centres="clicks.pts", options=options)
    expected = tables_of("study")
    assert set(column("spacing_source")) == {"dicom detector"}
    assert tables_of(fit(None, "scans", "study").folder) == expected
    with out_of_reach("scans"):
        assert tables_of(measure("study").folder) == expected
    assert Path("study/overlays/a.jpg").exists()
    assert not any(SECRET.encode() in content for content in contents("study").values())


def test_each_batch_keeps_its_own_spacing():
    fit("model.npz", folder_of("first", 24), "study", options=ReadingOptions(spacing_mm=0.8))
    fit("model.npz", folder_of("second", 25), "study", options=ReadingOptions(spacing_mm=0.5))
    assert "takes the study's --spacing-mm 0.5" in " ".join(fit(None, folder_of("third", 26), "study").notes)
    Path("fourth.csv").write_text("image,spacing_mm\ndata/images/patient027.png,1.6\n")
    fit(None, "fourth.csv", "study")
    assert column("spacing_mm")[::2] == ["0.8", "0.5", "0.5", "1.6"]
    assert column("image")[::2] == [
        "P01.png",
        "second/P01.png",
        "third/P01.png",
        "data/images/patient027.png",
    ]
    measure("study", options=ReadingOptions(spacing_mm=0))
    assert column("spacing_mm")[::2] == ["", "", "", "1.6"]


def test_a_manifest_takes_over_from_a_folder_and_only_its_used_columns_are_copied():
    fit("model.npz", folder_of("scans", 24, 25), "study", options=ReadingOptions(spacing_mm=0.8))
    accept("study/P02.pts", flagged=True, reader="AB")
    Path("list.csv").write_text("image,group,name\nscans/P02.png,B,Secret\nscans/P01.png,A,Secret\n")
    fit(None, "list.csv", "study")
    fit(None, "scans", "study")
    assert [column(name)[::2] for name in ("group", "reader", "spacing_mm")] == [
        ["B", "A"],
        ["AB", ""],
        ["0.8"] * 2,
    ]
    assert not any(b"Secret" in content for content in contents("study").values())
    Path("list.csv").write_text("image,group\nscans/P01.png,A\n")
    assert "P02.pts. They hold someone's work" in " ".join(measure("study").notes)
    assert column("group") == ["A", "A"]


def test_a_folders_patients_may_be_typed_into_the_studys_own_list():
    fit("model.npz", folder_of("scans", 24, 25), "study", pictures=False)
    header, *lines = Path("study/fits.csv").read_text().splitlines()
    Path("study/fits.csv").write_text("\n".join([f"{header},group", *(f"{line},Ann" for line in lines)]))
    Path("scans/P01.png").rename("scans/P03.png")
    for _ in range(2):
        measure("study", pictures=False)
        assert set(column("group")) == {"Ann"}


def test_work_follows_images_that_swap_names_move_or_are_saved_again():
    fit("model.npz", folder_of("scans", 24, 25, 26), "study", pictures=False)
    for number, reader in enumerate(("A", "B", "C"), 1):
        accept(f"study/P0{number}.pts", flagged=True, reader=reader)
    for old, new in (("P01", "swap"), ("P02", "P01"), ("swap", "P02")):
        Path(f"scans/{old}.png").rename(f"scans/{new}.png")
    measure("study", pictures=False)
    assert column("reader")[::2] == ["B", "A", "C"]
    Path("scans").rename("archive")
    PIL.Image.open("archive/P03.png").save("archive/P04.tif")
    Path("archive/P03.png").unlink()
    assert len(fit(None, "archive", "study", pictures=False).kept) == 3
    assert (column("image")[::2], column("reader")[::2]) == (
        ["P01.png", "P02.png", "P04.tif"],
        ["B", "A", "C"],
    )
    assert "scans" not in Path("study/study.toml").read_text()


def test_a_source_is_remembered_while_neither_it_nor_the_copy_is_at_hand():
    for data in ("data/test.csv", "data/train.csv"):
        fit("model.npz", data, "study", pictures=False)
    expected = tables_of("study")
    Path("study/fits.csv").unlink()
    with out_of_reach("data/test.csv"):
        assert "no longer listed: patient024.pts" in " ".join(measure("study", pictures=False).notes)
    assert tables_of(measure("study", pictures=False).folder) == expected


@pytest.mark.parametrize("study", ["project", "project/scans", "project/scans/study"])
def test_a_study_may_lie_above_among_or_below_its_images(study):
    Path("project/scans").mkdir(parents=True)
    shutil.copy("data/images/patient025.png", "project/scans/P01.png")
    fit("model.npz", "project/scans", study, labelme=True)
    shutil.copy("data/images/patient026.png", "project/scans/P02.png")
    assert "out of reach" not in " ".join(measure(study).notes)
    assert column("group", f"{study}/patients.csv") == ["P01.png", "P02.png"]


def test_the_whole_project_may_move():
    Path("project").mkdir()
    fit("model.npz", folder_of("project/scans", 24), "project/study")
    expected = tables_of("project/study")
    shutil.copytree("project/study", "far/away/copy", ignore=shutil.ignore_patterns(".spinefit"))
    Path("project").rename("moved")
    for study in ("moved/study", "far/away/copy"):
        assert tables_of(measure(study).folder) == expected
        assert not [*Path(study).glob("p*.earlier-*")]


def test_a_review_is_refused_while_the_images_are_offline():
    fit("model.npz", "data/test.csv", "study")
    before = contents("study")
    with out_of_reach("data/images"):
        for data in ("data/test.csv", "study"):
            with pytest.raises(InputError, match="offline"), reviewing(data, "study"):
                pass
        with pytest.raises(InputError, match="no such file"):
            fit(None, "data/test.csv", "study")
    assert contents("study") == before


def test_a_copied_and_synced_study_with_a_screenshot_goes_on(calls):
    fit("model.npz", "data/test.csv", "study", labelme=True)
    accept("study/patient024.json", flagged=True)
    shutil.rmtree("study/.spinefit")
    shutil.rmtree("study/overlays/.spinefit")
    shutil.copy("data/images/patient000.png", "study/screenshot.png")
    change_line_ends("study")
    assert check("study").n_images == len(measure("study", "tables").cases) == 4
    assert fit("model.npz", "data/test.csv", "study", facing="left", labelme=True).kept == (
        Path("study/patient024.json"),
    )
    assert calls["fit_image"] == 4 + 3
    assert train("study", "second.npz", unchecked=True).model.n_images == 4


def test_a_killed_fit_goes_on_and_a_rerun_costs_what_has_changed(calls):
    with pytest.raises(KeyboardInterrupt):
        fit("model.npz", "data/test.csv", "study", progress=killed_after(3))
    assert [path.name for path in Path("study").iterdir()] == [".spinefit"]
    fit("model.npz", "data/test.csv", "study")
    assert calls == {"fit_image": 4, "draw_overlay": 4}
    assert tables_of("study") == tables_of(fit("model.npz", "data/test.csv", "whole").folder)
    assert not Path("study/.spinefit/finished").exists()

    save_pts(Path("study/patient024.pts"), read_pts(Path("study/patient024.pts")) + 1)
    save_pts(Path("data/centres/patient025.pts"), read_pts(Path("data/centres/patient025.pts")) + 1)
    fit("model.npz", "data/test.csv", "study")
    assert calls == {"fit_image": 8 + 1, "draw_overlay": 8 + 2}


def test_edits_are_saved_while_a_table_is_held_open_and_the_tables_catch_up_together():
    fit("model.npz", "data/test.csv", "study")
    before = tables_of("study")
    with held_open("results.csv"), pytest.raises(InputError, match=r"results\.csv is open.*close it"):
        fit(None, "data/train.csv", "study")
    assert (tables_of("study"), Path("study/patient000.pts").exists()) == (before, True)
    with reviewing("study", "study") as client:
        client.wait_until(lambda status: status["tablesCurrent"])
        before = tables_of("study")
        with held_open("results.csv"):
            client.edit(0, "unreadable", reader="AB")
            assert "results.csv is open" in client.wait_until(lambda status: status["problem"])["problem"]
            client.edit(1, "unreadable", reader="AB")
            assert tables_of("study") == before
    assert (client.result.problem, column("state").count("unreadable"), len(column("state"))) == ("", 4, 24)


def test_only_checked_outlines_are_truth():
    fit("model.npz", "data/test.csv", "study", pictures=False)
    fit("model.npz", "data/test.csv", "fits", pictures=False)
    for compare in (
        lambda **how: evaluate("study", "fits", **how),
        lambda **how: agree("study", "fits", "a", **how),
    ):
        with pytest.raises(InputError, match=r"no one has checked them: 8\..*--unchecked"):
            compare()
        assert compare(unchecked=True).n_unchecked == 0
    save_pts(Path("study/patient024.pts"), read_pts(Path("study/patient024.pts")) + 2)
    accept("study/patient025.pts", levels=["L1"], unreadable=True)
    scored, agreed = evaluate("study", "fits"), agree("study", "fits", "a")
    assert (scored.overall.cases, scored.n_unchecked, scored.n_unreadable) == (2, 5, 1)
    assert (agreed.point_errors["all"].cases, agreed.n_unchecked) == (2, 5)
    assert scored.overall.mean == pytest.approx(agreed.point_errors["all"].mean) != 0
    reversed_roles = evaluate("data/test.csv", "study")
    assert (reversed_roles.overall.cases, reversed_roles.n_unreadable, reversed_roles.n_not_fitted) == (
        7,
        1,
        0,
    )


def test_the_convention_of_pts_files_holds_for_both_sides():
    Path("theirs").mkdir()
    for path in Path("data/points").glob("patient02*.pts"):
        for copy in (path, Path("theirs", path.name)):
            shifted = read_pts(path) + (copy == path)
            copy.unlink(missing_ok=True)
            save_pts(copy, shifted)
    shutil.rmtree("data/points/.spinefit", ignore_errors=True)
    assert evaluate("data/test.csv", "theirs", options=ReadingOptions("ibug")).overall.mean == pytest.approx(
        0
    )


def test_each_decision_keeps_its_maker():
    fit("model.npz", "data/test.csv", "study", pictures=False)
    accept("study/patient024.pts", levels=["L1"], grade=2, reader="AB")
    with reviewing("study", "study") as client:
        client.edit(0, "move", level=0, at=[1, 0], reader="CD")
    accept("study/patient024.pts", levels=["L1"], grade=0, reader="EF")
    row = rows_of(Path("study/results.csv"))[0]
    assert (row["reader"], row["reader_grade"]) == ("EF", "0")
    assert row["decisions"] == "accepted by AB; grade 2 by AB; corrected by CD; grade 0 by EF"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 9", "needs a newer spinefit"),
        ('rule = "default"', 'rule = "best"', "rule must be"),
        ('rule = "default"', 'rules = "genant"', "none called 'rules'"),
        ('test.csv"', 'test.csv", spacing_mm = "fine"', "spacing_mm must be"),
    ],
)
def test_a_wrong_setting_is_named(old, new, cause):
    fit("model.npz", "data/test.csv", "study", pictures=False)
    settings = Path("study/study.toml")
    settings.write_text(settings.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"study\.toml.*{cause}"):
        measure("study")


def test_other_outlines_never_replace_a_studys_tables():
    fit("model.npz", "data/test.csv", "study", pictures=False)
    with pytest.raises(InputError, match="choose another --out"):
        measure("data/test.csv", "study")


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/studies.md").read_text(encoding="utf-8")
    for line in page.partition("```sh\n")[2].partition("```")[0].splitlines():
        assert run(*line.split()[1:]) == 0, line
    assert (len(column("level")), column("reader_grade")[0], column("rule")[-1]) == (24, "2", "genant")


def test_the_clicks_of_one_image_stay_with_it():
    folder_of("in", 24, 25)
    Path("in/P01.pts").rename("clicks.pts")
    fit("model.npz", "in/P01.png", "study", centres="clicks.pts", pictures=False)
    fit("model.npz", "in", "study", pictures=False)
    assert column("centres", "study/fits.csv") == ["../clicks.pts", ""]


def test_a_spacing_that_filled_a_gap_does_not_overrule_later_images():
    folder_of("in", 24, 25)
    Path("list.csv").write_text("image\nin/P01.png\n")
    fit("model.npz", "list.csv", "study", options=ReadingOptions(spacing_mm=0.8), pictures=False)
    Path("list.csv").write_text("image,spacing_mm\nin/P01.png,\nin/P02.png,1.6\n")
    fit("model.npz", "list.csv", "study", pictures=False)
    assert column("spacing_mm") == ["0.8", "0.8", "1.6", "1.6"]
    Path("list.csv").rename("away.csv")
    measure("study", pictures=False)
    assert column("spacing_mm") == ["0.8", "0.8", "1.6", "1.6"]
    Path("away.csv").rename("list.csv")
    measure("study", options=ReadingOptions(spacing_mm=0.5), pictures=False)
    assert column("spacing_mm") == ["0.5"] * 4


def test_a_stray_picture_does_not_hide_the_folders_below_it():
    Path("in").mkdir()
    folder_of("in/baseline", 24)
    fit("model.npz", "in", "study", pictures=False)
    shutil.copy("data/images/patient001.png", "in/screenshot.png")
    fit("model.npz", "in", "study", pictures=False)
    measure("study", pictures=False)
    assert "baseline/P01.png" in column("image")


def test_a_study_outlives_its_settings_and_a_copy_is_graded_like_it():
    fit("model.npz", "data/test.csv", "study", pictures=False)
    images = column("image")
    Path("study/study.toml").unlink()
    measure("study", rule="genant", pictures=False)
    assert column("image") == images
    fit("model.npz", "study", "copy", pictures=False)
    assert set(column("rule", "copy/results.csv")) == {"genant"}


@pytest.mark.parametrize(
    ("name", "heading", "message"),
    [
        ("P01.pts", "", "look like shares"),
        ("P01.csv", "# units: mm\n", "look like shares"),
        ("P01.csv", "# units: ft\n", "'ft'"),
    ],
)
def test_points_in_other_units_are_not_read_as_pixels(name, heading, message):
    shutil.copy("data/images/patient024.png", "P01.png")
    points = read_pts(Path("data/points/patient024.pts"))
    points = points / points.max()
    if heading:
        Path(name).write_text(f"{heading}x,y\n" + "".join(f"{x},{y}\n" for x, y in points))
    else:
        save_pts(Path(name), points)
    Path("list.csv").write_text(f"image,points\nP01.png,{name}\n")
    with pytest.raises(InputError, match=message):
        measure("list.csv", "tables", layout="data/layout.toml")


def test_what_was_typed_of_an_image_comes_back_with_it():
    fit("model.npz", folder_of("in", 24, 25), "study", pictures=False)
    title, *lines = Path("study/fits.csv").read_text().splitlines()
    Path("study/fits.csv").write_text(f"{title},group,visit\n{lines[0]},A,0\n{lines[1]},A,1\n")
    Path("in/P02.png").rename("P02.png")
    measure("study", pictures=False)
    Path("P02.png").rename("in/P02.png")
    measure("study", pictures=False)
    assert (column("group"), column("visit")) == (["A"] * 4, ["0", "0", "1", "1"])


def test_images_of_one_name_in_two_manifests_keep_their_own_cells_and_changes():
    for visit, folder in (("2021-03-04", folder_of("first", 24, 25)), ("2023-03-01", folder_of("later", 26))):
        lines = (f"{path.name},{path.stem},{visit},A" for path in sorted(Path(folder).glob("*.png")))
        Path(folder, "list.csv").write_text("\n".join(["image,group,visit,arm", *lines]))
        fit("model.npz", f"{folder}/list.csv", "study", by="arm")
    expected = {}
    for path in Path("study").glob("*.csv"):  # as a spreadsheet saves them: sorted, with dates of its own
        header, *lines = path.read_text().replace("2021-03-04", "3/4/2021").splitlines()
        expected[path] = [f"note {number}" for number in range(len(lines))]
        noted = map(",".join, zip(lines, expected[path], strict=True))
        path.write_text("\n".join([f"{header},mine", *sorted(noted, reverse=True)]))
    Path("later").rename("moved")
    fit(None, "moved/list.csv", "study")
    assert {path: column("mine", path) for path in expected} == expected
    assert Path("study/report.html").read_text().count("<th>Change") == 1


def test_images_that_only_a_folder_keeps_in_the_study_are_named():
    fit("model.npz", folder_of("scans", 24, 25, 26), "study", pictures=False)
    Path("list.csv").write_text("image,group\nscans/P01.png,A\nscans/P02.png,B\n")
    fit(None, "list.csv", "study", pictures=False)
    Path("list.csv").write_text("image,group\nscans/P01.png,A\n")
    assert "does not list: P02.png, P03.png" in " ".join(measure("study", pictures=False).notes)
    settings = Path("study/study.toml")
    settings.write_text(settings.read_text().replace('{ path = "../scans" },', ""))
    assert [each.group for each in measure("study", pictures=False).tables.patients] == ["A"]


def test_accepting_says_where_an_edited_table_went():
    fit("model.npz", folder_of("scans", 24), "study", pictures=False)
    table = Path("study/results.csv")
    table.write_text(table.read_text().replace("predicted", "seen"))
    assert "results.earlier-1.csv" in " ".join(accept("study", flagged=True).notes)


def test_settings_that_a_changed_manifest_outdates_are_named():
    Path("list.csv").write_text("image,spacing_mm,arm\ndata/images/patient024.png,1.6,A\n")
    fit("model.npz", "list.csv", "study", by="arm", options=ReadingOptions(spacing_mm=0.8), pictures=False)
    Path("final.csv").write_text(Path("list.csv").read_text().replace("arm", "treatment"))
    notes = " ".join(fit(None, "final.csv", "study", pictures=False).notes)
    assert "its own spacing, in place of the study's --spacing-mm 0.8" in notes
    assert "No manifest has the column arm" in notes


def test_a_batch_that_is_not_fitted_like_the_last_is_named():
    fit("model.npz", folder_of("scans", 24), "study", facing="left", pictures=False)
    assert "--facing" not in " ".join(fit(None, "scans", "study", pictures=False).notes)
    notes = fit(None, folder_of("more", 25), "study", pictures=False).notes
    assert "more is a new batch, so the last one's --facing does not apply." in notes
