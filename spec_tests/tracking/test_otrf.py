import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.tracking.clips import clip
from spinefit.arrays import to_complex, to_points
from spinefit.scores.outlines import point_to_curve
from spinefit.tracking.clip import track_clip
from spinefit.tracking.otrf import count_votes, frame_ranges, most_voted
from spinefit.tracking.outlines import outward_normals

KEY = np.uint64(5)


@given(st.integers(1, 500))
def test_frame_ranges_cover_the_clip_and_are_few(count):
    ranges = frame_ranges(count)
    uses = np.bincount([frame for span in ranges for frame in span])
    assert len(ranges) <= 7
    assert all(ranges)
    assert len(uses) == count
    assert set(uses) <= {1, 2}


@given(st.integers(0, 2**32), st.integers(1, 20))
def test_every_tree_votes_once_on_every_frame(seed, count):
    votes = count_votes(np.random.default_rng(seed).uniform(0, 60, (count, 3, 5)), KEY)
    assert votes.sum(axis=1).tolist() == [count * len(frame_ranges(count))] * 3


def test_most_frames_outvote_a_few_that_are_sure_of_another_edge():
    costs = np.tile(20.0 * np.abs(np.arange(-3, 4) - np.array([[2], [-1]])), (24, 1, 1))
    costs[3::4] = 100 * np.arange(7)
    assert most_voted(count_votes(costs, KEY)).tolist() == [2, -1]


def test_a_slightly_better_place_does_not_move_a_drawn_edge():
    costs = np.tile([[30.0, 0, 9, 30, 30], [30, 0, 11, 30, 30]], (8, 1, 1))
    assert most_voted(count_votes(costs, KEY)).tolist() == [0, -1]


@pytest.mark.parametrize(("error_mm", "inverted"), [(2, False), (-2, True)])
def test_with_examples_the_vote_pulls_a_wrongly_drawn_stretch_onto_the_edge(error_mm, inverted):
    phantom = clip()
    drawn = to_complex(phantom.points[0]).copy()
    bump = error_mm / phantom.spacing_mm * np.sin(np.linspace(0, np.pi, 11)) ** 2
    drawn[2:13] += bump * outward_normals(drawn[:43])[2:13]
    patients = [clip(seed, 1, "right" if seed % 2 else "left") for seed in range(10, 16)]
    others = [(255 - each.frames[0] if inverted else each.frames[0], each.points[0]) for each in patients]

    def worst_mm(**how):
        track = track_clip(phantom.frames[:16], {0: to_points(drawn)}, phantom.layout, **how)
        return phantom.spacing_mm * point_to_curve(track.points[9, :43], phantom.points[9, :43]).max()

    assert worst_mm(others=others, vote=False) > 1.8
    assert worst_mm(others=others) < 0.6
