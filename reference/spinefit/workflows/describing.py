"""What a model file holds."""

from dataclasses import dataclass
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.files.models.archives import format_version
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import load_model
from spinefit.spine.model import SpineModel


@dataclass(frozen=True)
class Description:
    path: Path
    n_bytes: int
    format_version: int
    model: SpineModel


@checks_arguments
def info(model: Path | str | None = None) -> Description:
    """Describe a model file, or else the built-in model."""
    path = Path(model or BUILTIN_MODEL)
    loaded = load_model(path)
    return Description(path, path.stat().st_size, format_version(path), loaded)
