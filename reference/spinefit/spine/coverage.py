"""Which vertebrae a level's shape model and forests cover."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from spinefit.arrays import Floats
from spinefit.clm.stage import Stage
from spinefit.layout import Layout
from spinefit.spine.model import Chain
from spinefit.spine.settings import Settings


def covered_by(level: int, layout: Layout, settings: Settings) -> tuple[int, ...]:
    """A level and its neighbours (SPINE-COVER)."""
    reach = settings.neighbours
    return tuple(range(max(level - reach, 0), min(level + reach + 1, len(layout.vertebrae))))


def own_points(vertebra: int, covered: tuple[int, ...], layout: Layout) -> slice:
    """Where one vertebra lies among the points of the covered ones."""
    start = sum(len(layout.vertebrae[above].outline) for above in range(covered[0], vertebra))
    return slice(start, start + len(layout.vertebrae[vertebra].outline))


def voted_for(level: int, layout: Layout, settings: Settings) -> tuple[int, ...]:
    """The vertebrae that are resampled, and voted for, in a level's reference frame."""
    return (level,) if settings.share_forests else covered_by(level, layout, settings)


@cache
def voting_sites(n_points: int, stage: Stage) -> Floats:
    """(sites, n): the places that forests vote for, as blends of an outline's points (POSTERIOR-SITES).

    They are the points themselves, or `n_sites` places evenly spaced along the outline from its first point.
    """
    count = stage.n_sites or n_points
    before, part = np.divmod(np.arange(count) * n_points, count)
    onward, points = (part / count)[:, None], np.eye(n_points)
    return np.asarray((1 - onward) * points[before] + onward * points[(before + 1) % n_points])


def scheme(levels: Iterable[int], layout: Layout) -> tuple[tuple[int, ...], ...]:
    """What outlines must share to stand in for each other: their length, and where their landmarks lie."""
    vertebrae = (layout.vertebrae[level] for level in levels)
    return tuple((len(v.outline), *map(v.outline.index, v.upper + v.lower)) for v in vertebrae)


def like_runs(levels: tuple[int, ...], layout: Layout) -> list[tuple[int, ...]]:
    """Every run of vertebrae with the same schemes as this one, itself included."""
    runs = (tuple(range(top, top + len(levels))) for top in range(len(layout.vertebrae) - len(levels) + 1))
    return [run for run in runs if scheme(run, layout) == scheme(levels, layout)]


def owner_of(level: int, layout: Layout, settings: Settings) -> int:
    """The level under which this one's forests are kept (MODEL-SHARED)."""
    if not settings.share_forests:
        return level
    own = scheme([level], layout)
    return next(other for other in range(level + 1) if scheme([other], layout) == own)


def finder_labels(settings: Settings, chain: Chain | None = None) -> dict[tuple[int, int], Stage]:
    """The finder's centre forest, level forest and facing forest, which are kept as stages after the last.

    chain: that of a stored model. Format 2 has no facing forest, and format 1 has a forest for each level.
    """
    count, centres, levels = len(settings.stages), settings.finder, settings.level_finder
    if chain and chain.format == 1:
        return {(0, count): centres} | {(level, count + 1): levels for level in chain.levels}
    # The first two are read by their leaves' covariances, which only weighted votes keep.
    labels = {(0, count): centres, (0, count + 1): replace(levels, voting="weighted")}
    if chain and chain.format == 2:
        return labels
    # It sees more at once than the level forest, keeps the broad shadows, and allows for any tilt.
    facing = replace(levels, w_patch=32, contrast_radius=0, n_feat=15, scale_jitter=0.2, angle_jitter=0.3)
    return labels | {(0, count): replace(centres, voting="weighted"), (0, count + 2): facing}


def owners_for(levels: Iterable[int], layout: Layout, settings: Settings) -> list[int]:
    """The owners of the forests that these levels need."""
    if settings.share_forests:
        levels = [vertebra for level in levels for vertebra in covered_by(level, layout, settings)]
    return sorted({owner_of(level, layout, settings) for level in levels})
