"""Whole models: reading one, fitting with one and training one."""

import base64
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from spinefit.arrays import Floats, Image
from spinefit.clm.stage import Stage
from spinefit.conformance.operation import Area
from spinefit.conformance.wire import Plain
from spinefit.errors import InputError
from spinefit.files.models.archives import HEADER, read_archive
from spinefit.layout import Layout
from spinefit.random import Keys
from spinefit.spine import training
from spinefit.spine.examples import Examples
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.settings import Settings, with_overrides
from spinefit.spine.storage import from_arrays

AREA = Area("models", "rfrv-clm")


@dataclass(frozen=True)
class StoredArray:
    type: str  # such as "f8"
    shape: tuple[int, ...]
    values: Floats  # flat, in row-major order

    @staticmethod
    def of(array: Image) -> "StoredArray":
        return StoredArray(
            array.dtype.str[1:], array.shape, array.ravel().astype(float if array.dtype.kind == "f" else int)
        )


@dataclass(frozen=True)
class Training:
    layout: Layout
    images: list[Image]
    points: Floats
    settings: Plain
    levels: list[int]
    seed: Keys


def trained(given: Training) -> SpineModel:
    examples, names = Examples(given.images, given.points, given.layout), given.layout.names
    settings = with_overrides(Settings((Stage(),)), given.settings)
    return training.train_model(examples, settings, [names[level] for level in given.levels], int(given.seed))


def stored_model(header: Plain, arrays: dict[str, StoredArray]) -> SpineModel:
    typed = {name: array.values.astype(array.type).reshape(array.shape) for name, array in arrays.items()}
    return from_arrays(header, typed)


def forests_of(model: SpineModel) -> Plain:
    voters = {f"{level}.{stage}": part for (level, stage), part in model.voters.items()}
    return {
        "frames": {label: part.frame for label, part in voters.items()},
        "pools": {label: part.pool for label, part in voters.items()},
        "n_splits": {label: part.forests.n_splits for label, part in voters.items()},
    }


@AREA.operation("ours")
def read_model(file: str) -> Plain:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "model.npz"
        path.write_bytes(base64.b64decode(file))
        try:
            header, arrays = read_archive(path)
        except InputError:
            return {"accepted": False}
        read = {name: StoredArray.of(arrays[name]) for name in arrays if name != HEADER}
    return {"accepted": True, "header": header, "arrays": read}


@AREA.operation("Algorithm 1")
def fit_model(
    header: Plain, arrays: dict[str, StoredArray], image: Image, clicks: Floats, spacing_mm: float | None
) -> Plain:
    model = stored_model(header, arrays)
    try:
        return {"points": fit_image(model, image, clicks, spacing_mm).points}
    except InputError:
        return {"points": None}


@AREA.operation("Section 2")
def train_model(training: Training) -> Plain:
    return forests_of(trained(training))


@AREA.operation("Sections 2, 3")
def train_and_fit(training: Training, image: Image, clicks: Floats) -> Plain:
    return {"points": fit_image(trained(training), image, clicks).points}
