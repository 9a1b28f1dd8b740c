"""The rules for writing results, which every command follows.

One run owns a folder at a time. Its files are written to a staging folder, and all take their places once
the run has ended well. No input, no stranger's file and nothing that a person has edited is ever lost.
"""

import csv
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from spinefit.errors import InputError
from spinefit.files.outputs.added_columns import carry_added_columns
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

LOCK, STAGING, DRAFT, JOURNAL, REPLACED = "lock", "staging", "draft", "journal", "replaced"
DOCUMENTS = (".csv", ".html")  # which people keep open, so that Windows refuses to replace them


class HeldOpenError(InputError):
    """Another program holds a table open, so all the tables were left as they were."""


@dataclass
class OutputFolder:
    """A folder that this run owns. Names are relative to it, with forward slashes. See `open_folder`.

    kept: files that were not replaced, since they hold someone's work. notes: sentences for the user.
    tables_may_lag: if a table is held open, the files that are no tables still take their places.
    """

    path: Path
    inputs: Sequence[Path] = ()
    kept: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables_may_lag: bool = False
    _table_keys: dict[str, Sequence[str]] = field(default_factory=dict)
    _amended: dict[str, str] = field(default_factory=dict)
    _removed: set[str] = field(default_factory=set)
    _stage: str = STAGING

    @cached_property
    def staging(self) -> Path:
        """Write each file here under its final name, with any writer, from any process."""
        return self.path / HIDDEN / self._stage

    @cached_property
    def _input_identities(self) -> set[object]:
        return _identities(self.inputs)

    def draft(self) -> "OutputFolder":
        """A second, empty staging folder, for slow work that commits must not wait for. See `adopt`."""
        draft = OutputFolder(self.path, _stage=DRAFT)
        shutil.rmtree(draft.staging, ignore_errors=True)
        return draft

    def adopt(self, draft: "OutputFolder") -> None:
        """Take over the draft's files and removals for the next commit. Nothing else may be staged."""
        self.remove(draft._removed)
        if draft.staging.exists():
            draft.staging.replace(self.staging)

    def stage_copy(self, source: Path, name: str) -> None:
        """Stage a file that was written elsewhere, with what its entry notes."""
        add_to_entry(self.staging / name, **read_entry(source) | {"name": Path(name).name})
        shutil.copyfile(source, self.staging / name)

    def reserve(self, names: Iterable[str], keep_edited: bool = False) -> None:
        """Raise now, before any long work, unless these files may be written.

        keep_edited: a file that is edited, or is not ours, is no error. It stays, and joins `kept`.
        """
        paths = [self.path / name for name in names]
        _refuse_overwriting(paths, lambda: self._input_identities)
        for path in () if keep_edited else paths:
            if ownership(path) in (Ownership.EDITED, Ownership.FOREIGN):
                raise _in_the_way(path)

    def reserve_table(self, name: str, key: Sequence[str]) -> None:
        """As `reserve`, for a CSV file that readers may add columns to.

        key: the columns that name a row. To tie rows to their images, see `added_columns.py`.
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
                _apply(self.path, moves, recheck=False, tables_may_lag=self.tables_may_lag)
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
            moves[name] = {"before": before}
        unwanted = [name for name in self._removed - set(staged) if _is_only_ours(self.path / name)]
        for name in unwanted:
            if _identity(self.path / name) not in self._input_identities:
                moves[name] = {"before": file_digest(self.path / name), "remove": True}
        return moves

    def _merge_table(self, name: str, owner: Ownership, facts: dict[str, Any]) -> str | None:
        """Carry over a reader's columns. If anything might be lost, stage a copy and return its name."""
        target, entry = self.path / name, read_entry(self.path / name)
        with (staged := self.staging / name).open(newline="", encoding="utf-8") as file:
            facts["columns"] = next(csv.reader(file))
        is_plain = owner is Ownership.OURS and not entry.get("added")
        if owner is Ownership.ABSENT or is_plain or file_digest(target) == file_digest(staged):
            return None
        facts["added"], complete = carry_added_columns(target, entry, staged, facts, self._table_keys[name])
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
    except (OSError, NotImplementedError) as error:
        raise InputError(
            f"{path}: its file system cannot lock files ({error}), so two runs could mix their results; "
            "choose an --out on another disk"
        ) from None
    try:
        _recover(path)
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
    _refuse_overwriting([path], lambda: _identities(filter(None, inputs)))
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise InputError(f"{path}: a file that is not {kind} is in the way; choose another --out")
    _refuse_unwritable(path.parent)


def _apply(root: Path, moves: Mapping[str, Mapping[str, Any]], recheck: bool, tables_may_lag: bool) -> None:
    """Carry out a journal. It may be run again after a crash, when `recheck` spares files edited since."""
    staging = root / HIDDEN / STAGING
    pending = [name for name, move in moves.items() if move.get("remove") or (staging / name).exists()]
    spared = {name for name in pending if recheck and file_digest(root / name) != moves[name]["before"]}
    pending = [name for name in pending if name not in spared]
    documents = [name for name in pending if name.endswith(DOCUMENTS)]
    if held_open := _replace_together(root, documents):
        spared.update(documents if tables_may_lag else pending)
    for name in pending:
        if name not in spared and not name.endswith(DOCUMENTS):
            _replace(root, name)
    for name in moves.keys() - spared:
        if moves[name].get("remove"):
            entry_path(root / name).unlink(missing_ok=True)
        elif (entry := entry_path(staging / name)).exists():
            entry_path(root / name).parent.mkdir(parents=True, exist_ok=True)
            entry.replace(entry_path(root / name))
    (root / HIDDEN / JOURNAL).unlink()
    if held_open:
        outcome = "The outlines and decisions are saved" if tables_may_lag else "Nothing has been changed"
        raise HeldOpenError(
            f"{held_open} is open in another program, so the tables are not up to date. {outcome}; close it"
        )


def _replace(root: Path, name: str) -> None:
    """Put a staged file in its place or, if none is staged, remove the one that is there."""
    if (staged := root / HIDDEN / STAGING / name).exists():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        staged.replace(root / name)
    else:
        (root / name).unlink(missing_ok=True)


def _replace_together(root: Path, names: Sequence[str]) -> Path | None:
    """Replace all of these files or, if one is held open, none. Returns that one."""
    for index, name in enumerate(names):
        try:
            if (root / name).exists():
                (root / HIDDEN / REPLACED).mkdir(exist_ok=True)
                shutil.copy2(root / name, root / HIDDEN / REPLACED / str(index))
            _replace(root, name)
        except PermissionError:
            for number, done in enumerate(names[:index]):
                if (earlier := root / HIDDEN / REPLACED / str(number)).exists():
                    earlier.replace(root / done)
                else:
                    (root / done).unlink()
            return root / name
    return None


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
        with suppress(HeldOpenError):  # the run that follows writes the tables again
            _apply(root, inside, recheck=True, tables_may_lag=True)
    for name in (STAGING, REPLACED):
        shutil.rmtree(root / HIDDEN / name, ignore_errors=True)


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


def _refuse_overwriting(outputs: Iterable[Path], inputs: Callable[[], set[object]]) -> None:
    """Raise if an output is one of the inputs, under any spelling or link, or cannot be a file."""
    for output in outputs:
        if output.is_dir():
            raise InputError(f"{output}: a folder is in the way of this output")
        if not output.exists():
            if output.parent.is_file():
                raise InputError(f"{output.parent}: not a folder, so {output.name} cannot be written in it")
        elif _identity(output) in inputs():
            raise InputError(f"{output}: this output would overwrite an input; choose another --out")


def _identities(paths: Iterable[Path]) -> set[object]:
    return {_identity(path) for path in paths if path.exists()}


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
