"""Building and using the shape model."""

from collections.abc import Iterator

import numpy as np

from spinefit.conformance.cases import Case
from spinefit.geometry.similarity import fit_similarity
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import case, many_reals, real_size, reals, value_of, wholes
from tools.golden.sample_data import BODY, POSE, shape_model, spines
from tools.golden.sample_real_size import large_model, many_outlines, one_outline


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    model, shapes = shape_model(1), spines(2, 8, 2, roughness=1.0)
    b = 3 * reals(3, len(model.variances))
    yield case(
        "shape_instance/two-vertebrae",
        "paper",
        "SHAPE-INSTANCE",
        "P transposed.",
        {"model": model, "b": b, "pose": POSE},
    )
    yield case(
        "project_shape/two-vertebrae",
        "paper",
        "SHAPE-PROJECT",
        "The mean not taken away.",
        {"model": model, "points": shapes[0]},
    )
    yield case(
        "fit_shape/in-the-model",
        "paper",
        "MATCH-FIT",
        "An iteration that stops early.",
        {"model": model, "points": POSE(model.instance(b))},
    )
    yield case(
        "fit_shape/unseen",
        "spec",
        "SHAPE-FIT",
        "A pose fitted to x̄ + P b in the image's frame.",
        {"model": model, "points": shapes[1]},
    )
    yield case(
        "move_shape_model/two-vertebrae",
        "spec",
        "SHAPE-MOVE",
        "Modes that are scaled or shifted.",
        {"model": model, "pose": POSE},
    )
    yield case(
        "align_shape/two-vertebrae",
        "spec",
        "SHAPE-ALIGN",
        "A shape scaled to the mean's size, off its tangent space.",
        {"mean": model.mean, "points": shapes[2]},
    )
    yield case("procrustes_mean/eight-spines", "spec", "SHAPE-MEAN", "Too few rounds.", {"shapes": shapes})
    yield case(
        "procrustes_mean/one-shape",
        "spec",
        "SHAPE-MEAN",
        "A shape that is not standardised.",
        {"shapes": shapes[:1]},
    )
    for name, count in (("fewer-shapes-than-coordinates", 4), ("more-shapes-than-coordinates", 20)):
        deviations = 3 * reals(count, count, 3, 2)
        yield case(
            f"principal_modes/{name}",
            "paper",
            "SHAPE-PCA",
            "Eigenvectors of the small N × N matrix that are not scaled to length 1.",
            {
                "mean": BODY[:3],
                "deviations": deviations - deviations.mean(axis=0),
                "divisor": count - 1,
                "variance_kept": 0.9999,
            },
        )
    for kept in (0.6, 0.99):
        yield case(
            f"build_shape_model/keeping-{round(100 * kept)}",
            "spec",
            "SHAPE-COVARIANCE SHAPE-KEPT SHAPE-ALIGN SHAPE-PCA",
            "Modes of shapes that still differ in pose.",
            {"shapes": shapes, "variance_kept": kept},
        )
    yield case(
        "build_shape_model/one-shape",
        "spec",
        "SHAPE-COVARIANCE SHAPE-NOISE",
        "A division by N − 1 = 0.",
        {"shapes": shapes[:1], "variance_kept": 0.99},
    )


def _at_real_size() -> Iterator[Case]:
    model, shapes, points = large_model(width=20), many_outlines(2, 320), one_outline(3, width=20)
    count, limited = len(value_of(model["variances"])), "A limit on the number of points or of modes."
    yield real_size(
        "shape_instance",
        "paper",
        "SHAPE-INSTANCE",
        limited,
        {"model": model, "b": 3 * wholes(4, count, low=-3, high=3), "pose": POSE},
    )
    yield real_size("project_shape", "paper", "SHAPE-PROJECT", limited, {"model": model, "points": points})
    yield real_size("fit_shape", "spec", "SHAPE-FIT", limited, {"model": model, "points": points})
    yield real_size("move_shape_model", "spec", "SHAPE-MOVE", limited, {"model": model, "pose": POSE})
    yield real_size(
        "procrustes_mean", "spec", "SHAPE-MEAN", "A limit on the number of shapes.", {"shapes": shapes}
    )
    yield real_size(
        "principal_modes",
        "paper",
        "SHAPE-PCA",
        "A limit on the number of modes, or on the eigensolver's sweeps.",
        {
            "mean": one_outline(5, [41]),
            "deviations": many_reals(6, 100, 41, 2, low=-3, high=3),
            "divisor": 99,
            "variance_kept": 0.99999,
        },
    )
    yield real_size(
        "build_shape_model",
        "spec",
        "SHAPE-KEPT SHAPE-PCA SHAPE-COVARIANCE",
        "A limit on the number of modes, or on the eigensolver's sweeps.",
        {"shapes": many_outlines(7, 100, roughness=4), "variance_kept": 0.99},
    )


@mutant(
    "shape_instance", "SHAPE-INSTANCE", "P's rows are read as all x and then all y, not as x₀, y₀, x₁, y₁."
)
def all_x_then_all_y(model, b, pose):
    return {"points": pose(model.mean + (model.modes @ b).reshape(2, -1).T)}


@mutant("shape_instance", "SHAPE-INSTANCE", "b is taken in standard deviations, not along unit modes.")
def b_in_deviations(ours, model, b):
    return ours(b=b * np.sqrt(model.variances))


@mutant("fit_shape", "SHAPE-FIT", "b is taken from the points without removing their pose.")
def pose_not_removed(ours, model, points):
    return ours() | run("project_shape", model=model, points=points)


@mutant("move_shape_model", "SHAPE-MOVE", "The variances are multiplied by |a|, not |a|².")
def variances_scaled_once(ours, model, pose):
    return ours() | {"variances": model.variances * abs(pose.factor)}


@mutant("move_shape_model", "SHAPE-MOVE", "The modes do not turn with the mean.")
def modes_not_turned(ours, model):
    return ours() | {"modes": model.modes}


@mutant("align_shape", "SHAPE-ALIGN", "The shape is fitted to the mean, so it is not in the tangent space.")
def fitted_to_the_mean(mean, points):
    return {"points": fit_similarity(points, mean)(points)}


@mutant("procrustes_mean", "SHAPE-MEAN", "The alignment stops after one round.")
def one_round(ours, shapes):
    first = ours(shapes=shapes[:1])["mean"]  # the mean of one shape is that shape, standardised
    mean = ours(shapes=[result_of("align_shape", mean=first, points=shapes).mean(axis=0)])["mean"]
    return {"mean": fit_similarity(mean, first, rigid=True)(mean)}


def _first_modes(modes, variances, kept):
    return {"variances": variances[kept], "modes": modes[:, kept]}


@mutant("principal_modes", "SHAPE-PCA", "The variances are singular values that were not squared.")
def deviations_as_variances(ours, variance_kept):
    every = ours(variance_kept=1)
    roots = np.sqrt(every["variances"])
    return _first_modes(every["modes"], roots, roots.cumsum() - roots < variance_kept * roots.sum())


@mutant("principal_modes", "SHAPE-KEPT", "The mode that crosses the share is dropped.")
def one_mode_short(ours, variance_kept):
    every = ours(variance_kept=1)
    variances = every["variances"]
    crossing = variances[variances.cumsum() >= variance_kept * variances.sum() * (1 - 1e-12)][:1]
    # Modes that tie with it go too, since which of them comes first depends on the eigensolver.
    return _first_modes(**every, kept=variances > crossing * (1 + 1e-9))


@mutant("build_shape_model", "SHAPE-COVARIANCE", "The shapes' covariance divides by N, not N − 1.")
def divided_by_n(ours, shapes):
    model = ours()
    return model | {"variances": model["variances"] * (len(shapes) - 1) / len(shapes)}


@mutant("project_shape", "SHAPE-PROJECT", "Only the first 64 modes are used.", real_size=True)
def first_64_modes(ours):
    b = ours()["b"]
    return {"b": b * (np.arange(len(b)) < 64)}


@mutant("procrustes_mean", "SHAPE-MEAN", "Only the first 256 shapes are used.", real_size=True)
def first_256_shapes(ours, shapes):
    return ours(shapes=shapes[:256])


def _at_most(count, model):
    return model | _first_modes(model["modes"], model["variances"], slice(count))


@mutant("principal_modes", "SHAPE-KEPT", "At most 32 modes are kept.", "at-most-32-modes", real_size=True)
def at_most_32_principal_modes(ours):
    return _at_most(32, ours())


@mutant("build_shape_model", "SHAPE-KEPT", "At most 32 modes are kept.", real_size=True)
def at_most_32_modes(ours):
    return _at_most(32, ours())


@mutant("build_shape_model", "SHAPE-KEPT", "At most 64 modes are kept.", real_size=True)
def at_most_64_modes(ours):
    return _at_most(64, ours())
