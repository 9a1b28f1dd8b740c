"""What an answer amounts to, and what all the answers do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from spinefit.conformance.cases import Case, Mistake
from spinefit.conformance.comparison import difference, shown
from spinefit.conformance.pipe import Fault
from spinefit.conformance.registry import OPERATIONS
from spinefit.conformance.wire import Plain

STATUSES = ("passed", "failed", "unsupported")
ERROR_SHOWN = 300  # characters


@dataclass(frozen=True)
class Verdict:
    case: Case
    status: Literal["passed", "failed", "unsupported"]
    cause: str = ""
    mistakes: tuple[Mistake, ...] = ()  # known mistakes that give this very answer
    answered: bool = True


def judge(case: Case, answer: Any, known: Sequence[Mistake] = (), float32: bool = False) -> Verdict:
    """answer: an adapter's whole object. known: the stored mistakes of the case's operation."""
    given = answer if isinstance(answer, dict) else {}
    if given.get("error") is not None:
        return Verdict(case, "failed", f"the adapter reports the error {shown(given['error'], ERROR_SHOWN)}")
    if given.get("unsupported") is True:
        return Verdict(case, "unsupported")
    if "output" not in given:
        return Verdict(case, "failed", 'the answer has no "output", "error" or "unsupported"')
    operation, output = OPERATIONS[case.op], given["output"]
    if not (cause := difference(operation, case, output, float32)):
        return Verdict(case, "passed")
    matching = tuple(
        mistake
        for mistake in known
        if case.name in mistake.answers
        and not difference(operation, replace(case, output=mistake.answers[case.name]), output, float32)
    )
    return Verdict(case, "failed", cause, matching)


def likeliest_mistakes(verdicts: Sequence[Verdict]) -> list[Mistake]:
    """Of one operation's verdicts: the mistakes that explain the most failures.

    A mistake is ruled out if the adapter passes a case that it would spoil.
    """
    passed = {verdict.case.name for verdict in verdicts if verdict.status == "passed"}
    possible = [m for verdict in verdicts for m in verdict.mistakes if not passed & m.answers.keys()]
    counts = Counter(mistake.name for mistake in possible)
    return list({m.name: m for m in possible if counts[m.name] == max(counts.values())}.values())


@dataclass(frozen=True)
class Verification:
    verdicts: tuple[Verdict, ...]  # in the operations' order of dependence
    faults: tuple[Fault, ...] = ()

    @property
    def counts(self) -> dict[str, int]:
        return count(self.verdicts)

    @property
    def ok(self) -> bool:
        return not self.faults and 0 < self.counts["passed"] == len(self.verdicts)

    @property
    def by_operation(self) -> dict[str, list[Verdict]]:
        groups: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            groups.setdefault(verdict.case.op, []).append(verdict)
        return groups

    @property
    def earliest_failure(self) -> str | None:
        """The operation to mend first, since later ones may fail only through it."""
        return next((verdict.case.op for verdict in self.verdicts if verdict.status == "failed"), None)

    def to_plain(self) -> Plain:
        """What `verify --json` prints."""
        operations = {
            op: {"equation": OPERATIONS[op].equation, **count(verdicts)}
            | {"mistakes": [_named(mistake) for mistake in likeliest_mistakes(verdicts)]}
            for op, verdicts in self.by_operation.items()
        }
        failures = [
            {"id": v.case.id, "tier": v.case.tier, "rules": v.case.rules, "cause": v.cause}
            | {"catches": v.case.catches}
            for v in self.verdicts
            if v.status == "failed"
        ]
        return self.counts | {
            "ok": self.ok,
            "earliest_failure": self.earliest_failure,
            "faults": [vars(fault) for fault in self.faults],
            "operations": operations,
            "failures": failures,
        }


def count(verdicts: Sequence[Verdict]) -> dict[str, int]:
    return {status: sum(verdict.status == status for verdict in verdicts) for status in STATUSES}


def _named(mistake: Mistake) -> Plain:
    return {"name": mistake.name, "rule": mistake.rule, "description": mistake.description}
