"""docs/spec/frames.md, a view and a sample at a time."""

import cmath
import math
from collections import namedtuple

from spec_tests.oracles.features import even_contrast, fine_detail, grey_values
from spec_tests.oracles.generator import integer, symmetric
from spec_tests.oracles.geometry import (
    apply,
    average,
    clip,
    compose,
    fit,
    inverse,
    nearest,
    nearest_pixel,
    resample,
)

Frame = namedtuple("Frame", "mean rows columns tiled")
View = namedtuple("View", "example pose points")


def margin(stage):
    return max(stage.d_max, stage.d_search) + stage.w_patch // 2 + 1


def views_of(mean, shapes, key, stage):
    views = []
    for k in range(len(shapes) * math.ceil(stage.n_poses / len(shapes))):
        example, u, v = k % len(shapes), symmetric(key, 2 * k), symmetric(key, 2 * k + 1)
        f = (1 + stage.scale_jitter * u) * cmath.exp(1j * stage.angle_jitter * v)
        pose = compose(fit(mean, shapes[example]), (f, average(mean) - f * average(mean)))
        views.append(View(example, pose, apply(inverse(pose), shapes[example])))
    return views


def frame_for(mean, views, stage):
    """The frame, and the views in it."""
    m, side = margin(stage), 2 * (margin(stage) + stage.contrast_radius) + 1
    xs = [nearest(z.real) for view in views for z in view.points]
    ys = [nearest(z.imag) for view in views for z in view.points]
    columns, rows = max(xs) - min(xs) + 2 * m + 1, max(ys) - min(ys) + 2 * m + 1
    if len(mean) * side**2 < rows * columns:
        return Frame(mean, len(mean) * side, side, True), views
    move = 1, complex(m - min(xs), m - min(ys))
    moved = [View(v.example, compose(v.pose, inverse(move)), apply(move, v.points)) for v in views]
    return Frame(apply(move, mean), rows, columns, False), moved


def reference_image(image, pose, points, frame, stage, unwarp=None):
    side = frame.columns
    if frame.tiled:
        corners = [nearest_pixel(p) - (1 + 1j) * (side - 1) / 2 for p in points]
        values = [row for corner in corners for row in resample(image, pose, side, side, corner, unwarp)]
    else:
        values = resample(image, pose, frame.rows, frame.columns, 0, unwarp)
    detail = fine_detail(grey_values(values), getattr(stage, "detail_radius", 0))
    return even_contrast(detail, stage.contrast_radius)


def locate(frame, index, point, stage):
    """The point's centre and place."""
    centre, m = nearest_pixel(point), margin(stage)
    if frame.tiled:
        return centre, 1j * index * frame.columns + (1 + 1j) * (frame.columns - 1) / 2
    centre = complex(clip(centre.real, m, frame.columns - 1 - m), clip(centre.imag, m, frame.rows - 1 - m))
    return centre, centre


def samples_of(frame, views, index, key, stage):
    """Each sample's view, the pixel that its patch is at, and its target."""
    for j in range(stage.n_samples):
        point = views[j % len(views)].points[index]
        centre, place = locate(frame, index, point, stage)
        offset = complex(*(integer(key, c, 2 * stage.d_max + 1) - stage.d_max for c in (2 * j, 2 * j + 1)))
        d = centre + offset - point
        yield j % len(views), place + offset, (nearest(4 * d.real), nearest(4 * d.imag))
