"""A folder keeps the options by which its files are read, so that no later run changes units by omission."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w

from spinefit.errors import prefix_errors
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import read_toml
from spinefit.reviewing.saving import SharedFolder

OPTIONS_NAME = "review.toml"


def with_earlier_options(options: ReadingOptions, folder: Path) -> ReadingOptions:
    """Each option that is not given is as it was in the last run."""
    if not (path := folder / OPTIONS_NAME).exists():
        return options
    earlier: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in read_toml(path).items()
        if name in asdict(options)
    }
    with prefix_errors(path):
        return ReadingOptions(**earlier | _given(options))


def keep_options(options: ReadingOptions, shared: SharedFolder) -> None:
    if given := _given(options):
        with shared.saving() as folder:
            write_text(folder.staging / OPTIONS_NAME, tomli_w.dumps(given))


def _given(options: ReadingOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value != getattr(DEFAULT_READING, name)}
