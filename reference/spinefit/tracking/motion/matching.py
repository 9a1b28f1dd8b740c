"""Find the vertebrae near where they are expected in one frame, by correlating coarse patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints, to_points
from spinefit.geometry.blurring import blur
from spinefit.tracking.motion import lucas_kanade
from spinefit.tracking.motion.joints import step_poses
from spinefit.tracking.motion.patches import (
    PatchGrid,
    correlation,
    high_pass,
    place_grid,
    ratio,
    seen_places,
    weighted_mean,
    weighted_sum,
)
from spinefit.tracking.motion.weighting import misfit_weights
from spinefit.tracking.profiles import STEPS_PER_RADIUS
from spinefit.tracking.windows import Window, cut_window

DETAIL, CONTRAST = 1.5, 3.0  # σ of the high-pass filter, and of the local contrast, in steps
STRONG = 2.0  # an edge with this many times the usual energy counts for half
USUAL_MISFIT = 3.0  # up to this many times the typical squared residual, a place counts fully
REACH = 6  # of the search, in steps
TIED = 1e-9  # scores this close count as equal
STIFFNESS = 0.04  # correlation given up when two neighbours' shifts differ by a step, squared
INERTIA = 0.001  # the same, for a shift of one step
FOUND = 0.25  # the least correlation that counts as a match
UNSEEN = 0.2  # added to the count of vertebrae in view, so that a spine with more of them scores higher
SETTLED = np.radians(2)  # after a step that turns a vertebra further, another is taken
SCALE_CHANGE, SCALE_JUMP = 0.01, 0.05  # spread of the log scale between successive frames, and any two
JUMP_STEPS = 4  # Gauss-Newton steps from poses that are only about right


@dataclass(frozen=True)
class Target:
    """What is searched for.

    templates, weights: (vertebrae, rows, columns) on the grid. covered, stillness: from `find_static_edges`.
    radius: the median one. still: the layer to take away from each frame.
    detail: σ of the high-pass filter. least_match: the least correlation that counts as evidence.
    """

    grid: PatchGrid
    weights: Floats
    templates: Floats
    covered: Window | None
    stillness: Window | None
    radius: float
    still: Window | None = None
    detail: float = DETAIL
    least_match: float = FOUND

    @cached_property
    def kernels(self) -> Floats:
        """The weighted templates, scaled so that a product with a patch of unit contrast is a correlation."""
        weighted = self.weights * self.templates
        norms = np.sqrt(weighted_sum(weighted, self.templates) * self.weights.sum(axis=(1, 2)))
        return ratio(weighted, norms[:, None, None])


@dataclass(frozen=True)
class FrameMatch:
    """The vertebrae in one frame: (vertebrae, 3) poses, a magnification, and what is seen there.

    in_view: (vertebrae,), the share of each body that is neither covered nor beyond the frame.
    """

    poses: Floats
    scale: float
    patches: Floats
    seen: Bools
    in_view: Floats
    correlations: Floats

    @property
    def score(self) -> float:
        """About the mean correlation of the vertebrae in view. One that does not match counts as `FOUND`.

        A sum would prefer a spine one level off to the true one, whenever an end of that has left the frame.
        """
        total = np.vecdot(self.in_view, np.maximum(self.correlations - FOUND, 0))
        return float(FOUND + total / (self.in_view.sum() + UNSEEN))


def find_nearby(frame: Image, target: Target, guess: Floats, scale: float) -> FrameMatch:
    """Within `REACH` steps of a guess at the (vertebrae, 3) poses."""
    window = coarse_window(frame, target, guess, scale)
    match = _refine(window, target, _search(window, target, guess, scale), guess, SCALE_CHANGE)
    if np.abs(match.poses[:, 2] - guess[:, 2]).max() > SETTLED:
        match = _refine(window, target, match, guess, SCALE_CHANGE)
    return match


def find_at(frame: Image, target: Target, poses: Floats, scale: float, steps: int = JUMP_STEPS) -> FrameMatch:
    """From poses that are about right, such as a drawing's, at a magnification that may not be."""
    window = coarse_window(frame, target, poses, scale)
    match = _match_at(window, target, poses, scale)
    for _ in range(steps if target.templates.any() else 0):
        match = _refine(window, target, match, poses, SCALE_JUMP)
    return match


def coarse_window(frame: Image, target: Target, poses: Floats, scale: float, reach: int = REACH) -> Window:
    """Without the still layer: the patches, with room to shift by `reach` steps and then to be refined."""
    corners, step = target.grid.corners(poses, scale), target.grid.step
    window = cut_window(frame, corners, (reach + 3) * step, target.radius / STEPS_PER_RADIUS)
    return window.minus(target.still).shrunk(step)


def _scored(target: Target, poses: Floats, scale: float, patches: Floats, seen: Bools) -> FrameMatch:
    in_view = weighted_mean(seen.astype(np.float32), target.grid.body)
    correlations = correlation(patches, target.templates, target.weights * seen)
    return FrameMatch(poses, scale, patches, seen, in_view, correlations)


def normalised_patches(window: Window, target: Target, z: Complexes) -> tuple[Floats, Bools]:
    """Detail with the same contrast everywhere, so that neither a shadow nor one bright edge decides.

    Bone under a still layer may be far fainter than gas, so there the strongest edges count for less.
    """
    seen = seen_places(window, target.covered, z, target.grid.step)
    detail = high_pass(window.sample(z), target.detail, seen)
    energy = blur(detail * detail, CONTRAST / 2 if target.still else CONTRAST)
    if not target.still:
        return ratio(detail, np.sqrt(energy + 0.1 * energy.mean(axis=(1, 2), keepdims=True))), seen
    usual = np.sqrt(energy).mean(axis=(1, 2), keepdims=True) ** 2
    patches = ratio(detail, np.sqrt(energy + 0.1 * usual) * (1 + ratio(energy, STRONG * usual)))
    return ratio(patches, np.sqrt((patches * patches).mean(axis=(1, 2), keepdims=True))), seen


def _match_at(window: Window, target: Target, poses: Floats, scale: float) -> FrameMatch:
    patches, seen = normalised_patches(window, target, place_grid(poses, scale, target.grid.places))
    return _scored(target, poses, scale, patches, seen)


def best_shifts(scores: Floats) -> Ints:
    """TRACK-CHAIN: the (x, y) shifts with the most score less the chain's penalties, by Viterbi's method.

    scores: (vertebrae, 2 reach + 1, 2 reach + 1), with no shift in the middle.
    """
    offsets = np.arange(scores.shape[1]) - scores.shape[1] // 2
    bending = STIFFNESS * (offsets[:, None] - offsets) ** 2
    totals = scores - INERTIA * (offsets[:, None] ** 2 + offsets**2)
    for level in range(1, len(scores)):
        # The penalty is separable, and a maximum is quickest along the first axis.
        along_rows = (totals[level - 1].T[:, :, None] - bending[:, None, :]).max(axis=0)
        totals[level] += (along_rows[:, None, :] - bending[:, :, None]).max(axis=0)
    shifts, penalty = [], np.zeros(1)
    for total in totals[::-1]:
        net = total - penalty
        row, column = divmod(int((net >= net.max() - TIED).argmax()), len(offsets))  # TRACK-CHAIN-TIES
        shifts.append((offsets[column], offsets[row]))
        penalty = bending[row][:, None] + bending[column]
    return np.array(shifts[::-1])


def _correlate(areas: Floats, kernels: Floats) -> Floats:
    """Each kernel's product with its area, which is `REACH` larger all round, at every whole shift."""
    (count, rows, columns), width, shifts = kernels.shape, areas.shape[2], 2 * REACH + 1
    # Padded to the area's width, a kernel meets one unbroken run of it. That is quicker than an FFT.
    padded = np.zeros((count, rows, width), np.float32)
    padded[..., :columns] = kernels
    length, areas = (rows - 1) * width + columns, np.ascontiguousarray(areas)
    runs = as_strided(areas, (count, shifts, shifts, length), (*areas.strides, areas.itemsize))
    return np.asarray(np.vecdot(runs, padded.reshape(count, 1, 1, -1)[..., :length]))


def _search(window: Window, target: Target, poses: Floats, scale: float) -> FrameMatch:
    """Shift each vertebra by whole steps to where it correlates best, as far as its neighbours agree."""
    grid, (rows, columns) = target.grid, target.templates.shape[1:]
    step = (grid.step * np.exp(1j * grid.tilts)).astype(np.complex64)[:, None, None]
    down, across = (np.arange(-REACH, size + REACH, dtype=np.float32) for size in (rows, columns))
    wider = grid.places[:, :1, :1] + step * (across + 1j * down[:, None])
    areas, areas_seen = normalised_patches(window, target, place_grid(poses, scale, wider))

    shifts = best_shifts(_correlate(areas, target.kernels))
    moved = poses.copy()
    moved[:, :2] += to_points(scale * step.ravel() * np.exp(1j * poses[:, 2]) * (shifts @ [1, 1j]))
    crops = [np.s_[k, y : y + rows, x : x + columns] for k, (x, y) in enumerate((shifts + REACH).tolist())]
    patches, seen = np.array([areas[crop] for crop in crops]), np.array([areas_seen[crop] for crop in crops])
    return _scored(target, moved, scale, patches, seen)


def _refine(
    window: Window, target: Target, match: FrameMatch, expected: Floats, scale_spread: float
) -> FrameMatch:
    """One Gauss-Newton step. A vertebra that does not match keeps its joints as in the `expected` poses."""
    weights = target.weights * match.seen
    gains = lucas_kanade.fit_gains(match.patches, target.templates, weights)
    gains *= match.correlations > target.least_match
    residuals = match.patches - gains[:, None, None] * target.templates
    weights *= misfit_weights(residuals * residuals, weights, USUAL_MISFIT)
    slopes = lucas_kanade.pose_slopes(target.templates, target.grid)
    equations = lucas_kanade.normal_equations(residuals, gains, slopes, weights, match.poses[:, 2])
    step = lucas_kanade.common_scale_step(equations, scale_spread)
    poses = step_poses(match.poses, lucas_kanade.given_scale(equations, step), expected, target.radius)
    return _match_at(window, target, poses, match.scale * float(np.exp(step.item())))
