"""Each frame's own time reaches every output."""

import csv
import json

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pygltflib
import pytest

from spinefit import reconstruct, track
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.workflows.comparing import write_phantom_clip

TIMES = [0, 0.1, 0.2, 0.6, 0.7]


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gap")
    clip = write_phantom_clip(folder / "clip", make_fluoroscopy(n_frames=8))
    for path in sorted(clip.frames.glob("*.png"))[3:6]:
        path.unlink()
    return track(clip.frames, clip.annotations, folder / "out", fps=10)


def key_times(path):
    document = pygltflib.GLTF2.load(path)
    view = document.bufferViews[document.accessors[document.animations[0].samplers[0].input].bufferView]
    return np.frombuffer(document.binary_blob(), "<f4", view.byteLength // 4, view.byteOffset)


def test_the_table_and_the_gif_keep_a_gap(tracked):
    with (tracked.folder / "motion.csv").open() as file:
        assert sorted({float(row["time_s"]) for row in csv.DictReader(file)}) == TIMES
    with PIL.Image.open(tracked.folder / "overlay.gif") as gif:
        assert [frame.info["duration"] for frame in PIL.ImageSequence.Iterator(gif)] == [
            100,
            100,
            400,
            100,
            100,
        ]
    assert "is 4 times the usual interval" in " ".join(tracked.notes)


def test_the_animation_keeps_a_gap_and_plays_a_track_without_times_evenly(tracked, tmp_path):
    np.testing.assert_allclose(key_times(reconstruct(tracked.folder, tmp_path / "a.glb").animation), TIMES)
    content = json.loads((tracked.folder / "track.json").read_text())
    assert content.pop("times") == TIMES
    (tmp_path / "track.json").write_text(json.dumps(content | {"format": 1}))
    np.testing.assert_allclose(
        key_times(reconstruct(tmp_path, tmp_path / "b.glb").animation), np.arange(5) / 10
    )
