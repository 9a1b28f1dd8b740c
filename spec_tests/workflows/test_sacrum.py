"""S1 with its upper endplate alone, from the points file to the tables."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from spec_tests.measures.spines import LUMBOSACRAL, lumbosacral
from spec_tests.workflows.outlining import rows_of, run
from spinefit import Examples, InputError
from spinefit.editing.renaming import flip_facing, shift_levels
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.layouts import write_layout
from spinefit.files.landmarks.outlines import read_outlines, write_outlines
from spinefit.files.landmarks.pts import write_pts


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_layout(Path("layout.toml"), LUMBOSACRAL)
    Image.new("L", (240, 240)).save("a.png")
    Path("data.csv").write_text("image,points\na.png,a.pts\n")


def last_joint(points):
    write_pts(Path("a.pts"), points)
    assert run("measure", "data.csv", "--out", "out") == 0
    return rows_of(Path("out/joints.csv"))[-1]


def test_the_endplate_reaches_the_joints_and_the_overlay():
    row = last_joint(lumbosacral())
    assert (row["joint"], row["flagged"], row["meyerding_grade"], row["angle_deg"]) == ("L5-S1", "0", "2", "")
    found = [float(row[name]) for name in ("sacral_slope_deg", "disc_angle_deg", "slip_percent")]
    assert found == pytest.approx([40, -14, 30], abs=0.01)
    assert rows_of(Path("out/results.csv"))[-1]["state"] == "drawn"
    assert run("check", "data.csv", "--out", "checked") == 0


@pytest.mark.parametrize("wrong", [lambda ends: ends[::-1], lambda ends: ends * [[1], [0]]])
def test_an_endplate_that_is_reversed_or_astray_is_flagged(wrong):
    points = lumbosacral(slip=0)
    points[8:10] = wrong(points[8:10].copy())
    assert last_joint(points)["flagged"] == "1"


@pytest.mark.parametrize("missing", [[6, 7], [9, 10, 11], [11], [8, 9]])
def test_no_other_part_of_a_vertebra_may_be_absent(missing):
    points = lumbosacral(whole=True)
    points[missing] = np.nan
    write_pts(Path("a.pts"), points)
    with pytest.raises(InputError, match="partly NaN"):
        read_outlines(Path("a.pts"), layout=LUMBOSACRAL)


@pytest.mark.parametrize(("name", "picture"), [("b.pts", ""), ("b.json", "a.png")])
def test_it_is_saved_with_its_record(name, picture):
    write_pts(Path("a.pts"), lumbosacral())
    first = read_outlines(Path("a.pts"), layout=LUMBOSACRAL)
    write_outlines(Path(name), first, LUMBOSACRAL, Geometry(240, 240), picture)
    second = read_outlines(Path(name), Geometry(240, 240), LUMBOSACRAL)
    assert second.points == pytest.approx(first.points, nan_ok=True, abs=0.001)
    assert list(second.records) == ["L4", "L5", "S1"]


@pytest.mark.parametrize(("facing", "mirror"), [("right", 1), ("left", -1)])
def test_it_is_imported(facing, mirror):
    points = (lumbosacral() - 120) * (mirror, 1) + 120
    write_pts(Path("a.pts"), points[[*range(8), 9, 8, 10, 11]])
    assert run("import", "data.csv", "--out", "new", "--facing", facing) == 0
    (path,) = Path("new").rglob("a.pts")
    assert read_outlines(path, layout=LUMBOSACRAL).points == pytest.approx(points, nan_ok=True, abs=0.001)


def test_it_is_flipped_with_the_spine_and_neither_lost_in_a_shift_nor_learnt_from():
    points = lumbosacral()
    assert flip_facing(points, LUMBOSACRAL)[8:10] == pytest.approx(points[[9, 8]])
    with pytest.raises(InputError, match="only its upper endplate"):
        shift_levels(points, LUMBOSACRAL, -1)
    assert np.isnan(Examples([np.zeros((9, 9))], [points], LUMBOSACRAL).points[0, 8:]).all()
