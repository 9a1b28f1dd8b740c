"""Slips of annotation that leave a file valid, as each image shows them by itself or beside the others.

The limits lie well outside real anatomy, severe fractures and scoliosis included. A fracture only lowers a
vertebra, so none is ever doubted for being low.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Ints, to_complex
from spinefit.geometry.polygons import cross
from spinefit.geometry.similarity import fit_similarities
from spinefit.layout import Layout
from spinefit.measures.tangles import FEW_POINTS, is_tangled, swapped_pair, without_overshoot
from spinefit.measures.unknowns import median_point, quantile_of_known

PLACEHOLDERS = (0, -1 - 1j)  # what programs write for a point that is missing
# How far an outline may reach past the image's sides, and past its top or bottom, in its own radii.
MAX_OVERHANG = (0.5, 1)
MAX_OBJECT_OVERHANG = (0.05, 0.05)  # the same for landmarks that are no spine, which span much of their image
MAX_DETOUR = 0.7  # of the radius: how much longer an outline may get by passing a point that is no corner
MAX_DEPTH_RATIO = 1.7  # of one endplate's length to the other's, and of a vertebra's to its neighbours'
MAX_TALLNESS = 1.6  # height over depth, or that many times the image's usual one if that is above 1
MAX_TILT = np.radians(60)  # of a vertebra against the line through its neighbours
LEAST_GAP = 0.2  # between neighbours' centres, as a share of the sum of their radii
SIZES_MM = (5, 100)  # of a vertebral body's longer side, from an infant's to a magnified adult's
MAX_SLIP = 1.5  # from a corner of the sacrum's endplate to the one that faces it, in lengths of an endplate
IRREGULAR_LEVELS = ("C1", "C2", "S1")  # which have no usual proportions
FEWEST_TO_COMPARE = 3  # images
MAX_TURN = np.radians(60)  # of a whole spine, against most others
FAR_SIGMAS = 3.0  # a point this far from its usual place may have been swapped with another
STRAY_SIGMAS, STRAY_SHARE = 8.0, 0.4  # it is astray if it is this far, and by this share of the shape's size


class AnnotationWarning(NamedTuple):
    """levels: the vertebrae whose outlines are in doubt. points: the few to look at, if that is known.

    possible: it is unusual but could be right, so a reader's acceptance overrules it.
    """

    cause: str
    levels: tuple[str, ...] = ()
    points: tuple[int, ...] = ()
    possible: bool = False


ImageWarnings = Iterator[tuple[int, AnnotationWarning]]  # each with the index of its image


def warnings_for_images(
    points: Floats, layout: Layout, shapes: Sequence[tuple[int, int] | None], spacings_mm: Floats
) -> list[list[AnnotationWarning]]:
    """For each of N images, a warning about each doubtful vertebra: the first that applies.

    points: (N, n, 2). shapes: each image's rows and columns, or None. spacings_mm: (N,), NaN if unknown.
    """
    z, sound = to_complex(points), layout.present(points)
    checks = [_misplaced_points(z, layout, shapes, sound)]
    if layout.is_spine:
        corners = z[:, [vertebra.corners for vertebra in layout.vertebrae]]
        checks += [
            _tangled_outlines(z, layout, sound),
            _misshapen_bodies(corners, layout, sound),
            _misordered_levels(corners, layout, sound),
            _turned_bodies(corners, layout, sound),
            _odd_sizes(corners, layout, sound, spacings_mm),
            _stray_endplate(corners, layout, sound, layout.endplate_only(points)),
        ]
    # The checks run in turn, and each sees only what is still sound, so one slip does not blame a neighbour.
    warnings: list[list[AnnotationWarning]] = [[] for _ in points]
    for check in checks:
        for image, warning in list(check):
            warnings[image].append(warning)
            sound[image, [layout.names.index(name) for name in warning.levels]] = False
    return warnings


def warnings_for_centres(
    centres: Floats, points: Floats | None, shape: tuple[int, int], layout: Layout
) -> list[AnnotationWarning]:
    """Of (vertebrae, 2) clicks: outside the image, or nearer to another vertebra than to their own."""
    warnings, outlined = [], None if points is None else layout.centres(points)
    for level, (name, centre) in enumerate(zip(layout.names, centres, strict=True)):
        if ((centre < -1) | (centre > shape[::-1])).any():
            warnings.append(AnnotationWarning("its centre is outside the image", (name,)))
        elif outlined is not None:
            distances = np.linalg.norm(outlined - centre, axis=-1)
            if np.isfinite(distances[level]) and (nearest := int(np.nanargmin(distances))) != level:
                warnings.append(AnnotationWarning(f"its centre lies on {layout.names[nearest]}", (name,)))
    return warnings


def _outlines_by_length(
    z: Complexes, layout: Layout, sound: Bools
) -> Iterator[tuple[Ints, Ints, Ints, Complexes]]:
    """The sound outlines of each length as one array: their images, levels, point numbers and points."""
    lengths = np.array([len(vertebra.outline) for vertebra in layout.vertebrae])
    for length in np.unique(lengths):
        chosen = np.flatnonzero(lengths == length)
        images, ranks = np.nonzero(sound[:, chosen])
        numbers = np.array([layout.vertebrae[level].outline for level in chosen])[ranks]
        yield images, chosen[ranks], numbers, z[images[:, None], numbers]


def _robust_radii(outlines: Complexes) -> Floats:
    return quantile_of_known(np.abs(outlines - median_point(outlines, 1)[:, None]), 0.5, 1)


def _misplaced_points(
    z: Complexes, layout: Layout, shapes: Sequence[tuple[int, int] | None], sound: Bools
) -> ImageWarnings:
    """Placeholders, and points that lie further off the image than an outline may overhang."""
    sizes = np.array([shape or (np.nan, np.nan) for shape in shapes]).reshape(-1, 2)
    across, down = MAX_OVERHANG if layout.is_spine else MAX_OBJECT_OVERHANG
    for images, levels, numbers, outlines in _outlines_by_length(z, layout, sound):
        rows, columns = sizes[images, :1], sizes[images, 1:]
        radii = np.where(np.isnan(rows), np.nan, _robust_radii(outlines)[:, None])
        outside = _beyond(outlines.real, columns, 1 + across * radii)
        outside |= _beyond(outlines.imag, rows, 1 + down * radii)
        missing = np.isin(outlines, PLACEHOLDERS)
        for row in np.flatnonzero((outside | missing).any(axis=1)):
            wrong = numbers[row, missing[row] if missing[row].any() else outside[row]].tolist()
            listed = ", ".join(map(str, wrong[:6])) + f" and {len(wrong) - 6} more" * (len(wrong) > 6)
            if missing[row].any():
                cause = f"points that look like placeholders for missing ones: {listed}"
            else:
                whole = z[images[row]]
                fits_swapped = not (
                    _beyond(whole.imag, columns[row], 1) | _beyond(whole.real, rows[row], 1)
                ).any()
                cause = f"points outside the image: {listed}" + "; are x and y swapped?" * fits_swapped
            yield images[row], AnnotationWarning(cause, (layout.names[levels[row]],), tuple(wrong))


def _beyond(values: Floats, size: Floats, margin: Floats | float) -> Bools:
    return (values < -margin) | (values > size - 1 + margin)


def _tangled_outlines(z: Complexes, layout: Layout, sound: Bools) -> ImageWarnings:
    """Outlines that cross themselves or double back, or that have a stray point between two corners."""
    is_corner = np.isin(np.arange(layout.n_points), [vertebra.corners for vertebra in layout.vertebrae])
    for images, levels, numbers, outlines in _outlines_by_length(z, layout, sound):
        before, after = np.roll(outlines, 1, axis=1), np.roll(outlines, -1, axis=1)
        detours = (
            np.abs(outlines - before) + np.abs(after - outlines) - np.abs(after - before)
        ) * ~is_corner[numbers]
        if outlines.shape[1] <= FEW_POINTS:  # then one point is a whole dip, as in a biconcave fracture
            centre = outlines.mean(axis=1, keepdims=True)
            detours *= np.abs(outlines - centre) > np.abs((before + after) / 2 - centre)
        radii = _robust_radii(outlines)
        strays = detours.max(axis=1) > MAX_DETOUR * radii
        tangled = is_tangled(outlines)
        if tangled.any():
            trimmed = without_overshoot(outlines[tangled], is_corner[numbers[tangled]], radii[tangled])
            tangled[tangled] = is_tangled(trimmed)
        for row in np.flatnonzero(strays | tangled):
            names, stray = (layout.names[levels[row]],), int(numbers[row, detours[row].argmax()])
            if tangled[row] and (pair := swapped_pair(outlines[row])):
                i, j = sorted(numbers[row, pair].tolist())
                warning = AnnotationWarning(f"points {i} and {j} look swapped", names, (i, j))
            elif tangled[row]:
                warning = AnnotationWarning("the outline crosses itself; its points are out of order", names)
            else:
                warning = AnnotationWarning(f"point {stray} lies far off the outline", names, (stray,), True)
            yield images[row], warning


def _sides(corners: Complexes) -> tuple[Complexes, Complexes]:
    """Of (..., 4) corners: the endplates, running backwards, and the walls, running up. Each is (..., 2)."""
    return corners[..., [1, 2]] - corners[..., [0, 3]], corners[..., [0, 1]] - corners[..., [3, 2]]


def _each(wrong: Bools, layout: Layout, cause: str, possible: bool = False) -> ImageWarnings:
    """One warning for each image in which any of (N, vertebrae) is wrong."""
    for image in np.flatnonzero(wrong.any(axis=1)).tolist():
        levels = tuple(layout.names[level] for level in np.flatnonzero(wrong[image]))
        yield image, AnnotationWarning(cause, levels, possible=possible)


def _regular(layout: Layout) -> Bools:
    return np.array([name.upper() not in IRREGULAR_LEVELS for name in layout.names])


def _lower_median(values: Floats, sound: Bools) -> Floats:
    """Over each image's sound vertebrae: (N, 1)."""
    ranked = np.sort(np.where(sound, values, np.nan), axis=1)
    return np.take_along_axis(ranked, np.maximum(sound.sum(axis=1, keepdims=True) - 1, 0) // 2, axis=1)


def _misshapen_bodies(corners: Complexes, layout: Layout, sound: Bools) -> ImageWarnings:
    """Corners that no fracture explains."""
    depths, heights = map(np.abs, _sides(corners))
    flat = sound & ((depths.min(axis=-1) == 0) | (heights.min(axis=-1) == 0))
    yield from _each(flat, layout, "two of its corners are in the same place", possible=True)
    usable = sound & ~flat & _regular(layout)
    uneven = usable & (depths.max(axis=-1) > MAX_DEPTH_RATIO * depths.min(axis=-1))
    yield from _each(uneven, layout, "one endplate is far longer than the other; is a corner astray?", True)
    tallness = heights.max(axis=-1) / np.where(usable, depths.mean(axis=-1), np.nan)
    tall = ~uneven & (tallness > MAX_TALLNESS * np.maximum(_lower_median(tallness, usable), 1))
    yield from _each(tall, layout, "it is far too high for its depth; is a corner astray?", True)


def _neighbours(values: Complexes, sound: Bools) -> tuple[Complexes, Complexes]:
    """Of (N, vertebrae) values, those of the nearest sound vertebra above and below; NaN if there is none."""

    def above(values: Complexes, sound: Bools) -> Complexes:
        ranks = np.maximum.accumulate(np.where(sound, np.arange(sound.shape[1]) + 1, 0), axis=1)
        padded = np.column_stack([np.full(len(values), np.nan), values])
        return np.take_along_axis(padded, np.column_stack([np.zeros(len(ranks), int), ranks[:, :-1]]), axis=1)

    return above(values, sound), above(values[:, ::-1], sound[:, ::-1])[:, ::-1]


def _misordered_levels(corners: Complexes, layout: Layout, sound: Bools) -> ImageWarnings:
    """Neighbours that lie on one bone, or that step against the way that most of the spine runs."""
    centres = corners.mean(axis=-1)
    radii = np.abs(corners - centres[..., None]).mean(axis=-1)
    above, below = _neighbours(centres, sound)
    steps = np.where(sound, [centres - above, below - centres], np.nan)
    close = (np.abs(steps) < LEAST_GAP * (radii + np.real(_neighbours(radii + 0j, sound)))).any(axis=0)
    yield from _each(close, layout, "two levels are drawn on one bone")
    trend = np.exp(1j * np.angle(np.nan_to_num(steps[0]))).sum(axis=1, where=~np.isnan(steps[0]))
    downwards = -np.nan_to_num(_sides(corners)[1].sum(axis=-1) * sound).sum(axis=1)
    trend = np.where(np.abs(trend) > 0.5, trend, downwards)
    backwards = ((steps * trend.conj()[:, None]).real <= 0).any(axis=0)
    yield from _each(backwards & ~close.any(axis=1, keepdims=True), layout, "out of order along the spine")


def _turned_bodies(corners: Complexes, layout: Layout, sound: Bools) -> ImageWarnings:
    """Vertebrae whose points start at the wrong corner, or run round the wrong way."""
    centres = corners.mean(axis=-1)
    above, below = (np.where(np.isnan(each), centres, each) for each in _neighbours(centres, sound))
    backwards, upwards = (side.sum(axis=-1) for side in _sides(corners))
    along = np.where(sound & (above != below), above - below, np.nan).conj()
    tilt, slope = np.abs(np.angle(upwards * along)), np.abs(np.abs(np.angle(backwards * along)) - np.pi / 2)
    # A crushed body may lean far over, so it lies across the spine only if its endplates agree.
    across, inverted = slope > MAX_TILT, (slope <= MAX_TILT) & (tilt > np.pi / 2)
    across &= np.abs(tilt - np.pi / 2) < np.pi / 2 - MAX_TILT
    yield from _each(across, layout, "it lies across the spine; its points start at the wrong corner", True)
    yield from _each(inverted, layout, "upper and lower are swapped, or the levels run from the bottom")
    hands = np.where(sound & ~across & ~inverted, np.sign(cross(backwards, -upwards)), 0)
    odd = (hands != 0) & (hands * hands.sum(axis=1, keepdims=True) <= 0)
    yield from _each(odd, layout, "it faces the other way than its neighbours; are front and back swapped?")


def _stray_endplate(corners: Complexes, layout: Layout, sound: Bools, alone: Bools) -> ImageWarnings:
    """A sacral endplate that does not face the lower endplate of the vertebra above it."""
    front, back = (np.roll(np.where(sound, corners[..., k], np.nan), 1, axis=1) for k in (3, 2))
    depths = np.where(front == back, np.nan, np.abs(front - back))
    reversed_ = ((corners[..., 0] - corners[..., 1]) * (front - back).conj()).real <= 0
    far = np.maximum(np.abs(corners[..., 0] - front), np.abs(corners[..., 1] - back)) > MAX_SLIP * depths
    yield from _each(alone & far, layout, "its endplate lies far from the vertebra above", True)
    cause = "it faces the other way than its neighbours; are front and back swapped?"
    yield from _each(alone & reversed_ & ~far, layout, cause, True)


def _odd_sizes(corners: Complexes, layout: Layout, sound: Bools, spacings_mm: Floats) -> ImageWarnings:
    """A vertebra that is far deeper or shallower than its neighbours, and a spacing that no spine has."""
    depths, heights = (np.abs(side).mean(axis=-1) for side in _sides(corners))
    usable = sound & _regular(layout) & (depths > 0)
    ratios = depths / np.real(_neighbours(depths + 0j, usable))
    odd = usable & ((np.fmin(*ratios) > MAX_DEPTH_RATIO) | (np.fmax(*ratios) < 1 / MAX_DEPTH_RATIO))
    # At an end of the spine, the only neighbour may be the odd one.
    usual = depths / _lower_median(depths, usable)
    odd &= (usual > MAX_DEPTH_RATIO) | (usual < 1 / MAX_DEPTH_RATIO)
    yield from _each(odd, layout, "its size is far from its neighbours'", possible=True)
    sizes_mm = _lower_median(np.maximum(depths, heights), sound)[:, 0] * spacings_mm
    for image in np.flatnonzero((sizes_mm < SIZES_MM[0]) | (sizes_mm > SIZES_MM[1])).tolist():
        levels = tuple(layout.names[level] for level in np.flatnonzero(sound[image] & ~odd[image]))
        height = _lower_median(heights, sound)[image, 0] * spacings_mm[image]
        cause = (
            f"a spacing of {spacings_mm[image]:g} mm makes a vertebra {height:.3g} mm high; is that right?"
        )
        yield image, AnnotationWarning(cause, levels, possible=True)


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
