"""Reconstruction in 3-D. Points in the lateral plane travel as (x, z)."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from spinefit.arrays import Floats, to_complex, to_points
from spinefit.conformance.cases import Case
from spinefit.geometry.similarity import fit_similarity
from spinefit.layout import Vertebra
from spinefit.surface.mesh import Mesh, join
from spinefit.surface.silhouette import outline_contour
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import answered, case, made, many_reals, real_size, reals, value_of
from tools.golden.sample_real_size import layout_of, many_outlines, one_outline
from tools.golden.sample_surfaces import bending_track, box, outline, spine_layout


def contour(points: Floats) -> Floats:
    return to_points(outline_contour(points, spine_layout(["L1"], len(points) // 4).vertebrae[0])).round(3)


def dished_body() -> Mesh:
    """Three tilted rings of 12 points, from right to left. The middle one is lower: hollow endplates."""
    ring = outline(3) + to_complex(reals(1, 12, 2)) / 2
    rings = [
        (ring.real * deep + 1j * ring.imag * high) * np.exp(0.2j)
        for deep, high in ((0.8, 1), (1, 0.85), (0.8, 1.05))
    ]
    vertices = [(w.real, y, w.imag) for y, each in zip((-20, 2, 21), rings, strict=True) for w in each]
    here, beside = np.arange(24), np.roll(np.arange(24).reshape(2, 12), -1, axis=1).ravel()
    walls = [
        np.column_stack(corners) for corners in ((here, here + 12, beside), (beside, here + 12, beside + 12))
    ]
    cap = np.column_stack([np.full(12, 36), here[:12], beside[:12]])
    triangles = np.concatenate([*walls, cap, cap[:, ::-1] + (24, 24, 1)])
    return Mesh(np.round([*vertices, (1, -23, 0), (0, 23, 1)], 3), triangles)


def probes(seed: int) -> Mesh:
    """Four loose triangles, in the body and behind it: enough to sample a deformation."""
    vertices = reals(seed, 12, 3, low=-3, high=3) + np.repeat(
        [(12, 9, 8), (0, -20, -11), (-21, 12, 3), (-55, 0, -9)], 3, axis=0
    )
    return Mesh(vertices.round(3), np.arange(12).reshape(4, 3))


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    uneven = to_points(outline(4)).round(3) + reals(2, 16, 2)
    yield case(
        "outline_contour/listed-backwards",
        "spec",
        "SURFACE-CONTOUR",
        "One spline through the corners, steps in the parameter, or the order of the list.",
        {
            "points": uneven,
            "vertebra": Vertebra("L1", tuple((5 - i) % 16 for i in range(16)), (0, 2, 4), (12, 10, 8)),
        },
    )
    yield case(
        "outline_crosses/hollow",
        "spec",
        "SURFACE-CROSSING",
        "Taking an edge that only points at another for one that crosses it.",
        {"polygon": to_points(outline(4, hollow=0.4)).round(3)},
    )
    yield case(
        "polygon_corners/tilted",
        "spec",
        "SURFACE-CORNERS",
        "Starting from the polygon's first corner, not the upper anterior.",
        {"polygon": to_points(np.roll(to_complex(uneven), 6) * np.exp(-0.6j)).round(3)},
    )
    whole = join([dished_body(), box((-36, 9, -6), (-12, 15, 17)), box((-62, -3, -25), (-38, 4, -3))])
    yield case(
        "body_silhouette/hollow-endplates",
        "spec",
        "SURFACE-SILHOUETTE SURFACE-SECTION",
        "The midline section in place of the projection.",
        {"mesh": dished_body()},
    )
    yield case(
        "body_silhouette/with-arch",
        "spec",
        "SURFACE-ARCH SURFACE-SECTION SURFACE-CORNERS",
        "Posterior elements in the body's silhouette.",
        {"mesh": whole},
    )
    yield case(
        "prepare_template/off-centre",
        "spec",
        "SURFACE-TEMPLATE SURFACE-SUBDIVIDE",
        "A midline through the vertices' mean, or through y = 0 as the file has it.",
        {"mesh": Mesh((dished_body().vertices + np.array([40, 90, -7])).round(3), dished_body().triangles)},
    )
    source, wedged = contour(outline(4, wedge=0)), contour(outline(4, wedge=0.45, hollow=0.25))
    moved = to_points(to_complex(wedged) * 1.3 * np.exp(0.4j) + (5 - 60j)).round(3)
    yield case(
        "align_mesh/larger-and-turned",
        "spec",
        "SURFACE-WIDTH SURFACE-ALIGN",
        "A width that ignores the scale.",
        {"mesh": probes(3), "source": source[::8], "target": moved[::8]},
    )
    yield case(
        "krige/twelve-sites",
        "spec",
        "SURFACE-KRIGE",
        "Another covariance, or no nugget.",
        {
            "sites": source[::8],
            "displacements": reals(4, 12, 2),
            "points": reals(5, 8, 2, low=-30, high=30),
            "reach": 5.0,
            "nugget": 0.01,
        },
    )
    yield case(
        "deform_mesh/wedge",
        "spec",
        "SURFACE-WARP SURFACE-DEFORM SURFACE-WIDTH",
        "One step, sites that stay at the source, or a reach taken from the target.",
        {"mesh": probes(6), "source": source, "target": wedged},
    )
    hooked = outline(11, wedge=0)
    hooked[5] += 5 - 3j
    ridge = np.array([(x, y, 11.7) for x in range(-6, 9) for y in (0, 1)])
    strip = np.array([(i, i + 2, i + 1) if i % 2 == 0 else (i, i + 1, i + 2) for i in range(28)])
    for name, width, catches in (
        ("hook", 1, "Keeping a fold."),
        ("hook-on-slivers", 0.02, "Slivers taken for folds."),
    ):
        yield case(
            f"deform_mesh/{name}",
            "spec",
            "SURFACE-FLIP SURFACE-DEFORM",
            catches,
            {"mesh": Mesh(ridge * (1, width, 1), strip), "source": source, "target": contour(hooked)},
        )
    hooked[5] += 3 + 1j
    frames = to_points(np.conj([outline(11, wedge=0), hooked, outline(11, wedge=0)])).round(3)
    yield case(
        "track_surfaces/hook-in-one-frame",
        "spec",
        "SURFACE-FRAMES SURFACE-FLIP",
        "A single step that is kept although it folds the mesh.",
        {
            "points": frames,
            "layout": spine_layout(["L3"], 11),
            "shown": [[True]] * 3,
            "mesh": Mesh(ridge, strip),
        }
        | {"source": source, "spacing_mm": 1.0, "solid": False},
    )
    shown = np.array([[True, False], [True, True], [False, True], [True, True]])
    for name, rules, catches, spacing_mm, how in (
        (
            "solid",
            "SURFACE-MOTION SURFACE-SCALE SURFACE-RMSE",
            "y left pointing down, or RMSE across a gap.",
            0.5,
            {},
        ),
        (
            "frame-by-frame",
            "SURFACE-FRAMES SURFACE-MOTION SURFACE-RMSE",
            "One mesh for all frames.",
            0.5,
            {"jitter": 0.6},
        ),
        (
            "lying-left-unscaled",
            "SURFACE-UPRIGHT SURFACE-FACING SURFACE-SCALE",
            "A spine left lying.",
            None,
            {"left": True, "lying": 1.4},
        ),
    ):
        track = bending_track(frames=4, a_side=2, **how)
        inputs = {"points": track.points.round(9), "layout": track.layout, "shown": shown, "mesh": probes(7)}
        inputs |= {"source": source, "spacing_mm": spacing_mm, "solid": track.solid is not None}
        yield case(f"track_surfaces/{name}", "spec", rules, catches, inputs)


def _at_real_size() -> Iterator[Case]:
    fine, medium = made("body_mesh", rings=256, around=257), made("body_mesh", rings=50, around=100)
    narrow = "A vertex's index in 16 bits, or an edge's key in 32."
    yield real_size(
        "body_silhouette",
        "spec",
        "SURFACE-SILHOUETTE SURFACE-SECTION",
        "A limit on the length of the section.",
        {"mesh": medium},
    )
    yield real_size("prepare_template", "spec", "SURFACE-TEMPLATE SURFACE-SILHOUETTE", narrow, {"mesh": fine})
    source, wedged = contour(outline(4, wedge=0)), contour(outline(4, wedge=0.45, hollow=0.25))
    many = "A limit on the number of vertices."
    yield real_size(
        "align_mesh",
        "spec",
        "SURFACE-ALIGN SURFACE-WIDTH",
        many,
        {"mesh": medium, "source": source, "target": wedged},
    )
    field = {"sites": source, "displacements": (wedged - source).round(3), "reach": 5.0, "nugget": 0.01}
    yield real_size(
        "krige",
        "spec",
        "SURFACE-KRIGE",
        "A solver in float32, or one that stops early.",
        field | {"points": many_reals(1, 5000, 2, low=-40, high=40)},
    )
    yield real_size(
        "deform_mesh",
        "spec",
        "SURFACE-WARP SURFACE-DEFORM",
        many,
        {"mesh": medium, "source": source, "target": wedged},
    )
    sizes, shown = [40] * 2, np.arange(150).reshape(75, 2) % 37 > 0
    track = {
        "points": many_outlines(2, 75, sizes, width=70, roughness=0.3),
        "layout": layout_of(sizes),
        "shown": shown,
    }
    yield real_size(
        "track_surfaces",
        "spec",
        "SURFACE-FRAMES SURFACE-RMSE SURFACE-MOTION",
        "A limit on the number of frames, or another rule at the ends of the clip.",
        track | {"mesh": probes(7), "source": source, "spacing_mm": 0.5, "solid": False},
    )
    dense, long = one_outline(3, [80], width=38, roughness=0.05), "A limit on an outline's points."
    yield real_size(
        "outline_contour",
        "spec",
        "SURFACE-CONTOUR",
        long,
        {"points": dense, "vertebra": layout_of([80]).vertebrae[0]},
    )
    silhouette = value_of(answered("body_silhouette", "silhouette", mesh=medium))
    yield real_size("polygon_corners", "spec", "SURFACE-CORNERS", long, {"polygon": np.round(silhouette, 3)})
    crossed = np.array(silhouette)
    crossed[[250, 251]] = 0.98 * crossed[[251, 250]]
    yield real_size("outline_crosses", "spec", "SURFACE-CROSSING", long, {"polygon": np.round(crossed, 3)})


def _contour(points, vertebra, steps=8, by_length=True):
    """SURFACE-CONTOUR."""
    start, corners = vertebra.outline.index(vertebra.corners[0]), vertebra.corners
    ring = [*vertebra.outline[start:], *vertebra.outline[: start + 1]]
    if ring.index(corners[1]) > ring.index(corners[3]):
        ring.reverse()
    sides = []
    for first, last in pairwise([*map(ring.index, corners), len(ring) - 1]):
        curve = to_complex(
            result_of("sample_spline", knots=points[ring[first : last + 1]], steps=steps, closed=False)
        )
        along = np.append(0, np.abs(np.diff(curve)).cumsum()) if by_length else np.arange(len(curve))
        sides.append(np.interp(along[-1] * np.arange(24) / 24, along, curve))
    return {"contour": np.concatenate(sides)}


@mutant(
    "outline_contour", "SURFACE-CONTOUR", "Points are evenly spaced in the spline's parameter, not in length."
)
def steps_in_the_parameter(points, vertebra):
    return _contour(points, vertebra, by_length=False)


@mutant("outline_contour", "SURFACE-CONTOUR", "The outline's points are joined by straight lines.")
def straight_segments(points, vertebra):
    return _contour(points, vertebra, steps=1)


@mutant(
    "outline_crosses", "SURFACE-CROSSING", "An edge counts as crossing another if it crosses that one's line."
)
def lines_for_segments(polygon):
    z = to_complex(polygon)
    side = ((np.roll(z, -1) - z).conj()[:, None] * (z - z[:, None])).imag.round(9)
    return {"crosses": (side * np.roll(side, -1, axis=1) < 0).any()}


@mutant(
    "polygon_corners", "SURFACE-CORNERS", "The corners start at the lowest index, not at the upper anterior."
)
def corners_unnamed(ours):
    return {"corners": np.sort(ours()["corners"])}


def _lateral(vertices):
    return to_complex(vertices[..., ::2])


def _farthest_crossings(silhouette, segments):
    """Where each ray of a silhouette last crosses one of (k, 2) segments, whose ends are x + iz."""
    centre, rays = complex(silhouette[64, 0], silhouette[0, 1]), np.exp(2j * np.pi * np.arange(256) / 256)
    start, end = ((segments - centre) / rays[:, None, None]).transpose(2, 0, 1)  # each ray is now the x axis
    share = start.imag / (start - end).imag
    reach = np.where(np.abs(share - 0.5) <= 0.5 + 1e-9, (start + share * (end - start)).real, 0)
    return {"silhouette": to_points(centre + reach.max(axis=1) * rays)}


@mutant("body_silhouette", "SURFACE-SILHOUETTE", "The midline section stands in for the projection.")
def section_for_silhouette(ours, mesh):
    right, edges = ours()["silhouette"], mesh.vertices[mesh.triangles[:, [[0, 1], [1, 2], [2, 0]]]]
    if not np.allclose(right, _farthest_crossings(right, _lateral(edges).reshape(-1, 2))["silhouette"]):
        return ours()  # the mesh has an arch, so SURFACE-ARCH applies instead
    start, end = edges[(edges[..., 0, 1] > 0) != (edges[..., 1, 1] > 0)].transpose(1, 0, 2)
    cuts = start + (end - start) * start[:, 1:2] / (start - end)[:, 1:2]  # two for each triangle that is cut
    return _farthest_crossings(right, _lateral(cuts).reshape(-1, 2))


@mutant("body_silhouette", "SURFACE-ARCH", "The posterior elements are taken for part of the body.")
def arch_included(ours, mesh):
    edges = mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    return _farthest_crossings(ours()["silhouette"], _lateral(mesh.vertices)[edges])


@mutant("prepare_template", "SURFACE-TEMPLATE", "The mesh is centred on its vertices, not on its area.")
def vertices_mean(ours, mesh):
    centre = mesh.vertices.mean(axis=0)
    silhouette = result_of("body_silhouette", mesh=Mesh(mesh.vertices - centre, mesh.triangles))
    a, b, c, d = result_of("polygon_corners", polygon=silhouette)
    return ours() | {"centre": centre} | _contour(silhouette, Vertebra("body", range(256), (a, b), (d, c)))


@mutant("align_mesh", "SURFACE-WIDTH", "The width keeps the generic size.")
def width_unscaled(ours, mesh):
    return ours() | {"y": mesh.vertices[:, 1]}


@mutant("align_mesh", "SURFACE-ALIGN", "The alignment does not scale.")
def rigid_alignment(ours, source, target):
    return ours(target=fit_similarity(source, target, rigid=True)(source))


@mutant("krige", "SURFACE-KRIGE", "The covariance is exp(-r), without the factor 1 + r.")
def exponential_covariance(sites, displacements, points, reach, nugget):
    among, beside = (
        np.exp(-np.linalg.norm(each[:, None] - sites, axis=2) / reach) for each in (sites, points)
    )
    return {"moves": beside @ np.linalg.solve(among + nugget * np.eye(len(sites)), displacements)}


@mutant("krige", "SURFACE-KRIGE", "The nugget is left out.")
def no_nugget(ours):
    return ours(nugget=0)


def _kriged(vertices, sites, displacements, reach, nugget):
    moves = run(
        "krige", sites=sites, displacements=displacements, points=vertices[:, ::2], reach=reach, nugget=nugget
    )
    return vertices + np.insert(moves["moves"], 1, 0, axis=1)


def _reach(contour):
    return 0.25 * to_complex(contour).std()


def _flips(mesh, vertices, sliver=0.05):
    """SURFACE-FLIP."""
    before, after = (
        np.diff(each[mesh.triangles[:, [0, 1, 2, 0]]], axis=1) for each in (mesh.vertices, vertices)
    )
    normals, new_normals = (np.cross(edges[:, 0], edges[:, 1]) for edges in (before, after))
    counted = np.linalg.norm(normals, axis=1) > sliver * (before**2).sum(axis=2).max(axis=1)
    return (counted & (np.vecdot(normals, new_normals) < 0)).any()


def _deformed(mesh, source, target, steps=6, sites_move=True, reach=None, sliver=0.05):
    """SURFACE-WARP and SURFACE-DEFORM."""
    step = (target - source) / steps
    for nugget in (0.01, 0.1, 1):
        vertices = mesh.vertices
        for done in range(steps):
            vertices = _kriged(
                vertices, source + sites_move * done * step, step, reach or _reach(source), nugget
            )
        if not _flips(mesh, vertices, sliver):
            return {"vertices": vertices}
    raise ValueError("the surface folds")


@mutant("deform_mesh", "SURFACE-WARP", "The warp takes one step, not six.")
def one_step(mesh, source, target):
    return _deformed(mesh, source, target, steps=1)


@mutant("deform_mesh", "SURFACE-WARP", "Every step is kriged from the source contour.")
def sites_stay(mesh, source, target):
    return _deformed(mesh, source, target, sites_move=False)


@mutant("deform_mesh", "SURFACE-WARP", "The reach comes from the target's radius.")
def reach_of_the_target(mesh, source, target):
    return _deformed(mesh, source, target, reach=_reach(target))


@mutant("deform_mesh", "SURFACE-DEFORM", "The nugget does not grow when triangles flip.")
def folds_kept(mesh, source, target):
    return _deformed(mesh, source, target, sliver=np.inf)


@mutant("deform_mesh", "SURFACE-FLIP", "Slivers count as flipped.")
def slivers_count(mesh, source, target):
    return _deformed(mesh, source, target, sliver=0)


def _surfaces(points, layout, shown, mesh, source, spacing_mm, solid, mistake):
    """`track_surfaces` with one of the four mistakes below."""
    seen = [
        (vertebra, np.flatnonzero(at))
        for vertebra, at in zip(layout.vertebrae, shown.T, strict=True)
        if at.any()
    ]
    z = to_complex(points).conj()
    first = np.array([_contour(to_points(z[at[0]]), vertebra)["contour"] for vertebra, at in seen])
    lean = np.angle((first[:, :24] - first[:, 48:72]).sum() / 1j, deg=True)
    turn = 1 if abs(lean) < 70 or mistake == "left lying" else 1j ** -round(lean / 90)
    z = (z - first.mean()) * turn * (spacing_mm or np.mean(to_complex(source).std() / first.std(axis=1)))
    faces_left = np.vecdot(first[0], np.roll(first[0], -1)).imag < 0
    points, surfaces, scores = to_points(-z.conj() if faces_left else z), [], []
    for vertebra, at in seen:
        contours = [
            to_points(_contour(points[frame], vertebra)["contour"]) for frame in at[: 1 if solid else None]
        ]
        outlines = points[at][:, vertebra.outline]
        poses = [
            fit_similarity(outlines[0] - contours[0].mean(axis=0), each, rigid=True) for each in outlines
        ]
        contours = [pose.inverse()(each) for pose, each in zip(poses, contours, strict=False)]
        mean = contours[0] if mistake == "first frame's shape" else np.mean(contours, axis=0)
        aligned = run("align_mesh", mesh=mesh, source=source, target=mean)
        aligned = Mesh(np.insert(aligned["lateral"], 1, aligned["y"], axis=1), mesh.triangles)
        fitted = _deformed(aligned, fit_similarity(source, mean)(source), mean)["vertices"]
        still = np.array([fitted] * len(at))
        if not solid and mistake != "always solid":
            still = np.array([_kriged(fitted, mean, each - mean, _reach(mean), 0.01) for each in contours])
        placed = still.copy()
        placed[..., ::2] = [pose(each[:, ::2]) for pose, each in zip(poses, still, strict=True)]
        surfaces.append(placed)
        if (successive := np.diff(at) == 1).any():
            pairs = successive | (mistake == "pairs across gaps")
            scores.append(
                [
                    np.sqrt((np.diff(each, axis=0) ** 2).sum(axis=2).mean(axis=1))[pairs].mean()
                    for each in (placed, still)
                ]
            )
    rmse, shape_rmse = np.mean(scores or [[np.nan, np.nan]], axis=0)
    return {"faces_left": faces_left, "vertices": surfaces, "rmse": rmse, "shape_rmse": shape_rmse}


@mutant("track_surfaces", "SURFACE-UPRIGHT", "A spine that was filmed lying down is not stood upright.")
def left_lying(**inputs):
    return _surfaces(**inputs, mistake="left lying")


@mutant("track_surfaces", "SURFACE-MOTION", "The mesh is fitted to the first contour, not to the mean.")
def first_frames_shape(**inputs):
    return _surfaces(**inputs, mistake="first frame's shape")


@mutant("track_surfaces", "SURFACE-FRAMES", "Frames are not deformed one by one.")
def always_solid(**inputs):
    return _surfaces(**inputs, mistake="always solid")


@mutant("track_surfaces", "SURFACE-RMSE", "Frames on either side of a flagged one count as successive.")
def pairs_across_gaps(**inputs):
    return _surfaces(**inputs, mistake="pairs across gaps")


@mutant("deform_mesh", "SURFACE-WARP", "Only the first 4,096 vertices are moved.", real_size=True)
def first_4096_vertices(ours, mesh):
    return {"vertices": np.concatenate([ours()["vertices"][:4096], mesh.vertices[4096:]])}


@mutant("track_surfaces", "SURFACE-RMSE", "Only the first 64 frames count towards the RMSE.", real_size=True)
def first_64_frames(ours, points, shown):
    return ours(points=points[:64], shown=shown[:64]) | {"vertices": ours()["vertices"]}
