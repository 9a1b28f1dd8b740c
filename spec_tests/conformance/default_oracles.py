"""The oracles of the default method, as functions that answer its operations."""

import math
from types import SimpleNamespace

import numpy as np

from spec_tests.oracles import features, forest, frames, learning, posterior, spine
from spec_tests.oracles.geometry import apply, as_complex, as_pairs, inverse
from spinefit.conformance.registry import OPERATIONS


def record(value):
    return SimpleNamespace(**value)


def vertebrae(layout):
    return [record(vertebra) for vertebra in layout["vertebrae"]]


def points_of(pairs):
    return as_complex(np.array(pairs, float).tolist())


def known(pairs):
    return {k: complex(*pair) for k, pair in enumerate(pairs) if pair[0] is not None}


def listed(shape, count):
    return as_pairs(shape.get(k, complex(math.nan, math.nan)) for k in range(count))


def count_points(layout):
    return sum(len(vertebra.outline) for vertebra in layout)


def pose_of(pose):
    return complex(*pose["factor"]), complex(*pose["shift"])


def plain_pose(pose):
    return dict(zip(("factor", "shift"), as_pairs(pose), strict=True))


def plain_frame(frame):
    return {"mean": as_pairs(frame.mean), "shape": [frame.rows, frame.columns], "tiled": frame.tiled}


def level_of(layout, covered, shape, anchors=(), click_error=None, place=None):
    indices = [k for v in covered for k in layout[v].outline]
    rows = [shape["mean"], *np.transpose(shape["modes"]).reshape(-1, len(indices), 2).tolist()]
    mean, *modes = (dict(zip(indices, as_complex(row), strict=True)) for row in rows)
    place = place and (*pose_of(place), place["unit_mm"])
    return posterior.Level(covered, mean, modes, shape["variances"], as_complex(anchors), click_error, place)


def state(layout, levels, clicks):
    layout = vertebrae(layout)
    return layout, {int(v): level_of(layout, **level) for v, level in levels.items()}, known(clicks)


def accumulator(rows, corner=(0, 0)):
    return {
        complex(*corner) + complex(i, j): votes for j, row in enumerate(rows) for i, votes in enumerate(row)
    }


def stage_and_votes(stage, votes):
    return record(stage), {
        int(v): (pose_of(own["pose"]), list(map(accumulator, own["maps"], own["corners"])))
        for v, own in votes.items()
    }


def diagnosed(amounts):
    return {v: own for v, own in enumerate(amounts) if any(own)}


def entries(matrix):
    return [matrix[0, 0], matrix[0, 1], matrix[1, 1]]


def outline_sites(points, n_sites):
    return {"sites": as_pairs(posterior.sites(range(len(points)), n_sites, as_complex(points)))}


def fine_detail(levels, detail_radius):
    return {"levels": features.fine_detail(levels, detail_radius)}


def fuse_fits(layout, neighbours, fits):
    layout, shapes = vertebrae(layout), []
    for level, points in fits.items():
        indices = [
            k for v, own in enumerate(layout) if abs(v - int(level)) <= neighbours for k in own.outline
        ]
        shapes.append(dict(zip(indices, as_complex(points), strict=True)))
    return {"points": listed(posterior.fuse(shapes), count_points(layout))}


def click_weights(centres, clicks, click_error):
    measured = [(lambda x, v=v: x[v], click) for v, click in known(clicks).items()]
    weighted = posterior.weighted_clicks(
        SimpleNamespace(click_error=click_error), measured, as_complex(centres)
    )
    weights = {v: weight for v, (_, _, weight) in zip(known(clicks), weighted, strict=True)}
    return {"weights": [weights.get(v, 0) for v in range(len(clicks))]}


def start_levels(size, spacing_mm, **given):
    layout, levels, clicks = state(**given)
    poses = posterior.starting_poses(levels, clicks, size, spacing_mm)
    points = listed(posterior.start(layout, levels, clicks, size, spacing_mm), count_points(layout))
    return {"poses": {v: plain_pose(pose) for v, pose in poses.items()}, "points": points}


def window_moments(maps, places, width):
    found = [
        posterior.window(accumulator(own), p, width) for own, p in zip(maps, as_complex(places), strict=True)
    ]
    masses, means, covariances = zip(*found, strict=True)
    return {"masses": masses, "means": as_pairs(means), "covariances": list(map(entries, covariances))}


def vote_precision(mass, covariance, factor, stage):
    matrix = np.array(covariance)[[[0, 1], [1, 2]]]
    return {"precision": entries(posterior.precision_of(mass, matrix, complex(*factor), record(stage)))}


def fracture_modes(layout, model):
    layout = vertebrae(layout)
    level = level_of(layout, range(len(layout)), model)
    modes = [posterior.fracture_modes(layout, level, v) for v in level.covered]
    return {
        "changes": [[as_pairs(mode.values()) for mode in own] for own in modes],
        "in_place": [
            [as_pairs(posterior.in_place(layout, level, mode).values()) for mode in own] for own in modes
        ],
    }


def estimate_shapes(points, voted, amounts, log_odds, **given):
    odds = {v: own for v, own in enumerate(log_odds) if own is not None}
    fits = posterior.estimate(
        *state(**given), known(points), *stage_and_votes(**voted), diagnosed(amounts), odds
    )
    fused = listed(posterior.fuse(list(fits.values())), len(points))
    return {"fits": {v: as_pairs(fit.values()) for v, fit in fits.items()}, "points": fused}


def fracture_hypotheses(fracture_prior, has_middle, severe_fractures=False):
    amounts, priors = zip(*posterior.hypotheses(fracture_prior, has_middle, severe_fractures), strict=True)
    return {"amounts": amounts, "priors": priors}


def vote_likelihood(maps, places, stage):
    densities = [posterior.density_of(accumulator(own), record(stage)) for own in maps]
    logs, steps = zip(*map(posterior.log_and_step, densities, as_complex(places)), strict=True)
    peaks, weight = [max(own.values()) for own in densities], posterior.site_weight(densities, record(stage))
    return {"peaks": peaks, "weight": weight, "logs": logs, "steps": as_pairs(steps)}


def climb_shapes(points, stages, amounts, tried, **given):
    (layout, levels, clicks), fits, scores = state(**given), {}, {}
    stages = posterior.with_densities([stage_and_votes(**voted) for voted in stages])
    for v, level in posterior.fitted_levels(levels, clicks).items():
        climb = posterior.climber(layout, level, clicks, known(points), stages, diagnosed(amounts))
        scores[v], fits[v] = climb(diagnosed(tried))
    return {"fits": {v: as_pairs(fit.values()) for v, fit in fits.items()}, "scores": scores}


def weigh_fractures(points, stages, amounts, fracture_prior, severe_fractures=False, **given):
    (layout, levels, clicks), stages = state(**given), [stage_and_votes(**voted) for voted in stages]
    covered = {k for level in posterior.fitted_levels(levels, clicks).values() for k in level.mean}
    fused = {k: z for k, z in known(points).items() if k in covered}
    found, odds, fused = posterior.weigh(
        layout, levels, clicks, fused, stages, diagnosed(amounts), fracture_prior, severe_fractures
    )
    return {
        "log_odds": [odds.get(v) for v in range(len(layout))],
        "amounts": [found.get(v, posterior.WHOLE) for v in range(len(layout))],
        "points": listed(fused, len(points)),
    }


def shrink_image(image, factor, points):
    small, pose = posterior.shrunk(image, factor)
    return {"image": small, "points": as_pairs(apply(pose, as_complex(points)))}


def read_forests(arrays, n_trees):
    """MODEL-NODES."""
    is_split, means, covariances = (
        iter(arrays[name].tolist()) for name in ("is_split", "mean", "covariance")
    )
    splits = map(forest.Split, arrays["feature"].astype(int).tolist(), arrays["threshold"].tolist())
    for _ in arrays["n_splits"]:
        trees = [{} for _ in range(n_trees)]
        nodes = [(tree, 1) for tree in trees]
        for tree, path in nodes:
            if next(is_split):
                tree[path] = next(splits)
                nodes += [(tree, 2 * path), (tree, 2 * path + 1)]
            else:
                tree[path] = forest.Leaf(next(means), next(covariances, (1, 0, 1)))
        yield trees


def read_model(header, arrays):
    """The layout, the levels, and each stage's voters by vertebra."""
    layout, settings = vertebrae({"vertebrae": header["layout"]}), record(header["settings"])

    def under(prefix):
        own = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        return {name: np.array(array["values"], float).reshape(array["shape"]) for name, array in own.items()}

    levels = {}
    for v in header["levels"]:
        own = {name: array.tolist() for name, array in under(f"level{v}/").items()}
        *pose, unit_mm = own["place"]
        place = {"factor": pose[:2], "shift": pose[2:], "unit_mm": None if math.isnan(unit_mm) else unit_mm}
        covered = [w for w in range(len(layout)) if abs(w - v) <= settings.neighbours]
        levels[v] = level_of(layout, covered, own, own["anchors"], own["click_error"], place)
    voters = [{} for _ in settings.stages]
    for owner, number in header["voters"]:
        own, stage = under(f"voters{owner}.{number}/"), record(settings.stages[number])
        frame = frames.Frame(as_complex(own["frame_mean"].tolist()), *own["frame"].astype(int).tolist())
        trained = spine.Trained(
            stage, frame, own["pool"].astype(int).tolist(), list(read_forests(own, stage.n_trees))
        )
        voters[number] |= {v: trained for v in range(len(layout)) if learning.owner(layout, v) == owner}
    return layout, levels, voters


def shrink_factor(header, arrays, size, clicks, spacing_mm):
    _, levels, voters = read_model(header, arrays)
    return {"factor": posterior.shrink_factor(levels, voters[-1], size, known(clicks), spacing_mm)}


def fit_posterior(header, arrays, image, clicks, spacing_mm):
    layout, levels, voters = read_model(header, arrays)
    if not posterior.fitted_levels(levels, known(clicks)):
        return {"start": None, "points": None}
    factor = posterior.shrink_factor(levels, voters[-1], np.shape(image), known(clicks), spacing_mm)
    image, pose = posterior.shrunk(image, factor)
    clicks, prior = posterior.moved(inverse(pose), known(clicks)), header["settings"]["fracture_prior"]
    spacing, severe = spacing_mm and factor * spacing_mm, header["settings"].get("severe_fractures", False)
    found = posterior.search(layout, levels, voters, prior, image, clicks, spacing, severe)
    own = [k for v in posterior.fitted_levels(levels, clicks) for k in layout[v].outline]
    start, end = (posterior.moved(pose, {k: shape[k] for k in own}) for shape in found)
    (share,) = arrays.get("calibration/search_share", {"values": [1]})["values"]
    end = {k: start[k] + share * (end[k] - start[k]) for k in own}
    return {"start": listed(start, count_points(layout)), "points": listed(end, count_points(layout))}


def simulate_clicks(layout, points, clicks, click_error, seed):
    marks = (list(map(points_of, each)) for each in (points, clicks))
    return {
        "clicks": list(map(as_pairs, learning.with_clicks(vertebrae(layout), *marks, click_error, int(seed))))
    }


def shape_prior(layout, points, level, settings):
    mean, modes, variances = learning.shape_prior(
        vertebrae(layout), list(map(points_of, points)), level, record(settings)
    )
    return {"mean": as_pairs(mean), "modes": modes, "variances": variances}


def random_split(features, targets, rows, **settings):
    settings = record(settings | {"splitter": "random"})
    split = forest.best_split(features, targets, rows, range(len(features[0])), settings)
    return (split or forest.Split(None, None))._asdict()


def fracture_of(fracture):
    return record(fracture | {name: complex(*fracture[name]) for name in ("centre", "backwards")})


def draw_fracture(key, vertebra, points):
    return {"fracture": vars(learning.draw_fracture(int(key), record(vertebra), as_complex(points)))}


def warp_points(fracture, points):
    return {
        name: as_pairs(learning.warp(fracture_of(fracture), z, backwards) for z in as_complex(points))
        for name, backwards in (("warped", False), ("unwarped", True))
    }


def fractured_image(image, pose, points, frame, stage, fracture):
    view = pose_of(pose), as_complex(points), frames.Frame(None, *frame["shape"], frame["tiled"])
    return {"levels": learning.reference_image(image, *view, record(stage), fracture_of(fracture))}


def plan_fractured_views(vertebra, mean, shapes, stage, seed, level, stage_number):
    outlines, label = list(map(as_complex, shapes)), (level, stage_number)
    frame, planned = learning.plan_views(
        record(vertebra), as_complex(mean), outlines, record(stage), int(seed), label
    )
    return {
        "examples": [example for _, example, _ in planned],
        "fractured": [k for k, (_, _, fracture) in enumerate(planned) if fracture],
        "frame": plain_frame(frame),
        "poses": [plain_pose(view.pose) for view, _, _ in planned],
        "points": [as_pairs(view.points) for view, _, _ in planned],
    }


def prepared(training):
    faced = OPERATIONS["face_one_way"]({name: training[name] for name in ("layout", "images", "points")})
    given, layout, seed = record(training | faced), vertebrae(training["layout"]), int(training["seed"])
    settings = record(given.settings | {"stages": list(map(record, given.settings["stages"]))})
    annotations, none = list(map(points_of, given.points)), [[math.nan] * len(layout)] * len(given.points)
    clicks = learning.with_clicks(layout, annotations, none, settings.click_error, seed)
    return given, layout, seed, settings, annotations, clicks


def train_levels(training):
    given, layout, _, settings, annotations, clicks = prepared(training)
    bare, levels = record(vars(settings) | {"stages": []}), {}
    for v in given.levels:
        anchors = spine.train_level(given.images, annotations, clicks, layout, v, bare, 0).anchors
        variances = learning.shape_prior(layout, annotations, v, settings)[2]
        levels[v] = [
            variances,
            as_pairs(anchors),
            learning.click_error_of(layout, annotations, clicks, v, settings),
        ]
    return {"levels": levels}


def train_posterior(training):
    given, layout, seed, settings, annotations, clicks = prepared(training)
    covered = [vertebra for v in given.levels for vertebra in learning.covered_run(layout, v, settings)]
    voters = {
        f"{owner}.{number}": trained
        for owner in {learning.owner(layout, layout.index(vertebra)) for vertebra in covered}
        for number, trained in enumerate(
            learning.train_owner(given.images, annotations, layout, owner, settings, seed)
        )
    }
    return {
        "frames": {label: plain_frame(own.frame) for label, own in voters.items()},
        "pools": {label: own.pool for label, own in voters.items()},
        "n_splits": {
            label: [len(forest.as_arrays(trees)["feature"]) for trees in own.forests]
            for label, own in voters.items()
        },
        "click_errors": {
            v: learning.click_error_of(layout, annotations, clicks, v, settings) for v in given.levels
        },
    }
