"""Compare two readings of the same images: two readers', or a reader's and a model's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from importlib.util import find_spec
from math import isclose, isnan
from pathlib import Path

import numpy as np

from spinefit.arguments import checks_arguments
from spinefit.arrays import Bools, Floats, Ints, short_repr
from spinefit.batches import split_outcomes
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.landmarks.layouts import layout_path
from spinefit.files.landmarks.records import State
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import write_bytes, write_csv
from spinefit.files.tables.rows import Row, row_statuses
from spinefit.layout import Layout
from spinefit.measures.agreement import (
    ALL_LEVELS,
    YES_OR_NO,
    GradeAgreement,
    MeasureAgreement,
    PairedMeasure,
    compare_columns,
    compare_grades,
)
from spinefit.measures.changes import follow_patients
from spinefit.measures.joints import LENGTHS, Span, joints_and_spans, measure_spans
from spinefit.measures.morphometry import Rule
from spinefit.measures.patients import join_visits
from spinefit.measures.prevalence import incident_fractures
from spinefit.parallel import Progress, no_progress
from spinefit.results.grades import (
    HEIGHTS,
    MeasuredImage,
    check_and_measure,
    findings_of,
    result_columns,
    scaled_points,
)
from spinefit.results.normals import grading_notes, with_grading
from spinefit.scores.outlines import Unit, case_errors
from spinefit.scores.summary import Summary, summarise
from spinefit.studies.checks import patient_of
from spinefit.studies.notes import left_out_notes, manifest_notes, some_of
from spinefit.studies.opening import open_study
from spinefit.studies.pairing import paired_readings
from spinefit.studies.settings import Grader
from spinefit.studies.study import Study
from spinefit.workflows.evaluating import case_names, summaries_by

RATIOS = ("wedge_ratio", "biconcavity_ratio", "crush_ratio", "height_loss")
STATUS_GRADES = {"normal": 0, "deformed": 0, "grade1": 1, "grade2": 2, "grade3": 3}

Readings = Sequence[Sequence[MeasuredImage]]  # A's images and B's, in the same order
AGREEMENT, KAPPA, PAIRS, FIGURE = "agreement.csv", "kappa.csv", "pairs.csv", "agreement.png"


def paired_columns(readings: Readings, layout: Layout, *names: str) -> Floats:
    """The `result_columns` of both readings, as (names, 2, images, levels)."""
    return np.stack([result_columns(images, layout, *names) for images in readings], axis=1)


def patient_numbers(images: Sequence[MeasuredImage]) -> Ints:
    """(images, 1), from 0 as the patients first appear."""
    numbers: dict[object, int] = {}
    return np.array([[numbers.setdefault(patient_of(image.row), len(numbers))] for image in images])


def paired_measures(
    readings: Readings, layout: Layout, spans: Sequence[Span], used: Bools
) -> dict[str, PairedMeasure]:
    """The measures that some vertebra or joint has in both readings. All images must be in one unit.

    The joints count together, and each longer span has measures of its own, such as "cobb_deg L1-L5".
    used: (images, levels) the vertebrae to compare.
    """
    length, names = "mm" if readings[0][0].geometry.spacing_mm else "px", HEIGHTS + RATIOS
    measures = {
        name: PairedMeasure(np.where(used, values, np.nan), layout.names, length * (name in HEIGHTS))
        for name, values in zip(names, paired_columns(readings, layout, *names), strict=True)
    }
    points = np.array([scaled_points(images, layout) for images in readings])
    points[:, ~used[:, layout.vertebra_of_point]] = np.nan
    groups = {"": [span for span in spans if span.is_joint]}
    groups |= {f" {span.name(layout)}": [span] for span in spans if not span.is_joint}
    for suffix, group in groups.items():
        for name, values in measure_spans(points, layout, group).items():
            unit = length if name in LENGTHS else "%" if name == "slip_percent" else "deg"
            measures[name + suffix] = PairedMeasure(values, [span.name(layout) for span in group], unit)
    return {name: each for name, each in measures.items() if not np.isnan(each.values.sum(axis=0)).all()}


def vertebra_kappas(
    readings: Readings, layout: Layout, grades: Floats, used: Bools
) -> Iterator[tuple[str, GradeAgreement]]:
    """By comparison. grades: (2, images, levels). A status is a grade that a reader gave by eye."""
    given = [[map(STATUS_GRADES.get, row_statuses(image.row, layout)) for image in own] for own in readings]
    statuses = np.where(used, np.array([[list(row) for row in own] for own in given], float), np.nan)
    patients = patient_numbers(readings[0])
    yield "grades", compare_grades(grades[0], grades[1], patients)
    yield "statuses of A, grades of B", compare_grades(statuses[0], grades[1], patients)
    # The fits.csv of `fit` only repeats the statuses of the manifest that was fitted.
    states = {result.state for images in readings for image in images for result in image.results}
    if states <= {State.DRAWN, State.UNREADABLE}:
        yield "statuses", compare_grades(statuses[0], statuses[1], patients)


def patient_kappas(
    readings: Readings, layout: Layout, grades: Floats
) -> Iterator[tuple[str, GradeAgreement]]:
    """By comparison: a patient's worst grade at each visit, and new fractures by vertebra and by patient.

    grades: (2, images, levels). Only the vertebrae that have one in both readings count.
    """
    worst, new = [], []
    for images in readings:
        found = findings_of(images, layout, used=~np.isnan(grades.sum(axis=0)))
        visits = join_visits(found)
        outcomes = incident_fractures(visits, follow_patients(found, visits))
        highest = np.fmax.reduce(visits.grades, axis=1)
        worst.append(np.where((highest == 0) & visits.pending.any(axis=1), np.nan, highest))
        new.append(np.where(outcomes.assessed, outcomes.fractured, np.nan))
    yield "patients", compare_grades(worst[0], worst[1], visits.patients)
    (first, second), patients = new, np.arange(len(new[0]))[:, None]
    yield "new fractures", compare_grades(first[:, :-1], second[:, :-1], patients, YES_OR_NO)
    yield "patients with new fractures", compare_grades(first[:, -1:], second[:, -1:], patients, YES_OR_NO)


@dataclass(frozen=True)
class Agreement:
    """How reading B agrees with reading A. A difference is B less A.

    point_errors: of B against A, in `unit`, by level and for "all".
    measures: for each column of results.csv and joints.csv that both have, by level or joint and for "all".
    units: of each measure. grades: by comparison, such as "grades", "patients" and "new fractures".
    n_flagged: the vertebrae that either reading flags. figure: None without the `plot` extra.
    skipped: a line for each bad row. notes: what else it helps to know, a sentence each.
    n_unchecked: the vertebrae that were left out, since both readings only predict them.
    """

    folder: Path
    n_images: int
    n_patients: int
    n_flagged: int
    unit: Unit
    point_errors: Mapping[str, Summary]
    measures: Mapping[str, Mapping[str, MeasureAgreement]]
    units: Mapping[str, str]
    grades: Mapping[str, GradeAgreement]
    figure: Path | None
    skipped: tuple[str, ...]
    notes: tuple[str, ...] = ()
    n_unchecked: int = 0

    __repr__ = short_repr


@checks_arguments
def agree(
    first: Path | str,
    second: Path | str,
    out: Path | str,
    *,
    model: Path | str | None = None,
    normals: Path | str | None = None,
    rule: Rule | None = None,
    spans: Sequence[str] | None = None,
    unchecked: bool = False,
    skip_flagged: bool = False,
    layout: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    progress: Progress = no_progress,
) -> Agreement:
    """Write agreement.csv, kappa.csv, pairs.csv and agreement.png to `out`.

    first, second: the studies or manifests A and B, which need no images. Both are measured and graded as by
    `measure`, with the settings of the first that is a study.
    unchecked: also compare the vertebrae that both readings only predict.
    skip_flagged: leave out the vertebrae that either reading flags.
    """
    out, paths = Path(out), (Path(first), Path(second))
    studies = _open_readings(paths, Path(layout) if layout else None, options)
    graded = with_grading(
        next((each for each in studies if each.folder), studies[0]), model, normals, rule, options
    )
    known, grader = graded.layout, graded.settings.grader
    studies = [replace(each, named_layout=known) for each in studies]
    rows = paired_readings(*(each.manifest for each in studies))
    joints = joints_and_spans(known, graded.settings.spans if spans is None else spans)
    with open_folder(out, [*studies[0].inputs, *studies[1].inputs, *graded.inputs]) as folder:
        folder.reserve([AGREEMENT, KAPPA, FIGURE])
        folder.reserve_table(PAIRS, key=("image", "level"))
        readings, skipped = _read_pairs(rows, studies, grader, progress)
        grades, flags, predictions = paired_columns(readings, known, "final_grade", "flagged", "unchecked")
        flagged, unseen = (flags == 1).any(axis=0), (predictions == 1).all(axis=0) & (not unchecked)
        used = ~((flagged & skip_flagged) | unseen)
        a, b = ([image.points for image in images] for images in readings)
        errors, unit = case_errors(b, a, known, [image.geometry.spacing_mm or 0 for image in readings[0]])
        errors, grades = np.where(used, errors, np.nan), np.where(used, grades, np.nan)
        if np.isnan(errors).all():
            lack = f"the two readings have no {'unflagged ' * skip_flagged}vertebra in common."
            raise InputError(" ".join([lack, *left_out_notes(int(unseen.sum()))]))

        paired, patients = paired_measures(readings, known, joints, used), patient_numbers(readings[0])
        kappas = [*vertebra_kappas(readings, known, grades, used)]
        kappas += patient_kappas(readings, known, grades) if known.is_spine else ()
        names = case_names(known)
        found = Agreement(
            folder=out,
            n_images=len(readings[0]),
            n_patients=int(patients.max()) + 1,
            n_flagged=int(flagged.sum()),
            unit=unit,
            point_errors=summaries_by(errors, names, names, unit)
            | {ALL_LEVELS: summarise(errors, unit.limit)},
            measures={name: compare_columns(each, patients) for name, each in paired.items()},
            units={name: each.unit for name, each in paired.items()},
            grades={name: agreement for name, agreement in kappas if agreement.pairs},
            figure=out / FIGURE if find_spec("matplotlib") else None,
            skipped=skipped,
            n_unchecked=int(unseen.sum()),
        )
        _write_statistics(folder.staging, found)
        cells = np.stack(np.broadcast_arrays(errors.round(3), *grades, flagged), axis=-1)
        _write_pairs(folder.staging / PAIRS, readings[0], names, unit, cells)
        folder.remove([FIGURE])
        if found.figure:
            from spinefit.report.figures import draw_agreement

            by_case = {
                n: e[~np.isnan(e)] for n, e in zip(names, errors.T, strict=True) if n in found.point_errors
            }
            figure = draw_agreement(by_case, unit.name, paired, found.measures, found.grades)
            write_bytes(folder.staging / FIGURE, figure)
    notes = (*_notes(found, studies, readings, grader, len(rows)), *folder.notes)
    return replace(found, notes=tuple(dict.fromkeys(notes)))


def _open_readings(paths: Sequence[Path], layout: Path | None, options: ReadingOptions) -> list[Study]:
    """Both with the layout that either has."""
    first, second = (open_study(path, layout, options, images_optional=True) for path in paths)
    shared = first.named_layout or second.named_layout
    if second.named_layout not in (None, shared):
        raise InputError(
            f"{layout_path(second.manifest.path)}: not the layout of the first reading, "
            "so points do not correspond"
        )
    return [replace(each, named_layout=shared) for each in (first, second)]


def _read_pairs(
    rows: Sequence[tuple[Row, Row]], studies: Sequence[Study], grader: Grader, progress: Progress
) -> tuple[Readings, tuple[str, ...]]:
    """Each reading's images, in the same order, and a line for each bad row."""
    sides = []
    skipped: list[str] = []
    for study, side in zip(studies, zip(*rows, strict=True), strict=True):
        images, problems = split_outcomes(study.read_each(side, progress).values())
        sides.append({case.row.stem: case for case in check_and_measure(images, study.layout, grader)})
        skipped += problems
    pairs = []
    for a, b in rows:
        if a.stem in sides[0] and b.stem in sides[1]:  # both get the patient and the visit that either names
            group, visit, both = a.group or b.group, a.visit or b.visit, (sides[0][a.stem], sides[1][b.stem])
            pairs.append([replace(each, row=replace(each.row, group=group, visit=visit)) for each in both])
    if not pairs:
        raise InputError(skipped[0])
    _refuse_mixed_units(pairs)
    return list(zip(*pairs, strict=True)), tuple(skipped)


def _refuse_mixed_units(pairs: Sequence[Sequence[MeasuredImage]]) -> None:
    by_unit = {bool(image.geometry.spacing_mm): image.row.where for pair in reversed(pairs) for image in pair}
    if len(by_unit) > 1:
        raise InputError(
            f"mixed units: {by_unit[True]} is in mm, but {by_unit[False]} is in pixels; "
            "give a spacing for every row of both readings, or for none"
        )
    for a, b in pairs:
        ours, theirs = a.geometry.spacing_mm or 1, b.geometry.spacing_mm or 1
        if a.image_id == b.image_id and not isclose(ours, theirs, rel_tol=0.001):
            raise InputError(
                f"{a.row.where} and {b.row.where} show one image, but with pixels of {ours:g} mm "
                f"and of {theirs:g} mm"
            )


def _notes(
    found: Agreement, studies: Sequence[Study], readings: Readings, grader: Grader, n_pairs: int
) -> Iterator[str]:
    pairs = list(zip(*readings, strict=True))
    unreadable = (
        {r.level for r in (*a.results, *b.results) if r.state == State.UNREADABLE} for a, b in pairs
    )
    yield from left_out_notes(found.n_unchecked, sum(map(len, unreadable)))
    for study, images in zip(studies, readings, strict=True):
        yield from (*study.notes, *manifest_notes(study.manifest, study.layout))
        if spare := len(study.outlined_rows) - n_pairs:
            yield f"Rows of {study.manifest.path} that the other reading lacks: {spare}."
        if study.layout.is_spine:
            yield from grading_notes(images, study.layout, grader, study.manifest.path)
    if names := [a.row.name for a, b in pairs if a.image_id and b.image_id and a.image_id != b.image_id]:
        yield (
            f"The readings were made on different files of {some_of(names)}. "
            "Point errors mean nothing unless those show the spine in the same place."
        )
    if not found.figure:
        yield str(MissingExtraError("The figure", "plot"))


def _write_statistics(folder: Path, found: Agreement) -> None:
    columns = "measure level unit pairs mean icc icc_low icc_high bias bias_low bias_high"
    rows = (
        [name, level, found.units[name], *np.hstack(astuple(each))]
        for name, by_level in found.measures.items()
        for level, each in by_level.items()
    )
    write_csv(folder / AGREEMENT, [*columns.split(), "sd", "lower_limit", "upper_limit", "within_sd"], rows)
    rows = (
        [comparison, classes, agreement.pairs, *astuple(kappa)]
        for comparison, agreement in found.grades.items()
        for classes, kappa in agreement.kappas.items()
    )
    write_csv(folder / KAPPA, ["comparison", "classes", "pairs", "kappa", "kappa_low", "kappa_high"], rows)


def _write_pairs(
    path: Path, images: Sequence[MeasuredImage], names: Sequence[str], unit: Unit, cells: Floats
) -> None:
    """A row for each vertebra that both readings have. cells: (images, names, 4), from the error on."""
    rows = (
        [image.row.name, name, error, unit.name, *rest]
        for image, cases in zip(images, cells.tolist(), strict=True)
        for name, (error, *rest) in zip(names, cases, strict=True)
        if not isnan(error)
    )
    write_csv(path, ["image", "level", "point_error", "unit", "grade_a", "grade_b", "flagged"], rows)
    add_to_entry(path, subjects={image.row.name: image.image_id for image in images})
