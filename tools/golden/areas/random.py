"""The generator."""

from collections.abc import Iterator

import numpy as np

from spinefit import random
from spinefit.conformance.cases import Case
from tools.golden.mutant import mutant
from tools.golden.recipe import case, many_wholes, real_size
from tools.golden.sample_real_size import wrapped

KEY = "16045690984503098046"  # over 2**63


def recipes() -> Iterator[Case]:
    yield from _at_real_size()
    stream = {"key": KEY, "counters": [*range(12), 2**31, 2**40 + 1]}
    yield case(
        "random_draws/large-key",
        "pipeline",
        "RANDOM-DRAW",
        "Signed shifts, or a key or counter that passes through a double.",
        {"key": KEY, "counters": ["0", "1", str(2**53 + 1), str(2**63), str(2**64 - 1)]},
    )
    yield case(
        "derive_key/a-tree",
        "pipeline",
        "RANDOM-DERIVE RANDOM-KEYS",
        "A part of 0 that is skipped.",
        {"key": "0", "parts": ["5", "3", "1", "0", "14"]},
    )
    yield case(
        "random_uniform/stream",
        "pipeline",
        "RANDOM-UNIFORM RANDOM-SYMMETRIC",
        "A counter held in 32 bits.",
        stream,
    )
    for bound in (1, 7, 2**32 - 1):
        yield case(
            f"random_integers/below-{bound}",
            "pipeline",
            "RANDOM-INTEGER",
            "A product that overflows, or one with the whole 64-bit draw.",
            stream | {"bound": bound},
        )
    yield case("random_normal/stream", "pipeline", "RANDOM-NORMAL", "Counters that are not doubled.", stream)
    yield case(
        "random_permutation/forty",
        "pipeline",
        "RANDOM-PERMUTATION",
        "A Fisher-Yates shuffle.",
        {"key": KEY, "length": 40},
    )


def _at_real_size() -> Iterator[Case]:
    yield real_size(
        "random_permutation",
        "pipeline",
        "RANDOM-PERMUTATION",
        "Indices of 16 bits, or a sort by only some bits of the draws.",
        {"key": KEY, "length": 70_000},
    )
    yield real_size(
        "random_integers",
        "pipeline",
        "RANDOM-INTEGER",
        "A product that is rounded in floating point.",
        {"key": KEY, "counters": many_wholes(1, 20_000, high=2**31), "bound": 60_000},
    )


@mutant("random_draws", "RANDOM-DRAW", "The step is c, not c + 1, times the constant.")
def counter_from_zero(ours, counters):
    return ours(counters=counters - np.uint64(1))


@mutant("random_draws", "RANDOM-DRAW", "The last shift is arithmetic: the numbers are signed.")
def signed_shift(key, counters):
    draws = random.draw(key, counters)
    # An arithmetic shift by 31 sets the top 31 bits of a negative number.
    return {"draws": np.where(draws >= 2**63, draws ^ np.uint64(2**64 - 2**33), draws)}


@mutant("random_draws", "RANDOM-DRAW", "The key has passed through a double, which holds only 53 bits.")
def key_through_a_double(ours, key):
    return ours(key=str(int(float(key))))


@mutant("derive_key", "RANDOM-DERIVE", "The parts are taken from last to first.")
def parts_reversed(ours, parts):
    return ours(parts=parts[::-1])


@mutant("random_integers", "RANDOM-INTEGER", "The draw is taken modulo the bound.")
def remainder(key, counters, bound):
    return {"integers": (random.draw(key, counters) % np.uint64(bound)).astype(int)}


@mutant("random_permutation", "RANDOM-PERMUTATION", "The draws are sorted as signed numbers.")
def signed_order(key, length):
    return {"permutation": np.argsort(random.draw(key, np.arange(length)).view(np.int64), kind="stable")}


@mutant(
    "random_permutation",
    "RANDOM-PERMUTATION",
    "The draws are sorted as float32, in which some are equal.",
    real_size=True,
)
def order_in_float32(key, length):
    return {"permutation": np.argsort(random.draw(key, np.arange(length)).astype(np.float32), kind="stable")}


@mutant("random_permutation", "RANDOM-PERMUTATION", "Indices are held in 16 bits.", real_size=True)
def indices_in_16_bits(ours):
    return {"permutation": wrapped(ours()["permutation"], 16, signed=False)}
