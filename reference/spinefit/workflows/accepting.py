"""Recording a reader's decision about outlines, in their points files."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from spinefit.batches import run_batch
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.landmarks.outlines import Outlines, read_record, rewrite_record
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import file_digest
from spinefit.files.outputs.namesakes import SUFFIXES
from spinefit.files.tables.manifests import read_manifest
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row, row_geometry, row_outlines
from spinefit.files.text import folded, quoted, require_file
from spinefit.layout import Layout
from spinefit.measures.annotation_checks import AnnotationWarning
from spinefit.parallel import Progress, no_progress
from spinefit.study.checks import causes_by_level, screen
from spinefit.workflows.job_arguments import checks_arguments


@dataclass(frozen=True)
class Acceptance:
    """files: those that were changed. n_changed: their vertebrae that now have the new state.

    still_flagged: a line for each vertebra that was not accepted. skipped: a line for each bad row.
    """

    files: tuple[Path, ...]
    n_changed: int
    still_flagged: tuple[str, ...]
    skipped: tuple[str, ...]


class _OpenedFile(NamedTuple):
    path: Path
    digest: str
    geometry: Geometry
    outlines: Outlines


@dataclass(frozen=True)
class _Decision:
    """by_name: the user has named the points files, rather than a list of them."""

    levels: Sequence[str]
    flagged: bool
    unreadable: bool
    reader: str
    by_name: bool


@checks_arguments
def accept(
    data: Path | str | Sequence[Path | str],
    *,
    levels: Sequence[str] | None = None,
    flagged: bool = False,
    unreadable: bool = False,
    reader: str = "",
    layout: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    progress: Progress = no_progress,
) -> Acceptance:
    """Mark predicted outlines as checked, so that `train` learns from them. No point is changed.

    data: points files, or else one manifest or folder of fits. levels: only these vertebrae.
    flagged: accept the flagged ones too. unreadable: mark the named files' vertebrae as that instead.
    reader: a name to record with the decision.
    """
    paths = [
        Path(each) for each in ([data] if isinstance(data, str) or not isinstance(data, Collection) else data)
    ]
    by_name = bool(paths) and all(path.suffix.lower() in SUFFIXES for path in paths)
    if not by_name and len(paths) != 1:
        raise InputError("give .pts or .json files, or else one manifest or folder")
    if unreadable and not by_name:
        raise InputError(f"{paths[0]}: to mark vertebrae as unreadable, name their .pts or .json files")
    rows = _named_rows(paths) if by_name else _listed_rows(paths[0])
    known = find_layout(paths[0].parent if by_name else paths[0], Path(layout) if layout else None)
    opened, skipped = run_batch(
        partial(_open, known, options), [(row,) for row in rows], "Reading", 1, None, progress
    )
    known = known or Layout.single_object(len(opened[0].outlines.points))
    if odd := [each.path for each in opened if len(each.outlines.points) != known.n_points]:
        raise InputError(f"{odd[0]}: it has another number of points than {opened[0].path}")
    decision = _Decision(_spelt_levels(levels, known), flagged, unreadable, reader.strip(), by_name)

    changes: dict[Path, dict[Path, _OpenedFile]] = defaultdict(dict)
    n_changed, still_flagged = 0, []
    doubts = screen([each.outlines for each in opened], [each.geometry for each in opened], known)
    for each, warnings in zip(opened, doubts, strict=True):
        decided = dict(_decide(each.outlines, known, warnings, decision))
        still_flagged += [
            f"{each.path}: {line}" for line in _left_flagged(each.outlines, warnings, decided, decision)
        ]
        if decided and each.path not in changes.get(each.path.parent, ()):
            outlines = replace(each.outlines, records={**each.outlines.records, **decided})
            changes[each.path.parent][each.path] = each._replace(outlines=outlines)
            n_changed += len(decided)
    for parent, files in changes.items():
        with open_folder(parent) as folder:
            for path, digest, geometry, outlines in files.values():
                rewrite_record(path, folder.staging / path.name, outlines, known, geometry, options)
                folder.amend(path.name, digest)
    changed = tuple(path for files in changes.values() for path in files)
    return Acceptance(changed, n_changed, tuple(still_flagged), skipped)


def _listed_rows(data: Path) -> list[Row]:
    rows = read_manifest(data / FITS if (data / FITS).is_file() else data, images_optional=True).rows
    if listed := [row for row in rows if row.points or row.problem]:
        return listed
    raise InputError(f"{data}: no image has points to accept")


def _named_rows(paths: Sequence[Path]) -> list[Row]:
    """A file's row in the fits.csv beside it, which knows its image, or else a row with no image."""
    listed = {
        (folder, row.points.stem): row
        for folder in {path.parent for path in paths}
        if (folder / FITS).is_file()
        for row in read_manifest(folder / FITS).rows
        if row.points and row.points.parent == folder and row.image.is_file()
    }
    for path in paths:
        require_file(path)
    return [
        listed.get((path.parent, path.stem)) or Row(str(path), "", path, points=path, has_image=False)
        for path in paths
    ]


def _open(layout: Layout | None, options: ReadingOptions, row: Row) -> _OpenedFile:
    geometry = row_geometry(row, options)
    path = row.points or row.image
    digest = file_digest(path)  # first, so that any later change is noticed
    outlines = row_outlines(row, geometry, layout, options)
    # Saving it as one object would lose each level's state, flag and reader's grade.
    if not layout and (stored := read_record(path)) and stored.vertebrae.keys() != outlines.records.keys():
        raise InputError(f"{path}: it names vertebrae, but has no layout.toml beside it; give --layout")
    return _OpenedFile(path, digest, geometry, outlines)


def _spelt_levels(levels: Sequence[str] | None, layout: Layout) -> Sequence[str]:
    names = {folded(name): name for name in layout.names}
    for level in levels or ():
        if folded(level) not in names:
            raise InputError(f"there is no level {quoted(level)}; the layout has {', '.join(layout.names)}")
    return [names[folded(level)] for level in levels] if levels else layout.names


def _decide(
    outlines: Outlines, layout: Layout, warnings: Sequence[AnnotationWarning], decision: _Decision
) -> Iterator[tuple[str, VertebraRecord]]:
    """The new record of each vertebra whose state changes."""
    doubted = causes_by_level(warnings)
    impossible = causes_by_level(warning for warning in warnings if not warning.possible)
    present = dict(zip(layout.names, layout.marked(outlines.points), strict=True))
    for name in decision.levels:
        record = outlines.records.get(name, VertebraRecord())
        if decision.unreadable:
            changes = record.state is not State.UNREADABLE
        elif not present[name] or name in impossible:
            changes = False
        elif decision.flagged:
            # What is unusual among the other images does not show in a file that is named alone.
            named = decision.by_name and record.state in (State.DRAWN, State.UNREADABLE)
            changes = record.state is State.PREDICTED or bool(record.open_flag) or name in doubted or named
        else:
            changes = record.state is State.PREDICTED and not record.flag and name not in doubted
        if changes:
            state = State.UNREADABLE if decision.unreadable else State.ACCEPTED
            yield name, replace(record, state=state, reader=decision.reader or record.reader)


def _left_flagged(
    outlines: Outlines,
    warnings: Sequence[AnnotationWarning],
    decided: Mapping[str, object],
    decision: _Decision,
) -> Iterator[str]:
    doubts = causes_by_level(warnings)
    for name, record in outlines.records.items():
        if (
            name in decision.levels
            and name not in decided
            and (cause := doubts.get(name) or record.open_flag)
        ):
            yield f"{name}: {cause}"
