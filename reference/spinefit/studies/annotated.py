"""A manifest's annotations as arrays, and the choice of those to learn from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinefit.arrays import Floats, Image, to_complex, to_points
from spinefit.editing.renaming import corner_positions, resample_outline
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.images.fingerprints import find_repeats, picture_signature
from spinefit.files.landmarks.records import State
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.tables.manifests import TABLE_SUFFIXES
from spinefit.files.tables.rows import Row, row_centres, row_images, row_statuses
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.measures.annotation_checks import warnings_for_centres
from spinefit.spine.examples import Examples
from spinefit.studies.checks import causes_by_level, describe_warning, patient_of, repeated_pictures, screen
from spinefit.studies.notes import left_out_notes, manifest_notes
from spinefit.studies.opening import open_study
from spinefit.studies.study import OutlinedImage, Study


@dataclass(frozen=True)
class Annotated:
    """A study's N images that have points, and the same as arrays, with NaN for what cannot be read.

    statuses: (N, vertebrae), empty where none is given.
    doubts, n_unchecked: a line for each annotation that `select_for_training` has left out as doubtful, and
    the predicted vertebrae that it has left out. repeats: a sentence for any two patients that it has joined.
    """

    study: Study
    cases: Sequence[OutlinedImage]
    examples: Examples
    statuses: NDArray[np.str_]
    doubts: tuple[str, ...] = ()
    n_unchecked: int = 0
    repeats: tuple[str, ...] = ()

    @property
    def omissions(self) -> tuple[str, ...]:
        """All that was left out, a sentence each."""
        return (*(f"Left out: {doubt}" for doubt in self.doubts), *left_out_notes(self.n_unchecked))

    @property
    def notes(self) -> tuple[str, ...]:
        """Those, and what else it helps to know."""
        study = self.study
        return (*self.omissions, *study.notes, *manifest_notes(study.manifest, study.layout), *self.repeats)

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The files that no output may overwrite."""
        return (*self.study.inputs, *self.study.manifest.inputs)

    def without(self, levels: Iterable[Iterable[str]]) -> "Annotated":
        """With NaN for the points of these levels of each image."""
        pairs = zip(self.cases, levels, strict=True)
        points = np.array([case.outlines.readable(self.study.layout, hidden) for case, hidden in pairs])
        return replace(self, examples=replace(self.examples, points=points))


def load_annotated(
    data: Path,
    layout: Path | Layout | None = None,
    options: ReadingOptions = DEFAULT_READING,
    images_optional: bool = False,
) -> Annotated:
    """Read all but the pixels, and raise at the first problem. The layout defaults to the data's own.

    images_optional: for scoring and for normals, which need neither the images nor their clicks.
    """
    study = open_study(data, layout, options, images_optional)
    if not (rows := study.outlined_rows):
        lack = (
            "no row has points"
            if study.manifest.path.suffix.lower() in TABLE_SUFFIXES
            else "no image has a point file of the same name beside it"
        )
        raise InputError(
            f"{study.manifest.path}: {lack}. "
            "List the points in a manifest, or make them with `spinefit review`"
        )
    cases, known = [study.read(row, identified=False) for row in rows], study.layout
    clicks = [None if images_optional else row_centres(each.row, each.geometry, known) for each in cases]
    unclicked = np.full((len(known.vertebrae), 2), np.nan)
    statuses = np.array([row_statuses(row, known) for row in rows])
    examples = Examples(
        row_images((each.row, each.geometry) for each in cases),
        np.stack([each.outlines.readable(known) for each in cases]),
        known,
        np.stack([unclicked if c is None else c for c in clicks]) if any(r.centres for r in rows) else None,
        tuple(map(patient_of, rows)) if any(row.group for row in rows) else None,
        np.isin(statuses, ("", "normal")) if (statuses != "").any() else None,
        np.array([each.geometry.spacing_mm or np.nan for each in cases]),
    )
    return Annotated(study, cases, examples, statuses)


def select_for_training(annotated: Annotated, unchecked: bool) -> Annotated:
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
    selection = Annotated(
        study, cases, examples, annotated.statuses[kept], tuple(doubts), n_unchecked, repeats
    )
    if not cases:
        with explaining_omissions(selection):
            raise InputError(f"{study.manifest.path}: nothing is left to learn from")
    return selection


@contextmanager
def explaining_omissions(selection: Annotated) -> Iterator[None]:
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


def examples_in_layout(annotated: Annotated, layout: Layout) -> Iterator[tuple[Image, Floats]]:
    """Each image with its points in the clip's layout. Levels match by name, and are resampled if need be."""
    examples = annotated.examples
    theirs = {folded(vertebra.name): vertebra for vertebra in examples.layout.vertebrae}
    pairs = [(theirs[folded(v.name)], v) for v in layout.vertebrae if folded(v.name) in theirs]
    if not pairs or (not layout.is_spine and layout != examples.layout):
        raise InputError(
            f"{annotated.study.manifest.path}: it has none of the clip's outlines ({', '.join(layout.names)})"
        )
    for image, given in zip(examples.images, examples.points, strict=True):
        points = np.full((layout.n_points, 2), np.nan)
        for their, our in pairs:
            outline = given[list(their.outline)]
            if layout.is_spine and np.isfinite(outline).all():
                corners = corner_positions(their)
                if (len(outline), corners) != (len(our.outline), corner_positions(our)):
                    outline = to_points(resample_outline(to_complex(outline), corners, our))
            points[list(our.outline)] = outline if len(outline) == len(our.outline) else np.nan
        yield image, points
