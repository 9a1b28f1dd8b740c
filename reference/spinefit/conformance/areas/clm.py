"""One stage of RFRV-CLM: features, frames and samples, trees, votes, and Algorithm 1."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spinefit.arrays import Floats, Image, Ints
from spinefit.clm import algorithm1, grey_values, haar, sampling, training, views, voters, voting
from spinefit.clm import frame as frames
from spinefit.clm.frame import Frame
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters
from spinefit.conformance.operation import EXACT, SINGLE, Area, Plain
from spinefit.forest import cost, growing
from spinefit.forest.splitting import best_splits
from spinefit.forest.trees import Forest, Forests, TreeSettings, find_leaves
from spinefit.geometry.similarity import Similarity
from spinefit.random import Keys
from spinefit.shape.model import ShapeModel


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


@FEATURES.operation("ours", EXACT, rounds_reals=True)
def to_levels(image: Image) -> Plain:
    return {"levels": grey_values.quantise(image)}


@FEATURES.operation("ours", EXACT, rounds_reals=True)
def even_contrast(levels: Ints, contrast_radius: int) -> Plain:
    return {"levels": grey_values.even_contrast(levels, contrast_radius)}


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


@FRAMES.operation("Section 2", float32=SINGLE)
def perturb_pose(centre: Floats, draws: Floats, stage: Stage) -> Plain:
    return {"pose": sampling.perturbation(centre, draws, stage)}


@FRAMES.operation("ours", float32=SINGLE)
def make_frame(mean: Floats, points: Floats, stage: Stage) -> Plain:
    return {"frame": frames.make_frame(mean, points, stage)}


@FRAMES.operation("Section 2", float32=SINGLE)
def plan_views(
    mean: Floats, shapes: Floats, stage: Stage, seed: Keys, level: int, stage_number: int
) -> Plain:
    planned = views.plan_views((level, stage_number), stage, mean, shapes, np.arange(len(shapes)), int(seed))
    return {"frame": planned.frame, "poses": planned.poses, "points": planned.points}


@FRAMES.operation("ours", EXACT)
def locate_points(frame: Frame, points: Floats, stage: Stage) -> Plain:
    centres, places = frames.locate(frame, points, stage)
    return {"centres": centres, "places": places}


@FRAMES.operation("Section 2", EXACT, rounds_reals=True)
def reference_image(image: Image, pose: Similarity, points: Floats, frame: Frame, stage: Stage) -> Plain:
    return {"levels": frames.reference_image(image, pose, points, frame, stage)}


@FRAMES.operation("Section 2", EXACT)
def sample_offsets(key: Keys, stage: Stage) -> Plain:
    return {"offsets": sampling.draw_offsets(key, stage)}


@FRAMES.operation("Section 2", EXACT)
def displaced_samples(
    references: Ints, places: Ints, fractions: Floats, offsets: Ints, w_patch: int
) -> Plain:
    patches, targets = sampling.displaced_samples(references, places, fractions, offsets, w_patch)
    return {"patches": patches, "targets": targets}


FOREST = Area("forest", "rfrv-clm")


def _moments(targets: Ints) -> Floats:
    return cost.moments_of(targets, np.ones(len(targets), int))


@FOREST.operation("Eq. 3", float32=SINGLE)
def group_cost(targets: Ints, epsilon: float) -> Plain:
    moments = _moments(targets).sum(axis=1)
    return {"covariance": cost.covariance(moments, epsilon), "cost": cost.group_cost(moments, epsilon)}


@FOREST.operation("Eq. 3", float32=SINGLE)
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


@FOREST.operation("Section 2", EXACT)
def bootstrap(key: Keys, count: int) -> Plain:
    return {"rows": growing.bootstrap(key, count)}


@FOREST.operation("Section 2", EXACT)
def first_features(key: Keys, paths: Keys, n_pool: int) -> Plain:
    return {"firsts": growing.first_feature(key, paths, n_pool)}


@FOREST.operation("Eq. 3", float32=SINGLE)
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


@VOTING.operation("Section 2", EXACT)
def search_grid(d_search: int, step: int) -> Plain:
    return {"offsets": voters.search_grid(d_search, step)}


@VOTING.operation("Section 2", float32=SINGLE)
def vote_weights(covariances: Floats) -> Plain:
    return {"weights": voters.vote_weights(covariances)}


@VOTING.operation("Section 2", float32=SINGLE)
def gaussian_votes(targets: Floats, covariances: Floats, side: int) -> Plain:
    return {"map": voting.gaussian_votes(targets, covariances, side)}


@VOTING.operation("Eq. 2", float32=SINGLE)
def accumulate_votes(
    reference: Ints, places: Ints, pool: Ints, forests: list[list[Tree]], stage: Stage
) -> Plain:
    frame = Frame(np.empty((0, 2)), (reference.shape[0], reference.shape[1]), tiled=False)
    given = Voters(stage, frame, pool, to_forests(forests))
    return {"maps": voting.accumulate(given, reference[None], places[None])[0]}


@VOTING.operation("Eq. 2")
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


@MATCHING.operation("Eq. 2", float32=SINGLE)
def quality_of_fit(maps: Floats, corners: Ints, points: Floats) -> Plain:
    return {"quality": algorithm1.quality_of_fit(maps, corners, points)}


@MATCHING.operation("Algorithm 1 (1)", float32=SINGLE)
def plausible_start(model: ShapeModel, points: Floats) -> Plain:
    pose, start = algorithm1.plausible_start(model, points)
    return {"pose": pose, "start": start}


@MATCHING.operation("Algorithm 1 (e)", float32=SINGLE)
def disc_radii(d_search: int, r_t: float, k_r: float) -> Plain:
    return {"radii": algorithm1.disc_radii(d_search, r_t, k_r)}


@MATCHING.operation("Algorithm 1 (a)", float32=SINGLE)
def find_peaks(maps: Floats, corners: Ints, points: Floats, radius: float) -> Plain:
    peaks, found = algorithm1.best_in_discs(maps, corners, points, radius)
    return {"peaks": peaks, "found": found}


@MATCHING.operation("Algorithm 1 (d)", float32=SINGLE)
def update_points(model: ShapeModel, pose: Similarity, b: Floats, peaks: Floats, r_t: float) -> Plain:
    return {"points": algorithm1.update_points(model, pose, b, peaks, r_t)}


@MATCHING.operation("Algorithm 1 (2)", float32=SINGLE)
def match_shape(model: ShapeModel, maps: Floats, corners: Ints, start: Floats, stage: Stage) -> Plain:
    return vars(algorithm1.match_shape(model, maps, corners, start, stage))
