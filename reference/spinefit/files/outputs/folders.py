"""The rules for writing results, which every command follows.

One run owns a folder at a time. Its files are written to a staging folder, and all take their places once
the run has ended well. No input, no stranger's file and nothing that a person has edited is ever lost.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from spinefit.errors import InputError
from spinefit.files.outputs.added_columns import TableVersion, carry_added_columns, read_header
from spinefit.files.outputs.first_release import preserve_flags
from spinefit.files.outputs.ledger import (
    HIDDEN,
    Ownership,
    add_to_entry,
    entry_path,
    file_digest,
    ownership,
    read_entry,
)
from spinefit.files.outputs.writing import write_text

LOCK, STAGING, DRAFT, JOURNAL = "lock", "staging", "draft", "journal"


@dataclass
class OutputFolder:
    """A folder that this run owns. Names are relative to it, with forward slashes. See `open_folder`.

    kept: files that were not replaced, since they hold someone's work. notes: sentences for the user.
    """

    path: Path
    inputs: Sequence[Path] = ()
    kept: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _table_keys: dict[str, Sequence[str]] = field(default_factory=dict)
    _amended: dict[str, str] = field(default_factory=dict)
    _removed: set[str] = field(default_factory=set)
    _stage: str = STAGING

    @property
    def staging(self) -> Path:
        """Write each file here under its final name, with any writer, from any process."""
        return self.path / HIDDEN / self._stage

    def draft(self) -> "OutputFolder":
        """A second, empty staging folder, for slow work that commits must not wait for. See `adopt`."""
        draft = OutputFolder(self.path, _stage=DRAFT)
        shutil.rmtree(draft.staging, ignore_errors=True)
        return draft

    def adopt(self, draft: "OutputFolder", without: Iterable[str] = ()) -> None:
        """Take over the draft's files for the next commit, but for these. Nothing else may be staged."""
        for name in without:
            (draft.staging / name).unlink(missing_ok=True)
        if draft.staging.exists():
            draft.staging.replace(self.staging)

    def reserve(self, names: Iterable[str], keep_edited: bool = False) -> None:
        """Raise now, before any long work, unless these files may be written.

        keep_edited: a file that is edited, or is not ours, is no error. It stays, and joins `kept`.
        """
        paths = [self.path / name for name in names]
        _refuse_overwriting(paths, self.inputs)
        for path in () if keep_edited else paths:
            if ownership(path) in (Ownership.EDITED, Ownership.FOREIGN):
                raise _in_the_way(path)

    def reserve_table(self, name: str, key: Sequence[str]) -> None:
        """As `reserve`, for a CSV file that readers may add columns to.

        key: the columns that name a row. To tie rows to their images, give the staged file `subjects` (see
        `TableVersion`) with `add_to_entry`.
        """
        self.reserve([name], keep_edited=True)
        if ownership(self.path / name) is Ownership.FOREIGN:
            raise _in_the_way(self.path / name)
        self._table_keys[name] = key

    def amend(self, name: str, digest: str) -> None:
        """Mark a staged file as a person's own work, which later runs keep.

        It replaces the present file, whoever wrote that. digest: that file's `file_digest` when the person
        saw it. If it has changed since, `commit` raises InputError and changes nothing.
        """
        self._amended[name] = digest

    def remove(self, names: Iterable[str]) -> None:
        """Delete an earlier run's files, unless they are staged again, edited, or inputs of this run."""
        self._removed.update(names)

    def commit(self) -> None:
        """Put all that is staged in its place, or none of it. Its cost depends only on what is staged."""
        try:
            moves = self._plan()
            if moves:
                write_text(self.path / HIDDEN / JOURNAL, json.dumps(moves))
                _apply(self.path, moves, recheck=False)
        finally:
            self.discard()

    def discard(self) -> None:
        """Forget what is staged."""
        for pending in (self._amended, self._removed):
            pending.clear()
        _recover(self.path)

    def _plan(self) -> dict[str, dict[str, Any]]:
        """Stage the ledger's entries too, so that nothing is left to do but to rename."""
        files = (path for path in self.staging.rglob("*") if path.is_file() and path.parent.name != HIDDEN)
        staged = sorted(path.relative_to(self.staging).as_posix() for path in files)
        moves: dict[str, dict[str, Any]] = {}
        for name in staged:
            target, facts = self.path / name, read_entry(self.staging / name)
            before, owner = file_digest(target), ownership(target)
            if name in self._amended:
                if before != self._amended[name]:
                    raise InputError(f"{target}: someone has changed it meanwhile, so it was not saved")
            elif name in self._table_keys and owner is not Ownership.FOREIGN:
                if copy := self._merge_table(name, owner, facts):
                    moves[copy] = {"before": ""}
            elif owner in (Ownership.EDITED, Ownership.FOREIGN):
                if before != file_digest(self.staging / name):
                    self.kept.append(target)
                continue
            # A person's work has no digest, so it counts as edited.
            facts["sha256"] = None if name in self._amended else file_digest(self.staging / name)
            add_to_entry(self.staging / name, **facts)
            entry_path(target).parent.mkdir(parents=True, exist_ok=True)
            moves[name] = {"before": before}
        unwanted = [name for name in self._removed - set(staged) if _is_only_ours(self.path / name)]
        used = _identities(self.inputs) if unwanted else set()
        for name in unwanted:
            if _identity(self.path / name) not in used:
                moves[name] = {"before": file_digest(self.path / name), "remove": True}
        return moves

    def _merge_table(self, name: str, owner: Ownership, facts: dict[str, Any]) -> str | None:
        """Carry over a reader's columns. If anything might be lost, stage a copy and return its name."""
        target, entry = self.path / name, read_entry(self.path / name)
        facts["columns"] = read_header(self.staging / name)
        if owner is Ownership.ABSENT or (owner is Ownership.OURS and not entry.get("added")):
            return None
        facts["added"], complete = carry_added_columns(
            TableVersion(target, entry.get("columns", ()), entry.get("subjects", {})),
            TableVersion(self.staging / name, facts["columns"], facts.get("subjects", {})),
            self._table_keys[name],
        )
        if facts["added"]:
            extent = "" if complete else ", for the rows that it still has"
            self.notes.append(f"{target} keeps your columns ({', '.join(facts['added'])}){extent}.")
        if complete and owner is Ownership.OURS:
            return None
        copies = (f"{name.removesuffix('.csv')}.earlier-{number}.csv" for number in count(1))
        copy = next(each for each in copies if not os.path.lexists(self.path / each))
        shutil.copyfile(target, self.staging / copy)
        self.notes.append(f"The earlier {target.name} may hold your edits, so it is now {self.path / copy}.")
        return copy


@contextmanager
def open_folder(path: Path, inputs: Iterable[Path | None] = ()) -> Iterator[OutputFolder]:
    """Own a folder for the length of a `with` block, and commit what is staged if the block ends well.

    inputs: the files that the run reads, which it may neither replace nor delete.
    """
    _refuse_unwritable(path)
    hidden = path / HIDDEN
    created = list(takewhile(lambda folder: not folder.exists(), (hidden, *hidden.parents)))
    leave_nothing = not (hidden / LOCK).exists()
    hidden.mkdir(parents=True, exist_ok=True)
    lock = FileLock(hidden / LOCK, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path}: another run is writing here; wait for it, or choose another --out"
        ) from None
    try:
        _recover(path)
        preserve_flags(path)
        folder = OutputFolder(path, [each for each in inputs if each])
        try:
            yield folder
            folder.commit()
            leave_nothing = False
        finally:
            folder.discard()
            shutil.rmtree(hidden / DRAFT, ignore_errors=True)
    finally:
        # A first run that fails leaves nothing behind.
        if leave_nothing:
            with suppress(OSError):  # Windows deletes it on release instead
                (hidden / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for each in created if leave_nothing else ():
                each.rmdir()


def reserve_file(
    path: Path, inputs: Iterable[Path | None], kind: str, is_ours: Callable[[Path], bool]
) -> None:
    """For an output that is one file: raise now unless it can be written, and would replace only our own.

    kind: what it is, such as "a model". is_ours: whether an existing file is one of that kind.
    """
    _refuse_overwriting([path], [each for each in inputs if each])
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise InputError(f"{path}: a file that is not {kind} is in the way; choose another --out")
    _refuse_unwritable(path.parent)


def _apply(root: Path, moves: Mapping[str, Mapping[str, Any]], recheck: bool) -> None:
    """Carry out a journal. It may be run again after a crash, when `recheck` spares files edited since."""
    for name, move in moves.items():
        staged, target = root / HIDDEN / STAGING / name, root / name
        pending = move.get("remove") or staged.exists()
        if pending and recheck and file_digest(target) != move["before"]:
            continue
        if recheck:  # someone may have tidied the folder since
            entry_path(target).parent.mkdir(parents=True, exist_ok=True)
        if move.get("remove"):
            target.unlink()
            entry_path(target).unlink(missing_ok=True)
        elif pending:
            staged.replace(target)
        if entry_path(staged).exists():
            entry_path(staged).replace(entry_path(target))
    (root / HIDDEN / JOURNAL).unlink()


def _recover(root: Path) -> None:
    """Finish a commit that was cut short, and clear the staging folder."""
    journal = root / HIDDEN / JOURNAL
    if journal.exists():
        moves = {}
        with suppress(ValueError):  # a power cut may leave it empty
            moves = json.loads(journal.read_bytes())
        inside = {
            name: move
            for name, move in moves.items()
            if (root / name).resolve().is_relative_to(root.resolve())
        }
        _apply(root, inside, recheck=True)
    shutil.rmtree(root / HIDDEN / STAGING, ignore_errors=True)


def _is_only_ours(path: Path) -> bool:
    """Whether it holds no one's work. A table that we wrote may carry a reader's columns."""
    return ownership(path) is Ownership.OURS and not read_entry(path).get("added")


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path}: edited, or not written by spinefit; move it, or choose another --out")


def _refuse_unwritable(folder: Path) -> None:
    """Try the folder, or else the nearest one above it, since permissions alone do not tell."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"{nearest}: not a folder, so nothing can be written in it")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"{nearest}: nothing can be written here ({error.strerror})") from None


def _refuse_overwriting(outputs: Iterable[Path], inputs: Sequence[Path]) -> None:
    """Raise if an output is one of the inputs, under any spelling or link, or cannot be a file."""
    existing = []
    for output in outputs:
        if output.is_dir():
            raise InputError(f"{output}: a folder is in the way of this output")
        if output.exists():
            existing.append(output)
        elif output.parent.is_file():
            raise InputError(f"{output.parent}: not a folder, so {output.name} cannot be written in it")
    used = _identities(inputs) if existing else set()
    for output in existing:
        if _identity(output) in used:
            raise InputError(f"{output}: this output would overwrite an input; choose another --out")


def _identities(paths: Iterable[Path]) -> set[object]:
    return {_identity(path) for path in paths if path.exists()}


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
