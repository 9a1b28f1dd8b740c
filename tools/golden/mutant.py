"""A mutant is an operation with one plausible mistake. Some golden case must catch each one.

Mutants are built on what does not change when the package is tuned: the operations' names, inputs and
outputs, and the functions in the tables of equations of docs/architecture.md.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinefit.arrays import Complexes, Floats
from spinefit.conformance.cases import Mistake
from spinefit.conformance.operation import Plain, decode, encode
from spinefit.conformance.registry import OPERATIONS


@dataclass(frozen=True)
class Mutant:
    name: str
    op: str
    rule: str  # the rule of the specification that it breaks
    description: str  # what `verify` tells someone who gives its answers
    function: Callable[..., dict[str, Any]]
    real_size: bool  # whether it is tried on the real-size cases too

    @property
    def mistake(self) -> Mistake:
        """As `verify` knows it, but without its answers."""
        return Mistake(self.name, self.rule, self.description, {}, self.real_size)

    def __call__(self, inputs: Plain) -> Plain | None:
        """The wrong output, or None if the mistake makes the operation fail outright."""
        # A mutant gets points as they travel, however the package holds them.
        types = {
            name: Floats if own == Complexes else own for name, own in OPERATIONS[self.op].inputs.items()
        }
        wanted = inspect.getfullargspec(self.function)
        names = [name for name in inputs if wanted.varkw or name in wanted.args]
        arguments = {name: decode(inputs[name], types[name]) for name in names}
        if "ours" in wanted.args:
            arguments["ours"] = lambda **changes: run(self.op, **inputs | changes)
        try:
            with np.errstate(all="ignore"):
                return encode(self.function(**arguments))
        except (ArithmeticError, LookupError, ValueError):
            return None


def mutant(
    op: str, rule: str, description: str, name: str = "", real_size: bool = False
) -> Callable[[Callable], Mutant]:
    """Make the decorated function a mutant of `op`, named after the function unless `name` is given.

    The function names the inputs that it needs, or takes `**inputs`, and returns all the outputs. If it names
    `ours`, it also gets the right operation: `ours(limit=1)` is our answer with that one input changed.
    """
    return lambda f: Mutant(name or f.__name__.replace("_", "-"), op, rule, description, f, real_size)


def run(op: str, /, **inputs: Any) -> dict[str, Any]:
    """Our answer to any operation, with lists of numbers as arrays."""
    return _with_arrays(OPERATIONS[op](encode(inputs)))


def result_of(op: str, /, **inputs: Any) -> Any:
    """The same for an operation with a single output: that output."""
    (output,) = run(op, **inputs).values()
    return output


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_arrays(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    try:
        array = np.array(value)
        return array.astype(float) if array.dtype == object else array  # null becomes NaN
    except (TypeError, ValueError):  # objects, or rows of different lengths
        return [_with_arrays(item) for item in value]
