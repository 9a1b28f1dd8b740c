"""The small parts of the default method's fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spinefit.arrays import to_complex, to_points
from spinefit.conformance.cases import Case
from spinefit.layout import Layout, Vertebra
from tools.golden.mutant import mutant
from tools.golden.recipe import case, made, real_size, reals, value_of
from tools.golden.sample_data import POSE, spine_layout, spines, texture
from tools.golden.sample_real_size import scan
from tools.golden.sample_votes import levels_of

# Numbered from the bottom up, with two schemes, so that no point's number tells its place.
MIXED = Layout(
    [
        Vertebra("L1", (10, 11, 12, 13, 14, 15), (10, 11, 12), (15, 14, 13)),
        Vertebra("L2", (9, 8, 7, 6), (6, 7), (9, 8)),
        Vertebra("L3", (0, 1, 2, 3, 4, 5), (0, 1, 2), (5, 4, 3)),
    ]
)
MIXED_POINTS = [12, 13, 14, 15, 16, 17, 6, 8, 9, 11, 0, 1, 2, 3, 4, 5]  # of three six-point outlines


def recipes() -> Iterator[Case]:
    for name, n_sites in (("fewer", 5), ("own-points", 0), ("more", 21)):
        yield case(
            f"outline_sites/{name}",
            "default",
            "POSTERIOR-SITES",
            "Sites spaced by length, or an outline that is not closed.",
            {"points": 20 * reals(1, 7, 2), "n_sites": n_sites},
        )
    levels = texture(3, 9, 12, high=4095)
    for name, given, radius in (("texture", levels, 1), ("faint", levels // 300, 2), ("wide", levels, 20)):
        yield case(
            f"fine_detail/{name}",
            "default",
            "POSTERIOR-DETAIL",
            "A quotient that is rounded towards 0, or sums that overflow 32 bits.",
            {"levels": given, "detail_radius": radius},
        )
    yield case(
        "fuse_fits/renumbered",
        "default",
        "POSTERIOR-FUSE SPINE-COVER",
        "A fit's points taken in the layout's order, and not in its outlines'.",
        {"layout": MIXED, "neighbours": 1, "fits": {0: 9 * reals(2, 10, 2), 1: 9 * reals(3, 16, 2)}},
    )
    for name, error in (("careless", 0.05), ("careful", 0.4)):
        clicks = 0.3 * reals(5, 7, 2) * np.array([1, 1, 9, 1, np.nan, 1, 1])[:, None]
        yield case(
            f"click_weights/{name}",
            "default",
            "POSTERIOR-CLICK-WEIGHT POSTERIOR-CLICK-VARIANCE",
            "A missing click in the median, or a stray one at full weight.",
            {"centres": 0.1 * reals(4, 7, 2), "clicks": clicks, "click_error": error},
        )

    maps = value_of(made("ridges", seed=1, places=6 + 4 * reals(6, 4, 2), side=13, height=40))
    places = [(6.3, 5.8), (3.1, 9.4), (-1.2, 4.6), (12.4, 13.7)]
    yield case(
        "window_moments/ridges",
        "default",
        "POSTERIOR-WINDOW",
        "A window about the nearest cell, or one that is cut off.",
        {"maps": maps, "places": places, "width": 2.5},
    )
    for name, mass in (("oblique", 0.4), ("few-votes", 0.0007)):
        yield case(
            f"vote_precision/{name}",
            "default",
            "POSTERIOR-PRECISION",
            "A covariance that is turned the wrong way.",
            {
                "mass": mass,
                "covariance": [3.1, -1.2, 0.9],
                "factor": 0.09 + 0.04j,
                "stage": {"vote_doubt": 0.3, "residual": 1.3},
            },
        )
    for name, d_search in (("usual", 3), ("sharp", 9)):
        yield case(
            f"vote_likelihood/{name}",
            "default",
            "FRACTURE-SLOPE FRACTURE-DENSITY FRACTURE-WEIGHT",
            "A blur that darkens the edges, a slope of 0 outside the accumulator, or a weight with no limit.",
            {"maps": maps, "places": places, "stage": {"d_search": d_search, "fracture_weight": 28.0}},
        )
    yield case(
        "fracture_hypotheses/six-points",
        "default",
        "FRACTURE-HYPOTHESES",
        "Hypotheses in the order of their losses.",
        {"fracture_prior": 0.12, "has_middle": True},
    )
    for name, has_middle in (("six-points", True), ("four-corners", False)):
        yield case(
            f"fracture_hypotheses/severe-{name}",
            "default",
            "FRACTURE-HYPOTHESES",
            "No fourth loss, or sunken kinds for an outline that has no middle points.",
            {"fracture_prior": 0.25, "has_middle": has_middle, "severe_fractures": True},
        )

    for name, layout, shapes in (
        ("three-vertebrae", spine_layout("L1", "L2", "L3"), spines(7, 6, 3, roughness=1.0)),
        ("facing-right", MIXED, spines(8, 6, 3, roughness=1.0)[:, MIXED_POINTS] * (-1, 1)),
    ):
        yield case(
            f"fracture_modes/{name}",
            "default",
            "FRACTURE-MODES FRACTURE-ENDPLATES FRACTURE-IN-PLACE POSTERIOR-BASIS",
            "A wedge that turns its neighbours the wrong way, or modes that keep a change of pose.",
            {
                "layout": layout.part((0, 1, 2)),
                "model": value_of(levels_of(layout, shapes, [1], 1, 0.8)[1]["shape"]),
            },
        )

    shrinking = {"factor": 3, "points": POSE(reals(9, 3, 2))}
    blocks = "POSTERIOR-SHRINK", "Blocks that are centred in the image, or summed in its own type."
    yield case("shrink_image/left-over", "default", *blocks, shrinking | {"image": texture(9, 11, 8)})
    yield real_size("shrink_image", "default", *blocks, shrinking | {"image": scan(9, 310, 220), "factor": 7})


def _along(points, places):
    """The points at these numbers along a closed outline."""
    return to_points(np.interp(places, np.arange(len(points)), to_complex(points), period=len(points)))


@mutant("outline_sites", "POSTERIOR-SITES", "The sites run from the first point to the last, and not round.")
def open_outline(points, n_sites):
    return {"sites": _along(points, np.linspace(0, len(points) - 1, n_sites or len(points)))}


@mutant("outline_sites", "POSTERIOR-SITES", "A site is the point before it, with no blend.")
def sites_not_blended(points, n_sites):
    count = n_sites or len(points)
    return {"sites": points[np.arange(count) * len(points) // count]}


@mutant("fuse_fits", "POSTERIOR-FUSE", "A vertebra keeps its own level's fit, as in the paper.")
def central_fit_kept(ours, layout, fits):
    points = ours()["points"]
    for level, fit in fits.items():
        own = layout.indices([int(level)])
        points[own] = ours(fits={level: fit})["points"][own]
    return {"points": points}


def _click_weights(centres, clicks, click_error, typical, weight=lambda s, e: 6 / (4 * s + e)):
    misses = ((centres - clicks) ** 2).sum(axis=1)
    variance = max(click_error**2, typical(np.sort(misses[np.isfinite(misses)])))
    return {"weights": np.nan_to_num(weight(variance, misses))}


@mutant("click_weights", "POSTERIOR-CLICK-WEIGHT", "Clicks are Gaussian: each has the precision 1 / s.")
def gaussian_clicks(**inputs):
    return _click_weights(**inputs, typical=lambda e: np.median(e) / 2, weight=lambda s, e: 1 / s + 0 * e)


@mutant("click_weights", "POSTERIOR-CLICK-VARIANCE", "The median of an even count is the upper middle one.")
def upper_median(**inputs):
    return _click_weights(**inputs, typical=lambda e: e[len(e) // 2] / 2)


@mutant("click_weights", "POSTERIOR-CLICK-VARIANCE", "The variance is click_error², however the clicks miss.")
def clicks_always_careful(**inputs):
    return _click_weights(**inputs, typical=lambda _: 0)


@mutant("window_moments", "POSTERIOR-WINDOW", "The accumulator is not divided by its sum.")
def votes_not_scaled(ours, maps):
    return ours() | {"masses": ours()["masses"] * maps.sum(axis=(1, 2))}


@mutant("window_moments", "POSTERIOR-WINDOW", "The covariance is about the window's centre, not the mean.")
def covariance_about_the_place(ours, places):
    x, y = (ours()["means"] - places).T
    return ours() | {"covariances": ours()["covariances"] + np.column_stack([x * x, x * y, y * y])}


@mutant("window_moments", "POSTERIOR-WINDOW", "The window is exp(−d² / w²), without the 2.")
def narrow_window(ours, width):
    return ours(width=width / 2**0.5)


@mutant(
    "vote_precision", "POSTERIOR-PRECISION", "The covariance is scaled to the level's frame, but not turned."
)
def covariance_not_turned(ours, factor):
    return ours(factor=complex(abs(factor)))


@mutant("vote_precision", "POSTERIOR-PRECISION", "The covariance is turned backwards: Rᵀ C R.")
def covariance_turned_backwards(ours, factor):
    return ours(factor=factor.conjugate())


@mutant("vote_precision", "POSTERIOR-PRECISION", "A cell's own variance of ¼ is left out.")
def no_cell_variance(ours, covariance):
    return ours(covariance=covariance - (0.25, 0, 0.25))


@mutant("vote_precision", "POSTERIOR-PRECISION", "The doubt does not rise where votes are few.")
def few_votes_trusted(ours):
    return ours(mass=1e12)


@mutant(
    "vote_likelihood",
    "FRACTURE-DENSITY",
    "The density is scaled by the accumulator's cells, not by d_search.",
)
def scaled_by_the_accumulator(ours, maps, stage):
    return ours(stage=replace(stage, d_search=maps.shape[1] // 2))


@mutant("vote_likelihood", "FRACTURE-WEIGHT", "The mean peak is not limited to 8.")
def weight_not_limited(ours, stage):
    peaks = ours()["peaks"]
    return ours() | {"weight": stage.fracture_weight * (peaks.mean() / 5) ** 2.5 / len(peaks)}


@mutant("vote_likelihood", "FRACTURE-SLOPE", "The step is the slope of log ρ, without the factor 2.25.")
def step_not_scaled(ours):
    return ours() | {"steps": ours()["steps"] / 2.25}


@mutant(
    "fracture_hypotheses", "FRACTURE-HYPOTHESES", "Without the biconcavity, its share goes to no other kind."
)
def shares_not_rescaled(ours, has_middle):
    priors = ours()["priors"]
    return ours() | {"priors": np.append(priors[0], priors[1:] * (1 if has_middle else 0.8))}


@mutant(
    "fracture_modes", "FRACTURE-ENDPLATES", "The upper endplate's three modes come before the lower one's."
)
def modes_by_endplate(ours):
    return {name: modes[:, [0, 2, 4, 1, 3, 5, 6, 7]] for name, modes in ours().items()}


@mutant("fracture_modes", "FRACTURE-MODES", "σ is 1 below the vertebra, and −1 above it.")
def spine_moves_apart(ours):
    return {name: modes * np.repeat([1, -1], [6, 2])[:, None, None] for name, modes in ours().items()}


@mutant(
    "fracture_modes", "FRACTURE-IN-PLACE", "Only the pose takes the centres back, and no mode of the shape."
)
def in_place_by_pose_alone(ours, model):
    return ours(model=replace(model, variances=0 * model.variances))


@mutant("shrink_image", "POSTERIOR-SHRINK", "A point z of the smaller image is taken to lie at k z.")
def corners_aligned(ours, factor, points):
    return ours() | {"points": factor * points}


@mutant("shrink_image", "POSTERIOR-SHRINK", "A block's sum is held in 16 bits.", real_size=True)
def block_in_16_bits(ours, factor):
    return ours() | {"image": (ours()["image"] * factor**2).round() % 2**16 / factor**2}


@mutant("fine_detail", "POSTERIOR-DETAIL", "The last quotient is rounded towards 0, and not down.")
def detail_truncated(ours):
    levels = ours()["levels"]
    return {"levels": levels + (levels < 2048)}


@mutant("fine_detail", "POSTERIOR-DETAIL", "The image is reflected at its edges.")
def detail_of_a_reflection(ours, levels, detail_radius):
    border = 2 * detail_radius
    reflected = ours(levels=np.pad(levels, border, "symmetric"))["levels"]
    return {"levels": reflected[border:-border, border:-border]}
