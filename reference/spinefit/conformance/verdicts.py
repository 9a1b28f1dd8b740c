"""What one answer amounts to, and what all the answers to an operation suggest.

A cause is offered only if it explains every answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from spinefit.conformance.cases import Case, Mistake
from spinefit.conformance.comparison import SINGLE_ROUNDING, difference, is_output, shown
from spinefit.conformance.real_size import with_full_output
from spinefit.conformance.registry import OPERATIONS
from spinefit.conformance.selection import needs_double

ERROR_SHOWN = 300  # characters


@dataclass(frozen=True)
class Verdict:
    case: Case
    status: Literal["passed", "failed", "unsupported"]
    cause: str = ""  # for a wrong answer, its first difference
    largest: str = ""  # its largest error
    rounding: str = ""  # says so if its errors are the size of rounding
    passes_in_float32: bool = False  # whether a failed answer would pass with --float32
    mistakes: tuple[Mistake, ...] = ()  # the known mistakes that give this very answer
    answered: bool = True


def judge(case: Case, answer: Any, known: Sequence[Mistake] = (), float32: bool = False) -> Verdict:
    """answer: an adapter's whole object. known: the stored mistakes of the case's operation."""
    given = answer if isinstance(answer, dict) else {}
    if given.get("error") is not None:
        return Verdict(case, "failed", f"the adapter reports the error {shown(given['error'], ERROR_SHOWN)}")
    if given.get("unsupported") is True:
        return Verdict(case, "unsupported", "the adapter does not support the operation")
    if "output" not in given:
        return Verdict(case, "failed", 'the answer has no "output", "error" or "unsupported"')
    operation, output, full = OPERATIONS[case.op], given["output"], with_full_output(case)
    if not (found := difference(operation, full, output, float32)):
        return Verdict(case, "passed")
    matching = tuple(
        mistake
        for mistake in known
        if (wrong := mistake.answers.get(case.name)) and is_output(operation, case, wrong, output, float32)
    )
    nearly = bool(found.rounding) and not difference(operation, full, output, float32=True)
    return Verdict(case, "failed", found.first, found.largest, found.rounding, nearly, matching)


def known_mistakes(verdicts: Sequence[Verdict]) -> list[Mistake]:
    """The known mistakes that pass the cases which the adapter passes, and fail the others as it does."""
    candidates = {mistake.name: mistake for verdict in verdicts for mistake in verdict.mistakes}
    return [each for each in candidates.values() if all(_explains(each, verdict) for verdict in verdicts)]


def _explains(mistake: Mistake, verdict: Verdict) -> bool:
    case = verdict.case
    if verdict.status == "unsupported" or not verdict.answered or not mistake.was_tried_on(case):
        return True
    if case.name not in mistake.answers:
        return verdict.status == "passed"
    if mistake.answers[case.name] is None:  # it breaks down, which other languages may show in any way
        return verdict.status == "failed"
    return mistake in verdict.mistakes


def hints(verdicts: Sequence[Verdict], float32: bool) -> list[str]:
    """Sentences on the size of the errors, and on the size and precision of the cases that fail."""
    if not (failed := [verdict for verdict in verdicts if verdict.status == "failed" and verdict.answered]):
        return []
    found = []
    if all(verdict.rounding for verdict in failed):
        found.append(failed[0].rounding)
        if (
            not float32
            and failed[0].rounding == SINGLE_ROUNDING
            and any(verdict.passes_in_float32 for verdict in failed)
        ):
            found.append("For a port in single precision, use --float32.")
    if (float32 or found) and all(needs_double(verdict.case) for verdict in failed):
        found.append("The cases that fail need double precision, even with --float32.")
    if all(v.case.is_real_size for v in failed) and any(v.status == "passed" for v in verdicts):
        found.append(
            "It fails only at real size. Look for narrow types, long sums, rare values and fixed limits."
        )
    return found


def nearest_pass(case: Case, verdicts: Sequence[Verdict]) -> tuple[Case, list[str]] | None:
    """The passed case that shares most of this one's inputs, at least half, and those that differ."""
    passed = (verdict.case for verdict in verdicts if verdict.status == "passed")
    pairs = [(each, [k for k in case.input if case.input[k] != each.input.get(k)]) for each in passed]
    like = (pair for pair in pairs if 2 * len(pair[1]) <= len(case.input))
    return min(like, key=lambda pair: len(pair[1]), default=None)


def most_telling(failed: Sequence[Verdict], verdicts: Sequence[Verdict]) -> Verdict:
    """The failure that narrows the search most. verdicts: all those of its operation.

    Best is a worked case, then one that is like a passed case, then one with a rule that no passed case
    cites, and then a small one.
    """
    sound = {rule for verdict in verdicts if verdict.status == "passed" for rule in verdict.case.rules}

    def rank(verdict: Verdict) -> tuple[float, ...]:
        case, like = verdict.case, nearest_pass(verdict.case, verdicts)
        differences = len(like[1]) if like else math.inf
        return (
            case.is_real_size,
            not case.working,
            differences,
            sound >= set(case.rules),
            len(str(case.input)),
        )

    return min(failed, key=rank)
