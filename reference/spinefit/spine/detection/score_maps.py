"""What the finder's forests make of an image: how like a centre each place is, and how like each level."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, Ints, to_complex, to_points
from spinefit.clm.frame import Frame, nearest_pixels, reference_image
from spinefit.clm.grey_values import WHITE
from spinefit.clm.stage import Stage
from spinefit.clm.voters import Voters, reach_leaves, vote_weights
from spinefit.geometry.blurring import blur
from spinefit.geometry.resampling import bilinear
from spinefit.geometry.similarity import Similarity
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose

GAP = 1.6  # between centres, in radii, roughly
BEYOND = 2.5  # levels past each end of the spine that the level forest knows
SIDEWAYS = 3  # gaps to each side of the spine that it knows
CENTRE_BLUR, LEVEL_BLUR = 0.8 / 4.5, 2 / 4.5  # of the votes, in radii
BACKGROUND = 0.05  # added to a density of votes, which averages about 1
MAX_SIDE = 90  # radii of an image that are searched at the true scale: about 50 vertebrae
SHAPE_STEP = 16  # frames come in multiples of this many pixels, so that their packed trees can be kept
KEPT_FRAMES = 24  # the most sizes of frame for which a model keeps packed trees
PEAK = 8.0  # the density of votes at a plain centre, when the centre forest's mean leaf has weight 1

FRAMING_WEIGHT = 0.4  # of the framing's scores, beside those of the forests
FRAMING_FLOOR = 0.1  # added to their density, so that an image which is framed otherwise can still be counted
USUAL_SIZE = 0.15  # an image is framed as usual only if its vertebrae are within this share of the usual size
LEAST_FRAMING_SPREAD = 0.6  # of a level's height in the image, in radii


@dataclass(frozen=True)
class Region:
    """A box of an image, and the radius in pixels that its vertebrae are taken to have."""

    image: Image
    radius: float
    low: complex
    high: complex

    @staticmethod
    def whole(image: Image, radius: float) -> "Region":
        radius = max(radius, max(image.shape) / MAX_SIDE)
        return Region(image, radius, 0j, complex(image.shape[1], image.shape[0]))

    @staticmethod
    def around(image: Image, radius: float, places: Complexes, reach: complex) -> "Region":
        """The part of the image within so many radii, across and down, of the places that are not NaN."""
        points, size = to_points(places[~np.isnan(places)]), np.array(image.shape[::-1])
        radius = max(radius, max(image.shape) / MAX_SIDE)
        margin = radius * np.array([reach.real, reach.imag])
        low, high = (
            (end + side * margin).clip(0, size) for side, end in ((-1, points.min(0)), (1, points.max(0)))
        )
        return Region(image, radius, complex(*low), complex(*high))


@dataclass(frozen=True)
class ScoreMaps:
    """(k, rows, columns) densities of votes in a reference frame."""

    maps: Floats
    pose: Similarity

    def at(self, places: Complexes) -> Floats:
        """The (k, ...) logarithms of the densities at places of the image."""
        cells = (places - self.pose.shift) / self.pose.factor
        return np.log([bilinear(each, cells.real, cells.imag) + BACKGROUND for each in self.maps])


@dataclass(frozen=True)
class Leaves:
    """The leaves that a grid of patches reaches: (trees, patches)."""

    patches: Complexes  # (patches,) in the reference frame
    mean: Complexes
    covariance: Floats  # (trees, patches, 3), or empty if the votes are unit ones
    shape: tuple[int, int]
    pose: Similarity


@dataclass(frozen=True)
class Survey:
    """Both forests' scores of one region, each worked out when it is first needed."""

    model: SpineModel
    chain: Chain
    region: Region

    @cached_property
    def centre_maps(self) -> ScoreMaps:
        if self.chain.format < 3:
            return _grey_votes(self.model, self.region, (0, len(self.model.settings.stages)), CENTRE_BLUR)
        return _centre_scores(self.model, self.region)

    @cached_property
    def level_maps(self) -> ScoreMaps:
        if self.chain.format == 1:  # each level has a forest of its own, which votes for its exact centre
            number = len(self.model.settings.stages) + 1
            each = [_grey_votes(self.model, self.region, (k, number), LEVEL_BLUR) for k in self.chain.levels]
            return ScoreMaps(np.pad([own.maps[0] for own in each], [(1, 1), (0, 0), (0, 0)]), each[0].pose)
        return _level_scores(self.model, self.chain, self.region)


def horizontal_edges(greys: Ints) -> Ints:
    """How much more the edges at each pixel run across than down, as grey values.

    A spine is a ladder of endplates between walls. That holds whichever side of an edge is brighter, and so
    it carries over to other kinds of film far better than grey values do.
    """
    padded = np.pad(greys, 1, "edge")
    down, across = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    down, across = down[:, :-2] + down[:, 1:-1] + down[:, 2:], across[:-2] + across[1:-1] + across[2:]
    return np.asarray(((np.abs(down) - np.abs(across)) // 2 + WHITE // 2).clip(0, WHITE))


def _centre_scores(model: SpineModel, region: Region) -> ScoreMaps:
    """One map: how like the centre of any vertebra each place is. About 0 is as like as in training."""
    label = 0, len(model.settings.stages)
    voters, leaves = model.voters[label], _leaves_over(model, region, label, edges=True)
    weights = vote_weights(leaves.covariance) / (PEAK * vote_weights(voters.forests.arrays.covariance).mean())
    return _blurred_votes(leaves, leaves.patches - leaves.mean, weights, voters.stage, CENTRE_BLUR)


def _grey_votes(model: SpineModel, region: Region, label: tuple[int, int], sigma: float) -> ScoreMaps:
    """One map, by a forest of format 1 or 2, which finds centres in the grey values."""
    stage, leaves = model.voters[label].stage, _leaves_over(model, region, label)
    weights = np.ones(leaves.mean.shape) if stage.voting == "unit" else vote_weights(leaves.covariance)
    targets = leaves.patches - to_complex(np.rint(to_points(leaves.mean)))
    return _blurred_votes(leaves, targets, weights / weights.mean(), stage, sigma)


def _level_scores(model: SpineModel, chain: Chain, region: Region) -> ScoreMaps:
    """A map for each level of the chain, and for one more beyond each end."""
    number = len(model.settings.stages) + 1
    stage = model.voters[0, number].stage
    leaves = _leaves_over(model, region, (0, number))
    count = len(chain.levels)
    scale, radius = level_scale(count, stage), stage.w_frame / 2
    # A leaf holds the patch's offset from the spine and its level, as `train_level_forest` scaled them.
    aside, level = 2 * leaves.mean.real / scale, leaves.mean.imag / scale + (count - 1) / 2
    variances = leaves.covariance[..., ::2] * (4, 1) / scale**2 + 0.25
    weights = np.exp(-0.5 * (aside / 1.5) ** 2) / np.sqrt(variances.prod(axis=-1))
    # A patch votes for the two levels above it and the two below, one step along the spine apart.
    voted = (np.floor(level) + np.arange(-1, 3)[:, None, None]).clip(-2, count + 1).astype(np.intp)
    steps = np.pad(to_complex(chain.steps) if count > 1 else [1j * GAP], (2, 4), "edge")[voted + 2]
    targets = leaves.patches + radius * ((voted - level) * steps - GAP * aside)
    weights = weights * np.exp(-0.5 * (voted - level) ** 2) * (stage.step**2 / stage.n_trees)
    maps = _accumulate(targets, weights, leaves.shape, voted + 2, count + 4)[1:-1]
    return ScoreMaps(blur(maps, LEVEL_BLUR * radius), leaves.pose)


def level_scale(n_levels: int, stage: Stage) -> float:
    """The pixels of displacement that stand for one level in the level forest's targets."""
    return stage.d_max / ((n_levels - 1) / 2 + BEYOND)


def framing_scores(chain: Chain, region: Region, y: Floats) -> Floats:
    """How usual it is for each level, and one more beyond each end, to lie at these heights of the image.

    Images taken to one protocol are framed alike, which helps to count where the anatomy is hard to read.
    """
    scores, rows = np.zeros((len(chain.levels) + 2, *y.shape)), region.image.shape[0]
    usual_radius = usual_pose(chain.place, region.image.shape, None).scale
    if chain.framing is None or abs(region.radius / usual_radius - 1) > USUAL_SIZE:
        return scores
    means, spreads = rows * np.pad(chain.framing, [(1, 1), (0, 0)], "edge").T
    means[[0, -1]] += np.array([-1, 1]) * GAP * region.radius
    spreads = np.maximum(2 * spreads, LEAST_FRAMING_SPREAD * region.radius)
    misses = (np.subtract.outer(y, means) / spreads) ** 2
    # A usual place gains a little over an image of another size, and an unusual one loses about as much.
    density = (FRAMING_FLOOR + np.exp(-0.5 * misses)) / (FRAMING_FLOOR + 0.3)
    return np.asarray(FRAMING_WEIGHT * np.moveaxis(np.log(density), -1, 0))


def radius_from_clicks(chain: Chain, clicks: Complexes) -> float:
    """The radius in pixels that the distances between the chain's clicks imply, or 0 with under two."""
    given = ~np.isnan(clicks)
    along = np.append(0, np.cumsum(np.linalg.norm(chain.steps, axis=1)))[given]
    length = np.abs(np.diff(clicks[given])).sum()
    return float(length and length / max(np.ptp(along), 1e-9))


def _blurred_votes(
    leaves: Leaves, targets: Complexes, weights: Floats, stage: Stage, sigma: float
) -> ScoreMaps:
    """The density of the leaves' votes for these places of the reference frame. sigma: in radii."""
    votes = _accumulate(targets, weights * (stage.step**2 / stage.n_trees), leaves.shape)
    return ScoreMaps(blur(votes, sigma * stage.w_frame / 2), leaves.pose)


def _leaves_over(model: SpineModel, region: Region, label: tuple[int, int], edges: bool = False) -> Leaves:
    """Take a grid of patches over the region down one of the finder's forests."""
    stage = model.voters[label].stage
    scale, border = 2 * region.radius / stage.w_frame, stage.w_patch // 2 + 1  # patches may stand on the edge
    pose = Similarity(scale, region.low - border * scale * (1 + 1j))
    size = (region.high - region.low) / scale
    rows, columns = int(size.imag) + 1 + 2 * border, int(size.real) + 1 + 2 * border
    voters = _in_frame(model, label, (rows, columns))
    reference: Ints = np.zeros(voters.frame.shape, np.int16)
    seen = replace(voters.frame, shape=(rows, columns))
    reference[:rows, :columns] = reference_image(region.image, pose, seen.mean, seen, stage)
    if edges:
        reference = horizontal_edges(reference)
    grid = np.mgrid[border : columns - border : stage.step, border : rows - border : stage.step]
    patches = grid.reshape(2, -1).T
    ((group, leaves),) = reach_leaves(voters, reference[None], patches[None, None])
    mean = to_complex(group.mean.take(leaves[0, :, 0], axis=0))
    covariance = group.covariance.take(leaves[0, :, 0], axis=0) if len(group.covariance) else group.covariance
    return Leaves(to_complex(patches), mean, covariance, (rows, columns), pose)


def _in_frame(model: SpineModel, label: tuple[int, int], shape: tuple[int, int]) -> Voters:
    """The forest, for a reference image at least this large."""
    rows, columns = (-(-side // SHAPE_STEP) * SHAPE_STEP for side in shape)
    kept: dict[object, Voters] = model.derived.setdefault("finder frames", {})
    if (voters := kept.get((label, rows, columns))) is None:
        if len(kept) >= KEPT_FRAMES:
            kept.clear()
        frame = Frame(np.zeros((1, 2)), (rows, columns), tiled=False)
        voters = kept[label, rows, columns] = replace(model.voters[label], frame=frame)
    return voters


def _accumulate(
    targets: Complexes, weights: Floats, shape: tuple[int, int], layer: Ints | int = 0, n_layers: int = 1
) -> Floats:
    """(n_layers, rows, columns) sums of the votes that fall inside."""
    (rows, columns), x, y = shape, nearest_pixels(targets.real), nearest_pixels(targets.imag)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    cells = ((layer * rows + y) * columns + x) * inside
    votes = np.bincount(cells.ravel(), (weights * inside).ravel(), n_layers * rows * columns)
    return votes.reshape(n_layers, rows, columns).astype(np.float32)
