"""A manifest's annotated rows, checked and ready for training, scoring or measuring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from spinefit.arrays import Bools, Floats
from spinefit.errors import InputError
from spinefit.files.images.reading import Images
from spinefit.files.landmarks.layouts import find_layout, layout_path
from spinefit.files.landmarks.records import VertebraRecord
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest, read_manifest
from spinefit.files.tables.rows import Row, row_centres, row_geometry, row_outlines, row_statuses
from spinefit.files.text import folded
from spinefit.layout import Layout

Item = TypeVar("Item")


@dataclass(frozen=True)
class Annotated:
    """The N rows that have points, in square pixels. Their geometries are `images.geometries`.

    points: (N, n, 2). centres: (N, vertebrae, 2), all NaN for a row without any; None if no row has any.
    statuses: (N, vertebrae), empty where none is given. inputs: the files that no output may overwrite.
    records: for each row, by level.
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
    """Read all but the pixels, and raise at the first problem. The layout defaults to the data's own."""
    manifest = read_manifest(data, images_optional)
    layout_file = None if isinstance(layout, Layout) else layout_path(data, layout)
    known = layout if isinstance(layout, Layout) else find_layout(data, layout)
    rows = tuple(row for row in manifest.rows if row.points or row.problem)
    if not rows:
        lack = (
            "no row has points"
            if manifest.path.suffix.lower() in TABLE_SUFFIXES
            else "no image has a point file of the same name beside it"
        )
        raise InputError(
            f"{manifest.path}: {lack}. List the points in a manifest, or make them with `spinefit review`"
        )
    geometries = tuple(row_geometry(row, options) for row in rows)
    known = known or Layout.single_object(len(row_outlines(rows[0], geometries[0], None, options).points))
    opened = list(zip(rows, geometries, strict=True))
    outlines = [row_outlines(row, geometry, known, options) for row, geometry in opened]
    clicks = [row_centres(row, geometry, known, options) for row, geometry in opened]
    unclicked = np.full((len(known.vertebrae), 2), np.nan)
    centres = (
        np.stack([unclicked if c is None else c for c in clicks]) if any(r.centres for r in rows) else None
    )
    return Annotated(
        manifest,
        rows,
        known,
        Images(tuple(row.image for row in rows), geometries, tuple(row.where for row in rows)),
        np.stack([each.points for each in outlines]),
        centres,
        tuple(row_statuses(row, known) for row in rows),
        (*manifest.inputs, *filter(None, [layout_file])),
        tuple(each.records for each in outlines),
    )
