"""OTRF's trees and their votes."""

from collections.abc import Iterator

import numpy as np

from spinefit import random
from spinefit.conformance.cases import Case
from tools.golden.mutant import mutant, result_of, run
from tools.golden.recipe import case, many_reals, many_wholes, real_size, reals, total, value_of, wholes
from tools.golden.sample_real_size import wrapped
from tools.golden.sample_tracks import (
    KEY,
    OVAL,
    example_profiles,
    finest_step,
    large_body_recipe,
    large_frame,
    oval_image,
    placed,
    posed,
)


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    yield case(
        "frame_ranges/the-papers-clip", "spec", "TRACK-RANGES", "Ranges that do not overlap.", {"count": 75}
    )
    yield case("frame_ranges/one-frame", "spec", "TRACK-RANGES", "No range at all.", {"count": 1})
    yield case(
        "otrf_votes/noisy",
        "pipeline",
        "TRACK-TREE-DATA TRACK-TREES TRACK-BALLOT TRACK-STAYING",
        "Trees that vote only in their own range, or share their samples.",
        {
            "costs": wholes(22, 20, 3, 7, high=40) + 8 * np.abs(np.arange(7) - np.array([[1], [3], [5]])),
            "key": KEY,
        },
    )
    yield case(
        "most_voted/ties",
        "spec",
        "TRACK-TIES TRACK-MOST-VOTED",
        "The first of tied displacements.",
        {"votes": [[4, 0, 1, 4, 0], [0, 3, 1, 3, 0], [2, 2, 2, 2, 2]]},
    )
    poses = np.array([[14, 13, 0], [15, 13.5, 0.1], [14.5, 14, 0.2], [13.6, 13, -0.1]])
    wrong = (OVAL * (1 + np.array([0, 0, 0.08, 0.16, 0.16, 0.08, 0, 0, 0, 0, 0, 0]))[:, None]).round(3)
    others = [
        {"image": oval_image(30 + k, pose), "points": placed(OVAL, pose)}
        for k, pose in enumerate(poses + 0.3)
    ]
    yield case(
        "otrf_shape/wrong-stretch",
        "pipeline",
        "TRACK-OTRF TRACK-SOLID TRACK-EXAMPLES",
        "Votes that are applied without the shape's limits, or only once.",
        {
            "frames": [oval_image(23 + k, pose) for k, pose in enumerate(poses)],
            "poses": poses,
            "shape": wrong,
            "others": others,
            "key": KEY,
        },
    )


def _at_real_size() -> Iterator[Case]:
    costs = total(
        many_reals(1, 75, 40, 11, low=0, high=30),
        6 * np.abs(np.arange(11) - np.arange(40)[:, None] % 11),
        0.0004,
    )
    voting = {"costs": costs, "key": KEY}
    yield real_size(
        "otrf_votes",
        "pipeline",
        "TRACK-BALLOT TRACK-TREES TRACK-TREE-DATA",
        "Votes counted in 8 bits, or a limit on a tree's depth.",
        voting,
    )
    yield real_size(
        "most_voted",
        "spec",
        "TRACK-MOST-VOTED TRACK-TIES",
        "Votes held in a narrow type.",
        {"votes": many_wholes(2, 40, 11, high=70_000)},
    )
    body = large_body_recipe(width=56)
    poses = (np.array([42, 36, 0]) + reals(3, 30, 3) * [3, 3, 0.15]).round(3)
    frames = [large_frame(10 + 2 * k, body, pose, 72, 84) for k, pose in enumerate(poses)]
    others = [
        {"image": frame, "points": placed(value_of(body), pose)}
        for frame, pose in zip(frames[24:], poses[24:], strict=True)
    ]
    wrong = value_of(body) * (1 + 0.1 * np.exp(-((np.arange(40) - 6) ** 2) / 18))[:, None]
    yield real_size(
        "otrf_shape",
        "pipeline",
        "TRACK-OTRF TRACK-SOLID",
        "A limit on the number of frames, landmarks or iterations.",
        {"frames": frames[:24], "poses": poses[:24], "shape": wrong.round(3), "others": others, "key": KEY},
    )
    yield real_size(
        "frame_ranges", "spec", "TRACK-RANGES", "A product j F that overflows 16 bits.", {"count": 20_003}
    )


@mutant("frame_ranges", "TRACK-RANGES", "Each range ends where the next starts.")
def no_overlap(count):
    parts = min(8, count)
    return {
        "ranges": [
            [part * count // parts, (part + 1) * count // parts - 1] for part in range(max(parts - 1, 1))
        ]
    }


def _votes(costs, key, ranges=None, own_landmark=True):
    """TRACK-TREE-DATA, TRACK-TREES and TRACK-BALLOT, a tree at a time."""
    count, n, width = costs.shape
    costs = costs - 10 * (np.arange(width) == width // 2)
    features = np.floor(16 * np.minimum(costs - costs.min(axis=2, keepdims=True), 255) + 0.5).astype(int)
    nearest_first = np.argsort(np.abs(np.arange(width) - width // 2), kind="stable")
    targets = nearest_first[costs[..., nearest_first].argmin(axis=2), None] * (1, 0)
    settings, votes = {"n_feat": 4, "n_min": 1, "max_depth": 12, "epsilon": 1}, np.zeros((n, width), int)
    for landmark in range(n):
        source = landmark if own_landmark else 0
        for number, (first, last) in enumerate(ranges or result_of("frame_ranges", count=count)):
            firsts = dict(
                enumerate(random.integers(random.derive(key, landmark, number), range(2**12), width).tolist())
            )
            tree = run(
                "grow_tree",
                features=features[:, source],
                targets=targets[:, source],
                rows=range(first, last + 1),
                firsts=firsts,
                settings=settings,
            )
            for leaf in result_of("walk_tree", splits=tree["splits"], features=features[:, landmark]):
                votes[landmark, int(tree["means"][leaf][0] + 0.5)] += 1
    return {"votes": votes}


@mutant("otrf_votes", "TRACK-TREES", "A landmark has one tree, of all frames.")
def one_range(costs, key):
    return _votes(costs, key, ranges=[(0, len(costs) - 1)])


@mutant("otrf_votes", "TRACK-TREES", "All landmarks' trees learn from the first landmark.")
def first_landmark(costs, key):
    return _votes(costs, key, own_landmark=False)


@mutant("otrf_votes", "TRACK-STAYING", "Nothing is taken off the cost of staying.")
def no_bonus(ours, costs):
    costs[..., costs.shape[2] // 2] += 10
    return ours(costs=costs)


@mutant("most_voted", "TRACK-MOST-VOTED", "The votes are averaged.")
def mean_vote(votes):
    width = votes.shape[1]
    return {"displacements": (votes @ range(width) / votes.sum(axis=1) + 0.5).astype(int) - width // 2}


@mutant("most_voted", "TRACK-TIES", "The most negative of tied displacements wins.")
def first_of_tied(votes):
    return {"displacements": votes.argmax(axis=1) - votes.shape[1] // 2}


@mutant("otrf_shape", "TRACK-OTRF", "The voted shape is not passed through the shape model.")
def unlimited(frames, poses, shape, others, key):
    def searches(shape):
        views = zip(frames, posed(poses, shape), strict=True)
        return np.array(
            [
                result_of("derivative_profiles", image=image, points=points, step=step, reach=5, shift=0)
                for image, points in views
            ]
        )

    step = finest_step(shape)
    model = run(
        "profile_model",
        own=searches(shape)[..., 5:-5],
        n_own=1,
        others=[example_profiles(each) for each in others],
    )
    for iteration in range(8):
        costs = [run("profile_costs", **model, search=search)["costs"] for search in searches(shape)]
        moves = result_of("most_voted", **run("otrf_votes", costs=costs, key=random.derive(key, iteration)))
        if not moves.any():
            break
        shape = shape + step * moves[:, None] * run("outline_normals", points=shape)["normals"]
    return {"shape": shape, "iterations": iteration + 1}


@mutant("otrf_votes", "TRACK-BALLOT", "Votes are counted in 8 bits.", real_size=True)
def votes_in_8_bits(ours):
    return {"votes": wrapped(ours()["votes"], 8, signed=False)}


@mutant("most_voted", "TRACK-MOST-VOTED", "Votes are held in 16 bits.", real_size=True)
def votes_in_16_bits(ours, votes):
    return ours(votes=wrapped(votes, 16, signed=False))
