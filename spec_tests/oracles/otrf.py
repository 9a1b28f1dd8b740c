"""ASM, and OTRF's vote and smoother, of docs/spec/tracking.md: a landmark or a frame at a time.

An outline is a list of complex points, and an example is an image and its outline. Steps are under 1.75
pixels, so that no image is replaced by the means of its blocks.
"""

import cmath
import math
from itertools import product
from statistics import fmean, median
from types import SimpleNamespace

import numpy as np

from spec_tests.oracles import forest
from spec_tests.oracles.generator import derive
from spec_tests.oracles.geometry import apply, as_complex, as_pairs, average, bilinear, clip, nearest
from spec_tests.oracles.shape import align, fit_shape, instance
from spec_tests.oracles.tracking import (
    best_displacement,
    joints,
    mahalanobis_costs,
    profile_model,
    smooth_series,
)

TREES = SimpleNamespace(n_feat=4, n_min=1, max_depth=12, epsilon=1, splitter="best")


def radius(outline):
    return math.sqrt(average([abs(z - average(outline)) ** 2 for z in outline]))


def handedness(outline):
    return 1 if sum((outline[j - 1].conjugate() * z).imag for j, z in enumerate(outline)) > 0 else -1


def normals(outline):
    chords = [outline[(j + 1) % len(outline)] - outline[j - 1] for j in range(len(outline))]
    return [-1j * handedness(outline) * (c / abs(c) if c else 1) for c in chords]


def moved(outline, lengths):
    return [z + length * u for z, length, u in zip(outline, lengths, normals(outline), strict=True)]


def profiles(image, outline, step, reach=0, shift=0):
    def sample(z, u, t):
        places = [z + step * u * complex(t, w + shift) for w in (-1.5, 0, 1.5)]
        return average([bilinear(image, place.real, place.imag) for place in places])

    along = range(-6 - reach, 7 + reach)
    return [np.diff([sample(z, u, t) for t in along]) for z, u in zip(outline, normals(outline), strict=True)]


def example_profiles(example, steps_a_radius):
    image, outline = example
    return [
        profiles(image, outline, radius(outline) / steps_a_radius, 0, shift)
        for shift in (-3, -1.5, 0, 1.5, 3)
    ]


def costs_of(model, image, outline, step, reach):
    return [
        mahalanobis_costs(*each) for each in zip(*model, profiles(image, outline, step, reach), strict=True)
    ]


def vertebra_model(shape, outlines):
    n, deviations = len(shape), []
    seen = [
        align(shape, x if handedness(x) == handedness(shape) else [z.conjugate() for z in x])
        for x in outlines
    ]
    for x in seen:
        deviations.append(
            [(x[j] - average([y[j] for y in seen])) / max(len(seen) - 1, 1) ** 0.5 for j in range(n)]
        )
    sizes = {k: math.exp(-k * k / 64) for k in range(1, min(8, n // 2) + 1)}
    for k, size in sizes.items():
        height = 0.03 * radius(shape) * size / math.hypot(*sizes.values())
        for wave in (math.cos, math.sin):
            rippled = moved(shape, [height * wave(2 * math.pi * k * j / n) for j in range(n)])
            deviations.append([a - b for a, b in zip(align(shape, rippled), shape, strict=True)])
    values, vectors = np.linalg.eigh(sum(np.outer(as_pairs(d), as_pairs(d)) for d in deviations))
    modes, variances = [], []
    for value, vector in zip(values[::-1], vectors.T[::-1], strict=True):
        if sum(variances) < 0.99 * values.sum():
            modes.append(as_complex(vector.reshape(-1, 2)))
            variances.append(value)
    return shape, modes, variances


def limited(model, outline):
    pose, b = fit_shape(model, outline)
    b = [
        clip(value, -3 * variance**0.5, 3 * variance**0.5)
        for value, variance in zip(b, model[2], strict=True)
    ]
    return apply(pose, instance(model, b))


def asm_fit(image, outline, shape, drawn):
    shapes = vertebra_model(shape, [points for _, points in drawn])
    for steps_a_radius in (16, 32):
        own = [sample for example in drawn for sample in example_profiles(example, steps_a_radius)]
        edges, step = profile_model(own, len(drawn), []), radius(shape) / steps_a_radius
        for _ in range(3):
            moves = [step * best_displacement(costs) for costs in costs_of(edges, image, outline, step, 2)]
            outline = limited(shapes, moved(outline, moves))
    return outline


def landmark_votes(costs, key):
    """One landmark's costs in each frame, to its votes for each displacement."""
    count, reach = len(costs), len(costs[0]) // 2
    costs = [[cost - 10 * (d == reach) for d, cost in enumerate(frame)] for frame in costs]
    features = [[nearest(16 * min(cost - min(frame), 255)) for cost in frame] for frame in costs]
    targets, votes, p = (
        [(best_displacement(frame), 0) for frame in costs],
        [0] * (2 * reach + 1),
        min(8, count),
    )
    for r in range(max(p - 2, 0) + 1):
        rows = list(range(r * count // p, min(r + 2, p) * count // p))
        tree = forest.grow(features, targets, rows, derive(key, r), TREES)
        for frame in features:
            votes[nearest(forest.walk(tree, frame).mean[0]) + reach] += 1
    return votes


def otrf_shape(frames, poses, shape, others, key):
    """The voted shape, and the number of iterations."""

    def in_frames(shape):
        outlines = (apply((cmath.exp(1j * angle), complex(x, y)), shape) for x, y, angle in poses)
        return zip(frames, outlines, strict=True)

    shapes, step = vertebra_model(shape, [shape, *(points for _, points in others)]), radius(shape) / 32
    own = [profiles(image, outline, step) for image, outline in in_frames(shape)]
    edges = profile_model(own, 1, [example_profiles(example, 32) for example in others])
    for iteration in range(8):
        by_landmark = zip(
            *(costs_of(edges, image, outline, step, 5) for image, outline in in_frames(shape)), strict=True
        )
        votes = [landmark_votes(costs, derive(key, iteration, j)) for j, costs in enumerate(by_landmark)]
        moves = [step * best_displacement([-count for count in each]) for each in votes]
        if not any(moves):
            break
        shape = limited(shapes, moved(shape, moves))
    return shape, iteration + 1


def smooth_robustly(measured, information):
    count, width = measured.shape
    if count < 3:
        return measured

    def squares(x, c):
        return [(x[f, c] - 2 * x[f + 1, c] + x[f + 2, c]) ** 2 for f in range(count - 2)]

    noise = [1 / median(information[:, c, c]) for c in range(width)]
    scales = [median(squares(measured, c)) + noise[c] for c in range(width)]
    weights = [[3 / (2 + square / scales[c]) for square in squares(measured, c)] for c in range(width)]
    for _ in range(10):
        stiffness = np.transpose(weights) / scales
        x, variances = smooth_series(measured, information, stiffness)
        for c in range(width):
            gammas = [max(1 - stiffness[f, c] * variances[f, c], 1e-9) for f in range(count - 2)]
            scales[c] = np.dot(weights[c], squares(x, c)) / sum(gammas) + noise[c] / 1000
            weights[c] = [
                (2 + gamma) / (2 + square / scales[c])
                for gamma, square in zip(gammas, squares(x, c), strict=True)
            ]
    return x


def pivots_of(poses, weights):
    pivots, about_centres = [], np.array([joints(frame, [0] * len(frame)) for frame in poses])
    for v in range(poses.shape[1]):
        w, turns = weights[:, v], [cmath.exp(1j * angle) for angle in about_centres[:, v, 2]]
        u = [turn - np.average(turns, weights=w) for turn in turns]
        products = [
            a.conjugate() * complex(x, y) for a, (x, y, _) in zip(u, about_centres[:, v], strict=True)
        ]
        pivots.append(
            -np.average(products, weights=w) / (fmean([abs(a) ** 2 for a in u], w) + math.radians(0.1) ** 2)
        )
    return pivots


def poses_of(values, pivots):
    """One frame's joint values to its pose values, both flat."""
    poses, place, angle = [], 0, 0
    for (x, y, turn), pivot in zip(values.reshape(-1, 3)[::-1], pivots[::-1], strict=True):
        place += cmath.exp(1j * angle) * complex(x, y) - cmath.exp(1j * (angle + turn)) * pivot
        angle += turn
        poses = [place.real, place.imag, angle, *poses]
    return np.array(poses)


def smooth_poses(poses, information):
    """With J by central differences."""
    pivots = pivots_of(poses, information[..., 2, 2])
    measured = np.array([np.ravel(joints(frame, pivots)) for frame in poses])
    jacobians, on_joints = [], []
    for values, blocks in zip(measured, information, strict=True):
        steps = 1e-5 * np.eye(len(values))
        j = np.transpose(
            [(poses_of(values + step, pivots) - poses_of(values - step, pivots)) / 2e-5 for step in steps]
        )
        jacobians.append(j)
        on_joints.append(
            sum(rows.T @ block @ rows for rows, block in zip(np.split(j, len(blocks)), blocks, strict=True))
        )
    changes = smooth_robustly(measured, np.array(on_joints)) - measured
    return poses + np.reshape([j @ change for j, change in zip(jacobians, changes, strict=True)], poses.shape)


def chain_shifts(correlations):
    """Every combination of shifts, in the order that TRACK-CHAIN-TIES prefers."""
    reach = len(correlations[0]) // 2
    shifts = [(x, y) for y in range(-reach, reach + 1) for x in range(-reach, reach + 1)]
    worth = {}
    for from_the_lowest in product(shifts, repeat=len(correlations)):
        chain = from_the_lowest[::-1]
        own = [
            each[y + reach][x + reach] - 0.001 * (x * x + y * y)
            for each, (x, y) in zip(correlations, chain, strict=True)
        ]
        worth[chain] = sum(own) - 0.04 * sum(math.dist(*chain[v : v + 2]) ** 2 for v in range(len(chain) - 1))
    best = max(worth.values())
    return next(chain for chain in worth if worth[chain] >= best - 1e-9)


def lost_frames(correlations):
    usual, lost = np.quantile(correlations, 0.9), []
    for f, own in enumerate(correlations):
        nearby = sum(other < 0.6 * usual for other in correlations[max(f - 3, 0) : f + 4])
        lost.append(own < 0.25 or own < 0.4 * usual or (own < 0.6 * usual and nearby >= 4))
    return lost
