import numpy as np

from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.measures import height_loss, morphometry

MUTANTS = [
    edited(
        "equal-weights",
        "height_losses",
        "MORPH-EXPECTED",
        "Far vertebrae weigh as much as adjacent ones.",
        height_loss.expected_sizes,
        "FALL_OFF **",
        "1.0 **",
    ),
    edited(
        "boundary-goes-down",
        "grade_loss",
        "MORPH-GRADE",
        "A loss on a boundary takes the lower grade.",
        morphometry.grade_of,
        "loss >= band",
        "loss > band",
    ),
    with_inputs(
        "labels-ignored",
        "normal_ratios",
        "MORPH-UNFRACTURED",
        "Vertebrae that are labelled as fractured count as normal.",
        lambda given: {"unfractured": np.ones(np.shape(given["unfractured"]), bool)},
    ),
]
