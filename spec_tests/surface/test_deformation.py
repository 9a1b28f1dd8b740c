import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from spec_tests.oracles import surface as oracle
from spinefit.arrays import to_complex, to_points
from spinefit.errors import InputError
from spinefit.surface.deformation import NUGGETS, align, deform, deform_to_each, krige, warp
from spinefit.surface.generic import generic_body
from spinefit.surface.mesh import flipped, stable_normals
from spinefit.surface.silhouette import outline_contour
from spinefit.surface.template import prepare_template
from tools.golden.sample_surfaces import box, outline, spine_layout, whole_vertebra

BODY = prepare_template(generic_body())
SEEDS = st.integers(0, 2**32)


def contour(a_side=8, **shape):
    return outline_contour(outline(a_side, **shape), spine_layout(["L1"], a_side).vertebrae[0])


def fit(template, target):
    return deform(align(template, target), target)


@settings(max_examples=25)
@given(SEEDS, st.floats(2, 20), st.floats(0, 1))
def test_kriging_equals_the_oracles_passes_through_its_sites_and_fades(seed, reach, nugget):
    rng = np.random.default_rng(seed)
    sites, moves, points = outline(3), to_complex(rng.normal(size=(12, 2))), rng.normal(0, 30, (9, 2))
    expected = oracle.krige(to_points(sites), to_points(moves), points, reach, nugget)
    assert to_points(krige(sites, moves, to_complex(points), reach, nugget)) == pytest.approx(
        expected, abs=1e-8
    )
    assert krige(sites, moves, sites, reach, 0) == pytest.approx(moves)
    assert abs(krige(sites, moves, np.array([500j]), reach, nugget)) < 1e-5


@settings(max_examples=15)
@given(SEEDS, st.floats(0, 0.6), st.sampled_from(NUGGETS))
def test_the_warp_equals_the_oracles(seed, wedge, nugget):
    source, target, points = (
        outline(3),
        outline(3, wedge, 0.3),
        np.random.default_rng(seed).normal(0, 20, (9, 2)),
    )
    expected = oracle.warp(points, to_points(source), to_points(target), nugget)
    assert to_points(warp(to_complex(points), source, target, nugget)) == pytest.approx(expected, abs=1e-8)


@settings(max_examples=20)
@given(st.sampled_from([1, 2, 8, 11]), st.floats(0, 0.5), st.floats(-0.1, 0.3), st.floats(14, 40))
def test_the_body_projects_onto_the_outline_closed_and_unfolded(a_side, wedge, hollow, height):
    target = contour(a_side, wedge=wedge, hollow=hollow, height=height)
    mesh = fit(BODY, target).mesh
    shadow = oracle.shadow_edge(to_points(mesh.lateral), mesh.triangles, pixel=0.08)
    assert oracle.distances_to_curve(shadow, to_points(target)).mean() < 0.1
    before, after = (trimesh.Trimesh(m.vertices, m.triangles) for m in (align(BODY, target).mesh, mesh))
    assert after.is_volume
    assert np.vecdot(before.face_normals, after.face_normals).min() > 0


def test_a_box_of_twelve_triangles_follows_a_hollow_outline():
    target = contour(hollow=0.3)
    mesh = fit(prepare_template(box()), target).mesh
    shadow = oracle.shadow_edge(to_points(mesh.lateral), mesh.triangles)
    assert oracle.distances_to_curve(shadow, to_points(target)).mean() < 0.1


@settings(max_examples=10)
@given(st.floats(0.1, 10), st.floats(-3, 3))
def test_a_similar_outline_gives_a_similar_surface_with_width_in_scale(scale, angle):
    factor, plain = scale * np.exp(1j * angle), fit(BODY, contour()).mesh
    moved = fit(BODY, factor * contour() + 70j).mesh
    assert (
        np.abs(moved.vertices - plain.with_lateral(factor * plain.lateral + 70j, scale).vertices).max() < 1e-6
    )


def test_a_templates_own_contour_leaves_it_as_it_is():
    assert np.abs(fit(BODY, BODY.contour).mesh.vertices - BODY.mesh.vertices).max() < 1e-9


def test_posterior_elements_are_carried_along_and_hardly_deformed():
    target = contour(wedge=0.5, hollow=0.3)
    aligned = align(prepare_template(whole_vertebra()), target)
    moves = np.abs(deform(aligned, target).mesh.lateral - aligned.mesh.lateral)
    assert moves.max() > 4
    assert moves[aligned.mesh.lateral.real < -50].max() < 0.5


def test_an_outline_that_would_fold_the_surface_is_refused():
    with pytest.raises(InputError, match="fold"):
        fit(BODY, contour().conj())


def test_a_frame_too_rough_to_follow_closely_is_followed_loosely_and_not_folded():
    fitted, vertebra = fit(BODY, contour()), spine_layout(["L1"], 11).vertebrae[0]
    hooked = outline(11)
    hooked[5] += 5 - 3j
    rough = outline_contour(hooked, vertebra)
    directions = stable_normals(fitted.mesh)
    closely = warp(fitted.mesh.lateral, fitted.contour, rough, NUGGETS[0])
    assert flipped(fitted.mesh.with_lateral(closely), directions).any()
    targets = np.array([contour(hollow=0.15), rough])
    for target, view, limit in zip(targets, deform_to_each(fitted, targets), (0.05, 0.3), strict=True):
        assert not flipped(fitted.mesh.with_lateral(view), directions).any()
        shadow = oracle.shadow_edge(to_points(view), fitted.mesh.triangles)
        assert oracle.distances_to_curve(shadow, to_points(target)).mean() < limit
