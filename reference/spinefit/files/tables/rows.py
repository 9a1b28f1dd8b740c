"""A manifest's row, and opening it. Every error names the row, so that a batch can report it and go on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call
from pathlib import Path

from spinefit.arrays import Floats, Image, OnDemand
from spinefit.errors import InputError, prefix_errors
from spinefit.files.delimited import column_key
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import Geometry, Header, Pair, choose_geometry
from spinefit.files.images.reading import read_geometry, read_image
from spinefit.files.landmarks.outlines import Outlines, read_outlines
from spinefit.files.landmarks.points import POINT_SUFFIXES, read_centres
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.text import quoted
from spinefit.layout import Layout

STATUSES = ("normal", "deformed", "grade1", "grade2", "grade3")


@dataclass(frozen=True)
class Row:
    """An image, and what is listed with it. Nothing has been opened yet.

    where: for messages. name: the image as it was listed, for results. stem: of its output files.
    spacing_mm: across and down. statuses: by `column_key` of the level. problem: why the row is of no use.
    has_image: if not, `image` only names the row, and is its points file if no image was listed.
    cells: all of its manifest's, by `column_key`. They may name people, so none is written unasked.
    source: in a study, where it is listed. options: how its files are read.
    """

    where: str
    name: str
    image: Path
    stem: str = ""
    points: Path | None = None
    centres: Path | None = None
    spacing_mm: Pair | None = None
    group: str = ""
    statuses: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""
    rival_points: Path | None = None  # a second point file of the same name, which makes the row ambiguous
    visit: str = ""
    has_image: bool = True
    cells: Mapping[str, str] = field(default_factory=dict, repr=False)
    source: str = ""
    options: ReadingOptions = DEFAULT_READING

    @property
    def listed_image(self) -> Path | None:
        """What picks this row's points from a file that covers many images."""
        return None if self.image.suffix.lower() in POINT_SUFFIXES else self.image

    def status(self, level: str) -> str:
        """One of STATUSES, or empty where none is given."""
        return self.statuses.get(column_key(level), "")


def row_geometry(row: Row) -> Geometry:
    """Check the row's cells and its image's header. Call this first."""
    if row.problem:
        raise InputError(row.problem)
    with prefix_errors(row.where):
        if not row.has_image:
            return choose_geometry(row.where, Header(0, 0), row.options, row.spacing_mm)
        return read_geometry(row.image, row.options, row.spacing_mm)


def row_image(row: Row, geometry: Geometry) -> Image:
    with prefix_errors(row.where):
        return read_image(row.image, geometry)


def row_images(listed: Iterable[tuple[Row, Geometry]]) -> Sequence[Image]:
    """Read when they are asked for. Cheap to send to another process, which gets none of the rows' cells."""
    return OnDemand(call, [partial(row_image, Row(row.where, "", row.image), own) for row, own in listed])


def row_outlines(row: Row, geometry: Geometry, layout: Layout | None) -> Outlines:
    """The row's points with their record. Raises if the record says that they were made on another image."""
    with prefix_errors(row.where):
        outlines = read_outlines(row_points(row), geometry, layout, row.options, row.listed_image)
        check_made_on(row, geometry, outlines.image)
        return outlines


def row_points(row: Row) -> Path:
    if not row.points:
        raise InputError("no points")
    if row.rival_points:
        raise InputError(f"{row.points.name} and {row.rival_points.name} may both hold its points; keep one")
    return row.points


def check_made_on(row: Row, geometry: Geometry, made_on: Fingerprint) -> None:
    # A tracked frame names no file, and may be measured on the picture that `export` made of it.
    comparable = made_on.file and geometry.width and row.has_image
    if comparable and not made_on.matches(row.image, lambda: row_image(row, geometry)):
        raise InputError(
            f"{row.points} was made on another image than {row.image.name}; "
            "if that is only a converted copy, delete image_file from the points file's record"
        )


def row_centres(row: Row, geometry: Geometry, layout: Layout) -> Floats | None:
    """(vertebrae, 2), or None where the row has no centres."""
    if not row.centres:
        return None
    with prefix_errors(row.where):
        return read_centres(row.centres, geometry, layout, row.options, row.listed_image)


def row_statuses(row: Row, layout: Layout) -> tuple[str, ...]:
    """A status a vertebra, empty where none is given."""
    for level in layout.names:
        if row.status(level) not in ("", *STATUSES):
            raise InputError(
                f"{row.where}: status_{level} must be {', '.join(STATUSES)} or empty, "
                f"not {quoted(row.status(level))}"
            )
    return tuple(map(row.status, layout.names))
