import pickle
import struct
import sys
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile
from pydicom import uid

from spec_tests.files.samples import SECRET, dataset, functional_group, picture, save_dicom, save_png
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.images.reading import read_geometry, read_image
from spinefit.files.options import ReadingOptions
from spinefit.files.tables.rows import Row, row_images

GREY = picture()
DEEP = np.random.default_rng(1).integers(0, 4096, GREY.shape, np.uint16)
RGB = np.dstack([picture(seed=seed) for seed in range(3)])


def png_bytes(width, height, depth, colour_type, rows, after=()):
    """By hand, since Pillow writes neither 16-bit colour nor chunks after the pixels."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)),
        (b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))),
        *after,
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )


def assert_same_picture(found, expected):
    """Up to brightness and a positive contrast."""
    found, expected = found.astype(float), expected.astype(float)
    np.testing.assert_allclose(
        (found - found.min()) / np.ptp(found), (expected - expected.min()) / np.ptp(expected), atol=1e-6
    )


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "pgm"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_eight_bits_are_exact(tmp_path, suffix, mode):
    PIL.Image.fromarray(GREY).convert(mode).save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), GREY, strict=True)


def test_a_palette_is_looked_up(tmp_path):
    indexed = PIL.Image.fromarray(255 - GREY)
    indexed.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    indexed.save(tmp_path / "a.png", transparency=bytes(range(256)))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), GREY)


def test_colour_becomes_luma(tmp_path):
    expected = np.asarray(PIL.Image.fromarray(RGB).convert("L"))
    for path in (save_png(tmp_path / "a.png", RGB), save_dicom(tmp_path / "a.dcm", RGB, "RGB")):
        np.testing.assert_allclose(read_image(path).astype(int), expected, atol=1)


@pytest.mark.parametrize(("colour_type", "colours", "alphas"), [(0, 1, 0), (2, 3, 0), (4, 1, 1), (6, 3, 1)])
def test_sixteen_bit_png_keeps_its_depth(tmp_path, colour_type, colours, alphas):
    rows = np.dstack([DEEP] * colours + [np.full_like(DEEP, 65535)] * alphas).astype(">u2")
    (tmp_path / "a.png").write_bytes(png_bytes(40, 60, 16, colour_type, rows))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), DEEP, strict=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (DEEP, {}),
        (DEEP, {"byteorder": ">"}),
        (DEEP, {"tile": (16, 16)}),
        (DEEP.astype(np.int16) - 2000, {}),
        (DEEP.astype(np.int16) - 2000, {"byteorder": ">"}),
        (DEEP.astype(np.uint32) << 20, {}),
        (DEEP.astype(np.float32) * 1e-9, {}),
        (DEEP.astype(np.float32), {"byteorder": ">"}),
        (4095 - DEEP, {"photometric": "miniswhite"}),
        (np.dstack([DEEP] * 3), {}),
        (np.dstack([DEEP] * 3), {"byteorder": ">"}),
        (np.stack([DEEP] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_deep_tiff_keeps_its_depth(tmp_path, pixels, options, compression):
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression=compression, **options)
    assert_same_picture(read_image(tmp_path / "a.tif"), DEEP)


def test_a_tiffs_thumbnail_is_no_frame(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GREY[::4, ::4], subfiletype=1)
        file.write(GREY)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), GREY)


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
@pytest.mark.parametrize(("orientation", "stored"), [(3, GREY[::-1, ::-1]), (5, GREY.T), (6, np.rot90(GREY))])
def test_exif_rotation_is_applied(tmp_path, suffix, orientation, stored):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(stored).save(
        tmp_path / f"a.{suffix}", exif=exif, **{"quality": 100} if suffix == "jpg" else {}
    )
    np.testing.assert_allclose(
        read_image(tmp_path / f"a.{suffix}").astype(int), GREY, atol=2 * (suffix == "jpg")
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_sixteen_bit_colour_is_turned_as_other_images_are(tmp_path, orientation):
    for name, pixels in {"grey.tif": DEEP, "colour.tif": np.dstack([DEEP] * 3)}.items():
        tifffile.imwrite(tmp_path / name, pixels, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(read_image(tmp_path / "colour.tif"), read_image(tmp_path / "grey.tif"))


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "bmp"])
def test_unequal_resolutions_mean_pixels_that_are_not_square(tmp_path, suffix):
    path, exif = tmp_path / f"a.{suffix}", PIL.Image.Exif()
    PIL.Image.fromarray(GREY).save(path, dpi=(254, 127))
    assert (read_image(path).shape, read_geometry(path).spacing_mm) == ((120, 40), None)
    assert read_geometry(path, ReadingOptions(spacing_mm=(0.3, 0.3))).shape == (60, 40)
    if suffix != "bmp":
        exif[0x0112] = 6
        PIL.Image.fromarray(GREY).save(path, dpi=(254, 127), exif=exif)
        assert read_image(path).shape == (40, 120)


def test_exif_may_follow_a_pngs_pixels(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "a.png").write_bytes(png_bytes(60, 40, 8, 0, np.rot90(GREY), [(b"eXIf", exif.tobytes()[6:])]))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), GREY)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (DEEP, {"syntax": uid.ImplicitVRLittleEndian}),
        (DEEP, {"syntax": uid.DeflatedExplicitVRLittleEndian}),
        (DEEP, {"syntax": uid.RLELossless}),
        (DEEP, {"syntax": uid.JPEG2000Lossless, "bits": 12}),
        (4095 - DEEP, {"photometric": "MONOCHROME1", "bits": 12}),
        (4095 - DEEP, {"photometric": "MONOCHROME1", "bits": 12, "PresentationLUTShape": "INVERSE"}),
        (4095 - DEEP, {"bits": 12, "PresentationLUTShape": "INVERSE"}),
        (DEEP, {"syntax": uid.JPEGLosslessSV1, "bits": 12}),
        (DEEP, {"syntax": uid.JPEGLSLossless}),
        (DEEP.astype(np.int16) - 2048, {"bits": 12}),
        (2047 - DEEP.astype(np.int16), {"photometric": "MONOCHROME1", "bits": 12}),
        (DEEP, {"RescaleSlope": 0.25, "RescaleIntercept": -1024}),
        (4095 - DEEP, {"RescaleSlope": -2, "RescaleIntercept": 7}),
        (DEEP, {"photometric": "MONOCHROME1", "RescaleSlope": -1, "RescaleIntercept": 0}),
        (DEEP, {"RescaleSlope": None, "RescaleIntercept": None, "WindowCenter": 5, "WindowWidth": 2}),
    ],
)
def test_dicom_without_an_extension_gives_the_displayed_picture(tmp_path, pixels, options):
    assert_same_picture(read_image(save_dicom(tmp_path / "IM0001", pixels, **options)), DEEP)


def test_old_dicom_without_a_preamble(tmp_path):
    bare = dataset(DEEP)
    del bare.file_meta
    bare.save_as(tmp_path / "IM0001", implicit_vr=True)
    np.testing.assert_array_equal(read_image(tmp_path / "IM0001"), DEEP)


def test_dicom_palette(tmp_path):
    table = (np.arange(255, -1, -1, dtype="<u2") * 257).tobytes()
    palette = {}
    for colour in ("Red", "Green", "Blue"):
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        palette[f"{colour}PaletteColorLookupTableData"] = table
    assert_same_picture(read_image(save_dicom(tmp_path / "a", 255 - GREY, "PALETTE COLOR", **palette)), GREY)


ALONE = {"PixelSpacing": [0.2, 0.2]}
BOTH = ALONE | {"ImagerPixelSpacing": [0.2, 0.2]}
DISTANCES = {"DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 800}
CALIBRATED = functional_group(
    ProjectionPixelCalibrationSequence={"ObjectPixelSpacingInCenterOfBeam": [0.125] * 2}
)


@pytest.mark.parametrize(
    ("attributes", "by_default", "on_request"),
    [
        ({}, (None, "none"), None),
        ({"PixelSpacing": [0, 0]}, (None, "none"), None),
        ({"PixelSpacing": None}, (None, "none"), None),
        ({"PixelSpacing": [0.2, 0.2]}, (0.2, "dicom"), None),
        (
            {
                "SharedFunctionalGroupsSequence": [
                    functional_group(PixelMeasuresSequence={"PixelSpacing": [0.3, 0.3]})
                ]
            },
            (0.3, "dicom"),
            None,
        ),
        ({"ImagerPixelSpacing": [0.2, 0.2]}, (None, "none"), (0.2, "dicom detector")),
        (BOTH, (None, "none"), (0.2, "dicom detector")),
        (BOTH | {"PixelSpacingCalibrationType": "FIDUCIAL"}, (0.2, "dicom"), None),
        (BOTH | {"PixelSpacing": [0.17, 0.17]}, (0.17, "dicom"), None),
        (ALONE | {"EstimatedRadiographicMagnificationFactor": 1.25}, (None, "none"), (0.2, "dicom detector")),
        (ALONE | DISTANCES, (None, "none"), (0.2, "dicom detector")),
        (ALONE | DISTANCES | {"Modality": "CT"}, (0.2, "dicom"), None),
        (ALONE | DISTANCES | {"PixelSpacingCalibrationType": "GEOMETRY"}, (0.2, "dicom"), None),
        (BOTH | {"SharedFunctionalGroupsSequence": [CALIBRATED]}, (0.125, "dicom"), None),
    ],
)
def test_spacing_at_the_detector_is_used_only_on_request(tmp_path, attributes, by_default, on_request):
    path = save_dicom(tmp_path / "a.dcm", GREY, **attributes)
    for request, expected in {False: by_default, True: on_request or by_default}.items():
        geometry = read_geometry(path, ReadingOptions(detector_spacing=request))
        assert (geometry.spacing_mm, geometry.spacing_source) == expected


def test_the_option_comes_before_the_manifest_and_that_before_dicom(tmp_path):
    path = save_dicom(tmp_path / "a.dcm", GREY, PixelSpacing=[0.2, 0.2])
    listed, given = (read_geometry(path, ReadingOptions(spacing_mm=mm), (0.3, 0.3)) for mm in (None, 0.4))
    assert (listed.spacing_mm, listed.spacing_source) == (0.3, "manifest")
    assert (given.spacing_mm, given.spacing_source) == (0.4, "option")


@pytest.mark.parametrize(
    ("attribute", "values", "spacing"),
    [
        ("PixelSpacing", [0.34, 0.2], 0.2),
        ("ImagerPixelSpacing", [0.34, 0.2], None),
        ("PixelAspectRatio", [17, 10], None),
    ],
)
def test_tall_pixels_are_made_square_and_points_follow_them(tmp_path, attribute, values, spacing):
    y, x = np.mgrid[:61, :40]
    blob = 60000 * np.exp(-((x - 21.3) ** 2 + (y - 44.6) ** 2) / 18)
    path = save_dicom(tmp_path / "a.dcm", blob.astype(np.uint16), **{attribute: values})
    geometry, image = read_geometry(path), read_image(path)
    assert image.shape == geometry.shape == (103, 40)
    assert geometry.spacing_mm == spacing
    centre = np.array([np.average(axis, weights=image) for axis in np.indices(image.shape)[::-1]])
    np.testing.assert_allclose(geometry.to_file(centre), (21.3, 44.6), atol=0.01)
    np.testing.assert_allclose(geometry.to_square(np.array([21.3, 44.6])), centre, atol=0.02)
    with pytest.raises(InputError, match="not square"):
        read_geometry(path, ReadingOptions(spacing_mm=0.2))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "dcm"])
@pytest.mark.parametrize("kept", [0, 0.03, 0.3, 0.9])
def test_a_cut_off_image_is_refused_by_name(tmp_path, suffix, kept):
    path = tmp_path / f"scan.{suffix}"
    save_dicom(path, GREY) if suffix == "dcm" else PIL.Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"scan\.{suffix}: .*(empty|cut off|damaged)"):
        read_image(path)


def test_a_bad_dicom_header_is_not_quoted(tmp_path, recwarn):
    path = save_dicom(tmp_path / "a.dcm", GREY)
    path.write_bytes(path.read_bytes().replace(b"MONOCHROME2 ", SECRET.encode()))
    with pytest.raises(InputError) as refusal:
        read_image(path)
    assert SECRET not in str(refusal.value)
    assert not recwarn.list


@pytest.mark.parametrize("side", [13_000, 1_000_000])
def test_too_many_pixels_are_refused_by_the_header(tmp_path, side):
    (tmp_path / "a.png").write_bytes(png_bytes(side, side, 8, 0, GREY))
    save_dicom(tmp_path / "a.dcm", GREY, Rows=60_000, Columns=60_000)
    for name in ("a.png", "a.dcm"):
        with pytest.raises(InputError, match="limit is 150,000,000"):
            read_geometry(tmp_path / name)


def test_a_deflated_dicom_is_measured_before_it_is_read(tmp_path, monkeypatch):
    path = save_dicom(
        tmp_path / "a", np.zeros((1000, 1000), np.uint8), syntax=uid.DeflatedExplicitVRLittleEndian
    )
    monkeypatch.setattr("spinefit.files.images.dicom.MAX_DEFLATED_BYTES", 100 * path.stat().st_size)
    with pytest.raises(InputError, match="once inflated"):
        read_geometry(path)


def test_other_refusals(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "nan.tif", np.full((4, 4), np.nan, np.float32))
    (tmp_path / "notes.png").write_text("not a picture")
    save_dicom(tmp_path / "clip.dcm", np.stack([GREY, GREY]))
    causes = {
        "nan.tif": "NaN",
        "notes.png": "PNG, JPEG",
        "clip.dcm": "2 frames",
        "absent.png": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(MissingExtraError, match=r'pip install "spinefit\[dicom\]"'):
        read_image(tmp_path / "clip.dcm")


def test_images_travel_without_their_pixels_and_name_their_row(tmp_path):
    path = save_png(tmp_path / "a.png")
    sent = pickle.dumps(row_images([(Row("data.csv, row 2", "", path), read_geometry(path))]))
    assert len(sent) < GREY.size
    images = pickle.loads(sent)
    np.testing.assert_array_equal(list(images[:1]), [GREY])
    path.unlink()
    with pytest.raises(InputError, match=r"data.csv, row 2: .*a\.png"):
        images[0]
