"""The checks that every command applies to outlines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.measures.annotation_checks import AnnotationWarning, warnings_for_images, warnings_for_set


def screen(
    outlines: Sequence[Outlines], geometries: Sequence[Geometry], layout: Layout
) -> list[list[AnnotationWarning]]:
    """Each image's doubtful annotations. One that is only unusual is dropped once a reader accepts it."""
    points = np.array([each.readable(layout) for each in outlines]).reshape(-1, layout.n_points, 2)
    shapes = [geometry.shape if geometry.width else None for geometry in geometries]
    spacings_mm = np.array([geometry.spacing_mm or np.nan for geometry in geometries])
    own = warnings_for_images(points, layout, shapes, spacings_mm)
    for image, warnings in enumerate(own):
        if cause := unfit_image(geometries[image]):
            levels = tuple(compress(layout.names, layout.marked(points[image])))
            warnings.append(AnnotationWarning(cause, levels, possible=True))
        for warning in warnings:
            points[image, layout.indices(map(layout.names.index, warning.levels))] = np.nan
    return [
        list(_unless_accepted([*first, *second], each))
        for first, second, each in zip(own, warnings_for_set(points, layout), outlines, strict=True)
    ]


def unfit_image(geometry: Geometry) -> str:
    """Why no outline on this image can be measured as a lateral view's, or nothing."""
    header = geometry.header
    if header.frontal:
        return "the DICOM header says that this is a frontal view, not a lateral one"
    if header.stretched and geometry.stretch == (1, 1):
        return (
            "Roboflow's export has stretched this image, so its shapes are distorted; export it again "
            "without resizing, or give a pixel's two sides, as --spacing-mm ACROSSxDOWN"
        )
    if header.augmented:
        return (
            "Roboflow's export has augmented this image, so it may be mirrored or distorted; export it plain"
        )
    return ""


def causes_by_level(warnings: Iterable[AnnotationWarning]) -> dict[str, str]:
    return {level: warning.cause for warning in warnings for level in warning.levels}


def describe_warning(where: object, warning: AnnotationWarning, layout: Layout) -> str:
    levels = f"{', '.join(warning.levels)}: " if layout.is_spine and warning.levels else ""
    return f"{where}: {levels}{warning.cause}"


def patient_of(row: Row) -> str:
    """Equal for the rows of one patient. An image with no group is a patient of its own."""
    return folded(row.group) or f"\0{row.stem}"


def repeated_pictures(rows: Sequence[Row], repeats: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Of the pairs of rows that show one picture, those that are not of one patient."""
    return [(later, first) for later, first in repeats if patient_of(rows[later]) != patient_of(rows[first])]


def _unless_accepted(
    warnings: Iterable[AnnotationWarning], outlines: Outlines
) -> Iterator[AnnotationWarning]:
    for warning in warnings:
        accepted = outlines.levels_in(State.ACCEPTED) if warning.possible else set()
        if levels := tuple(name for name in warning.levels if name not in accepted):
            yield warning._replace(levels=levels)
