"""Score fits against annotations (Bromiley et al., Table 1)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spinefit.arguments import checks_arguments
from spinefit.arrays import Floats, short_repr
from spinefit.errors import InputError, collect_errors
from spinefit.files.landmarks.layouts import layout_path
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.landmarks.records import State, outline_ids
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.results import FITS, FitAssessment, read_grades
from spinefit.files.tables.rows import STATUSES, Row, row_outlines
from spinefit.layout import Layout
from spinefit.scores.outlines import Unit, case_errors
from spinefit.scores.summary import Summary, summarise
from spinefit.studies.annotated import Annotated, load_annotated
from spinefit.studies.notes import column_notes, left_out_notes, manifest_notes
from spinefit.studies.opening import open_study, study_folder
from spinefit.studies.pairing import pair_rows
from spinefit.studies.study import Study


@dataclass(frozen=True)
class Evaluation:
    """A case is a vertebra or, with no layout, a point. errors: (images, cases), NaN where not scored.

    grades: for each status, how many vertebrae got grade 0, 1, 2 and 3. n_not_fitted: annotated cases
    that the fits lack. skipped: a line for each image whose fit is missing or unreadable.
    notes: the input that was ignored, a sentence each.
    n_unchecked, n_unreadable: the vertebrae of the truth that are not scored, since it only predicts them,
    or since either side marks them as unreadable.
    """

    unit: Unit
    errors: Floats
    overall: Summary
    by_level: Mapping[str, Summary]
    by_status: Mapping[str, Summary]
    by_flag: Mapping[str, Summary]
    grades: Mapping[str, tuple[int, ...]]
    n_not_fitted: int
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    n_unchecked: int = 0
    n_unreadable: int = 0

    __repr__ = short_repr


@checks_arguments
def evaluate(
    data: Path | str,
    fits: Path | str,
    *,
    unchecked: bool = False,
    layout: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
) -> Evaluation:
    """Score the outlines of `fits` against those of the manifest `data`. Neither needs its images.

    fits: a manifest, or a folder with a points file of any format for each image's stem, as `fit` writes.
    unchecked: take predictions that no one has checked as truth too.
    """
    data, fits = Path(data), Path(fits)
    if not fits.exists():
        raise InputError(f"{fits}: no such file or folder")
    folder, listing = (fits, fits / FITS) if fits.is_dir() else (fits.parent, fits)
    truth = load_annotated(
        data,
        Path(layout) if layout else layout_path(data) or layout_path(listing),
        options,
        images_optional=True,
    )
    study = (
        open_study(listing, truth.layout, options, images_optional=True)
        if listing.exists() or study_folder(fits)
        else None
    )
    grades = read_grades(folder)
    points, assessments, skipped = np.full_like(truth.points, np.nan), [], list[str]()
    predicted = [set() if unchecked else each.levels_in(State.PREDICTED) for each in truth.outlines]
    unreadable = [each.levels_in(State.UNREADABLE) for each in truth.outlines]
    for index, row in enumerate(_fit_rows(truth.manifest, folder, study)):
        assessed: dict[str, FitAssessment] = {}
        with collect_errors(skipped):
            fitted = row_outlines(row, truth.images.geometries[index], truth.layout)
            points[index], assessed = (
                fitted.points,
                _assessments(row.points or row.image, fitted, truth.layout, grades),
            )
            unreadable[index] |= fitted.levels_in(State.UNREADABLE) & truth.records[index].keys()
        assessments.append([assessed.get(name) for name in truth.layout.names])
    if len(skipped) == len(truth.rows):
        raise InputError(skipped[0])
    n_unreadable = sum(map(len, unreadable))
    n_unchecked = sum(len(own - hidden) for own, hidden in zip(predicted, unreadable, strict=True))
    left_out = left_out_notes(n_unchecked, n_unreadable)
    scored = score_fits(
        truth.without(map(set.union, predicted, unreadable)), points, assessments, tuple(skipped)
    )
    if not scored.overall.cases:
        raise InputError(
            " ".join([f"{fits}: these fits have none of the vertebrae that {data} annotates.", *left_out])
        )
    notes = [*left_out, *truth.notes, *manifest_notes(truth.manifest, truth.layout)]
    notes += [*study.notes, *column_notes(study.manifest)] if study else []
    return replace(
        scored, notes=tuple(dict.fromkeys(notes)), n_unchecked=n_unchecked, n_unreadable=n_unreadable
    )


def _assessments(
    path: Path, fitted: Outlines, layout: Layout, grades: Mapping[str, int]
) -> dict[str, FitAssessment]:
    """By level, for the outlines that are still as a fit left them."""
    ids = outline_ids(path, fitted.points, layout)
    return {
        name: FitAssessment(record.flag, record.expected_error, grade=grades.get(ids.get(name, "")))
        for name, record in fitted.records.items()
        if record.state in (State.PREDICTED, State.ACCEPTED)
    }


def _fit_rows(truth: Manifest, folder: Path, fits: Study | None) -> Iterator[Row]:
    """Each annotated row with the points of its fit: those that the fits list for it, or else by its stem."""
    listed = {row.stem: fit for row, fit in pair_rows(truth, fits.manifest)} if fits else {}
    for row in (row for row in truth.rows if row.points):
        if fit := listed.get(row.stem):
            yield replace(row, points=fit.points, rival_points=fit.rival_points)
        else:
            files = [folder / f"{row.stem}{suffix}" for suffix in POINT_SUFFIXES]
            yield replace(row, points=next(filter(Path.exists, files), files[0]), rival_points=None)


def case_names(layout: Layout) -> tuple[str, ...]:
    return layout.names if layout.is_spine else tuple(f"point {index}" for index in range(layout.n_points))


def score_fits(
    truth: Annotated,
    points: Floats,
    assessments: Sequence[Sequence[FitAssessment | None]],
    skipped: tuple[str, ...] = (),
) -> Evaluation:
    """points: (images, n, 2). assessments: (images, vertebrae)."""
    layout = truth.layout
    errors, unit = case_errors(points, truth.points, layout, truth.spacings_mm)
    statuses = np.array(truth.statuses)
    flags = np.array([[v and ("flagged" if v.cause else "not flagged") for v in row] for row in assessments])
    grades = np.array([[v and v.grade for v in row] for row in assessments])

    def split(labels: np.typing.ArrayLike, names: Sequence[str]) -> dict[str, Summary]:
        spread = np.broadcast_to(labels, errors.shape)
        summaries = {name: summarise(errors[spread == name], unit.limit) for name in names}
        return {name: summary for name, summary in summaries.items() if summary.cases}

    counts = {s: tuple(int(((statuses == s) & (grades == g)).sum()) for g in range(4)) for s in STATUSES}
    annotated = np.broadcast_to(layout.present(truth.points), errors.shape)
    return Evaluation(
        unit,
        errors,
        summarise(errors, unit.limit),
        split(case_names(layout), case_names(layout)),
        split(statuses, STATUSES),
        split(flags, ("not flagged", "flagged")),
        {status: row for status, row in counts.items() if any(row)},
        int((annotated & np.isnan(errors)).sum()),
        skipped,
    )
