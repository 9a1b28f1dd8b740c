"""Refit a vertebra round the points that a reader has pinned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spinefit.arguments import checked_flags, checked_image, checked_points, checked_type
from spinefit.arrays import Bools, Floats, Image, to_complex
from spinefit.errors import InputError
from spinefit.geometry.similarity import fit_similarities
from spinefit.spine.coverage import owner_of, voting_sites
from spinefit.spine.examples import mirrored
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.batches import Poses, batch_levels
from spinefit.spine.posterior.estimator import Measurement, Symmetric, instance, most_probable
from spinefit.spine.posterior.fractures import Diagnosis, scaled_maps
from spinefit.spine.posterior.steps import (
    LevelShapes,
    SearchTask,
    measure_pins,
    outlines_of,
    prior_given,
    shape_given_votes,
    vote,
    vote_round_sites,
)
from spinefit.spine.posterior.vote_density import as_density

FREE_ERROR = 0.3  # how far a free point may lie from where it was, in radii, before votes are cast
REFIT_STAGES = 2  # only the last of a model's stages run, since the outline is already near


def refit_vertebra(
    model: SpineModel, image: Image, points: Floats, pinned: Bools, following: Bools | None = None
) -> Floats:
    """Let a vertebra's free points follow its pinned ones, by the shape model and the votes.

    points: (n, 2) the outlines, with each pinned point where it must lie, and NaN for an absent vertebra.
    pinned: (n,) booleans. Each vertebra with a pinned point is refitted, and the others stay as they are.
    following: (vertebrae,) booleans. These are refitted too, since neighbours tend to be off in the same way.

    Returns the new (n, 2) points. A level that the model does not fit stays as it is too.

    >>> import numpy as np
    >>> import spinefit
    >>> from spinefit.files.models.builtin import BUILTIN_MODEL
    >>> from spinefit.phantom.radiograph import make_radiograph
    >>> model, film = spinefit.load_model(BUILTIN_MODEL), make_radiograph(seed=1, field=("T12", "S2"))
    >>> pinned = np.arange(len(film.points)) == len(film.points) - 1
    >>> refitted = spinefit.refit_vertebra(model, film.image, film.points, pinned)
    >>> np.array_equal(refitted[-1], film.points[-1])
    True
    """
    layout, image = checked_type(model, SpineModel, "model").layout, checked_image(image, "image")
    points = checked_points(points, (layout.n_points,))
    pinned = checked_flags(pinned, (layout.n_points,), "pinned")
    if not layout.present(points)[layout.vertebra_of_point[pinned]].all():
        raise InputError("a pinned point must belong to a vertebra that has all its points")
    chosen = set(layout.vertebra_of_point[pinned].tolist())
    if following is not None:
        following = checked_flags(following, (len(layout.vertebrae),), "following")
        chosen |= set(np.flatnonzero(following & layout.present(points)).tolist())
    levels = sorted(chosen & set(model.level_models))
    if not levels:
        return points.copy()

    # The model's shapes face one way, so a spine that faces the other is refitted in a mirror.
    turned = model.facing is not None and layout.facing(points) not in (model.facing, None)
    seen = (image[:, ::-1], mirrored(points, image)) if turned else (image, points)
    free = np.isin(layout.vertebra_of_point, levels) & ~pinned
    near = [level for level in range(levels[0] - 1, levels[-1] + 2) if level in model.level_models]
    refitted = _search_with_pins(model, usual_polarity(model, *seen, near), seen[1], free, levels)
    return np.where(free[:, None], mirrored(refitted, image) if turned else refitted, points)


def usual_polarity(model: SpineModel, image: Image, points: Floats, levels: Sequence[int]) -> Image:
    """The image or its negative: the one whose votes gather more tightly round these levels' outlines."""
    layout, last = model.layout, len(model.settings.stages) - 1
    image = np.ascontiguousarray(image)
    if not model.settings.share_forests:  # the paper's method takes an image as it is
        return image
    drawn = [level for level in levels if layout.present(points)[level]]

    def sharpness(seen: Image) -> float:
        votes = []
        for level in drawn:
            voters, outline = (
                model.voters[owner_of(level, layout, model.settings), last],
                layout.indices([level]),
            )
            sites = voting_sites(len(outline), voters.stage) @ to_complex(points[outline])
            votes += vote_round_sites(voters, seen, sites[None])
        return float(np.log(scaled_maps(as_density(votes), voters.stage).max(axis=(1, 2))).mean())

    return max(image, -image if image.dtype.kind == "f" else ~image, key=sharpness)


def _search_with_pins(
    model: SpineModel, image: Image, points: Floats, free: Bools, levels: Sequence[int]
) -> Floats:
    """Move the free ones of (n, 2) points, which belong to these levels, and hold the rest."""
    layout, batch = model.layout, batch_levels(model).only(levels)
    given = np.append(to_complex(points), np.nan)
    visible = np.isin(np.arange(len(layout.vertebrae) + 1), levels)
    pins = np.where(np.append(free, True), np.nan, given)
    task = SearchTask(model, image, batch, np.full(len(visible), np.nan, complex), 1.0, visible, pins)
    # A reader often corrects a fracture that the search missed, so these vertebrae may take such shapes.
    diagnosis = replace(Diagnosis.whole(len(layout.vertebrae)), log_odds=np.where(visible, 0.0, np.nan))

    given, there = np.nan_to_num(given[batch.indices]), ~np.isnan(given[batch.indices])
    fits = [
        fit_similarities(mean[own], z[own])
        for mean, z, own in zip(batch.points.mean, given, there, strict=True)
    ]
    poses = Poses(*np.array(fits).T[..., None])
    shape = prior_given(batch.points, batch, diagnosis)
    loosely = Measurement(shape, poses.to_frame(given), Symmetric(there / FREE_ERROR**2))
    start = poses.to_image(instance(shape, most_probable([loosely, *measure_pins(task, shape, poses)])))
    estimate = LevelShapes(start, np.ones(start.shape), diagnosis)
    for number in range(len(model.settings.stages))[-REFIT_STAGES:]:
        votes = vote(task, number, estimate)
        # The outline is near and the reader is waiting, so no window is repeated.
        brief = replace(votes.stage, windows=tuple(dict.fromkeys(votes.stage.windows)))
        estimate = shape_given_votes(task, replace(votes, stage=brief), estimate)
    return outlines_of(task, estimate)
