"""The default method's training: shape priors, shared forests, random splits and synthetic fractures."""

import numpy as np

from spinefit.arrays import Floats, Image, Ints, to_complex, to_points
from spinefit.clm import frame as frames
from spinefit.clm.frame import Frame
from spinefit.clm.stage import Stage
from spinefit.conformance.areas.forest import train_forest
from spinefit.conformance.areas.models import Training, forests_of, trained
from spinefit.conformance.areas.shape import without_signs
from spinefit.conformance.areas.spine import unread
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.forest.cost import moments_of
from spinefit.forest.splitting import random_splits
from spinefit.forest.trees import TreeSettings
from spinefit.geometry.similarity import Similarity
from spinefit.layout import Layout, Vertebra
from spinefit.random import Keys
from spinefit.spine.examples import Examples, with_clicks
from spinefit.spine.posterior import warps
from spinefit.spine.posterior.shape_prior import build_shape_prior
from spinefit.spine.posterior.warps import FractureWarp
from spinefit.spine.settings import Settings

AREA = Area("learning", "default")


@AREA.operation("ours", float32=SINGLE)
def simulate_clicks(layout: Layout, points: Floats, clicks: Floats, click_error: float, seed: Keys) -> Plain:
    examples = Examples(unread(points), points, layout, clicks)
    return {"clicks": with_clicks(examples, click_error, int(seed)).centres}


@AREA.operation("ours", 1e-6, SINGLE, invariants=without_signs)
def shape_prior(layout: Layout, points: Floats, level: int, settings: Plain) -> Plain:
    return vars(build_shape_prior(Examples(unread(points), points, layout), level, Settings((), **settings)))


@AREA.operation("ours", EXACT, rounds_reals=True)
def random_split(features: Ints, targets: Ints, rows: Ints, n_min: int, epsilon: float) -> Plain:
    distinct, counts = np.unique(rows, return_counts=True)
    (found,), (feature,), (threshold,) = random_splits(
        features[None, distinct].astype(np.int16),
        moments_of(targets[distinct], counts)[:, None],
        TreeSettings(features.shape[1], n_min, epsilon=epsilon),
    )
    return {"feature": feature if found else None, "threshold": threshold if found else None}


@AREA.operation("ours", 1e-6)  # covariances are stored in single precision
def train_random_forest(
    patches: Ints, targets: Ints, pool: Ints, stage: Stage, bootstrap_keys: Keys, split_keys: Keys
) -> Plain:
    """An operation of its own, so that a port with only the paper's splitter can decline it."""
    return train_forest(patches, targets, pool, stage, bootstrap_keys, split_keys)


@AREA.operation("ours", float32=SINGLE)
def draw_fracture(key: Keys, vertebra: Vertebra, points: Floats) -> Plain:
    return {"fracture": warps.draw_fracture(key, to_complex(points), vertebra)}


@AREA.operation("ours", float32=SINGLE)
def warp_points(fracture: FractureWarp, points: Floats) -> Plain:
    places = to_complex(points)
    return {"warped": to_points(fracture.apply(places)), "unwarped": to_points(fracture.undo(places))}


@AREA.operation("ours", EXACT, rounds_reals=True)
def fractured_image(
    image: Image, pose: Similarity, points: Floats, frame: Frame, stage: Stage, fracture: FractureWarp
) -> Plain:
    return {"levels": frames.reference_image(image, pose, points, frame, stage, fracture.undo)}


@AREA.operation("ours", float32=SINGLE)
def plan_fractured_views(
    vertebra: Vertebra, mean: Floats, shapes: Floats, stage: Stage, seed: Keys, level: int, stage_number: int
) -> Plain:
    planned = warps.plan_fractured_views(
        (level, stage_number), stage, mean, shapes, np.arange(len(shapes)), vertebra, int(seed)
    )
    views = {"examples": planned.rows, "fractured": list(planned.warps)}
    return views | {"frame": planned.frame, "poses": planned.poses, "points": planned.points}


@AREA.operation("ours")
def train_posterior(training: Training) -> Plain:
    model = trained(training)
    return forests_of(model) | {
        "click_errors": {level: own.click_error for level, own in model.level_models.items()}
    }
