"""Whether an answer is the expected one and, if not, where it first differs."""

import json
import math
from typing import Any

import numpy as np

from spinefit.conformance.cases import Case
from spinefit.conformance.operation import Operation

SHOWN = 60  # characters of a value


def difference(operation: Operation, case: Case, answer: Any, float32: bool = False) -> str | None:
    """None if the answer passes. Outputs that the case does not hold are not compared."""
    if not isinstance(answer, dict):
        return f"output: expected an object, got {shown(answer)}"
    expected, tolerance = case.output, (float32 and operation.float32) or operation.tolerance
    answer = {name: answer[name] for name in expected if name in answer}
    if operation.invariants is None and case.max_mean_error is None:
        return first_difference(expected, answer, tolerance)
    # What follows computes with the answer, so it must first have the right form.
    if malformed := first_difference(expected, answer, math.inf):
        return malformed
    with np.errstate(all="ignore"):
        if case.max_mean_error is not None:
            misses = np.array(answer["points"], float) - np.array(expected["points"], float)
            error = np.nanmean(np.linalg.norm(misses, axis=-1))
            message = f"output.points: the mean error is {error:.3g} pixels, over {case.max_mean_error}"
            return None if error <= case.max_mean_error else message
        assert operation.invariants
        return first_difference(operation.invariants(expected), operation.invariants(answer), tolerance)


def first_difference(expected: Any, got: Any, tolerance: float, where: str = "output") -> str | None:
    """Compare plain JSON values. Only numbers have any tolerance."""
    if isinstance(expected, dict) and isinstance(got, dict):
        for key, item in expected.items():
            if key not in got:
                return f"{where}.{key} is missing"
            if found := first_difference(item, got[key], tolerance, f"{where}.{key}"):
                return found
        return next((f"{where} should not have {shown(key)}" for key in got if key not in expected), None)
    if isinstance(expected, list) and isinstance(got, list):
        if len(expected) != len(got):
            return f"{where}: expected a list of {len(expected)}, got one of {len(got)}"
        for index, (item, other) in enumerate(zip(expected, got, strict=True)):
            if type(item) is type(other) is int and item == other:  # most of a large answer
                continue
            if found := first_difference(item, other, tolerance, f"{where}[{index}]"):
                return found
        return None
    if _is_number(expected) and _is_number(got):
        agrees = abs(got - expected) <= tolerance * max(1, abs(expected))
    else:
        agrees = type(expected) is type(got) and expected == got
    return None if agrees else f"{where}: expected {shown(expected)}, got {shown(got)}"


def shown(value: Any, length: int = SHOWN) -> str:
    """A value from an adapter, short and without control characters."""
    text = json.dumps(value)
    return text if len(text) <= length else text[:length] + "..."


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300  # not true, NaN or infinity
