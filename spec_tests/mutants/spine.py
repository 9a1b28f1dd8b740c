import numpy as np

from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.layout import Vertebra
from spinefit.spine import examples, learning, shapes, starting

MUTANTS = [
    edited(
        "mean-of-landmarks",
        "vertebra_centres",
        "SPINE-CENTRE",
        "The centre is the mean of all six landmarks, not of the two middle ones.",
        Vertebra.centre,
        "len(self.upper) == 3",
        "False",
    ),
    edited(
        "upside-down",
        "upright_mean",
        "SPINE-UPRIGHT",
        "The mean is upside down: y points down.",
        shapes.upright_mean,
        "turn = 1j /",
        "turn = -1j /",
    ),
    with_inputs(
        "clicks-ignored",
        "build_level",
        "SPINE-ANCHORS",
        "The anchors leave out the bias of the clicks.",
        lambda given: {"clicks": np.full(np.shape(given["clicks"]), np.nan)},
    ),
    with_inputs(
        "fractures-counted",
        "relative_height",
        "SPINE-HEIGHT",
        "Fractured vertebrae count towards a level's height.",
        lambda given: {"unfractured": np.ones(np.shape(given["unfractured"]), bool)},
    ),
    edited(
        "middle-half-a-pixel",
        "start_pose",
        "SPINE-START-NONE",
        "The image's middle is (columns, rows)/2, half a pixel out.",
        starting.placed,
        "shape[1] - 1, shape[0] - 1",
        "shape[1], shape[0]",
    ),
    with_inputs(
        "rows-for-columns",
        "start_pose",
        "SPINE-START-NONE",
        "The image's rows and columns are swapped.",
        lambda given: {"size": given["size"][::-1]},
    ),
    edited(
        "examples-only",
        "relative_height",
        "SPINE-HEIGHT",
        "Only images that also have the level's neighbours count towards its height.",
        learning.relative_height,
        "rows_with(pair)",
        "rows_with([*pair, *range(len(layout.names))[max(level - 1, 0) : level + 2]])",
    ),
    edited(
        "zero-is-positive",
        "face_one_way",
        "SPINE-FACING",
        "An image whose sum is 0 counts as positive.",
        examples.facing_one_way,
        "turning < 0 if np.sign(turning).sum() >= 0 else turning > 0",
        "turning < 0 if np.mean(turning < 0) <= 0.5 else turning >= 0",
    ),
    edited(
        "zero-is-negative",
        "face_one_way",
        "SPINE-FACING",
        "An image whose sum is 0 counts as negative.",
        examples.facing_one_way,
        "turning < 0 if np.sign(turning).sum() >= 0 else turning > 0",
        "turning <= 0 if np.mean(turning <= 0) <= 0.5 else turning > 0",
    ),
]
