"""Whole commands on files as researchers have them: nothing misread, lost or leaked."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sysconfig
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import PIL.Image
import psutil
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from typer.testing import CliRunner

from spec_tests.files.samples import SECRET, save_dicom, save_png, save_pts
from spec_tests.files.test_fuzzing import grafted
from spinefit.cli.main import app
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import write_layout
from spinefit.files.landmarks.points import read_points
from spinefit.files.models.archives import read_archive, write_archive
from spinefit.files.models.saving import load_model, save_model
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.spine.fitting import fit_image

LEVELS = ("L1", "L2", "L3")
SMALL = "[stage]\nn_trees = 3\nn_samples = 600\nn_pool = 100\nn_feat = 10\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--jobs", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclass
class Study:
    data: Path
    model: Path
    patient: object = field(repr=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for index in range(8):
        phantom = make_dxa(0, index, LEVELS)
        save_dicom(folder / f"train/{index}.dcm", phantom.image, PixelSpacing=[0.8, 0.8])
        save_pts(folder / f"train/{index}.pts", phantom.points)
    write_layout(folder / "train/layout.toml", dxa_layout(LEVELS))
    (folder / "small.toml").write_text(SMALL)
    run("train", folder / "train", "--config", folder / "small.toml", "--out", folder / "model.npz")
    return Study(folder / "train", folder / "model.npz", make_dxa(1, 0, LEVELS))


def fit(study, folder, images, *options):
    """images: each file's centres. Returns the folder of results."""
    with (folder / "data.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [
            (image.relative_to(folder), save_pts(folder / f"centres{number}.pts", centres).name)
            for number, (image, centres) in enumerate(images.items())
        ]
        csv.writer(file).writerows([("image", "centres"), *rows])
    run("fit", study.model, folder / "data.csv", "--out", folder / "out", *options)
    return folder / "out"


def test_the_same_picture_gives_the_same_fit_in_every_format(study, tmp_path):
    grey = study.patient.image
    deep = grey.astype(np.uint16)
    save_png(tmp_path / "plain.png", grey)
    save_png(tmp_path / "full16.png", deep * 257)
    save_png(tmp_path / "dim16.png", deep * 3 + 20_000)
    save_png(tmp_path / "colour.png", np.dstack([grey] * 3))
    PIL.Image.fromarray(grey).convert("P").save(tmp_path / "palette.png")
    PIL.Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.tif", tiffinfo={0x0112: 6})
    tifffile.imwrite(tmp_path / "float.tif", (grey / 255_000).astype(np.float32))
    save_dicom(tmp_path / "inverse", 4095 - deep * 16, "MONOCHROME1", 12, uid.JPEG2000Lossless)
    save_dicom(tmp_path / "signed", deep.astype(np.int16) * 8 - 1024, syntax=uid.RLELossless)
    save_dicom(tmp_path / "rescaled", 255 - grey, RescaleSlope=-0.37, RescaleIntercept=-1024)
    save_dicom(tmp_path / "spaced", grey, PixelSpacing=[0.8, 0.8])
    images = list(tmp_path.iterdir())
    out = fit(study, tmp_path, dict.fromkeys(images, study.patient.centres))
    plain = read_points(out / "plain.pts")
    assert np.linalg.norm(plain - study.patient.points, axis=1).mean() < 2.5
    for image in images:
        assert np.abs(read_points(out / f"{image.stem}.pts") - plain).max() < 0.1, image.name


@pytest.mark.parametrize("zoom", [(3, 3), (1, 2), (3, 1)])
def test_other_resolutions_and_pixel_shapes_give_the_same_millimetres(study, tmp_path, zoom):
    patient, zoom = study.patient, np.array(zoom)
    size = tuple(zoom * patient.image.shape[::-1])
    finer = np.asarray(PIL.Image.fromarray(patient.image).resize(size, PIL.Image.Resampling.BICUBIC))
    images = {
        save_dicom(tmp_path / "a.dcm", patient.image, PixelSpacing=[0.8, 0.8]): patient.centres,
        save_dicom(tmp_path / "b.dcm", finer, PixelSpacing=(0.8 / zoom[::-1]).round(6).tolist()): (
            patient.centres + 0.5
        )
        * zoom
        - 0.5,
    }
    out = fit(study, tmp_path, images)
    shifts = (read_points(out / "b.pts") + 0.5) / zoom - 0.5 - read_points(out / "a.pts")
    assert np.linalg.norm(shifts, axis=1).mean() < 0.5
    results = table(out / "results.csv")
    assert {(row["unit"], row["spacing_source"]) for row in results} == {("mm", "dicom")}
    heights = np.reshape([float(row["posterior_height"]) for row in results], (2, 3))
    np.testing.assert_allclose(heights[0], heights[1], atol=0.8)


def test_spacing_at_the_detector_gives_pixels_unless_asked_for(study, tmp_path):
    images = {
        save_dicom(tmp_path / "a", study.patient.image, ImagerPixelSpacing=[0.9, 0.9]): study.patient.centres
    }
    for options, expected in {(): ("px", "none"), ("--detector-spacing",): ("mm", "dicom detector")}.items():
        row = table(fit(study, tmp_path, images, *options) / "results.csv")[0]
        assert (row["unit"], row["spacing_source"]) == expected


def test_namesakes_keep_their_own_results(study, tmp_path):
    names = {
        "p1/IM0001": "p1_IM0001",
        "p2/IM0001": "p2_IM0001",
        "1.2.840.7": "1.2.840.7",
        "1.2.840.8": "1.2.840.8",
    }
    images = {
        save_dicom(
            tmp_path / name, np.pad(study.patient.image, ((0, 0), (20 * rank, 0)), "edge")
        ): study.patient.centres + np.array([20 * rank, 0])
        for rank, name in enumerate(names)
    }
    out = fit(study, tmp_path, images)
    lefts = [read_points(out / f"{stem}.pts")[:, 0].mean() for stem in names.values()]
    np.testing.assert_allclose(np.diff(lefts), 20, atol=1)


def test_a_namesake_in_a_later_run_gets_its_own_file(study, tmp_path):
    first, second = (save_png(tmp_path / f"p{n}/a.png", study.patient.image // n) for n in (1, 2))
    fitted = (fit(study, tmp_path, {first: study.patient.centres}) / "a.pts").read_bytes()
    assert (fit(study, tmp_path, {second: study.patient.centres}) / "a_2.pts").exists()
    assert (tmp_path / "out/a.pts").read_bytes() == fitted


def test_a_correction_in_labelme_is_kept_and_measured(study, tmp_path):
    images = {save_png(tmp_path / "a.png", study.patient.image): study.patient.centres}
    out = fit(study, tmp_path, images, "--labelme")
    before = float(table(out / "results.csv")[0]["anterior_height"])
    drawing = json.loads((out / "a.json").read_text())
    drawing["shapes"][0]["points"] = (np.array(drawing["shapes"][0]["points"]) * 0.5).tolist()
    (out / "a.json").write_text(json.dumps(drawing))
    fit(study, tmp_path, images, "--labelme")
    assert json.loads((out / "a.json").read_text()) == drawing
    run("measure", out / "fits.csv", "--out", tmp_path / "again")
    assert float(table(tmp_path / "again/results.csv")[0]["anterior_height"]) == pytest.approx(
        before / 2, abs=0.01
    )


def test_results_beside_the_data_replace_none_of_it(study, tmp_path):
    image = tmp_path / "a.jpg"
    PIL.Image.fromarray(study.patient.image).save(image)
    save_pts(tmp_path / "a.pts", study.patient.points)
    clicks = save_pts(tmp_path / "clicks.pts", study.patient.centres)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command in (["fit", study.model, image, "--centres", clicks], ["check", image]):
        with pytest.raises(InputError, match="overwrite an input"):
            run(*command, "--out", tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_results_below_the_data_are_not_taken_for_data(study, tmp_path):
    save_png(tmp_path / "p1/a.png", study.patient.image)
    clicks = save_pts(tmp_path / "clicks.pts", study.patient.centres)
    for _ in range(2):
        run("fit", study.model, tmp_path, "--centres", clicks, "--out", tmp_path / "out")
    assert len(table(tmp_path / "out/fits.csv")) == 1


def test_nothing_of_a_dicom_header_reaches_an_output(study, tmp_path):
    patient = study.patient
    said = fit(study, tmp_path, {save_dicom(tmp_path / "a", patient.image): patient.centres}, "--labelme")
    clip = save_dicom(tmp_path / "clip", np.stack([patient.image] * 3), FrameTime=40)
    save_pts(said / "000000.pts", patient.points)
    results = [
        run("check", said / "fits.csv", "--out", said / "check"),
        run("measure", said / "fits.csv", "--out", said / "measure"),
        run("export", clip, "--out", said / "export"),
        run("track", clip, "--annotations", said / "000000.pts", "--out", said / "track"),
    ]
    assert SECRET.encode() in clip.read_bytes()
    assert not [result for result in results if SECRET in result.output]
    assert not [path for path in said.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert SECRET.encode() not in read_archive(study.model)[1]["header"].tobytes()


@posix_only
def test_names_stay_text(study, tmp_path):
    name = '=SUM(1) <blink x="1">&amp; é #%20.png'
    out = fit(study, tmp_path, {save_png(tmp_path / name, study.patient.image): study.patient.centres})
    assert table(out / "results.csv")[0]["image"].endswith(name)
    for path in out.glob("*.csv"):
        assert not [cell for row in table(path) for cell in row.values() if cell.startswith("=")]
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((out / "report.html").read_text(encoding="utf-8"))
    assert "blink" not in tags
    assert name in "".join(texts)
    run("measure", out / "fits.csv", "--out", tmp_path / "again")


def is_at_work(child):
    """A worker starts a thread to watch its parent."""
    return "spawn_main" in str(child.cmdline()) and child.num_threads() > 1


def launch(*arguments, **options):
    """The installed command."""
    command = [shutil.which("spinefit", path=sysconfig.get_path("scripts")), *map(str, arguments)]
    return psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, **options)


@posix_only
@pytest.mark.parametrize(("fault", "status"), [("Ctrl-C", 130), ("killed worker", 2), ("killed parent", -9)])
def test_an_interruption_leaves_the_earlier_model_and_no_process(study, tmp_path, fault, status):
    model = tmp_path / "model.npz"
    model.write_bytes(study.model.read_bytes())
    process = launch("train", study.data, "--out", model, "--jobs", 2, start_new_session=True)
    while len(workers := [child for child in process.children() if is_at_work(child)]) < 2:
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(0.02)
    if fault == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does, to the group that we started
    else:
        (workers[0] if fault == "killed worker" else process).kill()
    # Every process of the command holds this pipe, so it closes only when all have ended.
    said = process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert "Traceback" not in said
    assert list(tmp_path.iterdir()) == [model]
    assert model.read_bytes() == study.model.read_bytes()


@posix_only
def test_a_full_disk_leaves_earlier_results_whole(study, tmp_path):
    import resource

    out = fit(study, tmp_path, {save_png(tmp_path / "a.png", study.patient.image): study.patient.centres})
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file() and path.name[0] != "."}
    save_pts(tmp_path / "centres0.pts", study.patient.centres + 2)
    process = launch(
        *("fit", study.model, tmp_path / "data.csv", "--out", out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    (line,) = process.communicate(timeout=60)[1].splitlines()
    assert process.returncode == 2
    assert "File too large" in line and "a.jpg" in line
    assert {path: path.read_bytes() for path in before} == before
    assert not list(out.rglob("*.partial"))


def test_a_model_saved_again_has_the_same_bytes(study, tmp_path):
    save_model(tmp_path / "again", load_model(study.model))
    assert (tmp_path / "again").read_bytes() == study.model.read_bytes()


@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_a_model_with_a_forged_header_or_indices_is_refused_or_fits(study, data):
    header, stored = read_archive(study.model)
    arrays = {name: array.copy() for name, array in stored.items() if name != "header"}
    if data.draw(st.booleans()):
        header = data.draw(grafted(header).filter(lambda value: isinstance(value, dict)))
    else:
        indices = [name for name, array in arrays.items() if array.size and array.dtype.kind in "biu"]
        array = arrays[data.draw(st.sampled_from(indices))]
        value = np.array(data.draw(st.sampled_from([0, 1, -1, 255, 32767, 2**31 - 1]))).astype(array.dtype)
        array.reshape(-1)[data.draw(st.integers(0, array.size - 1)) :][
            : data.draw(st.sampled_from([1, 50]))
        ] = value
    write_archive(study.model.with_name("forged.npz"), header, arrays)
    try:
        model = load_model(study.model.with_name("forged.npz"))
        fitted = fit_image(model, study.patient.image, study.patient.centres)
    except InputError as error:
        assert "forged.npz" in str(error)
    else:
        assert fitted.points.shape == study.patient.points.shape
