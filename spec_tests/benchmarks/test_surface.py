import pytest

from spinefit.files.landmarks.tracks import StoredTrack, write_track
from spinefit.surface.template import prepare_template
from spinefit.workflows.reconstructing import reconstruct
from tools.golden.sample_surfaces import bending_track, whole_vertebra


@pytest.mark.parametrize(
    ("jitter", "frames"), [(0, 75), (0, 750), (0.3, 75)], ids=["otrf", "otrf-long", "asm"]
)
def test_reconstruct(benchmark, tmp_path, jitter, frames):
    track = bending_track(["L1", "L2", "L3", "L4", "L5"], frames, a_side=11, jitter=jitter)
    write_track(tmp_path, StoredTrack(track, tuple(map(str, range(frames))), 0.5, 15))
    result = benchmark.pedantic(reconstruct, (tmp_path, tmp_path / "spine.glb"), rounds=3, warmup_rounds=1)
    assert len(result.scene.vertebrae) == 5


def test_prepare_template(benchmark):
    assert len(benchmark(prepare_template, whole_vertebra()).contour) == 96
