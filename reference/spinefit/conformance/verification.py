"""What one answer amounts to, what an operation's answers suggest, and what a whole run amounts to.

A cause is offered only if it explains every answer.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from spinefit.conformance import SUITE_VERSION
from spinefit.conformance.cases import Case, Mistake
from spinefit.conformance.comparison import SINGLE_ROUNDING, difference, is_output, shown
from spinefit.conformance.operation import Plain
from spinefit.conformance.pipe import Fault
from spinefit.conformance.real_size import with_full_output
from spinefit.conformance.registry import OPERATIONS, needs_double

ERROR_SHOWN = 300  # characters
STATUSES = ("passed", "failed", "unsupported")
MISTAKE_KEYS = ("name", "rule", "description")
NO_FINDING = "(Other faults fail it too.)"
FAULTS = {"died": "died", "hung": "hung", "flooded": "flooded its output", "junk": "printed junk"}
JUNIT_NAME = "spinefit verify"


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
    stored = ((mistake, mistake.answers.get(case.name)) for mistake in known)
    matching = tuple(m for m, wrong in stored if wrong and is_output(operation, case, wrong, output, float32))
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
        is_single = failed[0].rounding == SINGLE_ROUNDING
        if is_single and not float32 and any(verdict.passes_in_float32 for verdict in failed):
            found.append("For a port in single precision, use --float32.")
    if (float32 or found) and all(needs_double(verdict.case) for verdict in failed):
        found.append("The cases that fail need double precision, even with --float32.")
    if all(v.case.is_real_size for v in failed) and any(v.status == "passed" for v in verdicts):
        found += ["It fails only at real size. Seek narrow types, long sums, rare values and fixed limits."]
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
        is_cited, size = sound >= set(case.rules), len(str(case.input))
        return case.is_real_size, not case.working, differences, is_cited, size

    return min(failed, key=rank)


@dataclass(frozen=True)
class Verification:
    verdicts: tuple[Verdict, ...]  # in the operations' order of dependence
    faults: tuple[Fault, ...] = ()
    float32: bool = False
    expected_failures: Mapping[str, Set[str]] = field(default_factory=dict)  # each line's case ids

    @property
    def ok(self) -> bool:
        """Whether some case passed, and nothing went wrong that was not expected to."""
        return not self.unexpected and not self.problems

    @property
    def counts(self) -> dict[str, int]:
        return count(self.verdicts)

    @cached_property
    def by_operation(self) -> dict[str, list[Verdict]]:
        return {op: list(own) for op, own in groupby(self.verdicts, key=lambda verdict: verdict.case.op)}

    def is_expected(self, verdict: Verdict) -> bool:
        """Whether the case did not pass, and is listed as an expected failure."""
        return verdict.status != "passed" and self._is_listed(verdict.case.id)

    def _is_listed(self, case_id: str | None) -> bool:
        return any(case_id in ids for ids in self.expected_failures.values())

    @property
    def unexpected(self) -> list[Verdict]:
        return [v for v in self.verdicts if v.status != "passed" and not self.is_expected(v)]

    @property
    def earliest_failure(self) -> str | None:
        """The operation to mend first, since later ones may fail only through it."""
        return next((verdict.case.op for verdict in self.unexpected if verdict.status == "failed"), None)

    @property
    def telling_failures(self) -> dict[str, Verdict]:
        """For each operation that gives wrong answers, the one to look at first."""
        wrong = [verdict for verdict in self.unexpected if verdict.status == "failed" and verdict.answered]
        groups = groupby(wrong, key=lambda verdict: verdict.case.op)
        return {op: most_telling(list(failed), self.by_operation[op]) for op, failed in groups}

    @property
    def unexpected_passes(self) -> list[str]:
        """The lines of the expected failures whose cases all passed, as far as they were run."""
        listed, run = self.expected_failures, self.verdicts
        return [line for line in listed if {v.status for v in run if v.case.id in listed[line]} == {"passed"}]

    @property
    def problems(self) -> list[str]:
        """What fails the run apart from its cases, in words."""
        faults = [_in_words(fault) for fault in self.faults if not self._is_listed(fault.case)]
        passes = [f"{x} passes now: take it out of the expected failures." for x in self.unexpected_passes]
        is_empty = not self.counts["passed"] and not self.unexpected
        return faults + passes + ["No case passed, and at least one must."] * is_empty

    @property
    def needing_double(self) -> list[Verdict]:
        """In a run with --float32, the cases that need double precision all the same."""
        return [verdict for verdict in self.verdicts if self.float32 and needs_double(verdict.case)]

    def notes_on(self, verdict: Verdict) -> list[tuple[str, str]]:
        """Labelled lines that explain a failed case, and what all the answers to its operation suggest."""
        case, verdicts = verdict.case, self.by_operation[verdict.case.op]
        notes = [("differs", verdict.cause), ("largest", verdict.largest), ("rules", ", ".join(case.rules))]
        if like := nearest_pass(case, verdicts):
            notes += [("but passes", f"{like[0].name}, which differs only in {', '.join(like[1])}.")]
        notes += [("working", case.working), ("made to catch", f"{case.catches} {NO_FINDING}")]
        notes += [("note", " ".join(hints(verdicts, self.float32)))]
        notes += [("your mistake?", f"{each.description} ({each.rule})") for each in known_mistakes(verdicts)]
        return [(label, text) for label, text in notes if text]

    def to_plain(self) -> Plain:
        """What `verify --json` prints."""
        operations = {
            op: {"equation": OPERATIONS[op].equation, **count(own), "notes": hints(own, self.float32)}
            | {"mistakes": [{k: getattr(each, k) for k in MISTAKE_KEYS} for each in known_mistakes(own)]}
            for op, own in self.by_operation.items()
        }
        failures = [
            {"id": v.case.id, "tier": v.case.tier, "rules": v.case.rules, "cause": v.cause}
            | {"largest": v.largest, "catches": v.case.catches, "expected": self.is_expected(v)}
            for v in self.verdicts
            if v.status == "failed"
        ]
        return self.counts | {
            "ok": self.ok,
            "suite": SUITE_VERSION,
            "earliest_failure": self.earliest_failure,
            "telling_failures": [verdict.case.id for verdict in self.telling_failures.values()],
            "expected_failures": sum(map(self.is_expected, self.verdicts)),
            "unexpected_passes": self.unexpected_passes,
            "needing_double": [verdict.case.id for verdict in self.needing_double],
            "faults": [vars(fault) for fault in self.faults],
            "operations": operations,
            "failures": failures,
        }


def count(verdicts: Sequence[Verdict]) -> dict[str, int]:
    return {status: sum(verdict.status == status for verdict in verdicts) for status in STATUSES}


def _in_words(fault: Fault) -> str:
    text = f"The adapter {FAULTS[fault.kind]}{f' at {fault.case}' if fault.case else ''}: {fault.cause}."
    return f"{text}\nIts stderr ended:\n{textwrap.indent(fault.stderr, '  ')}" if fault.stderr else text


def is_our_report(path: Path) -> bool:
    with path.open("rb") as file:
        return f'<testsuites name="{JUNIT_NAME}'.encode() in file.read(200)


def to_junit(verification: Verification) -> bytes:
    """Expected failures are skipped tests. Whatever else fails the run is a failed test."""
    root = ElementTree.Element("testsuites", name=f"{JUNIT_NAME}, suite {SUITE_VERSION}")
    for op, verdicts in verification.by_operation.items():
        suite = ElementTree.SubElement(root, "testsuite", name=op)
        for verdict in verdicts:
            test = ElementTree.SubElement(suite, "testcase", classname=op, name=verdict.case.name)
            if verification.is_expected(verdict):
                ElementTree.SubElement(test, "skipped", message=f"expected to fail: {verdict.cause}")
            elif verdict.status != "passed":
                failure = ElementTree.SubElement(test, "failure", message=verdict.cause)
                failure.text = "\n".join(f"{label}: {text}" for label, text in verification.notes_on(verdict))
    if problems := verification.problems:
        suite = ElementTree.SubElement(root, "testsuite", name="run")
        for number, problem in enumerate(problems, 1):
            test = ElementTree.SubElement(suite, "testcase", classname="run", name=f"problem {number}")
            ElementTree.SubElement(test, "failure", message=problem.splitlines()[0]).text = problem
    for group in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            group.set(attribute, str(len(list(group.iter(tag)))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
