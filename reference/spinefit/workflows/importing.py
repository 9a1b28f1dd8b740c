"""`spinefit import`: other tools' annotations, turned once into a manifest, point files and drawings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.batches import Runner, none_usable, usable
from spinefit.errors import InputError, prefix_errors
from spinefit.files.importing.pairing import WHAT_WE_IMPORT, Pairing, pair_annotations
from spinefit.files.importing.placing import Placed, place_annotation, same_points
from spinefit.files.landmarks.layouts import LAYOUT_NAME, SPINE, find_layout, layout_path, write_layout
from spinefit.files.landmarks.marks import Annotation
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.pts import pts_annotation
from spinefit.files.landmarks.records import VertebraRecord, outlines_by_level
from spinefit.files.options import DEFAULT_READING, AnnotationFormat, CoordinateUnit, ReadingOptions
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.tables.manifests import IMPORTED, Manifest, with_stems, write_manifest
from spinefit.files.tables.rows import Row, row_geometry
from spinefit.files.text import natural_order, quoted
from spinefit.layout import Facing, Layout
from spinefit.parallel import Progress, no_progress
from spinefit.studies.notes import some_of
from spinefit.workflows.checking import OpenedRow, check_rows, open_row

_Converted = Sequence[tuple[OpenedRow, Placed]]


@dataclass(frozen=True)
class Imported:
    """manifest: the data.csv that lists the n_images that were imported. pictures: a drawing of each.

    errors: the images and files that were not imported. doubts: vertebrae that were left out, or that are
    probably a slip. notes: what it helps to know. Each is one line.
    """

    manifest: Path
    n_images: int
    errors: tuple[str, ...]
    doubts: tuple[str, ...]
    notes: tuple[str, ...]
    pictures: tuple[Path, ...]


@checks_arguments
def import_annotations(
    data: Path | str,
    out: Path | str,
    *,
    layout: Path | str | None = None,
    facing: Facing | None = None,
    format: str | None = None,
    unit: str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """Write data.csv, layout.toml, and a .pts file and a drawing for each annotated image, to `out`.

    data: a folder of images and annotations, a manifest, or one file of annotations near its images.
    layout: a file, or a scheme such as "four-corner:L1-L5". Without one, all points are one object.
    facing: the side that the patient's front is on. None takes it from the names of each image's points.
    format: the only one to read, such as "coco" or "yolo". unit: "px", "mm", "fraction" or "percent",
    whatever the files say.

    An image that cannot be imported is named in `errors`, and the others stand. Raises InputError if none
    can be.
    """
    data, out, named_layout = Path(data), Path(out), Path(layout) if layout else None
    for name, given, choices in (("format", format, AnnotationFormat), ("unit", unit, CoordinateUnit)):
        if given not in (None, *choices):
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {quoted(given)}")
    known = find_layout(data, named_layout)
    pairing = pair_annotations(data, AnnotationFormat(format) if format else None, out)
    annotated = with_stems([row for row in pairing.rows if row.image in pairing.annotations])
    rows = [replace(row, points=out / f"{row.stem}.pts", options=options) for row in annotated]
    if not rows:
        nothing = f"{data}: found no annotations of its images in a format that we import: {WHAT_WE_IMPORT}"
        passed_over = f"; passed over: {some_of(pairing.passed_over)}" if pairing.passed_over else ""
        raise none_usable(pairing.errors or [nothing + passed_over])
    runner = Runner(jobs, executor, progress)
    with open_folder(out, [*pairing.inputs, layout_path(data, named_layout)]) as folder:
        folder.reserve([f"{row.stem}.pts" for row in rows], keep_edited=True)
        folder.reserve_table(IMPORTED, ["image"])
        _stage_layout(folder, known)
        convert = partial(_convert, layout=known, facing=facing, unit=CoordinateUnit(unit) if unit else None)
        tasks = [(row, pairing.annotations[row.image]) for row in rows]
        converted, errors = usable(runner.each(convert, tasks, "Importing"))
        opened = [own for own, _ in converted]
        listed = Manifest(out / IMPORTED, tuple(own.row for own in opened))
        checked = check_rows(listed, opened, known, folder, runner)
        written = [
            o.row for o in opened if not o.is_imported or (folder.staging / f"{o.row.stem}.pts").exists()
        ]
        if not written:
            raise none_usable(checked.errors)
        write_manifest(folder.staging / IMPORTED, written, known.names if known else (), out)
    kept = [
        f"{path} was edited, so it is kept as it is"
        for path in (*(own.row.points for own in opened if not own.is_imported), *folder.kept)
    ]
    return Imported(
        out / IMPORTED,
        len(written),
        errors=(*pairing.errors, *errors, *checked.errors),
        doubts=(*_doubts(pairing, converted, unit), *checked.doubts),
        notes=(*_notes(pairing, converted, known), *kept, *folder.notes, *checked.notes),
        pictures=checked.pictures,
    )


def _convert(
    row: Row,
    annotations: list[Annotation],
    layout: Layout | None,
    facing: Facing | None,
    unit: CoordinateUnit | None,
) -> tuple[OpenedRow, Placed]:
    """The row with its imported points or, if someone has corrected an earlier import's, with those."""
    geometry = row_geometry(row)
    placed = []
    for annotation in annotations:
        is_pts = annotation.format is AnnotationFormat.PTS
        own = pts_annotation(annotation.path, row.options.pts) if is_pts else annotation
        with prefix_errors(f"{annotation.path}, for {row.name}"):
            placed.append(place_annotation(own, geometry, layout, facing, unit))
        if not same_points(first := placed[0], placed[-1]):
            files = " and ".join(dict.fromkeys(str(each.path) for each in (annotations[0], annotation)))
            raise InputError(f"{files}: two different annotations of {row.name}; keep one, or give --format")
    row = replace(row, spacing_mm=row.options.sides_mm or row.spacing_mm)
    if row.points and ownership(row.points) in (Ownership.EDITED, Ownership.FOREIGN):
        return open_row(row, layout), first
    levels = outlines_by_level(first.points, layout or Layout.single_object(len(first.points)))
    outlines = Outlines(first.points, dict.fromkeys(levels, VertebraRecord()))
    return OpenedRow(row, geometry, outlines, is_imported=True), first


def _stage_layout(folder: OutputFolder, layout: Layout | None) -> None:
    if layout and not ((path := folder.path / LAYOUT_NAME).exists() and find_layout(path) == layout):
        folder.reserve([LAYOUT_NAME])
        write_layout(folder.staging / LAYOUT_NAME, layout)


def _doubts(pairing: Pairing, converted: _Converted, unit: str | None) -> Iterator[str]:
    unscaled = []
    for opened, placed in converted:
        yield from (f"{opened.row.where}: left out {cause}" for cause in placed.left_out)
        has_spacing = opened.geometry and (opened.geometry.header_mm or opened.geometry.spacing_mm)
        if pairing.annotations[opened.row.image][0].patient_axes and not (unit or has_spacing):
            unscaled.append(opened.row.name)
    if unscaled:
        yield (
            f"{some_of(unscaled)}: Slicer's points are in mm, but the image has no spacing, so "
            "Slicer's default was taken; if you set one in Slicer, give it as --spacing-mm"
        )


def _notes(pairing: Pairing, converted: _Converted, layout: Layout | None) -> Iterator[str]:
    formats = Counter(pairing.annotations[each.row.image][0].format for each, _ in converted)
    yield "read as " + ", ".join(f"{format} ({count})" for format, count in formats.items())
    yield from pairing.notes
    marked = {name or "unlabelled shapes" for _, placed in converted for name in placed.unused}
    unused = sorted(marked, key=natural_order)
    other_levels = set(SPINE).difference(layout.names if layout else ())
    bare = [row.name for row in pairing.rows if row.image not in pairing.annotations]
    lists = {
        "images with no annotation": bare,
        "files that were passed over": pairing.passed_over,
        "columns that are not carried over": pairing.ignored_columns,
        "marked, but not in the layout": [name for name in unused if name in other_levels],
        "marked, but not used": [name for name in unused if name not in other_levels],
    }
    for what, names in lists.items():
        if names:
            yield f"{what}: {some_of([' '.join(name.split()) for name in names])}"
    files_with: dict[str, set[str]] = {}
    for annotation in (own for each, _ in converted for own in pairing.annotations[each.row.image]):
        for phrase in annotation.unread:
            files_with.setdefault(phrase, set()).add(annotation.path.name)
    for phrase, files in files_with.items():
        yield f"ignored in {some_of(sorted(files))}: {phrase}"
