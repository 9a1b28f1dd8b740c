"""The folder that `fit --trace` and `train --trace` write their cases to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.studies.notes import some_of


@contextmanager
def staged_trace(
    trace: Path | str | None, notes: list[str], results: OutputFolder | None = None
) -> Iterator[Path | None]:
    """Where to write the cases, which take their places if the block ends well. None without a trace.

    notes: gains a sentence if files were kept. results: a folder that the run owns, and may trace into.
    """
    if not trace:
        yield None
    elif results and Path(trace).exists() and results.path.samefile(trace):
        yield results.staging
    else:
        with open_folder(Path(trace)) as folder:
            yield folder.staging
        if folder.kept:
            notes.append(
                "The trace is incomplete, since other files were in its way and were kept: "
                f"{some_of([str(path) for path in folder.kept])}. Give --trace a new folder."
            )
