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
    rounds_reals: bool  # whether an exact output is decided by reals that single precision would get wrong

    @property
    def needs_double(self) -> bool:
        """Whether a port in single precision cannot be expected to pass, even with --float32."""
        return self.rounds_reals or (self.float32 is None and EXACT < self.tolerance < SINGLE)

    def compared(self, output: Plain) -> Plain:
        return self.invariants(output) if self.invariants else output

    def __call__(self, inputs: Plain) -> Plain:
        """Our answer, as plain JSON. The inputs are plain JSON too, but may hold arrays."""
        output: Plain = encode(call(self.function, inputs))
        return output


@dataclass(frozen=True)
class Area:
    """Related operations. Each may depend on those before it."""

    name: str
    method: Literal["rfrv-clm", "default", "otrf"]
    operations: list[Operation] = field(default_factory=list)

    def operation(
        self,
        equation: str,
        tolerance: float = DOUBLE,
        float32: float | None = None,
        invariants: Callable[[Plain], Plain] | None = None,
        rounds_reals: bool = False,
    ) -> Callable[[Function], Function]:
        """Add the decorated function under its own name."""

        def add(function: Function) -> Function:
            added = Operation(
                function.__name__, equation, function, tolerance, float32, invariants, rounds_reals
            )
            self.operations.append(added)
            return function

        return add
