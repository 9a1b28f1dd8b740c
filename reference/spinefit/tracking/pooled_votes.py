"""Where the two papers meet: OTRF's one solid shape, moved by an outlining model's votes from all frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, to_complex, to_points
from spinefit.geometry.similarity import fit_similarities
from spinefit.tracking.models import build_vertebra_model, limit_outlines
from spinefit.tracking.motion.patches import distance_outside
from spinefit.tracking.outlines import outward_normals, unplace
from spinefit.tracking.track import Track, VoteTally
from spinefit.tracking.windows import Window

MOST_POOLED = 100  # frames; of a longer clip, no more are taken, at even intervals
RUNS = 4  # successive frames are averaged in this many runs, since forests vote poorly on noise
CONTEXT = 4.0  # how far round the spine a model may look, in radii
RIGID, YIELDING = 0.1, 0.02  # how far tissue moves with a body, and how soon it then gives way, in radii
ROWS_AT_ONCE = 64  # so that a large radiograph needs little memory
DISPLACEMENTS = np.arange(-12, 13) / 2  # along a landmark's normal, in cells of the votes' accumulators
SIDEWAYS = np.arange(-3, 4)  # the cells along the contour whose votes count for a displacement
WINDOW, SIDEWAYS_WINDOW = 3.0, 2.0  # σ of the weights on those two, in cells
SCATTERED = 2.0  # votes with this variance, in cells², are unsure, and move a landmark only half way


@dataclass(frozen=True)
class SteadiedFrames:
    """Means of frames that are warped so that every vertebra lies as it does in one of them.

    mean: of the whole clip. runs: of its successive parts. Far from the spine, all show that one frame.
    """

    mean: Image
    runs: list[Image]


def steady_frames(frames: Sequence[Image], track: Track, reference: int) -> SteadiedFrames:
    """Warp the frames of a solid track onto the frame `reference`. A flagged vertebra is left out."""
    layout, points, first = track.layout, track.points[reference], frames[reference].astype(np.float32)
    levels = np.flatnonzero(layout.present(points)).tolist()
    radius = float(np.median(layout.radii(points)[levels]))
    low = np.clip(np.nanmin(points, axis=0) - CONTEXT * radius, 0, np.subtract(first.shape[::-1], 1))
    high = np.clip(np.nanmax(points, axis=0) + CONTEXT * radius, low + 1, first.shape[::-1])
    box = np.s_[int(low[1]) : int(high[1]), int(low[0]) : int(high[0])]
    y, x = np.ogrid[box]
    places = (x + 1j * y).astype(np.complex64)
    outlines = [to_complex(track.points[:, layout.indices([level])]) for level in levels]
    shares = _shares_of_motion(places, [each[reference] for each in outlines], radius)
    motions = np.array([fit_similarities(each[reference], each) for each in outlines], np.complex64)

    usable = ~track.flagged[:, levels]
    usable[reference] = True
    pooled = np.flatnonzero(usable.any(axis=1))
    runs = np.array_split(pooled[:: -(-len(pooled) // MOST_POOLED)], min(RUNS, len(pooled)))
    sums, counts = np.zeros((2, len(runs), *places.shape), np.float32)
    for run, indices in enumerate(runs):
        for index in indices.tolist():
            factors, shifts = np.moveaxis(shares @ motions[..., index], -1, 0)
            counted = shares @ usable[index].astype(np.float32)
            sums[run] += counted * Window(frames[index]).sample(factors * places + shifts)
            counts[run] += counted

    def filled_in(total: Floats, count: Floats, otherwise: Image) -> Image:
        image = otherwise.copy()
        image[box] = np.where(count > 0.5, total / np.maximum(count, 0.5), otherwise[box])
        return image

    mean = filled_in(sums.sum(axis=0), counts.sum(axis=0), first)
    return SteadiedFrames(mean, [filled_in(*run, mean) for run in zip(sums, counts, strict=True)])


def _shares_of_motion(places: Complexes, outlines: Sequence[Complexes], radius: float) -> Floats:
    """How far each of (rows, columns) places moves with each vertebra: (rows, columns, vertebrae)."""
    strips = np.array_split(places, -(-len(places) // ROWS_AT_ONCE))
    distances = np.dstack([np.vstack([distance_outside(z, each) for z in strips]) for each in outlines])
    weights = (np.maximum(distances / radius - RIGID, 0) + YIELDING) ** -4
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True), np.float32)


def move_by_votes(
    shape: Complexes, votes_at: Callable[[Complexes], Floats], cell: float
) -> tuple[Complexes, VoteTally]:
    """Move each landmark along its normal to the mean of the votes near it, and limit the shape by Eq. 6.

    votes_at: gives each landmark's pooled votes at (n, ...) places.
    cell: the size of an accumulator's cell. The mean of the squared votes is steadier than Eq. 9's peak.
    """
    strides = cell * outward_normals(shape)
    places = shape[:, None] + strides[:, None] * DISPLACEMENTS
    across = votes_at(places[..., None] + 1j * strides[:, None, None] * SIDEWAYS)
    votes = across @ np.exp(-((SIDEWAYS / SIDEWAYS_WINDOW) ** 2) / 2) + 1e-12
    near = votes**2 * np.exp(-((DISPLACEMENTS / WINDOW) ** 2) / 2)
    means, squares = (near @ DISPLACEMENTS**power / near.sum(axis=1) for power in (1, 2))
    moves = means / (1 + ((squares - means**2) / SCATTERED) ** 4)
    thousandths = np.rint(1000 * votes / votes.sum(axis=1, keepdims=True)).astype(int)
    tally = VoteTally(places, thousandths, np.abs(DISPLACEMENTS - moves[:, None]).argmin(axis=1))
    return limit_outlines(build_vertebra_model(shape, shape[None]), shape + moves * strides), tally


def with_outlines(track: Track, index: int, voted: Mapping[int, tuple[Complexes, VoteTally]]) -> Track:
    """A solid track at the same poses, whose levels have these outlines and votes in the frame `index`."""
    assert track.solid and track.unsmoothed is not None
    shape, unsmoothed = to_complex(track.solid.shape).copy(), to_complex(track.unsmoothed).copy()
    tallies = {}
    for level, (outline, tally) in voted.items():
        indices, pose = track.layout.indices([level]), track.solid.poses[index, level]
        scale = 1 if track.scales is None else track.scales[index, level]
        new = unplace(pose, outline) / scale
        tallies[level] = (replace(tally, places=unplace(pose, tally.places) / scale),)
        factors, shifts = fit_similarities(shape[indices], unsmoothed[:, indices])
        shape[indices], unsmoothed[:, indices] = new, factors[:, None] * new + shifts[:, None]
    solid = replace(track.solid, shape=to_points(shape))
    track = replace(track, points=solid.points(track.layout), solid=solid)
    return replace(track, unsmoothed=to_points(unsmoothed), tallies=tallies)
