"""All levels' shape models as padded arrays, and the fusion of their overlapping fits.

Each step of the search is then one numpy call for all. Points are complex here.
The first axis of every array is the level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from spinefit.arrays import Bools, Complexes, Floats, Ints, to_complex, to_points
from spinefit.clm.stage import Stage
from spinefit.shape.model import ShapeModel
from spinefit.spine.coverage import voting_sites
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.shape_prior import fracture_modes

POSE_DEVIATION = 0.3  # of scale and angle: loose, but it keeps the equations solvable when there are no votes
CENTRE_SLACK = 0.06  # how far `fractures_in_place` may move a centre, in radii: about a click's error


@dataclass(frozen=True)
class Prior:
    """m places on each level's shape, in that shape's frame: mean + u basis + f fractures.

    u is standard normal. f holds each covered vertebra's amounts of the fracture modes: 0 if it is whole.
    """

    mean: Complexes  # (levels, m)
    basis: Complexes  # (levels, parameters, m): shifts, scale and angle, then the modes
    fractures: Complexes  # (levels, covered × N_FRACTURE_MODES, m)
    fractures_in_place: Complexes  # the same, with the spine bent back so that its centres stay

    def blended(self, blends: Floats) -> "Prior":
        """The same prior at other places, which are (levels, k, m) blends of these."""
        weights = blends.transpose(0, 2, 1).astype(complex)
        rows = (each @ weights for each in (self.basis, self.fractures, self.fractures_in_place))
        return Prior((self.mean[:, None] @ weights)[:, 0], *rows)


@dataclass(frozen=True)
class Sites:
    """The places that one stage's forests vote for."""

    blends: Floats  # (levels, sites, points): each site as a blend of its level's points
    point: Ints  # (levels, sites) the point that it is, or -1 if it lies between two
    frame: Ints  # (levels, sites) the vertebra in whose reference frame it is voted for
    index: Ints  # (levels, sites) its position among that frame's sites
    prior: Prior


@dataclass(frozen=True)
class LevelBatch:
    """Padding names one vertebra, or one point, beyond the layout's last."""

    levels: Ints  # (levels,) positions in the layout
    covered: Ints  # (levels, covered)
    indices: Ints  # (levels, points) in the layout's numbering
    vertebra: Ints  # (levels, points) the vertebra that each of those belongs to
    real: Bools  # (levels, points) false for padding
    points: Prior
    centre_blends: Floats  # (levels, covered, points)
    centres: Prior
    click_bias: Complexes  # (levels, covered) from each centre to where clicks fall
    click_error: Floats  # (levels,)
    sites: tuple[Sites, ...]  # of each stage

    def only(self, levels: Sequence[int]) -> Self:
        """The batch of some of these levels."""
        rows = np.searchsorted(self.levels, levels)
        is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1  # then a slice serves, and copies nothing
        return cast(Self, _select(self, slice(rows[0], rows[-1] + 1) if is_run else rows))


@dataclass(frozen=True)
class Poses:
    """Each level's similarity from its shape's frame to the image. Both arrays are (levels, 1)."""

    factor: Complexes
    shift: Complexes

    def to_image(self, points: Complexes) -> Complexes:
        return self.factor * points + self.shift

    def to_frame(self, points: Complexes) -> Complexes:
        return (points - self.shift) / self.factor


def fit_poses(batch: LevelBatch, points: Complexes) -> Poses:
    """The similarities that best take the mean shapes, which are centred, to (levels, points)."""
    mean = batch.points.mean
    factor = np.vecdot(mean, points) / np.vecdot(mean, mean)
    shift = (points * batch.real).sum(axis=1) / batch.real.sum(axis=1)
    return Poses(np.where(factor == 0, 1, factor)[:, None], shift[:, None])


def blend(blends: Floats, points: Complexes) -> Complexes:
    """(levels, k, m) blends of (levels, m) points."""
    return to_complex(blends @ to_points(points))


def inner(first: Complexes, second: Complexes) -> Floats:
    """The dot products of (levels, j, m) and (levels, k, m) rows of points: (levels, j, k)."""
    return first.view(np.float64) @ second.view(np.float64).transpose(0, 2, 1)


def combine_rows(weights: Floats, rows: Complexes) -> Complexes:
    """(levels, j, k) real weights of (levels, k, m) rows of points: (levels, j, m)."""
    return (weights @ rows.view(np.float64)).view(np.complex128)


def batch_levels(model: SpineModel) -> LevelBatch:
    """The batch of all the model's levels. It is built on first use."""
    if "batch" not in model.derived:
        model.derived["batch"] = _build_batch(model)
    batch: LevelBatch = model.derived["batch"]
    return batch


def _build_batch(model: SpineModel) -> LevelBatch:
    layout, owns = model.layout, model.level_models.values()
    parts, beyond = [layout.part(own.covered) for own in owns], len(layout.vertebrae)
    means = [to_complex(own.shape.mean) for own in owns]
    modes = [fracture_modes(mean, part) for mean, part in zip(means, parts, strict=True)]
    basis, fractures = _stack([_basis(own.shape) for own in owns]), _stack(modes)
    centre_blends = _stack([part.centre_blends for part in parts])
    points = Prior(_stack(means), basis, fractures, _in_place(fractures, basis, centre_blends))
    centres = points.blended(centre_blends)
    indices = _stack([layout.indices(own.covered) for own in owns], layout.n_points)
    return LevelBatch(
        levels=np.array(list(model.level_models)),
        covered=_stack([np.array(own.covered) for own in owns], beyond),
        indices=indices,
        vertebra=np.append(layout.vertebra_of_point, beyond)[indices],
        real=indices < layout.n_points,
        points=points,
        centre_blends=centre_blends,
        centres=centres,
        click_bias=_stack([to_complex(own.anchors) for own in owns]) - centres.mean,
        click_error=np.array([own.click_error for own in owns]),
        sites=tuple(_sites(model, stage, points) for stage in model.settings.stages),
    )


def _basis(shape: ShapeModel) -> Complexes:
    """What each parameter adds to the mean shape (POSTERIOR-BASIS)."""
    mean = to_complex(shape.mean)
    modes = to_complex((shape.modes * np.sqrt(shape.variances)).T.reshape(-1, *shape.mean.shape))
    return np.concatenate(
        [np.outer([1, 1j], np.ones(len(mean))), POSE_DEVIATION * np.outer([1, 1j], mean), modes]
    )


def _in_place(changes: Complexes, basis: Complexes, centre_blends: Floats) -> Complexes:
    """Each change of shape, plus the likeliest one that takes the centres back (FRACTURE-IN-PLACE)."""
    seen, moved = (each @ centre_blends.transpose(0, 2, 1) / CENTRE_SLACK for each in (basis, changes))
    parameters = inner(moved, seen) @ np.linalg.inv(inner(seen, seen) + np.eye(seen.shape[1]))
    return changes - combine_rows(parameters, basis)


def _sites(model: SpineModel, stage: Stage, points: Prior) -> Sites:
    layout, blends, frames, indices = model.layout, [], [], []
    for level, own in model.level_models.items():
        groups = {v: (v,) for v in own.covered} if model.settings.share_forests else {level: own.covered}
        each = {frame: voting_sites(len(layout.indices(group)), stage) for frame, group in groups.items()}
        ends = np.cumsum([0, *(sites.shape[1] for sites in each.values())])
        placed = zip(each.values(), ends[:-1], ends[-1] - ends[1:], strict=True)
        blends.append(
            np.vstack([np.pad(sites, [(0, 0), (before, after)]) for sites, before, after in placed])
        )
        frames.append(np.concatenate([np.full(len(sites), frame) for frame, sites in each.items()]))
        indices.append(np.concatenate([np.arange(len(sites)) for sites in each.values()]))
    stacked = _stack(blends)
    point = np.where(stacked.max(axis=2) == 1, stacked.argmax(axis=2), -1)
    frame = _stack(frames, len(layout.vertebrae))
    return Sites(stacked, point, frame, _stack(indices), points.blended(stacked))


def _stack(arrays: Sequence[NDArray[Any]], padding: int = 0) -> NDArray[Any]:
    """Arrays of any sizes as one, each padded at the end of every axis."""
    stacked = np.full((len(arrays), *np.max([a.shape for a in arrays], axis=0)), padding, arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stacked


def _select(value: Any, rows: Ints | slice) -> Any:
    if isinstance(value, np.ndarray):
        return value[rows]
    if isinstance(value, tuple):
        return tuple(_select(each, rows) for each in value)
    return replace(value, **{name: _select(part, rows) for name, part in vars(value).items()})


def fuse(batch: LevelBatch, points: Complexes, weights: Floats, n_points: int) -> Complexes:
    """The layout's points as weighted means of the levels' own, or NaN if none counts (POSTERIOR-FUSE).

    points, weights: (levels, points). The result has one more entry than the layout, for the padding.
    """
    indices, weights = batch.indices.ravel(), (weights * batch.real).ravel()
    x, y, total = (
        np.bincount(indices, weights * part, n_points + 1)
        for part in (points.real.ravel(), points.imag.ravel(), 1)
    )
    fused = (x + 1j * y) * (1 / np.where(total > 0, total, np.nan))
    fused[-1] = 0
    return np.asarray(fused)


def goodness_of_fit(batch: LevelBatch, supports: Floats, blends: Floats) -> Floats:
    """(levels, points) weights: the square of the mean support of each point's vertebra, in that level's fit.

    supports: (levels, sites). blends: (levels, sites, points). With no votes at all, all weights are equal.
    """
    members = (batch.vertebra[:, :, None] == batch.covered[:, None]).astype(float)
    shares = blends @ members
    means = (supports[:, None] @ shares) / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
    return np.asarray((members * means).sum(axis=2) ** 2 + 1e-12)


def central(batch: LevelBatch) -> Floats:
    """(levels, points) weights that keep only each level's own vertebra, as the paper does."""
    return np.asarray(batch.vertebra == batch.levels[:, None], float)
