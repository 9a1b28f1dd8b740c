"""A mutant is an operation with one plausible mistake. Each area's module lists its own in MUTANTS."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from spinefit.conformance.registry import OPERATIONS


@dataclass(frozen=True)
class Mutant:
    name: str
    op: str
    rule: str  # that it breaks
    description: str  # what `verify` tells someone whose answers match
    answer: Callable  # plain input to plain output

    def __call__(self, inputs):
        """The wrong output, or None where the mistake makes the operation fail outright."""
        try:
            with np.errstate(all="ignore"):
                return self.answer(inputs)
        except (ArithmeticError, LookupError, ValueError):
            return None


def edited(name, op, rule, description, function, old, new):
    """The real operation, with the text `old` in one of the package's functions changed to `new`."""

    def answer(inputs):
        with _edit(inspect.unwrap(function), old, new):
            return OPERATIONS[op](inputs)

    return Mutant(name, op, rule, description, answer)


def replaced(name, op, rule, description, function):
    """A function in place of the operation's own. It gets the same decoded inputs, by name."""
    real = OPERATIONS[op]

    def typed(**inputs):
        return function(**inputs)

    typed.__annotations__ = real.function.__annotations__
    return Mutant(name, op, rule, description, replace(real, function=typed))


def with_inputs(name, op, rule, description, change):
    """The real operation on other inputs. `change` takes the plain inputs, and returns those that differ."""
    return Mutant(name, op, rule, description, lambda inputs: OPERATIONS[op](inputs | change(inputs)))


def mutants_of(area):
    return import_module(f"spec_tests.mutants.{area.name}").MUTANTS


@contextmanager
def _edit(function, old, new):
    """Swapping the code object reaches every module that has imported the function."""
    source, original = textwrap.dedent(inspect.getsource(function)), function.__code__
    assert old in source, f"{function.__qualname__} no longer has the text {old!r}: update the mutant"
    module = compile(source.replace(old, new), "<mutant>", "exec")
    function.__code__ = next(c for c in module.co_consts if getattr(c, "co_name", "") == original.co_name)
    try:
        yield
    finally:
        function.__code__ = original
