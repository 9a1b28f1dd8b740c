import io

import numpy as np
import PIL.Image
import pytest

from spec_tests.tracking.clips import clip
from spinefit.report.tracks import TILE_SIZE, draw_animation, draw_votes
from spinefit.tracking.clip import track_clip


@pytest.mark.parametrize("facing", ["left", "right"])
def test_the_animation_and_the_votes_name_the_front_on_its_side(facing):
    phantom = clip(n_frames=1, facing=facing)
    track, blank = track_clip(phantom.frames, {0: phantom.points[0]}, phantom.layout), 0 * phantom.frames
    animation = PIL.Image.open(io.BytesIO(draw_animation(blank, track, [""], np.zeros(1)))).convert("RGB")
    for picture in (np.asarray(animation), draw_votes(blank[0], track, 0)[:TILE_SIZE, :TILE_SIZE]):
        white, blue = picture.min(axis=-1) > 200, (picture == (16, 184, 255)).all(axis=-1)
        blue[:25] = False  # the title
        assert white.any()
        assert (white.nonzero()[1].mean() < blue.nonzero()[1].mean()) == (facing == "left")
