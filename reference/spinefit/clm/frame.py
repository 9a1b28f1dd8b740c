"""The reference frame of a stage, and an image as seen in it."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats, Image, Ints
from spinefit.clm.grey_values import even_contrast, fine_detail, quantise
from spinefit.clm.stage import Stage
from spinefit.geometry.resampling import Unwarp, sample_grids
from spinefit.geometry.similarity import Similarity


@dataclass(frozen=True)
class Frame:
    mean: Floats  # (n, 2) the mean shape, w_frame wide
    shape: tuple[int, int]  # rows and columns of a reference image
    tiled: bool  # whether that image is a column of squares, one round each point, not the whole shape


def nearest_pixels(points: Floats) -> Ints:
    """Round, halves up."""
    return np.asarray(np.floor(points + 0.5), np.intp)


def make_frame(mean: Floats, examples: Floats, stage: Stage) -> Frame:
    """A frame that holds every patch round some examples (FRAME-WHOLE, FRAME-TILED).

    mean: (n, 2). examples: (m, n, 2). Both are w_frame wide already.
    """
    low, high = nearest_pixels(examples.min(axis=(0, 1))), nearest_pixels(examples.max(axis=(0, 1)))
    columns, rows = high - low + 2 * stage.margin + 1
    side = 2 * (stage.margin + stage.contrast_radius) + 1
    if len(mean) * side * side < rows * columns:  # a few points, far apart
        return Frame(mean, (len(mean) * side, side), tiled=True)
    return Frame(mean + (stage.margin - low), (int(rows), int(columns)), tiled=False)


def locate(frame: Frame, points: Floats, stage: Stage) -> tuple[Ints, Ints]:
    """The reference pixel that stands for each of (..., n, 2) points, and where the reference image has it.

    A point too near the edge for its patches is moved inwards (FRAME-LOCATE, FRAME-LOCATE-TILED).
    """
    centres = nearest_pixels(points)
    if not frame.tiled:
        centres = centres.clip(stage.margin, np.array(frame.shape[::-1]) - 1 - stage.margin)
        return centres, centres
    side = frame.shape[1]
    return centres, np.broadcast_to(
        side // 2 + np.outer(np.arange(len(frame.mean)), (0, side)), centres.shape
    )


def reference_image(
    image: Image, pose: Similarity, points: Floats, frame: Frame, stage: Stage, unwarp: Unwarp | None = None
) -> Ints:
    """I_r as whole grey values with even contrast (FRAME-IMAGE, FRAME-TILES).

    points: (n, 2) in the reference frame.
    """
    side = frame.shape[1]
    if frame.tiled:
        values = sample_grids(image, pose, nearest_pixels(points) - float(side // 2), (side, side), unwarp)
    else:
        values = sample_grids(image, pose, np.zeros((1, 2)), frame.shape, unwarp)
    detail = fine_detail(quantise(values.reshape(frame.shape)), stage.detail_radius)
    return even_contrast(detail, stage.contrast_radius)
