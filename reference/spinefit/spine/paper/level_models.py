"""A level's shape model, with what ties it to clicks and to the image, and the width of its frame."""

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex
from spinefit.geometry.similarity import Similarity, fit_similarities
from spinefit.layout import Layout
from spinefit.shape.alignment import align_shapes, align_to
from spinefit.shape.model import ShapeModel
from spinefit.spine.coverage import covered_by
from spinefit.spine.examples import Examples
from spinefit.spine.model import LevelModel, Place
from spinefit.spine.settings import Settings

LEAST_CLICK_ERROR = 0.05  # in the shape's unit: about 3% of the distance between vertebrae
REFERENCE_LEVEL = "L2"  # the level whose frame is w_frame wide, as in the paper


def upright_mean(shapes: Floats, layout: Layout) -> Floats:
    """The mean of (m, n, 2) shapes with this layout, scaled so that its vertebrae's radius is 1 (SPINE-UNIT).

    A spine's upper endplates lie straight above its lower ones (SPINE-UPRIGHT). Any other object is turned
    as the shapes are on average (SPINE-UPRIGHT-OBJECT).
    """
    mean = align_shapes(shapes)[0]
    z = to_complex(mean)
    if layout.is_spine:
        turn = 1j / sum(z[list(v.lower)].sum() - z[list(v.upper)].sum() for v in layout.vertebrae)
    else:
        turn = fit_similarities(z, to_complex(shapes), rigid=True)[0].sum()
    radius = np.sqrt(sum(len(v.outline) * z[list(v.outline)].var() for v in layout.vertebrae) / len(z))
    return Similarity(np.exp(1j * np.angle(turn)) / radius)(mean)


def shape_deviations(shapes: Floats, layout: Layout) -> tuple[Floats, Floats]:
    """The upright mean, and deviations d from it such that Σ d dᵀ is the sample covariance."""
    mean = upright_mean(shapes, layout)
    return mean, (align_to(mean, shapes) - mean) / (len(shapes) - 1) ** 0.5


def build_level(
    examples: Examples, sizes: Floats, level: int, settings: Settings, shape: ShapeModel
) -> LevelModel:
    """The level's shape model with its anchors (SPINE-ANCHORS), click error (LEARN-CLICK-ERROR) and place.

    examples: with a click for every vertebra. sizes: (N, 2) columns and rows of each image.
    """
    assert examples.centres is not None
    covered = covered_by(level, examples.layout, settings)
    layout = examples.layout.part(covered)
    rows = examples.rows_with(covered)
    shapes = examples.shapes_of(covered)
    factor, shift = fit_similarities(to_complex(shape.mean), to_complex(shapes))

    misses = to_complex(examples.centres[rows][:, list(covered)] - layout.centres(shapes)) / factor[:, None]
    bias = misses.mean(axis=0) * (np.abs(misses.mean(axis=0)) > 3 * misses.std(axis=0) / len(rows) ** 0.5)
    anchors = layout.centres(shape.mean) + np.column_stack([bias.real, bias.imag])
    click_error = max(float(np.sqrt(np.mean(np.abs(misses - bias) ** 2) / 2)), LEAST_CLICK_ERROR)

    spacings = examples.spacings()[rows]
    return LevelModel(covered, shape, anchors, click_error, mean_place(factor, shift, sizes[rows], spacings))


def mean_place(factor: Complexes, shift: Complexes, sizes: Floats, spacings_mm: Floats) -> Place:
    """The mean of (m,) poses, each relative to its image's centre and diagonal (SPINE-PLACE)."""
    diagonals, lengths = np.linalg.norm(sizes, axis=1), np.abs(factor) * spacings_mm
    shift = (shift - to_complex((sizes - 1) / 2)) / diagonals
    turn = np.exp(1j * np.angle(np.sum(factor / np.abs(factor))))
    unit_mm = float(np.nanmean(lengths)) if np.isfinite(lengths).any() else np.nan
    return Place(complex(turn * np.mean(np.abs(factor) / diagonals)), complex(shift.mean()), unit_mm)


def frame_width(shape: Floats) -> float:
    """The width that w_frame measures (SPINE-WIDTH). Points in a column have a tenth of their height."""
    across, down = np.ptp(shape, axis=0)
    return float(max(across, down / 10))


def relative_height(examples: Examples, level: int) -> float:
    """A level's median unfractured height over that of L2, or else of the middle level (SPINE-HEIGHT)."""
    layout = examples.layout
    seen = np.flatnonzero(layout.present(examples.points).any(axis=0)).tolist()
    pair = [level, next((v for v in seen if layout.names[v] == REFERENCE_LEVEL), seen[len(seen) // 2])]
    rows = examples.rows_with(pair)
    if not layout.is_spine or not len(rows):
        return 1.0
    if examples.unfractured is not None and (sound := examples.unfractured[rows][:, pair].all(axis=1)).any():
        rows = rows[sound]
    own, reference = (layout.vertebrae[v].heights(examples.points[rows]).mean(axis=1) for v in pair)
    return float(np.median(own / reference))
