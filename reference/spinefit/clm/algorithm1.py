"""Algorithm 1 of Bromiley et al.: match the shape model to the votes, in ever smaller discs."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit.arrays import Bools, Floats, Ints
from spinefit.clm.frame import nearest_pixels
from spinefit.clm.stage import Stage
from spinefit.geometry.similarity import Similarity
from spinefit.shape.chi_squared import chi_squared_quantile
from spinefit.shape.ellipsoid import limit_to_ellipsoid
from spinefit.shape.model import ShapeModel, fit_shape

PLAUSIBLE_SHARE = 0.98  # of a Gaussian's samples that M_t lets through
TIE = 1e-9  # votes within this share of the most are tied; so are squared distances within it


@dataclass(frozen=True)
class MatchedPoints:
    points: Floats  # (n, 2) in the reference frame
    found: Bools  # (n,) whether the point's last disc held any vote


def quality_of_fit(maps: Floats, corners: Ints, points: Floats) -> float:
    """Q of Eq. 2: the sum of each point's votes at its nearest pixel (MATCH-QUALITY, MATCH-QUALITY-PIXEL)."""
    cells = nearest_pixels(points) - corners
    inside = np.flatnonzero(((cells >= 0) & (cells < maps.shape[1])).all(axis=1))
    return float(maps[inside, cells[inside, 1], cells[inside, 0]].sum())


def disc_radii(r_max: float, r_t: float, k_r: float) -> list[float]:
    """Steps 1, 2 and (e): r_max, k_r r_max, and so on while r ≥ r_t (MATCH-RADII)."""
    radii, radius = [], r_max
    while radius >= r_t:
        radii.append(radius)
        radius *= k_r
    return radii


def best_in_discs(maps: Floats, corners: Ints, points: Floats, radius: float) -> tuple[Floats, Bools]:
    """Step (a): each point's pixel with most votes (MATCH-PEAK), and whether it had any.

    Only pixels nearer than `radius` count (MATCH-DISC). Of tied ones the nearest wins (MATCH-TIE-NEAREST),
    then the top one, then the left one (MATCH-TIE-ORDER). With no votes a point stays (MATCH-EMPTY).
    """
    reach = int(np.ceil(radius))
    side = min(2 * reach + 1, maps.shape[1])
    starts = (nearest_pixels(points) - corners - reach).clip(0, maps.shape[1] - side)
    windows = sliding_window_view(maps, (side, side), axis=(1, 2))[np.arange(len(maps)), *starts.T[::-1]]
    away = ((starts + corners - points)[..., None] + np.arange(side)) ** 2
    squared = (away[:, 1, :, None] + away[:, 0, None, :]).reshape(len(maps), -1)
    votes = windows.reshape(squared.shape) * (squared < radius * radius)
    most = votes.max(axis=1, keepdims=True)
    squared = np.where(votes >= most * (1 - TIE), squared, np.inf)
    best = (squared <= squared.min(axis=1, keepdims=True) + TIE).argmax(axis=1)
    peaks = starts + corners + np.stack([best % side, best // side], axis=1)
    return np.where(most > 0, peaks, points), most[:, 0] > 0


def constrain(model: ShapeModel, b: Floats) -> Floats:
    """Step (c): the nearest b that meets the bound of Eq. 2 (MATCH-FIT)."""
    return limit_to_ellipsoid(b, model.variances, chi_squared_quantile(PLAUSIBLE_SHARE, len(b)))


def update_points(model: ShapeModel, pose: Similarity, b: Floats, peaks: Floats, r_t: float) -> Floats:
    """Step (d): T(mean + P b + r) (MATCH-UPDATE).

    The residual r leads on to the peak, but is no longer than r_t (MATCH-RESIDUAL).
    """
    modelled = model.instance(b)
    residuals = pose.inverse()(peaks) - modelled
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    return pose(modelled + residuals * (r_t / np.maximum(lengths, r_t)))


def plausible_start(model: ShapeModel, points: Floats) -> tuple[Similarity, Floats]:
    """Step 1: the pose of (n, 2) image points, and the nearest plausible mean + P b (MATCH-START)."""
    pose, b = fit_shape(model, points)
    return pose, model.instance(constrain(model, b))


def match_shape(model: ShapeModel, maps: Floats, corners: Ints, start: Floats, stage: Stage) -> MatchedPoints:
    """Step 2, from (n, 2) points (MATCH-LOOP).

    Without the shape constraint each point simply moves to its peak (MATCH-FREE).
    """
    points, found = start, np.ones(len(start), bool)
    for radius in disc_radii(stage.d_search, stage.r_t, stage.k_r):
        points, found = best_in_discs(maps, corners, points, radius)
        if stage.shape_constraint:
            pose, b = fit_shape(model, points)
            points = update_points(model, pose, constrain(model, b), points, stage.r_t)
    return MatchedPoints(points, found)
