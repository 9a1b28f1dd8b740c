import tracemalloc

import numpy as np
import pytest

from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.tracking.clip import track_clip
from spinefit.tracking.track import METHODS
from spinefit.workflows.comparing import write_phantom_clip
from spinefit.workflows.tracking import track


@pytest.fixture(scope="module")
def phantom():
    return make_fluoroscopy()


@pytest.mark.parametrize("method", METHODS)
def test_track_clip(benchmark, phantom, method):
    found = benchmark.pedantic(
        track_clip, (phantom.frames, {0: phantom.points[0]}, phantom.layout, method), rounds=3
    )
    assert not found.flagged.any()


def test_ten_times_the_frames(benchmark, phantom):
    arguments = [*phantom.frames, *phantom.frames[::-1]] * 5, {0: phantom.points[0]}, phantom.layout
    tracemalloc.start()
    track_clip(*arguments)
    benchmark.extra_info["peak_mb"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    assert np.isfinite(benchmark.pedantic(track_clip, arguments, rounds=1).points).all()


def test_track_with_pictures(benchmark, phantom, tmp_path):
    clip = write_phantom_clip(tmp_path, phantom)
    result = benchmark.pedantic(
        track, (clip.frames, clip.annotations, tmp_path / "out"), rounds=3, warmup_rounds=1
    )
    assert (result.folder / "overlay.gif").exists()
