"""One image's outlines with their record: the reader and the writer that every command uses."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.editing.renaming import points_in, shared_levels
from spinefit.errors import InputError, prefix_errors
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks import first_release
from spinefit.files.landmarks.coordinates import LARGEST_FRACTION
from spinefit.files.landmarks.labelme import RECORD_KEY, ticked_as_accepted, with_record, write_labelme
from spinefit.files.landmarks.points import NO_GEOMETRY, read_points
from spinefit.files.landmarks.pts import read_pts, record_in_pts, with_record_lines, write_pts
from spinefit.files.landmarks.records import (
    LABELME,
    FileRecord,
    Origin,
    State,
    VertebraRecord,
    current_records,
    from_plain,
    outlines_by_level,
    to_plain,
)
from spinefit.files.limits import MAX_COORDINATE
from spinefit.files.options import DEFAULT_READING, PtsConvention, ReadingOptions
from spinefit.files.outputs.ledger import add_to_entry, digest_of, read_entry
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import folded, read_json, read_text
from spinefit.layout import Layout

_IMAGE_LINES = re.compile(rb"// image_file: (\w+)\r?\n(?:// image_pixels: (\w+)\r?\n)?")


@dataclass(frozen=True)
class Outlines:
    """points: (n, 2) in square pixels, NaN for an absent vertebra. image: what they were made on, if known.

    records: by level, for each vertebra that is present. An absent one has a record only to say that it is
    unreadable, or why it could not be fitted.
    """

    points: Floats
    records: Mapping[str, VertebraRecord]
    image: Fingerprint = field(default_factory=Fingerprint)
    origin: Origin = field(default_factory=Origin)
    editing: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def version(self) -> str:
        """Equal for equal outlines and records, whichever file holds them."""
        points = np.fmin(self.points.round(4).round(2) + 0.0, np.inf)  # since NaN has many spellings
        records = json.dumps({name: vars(record) for name, record in self.records.items()}, sort_keys=True)
        return digest_of(points.tobytes(), records)

    def worked_on(self, **changes: Any) -> "Outlines":
        """These outlines as someone's work, which no fit replaces."""
        return replace(self, origin=Origin(self.origin.model), **changes)

    def levels_in(self, *states: State) -> set[str]:
        return {name for name, record in self.records.items() if record.state in states}

    def readable(self, layout: Layout, without: Iterable[str] = ()) -> Floats:
        """The points, with NaN for the vertebrae that are marked as unreadable, and for these levels."""
        points = self.points.copy()
        if hidden := self.levels_in(State.UNREADABLE).union(without):
            points[layout.indices(map(layout.names.index, hidden))] = np.nan
        return points

    def in_layout(self, target: Layout, source: Layout) -> "Outlines":
        """The outlines, which have the source's numbering, of those levels that the target has too."""
        names = {source.names[level] for level in shared_levels(source, target)[0]}
        records = {name: record for name, record in self.records.items() if name in names}
        return replace(self, points=points_in(target, self.points, source), records=records)


def read_outlines(
    path: Path,
    geometry: Geometry = NO_GEOMETRY,
    layout: Layout | None = None,
    options: ReadingOptions = DEFAULT_READING,
    image: Path | None = None,
    stored: FileRecord | None = None,
) -> Outlines:
    """As `read_points`, with each vertebra's present state. A file that never had a record is drawn.

    stored: the file's record, if that has been read already.
    """
    stored = stored or read_record(path)
    is_usual = path.suffix == ".pts" and (stored.convention if stored else options.pts) == PtsConvention.VXL
    if layout and is_usual and _is_whole(listed := read_pts(path), layout):
        points = geometry.to_square(listed)  # as nearly every file is, and twice as quick to read
    else:
        points = read_points(path, geometry, layout, options, image, may_be_empty=bool(stored))
    layout = layout or Layout.single_object(len(points))
    stored = stored or first_release.rebuild_record(path, points, geometry, layout)
    if not stored:
        return Outlines(
            points, dict.fromkeys(compress(layout.names, layout.marked(points)), VertebraRecord())
        )
    with prefix_errors(path):
        records = current_records(stored, geometry.to_file(points), layout)
    if document := _labelme_document(path):
        everything, labels = ticked_as_accepted(document)
        for name, record in records.items():
            if record.state is State.PREDICTED and (everything or folded(name) in labels):
                records[name] = record.decided(State.ACCEPTED, "")
    if all(records.get(name) is stored.vertebrae.get(name) for name in {*records, *stored.vertebrae}):
        return Outlines(points, records, stored.image, stored.origin, stored.editing)
    return Outlines(points, records, stored.image, stored.origin).worked_on()


def _is_whole(points: Floats, layout: Layout) -> bool:
    return len(points) == layout.n_points and bool(LARGEST_FRACTION < np.abs(points).max() <= MAX_COORDINATE)


def read_record(path: Path) -> FileRecord | None:
    """The file's own record or, if another program has saved the file without it, the ledger's copy."""
    if path.suffix.lower() == ".pts":
        plain = record_in_pts(read_text(path))
    else:
        plain = _labelme_document(path).get(RECORD_KEY)
    plain = plain or read_entry(path).get("record")
    with prefix_errors(path):
        return from_plain(plain) if plain else None


def image_of(path: Path) -> Fingerprint:
    """The image that a points file was made on. Empty if it does not say, or cannot be read."""
    with suppress(InputError, OSError):
        with path.open("rb") as file:
            if found := _IMAGE_LINES.search(file.read(400)):  # far quicker than its whole record
                return Fingerprint(found[1].decode(), (found[2] or b"").decode())
        stored = read_record(path)
        return stored.image if stored else first_release.fitted_image(path)[1]
    return Fingerprint()


def write_outlines(
    path: Path, outlines: Outlines, layout: Layout, geometry: Geometry, picture: str = ""
) -> None:
    """Write a .pts file or, given the name of the picture beside it, labelme's JSON.

    path: in the staging folder of an `OutputFolder`, whose ledger then gets a copy of the record.
    """
    plain = _plain_record(outlines, layout, geometry, LABELME if picture else PtsConvention.VXL)
    if picture:
        write_labelme(path, outlines.points, layout, geometry, picture, plain)
    else:
        write_pts(path, outlines.points, geometry, plain)
    add_to_entry(path, record=plain)


def rewrite_record(
    source: Path, path: Path, outlines: Outlines, layout: Layout, geometry: Geometry, options: ReadingOptions
) -> None:
    """Copy a file to `path` with another record. Its points, comments and other shapes stay as they are."""
    document, stored = _labelme_document(source), read_record(source)
    if not document and source.suffix.lower() != ".pts":
        raise InputError(f"{source}: only .pts and labelme files can hold a state; see `spinefit import`")
    if stored or first_release.wrote(source):
        convention = stored.convention if stored else PtsConvention.VXL
    else:
        convention = LABELME if document else options.pts
    plain = _plain_record(outlines, layout, geometry, convention)
    write_text(
        path, with_record(document, plain) if document else with_record_lines(read_text(source), plain)
    )
    add_to_entry(path, record=plain)


def _plain_record(outlines: Outlines, layout: Layout, geometry: Geometry, convention: str) -> dict[str, Any]:
    placed = outlines_by_level(geometry.to_file(outlines.points), layout)
    if lacking := placed.keys() - outlines.records.keys():
        raise ValueError(f"{min(lacking)} has points but no record")
    facing = layout.facing(outlines.points) or ""
    header = geometry.header if outlines.image.file and geometry.header.width else None
    stored = FileRecord(outlines.records, placed, convention, facing, outlines.image, outlines.origin)
    return to_plain(replace(stored, header=header, editing=outlines.editing))


def _labelme_document(path: Path) -> dict[str, Any]:
    """Empty for a file of any other kind."""
    document = read_json(path) if path.suffix.lower() == ".json" else None
    return document if isinstance(document, dict) and "shapes" in document else {}
