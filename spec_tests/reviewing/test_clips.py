import numpy as np
import PIL.Image

import spinefit
from spec_tests.reviewing.sessions import LAYOUT, draw, points_of, reviewing, states_of, true_points
from spec_tests.workflows.outlining import rows_of
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.options import ReadingOptions
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.workflows.tracking_demo import write_phantom_clip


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
        ((joint, graphs),) = overview["joints"]
        assert joint == "L1-L2"
        assert graphs["angle_deg"] == [float(row["angle_deg"]) for row in rows_of(out / "motion.csv")]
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
        moves = points_of(client.edit(1, "drag", point=0, at=(fitted[0] + (0, 2)).tolist())) - fitted
        assert np.ptp(moves[:6, 1]) > 1  # it has not merely shifted, as a tracked outline would
        client.edit(1, "accept")
        problem, overview = tracked(client)
        assert (problem, overview["drawn"]) == ("", [1])
        before = points_of(client.view(2))
        moves = points_of(client.edit(2, "drag", point=0, at=(before[0] + (0, 2)).tolist())) - before
        np.testing.assert_allclose(moves[:6], [(0, 2)] * 6, atol=0.1)


def test_the_graphs_have_the_unit_that_the_clip_was_tracked_in(tmp_path):
    write_phantom_clip(tmp_path, make_fluoroscopy(0, 4, levels=("L4", "L5")))
    frames, out, options = tmp_path / "frames", tmp_path / "out", ReadingOptions(spacing_mm=0.5)
    spinefit.track(frames, tmp_path / "annotations", out, pictures=False, options=options)
    with reviewing(frames, out) as client:
        assert (client.view(0)["spacingMm"], client.ask("overview")["unit"]) == (None, "mm")
