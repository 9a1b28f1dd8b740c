"""docs/spec/spine.md: training and fitting one level, from the other oracles alone.

A layout is a list of vertebrae. An annotation is a list of complex points, with NaN for a missing one.
"""

import cmath
import math
import struct
from collections import namedtuple
from statistics import median
from types import SimpleNamespace

from spec_tests.oracles import algorithm1, features, forest, frames, shape, voting
from spec_tests.oracles.generator import derive
from spec_tests.oracles.geometry import apply, average, fit, nearest

Level = namedtuple("Level", "covered model anchors place stages")
Trained = namedtuple("Trained", "stage frame pool forests")


def centre(vertebra, points):
    if len(vertebra.upper) == 3:
        return (points[vertebra.upper[1]] + points[vertebra.lower[1]]) / 2
    return average([points[index] for index in vertebra.upper + vertebra.lower or vertebra.outline])


def has(points, vertebra):
    return not any(cmath.isnan(points[index]) for index in vertebra.outline)


def upright_mean(vertebrae, indices, shapes):
    mean = shape.procrustes_mean(shapes)
    at = dict(zip(indices, mean, strict=True))
    if vertebrae[0].upper:
        down = sum(at[low] - at[up] for v in vertebrae for up, low in zip(v.upper, v.lower, strict=True))
        angle = math.pi / 2 - cmath.phase(down)
    else:
        angle = cmath.phase(sum(fit(mean, x, rigid=True)[0] for x in shapes))
    squares = [abs(at[i] - average([at[j] for j in v.outline])) ** 2 for v in vertebrae for i in v.outline]
    return [z * cmath.exp(1j * angle) / math.sqrt(average(squares)) for z in mean]


def height_ratio(layout, level, annotations):
    def height(v, x):
        return average([abs(x[up] - x[low]) for up, low in zip(v.upper, v.lower, strict=True)])

    seen = [v for v in layout if any(has(points, v) for points in annotations)]
    own, reference = layout[level], next((v for v in seen if v.name == "L2"), seen[len(seen) // 2])
    both = [x for x in annotations if own.upper and has(x, own) and has(x, reference)]
    return median(height(own, x) / height(reference, x) for x in both) if both else 1


def diagonal_and_middle(image):
    rows, columns = len(image), len(image[0])
    return math.hypot(columns, rows), complex(columns - 1, rows - 1) / 2


def mean_place(poses, images):
    relative = [(*pose, *diagonal_and_middle(image)) for pose, image in zip(poses, images, strict=True)]
    angle = cmath.phase(sum(a / abs(a) for a, _ in poses))
    factor = cmath.rect(average([abs(a) / d for a, _, d, _ in relative]), angle)
    return factor, average([(t - c) / d for _, t, d, c in relative])


def click_bias(errors):
    errors = [0 if cmath.isnan(e) else e for e in errors]
    spread = math.sqrt(sum(abs(e - average(errors)) ** 2 for e in errors)) / len(errors)
    return average(errors) if abs(average(errors)) > 3 * spread else 0


def stored(node):
    if isinstance(node, forest.Split):
        return node
    single = struct.unpack("3f", struct.pack("3f", *(entry / 16 for entry in node.covariance)))
    return forest.Leaf(tuple(nearest(value) / 4 for value in node.mean), single)


def train_stage(images, shapes, mean, stage, seed, label):
    views = frames.views_of(mean, shapes, derive(seed, 2, *label), stage)
    frame, views = frames.frame_for(mean, views, stage)
    references = [frames.reference_image(images[v.example], v.pose, v.points, frame, stage) for v in views]
    return train_forests(frame, views, references, stage, seed, label)


def train_forests(frame, views, references, stage, seed, label):
    pool, forests = features.pool(derive(seed, 1, *label), stage), []
    settings = SimpleNamespace(**vars(stage) | {"epsilon": 16 * stage.epsilon})
    for point in range(len(frame.mean)):
        samples = list(frames.samples_of(frame, views, point, derive(seed, 3, *label, point), stage))
        table = [features.features_at(references[view], pixel, pool, stage) for view, pixel, _ in samples]
        targets, trees = [target for _, _, target in samples], []
        for number in range(stage.n_trees):
            rows = forest.bootstrap(derive(seed, 4, *label, point, number), len(table))
            tree = forest.grow(table, targets, rows, derive(seed, 5, *label, point, number), settings)
            trees.append({path: stored(node) for path, node in tree.items()})
        forests.append(trees)
    return Trained(stage, frame, pool, forests)


def train_level(images, annotations, clicks, layout, level, settings, seed):
    covered = [v for v in range(len(layout)) if abs(v - level) <= settings.neighbours]
    indices = [index for v in covered for index in layout[v].outline]
    rows = [row for row, points in enumerate(annotations) if all(has(points, layout[v]) for v in covered)]
    images, shapes = [images[row] for row in rows], [[annotations[row][i] for i in indices] for row in rows]
    mean = upright_mean([layout[v] for v in covered], indices, shapes)
    poses, anchors = [fit(mean, x) for x in shapes], []
    for v in covered:
        misses = [clicks[row][v] - centre(layout[v], annotations[row]) for row in rows]
        bias = click_bias([miss / a for miss, (a, _) in zip(misses, poses, strict=True)])
        anchors.append(centre(layout[v], dict(zip(indices, mean, strict=True))) + bias)
    size = height_ratio(layout, level, annotations) / (max(z.real for z in mean) - min(z.real for z in mean))
    stages = [
        train_stage(images, shapes, [z * size * stage.w_frame for z in mean], stage, seed, (level, number))
        for number, stage in enumerate(settings.stages)
    ]
    model = shape.model_about(mean, shapes, settings.variance_kept)
    return Level(covered, model, anchors, mean_place(poses, images), stages)


def start_pose(level, image, clicks):
    pairs = [(a, clicks[v]) for a, v in zip(level.anchors, level.covered, strict=True)]
    pairs = [(anchor, click) for anchor, click in pairs if not cmath.isnan(click)]
    if len({click for _, click in pairs}) > 1:
        return fit(*zip(*pairs, strict=True))
    diagonal, middle = diagonal_and_middle(image)
    factor, shift = level.place[0] * diagonal, level.place[1] * diagonal + middle
    return factor, average([click - factor * anchor for anchor, click in pairs]) if pairs else shift


def fit_level(level, image, clicks):
    """All the points that the level covers."""
    mean = level.model[0]
    points = apply(start_pose(level, image, clicks), mean)
    for stage, frame, pool, forests in level.stages:
        model = shape.move(level.model, fit(mean, frame.mean))
        pose, start = algorithm1.start(model, points)
        levels = frames.reference_image(image, pose, start, frame, stage)
        accumulators = [
            voting.accumulate(trees, pool, levels, *frames.locate(frame, point, start[point], stage), stage)
            for point, trees in enumerate(forests)
        ]
        points = apply(pose, algorithm1.match(model, accumulators, start, stage)[0])
    return points
