"""The checks that every command applies to annotations, and the choice of those to learn from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from spinefit.errors import InputError, MissingExtraError
from spinefit.files.images.fingerprints import find_repeats, picture_signature
from spinefit.files.landmarks.records import State
from spinefit.files.tables.rows import Row
from spinefit.measures.annotation_checks import warnings_for_centres
from spinefit.spine.examples import Examples
from spinefit.studies.annotated import Annotated
from spinefit.studies.checks import causes_by_level, describe_warning, patient_of, repeated_pictures, screen
from spinefit.studies.notes import left_out_notes, manifest_notes


@dataclass(frozen=True)
class TrainingData:
    """annotated: the rows and vertebrae to learn from. doubts: a line for each that was left out as doubtful.

    n_unchecked: the predicted vertebrae that were left out. notes: what else it helps to know.
    repeats: those of the notes that say why two patients count as one.
    """

    annotated: Annotated
    doubts: tuple[str, ...]
    n_unchecked: int
    notes: tuple[str, ...]
    repeats: tuple[str, ...] = ()

    @property
    def omissions(self) -> tuple[str, ...]:
        """All that was left out, a sentence each."""
        return (*(f"Left out: {doubt}" for doubt in self.doubts), *left_out_notes(self.n_unchecked))


def select_for_training(annotated: Annotated, unchecked: bool) -> TrainingData:
    """Leave out what is doubtful, unreadable or, unless `unchecked`, predicted. Raises if nothing is left."""
    study, cases, given = annotated.study, annotated.cases, annotated.examples
    layout, present = given.layout, given.layout.present(given.points)
    screened = screen([each.outlines for each in cases], [each.geometry for each in cases], layout)
    points, centres = given.points.copy(), None if given.centres is None else given.centres.copy()
    doubts, n_unchecked = [], 0
    for image, (case, warnings) in enumerate(zip(cases, screened, strict=True)):
        predicted = set() if unchecked else case.outlines.levels_in(State.PREDICTED)
        n_unchecked += sum(int(present[image, layout.names.index(name)]) for name in predicted)
        warnings = [warning for warning in warnings if not predicted.issuperset(warning.levels)]
        points[image] = case.outlines.readable(layout, without=[*predicted, *causes_by_level(warnings)])
        if centres is not None:
            centres[image, present[image] & ~layout.present(points[image])] = np.nan
            stray = warnings_for_centres(centres[image], points[image], case.geometry.shape, layout)
            centres[image, [layout.names.index(name) for name in causes_by_level(stray)]] = np.nan
            doubts += [describe_warning(f"a click in {case.row.where}", each, layout) for each in stray]
        doubts += [describe_warning(case.row.where, warning, layout) for warning in warnings]
    kept = np.flatnonzero(layout.present(points).any(axis=1))
    cases, examples = (
        [cases[index] for index in kept.tolist()],
        replace(given, points=points, centres=centres).subset(kept),
    )
    examples, repeats = _one_patient_a_picture([case.row for case in cases], examples)
    notes = (*study.notes, *manifest_notes(study.manifest, layout), *repeats)
    usable = Annotated(study, cases, examples, annotated.statuses[kept])
    selection = TrainingData(usable, tuple(doubts), n_unchecked, notes, repeats)
    if not cases:
        with explaining_omissions(selection):
            raise InputError(f"{study.manifest.path}: nothing is left to learn from")
    return selection


@contextmanager
def explaining_omissions(selection: TrainingData) -> Iterator[None]:
    """An error such as too few images or patients must say where the others went."""
    try:
        yield
    except MissingExtraError:
        raise
    except InputError as error:
        reasons = [*selection.omissions, *selection.repeats]
        if not reasons:
            raise
        raise InputError(f"{error}. {' '.join(dict.fromkeys([reasons[0], reasons[-1]]))}") from error


def _one_patient_a_picture(rows: Sequence[Row], examples: Examples) -> tuple[Examples, tuple[str, ...]]:
    """Join the patients who share a picture, which would otherwise be both learnt from and tested on."""
    repeats = repeated_pictures(rows, find_repeats([*map(picture_signature, examples.images)]))
    for later, first in repeats:
        groups = examples.groups or [*map(patient_of, rows)]
        examples = replace(examples, groups=[groups[first] if g == groups[later] else g for g in groups])
    return examples, tuple(
        f"{rows[later].where}: the same picture as {rows[first].name}, so the two count as one patient."
        for later, first in repeats
    )
