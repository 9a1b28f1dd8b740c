"""What happens to a study's folder in real life."""

import errno
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from spec_tests.workflows.outlining import rows_of

TABLES = ("results.csv", "patients.csv", "joints.csv", "prevalence.csv", "changes.csv", "incidence.csv")


def tables_of(folder):
    """Without the one column that need not be rebuilt."""
    return {name: [row | {"search_ms": ""} for row in rows_of(Path(folder, name))] for name in TABLES}


@contextmanager
def held_open(name):
    """As Windows refuses to replace a file that Excel has open."""
    replace = Path.replace

    def refusing(source, target):
        if Path(target).name == name and ".spinefit" not in Path(target).parts:
            raise PermissionError(errno.EACCES, "Access is denied", str(target))
        return replace(source, target)

    with patch.object(Path, "replace", refusing):
        yield


@contextmanager
def out_of_reach(path):
    away = Path(path).rename(f"{path}.away")
    try:
        yield
    finally:
        away.rename(path)


def change_line_ends(folder):
    for path in Path(folder).iterdir():
        if path.suffix in (".pts", ".csv", ".toml", ".html", ".json"):
            path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))


def killed_after(count):
    """A progress callback that ends a run once it has fitted this many images."""

    def progress(label, done, total):
        if label == "Fitting" and done >= count:
            raise KeyboardInterrupt

    return progress
