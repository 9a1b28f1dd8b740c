"""Whether an answer is the expected one, or fits its digest, and if not, where and by how much it differs."""

import json
import math
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinefit import random
from spinefit.arrays import Floats
from spinefit.conformance.cases import Case, is_digest
from spinefit.conformance.operation import SINGLE, Operation, Plain

SHOWN = 60  # characters of a value
FEW_DIGITS = 6  # what C's printf and C++'s streams print by default
LARGE_WHOLE = 1000  # among whole numbers this large, such as grey values, an error of 1 is rounding
WRONG_FORM = (ArithmeticError, LookupError, RecursionError, TypeError, ValueError)  # such an answer raises
SINGLE_ROUNDING = "Every error is the size of rounding in single precision."
PARTS = 4
DEVIATIONS = 4  # errors of random sign add up to less than this many times their root sum of squares


@dataclass(frozen=True)
class Difference:
    first: str
    largest: str = ""  # empty if the answer has the wrong form
    rounding: str = ""  # says so if every error is the size of rounding

    def __str__(self) -> str:
        return self.first


def difference(operation: Operation, case: Case, answer: Any, float32: bool = False) -> Difference | None:
    """None if the answer passes. Outputs that the case does not hold are not compared.

    A real-size case must have been expanded.
    """
    if not isinstance(answer, dict):
        return Difference(f"output: expected an object, got {shown(answer)}")
    expected, answer = case.output, {name: answer[name] for name in case.output if name in answer}
    # Invariants and mean errors compute with the answer, so it must first have the right form.
    computes = operation.invariants or case.max_mean_error is not None
    if computes and (malformed := first_difference(expected, answer, math.inf)):
        return Difference(malformed)
    with np.errstate(all="ignore"):
        if case.max_mean_error is not None:
            return _mean_error(expected["points"], answer["points"], case.max_mean_error)
        tolerance = tolerance_of(operation, case, float32)
        return _compare(operation.compared(expected), operation.compared(answer), tolerance)


def is_output(operation: Operation, case: Case, stored: Plain, answer: Any, float32: bool = False) -> bool:
    """Whether an answer to the case is this stored output, right or wrong, which may be a digest."""
    if not is_digest(stored):
        return not difference(operation, case.with_output(stored), answer, float32)
    with suppress(*WRONG_FORM), np.errstate(all="ignore"):
        compared = operation.compared({name: answer[name] for name in case.output_names})
        return fits_digest(stored, compared, tolerance_of(operation, case, float32))
    return False


def tolerance_of(operation: Operation, case: Case, float32: bool) -> float:
    return (float32 and not case.needs_double and operation.float32) or operation.tolerance


def _mean_error(truth: Any, points: Any, limit: float) -> Difference | None:
    errors = np.linalg.norm(np.array(points, float) - np.array(truth, float), axis=-1)
    if (mean := np.nanmean(errors)) <= limit:
        return None
    worst = "".join(f"[{index}]" for index in np.unravel_index(np.nanargmax(errors), errors.shape))
    return Difference(
        f"output.points: the mean error is {mean:.3g} pixels, over {limit}",
        f"output.points{worst} is {np.nanmax(errors):.3g} pixels from the truth",
    )


def _compare(expected: Plain, answer: Plain, tolerance: float) -> Difference | None:
    """All the numbers are compared at once. The slow walk only finds the first difference."""
    form, right = flatten(expected)
    largest = rounding = ""
    with suppress(OverflowError, RecursionError):
        answer_form, got = flatten(answer)
        if answer_form == form and np.isfinite(got).all():
            errors = np.abs(got - right)
            if not (wrong := errors > tolerance * np.abs(right).clip(1)).any():
                return None
            worst = int((errors * wrong).argmax())
            largest = f"output{path_of(form, worst)} is off by {errors[worst]:.3g}"
            if len(wrong) > 1:
                largest += f"; {wrong.sum():,} of {len(wrong):,} numbers are wrong"
            rounding = _as_rounding(right[wrong], got[wrong], np.abs(right).max())
    first = first_difference(expected, answer, tolerance)
    return Difference(first, largest, rounding) if first else None


def _as_rounding(right: Floats, got: Floats, greatest: float) -> str:
    """What kind of rounding could give all these wrong numbers, if any."""
    errors, are_whole = np.abs(got - right), (right % 1 == 0).all() and (got % 1 == 0).all()
    if are_whole and greatest >= LARGE_WHOLE and errors.max() == 1:
        return "Every wrong number is off by one, as when a value is rounded the other way."
    if (errors > SINGLE * np.abs(right).clip(0 if are_whole else 1)).any():
        return ""
    if all(float(f"{a:.{FEW_DIGITS}g}") == b for a, b in zip(right[:1000], got, strict=False)):
        return f"The numbers are right to {FEW_DIGITS} digits and have no more. Print all 17."
    return SINGLE_ROUNDING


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


def flatten(value: Any) -> tuple[Any, Floats]:
    """A plain value's form, which is all of it but the numbers, and its numbers in order."""
    numbers: list[float] = []

    def form_of(item: Any) -> Any:
        if type(item) in (int, float):
            numbers.append(item)
            return None
        if isinstance(item, dict):
            return {key: form_of(item[key]) for key in sorted(item)}
        if not isinstance(item, list):
            return json.dumps(item)
        if set(map(type, item)) <= {int, float}:
            numbers.extend(item)
            return len(item)
        return [form_of(each) for each in item]

    return form_of(value), np.array(numbers, float)


def path_of(form: Any, index: int) -> str:
    """Where the number with this index lies in a value of this form, such as `.maps[3][0]`."""
    if not isinstance(form, dict | list):
        return "" if form is None else f"[{index}]"
    for key, part in form.items() if isinstance(form, dict) else enumerate(form):
        if index < (count := _count(part)):
            return (f".{key}" if isinstance(form, dict) else f"[{key}]") + path_of(part, index)
        index -= count
    raise IndexError(index)


def _count(form: Any) -> int:
    if isinstance(form, dict | list):
        return sum(map(_count, form.values() if isinstance(form, dict) else form))
    return 1 if form is None else 0 if isinstance(form, str) else int(form)


def make_digest(output: Plain) -> Plain:
    """A checksum of the form, and a randomly weighted sum of each part of the numbers."""
    form, numbers = flatten(output)
    return {"$": "digest", "form": _checksum(form), "sums": _weighted_sums(numbers)}


def fits_digest(digest: Plain, output: Plain, tolerance: float) -> bool:
    """Whether the output is, within the tolerance, the one that the digest was made of."""
    form, numbers = flatten(output)
    if _checksum(form) != digest["form"] or not (np.abs(numbers) < 1e100).all():
        return False
    sizes = [np.linalg.norm(part) for part in np.array_split(np.abs(numbers).clip(1), PARTS)]
    misses = np.abs(np.subtract(_weighted_sums(numbers), digest["sums"]))
    return bool((misses <= DEVIATIONS * tolerance * np.array(sizes)).all())


def _checksum(form: Any) -> str:
    return f"{zlib.crc32(json.dumps(form).encode()):08x}"


def _weighted_sums(numbers: Floats) -> list[float]:
    """fsum rounds once, so equal numbers give equal sums on every machine."""
    weighted = numbers * random.symmetric(0, np.arange(len(numbers)))
    return [math.fsum(part.tolist()) for part in np.array_split(weighted, PARTS)]
