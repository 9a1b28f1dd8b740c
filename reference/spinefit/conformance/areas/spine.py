"""What a level's model is made of, and where it starts."""

import numpy as np

from spinefit.arrays import Bools, Floats, Image
from spinefit.conformance.areas.shape import without_signs
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.layout import Layout
from spinefit.spine import coverage, presets
from spinefit.spine.examples import Examples, facing_one_way, with_clicks
from spinefit.spine.model import Place
from spinefit.spine.paper import level_models, starting
from spinefit.spine.posterior.shape_prior import build_shape_prior
from spinefit.spine.settings import Settings

AREA = Area("spine", "rfrv-clm")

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


@AREA.operation("Section 3", float32=SINGLE)
def vertebra_centres(layout: Layout, points: Floats) -> Plain:
    return {"centres": layout.centres(points)}


@AREA.operation("Section 3", EXACT)
def covered_points(layout: Layout, level: int, neighbours: int) -> Plain:
    return {
        "indices": layout.indices(coverage.covered_by(level, layout, Settings((), neighbours=neighbours)))
    }


@AREA.operation("ours", float32=SINGLE)
def face_one_way(layout: Layout, images: list[Image], points: Floats) -> Plain:
    examples = facing_one_way(Examples(images, points, layout))
    return {"images": list(examples.images), "points": examples.points}


@AREA.operation("ours", float32=SINGLE)
def upright_mean(layout: Layout, shapes: Floats) -> Plain:
    return {"mean": level_models.upright_mean(shapes, layout)}


@AREA.operation("Section 3", invariants=without_signs)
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


@AREA.operation("Section 3", float32=SINGLE)
def relative_height(layout: Layout, points: Floats, unfractured: Bools, level: int) -> Plain:
    return {
        "ratio": level_models.relative_height(
            Examples(unread(points), points, layout, unfractured=unfractured), level
        )
    }


@AREA.operation("Section 3", float32=SINGLE)
def start_pose(
    anchors: Floats, clicks: Floats, place: Place, size: tuple[int, ...], spacing_mm: float | None
) -> Plain:
    return {"pose": starting.start_pose(anchors, clicks, starting.usual_pose(place, size, spacing_mm))}


@AREA.operation("Section 3")
def paper_preset(n_images: int) -> Plain:
    return {"settings": specified(presets.paper(n_images))}
