"""A vertebra that has all but collapsed, which the finder takes for a part of its neighbour."""

from collections.abc import Iterator, Mapping

import numpy as np

from spinefit.arrays import Floats, Ints, known, to_complex
from spinefit.spine.confidence.calibration import normalised_support
from spinefit.spine.model import SpineModel

# An outline may cover two vertebrae if its gaps are wider than this share of what the others suggest,
# and it has less normalised support than this.
WIDE_GAPS, WEAK_SUPPORT = 1.1, 0.75
WHOLE, COLLAPSED = -0.15, 0.42  # where the centres of the two then lie, in gaps from the outline's
BEHIND = (0.15, 0.25)  # and how far behind it, since a collapse bends the spine over its back wall


def doubled_levels(model: SpineModel, points: Floats, quality: Mapping[int, Floats]) -> list[int]:
    """The levels whose outlines may cover two vertebrae, with the least supported first."""
    chain, calibration = model.chain, model.calibration
    if not (chain and calibration):
        return []
    centres = to_complex(model.layout.centres(points))[list(chain.levels)]
    gaps = np.abs(np.diff(centres) / to_complex(chain.steps))
    if np.isnan(gaps).all():
        return []
    wide = np.array(chain.levels[1:-1])[(gaps[:-1] + gaps[1:]) / 2 > WIDE_GAPS * np.nanmedian(gaps)].tolist()
    supports = {level: normalised_support(calibration, quality[level]) for level in wide}
    return sorted((level for level in wide if supports[level] < WEAK_SUPPORT), key=supports.__getitem__)


def ways_to_split(
    model: SpineModel, centres: Floats, clicks: Floats, level: int
) -> Iterator[tuple[Floats, Ints, int, int]]:
    """Each way to put two vertebrae in one level's place, so that no click changes its name.

    Yields the (vertebrae, 2) centres, the level that each had before, and the whole and the collapsed level.
    """
    levels, clicked = np.arange(len(centres)), np.flatnonzero(known(clicks))
    gap = (centres[level + 1] - centres[level - 1]) / (2 * WIDE_GAPS)
    back = gap[::-1] * (1, -1) * (1 if model.facing == "left" else -1)
    if (clicked >= level).all():  # the count comes from below
        upper, before = level - 1, levels + (levels < level)
    elif (clicked <= level).all():
        upper, before = level, levels - (levels > level)
    else:
        return
    for whole, collapsed, down in ((upper, upper + 1, gap), (upper + 1, upper, -gap)):
        split = centres[before]
        split[[whole, collapsed]] += np.outer([WHOLE, COLLAPSED], down) + np.outer(BEHIND, back)
        yield split, before, whole, collapsed
