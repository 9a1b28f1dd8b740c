"""Score fits against annotations (Bromiley et al., Table 1)."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arguments import checks_arguments
from spinefit.arrays import Floats, short_repr
from spinefit.errors import InputError, collect_errors
from spinefit.files.landmarks.layouts import layout_path
from spinefit.files.landmarks.points import POINT_SUFFIXES
from spinefit.files.landmarks.records import State, outline_ids
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.results import FITS, read_grades
from spinefit.files.tables.rows import STATUSES, Row, row_outlines, row_points
from spinefit.layout import Layout
from spinefit.scores.outlines import Unit, case_errors
from spinefit.scores.summary import Summary, summarise
from spinefit.spine.examples import Examples
from spinefit.studies.annotated import Annotated, load_annotated
from spinefit.studies.notes import column_notes, left_out_notes
from spinefit.studies.opening import open_study, study_folder
from spinefit.studies.pairing import pair_rows
from spinefit.studies.study import Study

FLAGS = ("not flagged", "flagged")


class Fits(NamedTuple):
    """points: (images, n, 2). flagged, grades: (images, vertebrae). Each is NaN where no fit has given it."""

    points: Floats
    flagged: Floats
    grades: Floats


def no_fits(examples: Examples) -> Fits:
    unknown = np.full((2, len(examples), len(examples.layout.names)), np.nan)
    return Fits(np.full_like(examples.points, np.nan), *unknown)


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
    named = Path(layout) if layout else layout_path(data) or layout_path(listing)
    truth = load_annotated(data, named, options, images_optional=True)
    known, has_list = truth.study.layout, listing.exists() or study_folder(fits)
    study = open_study(listing, known, options, images_optional=True) if has_list else None
    found, grades, skipped = no_fits(truth.examples), read_grades(folder), list[str]()
    predicted = [set() if unchecked else each.outlines.levels_in(State.PREDICTED) for each in truth.cases]
    unreadable = [each.outlines.levels_in(State.UNREADABLE) for each in truth.cases]
    rows = _fit_rows(truth.study.manifest, folder, study)
    for index, (case, row) in enumerate(zip(truth.cases, rows, strict=True)):
        with collect_errors(skipped):
            fitted = row_outlines(row, case.geometry, known)
            ids, found.points[index] = outline_ids(row_points(row), fitted.points, known), fitted.points
            for name in fitted.levels_in(State.PREDICTED, State.ACCEPTED):  # which are as a fit left them
                place = index, known.names.index(name)
                found.flagged[place] = bool(fitted.records[name].flag)
                found.grades[place] = grades.get(ids.get(name, ""), np.nan)
            unreadable[index] |= fitted.levels_in(State.UNREADABLE) & case.outlines.records.keys()
    if len(skipped) == len(truth.cases):
        raise InputError(skipped[0])
    n_unreadable = sum(map(len, unreadable))
    n_unchecked = sum(len(own - hidden) for own, hidden in zip(predicted, unreadable, strict=True))
    left_out = left_out_notes(n_unchecked, n_unreadable)
    scored = score_fits(truth.without(map(set.union, predicted, unreadable)), found)
    if not scored.overall.cases:
        lack = f"{fits}: these fits have none of the vertebrae that {data} annotates."
        raise InputError(" ".join([lack, *left_out]))
    notes = [*left_out, *truth.notes]
    notes += [*study.notes, *column_notes(study.manifest)] if study else []
    return replace(
        scored,
        skipped=tuple(skipped),
        notes=tuple(dict.fromkeys(notes)),
        n_unchecked=n_unchecked,
        n_unreadable=n_unreadable,
    )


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


def summaries_by(errors: Floats, labels: ArrayLike, names: Iterable[str], unit: Unit) -> dict[str, Summary]:
    """Of the errors that have each of these labels, if any have."""
    spread = np.broadcast_to(labels, errors.shape)
    summaries = {name: summarise(errors[spread == name], unit.limit) for name in names}
    return {name: summary for name, summary in summaries.items() if summary.cases}


def score_fits(truth: Annotated, fits: Fits) -> Evaluation:
    layout, statuses, names = truth.study.layout, truth.statuses, case_names(truth.study.layout)
    errors, unit = case_errors(fits.points, truth.examples.points, layout, truth.examples.spacings_mm)
    flags = np.select([fits.flagged == 0, fits.flagged == 1], FLAGS, "")
    counts = {s: tuple(int(((statuses == s) & (fits.grades == g)).sum()) for g in range(4)) for s in STATUSES}
    return Evaluation(
        unit,
        errors,
        summarise(errors, unit.limit),
        summaries_by(errors, names, names, unit),
        summaries_by(errors, statuses, STATUSES, unit),
        summaries_by(errors, flags, FLAGS, unit),
        {status: row for status, row in counts.items() if any(row)},
        int((layout.present(truth.examples.points) & np.isnan(errors)).sum()),
    )
