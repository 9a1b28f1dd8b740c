from dataclasses import replace

import numpy as np
import pytest

from spinefit.arrays import to_points
from spinefit.errors import InputError
from spinefit.files.landmarks.tracks import StoredTrack
from spinefit.layout import Layout
from spinefit.surface.deformation import align, deform
from spinefit.surface.generic import generic_body
from spinefit.surface.steadiness import surface_steadiness
from spinefit.surface.template import prepare_template
from spinefit.workflows.reconstructing import reconstruct_track
from tools.golden.sample_surfaces import bending_track


def scene_of(track, spacing_mm=0.5):
    return reconstruct_track(StoredTrack(track, tuple(f"f{i}" for i in range(len(track.points))), spacing_mm))


def vertices(scene):
    return np.array([[v.placed(i).vertices for i in range(len(v.frames))] for v in scene.vertebrae])


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_the_patient_stands_upright_and_faces_forwards_however_filmed(left, quarters):
    scene = scene_of(bending_track(left=left, lying=quarters * np.pi / 2))
    assert scene.faces_left == left
    assert np.abs(vertices(scene) - vertices(scene_of(bending_track()))).max() < 1e-6


def test_a_patient_who_bends_far_forwards_is_not_taken_to_be_lying():
    scene = scene_of(bending_track(lying=np.radians(60)))
    upper, lower = (vertebra.shifts[0] for vertebra in scene.vertebrae)
    assert np.angle(upper - lower, deg=True) == pytest.approx(30, abs=2)


def test_without_a_spacing_the_scene_does_not_depend_on_the_pixels_size():
    track = bending_track()
    scene, enlarged = scene_of(track, None), scene_of(replace(track, points=3 * track.points), None)
    assert scene.spacing_mm == pytest.approx(0.5, rel=0.1)
    assert np.abs(vertices(scene) - vertices(enlarged)).max() < 1e-6


@pytest.mark.parametrize(
    ("names", "widths"), [(("C4", "C5"), (18, 24)), (("T7", "t8"), (28, 34)), ("ab", (43, 51))]
)
def test_without_a_spacing_the_bodies_have_their_own_levels_width(names, widths):
    for vertebra in scene_of(bending_track(names), None).vertebrae:
        assert widths[0] < np.ptp(vertebra.mesh.vertices[:, 1]) < widths[1]


def test_wrong_arguments_are_refused():
    stored = StoredTrack(bending_track(), tuple("abcdef"), 0.5)
    body, vertebra = prepare_template(generic_body()), reconstruct_track(stored).vertebrae[0]
    calls = {
        "StoredTrack": lambda: reconstruct_track(stored.track),
        "shape": lambda: reconstruct_track(replace(stored, stems=("a",))),
        "positive": lambda: reconstruct_track(replace(stored, spacing_mm=-1)),
        "template of L4": lambda: reconstruct_track(stored, {"L3": body}),
        "dict of a Template": lambda: reconstruct_track(stored, {"L3": body.mesh, "L4": body.mesh}),
        "Scene": lambda: surface_steadiness(stored),
        "no index 6": lambda: vertebra.placed(6),
        "Template": lambda: align(body.mesh, body.contour),
        "96 complex": lambda: align(body, to_points(body.contour)),
        "finite": lambda: deform(body, body.contour * np.nan),
        "one place": lambda: align(body, 0 * body.contour),
    }
    for cause, call in calls.items():
        with pytest.raises(InputError, match=cause):
            call()


def test_a_rigid_track_gives_the_same_surfaces_frame_by_frame_as_in_one_piece():
    track = bending_track()
    assert np.abs(vertices(scene_of(track)) - vertices(scene_of(replace(track, solid=None)))).max() < 1e-6


@pytest.mark.parametrize("jitter", [0, 0.5])
def test_surface_rmse_is_that_of_the_vertices_over_pairs_of_shown_frames(jitter):
    track = bending_track(jitter=jitter)
    track.lost[2] = True
    scene = scene_of(track)
    moved = vertices(scene)
    pairs = [moved[:, b] - moved[:, a] for a, b in [(0, 1), (2, 3), (3, 4)]]
    score = surface_steadiness(scene)
    assert score.raw == pytest.approx(np.sqrt((np.array(pairs) ** 2).sum(axis=-1).mean(axis=-1)).mean())
    assert 0.1 < score.rigid_removed < 0.5 if jitter else score.rigid_removed == 0


def test_one_frame_has_no_surface_rmse():
    assert np.isnan(surface_steadiness(scene_of(bending_track(frames=1))).raw)


def test_levels_that_face_opposite_ways_are_refused():
    track = bending_track()
    first, second = track.layout.vertebrae
    layout = Layout((first, replace(second, upper=second.upper[::-1], lower=second.lower[::-1])))
    with pytest.raises(InputError, match="L4 faces left and L3 right"):
        scene_of(replace(track, layout=layout))


def test_a_layout_without_endplates_is_refused():
    with pytest.raises(InputError, match="no endplates"):
        scene_of(replace(bending_track(["all"]), layout=Layout.single_object(32)))
