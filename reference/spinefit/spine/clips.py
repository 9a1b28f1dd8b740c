"""Track a clip with no drawing: an outlining model finds the vertebrae, and votes on their solid shapes.

This is the only module in which outlining and tracking meet.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from spinefit.arguments import checked_type
from spinefit.arrays import Complexes, Floats, Image, to_complex, to_points
from spinefit.clm.sampling import perturbation
from spinefit.clm.voting import cast_votes
from spinefit.errors import InputError, prefix_errors
from spinefit.geometry.resampling import bilinear, enlargement, shrink
from spinefit.layout import Facing
from spinefit.parallel import Progress, no_progress
from spinefit.spine.confidence.causes import Cause
from spinefit.spine.coverage import own_points, voted_for, voting_sites
from spinefit.spine.examples import mirrored
from spinefit.spine.fitting import SpineFit, fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.vote_density import as_density
from spinefit.spine.search import LevelStage, Search
from spinefit.tracking.annotations import CheckedFrames
from spinefit.tracking.clip import track_clip
from spinefit.tracking.outlines import radius_of
from spinefit.tracking.pooled_votes import SteadiedFrames, move_by_votes, steady_frames, with_outlines
from spinefit.tracking.track import Track

TRIED_FRAMES = 5  # without clicks, the spine is looked for in this many, and the surest fit is kept
PERTURBATIONS = np.linspace(-1, 1, 4)  # of the votes' scale and angle, as shares of those in training
LEAST_SURE = 2  # how many fits must be sure of the same count of levels
SAME_VERTEBRA = 0.5  # the pooled outline may lie this many radii from the one that was tracked
# The cause for doubt when it lies further.
MOVED_AWAY = "the fits of one frame and of all frames disagree"
OF_GRADES = Cause.MAYBE_FRACTURED, Cause.SUNKEN_ENDPLATE
# A vertebra with one of these causes lies on a bone, so it bears out a count.
ON_A_BONE = ("", Cause.LARGE_ERROR, *OF_GRADES, Cause.OTHER_LEVELS)

Fitter = Callable[..., SpineFit]  # `fit_image` for this model and clip: it takes an image, and any clicks


def track_with_model(
    model: SpineModel,
    frames: Sequence[Image],
    centres: Mapping[int, Floats] | None = None,
    spacing_mm: float | None = None,
    method: str = "otrf",
    vote: bool = True,
    progress: Progress = no_progress,
    times: Sequence[float] | Floats | None = None,
    facing: Facing | None = None,
) -> Track:
    """Track the vertebrae that a model finds, as `track_clip` does from a drawing.

    centres: the (vertebrae, 2) clicks on one frame or more, by its index. Without them the model looks for
        the spine. spacing_mm, facing: as for `fit_image`.
    vote: without it, or with a method other than "otrf", the shapes come from the fitted frames alone.

    A vertebra whose outline the model doubts is flagged in every frame, and `doubts` gives the cause.
    Raises InputError for wrong arguments.
    """
    model, frames = checked_type(model, SpineModel, "model"), CheckedFrames(frames)
    fit = partial(fit_image, model, spacing_mm=spacing_mm, facing=facing)
    starts = fits = _fit_frames(fit, frames, centres)
    if centres is None:
        surest = min(fits, key=lambda index: _rank_of_fit(model, fits[index], fits.values()))
        starts = {surest: fits[surest]}
    outlines = {index: start.points for index, start in starts.items()}
    track = track_clip(frames, outlines, model.layout, method, (), False, progress, times)
    compared = [(each, track.points[index]) for index, each in fits.items()]
    doubts = _doubts(starts.values())
    if vote and track.solid:
        reference = max(sorted(starts), key=lambda index: len(starts[index].levels))
        steadied = steady_frames(frames, track, reference)
        if centres is None and len(frames) > 1:
            compared.append((fit(steadied.mean), track.points[reference]))
        clicks = _clicks_in(track, reference, centres)
        track, doubts = _vote(model, fit, steadied, clicks, track, reference, progress)
    if centres is None:
        misnamed = [name for name, cause in doubts.items() if cause == Cause.CLICKS_MISNAMED]
        doubts |= dict.fromkeys(misnamed, Cause.COUNT.value)
        if not is_counted(model, compared):
            doubts = {level.name: Cause.COUNT.value for level in starts[surest].levels} | doubts
    return replace(track, doubts=doubts)


def _fit_frames(
    fit: Fitter, frames: Sequence[Image], centres: Mapping[int, Floats] | None
) -> dict[int, SpineFit]:
    """The fits of the clicked frames, or else of a few at even intervals, by their indices."""
    if centres is None:
        tried = sorted({part * len(frames) // TRIED_FRAMES for part in range(TRIED_FRAMES)})
        return {index: fit(frames[index]) for index in tried}
    if not isinstance(centres, Mapping) or not centres or not set(centres) <= set(range(len(frames))):
        raise InputError(f"centres must map a frame's index, from 0 to {len(frames) - 1}, to its clicks")
    fits = {}
    for index, clicks in centres.items():
        with prefix_errors(f"frame {index}"):
            fits[index] = fit(frames[index], clicks)
    return fits


def _doubts(fits: Iterable[SpineFit]) -> dict[str, str]:
    """Why each vertebra is flagged. A doubt about its grade is none about its motion."""
    causes = (
        (level.name, level.name_cause if level.cause in OF_GRADES else level.cause)
        for fit in fits
        for level in fit.levels
    )
    return {name: cause for name, cause in causes if cause}


def _lies_elsewhere(model: SpineModel, fit: SpineFit, points: Floats) -> bool:
    """Whether most of a fit is over a radius from these points, as it is after a miscount."""
    distances = np.linalg.norm(fit.points - points, axis=1)
    shared = distances[~np.isnan(distances)]
    return not shared.size or bool(np.median(shared) > np.nanmedian(model.layout.radii(fit.points)))


def _is_sure_of_count(fit: SpineFit) -> bool:
    on_bones = sum(level.cause in ON_A_BONE for level in fit.levels)
    return not fit.names_are_doubtful and 2 * on_bones > len(fit.levels)


def _rank_of_fit(model: SpineModel, fit: SpineFit, all_fits: Iterable[SpineFit]) -> tuple[float, ...]:
    """A key that sorts the surest fit first.

    In turn: whether it doubts its count, how many fits put the spine elsewhere, its flags, and its errors.
    """
    elsewhere = sum(_lies_elsewhere(model, fit, other.points) for other in all_fits)
    sound = sum(not level.flagged for level in fit.levels)
    errors = [level.expected_error for level in fit.levels]
    return not _is_sure_of_count(fit), elsewhere, -sound, float(np.nansum(errors))


def is_counted(model: SpineModel, compared: Collection[tuple[SpineFit, Floats]]) -> bool:
    """Whether fits without clicks bear out the track's names. Each comes with the track's points there.

    Noise makes many a fit doubt a right count, so a few sure ones will do, if most fits agree with them.
    """
    elsewhere = np.array([_lies_elsewhere(model, fit, points) for fit, points in compared])
    sure = np.array([_is_sure_of_count(fit) for fit, _ in compared])
    return bool(
        sure.sum() >= min(LEAST_SURE, len(sure)) and not elsewhere[sure].any() and elsewhere.mean() < 0.5
    )


def _clicks_in(track: Track, reference: int, centres: Mapping[int, Floats] | None) -> Floats:
    """The mean of all clicks, carried to one frame. Without clicks, the tracked centres stand in."""
    tracked = track.layout.centres(track.points)
    if centres is None:
        return np.asarray(tracked[reference])
    misses = np.ma.masked_invalid([np.subtract(clicks, tracked[index]) for index, clicks in centres.items()])
    return np.asarray(tracked[reference] + misses.mean(axis=0).filled(np.nan))


def _vote(
    model: SpineModel,
    fit: Fitter,
    steadied: SteadiedFrames,
    clicks: Floats,
    track: Track,
    reference: int,
    progress: Progress,
) -> tuple[Track, dict[str, str]]:
    """The track with the shapes that all frames give, and the doubts about those.

    The mean of the steadied frames has little noise, so the votes start from its fit, which also gives
    the flags.
    """
    layout, tracked, searches = model.layout, track.points[reference], list[tuple[Image, Search]]()
    pooled = fit(steadied.mean, clicks, trace=lambda *traced: searches.append(traced))
    ((_, search),), doubts, voted = searches, _doubts([pooled]), {}
    runs, to_searched = _as_searched(steadied, pooled)
    for level, stages in search.levels.items():
        start, before = (to_complex(points[layout.indices([level])]) for points in (pooled.points, tracked))
        if abs((start - before).mean()) > SAME_VERTEBRA * radius_of(before):
            start, doubts[layout.names[level]] = before, MOVED_AWAY
        cell = stages[-1].votes.pose.scale * pooled.shrink_factor
        votes_at = partial(_pooled_votes, model, level, stages[-1], runs, to_searched)
        voted[level] = move_by_votes(start, votes_at, cell)
        progress("Voting", len(voted), len(search.levels))
    return with_outlines(track, reference, voted), doubts


def _as_searched(steadied: SteadiedFrames, fit: SpineFit) -> tuple[list[Image], Callable[[Floats], Floats]]:
    """The runs, shrunk, mirrored and inverted as for the fit of their mean, and what takes points there."""
    sign, side, shrinking = (
        -1 if fit.negative else 1,
        -1 if fit.mirrored else 1,
        enlargement(fit.shrink_factor).inverse(),
    )
    runs = [sign * shrink(run, fit.shrink_factor)[:, ::side] for run in steadied.runs]
    return runs, (lambda points: mirrored(shrinking(points), runs[0])) if fit.mirrored else shrinking


def _pooled_votes(
    model: SpineModel,
    level: int,
    last: LevelStage,
    runs: Sequence[Image],
    to_searched: Callable[[Floats], Floats],
    places: Complexes,
) -> Floats:
    """Each of a vertebra's n points' votes at its (n, ...) places, from the last stage's forests on all runs.

    Each view is turned and scaled a little, so that it reaches other leaves. All views weigh the same.
    """
    layout, stage, z = model.layout, last.voters.stage, to_complex(to_searched(to_points(places)))
    covered = voted_for(level, layout, model.settings)
    # A point that is not a site has no votes, and stays where it is.
    is_site = voting_sites(len(layout.indices(covered)), stage)[:, own_points(level, covered, layout)] == 1
    around, votes = last.votes.pose(last.votes.points), np.zeros(places.shape)
    middle = to_points(to_complex(around).mean())
    for (row, scale), (column, turn) in product(enumerate(PERTURBATIONS), repeat=2):
        pose = perturbation(middle, np.array([scale, turn]), stage) @ last.votes.pose
        run = runs[(row + column) % len(runs)]
        density = as_density([cast_votes(last.voters, run, pose, pose.inverse()(around))])
        for site, point in np.argwhere(is_site).tolist():
            cells = (z[point] - density.shifts[site]) / density.factors[site]
            votes[point] += bilinear(density.maps[site], cells.real, cells.imag)
    return votes
