"""`spinefit import`: other tools' annotations, turned once into a manifest, point files and drawings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

from spinefit.errors import InputError, MissingExtraError, prefix_errors
from spinefit.files.images.fingerprints import Fingerprint, fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.importing.annotation import Marking
from spinefit.files.importing.coordinates import place_annotation, same_points
from spinefit.files.importing.pairing import WHAT_WE_IMPORT, Pairing, Source, pair_annotations
from spinefit.files.importing.placing import Placed
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, layout_path, write_layout
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.pts import to_pixels
from spinefit.files.landmarks.records import VertebraRecord, outlines_by_level
from spinefit.files.options import DEFAULT_READING, AnnotationFormat, CoordinateUnit, ReadingOptions
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.writing import unique_stems
from spinefit.files.tables.manifests import IMPORTED, write_manifest
from spinefit.files.tables.rows import Row, row_geometry, row_image
from spinefit.files.text import natural_order, quoted
from spinefit.layout import Facing, Layout
from spinefit.parallel import Progress, no_progress, run_tasks, workers
from spinefit.study.notes import some_of
from spinefit.workflows.checking import check
from spinefit.workflows.job_arguments import checks_arguments

FEWEST_FOR_WORKERS = 9  # images; fewer are done sooner than a process starts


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


@dataclass(frozen=True)
class _Request:
    layout: Layout | None
    facing: Facing | None
    unit: CoordinateUnit | None
    options: ReadingOptions


@dataclass(frozen=True)
class _Converted:
    row: Row
    placed: Placed
    geometry: Geometry
    fingerprint: Fingerprint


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
    format: the only one to read, such as "coco" or "yolo". unit: "px", "mm" or "fraction", whatever the
    files say.

    An image that cannot be imported is named in `errors`, and the others stand. Raises InputError if none
    can be.
    """
    data, out, named_layout = Path(data), Path(out), Path(layout) if layout else None
    for name, given, choices in (("format", format, AnnotationFormat), ("unit", unit, CoordinateUnit)):
        if given not in (None, *choices):
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {quoted(given)}")
    request = _Request(
        find_layout(data, named_layout), facing, CoordinateUnit(unit) if unit else None, options
    )
    pairing = pair_annotations(data, AnnotationFormat(format) if format else None, out)
    annotated = [row for row in pairing.rows if row.image in pairing.sources]
    stems = unique_stems([row.image for row in annotated])
    rows = [replace(row, stem=stem) for row, stem in zip(annotated, stems, strict=True)]
    errors, converted = list(pairing.errors), []
    with workers(jobs if len(rows) >= FEWEST_FOR_WORKERS else 1, executor) as pool:
        with open_folder(out, [*pairing.inputs, layout_path(data, named_layout)]) as folder:
            folder.reserve(
                [f"{row.stem}{suffix}" for row in rows for suffix in (".pts", ".jpg")], keep_edited=True
            )
            folder.reserve_table(IMPORTED, ["image"])
            tasks = ((row, pairing.sources[row.image], request) for row in rows)
            for done, result in enumerate(run_tasks(_convert, tasks, pool), 1):
                if isinstance(result, str):
                    errors.append(result)
                else:
                    converted.append(result)
                if converted:  # so that a refusal of everything stays one line
                    progress("Importing", done, len(rows))
            if not converted:
                raise InputError(_refusal(data, errors))
            _write(folder, converted, request)
        checked = check(out / IMPORTED, out, options=options, executor=pool, progress=progress)
    left_out = [f"{each.row.where}: left out {cause}" for each in converted for cause in each.placed.left_out]
    kept = [f"{path} was edited, so it is kept as it is" for path in folder.kept]
    return Imported(
        out / IMPORTED,
        len(converted),
        errors=(*errors, *checked.errors),
        doubts=(*left_out, *checked.doubts),
        notes=(*_notes(pairing, converted), *kept, *folder.notes, *checked.notes),
        pictures=checked.pictures,
    )


def _convert(row: Row, sources: Sequence[Source], request: _Request) -> _Converted | str:
    """An image's points, or else the cause of their refusal."""
    try:
        geometry = row_geometry(row, request.options)
        first, *others = (_place(source, row, geometry, request) for source in sources)
        for source, other in zip(sources[1:], others, strict=True):
            if not same_points(first, other):
                files = " and ".join(dict.fromkeys(str(each.path) for each in (sources[0], source)))
                raise InputError(
                    f"{files}: two different annotations of {row.name}; keep one, or give --format"
                )
        return _Converted(row, first, geometry, fingerprint(row.image, row_image(row, geometry)))
    except MissingExtraError:
        raise
    except InputError as error:
        return str(error)


def _place(source: Source, row: Row, geometry: Geometry, request: _Request) -> Placed:
    annotation = source.annotation
    if source.format is AnnotationFormat.PTS:
        points = to_pixels(source.path, annotation.readings[0][0].points, request.options.pts, geometry)
        annotation = replace(annotation, readings=([Marking(points)],))
    with prefix_errors(f"{source.path}, for {row.name}"):
        return place_annotation(annotation, geometry, request.layout, request.facing, request.unit)


def _refusal(data: Path, errors: Sequence[str]) -> str:
    if not errors:
        return f"{data}: found no annotations of its images in a format that we import: {WHAT_WE_IMPORT}"
    return errors[0] + (f" (and {len(errors) - 1} more errors; nothing was imported)" if errors[1:] else "")


def _write(folder: OutputFolder, converted: Sequence[_Converted], request: _Request) -> None:
    rows, layout, layout_file = [], request.layout, folder.path / LAYOUT_NAME
    if layout and not (layout_file.exists() and find_layout(layout_file) == layout):
        folder.reserve([LAYOUT_NAME])
        write_layout(folder.staging / LAYOUT_NAME, layout)
    for each in converted:
        name, points = f"{each.row.stem}.pts", each.placed.points
        own_layout = layout or Layout.single_object(len(points))
        drawn = dict.fromkeys(outlines_by_level(points, own_layout), VertebraRecord())
        write_outlines(
            folder.staging / name, Outlines(points, drawn, each.fingerprint), own_layout, each.geometry
        )
        spacing_mm = request.options.sides_mm or each.row.spacing_mm
        rows.append(replace(each.row, points=folder.path / name, spacing_mm=spacing_mm))
    write_manifest(folder.staging / IMPORTED, rows, layout.names if layout else (), folder.path)


def _notes(pairing: Pairing, converted: Sequence[_Converted]) -> Iterator[str]:
    formats = Counter(pairing.sources[each.row.image][0].format for each in converted)
    yield "read as " + ", ".join(f"{format} ({count})" for format, count in formats.items())
    lists = {
        "images with no annotation": [row.name for row in pairing.rows if row.image not in pairing.sources],
        "files that were passed over": [path.name for path in pairing.passed_over],
        "columns that are not carried over": pairing.ignored_columns,
        "marked, but not in the layout": sorted(
            {name or "unlabelled shapes" for each in converted for name in each.placed.unused},
            key=natural_order,
        ),
    }
    for what, names in lists.items():
        if names:
            yield f"{what}: {some_of([' '.join(name.split()) for name in names])}"
    files_with: dict[str, set[str]] = {}
    for source in (source for each in converted for source in pairing.sources[each.row.image]):
        for phrase in source.annotation.ignored:
            files_with.setdefault(phrase, set()).add(source.path.name)
    for phrase, files in files_with.items():
        yield f"ignored in {some_of(sorted(files))}: {phrase}"
