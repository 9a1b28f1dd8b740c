"""Poses, resampling and splines."""

from collections.abc import Iterator

import numpy as np

from spinefit.conformance.cases import Case
from spinefit.geometry.resampling import resample
from spinefit.geometry.similarity import Similarity, fit_similarity
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import answered, case, made, many_reals, real_size, reals, total, wholes
from tools.golden.sample_data import BODY, POSE, texture
from tools.golden.sample_real_size import SPINE, one_outline, scan, wrapped


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    yield from _poses()
    yield from _resampling()
    knots = BODY + reals(9, 6, 2)
    for name, rule in (("closed", "SPLINE-CLOSED"), ("open", "SPLINE-OPEN")):
        yield case(
            f"sample_spline/{name}-outline",
            "spec",
            f"{rule} SPLINE-SAMPLE",
            "A parameter by chord length, or other conditions at the ends.",
            {"knots": knots, "steps": 4, "closed": name == "closed"},
        )
    yield case(
        "polyline_distances/around-an-outline",
        "spec",
        "SPLINE-DISTANCE",
        "A polyline that is closed though it should not be.",
        {"points": 9 * reals(10, 20, 2), "polyline": knots},
    )


def _at_real_size() -> Iterator[Case]:
    far = total(one_outline(1, SPINE, width=240), [2200, 4100])
    yield real_size(
        "fit_pose",
        "paper",
        "POSE-FIT",
        "Sums of products taken about the origin, which cancel in float32.",
        {"source": total(one_outline(2, SPINE, width=200), [3000, 5000]), "target": far, "rigid": False},
    )
    image, points = (
        scan(3, 2600, 90, 31_000, 37_000),
        made(
            "product",
            left=many_reals(4, 3000, 2, low=-0.01, high=1.01, decimals=6),
            right=[[90, 0], [0, 2600]],
        ),
    )
    yield real_size(
        "bilinear",
        "spec",
        "IMAGE-BILINEAR IMAGE-EDGE",
        "A pixel's index or value held in a narrow type.",
        {"image": image, "points": points},
    )
    yield real_size(
        "square_means",
        "spec",
        "IMAGE-SQUARE IMAGE-SQUARE-EDGE",
        "An integral image in float32 or in 32 bits.",
        {"image": image, "points": points, "side": 3.4},
    )
    for name, factor, rows, columns in (
        ("shrunk", 5.3 + 0.09j, 480, 16),
        ("enlarged", 0.37 - 0.02j, 380, 170),
    ):
        yield real_size(
            f"resample/{name}",
            "spec",
            "IMAGE-RESAMPLE IMAGE-SHRINK",
            "Places that drift as steps are added up, or a square whose side is limited.",
            {"image": image, "pose": Similarity(factor, 21.7 + 48.2j), "rows": rows, "columns": columns},
        )
    yield real_size(
        "integral_image",
        "paper",
        "IMAGE-INTEGRAL",
        "Sums held in 32 bits.",
        {"image": scan(5, 400, 310), "width": 81, "height": 81},
    )
    knots = one_outline(6, [80], width=20, roughness=0.2)
    yield real_size(
        "sample_spline",
        "spec",
        "SPLINE-CLOSED SPLINE-SAMPLE",
        "A limit on the knots, or a solver that stops early.",
        {"knots": knots, "steps": 16, "closed": True},
    )
    yield real_size(
        "polyline_distances",
        "spec",
        "SPLINE-DISTANCE",
        "Only some of the segments searched.",
        {
            "points": one_outline(7, [80], width=20),
            "polyline": answered("sample_spline", "polyline", knots=knots, steps=16, closed=True),
        },
    )


def _poses() -> Iterator[Case]:
    points = 20 * reals(1, 7, 2)
    yield case(
        "apply_pose/any",
        "paper",
        "POSE-APPLY",
        "A wrong sign in the product.",
        {"pose": POSE, "points": points},
    )
    yield case(
        "invert_pose/any", "paper", "POSE-INVERSE", "A division by |a| in place of |a|².", {"pose": POSE}
    )
    yield case(
        "compose_poses/any",
        "paper",
        "POSE-COMPOSE",
        "Shifts that are only added.",
        {"first": POSE, "second": Similarity(-0.3 + 0.8j, 4.1 - 9.2j)},
    )
    pair = {"source": points, "target": (POSE(points) + 3 * reals(2, 7, 2)).round(3)}
    yield case(
        "fit_pose/noisy",
        "paper",
        "POSE-FIT",
        "The inverse of the fit the other way.",
        pair | {"rigid": False},
    )
    yield case(
        "fit_pose/noisy-rigid", "spec", "POSE-RIGID", "A scale in a rigid fit.", pair | {"rigid": True}
    )
    turned = {"source": points, "target": Similarity(-2 - 0.1j)(points).round(3), "rigid": False}
    yield case("fit_pose/half-turn", "paper", "POSE-FIT", "An angle from atan and not atan2.", turned)


def _resampling() -> Iterator[Case]:
    image, points = texture(3, 14, 17), reals(4, 24, 2, low=-2, high=18)
    yield case(
        "bilinear/texture",
        "spec",
        "IMAGE-BILINEAR IMAGE-EDGE",
        "A missing cross term.",
        {"image": image, "points": points},
    )
    for name, side in (("small", 1.37), ("large", 4.6), ("taller-than-the-image", 15.5)):
        yield case(
            f"square_means/{name}",
            "spec",
            "IMAGE-SQUARE IMAGE-SQUARE-EDGE",
            "A side rounded to whole pixels.",
            {"image": image, "points": points, "side": side},
        )
    for name, factor in (("enlarged", 0.61 + 0.23j), ("barely-shrunk", 0.99 - 0.2j), ("shrunk", 2.3 + 0.7j)):
        yield case(
            f"resample/turned-and-{name}",
            "spec",
            "IMAGE-SHRINK IMAGE-RESAMPLE",
            "Squares that turn with the pose, or smoothing from the wrong scale on.",
            {"image": image, "pose": Similarity(factor, 2.2 + 1.4j), "rows": 5, "columns": 7},
        )
    yield case(
        "integral_image/past-single-precision",
        "paper",
        "IMAGE-INTEGRAL",
        "Sums held in float32, which stops being exact at 2²⁴.",
        {"image": wholes(5, 6, 9, high=2**20), "width": 3, "height": 4},
    )


@mutant("apply_pose", "POSE-APPLY", "The rotation goes the wrong way, as if y pointed up.")
def turns_the_wrong_way(ours, pose):
    return ours(pose=Similarity(pose.factor.conjugate(), pose.shift))


@mutant("invert_pose", "POSE-INVERSE", "The inverse's shift is −t, not −t/a.")
def shift_negated(pose):
    return {"pose": Similarity(1 / pose.factor, -pose.shift)}


@mutant("compose_poses", "POSE-COMPOSE", "The second pose is applied first.")
def wrong_order(ours, first, second):
    return ours(first=second, second=first)


@mutant(
    "fit_pose",
    "POSE-FIT",
    "The target is fitted to the source and the pose inverted, which minimises other distances.",
)
def fitted_backwards(source, target, rigid):
    return {"pose": fit_similarity(target, source, rigid).inverse()}


@mutant("fit_pose", "POSE-FIT", "The angle has the wrong sign: the conjugate belongs on the source.")
def conjugate_on_the_target(source, target, rigid):
    factor = fit_similarity(source, target, rigid).factor.conjugate()
    return {
        "pose": Similarity(factor, complex(*target.mean(axis=0)) - factor * complex(*source.mean(axis=0)))
    }


@mutant("bilinear", "IMAGE-BILINEAR", "x and y are swapped: an image is indexed [y][x].")
def x_and_y_swapped(ours, points):
    return ours(points=points[:, ::-1])


@mutant("bilinear", "IMAGE-BILINEAR", "Pixel centres lie at halves, not at whole numbers.")
def half_a_pixel(ours, points):
    return ours(points=points - 0.5)


@mutant("bilinear", "IMAGE-EDGE", "The image is 0 beyond its edges.")
def zeros_outside(ours, image, points):
    return ours(image=np.pad(image, 1), points=points + 1)


@mutant(
    "square_means", "IMAGE-SQUARE", "The square is half a pixel up and left: pixel i covers i − ½ to i + ½."
)
def square_half_a_pixel(ours, points):
    return ours(points=points - 0.5)


@mutant(
    "resample", "IMAGE-RESAMPLE", "The image is sampled at T⁻¹(i, j), as the paper prints it, not at T(i, j)."
)
def inverse_pose(image, pose, rows, columns):
    return {"image": resample(image, pose.inverse(), (rows, columns))}


@mutant("resample", "IMAGE-SHRINK", "The image is shrunk by interpolation alone, without averaging.")
def no_smoothing(image, pose, rows, columns):
    pixels = np.dstack(np.meshgrid(range(columns), range(rows))).reshape(-1, 2)
    return {"image": result_of("bilinear", image=image, points=pose(pixels)).reshape(rows, columns)}


@mutant("integral_image", "IMAGE-INTEGRAL", "The integral image is held in float32.")
def single_precision_sums(image, width, height):
    integral = np.pad(image.cumsum(axis=1), (1, 0)).cumsum(axis=0, dtype=np.float32)
    strips = integral[height:] - integral[:-height]
    return {"integral": integral, "boxes": strips[:, width:] - strips[:, :-width]}


@mutant("sample_spline", "SPLINE-CLOSED", "The knots are joined by straight lines.")
def straight_lines(knots, steps, closed):
    corners = np.concatenate([knots, knots[:1]]) if closed else knots
    along = np.arange((len(corners) - 1) * steps + 1) / steps
    return {"polyline": np.column_stack([np.interp(along, range(len(corners)), axis) for axis in corners.T])}


@mutant(
    "polyline_distances", "SPLINE-DISTANCE", "Distances go to the segments' whole lines, past their ends."
)
def whole_lines(points, polyline):
    steps, offsets = np.diff(polyline @ (1, 1j)), (points[:, None] - polyline[:-1]) @ (1, 1j)
    distances = np.where(steps == 0, np.abs(offsets), np.abs((offsets / steps).imag * steps))
    return {"distances": distances.min(axis=1)}


@mutant("polyline_distances", "SPLINE-DISTANCE", "Distances go to the vertices only.")
def nearest_vertex(points, polyline):
    return {"distances": np.linalg.norm(points[:, None] - polyline, axis=2).min(axis=1)}


def _with_weights_in(parts, image, points):
    """Interpolation whose weights are whole multiples of 1 / parts."""
    return result_of("bilinear", image=image, points=np.rint(points * parts) / parts)


@mutant("bilinear", "IMAGE-BILINEAR", "The weights are rounded to multiples of 1/32.")
def weights_in_32nds(image, points):
    return {"values": _with_weights_in(32, image, points)}


@mutant("bilinear", "IMAGE-BILINEAR", "The weights are rounded to multiples of 1/256.")
def weights_in_256ths(image, points):
    return {"values": _with_weights_in(256, image, points)}


@mutant("bilinear", "IMAGE-BILINEAR", "A pixel's index, y × columns + x, is held in 16 bits.", real_size=True)
def index_in_16_bits(ours, image):
    return ours(image=np.resize(image.ravel()[: 2**16], image.shape))


@mutant("bilinear", "IMAGE-BILINEAR", "Pixels are read as signed numbers of 16 bits.", real_size=True)
def signed_pixels(ours, image):
    return ours(image=np.where(image >= 2**15, image - 2**16, image))


@mutant("square_means", "IMAGE-SQUARE", "The means come from an integral image in float32.", real_size=True)
def integral_in_float32(ours, image):
    rounded = np.pad(image.cumsum(axis=1), (1, 0)).cumsum(axis=0, dtype=np.float32).astype(float)
    return ours(image=np.diff(np.diff(rounded, axis=0), axis=1))


@mutant(
    "integral_image",
    "IMAGE-INTEGRAL",
    "The integral image is held in signed numbers of 32 bits.",
    real_size=True,
)
def sums_in_32_bits(ours):
    return {name: wrapped(sums, 32) for name, sums in ours().items()}
