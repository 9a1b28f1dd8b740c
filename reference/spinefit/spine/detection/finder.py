"""Find a spine and count its levels: the best chain of centres through the finder's score maps."""

from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, known, to_complex, to_points
from spinefit.spine.detection import bands
from spinefit.spine.detection.chains import chain_scores
from spinefit.spine.detection.score_maps import GAP, Region, ScoreMaps, centre_scores, level_scores
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose

ZOOMS = (1.0, 0.77, 1.3, 0.6, 1.7)  # tried when the pixel size is unknown; the forests tolerate the gaps
CELLS_PER_RADIUS = 4.5  # of the grid that chains lie on
LEVEL_WEIGHT = 0.7  # of the levels' scores, beside the centres', which are the more exact
HIDDEN_COST = 2.5  # a level out of view scores this much under the best place in view
FRAMING_WEIGHT = 0.4
FRAMING_FLOOR = 0.1  # so that an image which is framed otherwise can still be counted
USUAL_SIZE = 0.15  # an image is framed as usual only if its vertebrae are within this share of the usual size
BAND_PASSES = 2
BAND_WEIGHT = 5.0  # of the outline forests' scores
PLAIN_VERTEBRA = 0.7  # they count up to this, or the plainest vertebrae would pull the count their way
UNBANDED_MARGINS = 1.5  # margins are narrower without a band, so they count for this much more
SIZES, SIZE_SPREAD = (0.88, 0.94, 1.0, 1.06, 1.12), 0.1  # of all the gaps in a band, over the usual
GAP_SPREAD = 0.08  # of one gap, as a share of it
# The rest are in RMS radii of a vertebra.
OTHER_PLACE = 1.0  # a centre this far from the best is another vertebra
BEYOND_BAND = 3.0  # a band holds no chain that lies this far from the best
SWERVE = 0.25  # the deviation of a step across a band
CLICK_SPREAD = 0.5  # of a click that only names its level
LEAST_FRAMING_SPREAD = 0.6
EDGE = 0.5  # a centre nearer than this to the top or the bottom is out of view


@dataclass(frozen=True)
class Detection:
    centres: Floats  # (vertebrae, 2); NaN for one that is out of view, or that the model does not know
    margins: Floats  # (vertebrae,) by how much their mean score beats any chain's with this level elsewhere


@dataclass(frozen=True)
class _Evidence:
    """What the finder's forests and the clicks say about where each level of the chain lies."""

    chain: Chain
    region: Region
    centre_maps: ScoreMaps
    level_maps: ScoreMaps
    clicks: Complexes  # (levels,) NaN where there is none

    def seen(self, places: Complexes) -> Floats:
        """(levels, ...) scores by the image."""
        weight = LEVEL_WEIGHT if self.chain.framing is not None else 1  # format 1's place each level too
        return self.centre_maps.at(places) + weight * self.level_maps.at(places)[1:-1]

    def expected(self, places: Complexes) -> Floats:
        """(levels, rows, columns) scores by the framing and the clicks."""
        scores = _framing_scores(self.chain, self.region, places[:, :1].imag)[1:-1] + np.zeros(places.shape)
        for level in np.flatnonzero(~np.isnan(self.clicks)):
            # The penalty rises steeply, so that the image cannot move a click to the next vertebra.
            miss = np.abs((places - self.clicks[level]) / (CLICK_SPREAD * self.region.radius)) ** 2
            scores[level] -= miss / 2 + (miss / 2.5) ** 3
        return scores


@dataclass(frozen=True)
class _Chains:
    """For each level and each place of a grid, the mean score of the best chain through it."""

    evidence: _Evidence
    places: Complexes  # (rows, columns)
    totals: Floats  # (levels, rows, columns)
    hidden_score: float  # of a level that is out of view

    @property
    def best(self) -> Complexes:
        return np.asarray(self.places.ravel()[self.totals.reshape(len(self.totals), -1).argmax(axis=1)])

    def margins(self, radii: float) -> Floats:
        """(levels,) by how much the best chain beats any that has this level so many radii away."""
        elsewhere = np.abs(self.places - self.best[:, None, None]) > radii * self.evidence.region.radius
        return np.asarray(self.totals.max() - np.where(elsewhere, self.totals, -np.inf).max(axis=(1, 2)))


def detect_spine(
    model: SpineModel, image: Image, spacing_mm: float | None, clicks: Floats, radius: float | None = None
) -> Detection:
    """The best chain of centres, near any of the (vertebrae, 2) clicks that are not NaN.

    The vertebrae's radius comes from the caller, from the clicks or from the spacing. Else several are tried.
    """
    chain = model.chain
    assert chain is not None
    levels, rows = list(chain.levels), len(image)
    radii = [radius] if radius else _likely_radii(chain, image, spacing_mm, clicks)
    found = max(
        (_search_image(model, chain, Region.whole(image, each), clicks) for each in radii),
        key=lambda chains: chains.totals.max(),
    )
    radius, margins = found.evidence.region.radius, np.zeros(len(clicks))
    if bands.can_score(model) and radius >= 1:
        margins[levels] = found.margins(BEYOND_BAND)
        for _ in range(BAND_PASSES):
            found = _search_band(model, found)
        margins[levels] = np.minimum(margins[levels], found.margins(OTHER_PLACE))
    else:
        margins[levels] = UNBANDED_MARGINS * found.margins(OTHER_PLACE)

    best, centres = found.best, np.full((len(clicks), 2), np.nan)
    in_view = np.abs(best.imag - (rows - 1) / 2) < rows / 2 - EDGE * radius
    in_view |= known(clicks[levels]) | (not in_view.any() or radius < 1)
    centres[levels] = np.where(in_view[:, None], to_points(best), np.nan)
    return Detection(centres, margins)


def naming_evidence(model: SpineModel, image: Image, centres: Floats, radius: float) -> tuple[float, float]:
    """By how much the names of (vertebrae, 2) centres beat those one level up or down, for each level.

    The first number is by the image alone. The second also counts where the levels usually lie in an image.
    """
    chain = model.chain
    if (
        chain is None
        or chain.framing is None
        or not (named := np.flatnonzero(known(centres[list(chain.levels)]))).size
    ):
        return np.inf, np.inf
    places = to_complex(centres[list(chain.levels)])[named]
    box = to_points(places).clip(0, image.shape[::-1])
    low, high = to_complex(np.array([box.min(axis=0), box.max(axis=0)])) + np.array(
        [-1, 1]
    ) * radius * GAP * (1.2 + 2j)
    region = Region(image, max(radius, max(image.shape) / 400), low, high)
    names, which = named + np.arange(3)[:, None], np.arange(len(named))
    seen = level_scores(model, chain, region).at(places)[names, which].mean(axis=1)
    both = seen + _framing_scores(chain, region, places.imag)[names, which].mean(axis=1)
    return float(seen[1] - seen[::2].max()), float(both[1] - both[::2].max())


def _likely_radii(chain: Chain, image: Image, spacing_mm: float | None, clicks: Floats) -> list[float]:
    given = known(clicks[list(chain.levels)])
    along = np.append(0, np.cumsum(np.linalg.norm(chain.steps, axis=1)))[given]
    if len(along) > 1 and (
        length := np.linalg.norm(np.diff(clicks[list(chain.levels)][given], axis=0), axis=1).sum()
    ):
        return [
            float(length / max(np.ptp(along), 1e-9) * zoom)
            for zoom in ZOOMS[: 3 if np.ptp(along) < 3 * GAP else 1]
        ]
    usual = usual_pose(chain.place, image.shape, spacing_mm).scale
    return [usual * zoom for zoom in ZOOMS[: 1 if spacing_mm and np.isfinite(chain.place.unit_mm) else None]]


def _search_image(model: SpineModel, chain: Chain, region: Region, clicks: Floats) -> _Chains:
    maps = centre_scores(model, region), level_scores(model, chain, region)
    evidence = _Evidence(chain, region, *maps, to_complex(clicks[list(chain.levels)]))
    (rows, columns), cell = region.image.shape, region.radius / CELLS_PER_RADIUS
    places: Complexes = np.add.outer(1j * np.arange(int(rows / cell) + 1), np.arange(int(columns / cell) + 1))
    scores = evidence.seen(cell * places)

    # Levels may lie above or below the image, where they score as a poor place in view does.
    hidden, hidden_score = int(np.abs(chain.steps[:, 1]).sum() * CELLS_PER_RADIUS), scores.max() - HIDDEN_COST
    scores = np.pad(scores, [(0, 0), (hidden, hidden), (0, 0)], constant_values=hidden_score)
    places = cell * (places[0] + 1j * np.arange(-hidden, len(places) + hidden)[:, None])
    steps, spreads = chain.steps * CELLS_PER_RADIUS, chain.spreads * CELLS_PER_RADIUS
    totals = chain_scores(scores + evidence.expected(places), steps, spreads) / len(scores)
    return _Chains(evidence, places, totals, float(hidden_score))


def _search_band(model: SpineModel, rough: _Chains) -> _Chains:
    """Look again along the best chain. There its gaps must keep their usual proportions, at any size."""
    evidence, chain, region = rough.evidence, rough.evidence.chain, rough.evidence.region
    centres = np.full((len(model.layout.vertebrae), 2), np.nan)
    centres[list(chain.levels)] = to_points(rough.best)
    band = bands.score_band(model, region.image, centres, region.radius)
    in_view = (band.places.imag >= 0) & (band.places.imag <= len(region.image) - 1)
    scores = evidence.seen(band.places) + BAND_WEIGHT * np.minimum(band.scores, PLAIN_VERTEBRA)
    hidden_score = rough.hidden_score + BAND_WEIGHT * PLAIN_VERTEBRA / 2
    scores = np.where(in_view, scores, hidden_score) + evidence.expected(band.places)

    gaps, sideways = np.linalg.norm(chain.steps, axis=1), np.ones(len(chain.steps))
    totals = np.full_like(scores, -np.inf)
    for size in SIZES:
        steps = bands.CELLS_PER_RADIUS * np.column_stack([0 * sideways, size * gaps])
        spreads = bands.CELLS_PER_RADIUS * np.column_stack(
            [SWERVE * sideways, GAP_SPREAD * size * gaps + 0.01]
        )
        totals = np.maximum(
            totals, chain_scores(scores, steps, spreads) - ((size - 1) / SIZE_SPREAD) ** 2 / 2
        )
    return replace(rough, places=band.places, totals=totals / len(scores))


def _framing_scores(chain: Chain, region: Region, y: Floats) -> Floats:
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
