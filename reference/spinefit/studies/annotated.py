"""A manifest's annotated rows, checked and ready for training, scoring or measuring."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from spinefit.arrays import Bools, Floats, Image, to_complex, to_points
from spinefit.editing.renaming import corner_positions, resample_outline
from spinefit.errors import InputError
from spinefit.files.images.reading import Images
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import VertebraRecord
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest
from spinefit.files.tables.rows import Row, row_centres, row_statuses
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.studies.opening import open_study

Item = TypeVar("Item")


@dataclass(frozen=True)
class Annotated:
    """The N rows that have points, in square pixels. Their geometries are `images.geometries`.

    points: (N, n, 2), NaN for a vertebra that is absent or unreadable.
    centres: (N, vertebrae, 2), all NaN for a row without any; None if no row has any.
    statuses: (N, vertebrae), empty where none is given. inputs: the files that no output may overwrite.
    records: for each row, by level. notes: the study's.
    """

    manifest: Manifest
    rows: tuple[Row, ...]
    layout: Layout
    images: Images
    points: Floats
    centres: Floats | None
    statuses: tuple[tuple[str, ...], ...]
    inputs: tuple[Path, ...]
    records: tuple[Mapping[str, VertebraRecord], ...]
    notes: tuple[str, ...] = ()

    @property
    def outlines(self) -> list[Outlines]:
        return [Outlines(*pair) for pair in zip(self.points, self.records, strict=True)]

    def without(self, levels: Iterable[Iterable[str]]) -> "Annotated":
        """With NaN for the points of these levels of each image."""
        pairs = zip(self.outlines, levels, strict=True)
        return replace(self, points=np.array([each.readable(self.layout, hidden) for each, hidden in pairs]))

    @property
    def n_skipped(self) -> int:
        """The rows without points."""
        return sum(not row.points for row in self.manifest.rows)

    @property
    def groups(self) -> tuple[str, ...] | None:
        """The patient of each row, if any is given. An image without one is a patient of its own."""
        if not any(row.group for row in self.rows):
            return None
        return tuple(folded(row.group) or f"image {row.stem}" for row in self.rows)

    @property
    def unfractured(self) -> Bools | None:
        """(N, vertebrae): normal, or without a status. None if no row has a status."""
        statuses = np.array(self.statuses)
        return np.isin(statuses, ("", "normal")) if (statuses != "").any() else None

    @property
    def spacings_mm(self) -> Floats:
        """(N,), NaN where unknown."""
        return np.array([geometry.spacing_mm or np.nan for geometry in self.images.geometries])

    def subset(self, chosen: Sequence[int]) -> "Annotated":
        def pick(values: Sequence[Item]) -> tuple[Item, ...]:
            return tuple(values[index] for index in chosen)

        images = self.images
        return replace(
            self,
            rows=pick(self.rows),
            images=Images(pick(images.paths), pick(images.geometries), pick(images.wheres)),
            points=self.points[list(chosen)],
            centres=None if self.centres is None else self.centres[list(chosen)],
            statuses=pick(self.statuses),
            records=pick(self.records),
        )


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
    if not (rows := tuple(study.outlined_rows)):
        lack = (
            "no row has points"
            if study.manifest.path.suffix.lower() in TABLE_SUFFIXES
            else "no image has a point file of the same name beside it"
        )
        raise InputError(
            f"{study.manifest.path}: {lack}. "
            "List the points in a manifest, or make them with `spinefit review`"
        )
    images, known = [study.read(row, identified=False) for row in rows], study.layout
    geometries = tuple(image.geometry for image in images)
    clicks = [None if images_optional else row_centres(each.row, each.geometry, known) for each in images]
    unclicked = np.full((len(known.vertebrae), 2), np.nan)
    centres = (
        np.stack([unclicked if c is None else c for c in clicks]) if any(r.centres for r in rows) else None
    )
    return Annotated(
        study.manifest,
        rows,
        known,
        Images(tuple(row.image for row in rows), geometries, tuple(row.where for row in rows)),
        np.stack([image.outlines.readable(known) for image in images]),
        centres,
        tuple(row_statuses(row, known) for row in rows),
        (*study.inputs, *study.manifest.inputs),
        tuple(image.outlines.records for image in images),
        study.notes,
    )


def examples_in_layout(examples: Annotated, layout: Layout) -> Iterator[tuple[Image, Floats]]:
    """Each image with its points in the clip's layout. Levels match by name, and are resampled if need be."""
    theirs = {folded(vertebra.name): vertebra for vertebra in examples.layout.vertebrae}
    pairs = [(theirs[folded(v.name)], v) for v in layout.vertebrae if folded(v.name) in theirs]
    if not pairs or (not layout.is_spine and layout != examples.layout):
        raise InputError(
            f"{examples.manifest.path}: it has none of the clip's outlines ({', '.join(layout.names)})"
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
