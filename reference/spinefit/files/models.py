"""Saving and loading a trained model."""

from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.archives import read_archive, write_archive
from spinefit.files.text import first_line
from spinefit.spine.model import SpineModel
from spinefit.spine.storage import from_arrays, to_arrays


def save_model(path: Path, model: SpineModel) -> None:
    """Whole or not at all, under exactly this name."""
    write_archive(path, *to_arrays(model))


def load_model(path: Path) -> SpineModel:
    """Refuses a file that is cut off, altered or of a newer format. Trees are read when they are needed."""
    header, arrays = read_archive(path)
    try:
        return from_arrays(header, arrays)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: the model file has been altered ({first_line(error)})") from error
