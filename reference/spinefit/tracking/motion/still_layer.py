"""The layer of a clip that stands still, such as ribs, the iliac crest or a support.

A radiograph adds up everything along the beam. A frame is therefore one still layer plus a moving template
for each vertebra, and either can be estimated once the other is taken away. They are estimated by turns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints, to_complex
from spinefit.geometry.blurring import blur
from spinefit.tracking.motion.follower import Follower, follow_frames
from spinefit.tracking.motion.losing import LEAST_SEEN, find_lost
from spinefit.tracking.motion.matching import FOUND, find_at
from spinefit.tracking.motion.patches import (
    PatchGrid,
    high_pass,
    patch_grid,
    ratio,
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
# Without the mean of the frames, a vertebra can be followed if it travels the first of these many radii.
# Beyond the second, its poses there are better than those in the plain frames.
SOME_TRAVEL, LONG_TRAVEL = 0.3, 0.9
# A vertebra has stuck if its two runs lie this many radii apart, and the plain one fits worse by this factor.
STUCK, BETTER_FIT = 0.22, 0.9
FINE_DETAIL = 1.0  # a narrow filter confines the effect of a strong edge, though it loses blurred frames
FAINT_MATCH = 0.15  # without the mean of the frames, faint bone hardly matches until it has been learnt
KNOWN_TEMPLATE = 10  # the weight, in frames, of a template from an earlier run through the clip


def start_past_still_layer(plain: Follower, usable: Bools) -> Follower | None:
    """The start of a run without the clip's still layer, if the `plain` run shows one.

    Taking away the mean of the frames frees a vertebra that moves far, but erases one that does not. So each
    gives its poses from the run that suits it, and those poses give the true layer.
    """
    frames, radius, poses = plain.clip.frames, plain.clip.radius, plain.series("poses")
    mean = mean_detail(frames, spread_frames(poses, usable), radius)
    trial = plain.restarted(still=mean, detail=FINE_DETAIL, least_match=FAINT_MATCH)
    freed = follow_frames(trial, plain)
    freed_poses = freed.series("poses")
    is_found = np.median(freed.series("correlations")[usable], axis=0) > FOUND
    # Gas may be followed in place of an erased vertebra. One that truly moves takes the one above with it.
    is_found[1:] &= is_found[:-1] | (freed.series("in_view").min(axis=0) < LEAST_SEEN)[:-1]
    places = to_complex(freed_poses[..., :2])
    travels = is_found * np.abs(places - places[plain.starts[0]]).max(axis=0) / radius

    def differ_from(poses: Floats) -> Bools:
        apart = np.quantile(pose_distances(freed_poses, poses, radius), 0.9, axis=0)
        return np.asarray((travels > SOME_TRAVEL) & (apart > STUCK))

    samples, blank = sample_frames(plain, poses, usable), replace(mean, cells=0 * mean.cells)
    if (is_stuck := differ_from(poses)).any():  # either run may be the wrong one
        freed_misfits = misfits(sample_frames(freed, freed_poses, usable), mean)
        is_stuck &= freed_misfits < BETTER_FIT * misfits(samples, None)
    if not (is_stuck.any() or is_overlaid(samples, blank)):
        return None
    # A blank layer takes nothing away, but has the frames searched as for faint bone.
    fine = follow_frames(plain.restarted(still=blank, detail=FINE_DETAIL), plain)
    is_freed = (is_stuck.any() & differ_from(fine.series("poses"))) | (travels > LONG_TRAVEL)
    poses = np.where(is_freed[:, None], freed_poses, fine.series("poses"))
    layer = separate(sample_frames(fine, poses, usable), blank, bool(is_stuck.any()))

    # Gas that drifts over the drawn frame spoils a running mean, but hardly that of the whole clip.
    again, chosen = plain.restarted(still=layer), spread_frames(poses, usable)
    patches = [find_at(frames[f], again.target, poses[f], fine.found[f].scale, 0).patches for f in chosen]
    lost = np.where(is_freed, *(find_lost(run.series("correlations")) for run in (freed, fine)))
    weights = ~lost[chosen, :, None, None] + np.float32(1e-3)
    again.target = replace(again.target, templates=(weights * patches).sum(axis=0) / weights.sum(axis=0))
    again.counts = KNOWN_TEMPLATE
    return again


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


def sample_frames(run: Follower, poses: Floats, usable: Bools) -> Samples:
    """Cut the patches from some usable frames of a run, at these (frames, vertebrae, 3) poses."""
    chosen, radius = spread_frames(poses, usable), run.target.radius
    grid = patch_grid(run.clip.bones, poses[chosen[0]], radius, radius / STEPS_PER_RADIUS, MARGIN)
    poses, scales = poses[chosen], run.series("scale")[chosen]
    windows = (
        cut_window(run.clip.frames[index], grid.corners(pose, scale), 3 * grid.step, radius / FINEST_STEPS)
        for index, pose, scale in zip(chosen, poses, scales, strict=True)
    )
    travels = pose_distances(poses, poses[0], radius).max(axis=0)
    return Samples(grid, *grid.sample(windows, run.target.covered, poses, scales), travels)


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
