"""Compare two readings of the same images: two readers', or a reader's and a model's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from math import isclose, isnan
from pathlib import Path

import numpy as np

from spinefit.arguments import checks_arguments
from spinefit.arrays import Floats, Ints
from spinefit.batches import split_outcomes
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.landmarks.layouts import layout_path
from spinefit.files.landmarks.records import State
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import add_to_entry
from spinefit.files.outputs.writing import write_bytes, write_rows
from spinefit.files.tables.agreement import (
    AGREEMENT,
    ALL_LEVELS,
    FIGURE,
    KAPPA,
    PAIRS,
    PairRow,
    write_grade_agreement,
    write_measure_agreement,
)
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.measures.agreement import GradeAgreement, MeasureAgreement, compare_grades, compare_measures
from spinefit.measures.joints import joints_and_spans
from spinefit.measures.morphometry import Rule
from spinefit.parallel import Progress, no_progress
from spinefit.results.grades import MeasuredImage, check_and_measure
from spinefit.results.normals import grading_notes, with_grading
from spinefit.scores.outlines import Unit
from spinefit.scores.summary import Summary, summarise
from spinefit.studies.notes import left_out_notes, manifest_notes, some_of
from spinefit.studies.opening import open_study
from spinefit.studies.pairing import paired_readings
from spinefit.studies.settings import Grader
from spinefit.studies.study import Study
from spinefit.workflows.evaluating import case_names
from spinefit.workflows.paired_measures import GRADES, PairedMeasure, PairedReadings, pair_measures


@dataclass(frozen=True)
class Agreement:
    """How reading B agrees with reading A. A difference is B less A.

    point_errors: of B against A, in `unit`, by level and for "all".
    measures: for each column of results.csv and joints.csv that both have, by level or joint and for "all".
    units: of each measure. grades: by comparison; "grades" compares those that the outlines give.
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
    notes: tuple[str, ...]
    n_unchecked: int = 0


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
    manifests = [each.manifest for each in studies]
    rows = paired_readings(*manifests)
    joints = joints_and_spans(known, graded.settings.spans if spans is None else spans)
    with open_folder(out, [*studies[0].inputs, *studies[1].inputs, *graded.inputs]) as folder:
        folder.reserve([AGREEMENT, KAPPA, FIGURE])
        folder.reserve_table(PAIRS, key=("image", "level"))
        readings, skipped = _read_pairs(rows, studies, grader, progress)
        paired = pair_measures(readings, known, joints, skip_flagged, unchecked)
        measures = {name: _by_column(each, paired.patients) for name, each in paired.measures.items()}
        grades = {name: compare_grades(a, b, paired.patients) for name, (a, b) in paired.gradings.items()}
        grades = {name: agreement for name, agreement in grades.items() if agreement.pairs}
        units = {name: each.unit for name, each in paired.measures.items()}
        columns = zip(case_names(known), paired.errors.T, strict=True)
        errors = {name: own[~np.isnan(own)] for name, own in columns if not np.isnan(own).all()}

        write_measure_agreement(folder.staging / AGREEMENT, measures, units)
        write_grade_agreement(folder.staging / KAPPA, grades)
        write_rows(folder.staging / PAIRS, PairRow, _pair_rows(readings[0], known, paired))
        add_to_entry(folder.staging / PAIRS, subjects={each.row.name: each.image_id for each in readings[0]})
        figure = _draw(errors, paired, measures, grades)
        folder.remove([FIGURE])
        if figure:
            write_bytes(folder.staging / FIGURE, figure)
    notes = [
        *left_out_notes(paired.n_unchecked, _count_unreadable(readings)),
        *studies[0].notes,
        *studies[1].notes,
    ]
    for manifest, images in zip(manifests, readings, strict=True):
        notes += _reading_notes(manifest, known, len(rows))
        notes += grading_notes(images, known, grader, manifest.path) if known.is_spine else []
    notes += [
        *_copy_notes(*readings),
        *([] if figure else [f"{MissingExtraError('The figure', 'plot')}"]),
        *folder.notes,
    ]
    return Agreement(
        folder=out,
        n_images=len(readings[0]),
        n_patients=len(np.unique(paired.patients)),
        n_flagged=int(paired.flagged.sum()),
        unit=paired.unit,
        point_errors={
            name: summarise(own, paired.unit.limit)
            for name, own in {**errors, ALL_LEVELS: paired.errors}.items()
        },
        measures=measures,
        units=units,
        grades=grades,
        figure=out / FIGURE if figure else None,
        skipped=skipped,
        notes=tuple(dict.fromkeys(notes)),
        n_unchecked=paired.n_unchecked,
    )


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


def _count_unreadable(readings: Sequence[Sequence[MeasuredImage]]) -> int:
    """The vertebrae that either reading marks."""
    return sum(
        len({result.level for image in pair for result in image.results if result.state == State.UNREADABLE})
        for pair in zip(*readings, strict=True)
    )


def _reading_notes(manifest: Manifest, layout: Layout, n_pairs: int) -> list[str]:
    notes = list(manifest_notes(manifest, layout))
    if spare := sum(bool(row.points or row.problem) for row in manifest.rows) - n_pairs:
        notes.append(f"Rows of {manifest.path} that the other reading lacks: {spare}.")
    return notes


def _copy_notes(first: Sequence[MeasuredImage], second: Sequence[MeasuredImage]) -> Iterator[str]:
    pairs = zip(first, second, strict=True)
    if names := [a.row.name for a, b in pairs if a.image_id and b.image_id and a.image_id != b.image_id]:
        yield (
            f"The readings were made on different files of {some_of(names)}. "
            "Point errors mean nothing unless those show the spine in the same place."
        )


def _read_pairs(
    rows: Sequence[tuple[Row, Row]],
    studies: Sequence[Study],
    grader: Grader,
    progress: Progress,
) -> tuple[list[list[MeasuredImage]], tuple[str, ...]]:
    """Each reading's images, in the same order, and a line for each bad row."""
    sides = []
    skipped: list[str] = []
    for study, side in zip(studies, zip(*rows, strict=True), strict=True):
        images, problems = split_outcomes(study.read_each(side, progress).values())
        sides.append({case.row.stem: case for case in check_and_measure(images, study.layout, grader)})
        skipped += problems
    pairs = [
        (sides[0][a.stem], sides[1][b.stem]) for a, b in rows if a.stem in sides[0] and b.stem in sides[1]
    ]
    if not pairs:
        raise InputError(skipped[0])
    _refuse_mixed_units(pairs)
    return [list(side) for side in zip(*pairs, strict=True)], tuple(skipped)


def _refuse_mixed_units(pairs: Sequence[tuple[MeasuredImage, MeasuredImage]]) -> None:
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


def _by_column(measure: PairedMeasure, patients: Ints) -> dict[str, MeasureAgreement]:
    parts = {ALL_LEVELS: measure.values} | {
        name: measure.values[..., [k]] for k, name in enumerate(measure.columns)
    }
    found = {name: compare_measures(a, b, patients) for name, (a, b) in parts.items()}
    return {name: agreement for name, agreement in found.items() if agreement.pairs}


def _pair_rows(images: Sequence[MeasuredImage], layout: Layout, paired: PairedReadings) -> Iterator[PairRow]:
    columns = np.broadcast_arrays(paired.errors.round(3), *paired.gradings[GRADES], paired.flagged)
    names = case_names(layout)
    for image, cases in zip(images, np.stack(columns, axis=-1).tolist(), strict=True):
        for name, (error, first, second, flagged) in zip(names, cases, strict=True):
            if not isnan(error):
                yield PairRow(image.row.name, name, error, paired.unit.name, first, second, bool(flagged))


def _draw(
    errors: Mapping[str, Floats],
    paired: PairedReadings,
    measures: Mapping[str, Mapping[str, MeasureAgreement]],
    grades: Mapping[str, GradeAgreement],
) -> bytes | None:
    if not find_spec("matplotlib"):
        return None
    from spinefit.report.agreement import Panel, draw_agreement

    panels = [
        Panel(name, each.unit, each.values, measures[name][ALL_LEVELS])
        for name, each in paired.measures.items()
    ]
    return draw_agreement(errors, paired.unit.name, panels, grades)
