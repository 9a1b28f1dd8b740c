"""An operation is one step of a method, as an adapter is asked to perform it.

Its inputs and outputs travel as plain JSON, which docs/spec/operations.md lays out.
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from inspect import signature
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints, to_complex
from spinefit.random import Keys

Plain = dict[str, Any]  # a JSON object

_DTYPES: dict[Any, Any] = {Floats: float, Image: float, Ints: np.int64, Bools: bool}
_annotations = cache(get_type_hints)
EXACT, DOUBLE, SINGLE = 0.0, 1e-9, 1e-4  # a number passes within tolerance × max(1, |expected|)

Function = TypeVar("Function", bound=Callable[..., Plain])


def encode(value: Any) -> Any:
    """Arrays become lists, dataclasses objects, x + iy a pair, NaN null, and 64-bit keys strings."""
    if type(value) in (int, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype == np.uint64:
            return value.astype(str).tolist()
        is_plain = value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if is_plain else encode(value.tolist())
    if isinstance(value, list) and set(map(type, value)) <= {int, float} and math.isfinite(sum(value)):
        return list(value)  # the rows of a large input need no walk
    if is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [encode(item) for item in value]
    if isinstance(value, complex):
        return encode([value.real, value.imag])
    return None if isinstance(value, float) and not math.isfinite(value) else value


def decode(value: Any, kind: Any) -> Any:
    """The inverse of `encode`, led by a type annotation."""
    if kind in (int, str, bool):
        return value
    if kind is float:
        return math.nan if value is None else float(value)
    origin, parts = get_origin(kind), get_args(kind)
    if kind in _DTYPES:
        return np.array(value, _DTYPES[kind])
    if kind == Complexes:
        return to_complex(np.array(value, float))
    if kind == Keys:
        return np.array(value, str).astype(np.uint64)
    if origin in (UnionType, Union):
        return None if value is None else decode(value, next(part for part in parts if part is not NoneType))
    if origin in (list, tuple):
        return origin(decode(item, parts[0]) for item in value)
    if origin is dict:
        return {key: decode(item, parts[1]) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: decode(item, _annotations(kind).get(name)) for name, item in value.items()})
    return complex(*value) if kind is complex else value


def to_line(value: Any) -> str:
    """Plain values as strict JSON without spaces."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


@dataclass(frozen=True)
class Operation:
    name: str
    equation: str  # where its paper states it, or "ours"
    function: Callable[..., Any]  # takes the inputs by name, and returns the outputs by name
    inputs: Mapping[str, Any]  # the annotation by which each is decoded
    tolerance: float = DOUBLE
    float32: float | None = None  # the tolerance under --float32, where single precision makes sense
    invariants: Callable[[Plain], Plain] | None = None  # what is compared, where part of the output is free
    rounds_reals: bool = False  # whether reals decide an exact output, which single precision would get wrong

    @property
    def needs_double(self) -> bool:
        """Whether a port in single precision cannot be expected to pass, even with --float32."""
        return self.rounds_reals or (self.float32 is None and EXACT < self.tolerance < SINGLE)

    def compared(self, output: Plain) -> Plain:
        return self.invariants(output) if self.invariants else output

    def __call__(self, inputs: Plain) -> Plain:
        """Our answer, as plain JSON. The inputs are plain JSON too, but may hold arrays."""
        arguments = {name: decode(value, self.inputs[name]) for name, value in inputs.items()}
        return dict(encode(self.function(**arguments)))


@dataclass(frozen=True)
class Area:
    """Related operations. Each may depend on those before it.

    An operation is added with its `tolerance` and `float32`, or else gets DOUBLE and SINGLE.
    """

    name: str
    method: Literal["rfrv-clm", "default", "otrf"]
    operations: list[Operation] = field(default_factory=list)

    def add(
        self, form: str, function: Callable[..., Any], equation: str, *tolerances: Any, **options: Any
    ) -> None:
        """Add a function of the pipeline as it is.

        form: such as "fit_shape(model, points) -> pose, b". It names the operation, and the function's
        arguments and results in their order. Without an arrow, the result's own fields are the outputs.
        The option `types` gives those of any inputs whose annotations do not, such as a method's object.
        """
        (name, *names), outputs = (re.findall(r"\w+", part) for part in form.partition("->")[::2])
        parameters = dict(zip(names, signature(function).parameters.values(), strict=False))
        types = options.pop("types", {})
        inputs = {each: types.get(each, own.annotation) for each, own in parameters.items()}

        def perform(**given: Any) -> Any:
            result = function(**{parameters[each].name: value for each, value in given.items()})
            results = result if len(outputs) > 1 else [result]
            return dict(zip(outputs, results, strict=True)) if outputs else result

        tolerances = tolerances or (DOUBLE, SINGLE)
        self.operations.append(Operation(name, equation, perform, inputs, *tolerances, **options))

    def operation(self, equation: str, *tolerances: Any, **options: Any) -> Callable[[Function], Function]:
        """Add the decorated function under its own name. It returns the outputs by their names."""

        def add(function: Function) -> Function:
            form = f"{function.__name__}({', '.join(signature(function).parameters)})"
            self.add(form, function, equation, *tolerances, **options)
            return function

        return add
