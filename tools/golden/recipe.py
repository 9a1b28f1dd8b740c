"""What an area's `recipes()` yields, and the check that a case does not depend on rounding."""

from dataclasses import replace
from typing import Any

import numpy as np

from spinefit.arrays import Floats
from spinefit.conformance import real_size as generators
from spinefit.conformance.cases import REAL_SIZE, Case
from spinefit.conformance.comparison import difference, make_digest
from spinefit.conformance.operation import Operation, Plain, encode
from spinefit.conformance.real_size import in_full
from spinefit.conformance.registry import OPERATIONS

DOUBLE_NOISE = 1e-12  # relative; thousands of times a double's rounding error
SINGLE_NOISE = 2e-7  # a few times a single's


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
    stored = Case(
        op=op, name=name, tier=tier, rules=rules.split(), catches=catches, input=plain, output=output
    )
    return replace(stored, output=shortened(output) if operation.tolerance else output, **fields)


def real_size(
    id_: str, tier: str, rules: str, catches: str, inputs: dict[str, Any], only: str = "", **fields: Any
) -> Case:
    """The same for inputs that hold `made(...)`. id_ is an operation, or "operation/variant".

    Only the recipe and a digest of our answer are stored.
    """
    op, _, variant = id_.partition("/")
    operation, plain = OPERATIONS[op], encode(inputs)
    if "output" not in fields:
        output = operation(generators.expand(plain))
        fields["output"] = digest_of(operation, {key: output[key] for key in only.split() or output})
    name = f"{REAL_SIZE}-{variant}" if variant else REAL_SIZE
    return Case(op=op, name=name, tier=tier, rules=rules.split(), catches=catches, input=plain, **fields)


def made(generator: str, /, **arguments: Any) -> Plain:
    """Stands for the result of one of spinefit.conformance.real_size."""
    return {"$": generator, **arguments}


def answered(op: str, output: str, /, **inputs: Any) -> Plain:
    """Stands for one output of our answer to an operation."""
    return made("answer", op=op, inputs=inputs, output=output)


def many_wholes(seed: int, *shape: int, low: int = 0, high: int) -> Plain:
    """Stands for `wholes`."""
    return made("wholes", seed=seed, shape=shape, low=low, high=high)


def many_reals(seed: int, *shape: int, low: float = -1, high: float = 1, decimals: int = 3) -> Plain:
    """Stands for `reals`."""
    return made("reals", seed=seed, shape=shape, low=low, high=high, decimals=decimals)


def total(*terms: Any) -> Plain:
    """Stands for a sum."""
    return made("total", terms=terms)


def value_of(recipe: Any) -> Any:
    return generators.expand(encode(recipe))


def digest_of(operation: Operation, output: Plain) -> Plain:
    return {"$": "digest", "of": list(output)} | make_digest(operation.compared(output))


def reals(seed: int, *shape: int, low: float = -1, high: float = 1, decimals: int = 3) -> Floats:
    """Short random numbers that are the same with every numpy."""
    return generators.reals(seed, list(shape), low, high, decimals)


def wholes(seed: int, *shape: int, low: int = 0, high: int) -> Any:
    """Random whole numbers from low to high, both included."""
    return generators.wholes(seed, list(shape), low, high)


def shortened(value: Any) -> Any:
    """Plain values with 13 digits, far more than any tolerance needs."""
    return each_real(value, lambda real: float(f"{real:.13g}"))


def fragility(checked: Case, trials: int) -> str | None:
    """How the case fails when noise is added to the reals of its input; None if it never does."""
    operation, generator = OPERATIONS[checked.op], np.random.default_rng(0)
    checked, single = in_full(checked), operation.float32 and not checked.needs_double
    single_noise = SINGLE_NOISE * (4 if checked.is_real_size else 1)  # long sums gather more error
    sizes = [] if checked.on_boundary else [DOUBLE_NOISE] + [single_noise] * bool(single)
    for size in sizes * trials:
        noisy = each_real(checked.input, lambda real, size=size: real * (1 + size * generator.uniform(-1, 1)))
        if found := difference(operation, checked, operation(noisy), float32=size == single_noise):
            return f"with noise of {size:g}, {found}"
    return None


def each_real(value: Any, change: Any) -> Any:
    """A plain value with every float changed."""
    if isinstance(value, dict):
        return {key: each_real(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_real(item, change) for item in value]
    return change(value) if isinstance(value, float) else value
