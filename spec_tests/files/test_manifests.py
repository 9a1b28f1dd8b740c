import unicodedata
from dataclasses import replace

import numpy as np
import pytest

from spec_tests.files.samples import LAYOUT, picture, save_dicom, save_png, save_pts, spine
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.layouts import write_layout
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.records import VertebraRecord
from spinefit.files.outputs.folders import open_folder
from spinefit.files.tables.manifests import read_manifest, write_manifest
from spinefit.files.tables.rows import row_centres, row_geometry
from spinefit.studies.annotated import load_annotated
from spinefit.studies.sources import with_centres

CLEAN = """image,points,spacing_mm,group,status_L2
scans/é.png,scans/é.pts,0.25,Zoë,grade2
scans/b.png,scans/b.pts,1.5,p2,normal
scans/c.png,,,,
"""
HEADER, BODY = CLEAN.split("\n", 1)
AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("0.25", "0,25").replace("1.5", "1,500"),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal comma": CLEAN.replace("0.25", '"0,25"'),
    "units": CLEAN.replace("0.25", "0.25 mm"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "headers": " Image , POINTS,Spacing (mm),Group,Status l2\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "Image, and what goes with it\nsep=,\n\n" + CLEAN,
    "two pasted together": CLEAN.replace("scans/b.png", f"{HEADER}\nscans/b.png"),
    "spaces": CLEAN.replace(",", " , ").replace("grade2", "Grade 2"),
    "spare columns": "".join(f',{line},"a, b",\n' for line in CLEAN.splitlines()),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "from R": CLEAN.replace(",,,,", ",NA,NA,NA,NA"),
}


@pytest.fixture
def folder(tmp_path):
    for shift, name in enumerate("ébc"):
        save_png(tmp_path / f"scans/{name}.png")
        if name != "c":
            save_pts(tmp_path / f"scans/{name}.pts", spine(shift))
    write_layout(tmp_path / "layout.toml", LAYOUT)
    return tmp_path


def saved(folder, text, encoding="utf-8"):
    (folder / "data.csv").write_bytes(text.encode(encoding))
    return folder / "data.csv"


@pytest.mark.parametrize("text", [CLEAN, *AS_SAVED.values()], ids=["clean", *AS_SAVED])
def test_a_manifest_as_people_save_it(folder, text):
    annotated = load_annotated(saved(folder, text))
    data, n_skipped = annotated.examples, len(annotated.study.rows) - len(annotated.cases)
    assert [case.row.image for case in annotated.cases] == [folder / "scans/é.png", folder / "scans/b.png"]
    np.testing.assert_array_equal(data.points, [spine(0), spine(1)])
    assert (data.layout, n_skipped, data.centres, data.groups) == (LAYOUT, 1, None, ("zoë", "p2"))
    assert data.spacings_mm.tolist() == [0.25, 1.5]
    assert data.unfractured.tolist() == [[True, False, True], [True, True, True]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.25", "0,25", "row 2: 6 cells under 5 columns"),
        ("0.25", "-1", "row 2: a pixel must measure"),
        ("0.25", "25 um", "row 2: .*plain number"),
        ("1.5", '"1,500"', "row 3: .*thousands"),
        ("grade2", "broken", "row 2: status_L2 must be"),
        ("scans/b.png", "", "row 3: the image is missing"),
        ("b.png", "x.png", r"row 3: .*x\.png: no such file"),
        ("b.png", "b" * 300, "row 3: .*cannot be the name"),
        ("p2", '"p2', "stray quotation mark"),
        ("group", "Points", "2 columns are called points"),
        ("image", "file", "no header row with a column called image"),
        (BODY, "", "lists no images"),
    ],
)
def test_a_fault_names_the_file_the_row_and_the_cause(folder, old, new, cause):
    with pytest.raises(InputError, match=rf"data\.csv.*{cause}"):
        load_annotated(saved(folder, CLEAN.replace(old, new)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_not_guessed(folder, encoding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_manifest(saved(folder, CLEAN, encoding))


def test_a_bad_row_leaves_the_others_standing(folder):
    rows = read_manifest(saved(folder, CLEAN.replace("0.25", "wide"))).rows
    assert [bool(row.problem) for row in rows] == [True, False, False]


def test_a_folder_or_an_image_stands_in_for_a_manifest(folder):
    np.testing.assert_array_equal(load_annotated(folder / "scans").examples.points, [spine(1), spine(0)])
    assert load_annotated(folder / "scans").examples.layout == LAYOUT
    np.testing.assert_array_equal(load_annotated(folder / "scans/b.png").examples.points, [spine(1)])


def test_a_correction_comes_before_our_own_file_and_two_are_ambiguous(tmp_path):
    save_png(tmp_path / "a.png")
    records = dict.fromkeys(LAYOUT.names, VertebraRecord())
    with open_folder(tmp_path) as folder:
        write_outlines(folder.staging / "a.pts", Outlines(spine(), records), LAYOUT, Geometry(40, 60))
        write_outlines(
            folder.staging / "a.json", Outlines(spine(1), records), LAYOUT, Geometry(40, 60), "a.png"
        )
    (tmp_path / "a.json").write_text((tmp_path / "a.json").read_text() + "\n")
    np.testing.assert_array_equal(load_annotated(tmp_path, LAYOUT).examples.points, [spine(1)])
    save_pts(tmp_path / "a.pts", spine(2))
    with pytest.raises(InputError, match=r"a\.pts and a\.json"):
        load_annotated(tmp_path, LAYOUT)


@pytest.fixture
def patients(tmp_path):
    for patient in ("p1", "p2"):
        save_dicom(tmp_path / patient / "IM0001", picture())
    return read_manifest(tmp_path)


def test_centres_go_to_the_right_one_of_two_namesakes(patients, tmp_path):
    clicks = saved(tmp_path, "image,level,x,y\np2\\IM0001,L2,3,4\np1/IM0001,L1,1,2\n")
    rows = with_centres(patients, clicks).rows
    assert [row.stem for row in rows] == ["p1_IM0001", "p2_IM0001"]
    centres = np.nan_to_num([row_centres(row, row_geometry(row), LAYOUT) for row in rows])
    assert centres.tolist() == [[[1, 2], [0, 0], [0, 0]], [[0, 0], [3, 4], [0, 0]]]


def test_centres_of_one_patient_never_go_to_another(patients, tmp_path):
    clicks = saved(tmp_path, "image,level,x,y\np1/IM0001,L1,1,2\n")
    assert [row.centres for row in with_centres(patients, clicks).rows] == [clicks, None]
    with pytest.raises(InputError, match="not an image of"):
        with_centres(read_manifest(tmp_path / "p2/IM0001"), clicks)


@pytest.mark.parametrize(("name", "cause"), [("IM0001", "could be"), ("p1/IM001", "not an image of")])
def test_centres_that_name_no_single_image(patients, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        with_centres(patients, saved(tmp_path, f"image,level,x,y\n{name},L1,1,2\n"))


@pytest.mark.parametrize("name", ["=1+1.png", "-a, b;c.png", " 'x\".png"])
def test_a_written_manifest_reads_back(folder, name):
    first, second, _ = read_manifest(saved(folder, CLEAN)).rows
    rows = [
        replace(first, image=save_png(folder / "out" / name), group="@ward"),
        replace(second, spacing_mm=(1, 2)),
    ]
    write_manifest(folder / "out/fits.csv", rows, LAYOUT.names)
    for row, back in zip(rows, read_manifest(folder / "out/fits.csv").rows, strict=True):
        assert back.image.samefile(row.image)
        assert back.points.samefile(row.points)
        assert (back.group, back.spacing_mm, back.statuses) == (row.group, row.spacing_mm, row.statuses)
