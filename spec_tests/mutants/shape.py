import numpy as np

from spec_tests.mutants.mutant import edited, replaced
from spinefit.geometry.similarity import fit_similarity
from spinefit.shape import alignment
from spinefit.shape import model as shapes

MUTANTS = [
    replaced(
        "all-x-then-all-y",
        "shape_instance",
        "SHAPE-INSTANCE",
        "P's rows are read as all x and then all y, not as x₀, y₀, x₁, y₁.",
        lambda model, b, pose: {"points": pose(model.mean + (model.modes @ b).reshape(2, -1).T)},
    ),
    replaced(
        "b-in-deviations",
        "shape_instance",
        "SHAPE-INSTANCE",
        "b is taken in standard deviations, not along unit modes.",
        lambda model, b, pose: {"points": pose(model.instance(b * np.sqrt(model.variances)))},
    ),
    edited(
        "pose-not-removed",
        "fit_shape",
        "SHAPE-FIT",
        "b is taken from the points without removing their pose.",
        shapes.fit_shape,
        "pose.inverse()(points)",
        "points",
    ),
    edited(
        "variances-scaled-once",
        "move_shape_model",
        "SHAPE-MOVE",
        "The variances are multiplied by |a|, not |a|².",
        shapes.ShapeModel.moved,
        "transform.scale**2",
        "transform.scale",
    ),
    edited(
        "modes-not-turned",
        "move_shape_model",
        "SHAPE-MOVE",
        "The modes do not turn with the mean.",
        shapes.ShapeModel.moved,
        " * transform.factor / transform.scale",
        "",
    ),
    replaced(
        "fitted-to-the-mean",
        "align_shape",
        "SHAPE-ALIGN",
        "The shape is fitted to the mean, so it is not in the tangent space.",
        lambda mean, points: {"points": fit_similarity(points, mean)(points)},
    ),
    edited(
        "one-round",
        "procrustes_mean",
        "SHAPE-MEAN",
        "The alignment stops after one round.",
        alignment.align_shapes,
        "range(MAX_ROUNDS)",
        "range(1)",
    ),
    edited(
        "deviations-as-variances",
        "principal_modes",
        "SHAPE-PCA",
        "The variances are singular values that were not squared.",
        shapes.principal_modes,
        "singular**2 / divisor",
        "singular / divisor**0.5",
    ),
    edited(
        "one-mode-short",
        "principal_modes",
        "SHAPE-KEPT",
        "The mode that crosses the share is dropped.",
        shapes.principal_modes,
        "np.cumsum(variances) - variances",
        "np.cumsum(variances)",
    ),
    edited(
        "divided-by-n",
        "build_shape_model",
        "SHAPE-COVARIANCE",
        "The shapes' covariance divides by N, not N − 1.",
        shapes.build_shape_model,
        "len(shapes) - 1",
        "len(shapes)",
    ),
]
