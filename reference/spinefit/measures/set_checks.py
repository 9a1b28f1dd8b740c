"""Slips of annotation that show only beside the other images of a set."""

import numpy as np

from spinefit.arrays import Complexes, Floats, to_complex
from spinefit.geometry.similarity import fit_similarities
from spinefit.layout import Layout
from spinefit.measures.annotation_checks import AnnotationWarning
from spinefit.measures.unknowns import median_point

FEWEST_TO_COMPARE = 3  # images
MAX_TURN = np.radians(60)  # of a whole spine, against most others
FAR_SIGMAS = 3.0  # a point this far from its usual place may have been swapped with another
STRAY_SIGMAS, STRAY_SHARE = 8.0, 0.4  # it is astray if it is this far, and by this share of the shape's size


def warnings_for_set(points: Floats, layout: Layout) -> list[list[AnnotationWarning]]:
    """For each of (N, n, 2) shapes. A spine may face either way, so that is never doubted."""
    warnings: list[list[AnnotationWarning]] = [[] for _ in points]
    rows = np.flatnonzero(layout.present(points).any(axis=1))
    if len(rows) >= FEWEST_TO_COMPARE:
        compare = _turned_spines if layout.is_spine else _odd_shapes
        for row, found in zip(rows, compare(points[rows], layout), strict=True):
            warnings[row] = found
    return warnings


def _turned_spines(points: Floats, layout: Layout) -> list[list[AnnotationWarning]]:
    corners, present = to_complex(points)[:, [v.corners for v in layout.vertebrae]], layout.present(points)
    ups = np.sign(np.nansum(corners[..., :2].sum(axis=-1) - corners[..., 2:].sum(axis=-1), axis=1))
    turned = np.abs(np.angle(ups * np.conj(median_point(ups, 0)))) > MAX_TURN
    cause = "the spine runs another way than in most images; is it turned, or are x and y swapped?"
    names = np.array(layout.names)
    return [
        [AnnotationWarning(cause, tuple(names[there].tolist()), possible=True)] if odd else []
        for odd, there in zip(turned, present, strict=True)
    ]


def _odd_shapes(points: Floats, layout: Layout) -> list[list[AnnotationWarning]]:
    """Points that are far from their usual places: alone, or in pairs that are each near the other's."""
    shapes = to_complex(points)
    centred = shapes - median_point(shapes, 1)[:, None]
    usual = median_point(centred / np.maximum(np.median(np.abs(centred), axis=1, keepdims=True), 1e-12), 0)
    for _ in range(2):
        aligned = np.array([_aligned(shape, usual) for shape in shapes])
        usual = median_point(aligned, 0)
    errors = np.abs(aligned - usual)
    sigmas = np.maximum(np.median(errors, axis=0), max(np.median(errors), 0.01))
    warnings = []
    for shape, error in zip(aligned, errors, strict=True):
        far = np.flatnonzero(error > FAR_SIGMAS * sigmas)[:1000]
        crossed = np.abs(shape[far, None] - usual[far]) ** 2
        pairs = far[
            np.argwhere(np.triu(crossed + crossed.T < (error[far, None] ** 2 + error[far] ** 2) / 20))
        ]
        strays = np.setdiff1d(np.flatnonzero(error > np.maximum(STRAY_SIGMAS * sigmas, STRAY_SHARE)), pairs)
        found: list[tuple[str, tuple[int, ...]]] = [
            *((f"points {i} and {j} look swapped", (i, j)) for i, j in pairs.tolist()),
            *((f"point {i} is far from its place in the other images", (i,)) for i in strays.tolist()),
        ]
        if len(found) > 3 or np.median(error / sigmas) > 2 * FAR_SIGMAS:
            found = [("its shape is unlike the others'; are its points in another order, or mirrored?", ())]
        warnings.append([AnnotationWarning(cause, layout.names, numbers, True) for cause, numbers in found])
    return warnings


def _aligned(shape: Complexes, usual: Complexes) -> Complexes:
    """Aligned by the three quarters of its points that fit best, so that a few wrong ones do not pull."""
    count = max(3 * len(shape) // 4, 3)
    kept = np.argsort(np.abs(shape - median_point(shape, 0)), kind="stable")[:count]
    for _ in range(3):
        factor, shift = fit_similarities(shape[kept], usual[kept])
        kept = np.argsort(np.abs(factor * shape + shift - usual), kind="stable")[:count]
    return np.asarray(factor * shape + shift)
