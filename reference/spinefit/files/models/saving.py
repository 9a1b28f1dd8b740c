"""Saving and loading a trained model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import layout_from_plain
from spinefit.files.models.archives import read_archive, write_archive
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.outputs.ledger import file_digest
from spinefit.files.text import first_line
from spinefit.spine.model import SpineModel
from spinefit.spine.storage import from_arrays, to_arrays


@checks_arguments
def save_model(path: Path | str, model: SpineModel) -> None:
    """Whole or not at all, under exactly this name."""
    write_archive(Path(path), *to_arrays(model))


@checks_arguments
def load_model(path: Path | str) -> SpineModel:
    """Refuses a file that is cut off, altered or of a newer format. Trees are read when they are needed."""
    path = Path(path)
    header, arrays = read_archive(path)
    with _refusing_altered(path):
        layout_from_plain(header["layout"])  # checks its types and size, which `from_arrays` takes on trust
        model = from_arrays(header, arrays, partial(_refusing_altered, path))
    has_corners_only = any(len(vertebra.upper) == 2 for vertebra in model.layout.vertebrae)
    return replace(model, six_point=load_model(BUILTIN_MODEL)) if has_corners_only else model


def model_digest(path: Path) -> str:
    """What names a model in the files that it has fitted. Empty if there is no such file."""
    return file_digest(path)[:16]


@contextmanager
def _refusing_altered(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: the model file has been altered ({first_line(error)})") from error
