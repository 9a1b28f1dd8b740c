"""Search from centres that are only rough."""

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.spine.model import SpineModel
from spinefit.spine.search import Search
from spinefit.spine.searching import search

SETTLED = 0.2  # there is no further pass once no centre moves by more radii than this
ROUGH_CLICK_DOUBT = 4.0  # the error of such centres, over that of clicks


def search_until_settled(
    model: SpineModel, image: Image, centres: Floats, spacing_mm: float | None, most_passes: int
) -> Search:
    """A stage only reaches so far, so a search that moved its centres a long way goes on from there."""
    for _ in range(most_passes):
        found = search(model, image, centres, spacing_mm, ROUGH_CLICK_DOUBT)
        fitted = model.layout.centres(found.points)
        if not (np.linalg.norm(fitted - centres, axis=1) > SETTLED * model.layout.radii(found.points)).any():
            break
        centres = np.where(np.isnan(fitted), centres, fitted)
    return found
