"""A clip's folder keeps its reading options, so that no later run changes units by omission."""

from pathlib import Path

import tomli_w

from spinefit.errors import prefix_errors
from spinefit.files.options import ReadingOptions
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import read_toml
from spinefit.reviewing.saving import SharedFolder
from spinefit.studies.settings import given_reading, reading_from

OPTIONS_NAME = "review.toml"


def with_earlier_options(options: ReadingOptions, folder: Path) -> ReadingOptions:
    """Each option that is not given is as it was in the last run."""
    if not (path := folder / OPTIONS_NAME).exists():
        return options
    with prefix_errors(path):
        return reading_from(read_toml(path) | given_reading(options))


def keep_options(options: ReadingOptions, shared: SharedFolder) -> None:
    if given := given_reading(options):
        with shared.saving() as folder:
            write_text(folder.staging / OPTIONS_NAME, tomli_w.dumps(given))
