"""Cases that differ from a stored one in a few inputs, so that no input or branch goes untested.

When a variant fails and its base passes, the fault lies in how those inputs are used.
"""

import base64
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinefit.conformance.cases import Case, read_cases
from spinefit.conformance.operation import encode
from spinefit.layout import Layout, Vertebra
from tools.golden.inputs import changed
from tools.golden.recipe import case, reals, wholes
from tools.golden.sample_data import BODY, spines, texture
from tools.golden.sample_surfaces import bending_track


@dataclass(frozen=True)
class Variant:
    base: str  # a case's id
    name: str
    catches: str
    changes: dict[str, Any]  # by the end of a part's name, or +NAME for a whole input: a value or a function
    rules: str = ""  # if not the base's
    tier: str = ""  # if not the base's, or `spec` for a case of the paper

    def change(self, name: str, value: Any) -> Any:
        new = next((new for end, new in self.changes.items() if f".{name}".endswith(f".{end}")), value)
        return encode(new(_as_array(value)) if callable(new) else new)

    def as_case(self) -> Case:
        op, name = self.base.split("/")
        (base,) = (each for each in read_cases(op) if each.name == name)
        added = {name[1:]: value for name, value in self.changes.items() if name.startswith("+")}
        tier = self.tier or base.tier.replace("paper", "spec")
        inputs = changed(base.input, self.change) | added
        marks = {"on_boundary": base.on_boundary, "needs_double": base.needs_double}
        return case(
            f"{op}/{self.name}", tier, self.rules or " ".join(base.rules), self.catches, inputs, **marks
        )


def _as_array(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return np.array(value, float) if np.array(value).dtype == object else np.array(value)


def put(index: Any, value: Any) -> Any:
    """A change of some entries of an array."""

    def change(array: Any) -> Any:
        array = array.astype(np.result_type(array, np.asarray(value)))
        array[index] = value
        return array

    return change


def without_header(file: str) -> str:
    content = base64.b64decode(file)[:-8].replace(b"header.npy", b"footer.npy")
    return base64.b64encode(content + b"%08x" % zlib.crc32(content)).decode()


def fixed(base: str, name: str, tier: str = "", **changes: Any) -> Variant:
    """A variant for settings that have one value in all other cases."""
    names = ", ".join(changes)
    return Variant(base, name, f"A fixed value in place of one of these inputs: {names}.", changes, tier=tier)


def variants_of(ops: list[str]) -> Iterator[Case]:
    return (variant.as_case() for variant in VARIANTS if variant.base.partition("/")[0] in ops)


TREES = {"max_depth": 3, "epsilon": 30.0}
VIEWS = {"scale_jitter": 0.12, "angle_jitter": 0.03}
FIVE = Layout([Vertebra("L1", range(5), (0, 2), (4, 3))])
EIGHT = Layout([Vertebra("L1", range(8), (0, 1, 3), (7, 6, 4))])
RAMP = np.arange(36)[:, None] + 3 * np.arange(36)
THREE = bending_track(("L2", "L3", "L4"), frames=3, a_side=2, jitter=0.6)
MATCHING = {"r_t": 0.65, "k_r": 0.2}

RFRV_CLM = [
    Variant(
        "principal_modes/two-modes",
        "noise-of-a-large-mean",
        "A threshold of noise that does not grow with the mean.",
        {"mean": lambda mean: mean * 4e8},
        "SHAPE-NOISE",
    ),
    Variant(
        "square_means/large",
        "large-squares",
        "Another rule for wide squares, as when they are summed from an integral image of a part.",
        {"image": texture(3, 26, 30), "points": reals(4, 8, 2, low=8, high=19), "side": 9.3},
    ),
    Variant(
        "even_contrast/clipped", "clipped-at-black", "Values under 0.", {"levels": lambda old: 4095 - old}
    ),
    fixed("make_frame/tiled", "wide-contrast-window", contrast_radius=9),
    fixed("plan_views/tiled", "other-settings", contrast_radius=30, stage_number=0, level=1, seed="8"),
    fixed("locate_points/whole", "far-training-patches", d_max=3),
    fixed("best_split/40-samples-leaves-of-1", "large-epsilon", epsilon=5000.0),
    fixed("best_split/two-lines", "epsilon-hides-the-lines", epsilon=1000.0),
    fixed("train_forest/for-gaussian-votes", "shallow-with-large-epsilon", **TREES),
    fixed("cast_votes/whole", "every-second-patch", step=2),
    Variant(
        "cast_votes/near-the-edge",
        "weighted",
        "Unit votes, whatever the stage says.",
        {
            "voting": "weighted",
            "forests": [[{"splits": {}, "means": {"1": [1, -1]}, "covariances": {"1": [4, 1, 2]}}]],
        },
        "VOTE-WEIGHTED VOTE-ACCUMULATOR",
    ),
    Variant(
        "find_peaks/narrow",
        "light-votes",
        "A weight under 1 taken for no vote.",
        {"maps": lambda old: old / 64},
    ),
    Variant(
        "find_peaks/narrow",
        "in-the-corners",
        "A disc that misses the first or the last row or column.",
        {"maps": wholes(1, 4, 7, 7, high=3) + 9 * np.pad(np.zeros((5, 5), int), 1, constant_values=1)}
        | {
            "corners": [[0, 0]] * 4,
            "points": [[0.3, 0.2], [5.8, 0.4], [0.1, 5.7], [5.6, 5.9]],
            "radius": 0.9,
        },
    ),
    fixed("disc_radii/first-stage", "small-last-disc", "paper", r_t=0.5, k_r=0.2),
    fixed("update_points/two-vertebrae", "short-residuals", r_t=0.6),
    fixed("match_shape/decoys", "few-rounds", **MATCHING),
    fixed("build_level/inner", "no-neighbours", neighbours=0),
    Variant(
        "relative_height/no-l2",
        "never-with-the-reference",
        "The median of no images.",
        {"points": lambda points: put(np.s_[1, 4:8], np.nan)(put(np.s_[0, 8:], np.nan)(points))},
        "SPINE-HEIGHT",
    ),
    Variant(
        "relative_height/top-level",
        "reference-absent-once",
        "A reference level that must be in every image.",
        {"points": put(np.s_[-1, 12:], np.nan)},
    ),
    Variant(
        "start_pose/clicks-on-one-spot",
        "three-clicks-on-one-spot",
        "The first or the median anchor in place of their mean.",
        {"clicks": [[90, 120]] * 3},
    ),
    Variant("summarise_repeats/five", "two", "No deviation of two values.", {"values": [0.586, 0.678]}),
    Variant(
        "case_errors/slid-along",
        "five-points",
        "Five points that are scored as four corners are.",
        {
            "+layout": FIVE,
            "truth": [BODY[[0, 1, 2, 3, 5]]],
            "points": [BODY[[0, 1, 2, 3, 5]] + reals(1, 5, 2)],
        },
        "SCORE-CORNERS SCORE-VERTEBRA",
    ),
    Variant(
        "vertebra_heights/bump",
        "endplates-of-four-points",
        "A parabola only from five points on.",
        {
            "+layout": EIGHT,
            "points": np.column_stack([[0, 7, 13, 20, 20, 13, 7, 0], [0] * 4 + [12] * 4]) + reals(1, 8, 2),
        },
    ),
    Variant(
        "ratio_deviations/one-level-with-few",
        "fifty-and-forty-nine",
        "Another count than 50.",
        {"unfractured": np.arange(54)[:, None] >= (4, 0, 5, 0)},
    ),
    fixed("start_pose/no-click", "wide-image", size=[50, 120], shift=[-0.15, 0.05]),
    fixed("summarise_errors/forty", "another-limit", limit=1.3),
    fixed("assign_folds/all-different", "another-seed", seed="11"),
    Variant(
        "fit_model/one-click",
        "unconstrained-with-a-spacing",
        "A spacing that does not reach the start, or a shape_constraint that is ignored.",
        {"spacing_mm": 2.0, "level/place": put(4, 16.0), "shape_constraint": False},
        "SPINE-START-ONE SPINE-START-NONE MATCH-FREE",
    ),
    Variant(
        "read_model/deflated",
        "no-header",
        "A file with no header that is accepted.",
        {"file": without_header},
        "MODEL-HEADER",
    ),
    fixed("train_model/bottom-level", "other-settings", neighbours=0, d_search=5, **TREES | VIEWS),
    fixed(
        "train_and_fit/two-levels",
        "other-settings",
        neighbours=2,
        variance_kept=0.7,
        voting="weighted",
        step=2,
        **TREES | VIEWS | MATCHING,
    ),
    fixed("train_and_fit/two-levels", "unconstrained", shape_constraint=False, levels=[2], n_samples=30),
]

DEFAULT = [
    Variant(
        "fuse_fits/two-levels",
        "two-neighbours",
        "One neighbour on each side, whatever the model says.",
        {"neighbours": 2, "+fits": {0: reals(1, 12, 2), 2: reals(2, 16, 2)}},
    ),
    Variant(
        "start_levels/no-click",
        "wide-image-with-a-spacing",
        "Rows and columns exchanged, or one level's unit_mm for all.",
        {"size": [70, 130], "spacing_mm": 1.7},
    ),
    Variant(
        "start_levels/all-clicked",
        "clicks-on-one-spot",
        "Usual poses that shrink to nothing.",
        {"clicks": [[21, 30], [21, 30], *[[None] * 2] * 3]},
    ),
    Variant(
        "start_levels/all-clicked",
        "one-trained-level-clicked",
        "Usual poses that are carried onto the clicks of untrained levels too.",
        {"clicks": put([1, 3], np.nan)},
    ),
    Variant(
        "start_levels/all-clicked",
        "lone-click-at-the-bottom",
        "Usual poses that are carried onto only some of the clicks.",
        {"clicks": put([2, 4], np.nan)},
    ),
    Variant(
        "grade_loss/on-a-boundary",
        "a-rounding-below",
        "24 over 30 with under 20% lost.",
        {"loss": 1 - 24 / 30, "abnormal": False},
        "MORPH-BANDS",
    ),
    Variant(
        "estimate_shapes/diagnosed",
        "diagnosed-but-not-suspect",
        "Amounts that count only while the log odds are over −2.5.",
        {"log_odds": [-2.6, -3.0, -4.0, -7.0, np.nan]},
    ),
    Variant(
        "fracture_hypotheses/severe-six-points",
        "not-severe",
        "Severe fractures whenever the setting is there, even if it is false.",
        {"severe_fractures": False},
    ),
    *(
        Variant("shrink_factor/by-the-size", name, catches, changes)
        for name, catches, changes in (
            ("at-the-limit", "An image of just 4,000,000 pixels that is not shrunk.", {"size": [2000, 2000]}),
            ("few-rows", "A factor that leaves no row.", {"size": [3, 2_000_000]}),
            ("few-columns", "A factor that leaves no column.", {"size": [2_000_000, 2]}),
            ("coarse-already", "A factor under 1.", {"spacing_mm": 2.0, "level/place": put(4, 10.0)}),
            ("by-the-spacing", "A spacing that is ignored.", {"spacing_mm": 0.5, "level/place": put(4, 9.9)}),
            ("rounded-down", "Less oversampling than 1.5.", {"spacing_mm": 0.5, "level/place": put(4, 9.6)}),
        )
    ),
    Variant(
        "vote_likelihood/sharp",
        "beyond-each-edge",
        "Places that are clipped at only some edges.",
        {
            "places": lambda old: np.resize(
                [[-2.3, 3.4], [3.6, -1.2], [40.0, 2.7], [2.2, 40.0], [0.4, 0.3]], old.shape
            )
        },
    ),
    Variant(
        "shape_prior/like-runs",
        "a-run-with-two-examples",
        "A like run with two examples that is left out.",
        {"points": put(np.s_[:-2, 18:], np.nan)},
    ),
    Variant(
        "fit_posterior/never-weighed",
        "refused",
        "Every trained level fitted when only untrained ones have clicks.",
        {"clicks": put(1, np.nan), "image": [[0]]},
        "SPINE-LEVELS POSTERIOR-FIT",
    ),
    Variant(
        "fit_posterior/never-weighed",
        "weighed-once",
        "Severe fractures, although the model says no.",
        {"fracture_prior": 0.45, "fracture_weight": 200.0},
        "POSTERIOR-FIT FRACTURE-HYPOTHESES",
    ),
    fixed("climb_shapes/wedge", "exact-clicks", click_error=0.2),
    fixed("simulate_clicks/some-given", "another-seed", seed="8", click_error=0.1),
    Variant(
        "simulate_clicks/some-given",
        "no-adjacent-pair",
        "A gap between vertebrae that are not adjacent, or the mean of no gaps.",
        {
            "points": put(np.s_[1:4, [*range(6, 12), *range(18, 24)]], np.nan),
            "clicks": lambda old: old * np.nan,
        },
    ),
    fixed("shape_prior/like-runs", "mostly-its-own", borrowed_variance=0.2, variance_kept=0.97),
    Variant(
        "shape_prior/like-runs",
        "a-run-with-one-example",
        "A like run with one example that counts in R.",
        {"points": put(np.s_[:-1, 18:], np.nan)},
    ),
    fixed("random_split/repeated-rows", "large-epsilon", epsilon=20_000),
    fixed(
        "train_random_forest/two-trees",
        "other-settings",
        n_feat=3,
        n_min=5,
        voting="unit",
        cells=[1, 3, 2],
        **TREES,
    ),
    fixed("train_random_forest/two-trees", "large-epsilon", epsilon=9.0),
    Variant(
        "fractured_image/enlarged",
        "mirrored-in-tiles",
        "A warp that is left out of tiled frames, or that ignores `mirrored` or `upper_share` in an image.",
        {"mirrored": True, "upper_share": 0.9, "biconcavity": 0.3, "tiled": True, "shape": [22, 11]}
        | {"points": [[8.3, 7.2], [17.1, 14.4]]},
        "WARP-IMAGE FRAME-TILES",
    ),
    fixed(
        "plan_fractured_views/all-views",
        "other-settings",
        d_max=5,
        w_patch=4,
        n_poses=5,
        fracture_rate=0.8,
        seed="10",
        level=0,
        stage_number=0,
        **VIEWS,
    ),
    fixed(
        "plan_fractured_views/few-samples",
        "tiled",
        d_search=5,
        w_patch=2,
        n_sites=2,
        contrast_radius=0,
        mean=9 * BODY,
    ),
    fixed(
        "plan_fractured_views/few-samples",
        "wide-contrast-window",
        n_sites=2,
        contrast_radius=60,
        mean=9 * BODY,
    ),
]

OTRF = [
    fixed("otrf_votes/noisy", "another-key", key="5"),
    Variant(
        "kalman_smooth/with-gaps",
        "first-frame-lost",
        "A start from a lost frame.",
        {"seen": put(0, False), "measured": put(0, 5000.0)},
        "TRACK-KALMAN-START",
    ),
    Variant(
        "centre_of_rotation/too-small",
        "just-enough",
        "A limit over 5°, or angles that are added.",
        {"angles_deg": [-8, -2.9]},
    ),
    Variant(
        "derivative_profiles/ramp",
        "coarse-steps",
        "An image that is not averaged over blocks first.",
        {
            "image": RAMP + 40 * (np.indices(RAMP.shape).sum(axis=0) % 2),
            "points": lambda old: old + 12.3,
            "step": 1.8,
        },
        "TRACK-SAMPLES",
    ),
    Variant(
        "smooth_robustly/steady",
        "two-frames",
        "Two frames that are refused or changed.",
        {"measured": [[1], [3]], "information": [[[1]], [[4]]]},
    ),
    *(
        Variant(
            "clear_scale/sure-and-unsure",
            name,
            "A limit that is a little off.",
            {"parts": [[0, 0], parts], "information": np.full((2, 2), 1e6)},
        )
        for name, parts in (("just-clear", [0.0072, 0.0082]), ("not-quite-clear", [0.0068, 0.0078]))
    ),
    Variant(
        "out_of_view/edges",
        "at-each-edge",
        "An image that does not end half a pixel beyond its outer centres.",
        {
            "outlines": [[place] for x in (-0.52, -0.48, 9.48, 9.52) for place in ([x, 3], [3, x])],
            "columns": 10,
        },
    ),
    Variant(
        "track_surfaces/solid",
        "three-vertebrae",
        "The median over vertebrae in place of the mean.",
        {
            "layout": THREE.layout,
            "points": THREE.points.round(3),
            "shown": np.ones((3, 3), bool),
            "spacing_mm": None,
        },
    ),
    Variant(
        "track_surfaces/solid",
        "lying-the-other-way",
        "A quarter turn the wrong way.",
        {"points": lambda old: old[..., ::-1] * (1, -1)},
        "SURFACE-UPRIGHT",
    ),
    Variant(
        "track_surfaces/solid",
        "upside-down",
        "Only quarter turns.",
        {"points": lambda old: -old},
        "SURFACE-UPRIGHT",
    ),
    fixed("out_of_view/edges", "tall-frame", rows=20, columns=19),
    Variant(
        "interframe_rmse/flagged",
        "no-pair",
        "0 for a track with no pair of frames.",
        {"flagged": [True, False] * 3},
    ),
    Variant(
        "joint_ranges/bending",
        "always-flagged",
        "A range of 0 over no frames.",
        {"flagged": put(np.s_[:, 0], True)},
    ),
    Variant(
        "laxity/late-joint",
        "first-frame-flagged",
        "An onset from a flagged frame.",
        {"flagged": put(0, True)},
    ),
    Variant(
        "laxity/late-joint",
        "flagged-in-the-stretch",
        "A flagged frame that is only left out.",
        {"flagged": put(1, True)},
    ),
    Variant(
        "laxity/late-joint",
        "flagged-after-the-stretch",
        "A late flag that withholds it.",
        {"flagged": put(5, True)},
    ),
    Variant(
        "laxity/late-joint", "two-frames", "A slope from two frames.", {"segment_deg": [0, 4, 8, 19, 20, 26]}
    ),
    Variant(
        "laxity/late-joint",
        "no-end",
        "A stretch that ends with the clip.",
        {"segment_deg": [0, 4, 8, 11, 14, 17]},
    ),
    Variant(
        "motion_sharing/three-counted",
        "first-frame-flagged",
        "Changes since a flagged frame.",
        {"flagged": put(0, True)},
    ),
    Variant(
        "motion_sharing/three-counted",
        "two-counted",
        "A variability from two frames.",
        {"flagged": put(3, True)},
    ),
    Variant(
        "motion_sharing/three-counted",
        "hardly-moving",
        "Shares of under 5°.",
        {"angles_deg": lambda old: 0.16 * old},
    ),
    Variant(
        "motion_sharing/three-counted",
        "just-moving",
        "A limit of over 5°.",
        {"angles_deg": lambda old: -0.175 * old},
    ),
    Variant(
        "laxity/late-joint",
        "extending",
        "An onset only towards flexion, or from 0°.",
        {"joint_deg": lambda old: 7 - old},
    ),
    Variant("laxity/late-joint", "at-once", "A start one frame late.", {"joint_deg": [0, 1, 3, 4, 6, 6]}),
    Variant(
        "laxity/late-joint", "no-onset", "A start before frame 0.", {"joint_deg": [0, 0.1, 0.3, 0.4, 0.2, 0]}
    ),
    fixed("krige/twelve-sites", "long-reach", reach=11.0),
    Variant(
        "prepare_template/cube",
        "inside-out",
        "Triangles that face inwards.",
        {"triangles": lambda old: old[:, ::-1]},
    ),
    Variant(
        "track_surfaces/frame-by-frame",
        "jittering-solid",
        "Frames deformed in a solid track.",
        {"solid": True},
        "SURFACE-MOTION",
    ),
    Variant(
        "track_surfaces/solid",
        "one-never-shown",
        "A mesh for a vertebra that no frame shows, or an RMSE of 0 with no pair of frames.",
        {"shown": [[True, False], [False, False], [True, False], [False, False]]},
    ),
]


def drawn(base: str, seeds: list[int], changes: Callable[[int], dict[str, Any]]) -> list[Variant]:
    """Variants with random inputs. Each seed was kept because its case caught a mutant that no other did."""
    catches = "A constant or a limit that is a little off."
    return [Variant(base, f"drawn-{seed}", catches, changes(seed)) for seed in seeds]


DRAWN = [
    *drawn(
        "normal_ratios/unlabelled-fracture", [0], lambda k: {"points": (spines(k, 12, 4, roughness=1.3) / 9)}
    ),
    *drawn(
        "build_level/inner",
        [0],
        lambda k: {"clicks": lambda old: old + 0.8 * reals(k, *old.shape[1:]) + reals(k, *old.shape)},
    ),
    *drawn(
        "lost_frames/at-the-ends",
        [1, 3],
        lambda k: {"correlations": reals(k, 60, low=0.1, high=0.6 + k / 7) + 1e-4},
    ),
    *drawn(
        "lost_edges/beside-and-apart",
        [1],
        lambda k: {"correlations": reals(k, 60, low=0.1, high=0.8), "lost": wholes(k + 99, 60, high=4) == 0},
    ),
    *drawn(
        "kalman_agility/lost-at-first",
        [5],
        lambda k: {"measured": reals(k, 6, 2).cumsum(axis=0).cumsum(axis=0), "seen": [False] + [True] * 5},
    ),
    *drawn(
        "otrf_shape/wrong-stretch",
        [0, 1],
        lambda k: {"frames": lambda old: old + wholes(k, *old.shape, high=150), "key": str(k)},
    ),
]
VARIANTS = RFRV_CLM + DEFAULT + OTRF + DRAWN
