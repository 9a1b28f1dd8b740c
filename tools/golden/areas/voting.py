"""The cost images of Eq. 2."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spinefit.clm.frame import Frame
from spinefit.conformance.cases import Case
from spinefit.geometry.similarity import Similarity
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import answered, case, made, many_reals, real_size, reals, total
from tools.golden.sample_data import POSE, painted, random_tree, spines, texture
from tools.golden.sample_real_size import CELLS, FINE_STAGE, POOL, many_samples, one_outline, scan


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    yield case(
        "search_grid/step-three",
        "spec",
        "VOTE-STEP VOTE-GRID",
        "A grid that passes d_search.",
        {"d_search": 8, "step": 3},
    )
    covariances = reals(1, 6, 3, low=-0.5, high=0.5) + np.array([1.5, 0, 0.9])
    yield case("vote_weights/six", "paper", "VOTE-WEIGHTED", "A factor of 2π.", {"covariances": covariances})
    yield case(
        "gaussian_votes/some-at-the-edge",
        "spec",
        "VOTE-GAUSSIAN-WINDOW VOTE-GAUSSIAN",
        "Weight lost over the edge, or a window of its own for each axis.",
        {"targets": reals(2, 6, 2, low=0, high=12), "covariances": covariances, "side": 13},
    )
    yield case(
        "gaussian_votes/wider-than-the-map",
        "spec",
        "VOTE-GAUSSIAN-WINDOW",
        "A window that is written outside the accumulator.",
        {"targets": [[1.2, 3.7]], "covariances": [[40.0, -12.0, 9.5]], "side": 5},
    )
    reference, places = texture(3, 18, 22, high=4095), [[8, 9], [13, 8]]
    for name, voting, w_patch, step, rule in (
        ("unit", "unit", 5, 1, "VOTE-UNIT"),
        ("weighted-forests", "weighted", 5, 1, "VOTE-WEIGHTED"),
        ("gaussian", "gaussian", 5, 1, "VOTE-GAUSSIAN"),
        ("every-second-pixel", "unit", 6, 2, "VOTE-STEP"),
    ):
        yield case(
            f"accumulate_votes/{name}",
            "spec",
            f"{rule} VOTE-SUM VOTE-TARGET VOTE-ACCUMULATOR HAAR-CENTRE",
            "A patch in the wrong place, or one point's forest used for another.",
            {"reference": reference, "places": places, **_voters(voting, w_patch, step)},
        )
    voters = _voters("unit", 5, 1)
    voters["stage"]["contrast_radius"] = 2
    image, points = painted(4, spines(4, 1, 2)[0]), np.array([[8.3, 9.1], [17.6, 13.2]])
    for name, frame in (("whole", Frame(points, (22, 24), False)), ("tiled", Frame(points, (38, 19), True))):
        yield case(
            f"cast_votes/{name}",
            "spec",
            "VOTE-ACCUMULATOR VOTE-GRID FRAME-LOCATE FRAME-LOCATE-TILED",
            "A point's centre and its place confused.",
            {"image": image, "pose": POSE, "points": points, "frame": frame, **voters},
        )


def _at_real_size() -> Iterator[Case]:
    covariances = total(many_reals(5, 6615, 3, low=-0.4, high=0.4), [1.5003, 0, 1.4003])
    yield real_size(
        "gaussian_votes",
        "spec",
        "VOTE-GAUSSIAN VOTE-GAUSSIAN-WINDOW",
        "Small votes lost from a large sum, or a limit on their number.",
        {
            "targets": total(many_reals(6, 6615, 2, low=22, high=30), 0.0004),
            "covariances": covariances,
            "side": 53,
        },
    )
    reference, place = scan(7, 380, 180, 0, 4095), [131, 344]
    stage = FINE_STAGE | {"step": 1, "cells": CELLS, "voting": "unit"}

    def forest(n_trees, n_samples, **changes):
        """Trained at that place, so that its votes pile up as real ones do."""
        keys = {
            "bootstrap_keys": list(map(str, range(n_trees))),
            "split_keys": list(map(str, range(50, 50 + n_trees))),
        }
        training = stage | {"n_feat": 4, "n_min": 1, "max_depth": 30, "epsilon": 1.0} | changes
        return answered(
            "train_forest",
            "trees",
            **many_samples(reference, place, n_samples),
            pool=POOL,
            stage=training,
            **keys,
        )

    for name, trees, catches in (
        (
            "unit",
            forest(15, 2400),
            "A count of votes in 8 bits, a narrow index of nodes or pixels, or a limit on depth.",
        ),
        ("gaussian", forest(15, 300, voting="gaussian", n_min=4), "A limit on the window of a vote."),
    ):
        given = {"reference": reference, "places": [place, [128, 349]], "pool": POOL, "forests": [trees] * 2}
        yield real_size(
            f"accumulate_votes/{name}",
            "spec",
            f"VOTE-{name.upper()} VOTE-SUM VOTE-GRID",
            catches,
            given | {"stage": stage | {"n_trees": 15, "voting": name}},
            on_boundary=True,  # some leaves' means are halves
        )
    points = total(one_outline(8), [-130.0004, -85.0004])
    given = {
        "image": scan(9, 300, 150),
        "pose": Similarity(0.71 + 0.03j, 17.3 + 9.2j),
        "points": points,
        "frame": {"mean": points, "shape": (380, 180), "tiled": False},
    }
    given |= {"pool": POOL, "forests": made("runs", values=[forest(1, 60)], lengths=[123])}
    yield real_size(
        "cast_votes",
        "spec",
        "VOTE-ACCUMULATOR FRAME-LOCATE",
        "A limit on the number of points, or a narrow index of pixels.",
        given | {"stage": stage | {"n_trees": 1, "contrast_radius": 40}},
    )


def _voters(voting: str, w_patch: int, step: int) -> dict[str, Any]:
    """Two points' forests of three trees."""
    return {
        "pool": result_of("haar_pool", key="5", cells=(1, 2), w_patch=w_patch, n_pool=12),
        "forests": [
            [random_tree(100 * point + 10 * tree, 3, 12, 3, voting != "unit") for tree in range(3)]
            for point in range(2)
        ],
        "stage": {
            "d_max": 3,
            "d_search": 4,
            "w_patch": w_patch,
            "step": step,
            "n_trees": 3,
            "cells": [1, 2],
            "voting": voting,
        },
    }


@mutant("search_grid", "VOTE-STEP", "The steps start at −d_search, not at the centre.")
def steps_from_the_edge(d_search, step):
    along = range(-d_search, d_search + 1, step)
    return {"offsets": [(x, y) for y in along for x in along]}


@mutant("vote_weights", "VOTE-WEIGHTED", "The weight is 1/|S|, without the square root.")
def no_root(ours):
    return {"weights": ours()["weights"] ** 2}


def _gaussians(targets, covariances, side, normalised=True, nearest=lambda v: np.floor(v + 0.5)):
    (y, x), total = np.mgrid[:side, :side], np.zeros((side, side))
    for (across, down), (xx, xy, yy) in zip(targets, covariances, strict=True):
        in_window = np.maximum(abs(x - nearest(across)), abs(y - nearest(down))) <= np.ceil(
            3 * max(xx, yy) ** 0.5
        )
        dx, dy, determinant = x - across, y - down, xx * yy - xy * xy
        density = in_window * np.exp(-0.5 * (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant)
        total += density / (density.sum() if normalised else 2 * np.pi * determinant**0.5)
    return {"map": total}


@mutant("gaussian_votes", "VOTE-GAUSSIAN", "S_xy has the wrong sign in S⁻¹.")
def correlation_sign(ours, covariances):
    return ours(covariances=covariances * (1, -1, 1))


@mutant(
    "gaussian_votes",
    "VOTE-GAUSSIAN-WINDOW",
    "A vote is the Gaussian density, not scaled to sum to 1 over its cells.",
)
def not_normalised(targets, covariances, side):
    return _gaussians(targets, covariances, side, normalised=False)


@mutant("gaussian_votes", "VOTE-GAUSSIAN-WINDOW", "The window's centre rounds halves to even, not up.")
def window_halves_to_even(targets, covariances, side):
    return _gaussians(targets, covariances, side, nearest=np.rint)


def _with_means(forests, change):
    """The forests with every leaf's mean changed."""
    return [
        [
            replace(tree, means={path: change(np.array(mean)) for path, mean in tree.means.items()})
            for tree in trees
        ]
        for trees in forests
    ]


@mutant(
    "accumulate_votes",
    "VOTE-TARGET",
    "Votes go to z + d̄. A leaf leads from the point to the patch, so they belong at z − d̄.",
)
def vote_sign(ours, forests):
    return ours(forests=_with_means(forests, np.negative))


@mutant("accumulate_votes", "VOTE-TARGET", "A leaf's x and y are swapped.")
def x_and_y_swapped(ours, forests):
    return ours(forests=_with_means(forests, np.flip))


@mutant("accumulate_votes", "VOTE-UNIT", "A vote's target is rounded down, not to the nearest cell.")
def targets_truncated(ours, forests):
    return ours(forests=_with_means(forests, np.ceil))


@mutant(
    "accumulate_votes", "VOTE-HALVES", "A target midway between cells is rounded up, not by the even rule."
)
def halves_up(ours, forests):
    return ours(forests=_with_means(forests, lambda mean: mean - (mean % 1 == 0.5) / 4))


@mutant("accumulate_votes", "VOTE-WEIGHTED", "The voting style is ignored: every vote is a unit vote.")
def always_unit(ours, stage):
    return ours(stage=replace(stage, voting="unit"))


@mutant("accumulate_votes", "HAAR-CENTRE", "An even patch reaches further right and down, not left and up.")
def even_patch_centre(ours, places, stage):
    return ours(places=places + (stage.w_patch % 2 == 0))


@mutant(
    "accumulate_votes", "VOTE-SUM", "A cell's votes are counted in 8 bits, and wrap round.", real_size=True
)
def votes_wrap_at_256(ours, stage):
    return {"maps": ours()["maps"] % 256} if stage.voting == "unit" else ours()


@mutant("accumulate_votes", "VOTE-SUM", "A cell's votes stop at 255.", real_size=True)
def votes_stop_at_255(ours):
    return {"maps": ours()["maps"].clip(max=255)}


@mutant("gaussian_votes", "VOTE-SUM", "Only the first 4,096 votes are cast.", real_size=True)
def first_4096_votes(ours, targets, covariances):
    return ours(targets=targets[:4096], covariances=covariances[:4096])
