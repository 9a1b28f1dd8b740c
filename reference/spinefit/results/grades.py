"""What `fit` and `measure` share for each image: from its outlines to its rows of results and its overlay."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats, Image, short_repr
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State, outline_ids
from spinefit.files.outputs.ledger import add_to_entry, digest_of
from spinefit.files.outputs.writing import write_bytes
from spinefit.files.tables.results import Result, overlay_name
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.measures.morphometry import Morphometry, measure_spines
from spinefit.report.overlay import OVERLAY_SIZE, SHOWN_SIZE, draw_overlay, encode_jpeg, viewport_around
from spinefit.studies.checks import causes_by_level, screen
from spinefit.studies.settings import Grader
from spinefit.studies.study import OutlinedImage


@dataclass(frozen=True)
class MeasuredImage:
    """An `OutlinedImage` with its results. points: those that can be read, in square pixels.

    outlines: as its file has them.
    """

    row: Row
    points: Floats
    results: tuple[Result, ...]
    geometry: Geometry
    image_id: str
    outlines: Outlines = field(repr=False)

    __repr__ = short_repr


def check_and_measure(images: Sequence[OutlinedImage], layout: Layout, grader: Grader) -> list[MeasuredImage]:
    """As `measure_images`, with each doubtful outline flagged. The checks compare the images too."""
    return measure_images(with_doubts(images, layout), layout, grader)


def with_doubts(images: Sequence[OutlinedImage], layout: Layout) -> list[OutlinedImage]:
    warnings = screen([each.outlines for each in images], [each.geometry for each in images], layout)
    return [replace(each, doubts=causes_by_level(own)) for each, own in zip(images, warnings, strict=True)]


def measure_images(images: Sequence[OutlinedImage], layout: Layout, grader: Grader) -> list[MeasuredImage]:
    """A row of results for each vertebra that has a record. No image has a part in another's results."""
    if not images:
        return []
    points = np.array([image.outlines.readable(layout) for image in images])
    flagged = np.array([[bool(image.flag_cause(name)) for name in layout.names] for image in images])
    grader = replace(grader, normals=grader.normals.at(layout.names))
    measured = measure_spines(points, layout, grader.normals, flagged, grader.rule)
    return [
        MeasuredImage(
            image.row,
            own,
            _results(image, vertebrae, facing or "", layout, grader),
            image.geometry,
            image.image_id,
            image.outlines,
        )
        for image, own, vertebrae, facing in zip(
            images, points, measured, layout.facings(points), strict=True
        )
    ]


def _results(
    image: OutlinedImage, vertebrae: Sequence[Morphometry], facing: str, layout: Layout, grader: Grader
) -> tuple[Result, ...]:
    row, geometry, scale = image.row, image.geometry, image.geometry.spacing_mm or 1
    ids = outline_ids(row.points or row.image, image.outlines.points, layout)
    results, lacking = [], grader.normals.lacking
    for name, measured in zip(layout.names, vertebrae, strict=True):
        if not (record := image.outlines.records.get(name)):
            continue
        anterior, middle, posterior = (scale * height for height in measured.heights)
        wedge, biconcavity, crush = measured.ratios
        cause = image.flag_cause(name)
        notes = [str(State.CORRECTED)] if record.state is State.CORRECTED else []
        notes += _not_assessed(measured, name in lacking)
        results.append(
            Result(
                image=row.name,
                level=name,
                flagged=bool(cause),
                flag_cause=cause,
                expected_error=round(scale * record.expected_error, 3),
                grade=measured.grade,
                deformity=measured.deformity,
                height_loss=round(measured.height_loss, 4),
                anterior_height=round(anterior, 3),
                middle_height=round(middle, 3),
                posterior_height=round(posterior, 3),
                wedge_ratio=round(wedge, 4),
                biconcavity_ratio=round(biconcavity, 4),
                crush_ratio=round(crush, 4),
                unit="mm" if geometry.spacing_mm else "px",
                spacing_mm=geometry.spacing_mm,
                spacing_source=geometry.spacing_source,
                note="; ".join(notes),
                search_ms=round(image.search_ms.get(name, nan), 2),
                outline_id=ids.get(name, ""),
                state=str(record.state),
                facing=facing,
                reader=record.reader,
                reader_grade=None if record.state is State.UNREADABLE else record.reader_grade,
                group=row.group,
                visit=row.visit,
                rule=grader.rule,
                rule_score=round(measured.score, 4),
                rule_limit=round(measured.limit, 4),
                normals=grader.source,
                decisions="; ".join(map(str, record.decisions)),
            )
        )
    return tuple(results)


def _not_assessed(measured: Morphometry, lacks_normals: bool) -> list[str]:
    if isnan(measured.ratios[0]):  # there is no outline
        return []
    if measured.grade is None and lacks_normals:
        return ["no normals for this level"]
    return [f"{kind} not assessed" for kind in measured.unassessed]


def write_overlay(
    staging: Path, case: MeasuredImage, image: Image, layout: Layout, centres: Floats | None = None
) -> None:
    flagged = {result.level for result in case.results if result.flagged}
    fractured = {result.level for result in case.results if result.final_grade}
    labels = {result.level: _label(result) for result in case.results}
    picture = draw_overlay(
        image,
        case.points,
        layout,
        flagged=[name in flagged for name in layout.names],
        fractured=[name in fractured for name in layout.names],
        labels=[labels.get(name, name) for name in layout.names],
        centres=centres,
        view=viewport_around(image.shape, case.points, OVERLAY_SIZE, enlarged=SHOWN_SIZE),
    )
    write_bytes(path := staging / overlay_name(case.row.stem), encode_jpeg(picture))
    add_to_entry(path, made_from=overlay_inputs(case))


def overlay_inputs(case: MeasuredImage) -> str:
    """A digest of what an overlay shows, so that it is drawn again only when that changes."""
    labels = [(each.flagged, each.final_grade, each.grade, each.deformity) for each in case.results]
    return digest_of(case.image_id, case.geometry.stretch, case.outlines.version, labels)


def _label(result: Result) -> str:
    if result.flagged:
        return f"{result.level} flagged"
    if result.reader_grade is not None:
        return f"{result.level} grade {result.reader_grade} (reader)"
    return f"{result.level} {result.deformity} {result.grade}" if result.grade else result.level
