"""From images' outlines to their rows of results, and those as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan
from operator import attrgetter

import numpy as np

from spinefit.arrays import Bools, Floats, short_repr
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State, outline_ids
from spinefit.files.tables.results import Result
from spinefit.files.tables.rows import Row
from spinefit.files.tables.visits import visit_times
from spinefit.layout import Layout
from spinefit.measures.heights import vertebra_depths
from spinefit.measures.morphometry import Morphometry, measure_spines
from spinefit.measures.patients import Examination, Findings
from spinefit.studies.checks import causes_by_level, patient_of, screen
from spinefit.studies.settings import Grader
from spinefit.studies.study import OutlinedImage

HEIGHTS = ("anterior_height", "middle_height", "posterior_height")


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


def scaled_points(images: Sequence[MeasuredImage], layout: Layout) -> Floats:
    """(images, n, 2) in millimetres where the spacing is known, and else in pixels."""
    scaled = [image.points * (image.geometry.spacing_mm or 1) for image in images]
    return np.array(scaled).reshape(len(images), layout.n_points, 2)


def result_columns(images: Sequence[MeasuredImage], layout: Layout, *names: str) -> Floats:
    """Two or more attributes of the results, as (names, images, levels). NaN where there is none."""
    cells_of, absent = attrgetter(*names), (None,) * len(names)
    rows = ({result.level: cells_of(result) for result in image.results} for image in images)
    cells = np.array([[row.get(level, absent) for level in layout.names] for row in rows], float)
    return np.moveaxis(cells.reshape(len(images), len(layout.names), len(names)), -1, 0)


def findings_of(
    images: Sequence[MeasuredImage], layout: Layout, unmeasured: Sequence[Row] = (), used: Bools | None = None
) -> Findings:
    """What the images show. The unmeasured rows come after them, and show nothing.

    used: (images, levels) the only vertebrae to use, flagged or not.
    """
    rows = [*(image.row for image in images), *unmeasured]
    in_mm = [bool(image.geometry.spacing_mm) for image in images] + [False] * len(unmeasured)
    times = visit_times(row.visit for row in rows)
    examinations = [
        Examination(row.where, patient_of(row), row.group or row.name, row.visit, times.get(row.visit), mm)
        for row, mm in zip(rows, in_mm, strict=True)
    ]
    columns = result_columns(images, layout, "grade", "reader_grade", "flagged", "unchecked", *HEIGHTS)
    columns = np.concatenate([columns, vertebra_depths(scaled_points(images, layout), layout)[None]])
    if used is not None:
        columns[2] = 0  # none is flagged
        columns[:, ~used] = np.nan
    columns = np.pad(columns, ((0, 0), (0, len(unmeasured)), (0, 0)), constant_values=np.nan)
    measured, reader_grades, flagged, unchecked, *_, depths = columns
    by_reader, is_sound = reader_grades >= 0, (flagged == 0) & (depths > 0)
    # A grade of 0 is withheld if all the neighbours are flagged, so that vertebra waits on their flags too.
    has_normals, has_flag = (measured >= 0).any(axis=0), (flagged == 1).any(axis=1)[:, None]
    is_withheld = is_sound & np.isnan(measured) & has_normals & has_flag
    return Findings(
        examinations,
        layout.names,
        grades=np.where(by_reader, reader_grades, np.where(is_sound, measured, np.nan)),
        by_reader=by_reader,
        lengths=np.where(is_sound[..., None], np.stack(list(columns[4:]), axis=-1), np.nan),
        pending=((flagged == 1) | is_withheld) & ~by_reader,
        unchecked=unchecked == 1,
    )
