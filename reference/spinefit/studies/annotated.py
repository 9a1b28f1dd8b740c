"""A manifest's annotated rows, checked and ready for training, scoring or measuring."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinefit.arrays import Floats, Image, to_complex, to_points
from spinefit.editing.renaming import corner_positions, resample_outline
from spinefit.errors import InputError
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.tables.manifests import TABLE_SUFFIXES
from spinefit.files.tables.rows import row_centres, row_images, row_statuses
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.spine.examples import Examples
from spinefit.studies.checks import patient_of
from spinefit.studies.opening import open_study
from spinefit.studies.study import OutlinedImage, Study


@dataclass(frozen=True)
class Annotated:
    """A study's N images that have points, and the same as arrays, with NaN for what cannot be read.

    statuses: (N, vertebrae), empty where none is given.
    """

    study: Study
    cases: Sequence[OutlinedImage]
    examples: Examples
    statuses: NDArray[np.str_]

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
