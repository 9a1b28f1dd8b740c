from dataclasses import replace

import numpy as np
import pytest

from spec_tests.spine.sample_clips import SHIFTS, noisy_clip
from spec_tests.spine.sample_data import LAYOUT, mean_error, model, modest_model
from spec_tests.tracking.clips import projected
from spinefit.errors import InputError
from spinefit.spine import fitting
from spinefit.spine.clips import is_counted, track_with_model
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.fitting import LevelFit, SpineFit, fit_image
from spinefit.tracking.clip import track_clip
from spinefit.tracking.motion.patches import high_pass
from spinefit.tracking.pooled_votes import DISPLACEMENTS, move_by_votes, steady_frames


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_the_votes_of_all_frames_give_a_truer_outline_than_single_frames(preset):
    pooled, single = [], []
    for frames, clicks, truth in map(noisy_clip, range(3)):
        track = track_with_model(model(preset), frames, {0: clicks})
        assert track.solid.points(LAYOUT) == pytest.approx(track.points)
        assert np.abs(track.points - track.unsmoothed).max() < 1
        pooled.append(mean_error(track.points, truth))
        single += [
            mean_error(fit_image(model(preset), frames[f], clicks + SHIFTS[f]).points, truth[f])
            for f in (0, 5, 10)
        ]
    assert np.mean(pooled) < np.mean(single)


def test_a_mirrored_and_inverted_clip_gives_the_mirrored_track():
    (frames, clicks, _), trained = noisy_clip(), model("default")
    flip = np.array([-1, 1]), np.array([frames.shape[2] - 1, 0])
    plain = track_with_model(trained, frames, {0: clicks})
    other = track_with_model(trained, -frames[..., ::-1], {0: clicks * flip[0] + flip[1]})
    assert (plain.facing, other.facing) == ("left", "right")
    assert mean_error(other.points * flip[0] + flip[1], plain.points) < 0.3


def test_each_point_gets_its_own_votes_though_forests_also_vote_between_the_points():
    (frames, clicks, _), trained = noisy_clip(), modest_model()
    assert trained.settings.stages[-1].n_sites > 6
    for (tally,) in track_with_model(trained, frames, {0: clicks}).tallies.values():
        assert (tally.counts[:, np.abs(DISPLACEMENTS) <= 2].sum(axis=1) > 500).all()


def test_frames_that_are_shrunk_for_their_fit_are_shrunk_for_the_vote(monkeypatch):
    (frames, clicks, _), trained = noisy_clip(), modest_model()
    plain = track_with_model(trained, frames[:6], {0: clicks})
    monkeypatch.setattr(fitting, "LARGE_IMAGE", frames[0].size)
    monkeypatch.setattr(fitting, "SMALL_IMAGE", frames[0].size)
    monkeypatch.setattr(fitting, "OVERSAMPLING", 0.5)
    large, large_clicks = frames[:6].repeat(5, axis=1).repeat(5, axis=2), 5 * clicks + 2
    assert fitting.shrink_factor(trained, large[0], large_clicks, None) > 1
    assert (
        mean_error((track_with_model(trained, large, {0: large_clicks}).points - 2) / 5, plain.points) < 0.4
    )


def test_steadied_frames_hold_every_vertebra_still_and_leave_out_what_is_flagged():
    phantom = projected(bend=3.0)
    frames = phantom.frames.astype(float)
    frames[12] = 1e4
    track = track_clip(frames, {0: phantom.points[0]}, phantom.layout, vote=False)
    steadied = steady_frames(frames, track, 0)
    x, y = phantom.points[0].round().astype(int).T
    still = [
        steady_frames(phantom.frames, replace(track, points=points), 0).mean
        for points in (phantom.points, phantom.points[[0] * 24])
    ]
    true_detail, detail, blurred = (
        high_pass(image, 3)[y, x] for image in (still[0], steadied.mean, still[1])
    )
    assert np.abs(detail - true_detail).mean() < 0.3 * np.abs(blurred - true_detail).mean()
    assert np.abs(blurred).mean() < 0.7 * np.abs(detail).mean()
    assert np.max(steadied.runs) < 256


@pytest.mark.parametrize(
    ("sure", "unsure", "expected"),
    [
        ([0, 0], [0, 0, 1], True),
        ([0], [0, 0, 0, 0], False),
        ([0, 0, 0, 1], [0], False),
        ([0, 0], [1, 1, 1], False),
        ([0], [], True),
    ],
)
def test_the_count_needs_two_sure_fits_none_against_and_most_in_agreement(sure, unsure, expected):
    """A fit is given by how many levels it lies from the track."""
    points = noisy_clip()[2][0]
    level = np.diff(LAYOUT.centres(points), axis=0).mean(axis=0)
    fits = [
        SpineFit(
            points + off * level,
            tuple(LevelFit(name, 0, 0, cause) for name in LAYOUT.names),
            points,
            (),
            None,
        )
        for cause, offsets in ((Cause.LARGE_ERROR, sure), (Cause.COUNT, unsure))
        for off in offsets
    ]
    assert is_counted(model(), [(fit, points) for fit in fits]) == expected


def test_a_given_facing_is_used_where_the_model_cannot_tell():
    frames, clicks, truth = noisy_clip()
    flip = np.array([-1, 1]), np.array([frames.shape[2] - 1, 0])
    track = track_with_model(model(), frames[..., ::-1], {0: clicks * flip[0] + flip[1]}, facing="right")
    assert track.facing == "right"
    assert mean_error(track.points * flip[0] + flip[1], truth) < 2


def test_only_clicked_vertebrae_are_tracked_and_without_clicks_all_are():
    frames, clicks, truth = noisy_clip()
    track = track_with_model(
        model("default"), frames, {0: np.where([[False], [True], [True]], clicks, np.nan)}
    )
    assert LAYOUT.present(track.points).all(axis=0).tolist() == [False, True, True]
    track = track_with_model(model("default"), frames)
    assert LAYOUT.present(track.points).all()
    assert mean_error(track.points, truth) < 2


def test_a_clip_with_no_spine_is_flagged_throughout():
    frames, clicks, _ = noisy_clip()
    texture = np.random.default_rng(1).normal(size=frames[0].shape)
    track = track_with_model(model("default"), [texture] * 3, {0: clicks})
    assert track.flagged.all()
    assert set(track.doubts) == set(LAYOUT.names)


def test_landmarks_move_towards_their_votes():
    ring = 20 * np.exp(2j * np.pi * np.arange(24) / 24)
    moved, tally = move_by_votes(ring, lambda z: np.exp(-((np.abs(z) - 21) ** 2) / 0.1), cell=1.0)
    assert np.abs(moved) == pytest.approx(21, abs=0.15)
    assert tally.chosen.tolist() == tally.counts.argmax(axis=1).tolist()
    assert (DISPLACEMENTS[tally.chosen] == 1).all()


def test_scattered_votes_hardly_move_a_landmark():
    ring = 20 * np.exp(2j * np.pi * np.arange(24) / 24)
    moved, _ = move_by_votes(ring, lambda z: np.exp(-((np.abs(z) - 23) ** 2) / 50), cell=1.0)
    assert np.abs(moved) == pytest.approx(20, abs=0.1)


def test_a_stray_click_is_still_flagged_after_the_vote():
    frames, clicks, _ = noisy_clip()
    track = track_with_model(modest_model(), frames, {0: clicks + np.outer([0, 45, 0], [1, 0])})
    assert "L2" in track.doubts


def test_wrong_arguments_are_refused():
    frames, clicks, _ = noisy_clip()
    for cause, arguments in {
        "model must be": ("spine.npz", frames),
        "centres must map": (model(), frames, clicks),
        "from 0 to 11": (model(), frames, {12: clicks}),
        "frame 3: centres must be": (model(), frames, {3: clicks.T}),
    }.items():
        with pytest.raises(InputError, match=cause):
            track_with_model(*arguments)
