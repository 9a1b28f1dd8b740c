"""Where in an image each level usually lies."""

import numpy as np

from spinefit.arrays import Floats
from spinefit.spine.detection.score_maps import GAP, Region
from spinefit.spine.model import Chain
from spinefit.spine.paper.starting import usual_pose

FRAMING_WEIGHT = 0.4  # of these scores, beside those of the finder's forests
FRAMING_FLOOR = 0.1  # added to the density, so that an image which is framed otherwise can still be counted
USUAL_SIZE = 0.15  # an image is framed as usual only if its vertebrae are within this share of the usual size
LEAST_FRAMING_SPREAD = 0.6  # of a level's height in the image, in RMS radii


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
