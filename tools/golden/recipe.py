"""What an area's `recipes()` yields, and the check that a case does not hang on rounding."""

from dataclasses import replace
from typing import Any

import numpy as np

from spinefit import random
from spinefit.arrays import Floats
from spinefit.conformance.cases import Case
from spinefit.conformance.comparison import difference
from spinefit.conformance.registry import OPERATIONS
from spinefit.conformance.wire import encode

DOUBLE_NOISE, SINGLE_NOISE = 1e-12, 2e-7  # relative: thousands of roundings of a double, a few of a single


def case(
    id_: str, tier: str, rules: str, catches: str, inputs: dict[str, Any], only: str = "", **fields: Any
) -> Case:
    """A case whose output is our answer. id_ is "operation/name".

    rules, and `only` (the outputs to compare, if not all), are separated by spaces. `fields` go to Case.
    """
    op, name = id_.split("/")
    operation, plain = OPERATIONS[op], encode(inputs)
    output = encode(fields.pop("output")) if "output" in fields else operation(plain)
    output = {key: output[key] for key in only.split() or output}
    made = Case(op=op, name=name, tier=tier, rules=rules.split(), catches=catches, input=plain, output=output)
    return replace(made, output=shortened(output) if operation.tolerance else output, **fields)


def reals(seed: int, *shape: int, low: float = -1, high: float = 1, decimals: int = 3) -> Floats:
    """Short random numbers that are the same with every numpy."""
    draws = random.uniform(seed, np.arange(np.prod(shape, dtype=int))).reshape(shape)
    return (low + (high - low) * draws).round(decimals)


def wholes(seed: int, *shape: int, low: int = 0, high: int) -> Any:
    """Random whole numbers from low to high, both included."""
    return low + random.integers(seed, np.arange(np.prod(shape, dtype=int)), high - low + 1).reshape(shape)


def shortened(value: Any) -> Any:
    """Plain values with 13 digits, far more than any tolerance needs."""
    return _each_real(value, lambda real: float(f"{real:.13g}"))


def fragility(checked: Case, trials: int) -> str | None:
    """How the case fails when noise is added to the reals of its input; None if it never does."""
    operation, generator = OPERATIONS[checked.op], np.random.default_rng(0)
    sizes = [] if checked.on_boundary else [DOUBLE_NOISE] + [SINGLE_NOISE] * bool(operation.float32)
    for size in sizes * trials:
        noisy = _each_real(
            checked.input, lambda real, size=size: real * (1 + size * generator.uniform(-1, 1))
        )
        if found := difference(operation, checked, operation(noisy), float32=size == SINGLE_NOISE):
            return f"with noise of {size:g}, {found}"
    return None


def _each_real(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_real(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_real(item, change) for item in value]
    return change(value) if isinstance(value, float) else value
