"""Which way a spine faces, from the anatomy round each vertebra.

A patch several vertebrae wide shows the arches and the skin behind the bodies, and the organs in front.
"""

import numpy as np

from spinefit.arrays import Floats, Image, Ints, known, to_complex
from spinefit.clm.grey_values import quantise
from spinefit.clm.haar import haar_kinds, patch_features
from spinefit.forest.trees import find_leaves
from spinefit.geometry.resampling import resample
from spinefit.geometry.similarity import Similarity
from spinefit.spine.detection.score_maps import radius_from_clicks
from spinefit.spine.model import SpineModel
from spinefit.spine.paper.starting import usual_pose


def both_ways(patches: Image) -> Ints:
    """(n, side, side) patches with their greys stretched, and then their mirror images: (2 n, side, side)."""
    greys = np.array([quantise(patch * 1.0) for patch in patches])
    return np.concatenate([greys, greys[..., ::-1]])


def facing_lead(model: SpineModel, image: Image, centres: Floats, spacing_mm: float | None) -> float:
    """Judge the spine at (vertebrae, 2) centres: from 1 if it faces the model's way, to -1 if the other.

    Each patch is judged both ways round, so the mirror image gets just the opposite number.
    """
    chain = model.chain
    assert chain is not None
    radius = radius_from_clicks(chain, to_complex(centres[list(chain.levels)]))
    radius = radius or usual_pose(chain.place, image.shape, spacing_mm).scale
    places = to_complex(centres[known(centres)])
    voters = model.voters[0, len(model.settings.stages) + 2]
    stage, side, forest = voters.stage, voters.stage.w_patch, voters.forests.arrays
    down = np.exp(1j * np.angle(np.gradient(places))) if len(places) > 1 else np.array([1j])
    factors = -1j * down * 2 * radius / stage.w_frame
    poses = map(Similarity, factors, places - factors * (side - 1) * (0.5 + 0.5j))
    patches = both_ways(np.array([resample(image, pose, (side, side)) for pose in poses]))
    leaves = find_leaves(forest, patch_features(patches, haar_kinds(stage.cells, side), voters.pool))
    as_given, mirrored = forest.mean[leaves, 0].mean(axis=0, dtype=np.float64).reshape(2, -1).mean(axis=1)
    return float(as_given - mirrored) / (2 * stage.d_max)
