"""What a level's model is made of; reading, fitting and training whole models; and their errors."""

import base64
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.clm.stage import Stage
from spinefit.conformance.areas.shapes import without_signs
from spinefit.conformance.operation import DOUBLE, EXACT, Area, Plain
from spinefit.errors import InputError
from spinefit.files.models.archives import HEADER, read_archive
from spinefit.layout import Layout
from spinefit.random import Keys
from spinefit.scores import folds, outlines, summary
from spinefit.spine import coverage, presets, training
from spinefit.spine.examples import Examples, facing_one_way, with_clicks
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import Place, SpineModel
from spinefit.spine.paper import level_models, starting
from spinefit.spine.posterior.shape_prior import build_shape_prior
from spinefit.spine.settings import Settings, with_overrides
from spinefit.spine.storage import from_arrays

SPINE = Area("spine", "rfrv-clm")

# The settings of SPINE-PRESET. Any other belongs to an extension.
MODEL_SETTINGS = ("estimator", "combiner", "neighbours", "variance_kept")
STAGE_SETTINGS = (
    *("w_frame", "w_patch", "d_max", "d_search", "n_trees", "n_feat", "n_min", "max_depth", "voting"),
    *("shape_constraint", "r_t", "k_r", "step", "epsilon", "n_samples", "n_pool", "cells", "contrast_radius"),
    *("n_poses", "scale_jitter", "angle_jitter"),
)


def named(settings: object, names: tuple[str, ...]) -> Plain:
    return {name: getattr(settings, name) for name in names}


def specified(settings: Settings) -> Plain:
    stages = [named(stage, STAGE_SETTINGS) for stage in settings.stages]
    return named(settings, MODEL_SETTINGS) | {"stages": stages}


def unread(points: Floats) -> list[Image]:
    """Stand-ins for the images of an operation that needs only the points."""
    return [np.zeros((1, 1))] * len(points)


SPINE.add(
    "vertebra_centres(layout, points) -> centres", Layout.centres, "Section 3", types={"layout": Layout}
)


@SPINE.operation("Section 3", EXACT)
def covered_points(layout: Layout, level: int, neighbours: int) -> Plain:
    covered = coverage.covered_by(level, layout, Settings((), neighbours=neighbours))
    return {"indices": layout.indices(covered)}


@SPINE.operation("ours")
def face_one_way(layout: Layout, images: list[Image], points: Floats) -> Plain:
    examples = facing_one_way(Examples(images, points, layout))
    return {"images": list(examples.images), "points": examples.points}


SPINE.add("upright_mean(shapes, layout) -> mean", level_models.upright_mean, "ours")


@SPINE.operation("Section 3", DOUBLE, invariants=without_signs)
def build_level(
    layout: Layout,
    points: Floats,
    clicks: Floats,
    sizes: Floats,
    spacings_mm: Floats,
    level: int,
    neighbours: int,
    variance_kept: float,
) -> Plain:
    examples = Examples(unread(points), points, layout, clicks, spacings_mm=spacings_mm)
    settings = Settings((), neighbours=neighbours, variance_kept=variance_kept)
    shape = build_shape_prior(examples, level, settings)
    built = level_models.build_level(with_clicks(examples, 0, 0), sizes[:, ::-1], level, settings, shape)
    return vars(built.shape) | {"anchors": built.anchors, "place": built.place}


@SPINE.operation("Section 3")
def relative_height(layout: Layout, points: Floats, unfractured: Bools, level: int) -> Plain:
    examples = Examples(unread(points), points, layout, unfractured=unfractured)
    return {"ratio": level_models.relative_height(examples, level)}


@SPINE.operation("Section 3")
def start_pose(
    anchors: Floats, clicks: Floats, place: Place, size: tuple[int, ...], spacing_mm: float | None
) -> Plain:
    return {"pose": starting.start_pose(anchors, clicks, starting.usual_pose(place, size, spacing_mm))}


@SPINE.operation("Section 3", DOUBLE)
def paper_preset(n_images: int) -> Plain:
    return {"settings": specified(presets.paper(n_images))}


MODELS = Area("models", "rfrv-clm")


@dataclass(frozen=True)
class StoredArray:
    type: str  # such as "f8"
    shape: tuple[int, ...]
    values: Floats  # flat, in row-major order

    @staticmethod
    def of(array: Image) -> "StoredArray":
        values = array.ravel().astype(float if array.dtype.kind == "f" else int)
        return StoredArray(array.dtype.str[1:], array.shape, values)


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


@MODELS.operation("ours", DOUBLE)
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


@MODELS.operation("Algorithm 1", DOUBLE)
def fit_model(
    header: Plain, arrays: dict[str, StoredArray], image: Image, clicks: Floats, spacing_mm: float | None
) -> Plain:
    model = stored_model(header, arrays)
    try:
        return {"points": fit_image(model, image, clicks, spacing_mm).points}
    except InputError:
        return {"points": None}


@MODELS.operation("Section 2", DOUBLE)
def train_model(training: Training) -> Plain:
    return forests_of(trained(training))


@MODELS.operation("Sections 2, 3", DOUBLE)
def train_and_fit(training: Training, image: Image, clicks: Floats) -> Plain:
    return {"points": fit_image(trained(training), image, clicks).points}


SCORES = Area("scores", "rfrv-clm")


@SCORES.operation("Section 3")
def point_to_curve(points: Floats, truth: Floats) -> Plain:
    return {"errors": outlines.point_to_curve(points, truth)}


@SCORES.operation("Section 3")
def case_errors(layout: Layout, points: Floats, truth: Floats, spacings_mm: Floats) -> Plain:
    errors, unit = outlines.case_errors(points, truth, layout, spacings_mm)
    return {"errors": errors, "unit": unit.name, "limit": unit.limit}


SCORES.add("summarise_errors(errors, limit)", summary.summarise, "Table 1", types={"errors": Floats})
SCORES.add("summarise_repeats(values) -> mean, deviation", summary.mean_and_deviation, "Figs. 3, 4")


@SCORES.operation("ours", EXACT)
def assign_folds(patients: list[str], n_folds: int, seed: Keys) -> Plain:
    return {"folds": folds.assign_folds(patients, n_folds, int(seed))}
