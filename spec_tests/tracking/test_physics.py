"""Tracks of phantoms that are projected as a real beam would, against their known motion."""

import numpy as np
import pytest

from spec_tests.tracking.clips import SPACING_MM, errors_mm, projected, turned, under_bars
from spinefit.errors import InputError
from spinefit.measures.kinematics import measure_motion
from spinefit.measures.motion_ranges import range_of_motion
from spinefit.phantom.fluoroscopy import annotate
from spinefit.tracking.clip import track_clip
from spinefit.tracking.motion import following
from spinefit.tracking.motion.losing import find_implausible, widen_lost
from spinefit.tracking.motion.magnification import clear_changes
from spinefit.tracking.track import Flag


def track_of(phantom, frames=None, drawn=None):
    frames = phantom.frames if frames is None else frames
    return track_clip(frames, drawn or {0: phantom.points[0]}, phantom.layout, vote=False)


def motion_of(track):
    errors = track.errors * [SPACING_MM, 1]
    return measure_motion(SPACING_MM * track.points, track.layout, track.flagged, track.scales, errors)


def angle_errors(track, flexion_deg):
    """In each joint's change since the first frame; 0 where it is flagged."""
    motion = motion_of(track)
    return np.where(motion.flagged, 0, np.abs(motion.angle_deg - motion.angle_deg[0] - flexion_deg))


def test_undrawn_neighbours_do_not_move_a_fused_joint():
    motion = motion_of(track_of(projected(40, ("L3", "L4"), bend=2.0, fused="L3")))
    (joint,) = range_of_motion(motion, motion)
    assert joint.frames == 40
    assert joint.angle_deg < min(0.35, joint.angle_uncertainty_deg)


@pytest.mark.parametrize(("obstacle", "limit_deg"), [("ribs", 0.26), ("wire", 0.18)])
def test_what_stands_still_does_not_drag_a_vertebra(obstacle, limit_deg):
    phantom = projected(40, bend=2.0, **{obstacle: True})
    track = track_of(phantom)
    assert not track.flagged.any()
    assert np.sqrt((motion_of(track).angle_deg - phantom.flexion_deg).var(axis=0).mean()) < limit_deg


def test_the_scale_stays_exactly_one_unless_the_patient_sways():
    assert track_of(projected()).scales is None


def test_outlines_follow_the_magnification_and_lengths_are_corrected_for_it():
    swaying, steady = projected(sway_mm=45), projected()
    track = track_of(swaying)
    sizes = swaying.layout.radii(swaying.points)
    assert sizes.max() / sizes[0].max() > 1.06
    assert track.scales == pytest.approx(sizes / sizes[0], abs=0.006)
    assert errors_mm(track, swaying).max() < 0.2
    truth = measure_motion(SPACING_MM * steady.points, steady.layout, track.flagged)
    assert motion_of(track).disc_height == pytest.approx(truth.disc_height, abs=0.3)
    assert np.ptp(track.layout.radii(track.points_at_one_scale), axis=0) == pytest.approx(0, abs=1e-9)


def test_a_change_of_scale_counts_only_if_it_is_large_and_sure():
    ramp, sure = np.linspace(0, 1, 9)[:, None], np.full((9, 2), 1e8)
    assert np.ptp(clear_changes(ramp * [0.02, 0.002], sure), axis=0) == pytest.approx([0.02, 0])
    assert np.ptp(clear_changes(ramp * [0.02, 0.02], sure / [1e4, 1]), axis=0) == pytest.approx([0, 0.02])


def test_turning_out_of_the_plane_widens_the_uncertainty_until_it_covers_the_error():
    upright, leaning = (track_of(projected(lean_deg=lean)) for lean in (0, 12))
    assert upright.view_change.max() < 0.06 < leaning.view_change[19].min()
    narrow, wide = (motion_of(track).angle_uncertainty_deg for track in (upright, leaning))
    assert (wide[19] > 1.3 * narrow[19]).all()
    motion = motion_of(leaning)
    for joint, true_range in zip(
        range_of_motion(motion, motion), np.ptp(projected().flexion_deg, axis=0), strict=True
    ):
        assert abs(joint.angle_deg - true_range) < joint.angle_uncertainty_deg


def test_a_vertebra_behind_the_collimator_is_flagged_and_found_again():
    phantom = projected(40, bend=3.0, collimator_mm=22)
    track = track_of(phantom)
    assert track.out_of_view[14, 0]
    assert not track.flagged[[*range(4), *range(37, 40)]].any()
    assert errors_mm(track, phantom)[~track.flagged].max() < 0.4


def test_the_spine_is_found_again_after_a_jump_or_a_blank_stretch():
    phantom = projected(bend=2.0)
    frames = [np.pad(frame, 30, "edge") for frame in phantom.frames]
    frames[8:11] = [np.zeros_like(frames[0])] * 3
    frames[11:] = [np.roll(frame, (-22, 25), (0, 1)) for frame in frames[11:]]
    track = track_of(phantom, frames, {0: phantom.points[0] + 30})
    assert np.flatnonzero(track.flagged.any(axis=1)).tolist() == [8, 9, 10]
    assert np.abs(track.points[11:] - phantom.points[11:] - [55, 8]).max() < 1


def test_a_lost_stretch_takes_in_its_doubtful_neighbours():
    correlations = np.full((12, 2), 0.9)
    correlations[[2, 3, 5, 9], 0] = correlations[0, 1] = 0.5
    lost = np.zeros((12, 2), bool)
    lost[[4, 11], 0] = True
    assert np.argwhere(widen_lost(lost, correlations)).tolist() == [[frame, 0] for frame in (2, 3, 4, 5, 11)]


def test_redrawing_a_lost_vertebra_mends_its_frames_and_spoils_no_others():
    phantom = projected(bend=2.0)
    frames, redrawn = phantom.frames.copy(), annotate(phantom, 18)
    redrawn[43:] = np.nan
    for frame, points in zip(frames[12:], phantom.points[12:], strict=True):  # its look changes altogether
        rows = slice(int(points[:43, 1].max()) + 3)
        frame[rows] = 280 - frame[rows].astype(int).clip(25, 255)
    before, after = (track_of(phantom, frames, {0: phantom.points[0]} | more) for more in ({}, {18: redrawn}))
    assert before.flagged[12:, 0].all()
    assert not after.flagged[14:23, 0].any()
    assert errors_mm(after, phantom)[:12].max() < 0.45  # half of the error in the second drawing
    assert errors_mm(after, phantom)[~after.flagged].max() < 1


@pytest.mark.parametrize("drawn", [0, 1])
def test_a_pair_of_radiographs_needs_one_drawing(drawn):
    phantom = projected(bend=3.0, sway_mm=30)
    frames = [phantom.frames[0], np.pad(phantom.frames[18], [(37, 0), (11, 20)], "edge") * 3.0]
    truth = phantom.points[[0, 18]] + np.array([[0, 0], [11, 37]])[:, None]
    track = track_of(phantom, frames, {drawn: truth[drawn]})
    assert phantom.flexion_deg[18].sum() > 10
    assert not track.flagged.any()
    assert angle_errors(track, phantom.flexion_deg[[0, 18]]).max() < 0.7
    assert np.abs(track.points - truth).max() < 1.5


def test_a_second_radiograph_that_is_mirrored_or_a_negative_is_refused():
    phantom = projected()
    for way, other in {
        "a mirror image": phantom.frames[9, :, ::-1],
        "a negative": ~phantom.frames[9],
    }.items():
        with pytest.raises(InputError, match=f"frame 1 of those tracked is {way} of"):
            track_of(phantom, [phantom.frames[0], other])


def test_a_second_radiograph_without_the_spine_is_flagged():
    phantom = projected()
    for other in (np.random.default_rng(0).normal(size=(200, 150)), np.zeros((200, 150))):
        assert track_of(phantom, [phantom.frames[0], other]).flagged.tolist() == [[False] * 3, [True] * 3]


@pytest.mark.parametrize("redrawn", [slice(None), slice(43)], ids=["all", "one"])
def test_a_second_drawing_that_is_a_level_off_is_refused(redrawn):
    phantom = projected(8, ("L1", "L2", "L3", "L4"))
    wrong = np.full((129, 2), np.nan)
    wrong[redrawn] = phantom.points[6, 43:][redrawn]
    layout = phantom.layout.part((0, 1, 2))
    with pytest.raises(InputError, match="frame 6 of those tracked is one level off"):
        track_clip(phantom.frames, {0: phantom.points[0, :129], 6: wrong}, layout)


@pytest.mark.parametrize("redrawn", [2, 11])
@pytest.mark.parametrize("look_alike", [False, True])
def test_a_drawing_that_is_a_level_off_is_refused_though_the_search_finds_its_way_back(
    redrawn, look_alike, monkeypatch
):
    if look_alike:  # so that only its place can tell
        monkeypatch.setattr(following, "_lead_of_names", lambda *_: 0.0)
    phantom = projected(12, ("L1", "L2", "L3", "L4", "L5"))
    points = phantom.points.reshape(12, 5, 43, 2)
    wrong = np.concatenate([points[redrawn, 1:], 2 * points[redrawn, 4:] - points[redrawn, 3:4]])
    with pytest.raises(InputError, match=f"frame {redrawn} of those tracked is one level off"):
        track_of(phantom, drawn={0: phantom.points[0], redrawn: wrong.reshape(-1, 2)})


@pytest.mark.parametrize("cut", [3, 6, 9])
def test_a_true_jump_by_one_level_may_be_drawn_again(cut):
    phantom = projected(12, ("L1", "L2", "L3", "L4", "L5"))
    jump = np.diff(phantom.layout.centres(phantom.points[0]), axis=0).mean(axis=0).round().astype(int)
    frames = [np.pad(frame, 60, "edge") for frame in phantom.frames]
    frames[cut:] = [np.roll(frame, jump, (1, 0)) for frame in frames[cut:]]
    truth = phantom.points + 60 + np.outer(np.arange(12) >= cut, jump)[:, None]
    track = track_of(phantom, frames, {0: truth[0], 11: truth[11]})
    assert not track.flagged.any()
    assert np.abs(track.points - truth).max() < 1.5


def test_an_end_vertebra_that_is_redrawn_on_its_untracked_neighbour_is_refused():
    phantom = projected(8, ("L1", "L2", "L3", "L4"))
    wrong = np.full((129, 2), np.nan)
    wrong[86:] = phantom.points[6, 129:]
    with pytest.raises(InputError, match="frame 6 of those tracked is one level off"):
        track_clip(phantom.frames, {0: phantom.points[0, :129], 6: wrong}, phantom.layout.part((0, 1, 2)))


def test_faint_bone_is_followed_past_stronger_bars_that_stand_still():
    phantom = projected(40, bend=3.0)
    track = track_of(phantom, under_bars(phantom))
    assert not track.flagged.any()
    errors = angle_errors(track, phantom.flexion_deg)
    assert np.sqrt(np.mean(errors**2)) < 0.6  # one that sticks to the bars is off by 18°
    assert np.mean(errors < motion_of(track).angle_uncertainty_deg) > 0.9


def corrected(turn_deg):
    """The changes in the joints' angles, and the track, once the middle vertebra is turned on frame 16."""
    phantom = projected()
    before = track_of(phantom)
    drawing = np.full_like(phantom.points[0], np.nan)
    drawing[43:86] = turned(before.points[16, 43:86], turn_deg)
    after = track_of(phantom, drawn={0: phantom.points[0], 16: drawing})
    assert after.points[16, 43:86] == pytest.approx(drawing[43:86], abs=0.01)
    return np.abs(motion_of(after).angle_deg - motion_of(before).angle_deg), after


def test_a_track_passes_through_a_small_correction_and_follows_on_from_it():
    changes, track = corrected(5)
    assert not track.flagged.any()
    assert changes[0] == pytest.approx(0, abs=0.01)
    assert changes[16:] == pytest.approx(5, abs=0.5)
    assert np.abs(np.diff(changes, axis=0)).max() < 1
    assert (motion_of(track).angle_uncertainty_deg[16] > 5).all()


def test_frames_between_drawings_that_no_track_joins_are_flagged():
    changes, track = corrected(15)
    assert np.argwhere(~track.causes[Flag.UNRECONCILED][:, 1]).ravel().tolist() == [0, 16]
    assert changes[0] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("turn_deg", "shift_mm", "is_possible"),
    [
        (25, (0, -3), True),
        (0, (8, 0), True),
        (0, (-8, 0), True),
        (0, (27, 0), False),
        (0, (0, 20), False),
        (50, (0, -9), False),
    ],
)
def test_only_motion_that_no_spine_makes_is_implausible(turn_deg, shift_mm, is_possible):
    phantom = projected()
    points = np.repeat(phantom.points[:1], 11, axis=0)
    for frame in range(11):
        moved = turned(points[frame, :43], turn_deg * frame / 10)
        points[frame, :43] = moved + np.array(shift_mm) / SPACING_MM * frame / 10
    flags = find_implausible(points, phantom.layout, np.ones((11, 3), bool), 0)
    assert not flags[0].any()
    assert flags[2:].tolist() == [[not is_possible, not is_possible, False]] * 9
