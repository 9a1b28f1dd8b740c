import shutil

import numpy as np
import PIL.Image
import pytest

import spinefit
from spec_tests.reviewing.sessions import LAYOUT, draw, points_of, reviewing, states_of, true_points
from spec_tests.workflows.outlining import rows_of
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import scheme_layout, write_layout
from spinefit.files.landmarks.pts import read_pts, write_pts
from spinefit.files.options import ReadingOptions
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.workflows.comparing import write_phantom_clip
from tools.review_driver import RefusedError


def tracked(client):
    client.ask("track", {})
    status = client.wait_until(lambda status: not status["tracking"])
    return status["problem"], client.ask("overview")


def test_a_clip_is_drawn_tracked_corrected_and_tracked_again(tmp_path):
    phantom = make_fluoroscopy(0, 6, levels=("L1", "L2"))
    true = phantom.points[:, [index for v in phantom.layout.vertebrae for index in v.upper + v.lower]]
    first, *others = map(PIL.Image.fromarray, phantom.frames)
    first.save(clip := tmp_path / "clip.tif", save_all=True, append_images=others)
    with reviewing(clip, out := tmp_path / "out", layout="six-point:L1-L2") as client:
        assert client.ask("study")["isClip"]
        assert "no annotation" in tracked(client)[0]
        draw(client, 0, true[0])
        problem, overview = tracked(client)
        assert (problem, overview["drawn"], overview["outdated"]) == ("", [0], False)
        ((joint, graphs, ranges),) = overview["joints"]
        assert "° ± " in ranges["angle_deg"]
        assert joint == "L1-L2"
        assert graphs["angle_deg"] == pytest.approx(
            [float(row["angle_deg"]) for row in rows_of(out / "motion.csv")], abs=1e-3
        )
        assert np.abs(points_of(client.view(4)) - true[4]).max() < 3

        assert states_of(client.edit(4, "move", level=1, at=[1, 0])) == ["predicted", "corrected"]
        assert LAYOUT.present(read_pts(out / "annotations/000004.pts")).tolist() == [False, True]
        assert client.ask("overview")["outdated"]
        problem, overview = tracked(client)
        assert (problem, overview["drawn"], overview["outdated"]) == ("", [0, 4], False)
        client.edit(2, "move", level=0, at=[1, 0])
        client.edit(2, "undo")
        assert client.ask("overview")["drawn"] == [0, 4]


def test_a_model_fits_and_refits_only_the_frame_that_the_reader_chooses(study, tmp_path):
    with PIL.Image.open(study / "bare/patient000.png") as frame:
        frame.save(clip := tmp_path / "clip.tif", save_all=True, append_images=[frame] * 2)
    with reviewing(clip, tmp_path / "out", model=study / "model.npz") as client:
        assert states_of(client.edit(0, "predict")) == ["absent"] * 2
        for level, centre in enumerate(LAYOUT.centres(true_points(study, 0)).tolist()):
            fitted = points_of(client.edit(1, "place", level=level, at=centre))
        client.edit(1, "unreadable", level=1)
        np.testing.assert_array_equal(points_of(client.edit(1, "unreadable", level=1)), fitted)
        moves = points_of(client.edit(1, "drag", point=0, at=(fitted[0] + (0, 2)).tolist())) - fitted
        assert np.ptp(moves[:6, 1]) > 1  # it has not merely shifted, as a tracked outline would
        client.edit(1, "accept")
        problem, overview = tracked(client)
        assert (problem, overview["drawn"]) == ("", [1])
        before = points_of(client.view(2))
        moves = points_of(client.edit(2, "drag", point=0, at=(before[0] + (0, 2)).tolist())) - before
        np.testing.assert_allclose(moves[:6], [(0, 2)] * 6, atol=0.1)


def test_the_folder_of_a_model_keeps_its_layout_whatever_lies_beside_the_frames(study, tmp_path):
    with PIL.Image.open(study / "bare/patient000.png") as frame:
        frame.save(clip := tmp_path / "clip.tif", save_all=True, append_images=[frame] * 2)
    write_layout(tmp_path / "layout.toml", scheme_layout("four-corner:L3-L5"))
    write_pts(tmp_path / "clicks/000000.pts", LAYOUT.centres(true_points(study, 0)))
    spinefit.track(
        clip, out=(out := tmp_path / "out"), model=study / "model.npz", centres=tmp_path / "clicks"
    )
    with reviewing(clip, out) as client:
        assert states_of(client.edit(1, "move", level=1, at=[1, 0])) == ["predicted", "corrected"]
        problem, overview = tracked(client)
        assert (problem, overview["drawn"]) == ("", [1])
    with (
        pytest.raises(InputError, match="different layouts"),
        reviewing(clip, out, layout="four-corner:L3-L5"),
    ):
        pass


@pytest.fixture
def result(tmp_path):
    """A clip of eight frames, and the folder that `track` wrote for it. Frame 5 is blank."""
    phantom = make_fluoroscopy(0, 8, levels=("L4", "L5"), spacing_mm=1)
    phantom.frames[5] = 100
    write_phantom_clip(tmp_path / "clip", phantom)
    frames, out, options = tmp_path / "clip/frames", tmp_path / "out", ReadingOptions(spacing_mm=0.5)
    spinefit.track(frames, tmp_path / "clip/annotations", out, fps=10, options=options)
    return frames, out


@pytest.mark.parametrize("is_older", [False, True])
def test_a_correction_to_the_folder_of_track_keeps_its_joints_and_units(result, is_older):
    frames, out = result
    before = rows_of(out / "motion.csv")
    if is_older:
        (out / "clip.toml").unlink()
    with reviewing(frames, out) as client:
        assert (client.view(0)["spacingMm"], client.ask("overview")["outdated"]) == (0.5, False)
        assert "lost in 1 of 8" in " ".join(client.ask("status/0")["notes"])
        client.edit(7, "move", level=0, at=[1.5, 0])
        client.edit(0, "unreadable", level=1)
        client.edit(2, "unreadable", level=1)
        problem, overview = tracked(client)
        assert (problem, overview["outdated"], overview["unit"]) == ("", False, "mm")
        client.edit(2, "unreadable", level=1)
        assert client.ask("overview")["drawn"] == [0, 7]  # the outline of the earlier track is no drawing
    after = rows_of(out / "motion.csv")
    assert [row["flagged"] for row in after] == list("10100100")
    assert [row["time_s"] for row in after] == [row["time_s"] for row in before]
    slips = [
        float(new["translation"]) - float(old["translation"]) for old, new in zip(before, after, strict=True)
    ]
    assert (slips[0], abs(slips[7])) == pytest.approx((0, 0.75), abs=0.2)


@pytest.mark.parametrize(("action", "joint"), [("shift", "L3-L4"), ("flip", "L2-L3")])
def test_names_and_a_front_that_are_put_right_on_any_frame_hold_for_the_track(tmp_path, action, joint):
    phantom = make_fluoroscopy(0, 8, levels=("L2", "L3", "L4"), spacing_mm=1)
    clip = write_phantom_clip(tmp_path / "clip", phantom)
    write_pts(clip.annotations / "000.pts", np.where(np.arange(129)[:, None] < 86, phantom.points[0], np.nan))
    spinefit.track(clip.frames, clip.annotations, out := tmp_path / "out", pictures=False)
    shutil.rmtree(clip.annotations)  # so the track rests on its own outlines, as one by a model does
    with reviewing(clip.frames, out) as client:
        edited = client.edit(5, action, amount=1)
        assert states_of(edited).count("absent") == 1
        problem, overview = tracked(client)
        assert (problem, [each[0] for each in overview["joints"]]) == ("", [joint])
        assert (states_of(client.view(0)), client.view(0)["facing"]) == (states_of(edited), edited["facing"])


def test_results_with_other_options_are_out_of_date(result):
    for changed in ({"options": ReadingOptions(spacing_mm=0.8)}, {"frames": "0:4"}, {"fps": 30}):
        with reviewing(
            *result, **{"options": ReadingOptions(spacing_mm=0.5), "frames": ":"} | changed
        ) as client:
            assert client.ask("overview")["outdated"]


def test_a_look_at_a_track_does_not_tie_its_folder_to_those_levels(result, tmp_path):
    frames, out = result
    with reviewing(frames, out):
        pass
    corners = read_pts(out / "000.pts")[[0, 14, 35, 21, 43, 57, 78, 64]]
    write_pts(tmp_path / "corners/000.pts", corners)
    spinefit.track(frames, tmp_path / "corners", out, layout="four-corner:L1-L2", pictures=False)
    (tmp_path / "clip/layout.toml").unlink()
    for _ in range(2):
        with reviewing(frames, out) as client:
            assert states_of(client.edit(7, "move", level=0, at=[1, 0])) == ["corrected", "predicted"]


def test_another_clip_is_refused(result, tmp_path):
    other = write_phantom_clip(tmp_path / "other", make_fluoroscopy(1, 8, levels=("L4", "L5"), spacing_mm=1))
    with pytest.raises(InputError, match="another clip"):
        spinefit.review(other.frames, result[1], browser=False, port=0)


def test_a_lost_outline_cannot_be_accepted_into_a_drawing(result):
    with reviewing(*result) as client:
        with pytest.raises(RefusedError, match="is lost, so its outline is a guess"):
            client.edit(5, "accept", level=0)
        assert client.ask("overview")["drawn"] == []


def test_undo_after_tracking_saves_no_tracked_outline(result):
    frames, out = result
    with reviewing(frames, out) as client:
        for level in (0, 1):
            client.edit(7, "move", level=level, at=[1.5, 0])
        assert tracked(client)[0] == ""
        client.edit(7, "undo")
        assert np.isnan(read_pts(out / "annotations/007.pts")[:, 0]).tolist() == [False] * 43 + [True] * 43
