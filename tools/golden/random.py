from collections.abc import Iterator

from spinefit.conformance.cases import Case
from tools.golden.recipe import case

KEY = "16045690984503098046"  # over 2**63


def recipes() -> Iterator[Case]:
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
