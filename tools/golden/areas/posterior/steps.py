"""The three steps of the default method's fit: the start, the estimator and the weighing of fractures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from spinefit.conformance.cases import Case
from spinefit.layout import Layout
from tools.golden.areas.posterior.parts import MIXED, MIXED_POINTS
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import case, real_size, reals, value_of
from tools.golden.sample_data import spine_layout, spines
from tools.golden.sample_real_size import layout_of, many_outlines, one_outline, wrapped
from tools.golden.sample_votes import CRUSH, HOLLOW, WEDGE, Scene, levels_of, with_fractures

LAYOUT = spine_layout("T12", "L1", "L2", "L3", "L4")
ESTIMATING = {
    "n_sites": 0,
    "windows": [4.0, 2.0],
    "vote_doubt": 0.4,
    "residual": 0.8,
    "shape_constraint": True,
}
WEIGHING = {"n_sites": 0, "d_search": 6, "fracture_weight": 28.0}
CROWDED = (37, 39, 101, 111, 133)  # seeds, each kept because it caught a mistake that no other case did

Recipe = tuple[str, str, str, dict[str, Any]]  # a case's id, its rules, what it catches, and its inputs


def recipes() -> Iterator[Case]:
    # A slope jumps at a cell's edge. With this seed no hypothesis, right or mutant, climbs near one.
    yield from small_cases(4)
    for id_, rules, catches, inputs in map(_crowded, CROWDED):
        yield case(id_, "default", rules, catches, value_of(inputs))
    yield from _at_real_size()


def small_cases(seed: int) -> Iterator[Case]:
    for id_, rules, catches, inputs in (
        *_starts(seed),
        *_estimates(seed),
        *_climbs(seed),
        *_weighings(seed),
        *_rivals(),
    ):
        yield case(id_, "default", rules, catches, value_of(inputs))


def _levels(seed: int, trained: list[int]) -> dict[int, Any]:
    return levels_of(LAYOUT, spines(seed, 6, 5, roughness=0.3), trained, 1, 0.8)


def _scene(seed: int, clicked: list[int], fractures: dict[int, Any], layout: Layout = LAYOUT) -> Scene:
    whole = spines(seed + 50, 1, len(layout.vertebrae), roughness=0.2)[0]
    whole = whole[MIXED_POINTS] if layout is MIXED else whole
    truth = with_fractures(layout, whole, fractures) if fractures else whole
    return Scene(seed, layout, truth, (whole + 0.5 * reals(seed, *whole.shape)).round(2), clicked)


def _state(scene: Scene, levels: dict[int, Any]) -> dict[str, Any]:
    return {"layout": scene.layout, "levels": levels, "clicks": scene.clicks, "points": scene.points}


def _amounts(given: dict[int, Any], count: int = 5) -> Any:
    return np.array([given.get(v, np.zeros(8)) for v in range(count)]).round(4)


def _starts(seed: int) -> Iterator[Recipe]:
    for name, clicked, spacing_mm, catches in (
        (
            "all-clicked",
            [0, 1, 2, 3, 4],
            None,
            "A start that is the mean shape, or anchors without their bias.",
        ),
        ("lone-click", [0, 3, 4], None, "A level with one click that keeps its usual size."),
        ("one-click", [1], 2.1, "A spacing that is not used."),
        ("no-click", [], None, "Only the first trained level started."),
    ):
        clicks = _scene(seed, clicked, {2: 0.4 * CRUSH}).clicks
        given = {"layout": LAYOUT, "levels": _levels(seed, [0, 1, 3]), "clicks": clicks}
        rules = "POSTERIOR-START POSTERIOR-START-POSE POSTERIOR-CLICKS POSTERIOR-SOLVE"
        yield f"start_levels/{name}", rules, catches, given | {"size": [90, 50], "spacing_mm": spacing_mm}


def _estimates(seed: int) -> Iterator[Recipe]:
    rules, levels = "POSTERIOR-ESTIMATE POSTERIOR-RESIDUAL POSTERIOR-SOLVE", _levels(seed, [0, 1, 2, 3])
    whole = {"amounts": _amounts({}), "log_odds": [np.nan] * 5}
    for name, clicked, changes, catches in (
        ("overlapping", [0, 1, 2, 3, 4], {}, "Fits that are fused only after the last window."),
        ("unclicked-neighbour", [0, 2, 3], {"n_sites": 9}, "Residuals at sites that are no points."),
        ("unconstrained", [1, 2], {"n_sites": 4, "shape_constraint": False}, "Unvoted points that move."),
    ):
        scene = _scene(seed, clicked, {})
        voted = scene.voted(ESTIMATING | changes, 7, 11)
        yield f"estimate_shapes/{name}", rules, catches, _state(scene, levels) | {"voted": voted} | whole
    scene = _scene(seed, [0, 1, 2, 3], {1: 0.3 * WEDGE})
    diagnosis = {"amounts": _amounts({1: 0.25 * WEDGE}), "log_odds": [-2.6, 3.0, -2.4, -7.0, np.nan]}
    yield (
        "estimate_shapes/diagnosed",
        f"POSTERIOR-PRIOR {rules} POSTERIOR-CLICKS",
        "Freedom only for a diagnosed vertebra, or clicks that are measured from the fractured mean.",
        _state(scene, levels) | {"voted": scene.voted(ESTIMATING, 7, 11)} | diagnosis,
    )


def _climbs(seed: int) -> Iterator[Recipe]:
    levels, scene = _levels(seed, [1, 3]), _scene(seed, [0, 1, 3, 4], {1: 0.35 * WEDGE})
    coarse = scene.voted(WEIGHING | {"n_sites": 4}, 6, 11)
    fine = scene.voted(WEIGHING | {"fracture_weight": 20.0, "d_search": 5}, 9, 9)
    idle = scene.voted(WEIGHING | {"n_sites": 3, "fracture_weight": 0.0}, 6, 5)
    for name, stages, earlier, tried, catches in (
        ("clicks-alone", [], {}, {2: 0.4 * CRUSH}, "Clicks that are weighted as in the estimator."),
        ("whole", [coarse], {}, {}, "Another number of steps, or a score from before the last one."),
        ("wedge", [coarse], {}, {1: 0.33 * WEDGE}, "A climb that does not start from the modes in place."),
        (
            "after-a-diagnosis",
            [coarse, idle, fine],
            {1: 0.25 * WEDGE, 4: 0.2 * CRUSH},
            {1: 0.33 * WEDGE, 2: 0.22 * CRUSH},
            "Earlier amounts that are taken off for the level's own vertebra only.",
        ),
    ):
        given = {"stages": stages, "amounts": _amounts(earlier), "tried": _amounts(tried)}
        yield f"climb_shapes/{name}", "FRACTURE-CLIMB FRACTURE-SCORE", catches, _state(scene, levels) | given


def _weighings(seed: int) -> Iterator[Recipe]:
    rules = "FRACTURE-DIAGNOSE FRACTURE-CLIMB FRACTURE-SCORE FRACTURE-MOVE"
    levels, every = _levels(seed, [0, 1, 2, 3]), [0, 1, 2, 3, 4]
    for name, clicked, fractures, earlier, catches in (
        ("whole", [0, 1, 3], {}, {}, "Outlines that move although nothing is diagnosed."),
        ("wedge", every, {2: 0.35 * WEDGE}, {}, "Neighbours that are not weighed again."),
        ("adjacent", every, {1: 0.4 * CRUSH, 2: 0.35 * WEDGE}, {}, "Two winners side by side in one round."),
        ("confirmed", every, {1: 0.3 * CRUSH}, {1: 0.25 * WEDGE}, "Outlines that move with the amounts."),
        ("moved", every, {1: 0.4 * CRUSH}, {3: 0.25 * CRUSH}, "Outlines that stay if as many are diagnosed."),
        ("withdrawn", every, {}, {3: 0.25 * CRUSH}, "An earlier diagnosis that is kept."),
    ):
        scene = _scene(seed, clicked, fractures)
        stages = [
            scene.voted(WEIGHING | {"n_sites": 8}, 6, 13),
            scene.voted(WEIGHING | {"fracture_weight": 20.0, "d_search": 5}, 9, 11),
        ]
        given = {"stages": stages, "amounts": _amounts(earlier), "fracture_prior": 0.12}
        yield f"weigh_fractures/{name}", rules, catches, _state(scene, levels) | given

    scene = _scene(seed, [1, 2], {1: 0.6 * HOLLOW})
    given = {"stages": [scene.voted(WEIGHING, 7, 13)], "amounts": _amounts({}), "fracture_prior": 0.25}
    for name, severe in (("deep-hollow", True), ("deep-hollow-not-weighed", False)):
        inputs = _state(scene, _levels(seed, [1, 2])) | given | {"severe_fractures": severe}
        yield (
            f"weigh_fractures/{name}",
            f"FRACTURE-HYPOTHESES {rules}",
            "A severe_fractures that is ignored.",
            inputs,
        )

    scene = _scene(seed, [0, 1, 2], {1: 0.35 * WEDGE}, MIXED)
    levels = levels_of(MIXED, spines(seed, 6, 3, roughness=0.3)[:, MIXED_POINTS], [0, 1, 2], 2, 0.8)
    given = {"stages": [scene.voted(WEIGHING, 7, 13)], "amounts": _amounts({}, 3), "fracture_prior": 0.12}
    yield (
        "weigh_fractures/mixed-outlines",
        f"{rules} FRACTURE-WEIGHT",
        "One count of sites for all vertebrae, or hypotheses that depend on the vertebra.",
        _state(scene, levels) | given,
    )


def _rivals() -> Iterator[Recipe]:
    """With faint votes, one short gap between two clicks fits a fracture on either side of it."""
    for name, seed, catches in (
        (
            "rivals",
            4,
            "Two neighbours that both win, or a loser that is cleared once the other is diagnosed.",
        ),
        (
            "three-winners",
            2,
            "A bound for every level that a winner covers, and not only for the adjacent ones.",
        ),
    ):
        scene = _scene(seed, [0, 1, 2, 3, 4], {0: 0.4 * CRUSH})
        faint = [scene.voted(WEIGHING | {"fracture_weight": weight}, 6, 11) for weight in (0.0, 1.0)]
        levels = levels_of(LAYOUT, spines(seed, 6, 5, roughness=0.2), [0, 1, 2, 3], 2, 0.3)
        given = _state(scene, {level: own | {"click_error": 0.03} for level, own in levels.items()})
        given |= {"stages": faint, "amounts": _amounts({}), "fracture_prior": 0.4}
        yield f"weigh_fractures/{name}", "FRACTURE-RIVAL FRACTURE-DIAGNOSE", catches, given


def _crowded(seed: int) -> Recipe:
    """Several short gaps between the clicks, and no votes, so that the rounds of the diagnosis decide."""
    levels, scene = _plain_levels(seed % 4), _scene(0, [0, 1, 2, 3, 4], {})
    shortening = reals(seed, 5, low=-2, high=4).clip(0).cumsum()[:, None] * (0, 1)
    clicks = (scene.clicks - shortening + 0.5 * reals(seed + 1, 5, 2)).round(2)
    given = {
        "clicks": clicks,
        "stages": [],
        "amounts": _amounts({}),
        "fracture_prior": [0.2, 0.5][seed // 4 % 2],
    }
    catches = "A rule of the rounds that holds only for the top level, or only for those not yet diagnosed."
    rules = "FRACTURE-DIAGNOSE FRACTURE-RIVAL FRACTURE-MOVE"
    return f"weigh_fractures/crowded-{seed}", rules, catches, _state(scene, levels) | given


@cache
def _plain_levels(kind: int) -> dict[int, Any]:
    """With one mode or so, and exact clicks. The four kinds differ in their reach and in having a gap."""
    trained = [0, 1, 3, 4] if kind // 2 else [0, 1, 2, 3, 4]
    levels = levels_of(LAYOUT, spines(1, 6, 5, roughness=0.2), trained, 1 + kind % 2, 0.1)
    return {level: own | {"click_error": 0.02} for level, own in levels.items()}


def _at_real_size() -> Iterator[Case]:
    sizes = [40] * 7
    layout, whole = layout_of(sizes), value_of(one_outline(2, sizes, width=47, roughness=0.3))
    levels = levels_of(layout, many_outlines(1, 12, sizes, width=47, roughness=0.5), [1, 3, 4, 6], 2, 0.97)
    truth = with_fractures(layout, whole, {3: 0.35 * WEDGE})
    scene = Scene(3, layout, truth, (whole + reals(3, *whole.shape)).round(2), list(range(7)))
    limits = "A limit on the number of parameters, points or sites, or a narrow type for votes or indices."
    diagnosis = {
        "amounts": _amounts({3: 0.3 * WEDGE}, 7),
        "log_odds": [np.nan, -2.0, np.nan, 9, 0, np.nan, -9],
    }
    voted = scene.voted(ESTIMATING | {"windows": [4.0, 3.0, 3.0]}, 30, 27, height=400)
    yield real_size(
        "estimate_shapes",
        "default",
        "POSTERIOR-ESTIMATE POSTERIOR-SOLVE POSTERIOR-PRIOR",
        limits,
        _state(scene, levels) | {"voted": voted} | diagnosis,
    )
    stage = {"n_sites": 16, "d_search": 10, "fracture_weight": 28.0}
    yield real_size(
        "weigh_fractures",
        "default",
        "FRACTURE-SCORE FRACTURE-DIAGNOSE FRACTURE-CLIMB",
        f"{limits} Also exp of a score, which overflows in single precision.",
        _state(scene, levels)
        | {"stages": [scene.voted(stage, 12, 37)], "amounts": _amounts({}, 7), "fracture_prior": 0.12},
    )


def _each_level(levels, change):
    return {level: replace(own, **change(own)) for level, own in levels.items()}


def _without_clicks(levels):
    return _each_level(levels, lambda _: {"click_error": 1e9})


def _each_level_alone(ours, levels, clicks, by_level):
    """Our answers for models of one fitted level each, put together. by_level: the output to gather."""
    clicked = np.isfinite(clicks[:, 0])
    fitted = [level for level in levels if clicked[int(level)] or not clicked.any()]
    answers = {level: ours(levels={level: levels[level]}) for level in fitted}
    points = np.ma.masked_invalid([answer["points"] for answer in answers.values()])
    return {
        by_level: {level: answer[by_level][level] for level, answer in answers.items()},
        "points": points.mean(axis=0).filled(np.nan),
    }


@mutant(
    "start_levels", "POSTERIOR-START", "A level starts from its mean shape, with no step of the estimator."
)
def start_from_the_mean(ours, levels):
    return ours(levels=_without_clicks(levels))


@mutant("start_levels", "POSTERIOR-START-POSE", "The usual poses are not carried onto the clicks.")
def usual_poses_not_carried(ours, levels, clicks):
    return _each_level_alone(ours, levels, clicks, "poses")


@mutant("start_levels", "POSTERIOR-BASIS", "A mode is multiplied by its variance, not by the root of that.")
def variances_for_deviations(ours, levels):
    return ours(
        levels=_each_level(
            levels, lambda own: {"shape": replace(own.shape, variances=own.shape.variances**2)}
        )
    )


@mutant("estimate_shapes", "POSTERIOR-ESTIMATE", "The fits are fused only after the last window.")
def fused_only_at_the_end(ours, levels, clicks):
    return _each_level_alone(ours, levels, clicks, "fits")


@mutant("estimate_shapes", "POSTERIOR-ESTIMATE", "The pose is fitted again before every window.")
def pose_fitted_again(ours, points, voted):
    for width in voted.stage.windows:
        answer = ours(points=points, voted=replace(voted, stage=replace(voted.stage, windows=(width,))))
        points = answer["points"]
    return answer


@mutant("estimate_shapes", "POSTERIOR-ESTIMATE", "The clicks are used only at the start.")
def clicks_forgotten(ours, levels):
    return ours(levels=_without_clicks(levels))


@mutant("estimate_shapes", "POSTERIOR-CLICKS", "A click is taken as the centre, without its anchor's bias.")
def anchors_ignored(ours, layout, levels):
    def change(own):
        return {
            "anchors": result_of("vertebra_centres", layout=layout.part(own.covered), points=own.shape.mean)
        }

    return ours(levels=_each_level(levels, change))


@mutant("estimate_shapes", "POSTERIOR-PRIOR", "Only a diagnosed vertebra's fracture modes join the basis.")
def freedom_only_if_diagnosed(ours, amounts):
    return ours(log_odds=np.where(amounts.any(axis=1), 1, np.nan))


@mutant("estimate_shapes", "POSTERIOR-PRIOR", "The diagnosed amounts are not added to the mean.")
def amounts_ignored(ours, amounts):
    return ours(amounts=0 * amounts)


@mutant("estimate_shapes", "POSTERIOR-FUSE", "In fusion, a point's index is held in 8 bits.", real_size=True)
def index_in_8_bits(ours, layout, levels):
    fits, sums, counts = ours()["fits"], np.zeros((layout.n_points, 2)), np.zeros((layout.n_points, 1))
    for level, fit in fits.items():
        indices = wrapped(layout.indices(levels[level].covered), 8, signed=False)
        sums[indices] += fit
        counts[indices] += 1
    return {"fits": fits, "points": sums / counts}


@mutant("climb_shapes", "FRACTURE-CLIMB", "The diagnosis that the weighing began with is ignored.")
def climb_ignores_the_diagnosis(ours, amounts):
    return ours(amounts=0 * amounts)


@mutant("climb_shapes", "FRACTURE-CLIMB", "The climb starts from the fused outlines, whatever is tried.")
def climb_starts_unmoved(ours, tried):
    return ours(amounts=tried)


@mutant("climb_shapes", "FRACTURE-SCORE", "Only the last stage's votes are climbed.")
def climb_forgets_earlier_votes(ours, stages):
    return ours(stages=stages[-1:])


@mutant("weigh_fractures", "FRACTURE-SCORE", "Only the last stage's votes are weighed.")
def earlier_votes_forgotten(ours, stages):
    return ours(stages=stages[-1:])


@mutant("weigh_fractures", "FRACTURE-SCORE", "The clicks have no part in the weighing.")
def weighed_without_clicks(ours, levels):
    return ours(levels=_without_clicks(levels))


@mutant("weigh_fractures", "FRACTURE-CLIMB", "The diagnosis that the weighing began with is ignored.")
def earlier_diagnosis_ignored(ours, amounts):
    return ours(amounts=0 * amounts)


@mutant("weigh_fractures", "FRACTURE-MOVE", "The outlines never move.")
def outlines_stay(ours, points):
    return ours() | {"points": np.where(np.isnan(ours()["points"]), np.nan, points)}


@mutant(
    "weigh_fractures",
    "FRACTURE-DIAGNOSE",
    "The odds overflow single precision before their logarithm is taken.",
    real_size=True,
)
def odds_overflow(ours):
    return ours() | {"log_odds": np.log(np.exp(ours()["log_odds"].astype(np.float32)))}
