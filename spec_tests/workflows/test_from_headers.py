"""Patients and visits from DICOM headers, with no identifier in any output."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom
import pytest

from spec_tests.files.samples import SECRET, save_dicom
from spec_tests.workflows.outlining import rows_of, run
from spinefit.files.tables.manifests import read_manifest

pytestmark = pytest.mark.usefixtures("in_a_tiny_study")
IDENTIFIERS = (SECRET, "X90417", "X90555", "20191125", "2019-11-25", "19410203")


def export(disc, number, patient, day, born="19410203", **more):
    """An image with its points, whose folders and name give its patient away."""
    row = read_manifest(Path("data/test.csv")).rows[number]
    path = Path(f"{SECRET}_{disc}/{patient}/{day}_{number}.dcm")
    header = {"PatientID": patient, "StudyDate": day, "PatientBirthDate": born, "PixelSpacing": [1.6, 1.6]}
    save_dicom(path, np.asarray(PIL.Image.open(row.image)), **header, **more)
    shutil.copy(row.points, path.with_suffix(".pts"))
    with Path(f"{SECRET}_{disc}.csv").open("a") as clicks:
        clicks.write("image,level,x,y\n")
        centres = np.loadtxt(row.centres, skiprows=3, max_rows=2)
        clicks.writelines(f"{path.name},L{n},{x},{y}\n" for n, (x, y) in enumerate(centres, 1))
    return path


def fit(disc, *more):
    return run(
        "fit", "model.npz", f"{SECRET}_{disc}", "--centres", f"{SECRET}_{disc}.csv", "--out", "out", *more
    )


def visits(folder="out"):
    """Each patient's, by pseudonym."""
    for path in Path(folder).rglob("*"):
        content = str(path).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not [each for each in IDENTIFIERS if each.encode() in content], path
    found = {}
    for row in rows_of(Path(folder, "patients.csv")):
        found.setdefault(row["group"], []).append(row["visit"])
    return found


def test_pseudonyms_and_days_hold_over_a_studys_life():
    export("a", 0, "X90417", "20191125")
    export("a", 1, "X90555", "20191125")
    export("a", 2, "x90417", "20191205")
    assert fit("a", "--from-headers") == 0
    first = visits()
    assert sorted(first.values()) == [["0"], ["0", "10"]]
    # An earlier visit arrives on another disc while the first is away, and the option is remembered.
    Path(f"{SECRET}_a").rename("away")
    export("b", 3, "X90417", "20191120")
    assert fit("b") == 0
    expected = {group: ["0", "5", "15"] if own[1:] else own for group, own in first.items()}
    assert visits() == expected
    Path("away").rename(f"{SECRET}_a")
    shutil.rmtree("out/.spinefit")
    assert run("measure", "out") == 0
    assert visits() == expected
    assert len(list(Path("out").glob("*.pts"))) == len(list(Path("out/overlays").glob("*.jpg"))) == 4


def test_measure_keeps_its_own_key_and_names_bad_files_only_on_the_screen(capsys):
    export("a", 0, "X90417", "20191125")
    export("a", 1, "X90417", "20191126")
    export("a", 2, "X90555", "20191125").with_suffix(".pts").write_text("cut")
    words = ("measure", f"{SECRET}_a", "--layout", "layout.toml", "--from-headers", "--out")
    shutil.copy("data/layout.toml", "layout.toml")
    found = [(run(*words, out), visits(out)) for out in ("out", "out", "other")]
    assert found[0] == found[1]
    assert found[0][0] == 1
    assert ["0", "1"] in found[0][1].values()
    assert found[0][1].keys().isdisjoint(found[2][1])
    assert "X90555" in capsys.readouterr().err


def test_patients_who_cannot_be_told_apart_are_refused(capsys):
    export("a", 0, "X90417", "20191125")
    export("a", 1, "X90417", "20191126", born="19500101")
    export("a", 2, "X90555", "20191125")
    save_dicom(Path(f"{SECRET}_a/IM1"), np.zeros((9, 9), np.uint8), PatientID="0", PatientName="Anonymous")
    assert fit("a", "--from-headers") == 1
    said = capsys.readouterr().err
    assert (said.count("another date of birth"), said.count("names its patient")) == (2, 1)
    assert visits()


def test_the_option_is_refused_where_it_cannot_hide_the_names(capsys):
    export("a", 0, "X90417", "20191125")
    assert (fit("a"), fit("a", "--from-headers")) == (0, 2)
    assert "under their own names" in capsys.readouterr().err
    assert run("fit", "model.npz", "data/test.csv", "--from-headers", "--out", "other") == 2


def test_a_frontal_view_is_flagged_as_such_even_once_it_is_away():
    path = export("a", 0, "X90417", "20191125")
    made = pydicom.dcmread(path)
    made.ViewPosition = "AP"
    made.save_as(path)
    assert fit("a") == 0
    for _ in ("at hand", "away"):
        assert ["frontal" in row["flag_cause"] for row in rows_of(Path("out/results.csv"))] == [True, True]
        shutil.rmtree(f"{SECRET}_a", ignore_errors=True)
        assert run("measure", "out") == 0


@pytest.mark.parametrize(("born", "other"), [("19410203", {"PatientSex": "F"}), ("", {"PatientName": "B^C"})])
def test_two_people_with_one_patient_id_are_not_joined(born, other, capsys):
    export("a", 0, "X90417", "20191125", born, PatientSex="M")
    export("a", 1, "X90417", "20191205", born, **other)
    assert fit("a", "--from-headers") == 2
    assert "shares its patient ID with someone of another" in capsys.readouterr().err


def test_a_lost_key_is_not_replaced_and_pseudonyms_are_no_paths(capsys):
    export("a", 0, "X90417", "20191125")
    assert fit("a", "--from-headers") == 0
    assert run("fit", "model.npz", "out", "--out", "copy") == 2
    assert "under pseudonyms" in capsys.readouterr().err
    Path("out/private.key").unlink()
    export("b", 1, "X90417", "20191205")
    assert fit("b") == 2
    assert "private.key is missing" in capsys.readouterr().err
    assert not Path("out/private.key").exists()
