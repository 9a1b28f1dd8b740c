"""What a porter's CI uses: exported cases, expected failures, JUnit XML and the generated adapters."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from spec_tests.conformance.adapters import FIRST, REAL_SIZE, TWO_OPERATIONS, scripted
from spinefit.conformance.registry import OPERATIONS, Selection, serve
from spinefit.errors import InputError
from spinefit.workflows.verifying import export_cases, verify, write_stub

FAILS_ONE = f"""
for r in requests:
    print(json.dumps(dict(id=r['id'], output=dict(squared='<&\\x01')))) if r['id'] == {FIRST!r} else right(r)
"""
CRASHES = "for r in requests: sys.exit('no modes!') if r['id'] == 'mahalanobis/six-modes' else right(r)"
HAS_CPP = shutil.which("c++") and Path("/usr/include/nlohmann/json.hpp").exists()


def test_exported_inputs_can_be_answered_as_files(tmp_path):
    count, _ = export_cases(tmp_path, TWO_OPERATIONS)
    assert verify(results=tmp_path, selection=TWO_OPERATIONS).counts["failed"] == count
    for file in list(tmp_path.glob("*/*.input.json")):
        assert "output" not in json.loads(file.read_bytes())
        (answer,) = serve([file.read_bytes()])
        file.with_name(file.name.replace(".input", "")).write_text(answer, encoding="utf-8-sig")
    assert verify(results=tmp_path, selection=TWO_OPERATIONS).ok
    (tmp_path / f"{FIRST}.json").write_text("{")
    verification = verify(results=tmp_path, selection=TWO_OPERATIONS)
    assert (verification.counts["failed"], verification.earliest_failure) == (1, "mahalanobis")


def test_exported_outputs_are_whole_and_edits_are_kept(tmp_path):
    selection, file = Selection(ops=["bootstrap"]), tmp_path / "bootstrap/real-size.expected.json"
    export_cases(tmp_path, selection)
    expected = json.loads(file.read_bytes())
    assert (len(expected["output"]["rows"]), expected["tolerance"]) == (60_000, 0)
    for each in list(tmp_path.glob("*/*.expected.json")):
        shutil.copy(each, str(each).replace(".expected", ""))
    assert verify(results=tmp_path, selection=selection).ok
    file.write_text("mine")
    assert (export_cases(tmp_path, selection)[1], file.read_text()) == ([file], "mine")


@pytest.mark.parametrize(
    ("body", "listed", "ok", "unexpected_passes"),
    [
        (FAILS_ONE, f"\ufeff# known\r\n\r\n{FIRST}  # see the tracker\r\n", True, []),
        (FAILS_ONE, "mahalanobis\ngrow_tree", True, []),
        (FAILS_ONE, "", False, []),
        (FAILS_ONE, f"{FIRST}\nlimit_to_*", False, ["limit_to_*"]),
        (CRASHES, "mahalanobis/six-modes", True, []),
        (CRASHES, "grow_tree", False, []),
        ("", "*", False, []),
    ],
)
def test_only_the_listed_cases_may_fail_and_they_must(body, listed, ok, unexpected_passes, tmp_path):
    (tmp_path / "known.txt").write_bytes(listed.encode())
    verification = scripted(body, expected_failures=tmp_path / "known.txt", junit=tmp_path / "report.xml")
    assert (verification.ok, verification.unexpected_passes) == (ok, unexpected_passes)
    assert (ElementTree.parse(tmp_path / "report.xml").getroot().get("failures") == "0") == ok


def test_a_misspelt_expected_failure_is_refused(tmp_path):
    (tmp_path / "known.txt").write_text("# one\nmahalanobis/two-mode\n")
    with pytest.raises(InputError, match=rf"known\.txt, line 2: there is no case .* nearest are {FIRST}"):
        scripted("", expected_failures=tmp_path / "known.txt")


def test_junit_has_a_test_for_each_case_and_replaces_only_a_report(tmp_path):
    for _ in range(2):
        verification = scripted(FAILS_ONE, junit=tmp_path / "report.xml")
    root = ElementTree.parse(tmp_path / "report.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == (str(len(verification.verdicts)), "1")
    failure = root.find("testsuite[@name='mahalanobis']/testcase[@name='two-modes']/failure")
    assert '"<&\\u0001"' in failure.get("message") and "LIMIT-DISTANCE" in failure.text
    (tmp_path / "pom.xml").write_text("<project/>")
    with pytest.raises(InputError, match="in the way"):
        scripted(FAILS_ONE, junit=tmp_path / "pom.xml")


def fill_in_python(adapter):
    example = re.search(r"^    return \{\"squared.*", source := adapter.read_text(), re.MULTILINE)[0]
    stub = re.compile(r"(def mahalanobis.*?)    raise NotImplementedError", re.DOTALL)
    adapter.write_text(stub.sub(lambda found: found[1] + example, source))
    return [sys.executable, "-S", adapter]


def fill_in_cpp(adapter):
    example = "\n".join(re.findall(r"^//     (.*;)$", source := adapter.read_text(), re.MULTILINE))
    stub = re.compile(r"(json mahalanobis.*?)throw Unsupported\{\};", re.DOTALL)
    adapter.write_text(stub.sub(lambda found: found[1] + example, source))
    subprocess.run(
        ["c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", adapter, "-o", adapter.with_suffix("")],
        check=True,
    )
    return [adapter.with_suffix("")]


@pytest.mark.parametrize(
    ("language", "fill_in"),
    [
        ("python", fill_in_python),
        pytest.param(
            "cpp", fill_in_cpp, marks=pytest.mark.skipif(not HAS_CPP, reason="needs C++ and nlohmann/json")
        ),
    ],
)
def test_a_generated_adapter_runs_with_its_own_example_filled_in(language, fill_in, tmp_path):
    adapter, listed = write_stub(language, tmp_path), tmp_path / "expected_failures.txt"
    assert all(f" {op}(" in adapter.read_text() for op in OPERATIONS)
    command, selection = fill_in(adapter), Selection(skip=[REAL_SIZE])
    verification = verify(command, selection=selection, expected_failures=listed)
    assert (verification.counts["failed"], verification.faults) == (0, ())
    assert verification.unexpected_passes == ["mahalanobis"]
    listed.write_text(listed.read_text().replace("mahalanobis\n", ""))
    assert verify(command, selection=selection, expected_failures=listed).ok
    with pytest.raises(InputError, match="edited"):
        write_stub(language, tmp_path)
