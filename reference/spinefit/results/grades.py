"""What `fit` and `measure` share for each image: from its outlines to its rows of results and its overlay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan
from pathlib import Path
from typing import Literal

import numpy as np

from spinefit.arrays import Floats, Image
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State
from spinefit.files.outputs.writing import write_bytes
from spinefit.files.tables.results import Result, outline_ids, overlay_name
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.measures.morphometry import Morphometry, Rule, measure_spines
from spinefit.measures.normals import NHANES, Normals, model_normals
from spinefit.report.overlay import draw_overlay, encode_jpeg
from spinefit.spine.model import SpineModel
from spinefit.study.checks import causes_by_level, screen


@dataclass(frozen=True)
class Grader:
    """How vertebrae are graded. source: where the normals come from, as results.csv names it."""

    normals: Normals = NHANES
    source: Literal["NHANES", "model", "reference"] = "NHANES"
    rule: Rule = "default"

    @staticmethod
    def of_model(model: SpineModel, rule: Rule = "default") -> "Grader":
        return Grader(model_normals(model.layout.names, model.normal_ratios), "model", rule)


@dataclass(frozen=True)
class OutlinedImage:
    """row.points: the file of its outlines. doubts, search_ms: by level.

    image_id: the fingerprint of the image's file, by which a reader's columns follow it.
    """

    row: Row
    geometry: Geometry
    outlines: Outlines
    image_id: str = ""
    doubts: Mapping[str, str] = field(default_factory=dict)
    search_ms: Mapping[str, float] = field(default_factory=dict)

    def flag_cause(self, level: str) -> str:
        record = self.outlines.records.get(level)
        return record.open_flag or self.doubts.get(level, "") if record else ""


@dataclass(frozen=True)
class MeasuredImage:
    """An `OutlinedImage` with its results. points: those that can be read, in square pixels.

    model: the digest of the one that fitted it, if known. readers: all who have signed a decision on it.
    """

    row: Row
    points: Floats
    results: tuple[Result, ...]
    geometry: Geometry
    image_id: str = ""
    model: str = ""
    readers: frozenset[str] = frozenset()


def check_and_measure(images: Sequence[OutlinedImage], layout: Layout, grader: Grader) -> list[MeasuredImage]:
    """As `measure_images`, with each doubtful outline flagged. The checks compare the images too."""
    warnings = screen([each.outlines for each in images], [each.geometry for each in images], layout)
    checked = [replace(each, doubts=causes_by_level(own)) for each, own in zip(images, warnings, strict=True)]
    return measure_images(checked, layout, grader)


def measure_images(images: Sequence[OutlinedImage], layout: Layout, grader: Grader) -> list[MeasuredImage]:
    """A row of results for each vertebra that has a record. No image has a part in another's results."""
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
            image.outlines.origin.model,
            frozenset(each.reader for own in image.outlines.records.values() for each in own.decisions)
            - {""},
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
    )
    write_bytes(staging / overlay_name(case.row.stem), encode_jpeg(picture))


def _label(result: Result) -> str:
    if result.flagged:
        return f"{result.level} flagged"
    if result.reader_grade is not None:
        return f"{result.level} grade {result.reader_grade} (reader)"
    return f"{result.level} {result.deformity} {result.grade}" if result.grade else result.level
