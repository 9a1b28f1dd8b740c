"""Test another implementation against the golden cases."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spinefit.arguments import checks_arguments
from spinefit.conformance import junit as junit_xml
from spinefit.conformance.cases import GOLDEN, Case, read_mistakes
from spinefit.conformance.expected_failures import read_expected_failures
from spinefit.conformance.pipe import Fault, ask
from spinefit.conformance.selection import EVERYTHING, Selection, select_cases
from spinefit.conformance.verdicts import Verdict, judge
from spinefit.conformance.verification import Verification
from spinefit.errors import InputError
from spinefit.files.outputs.folders import reserve_file
from spinefit.files.outputs.writing import write_bytes

MAX_TIMEOUT_S = 86_400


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
        reserve_file(Path(junit), [], "a report of verify", junit_xml.is_our_report)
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
        write_bytes(Path(junit), junit_xml.to_junit(verification))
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
