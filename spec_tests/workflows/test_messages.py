"""What the commands tell someone who tries them in the obvious way."""

import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from spec_tests.workflows.outlining import rows_of, run
from spinefit import InputError, accept, fit, import_annotations, measure, train
from spinefit.cli import printing
from spinefit.cli.main import app

pytestmark = pytest.mark.usefixtures("in_a_tiny_study")


@pytest.fixture(scope="module")
def tiny_study(tiny_study, tmp_path_factory):
    """With the fits of four images in out/."""
    folder = shutil.copytree(tiny_study, tmp_path_factory.mktemp("fitted"), dirs_exist_ok=True)
    fit(folder / "model.npz", folder / "data/test.csv", folder / "out", pictures=False)
    return folder


def test_the_list_of_commands_is_whole_and_cuts_no_summary_short():
    commands = CliRunner().invoke(app, ["--help"], terminal_width=78).output.partition("Running a study:")[2]
    assert all(f"\n  {name} " in commands for name in get_command(app).commands)
    assert "..." not in commands


def test_a_folder_of_results_keeps_its_patients_and_millimetres():
    import_annotations("data/test.csv", "imported", facing="left")
    for folder in ("out", "imported"):
        measure(folder, f"tables/{folder}", pictures=False)
        first = rows_of(Path("tables", folder, "results.csv"))[0]
        assert (first["group"], first["unit"]) == ("patient024", "mm")
    assert train("imported", "second.npz").model.n_images == 4


def test_images_with_no_points_lead_to_the_review():
    with pytest.raises(InputError, match=r"no image has a point file.*`spinefit review`"):
        train("data/images", "second.npz")


def test_a_model_that_needs_clicks_says_so_and_long_lists_are_cut(capsys, monkeypatch):
    assert run("fit", "model.npz", "data/test.csv", "--no-pictures", "--out", "out") == 0
    assert "cannot find the spine" not in capsys.readouterr().out
    monkeypatch.setattr(printing, "MOST_LINES", 2)
    assert run("fit", "model.npz", "data/images", "--no-pictures", "--out", "bare") == 0
    said = capsys.readouterr().out
    assert "cannot find the spine by itself, and there are no clicks for patient000.png" in said
    assert "patient000.png, L1 L2: the count of levels is doubtful" in said
    assert said.count("flagged: patient") == 2
    assert run("accept", "bare") == 0
    assert "still flagged: 22 more" in capsys.readouterr().out


def test_the_files_that_a_fit_keeps_take_one_line(capsys):
    accept("out", flagged=True)
    assert run("fit", "model.npz", "data/test.csv", "--no-pictures", "--out", "out") == 0
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("Kept"))
    assert line.endswith("patient026.pts and 1 more.")
