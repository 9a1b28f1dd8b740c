"""Coarse poses: search frame after frame, outwards from every annotated one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints, to_complex, to_points
from spinefit.parallel import Progress
from spinefit.tracking.fixtures import Fixtures, find_fixtures, find_moving, usable_places
from spinefit.tracking.joints import joint_spread, step_poses
from spinefit.tracking.patches import (
    PatchGrid,
    blur,
    fit_gains,
    grid_places,
    high_pass,
    normal_equations,
    patch_grid,
    place_grid,
    pose_slopes,
    ratio,
    weighted_sum,
)
from spinefit.tracking.windows import Window, cut_window

STEPS_A_RADIUS = 11
REACH = 9  # of the search, in steps
STIFFNESS = 0.04  # correlation given up when two neighbours' shifts differ by a step, squared
INERTIA = 0.001  # the same, for a shift of one step
FOUND = 0.25  # the least correlation that counts as a match
LOST_SHARE = 0.4  # of a vertebra's usual correlation; a blurred frame keeps about half,
DOUBTFUL_SHARE = 0.6  # but so does a wrong match, which lasts:
DOUBTFUL_FRAMES = 7  # so doubt counts if it holds in most of this many frames


@dataclass(frozen=True)
class Followed:
    """A window a frame, (frames, vertebrae, 3) poses, and where a vertebra was not found."""

    windows: list[Window]
    poses: Floats
    lost: Bools
    fixtures: Fixtures | None


def follow(
    frames: Sequence[Image],
    shapes: Sequence[Complexes],
    drawn: Mapping[int, Floats],
    radius: float,
    window_step: float,
    progress: Progress,
) -> Followed:
    """Find the vertebrae in every frame, given their (vertebrae, 3) poses in the `drawn` ones.

    If something that stands still turns out to be in their way, they are followed again without it.
    """
    grid = patch_grid(shapes, drawn[min(drawn)], radius, radius / STEPS_A_RADIUS)
    spread = joint_spread(len(shapes), radius)
    again = partial(_follow, frames, drawn, grid, spread, window_step, progress)
    followed = again(None)
    moving = find_moving(shapes, followed.poses, grid.step)
    fixtures = find_fixtures(frames, followed.poses, grid) if moving.any() else None
    if not fixtures:
        return followed
    followed = again(fixtures)
    # A vertebra that stays put even now was not held back: the still edges are its own, and it needs them.
    moving |= find_moving(shapes, followed.poses, grid.step) & (followed.lost.mean(axis=0) < 0.5)
    return followed if moving.all() else again(replace(fixtures, avoiding=moving))


def _follow(
    frames: Sequence[Image],
    drawn: Mapping[int, Floats],
    grid: PatchGrid,
    spread: Floats,
    window_step: float,
    progress: Progress,
    fixtures: Fixtures | None,
) -> Followed:
    """The template is the running mean of the patches matched so far."""
    poses, matches = np.empty((len(frames), len(spread), 3)), np.ones((len(frames), len(spread)))
    windows: dict[int, Window] = {}
    totals, counts = np.zeros_like(grid.weights), np.zeros_like(grid.weights)
    for index, previous in tracking_order(len(frames), sorted(drawn)):
        pose = drawn[index] if index in drawn else poses[previous]
        corners = place_grid(pose, grid.places[[0, -1]][:, [0, -1]])
        windows[index] = cut_window(frames[index], corners, REACH * grid.step, window_step)
        coarse, templates = windows[index].shrunk(grid.step), ratio(totals, counts)
        if index not in drawn:
            shifted = _search(coarse, fixtures, pose, templates, grid)
            pose = step_poses(shifted, *_evidence(coarse, fixtures, shifted, templates, grid), pose, spread)
        patches, seen = _sample(coarse, fixtures, pose, grid.places)
        if index not in drawn:
            matches[index] = correlation(patches, templates, grid.weights * seen)
        trust = seen * (matches[index].astype(np.float32) - FOUND).clip(0)[:, None, None]
        totals += trust * patches
        counts += trust
        poses[index] = pose
        progress("Following", len(windows), len(frames))
    return Followed([windows[index] for index in range(len(frames))], poses, find_lost(matches), fixtures)


def tracking_order(count: int, drawn: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each frame and the one it starts from: outwards from the nearest annotation, the earlier at a tie."""
    yield from ((index, index) for index in drawn)
    ends = [-1, *((first + second) // 2 for first, second in pairwise(drawn)), count - 1]
    for source, (before, last) in zip(drawn, pairwise(ends), strict=True):
        yield from ((index, index + 1) for index in range(source - 1, before, -1))
        yield from ((index, index - 1) for index in range(source + 1, last + 1))


def find_lost(matches: Floats) -> Bools:
    """Where (frames, vertebrae) correlations are low, or far below that vertebra's good ones."""
    usual = np.quantile(matches, 0.9, axis=0)
    doubtful, half = matches < DOUBTFUL_SHARE * usual, DOUBTFUL_FRAMES // 2
    nearby = sliding_window_view(np.pad(doubtful, [(half, half), (0, 0)]), DOUBTFUL_FRAMES, axis=0).sum(
        axis=-1
    )
    return np.asarray((matches < np.maximum(FOUND, LOST_SHARE * usual)) | (doubtful & (nearby > half)))


def correlation(patches: Floats, templates: Floats, weights: Floats) -> Floats:
    """Σ w p t / √(Σ w p² Σ w t²) of each vertebra."""
    energies = weighted_sum(patches**2, weights) * weighted_sum(templates**2, weights)
    return ratio(weighted_sum(patches * templates, weights), np.sqrt(energies))


def best_shifts(scores: Floats) -> Ints:
    """The (x, y) shifts that maximise the sum of scores less the chain's penalties, by Viterbi's method.

    scores: (vertebrae, 2 reach + 1, 2 reach + 1), with no shift in the middle.
    """
    offsets = np.arange(scores.shape[1]) - scores.shape[1] // 2
    bending = STIFFNESS * (offsets[:, None] - offsets) ** 2
    totals = scores - INERTIA * (offsets[:, None] ** 2 + offsets**2)
    for level in range(1, len(scores)):
        along_rows = (totals[level - 1][:, None, :] - bending).max(axis=2)  # the penalty is separable
        totals[level] += (along_rows[None] - bending[:, :, None]).max(axis=1)
    shifts, penalty = [], np.zeros(1)
    for total in totals[::-1]:
        row, column = np.unravel_index(np.argmax(total - penalty), total.shape)
        shifts.append(offsets[[column, row]])
        penalty = bending[row][:, None] + bending[column]
    return np.array(shifts[::-1])


def _search(
    window: Window, fixtures: Fixtures | None, poses: Floats, templates: Floats, grid: PatchGrid
) -> Floats:
    """Shift each vertebra to where its template correlates best, as far as its neighbours agree."""
    rows, columns = grid.places.shape
    areas, seen = _sample(
        window, fixtures, poses, grid_places(rows // 2 + REACH, columns // 2 + REACH, grid.step)
    )
    size = [-(-length // 8) * 8 for length in areas.shape[1:]]  # lengths that suit the FFT
    weighted = grid.weights * templates
    spectrum = np.fft.rfft2(areas * seen, size) * np.fft.rfft2(weighted, size).conj()
    products = np.fft.irfft2(spectrum, size)[:, : 2 * REACH + 1, : 2 * REACH + 1]
    norms = np.sqrt(weighted_sum(weighted, templates) * grid.weights.sum(axis=(1, 2)))
    shifts = best_shifts(ratio(products, norms[:, None, None])).astype(float)
    moved = poses.copy()
    moved[:, :2] += to_points(grid.step * np.exp(1j * poses[:, 2]) * to_complex(shifts))
    return moved


def _evidence(
    window: Window, fixtures: Fixtures | None, poses: Floats, templates: Floats, grid: PatchGrid
) -> tuple[Floats, Floats]:
    """Normal equations for each pose. A vertebra that does not match gives none."""
    patches, seen = _sample(window, fixtures, poses, grid.places)
    weights = grid.weights * seen
    gains = fit_gains(patches, templates, weights) * (correlation(patches, templates, weights) > FOUND)
    residuals = patches - gains[:, None, None] * templates
    return normal_equations(residuals, gains, pose_slopes(templates, grid), weights, poses[:, 2])


def _sample(
    window: Window, fixtures: Fixtures | None, poses: Floats, places: Complexes
) -> tuple[Floats, Bools]:
    """Patches with the same contrast everywhere, so that neither a shadow nor one bright edge decides."""
    z = place_grid(poses, places)
    detail = high_pass(window.sample(z), 1.5)
    energy = blur(detail**2, 3.0)
    return ratio(detail, np.sqrt(energy + 0.1 * energy.mean(axis=(1, 2), keepdims=True))), usable_places(
        window, fixtures, z
    )
