"""What `verify` says about wrong answers must never mislead."""

import numpy as np
import pytest

from spec_tests.conformance.adapters import OURS, REAL_SIZE, run
from spinefit.conformance.cases import read_cases, read_mistakes
from spinefit.conformance.real_size import full_input
from spinefit.conformance.registry import OPERATIONS, Selection, needs_double, select_cases
from spinefit.conformance.verification import Verification, hints, judge, known_mistakes
from tools.golden.recipe import each_real


def verdicts_of(op, port, float32=False):
    """port: takes a case and our answer to it, and returns another answer."""
    answers = ((case, port(case, OPERATIONS[op](full_input(case)))) for case in read_cases(op))
    return [judge(case, {"output": output}, read_mistakes(op), float32) for case, output in answers]


def single(value):
    return each_real(value, lambda real: float(np.float32(real)))


@pytest.mark.parametrize("op", ["limit_to_ellipsoid", "fit_model"])
def test_a_mistake_is_named_only_if_it_explains_every_answer(op):
    mistake = next(each for each in read_mistakes(op) if len(each.answers) > 1)
    first, second, *_ = mistake.answers

    def named(changes):
        verdicts = verdicts_of(op, lambda case, right: changes(right).get(case.name) or right)
        return [each.name for each in known_mistakes(verdicts)]

    assert named(lambda right: mistake.answers) == [mistake.name]
    assert named(lambda right: {first: mistake.answers[first]}) == []
    assert named(lambda right: mistake.answers | {second: each_real(right, lambda real: real + 0.01)}) == []


def test_the_report_shows_the_case_that_is_most_like_one_that_passes():
    def port(case, right):
        """Wrong for severe fractures, and in the case that comes first by name."""
        is_wrong = case.input.get("severe_fractures") or case.name == "adjacent"
        return each_real(right, lambda real: real + bool(is_wrong))

    verification = Verification(tuple(verdicts_of("weigh_fractures", port)))
    (shown,) = verification.telling_failures.values()
    notes = dict(verification.notes_on(shown))
    assert notes["but passes"] == "deep-hollow-not-weighed, which differs only in severe_fractures."
    assert notes["made to catch"] == f"{shown.case.catches} (Other faults fail it too.)"


def test_the_largest_error_stands_beside_the_first():
    (case,) = (case for case in read_cases("limit_to_box") if case.name == "six-modes")
    b = np.add(case.output["b"], [0, 0.01, 0, 0, -2.5, 0]).tolist()
    verdict = judge(case, {"output": {"b": b}})
    assert verdict.cause.startswith("output.b[1]: expected")
    assert (verdict.largest, verdict.rounding) == ("output.b[4] is off by 2.5; 2 of 6 numbers are wrong", "")


def nudged(case, right):
    levels = np.array(right["levels"])
    levels.flat[::50] += case.is_real_size
    return {"levels": levels.tolist()}


@pytest.mark.parametrize(
    ("op", "port", "expected"),
    [
        ("apply_pose", lambda _, right: single(right), ["single precision.", "use --float32."]),
        ("body_silhouette", lambda _, right: single(right), ["single precision.", "even with --float32."]),
        (
            "align_shape",
            lambda _, right: each_real(right, lambda real: float(f"{real:g}")),
            ["Print all 17."],
        ),
        ("even_contrast", nudged, ["rounded the other way.", "even with --float32.", "fixed limits."]),
        ("apply_pose", lambda _, right: each_real(right, lambda real: real + 0.5), []),
        ("bootstrap", lambda _, right: {"rows": [row + 1 for row in right["rows"]]}, []),
    ],
)
def test_errors_the_size_of_rounding_are_called_so(op, port, expected):
    found = hints(verdicts_of(op, port), float32=False)
    assert len(found) == len(expected) and all(map(str.endswith, found, expected)), found


def test_single_precision_fails_only_the_cases_that_say_so():
    def passes(case):
        output = single(OPERATIONS[case.op](single(case.input)))
        return judge(case, {"output": output}, float32=True).status == "passed"

    cases = select_cases(Selection(skip=[REAL_SIZE], skip_double=True))
    assert [case.id for case in cases if not passes(case)] == []
    assert not any(map(needs_double, cases))


def test_a_run_in_single_precision_marks_what_needs_double():
    printed = run("--float32", "--only", "mahalanobis,krige", "--skip", REAL_SIZE, "--", *OURS).stdout
    assert "krige *" in printed and "mahalanobis *" not in printed
    assert f"even with --float32: {len(read_cases('krige')) - 1} cases" in printed
