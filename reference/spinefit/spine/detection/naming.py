"""Whether fitted vertebrae have the right names, or are all one level off."""

import numpy as np

from spinefit.arrays import Floats, Image, known, to_complex, to_points
from spinefit.spine.detection.framing import framing_scores
from spinefit.spine.detection.score_maps import GAP, Region, level_scores
from spinefit.spine.model import SpineModel

CONTEXT = 1.2 + 2j  # how far round the centres the level forest votes, in gaps across and down
MAX_SIDE = 400  # radii of an image that are by_image at the true scale


def naming_evidence(model: SpineModel, image: Image, centres: Floats, radius: float) -> tuple[float, float]:
    """By how much the names of (vertebrae, 2) centres beat those one level up or down, for each level.

    The first number is by the image alone. The second also counts where the levels usually lie in an image.
    Both are infinite if the model has no level forest, or knows none of these levels.
    """
    chain = model.chain
    if chain is None or chain.framing is None:
        return np.inf, np.inf
    named = np.flatnonzero(known(centres[list(chain.levels)]))
    if not named.size:
        return np.inf, np.inf
    places = to_complex(centres[list(chain.levels)])[named]
    box = to_points(places).clip(0, image.shape[::-1])
    low, high, margin = complex(*box.min(axis=0)), complex(*box.max(axis=0)), radius * GAP * CONTEXT
    region = Region(image, max(radius, max(image.shape) / MAX_SIDE), low - margin, high + margin)
    # The maps begin one level above the chain, so these rows are the level above, the named one and the next.
    names, which = named + np.arange(3)[:, None], np.arange(len(named))
    by_image = level_scores(model, chain, region).at(places)[names, which].mean(axis=1)
    with_framing = by_image + framing_scores(chain, region, places.imag)[names, which].mean(axis=1)
    return float(by_image[1] - by_image[::2].max()), float(with_framing[1] - with_framing[::2].max())
