import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pygltflib
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from spec_tests.oracles import surface as oracle
from spinefit.cli.main import app
from spinefit.errors import InputError
from spinefit.files.landmarks.tracks import StoredTrack, write_track
from spinefit.workflows import reconstructing
from spinefit.workflows.reconstructing import reconstruct
from tools.golden.sample_surfaces import bending_track, whole_vertebra


@pytest.fixture
def no_picture(monkeypatch):
    monkeypatch.setattr(reconstructing, "find_spec", lambda name: None)


def save(folder, track, spacing_mm=0.5, fps=10):
    write_track(folder, StoredTrack(track, tuple(f"f{i}" for i in range(len(track.points))), spacing_mm, fps))
    return folder


def play(path, time):
    """What a viewer shows at the time of a key: for each top node's name, vertices, normals and triangles."""
    document = pygltflib.GLTF2.load(path)

    def read(index):
        accessor = document.accessors[index]
        width, kind = (
            {"SCALAR": 1, "VEC3": 3, "VEC4": 4}[accessor.type],
            {5125: "<u4", 5126: "<f4"}[accessor.componentType],
        )
        start = document.bufferViews[accessor.bufferView].byteOffset
        return np.frombuffer(document.binary_blob(), kind, accessor.count * width, start).reshape(-1, width)

    (animation,) = document.animations
    for channel in animation.channels:
        sampler = animation.samplers[channel.sampler]
        key = np.searchsorted(read(sampler.input)[:, 0], time + 1e-6) - 1
        setattr(document.nodes[channel.target.node], channel.target.path, read(sampler.output)[key].tolist())
    shown = {}
    for node in (document.nodes[index] for index in document.scenes[0].nodes):
        parts = [document.nodes[child] for child in node.children] or [node]
        if node.scale != [0, 0, 0]:
            (part,) = [part for part in parts if part.scale != [0, 0, 0]]
            (primitive,), turn = (
                document.meshes[part.mesh].primitives,
                Rotation.from_quat(node.rotation).as_matrix().T,
            )
            vertices, normals = (
                read(primitive.attributes.POSITION) @ turn,
                read(primitive.attributes.NORMAL) @ turn,
            )
            shown[node.name] = vertices + node.translation, normals, read(primitive.indices).reshape(-1, 3)
    return shown


@pytest.mark.parametrize(
    ("left", "jitter", "a_side"), [(False, 0, 11), (True, 0, 1), (True, 0.3, 8), (False, 0.3, 1)]
)
def test_the_animation_lies_on_the_outlines_in_metres_as_filmed(tmp_path, no_picture, left, jitter, a_side):
    track = bending_track(left=left, jitter=jitter, a_side=a_side)
    result = reconstruct(save(tmp_path, track), tmp_path / "spine.glb")
    assert result.notes == ()
    assert len(pygltflib.GLTF2.load(result.animation).meshes) == (12 if jitter else 2)
    outlines = track.points.reshape(6, 2, -1, 2) * (0.5, -0.5)
    middle = outlines[0].mean(axis=(0, 1))
    for frame in (0, 2, 5):
        shown = play(result.animation, frame / 10)
        assert list(shown) == ["L3", "L4"]
        for outline, (vertices, normals, triangles) in zip(outlines[frame], shown.values(), strict=True):
            shadow = oracle.shadow_edge(1000 * vertices[:, :2] + middle, triangles, pixel=0.08)
            assert oracle.distances_to_curve(shadow, outline).mean() < 0.12
            solid = trimesh.Trimesh(1000 * vertices, triangles)
            assert solid.is_volume
            assert np.vecdot(solid.vertex_normals, normals).mean() > 0.98


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_flagged_vertebrae_are_hidden_and_absent_ones_left_out(tmp_path, no_picture, jitter):
    track = bending_track(["C3", "C4", "C5"], jitter=jitter)
    track.lost[[0, 3], 0] = track.out_of_view[5, 0] = True
    (track.points[:, 64:] if jitter else track.solid.shape[64:])[:] = np.nan
    result = reconstruct(save(tmp_path, track), tmp_path / "spine.glb")
    assert [" ".join(play(result.animation, frame / 10)) for frame in range(6)] == [
        "C4",
        "C3 C4",
        "C3 C4",
        "C4",
        "C3 C4",
        "C4",
    ]
    assert result.notes[0].startswith("C3 is hidden in 3 of 6 frames")
    assert result.notes[1].startswith("C5 is left out")


def test_the_command_says_what_is_nominal_and_takes_any_names(tmp_path):
    names = ["$\\x$ <b>", "../Wirbel ü"]
    save(tmp_path, bending_track(names, frames=1), None, None)
    answer = CliRunner().invoke(app, ["reconstruct", str(tmp_path), "--out", str(tmp_path / "new" / "a.glb")])
    assert answer.exit_code == 0
    assert "scale is nominal" in answer.stdout
    assert "frame rate is nominal" in answer.stdout
    assert len(pygltflib.GLTF2.load(tmp_path / "new" / "a.glb").asset.extras["notes"]) == 2
    assert list(play(tmp_path / "new" / "a.glb", 0)) == names


def test_a_picture_is_drawn_only_where_the_shape_changes(tmp_path):
    assert (
        reconstruct(save(tmp_path, bending_track(frames=2, jitter=0)), tmp_path / "spine.glb").picture is None
    )
    assert not list(tmp_path.glob("*.png"))
    result = reconstruct(save(tmp_path, bending_track(frames=2, jitter=1)), tmp_path / "spine.glb")
    picture = np.asarray(Image.open(io.BytesIO(result.picture.read_bytes())), int)
    red, green, blue = np.moveaxis(
        picture[:, : picture.shape[1] * 4 // 5, :3], -1, 0
    )  # without the colour bar
    assert np.mean(red > blue + 20) > 0.05
    assert np.any(red > green + 60)


@pytest.mark.parametrize("left", [False, True])
def test_own_meshes_keep_their_arch_behind_the_body(tmp_path, no_picture, left):
    whole = whole_vertebra()
    trimesh.Trimesh(whole.vertices, whole.triangles).export(tmp_path / "L3.ply")
    result = reconstruct(save(tmp_path, bending_track(["L3"], left=left)), tmp_path / "spine.glb", tmp_path)
    forwards = play(result.animation, 0)["L3"][0][:, 0] * (-1000 if left else 1000)
    assert forwards.max() == pytest.approx(19, abs=0.5)
    assert forwards.min() < -60


def test_bad_input_is_refused_by_name_and_nothing_is_written(tmp_path, monkeypatch):
    track, out = bending_track(jitter=0.1), tmp_path / "spine.glb"
    with pytest.raises(InputError, match=r"must end in \.glb"):
        reconstruct(save(tmp_path, track), tmp_path / "track.json")
    with pytest.raises(InputError, match="no mesh for L3, L4"):
        reconstruct(tmp_path, out, tmp_path)
    track.points[4, [36, 52]] = track.points[4, [52, 36]]
    with pytest.raises(InputError, match=r"track\.json: L4 in frame f4: the outline crosses itself"):
        reconstruct(save(tmp_path, track), out)
    track.lost[:] = True
    with pytest.raises(InputError, match="every vertebra is flagged"):
        reconstruct(save(tmp_path, track), out)
    monkeypatch.setattr(reconstructing, "MAX_ANIMATED_VERTICES", 100)
    with pytest.raises(InputError, match="limit"):
        reconstruct(tmp_path, out)
    assert not out.exists()


def test_without_the_mesh_extra_the_command_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['pygltflib'] = None; from spinefit.cli.main import main; main()"
    command = [sys.executable, "-c", script, "reconstruct", tmp_path, "--out", tmp_path / "a.glb"]
    answer = subprocess.run(command, capture_output=True, text=True)
    assert answer.returncode == 2
    assert 'pip install "spinefit[mesh]"' in answer.stderr


def test_the_manuals_python_example_runs(tmp_path, monkeypatch, capsys, no_picture):
    page = (Path(__file__).parents[2] / "docs" / "reconstruction.md").read_text(encoding="utf-8")
    save(tmp_path / "phantom" / "asm", bending_track(jitter=0.3))
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], {})
    assert "rigid_removed" in capsys.readouterr().out
