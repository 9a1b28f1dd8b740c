"""The steps of our search, each for all levels at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints, to_complex, to_points
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters
from spinefit.clm.voting import Votes, cast_votes_together
from spinefit.geometry.similarity import Similarity, fit_similarities
from spinefit.spine.coverage import owner_of, voting_sites
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.batches import (
    LevelBatch,
    Poses,
    Prior,
    Sites,
    blend,
    central,
    fit_poses,
    fuse,
    goodness_of_fit,
)
from spinefit.spine.posterior.estimator import (
    Clicks,
    Measurement,
    Symmetric,
    instance,
    measure_clicks,
    measure_votes,
    most_probable,
)
from spinefit.spine.posterior.fractures import (
    Climb,
    Diagnosis,
    VoteLikelihood,
    hypotheses,
    scaled_maps,
    site_weights,
    weigh_fractures,
)
from spinefit.spine.posterior.shape_prior import N_FRACTURE_MODES
from spinefit.spine.posterior.vote_density import (
    SUPPORT_WIDTH,
    Moments,
    VoteDensity,
    as_density,
    local_moments,
)

FRACTURE_FREEDOM = 0.1  # the deviation of each fracture mode about its diagnosed amount
SUSPECT = -2.5  # the log odds of a fracture above which a vertebra has that freedom
PIN_ERROR = 0.02  # the deviation of a pinned point from the shape model, in radii


@dataclass(frozen=True)
class SearchTask:
    """What stays the same through one search."""

    model: SpineModel
    image: Image
    batch: LevelBatch
    clicks: Complexes  # (vertebrae + 1,) NaN where there is none
    click_sd_factor: float  # the clicks' error over that in training
    visible: Bools  # (vertebrae + 1,) those that may be voted for
    pins: Complexes | None = None  # (n + 1,) where points must lie; NaN for a free one


@dataclass(frozen=True)
class LevelShapes:
    points: Complexes  # (levels, points) each level's own fit, in the image
    weights: Floats  # (levels, points) of those in fusion
    diagnosis: Diagnosis


@dataclass(frozen=True)
class StageVotes:
    """One stage's votes, and where each level's sites find theirs."""

    stage: Stage
    sites: Sites
    votes: Mapping[int, Votes]  # by the vertebra whose frame they are in
    density: VoteDensity
    source: Ints  # (levels, sites) rows of the density
    voted: Bools  # (levels, sites) false for a vertebra that was not looked for

    @cached_property
    def blurred(self) -> tuple[Floats, Floats]:
        """The maps and the (levels, sites) weights by which this and every later stage weighs fractures."""
        maps = scaled_maps(self.density, self.stage)
        weights = site_weights(maps.max(axis=(1, 2))[self.source], self.sites.frame)
        return maps, weights * self.stage.fracture_weight * self.voted


def shape_given_clicks(task: SearchTask, poses: Poses) -> LevelShapes:
    """Each level's most probable points before any vote (POSTERIOR-START)."""
    clicks = _clicks(task, poses)
    measured = measure_clicks(clicks, clicks.prior.mean)
    points = poses.to_image(instance(task.batch.points, most_probable([measured])))
    return LevelShapes(points, np.ones(points.shape), Diagnosis.whole(len(task.clicks) - 1))


def vote(task: SearchTask, number: int, estimate: LevelShapes) -> StageVotes:
    """Vote round the fused outlines (POSTERIOR-VOTE), or round each level's own if it has its own forests."""
    model, batch, layout = task.model, task.batch, task.model.layout
    stage = model.settings.stages[number]
    if model.settings.share_forests:
        fused = fuse(batch, estimate.points, estimate.weights, layout.n_points)
        seen = np.unique(batch.covered[task.visible[batch.covered]]).tolist()
        outlines = {v: fused[list(layout.vertebrae[v].outline)] for v in seen}
    else:
        own = zip(batch.levels.tolist(), _resumed(task, estimate), batch.real, strict=True)
        outlines = {level: points[real] for level, points, real in own}

    owners: dict[int, list[int]] = {}
    for frame in outlines:
        owners.setdefault(owner_of(frame, layout, model.settings), []).append(frame)
    votes: dict[int, Votes] = {}
    for owner, frames in owners.items():
        voters, points = model.voters[owner, number], np.array([outlines[frame] for frame in frames])
        sites = points @ voting_sites(points.shape[1], stage).T
        votes |= zip(frames, vote_round_sites(voters, task.image, sites), strict=True)
    return stage_votes(task, number, votes)


def stage_votes(task: SearchTask, number: int, votes: Mapping[int, Votes]) -> StageVotes:
    """Index a stage's votes, which are given by the vertebra whose frame they are in."""
    stage, sites = task.model.settings.stages[number], task.batch.sites[number]
    first_row = np.full(len(task.clicks), -1)
    first_row[list(votes)] = np.cumsum([0, *(len(each.maps) for each in votes.values())])[:-1]
    voted = first_row[sites.frame] >= 0
    source = (first_row[sites.frame] + sites.index) * voted
    return StageVotes(stage, sites, votes, as_density(list(votes.values())), source, voted)


def climb_from(task: SearchTask, stages: Sequence[StageVotes], estimate: LevelShapes) -> tuple[Poses, Climb]:
    """The levels' poses, and the climb that tries hypotheses under them."""
    points = _resumed(task, estimate)
    poses = fit_poses(task.batch, points)
    likelihoods = [_likelihood(votes, poses) for votes in stages if votes.stage.fracture_weight]
    clicks, earlier = _clicks(task, poses), estimate.diagnosis.amounts
    return poses, Climb(task.batch, likelihoods, clicks, poses.to_frame(points), earlier)


def diagnose(task: SearchTask, stages: Sequence[StageVotes], estimate: LevelShapes) -> LevelShapes:
    """Weigh fractures by all votes so far, and move the points if the diagnosis changes (FRACTURE-MOVE)."""
    poses, climb = climb_from(task, stages, estimate)
    settings, has_middle = task.model.settings, any(len(v.upper) == 3 for v in task.model.layout.vertebrae)
    candidates = hypotheses(settings.fracture_prior, has_middle, settings.severe_fractures)
    diagnosis, moved = weigh_fractures(climb, candidates)
    changed = (diagnosis.fractured != estimate.diagnosis.fractured).any()
    return LevelShapes(poses.to_image(moved) if changed else estimate.points, estimate.weights, diagnosis)


def shape_given_votes(task: SearchTask, votes: StageVotes, estimate: LevelShapes) -> LevelShapes:
    """Each level's most probable points, by Newton steps under ever narrower windows (POSTERIOR-ESTIMATE).

    Under its window, a site's votes are a Gaussian measurement. A point that is a site may also leave the
    shape model by a Gaussian residual (POSTERIOR-RESIDUAL).
    """
    batch, stage, joint = task.batch, votes.stage, task.model.settings.combiner == "joint"
    points = _resumed(task, estimate)
    poses = fit_poses(batch, points)
    shape, centres, sites = (
        prior_given(prior, batch, estimate.diagnosis)
        for prior in (batch.points, batch.centres, votes.sites.prior)
    )
    clicks, pins = replace(_clicks(task, poses), prior=centres), measure_pins(task, shape, poses)
    cells = votes.density.factors[votes.source] / poses.factor
    rows, on_points = np.nonzero(votes.sites.point >= 0)
    for window, width in enumerate(stage.windows):
        points = _resumed(task, replace(estimate, points=points)) if joint and window else points
        moments = _moments(votes, blend(votes.sites.blends, points), width, joint)
        measured = measure_votes(
            sites, moments._replace(mean=poses.to_frame(moments.mean)), cells, votes.voted, stage
        )
        clicked = measure_clicks(clicks, blend(batch.centre_blends, poses.to_frame(points)))
        parameters = most_probable([measured, clicked, *pins])
        misses = (measured.values - instance(sites, parameters)) * votes.voted
        if stage.shape_constraint:
            misses = (stage.residual * np.abs(cells)) ** 2 * measured.precision(misses[:, None])[:, 0]
        fitted = instance(shape, parameters)
        fitted[rows, votes.sites.point[rows, on_points]] += misses[rows, on_points]
        points = poses.to_image(fitted)
    if joint:
        return replace(estimate, points=points)
    supports = _moments(votes, blend(votes.sites.blends, points), SUPPORT_WIDTH, joint).mass * votes.voted
    return LevelShapes(points, goodness_of_fit(batch, supports, votes.sites.blends), estimate.diagnosis)


def outlines_of(task: SearchTask, estimate: LevelShapes) -> Floats:
    """The layout's (n, 2) points, with NaN for the vertebrae that are not being fitted."""
    batch, layout = task.batch, task.model.layout
    weights = central(batch) if task.model.settings.combiner == "central" else estimate.weights
    points = to_points(fuse(batch, estimate.points, weights, layout.n_points)[:-1])
    fitted = np.bincount(batch.levels, minlength=len(layout.vertebrae))[layout.vertebra_of_point]
    return np.where(fitted[:, None], points, np.nan)


def _resumed(task: SearchTask, estimate: LevelShapes) -> Complexes:
    """Where each level goes on from: the fused points, or its own."""
    if task.model.settings.combiner == "central":
        return estimate.points
    return fuse(task.batch, estimate.points, estimate.weights, task.model.layout.n_points)[task.batch.indices]


def _clicks(task: SearchTask, poses: Poses) -> Clicks:
    """The clicks as measurements of the centres, in each level's frame (POSTERIOR-CLICKS)."""
    batch = task.batch
    positions = poses.to_frame(task.clicks[batch.covered]) - batch.click_bias
    given = ~np.isnan(positions)
    variance = (batch.click_error * task.click_sd_factor) ** 2
    return Clicks(batch.centres, np.where(given, positions, 0), given, variance)


def measure_pins(task: SearchTask, shape: Prior, poses: Poses) -> list[Measurement]:
    """The pinned points as one precise measurement, or none if the search has no pins."""
    if task.pins is None:
        return []
    places = poses.to_frame(task.pins[task.batch.indices])
    return [Measurement(shape, np.nan_to_num(places), Symmetric(~np.isnan(places) / PIN_ERROR**2))]


def prior_given(prior: Prior, batch: LevelBatch, diagnosis: Diagnosis) -> Prior:
    """The prior with the diagnosed fractures in its mean, and freedom for suspects (POSTERIOR-PRIOR)."""
    suspect = (diagnosis.log_odds > SUSPECT)[batch.covered]
    if not (suspect.any() or diagnosis.fractured.any()):
        return prior
    amounts = diagnosis.amounts[batch.covered].reshape(len(batch.levels), 1, -1)
    freedom = FRACTURE_FREEDOM * np.repeat(suspect, N_FRACTURE_MODES, axis=1)
    rows = np.argsort(-freedom, axis=1, kind="stable")[:, : np.count_nonzero(freedom, axis=1).max(), None]
    free = np.take_along_axis(freedom[..., None] * prior.fractures, rows, axis=1)
    mean = prior.mean + (amounts @ prior.fractures)[:, 0]
    return replace(prior, mean=mean, basis=np.concatenate([prior.basis, free], axis=1))


def _moments(votes: StageVotes, sites: Complexes, width: float, joint: bool) -> Moments:
    """The (levels, sites) moments of the votes about these places, with their means in the image."""
    density, source = votes.density, votes.source
    if joint:  # all levels agree on where a site is, so one window serves them all
        places = np.zeros(len(density.maps), complex)
        places[source[votes.voted]] = sites[votes.voted]
    else:
        density, places = density.take(source.ravel()), sites.ravel()
        source = np.arange(source.size).reshape(source.shape)
    moments = local_moments(density.maps, density.cells(places), width)
    mean = density.factors * moments.mean + density.shifts
    return Moments(moments.mass[source], mean[source], moments.isotropic[source], moments.anisotropic[source])


def _likelihood(votes: StageVotes, poses: Poses) -> VoteLikelihood:
    density, sites, (maps, weights) = votes.density, votes.sites, votes.blurred
    factors = density.factors[votes.source] / poses.factor
    shifts = poses.to_frame(density.shifts[votes.source])
    return VoteLikelihood(sites.prior, sites.blends, maps, votes.source, factors, shifts, weights)


def vote_round_sites(voters: Voters, image: Image, sites: Complexes) -> list[Votes]:
    """Vote round (outlines, sites) places of the image, each outline under the pose that fits it best."""
    factors, shifts = fit_similarities(to_complex(voters.frame.mean), sites)
    poses = list(map(Similarity, factors.tolist(), shifts.tolist()))
    in_frames = to_points((sites - shifts[:, None]) / factors[:, None])
    return cast_votes_together(voters, image, poses, in_frames)
