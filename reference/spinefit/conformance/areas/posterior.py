"""The default method's fit (its estimator, the weighing of fractures, fusion) and its training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, Ints, to_complex, to_points
from spinefit.clm import frame as frames
from spinefit.clm import grey_values
from spinefit.clm.frame import Frame
from spinefit.clm.stage import Stage
from spinefit.clm.voting import Votes
from spinefit.conformance.areas.clm import train_forest
from spinefit.conformance.areas.shapes import without_signs
from spinefit.conformance.areas.spine import StoredArray, Training, forests_of, stored_model, trained, unread
from spinefit.conformance.operation import DOUBLE, EXACT, SINGLE, Area, Plain
from spinefit.errors import InputError
from spinefit.forest.cost import moments_of
from spinefit.forest.splitting import random_splits
from spinefit.forest.trees import TreeSettings
from spinefit.geometry.resampling import enlargement, shrink
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout, Vertebra
from spinefit.random import Keys
from spinefit.shape.model import ShapeModel
from spinefit.spine import coverage, fitting
from spinefit.spine.examples import Examples, with_clicks
from spinefit.spine.model import LevelModel, Place, SpineModel
from spinefit.spine.posterior import estimator, fractures, steps, warps
from spinefit.spine.posterior.batches import LevelBatch, Prior, batch_levels, fuse
from spinefit.spine.posterior.search import start_poses
from spinefit.spine.posterior.shape_prior import N_FRACTURE_MODES, build_shape_prior
from spinefit.spine.posterior.vote_density import Moments, VoteDensity, as_density, local_moments
from spinefit.spine.posterior.warps import FractureWarp
from spinefit.spine.search import levels_to_fit, wanted_vertebrae
from spinefit.spine.settings import Settings

POSTERIOR = Area("posterior", "default")

Levels = dict[str, LevelModel]  # the trained ones, by position in the layout
NO_PRIOR = Prior(*np.empty((4, 0), complex))  # for the steps that only pass their prior on
NO_IMAGE, NO_POINTS = np.zeros((1, 1)), np.empty((0, 2))  # for the steps that are given their votes


@dataclass(frozen=True)
class VertebraVotes:
    pose: Similarity
    corners: Ints  # (sites, 2)
    maps: Floats  # (sites, side, side)


@dataclass(frozen=True)
class Voted:
    """A stage's settings, and its accumulators by vertebra."""

    stage: Stage
    votes: dict[str, VertebraVotes]


@POSTERIOR.operation("ours")
def outline_sites(points: Floats, n_sites: int) -> Plain:
    return {"sites": coverage.voting_sites(len(points), Stage(n_sites=n_sites)) @ points}


POSTERIOR.add("fine_detail(levels, detail_radius) -> levels", grey_values.fine_detail, "ours", EXACT)


@POSTERIOR.operation("ours")
def fuse_fits(layout: Layout, neighbours: int, fits: dict[str, Floats]) -> Plain:
    settings = Settings((), neighbours=neighbours)
    shapes = {v: ShapeModel(fit, np.empty((fit.size, 0)), np.empty(0)) for v, fit in fits.items()}
    levels = {v: _bare_level(coverage.covered_by(int(v), layout, settings), shapes[v]) for v in fits}
    batch = batch_levels(_model(layout, levels))
    points = np.zeros(batch.real.shape, complex)
    points[batch.real] = to_complex(np.concatenate([fits[str(level)] for level in batch.levels]))
    return {"points": _fused(layout, batch, points)}


@POSTERIOR.operation("ours")
def click_weights(centres: Floats, clicks: Floats, click_error: float) -> Plain:
    positions = to_complex(clicks)[None]
    given = ~np.isnan(positions)
    measured = estimator.Clicks(NO_PRIOR, np.where(given, positions, 0), given, np.square([click_error]))
    return {"weights": estimator.measure_clicks(measured, to_complex(centres)[None]).precision.isotropic[0]}


@POSTERIOR.operation("ours")
def start_levels(
    layout: Layout, levels: Levels, clicks: Floats, size: tuple[int, ...], spacing_mm: float | None
) -> Plain:
    task = _task(_model(layout, levels), clicks)
    poses = start_poses(task.model, task.batch.levels, size, clicks, spacing_mm)
    each, fits = map(Similarity, poses.factor[:, 0], poses.shift[:, 0]), steps.shape_given_clicks(task, poses)
    return {"poses": _by_level(task.batch, each), "points": _fused(layout, task.batch, fits.points)}


@POSTERIOR.operation("ours", SINGLE, SINGLE)
def window_moments(maps: Floats, places: Floats, width: float) -> Plain:
    mass, mean, isotropic, anisotropic = local_moments(_density(maps).maps, to_complex(places), width)
    return {"masses": mass, "means": to_points(mean), "covariances": _entries(isotropic, anisotropic)}


@POSTERIOR.operation("ours", 1e-6, SINGLE)
def vote_precision(mass: float, covariance: Floats, factor: complex, stage: Stage) -> Plain:
    xx, xy, yy = covariance[:, None]
    moments = Moments(np.array([mass]), np.zeros(1, complex), (xx + yy) / 2, (xx - yy) / 2 + 1j * xy)
    measured = estimator.measure_votes(NO_PRIOR, moments, np.array([factor]), np.ones(1, bool), stage)
    assert measured.precision.anisotropic is not None
    return {"precision": _entries(measured.precision.isotropic, measured.precision.anisotropic)[0]}


@POSTERIOR.operation("ours")
def fracture_modes(layout: Layout, model: ShapeModel) -> Plain:
    level = _bare_level(tuple(range(len(layout.vertebrae))), model)
    prior = batch_levels(_model(layout, {"0": level})).points
    shape = len(level.covered), N_FRACTURE_MODES, -1
    return {"changes": prior.fractures.reshape(shape), "in_place": prior.fractures_in_place.reshape(shape)}


@POSTERIOR.operation("ours", SINGLE, SINGLE)
def estimate_shapes(
    layout: Layout,
    levels: Levels,
    clicks: Floats,
    points: Floats,
    voted: Voted,
    amounts: Floats,
    log_odds: Floats,
) -> Plain:
    task, (votes,) = _task_with_votes(layout, levels, clicks, [voted])
    fits = steps.shape_given_votes(task, votes, _estimate(task.batch, points, amounts, log_odds)).points
    return {"fits": _own_fits(task.batch, fits), "points": _fused(layout, task.batch, fits)}


@POSTERIOR.operation("ours")
def fracture_hypotheses(fracture_prior: float, has_middle: bool, severe_fractures: bool = False) -> Plain:
    amounts, log_priors = fractures.hypotheses(fracture_prior, has_middle, severe_fractures)
    return {"amounts": amounts, "priors": np.exp(log_priors)}


@POSTERIOR.operation("ours", SINGLE, SINGLE)
def vote_likelihood(maps: Floats, places: Floats, stage: Stage) -> Plain:
    blurred, sites = fractures.scaled_maps(_density(maps), stage), np.arange(len(maps))[None]
    peaks, ones = blurred.max(axis=(1, 2)), np.ones(sites.shape, complex)
    weights = stage.fracture_weight * fractures.site_weights(peaks[None], 0 * sites)
    likelihood = fractures.VoteLikelihood(NO_PRIOR, np.empty(0), blurred, sites, ones, 0 * ones, weights)
    logs, uphill = likelihood.log_and_slope(to_complex(places)[None, None])
    return {"peaks": peaks, "weight": weights[0, 0], "logs": logs[0, 0], "steps": to_points(uphill[0, 0])}


@POSTERIOR.operation("ours", SINGLE, SINGLE)
def climb_shapes(
    layout: Layout,
    levels: Levels,
    clicks: Floats,
    points: Floats,
    stages: list[Voted],
    amounts: Floats,
    tried: Floats,
) -> Plain:
    task, votes = _task_with_votes(layout, levels, clicks, stages)
    poses, climb = steps.climb_from(task, votes, _estimate(task.batch, points, amounts))
    own = np.pad(tried, [(0, 1), (0, 0)])[task.batch.covered].reshape(len(task.batch.levels), 1, -1)
    parameters, scores = climb(own)
    fits = poses.to_image(climb.points(parameters, own)[:, 0])
    return {"fits": _own_fits(task.batch, fits), "scores": _by_level(task.batch, scores[:, 0])}


@POSTERIOR.operation("ours", SINGLE, SINGLE)
def weigh_fractures(
    layout: Layout,
    levels: Levels,
    clicks: Floats,
    points: Floats,
    stages: list[Voted],
    amounts: Floats,
    fracture_prior: float,
    severe_fractures: bool = False,
) -> Plain:
    settings: Plain = {"fracture_prior": fracture_prior, "severe_fractures": severe_fractures}
    task, votes = _task_with_votes(layout, levels, clicks, stages, **settings)
    after = steps.diagnose(task, votes, _estimate(task.batch, points, amounts))
    diagnosis = {name: values[:-1] for name, values in vars(after.diagnosis).items()}
    return diagnosis | {"points": _fused(layout, task.batch, after.points)}


@POSTERIOR.operation("ours", EXACT)
def shrink_factor(
    header: Plain, arrays: dict[str, StoredArray], size: list[int], clicks: Floats, spacing_mm: float | None
) -> Plain:
    image = np.broadcast_to(NO_IMAGE, size)
    return {"factor": fitting.shrink_factor(stored_model(header, arrays), image, clicks, spacing_mm)}


@POSTERIOR.operation("ours")
def shrink_image(image: Image, factor: int, points: Floats) -> Plain:
    return {"image": shrink(image, factor), "points": enlargement(factor)(points)}


@POSTERIOR.operation("ours", SINGLE, SINGLE)
def fit_posterior(
    header: Plain, arrays: dict[str, StoredArray], image: Image, clicks: Floats, spacing_mm: float | None
) -> Plain:
    model = stored_model(header, arrays)
    try:
        fitted = fitting.fit_image(model, image, clicks, spacing_mm)
    except InputError:
        return {"start": None, "points": None}
    return {"start": fitted.start, "points": fitted.points}


def _model(layout: Layout, levels: Levels, stages: Sequence[Stage] = (), **more: Any) -> SpineModel:
    """A model with no forests."""
    settings = Settings(tuple(stages), "posterior", "joint", share_forests=True, **more)
    by_position = {int(level): levels[level] for level in sorted(levels, key=int)}
    return SpineModel(layout, settings, 0, 0, by_position, {}, np.empty(0))


def _bare_level(covered: tuple[int, ...], shape: ShapeModel) -> LevelModel:
    """For the steps that read nothing of clicks or of the usual place."""
    return LevelModel(covered, shape, np.zeros((len(covered), 2)), 1, Place(1, 0, np.nan))


def _task(model: SpineModel, clicks: Floats) -> steps.SearchTask:
    batch, visible = batch_levels(model).only(levels_to_fit(model, clicks)), wanted_vertebrae(clicks)
    padded = np.append(to_complex(clicks), np.nan)
    return steps.SearchTask(model, NO_IMAGE, batch, padded, 1, np.append(visible, False))


def _task_with_votes(
    layout: Layout, levels: Levels, clicks: Floats, stages: list[Voted], **settings: Any
) -> tuple[steps.SearchTask, list[steps.StageVotes]]:
    task = _task(_model(layout, levels, [voted.stage for voted in stages], **settings), clicks)
    cast = ({int(v): Votes(NO_POINTS, **vars(own)) for v, own in voted.votes.items()} for voted in stages)
    return task, [steps.stage_votes(task, number, votes) for number, votes in enumerate(cast)]


def _estimate(
    batch: LevelBatch, points: Floats, amounts: Floats, log_odds: Any = np.nan
) -> steps.LevelShapes:
    """Every level's fit is the fused outlines."""
    diagnosis = fractures.Diagnosis.whole(len(amounts))
    diagnosis.amounts[:-1], diagnosis.log_odds[:-1] = amounts, log_odds
    fits = np.append(to_complex(points), 0)[batch.indices]
    return steps.LevelShapes(fits, np.ones(batch.real.shape), diagnosis)


def _density(maps: Floats) -> VoteDensity:
    return as_density([Votes(NO_POINTS, maps, np.zeros((len(maps), 2), int), Similarity())])


def _fused(layout: Layout, batch: LevelBatch, fits: Complexes) -> Floats:
    return to_points(fuse(batch, fits, np.ones(fits.shape), layout.n_points)[:-1])


def _own_fits(batch: LevelBatch, fits: Complexes) -> Mapping[int, object]:
    return _by_level(batch, [fit[real] for fit, real in zip(fits, batch.real, strict=True)])


def _by_level(batch: LevelBatch, values: Iterable[object]) -> Mapping[int, object]:
    return dict(zip(batch.levels.tolist(), values, strict=True))


def _entries(isotropic: Floats, anisotropic: Complexes) -> Floats:
    """(..., 3): xx, xy and yy of symmetric matrices."""
    return np.stack([isotropic + anisotropic.real, anisotropic.imag, isotropic - anisotropic.real], axis=-1)


LEARNING = Area("learning", "default")


@LEARNING.operation("ours")
def simulate_clicks(layout: Layout, points: Floats, clicks: Floats, click_error: float, seed: Keys) -> Plain:
    examples = Examples(unread(points), points, layout, clicks)
    return {"clicks": with_clicks(examples, click_error, int(seed)).centres}


@LEARNING.operation("ours", 1e-6, SINGLE, invariants=without_signs)
def shape_prior(layout: Layout, points: Floats, level: int, settings: Plain) -> Plain:
    return vars(build_shape_prior(Examples(unread(points), points, layout), level, Settings((), **settings)))


@LEARNING.operation("ours", EXACT, rounds_reals=True)
def random_split(features: Ints, targets: Ints, rows: Ints, n_min: int, epsilon: float) -> Plain:
    distinct, counts = np.unique(rows, return_counts=True)
    (found,), (feature,), (threshold,) = random_splits(
        features[None, distinct].astype(np.int16),
        moments_of(targets[distinct], counts)[:, None],
        TreeSettings(features.shape[1], n_min, epsilon=epsilon),
    )
    return {"feature": feature if found else None, "threshold": threshold if found else None}


@LEARNING.operation("ours", 1e-6)  # covariances are stored in single precision
def train_random_forest(
    patches: Ints, targets: Ints, pool: Ints, stage: Stage, bootstrap_keys: Keys, split_keys: Keys
) -> Plain:
    """An operation of its own, so that a port with only the paper's splitter can decline it."""
    return train_forest(patches, targets, pool, stage, bootstrap_keys, split_keys)


LEARNING.add("draw_fracture(key, points, vertebra) -> fracture", warps.draw_fracture, "ours")


@LEARNING.operation("ours")
def warp_points(fracture: FractureWarp, points: Floats) -> Plain:
    places = to_complex(points)
    return {"warped": to_points(fracture.apply(places)), "unwarped": to_points(fracture.undo(places))}


@LEARNING.operation("ours", EXACT, rounds_reals=True)
def fractured_image(
    image: Image, pose: Similarity, points: Floats, frame: Frame, stage: Stage, fracture: FractureWarp
) -> Plain:
    return {"levels": frames.reference_image(image, pose, points, frame, stage, fracture.undo)}


@LEARNING.operation("ours")
def plan_fractured_views(
    vertebra: Vertebra, mean: Floats, shapes: Floats, stage: Stage, seed: Keys, level: int, stage_number: int
) -> Plain:
    planned = warps.plan_fractured_views(
        (level, stage_number), stage, mean, shapes, np.arange(len(shapes)), vertebra, int(seed)
    )
    views = {"examples": planned.rows, "fractured": list(planned.warps)}
    return views | {"frame": planned.frame, "poses": planned.poses, "points": planned.points}


@LEARNING.operation("ours", 1e-6)
def train_levels(training: Training) -> Plain:
    levels = trained(training).level_models.items()
    return {"levels": {v: [own.shape.variances, own.anchors, own.click_error] for v, own in levels}}


@LEARNING.operation("ours", DOUBLE)
def train_posterior(training: Training) -> Plain:
    model = trained(training)
    errors = {level: own.click_error for level, own in model.level_models.items()}
    return forests_of(model) | {"click_errors": errors}
