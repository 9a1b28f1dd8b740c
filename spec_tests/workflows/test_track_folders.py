"""What a track's folder remembers, corrections that reach its tables, and a cohort of such folders."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import spinefit
from spec_tests.tracking.clips import projected, under_bars
from spec_tests.workflows.outlining import rows_of
from spinefit.errors import InputError
from spinefit.files.landmarks.pts import write_pts
from spinefit.files.options import ReadingOptions
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.tracking.motion import following
from spinefit.workflows.comparing import write_phantom_clip


def small_clip(folder, seed=0, n_frames=6):
    return write_phantom_clip(folder, make_fluoroscopy(seed, n_frames, ("L4", "L5"), spacing_mm=1))


def test_a_folder_remembers_its_options_when_it_is_moved_with_its_clip(tmp_path):
    clip, options = small_clip(tmp_path / "a/clip"), ReadingOptions(spacing_mm=0.7)
    spinefit.track(clip.frames, clip.annotations, tmp_path / "a/out", frames=":4", fps=12, options=options)
    first = rows_of(tmp_path / "a/out/motion.csv")
    assert [row["image"] for row in first] == ["000.png", "001.png", "002.png", "003.png"]
    (tmp_path / "a").rename(tmp_path / "b")
    frames, out = tmp_path / "b/clip/frames", tmp_path / "b/out"
    spinefit.track(frames, out=out, pictures=False)
    assert rows_of(out / "motion.csv") == first
    shutil.rmtree(tmp_path / "b/clip/annotations")
    stored = spinefit.track(frames, out=out, frames=":", pictures=False).stored
    assert (len(stored.stems), stored.spacing_mm, stored.fps) == (6, 0.7, 12)


def test_another_clip_inherits_no_options(tmp_path):
    one, other = small_clip(tmp_path / "one"), small_clip(tmp_path / "other", 1)
    spinefit.track(
        one.frames, one.annotations, tmp_path / "out", options=ReadingOptions(spacing_mm=1), pictures=False
    )
    assert spinefit.track(other.frames, other.annotations, tmp_path / "out", pictures=False).unit == "px"


def test_a_wrong_track_is_right_once_a_reader_has_corrected_one_frame(tmp_path, monkeypatch):
    phantom = projected(40, bend=3.0)
    clip = write_phantom_clip(tmp_path, replace(phantom, frames=under_bars(phantom).astype(np.uint8)), [0])
    # The track from the first drawing is left stuck to the bars.
    separate = following.start_past_still_layer
    monkeypatch.setattr(
        following,
        "start_past_still_layer",
        lambda start, *rest: None if 0 in start.starts else separate(start, *rest),
    )

    def errors_deg():
        spinefit.track(clip.frames, clip.annotations, tmp_path / "out", pictures=False)
        rows = rows_of(tmp_path / "out/motion.csv")
        angles, flagged = (
            np.reshape([float(row[key]) for row in rows], (40, 2)) for key in ("angle_deg", "flagged")
        )
        return np.where(flagged, np.nan, np.abs(angles - angles[0] - phantom.flexion_deg))[:, 0]

    assert np.nanmax(errors_deg()) > 10
    drawing = phantom.points[18].copy()
    drawing[43:] = np.nan
    write_pts(clip.annotations / "018.pts", drawing)
    assert errors_deg().max() < 1.5


def test_a_cohort_goes_on_past_a_bad_clip_and_keeps_each_clips_folder(tmp_path):
    for seed, name in enumerate("ab"):
        small_clip(tmp_path / name, seed, 2 + 4 * seed)
    table, out = tmp_path / "clips.csv", tmp_path / "out"
    table.write_text("clip,annotations,group,spacing_mm,fps\na/frames,a/annotations,P1,1,\n")
    (first,) = spinefit.track_cohort(table, out, {"pictures": False}).clips
    with table.open("a") as file:
        file.write("gone.avi,,P2,,\nb/frames,b/annotations,P3,,15\na/frames,a/annotations,P4,1,\n")
    cohort = spinefit.track_cohort(table, out, {"pictures": False})
    assert cohort.clips[0].folder == first.folder
    assert ["row 3" in cohort.skipped[0], "an earlier row" in cohort.skipped[1]] == [True, True]
    rows = rows_of(out / "range_of_motion.csv")
    assert [(row["clip"], row["group"], row["unit"]) for row in rows] == [
        ("a/frames", "P1", "mm"),
        ("b/frames", "P3", "px"),
    ]
    for row in rows:
        (own,) = rows_of(out / row["folder"] / "range_of_motion.csv")
        assert own.items() <= row.items()
    with pytest.raises(InputError, match="--annotations is for one clip"):
        spinefit.track_cohort(table, out, {"annotations": tmp_path})
