"""What a hospital's disc and an export for training hold besides plain lateral radiographs."""

import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from spec_tests.files.samples import ENCODERS, LAYOUT, dataset, picture, save_dicom, save_png, save_pts, spine
from spinefit import ReadingOptions, check
from spinefit.errors import InputError
from spinefit.files.clips.frames import open_frames
from spinefit.files.images.reading import read_header, read_image
from spinefit.files.landmarks.layouts import write_layout
from spinefit.files.tables.manifests import read_manifest


def save_others(folder):
    for name, kind in {
        "PR": uid.GrayscaleSoftcopyPresentationStateStorage,
        "SR": uid.XRayRadiationDoseSRStorage,
    }.items():
        made = dataset(picture(), SOPClassUID=kind, Modality=name)
        del made.PixelData, made.Rows, made.Columns
        made.save_as(folder / name, implicit_vr=False, enforce_file_format=True)
    save_dicom(folder / "DOSE", picture(50), SeriesDescription="Dose Report")
    save_dicom(folder / "SHOT", picture(50), ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"])


@pytest.mark.parametrize(
    "pictures",
    [["DICOMDIR", "clinic.png", "web/IM0.png"], ["LOGO.png", "viewer/a.png"], ["clinic.png", "web/IM0.png"]],
)
def test_the_radiographs_of_a_disc_are_found_and_all_else_gets_one_note(tmp_path, pictures):
    for name in pictures:
        save_png(tmp_path / name)
    for name in ("DICOM/PA0/IM0", "DICOM/PA1/ST0/IM0", "IM9"):
        save_dicom(tmp_path / name, picture(), SeriesDescription="low dose lateral")
    save_others(tmp_path / "DICOM/PA0")
    manifest = read_manifest(tmp_path)
    assert [row.name for row in manifest.rows] == ["DICOM/PA0/IM0", "DICOM/PA1/ST0/IM0", "IM9"]
    (note,) = manifest.notes
    for part in ("presentation states and the like (2)", "dose screens (1)", "logos and previews (2)"):
        assert part in note


@pytest.mark.parametrize(
    ("description", "kept"),
    [
        ("Dose reduced lateral", True),
        ("Lateral for reporting", True),
        ("Dose", False),
        ("Rapport de dose", False),
    ],
)
def test_only_a_description_of_a_screen_passes_an_image_over(tmp_path, description, kept):
    save_png(tmp_path / "reviewer/a.png")
    save_dicom(tmp_path / "scans/IM0", picture(), SeriesDescription=description)
    assert [row.name for row in read_manifest(tmp_path).rows] == ["reviewer/a.png", *["scans/IM0"] * kept]


def test_a_damaged_file_is_not_passed_over_and_nor_are_screen_shots_that_are_all_there_is(tmp_path):
    save_others(tmp_path)
    assert [row.name for row in read_manifest(tmp_path).rows] == ["SHOT"]
    path = save_dicom(tmp_path / "IM1", picture())
    path.write_bytes(path.read_bytes()[:400])
    (error,) = check(tmp_path).errors
    assert "IM1" in error


def test_a_series_keeps_only_its_frames(tmp_path):
    for number in range(5):
        save_dicom(tmp_path / f"IM{number}", picture(), InstanceNumber=number)
    save_others(tmp_path)
    clip = open_frames(tmp_path)
    assert (len(clip), len(clip.notes)) == (5, 1)


@pytest.mark.parametrize(
    ("attributes", "frontal"),
    [
        ({"ViewPosition": "AP"}, True),
        ({"ViewPosition": "PA", "SeriesDescription": "lat"}, True),
        ({"SeriesDescription": "L-SPINE a.p."}, True),
        ({"SeriesDescription": "LSpineAP"}, True),
        ({"ProtocolName": "Rachis lombaire face"}, True),
        ({"SeriesDescription": "profil", "ProtocolName": "L-spine AP"}, False),
        ({"PatientOrientation": ["L", "F"]}, True),
        ({"ViewPosition": "LL", "PatientOrientation": ["L", "F"]}, False),
        ({"SeriesDescription": "T-spine LAT", "PatientOrientation": ["L", "F"]}, False),
        ({"SeriesDescription": "AP and lateral", "PatientOrientation": ["A", "F"]}, False),
        ({"SeriesDescription": "Chapter apex"}, False),
    ],
)
def test_a_header_that_says_frontal_is_doubted(tmp_path, attributes, frontal):
    save_dicom(tmp_path / "a.dcm", picture(), **attributes)
    write_layout(tmp_path / "layout.toml", LAYOUT)
    for _ in ("without points", "with points"):
        assert ["frontal view" in doubt for doubt in check(tmp_path).doubts] == [True] * frontal
        save_pts(tmp_path / "a.pts", spine())


@pytest.mark.parametrize("pad", [b" ", b"\0", b"\xff", b"junk"])
def test_any_bytes_may_pad_a_jpeg_but_a_cut_one_is_refused(tmp_path, pad):
    path = save_dicom(tmp_path / "a.dcm", picture(), syntax=uid.JPEGLosslessSV1)
    made, stream = pydicom.dcmread(path), bytes(ENCODERS[uid.JPEGLosslessSV1](picture(), 8))
    made.PixelData = encapsulate([stream + pad])
    made.save_as(path)
    assert (read_image(path) == picture()).all()
    made.PixelData = encapsulate([stream[:-200] + pad])
    made.save_as(path)
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize(
    ("steps", "spacing_mm", "cause"),
    [
        ("* Resize to 40x60 (Stretch)", None, "stretched"),
        ("* Resize to 40x60 (Stretch)", (1, 1.1), ""),
        ("* 50% probability of horizontal flip", None, "augmented"),
        ("* Resize to 40x60 (Fit within)\n* Random Gaussian blur", None, ""),
    ],
)
def test_roboflows_copies_are_one_patient_and_its_distortions_are_doubted(tmp_path, steps, spacing_mm, cause):
    (tmp_path / "README.roboflow.txt").write_text(steps)
    write_layout(tmp_path / "layout.toml", LAYOUT)
    for letter in "ab":
        save_pts(save_png(tmp_path / f"train/p1_png.rf.{letter * 32}.png").with_suffix(".pts"), spine())
    assert [row.group for row in read_manifest(tmp_path).rows] == ["p1", "p1"]
    doubts = check(tmp_path, options=ReadingOptions(spacing_mm=spacing_mm)).doubts
    assert [cause in doubt for doubt in doubts] == [True, True] * bool(cause)


def test_a_square_export_without_its_readme_counts_as_stretched(tmp_path):
    assert read_header(save_png(tmp_path / f"a_png.rf.{'0' * 32}.png", picture(40, 40))).stretched
    assert not read_header(save_png(tmp_path / "a.png", picture(40, 40))).stretched
