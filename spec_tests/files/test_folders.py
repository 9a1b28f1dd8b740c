"""The rules of an output folder, apart from any command."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from spinefit.errors import InputError
from spinefit.files.outputs import folders
from spinefit.files.outputs.folders import open_folder, reserve_file
from spinefit.files.outputs.ledger import Ownership, add_to_entry, file_digest, ownership
from spinefit.files.outputs.writing import write_csv, write_text


def run(out, files, remove=()):
    with open_folder(out) as folder:
        for name, text in files.items():
            write_text(folder.staging / name, text)
        folder.remove(remove)
    return folder


def contents(out):
    paths = (path for path in out.rglob("*") if path.is_file() and ".spinefit" not in path.parts)
    return {path.relative_to(out).as_posix(): path.read_text() for path in paths}


def test_only_our_own_unedited_files_are_replaced_or_removed(tmp_path):
    run(tmp_path, dict.fromkeys(["a", "edited", "sub/old", "sub/old-edited"], "first"))
    for name in ("edited", "foreign", "sub/old-edited"):
        (tmp_path / name).write_text("theirs")
    for _ in range(2):
        folder = run(
            tmp_path, dict.fromkeys(["a", "edited", "foreign"], "second"), ["sub/old", "sub/old-edited"]
        )
        assert folder.kept == [tmp_path / "edited", tmp_path / "foreign"]
    assert contents(tmp_path) == {"a": "second"} | dict.fromkeys(
        ["edited", "foreign", "sub/old-edited"], "theirs"
    )


def test_what_may_not_be_written_is_refused_before_any_work(tmp_path):
    source = tmp_path / "a.png"
    source.write_text("pixels")
    (tmp_path / "b.png").hardlink_to(source)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "out").mkdir()
    causes = {
        "b.png": "overwrite an input",
        "out/../a.png": "overwrite an input",
        "out": "a folder",
        "a.png/x": "not a folder",
        "notes.txt": "not written by spinefit",
    }
    with open_folder(tmp_path, [source, None, tmp_path / "absent"]) as folder:
        folder.reserve(["new/a.png"])
        for name, cause in causes.items():
            with pytest.raises(InputError, match=cause):
                folder.reserve([name])
    with pytest.raises(InputError, match="not a folder"):
        reserve_file(source / "x/model.npz", [], "a model", bool)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_run_that_fails_changes_nothing(tmp_path, fault):
    run(tmp_path / "old", {"a": "first", "b": "first"})
    for out in (tmp_path / "old", tmp_path / "new/deep"):
        with pytest.raises(type(fault)), open_folder(out) as folder:
            write_text(folder.staging / "a", "second")
            folder.remove(["b"])
            raise fault
    assert contents(tmp_path) == {"old/a": "first", "old/b": "first"}
    assert not (tmp_path / "new").exists()


KILLED = """
import os, sys
from pathlib import Path
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import write_text

replace = Path.replace
Path.replace = lambda old, new: os._exit(9) if new == Path(sys.argv[1], "b") else replace(old, new)
with open_folder(Path(sys.argv[1])) as folder:
    for name in "abc":
        write_text(folder.staging / name, "second")
"""


def test_a_commit_that_was_killed_is_finished_by_the_next_run_around_any_edit(tmp_path):
    run(tmp_path, dict.fromkeys("abc", "first"))
    assert subprocess.run([sys.executable, "-c", KILLED, str(tmp_path)]).returncode == 9
    assert contents(tmp_path) == {"a": "second", "b": "first", "c": "first"}
    (tmp_path / "c").write_text("edited")
    run(tmp_path, {})
    assert contents(tmp_path) == {"a": "second", "b": "second", "c": "edited"}
    assert [ownership(tmp_path / name) for name in "abc"] == [
        Ownership.OURS,
        Ownership.OURS,
        Ownership.EDITED,
    ]


def test_a_damaged_journal_does_not_block_the_folder(tmp_path):
    run(tmp_path, {"a": "first"})
    (tmp_path / ".spinefit/journal").touch()
    run(tmp_path, {"a": "second"})
    assert contents(tmp_path) == {"a": "second"}


def test_a_second_run_is_refused_while_the_first_goes_on(tmp_path):
    with open_folder(tmp_path / "out") as first:
        write_text(first.staging / "a", "first")
        with pytest.raises(InputError, match="another run"):
            run(tmp_path / "out", {"a": "second"})
    assert contents(tmp_path) == {"out/a": "first"}


def test_a_persons_work_replaces_only_what_they_saw_and_is_then_kept(tmp_path):
    run(tmp_path, {"a": "fitted"})
    seen = file_digest(tmp_path / "a")
    with open_folder(tmp_path) as folder:
        write_text(folder.staging / "a", "first tab")
        folder.amend("a", seen)
        folder.commit()
        write_text(folder.staging / "a", "second tab")
        folder.amend("a", seen)
        with pytest.raises(InputError, match="changed it meanwhile"):
            folder.commit()
    assert run(tmp_path, {"a": "fitted again"}).kept == [tmp_path / "a"]
    assert contents(tmp_path) == {"a": "first tab"}


def test_a_commit_reads_no_file_but_those_that_it_replaces(tmp_path, monkeypatch):
    run(tmp_path, dict.fromkeys("abcd", "first"))
    read = []
    monkeypatch.setattr(folders, "file_digest", lambda path: read.append(path.name) or file_digest(path))
    run(tmp_path, {"b": "second"})
    assert set(read) == {"b"}


def write_table(out, rows, subjects=None):
    with open_folder(out) as folder:
        folder.reserve_table("t.csv", key=("image", "level"))
        write_csv(folder.staging / "t.csv", ("image", "level", "grade"), rows)
        add_to_entry(folder.staging / "t.csv", subjects=subjects or {})
    return folder.notes


@pytest.mark.parametrize(
    "saved",
    [
        'image,level,grade,My note\n\'=a,L1,0,"ok, é"\nb,L1,0,\n',
        '\ufeffMy note;Image;Level;Grade\r\n;b;L1;0\r\n"ok, é";=a;L1;0\r\n',
    ],
)
def test_a_readers_column_outlasts_every_later_run(tmp_path, saved):
    write_table(tmp_path, [("=a", "L1", 0), ("b", "L1", 0)])
    (tmp_path / "t.csv").write_bytes(saved.encode())
    for grade in (1, 2):
        write_table(tmp_path, [("c", "L1", 0), ("=a", "L1", grade)])
        text = (tmp_path / "t.csv").read_text(encoding="utf-8")
        assert text == f'image,level,grade,My note\nc,L1,0,\n\'=a,L1,{grade},"ok, é"\n'
    assert [path.read_bytes() for path in tmp_path.glob("t.earlier*")] == [saved.encode()]


def test_a_readers_cell_follows_its_image_and_is_saved_if_that_has_gone(tmp_path):
    write_table(tmp_path, [("a", "L1", 0), ("b", "L1", 0)], {"a": "Ann", "b": "Bob"})
    (tmp_path / "t.csv").write_text("image,level,grade,mine\na,L1,0,of Ann\nb,L1,0,of Bob\n")
    write_table(tmp_path, [("../a", "L1", 0), ("b", "L1", 0)], {"../a": "Ann", "b": "Bob"})
    notes = write_table(tmp_path, [("a", "L1", 0), ("b", "L1", 0)], {"a": "Ann", "b": "Cy"})
    assert (tmp_path / "t.csv").read_text() == "image,level,grade,mine\na,L1,0,of Ann\nb,L1,0,\n"
    assert "of Bob" in (tmp_path / "t.earlier-2.csv").read_text()
    assert "t.earlier-2.csv" in notes[-1]


@pytest.mark.parametrize(
    "saved", [b"image,level,grade\na,L1,3\n", "image,level,grade,x\na,L1,0,é\n".encode("cp1252")]
)
def test_a_changed_cell_or_an_unreadable_table_is_set_aside(tmp_path, saved):
    write_table(tmp_path, [("a", "L1", 0)])
    (tmp_path / "t.csv").write_bytes(saved)
    write_table(tmp_path, [("a", "L1", 1)])
    assert Path(tmp_path, "t.earlier-1.csv").read_bytes() == saved
    assert (tmp_path / "t.csv").read_text() == "image,level,grade\na,L1,1\n"


def test_a_draft_waits_for_its_own_commit(tmp_path):
    with open_folder(tmp_path) as folder:
        draft = folder.draft()
        write_text(draft.staging / "slow", "slow")
        write_text(folder.staging / "quick", "quick")
        folder.commit()
        assert not (tmp_path / "slow").exists()
        folder.adopt(draft)
    assert {path.name for path in tmp_path.glob("[a-z]*")} == {"quick", "slow"}
    assert ownership(tmp_path / "slow") is Ownership.OURS


def test_a_table_that_carries_a_readers_column_is_not_removed(tmp_path):
    write_table(tmp_path, [("a", "L1", 0)])
    (tmp_path / "t.csv").write_text("image,level,grade,mine\na,L1,0,note\n")
    write_table(tmp_path, [("a", "L1", 1)])
    run(tmp_path, {}, remove=["t.csv"])
    assert (tmp_path / "t.csv").read_text() == "image,level,grade,mine\na,L1,1,note\n"
