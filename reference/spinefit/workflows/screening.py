"""The checks that every command applies to annotations, and the choice of those to learn from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from spinefit.errors import InputError, MissingExtraError
from spinefit.files.images.fingerprints import find_repeats, picture_signature
from spinefit.files.landmarks.records import State
from spinefit.files.tables.rows import Row
from spinefit.measures.annotation_checks import warnings_for_centres
from spinefit.studies.annotated import Annotated
from spinefit.studies.checks import causes_by_level, describe_warning, repeated_pictures, screen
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
    layout, geometries = annotated.layout, annotated.images.geometries
    outlines, screened = annotated.outlines, screen(annotated.outlines, geometries, layout)
    points, centres = annotated.points.copy(), None if annotated.centres is None else annotated.centres.copy()
    doubts, n_unchecked, present = [], 0, layout.present(points)
    for image, (row, warnings) in enumerate(zip(annotated.rows, screened, strict=True)):
        predicted = set() if unchecked else outlines[image].levels_in(State.PREDICTED)
        n_unchecked += sum(present[image, layout.names.index(name)] for name in predicted)
        warnings = [warning for warning in warnings if not predicted.issuperset(warning.levels)]
        points[image] = outlines[image].readable(layout, without=[*predicted, *causes_by_level(warnings)])
        if centres is not None:
            centres[image, present[image] & ~layout.present(points[image])] = np.nan
            stray = warnings_for_centres(centres[image], points[image], geometries[image].shape, layout)
            centres[image, [layout.names.index(name) for name in causes_by_level(stray)]] = np.nan
            doubts += [describe_warning(f"a click in {row.where}", warning, layout) for warning in stray]
        doubts += [describe_warning(row.where, warning, layout) for warning in warnings]
    notes = (*annotated.notes, *manifest_notes(annotated.manifest, layout))
    selection = TrainingData(
        replace(annotated, points=points, centres=centres), tuple(doubts), int(n_unchecked), notes
    )
    if not len(kept := np.flatnonzero(layout.present(points).any(axis=1))):
        with explaining_omissions(selection):
            raise InputError(f"{annotated.manifest.path}: nothing is left to learn from")
    usable = selection.annotated.subset(kept.tolist())
    rows, repeats = _one_patient_a_picture(usable)
    return replace(selection, annotated=replace(usable, rows=rows), notes=(*notes, *repeats), repeats=repeats)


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


def _one_patient_a_picture(annotated: Annotated) -> tuple[tuple[Row, ...], tuple[str, ...]]:
    """Join the patients who share a picture, which would otherwise be both learnt from and tested on."""
    rows, images = annotated.rows, annotated.images
    signatures = [picture_signature(image) for image in images]
    repeats = list(repeated_pictures(rows, find_repeats(signatures)))
    groups = list(annotated.groups or (f"image {row.stem}" for row in rows))
    for later, first in repeats:
        groups = [groups[first] if group == groups[later] else group for group in groups]
    notes = [
        f"{rows[later].where}: the same picture as {rows[first].name}, so the two count as one patient."
        for later, first in repeats
    ]
    if repeats:
        rows = tuple(replace(row, group=group) for row, group in zip(rows, groups, strict=True))
    return rows, tuple(notes)
