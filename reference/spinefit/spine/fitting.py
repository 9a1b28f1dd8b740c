"""Fit one image, and say how far to trust each vertebra."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Literal, get_args

import numpy as np

from spinefit.arguments import checked_image, checked_points, checked_spacing, checked_type
from spinefit.arrays import Floats, Image, known, short_repr
from spinefit.errors import InputError
from spinefit.geometry.polygons import rms_radius
from spinefit.geometry.resampling import enlargement, shrink
from spinefit.layout import Facing
from spinefit.spine.confidence.calibration import predict_error
from spinefit.spine.confidence.causes import Cause, is_about_names
from spinefit.spine.confidence.flags import causes
from spinefit.spine.confidence.retries import Orientation, Request, best_attempt, mirror
from spinefit.spine.coverage import owner_of, voted_for
from spinefit.spine.examples import mirrored
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.batches import batch_levels
from spinefit.spine.posterior.search import start_poses
from spinefit.spine.search import Search, levels_to_fit

LARGE_IMAGE = 4_000_000  # an image of this many pixels is shrunk before the search,
SMALL_IMAGE = 250_000  # but to no fewer than these
OVERSAMPLING = 1.5  # the shrunk image keeps this many pixels across each pixel of the finest reference frame

Trace = Callable[[Image, Search], None]  # receives the image as it was searched, and that search


@dataclass(frozen=True)
class LevelFit:
    """How far to trust one vertebra's outline."""

    name: str
    search_ms: float  # its share of the image's search, by the number of points that it voted for
    expected_error: float  # in pixels; NaN unless the model was calibrated on real images
    cause: Cause | Literal[""]  # the first for which it is flagged
    name_cause: Cause | Literal[""] = (
        ""  # any that doubts its name, which correcting the outline does not settle
    )

    @property
    def flagged(self) -> bool:
        return bool(self.cause)


@dataclass(frozen=True)
class SpineFit:
    """Points are (n, 2) in the layout's numbering, and NaN for a vertebra that was not fitted."""

    points: Floats
    levels: tuple[LevelFit, ...]  # those that were fitted, from the top
    start: Floats  # before any vote
    stage_points: tuple[Floats, ...]  # after each stage; the last are `points`
    facing: Facing | None  # None without endplates
    # How the image was searched. The points are always those of the image as it was given.
    mirrored: bool = False
    negative: bool = False  # with its grey values inverted
    shrink_factor: int = 1
    names_are_doubtful: bool = False  # even where a level shows another cause first

    __repr__ = short_repr


def fit_image(
    model: SpineModel,
    image: Image,
    centres: Floats | None = None,
    spacing_mm: float | None = None,
    trace: Trace | None = None,
    *,
    fill: bool = False,
    facing: Facing | None = None,
) -> SpineFit:
    """Outline the vertebrae of one image.

    model: from `train_model` or `load_model`.
    image: (rows, columns) grey values with square pixels.
    centres: (vertebrae, 2) clicks (x, y), and NaN for a vertebra that is not to be fitted.
        Without them the model looks for the spine itself.
    spacing_mm: the size of a pixel. It gives the vertebrae's size when there are under two clicks.
    fill: fit every level in view, and take the clicks, even one, only as naming the levels.
    facing: "left" or "right", the side of the image that the patient faces. Else the model tells, if it can.

    Returns the outlines and, for each fitted level, its expected error and any cause for doubt.
    Raises `InputError` if an argument has the wrong shape or type.

    >>> import spinefit
    >>> from spinefit.phantom.dxa import dxa_layout, make_dxa
    >>> *seen, unseen = (make_dxa(seed=0, index=index, levels=("L1", "L2")) for index in range(5))
    >>> layout = dxa_layout(("L1", "L2"))
    >>> examples = spinefit.Examples([scan.image for scan in seen], [scan.points for scan in seen], layout)
    >>> small = {"find_spine": False, "calibrate": False, "stage": {"n_trees": 1, "n_samples": 100}}
    >>> model = spinefit.train_model(examples, spinefit.choose_settings("fast", examples, small))
    >>> fit = spinefit.fit_image(model, unseen.image, unseen.centres)
    >>> [level.name for level in fit.levels], fit.points.shape == unseen.points.shape
    (['L1', 'L2'], True)
    """
    layout = checked_type(model, SpineModel, "model").layout
    image, clicks = checked_image(image, "image"), _checked_clicks(model, centres)
    spacing_mm = checked_spacing(spacing_mm)
    if facing not in (None, *get_args(Facing)):
        raise InputError(f"facing must be left or right, not {facing!r}")
    check_can_fill(model, fill)
    if known(clicks).any() and not fill and not levels_to_fit(model, clicks):
        raise InputError(f"no centre is on a level that the model fits: {', '.join(model.levels)}")
    _unpack_forests(model, clicks)

    began = perf_counter()
    factor = shrink_factor(model, image, clicks, spacing_mm)
    enlarge = enlargement(factor)
    given = (
        Orientation(shrink(image, factor), enlarge.inverse()(clicks))
        if factor > 1
        else Orientation(image, clicks)
    )
    turned = facing and model.facing and facing != model.facing
    request = Request(spacing_mm and factor * spacing_mm, fill, facing is not None)
    best = best_attempt(model, mirror(given) if turned else given, request)
    flags = causes(model, best)
    milliseconds = 1000 * (perf_counter() - began)

    if trace:
        trace(best.orientation.image, best.search)
    found = np.array([best.search.start, *best.search.stage_points])
    start, *stage_points = enlarge(mirrored(found, given.image) if best.orientation.mirrored else found)
    if model.calibration and (share := model.calibration.search_share) < 1:  # POSTERIOR-SHARE
        stage_points[-1] = start + share * (stage_points[-1] - start)
    levels = _level_fits(model, best.quality, flags, stage_points[-1], milliseconds)
    return SpineFit(
        stage_points[-1],
        levels,
        start,
        tuple(stage_points),
        layout.facing(stage_points[-1]),
        best.orientation.mirrored,
        best.orientation.negative,
        factor,
        names_are_doubtful=2 * sum(any(map(is_about_names, own)) for own in flags.values()) >= len(flags),
    )


def _level_fits(
    model: SpineModel,
    quality: Mapping[int, Floats],
    flags: Mapping[int, list[Cause]],
    points: Floats,
    milliseconds: float,
) -> tuple[LevelFit, ...]:
    """Each fitted level's share of the time, its expected error in pixels, and its cause for doubt."""
    layout, radii, levels = model.layout, model.layout.radii(points), []
    votes = {level: len(layout.indices(voted_for(level, layout, model.settings))) for level in quality}
    for level, features in quality.items():
        error = np.nan
        if model.calibration and not model.simulated:
            error = predict_error(model.calibration, features)[1] * float(radii[level])
        share = votes[level] / sum(votes.values())
        own = flags[level]
        of_name = next(filter(is_about_names, own), None)
        levels.append(
            LevelFit(layout.names[level], share * milliseconds, error, own[0] if own else "", of_name or "")
        )
    return tuple(levels)


def check_can_fill(model: SpineModel, fill: bool) -> None:
    if fill and not model.chain:
        raise InputError(
            "this model has no finder, so it cannot fill in levels; train one with find_spine = true"
        )


def _checked_clicks(model: SpineModel, centres: Floats | None) -> Floats:
    count = len(model.layout.vertebrae)
    return np.full((count, 2), np.nan) if centres is None else checked_points(centres, (count,), "centres")


def shrink_factor(model: SpineModel, image: Image, clicks: Floats, spacing_mm: float | None) -> int:
    """By how much to shrink a large image first, since it is far finer than our finest reference frame.

    This is POSTERIOR-SHRINK-FACTOR. The paper's search resamples the image as it is.
    """
    if image.size < LARGE_IMAGE or not model.settings.share_forests:
        return 1
    levels = levels_to_fit(model, clicks) or list(model.level_models)
    radius = np.abs(start_poses(model, np.array(levels), image.shape, clicks, spacing_mm).factor).min()
    finest = model.voters[owner_of(levels[0], model.layout, model.settings), len(model.settings.stages) - 1]
    pixels_per_cell = radius / float(rms_radius(finest.frame.mean))
    largest = min((image.size / SMALL_IMAGE) ** 0.5, *image.shape)
    return int(np.clip(pixels_per_cell / OVERSAMPLING, 1, largest))


def _unpack_forests(model: SpineModel, clicks: Floats) -> None:
    """Trees are read and unpacked when they are first used, which must not count as searching."""
    if model.settings.estimator == "posterior":
        batch_levels(model)
    for level in levels_to_fit(model, clicks):
        for stage in range(len(model.settings.stages)):
            model.voters[owner_of(level, model.layout, model.settings), stage].groups  # noqa: B018
