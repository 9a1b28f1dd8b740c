import numpy as np

from spec_tests.mutants.mutant import edited, replaced, with_inputs
from spinefit.geometry import resampling, similarity, splines
from spinefit.geometry.similarity import Similarity

MUTANTS = [
    replaced(
        "turns-the-wrong-way",
        "apply_pose",
        "POSE-APPLY",
        "The rotation goes the wrong way, as if y pointed up.",
        lambda pose, points: {"points": Similarity(pose.factor.conjugate(), pose.shift)(points)},
    ),
    replaced(
        "shift-negated",
        "invert_pose",
        "POSE-INVERSE",
        "The inverse's shift is −t, not −t/a.",
        lambda pose: {"pose": Similarity(1 / pose.factor, -pose.shift)},
    ),
    replaced(
        "wrong-order",
        "compose_poses",
        "POSE-COMPOSE",
        "The second pose is applied first.",
        lambda first, second: {"pose": first @ second},
    ),
    replaced(
        "fitted-backwards",
        "fit_pose",
        "POSE-FIT",
        "The target is fitted to the source and the pose inverted, which minimises other distances.",
        lambda source, target, rigid: {"pose": similarity.fit_similarity(target, source, rigid).inverse()},
    ),
    edited(
        "conjugate-on-the-target",
        "fit_pose",
        "POSE-FIT",
        "The angle has the wrong sign: the conjugate belongs on the source.",
        similarity.fit_similarities,
        "1, product /",
        "1, product.conj() /",
    ),
    with_inputs(
        "x-and-y-swapped",
        "bilinear",
        "IMAGE-BILINEAR",
        "x and y are swapped: an image is indexed [y][x].",
        lambda given: {"points": [point[::-1] for point in given["points"]]},
    ),
    with_inputs(
        "half-a-pixel",
        "bilinear",
        "IMAGE-BILINEAR",
        "Pixel centres lie at halves, not at whole numbers.",
        lambda given: {"points": np.array(given["points"]) - 0.5},
    ),
    replaced(
        "zeros-outside",
        "bilinear",
        "IMAGE-EDGE",
        "The image is 0 beyond its edges.",
        lambda image, points: {"values": resampling.bilinear(np.pad(image, 1), *(points + 1).T)},
    ),
    edited(
        "square-half-a-pixel",
        "square_means",
        "IMAGE-SQUARE",
        "The square is half a pixel up and left: pixel i covers i − ½ to i + ½.",
        resampling.square_means,
        "+ (1 - ",
        "+ (0 - ",
    ),
    replaced(
        "inverse-pose",
        "resample",
        "IMAGE-RESAMPLE",
        "The image is sampled at T⁻¹(i, j), as the paper prints it, not at T(i, j).",
        lambda image, pose, rows, columns: {
            "image": resampling.resample(image, pose.inverse(), (rows, columns))
        },
    ),
    edited(
        "no-smoothing",
        "resample",
        "IMAGE-SHRINK",
        "The image is shrunk by interpolation alone, without averaging.",
        resampling.sample_grids,
        "pose.scale > 1",
        "False",
    ),
    edited(
        "single-precision-sums",
        "integral_image",
        "IMAGE-INTEGRAL",
        "The integral image is held in float32.",
        resampling.integral_image,
        "np.cumsum(sums, axis=0, out=sums)",
        "np.cumsum(sums, axis=0, dtype=np.float32)",
    ),
    edited(
        "straight-lines",
        "sample_spline",
        "SPLINE-CLOSED",
        "The knots are joined by straight lines.",
        splines.spline_points,
        "/ 6 * bent",
        "* 0",
    ),
    edited(
        "whole-lines",
        "polyline_distances",
        "SPLINE-DISTANCE",
        "Distances go to the segments' whole lines, past their ends.",
        splines.distance_to_polyline,
        ".clip(0, 1)",
        "",
    ),
    edited(
        "nearest-vertex",
        "polyline_distances",
        "SPLINE-DISTANCE",
        "Distances go to the vertices only.",
        splines.distance_to_polyline,
        ".clip(0, 1)",
        ".clip(0, 1).round()",
    ),
]
