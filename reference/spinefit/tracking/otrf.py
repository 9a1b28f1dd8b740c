"""Over-time random forest voting (Ioannidis and Nait-Charif, Eq. 7 to 9) on one shape for all frames."""

from collections.abc import Sequence

import numpy as np

from spinefit import random
from spinefit.arrays import Complexes, Floats, Ints
from spinefit.forest.growing import grow_forest
from spinefit.forest.trees import TreeSettings, find_leaves
from spinefit.tracking import profiles
from spinefit.tracking.models import OutlinedWindow, build_vertebra_model, limit_outlines
from spinefit.tracking.outlines import outward_normals, place, radius_of
from spinefit.tracking.profiles import STEPS_PER_RADIUS, best_displacements, sample_derivatives
from spinefit.tracking.track import VoteTally
from spinefit.tracking.windows import Window

RANGES = 7  # of frames; the same for any clip, so that the votes grow only linearly with its length
REACH = 5  # how many steps a landmark may move in one iteration
MOST_ITERATIONS = 8
NO_MOVE_BONUS = 10.0  # taken off the cost of staying, so that only an implausible edge moves
COST_RESOLUTION = 16  # trees test whole numbers, so costs are multiplied by this and rounded
HIGHEST_COST = 255  # a cost counts as no more than this above its frame's least
# Trees grow until their leaves are pure, because the mean of two edges' displacements lies on neither.
TREES = TreeSettings(n_feat=4, n_min=1, max_depth=12)


def frame_ranges(count: int) -> list[range]:
    """TRACK-RANGES: up to `RANGES` stretches of frames, each overlapping half of the next."""
    parts = min(RANGES + 1, count)
    bounds = [part * count // parts for part in range(parts + 1)]
    return [range(bounds[part], bounds[min(part + 2, parts)]) for part in range(max(parts - 1, 1))]


def count_votes(costs: Floats, key: random.Keys) -> Ints:
    """Eq. 7 and 8 (TRACK-TREES): grow a tree a landmark and frame range, and let each vote on every frame.

    costs: (frames, n, 2 reach + 1). A tree learns a frame's best displacement from its costs
    (TRACK-STAYING, TRACK-TREE-DATA). Returns each displacement's votes, (n, 2 reach + 1) (TRACK-BALLOT).
    """
    count, n, width = costs.shape
    costs = costs - NO_MOVE_BONUS * (np.arange(width) == width // 2)
    excess = np.minimum(costs - costs.min(axis=-1, keepdims=True), HIGHEST_COST)
    features = np.floor(COST_RESOLUTION * excess + 0.5).astype(np.int16).reshape(count * n, width)
    targets = np.column_stack([best_displacements(costs).ravel(), np.zeros(count * n, int)])
    rows, ranges = np.arange(count * n).reshape(count, n).T, frame_ranges(count)
    samples = [rows[landmark, span.start : span.stop] for landmark in range(n) for span in ranges]
    landmarks, trees = np.arange(n)[:, None], np.arange(len(samples)).reshape(n, -1)
    keys = random.derive(key, landmarks, np.arange(len(ranges)))
    forest = grow_forest(features, targets, samples, keys.ravel(), TREES)
    predicted = forest.mean[find_leaves(forest, features, trees[:, :, None], rows[:, None, :]), 0]
    cells = landmarks[..., None] * width + np.floor(predicted + 0.5).astype(np.intp) + width // 2
    return np.bincount(cells.ravel(), minlength=n * width).reshape(n, width)


def most_voted(votes: Ints) -> Ints:
    """Eq. 9 (TRACK-MOST-VOTED): each landmark's most voted displacement. Ties go by TRACK-TIES."""
    return best_displacements(-votes.astype(float))


def vote_on_shape(
    windows: Sequence[Window],
    poses: Floats,
    shape: Complexes,
    drawn: Sequence[OutlinedWindow],
    others: Sequence[OutlinedWindow],
    key: random.Keys,
    scales: Floats | None = None,
) -> tuple[Complexes, tuple[VoteTally, ...]]:
    """TRACK-OTRF: move each landmark of a vertebra's shape as all frames vote, until none is moved.

    poses, scales: where each frame has the shape, and how large. drawn, others: as for `fit_asm`.
    The clip's own profiles come from the drawn shape in every frame, so they are free of one frame's noise.
    """
    model = build_vertebra_model(shape, np.array([example.outline for example in (*drawn, *others)]))
    step = radius_of(shape) / STEPS_PER_RADIUS
    derivatives = sample_derivatives(windows, place(poses, shape, scales), step, REACH)
    elsewhere = [example.derivatives(STEPS_PER_RADIUS) for example in others]
    edges = profiles.build_profile_model(derivatives[..., REACH:-REACH], len(drawn), elsewhere)
    tallies = []
    for iteration in range(MOST_ITERATIONS):
        votes = count_votes(profiles.mahalanobis_costs(edges, derivatives), random.derive(key, iteration))
        moves, strides = most_voted(votes), step * outward_normals(shape)
        places = shape[:, None] + strides[:, None] * np.arange(-REACH, REACH + 1)
        tallies.append(VoteTally(places, votes, moves + REACH))
        if not moves.any():
            break
        shape = limit_outlines(model, shape + moves * strides)
        derivatives = sample_derivatives(windows, place(poses, shape, scales), step, REACH)
    return shape, tuple(tallies)
