"""Whether a set of outlines was drawn in the way that a set of normals assumes."""

import numpy as np

from spinefit.arrays import Floats
from spinefit.measures.normals import Normals
from spinefit.measures.ratio_rules import ratio_shortfalls
from spinefit.measures.unknowns import quantile_of_known, robust_deviation

MOST_OFFSET = 0.035  # of a ratio's normal value; unfractured vertebrae vary by about this much
BETWEEN_PATIENTS = 0.03  # the least standard deviation assumed of an image's median ratio
STANDARD_ERRORS = 3.0  # an offset counts only beyond this many


def ratio_offsets(heights: Floats, normals: Normals) -> dict[str, float]:
    """The ratios whose median in (N, vertebrae, 3) heights is clearly not normal, as shares above normal.

    Most vertebrae of any study are unfractured, so such an offset shows another way of placing the points.
    Against these normals, ratios that are too high hide fractures, and ratios that are too low invent them.
    """
    # A patient's vertebrae resemble each other, so the images count as the sample.
    by_image = -quantile_of_known(ratio_shortfalls(heights / normals.heights), 0.5, axis=-2)
    offsets = {}
    for name, column in zip(("wedge", "biconcavity"), by_image.T, strict=False):
        if len(known := column[~np.isnan(column)]):
            offset = float(np.median(known))
            error = max(float(robust_deviation(known - offset)), BETWEEN_PATIENTS) / np.sqrt(len(known))
            if abs(offset) > max(MOST_OFFSET, STANDARD_ERRORS * error):
                offsets[name] = offset
    return offsets
