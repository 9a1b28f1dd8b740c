"""`Study`: the images that a command works on, and their outlines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from spinefit.batches import Runner, Skipped
from spinefit.errors import InputError, prefix_errors
from spinefit.files.images.grids import Geometry, choose_geometry
from spinefit.files.landmarks.outlines import Outlines, read_outlines, read_record
from spinefit.files.outputs.ledger import read_entry
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.rows import Row, check_made_on, row_geometry, row_outlines, row_points
from spinefit.layout import Layout
from spinefit.parallel import Progress, no_progress
from spinefit.studies.checks import unfit_image
from spinefit.studies.identity import ImageIds
from spinefit.studies.settings import StudySettings


@dataclass(frozen=True)
class OutlinedImage:
    """row.points: the file of its outlines. doubts, search_ms: by level.

    image_id: the fingerprint of the image's file, by which a reader's columns follow it.
    """

    row: Row
    geometry: Geometry
    outlines: Outlines
    image_id: str = ""
    doubts: Mapping[str, str] = field(default_factory=dict)
    search_ms: Mapping[str, float] = field(default_factory=dict)

    def flag_cause(self, level: str) -> str:
        record = self.outlines.records.get(level)
        doubt = self.doubts.get(level, "")
        # What is wrong with the whole image comes first, since it explains the fit's own flags.
        return (unfit_image(self.geometry) and doubt) or record.open_flag or doubt if record else ""


@dataclass(frozen=True)
class Study:
    """The folder that `fit` or `review` wrote or, with no `folder`, any manifest. See `opening.py`.

    manifest: all its rows, each with its stem, its points file and the options to read it by.
    named_layout: the one that an option, a layout.toml or a model gives.
    inputs: the files that no output may replace. notes: sentences about rows that are left out or behind.
    batch: by stem, the rows of the data that this command was given, as that lists them.
    left: the rows of fits.csv whose images are no longer listed.
    """

    manifest: Manifest
    named_layout: Layout | None
    settings: StudySettings = field(default_factory=StudySettings)
    folder: Path | None = None
    inputs: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    batch: Mapping[str, Row] = field(default_factory=dict)
    ids: ImageIds = field(default_factory=ImageIds)
    left: tuple[Row, ...] = ()

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.manifest.rows

    @property
    def outlined_rows(self) -> list[Row]:
        """Those that have points, and the bad ones, which must be named."""
        return [row for row in self.rows if row.points or row.problem]

    @property
    def source_paths(self) -> list[Path]:
        return [self.manifest.path.parent / source.path for source in self.settings.sources]

    @cached_property
    def layout(self) -> Layout:
        """Points that have no layout are one object."""
        if self.named_layout:
            return self.named_layout
        row = next((row for row in self.rows if row.points and not row.problem), self.rows[0])
        return Layout.single_object(len(row_outlines(row, row_geometry(row), None).points))

    def read(self, row: Row, identified: bool = True) -> OutlinedImage:
        """A row's outlines. identified: give the image's fingerprint even if no record needs it."""
        if row.problem:
            raise InputError(row.problem)
        with prefix_errors(row.where):
            options, stored = row.options, read_record(path := row_points(row))
            image_id = self.ids.of(row.image) if row.has_image and (identified or stored) else ""
            if stored and stored.header and (image_id == stored.image.file or not row.has_image):
                geometry = choose_geometry(row.image, stored.header, options, row.spacing_mm)
            else:
                geometry = row_geometry(row)
            outlines = read_outlines(path, geometry, self.layout, options, row.listed_image, stored)
            if outlines.image.file != image_id:
                check_made_on(row, geometry, outlines.image)
        search_ms = read_entry(path).get("search_ms", {}) if stored else {}
        return OutlinedImage(row, geometry, outlines, image_id or outlines.image.file, search_ms=search_ms)

    def read_each(
        self, rows: Iterable[Row] | None = None, progress: Progress = no_progress, identified: bool = True
    ) -> dict[str, OutlinedImage | Skipped]:
        """By stem, the outlines of these rows or of all that have any, or why they cannot be read."""
        tasks = [(row,) for row in (self.outlined_rows if rows is None else rows)]
        outcomes = Runner(progress=progress).each(partial(self.read, identified=identified), tasks, "Reading")
        return {row.stem: outcome for (row,), outcome in zip(tasks, outcomes, strict=True)}
