import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.tracking.clips import clip, errors_mm
from spinefit.errors import InputError
from spinefit.layout import Layout, Vertebra
from spinefit.phantom.fluoroscopy import annotate
from spinefit.scores.tracks import accuracy, steadiness
from spinefit.tracking.clip import track_clip
from spinefit.tracking.motion.follower import tracking_order
from spinefit.tracking.motion.losing import find_lost
from spinefit.tracking.motion.matching import INERTIA, STIFFNESS, best_shifts
from spinefit.tracking.track import METHODS
from spinefit.tracking.windows import cut_window


def from_first(phantom, frames=None, **how):
    return track_clip(
        phantom.frames if frames is None else frames, {0: phantom.points[0]}, phantom.layout, **how
    )


def test_otrf_is_solid_and_beats_kalman_which_beats_asm():
    phantom = clip()
    drawn = {frame: annotate(phantom, frame) for frame in (0, 10, 20)}
    tracks = [track_clip(phantom.frames, drawn, phantom.layout, method) for method in METHODS]
    otrf, kalman, asm = (accuracy(track.points, phantom.points, phantom.layout) for track in tracks)
    jitter = [steadiness(track.points, phantom.layout, track.flagged).rigid_removed for track in tracks]
    assert not any(track.flagged.any() for track in tracks)
    assert jitter[0] < 1e-9 < jitter[1] < jitter[2]
    assert otrf.angle_error_deg < min(0.2, kalman.angle_error_deg)
    assert otrf.outline_error < kalman.outline_error < asm.outline_error < 0.6
    assert otrf.slip_kept > 0.8
    assert tracks[0].solid.points(phantom.layout) == pytest.approx(tracks[0].points)


@pytest.mark.parametrize("method", METHODS)
def test_one_frame_anywhere_is_enough_with_bone_dark_or_bright_at_any_scale(method):
    phantom = clip()
    dark, bright = (
        track_clip(frames, {7: phantom.points[7]}, phantom.layout, method)
        for frames in (phantom.frames[:12], 1e7 * (255.0 - phantom.frames[:12]))
    )
    assert errors_mm(dark, phantom).mean() < (0.1 if method == "otrf" else 0.4)
    assert np.abs(bright.points - dark.points).mean() < 0.02


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_shortest_clips(method, count):
    assert errors_mm(from_first(clip(), clip().frames[:count], method=method), clip()).max() < 1


def test_four_corners_or_points_without_a_layout():
    phantom = clip()
    corners = [i for v in phantom.layout.vertebrae for i in (*v.upper[::2], *v.lower[::2])]
    boxes = [Vertebra(str(k), (k, k + 1, k + 3, k + 2), (k, k + 1), (k + 2, k + 3)) for k in (0, 4, 8)]
    for kept, layout in ((corners, Layout(tuple(boxes))), (range(43, 86, 3), Layout.single_object(15))):
        truth = phantom.points[:15, kept]
        assert np.abs(track_clip(phantom.frames[:15], {0: truth[0]}, layout).points - truth).max() < 1


def test_hidden_frames_are_flagged_and_the_track_resumes():
    phantom, frames = clip(), clip().frames.copy()
    frames[4:7] = 0
    top, bottom = np.percentile(phantom.points[:, 43:86, 1], (0, 100)).astype(int)
    frames[14:22, top - 4 : bottom + 4] = np.random.default_rng(0).normal(140, 8, frames.shape[2])
    track = from_first(phantom, frames)
    assert np.flatnonzero(track.lost[:, 1]).tolist() == [*range(4, 7), *range(14, 22)]
    assert np.flatnonzero(track.lost.all(axis=1)).tolist() == [4, 5, 6]
    assert errors_mm(track, phantom)[~track.flagged].max() < 0.5


def test_a_vertebra_that_leaves_the_frame_is_out_of_view():
    phantom = clip()
    frames = [frame[2 * index : 2 * index + 130] for index, frame in enumerate(phantom.frames[:20])]
    truth = phantom.points[:20] - np.arange(20)[:, None, None] * [0, 2]
    track = track_clip(frames, {0: truth[0]}, phantom.layout)
    assert track.out_of_view[[0, -1], 0].tolist() == [False, True]
    assert not track.flagged[:, 1].any()
    assert np.abs(track.points - truth)[:, 43:86].max() < 1


def test_a_wire_across_the_spine_does_not_hold_it_back():
    phantom, frames = clip(), clip().frames.copy()
    middle = int(phantom.points[0, 43:86, 0].mean())
    frames[:, :, middle : middle + 3] = 0
    track = from_first(phantom, frames)
    assert not track.flagged.any()
    assert errors_mm(track, phantom).max() < 0.4


def test_an_outline_that_asm_leaves_crossed_is_lost(monkeypatch):
    def looped(windows, starts, *_):
        starts[2, [5, 27]] = starts[2, [27, 5]]
        return starts

    monkeypatch.setattr("spinefit.tracking.clip.fit_asm", looped)
    assert from_first(clip(), clip().frames[:4], method="asm").lost[:, 0].tolist() == [
        False,
        False,
        True,
        False,
    ]


def test_a_vertebra_that_nobody_drew_is_absent():
    phantom, drawn = clip(), clip().points[0].copy()
    drawn[:43] = np.nan
    track = track_clip(phantom.frames[:5], {0: drawn}, phantom.layout)
    assert np.isnan(track.points[:, :43]).all()
    assert track.flagged.tolist() == [[True, False, False]] * 5
    assert errors_mm(track, phantom)[:, 1:].max() < 0.3


def test_bad_annotations_are_refused():
    points = clip().points[0]
    upper, lower, stray = points.copy(), points.copy(), points.copy()
    upper[43:], lower[:43], stray[5, 0] = np.nan, np.nan, 500
    causes = {
        "must be annotated": {30: points},
        r"frame 0 must be .* not \(128, 2\)": {0: points[1:]},
        "L2 is drawn outside": {0: points + 900},
        "several pixels apart": {0: points / 100},
        "far from the rest": {0: stray},
        "every vertebra": {0: upper, 1: lower},
        "clockwise": {0: points, 1: points[::-1]},
    }
    for cause, annotations in causes.items():
        with pytest.raises(InputError, match=cause):
            track_clip(clip().frames, annotations, clip().layout)


def test_wrong_arguments_are_refused_in_the_terms_of_the_call():
    frames, points = clip().frames[:4], clip().points[0]
    spoilt = frames.astype(float)
    spoilt[3, 5, 5] = np.nan
    right = {"frames": frames, "annotations": {0: points}, "layout": clip().layout}
    for cause, wrong in [
        ("frame 3 has pixels that are NaN", {"frames": spoilt}),
        (r"frame 0 must be .*\(rows, columns\)", {"frames": frames[0]}),
        (r"frame 0 must be .*\(rows, columns\)", {"frames": frames[..., None].repeat(3, -1)}),
        ("frames must be a sequence", {"frames": iter(frames)}),
        ("frames must be a sequence", {"frames": "clip.avi"}),
        ("no frames", {"frames": []}),
        ("annotations must map", {"annotations": points}),
        ("among frames 0 to 3", {"annotations": {"0": points}}),
        (r"not \(2, 129\)", {"annotations": {0: points.T}}),
        ("every vertebra", {"annotations": {0: points * np.nan}}),
        ("layout must be", {"layout": "layout.toml"}),
        ("method must be", {"method": "ecc"}),
        ("others must be pairs", {"others": [frames[0]]}),
        ("others must be pairs", {"others": None}),
        (r"the image of others\[0\]", {"others": [(spoilt[3], points)]}),
        ("progress must be", {"progress": True}),
        (r"times must be .*\(4\)", {"times": [0, 1]}),
        ("times must grow", {"times": [0, 1, 1, 2]}),
    ]:
        with pytest.raises(InputError, match=cause):
            track_clip(**right | wrong)


def test_lists_and_unsigned_points_give_the_same_track():
    frames, points = clip().frames[:3], clip().points[0].round()
    expected = track_clip(frames, {0: points}, clip().layout).points
    found = track_clip(frames.tolist(), {np.int64(0): points.astype(np.uint16)}, clip().layout).points
    assert found == pytest.approx(expected, abs=1e-3)


@given(st.sets(st.integers(0, 19), min_size=1))
def test_every_frame_is_reached_once_from_a_tracked_neighbour_nearer_an_annotation(drawn):
    done = []
    for index, previous in tracking_order(20, sorted(drawn)):
        if index not in drawn:
            assert previous in done
            assert min(abs(previous - d) for d in drawn) == min(abs(index - d) for d in drawn) - 1
        done.append(index)
    assert sorted(done) == list(range(20))


@given(st.integers(0, 2**32))
def test_the_chain_takes_the_best_of_all_shifts(seed):
    scores = np.random.default_rng(seed).uniform(0, 0.2, (3, 3, 3))

    def worth(shifts):
        own = sum(scores[k, y + 1, x + 1] - INERTIA * (x * x + y * y) for k, (x, y) in enumerate(shifts))
        return own - STIFFNESS * (np.diff(shifts, axis=0) ** 2).sum()

    every = itertools.product(itertools.product((-1, 0, 1), repeat=2), repeat=3)
    assert worth(best_shifts(scores)) == pytest.approx(max(map(worth, every)))


def test_a_poor_match_is_lost_only_if_it_lasts():
    matches = np.full((30, 1), 0.85)
    matches[[3, 4, *range(15, 22)]], matches[9] = 0.45, 0.3
    assert np.flatnonzero(find_lost(matches)).tolist() == [9, *range(15, 22)]


@pytest.mark.parametrize("step", [0.5, 2, 3.2])
def test_a_window_keeps_the_frames_coordinates(step):
    y, x = np.mgrid[:80, :90]
    z = np.array([30.3 + 41.7j, 52.5 + 33.1j])
    assert cut_window(2 * x + 5 * y, z, 12, step).sample(z) == pytest.approx(2 * z.real + 5 * z.imag)
