"""`verify` as its users meet it: right adapters, wrong ones, and ones that misbehave."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spec_tests.conformance.adapters import FIRST, OURS, REAL_SIZE, ROOT, run, scripted
from spinefit.cli.main import app
from spinefit.conformance import pipe
from spinefit.conformance.cases import read_cases
from spinefit.conformance.registry import Selection, select_cases, serve
from spinefit.conformance.verification import judge
from spinefit.errors import InputError
from spinefit.workflows.verifying import verify


def test_our_adapter_passes_every_case():
    result = run("--json", "--", *OURS)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["failed"], report["unsupported"]) == (0, 0, 0)
    assert report["passed"] == len(select_cases(Selection()))


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_javascript_adapter_passes_rfrv_clm():
    command = ["node", str(ROOT / "tools/adapters/javascript/adapter.mjs")]
    verification = verify(command, selection=Selection(areas=["rfrv-clm"]), timeout_s=120)
    assert verification.to_plain()["failures"] == []
    assert verification.ok and verification.counts["passed"] >= 250


def test_our_adapter_outlives_bad_requests():
    lines = [b"junk", b"", b"[]", b'{"id": 1, "op": "nothing"}', b'{"id": 2, "op": "bilinear", "input": {}}']
    answers = [json.loads(line) for line in serve(lines)]
    assert [(answer["id"], *answer.keys() - {"id"}) for answer in answers] == [
        (None, "error"),
        (None, "error"),
        (1, "unsupported"),
        (2, "error"),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "for r in reversed(list(requests)): right(r)",
        "for r in requests: print(); right(r); sys.stderr.write('log ' * 100_000)",
        "for r in requests: right(r)\ntime.sleep(600)",
    ],
    ids=["out of order", "blank lines and a long log", "lingers"],
)
def test_harmless_habits_pass(body):
    assert scripted(body).ok


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ("", "died", "status 0"),
        ("sys.exit(3)", "died", "status 3"),
        ("time.sleep(600)", "hung", "no answer"),
        ("while True: print()", "hung", "no answer"),
        ("while True: print('y')", "junk", '"y"'),
        ("while True: sys.stdout.write('x' * 65536)", "flooded", "line of over"),
        ("sys.stdout.buffer.write(b'\\xff\\x1b[2J\\n')", "junk", "\\u001b"),
        ("print('[' * 100_000)", "junk", "not a JSON object"),
        ('print(\'{"id": [], "output": {}}\')', "junk", "the id []"),
    ],
)
def test_an_adapter_that_never_answers_fails_every_case(body, kind, cause, monkeypatch):
    monkeypatch.setattr(pipe, "MAX_LINE_BYTES", 2**20)
    verification = scripted(body, timeout_s=0.3 if kind == "hung" else 60)
    (fault,) = verification.faults
    assert (fault.kind, fault.case, cause in fault.cause) == (kind, FIRST, True)
    assert verification.counts["failed"] == len(verification.verdicts)


@pytest.mark.parametrize("ending", ["sys.exit(1)", "right(r)"])
def test_misbehaving_after_the_last_answer_fails_the_run(ending, monkeypatch):
    monkeypatch.setattr(pipe, "GRACE_S", 60)
    verification = scripted(f"for r in requests: right(r)\n{ending}")
    assert not verification.ok and "after its last answer" in verification.faults[0].cause


def test_a_case_cannot_be_answered_twice():
    verification = scripted("r = next(requests)\nwhile True: right(r)")
    assert (verification.counts["passed"], verification.faults[0].kind) == (1, "junk")


def test_a_crash_costs_only_the_rest_of_its_operation():
    verification = scripted(
        "for r in requests: sys.exit('no modes!') if r['id'] == 'mahalanobis/six-modes' else right(r)"
    )
    (fault,) = verification.faults
    assert (fault.case, fault.stderr) == ("mahalanobis/six-modes", "no modes!")
    assert [v.case.id for v in verification.verdicts if v.status != "passed"] == [fault.case]


def test_echoing_or_declining_passes_nothing():
    assert scripted("for line in sys.stdin: print(line)").counts["passed"] == 0
    declined = scripted("for r in requests: print(json.dumps(dict(id=r['id'], unsupported=True)))")
    assert not declined.ok and declined.counts["unsupported"] == len(declined.verdicts)


@pytest.mark.parametrize("value", [10.001, float("nan"), float("inf"), 10**400, None, True, "10", [10], {}])
def test_only_the_right_number_passes(value):
    (case,) = (case for case in read_cases("mahalanobis") if case.id == FIRST)
    assert judge(case, {"output": {"squared": 10, "more": 0}}).status == "passed"
    assert judge(case, {"output": {"squared": value}}).cause.startswith("output.squared: expected 10, got")


def test_no_case_passes_without_its_outputs_or_with_hollow_ones():
    def hollow(value, filler):
        if isinstance(value, dict):
            return {key: hollow(item, filler) for key, item in value.items()}
        return [hollow(item, filler) for item in value] if isinstance(value, list) else filler

    for case in select_cases(Selection(skip=[REAL_SIZE])):
        answers = [None, [], {}, dict.fromkeys(case.output, "x")]
        answers += [wrong for v in (float("nan"), 1e299) if (wrong := hollow(case.output, v)) != case.output]
        assert {judge(case, {"output": answer}).status for answer in answers} == {"failed"}, case.id
        assert judge(case, {"output": case.output, "error": "but"}).status == "failed"


def test_what_is_free_may_differ():
    (case,) = (case for case in read_cases("principal_modes") if case.name == "equal-variances")
    turned = [[0.6 * a + 0.8 * b, 0.8 * a - 0.6 * b] for a, b in case.output["modes"]]
    assert judge(case, {"output": case.output | {"modes": turned}}).status == "passed"
    longer = [[2 * a, b] for a, b in turned]
    assert judge(case, {"output": case.output | {"modes": longer}}).status == "failed"


def test_float32_loosens_only_what_offers_it():
    real, whole = read_cases("mahalanobis")[0], read_cases("random_integers")[0]
    near = {"output": {"squared": real.output["squared"] * (1 + 1e-6)}}
    assert [judge(real, near, float32=loose).status for loose in (False, True)] == ["failed", "passed"]
    nearly_whole = {"output": {"integers": [value + 1e-6 for value in whole.output["integers"]]}}
    assert judge(whole, nearly_whole, float32=True).status == "failed"


def test_the_case_for_other_generators_goes_by_its_mean_error():
    (case,) = (case for case in read_cases("train_and_fit") if case.max_mean_error)
    for share, status in ((0.9, "passed"), (1.1, "failed")):
        points = [[x and x + share * case.max_mean_error, y] for x, y in case.output["points"]]
        assert judge(case, {"output": {"points": points}}).status == status


def test_filters_combine():
    cases = select_cases(Selection(ops=["*_split", "grow_tree,resample"], areas=["forest"], tiers=["paper"]))
    assert {(case.op, case.tier) for case in cases} == {("best_split", "paper"), ("grow_tree", "paper")}


def test_cases_are_chosen_and_left_out_by_name():
    selection = Selection(
        only=["mahalanobis", "limit_to_box/six-*,bilinear/texture"], skip=[REAL_SIZE, "*/two-modes"]
    )
    ids = [case.id for case in select_cases(selection)]
    assert ids == ["bilinear/texture", "mahalanobis/six-modes", "limit_to_box/six-modes"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either"),
        ({"command": OURS, "results": "."}, "either"),
        ({"results": "no such folder"}, "no such folder of results"),
        ({"command": ["no such program"]}, "cannot start"),
        ({"command": OURS, "timeout_s": float("nan")}, "timeout"),
        ({"command": OURS, "selection": Selection(ops=["mahalanobi"])}, "nearest are mahalanobis"),
        ({"command": OURS, "selection": Selection(areas=["random"], tiers=["paper"])}, "no case"),
        (
            {"command": OURS, "selection": Selection(skip=["mahalanobis/six"])},
            "nearest are mahalanobis/six-modes",
        ),
        ({"command": OURS, "selection": Selection(skip=["*"])}, "no case"),
        ({"command": "node adapter.mjs"}, "command must be a list"),
        ({"command": OURS, "selection": Selection(folder=ROOT / "docs")}, "no case"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        verify(**arguments)


def test_the_manuals_examples(tmp_path, monkeypatch):
    """Its trace example is run in test_tracing.py, which has a model."""
    page = (ROOT / "docs/verifying.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    (adapter,), (printed,) = (
        [text for kind, text in blocks if kind == wanted] for wanted in ("python", "text")
    )
    monkeypatch.chdir(tmp_path)
    Path("my_adapter.py").write_text(adapter)
    (stub,) = (text for _, text in blocks if text.startswith("spinefit adapter"))
    assert CliRunner().invoke(app, stub.split()[1:]).exit_code == 0
    programs = {"python": [sys.executable], "spinefit": OURS[:-1]}
    commands = [shlex.split(text)[2:] for _, text in blocks if text.startswith("spinefit verify")]
    results = [run(*(part for word in words for part in programs.get(word, [word]))) for words in commands]
    assert [result.exit_code for result in results] == [1, 1, 0]
    assert "No case passed" in results[0].stdout
    assert results[1].stdout == printed
