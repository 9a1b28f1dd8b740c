"""A second look at outlines of four corners, which cannot show that an endplate has sunk between them."""

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.layout import Layout
from spinefit.spine.examples import mirrored
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.search import search_together
from spinefit.spine.refitting import usual_polarity

SUNKEN = 0.82  # the middle height over the mean of the other two; 99 in 100 whole vertebrae have more


def sunken_endplates(six_point: SpineModel, image: Image, points: Floats, layout: Layout) -> Bools:
    """(vertebrae,) which of these outlines have a low middle height, as a six-point model sees them."""
    present = layout.present(points) & [len(vertebra.upper) == 2 for vertebra in layout.vertebrae]
    pairs = [(own, theirs) for own, theirs in _paired_levels(layout, six_point.layout) if present[own]]
    sunken = np.zeros(len(layout.vertebrae), bool)
    if len(pairs) < 2:  # one click gives no size
        return sunken
    if layout.facing(points) != six_point.facing:
        image, points = image[:, ::-1], mirrored(points, image)
    given = np.full((six_point.layout.n_points, 2), np.nan)
    for own, theirs in pairs:
        source, target = layout.vertebrae[own], six_point.layout.vertebrae[theirs]
        for plate, ends in ((target.upper, source.upper), (target.lower, source.lower)):
            given[list(plate)] = np.linspace(points[ends[0]], points[ends[-1]], 3)
    image = usual_polarity(six_point, image, given, [theirs for _, theirs in pairs[-3:]])
    found = search_together(six_point, image, six_point.layout.centres(given), None).points
    for own, theirs in pairs:
        front, middle, back = six_point.layout.vertebrae[theirs].heights(found)
        sunken[own] = middle < SUNKEN * (front + back) / 2
    return sunken


def _paired_levels(layout: Layout, other: Layout) -> list[tuple[int, int]]:
    """Positions in both layouts of the levels that share a name or, if none does, of the lowest ones."""
    if shared := [name for name in layout.names if name in other.names]:
        return [(layout.names.index(name), other.names.index(name)) for name in shared]
    return list(zip(range(len(layout.names))[::-1], range(len(other.names))[::-1], strict=False))
