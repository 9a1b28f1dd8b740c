"""An operation is one step of a method, as an adapter is asked to perform it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from spinefit.conformance.wire import Plain, call, encode

EXACT, DOUBLE, SINGLE = 0.0, 1e-9, 1e-4  # a number passes within tolerance × max(1, |expected|)

Function = TypeVar("Function", bound=Callable[..., Plain])


@dataclass(frozen=True)
class Operation:
    name: str
    equation: str  # where its paper states it, or "ours"
    function: Callable[..., Plain]  # takes the inputs by name, and returns the outputs by name
    tolerance: float
    float32: float | None  # the tolerance under --float32, where single precision makes sense
    invariants: Callable[[Plain], Plain] | None  # what is compared, where part of the output is free

    def __call__(self, inputs: Plain) -> Plain:
        """Our answer: plain JSON in and out."""
        output: Plain = encode(call(self.function, inputs))
        return output


@dataclass(frozen=True)
class Area:
    """Related operations. Each may depend on those before it."""

    name: str
    method: Literal["rfrv-clm", "otrf"]
    operations: list[Operation] = field(default_factory=list)

    def operation(
        self,
        equation: str,
        tolerance: float = DOUBLE,
        float32: float | None = None,
        invariants: Callable[[Plain], Plain] | None = None,
    ) -> Callable[[Function], Function]:
        """Add the decorated function under its own name."""

        def add(function: Function) -> Function:
            name = function.__name__
            self.operations.append(Operation(name, equation, function, tolerance, float32, invariants))
            return function

        return add
