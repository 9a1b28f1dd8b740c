import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from spec_tests.files.samples import save_video
from spec_tests.spine.sample_clips import noisy_clip
from spec_tests.spine.sample_data import model as outlining_model
from spec_tests.tracking.clips import clip, errors_mm, projected
from spinefit.cli.main import app
from spinefit.errors import InputError
from spinefit.files.clips import frames as spool
from spinefit.files.clips.frames import open_frames
from spinefit.files.landmarks.layouts import read_layout, write_layout
from spinefit.files.landmarks.points import read_points
from spinefit.files.landmarks.pts import write_pts
from spinefit.files.landmarks.tracks import read_track
from spinefit.files.models.saving import save_model
from spinefit.layout import Layout
from spinefit.measures.kinematics import measure_motion
from spinefit.parallel import no_progress
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.report.motion import graph_of_change
from spinefit.workflows.comparing import compare, write_phantom_clip
from spinefit.workflows.exporting import export
from spinefit.workflows.tracking import track


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def draw_polygons(path, phantom, frame, labels=("L2", "L3", "L4")):
    """As in labelme: a few vertices a vertebra, from any start, in any order of levels."""
    outlines = phantom.points[frame].reshape(3, 43, 2)[:, [7, 4, 0, 39, 35, 28, 21, 18, 14, 11]]
    shapes = [
        {"label": label, "shape_type": "polygon", "points": outline.tolist()}
        for label, outline in zip(labels, outlines, strict=False)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"shapes": shapes[::-1]}))


@pytest.fixture
def short(tmp_path):
    return write_phantom_clip(tmp_path / "clip", clip(n_frames=6))


@pytest.mark.parametrize("facing", ["left", "right"])
def test_from_a_video_and_polygons_to_the_true_motion(tmp_path, facing):
    phantom, out = clip(facing=facing), tmp_path / "out"
    video = save_video(tmp_path / "bend.mkv", phantom.frames)
    run("export", video, "--out", tmp_path / "png", "--frames", "4:7", "--jobs", 1)
    assert [path.name for path in sorted((tmp_path / "png").glob("*.png"))][::2] == [
        "000004.png",
        "000006.png",
    ]
    draw_polygons(tmp_path / "png/000005.json", phantom, 5)
    options = "--facing", facing, "--spacing-mm", 0.8, "--frames", "2:", "--jobs", 1
    said = run("track", video, "--annotations", tmp_path / "png", "--out", out, *options).stdout
    assert "L3-L4: range" in said

    rows = rows_of(out / "motion.csv")
    assert ",".join(rows[0]).startswith("frame,time_s,joint,angle_deg,translation,disc_height,unit,flagged,")
    assert [rows[1][key] for key in ("frame", "time_s", "joint", "unit", "flagged")] == [
        "2",
        "0.08",
        "L3-L4",
        "mm",
        "0",
    ]
    for column, truth, limit in (
        ("angle_deg", phantom.flexion_deg, 0.25),
        ("translation", phantom.slide_mm, 0.12),
    ):
        errors = np.array([row[column] for row in rows], float).reshape(-1, 2) - truth[2:]
        assert errors.std(axis=0).max() < limit
    assert float(rows_of(out / "range_of_motion.csv")[1]["translation"]) == pytest.approx(2, abs=0.3)

    stored = read_track(out)
    assert (stored.track.facing, stored.fps, stored.spacing_source) == (facing, 25, "option")
    assert read_layout(out / "layout.toml") == stored.track.layout == phantom.layout
    assert read_points(out / "000029.pts") == pytest.approx(stored.track.points[-1], abs=1e-3)
    with PIL.Image.open(out / "overlay.gif") as animation:
        assert animation.n_frames == 28
    for name in ("motion.png", "votes.png"):
        assert np.asarray(PIL.Image.open(out / name).convert("L")).std() > 10


def test_export_stretches_contrast_on_the_same_grid_and_replaces_nothing(tmp_path):
    frames = [PIL.Image.fromarray(1000 + frame.astype(np.uint16)) for frame in clip().frames[:2]]
    frames[0].save(tmp_path / "clip.tif", save_all=True, append_images=frames[1:])
    second = export(tmp_path / "clip.tif", tmp_path / "png").pictures[1]
    pixels = np.asarray(PIL.Image.open(second))
    assert (pixels.min(), pixels.max()) == (0, 255)
    assert np.corrcoef(pixels.ravel(), clip().frames[1].ravel())[0, 1] > 0.99
    with pytest.raises(InputError, match="overwrite an input"):
        export(tmp_path / "png", tmp_path / "png")
    frames[0].save(second)
    with pytest.raises(InputError, match="not written by spinefit"):
        export(tmp_path / "clip.tif", tmp_path / "png")


def test_a_second_run_keeps_corrections_and_drops_stale_pictures(short, tmp_path, monkeypatch):
    out = tmp_path / "out"
    first = track(short.frames, short.annotations, out, jobs=2)
    assert (first.unit, rows_of(out / "motion.csv")[0]["time_s"]) == ("px", "")
    assert (out / "motion.png").exists()
    corrected = (out / "003.pts").read_text().replace("version: 1", "version: 1 ")
    (out / "003.pts").write_text(corrected)
    monkeypatch.setattr(spool, "IN_MEMORY_PIXELS", 1000)
    second = track(short.frames, short.annotations, out, method="asm", pictures=False)
    assert (out / "003.pts").read_text() == corrected
    assert ["003.pts" in note for note in second.notes] == [True]
    assert not list(out.glob("*.png"))
    assert read_track(out).track.points == pytest.approx(second.stored.track.points, abs=1e-5)
    assert errors_mm(second.stored.track, clip(n_frames=6)).max() < 1.2


def test_a_shorter_run_leaves_no_outlines_of_the_first_but_corrections(short, tmp_path):
    out = track(short.frames, short.annotations, tmp_path / "out", pictures=False).folder
    (out / "004.pts").write_text((out / "004.pts").read_text() + "\n")
    track(short.frames, short.annotations, out, frames=":2", pictures=False)
    assert sorted(path.stem for path in out.glob("*.pts")) == ["000", "001", "004"]


def test_export_does_not_put_another_clip_under_the_first_ones_annotations(tmp_path):
    for name, frame in zip("ab", clip().frames, strict=False):
        PIL.Image.fromarray(frame).save(tmp_path / f"{name}.tif")
    for _ in range(2):
        (picture,) = export(tmp_path / "a.tif", tmp_path / "png").pictures
    first = picture.read_bytes()
    with pytest.raises(InputError, match="another clip"):
        export(tmp_path / "b.tif", tmp_path / "png")
    assert picture.read_bytes() == first


def test_flagged_frames_are_marked_and_reported(short, tmp_path):
    PIL.Image.fromarray(0 * clip(n_frames=6).frames[0]).save(short.frames / "004.png")
    result = track(short.frames, short.annotations, tmp_path / "out", pictures=False)
    assert {row["frame"] for row in rows_of(tmp_path / "out/motion.csv") if row["flagged"] == "1"} == {"4"}
    assert result.notes[0].startswith("L2 is lost in 1 of 6 frames")
    assert result.ranges[0].frames == 5
    assert [rows_of(tmp_path / "out/range_of_motion.csv")[0][key] for key in ("frames", "total_frames")] == [
        "5",
        "6",
    ]
    said = run("track", short.frames, "--annotations", short.annotations, "--out", tmp_path / "out").stdout
    for text in (said, (tmp_path / "out/report.html").read_text(encoding="utf-8")):
        assert re.search(r"\d\.\d° ± \d\.\d over 5 of 6 frames", text)
    assert text.count("over 5 of 6 frames") == 2 * 5 + 1  # each joint's five ranges, and the segment's


def test_a_pair_of_radiographs_of_two_sizes_gives_true_lengths_and_a_page(tmp_path):
    phantom = projected(bend=3.0, sway_mm=30)
    folder = tmp_path / "a&b"
    folder.mkdir()
    PIL.Image.fromarray(phantom.frames[0]).save(folder / "extension.png")
    PIL.Image.fromarray(np.pad(phantom.frames[18], [(60, 0), (90, 0)], "edge")).save(folder / "flexion.png")
    renamed = Layout([replace(each, name=f"<b>{each.name}") for each in phantom.layout.vertebrae])
    write_layout(tmp_path / "layout.toml", renamed)
    write_pts(tmp_path / "drawn/extension.pts", phantom.points[0])
    said = run(
        "track", folder, "--annotations", tmp_path / "drawn", "--out", tmp_path / "out", "--spacing-mm", 0.8
    ).stdout
    assert "nan" not in said
    assert "The magnification changes by" in said

    steady = projected(bend=3.0)
    truth = measure_motion(0.8 * steady.points[[0, 18]], steady.layout, np.zeros((2, 3), bool))
    rows = rows_of(tmp_path / "out/motion.csv")
    for column in ("anterior_disc_height", "posterior_disc_height"):
        assert [float(row[column]) for row in rows] == pytest.approx(getattr(truth, column).ravel(), abs=0.7)
    (segment,) = rows_of(tmp_path / "out/segment.csv")
    assert float(segment["angle_deg"]) == pytest.approx(phantom.flexion_deg[18].sum(), abs=0.7)
    stored = read_track(tmp_path / "out")
    assert stored.track.scales[1] == pytest.approx(1.04, abs=0.012)
    assert stored.track.points[1] == pytest.approx(read_points(tmp_path / "out/flexion.pts"), abs=1e-2)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert [page.count(part) for part in ("<b>", "data:image/gif", "data:image/png", "<table>")] == [
        0,
        1,
        1,
        2,
    ]
    assert "a&amp;b" in page


def test_three_radiographs_are_not_smoothed_and_their_motion_is_not_taken_for_noise(tmp_path):
    phantom = projected(bend=3.0)
    (tmp_path / "three").mkdir()
    for name, index in {"extension": 0, "flexion": 18, "neutral": 9}.items():
        PIL.Image.fromarray(phantom.frames[index]).save(tmp_path / f"three/{name}.png")
    write_layout(tmp_path / "layout.toml", phantom.layout)
    write_pts(tmp_path / "drawn/extension.pts", phantom.points[0])
    result = track(tmp_path / "three", tmp_path / "drawn", tmp_path / "out")
    assert np.array_equal(result.stored.track.points, result.stored.track.unsmoothed)
    rows = rows_of(tmp_path / "out/range_of_motion.csv")
    assert {row[key] for row in rows for key in ("angle_floor_deg", "translation_floor")} == {""}
    assert result.ranges[0].angle_deg == pytest.approx(phantom.flexion_deg[18, 0], abs=0.7)


def test_a_graphs_band_includes_the_uncertainty_of_the_frame_that_it_starts_from():
    graph = graph_of_change(np.array([[np.nan], [5], [7]]), np.array([[9], [0.3], [0.4]]))
    assert graph.values[1:, 0].tolist() == [0, 2]
    assert graph.margins[1:, 0] == pytest.approx([0, 0.5])


def test_a_model_takes_the_place_of_a_drawing_and_its_doubts_are_kept(tmp_path):
    frames, clicks, truth = noisy_clip()
    save_model(tmp_path / "model.npz", outlining_model("default"))
    write_pts(tmp_path / "clicks/0.pts", clicks)
    how = "--model", tmp_path / "model.npz", "--centres", tmp_path / "clicks"
    for name, pictures in (
        ("spine", frames),
        ("noise", [np.random.default_rng(1).normal(0, 9, frames[0].shape)] * 3),
    ):
        (tmp_path / name).mkdir()
        for index, picture in enumerate(pictures):
            PIL.Image.fromarray((picture + 999).astype(np.uint16)).save(tmp_path / f"{name}/{index}.png")
        said = run("track", tmp_path / name, *how, "--out", tmp_path / f"{name}-out").stdout
        assert "no one has checked" in said
    assert np.abs(read_track(tmp_path / "spine-out").track.points - truth).mean() < 1.5
    doubted = read_track(tmp_path / "noise-out").track
    assert re.search(rf"Flagged in every frame: [L\d, ]*L2[L\d, ]* \({doubted.doubts['L2']}\)", said)
    assert doubted.doubts["L2"] in (tmp_path / "noise-out/1.pts").read_text()
    assert {row["flagged"] for row in rows_of(tmp_path / "noise-out/motion.csv")} == {"1"}
    for cause, wrong in {
        "give either": {"annotations": tmp_path / "clicks"},
        "takes no --layout": {"layout": "layout.toml"},
        "facing must be left or right": {"facing": "up", "centres": tmp_path / "clicks"},
    }.items():
        with pytest.raises(InputError, match=cause):
            track(tmp_path / "spine", out=tmp_path / "out", model=tmp_path / "model.npz", **wrong)


def test_workers_decode_a_large_folder_to_the_same_frames(short, monkeypatch):
    monkeypatch.setattr(spool, "SHARED_PIXELS", 0)
    monkeypatch.setattr(spool, "FRAMES_A_TASK", 4)
    with spool.cached_frames(open_frames(short.frames), no_progress, jobs=2) as frames:
        assert np.array_equal(list(frames), clip(n_frames=6).frames)


def test_examples_may_have_another_layout(short, tmp_path):
    for index in range(3):
        patient = make_dxa(0, index, ("L3", "L4"), fracture_rate=0)
        write_pts(tmp_path / f"examples/{index}.pts", patient.points)
        PIL.Image.fromarray(patient.image).save(tmp_path / f"examples/{index}.png")
    write_layout(tmp_path / "examples/layout.toml", dxa_layout(("L3", "L4")))
    how = {"method": "asm", "pictures": False, "truth": short.truth}
    alone = track(short.frames, short.annotations, tmp_path / "out", **how)
    taught = track(short.frames, short.annotations, tmp_path / "out", examples=tmp_path / "examples", **how)
    moved = np.abs(taught.stored.track.points - alone.stored.track.points).reshape(6, 3, -1).max(axis=(0, 2))
    assert (moved > 0).tolist() == [False, True, True]
    assert taught.accuracy.outline_error < 1


def test_bad_input_names_its_cause_before_anything_is_written(short, tmp_path):
    def refused(cause, source=short.frames, annotations=short.annotations, out=tmp_path / "out", **how):
        with pytest.raises(InputError, match=cause):
            track(source, annotations, out, **how)
        assert not (out / "track.json").exists()

    phantom, drawn = clip(n_frames=6), tmp_path / "drawn"
    refused("no such folder", annotations=drawn)
    refused("among the chosen frames", frames="2:")
    refused("overwrite an input", out=short.annotations)
    refused("pass for frames", out=short.frames)
    refused("faces left, not right", facing="right")
    refused("--fps", fps=0)
    (tmp_path / "fits.csv").touch()
    refused("`fit` wrote here", out=tmp_path)
    write_pts(tmp_path / "far/000.pts", phantom.points[0] + 5000)
    refused("000.pts: L2: points outside the image", annotations=tmp_path / "far")
    refused("truth must cover every frame", truth=short.annotations)
    draw_polygons(drawn / "001.json", phantom, 1)
    refused("add --facing", annotations=drawn)
    draw_polygons(drawn / "001.json", phantom, 1, ("L3", "L2", "L4"))
    refused("check the labels", annotations=drawn, facing="left")
    draw_polygons(drawn / "001.json", phantom, 1, ("C3",))
    refused("C3 is not one of the levels", annotations=drawn, facing="left")
    shutil.copy(short.truth / "001.pts", drawn)
    refused("annotate the same frame", annotations=drawn)
    shutil.copy(short.truth / "001.pts", drawn / "0.pts")
    refused(r"0\.pts: this annotation matches no frame", annotations=drawn)
    video = save_video(tmp_path / "cut.avi", phantom.frames)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    refused("cut off", source=video)
    PIL.Image.fromarray(phantom.frames[0][1:]).save(short.frames / "004.png")
    refused("mixed sizes")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 4}, "newer"),
        ({"times": [None]}, "times"),
        ({"poses": [[1]]}, "poses must be"),
        ({"fps": 0}, "fps"),
        ({"flags": 1}, "altered"),
    ],
)
def test_an_altered_track_is_refused(short, tmp_path, change, cause):
    path = (
        track(short.frames, short.annotations, tmp_path / "out", frames=":1", pictures=False).folder
        / "track.json"
    )
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        read_track(path)


def test_table_1_ranks_the_methods_as_the_paper_does(tmp_path):
    rows = compare(tmp_path, n_frames=8).rows
    assert [row["method"] for row in rows_of(tmp_path / "table1.csv")] == list(rows)
    assert (
        rows["asm"]["shape_rmse_mm"] > rows["kalman"]["shape_rmse_mm"] > 1e-9 > rows["otrf"]["shape_rmse_mm"]
    )
