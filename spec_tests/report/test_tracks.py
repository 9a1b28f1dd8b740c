import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from spec_tests.tracking.clips import clip
from spinefit.report.tracks import ANIMATION_SIZE, SIZE_LEEWAY, TILE_SIZE, draw_animation, draw_votes
from spinefit.tracking.clip import track_clip


@pytest.mark.parametrize("facing", ["left", "right"])
def test_the_animation_and_the_votes_name_the_front_on_its_side(facing):
    phantom = clip(n_frames=1, facing=facing)
    track, blank = track_clip(phantom.frames, {0: phantom.points[0]}, phantom.layout), 0 * phantom.frames
    animation = PIL.Image.open(io.BytesIO(draw_animation(blank, track, [""], np.zeros(1)))).convert("RGB")
    votes = draw_votes(blank[0], track, 0).convert("RGB").crop((0, 0, TILE_SIZE, TILE_SIZE))
    for picture in map(np.asarray, (animation, votes)):
        white, blue = picture.min(axis=-1) > 200, (picture == (16, 184, 255)).all(axis=-1)
        blue[:25] = False  # the title
        assert white.any()
        assert (white.nonzero()[1].mean() < blue.nonzero()[1].mean()) == (facing == "left")


@pytest.mark.parametrize("zoom", [1, 4.5, 6.5, 9.1])
def test_an_animated_outline_lies_on_its_vertebra_at_any_size(zoom):
    phantom = clip(n_frames=1)
    track = track_clip(phantom.frames, {0: phantom.points[0]}, phantom.layout)
    points = track.points - track.points.min(axis=1)
    points = zoom * (20 + 70 * points / points.max())
    frame = np.zeros((int(120 * zoom),) * 2, np.uint8)
    (left, top), (right, bottom) = points[0].min(axis=0).astype(int), points[0].max(axis=0).astype(int)
    frame[top : bottom + 1, left : right + 1] = 255
    gif = draw_animation([frame], replace(track, points=points), [""], np.zeros(1))
    picture = np.asarray(PIL.Image.open(io.BytesIO(gif)).convert("RGB"))
    assert max(picture.shape) == pytest.approx(ANIMATION_SIZE, rel=1.2 * SIZE_LEEWAY)
    blue = (picture == (16, 184, 255)).all(axis=-1).any(axis=1).nonzero()[0]
    widths = (picture[..., 2] > 127).sum(axis=1)
    bright = (widths > 0.8 * widths.max()).nonzero()[0]
    assert blue[[0, -1]] == pytest.approx(bright[[0, -1]], abs=5)
