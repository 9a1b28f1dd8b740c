"""Heights, ratios and grades."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.conformance.cases import Case
from spinefit.layout import Layout, Vertebra
from tools.golden.mutant import mutant, result_of
from tools.golden.recipe import case, made, many_reals, real_size, reals, total, value_of, wholes
from tools.golden.sample_data import spine_layout, spines
from tools.golden.sample_real_size import SPINE, layout_of, one_outline


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    # The upper endplate runs against the outline's order, and the lower one across its start.
    dense = Layout((Vertebra("L1", tuple(range(14)), (10, 8, 5), (12, 0, 3)),))
    angles = np.arange(14) * 2 * np.pi / 14
    outline = np.column_stack([20 * np.sin(angles), 12 * np.cos(angles)]) + reals(1, 14, 2)
    yield case(
        "vertebra_heights/dense-outline",
        "spec",
        "MORPH-ENDPLATE MORPH-HEIGHTS",
        "An endplate followed the wrong way round.",
        {"layout": dense, "points": outline.round(2)},
    )

    normal = reals(2, 6, 3, low=0.9, high=1.1)
    heights = (25 * normal * reals(3, 6, 3, low=0.95, high=1.05)).round(2)
    heights[1] *= (0.7, 0.8, 1)
    heights[2] *= 0.75
    heights[4] = np.nan
    yield case(
        "height_ratios/with-a-gap",
        "spec",
        "MORPH-RATIOS",
        "A neighbour taken from beyond an absent vertebra.",
        {"heights": heights},
    )
    for name, levels in (("two-fractures", slice(None)), ("alone", slice(1, 2))):
        yield case(
            f"height_losses/{name}",
            "spec",
            "MORPH-EXPECTED MORPH-SOUND MORPH-LOSS",
            "Fractured vertebrae counted as sound, or distances that skip an absent vertebra.",
            {"heights": heights[levels], "normal_heights": normal[levels]},
        )
    yield case(
        "pattern_strengths/any",
        "spec",
        "MORPH-PATTERNS",
        "Negative losses taken as 0.",
        {"losses": [0.21, -0.04, 0.09]},
    )

    layout, points = spine_layout("T12", "L1", "L2", "L3"), spines(4, 12, 4, roughness=0.2)
    points[0, 6, 1] += 1.5
    points[1, 13, 1] += 2.9
    points[2, :6] = np.nan
    learnt = case(
        "normal_ratios/unlabelled-fracture",
        "spec",
        "MORPH-UNFRACTURED MORPH-NORMAL MORPH-SPREAD",
        "A fracture that has no label counted as normal.",
        {"layout": layout, "points": points, "unfractured": wholes(5, 12, 4, high=11) > 0},
    )
    yield learnt
    for name, row in (("slight-wedge", 0), ("biconcave", 1), ("absent-vertebra", 2)):
        yield case(
            f"grade_vertebrae/{name}",
            "default",
            "MORPH-GRADE MORPH-KIND",
            "A slight wedge that is graded, or a deep biconcavity that is not.",
            {"layout": layout, "points": points[row], "normal": learnt.output["normal"]},
        )
    yield from _rule_recipes()
    yield from _beside_the_limits()


def _at_real_size() -> Iterator[Case]:
    names = [*(f"T{number}" for number in range(4, 13)), "L1", "L2", "L3", "L4"]
    layout, many = spine_layout(*names), "A limit on the number of images, or a median from a histogram."
    cohort = total(spines(1, 1, 13, roughness=0.2), many_reals(2, 600, 78, 2, low=-0.6, high=0.6))
    unfractured = made("runs", values=[[True] * 13, [False, True] * 6 + [False]], lengths=[9, 1], times=60)
    learning = {"layout": layout, "points": cohort, "unfractured": unfractured}
    yield real_size("normal_ratios", "spec", "MORPH-NORMAL MORPH-SPREAD MORPH-UNFRACTURED", many, learning)
    yield real_size("ratio_deviations", "spec", "MORPH-DEVIATION MORPH-PREDICTED", many, learning)
    dense = {"layout": layout_of(SPINE), "points": one_outline(3, SPINE, width=47)}
    yield real_size(
        "vertebra_heights", "spec", "MORPH-ENDPLATE MORPH-HEIGHTS", "A point's index in 8 bits.", dense
    )

    points = spines(4, 1, 13, roughness=0.2)[0]
    points[[0, 1, 54, 55, 56, 73], 1] += (2.3, 1.2, 2.6, 2.7, 2.5, 3.1)  # at both ends, and in the middle
    normal, whole = (
        result_of("normal_ratios", **value_of(learning)).round(4),
        "A limit on the number of levels",
    )
    heights = {"heights": result_of("vertebra_heights", layout=layout, points=points).round(3)}
    yield real_size(
        "height_losses",
        "spec",
        "MORPH-EXPECTED MORPH-SOUND",
        f"{whole}, or on how far neighbours count.",
        heights | {"normal_heights": normal[:, :3]},
    )
    graded = {"layout": layout, "points": points, "normal": normal, "flagged": ["T11"]}
    graded["deviations"] = result_of("ratio_deviations", **value_of(learning)).round(4)
    for rule in ("default", "mccloskey"):
        yield real_size(
            f"grade_by_rule/{rule}",
            _tier_of(rule),
            f"MORPH-{'GRADE' if rule == 'default' else rule.upper()} MORPH-FLAGGED",
            f"{whole}, or another rule at the spine's ends.",
            graded | {"rule": rule},
            needs_double=rule == "mccloskey",
        )


def _tier_of(rule: str) -> str:
    return "default" if rule == "default" else "spec"


def _rule_recipes() -> Iterator[Case]:
    layout, points = spine_layout("T12", "L1", "L2", "L3"), spines(6, 54, 4, roughness=0.3).round(1)
    unfractured = np.ones((54, 4), bool)
    unfractured[:10, 2] = False
    learning = {"layout": layout, "points": points, "unfractured": unfractured}
    deviations = case(
        "ratio_deviations/one-level-with-few",
        "spec",
        "MORPH-DEVIATION MORPH-SHORTFALL MORPH-PREDICTED",
        "A level's own deviation taken from fewer than 50 vertebrae.",
        learning,
    )
    yield deviations
    fractured = points[0].copy()
    fractured[[6, 7], 1] += (2.4, 1.3)
    fractured[[18, 19, 20], 1] += 2.6
    given = {
        "layout": layout,
        "points": fractured,
        "normal": result_of("normal_ratios", **learning).round(4),
        "deviations": np.round(deviations.output["deviations"], 4),
        "flagged": ["T12"],
    }
    for rule in ("default", "genant", "eastell", "mccloskey"):
        yield case(
            f"grade_by_rule/{rule}-with-a-flag",
            _tier_of(rule),
            f"MORPH-FLAGGED MORPH-{'GRADE' if rule == 'default' else rule.upper()}",
            "A flagged vertebra used as a neighbour.",
            given | {"rule": rule},
        )
    corners = Layout([Vertebra(v.name, v.outline, v.upper[::2], v.lower[::2]) for v in layout.vertebrae])
    yield case(
        "grade_by_rule/no-middle-height",
        "default",
        "MORPH-COLLAPSE MORPH-LIMIT",
        "A missing middle height left out of the index, or a limit lowered without one.",
        given | {"layout": corners, "flagged": [], "rule": "default"},
    )


def _beside_the_limits() -> Iterator[Case]:
    """Each limit of a rule, with a vertebra just on either side of it and whole ones between."""
    crushes = [(height,) * 3 for height in (0.86, 0.84, 0.825, 0.81)]
    for name, rules, heights, spreads, changes in (
        ("hollows", "BORDERLINE", [(1, 0.86, 1), (1, 0.84, 1), (1, 0.83, 0.94), (1, 0.83, 0.955)], 0.03, {}),
        ("hollows-in-wide-spreads", "BORDERLINE", [(1, 0.825, 1), (1, 0.81, 1)], (0.02, 0.06, 0.04), {}),
        ("crushes", "BORDERLINE", crushes[:2], 0.03, {"has_middle": False}),
        ("crushes-in-wide-spreads", "BORDERLINE", crushes[2:], (0.02, 0.04, 0.06), {"has_middle": False}),
        ("wedges", "GRADE", [(1 - loss, 1 - loss / 2, 1) for loss in (0.168, 0.178, 0.228)], 0.03, {}),
        ("wedges-by-a-hollow", "LIMIT", [(1, 0.73, 1), (0.885, 0.94, 1), (0.87, 0.935, 1)], 0.03, {}),
        ("wedges-by-a-wedge", "LIMIT", [(0.758, 0.879, 1), (0.87, 0.935, 1)], 0.03, {}),
        (
            "eastells",
            "EASTELL",
            [(1 - z / 20, 1, 1) for z in (2.9, 3.1, 3.9, 4.1)],
            0.03,
            {"rule": "eastell"},
        ),
        ("mccloskeys", "MCCLOSKEY", [(1, 1 - z / 20, 1) for z in (2.9, 3.1)], 0.03, {"rule": "mccloskey"}),
    ):
        column = np.ones((3 * len(heights) + 1, 3))
        column[1::3] = heights
        yield _graded(f"{name}-at-the-limits", rules, column, spreads, **changes)
    for name, height in (("just-squat", 0.64), ("not-quite-squat", 0.66)):
        yield _graded(name, "UNASSESSED", np.full((1, 3), height / 0.8), 0.03)
    yield _graded("squat-wedge", "UNASSESSED", np.array([[0.55, 0.65, 0.75]]), 0.03)
    yield _graded(
        "beside-an-absent-flag", "UNASSESSED", np.array([[1] * 3, [np.nan] * 3]), 0.03, flagged=["V1"]
    )


def _graded(
    name: str,
    rules: str,
    heights: Floats,
    spreads: Any,
    has_middle: bool = True,
    rule: str = "default",
    flagged: Any = (),
) -> Case:
    """Of upright bodies that are 25 deep, with these shares of the height 20."""
    count = len(heights)
    layout = spine_layout(*(f"V{number}" for number in range(count)))
    if not has_middle:
        layout = Layout([Vertebra(v.name, v.outline, v.upper[::2], v.lower[::2]) for v in layout.vertebrae])
    y = 30 * np.arange(count)[:, None] + 10 * np.hstack([-heights, heights[:, ::-1]])
    points = np.column_stack([np.tile([0, 12.5, 25, 25, 12.5, 0], count), y.ravel()]).round(3)
    points[np.isnan(y.ravel())] = np.nan
    normal = np.hstack([np.ones((count, 3)), np.broadcast_to(spreads, (count, 3))])
    inputs = {"layout": layout, "points": points, "normal": normal, "deviations": np.full((count, 7), 0.05)}
    catches = "A limit that is a little too high or too low."
    return case(
        f"grade_by_rule/{name}",
        _tier_of(rule),
        f"MORPH-{rules}",
        catches,
        inputs | {"flagged": flagged, "rule": rule},
        needs_double=rule != "default",
    )


def _mean(values, weights=1.0):
    """The weighted mean along the last axis of the values that are not NaN."""
    return np.nansum(weights * values, axis=-1) / np.sum(weights * ~np.isnan(values), axis=-1)


def _quantile(values, share):
    """Along the last axis, of the values that are not NaN."""
    return np.apply_along_axis(
        lambda row: np.nan if np.isnan(row).all() else np.nanquantile(row, share), -1, values
    )


def _losses(heights, normal_heights, fall_off=0.5, passes=2, unknown_is_sound=False, farthest=np.inf):
    """MORPH-SOUND, MORPH-EXPECTED and MORPH-LOSS, for one image."""
    relative, levels = heights / normal_heights, np.arange(len(heights))
    apart = np.abs(levels[:, None] - levels)
    weights = np.where((apart > 0) & (apart <= farthest), fall_off ** (apart - 1.0), 0)
    lowest, sizes, posterior = np.fmin.reduce(relative, axis=1), _mean(relative), relative[:, 2]
    sound = lowest > 0.85 * _quantile(sizes, 0.75)
    for _ in range(passes):
        sound_sizes = np.where(sound, sizes, np.nan)
        own = np.where(posterior < 0.85 * _mean(sound_sizes, weights), np.nan, posterior)
        expected = _mean(np.where(apart > 0, sound_sizes, own), np.where(apart > 0, weights, 0.5))
        sound = ~(lowest <= 0.85 * expected) if unknown_is_sound else lowest > 0.85 * expected
    return 1 - relative / np.where(expected > 0, expected, np.nan)[:, None]


@mutant("height_losses", "MORPH-EXPECTED", "Far vertebrae weigh as much as adjacent ones.")
def equal_weights(heights, normal_heights):
    return {"losses": _losses(heights, normal_heights, fall_off=1)}


@mutant("height_losses", "MORPH-EXPECTED", "Soundness and expected sizes are worked out once, not twice.")
def one_pass(heights, normal_heights):
    return {"losses": _losses(heights, normal_heights, passes=1)}


@mutant(
    "height_losses", "MORPH-EXPECTED", "Soundness and expected sizes are worked out three times, not twice."
)
def three_passes(heights, normal_heights):
    return {"losses": _losses(heights, normal_heights, passes=3)}


@mutant("height_losses", "MORPH-SOUND", "A vertebra whose expected size is unknown counts as sound.")
def unknown_is_sound(heights, normal_heights):
    return {"losses": _losses(heights, normal_heights, unknown_is_sound=True)}


@mutant("height_ratios", "MORPH-RATIOS", "An Hp of zero counts in the mean of the adjacent vertebrae.")
def zero_neighbour_counted(ours, heights):
    ratios, posterior = ours()["ratios"], np.pad(heights[:, 2], 1, constant_values=np.nan)
    ratios[:, 2] = heights[:, 2] / _mean(np.column_stack([posterior[:-2], posterior[2:]]))
    return {"ratios": ratios}


@mutant("grade_loss", "MORPH-GRADE", "A loss on a boundary takes the lower grade.")
def boundary_goes_down(ours, loss):
    return ours(loss=loss - 1e-6) if loss in (0.2, 0.25, 0.4) else ours()


@mutant("grade_by_rule", "MORPH-FLAGGED", "Flagged vertebrae serve as neighbours.")
def flags_ignored(ours):
    return ours(flagged=[])


@mutant("grade_by_rule", "MORPH-LIMIT", "The limit is not raised to twice the wedge spread.")
def spread_ignored(ours, normal):
    return ours(normal=normal * (1, 1, 1, 0, 0, 0))


@mutant("grade_by_rule", "MORPH-SHORTFALL", "Every level takes the mean deviation of all levels.")
def one_deviation_for_all_levels(ours, deviations):
    return ours(deviations=np.broadcast_to(deviations.mean(axis=0), deviations.shape))


def _typical(heights):
    """MORPH-NORMAL: the median polish of (N, vertebrae, 3) heights."""
    flat, scales = heights.reshape(len(heights), -1), 1
    for _ in range(3):
        typical = _quantile(flat.T / scales, 0.5)
        scales = _quantile(flat / typical, 0.5)
    return (typical / _mean(typical)).reshape(-1, 3)


def _normal(layout, points, unfractured, marks_accumulate=False, marked_dropped_late=False):
    heights = np.array([result_of("vertebra_heights", layout=layout, points=each) for each in points])
    whole = heights = np.where(unfractured[..., None] & (heights != 0), heights, np.nan)
    for _ in range(2):
        typical = _typical(whole)
        marked = np.array([(_losses(each, typical) >= 0.2).any(axis=1) for each in heights])
        whole = np.where(marked[..., None], np.nan, whole if marks_accumulate else heights)
    typical = _typical(whole)
    losses = np.array([_losses(each, typical) for each in (heights if marked_dropped_late else whole)])
    strengths = result_of("pattern_strengths", losses=np.where(np.isnan(whole), np.nan, losses))
    spreads = 1.4826 * _quantile(np.abs(strengths).reshape(-1, 3).T, 0.5)
    return {"normal": np.column_stack([typical, np.broadcast_to(spreads, typical.shape)])}


@mutant("normal_ratios", "MORPH-UNFRACTURED", "Vertebrae that are labelled as fractured count as normal.")
def labels_ignored(ours, unfractured):
    return ours(unfractured=np.ones_like(unfractured))


@mutant("normal_ratios", "MORPH-UNFRACTURED", "A vertebra that was marked the first time stays marked.")
def marks_accumulate(layout, points, unfractured):
    return _normal(layout, points, unfractured, marks_accumulate=True)


@mutant(
    "normal_ratios", "MORPH-SPREAD", "Marked vertebrae are dropped after the losses are found, not before."
)
def marked_dropped_late(layout, points, unfractured):
    return _normal(layout, points, unfractured, marked_dropped_late=True)


@mutant("normal_ratios", "MORPH-NORMAL", "Only the first 512 images are used.", real_size=True)
def first_512_images(ours, points, unfractured):
    return ours(points=points[:512], unfractured=unfractured[:512])


@mutant(
    "height_losses", "MORPH-EXPECTED", "Vertebrae more than five levels away are left out.", real_size=True
)
def five_levels_only(heights, normal_heights):
    return {"losses": _losses(heights, normal_heights, farthest=5)}


@mutant("vertebra_heights", "MORPH-HEIGHTS", "A point's index is held in 8 bits.", real_size=True)
def index_in_8_bits(ours, points):
    return ours(points=np.resize(points[:256], points.shape))
