"""The default method's fit: the posterior estimator, the weighing of fractures, and fusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, Ints, to_complex, to_points
from spinefit.clm import grey_values
from spinefit.clm.stage import Stage
from spinefit.clm.voting import Votes
from spinefit.conformance.areas.models import StoredArray, stored_model
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.errors import InputError
from spinefit.geometry.resampling import shrink
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout
from spinefit.shape.model import ShapeModel
from spinefit.spine import coverage, fitting
from spinefit.spine.model import LevelModel, Place, SpineModel
from spinefit.spine.posterior import estimator, fractures, steps
from spinefit.spine.posterior.batches import LevelBatch, Prior, batch_levels, fuse
from spinefit.spine.posterior.search import start_poses
from spinefit.spine.posterior.shape_prior import N_FRACTURE_MODES
from spinefit.spine.posterior.vote_density import Moments, VoteDensity, as_density, local_moments
from spinefit.spine.search import levels_to_fit, wanted_vertebrae
from spinefit.spine.settings import Settings

AREA = Area("posterior", "default")

Levels = dict[str, LevelModel]  # the trained ones, by position in the layout
NO_IMAGE = np.zeros((1, 1))  # for the steps that are given their votes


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


@AREA.operation("ours", float32=SINGLE)
def outline_sites(points: Floats, n_sites: int) -> Plain:
    return {"sites": coverage.voting_sites(len(points), Stage(n_sites=n_sites)) @ points}


@AREA.operation("ours", EXACT)
def fine_detail(levels: Ints, detail_radius: int) -> Plain:
    return {"levels": grey_values.fine_detail(levels, detail_radius)}


@AREA.operation("ours", float32=SINGLE)
def fuse_fits(layout: Layout, neighbours: int, fits: dict[str, Floats]) -> Plain:
    settings = Settings((), neighbours=neighbours)
    levels = {
        level: _bare_level(coverage.covered_by(int(level), layout, settings), _without_modes(fit))
        for level, fit in fits.items()
    }
    batch = batch_levels(_model(layout, levels))
    points = np.zeros(batch.real.shape, complex)
    points[batch.real] = to_complex(np.concatenate([fits[str(level)] for level in batch.levels]))
    return {"points": _fused(layout, batch, points)}


@AREA.operation("ours", float32=SINGLE)
def click_weights(centres: Floats, clicks: Floats, click_error: float) -> Plain:
    positions = to_complex(clicks)[None]
    given = ~np.isnan(positions)
    measured = estimator.Clicks(_no_prior(), np.where(given, positions, 0), given, np.square([click_error]))
    return {"weights": estimator.measure_clicks(measured, to_complex(centres)[None]).precision.isotropic[0]}


@AREA.operation("ours", float32=SINGLE)
def start_levels(
    layout: Layout, levels: Levels, clicks: Floats, size: tuple[int, ...], spacing_mm: float | None
) -> Plain:
    task = _task(_model(layout, levels), clicks)
    poses = start_poses(task.model, task.batch.levels, size, clicks, spacing_mm)
    return {
        "poses": _by_level(task.batch, list(map(Similarity, poses.factor[:, 0], poses.shift[:, 0]))),
        "points": _fused(layout, task.batch, steps.shape_given_clicks(task, poses).points),
    }


@AREA.operation("ours", SINGLE, SINGLE)
def window_moments(maps: Floats, places: Floats, width: float) -> Plain:
    mass, mean, isotropic, anisotropic = local_moments(_density(maps).maps, to_complex(places), width)
    return {"masses": mass, "means": to_points(mean), "covariances": _entries(isotropic, anisotropic)}


@AREA.operation("ours", 1e-6, SINGLE)
def vote_precision(mass: float, covariance: Floats, factor: complex, stage: Stage) -> Plain:
    xx, xy, yy = covariance[:, None]
    moments = Moments(np.array([mass]), np.zeros(1, complex), (xx + yy) / 2, (xx - yy) / 2 + 1j * xy)
    measured = estimator.measure_votes(_no_prior(), moments, np.array([factor]), np.ones(1, bool), stage)
    assert measured.precision.anisotropic is not None
    return {"precision": _entries(measured.precision.isotropic, measured.precision.anisotropic)[0]}


@AREA.operation("ours", float32=SINGLE)
def fracture_modes(layout: Layout, model: ShapeModel) -> Plain:
    level = _bare_level(tuple(range(len(layout.vertebrae))), model)
    prior, shape = (
        batch_levels(_model(layout, {"0": level})).points,
        (len(level.covered), N_FRACTURE_MODES, -1),
    )
    return {
        "changes": to_points(prior.fractures[0].reshape(shape)),
        "in_place": to_points(prior.fractures_in_place[0].reshape(shape)),
    }


@AREA.operation("ours", SINGLE, SINGLE)
def estimate_shapes(
    layout: Layout,
    levels: Levels,
    clicks: Floats,
    points: Floats,
    voted: Voted,
    amounts: Floats,
    log_odds: Floats,
) -> Plain:
    task = _task(_model(layout, levels, [voted.stage]), clicks)
    before = _estimate(task.batch, points, amounts, log_odds)
    fits = steps.shape_given_votes(task, _stage_votes(task, 0, voted), before).points
    own = [to_points(fit[real]) for fit, real in zip(fits, task.batch.real, strict=True)]
    return {"fits": _by_level(task.batch, own), "points": _fused(layout, task.batch, fits)}


@AREA.operation("ours", float32=SINGLE)
def fracture_hypotheses(fracture_prior: float, has_middle: bool, severe_fractures: bool = False) -> Plain:
    amounts, log_priors = fractures.hypotheses(fracture_prior, has_middle, severe_fractures)
    return {"amounts": amounts, "priors": np.exp(log_priors)}


@AREA.operation("ours", SINGLE, SINGLE)
def vote_likelihood(maps: Floats, places: Floats, stage: Stage) -> Plain:
    blurred, sites = fractures.scaled_maps(_density(maps), stage), np.arange(len(maps))[None]
    peaks, ones = blurred.max(axis=(1, 2)), np.ones(sites.shape, complex)
    weights = stage.fracture_weight * fractures.site_weights(peaks[None], 0 * sites)
    likelihood = fractures.VoteLikelihood(_no_prior(), np.empty(0), blurred, sites, ones, 0 * ones, weights)
    logs, uphill = likelihood.log_and_slope(to_complex(places)[None, None])
    return {"peaks": peaks, "weight": weights[0, 0], "logs": logs[0, 0], "steps": to_points(uphill[0, 0])}


@AREA.operation("ours", SINGLE, SINGLE)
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
    model = _model(layout, levels, [voted.stage for voted in stages], fracture_prior, severe_fractures)
    task = _task(model, clicks)
    votes = [_stage_votes(task, number, voted) for number, voted in enumerate(stages)]
    after = steps.diagnose(task, votes, _estimate(task.batch, points, amounts, np.full(len(amounts), np.nan)))
    return {
        "log_odds": after.diagnosis.log_odds[:-1],
        "amounts": after.diagnosis.amounts[:-1],
        "points": _fused(layout, task.batch, after.points),
    }


@AREA.operation("ours", EXACT)
def shrink_factor(
    header: Plain,
    arrays: dict[str, StoredArray],
    size: tuple[int, ...],
    clicks: Floats,
    spacing_mm: float | None,
) -> Plain:
    image = np.broadcast_to(NO_IMAGE, size)
    return {"factor": fitting.shrink_factor(stored_model(header, arrays), image, clicks, spacing_mm)}


@AREA.operation("ours", float32=SINGLE)
def shrink_image(image: Image, factor: int, points: Floats) -> Plain:
    return {"image": shrink(image, factor), "points": fitting.enlargement(factor)(points)}


@AREA.operation("ours", SINGLE, SINGLE)
def fit_posterior(
    header: Plain, arrays: dict[str, StoredArray], image: Image, clicks: Floats, spacing_mm: float | None
) -> Plain:
    model = stored_model(header, arrays)
    try:
        fitted = fitting.fit_image(model, image, clicks, spacing_mm)
    except InputError:
        return {"start": None, "points": None}
    return {"start": fitted.start, "points": fitted.points}


def _model(
    layout: Layout,
    levels: Levels,
    stages: Sequence[Stage] = (),
    fracture_prior: float = 0,
    severe: bool = False,
) -> SpineModel:
    """A model with no forests."""
    settings = Settings(
        tuple(stages),
        "posterior",
        "joint",
        share_forests=True,
        fracture_prior=fracture_prior,
        severe_fractures=severe,
    )
    by_position = {int(level): levels[level] for level in sorted(levels, key=int)}
    return SpineModel(layout, settings, 0, 0, by_position, {}, np.empty(0))


def _bare_level(covered: tuple[int, ...], shape: ShapeModel) -> LevelModel:
    """For the steps that read nothing of clicks or of the usual place."""
    return LevelModel(covered, shape, np.zeros((len(covered), 2)), 1, Place(1, 0, np.nan))


def _without_modes(mean: Floats) -> ShapeModel:
    return ShapeModel(mean, np.empty((mean.size, 0)), np.empty(0))


def _no_prior() -> Prior:
    """For the steps that only pass their prior on."""
    return Prior(*np.empty((4, 0), complex))


def _task(model: SpineModel, clicks: Floats) -> steps.SearchTask:
    batch, visible = batch_levels(model).only(levels_to_fit(model, clicks)), wanted_vertebrae(clicks)
    return steps.SearchTask(
        model, NO_IMAGE, batch, np.append(to_complex(clicks), np.nan), 1, np.append(visible, False)
    )


def _estimate(batch: LevelBatch, points: Floats, amounts: Floats, log_odds: Floats) -> steps.Estimate:
    """Every level's fit is the fused outlines."""
    diagnosis = fractures.Diagnosis(np.pad(amounts, [(0, 1), (0, 0)]), np.append(log_odds, np.nan))
    return steps.Estimate(
        np.append(to_complex(points), 0)[batch.indices], np.ones(batch.real.shape), diagnosis
    )


def _votes(given: VertebraVotes) -> Votes:
    return Votes(np.empty((0, 2)), given.maps, given.corners, given.pose)


def _stage_votes(task: steps.SearchTask, number: int, voted: Voted) -> steps.StageVotes:
    return steps.stage_votes(task, number, {int(v): _votes(given) for v, given in voted.votes.items()})


def _density(maps: Floats) -> VoteDensity:
    return as_density([_votes(VertebraVotes(Similarity(), np.zeros((len(maps), 2), int), maps))])


def _fused(layout: Layout, batch: LevelBatch, fits: Complexes) -> Floats:
    return to_points(fuse(batch, fits, np.ones(fits.shape), layout.n_points)[:-1])


def _by_level(batch: LevelBatch, values: Sequence[object]) -> Mapping[int, object]:
    return dict(zip(batch.levels.tolist(), values, strict=True))


def _entries(isotropic: Floats, anisotropic: Complexes) -> Floats:
    """(..., 3): xx, xy and yy of symmetric matrices."""
    return np.stack([isotropic + anisotropic.real, anisotropic.imag, isotropic - anisotropic.real], axis=-1)
