"""One stage of RFRV-CLM: features, frames and samples, trees, votes, and Algorithm 1."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spinefit.arrays import Floats, Image, Ints
from spinefit.clm import algorithm1, haar, training, views, voters, voting
from spinefit.clm.frame import Frame, locate, make_frame, reference_image
from spinefit.clm.grey_values import even_contrast, quantise
from spinefit.clm.sampling import displaced_samples, draw_offsets, perturbation
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters
from spinefit.conformance.operation import DOUBLE, EXACT, Area, Plain
from spinefit.forest import cost, growing
from spinefit.forest.splitting import best_splits
from spinefit.forest.trees import Forest, Forests, TreeSettings, find_leaves
from spinefit.geometry.similarity import Similarity
from spinefit.random import Keys


@dataclass(frozen=True)
class Tree:
    """On the wire, nodes are named by path, so that no order of storage is assumed."""

    splits: dict[str, list[int]]  # feature and threshold
    means: dict[str, list[float]] = field(default_factory=dict)
    covariances: dict[str, list[float]] = field(default_factory=dict)  # empty where no vote needs them


def to_trees(forest: Forest) -> list[Tree]:
    trees = [Tree({}) for _ in range(forest.n_trees)]
    tests = zip(forest.feature.tolist(), forest.threshold.tolist(), strict=True)
    means, covariances = iter(forest.mean.tolist()), iter(forest.covariance.tolist())
    for is_split, (tree, path) in zip(forest.is_split, nodes_in_order(trees), strict=True):
        if is_split:
            tree.splits[path] = list(next(tests))
        else:
            tree.means[path] = next(means)
            if len(forest.covariance):
                tree.covariances[path] = next(covariances)
    return trees


def nodes_in_order(trees: Sequence[Tree]) -> Iterator[tuple[Tree, str]]:
    """Each node's tree and path, in the order of a `Forest`. A node may be split once it is yielded."""
    waiting = deque((tree, 1) for tree in trees)
    while waiting:
        tree, path = waiting.popleft()
        yield tree, str(path)
        if str(path) in tree.splits:
            waiting += [(tree, 2 * path), (tree, 2 * path + 1)]


def to_forest(trees: Sequence[Tree]) -> Forest:
    nodes = list(nodes_in_order(trees))
    tests = np.array([tree.splits[path] for tree, path in nodes if path in tree.splits], np.intp)
    leaves = [(tree, path) for tree, path in nodes if path not in tree.splits]
    feature, threshold = tests.reshape(-1, 2).T
    return Forest(
        np.array([path in tree.splits for tree, path in nodes]),
        feature,
        threshold,
        np.array([tree.means.get(path, (0, 0)) for tree, path in leaves], float),
        np.array([tree.covariances[path] for tree, path in leaves if tree.covariances], float).reshape(-1, 3),
    )


def to_forests(forests: Sequence[Sequence[Tree]]) -> Forests:
    return Forests.join([to_forest(trees) for trees in forests])


FEATURES = Area("features", "rfrv-clm")
FEATURES.add("to_levels(image) -> levels", quantise, "ours", EXACT, rounds_reals=True)
FEATURES.add(
    "even_contrast(levels, contrast_radius) -> levels", even_contrast, "ours", EXACT, rounds_reals=True
)


@FEATURES.operation("ours", EXACT)
def haar_kinds(cells: tuple[int, ...], w_patch: int) -> Plain:
    return {"kinds": [list(map(int, kind)) for kind in haar.haar_kinds(cells, w_patch)]}


@FEATURES.operation("ours", EXACT)
def haar_pool(key: Keys, cells: tuple[int, ...], w_patch: int, n_pool: int) -> Plain:
    return {"pool": haar.draw_pool(key, haar.haar_kinds(cells, w_patch), w_patch, n_pool)}


@FEATURES.operation("Section 2", EXACT)
def haar_features(patches: Ints, cells: tuple[int, ...], pool: Ints) -> Plain:
    return {"features": haar.patch_features(patches, haar.haar_kinds(cells, patches.shape[1]), pool)}


FRAMES = Area("frames", "rfrv-clm")
FRAMES.add("perturb_pose(centre, draws, stage) -> pose", perturbation, "Section 2")
FRAMES.add("make_frame(mean, points, stage) -> frame", make_frame, "ours")


@FRAMES.operation("Section 2")
def plan_views(
    mean: Floats, shapes: Floats, stage: Stage, seed: Keys, level: int, stage_number: int
) -> Plain:
    planned = views.plan_views((level, stage_number), stage, mean, shapes, np.arange(len(shapes)), int(seed))
    return {"frame": planned.frame, "poses": planned.poses, "points": planned.points}


FRAMES.add("locate_points(frame, points, stage) -> centres, places", locate, "ours", EXACT)
FRAMES.add(
    "reference_image(image, pose, points, frame, stage) -> levels",
    reference_image,
    "Section 2",
    EXACT,
    rounds_reals=True,
)
FRAMES.add("sample_offsets(key, stage) -> offsets", draw_offsets, "Section 2", EXACT)
FRAMES.add(
    "displaced_samples(references, places, fractions, offsets, w_patch) -> patches, targets",
    displaced_samples,
    "Section 2",
    EXACT,
)


FOREST = Area("forest", "rfrv-clm")


def _moments(targets: Ints) -> Floats:
    return cost.moments_of(targets, np.ones(len(targets), int))


@FOREST.operation("Eq. 3")
def group_cost(targets: Ints, epsilon: float) -> Plain:
    moments = _moments(targets).sum(axis=1)
    return {"covariance": cost.covariance(moments, epsilon), "cost": cost.group_cost(moments, epsilon)}


@FOREST.operation("Eq. 3")
def split_cost(left: Ints, right: Ints, epsilon: float) -> Plain:
    on_left, on_right = _moments(left).sum(axis=1), _moments(right).sum(axis=1)
    return {"cost": cost.split_cost(on_left, on_left + on_right, epsilon)}


@FOREST.operation("Eq. 3", EXACT, rounds_reals=True)
def best_split(features: Ints, targets: Ints, n_min: int, epsilon: float) -> Plain:
    settings = TreeSettings(features.shape[1], n_min, epsilon=epsilon)
    (found,), (feature,), (threshold,) = best_splits(
        features[None].astype(np.int16), _moments(targets)[:, None], settings
    )
    if not found:
        return dict.fromkeys(("feature", "threshold", "left"))
    left = np.flatnonzero(features[:, feature] < threshold)
    return {"feature": feature, "threshold": threshold, "left": left}


FOREST.add("bootstrap(key, count) -> rows", growing.bootstrap, "Section 2", EXACT)
FOREST.add("first_features(key, paths, n_pool) -> firsts", growing.first_feature, "Section 2", EXACT)


@FOREST.operation("Eq. 3")
def grow_tree(
    features: Ints, targets: Ints, rows: Ints, firsts: dict[str, int], settings: TreeSettings
) -> Plain:
    def frozen(_keys: Keys, paths: Keys, _pool: int) -> Ints:
        return np.array([firsts.get(str(path), 0) for path in paths.tolist()])

    forest = growing.grow_forest(features, targets, [rows], np.zeros(1, np.uint64), settings, frozen)
    return vars(to_trees(forest)[0])


@FOREST.operation("Section 2", EXACT)
def walk_tree(splits: dict[str, list[int]], features: Ints) -> Plain:
    trees = [Tree(splits)]
    paths = [path for _, path in nodes_in_order(trees) if path not in splits]
    return {"leaves": [paths[leaf] for leaf in find_leaves(to_forest(trees), features)[0]]}


@FOREST.operation("Section 2", 1e-6)  # covariances are stored in single precision
def train_forest(
    patches: Ints, targets: Ints, pool: Ints, stage: Stage, bootstrap_keys: Keys, split_keys: Keys
) -> Plain:
    forest = training.train_forest(patches, targets, pool, stage, bootstrap_keys, split_keys)
    return {"trees": to_trees(forest)}


VOTING = Area("voting", "rfrv-clm")
VOTING.add("search_grid(d_search, step) -> offsets", voters.search_grid, "Section 2", EXACT)
VOTING.add("vote_weights(covariances) -> weights", voters.vote_weights, "Section 2")
VOTING.add("gaussian_votes(targets, covariances, side) -> map", voting.gaussian_votes, "Section 2")


@VOTING.operation("Eq. 2")
def accumulate_votes(
    reference: Ints, places: Ints, pool: Ints, forests: list[list[Tree]], stage: Stage
) -> Plain:
    frame = Frame(np.empty((0, 2)), (reference.shape[0], reference.shape[1]), tiled=False)
    given = Voters(stage, frame, pool, to_forests(forests))
    return {"maps": voting.accumulate(given, reference[None], places[None])[0]}


@VOTING.operation("Eq. 2", DOUBLE)
def cast_votes(
    image: Image,
    pose: Similarity,
    points: Floats,
    frame: Frame,
    pool: Ints,
    forests: list[list[Tree]],
    stage: Stage,
) -> Plain:
    votes = voting.cast_votes(Voters(stage, frame, pool, to_forests(forests)), image, pose, points)
    return {"corners": votes.corners, "maps": votes.maps}


MATCHING = Area("matching", "rfrv-clm")
MATCHING.add("quality_of_fit(maps, corners, points) -> quality", algorithm1.quality_of_fit, "Eq. 2")
MATCHING.add("plausible_start(model, points) -> pose, start", algorithm1.plausible_start, "Algorithm 1 (1)")
MATCHING.add("disc_radii(d_search, r_t, k_r) -> radii", algorithm1.disc_radii, "Algorithm 1 (e)")
MATCHING.add(
    "find_peaks(maps, corners, points, radius) -> peaks, found", algorithm1.best_in_discs, "Algorithm 1 (a)"
)
MATCHING.add(
    "update_points(model, pose, b, peaks, r_t) -> points", algorithm1.update_points, "Algorithm 1 (d)"
)
MATCHING.add("match_shape(model, maps, corners, start, stage)", algorithm1.match_shape, "Algorithm 1 (2)")
