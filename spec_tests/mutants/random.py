import numpy as np

from spec_tests.mutants.mutant import edited, replaced, with_inputs
from spinefit import random

MUTANTS = [
    edited(
        "counter-from-zero",
        "random_draws",
        "RANDOM-DRAW",
        "The step is c, not c + 1, times the constant.",
        random.draw,
        " + np.uint64(1))",
        ")",
    ),
    edited(
        "signed-shift",
        "random_draws",
        "RANDOM-DRAW",
        "The last shift is arithmetic: the numbers are signed.",
        random.draw,
        "z >> np.uint64(31)",
        "(z.view(np.int64) >> 31).view(np.uint64)",
    ),
    with_inputs(
        "key-through-a-double",
        "random_draws",
        "RANDOM-DRAW",
        "The key has passed through a double, which holds only 53 bits.",
        lambda given: {"key": str(int(float(given["key"])))},
    ),
    with_inputs(
        "parts-reversed",
        "derive_key",
        "RANDOM-DERIVE",
        "The parts are taken from last to first.",
        lambda given: {"parts": given["parts"][::-1]},
    ),
    replaced(
        "remainder",
        "random_integers",
        "RANDOM-INTEGER",
        "The draw is taken modulo the bound.",
        lambda key, counters, bound: {
            "integers": (random.draw(key, counters) % np.uint64(bound)).astype(int)
        },
    ),
    edited(
        "signed-order",
        "random_permutation",
        "RANDOM-PERMUTATION",
        "The draws are sorted as signed numbers.",
        random.permutation,
        "np.arange(length))",
        "np.arange(length)).view(np.int64)",
    ),
]
