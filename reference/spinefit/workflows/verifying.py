"""Test another implementation against the golden cases, and write the files that help with a port."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spinefit.arguments import checks_arguments
from spinefit.conformance.cases import GOLDEN, Case, read_mistakes
from spinefit.conformance.comparison import tolerance_of
from spinefit.conformance.operation import Plain, to_line
from spinefit.conformance.pipe import Fault, ask
from spinefit.conformance.real_size import request_of, with_full_output
from spinefit.conformance.registry import (
    EVERYTHING,
    OPERATIONS,
    Selection,
    read_expected_failures,
    select_cases,
)
from spinefit.conformance.stubs import adapter_source
from spinefit.conformance.verification import Verdict, Verification, is_our_report, judge, to_junit
from spinefit.errors import InputError
from spinefit.files.outputs.folders import open_folder, reserve_file
from spinefit.files.outputs.writing import write_bytes, write_text

MAX_TIMEOUT_S = 86_400
EXPECTED_FAILURES = "expected_failures.txt"


@checks_arguments
def verify(
    command: Sequence[str | Path] = (),
    *,
    results: Path | str | None = None,
    selection: Selection = EVERYTHING,
    float32: bool = False,
    timeout_s: float = 60.0,
    expected_failures: Path | str | None = None,
    junit: Path | str | None = None,
) -> Verification:
    """Judge another implementation's answers to the golden cases.

    command: starts its adapter, such as ["node", "adapter.mjs"].
    results: in place of a command, a folder with each answer in <operation>/<name>.json.
    selection: which cases to take.
    float32: use the tolerances for single precision, where an operation has one.
    timeout_s: the longest wait for any one answer.
    expected_failures: a file that lists cases which may fail, one pattern a line.
    junit: where to write the verdicts as JUnit XML.

    The result's `ok` says whether the run passed, and its `verdicts` and `faults` say why.
    """
    if bool(command) == (results is not None):
        raise InputError("give either an adapter's command after --, or --results DIR")
    if math.isnan(timeout_s) or not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise InputError(f"the timeout must be over 0 and at most {MAX_TIMEOUT_S} seconds")
    if results is not None and not Path(results).is_dir():
        raise InputError(f"{results}: there is no such folder of results")
    if junit is not None:
        reserve_file(Path(junit), [], "a report of verify", is_our_report)
    cases, verdicts = select_cases(selection), dict[str, Verdict]()
    listed = {} if expected_failures is None else read_expected_failures(Path(expected_failures), selection)
    known = cache(lambda op: read_mistakes(op, selection.folder or GOLDEN))

    def receive(case: Case, answer: Any) -> None:
        verdicts[case.id] = judge(case, answer, known(case.op), float32)

    faults = []
    if results is None:
        faults = ask(list(map(str, command)), cases, timeout_s, receive)
    else:
        for case in cases:
            answer, problem = _read_answer(Path(results, f"{case.id}.json"))
            if problem:
                verdicts[case.id] = Verdict(case, "failed", problem)
            else:
                receive(case, answer)
    in_order = tuple(verdicts.get(case.id) or _unanswered(case, faults) for case in cases)
    verification = Verification(in_order, tuple(faults), bool(float32), listed)
    if junit is not None:
        write_bytes(Path(junit), to_junit(verification))
    return verification


def _read_answer(file: Path) -> tuple[Any, str]:
    """The answer in a file, or why there is none."""
    try:
        return json.loads(file.read_bytes()), ""
    except OSError as error:
        return None, f"{file}: {error.strerror}"
    except (ValueError, RecursionError) as error:
        return None, f"{file}: not JSON ({error})"


def _unanswered(case: Case, faults: Sequence[Fault]) -> Verdict:
    cause = next((f"no answer: {f.cause}" for f in faults if f.case == case.id), None)
    return Verdict(case, "failed", cause or "not reached: the adapter had stopped", answered=False)


def export_cases(out: Path, selection: Selection = EVERYTHING) -> tuple[int, list[Path]]:
    """Write out/<operation>/<name>.input.json and <name>.expected.json.

    Returns the number of cases, and the files that were left as they are because someone has changed them.
    """
    cases = select_cases(selection)
    with open_folder(out) as folder:
        for case in cases:
            for part, content in (("input", request_of(case)), ("expected", _expected(case))):
                folder.reserve([name := f"{case.id}.{part}.json"], keep_edited=True)
                write_text(folder.staging / name, to_line(content) + "\n")
    return len(cases), folder.kept


def _expected(case: Case) -> Plain:
    """The right answer as an adapter prints it, and how near to it another must be."""
    answer, operation = {"id": case.id, "output": with_full_output(case).output}, OPERATIONS[case.op]
    if case.max_mean_error is not None:
        return {**answer, "max_mean_error": case.max_mean_error}
    return answer | {"tolerance": operation.tolerance, "float32": tolerance_of(operation, case, float32=True)}


def write_stub(language: str, out: Path, selection: Selection = EVERYTHING) -> Path:
    """Write an adapter of stubs, and a file that lists them as expected failures. Returns the adapter."""
    cases = select_cases(selection)
    name, source = adapter_source(language, cases)
    lines = ["# For spinefit verify --expected-failures. Delete an operation's line once it passes."]
    lines += dict.fromkeys(case.op for case in cases)
    with open_folder(out) as folder:
        folder.reserve([name, EXPECTED_FAILURES])
        write_text(folder.staging / name, source)
        write_text(folder.staging / EXPECTED_FAILURES, "\n".join(lines) + "\n")
    return out / name
