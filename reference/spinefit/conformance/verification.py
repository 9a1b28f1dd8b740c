"""What all the answers of a run amount to: in words, as JSON, and as the JUnit XML that CI services show."""

import textwrap
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from spinefit.conformance import SUITE_VERSION
from spinefit.conformance.operation import Plain
from spinefit.conformance.pipe import Fault
from spinefit.conformance.registry import OPERATIONS
from spinefit.conformance.selection import needs_double
from spinefit.conformance.verdicts import Verdict, hints, known_mistakes, most_telling, nearest_pass

STATUSES = ("passed", "failed", "unsupported")
MISTAKE_KEYS = ("name", "rule", "description")
NO_FINDING = "(Other faults fail it too.)"
FAULTS = {"died": "died", "hung": "hung", "flooded": "flooded its output", "junk": "printed junk"}
JUNIT_NAME = "spinefit verify"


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
        groups: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            groups.setdefault(verdict.case.op, []).append(verdict)
        return groups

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
        return [
            line
            for line, ids in self.expected_failures.items()
            if {verdict.status for verdict in self.verdicts if verdict.case.id in ids} == {"passed"}
        ]

    @property
    def problems(self) -> list[str]:
        """What fails the run apart from its cases, in words."""
        faults = [_in_words(fault) for fault in self.faults if not self._is_listed(fault.case)]
        passes = [
            f"{line} passes now: take it out of the expected failures." for line in self.unexpected_passes
        ]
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
