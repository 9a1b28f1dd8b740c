"""Following the vertebrae through a clip."""

from collections.abc import Iterator

import numpy as np

from spinefit.conformance.cases import Case
from spinefit.conformance.operation import encode
from spinefit.geometry.similarity import Similarity
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from tools.golden.mutant import mutant
from tools.golden.recipe import answered, case, made, many_reals, many_wholes, real_size, reals, total
from tools.golden.sample_real_size import layout_of, wrapped
from tools.golden.sample_tracks import large_body_recipe


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    yield case(
        "chain_shifts/four-vertebrae",
        "spec",
        "TRACK-CHAIN",
        "Each vertebra's own best shift, or x and y swapped.",
        {"correlations": reals(50, 4, 5, 5, low=0, high=0.5, decimals=5)},
    )
    phantom = make_fluoroscopy(3, 6, ("L3", "L4"), spacing_mm=2)
    inputs = {
        "frames": phantom.frames,
        "layout": phantom.layout.vertebrae,
        "annotated": 2,
        "points": phantom.points[2].round(3),
        "method": "otrf",
    }
    yield case(
        "track_clip/phantom",
        "spec",
        "TRACK-ACCURACY TRACK-SOLID TRACK-ORDER TRACK-POSE",
        "A tracker that does not follow the vertebrae, backwards or forwards.",
        inputs,
        output={"points": phantom.points.round(3)},
        max_mean_error=0.25,
    )


def _at_real_size() -> Iterator[Case]:
    frames = np.arange(400)
    dips = (frames < 3) | (frames > 395) | (frames % 61 < frames // 61) | (abs(frames - 300) < 9)
    correlations = np.where(dips, 0.4, 0.8) + reals(1, 400, decimals=4) / 20 - 0.2 * (frames == 305)
    ends = "Another rule at the ends of the clip, or a limit on the number of frames."
    yield real_size("lost_frames", "spec", "TRACK-LOST", ends, {"correlations": correlations.round(4)})
    yield real_size(
        "lost_edges",
        "spec",
        "TRACK-LOST-EDGES",
        ends,
        {"lost": np.isin(frames, (1, 305, 399)), "correlations": correlations.round(4)},
    )
    yield real_size(
        "tracking_order",
        "spec",
        "TRACK-ORDER",
        "A frame's index in 8 bits.",
        {"count": 600, "annotated": [40, 290, 291, 555]},
    )
    yield real_size(
        "chain_shifts",
        "spec",
        "TRACK-CHAIN",
        "A shift's index in 8 bits, or a limit on the number of vertebrae.",
        {"correlations": many_reals(2, 12, 19, 19, low=0, high=0.9, decimals=5)},
    )
    drift = total(
        np.linspace(0, 1, 400).round(3)[:, None] * [0.03, 0.001],
        many_reals(3, 400, 2, low=-0.002, high=0.002, decimals=5),
    )
    yield real_size(
        "clear_scale",
        "spec",
        "TRACK-SCALE-CLEAR",
        ends,
        {"parts": drift, "information": many_wholes(4, 400, 2, low=10**5, high=10**6)},
    )
    yield _bending_clip()


def _bending_clip() -> Case:
    """Two vertebrae that bend and return over 75 frames, drawn on one in the middle."""
    sizes, bend = [40, 40], np.sin(np.arange(75) / 14).round(3)
    body = large_body_recipe(width=36)
    outlines = []
    for angle in bend:
        lower = Similarity(np.exp(0.1j * angle), 48 + 9 * angle + 78j)
        upper = lower @ Similarity(shift=-18j) @ Similarity(np.exp(0.12j * angle)) @ Similarity(shift=-18j)
        poses = [Similarity(np.round(each.factor, 6), np.round(each.shift, 3)) for each in (upper, lower)]
        outlines.append(
            made("joined", parts=[answered("apply_pose", "points", pose=pose, points=body) for pose in poses])
        )
    frames = [
        made("painted", seed=2 * k, shape=(116, 100), points=each, sizes=sizes, high=255, clutter=0.15)
        for k, each in enumerate(outlines)
    ]
    inputs = {
        "frames": frames,
        "layout": layout_of(sizes).vertebrae,
        "annotated": 30,
        "points": outlines[30],
        "method": "otrf",
    }
    catches = "Poses that drift over a long clip, or a smoother that lags at its ends."
    return real_size(
        "track_clip",
        "spec",
        "TRACK-ACCURACY TRACK-SOLID",
        catches,
        inputs,
        output=encode({"points": outlines}),
        max_mean_error=0.25,
    )


@mutant("tracking_order", "TRACK-ORDER", "A frame midway between two annotations goes with the later.")
def later_at_a_tie(ours, count, annotated):
    backwards = ours(annotated=sorted(count - 1 - frame for frame in annotated))["starts"]
    return {"starts": count - 1 - backwards[::-1]}


@mutant("chain_shifts", "TRACK-CHAIN", "Each vertebra takes its own best shift.")
def no_chain(ours, correlations):
    return {"shifts": [ours(correlations=[own])["shifts"][0] for own in correlations]}


@mutant("lost_frames", "TRACK-LOST", "One doubtful frame alone counts as lost.")
def any_doubt(correlations):
    return {"lost": correlations < max(0.25, 0.6 * np.quantile(correlations, 0.9))}


@mutant("lost_edges", "TRACK-LOST-EDGES", "Every doubtful frame is lost, whether or not it joins a lost one.")
def all_doubtful(lost, correlations):
    return {"lost": lost | (correlations < 0.6 * np.quantile(correlations, 0.9))}


@mutant("clear_scale", "TRACK-SCALE-CLEAR", "A change counts whatever its standard error.")
def always_sure(ours, information):
    return ours(information=1e6 * information)


def _lost(correlations, beyond):
    """TRACK-LOST, where `beyond` is a mode of np.pad."""
    usual = np.quantile(correlations, 0.9)
    doubtful = correlations < 0.6 * usual
    nearby = np.convolve(np.pad(doubtful, 3, beyond), np.ones(7), "valid")
    return {"lost": (correlations < max(0.25, 0.4 * usual)) | (doubtful & (nearby >= 4))}


@mutant(
    "lost_frames",
    "TRACK-LOST",
    "The clip is extended past its ends, by reflection or by its end frames.",
    real_size=True,
)
def extended_at_the_ends(correlations):
    return _lost(correlations, "edge")


@mutant("chain_shifts", "TRACK-CHAIN-TIES", "Of tied shifts, the last in reading order wins.")
def last_of_ties(ours, correlations):
    return {"shifts": -ours(correlations=correlations[:, ::-1, ::-1])["shifts"]}


@mutant("chain_shifts", "TRACK-CHAIN-TIES", "Ties are settled from the top vertebra down.")
def ties_from_the_top(ours, correlations):
    return {"shifts": ours(correlations=correlations[::-1])["shifts"][::-1]}


@mutant("tracking_order", "TRACK-ORDER", "A frame's index is held in 8 bits.", real_size=True)
def index_in_8_bits(ours):
    return {"starts": wrapped(ours()["starts"], 8, signed=False)}
