"""The layer of a clip that stands still, such as ribs, the iliac crest or a support.

A radiograph adds up everything along the beam. A frame is therefore one still layer plus a moving template
for each vertebra, and either can be estimated once the other is taken away. They are estimated by turns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints, to_complex
from spinefit.geometry.blurring import blur
from spinefit.tracking.motion.follower import Follower
from spinefit.tracking.motion.patches import (
    Bone,
    PatchGrid,
    grid_corners,
    high_pass,
    patch_grid,
    place_grid,
    ratio,
    seen_places,
    weighted_mean,
)
from spinefit.tracking.outlines import pose_distances
from spinefit.tracking.profiles import STEPS_PER_RADIUS as FINEST_STEPS
from spinefit.tracking.windows import Window, cut_window

SAMPLED_FRAMES = 48
STEPS_PER_RADIUS = 16
MARGIN = 0.35  # how far beyond its bone a patch counts, in radii
DETAIL = 0.35  # σ of the high-pass filter, in radii
TURNS = 3  # of estimating the templates and then the layer
FAINT = 0.1  # a layer fades out where its energy is under this share of the bone's
OVERLAID = 0.6  # a clip has a still layer if one that is not faint covers this share of some patch
# An edge that a vertebra slides along fits both layers. In a template it would hold the vertebra to its
# present path, so the first templates keep no more than this many times their rim's median energy. They keep
# less in a clip whose still layer is strong enough for a vertebra to stick to.
FIRST_TEMPLATE, STUCK_TEMPLATE = 2.0, 0.3
SHORT_TRAVEL = 0.27  # one that travels fewer radii keeps all edges as strong as bone's, or it would lose them


def spread_frames(poses: Floats, usable: Bools) -> Ints:
    """Usable frames at even steps of the spine's path, so that a long rest does not pass for stillness."""
    steps = np.abs(np.diff(to_complex(poses[usable, :, :2]), axis=0)).max(axis=1) + 1e-6
    path = np.append(0, np.cumsum(steps))
    return np.flatnonzero(usable)[np.unique(np.searchsorted(path, np.linspace(0, path[-1], SAMPLED_FRAMES)))]


def mean_detail(frames: Sequence[Image], chosen: Ints, radius: float) -> Window:
    """A first guess at the layer, which needs no poses. It includes any vertebra that hardly moves."""
    total = sum(frames[index].astype(np.float32) for index in chosen)
    mean = Window(np.asarray(total) / len(chosen)).shrunk(radius / FINEST_STEPS)
    return replace(mean, cells=high_pass(mean.cells, DETAIL * radius / mean.cell))


@dataclass(frozen=True)
class Samples:
    """The patches of some frames: (frames, vertebrae, rows, columns) places, grey values and what is seen.

    travels: how far each vertebra moves, in radii.
    """

    grid: PatchGrid
    places: Complexes
    greys: Floats
    seen: Bools
    travels: Floats


def sample_frames(run: Follower, bones: Sequence[Bone], poses: Floats, usable: Bools) -> Samples:
    """Cut the patches from some usable frames of a run, at these (frames, vertebrae, 3) poses."""
    chosen, radius = spread_frames(poses, usable), run.target.radius
    grid = patch_grid(bones, poses[chosen[0]], radius, radius / STEPS_PER_RADIUS, MARGIN)
    places, greys, seen = [], [], []
    for index in chosen:
        places.append(z := place_grid(poses[index], run.found[index].scale, grid.places))
        window = cut_window(run.frames[index], grid_corners(z), 3 * grid.step, radius / FINEST_STEPS)
        greys.append(window.sample(z))
        seen.append(seen_places(window, run.target.covered, z, grid.step))
    travels = pose_distances(poses[chosen], poses[chosen[0]], radius).max(axis=0)
    return Samples(grid, np.array(places), np.array(greys), np.array(seen), travels)


def is_overlaid(samples: Samples, blank: Window) -> bool:
    """Whether the templates leave much unexplained at fixed places of the frame. blank: a layer of zeros."""
    patches, templates = _patches_and_templates(samples, None)
    layer = _updated(samples, blank, patches - templates)
    strong = replace(layer, cells=strength(layer, templates, samples.grid) >= 1).nearest(samples.places[::4])
    return bool(weighted_mean(strong.mean(axis=0), samples.grid.whole).max() > OVERLAID)


def misfits(samples: Samples, layer: Window | None) -> Floats:
    """For each vertebra, the mean squared residual that this layer and one template leave."""
    patches, templates = _patches_and_templates(samples, layer)
    return weighted_mean((samples.seen * (patches - templates) ** 2).mean(axis=0), samples.grid.whole)


def separate(samples: Samples, blank: Window, is_stuck: bool) -> Window:
    """The still layer, after a few turns."""
    patches, templates = _patches_and_templates(samples, None)
    energy = blur(templates**2, 2)
    rims = [np.quantile(each[on > 0], [0.5, 0.9]) for each, on in zip(energy, samples.grid.rim, strict=True)]
    usual, strong = np.transpose(rims)
    kept = usual * (STUCK_TEMPLATE if is_stuck else FIRST_TEMPLATE)
    kept += np.median(strong) / (1 + (samples.travels / SHORT_TRAVEL) ** 4)
    templates *= np.minimum(ratio(kept[:, None, None], energy), 1)
    layer = _updated(samples, blank, patches - templates)
    for _ in range(TURNS - 1):
        patches, templates = _patches_and_templates(samples, layer)
        layer = _updated(samples, layer, patches - templates)
    return layer


def _patches_and_templates(samples: Samples, layer: Window | None) -> tuple[Floats, Floats]:
    greys = samples.greys - layer.sample(samples.places) if layer else samples.greys
    patches = high_pass(greys, DETAIL * STEPS_PER_RADIUS, samples.seen)
    return patches, ratio(patches.sum(axis=0), samples.seen.sum(axis=0, dtype=np.float32))


def _updated(samples: Samples, layer: Window, residuals: Floats) -> Window:
    update = LayerUpdate(layer, samples.grid.step)
    update.add(samples.places, residuals, samples.seen * samples.grid.whole)
    return update.updated()


class LayerUpdate:
    """Gathers what the templates leave unexplained at each place of the frame. step: of the patches."""

    def __init__(self, layer: Window, step: float) -> None:
        self._layer, self._step = layer, step / layer.cell
        self._totals = np.zeros((2, layer.cells.size), np.float32)

    def add(self, places: Complexes, residuals: Floats, weights: Floats) -> None:
        """The arrays have one shape. The residuals are those of frames that lack the present layer."""
        counted = weights > 0
        cells, weights = self._layer.cell_indices(places[counted]), weights[counted]
        np.add.at(self._totals[0], cells, weights * residuals[counted])
        np.add.at(self._totals[1], cells, weights)

    def updated(self) -> Window:
        """The layer plus the mean residual."""
        # The blur fills the cells between a patch's samples.
        sums, weights = blur(self._totals.reshape(2, *self._layer.cells.shape), self._step / 3)
        # One more frame's weight keeps a place that few frames show from taking up their noise.
        return replace(self._layer, cells=self._layer.cells + sums / (weights + self._step**-2))


def strength(layer: Window, templates: Floats, grid: PatchGrid) -> Floats:
    """For each cell of a layer, its local energy over the least that is not faint beside the bones'.

    Parallax and errors of pose leave a faint false layer, which would preserve those errors if it were kept.
    """
    cells, bones = grid.step / layer.cell, weighted_mean(high_pass(templates, 2) ** 2, grid.body)
    energy = blur(high_pass(blur(layer.cells, cells / 2), 2 * cells) ** 2, 4 * cells)
    return ratio(energy, np.array(FAINT * np.median(bones)))
