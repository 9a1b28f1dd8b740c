"""docs/spec/learning.md, a point and a view at a time. A fracture has the specification's names."""

import cmath
import math
from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from spec_tests.oracles import frames, posterior, shape, spine
from spec_tests.oracles.generator import derive, normal, permutation, uniform
from spec_tests.oracles.geometry import as_pairs, average, clip, fit

PARTS = ("outline", "upper", "lower")


def with_clicks(layout, annotations, clicks, click_error, seed):
    key, result = derive(seed, 6), []
    for image, points in enumerate(annotations):
        centres = [spine.centre(vertebra, points) for vertebra in layout]
        gap = average([abs(a - b) for a, b in pairwise(centres) if not cmath.isnan(a - b)] or [0])
        result.append(list(clicks[image]))
        for level, centre in enumerate(centres):
            if cmath.isnan(clicks[image][level]):
                j = image * len(layout) + level
                result[-1][level] = centre + click_error * gap * complex(
                    normal(key, 2 * j), normal(key, 2 * j + 1)
                )
    return result


def alike(first, second):
    def scheme(vertebra):
        return len(vertebra.outline), [vertebra.outline.index(k) for k in (*vertebra.upper, *vertebra.lower)]

    return scheme(first) == scheme(second)


def owner(layout, v):
    return next(w for w, vertebra in enumerate(layout) if alike(vertebra, layout[v]))


def examples_of(run, annotations):
    """The numbers of the run's points, the images that have it, and its shape in each."""
    indices = [k for vertebra in run for k in vertebra.outline]
    rows = [row for row, points in enumerate(annotations) if all(spine.has(points, v) for v in run)]
    return indices, rows, [[annotations[row][k] for k in indices] for row in rows]


def deviations_of(run, annotations):
    indices, _, shapes = examples_of(run, annotations)
    mean, root = spine.upright_mean(run, indices, shapes), math.sqrt(len(shapes) - 1)
    return mean, [[(z - m) / root for z, m in zip(shape.align(mean, x), mean, strict=True)] for x in shapes]


def deformations(vertebra, x, with_fractures):
    kernel = [[math.exp(-2 * abs(x[j] - x[k]) ** 2) for j in vertebra.outline] for k in vertebra.outline]
    values, vectors = np.linalg.eigh(kernel)
    for mu, e in zip(values, vectors.T, strict=True):
        if mu > 0.001:
            change = dict.fromkeys(x, 0) | dict(zip(vertebra.outline, 0.02 * math.sqrt(mu) * e, strict=True))
            yield from (change, posterior.moved((1j, 0), change))
    if with_fractures and vertebra.upper:
        yield from (posterior.moved((0.05, 0), mode) for mode in posterior.endplate_modes(vertebra, x))


def covered_run(layout, level, settings):
    return [vertebra for v, vertebra in enumerate(layout) if abs(v - level) <= settings.neighbours]


def shape_prior(layout, annotations, level, settings):
    """The mean, and the matrix of the modes with their variances."""
    covered, beta = covered_run(layout, level, settings), settings.borrowed_variance
    indices, (mean, own) = examples_of(covered, annotations)[0], deviations_of(covered, annotations)
    runs = [layout[top : top + len(covered)] for top in range(len(layout) - len(covered) + 1)]
    runs = [
        run for run in runs if all(map(alike, run, covered)) and len(examples_of(run, annotations)[1]) > 1
    ]
    parts = [(1 - beta, d) for d in own]
    parts += [(beta / len(runs), d) for run in runs for d in deviations_of(run, annotations)[1]]
    x = dict(zip(indices, mean, strict=True))
    for vertebra in covered:
        changes = deformations(vertebra, x, not settings.fracture_prior)
        parts += [(settings.added_variance, [change[k] for k in indices]) for change in changes]
    covariance = 0
    for weight, d in parts:
        flat = np.ravel(as_pairs(posterior.without_pose(dict(zip(indices, d, strict=True)), x).values()))
        covariance = covariance + weight * np.outer(flat, flat)
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(covariance))
    values = values[values > 1e-18 * sum(abs(z) ** 2 for z in mean)]  # SHAPE-NOISE
    kept = sum(sum(values[:k]) < settings.variance_kept * sum(values) for k in range(len(values)))
    return mean, vectors[:, :kept], values[:kept]


def click_error_of(layout, annotations, clicks, level, settings):
    covered = covered_run(layout, level, settings)
    indices, rows, shapes = examples_of(covered, annotations)
    mean, squares = spine.upright_mean(covered, indices, shapes), []
    for vertebra in covered:
        misses = [
            clicks[row][layout.index(vertebra)] - spine.centre(vertebra, annotations[row]) for row in rows
        ]
        errors = [miss / fit(mean, x)[0] for miss, x in zip(misses, shapes, strict=True)]
        squares += [abs(e - spine.click_bias(errors)) ** 2 for e in errors]
    return max(math.sqrt(average(squares) / 2), 0.05)


def draw_fracture(key, vertebra, points):
    upper, lower = ([points[plate[0]], points[plate[-1]]] for plate in (vertebra.upper, vertebra.lower))
    across = (upper[1] + lower[1]) / 2 - (upper[0] + lower[0]) / 2
    delta = abs(across) * ((average(lower) - average(upper)) / across).imag
    r = [uniform(key, c) for c in range(7)]
    if r[0] < 0.55:
        shares = 0.4 * r[2] ** 2, 0.25 * r[3], 1 - 0.25 * r[3]
    elif r[0] < 0.75 and len(vertebra.upper) == 3:
        shares = 0.8, 0.15 * r[2], 0.2 * r[3]
    else:
        shares = 0.1 * r[2], 1 - 0.4 * r[3] ** 2, 0.4 * r[3] ** 2
    losses = [share * (0.15 + 0.4 * r[1]) for share in shares]
    return SimpleNamespace(
        centre=average(upper + lower),
        backwards=across / abs(across),
        mirrored=delta < 0,
        width=abs(across),
        height=min(abs(delta), 1.5 * abs(across)),
        **dict(zip(("biconcavity", "crush", "wedge"), losses, strict=True)),
        upper_share=0.3 + 0.7 * r[4],
        settling=clip(2.5 * r[5] - 0.5, 0, 1),
        squeezed=0.05 + 0.95 * math.sqrt(r[6]),
    )


def through(knots, value, inverse):
    knots = [knot[::-1] for knot in knots] if inverse else knots
    for (low, to_low), (high, to_high) in pairwise(knots):
        if low <= value <= high:
            return to_low + (to_high - to_low) * (value - low) / (high - low)
    source, target = knots[0] if value < knots[0][0] else knots[-1]
    return value + target - source


def dish(f, z, inverse):
    t = 2 * z.real / f.width
    unsettled = (1 - f.settling) * (f.crush + f.wedge * (1 - clip(t, -1, 1)) / 2) * clip(2 - abs(t), 0, 1)
    loss = f.biconcavity * max(1 - t * t, 0) + unsettled
    knots = [
        (-0.8, -0.8),
        (-0.5, -0.5 + f.upper_share * loss),
        (0.5, 0.5 - (1 - f.upper_share) * loss),
        (0.8, 0.8),
    ]
    return complex(z.real, f.height * through(knots, z.imag / f.height, inverse))


def sink(f, z, inverse):
    b, g = f.squeezed * (1 - f.crush) * f.height / 2, f.settling * f.crush * f.height / 2
    return complex(z.real, through([(-(b + g), -b), (b + g, b)], z.imag, inverse))


def tip(f, z, inverse):
    rho, theta = cmath.polar(f.width / 2 - z)
    g = f.settling * f.wedge * f.height / (2 * f.width)
    b = f.squeezed * (math.atan((1 - f.crush) * f.height / (2 * f.width)) - g)
    knots = [(0, 0), (b + g, b), (0.75 * math.pi, 0.75 * math.pi - g), (math.pi, math.pi)]
    return f.width / 2 - cmath.rect(rho, math.copysign(through(knots, abs(theta), inverse), theta))


def warp(f, point, inverse=False):
    z = (point - f.centre) / f.backwards
    z = z.conjugate() if f.mirrored else z
    for step in (tip, sink, dish) if inverse else (dish, sink, tip):
        z = step(f, z, inverse)
    return f.centre + f.backwards * (z.conjugate() if f.mirrored else z)


def entries_of(vertebra, outlines, stage, seed, label):
    """Each entry's example, outline, and fracture or None. The vertebra numbers an outline's points."""
    if not (stage.fracture_rate and vertebra.upper):
        return [(example, outline, None) for example, outline in enumerate(outlines)]
    count, key, entries = (
        len(outlines) * math.ceil(stage.n_poses / len(outlines)),
        derive(seed, 10, *label),
        [],
    )
    for k, drawn in enumerate(permutation(key, count)[: stage.n_samples]):
        example, fracture = drawn % len(outlines), None
        outline = outlines[example]
        if uniform(derive(key, k), 0) < stage.fracture_rate:
            fracture = draw_fracture(derive(key, k, 1), vertebra, outline)
            outline = [warp(fracture, point) for point in outline]
        entries.append((example, outline, fracture))
    return entries


def plan_views(vertebra, mean, outlines, stage, seed, label):
    """The frame, and each view with its example and its fracture."""
    entries = entries_of(vertebra, outlines, stage, seed, label)
    if stage.fracture_rate and vertebra.upper:
        stage = SimpleNamespace(**vars(stage) | {"n_poses": 1})
    mean, *shapes = (
        posterior.sites(vertebra.outline, stage.n_sites, x) for x in [mean, *(e[1] for e in entries)]
    )
    frame, views = frames.frame_for(
        mean, frames.views_of(mean, shapes, derive(seed, 2, *label), stage), stage
    )
    return frame, [(view, *entries[view.example][::2]) for view in views]


def reference_image(image, pose, points, frame, stage, fracture):
    unwarp = fracture and (lambda z: warp(fracture, z, inverse=True))
    return frames.reference_image(image, pose, points, frame, stage, unwarp)


def train_owner(images, annotations, layout, own, settings, seed):
    """Each stage's settings, frame, pool and forests."""
    found = [examples_of([vertebra], annotations) for vertebra in layout if alike(vertebra, layout[own])]
    rows, outlines = ([each for part in found for each in part[column]] for column in (1, 2))
    numbers = {name: tuple(map(layout[own].outline.index, getattr(layout[own], name))) for name in PARTS}
    vertebra = SimpleNamespace(**numbers)
    mean = spine.upright_mean([vertebra], vertebra.outline, outlines)
    width = max(np.ptp(as_pairs(mean), axis=0) / (1, 10))
    for number, stage in enumerate(settings.stages):
        scaled = [z * stage.w_frame / width for z in mean]
        frame, planned = plan_views(vertebra, scaled, outlines, stage, seed, (own, number))
        references = [
            reference_image(images[rows[e]], v.pose, v.points, frame, stage, f) for v, e, f in planned
        ]
        yield spine.train_forests(
            frame, [view for view, _, _ in planned], references, stage, seed, (own, number)
        )
