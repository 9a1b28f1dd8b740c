"""Recording a reader's decision about outlines, in their points files."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.batches import Runner, split_outcomes, usable
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.landmarks.outlines import Outlines, read_record, rewrite_record
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.ledger import file_digest
from spinefit.files.tables.manifests import Manifest, with_stems
from spinefit.files.tables.results import REPORT
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded, quoted, require_file
from spinefit.layout import Layout
from spinefit.measures.annotation_checks import AnnotationWarning
from spinefit.parallel import Progress, no_progress
from spinefit.results.updating import reserve_summaries, update_results
from spinefit.studies.checks import causes_by_level, screen
from spinefit.studies.identity import SUFFIXES
from spinefit.studies.opening import open_study, study_folder
from spinefit.studies.owning import own_study
from spinefit.studies.sources import Batch
from spinefit.studies.study import Study


@dataclass(frozen=True)
class Acceptance:
    """files: those that were changed. n_changed: their vertebrae that now have the new state.

    still_flagged: a line for each vertebra that was not accepted. skipped: a line for each bad row.
    studies: those whose tables were brought up to date. notes: what else it helps to know, a sentence each.
    """

    files: tuple[Path, ...] = ()
    n_changed: int = 0
    still_flagged: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    studies: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Ruling:
    """What the reader has decided. by_name: they have named the points files, rather than a list of them."""

    levels: Sequence[str] | None
    flagged: bool
    unreadable: bool
    grade: int | None
    reader: str
    by_name: bool

    @property
    def replaced_states(self) -> list[State]:
        """Those that accepting changes, even where nothing is in doubt."""
        if not (self.flagged and self.by_name):
            return [State.PREDICTED]
        # What is unusual among the other images does not show in a drawing that is named alone.
        return [State.PREDICTED, State.UNREADABLE, *[State.DRAWN] * (self.grade is None)]


@checks_arguments
def accept(
    data: Path | str | Sequence[Path | str],
    *,
    levels: Sequence[str] | None = None,
    flagged: bool = False,
    unreadable: bool = False,
    grade: int | None = None,
    reader: str = "",
    layout: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    progress: Progress = no_progress,
) -> Acceptance:
    """Mark predicted outlines as checked, so that `train` learns from them. No point is changed.

    A study's tables are brought up to date.

    data: points files, or else one manifest or folder of fits. levels: only these vertebrae.
    flagged: accept the flagged ones too. unreadable: mark the named files' vertebrae as that instead.
    grade: the reader's own for the named files' vertebrae, from 0 to 3, which also accepts them.
    reader: a name to record with the decision.
    """
    paths = [Path(each) for each in ([data] if isinstance(data, str | PathLike) else data)]
    by_name = bool(paths) and all(path.suffix.lower() in SUFFIXES for path in paths)
    if not by_name and len(paths) != 1:
        raise InputError("give .pts or .json files, or else one manifest or folder")
    if grade is not None and (unreadable or grade not in range(4)):
        raise InputError("a grade must be 0 to 3, and an unreadable vertebra has none")
    if (unreadable or grade is not None) and not by_name:
        raise InputError(
            f"{paths[0]}: to grade vertebrae or mark them as unreadable, name their .pts or .json files"
        )
    ruling = _Ruling(levels, flagged or grade is not None, unreadable, grade, reader.strip(), by_name)
    homes: dict[Path, list[Path]] = defaultdict(list) if by_name else {paths[0]: []}
    for path in paths if by_name else ():
        require_file(path)
        homes[path.parent].append(path)
    folders: dict[Path, OutputFolder] = {}
    with ExitStack() as stack:  # so that an error in any of them changes none
        parts = [
            _accept_in(
                stack, folders, home, files, Path(layout) if layout else None, options, ruling, progress
            )
            for home, files in homes.items()
        ]
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    done = Acceptance(*(sum(values[1:], values[0]) for values in fields))
    return replace(done, notes=(*done.notes, *(note for each in folders.values() for note in each.notes)))


def _accept_in(
    stack: ExitStack,
    folders: dict[Path, OutputFolder],
    home: Path,
    files: Sequence[Path],
    layout: Path | None,
    options: ReadingOptions,
    ruling: _Ruling,
    progress: Progress,
) -> Acceptance:
    """Stage the decisions on these files of a folder or, with none, on all that `home` lists.

    folders: those that the stack owns, which gains any that is written to.
    """
    if own := study_folder(home):
        study, folders[own] = stack.enter_context(own_study(own, Batch()))
    elif files:
        loose = [Row(str(p), p.name, p, points=p, has_image=False, options=options) for p in files]
        study = Study(Manifest(home, with_stems(loose)), find_layout(home, layout))
    else:
        study = open_study(home, layout, options, images_optional=True)
    stems = {path.stem for path in files}
    rows = [row for row in study.outlined_rows if not files or (row.points and row.points.stem in stems)]
    if unlisted := stems - {row.points.stem for row in rows if row.points}:
        raise InputError(f"{home}: {min(unlisted)} is not the file of an image that this study lists")
    if not rows:
        raise InputError(f"{home}: no image has points to accept")
    # First, to notice any later change.
    digests = {row.stem: file_digest(row.points) for row in rows if row.points}
    outcomes = study.read_each(progress=progress, identified=bool(own))
    _, skipped = usable([outcomes[row.stem] for row in rows])
    images, _ = split_outcomes(outcomes.values())
    doubts = screen([each.outlines for each in images], [each.geometry for each in images], study.layout)
    changed: dict[Path, int] = {}
    still_flagged: list[str] = []
    for image, warnings in zip(images, doubts, strict=True):
        if image.row.stem not in digests or not (path := image.row.points):
            continue
        _refuse_lost_levels(study, path, image.outlines)
        decided, left = _decide(image.outlines, study.layout, warnings, ruling)
        still_flagged += [f"{path}: {line}" for line in left]
        if decided and path not in changed:
            if path.parent not in folders:
                folders[path.parent] = stack.enter_context(open_folder(path.parent))
            folder = folders[path.parent]
            outlines = image.outlines.worked_on(records={**image.outlines.records, **decided}, editing={})
            rewrite_record(path, folder.staging / path.name, outlines, study.layout, image.geometry, options)
            folder.amend(path.name, digests[image.row.stem])
            outcomes[image.row.stem], changed[path] = replace(image, outlines=outlines), len(decided)
    done = Acceptance(tuple(changed), sum(changed.values()), tuple(still_flagged), skipped)
    if not own:
        return done
    reserve_summaries(folders[own], study.rows, study.layout, pictures := (own / REPORT).exists())
    update_results(folders[own], study, outcomes.values(), pictures, Runner(progress=progress))
    return replace(done, studies=(own,), notes=study.notes)


def _refuse_lost_levels(study: Study, path: Path, outlines: Outlines) -> None:
    """Saving a spine as one object would lose each level's state, flag and reader's grade."""
    stored = None if study.named_layout else read_record(path)
    if stored and stored.vertebrae.keys() != outlines.records.keys():
        raise InputError(f"{path}: it names vertebrae, but has no layout.toml beside it; give --layout")


def _spelt_levels(levels: Sequence[str] | None, layout: Layout) -> Sequence[str]:
    names = {folded(name): name for name in layout.names}
    for level in levels or ():
        if folded(level) not in names:
            raise InputError(f"there is no level {quoted(level)}; the layout has {', '.join(layout.names)}")
    return [names[folded(level)] for level in levels] if levels else layout.names


def _decide(
    outlines: Outlines, layout: Layout, warnings: Sequence[AnnotationWarning], ruling: _Ruling
) -> tuple[dict[str, VertebraRecord], list[str]]:
    """The new record of each vertebra that changes, and a line for each that stays flagged."""
    doubted = causes_by_level(warnings)
    impossible = causes_by_level(warning for warning in warnings if not warning.possible)
    present = dict(zip(layout.names, layout.marked(outlines.points), strict=True))
    decided, left = {}, []
    for name in _spelt_levels(ruling.levels, layout):
        record = before = outlines.records.get(name, VertebraRecord(State.PREDICTED))
        cause = doubted.get(name) or record.open_flag
        if ruling.unreadable:
            if record.state is not State.UNREADABLE:
                record = record.decided(State.UNREADABLE, ruling.reader)
        elif present[name] and name not in impossible and (ruling.flagged or not cause):
            if cause or record.state in ruling.replaced_states:
                record = record.decided(State.ACCEPTED, ruling.reader)
            if ruling.grade is not None:
                record = record.decided(ruling.grade, ruling.reader)
        elif ruling.grade is not None and ruling.levels:
            raise InputError(f"{name} cannot be graded: {impossible.get(name, 'it has no outline')}")
        elif cause:
            left.append(f"{name}: {cause}")
        if record != before:
            decided[name] = record
    return decided, left
