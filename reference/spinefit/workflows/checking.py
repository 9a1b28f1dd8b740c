"""`spinefit check`: every problem of a data set at once, and a drawing of each annotation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import ImageDraw

from spinefit.arguments import checks_arguments
from spinefit.arrays import Floats, Image
from spinefit.batches import Runner, Skipped
from spinefit.errors import collect_errors, prefix_errors
from spinefit.files.images.fingerprints import find_repeats, fingerprint, picture_signature
from spinefit.files.images.grids import Geometry, magnification_note
from spinefit.files.images.reading import read_geometry
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.records import State
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import write_bytes
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.rows import Row, row_centres, row_image, row_outlines, row_statuses
from spinefit.layout import Layout
from spinefit.measures.annotation_checks import AnnotationWarning, warnings_for_centres
from spinefit.parallel import Progress, no_progress
from spinefit.report.overlay import (
    FLAGGED,
    SHOWN_SIZE,
    draw_overlay,
    encode_jpeg,
    number_points,
    viewport_around,
)
from spinefit.studies.checks import causes_by_level, describe_warning, repeated_pictures, screen, unfit_image
from spinefit.studies.notes import burned_in_notes, manifest_notes, some_of
from spinefit.studies.opening import open_study

PICTURE_SIZE = 1000
MOST_NUMBERED = 200  # more numbers would hide the image
STAND_IN = Geometry(0, 0, spacing_mm=1)  # for an unreadable image, whose point files can still be checked


@dataclass(frozen=True)
class Checked:
    """errors: what `train` would refuse. doubts: probably slips, which it would leave out.

    notes: what it helps to know. Each is one line. pictures: the drawings that were written.
    """

    n_images: int
    n_annotated: int
    errors: tuple[str, ...]
    doubts: tuple[str, ...]
    notes: tuple[str, ...]
    pictures: tuple[Path, ...]


@dataclass
class OpenedRow:
    """As much of a row as could be read. is_imported: its points are yet to be written."""

    row: Row
    geometry: Geometry | None = None
    outlines: Outlines | None = None
    is_imported: bool = False
    errors: list[str] = field(default_factory=list)
    doubts: list[AnnotationWarning] = field(default_factory=list)
    centres: Floats | None = None

    @property
    def points(self) -> Floats | None:
        return self.outlines.points if self.outlines else None


@checks_arguments
def check(
    data: Path | str,
    out: Path | str | None = None,
    *,
    layout: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Checked:
    """Check a manifest, folder or image, decoding every picture. With `out`, draw the annotations there."""
    manifest = open_study(Path(data), Layout.single_object(1), options).manifest
    known = None
    with collect_errors(errors := list[str]()):
        known = find_layout(manifest.path, Path(layout) if layout else None)
    rows = [open_row(row, known) for row in manifest.rows]
    with open_folder(Path(out), manifest.inputs) if out else nullcontext() as folder:
        checked = check_rows(manifest, rows, known, folder, Runner(jobs, executor, progress))
    return replace(checked, errors=(*errors, *checked.errors))


def check_rows(
    manifest: Manifest,
    rows: Sequence[OpenedRow],
    layout: Layout | None,
    folder: OutputFolder | None,
    runner: Runner,
) -> Checked:
    """Add each row's errors and doubts to it, and stage the drawings in `folder`, if there is one."""
    counts = Counter(len(opened.points) for opened in rows if opened.points is not None)
    layout = layout or Layout.single_object(max(counts, key=counts.__getitem__, default=1))
    _compare(rows, layout)
    if folder:
        folder.reserve((f"{o.row.stem}.jpg" for o in rows if o.row.points or o.row.centres), keep_edited=True)
    readable = [opened for opened in rows if opened.geometry]
    look = partial(_look, layout, folder.staging if folder else None)
    outcomes = runner.each(look, [(opened,) for opened in readable], "Checking images")
    signatures, pictures = [], []
    for opened, outcome in zip(readable, outcomes, strict=True):
        if isinstance(outcome, Skipped):
            opened.errors.append(outcome.problem)
            continue
        signatures += [(opened, outcome)] if opened.row.points else []
        if folder and (opened.row.points or opened.row.centres):
            pictures.append(folder.path / f"{opened.row.stem}.jpg")
    listed = [opened.row for opened, _ in signatures]
    for later, first in repeated_pictures(listed, find_repeats([signature for _, signature in signatures])):
        cause = f"the same picture as {listed[first].name}; drop one, or give both one group"
        signatures[later][0].doubts.append(AnnotationWarning(cause))
    return Checked(
        n_images=len(rows),
        n_annotated=sum(bool(row.points) for row in manifest.rows),
        errors=tuple(dict.fromkeys(error for opened in rows for error in opened.errors)),
        doubts=tuple(describe_warning(o.row.where, doubt, layout) for o in rows for doubt in o.doubts),
        notes=tuple(_notes(manifest, rows, layout, bool(pictures))),
        pictures=tuple(path for path in pictures if ownership(path) in (Ownership.ABSENT, Ownership.OURS)),
    )


def open_row(row: Row, layout: Layout | None) -> OpenedRow:
    """Goes on after each error, so that one does not hide the next."""
    opened = OpenedRow(row, errors=[row.problem] if row.problem else [])
    with collect_errors(opened.errors), prefix_errors(row.where):
        opened.geometry = read_geometry(row.image, row.options, row.spacing_mm) if row.name else None
    if row.points:
        with collect_errors(opened.errors):
            opened.outlines = row_outlines(row, opened.geometry or STAND_IN, layout)
    return opened


def _compare(rows: Sequence[OpenedRow], layout: Layout) -> None:
    """Add the errors and doubts that need the layout, or the other rows."""
    for opened in rows:
        row, geometry = opened.row, opened.geometry
        if opened.points is not None and len(opened.points) != layout.n_points:
            counts = f"{len(opened.points)} points, but most files have {layout.n_points}"
            opened.errors.append(f"{row.where}: {row.points}: {counts}")
            opened.outlines = None
        with collect_errors(opened.errors):
            row_statuses(row, layout)
        with collect_errors(opened.errors):
            opened.centres = row_centres(row, geometry or STAND_IN, layout)
        if geometry and not opened.outlines and (cause := unfit_image(geometry)):
            opened.doubts.append(AnnotationWarning(cause))
        if geometry and opened.centres is not None:
            opened.doubts += warnings_for_centres(opened.centres, opened.points, geometry.shape, layout)
    drawn = [
        (opened, opened.outlines, opened.geometry) for opened in rows if opened.outlines and opened.geometry
    ]
    doubts = screen([outlines for _, outlines, _ in drawn], [geometry for _, _, geometry in drawn], layout)
    for (opened, _, _), found in zip(drawn, doubts, strict=True):
        opened.doubts[:0] = found


def _look(layout: Layout, staging: Path | None, opened: OpenedRow) -> Floats:
    """Decode an image, stage all that needs its pixels, and return its signature."""
    row, geometry = opened.row, opened.geometry
    assert geometry
    image = row_image(row, geometry)
    if staging and opened.is_imported and opened.outlines:
        outlines = replace(opened.outlines, image=fingerprint(row.image, image))
        write_outlines(staging / f"{row.stem}.pts", outlines, layout, geometry)
    if staging and (row.points or row.centres):
        write_bytes(staging / f"{row.stem}.jpg", _drawing(image, opened, layout))
    return picture_signature(image)


def _drawing(image: Image, opened: OpenedRow, layout: Layout) -> bytes:
    """Numbered points, with doubted vertebrae in orange and a ring round each of a few doubted points."""
    points = np.full((layout.n_points, 2), np.nan) if opened.points is None else opened.points
    doubted = causes_by_level(opened.doubts)
    flagged = [layout.is_spine and name in doubted for name in layout.names]
    is_plain = layout.is_spine and not doubted
    view = viewport_around(
        image.shape, points, PICTURE_SIZE, enlarged=SHOWN_SIZE if is_plain else PICTURE_SIZE
    )
    picture = draw_overlay(image, points, layout, flagged=flagged, centres=opened.centres, view=view)
    # The endplates' numbers show which way a sound outline runs, and the rest would only crowd them.
    parts = (v.outline if v.name in doubted or not v.upper else v.endplates for v in layout.vertebrae)
    if len(numbered := list(chain(*parts))) <= MOST_NUMBERED:
        number_points(picture, view(points), numbered, np.take(flagged, layout.vertebra_of_point))
    pen = ImageDraw.Draw(picture)
    for doubt in opened.doubts:
        for x, y in view(points[list(doubt.points)]).tolist() if len(doubt.points) < 4 else ():
            pen.circle((x, y), 9, outline=FLAGGED, width=2)
    return encode_jpeg(picture)


def _notes(manifest: Manifest, rows: Sequence[OpenedRow], layout: Layout, drawn: bool) -> Iterator[str]:
    yield from manifest_notes(manifest, layout)
    yield from burned_in_notes(
        o.row.name for o in rows if drawn and o.geometry and o.geometry.header.burned_in_text
    )
    states = Counter(record.state for o in rows if o.outlines for record in o.outlines.records.values())
    if states[State.PREDICTED]:
        yield f"{states[State.PREDICTED]} outlines are unchecked predictions, and training skips them"
    facings = Counter(layout.facing(opened.points) for opened in rows if opened.points is not None)
    if facings["left"] and facings["right"]:
        rarer = "left" if facings["left"] < facings["right"] else "right"
        names = [o.row.name for o in rows if o.points is not None and layout.facing(o.points) == rarer]
        yield f"the spine faces {rarer} in {some_of(names)}, unlike most; is the front where you meant?"
    if bare := sum(not row.points for row in manifest.rows):
        yield f"{bare} of {len(rows)} images have no points, and training skips them"
    if bare < len(rows) and not layout.is_spine:
        yield "there is no layout, so all points are one object; for vertebrae, see --layout"
    sources = Counter(_spacing_source(opened.geometry) for opened in rows if opened.geometry)
    for source, count in sources.items():
        yield f"spacing of {count} of {len(rows)} images: {source}"


def _spacing_source(geometry: Geometry) -> str:
    known = "known only at the detector (see --detector-spacing)" if geometry.header_mm else "unknown"
    source = geometry.spacing_source if geometry.spacing_mm else f"{known}, so results are in pixels"
    return "; ".join(filter(None, [source, magnification_note(geometry)]))
